//! The state of one aggregate, for all the groups of a `Reduce`.
//!
//! Where rows can be taken back, every update can be undone. Where they cannot, an aggregate that is
//! a lattice keeps one cell a group.

mod bits;
mod cells;
mod collect;
mod distinct;
mod first;
mod sample;
mod sets;
mod sketch;
mod sums;
mod tallies;
#[cfg(test)]
mod tests;

use tidewell_data::{Batch, Column, Datum, Diff, Error, Result};
use tidewell_plan::physical::{Accumulate, Aggregation};

use self::bits::Bits;
pub(crate) use self::cells::CellSource;
use self::collect::Collect;
use self::distinct::Distinct;
use self::first::First;
use self::sums::{Count, Sum, SumFloat, SumOf};
pub(super) use self::tallies::Tallies;
use super::{Retractions, is_sparse};

/// Groups are numbered densely from zero.
pub(super) trait Accumulators {
    fn resize(&mut self, groups: usize);

    /// Adds each row of `batch` to the group at the same position of `groups`.
    fn update(&mut self, groups: &[u32], batch: &Batch);

    /// Adds one row of `batch` to the first group.
    fn update_one(&mut self, batch: &Batch, row: usize) {
        self.update(&[0], &batch.gather(&[row as u32]));
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()>;

    /// The results of many groups, given how many rows each has. `fail` is told the position of each
    /// that is in error. That one and the empty ones may get any value.
    fn finish_all(
        &self,
        groups: &[u32],
        rows: &[Diff],
        fail: &mut dyn FnMut(usize, Error),
    ) -> Column {
        each(groups, rows, fail, |group, _, out| self.finish(group, out))
    }

    /// Removes a group, and gives the last one its number.
    fn swap_remove(&mut self, group: u32);

    fn state_bytes(&self) -> usize;
}

/// What a count or a sum keeps track of, to know how many values a group has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Census {
    Values,
    /// The other rows, of which most columns have none. Only `finish_all` then gives results.
    Gaps,
}

pub(super) fn for_aggregate(of: &Aggregation, retractions: Retractions) -> Box<dyn Accumulators> {
    with_census(of, retractions, Census::Values)
}

/// For a caller that counts each group's rows, and asks only [`Accumulators::finish_all`].
pub(super) fn for_counted_groups(
    of: &Aggregation,
    retractions: Retractions,
) -> Box<dyn Accumulators> {
    with_census(of, retractions, if of.distinct.is_some() { Census::Values } else { Census::Gaps })
}

fn with_census(
    of: &Aggregation,
    retractions: Retractions,
    census: Census,
) -> Box<dyn Accumulators> {
    fn boxed<F: Function + 'static>(function: F, value: usize) -> Box<dyn Accumulators> {
        Box::new(Groups { function, value, states: Vec::new() })
    }
    if retractions == Retractions::Never
        && let Some(cells) = CellSource::of(of)
    {
        return boxed(cells, of.value);
    }
    let value = if of.distinct.is_some() { 0 } else { of.value };
    let plain: Box<dyn Accumulators> = match of.function {
        Accumulate::Count => Box::new(Count::new(value, census)),
        Accumulate::SumInt => Box::new(Sum::new(SumOf::IntegersAsBigint, value, census)),
        Accumulate::SumWideInt => Box::new(Sum::new(SumOf::IntegersAsNumeric, value, census)),
        Accumulate::SumNumeric => Box::new(Sum::new(SumOf::Numerics, value, census)),
        Accumulate::SumFloat => boxed(SumFloat, value),
        Accumulate::First(by) => boxed(First::of(by, value), value),
        Accumulate::FirstBy(by) => boxed(First::by_rank(by), value),
        Accumulate::BitOr => boxed(Bits::Or, value),
        Accumulate::BitAnd => boxed(Bits::And, value),
        Accumulate::SetUnion(ref element) => boxed(sets::Union(element.clone()), value),
        Accumulate::SetIntersect(ref element) => boxed(sets::Intersection(element.clone()), value),
        Accumulate::Sketch => boxed(sketch::Sketch, value),
        // `DISTINCT` takes a value back when a lesser spelling of it comes.
        Accumulate::Sample if of.distinct.is_some_and(|key| key != of.value) => {
            boxed(sample::Sample::new(Retractions::Possible), value)
        }
        Accumulate::Sample => boxed(sample::Sample::new(retractions), value),
        Accumulate::Collect(ref plan) => boxed(Collect::new(plan.clone()), value),
    };
    match of.distinct {
        Some(key) => Box::new(Distinct::new(key, of.value, plain)),
        None => plain,
    }
}

trait Function {
    type State: Default;

    /// `value` is not NULL.
    fn add(&mut self, state: &mut Self::State, value: Datum<'_>, batch: &Batch, row: usize);

    fn finish(&self, state: &Self::State, out: &mut Column) -> Result<()>;

    /// About how much memory the state holds outside itself.
    fn heap_bytes(_state: &Self::State) -> usize {
        0
    }
}

struct Groups<F: Function> {
    function: F,
    value: usize,
    states: Vec<F::State>,
}

impl<F: Function> Accumulators for Groups<F> {
    fn resize(&mut self, groups: usize) {
        resize(&mut self.states, groups);
    }

    fn update(&mut self, groups: &[u32], batch: &Batch) {
        let values = &*batch.columns[self.value];
        for (row, &group) in groups.iter().enumerate() {
            if !values.is_null(row) {
                self.function.add(&mut self.states[group as usize], values.get(row), batch, row);
            }
        }
    }

    fn update_one(&mut self, batch: &Batch, row: usize) {
        let value = batch.columns[self.value].get(row);
        if !value.is_null() {
            self.function.add(&mut self.states[0], value, batch, row);
        }
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()> {
        self.function.finish(&self.states[group as usize], out)
    }

    fn swap_remove(&mut self, group: u32) {
        self.states.swap_remove(group as usize);
    }

    fn state_bytes(&self) -> usize {
        let held: usize = self.states.iter().map(F::heap_bytes).sum();
        held + self.states.capacity() * size_of::<F::State>()
    }
}

fn resize<T: Default>(states: &mut Vec<T>, groups: usize) {
    states.resize_with(groups, T::default);
    if is_sparse(groups, states.capacity()) {
        states.shrink_to_fit();
    }
}

#[inline]
fn each(
    groups: &[u32],
    rows: &[Diff],
    fail: &mut dyn FnMut(usize, Error),
    finish: impl Fn(u32, Diff, &mut Column) -> Result<()>,
) -> Column {
    let mut column = Column::with_capacity(groups.len());
    for (at, (&group, &rows)) in groups.iter().zip(rows).enumerate() {
        match (rows > 0).then(|| finish(group, rows, &mut column)) {
            Some(Ok(())) => continue,
            Some(Err(error)) => fail(at, error),
            None => {}
        }
        column.push_null();
    }
    column
}
