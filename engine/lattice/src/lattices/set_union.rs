//! The elements seen so far.

use std::collections::BTreeSet;
use std::fmt::Debug;

use crate::Lattice;

/// A delta is one element. Bottom is the empty set.
///
/// ```
/// use tidewell_lattice::{Lattice, lattices::SetUnion};
///
/// let mut voters = SetUnion::from_deltas(["bo", "al"]);
/// assert!(!voters.merge(&"bo"));
/// assert!(voters.iter().eq(&["al", "bo"]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetUnion<T>(BTreeSet<T>);

impl<T> SetUnion<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> Default for SetUnion<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<T: Clone + Debug + Ord> Lattice for SetUnion<T> {
    type Delta = T;

    fn merge(&mut self, element: &T) -> bool {
        !self.covers(element) && self.0.insert(element.clone())
    }

    fn covers(&self, element: &T) -> bool {
        self.0.contains(element)
    }

    fn deltas(&self) -> impl Iterator<Item = T> {
        self.0.iter().cloned()
    }
}
