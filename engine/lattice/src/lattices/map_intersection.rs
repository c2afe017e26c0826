//! The keys that every map so far has had, each with a lattice.

use std::collections::BTreeMap;
use std::fmt::Debug;

use super::grow_unless;
use crate::Lattice;

/// A [`SetIntersection`](super::SetIntersection) whose elements carry values, which are joined.
///
/// ```
/// use tidewell_lattice::Lattice;
/// use tidewell_lattice::lattices::{MapIntersection, Min};
///
/// let sold_everywhere = MapIntersection::from_deltas([
///     [("tea", Min::new(4)), ("jam", Min::new(6))].into(),
///     [("tea", Min::new(3))].into(),
/// ]);
/// assert_eq!(sold_everywhere.get(), Some(&[("tea", Min::new(3))].into()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapIntersection<K, L>(Option<BTreeMap<K, L>>);

impl<K, L> MapIntersection<K, L> {
    /// `None` stands for every key, each at bottom.
    pub fn get(&self) -> Option<&BTreeMap<K, L>> {
        self.0.as_ref()
    }
}

impl<K, L> Default for MapIntersection<K, L> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: Clone + Debug + Ord, L: Lattice> Lattice for MapIntersection<K, L> {
    type Delta = BTreeMap<K, L>;

    fn merge(&mut self, map: &Self::Delta) -> bool {
        grow_unless(self.covers(map), || match &mut self.0 {
            Some(common) => {
                common.retain(|key, value| map.get(key).map(|other| value.join(other)).is_some());
            }
            None => self.0 = Some(map.clone()),
        })
    }

    fn covers(&self, map: &Self::Delta) -> bool {
        let stays = |(key, value): (&K, &L)| map.get(key).is_some_and(|new| value.includes(new));
        self.0.as_ref().is_some_and(|common| common.iter().all(stays))
    }

    fn deltas(&self) -> impl Iterator<Item = Self::Delta> {
        self.0.iter().cloned()
    }

    fn is_top(&self) -> bool {
        self.0.as_ref().is_some_and(BTreeMap::is_empty)
    }
}
