//! Who waits for whom. It is searched whenever a wait begins or changes, so it has no cycle.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};

use foldhash::HashMap;

use super::OwnerId;

#[derive(Default)]
pub(super) struct Graph(HashMap<OwnerId, (Blockers, Arc<Ticket>)>);

#[derive(Default, PartialEq, Eq)]
pub(super) struct Blockers {
    /// Those that have a conflicting lock.
    pub(super) holders: Vec<OwnerId>,
    /// Those that only asked for one earlier.
    pub(super) ahead: Vec<OwnerId>,
}

/// One wait of one thread.
pub(super) struct Ticket {
    thread: Thread,
    outcome: OnceLock<Outcome>,
    jumps_queue: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Granted,
    Deadlocked,
}

impl Blockers {
    pub(super) fn is_empty(&self) -> bool {
        self.holders.is_empty() && self.ahead.is_empty()
    }
}

impl Ticket {
    pub(super) fn new() -> Self {
        Self { thread: thread::current(), outcome: OnceLock::new(), jumps_queue: false.into() }
    }

    pub(super) fn outcome(&self) -> Option<Outcome> {
        self.outcome.get().copied()
    }

    /// Whether it waits only for holders, since its place in the queue would cause a deadlock.
    pub(super) fn jumps_queue(&self) -> bool {
        self.jumps_queue.load(Ordering::SeqCst)
    }

    pub(super) fn finish(&self, outcome: Outcome) {
        self.outcome.get_or_init(|| outcome);
        self.thread.unpark();
    }
}

impl Graph {
    /// Returns false if the wait could never end, and the caller must then remove it.
    pub(super) fn wait(&mut self, owner: OwnerId, on: Blockers, ticket: &Arc<Ticket>) -> bool {
        if self.0.get(&owner).is_some_and(|(before, _)| *before == on) {
            return true;
        }
        self.0.insert(owner, (on, Arc::clone(ticket)));
        if self.cycle(owner, |on| [&on.holders, &[]]).is_some() {
            return false;
        }
        // Any cycle that is left passes through a queue, and ends if one waiter goes ahead there.
        while let Some(cycle) = self.cycle(owner, |on| [&on.holders, &on.ahead]) {
            for (waiter, blocker) in cycle {
                if let Some((on, ticket)) = self.0.get_mut(&waiter)
                    && !on.holders.contains(&blocker)
                {
                    on.ahead.clear();
                    ticket.jumps_queue.store(true, Ordering::SeqCst);
                    ticket.thread.unpark();
                    break;
                }
            }
        }
        true
    }

    /// Leaves out those that have yet to notice that they may go on.
    pub(super) fn waits(&self) -> usize {
        self.0.values().filter(|(on, _)| !on.is_empty()).count()
    }

    pub(super) fn remove(&mut self, owner: OwnerId) {
        self.0.remove(&owner);
    }

    /// The edges of some way from `start` back to itself.
    fn cycle(
        &self,
        start: OwnerId,
        edges: fn(&Blockers) -> [&[OwnerId]; 2],
    ) -> Option<Vec<(OwnerId, OwnerId)>> {
        let (mut reached_from, mut unvisited) = (HashMap::default(), vec![start]);
        while let Some(waiter) = unvisited.pop() {
            let blockers = edges(&self.0[&waiter].0).into_iter().flatten();
            for &blocker in blockers.filter(|blocker| self.0.contains_key(blocker)) {
                if blocker == start {
                    let back = |&(to, _): &(OwnerId, _)| Some((*reached_from.get(&to)?, to));
                    return Some(std::iter::successors(Some((waiter, start)), back).collect());
                }
                if let Entry::Vacant(entry) = reached_from.entry(blocker) {
                    entry.insert(waiter);
                    unvisited.push(blocker);
                }
            }
        }
        None
    }
}
