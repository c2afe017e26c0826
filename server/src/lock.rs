//! Exclusive locks that are granted in order of arrival, and whose waits can be cancelled.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::thread::{self, Thread};

use parking_lot::Mutex;
use tidewell_data::Result;
use tidewell_dataflow::Cancel;
use tidewell_plan::ArrangementId;

/// A thread takes locks in this order, and none twice, so there is no deadlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Resource {
    /// The right to change the catalog.
    Catalog,
    /// The right to commit the removal of a table's rows. Inserts and reads need no lock.
    Rows(ArrangementId),
}

/// The first thread of each queue holds the lock.
#[derive(Clone, Default)]
pub(crate) struct Locks(Arc<Mutex<HashMap<Resource, VecDeque<Thread>>>>);

/// A place in a queue, until it is dropped.
pub(crate) struct Lock {
    locks: Locks,
    resource: Resource,
    thread: Thread,
}

impl Locks {
    pub(crate) fn acquire(&self, resource: Resource, cancel: &Cancel) -> Result<Lock> {
        let lock = Lock { locks: self.clone(), resource, thread: thread::current() };
        self.0.lock().entry(resource).or_default().push_back(lock.thread.clone());
        cancel.wait(None, || lock.is_granted().then_some(()))?;
        Ok(lock)
    }
}

impl Lock {
    fn is_granted(&self) -> bool {
        self.locks.0.lock()[&self.resource][0].id() == self.thread.id()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let mut queues = self.locks.0.lock();
        let queue = queues.entry(self.resource).or_default();
        queue.retain(|thread| thread.id() != self.thread.id());
        match queue.front() {
            Some(next) => next.unpark(),
            None => drop(queues.remove(&self.resource)),
        }
    }
}
