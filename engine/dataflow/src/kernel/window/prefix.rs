//! A summary of a partition's first rows, from which ranks and running totals go on.
//!
//! It moves to the start of each stretch that is evaluated. So a row added at the end of a
//! partition costs constant work, and one in the middle costs the rows after it.

use std::ops::Bound::{Excluded, Included};

use tidewell_data::packed::Packed;
use tidewell_plan::{Bound, WindowFunction, physical};

use super::{Frames, unpack};
use crate::kernel::Retractions;
use crate::kernel::accumulate::{self, Accumulators};
use crate::kernel::multiset::Multiset;

#[derive(Default)]
pub(super) struct Prefix {
    /// It covers the rows below this, which are whole groups of peers.
    end: Packed,
    pub(super) rows: i64,
    pub(super) groups: i64,
    /// For each call that aggregates from the start of the partition. Empty until it first moves.
    pub(super) totals: Vec<Option<Box<dyn Accumulators>>>,
}

impl Prefix {
    pub(super) fn move_to(&mut self, end: &[u8], key: &[u8], rows: &Multiset, frames: &Frames) {
        if *end == self.end[..] {
            return;
        }
        if self.totals.is_empty() {
            self.totals = frames.plan.calls.iter().map(running_total).collect();
        }
        let (low, high, sign) =
            if *end < self.end[..] { (end, &self.end[..], -1) } else { (&self.end[..], end, 1) };
        let crossed = || rows.range(Included(low), Excluded(high));
        let mut last = None;
        for (row, count) in crossed() {
            self.rows += sign * count;
            self.groups += sign * i64::from(last.replace(frames.peers(row)) != last);
        }
        let mut batch = unpack(key, crossed(), frames);
        batch.diffs.iter_mut().for_each(|count| *count *= sign);
        self.totals
            .iter_mut()
            .flatten()
            .for_each(|total| total.update(&vec![0; batch.len()], &batch));
        self.end = Packed::from_slice(end);
    }
}

fn running_total(call: &physical::WindowCall) -> Option<Box<dyn Accumulators>> {
    let (WindowFunction::Aggregate(of), Bound::Unbounded) = (&call.function, &call.frame.start)
    else {
        return None;
    };
    let mut total = accumulate::for_aggregate(of, Retractions::Possible);
    total.resize(1);
    Some(total)
}
