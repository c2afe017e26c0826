//! Gives back the table's unused memory, and builds it again when its rows need more units.

use std::hint::black_box;
use std::sync::Arc;

use tidewell_data::BATCH_ROWS;

use super::{Found, Rows};
use crate::kernel::table::PASS_ROWS;
use crate::kernel::table::bucket::Header;
use crate::kernel::table::codec::Misfit;

impl Rows {
    pub(super) fn tidy(&mut self) {
        if !self.backlog.is_empty() {
            return;
        }
        self.keys.sweep();
        self.values.sweep();
        let has_few_large =
            crate::kernel::is_sparse(self.large.len() - self.free_large.len(), self.large.len());
        if self.needs_counts {
            self.rebuild([None; 2], 1);
        } else if self.keys.is_sparse() || self.values.is_sparse() || has_few_large {
            self.rebuild([None; 2], self.count_width);
        } else if self.arena.is_wasteful() {
            self.compact();
        }
    }

    /// Moves the live blocks to a new arena.
    fn compact(&mut self) {
        self.slots.fit(0);
        let (old, head, stride) = (std::mem::take(&mut self.arena), self.head(), self.stride());
        let positions = self.slots.positions();
        for first in positions.clone().step_by(PASS_ROWS) {
            let pass = first..positions.end.min(first + PASS_ROWS);
            let blocks: Vec<_> =
                pass.filter_map(|at| Some((at, self.slots.entry(at)?.1))).collect();
            black_box(blocks.iter().fold(0, |all, &(_, address)| all ^ old.at(address)[0]));
            for (slot, address) in blocks {
                let block = old.at(address);
                let (header, len, room) = match Header::from(block[0]) {
                    Header::Small { len, capacity, owes } => {
                        let capacity = capacity.min(len + len.div_ceil(2));
                        (Header::Small { len, capacity, owes }, len, capacity)
                    }
                    large => (large, 0, 0),
                };
                let (address, units) =
                    (self.arena.allocate(head + room * stride), head + len * stride);
                let new = self.arena.at_mut(address);
                new[..units].copy_from_slice(&block[..units]);
                new[0] = header.into();
                self.slots.set(slot, address);
            }
        }
    }

    #[cold]
    pub(super) fn rebuild(
        &mut self,
        [of_keys, of_values]: [Option<Misfit>; 2],
        count_width: usize,
    ) {
        self.store_backlog();
        let (keys, values) = (self.keys.renewed(of_keys), self.values.renewed(of_values));
        let old = std::mem::replace(self, Self::with(self.key_columns, keys, values, count_width));
        let positions = old.slots.positions();
        for first in positions.clone().step_by(BATCH_ROWS) {
            let entries =
                (first..positions.end.min(first + BATCH_ROWS)).filter_map(|at| old.slots.entry(at));
            let (mut found, mut keys) = (Found::default(), Vec::new());
            for (number, (hash, address)) in (0..).zip(entries) {
                found.buckets.push((number, address));
                match old.keys.width() {
                    1 => keys.push(old.slots.unit_of(hash)),
                    width => keys.extend(&old.arena.at(address)[1..][..width]),
                }
            }
            let keys = old.keys.decode(&keys, old.keys.width());
            while let Some((mut rows, finders)) = old.matches(&mut found) {
                rows.columns.splice(0..0, keys.iter().map(|key| Arc::new(key.gather(&finders))));
                self.insert(&rows);
            }
        }
        self.traffic = self.traffic.max(old.traffic);
    }
}
