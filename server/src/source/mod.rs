//! Follows a PostgreSQL server through logical replication.
//!
//! A statement takes a `snapshot`, at a new `slot`, of the tables that `publication` describes and
//! `choice` names. From then on a source has two threads. The `follower` reads the slot's stream,
//! gathers each table's `changes`, and has the `mirror` commit whole transactions together with the
//! `ledger`. The `monitor` asks upstream how far it has got, and looks for the `drift` that no
//! stream tells of. Both report to the source's `status`.

mod changes;
pub(crate) mod choice;
mod drift;
mod follower;
mod ledger;
mod mirror;
mod monitor;
pub(crate) mod publication;
mod resolve;
mod runner;
pub(crate) mod slot;
mod snapshot;
mod status;
mod transfer;
mod upstream;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Cancel;
use tidewell_functions::format::Lsn;

pub(crate) use changes::stored_rows;
pub(crate) use ledger::Ledger;
use runner::{Assignment, Runner};
pub(crate) use snapshot::Snapshot;
pub(crate) use status::{Phase, Status};
pub(crate) use upstream::Address;

use crate::database::Database;

/// The sources of a database, by name.
#[derive(Default)]
pub(crate) struct Sources {
    all: Mutex<BTreeMap<String, Source>>,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct Source {
    status: Arc<Status>,
    runner: Option<Runner>,
}

/// While it lives a source stands still. It then goes on as the committed catalog says, or ends if
/// that does not have it. A source has one at a time, which the lock on its name sees to.
pub(crate) struct Pause {
    database: Arc<Database>,
    name: String,
    pub(crate) status: Arc<Status>,
}

impl Sources {
    pub(crate) fn status(&self, name: &str) -> Option<Arc<Status>> {
        self.all.lock().get(name).map(|source| Arc::clone(&source.status))
    }

    /// Stops them for good. With `--memory` nothing will need their slots again.
    pub(crate) fn close(database: &Database) {
        database.sources.is_closed.store(true, Ordering::SeqCst);
        let all = std::mem::take(&mut *database.sources.all.lock());
        drop(all);
        for (_, source) in database.catalog().sources().filter(|_| database.storage.is_none()) {
            slot::release(source).unwrap_or_else(|warning| log!("{:?}", warning.message));
        }
    }
}

impl Pause {
    pub(crate) fn new(database: &Arc<Database>, name: &str) -> Self {
        let mut all = database.sources.all.lock();
        let source = all.entry(name.to_owned()).or_default();
        let (status, runner) = (Arc::clone(&source.status), source.runner.take());
        drop(all);
        drop(runner);
        status.enter(Phase::Paused, None);
        Self { database: Arc::clone(database), name: name.to_owned(), status }
    }

    /// Applies the transactions before `position`, and no others.
    pub(crate) fn catch_up(&self, position: Lsn, cancel: &Cancel) -> Result<()> {
        let assignment = self.assignment()?.ok_or_else(|| missing(&self.name))?;
        follower::follow(&assignment, Some(position), cancel)
    }

    fn assignment(&self) -> Result<Option<Assignment>> {
        Assignment::new(&self.database, &self.name, &self.status)
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let sources = &self.database.sources;
        let mut all = sources.all.lock();
        let is_closed = sources.is_closed.load(Ordering::SeqCst);
        match self.assignment().transpose().filter(|_| !is_closed).map(|it| Runner::start(it?)) {
            Some(Ok(runner)) => all.entry(self.name.clone()).or_default().runner = Some(runner),
            Some(Err(error)) => self.status.enter(Phase::Failed, Some(error)),
            None => {
                all.remove(&self.name);
                self.status.enter(Phase::Failed, Some(missing(&self.name)));
            }
        }
    }
}

pub(crate) fn missing(name: &str) -> Error {
    Error::new(SqlState::UNDEFINED_OBJECT, format!("source \"{name}\" does not exist"))
}

/// Upstream is not as it must be.
fn unfit(message: impl Into<String>) -> Error {
    Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
}

fn notice(message: impl Into<String>) -> Error {
    Error::new(SqlState::SUCCESSFUL_COMPLETION, message)
}
