//! Values that only grow, and the operators between them. This crate does no I/O.

pub mod fixpoint;
pub mod lattices;
pub mod operator;

use std::fmt::Debug;

/// A cumulative value, which grows by taking in deltas. `Default` is bottom.
///
/// The result does not depend on the order of the deltas, or on how often each one comes.
pub trait Lattice: Clone + Debug + Default + PartialEq {
    /// One step of growth, such as one element of a set.
    type Delta: Clone + Debug;

    /// Returns whether the value grew.
    fn merge(&mut self, delta: &Self::Delta) -> bool;

    /// Whether merging `delta` would change nothing.
    fn covers(&self, delta: &Self::Delta) -> bool;

    /// Deltas that take bottom to this value.
    fn deltas(&self) -> impl Iterator<Item = Self::Delta>;

    /// Whether it covers every delta.
    fn is_top(&self) -> bool {
        false
    }

    /// Grows to the least value above both. Returns whether it grew.
    fn join(&mut self, other: &Self) -> bool {
        other.deltas().fold(false, |grew, delta| self.merge(&delta) | grew)
    }

    /// Whether it is at or above `other`.
    fn includes(&self, other: &Self) -> bool {
        other.deltas().all(|delta| self.covers(&delta))
    }

    /// The least value that covers them all.
    fn from_deltas(deltas: impl IntoIterator<Item = Self::Delta>) -> Self {
        let mut value = Self::default();
        for delta in deltas {
            value.merge(&delta);
        }
        value
    }
}
