//! Locks that are granted in order of arrival, and whose waits can be cancelled.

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
    /// The right to commit the removal of a table's rows. Those who merge rows into it share this
    /// for their commit, which replaces some. Other inserts and reads need no lock.
    Rows(ArrangementId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

type Queue = VecDeque<(Thread, Access)>;

/// The first thread of each queue holds the lock, with those behind it that can share it.
#[derive(Clone, Default)]
pub(crate) struct Locks(Arc<Mutex<HashMap<Resource, Queue>>>);

/// A place in a queue, until it is dropped.
pub(crate) struct Lock {
    locks: Locks,
    resource: Resource,
    thread: Thread,
}

impl Locks {
    pub(crate) fn acquire(&self, resource: Resource, cancel: &Cancel) -> Result<Lock> {
        self.acquire_for(resource, Access::Exclusive, cancel)
    }

    pub(crate) fn acquire_for(
        &self,
        resource: Resource,
        access: Access,
        cancel: &Cancel,
    ) -> Result<Lock> {
        let lock = Lock { locks: self.clone(), resource, thread: thread::current() };
        self.0.lock().entry(resource).or_default().push_back((lock.thread.clone(), access));
        cancel.wait(None, || lock.is_granted().then_some(()))?;
        Ok(lock)
    }
}

impl Lock {
    fn is_granted(&self) -> bool {
        holders(&self.locks.0.lock()[&self.resource]).any(|it| it.id() == self.thread.id())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let mut queues = self.locks.0.lock();
        let queue = queues.entry(self.resource).or_default();
        let others = holders(queue).filter(|it| it.id() != self.thread.id()).count();
        queue.retain(|(thread, _)| thread.id() != self.thread.id());
        holders(queue).skip(others).for_each(Thread::unpark);
        if queue.is_empty() {
            queues.remove(&self.resource);
        }
    }
}

fn holders(queue: &Queue) -> impl Iterator<Item = &Thread> {
    let sharing = queue.iter().take_while(|(_, access)| *access == Access::Shared).count();
    queue.iter().take(sharing.max(1)).map(|(thread, _)| thread)
}
