//! A lattice for each key.

use std::collections::BTreeMap;
use std::fmt::Debug;

use crate::Lattice;

/// A delta is a key and a delta for its value. A key that is absent is at bottom, and no other is.
///
/// ```
/// use tidewell_lattice::Lattice;
/// use tidewell_lattice::lattices::{MapUnion, Max};
///
/// let scores = MapUnion::<_, Max<_>>::from_deltas([("al", 3), ("bo", 5), ("al", 9)]);
/// assert_eq!(scores.get(&"al"), Some(&Max::new(9)));
/// assert!(scores.covers(&("bo", 4)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapUnion<K, L>(BTreeMap<K, L>);

impl<K: Ord, L> MapUnion<K, L> {
    pub fn get(&self, key: &K) -> Option<&L> {
        self.0.get(key)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In ascending order of key.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &L)> {
        self.0.iter()
    }
}

impl<K, L> Default for MapUnion<K, L> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Clone + Debug + Ord, L: Lattice> Lattice for MapUnion<K, L> {
    type Delta = (K, L::Delta);

    fn merge(&mut self, (key, delta): &Self::Delta) -> bool {
        if let Some(value) = self.0.get_mut(key) {
            return value.merge(delta);
        }
        let mut value = L::default();
        value.merge(delta) && self.0.insert(key.clone(), value).is_none()
    }

    fn covers(&self, (key, delta): &Self::Delta) -> bool {
        self.0.get(key).map_or_else(|| L::default().covers(delta), |value| value.covers(delta))
    }

    fn deltas(&self) -> impl Iterator<Item = Self::Delta> {
        self.0.iter().flat_map(|(key, value)| value.deltas().map(|delta| (key.clone(), delta)))
    }
}
