//! The elements that every set so far has had.

use std::collections::BTreeSet;
use std::fmt::Debug;

use super::grow_unless;
use crate::Lattice;

/// It grows by losing elements: bottom is everything, and top is the empty set. A delta is a set.
///
/// ```
/// use tidewell_lattice::{Lattice, lattices::SetIntersection};
///
/// let mut free_days = SetIntersection::from_deltas([[1, 2, 3].into(), [2, 3, 4].into()]);
/// assert_eq!(free_days.get(), Some(&[2, 3].into()));
/// free_days.merge(&[5].into());
/// assert!(free_days.is_top());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetIntersection<T>(Option<BTreeSet<T>>);

impl<T> SetIntersection<T> {
    /// `None` stands for everything.
    pub fn get(&self) -> Option<&BTreeSet<T>> {
        self.0.as_ref()
    }
}

impl<T> Default for SetIntersection<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone + Debug + Ord> Lattice for SetIntersection<T> {
    type Delta = BTreeSet<T>;

    fn merge(&mut self, set: &BTreeSet<T>) -> bool {
        grow_unless(self.covers(set), || match &mut self.0 {
            Some(common) => common.retain(|element| set.contains(element)),
            None => self.0 = Some(set.clone()),
        })
    }

    fn covers(&self, set: &BTreeSet<T>) -> bool {
        self.0.as_ref().is_some_and(|common| common.is_subset(set))
    }

    fn deltas(&self) -> impl Iterator<Item = BTreeSet<T>> {
        self.0.iter().cloned()
    }

    fn is_top(&self) -> bool {
        self.0.as_ref().is_some_and(BTreeSet::is_empty)
    }
}
