//! The bits that are set in every word so far.

use super::{Bits, grow_unless};
use crate::Lattice;

/// Bottom is no word at all, and top has no bit set. Over `bool` it is logical and.
///
/// ```
/// use tidewell_lattice::{Lattice, lattices::And};
///
/// let bits: And = And::from_deltas([0b110, 0b011]);
/// assert_eq!(bits.get(), Some(0b010));
/// assert!(And::new(false).is_top());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct And<W = i64>(Option<W>);

impl<W: Bits> And<W> {
    pub fn new(word: W) -> Self {
        Self(Some(word))
    }

    pub fn get(&self) -> Option<W> {
        self.0
    }
}

impl<W: Bits> Lattice for And<W> {
    type Delta = W;

    fn merge(&mut self, &delta: &W) -> bool {
        grow_unless(self.covers(&delta), || self.0 = Some(self.0.unwrap_or(delta) & delta))
    }

    fn covers(&self, &delta: &W) -> bool {
        self.0.is_some_and(|word| word & delta == word)
    }

    fn deltas(&self) -> impl Iterator<Item = W> {
        self.0.into_iter()
    }

    fn is_top(&self) -> bool {
        self.0 == Some(W::default())
    }
}
