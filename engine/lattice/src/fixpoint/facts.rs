//! What is known of each key: its seeds, its value, and what that value rests on.

use std::collections::BTreeMap;
use std::hint::black_box;

use foldhash::HashMap;

use super::{Change, Diff, Key, Renumbering, SCRATCH, bytes_of};

/// The position of a key's fact. With no groups it is the node.
pub(super) type FactId = u32;

/// Orders the facts of one value. It rises by [`RANK_GAP`] along an edge, which leaves room to fit
/// other facts in between.
pub(super) type Rank = u64;
pub(super) const RANK_GAP: Rank = 1 << 28;

/// In place of a supporting node.
pub(super) const UNREACHED: u32 = u32::MAX;
pub(super) const SEEDED: u32 = u32::MAX - 1;

/// Unless a step has improved on its input, `(value, rank)` rises strictly from a fact's support to
/// the fact. So supports form no cycle, and each value really comes from a seed.
pub(super) struct Fact<V> {
    pub(super) value: V,
    /// The node whose edge gives the value.
    pub(super) support: u32,
    pub(super) rank: Rank,
    /// It is in the queue: to be spread, or during a repair to be examined.
    pub(super) queued: bool,
    touched: bool,
    reseeded: bool,
    /// One of its seeds, if the count is not zero. Most facts have no other.
    seed: V,
    seed_count: i32,
    has_more_seeds: bool,
}

pub(super) struct Facts<V> {
    facts: Vec<Fact<V>>,
    groups: Option<Groups>,
    /// `None` only bounds a search.
    more_seeds: BTreeMap<(FactId, Option<V>), Diff>,
    /// The facts whose seeds have changed.
    reseeded: Vec<FactId>,
    /// The facts that may have changed, with the values that they last showed.
    touched: Vec<(FactId, Option<V>)>,
    pub(super) reached: usize,
}

#[derive(Default)]
struct Groups {
    keys: Vec<Key>,
    /// For each node, its fact in each group.
    at: Vec<HashMap<u32, FactId>>,
}

impl<V: Default> Default for Fact<V> {
    fn default() -> Self {
        let (value, seed, rank, seed_count, queued, touched, reseeded, has_more_seeds) =
            Default::default();
        let support = UNREACHED;
        Self { value, support, rank, queued, touched, reseeded, seed, seed_count, has_more_seeds }
    }
}

impl<V> Fact<V> {
    #[inline]
    pub(super) fn reached(&self) -> Option<&V> {
        (self.support != UNREACHED).then_some(&self.value)
    }
}

impl<V> std::ops::Index<FactId> for Facts<V> {
    type Output = Fact<V>;

    #[inline]
    fn index(&self, id: FactId) -> &Fact<V> {
        &self.facts[id as usize]
    }
}

impl<V> std::ops::IndexMut<FactId> for Facts<V> {
    #[inline]
    fn index_mut(&mut self, id: FactId) -> &mut Fact<V> {
        &mut self.facts[id as usize]
    }
}

impl<V: Clone + Default + Ord> Facts<V> {
    pub(super) fn ungrouped() -> Self {
        let (facts, groups, more_seeds, reseeded, touched, reached) = Default::default();
        Self { facts, groups, more_seeds, reseeded, touched, reached }
    }

    pub(super) fn grouped() -> Self {
        Self { groups: Some(Groups::default()), ..Self::ungrouped() }
    }

    pub(super) fn ids(&self) -> std::ops::Range<FactId> {
        0..self.facts.len() as FactId
    }

    #[inline]
    pub(super) fn key(&self, id: FactId) -> Key {
        self.groups.as_ref().map_or(Key::from(id), |groups| groups.keys[id as usize])
    }

    #[inline]
    pub(super) fn find(&self, key: Key) -> Option<FactId> {
        match &self.groups {
            None => Some(key.node).filter(|&id| (id as usize) < self.facts.len()),
            Some(groups) => groups.at.get(key.node as usize)?.get(&key.group).copied(),
        }
    }

    #[inline]
    pub(super) fn find_or_add(&mut self, key: Key) -> FactId {
        let id = self.groups.as_mut().map_or(key.node, |groups| groups.find_or_add(key));
        if id as usize >= self.facts.len() {
            self.facts.resize_with(id as usize + 1, Fact::default);
        }
        id
    }

    /// Brings the nodes' facts into the cache, if each has only one.
    #[inline]
    pub(super) fn fetch(&self, nodes: impl Iterator<Item = u32>) {
        if self.groups.is_none() {
            let facts = nodes.filter_map(|node| self.facts.get(node as usize));
            black_box(facts.fold(0, |all, fact| all ^ fact.rank ^ Rank::from(fact.has_more_seeds)));
        }
    }

    /// The facts of a node that are reached, in every group.
    pub(super) fn reached_at(&self, node: u32) -> impl Iterator<Item = FactId> {
        let only = self.groups.is_none().then(|| self.find(node.into())).flatten();
        let each = self.groups.as_ref().and_then(|groups| groups.at.get(node as usize));
        (only.into_iter().chain(each.into_iter().flat_map(|each| each.values().copied())))
            .filter(|&id| self[id].reached().is_some())
    }

    #[inline]
    pub(super) fn set(&mut self, id: FactId, value: V, support: u32, rank: Rank) {
        let fact = &mut self.facts[id as usize];
        let old = std::mem::replace(&mut fact.value, value);
        let was_reached = std::mem::replace(&mut fact.support, support) != UNREACHED;
        fact.rank = rank;
        self.reached = self.reached + usize::from(support != UNREACHED) - usize::from(was_reached);
        if !std::mem::replace(&mut fact.touched, true) {
            self.touched.push((id, was_reached.then_some(old)));
        }
    }

    pub(super) fn reset(&mut self, id: FactId) {
        self.set(id, V::default(), UNREACHED, 0);
    }

    pub(super) fn next_change(&mut self) -> Option<Change<V>> {
        while let Some((id, old)) = self.touched.pop() {
            self[id].touched = false;
            if self[id].reached() != old.as_ref() {
                return Some(Change { key: self.key(id), old, new: self[id].reached().cloned() });
            }
        }
        self.touched.shrink_to(SCRATCH);
        None
    }

    /// A count may be negative until the commit has been given in full.
    #[inline]
    pub(super) fn count_seed(&mut self, id: FactId, value: V, diff: Diff) {
        let fact = &mut self.facts[id as usize];
        let elsewhere = |more: &BTreeMap<_, _>| more.contains_key(&(id, Some(value.clone())));
        let is_own = fact.seed_count != 0 && fact.seed == value;
        let is_free =
            || fact.seed_count == 0 && !(fact.has_more_seeds && elsewhere(&self.more_seeds));
        match i32::try_from(diff.saturating_add(fact.seed_count.into())) {
            Ok(count) if is_own => fact.seed_count = count,
            Ok(count) if is_free() => (fact.seed, fact.seed_count) = (value, count),
            _ => {
                fact.has_more_seeds = true;
                let moved = if is_own { std::mem::take(&mut fact.seed_count) } else { 0 };
                let key = (id, Some(value));
                let count =
                    self.more_seeds.remove(&key).unwrap_or(moved.into()).saturating_add(diff);
                self.more_seeds.extend((count != 0).then_some((key, count)));
            }
        }
        self.note_reseeded(id);
    }

    /// For seeds that are never taken back.
    #[inline]
    pub(super) fn keep_best_seed(&mut self, id: FactId, value: V) {
        let fact = &mut self[id];
        if fact.seed_count == 0 || value < fact.seed {
            (fact.seed, fact.seed_count) = (value, 1);
            self.note_reseeded(id);
        }
    }

    #[inline]
    pub(super) fn best_seed(&self, id: FactId) -> Option<&V> {
        let fact = &self[id];
        let first = (fact.seed_count > 0).then_some(&fact.seed);
        if !fact.has_more_seeds {
            return first;
        }
        let other = self.more_seeds.range((id, None)..).next().filter(|((of, _), _)| *of == id);
        first.into_iter().chain(other.and_then(|((_, value), _)| value.as_ref())).min()
    }

    pub(super) fn take_reseeded(&mut self) -> Vec<FactId> {
        let reseeded = std::mem::take(&mut self.reseeded);
        reseeded.iter().for_each(|&id| self[id].reseeded = false);
        reseeded
    }

    /// Keeps the facts `ids`, which include all that are reached.
    pub(super) fn renumber(&mut self, ids: &[FactId], groups: &Renumbering, nodes: &Renumbering) {
        let by_position = Renumbering::of(ids);
        let facts = if self.groups.is_some() { &by_position } else { nodes };
        if let Some(old) = self.groups.take() {
            let new = self.groups.insert(Groups::default());
            for Key { group, node } in ids.iter().map(|&id| old.keys[id as usize]) {
                new.find_or_add(Key {
                    group: groups.new_number(group),
                    node: nodes.new_number(node),
                });
            }
        }
        facts.retain(&mut self.facts);
        for fact in self.facts.iter_mut().filter(|fact| fact.support < SEEDED) {
            fact.support = nodes.new_number(fact.support);
        }
        let seed = |((id, value), count)| ((facts.new_number(id), value), count);
        self.more_seeds = std::mem::take(&mut self.more_seeds).into_iter().map(seed).collect();
    }

    pub(super) fn bytes(&self) -> usize {
        let index = self.groups.iter().map(|groups| {
            let slots: usize = groups.at.iter().map(HashMap::capacity).sum();
            bytes_of(&groups.keys) + bytes_of(&groups.at) + slots * size_of::<(u32, FactId)>()
        });
        let seeds = self.more_seeds.len() * size_of::<(FactId, Option<V>, Diff)>();
        bytes_of(&self.facts) + index.sum::<usize>() + seeds
    }

    #[inline]
    fn note_reseeded(&mut self, id: FactId) {
        if !std::mem::replace(&mut self[id].reseeded, true) {
            self.reseeded.push(id);
        }
    }
}

impl Groups {
    fn find_or_add(&mut self, key: Key) -> FactId {
        if key.node as usize >= self.at.len() {
            self.at.resize_with(key.node as usize + 1, HashMap::default);
        }
        *self.at[key.node as usize].entry(key.group).or_insert_with(|| {
            self.keys.push(key);
            FactId::try_from(self.keys.len() - 1).expect("a loop has fewer than 2^32 keys")
        })
    }
}
