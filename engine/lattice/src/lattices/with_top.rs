//! A lattice with one more value, above all of its own.

use super::grow_unless;
use crate::Lattice;

/// At top only a marker is kept. A delta is a `WithTop` of the inner lattice's delta.
///
/// ```
/// use tidewell_lattice::Lattice;
/// use tidewell_lattice::lattices::{SetUnion, WithTop};
///
/// let mut voters = WithTop::<SetUnion<_>>::from_deltas([WithTop::Below("al")]);
/// assert!(voters.merge(&WithTop::Top));
/// assert!(voters.covers(&WithTop::Below("bo")));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithTop<L> {
    Below(L),
    Top,
}

impl<L> WithTop<L> {
    pub fn below(&self) -> Option<&L> {
        if let Self::Below(value) = self { Some(value) } else { None }
    }
}

impl<L: Default> Default for WithTop<L> {
    fn default() -> Self {
        Self::Below(L::default())
    }
}

impl<L: Lattice> Lattice for WithTop<L> {
    type Delta = WithTop<L::Delta>;

    fn merge(&mut self, delta: &Self::Delta) -> bool {
        match (&mut *self, delta) {
            (Self::Below(value), WithTop::Below(delta)) => value.merge(delta),
            _ => grow_unless(self.is_top(), || *self = Self::Top),
        }
    }

    fn covers(&self, delta: &Self::Delta) -> bool {
        self.below().is_none_or(|value| delta.below().is_some_and(|delta| value.covers(delta)))
    }

    fn deltas(&self) -> impl Iterator<Item = Self::Delta> {
        let below = self.below().into_iter().flat_map(L::deltas).map(WithTop::Below);
        below.chain(self.is_top().then_some(WithTop::Top))
    }

    fn is_top(&self) -> bool {
        matches!(self, Self::Top)
    }
}
