//! Keeps the rows that compare well with one changing value, such as `x > (SELECT avg(x) …)`.
//! When the value moves, only the rows between the old and the new one are visited.

use std::ops::Bound::{Excluded, Included, Unbounded};

use tidewell_data::packed::{self, Packed};
use tidewell_data::sort::Direction;
use tidewell_data::{Batch, Column, Datum};
use tidewell_plan::physical;

use super::multiset::Multiset;
use super::{Kernel, LEFT};
use crate::errors::Errors;

/// Rows are ordered so that those that pass come first.
pub(crate) struct Threshold {
    plan: physical::Threshold,
    rows: Multiset,
    /// The value, and while a time is open its changes.
    values: Multiset,
    /// The rows below this pass. It is empty if there is no value.
    cut: Packed,
    ready: Batch,
}

impl Threshold {
    pub(crate) fn new(plan: physical::Threshold) -> Self {
        let (rows, values, cut, ready) = Default::default();
        Self { plan, rows, values, cut, ready }
    }

    fn direction(&self) -> Direction {
        Direction { descending: self.plan.keeps_greater, nulls_first: false }
    }

    /// Moves the cut to the value, whose changes for this time have all arrived.
    fn follow_value(&mut self) {
        let mut cut =
            self.values.first().map(|(value, _)| Packed::from_slice(value)).unwrap_or_default();
        if self.plan.keeps_equal && !cut.is_empty() {
            // Above whatever can follow the value in a row.
            cut.push(u8::MAX);
        }
        if cut == self.cut {
            return;
        }
        let (low, high, sign) =
            if cut < self.cut { (&cut, &self.cut, -1) } else { (&self.cut, &cut, 1) };
        let from = if low.is_empty() { Unbounded } else { Included(&low[..]) };
        let mut columns = vec![Column::default(); self.plan.width];
        let crossing = self.rows.range(from, Excluded(high)).map(|(row, count)| {
            packed::unpack_row(row, &mut columns);
            sign * count
        });
        let diffs = crossing.collect();
        self.ready = Batch::new(columns, diffs);
        self.cut = cut;
    }
}

impl Kernel for Threshold {
    fn push(&mut self, port: usize, batch: Batch, _errors: &mut Errors) {
        if port == LEFT {
            self.follow_value();
        }
        let (directions, mut bytes) = ([self.direction()], Vec::new());
        let passed = batch.retain(|batch, row| {
            if batch.columns[0].get(row) == Datum::Null {
                return false;
            }
            bytes.clear();
            packed::pack_ordered(&batch.columns, row, &directions, &mut bytes);
            if port == LEFT { &mut self.rows } else { &mut self.values }
                .add(&bytes, batch.diffs[row]);
            port == LEFT && bytes[..] < self.cut[..]
        });
        if !passed.is_empty() {
            self.ready.append(passed);
        }
    }

    fn close(&mut self) {
        self.follow_value();
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Batch> {
        Some(std::mem::take(&mut self.ready)).filter(|ready| !ready.is_empty())
    }

    fn state_bytes(&self) -> usize {
        self.rows.heap_bytes() + self.values.heap_bytes()
    }
}
