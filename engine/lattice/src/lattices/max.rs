//! The greatest value so far.

use std::fmt::Debug;

use super::grow_unless;
use crate::Lattice;

/// Bottom is no value at all.
///
/// ```
/// use tidewell_lattice::{Lattice, lattices::Max};
///
/// let mut greatest = Max::default();
/// assert!(greatest.merge(&7));
/// assert!(!greatest.merge(&3));
/// assert_eq!(greatest.get(), Some(&7));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Max<T>(Option<T>);

impl<T> Max<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }
}

impl<T> Default for Max<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone + Debug + Ord> Lattice for Max<T> {
    type Delta = T;

    #[inline]
    fn merge(&mut self, delta: &T) -> bool {
        grow_unless(self.covers(delta), || self.0 = Some(delta.clone()))
    }

    #[inline]
    fn covers(&self, delta: &T) -> bool {
        self.0.as_ref().is_some_and(|greatest| greatest >= delta)
    }

    fn deltas(&self) -> impl Iterator<Item = T> {
        self.0.iter().cloned()
    }
}
