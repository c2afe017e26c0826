//! The operator that keeps a cumulative value for each key.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use smallvec::SmallVec;

use super::{Cumulative, Delta, Operator, Outlet, Span, Time, Versions};
use crate::lattices::Max;

/// The number of a key. They are dense, and a key keeps its own for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub(super) u32);

/// The values of all the keys, at the frontier and at every later time.
pub trait State {
    type Item<'a>;
    /// What a key shows. It may be much smaller than its value, as a count is.
    type Reading: Clone + PartialEq;

    /// Returns whether the value grew at any time.
    fn merge(&mut self, slot: Slot, span: Span, item: Self::Item<'_>) -> bool;

    /// Nothing will be merged or read before `frontier`.
    fn advance(&mut self, frontier: Time);

    fn read(&self, slot: Slot, time: Time) -> Self::Reading;
}

/// Merges deltas by key. It has three outputs:
///
/// - Minimized deltas, which [`Self::merge`] gives: only what is news, for the times when it is.
/// - Cumulative values, from [`Self::next_cumulative`]: one for each version that has changed.
/// - Sealed changes, from [`Self::close`] and [`Self::next_change`]: each closed time's, in order.
pub struct StateMerge<Key, S: State> {
    pub state: S,
    /// It may change at any moment, and then holds for the deltas that follow.
    pub cumulative: Demand,
    /// It must not change after the first delta.
    pub sealed: Demand,
    hasher: RandomState,
    index: HashTable<Slot>,
    keys: Vec<Marked<Key>>,
    present: Versions<Max<()>>,
    /// The time of the base state: the frontier, or a closed time on the way to it.
    now: Time,
    /// The times after `now` at which a slot may read differently, in order, and the converse.
    versions: HashMap<Slot, SmallVec<[Time; 2]>>,
    agenda: BTreeMap<Time, Vec<Slot>>,
    /// What is yet to be sent as cumulative values: slots that grew now, slots that grew from a
    /// later time, and readings at later times with the earliest last.
    grown: Vec<Slot>,
    grown_later: BTreeMap<Slot, Time>,
    later: Vec<Cumulative<(Slot, S::Reading)>>,
    /// What is yet to be sealed: slots that are new now, and what others showed before now.
    born: Vec<Slot>,
    shown: Vec<(Slot, S::Reading)>,
}

/// Whether an output has a reader. One that has none costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    Wanted,
    Unwanted,
}

/// What a closed time did to a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change<Reading> {
    pub before: Option<Reading>,
    pub after: Reading,
}

/// The outputs of a state-merge as an [`Operator`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merged<Key, Reading> {
    /// A key, for the times at which it was not known to be there.
    Key(Delta<Key>),
    Value(Cumulative<(Key, Reading)>),
    Sealed(Time, Key, Change<Reading>),
}

/// A key, and beside it what each delta must look at, so that this costs no second cache miss.
struct Marked<Key> {
    key: Key,
    /// It is known to be present at `now`.
    in_base: bool,
    /// It is listed in `grown`.
    grown: bool,
    /// It is listed in `born` or `shown`.
    unsealed: bool,
}

impl Slot {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl<Key, S: State + Default> Default for StateMerge<Key, S> {
    fn default() -> Self {
        Self::new(S::default())
    }
}

impl<Key, S: State> StateMerge<Key, S> {
    pub fn new(state: S) -> Self {
        Self {
            state,
            cumulative: Demand::Wanted,
            sealed: Demand::Wanted,
            hasher: RandomState::default(),
            index: HashTable::new(),
            keys: Vec::new(),
            present: Versions::default(),
            now: Time::default(),
            versions: HashMap::default(),
            agenda: BTreeMap::new(),
            grown: Vec::new(),
            grown_later: BTreeMap::new(),
            later: Vec::new(),
            born: Vec::new(),
            shown: Vec::new(),
        }
    }

    pub fn key(&self, slot: Slot) -> &Key {
        &self.keys[slot.index()].key
    }

    /// Finds a key, or makes it with `own`. It is there only from the first delta merged into it.
    #[inline]
    pub fn slot<Q>(&mut self, key: &Q, own: impl FnOnce(&Q) -> Key) -> Slot
    where
        Key: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let Self { hasher, index, keys, .. } = self;
        let key_of = |slot: &Slot| -> &Q { keys[slot.index()].key.borrow() };
        let rehash = |slot: &Slot| hasher.hash_one(key_of(slot));
        match index.entry(hasher.hash_one(key), |slot| key_of(slot) == key, rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                tidewell_data::interrupt::reserve_in(keys, 1);
                let slot = *entry.insert(Slot(keys.len() as u32)).get();
                keys.push(Marked { key: own(key), in_base: false, grown: false, unsealed: false });
                slot
            }
        }
    }

    /// Returns the times for which the key is new, if there are any.
    pub fn merge(&mut self, key: &Key, span: Span, item: S::Item<'_>) -> Option<Span>
    where
        Key: Clone + Hash + Eq,
    {
        let slot = self.slot(key, Key::clone);
        self.merge_into(slot, span, item)
    }

    /// Like [`Self::merge`], for a key that has been found.
    #[inline]
    pub fn merge_into(&mut self, slot: Slot, span: Span, item: S::Item<'_>) -> Option<Span> {
        let is_ahead = span.from > self.now;
        if !is_ahead {
            self.remember(slot);
        }
        let in_base = &mut self.keys[slot.index()].in_base;
        let new = if *in_base { None } else { self.present.insert(slot, span.from, &()) };
        *in_base |= !is_ahead;
        if !self.state.merge(slot, span, item) && new.is_none() {
            return None;
        }
        if is_ahead {
            self.add_version(slot, span.from);
        }
        if !span.lasts() {
            self.add_version(slot, span.until);
        }
        if self.cumulative == Demand::Wanted {
            if is_ahead {
                let from = self.grown_later.entry(slot).or_insert(span.from);
                *from = span.from.min(*from);
            } else if !std::mem::replace(&mut self.keys[slot.index()].grown, true) {
                self.grown.push(slot);
            }
        }
        new
    }

    /// The next version that has changed, earliest first. Take them all before [`Self::close`].
    pub fn next_cumulative(&mut self) -> Option<Cumulative<(Slot, S::Reading)>> {
        if let Some(slot) = pop(&mut self.grown) {
            self.keys[slot.index()].grown = false;
            if self.versions.contains_key(&slot) {
                self.grown_later.insert(slot, self.now);
            }
            let value = (slot, self.state.read(slot, self.now));
            return Some(Cumulative { time: self.now, value });
        }
        if !self.grown_later.is_empty() {
            for (slot, from) in std::mem::take(&mut self.grown_later) {
                let mut last = (from == self.now).then(|| self.state.read(slot, from));
                for &time in self.versions[&slot].iter().filter(|&&time| time >= from) {
                    let reading = self.state.read(slot, time);
                    if last.replace(reading.clone()).is_none_or(|last| last != reading) {
                        self.later.push(Cumulative { time, value: (slot, reading) });
                    }
                }
            }
            self.later.sort_by_key(|version| Reverse(version.time));
        }
        pop(&mut self.later)
    }

    /// Whether [`Self::next_cumulative`] may have anything.
    pub fn has_grown(&self) -> bool {
        !(self.grown.is_empty() && self.grown_later.is_empty() && self.later.is_empty())
    }

    /// Moves toward `frontier`, and stops at the first closed time that has changes to take.
    /// Call it until it gives nothing, before merging anything else.
    pub fn close(&mut self, frontier: Time) -> Option<Time> {
        while self.now < frontier {
            if !self.born.is_empty() || !self.shown.is_empty() {
                return Some(self.now);
            }
            let due = self.agenda.first_entry().filter(|first| *first.key() <= frontier);
            let (time, slots) = due.map_or((frontier, Vec::new()), |due| due.remove_entry());
            for slot in slots {
                self.remember(slot);
                if let Some(versions) = self.versions.get_mut(&slot) {
                    versions.remove(0);
                    if versions.is_empty() {
                        self.versions.remove(&slot);
                    }
                }
            }
            if self.versions.is_empty() {
                self.versions.shrink_to_fit();
            }
            self.now = time;
            self.present.advance(time);
            self.state.advance(time);
        }
        None
    }

    /// A change at the time that [`Self::close`] gave.
    #[inline]
    pub fn next_change(&mut self) -> Option<(Slot, Change<S::Reading>)> {
        loop {
            let (slot, before) = match pop(&mut self.shown) {
                Some((slot, before)) => (slot, Some(before)),
                None => (pop(&mut self.born)?, None),
            };
            self.keys[slot.index()].unsealed = false;
            let after = self.state.read(slot, self.now);
            if before.as_ref() != Some(&after) {
                return Some((slot, Change { before, after }));
            }
        }
    }

    /// The earliest time that is yet to be closed.
    pub fn first_open(&self) -> Option<Time> {
        let is_open = !self.born.is_empty() || !self.shown.is_empty();
        is_open.then_some(self.now).or_else(|| self.agenda.keys().next().copied())
    }

    /// About how much memory it takes besides the state, given what each key holds outside itself.
    pub fn bytes(&self, heap_bytes: impl Fn(&Key) -> usize) -> usize {
        self.index.allocation_size()
            + self.keys.capacity() * size_of::<Marked<Key>>()
            + self.keys.iter().map(|marked| heap_bytes(&marked.key)).sum::<usize>()
            + self.present.bytes(|_| 0)
    }

    /// Keeps what a slot shows, before its first change at a time.
    #[inline]
    fn remember(&mut self, slot: Slot) {
        if self.sealed == Demand::Unwanted
            || std::mem::replace(&mut self.keys[slot.index()].unsealed, true)
        {
            return;
        }
        match self.present.get(slot, self.now).get() {
            Some(()) => self.shown.push((slot, self.state.read(slot, self.now))),
            None => self.born.push(slot),
        }
    }

    #[cold]
    fn add_version(&mut self, slot: Slot, time: Time) {
        let versions = self.versions.entry(slot).or_default();
        if let Err(at) = versions.binary_search(&time) {
            versions.insert(at, time);
            self.agenda.entry(time).or_default().push(slot);
        }
    }
}

/// Gives the memory of a large list back once it is empty.
#[inline]
fn pop<T>(list: &mut Vec<T>) -> Option<T> {
    const KEPT: usize = 64;
    let last = list.pop();
    if list.is_empty() {
        list.shrink_to(KEPT);
    }
    last
}

impl<Key, Item, S> Operator for StateMerge<Key, S>
where
    Key: Clone + Hash + Eq,
    S: for<'a> State<Item<'a> = Item>,
{
    type Input = Delta<Vec<(Key, Item)>>;
    type Output = Merged<Key, S::Reading>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, input: Self::Input, send: Outlet<'_, Self::Output>) {
        for (key, item) in input.value {
            if let Some(span) = self.merge(&key, input.span, item) {
                send(0, Merged::Key(Delta { span, value: key }));
            }
        }
        while let Some(version) = self.next_cumulative() {
            send(0, Merged::Value(version.map(|(slot, value)| (self.key(slot).clone(), value))));
        }
    }

    fn advance(&mut self, frontier: Time, send: Outlet<'_, Self::Output>) {
        while let Some(time) = self.close(frontier) {
            while let Some((slot, change)) = self.next_change() {
                send(0, Merged::Sealed(time, self.key(slot).clone(), change));
            }
        }
    }

    fn held(&self) -> Option<Time> {
        self.first_open()
    }
}
