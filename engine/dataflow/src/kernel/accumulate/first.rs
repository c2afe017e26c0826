//! `min`, `max`, `min_by` and `max_by` under deletes.

use tidewell_data::sort::SortKey;
use tidewell_data::{Batch, Column, Datum, Result, packed};
use tidewell_lattice::lattices::Spelled;
use tidewell_plan::physical::FirstBy;

use super::Function;
use super::cells::spelled;
use crate::kernel::ranking::Ranking;

pub(super) struct First {
    descending: bool,
    /// Whether each value is stored after a rank, which decides before it does.
    ranked: bool,
    key: usize,
    value: usize,
    row: Vec<u8>,
}

impl First {
    pub(super) fn of(by: SortKey, value: usize) -> Self {
        let descending = by.direction.descending;
        Self { descending, ranked: false, key: by.column, value, row: Vec::new() }
    }

    pub(super) fn by_rank(FirstBy { greatest, payload_key, payload }: FirstBy) -> Self {
        Self {
            descending: greatest,
            ranked: true,
            key: payload_key,
            value: payload,
            row: Vec::new(),
        }
    }
}

impl Function for First {
    type State = Ranking;

    fn add(&mut self, values: &mut Ranking, rank: Datum<'_>, batch: &Batch, row: usize) {
        self.row.clear();
        if self.ranked {
            Spelled::plain(rank).pack(self.descending, &mut self.row);
        }
        spelled(batch, row, self.key, self.value).pack(self.descending, &mut self.row);
        values.add(&self.row, batch.diffs[row]);
    }

    fn finish(&self, values: &Ranking, out: &mut Column) -> Result<()> {
        match values.first() {
            Some((best, _)) => Spelled::unpack(packed::skip(best, self.ranked.into()), out),
            None => out.push_null(),
        }
        Ok(())
    }

    fn heap_bytes(values: &Ranking) -> usize {
        values.heap_bytes()
    }
}
