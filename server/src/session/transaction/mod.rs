//! Transactions. Dropping one rolls it back.

mod isolation;
mod locking;
mod savepoint;

use std::collections::BTreeSet;
use std::rc::Weak;
use std::sync::Arc;

use tidewell_data::{Env, Error, Result, SqlState};
use tidewell_dataflow::{Rows, Writes};
use tidewell_plan::ArrangementId;
use tidewell_plan::physical::Plan;
use tidewell_planner::Catalog;
use tidewell_syntax::ast::{Isolation, StatementKind, Transaction as Command, TransactionMode};

use self::savepoint::Savepoint;
use super::change::CatalogChange;
use super::settings::Scope;
use super::{Company, Portal, PortalState, Prepared, Session, Severity, foreign};
use crate::lock::{self, Key, Mode, Replaced, Watch};

#[derive(Default)]
pub(super) struct Transaction {
    block: Block,
    /// That of the latest statement.
    pub(super) company: Company,
    pub(super) writes: Writes,
    /// The tables that it has locked for writing.
    pub(super) written: BTreeSet<ArrangementId>,
    /// What its commit tells those who watch.
    pub(super) replaced: Vec<Replaced>,
    pub(super) change: Option<CatalogChange>,
    pub(super) deferred: foreign::Deferred,
    /// When its first statement began, as a value of `timestamptz`.
    pub(super) started: Option<i64>,
    /// Others' commits since its snapshot, or else since the statement's.
    pub(super) watch: Option<Watch>,
    /// The cursor that the statement reads, which an error would leave in doubt.
    pub(super) fetched: Option<Weak<Portal>>,
    savepoints: Vec<Savepoint>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Block {
    /// It ends with the query or the pipeline.
    #[default]
    Implicit,
    Explicit,
    /// It has been rolled back, to its last savepoint if it has one, and the client has yet to act.
    Failed,
}

impl Session {
    pub(crate) fn block(&self) -> Block {
        self.transaction.block
    }

    /// Commits, unless the client has begun a transaction.
    pub(crate) fn end_batch(&mut self) -> Result<()> {
        self.end_statement();
        self.make_assignments()?;
        if self.block() == Block::Implicit { self.commit() } else { Ok(()) }
    }

    pub(crate) fn fail(&mut self) {
        self.drawn.lock().assignments.clear();
        if self.block() == Block::Implicit {
            return self.roll_back();
        }
        if let Some(cursor) = self.transaction.fetched.as_ref().and_then(Weak::upgrade) {
            cursor.state.set(PortalState::Finished);
        }
        self.end_statement();
        if !self.return_to_savepoint() {
            let modes = self.settings.mark();
            self.roll_back();
            self.settings.take_modes(&modes);
        }
        self.transaction.block = Block::Failed;
    }

    /// A failed transaction accepts only its end, or a return to a savepoint.
    pub(crate) fn check_usable(&self, prepared: &Prepared) -> Result<()> {
        use Command::{Commit, Rollback, RollbackTo};
        let ends = |kind| {
            matches!(
                kind,
                &StatementKind::Transaction(Commit { .. } | Rollback { .. } | RollbackTo(_))
            )
        };
        if self.block() != Block::Failed || prepared.kind().is_none_or(ends) {
            return Ok(());
        }
        let message =
            "current transaction is aborted, commands ignored until end of transaction block";
        Err(Error::new(SqlState::IN_FAILED_SQL_TRANSACTION, message))
    }

    pub(super) fn check_writable(&self, command: &str) -> Result<()> {
        if self.settings.is_read_only() { Err(read_only(command)) } else { Ok(()) }
    }

    pub(super) fn check_outside_block(&self, command: &str) -> Result<()> {
        if self.in_block() {
            let message = format!("{command} cannot run inside a transaction block");
            return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    pub(super) fn begin_statement(&mut self, company: Company) {
        self.statement_start = self.database.engine.clock().timestamp();
        self.transaction.started.get_or_insert(self.statement_start);
        self.statement_catalog = self.catalog().version();
        self.transaction.company = company;
        self.end_statement();
    }

    /// Whether the transaction is more than the current statement.
    pub(super) fn in_block(&self) -> bool {
        self.block() != Block::Implicit || self.transaction.company == Company::Accompanied
    }

    pub(super) fn warn_outside_block(&mut self, command: &str) {
        if !self.in_block() {
            self.notify(Severity::Warning, outside_block(command));
        }
    }

    /// The committed catalog, with this transaction's changes.
    pub(super) fn catalog(&self) -> Arc<Catalog> {
        match &self.transaction.change {
            Some(change) => Arc::clone(&change.catalog),
            None => self.database.catalog(),
        }
    }

    /// Reads the snapshot or else every commit so far, and this transaction's writes.
    pub(super) fn query(&mut self, plan: Arc<Plan>, env: Env) -> Result<Rows> {
        self.database.engine.query(plan, env, &mut self.transaction.writes, &self.cancel)
    }

    pub(super) fn control(&mut self, command: &Command) -> Result<&'static str> {
        match command {
            Command::Begin(modes) => self.begin(modes).map(|()| "BEGIN"),
            Command::Start(modes) => self.begin(modes).map(|()| "START TRANSACTION"),
            Command::Commit { chain } | Command::Rollback { chain } => {
                let commits =
                    matches!(command, Command::Commit { .. }) && self.block() != Block::Failed;
                let tag = if commits { "COMMIT" } else { "ROLLBACK" };
                if self.block() == Block::Implicit {
                    if *chain {
                        return Err(outside_block(&format!("{tag} AND CHAIN")));
                    }
                    let message = "there is no transaction in progress";
                    self.notify(
                        Severity::Warning,
                        Error::new(SqlState::NO_ACTIVE_SQL_TRANSACTION, message),
                    );
                }
                let modes = self.settings.mark();
                if commits {
                    self.commit()?;
                } else {
                    self.roll_back();
                }
                if *chain {
                    self.settings.take_modes(&modes);
                    self.transaction.block = Block::Explicit;
                }
                Ok(tag)
            }
            Command::SetModes(modes) => {
                self.warn_outside_block("SET TRANSACTION");
                self.set_modes(modes, "", Scope::Transaction).map(|()| "SET")
            }
            Command::SetDefaultModes(modes) => {
                self.set_modes(modes, "default_", Scope::Session).map(|()| "SET")
            }
            Command::Savepoint(name) => self.set_savepoint(&name.name).map(|()| "SAVEPOINT"),
            Command::Release(name) => self.release_savepoint(&name.name).map(|()| "RELEASE"),
            Command::RollbackTo(name) => self.roll_back_to(&name.name).map(|()| "ROLLBACK"),
        }
    }

    fn begin(&mut self, modes: &[TransactionMode]) -> Result<()> {
        if self.block() == Block::Explicit {
            let message = "there is already a transaction in progress";
            self.notify(Severity::Warning, Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        self.set_modes(modes, "", Scope::Transaction)?;
        self.transaction.block = Block::Explicit;
        Ok(())
    }

    /// Modes are settings, whose names start with `prefix`.
    fn set_modes(&mut self, modes: &[TransactionMode], prefix: &str, scope: Scope) -> Result<()> {
        let switch = |on| if on { "on" } else { "off" };
        for mode in modes {
            let (name, value) = match *mode {
                TransactionMode::ReadOnly(on) => ("read_only", switch(on)),
                TransactionMode::Deferrable(on) => ("deferrable", switch(on)),
                TransactionMode::Isolation(level) => (
                    "isolation",
                    match level {
                        Isolation::ReadUncommitted => "read uncommitted",
                        Isolation::ReadCommitted => "read committed",
                        Isolation::RepeatableRead => "repeatable read",
                        Isolation::Serializable => "serializable",
                    },
                ),
            };
            self.settings.assign(&format!("{prefix}transaction_{name}"), value, scope)?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.commit_then(|| {})
    }

    /// The block ends even if this fails. Otherwise `then` runs before the locks go.
    pub(super) fn commit_then(&mut self, then: impl FnOnce()) -> Result<()> {
        self.close_unheld_portals();
        self.transaction.block = Block::Implicit;
        self.transaction.savepoints.clear();
        self.check_deferred()?;
        self.act_on_commit()?;
        self.lock_merged()?;
        let server = self.transaction.change.as_ref().and_then(|_| self.server.clone());
        let mut alone = None;
        if self.transaction.change.is_some() {
            let (scope, key) = (lock::Scope::Catalog, Key::of(()));
            self.locks.acquire(scope, &[key], Mode::AccessExclusive, &self.cancel, None)?;
            alone = server.as_ref().map(|server| server.shared.databases.lock_cluster());
            self.refresh_catalog()?;
            self.check_roles()?;
            self.database.end_outdated(&self.catalog());
        }
        let mut writes = std::mem::take(&mut self.transaction.writes);
        writes.read_from(None);
        self.transaction.watch = None;
        let change = self.transaction.change.as_ref().map(|it| (&it.unsaved[..], &*it.catalog));
        let doomed = self.doom_sources(change.map_or(&[], |(steps, _)| steps));
        let time = self.commit_durably(writes, change).map_err(|error| self.word(error))?;
        let changed = self.changed_server();
        let Transaction { change, replaced, .. } = std::mem::take(&mut self.transaction);
        if let Some(time) = time {
            self.database.locks.watchers.tell(time, &replaced);
        }
        if let Some(change) = change {
            changed.iter().for_each(|it| it.databases.set_cluster(change.catalog.cluster()));
            change.commit();
        }
        then();
        self.hold_portals();
        self.locks.release_all();
        self.settings.commit();
        drop(alone);
        self.release_slots(doomed);
        Ok(())
    }

    pub(super) fn roll_back(&mut self) {
        self.roll_back_portals();
        self.transaction = Transaction::default();
        self.locks.release_all();
        self.settings.roll_back();
    }
}

pub(super) fn read_only(command: &str) -> Error {
    let message = format!("cannot execute {command} in a read-only transaction");
    Error::new(SqlState::READ_ONLY_SQL_TRANSACTION, message)
}

pub(super) fn outside_block(command: &str) -> Error {
    let message = format!("{command} can only be used in transaction blocks");
    Error::new(SqlState::NO_ACTIVE_SQL_TRANSACTION, message)
}
