//! The value that came with the greatest version.

use std::cmp::Ordering;
use std::fmt::Debug;

use super::Max;
use crate::Lattice;

/// A greater version starts the value again from bottom, and values of one version are merged.
///
/// Versions must be totally ordered. If two could be incomparable, whether a value survived would
/// depend on which versions had met before it came.
///
/// ```
/// use tidewell_lattice::Lattice;
/// use tidewell_lattice::lattices::{DominatingPair, Max};
///
/// let writes = [(1, Some("Rome")), (2, Some("Bern")), (2, Some("Oslo")), (2, None)];
/// let city = DominatingPair::<_, Max<_>>::from_deltas(writes);
/// assert_eq!((city.version(), city.value().get()), (Some(&2), Some(&"Oslo")));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DominatingPair<V, L> {
    version: Max<V>,
    value: L,
}

impl<V, L> DominatingPair<V, L> {
    pub fn version(&self) -> Option<&V> {
        self.version.get()
    }

    pub fn value(&self) -> &L {
        &self.value
    }
}

impl<V, L: Default> Default for DominatingPair<V, L> {
    fn default() -> Self {
        Self { version: Max::default(), value: L::default() }
    }
}

impl<V: Clone + Debug + Ord, L: Lattice> Lattice for DominatingPair<V, L> {
    /// A version may come with no value.
    type Delta = (V, Option<L::Delta>);

    fn merge(&mut self, (version, delta): &Self::Delta) -> bool {
        match Some(version).cmp(&self.version()) {
            Ordering::Less => false,
            Ordering::Equal => delta.as_ref().is_some_and(|delta| self.value.merge(delta)),
            Ordering::Greater => {
                self.value = L::from_deltas(delta.clone());
                self.version.merge(version)
            }
        }
    }

    fn covers(&self, (version, delta): &Self::Delta) -> bool {
        match Some(version).cmp(&self.version()) {
            Ordering::Less => true,
            Ordering::Equal => delta.as_ref().is_none_or(|delta| self.value.covers(delta)),
            Ordering::Greater => false,
        }
    }

    fn deltas(&self) -> impl Iterator<Item = Self::Delta> {
        self.version().into_iter().flat_map(|version| {
            let mut values = self.value.deltas();
            let first = std::iter::once(values.next());
            first.chain(values.map(Some)).map(|delta| (version.clone(), delta))
        })
    }
}
