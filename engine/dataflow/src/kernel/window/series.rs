//! A partition of a window whose calls are all stateful filters.
//!
//! A filter's step cannot be undone, so each row keeps the estimates that it leaves. A change starts
//! from those of the row before it, and goes on until a row leaves what it left before.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use smallvec::SmallVec;
use tidewell_data::packed::{self, Packed};
use tidewell_data::{Batch, Column, Datum, Diff, interrupt};
use tidewell_plan::physical;

use super::estimate::{self, Estimate, Step};
use super::{MOST_ROWS, too_many_rows};
use crate::errors::Errors;
use crate::kernel::spilled_bytes;

#[derive(Default)]
pub(super) struct Series {
    rows: BTreeMap<Packed, Copies>,
    /// How many rows have been visited, and how many steps taken.
    #[cfg(test)]
    pub(super) work: usize,
}

/// Equal rows, which are a step each.
#[derive(Default)]
struct Copies {
    count: Diff,
    /// What each copy leaves for each call. It lags behind `count` until the row is visited.
    left: Estimates,
}

type Estimates = SmallVec<[Option<Estimate>; 1]>;

/// Goes along the rows with the estimates from before the changes and after them, and collects the
/// difference that they make.
struct Walk<'a> {
    plan: &'a physical::Window,
    key: &'a [u8],
    old: Estimates,
    new: Estimates,
    /// For the present row, one for each call.
    steps: Vec<Option<Step>>,
    argument: Column,
    columns: Vec<Column>,
    diffs: Vec<Diff>,
    #[cfg(test)]
    work: usize,
}

impl Series {
    /// `changes` are consolidated, and in order.
    pub(super) fn settle(
        &mut self,
        changes: &[(Packed, Diff)],
        key: &[u8],
        plan: &physical::Window,
        errors: &mut Errors,
    ) -> Batch {
        for (row, diff) in changes {
            interrupt::poll();
            let copies = self.rows.entry(row.clone()).or_default();
            copies.count += diff;
            if copies.count > MOST_ROWS {
                errors.fatal = Some(too_many_rows());
                copies.count = 0;
            }
        }
        let (mut walk, mut changes) = (Walk::new(plan, key), changes);
        while let Some((first, _)) = changes.first() {
            let mut before = self.rows.range::<[u8], _>((Unbounded, Excluded(&first[..]))).rev();
            walk.start_after(before.find_map(|(_, copies)| copies.last(plan.calls.len())));
            let mut passed = 0;
            for (row, copies) in self.rows.range_mut::<[u8], _>((Included(&first[..]), Unbounded)) {
                walk.visit(row, copies);
                passed += usize::from(changes.get(passed).is_some_and(|(next, _)| next == row));
                if walk.old == walk.new {
                    break;
                }
            }
            for (row, _) in changes.split_off(..passed).unwrap_or_default() {
                if self.rows[row].count == 0 {
                    self.rows.remove(row);
                }
            }
        }
        #[cfg(test)]
        (self.work += walk.work);
        Batch::new(walk.columns, walk.diffs)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// About how much memory it holds outside itself.
    pub(super) fn heap_bytes(&self) -> usize {
        let bytes = |(row, Copies { left, .. }): (&Packed, &Copies)| {
            let spilled = if left.spilled() { left.capacity() } else { 0 };
            // A tree's nodes are about two thirds full.
            size_of::<(Packed, Copies)>() * 3 / 2
                + spilled_bytes(row)
                + spilled * size_of::<Option<Estimate>>()
        };
        self.rows.iter().map(bytes).sum()
    }
}

impl Copies {
    /// What the last copy leaves, if there is one.
    fn last(&self, calls: usize) -> Option<&[Option<Estimate>]> {
        self.left.rchunks(calls).next()
    }
}

impl<'a> Walk<'a> {
    fn new(plan: &'a physical::Window, key: &'a [u8]) -> Self {
        let (old, new, steps, argument, diffs) = Default::default();
        Self {
            plan,
            key,
            old,
            new,
            steps,
            argument,
            columns: vec![Column::default(); plan.width + plan.calls.len()],
            diffs,
            #[cfg(test)]
            work: 0,
        }
    }

    fn start_after(&mut self, left: Option<&[Option<Estimate>]>) {
        let nothing = || SmallVec::from_elem(None, self.plan.calls.len());
        self.old = left.map_or_else(nothing, SmallVec::from_slice);
        self.new.clone_from(&self.old);
    }

    fn visit(&mut self, row: &[u8], copies: &mut Copies) {
        let calls = self.plan.calls.len();
        let (had, has) = (copies.left.len() / calls, copies.count.max(0) as usize);
        let unchanged = if self.old == self.new { had.min(has) } else { 0 };
        if let Some(left) = copies.left[..unchanged * calls].rchunks(calls).next() {
            self.start_after(Some(left));
        }
        self.read_steps(row);
        interrupt::reserve(has.saturating_sub(had) * calls * size_of::<Option<Estimate>>());
        copies.left.resize(had.max(has) * calls, None);
        for (copy, left) in (unchanged..).zip(copies.left[unchanged * calls..].chunks_mut(calls)) {
            interrupt::poll();
            let (was, is) = (copy < had, copy < has);
            if was {
                self.old.copy_from_slice(left);
            }
            if is {
                for (estimate, step) in self.new.iter_mut().zip(&self.steps) {
                    *estimate = step.map_or(*estimate, |step| step.apply(*estimate));
                }
                left.copy_from_slice(&self.new);
            }
            if !(was && is && shown(&self.old, &self.steps).eq(shown(&self.new, &self.steps))) {
                was.then(|| self.emit(row, -1));
                is.then(|| self.emit(row, 1));
            }
        }
        #[cfg(test)]
        (self.work += 1 + had.max(has) - unchanged);
        copies.left.truncate(has * calls);
        if copies.left.len() < copies.left.capacity() / 4 {
            copies.left.shrink_to_fit();
        }
    }

    fn read_steps(&mut self, row: &[u8]) {
        let mut read = |column: usize| {
            self.argument.clear();
            packed::unpack(packed::skip(row, column - self.plan.keys), &mut self.argument);
            estimate::float(self.argument.get(0))
        };
        self.steps.clear();
        self.steps.extend(self.plan.filters().map(|filter| Step::read(filter, &mut read)));
    }

    /// Retracts the row with its old results, or adds it with its new ones.
    fn emit(&mut self, row: &[u8], sign: Diff) {
        let (given, results) = self.columns.split_at_mut(self.plan.width);
        let (keys, values) = given.split_at_mut(self.plan.keys);
        packed::unpack_row(self.key, keys);
        packed::unpack_row(row, values);
        let estimates = if sign < 0 { &self.old } else { &self.new };
        for (column, result) in results.iter_mut().zip(shown(estimates, &self.steps)) {
            column.push(result);
        }
        self.diffs.push(sign);
    }
}

fn shown<'a>(
    estimates: &'a [Option<Estimate>],
    steps: &'a [Option<Step>],
) -> impl Iterator<Item = Datum<'static>> + 'a {
    steps.iter().zip(estimates).map(|(&step, &left)| estimate::result(step, left))
}
