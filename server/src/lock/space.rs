//! The holders and waiters of one scope. Whoever releases a lock hands it to its first waiters.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::graph::{Blockers, Graph, Outcome, Ticket};
use super::mode::conflict;
use super::{Key, Mode, OwnerId, Scope};

/// A request for more keys than this is kept as a list, with no entry for each.
pub(super) const FEW_KEYS: usize = 16;

pub(super) struct Space {
    scope: Scope,
    entries: HashMap<Key, Vec<Claim>>,
    /// At most one for each claim.
    lists: Vec<List>,
    /// In order of arrival.
    waiters: Vec<Waiter>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Claim {
    pub(super) owner: OwnerId,
    pub(super) mode: Mode,
}

/// What an owner must give back.
#[derive(Clone, Copy)]
pub(super) enum Grant {
    One(Key),
    /// All of its list from this position on.
    ListFrom(usize),
}

/// Many keys with one claim. They are indexed only once a rival asks for a key in their range.
struct List {
    claim: Claim,
    keys: Vec<Key>,
    least: Key,
    greatest: Key,
    /// The first position of each of `keys[..indexed]`.
    index: HashMap<Key, usize>,
    indexed: usize,
}

struct Waiter {
    claim: Claim,
    key: Key,
    ticket: Arc<Ticket>,
}

impl Space {
    pub(super) fn new(scope: Scope) -> Self {
        Self { scope, entries: HashMap::default(), lists: Vec::new(), waiters: Vec::new() }
    }

    /// How many of the first keys could be granted now.
    pub(super) fn free_prefix(&mut self, claim: Claim, keys: &[Key]) -> usize {
        let has_rival_list = self.lists.iter().any(|list| claim.opposes(list.claim));
        let queued = self.waiters.len();
        if self.entries.is_empty() && !has_rival_list && queued == 0 {
            return keys.len();
        }
        keys.iter().take_while(|&&key| self.blockers(claim, key, queued).is_empty()).count()
    }

    /// The keys are free. `note` hears of what is new.
    pub(super) fn grant(
        &mut self,
        claim: Claim,
        keys: &[Key],
        graph: &Mutex<Graph>,
        mut note: impl FnMut(Grant),
    ) {
        if keys.len() > FEW_KEYS {
            let at = self.lists.iter().position(|list| list.claim == claim).unwrap_or_else(|| {
                self.lists.push(List::new(claim));
                self.lists.len() - 1
            });
            note(Grant::ListFrom(self.lists[at].keys.len()));
            self.lists[at].extend(keys);
            return self.settle(graph);
        }
        for &key in keys {
            let claims = self.entries.entry(key).or_default();
            if !claims.contains(&claim) {
                claims.push(claim);
                note(Grant::One(key));
                self.settle_for(key, graph);
            }
        }
    }

    pub(super) fn release(&mut self, claim: Claim, grant: Grant, graph: &Mutex<Graph>) {
        match grant {
            Grant::One(key) => {
                let claims = self.entries.entry(key).or_default();
                claims.retain(|other| *other != claim);
                if claims.is_empty() {
                    self.entries.remove(&key);
                }
                if self.entries.is_empty() {
                    self.entries.shrink_to(FEW_KEYS);
                }
                self.settle_for(key, graph);
            }
            Grant::ListFrom(kept) => {
                self.lists.retain(|list| list.claim != claim || kept > 0);
                self.lists.iter_mut().filter(|it| it.claim == claim).for_each(|it| it.cut(kept));
                self.settle(graph);
            }
        }
    }

    pub(super) fn enqueue(&mut self, claim: Claim, key: Key, graph: &Mutex<Graph>) -> Arc<Ticket> {
        let ticket = Arc::new(Ticket::new());
        self.waiters.push(Waiter { claim, key, ticket: Arc::clone(&ticket) });
        self.settle(graph);
        ticket
    }

    pub(super) fn withdraw(&mut self, owner: OwnerId, graph: &Mutex<Graph>) {
        self.waiters.retain(|waiter| waiter.claim.owner != owner);
        graph.lock().remove(owner);
        self.settle(graph);
    }

    /// Ends each wait that can end, and tells the graph what the others are for.
    pub(super) fn settle(&mut self, graph: &Mutex<Graph>) {
        let mut at = 0;
        while let Some(Waiter { claim, key, ticket }) = self.waiters.get(at) {
            let (claim, key, queued) = (*claim, *key, if ticket.jumps_queue() { 0 } else { at });
            let (blockers, mut graph) = (self.blockers(claim, key, queued), graph.lock());
            let outcome = if blockers.is_empty() {
                self.entries.entry(key).or_default().push(claim);
                Outcome::Granted
            } else if graph.wait(claim.owner, blockers, &self.waiters[at].ticket) {
                at += 1;
                continue;
            } else {
                Outcome::Deadlocked
            };
            graph.remove(claim.owner);
            self.waiters.remove(at).ticket.finish(outcome);
            // Those before it in the queue may now wait for it too.
            at = if self.waiters[..at].iter().any(|it| it.key == key) { 0 } else { at };
        }
    }

    fn settle_for(&mut self, key: Key, graph: &Mutex<Graph>) {
        if self.waiters.iter().any(|waiter| waiter.key == key) {
            self.settle(graph);
        }
    }

    /// What is in the way of a claim that comes after `queued` of the waiters.
    #[inline]
    fn blockers(&mut self, claim: Claim, key: Key, queued: usize) -> Blockers {
        let (mut blockers, mut holds) = (Blockers::default(), false);
        for &other in self.entries.get(&key).into_iter().flatten() {
            holds |= other.owner == claim.owner;
            blockers.holders.extend(claim.opposes(other).then_some(other.owner));
        }
        for list in self.lists.iter_mut().filter(|list| claim.opposes(list.claim)) {
            blockers.holders.extend(list.has(key).then_some(list.claim.owner));
        }
        // As in PostgreSQL, one who shares a row goes ahead of those who wait to change it. Merges
        // do not, since they can overlap without end.
        let shares_row = matches!(self.scope, Scope::Rows(_)) && claim.mode != Mode::RowExclusive;
        if !holds && !shares_row && !matches!(self.scope, Scope::Keys(_)) {
            let rivals = self.waiters[..queued].iter().filter(|it| it.key == key);
            let rivals = rivals.filter(|it| claim.opposes(it.claim));
            blockers.ahead.extend(rivals.map(|it| it.claim.owner));
        }
        blockers
    }
}

impl Claim {
    fn opposes(self, other: Self) -> bool {
        self.owner != other.owner && conflict(self.mode, other.mode)
    }
}

impl List {
    fn new(claim: Claim) -> Self {
        let (least, greatest) = (Key::GREATEST, Key::LEAST);
        Self { claim, keys: Vec::new(), least, greatest, index: HashMap::default(), indexed: 0 }
    }

    fn extend(&mut self, keys: &[Key]) {
        for &key in keys {
            (self.least, self.greatest) = (self.least.min(key), self.greatest.max(key));
        }
        self.keys.extend_from_slice(keys);
    }

    fn has(&mut self, key: Key) -> bool {
        if key < self.least || key > self.greatest {
            return false;
        }
        self.index.reserve(self.keys.len() - self.indexed);
        for at in self.indexed..self.keys.len() {
            self.index.entry(self.keys[at]).or_insert(at);
        }
        self.indexed = self.keys.len();
        self.index.contains_key(&key)
    }

    fn cut(&mut self, kept: usize) {
        for key in self.keys.get(kept..self.indexed).unwrap_or_default() {
            if self.index.get(key).is_some_and(|&first| first >= kept) {
                self.index.remove(key);
            }
        }
        self.keys.truncate(kept);
        self.indexed = self.indexed.min(kept);
    }
}
