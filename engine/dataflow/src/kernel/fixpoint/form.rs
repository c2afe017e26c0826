//! How a kernel holds a loop's values and weights.

use std::hash::Hash;
use std::sync::Arc;

use tidewell_data::{Column, Datum};
use tidewell_lattice::fixpoint::Unfit;

pub(super) const NULL_VALUE: Unfit = Unfit("a value is NULL, which the step would ignore");
pub(super) const STEP_FAILED: Unfit = Unfit("the step failed for some row");

pub(super) trait Form: 'static {
    /// The least is the best.
    type Value: Clone + Default + Ord;
    type Weight: Clone + Ord + Hash;

    /// `None` if the loop keeps no value.
    fn value(&mut self, datum: Option<Datum<'_>>) -> Result<Self::Value, Unfit>;

    fn weight(&mut self, columns: &[Arc<Column>], row: usize) -> Result<Self::Weight, Unfit>;

    /// What an edge makes of a value. The key's group is the row `group` of `groups`.
    fn step(
        &mut self,
        value: &Self::Value,
        weight: &Self::Weight,
        groups: &[Column],
        group: usize,
    ) -> Result<Option<Self::Value>, Unfit>;

    fn show(&self, value: &Self::Value, out: &mut Column);
}

/// Reachability: no value, and every edge is followed.
pub(super) struct Bare;

impl Form for Bare {
    type Value = ();
    type Weight = ();

    fn value(&mut self, _: Option<Datum<'_>>) -> Result<(), Unfit> {
        Ok(())
    }

    fn weight(&mut self, _: &[Arc<Column>], _: usize) -> Result<(), Unfit> {
        Ok(())
    }

    fn step(&mut self, (): &(), (): &(), _: &[Column], _: usize) -> Result<Option<()>, Unfit> {
        Ok(Some(()))
    }

    fn show(&self, (): &(), _: &mut Column) {}
}
