//! Savepoints. All that a transaction has is a cheap copy or a list that only grows.

use std::collections::HashMap;
use std::rc::{Rc, Weak};

use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Writes;

use super::{Block, outside_block};
use crate::lock;
use crate::session::change::ChangeMark;
use crate::session::{Portal, Session, foreign, settings};

pub(super) struct Savepoint {
    name: String,
    pub(super) writes: Writes,
    replaced: usize,
    change: Option<ChangeMark>,
    deferred: foreign::Deferred,
    settings: settings::Mark,
    portals: HashMap<String, Weak<Portal>>,
    locks: lock::Mark,
}

impl Session {
    pub(super) fn set_savepoint(&mut self, name: &str) -> Result<()> {
        if self.block() == Block::Implicit {
            return Err(outside_block("SAVEPOINT"));
        }
        let (transaction, portals) = (&mut self.transaction, self.portals.iter());
        transaction.savepoints.push(Savepoint {
            name: name.to_owned(),
            writes: transaction.writes.clone(),
            replaced: transaction.replaced.len(),
            change: transaction.change.as_ref().map(|change| change.mark()),
            deferred: transaction.deferred.clone(),
            settings: self.settings.nest(),
            portals: portals.map(|(name, portal)| (name.clone(), Rc::downgrade(portal))).collect(),
            locks: self.locks.mark(),
        });
        Ok(())
    }

    pub(super) fn release_savepoint(&mut self, name: &str) -> Result<()> {
        let at = self.find_savepoint(name, "RELEASE SAVEPOINT")?;
        self.settings.release(&self.transaction.savepoints[at].settings);
        self.transaction.savepoints.truncate(at);
        Ok(())
    }

    pub(super) fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let at = self.find_savepoint(name, "ROLLBACK TO SAVEPOINT")?;
        self.transaction.savepoints.truncate(at + 1);
        self.return_to_savepoint();
        self.transaction.block = Block::Explicit;
        Ok(())
    }

    /// Undoes all since the last savepoint, and keeps that. Returns false if there is none.
    pub(super) fn return_to_savepoint(&mut self) -> bool {
        let transaction = &mut self.transaction;
        let Some(saved) = transaction.savepoints.last() else { return false };
        self.portals.retain(|name, portal| {
            saved.portals.get(name).is_some_and(|older| older.as_ptr() == Rc::as_ptr(portal))
        });
        transaction.writes = saved.writes.clone();
        transaction.replaced.truncate(saved.replaced);
        transaction.deferred = saved.deferred.clone();
        match (&mut transaction.change, &saved.change) {
            (Some(change), Some(mark)) => change.roll_back_to(mark),
            (change, _) => *change = None,
        }
        self.settings.roll_back_to(&saved.settings);
        self.locks.release_to(saved.locks);
        true
    }

    fn find_savepoint(&self, name: &str, command: &str) -> Result<usize> {
        if self.block() == Block::Implicit {
            return Err(outside_block(command));
        }
        self.transaction.savepoints.iter().rposition(|it| it.name == name).ok_or_else(|| {
            let message = format!("savepoint \"{name}\" does not exist");
            Error::new(SqlState::INVALID_SAVEPOINT_SPECIFICATION, message)
        })
    }
}
