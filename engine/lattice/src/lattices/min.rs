//! The least value so far.

use std::fmt::Debug;

use super::grow_unless;
use crate::Lattice;

/// Bottom is no value at all.
///
/// ```
/// use tidewell_lattice::{Lattice, lattices::Min};
///
/// let mut least = Min::default();
/// assert!(least.merge(&3));
/// assert!(!least.merge(&7));
/// assert_eq!(least.get(), Some(&3));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Min<T>(Option<T>);

impl<T> Min<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }
}

impl<T> Default for Min<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone + Debug + Ord> Lattice for Min<T> {
    type Delta = T;

    #[inline]
    fn merge(&mut self, delta: &T) -> bool {
        grow_unless(self.covers(delta), || self.0 = Some(delta.clone()))
    }

    #[inline]
    fn covers(&self, delta: &T) -> bool {
        self.0.as_ref().is_some_and(|least| least <= delta)
    }

    fn deltas(&self) -> impl Iterator<Item = T> {
        self.0.iter().cloned()
    }
}
