//! `approx_count_distinct` under deletes: the estimate that a sketch of the live rows would give.

use std::collections::BTreeMap;

use tidewell_data::{Batch, Column, Datum, Diff, Result};
use tidewell_lattice::lattices::{Census, RegisterUpdate};

use super::Function;

pub(super) struct Sketch;

/// The updates that lost are kept too, since a delete can make one of them the winner.
#[derive(Default)]
pub(super) struct Updates {
    /// No count is zero.
    counts: BTreeMap<RegisterUpdate, Diff>,
    census: Census,
}

impl Updates {
    fn register_rank(&self, update: RegisterUpdate) -> u8 {
        self.counts.range(update.same_register()).next_back().map_or(0, |(best, _)| best.rank())
    }
}

impl Function for Sketch {
    type State = Updates;

    fn add(&mut self, updates: &mut Updates, key: Datum<'_>, batch: &Batch, row: usize) {
        let update = RegisterUpdate::of(key);
        let old = updates.register_rank(update);
        let count = updates.counts.entry(update).or_default();
        *count += batch.diffs[row];
        let new = if *count == 0 {
            updates.counts.remove(&update);
            updates.register_rank(update)
        } else {
            old.max(update.rank())
        };
        updates.census.replace(old, new);
    }

    fn finish(&self, updates: &Updates, out: &mut Column) -> Result<()> {
        out.push_word(updates.census.estimate(updates.counts.len()) as i64);
        Ok(())
    }

    fn heap_bytes(updates: &Updates) -> usize {
        updates.counts.len() * size_of::<(RegisterUpdate, Diff)>()
    }
}
