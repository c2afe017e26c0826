//! Values that only grow, and the operators between them. This crate does no I/O.
//!
//! A [`Lattice`] ends at the same value however its deltas are ordered or repeated. So work on
//! lattices need not wait for its turn, and need keep no history. SQL runs this same code.
//!
//! | Module | Holds |
//! |---|---|
//! | [`lattices`] | The values: maxima, sets, maps, partitions, sketches, and the cell of a SQL column |
//! | [`laws`] | A checker of the laws of lattices, morphisms and monotone functions |
//! | [`operator`] | State machines between lattices. Delta and cumulative edges are different types |
//! | [`network`] | Operators wired together, and a seeded scheduler that delays and reorders deltas |
//! | [`fixpoint`] | Kernels that solve a monotone loop without rounds: worklist, union-find, repair |
//!
//! Lattices compose. Here two replicas see different scores, and agree once they are joined:
//!
//! ```
//! use tidewell_lattice::Lattice;
//! use tidewell_lattice::lattices::{MapUnion, Max};
//!
//! type HighScores = MapUnion<&'static str, Max<u32>>;
//! let mut here = HighScores::from_deltas([("al", 3), ("bo", 5)]);
//! let mut there = HighScores::from_deltas([("bo", 5), ("al", 9), ("bo", 2)]);
//! assert!(here.join(&there) && !there.join(&here));
//! assert_eq!(here, there);
//! ```

pub mod fixpoint;
pub mod lattices;
pub mod laws;
pub mod network;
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
