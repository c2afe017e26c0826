//! A value for each key, with a version for each open time at which it grows.
//!
//! A version holds only what came for its own time, so nothing large is copied. When the frontier
//! reaches it, it is merged into the base. A delta that is not ahead of the frontier goes straight
//! there, and pays nothing for versions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Slot, Span, State, Time};
use crate::Lattice;

/// Values of a lattice. Merging is idempotent, so the end of a span is ignored.
#[derive(Default)]
pub struct Versions<L>(Layers<L>);

/// Sizes of bags. Each delta must come exactly once, and counts only within its span.
#[derive(Default)]
pub struct Counts(Layers<i64>);

#[derive(Default)]
struct Layers<V> {
    frontier: Time,
    base: Vec<V>,
    /// In order of time, all after the frontier.
    open: HashMap<Slot, SmallVec<[(Time, V); 1]>>,
    /// The slots that have a version at each time.
    agenda: BTreeMap<Time, Vec<Slot>>,
}

impl<L: Lattice> Versions<L> {
    /// Returns the times at which the delta is news, if any: it is redundant only where it is
    /// covered at an equal or earlier time.
    #[inline]
    pub fn insert(&mut self, slot: Slot, from: Time, delta: &L::Delta) -> Option<Span> {
        let is_ahead = from > self.0.frontier;
        let base = self.0.base_mut(slot);
        if if is_ahead { base.covers(delta) } else { !base.merge(delta) } {
            return None;
        }
        let covering = self.0.versions(slot).iter().find(|(_, version)| version.covers(delta));
        let until = covering.map_or(Time::NEVER, |(time, _)| *time);
        if is_ahead && from < until {
            self.0.at_mut(slot, from).merge(delta);
        }
        (from < until).then_some(Span { from, until })
    }

    /// It copies the value only if `time` is ahead of the frontier.
    #[inline]
    pub fn get(&self, slot: Slot, time: Time) -> Cow<'_, L> {
        let mut value = self.0.base.get(slot.index()).map_or_else(Cow::default, Cow::Borrowed);
        for version in self.0.through(slot, time) {
            value.to_mut().join(version);
        }
        value
    }

    /// Frees a value that is no longer read.
    pub fn forget(&mut self, slot: Slot) {
        self.0.forget(slot);
    }

    /// About how much memory it takes, given what each value holds outside itself.
    pub fn bytes(&self, heap_bytes: impl Fn(&L) -> usize) -> usize {
        self.0.bytes(heap_bytes)
    }
}

impl<L: Lattice> State for Versions<L> {
    type Item<'a> = L::Delta;
    type Reading = L;

    fn merge(&mut self, slot: Slot, span: Span, delta: L::Delta) -> bool {
        self.insert(slot, span.from, &delta).is_some()
    }

    fn advance(&mut self, frontier: Time) {
        self.0.advance(frontier, |base, version| {
            if *base == L::default() {
                *base = version;
            } else {
                base.join(&version);
            }
        });
    }

    fn read(&self, slot: Slot, time: Time) -> L {
        self.get(slot, time).into_owned()
    }
}

impl Counts {
    pub fn bytes(&self) -> usize {
        self.0.bytes(|_| 0)
    }
}

impl State for Counts {
    type Item<'a> = i64;
    type Reading = i64;

    #[inline]
    fn merge(&mut self, slot: Slot, span: Span, copies: i64) -> bool {
        let count = self.0.at_mut(slot, span.from);
        *count = count.saturating_add(copies);
        if !span.lasts() {
            let count = self.0.at_mut(slot, span.until);
            *count = count.saturating_sub(copies);
        }
        true
    }

    fn advance(&mut self, frontier: Time) {
        self.0.advance(frontier, |base, version| *base = base.saturating_add(version));
    }

    #[inline]
    fn read(&self, slot: Slot, time: Time) -> i64 {
        let base = self.0.base.get(slot.index()).copied().unwrap_or(0);
        self.0.through(slot, time).fold(base, |sum, &version| sum.saturating_add(version))
    }
}

impl<V: Default> Layers<V> {
    #[inline]
    fn base_mut(&mut self, slot: Slot) -> &mut V {
        if self.base.len() <= slot.index() {
            self.base.resize_with(slot.index() + 1, V::default);
        }
        &mut self.base[slot.index()]
    }

    #[inline]
    fn versions(&self, slot: Slot) -> &[(Time, V)] {
        self.open.get(&slot).map_or(&[], |versions| versions)
    }

    #[inline]
    fn through(&self, slot: Slot, time: Time) -> impl Iterator<Item = &V> {
        self.versions(slot).iter().take_while(move |(at, _)| *at <= time).map(|(_, value)| value)
    }

    #[inline]
    fn at_mut(&mut self, slot: Slot, time: Time) -> &mut V {
        if time <= self.frontier {
            return self.base_mut(slot);
        }
        let versions = self.open.entry(slot).or_default();
        let at = versions.binary_search_by_key(&time, |(at, _)| *at).unwrap_or_else(|at| {
            versions.insert(at, (time, V::default()));
            self.agenda.entry(time).or_default().push(slot);
            at
        });
        &mut versions[at].1
    }

    fn advance(&mut self, frontier: Time, fold: impl Fn(&mut V, V)) {
        self.frontier = self.frontier.max(frontier);
        while let Some(first) = self.agenda.first_entry().filter(|first| *first.key() <= frontier) {
            let (time, slots) = first.remove_entry();
            for slot in slots {
                let Some(versions) = self.open.get_mut(&slot) else { continue };
                if versions[0].0 == time {
                    let (_, version) = versions.remove(0);
                    if versions.is_empty() {
                        self.open.remove(&slot);
                    }
                    fold(self.base_mut(slot), version);
                }
            }
            if self.agenda.is_empty() {
                self.open = HashMap::default();
            }
        }
    }

    fn forget(&mut self, slot: Slot) {
        *self.base_mut(slot) = V::default();
        self.open.remove(&slot);
    }

    fn bytes(&self, heap_bytes: impl Fn(&V) -> usize) -> usize {
        let open = self.open.values().flatten();
        self.base.capacity() * size_of::<V>()
            + self.base.iter().map(&heap_bytes).sum::<usize>()
            + open.map(|(_, value)| size_of::<(Slot, Time, V)>() + heap_bytes(value)).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lattices::Min;

    const SLOT: Slot = Slot(0);

    #[test]
    fn a_delta_is_redundant_only_if_covered_no_later() {
        let mut least = Versions::<Min<u8>>::default();
        assert_eq!(least.insert(SLOT, Time(5), &3), Some(Span::lasting(Time(5))));
        assert_eq!(least.insert(SLOT, Time(6), &4), None);
        assert_eq!(least.insert(SLOT, Time(5), &3), None);
        assert_eq!(least.insert(SLOT, Time(2), &4), Some(Span { from: Time(2), until: Time(5) }));
        let values = [1, 2, 5].map(|time| least.get(SLOT, Time(time)).get().copied());
        assert_eq!(values, [None, Some(4), Some(3)]);
    }

    #[test]
    fn only_open_times_have_versions() {
        let mut counts = Counts::default();
        counts.advance(Time(3));
        counts.merge(SLOT, Span::lasting(Time(3)), 1);
        assert!(counts.0.open.is_empty());
        counts.merge(SLOT, Span { from: Time(4), until: Time(6) }, 2);
        assert_eq!([3, 4, 6].map(|time| counts.read(SLOT, Time(time))), [1, 3, 1]);
        counts.advance(Time(4));
        assert_eq!(counts.0.versions(SLOT), [(Time(6), -2)]);
        counts.advance(Time(9));
        assert!(counts.0.open.is_empty() && counts.0.agenda.is_empty());
    }
}
