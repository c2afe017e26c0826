//! `DISTINCT` inside an aggregate.

use std::sync::Arc;

use tidewell_data::packed::{self, Packed};
use tidewell_data::{Batch, Column, Result};

use super::{Accumulators, resize};
use crate::kernel::multiset::Multiset;

/// Passes one value for each key to the aggregate inside: the least spelling.
pub(super) struct Distinct {
    key: usize,
    value: usize,
    seen: Vec<Multiset>,
    inner: Box<dyn Accumulators>,
}

impl Distinct {
    /// `inner` reads its values from the first column.
    pub(super) fn new(key: usize, value: usize, inner: Box<dyn Accumulators>) -> Self {
        Self { key, value, seen: Vec::new(), inner }
    }
}

impl Accumulators for Distinct {
    fn resize(&mut self, groups: usize) {
        resize(&mut self.seen, groups);
        self.inner.resize(groups);
    }

    fn update(&mut self, groups: &[u32], batch: &Batch) {
        let (mut changed, mut values, mut diffs) = (Vec::new(), Column::default(), Vec::new());
        let separate = self.key != self.value;
        let mut entry = Vec::new();
        for (row, &group) in groups.iter().enumerate() {
            if batch.columns[self.value].is_null(row) {
                continue;
            }
            entry.clear();
            packed::pack(batch.columns[self.key].get(row), &mut entry);
            let key_len = entry.len();
            if separate {
                packed::pack(batch.columns[self.value].get(row), &mut entry);
            }
            let least = |seen: &Multiset| {
                let found = seen.first_from(&entry[..key_len]).map(|(found, _)| found);
                found.filter(|found| found.starts_with(&entry[..key_len])).map(Packed::from_slice)
            };
            let seen = &mut self.seen[group as usize];
            let before = least(seen);
            seen.add(&entry, batch.diffs[row]);
            let after = least(seen);
            if before != after {
                for (found, diff) in before.iter().zip([-1]).chain(after.iter().zip([1])) {
                    packed::unpack(packed::skip(found, separate.into()), &mut values);
                    changed.push(group);
                    diffs.push(diff);
                }
            }
        }
        self.inner.update(&changed, &Batch { columns: vec![Arc::new(values)], diffs });
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()> {
        self.inner.finish(group, out)
    }

    fn swap_remove(&mut self, group: u32) {
        self.seen.swap_remove(group as usize);
        self.inner.swap_remove(group);
    }

    fn state_bytes(&self) -> usize {
        let seen: usize = self.seen.iter().map(Multiset::heap_bytes).sum();
        seen + self.seen.capacity() * size_of::<Multiset>() + self.inner.state_bytes()
    }
}
