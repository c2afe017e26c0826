//! Two lattices side by side.

use crate::Lattice;

/// Each side grows without regard to the other.
///
/// ```
/// use tidewell_lattice::Lattice;
/// use tidewell_lattice::lattices::{Max, Min, Pair, Side};
///
/// let deltas = [4, 9, 2].into_iter().flat_map(|n| [Side::First(n), Side::Second(n)]);
/// assert_eq!(Pair::from_deltas(deltas), Pair(Min::new(2), Max::new(9)));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pair<A, B>(pub A, pub B);

/// A delta for one side of a [`Pair`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side<A, B> {
    First(A),
    Second(B),
}

impl<A: Lattice, B: Lattice> Lattice for Pair<A, B> {
    type Delta = Side<A::Delta, B::Delta>;

    fn merge(&mut self, delta: &Self::Delta) -> bool {
        match delta {
            Side::First(delta) => self.0.merge(delta),
            Side::Second(delta) => self.1.merge(delta),
        }
    }

    fn covers(&self, delta: &Self::Delta) -> bool {
        match delta {
            Side::First(delta) => self.0.covers(delta),
            Side::Second(delta) => self.1.covers(delta),
        }
    }

    fn deltas(&self) -> impl Iterator<Item = Self::Delta> {
        self.0.deltas().map(Side::First).chain(self.1.deltas().map(Side::Second))
    }

    fn is_top(&self) -> bool {
        self.0.is_top() && self.1.is_top()
    }
}
