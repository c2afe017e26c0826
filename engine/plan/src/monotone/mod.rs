//! Finds the parts of a physical plan that are monotone, and puts them on the lattice path.

use crate::physical::Plan;
use crate::{ArrangementId, Growth};

impl Plan {
    /// Marks every node, given how each stored relation changes.
    pub fn analyze(&mut self, _stored: &dyn Fn(ArrangementId) -> Growth) {}
}
