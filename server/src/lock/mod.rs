//! The locks of one database. Transactions own them, and every wait is checked for deadlock.
//!
//! A lock is a [`Mode`] on a [`Key`] in a [`Scope`]. Each scope has a mutex of its own, so work on
//! many keys of one table holds up no other table. Only waiters touch the graph that they share.

mod graph;
mod key;
mod mode;
mod space;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Cancel;
use tidewell_plan::ArrangementId;

use self::graph::{Graph, Outcome, Ticket};
pub(crate) use self::key::Key;
pub(crate) use self::mode::{Mode, for_row};
use self::space::{Claim, Grant, Space};
pub(crate) use self::watch::{Departure, Interest, Replaced, Watch, Watchers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    /// Tables and the catalog's other objects, by id.
    Objects,
    /// Schemas, and the names in them whether taken or not.
    Names,
    /// Its one key is the right to publish a catalog.
    Catalog,
    /// For each `MERGE` table, what keeps whole commits of operands apart from row locks.
    Merges,
    /// A table's rows, by identity.
    Rows(ArrangementId),
    /// The keys that are being added to a unique arrangement, or removed from it.
    Keys(ArrangementId),
}

#[derive(Default)]
pub(crate) struct Locks {
    pub(crate) watchers: Watchers,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    spaces: RwLock<HashMap<Scope, Arc<Mutex<Space>>>>,
    /// Locked after a space, never before.
    graph: Mutex<Graph>,
    owners: AtomicU64,
}

/// The locks of a session's transaction.
pub(crate) struct Owner {
    id: OwnerId,
    shared: Arc<Shared>,
    /// In the order in which they were granted.
    held: Vec<(Arc<Mutex<Space>>, Mode, Grant)>,
    /// It fails where it would wait, so it can never make another the victim of a deadlock.
    pub(crate) never_waits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct OwnerId(u64);

/// The locks that an owner had at some point.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Mark(usize);

impl Locks {
    pub(crate) fn new_owner(&self) -> Owner {
        let id = OwnerId(self.shared.owners.fetch_add(1, Ordering::Relaxed));
        Owner { id, shared: Arc::clone(&self.shared), held: Vec::new(), never_waits: false }
    }

    /// How many owners are waiting.
    pub(crate) fn waits(&self) -> usize {
        self.shared.graph.lock().waits()
    }

    /// For an arrangement that is gone.
    pub(crate) fn forget(&self, id: ArrangementId) {
        let mut spaces = self.shared.spaces.write();
        spaces.remove(&Scope::Rows(id));
        spaces.remove(&Scope::Keys(id));
    }
}

impl Owner {
    /// Takes all of the locks or none, without waiting.
    pub(crate) fn try_all(&mut self, scope: Scope, keys: &[Key], mode: Mode) -> bool {
        if keys.is_empty() {
            return true;
        }
        let space = self.space(scope);
        let mut locked = space.lock();
        let is_free = locked.free_prefix(self.claim(mode), keys) == keys.len();
        if is_free {
            self.take(&space, &mut locked, keys, mode);
        }
        is_free
    }

    /// Takes the locks in order. `timeout` is for each wait.
    pub(crate) fn acquire(
        &mut self,
        scope: Scope,
        mut keys: &[Key],
        mode: Mode,
        cancel: &Cancel,
        timeout: Option<Duration>,
    ) -> Result<()> {
        let space = self.space(scope);
        loop {
            let mut locked = space.lock();
            let (free, rest) = keys.split_at(locked.free_prefix(self.claim(mode), keys));
            self.take(&space, &mut locked, free, mode);
            let Some((&key, rest)) = rest.split_first() else { return Ok(()) };
            if self.never_waits {
                return Err(Error::new(
                    SqlState::LOCK_NOT_AVAILABLE,
                    "another transaction has a lock",
                ));
            }
            let ticket = locked.enqueue(self.claim(mode), key, &self.shared.graph);
            drop(locked);
            let waited = self.wait(&space, &ticket, cancel, timeout);
            // A lock that was granted as the wait failed must be released like any other.
            if ticket.outcome() == Some(Outcome::Granted) {
                self.held.push((Arc::clone(&space), mode, Grant::One(key)));
            }
            waited?;
            keys = rest;
        }
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark(self.held.len())
    }

    /// Releases what has been taken since the mark, the latest first.
    pub(crate) fn release_to(&mut self, Mark(kept): Mark) {
        for (space, mode, grant) in self.held.drain(kept..).rev() {
            space.lock().release(Claim { owner: self.id, mode }, grant, &self.shared.graph);
        }
    }

    pub(crate) fn release_all(&mut self) {
        self.release_to(Mark::default());
        self.held.shrink_to(space::FEW_KEYS);
    }

    fn claim(&self, mode: Mode) -> Claim {
        Claim { owner: self.id, mode }
    }

    fn space(&self, scope: Scope) -> Arc<Mutex<Space>> {
        if let Some(space) = self.shared.spaces.read().get(&scope) {
            return Arc::clone(space);
        }
        let new = || Arc::new(Mutex::new(Space::new(scope)));
        Arc::clone(self.shared.spaces.write().entry(scope).or_insert_with(new))
    }

    fn take(&mut self, space: &Arc<Mutex<Space>>, locked: &mut Space, keys: &[Key], mode: Mode) {
        let claim = self.claim(mode);
        let note = |grant| self.held.push((Arc::clone(space), mode, grant));
        locked.grant(claim, keys, &self.shared.graph, note);
    }

    /// The ticket has left the queue when this returns.
    fn wait(
        &self,
        space: &Mutex<Space>,
        ticket: &Ticket,
        cancel: &Cancel,
        timeout: Option<Duration>,
    ) -> Result<()> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let outcome = cancel.wait(deadline, || {
            if ticket.outcome().is_none() && ticket.jumps_queue() {
                space.lock().settle(&self.shared.graph);
            }
            ticket.outcome()
        });
        if !matches!(outcome, Ok(Some(_))) {
            space.lock().withdraw(self.id, &self.shared.graph);
        }
        match outcome? {
            Some(Outcome::Granted) => Ok(()),
            Some(Outcome::Deadlocked) => {
                Err(Error::new(SqlState::DEADLOCK_DETECTED, "deadlock detected")
                    .with_detail("This transaction would wait for another that waits for it.")
                    .with_hint("Run the transaction again."))
            }
            None => {
                let message = "canceling statement due to lock timeout";
                Err(Error::new(SqlState::LOCK_NOT_AVAILABLE, message))
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.release_all();
    }
}
