//! The first rows of each group. A change costs the rows that cross a boundary, whatever the limit.

use std::sync::Arc;

use tidewell_data::packed::{self, Packed};
use tidewell_data::{Batch, Column, Diff};
use tidewell_plan::physical;

use super::multiset::Multiset;
use super::ranking::Ranking;
use super::{Kernel, KeyMap, Retractions, RowRange, is_sparse};
use crate::errors::Errors;

pub(crate) struct TopK {
    plan: Arc<physical::TopK>,
    range: RowRange,
    /// Without any, a row that has lost is dropped.
    retractions: Retractions,
    groups: KeyMap<Group>,
    dirty: Vec<Packed>,
    closed: bool,
}

/// A group's rows in order, cut in four.
#[derive(Default)]
struct Group {
    zones: [Multiset; 3],
    beyond: Ranking,
    counts: [Diff; 4],
    /// Changes to the shown zone since the last output.
    changes: Vec<(Packed, Diff)>,
    /// Retractions wait for the close, since one may arrive before the row that it takes back.
    retractions: Vec<(Packed, Diff)>,
    dirty: bool,
}

const SKIPPED: usize = 0;
const SHOWN: usize = 1;
/// The rows past the limit that tie with the last one, if those are shown too.
const TIED: usize = 2;
const BEYOND: usize = 3;

impl TopK {
    pub(crate) fn new(
        plan: Arc<physical::TopK>,
        range: RowRange,
        retractions: Retractions,
    ) -> Self {
        let (groups, dirty) = Default::default();
        Self { plan, range, retractions, groups, dirty, closed: false }
    }

    /// The rows that are not beaten by those it has. There must be no retractions.
    pub(crate) fn contenders(&self, batch: Batch) -> Batch {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        batch.retain(|batch, row| {
            pack(&self.plan, batch, row, &mut key, &mut value);
            !self
                .groups
                .get(&key[..])
                .is_some_and(|it| it.beats(&value, self.range, self.plan.peers))
        })
    }
}

impl Kernel for TopK {
    fn push(&mut self, _port: usize, batch: Batch, _errors: &mut Errors) {
        let keeps_losers = self.retractions == Retractions::Possible;
        let (mut key, mut value) = (Vec::new(), Vec::new());
        for (row, &diff) in batch.diffs.iter().enumerate() {
            pack(&self.plan, &batch, row, &mut key, &mut value);
            super::reserve_keys(&self.groups, 1);
            let group = self.groups.entry_ref(&key[..]).or_default();
            if !keeps_losers && group.beats(&value, self.range, self.plan.peers) {
                continue;
            }
            let zone = (diff > 0).then(|| group.zone_for(&value, self.plan.peers));
            let has_lost = zone == Some(BEYOND) && group.counts[SHOWN] >= self.range.limit;
            if !(has_lost && keeps_losers || std::mem::replace(&mut group.dirty, true)) {
                self.dirty.push(Packed::from_slice(&key));
            }
            match zone {
                Some(zone) => group.add(zone, &value, diff),
                None => group.retractions.push((Packed::from_slice(&value), -diff)),
            }
            if !keeps_losers {
                group.drop_losers(self.range, self.plan.peers);
            }
        }
    }

    fn close(&mut self) {
        self.closed = true;
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Batch> {
        if !self.closed {
            return None;
        }
        if self.dirty.is_empty() {
            self.closed = false;
            self.dirty = Vec::new();
            if is_sparse(self.groups.len(), self.groups.capacity()) {
                self.groups.shrink_to_fit();
            }
            return None;
        }
        let mut columns = vec![Column::default(); self.plan.width];
        let mut diffs = Vec::new();
        while diffs.len() < tidewell_data::BATCH_ROWS
            && let Some(key) = self.dirty.pop()
        {
            let Some(group) = self.groups.get_mut(&key[..]) else { continue };
            for (value, diff) in group.settle(self.range, self.plan.peers) {
                let (keys, values) = columns.split_at_mut(self.plan.keys);
                packed::unpack_row(&key, keys);
                packed::unpack_row(&value, values);
                diffs.push(diff);
            }
            if group.counts == [0; 4] {
                self.groups.remove(&key[..]);
            }
        }
        Some(Batch::new(columns, diffs))
    }

    fn state_bytes(&self) -> usize {
        let zones = |group: &Group| {
            group.zones.iter().map(Multiset::heap_bytes).sum::<usize>() + group.beyond.heap_bytes()
        };
        let spilled = self.groups.iter().map(|(key, group)| key.spilled_bytes() + zones(group));
        self.groups.allocation_size() + spilled.sum::<usize>()
    }
}

#[inline]
fn pack(plan: &physical::TopK, batch: &Batch, row: usize, key: &mut Vec<u8>, value: &mut Vec<u8>) {
    let (keys, values) = batch.columns.split_at(plan.keys);
    key.clear();
    value.clear();
    packed::pack_row(keys, row, key);
    packed::pack_ordered(values, row, &plan.directions, value);
}

/// The first `peers` columns of a packed row.
fn edge(row: &[u8], peers: usize) -> &[u8] {
    &row[..row.len() - packed::skip(row, peers).len()]
}

impl Group {
    /// Whether the zones, which must have their sizes, leave no room for the row.
    #[inline]
    fn beats(&self, row: &[u8], range: RowRange, peers: Option<usize>) -> bool {
        let is_before = |(last, _): (&[u8], Diff)| {
            last <= row && !peers.is_some_and(|peers| row.starts_with(edge(last, peers)))
        };
        self.counts[SHOWN] == range.limit && self.zones[SHOWN].last().is_some_and(is_before)
    }

    #[inline]
    fn zone_for(&self, row: &[u8], peers: Option<usize>) -> usize {
        let ends_later = |&zone: &usize| self.zones[zone].last().is_some_and(|last| row < last.0);
        let ties = |(peers, (last, _)): (usize, (&[u8], Diff))| row.starts_with(edge(last, peers));
        let last =
            || if peers.zip(self.zones[SHOWN].last()).is_some_and(ties) { TIED } else { BEYOND };
        [SKIPPED, SHOWN, TIED].into_iter().find(ends_later).unwrap_or_else(last)
    }

    fn first(&self, zone: usize) -> Option<(&[u8], Diff)> {
        let first = if zone == BEYOND { self.beyond.first() } else { self.zones[zone].first() };
        first.filter(|&(_, count)| count > 0)
    }

    fn drop_losers(&mut self, range: RowRange, peers: Option<usize>) {
        self.size_zones(range, peers);
        (self.beyond, self.counts[BEYOND]) = Default::default();
        // Rows that come in order from worst to best each enter and leave.
        if self.changes.len() > 32 && self.changes.len() + 4 > self.changes.capacity() {
            differential_dataflow::consolidation::consolidate(&mut self.changes);
            self.changes.reserve(self.changes.len());
        }
    }

    /// Applies the retractions, gives each zone its size, and returns the change to the output.
    fn settle(&mut self, range: RowRange, peers: Option<usize>) -> Vec<(Packed, Diff)> {
        for (row, mut left) in std::mem::take(&mut self.retractions) {
            for zone in [TIED, SHOWN, SKIPPED] {
                let here = self.zones[zone].count(&row).min(left);
                self.add(zone, &row, -here);
                left -= here;
            }
            self.add(BEYOND, &row, -left);
        }
        self.size_zones(range, peers);
        self.dirty = false;
        let mut changes = std::mem::take(&mut self.changes);
        differential_dataflow::consolidation::consolidate(&mut changes);
        changes
    }

    fn size_zones(&mut self, range: RowRange, peers: Option<usize>) {
        for (zone, size) in [(SKIPPED, range.offset), (SHOWN, range.limit)] {
            while self.counts[zone] > size
                && let Some((row, count)) = self.zones[zone].last()
            {
                let count = count.min(self.counts[zone] - size);
                self.shift(&Packed::from_slice(row), count, zone, zone + 1);
            }
            while self.counts[zone] < size
                && let Some(from) = (zone + 1..=BEYOND).find(|&from| self.counts[from] > 0)
                && let Some((row, count)) = self.first(from)
            {
                let count = count.min(size - self.counts[zone]);
                self.shift(&Packed::from_slice(row), count, from, zone);
            }
        }
        let edge = peers
            .zip(self.zones[SHOWN].last())
            .map(|(peers, (last, _))| Packed::from_slice(edge(last, peers)));
        let ties = |row: &[u8]| edge.as_ref().is_some_and(|edge| row.starts_with(edge));
        while let Some((row, count)) = self.zones[TIED].last().filter(|(row, _)| !ties(row)) {
            self.shift(&Packed::from_slice(row), count, TIED, BEYOND);
        }
        while let Some((row, count)) = self.first(BEYOND).filter(|(row, _)| ties(row)) {
            self.shift(&Packed::from_slice(row), count, BEYOND, TIED);
        }
    }

    fn shift(&mut self, row: &[u8], count: Diff, from: usize, to: usize) {
        self.add(from, row, -count);
        self.add(to, row, count);
    }

    fn add(&mut self, zone: usize, row: &[u8], diff: Diff) {
        match self.zones.get_mut(zone) {
            Some(rows) => rows.add(row, diff),
            None => self.beyond.add(row, diff),
        }
        self.counts[zone] += diff;
        if (zone == SHOWN || zone == TIED) && diff != 0 {
            self.changes.push((Packed::from_slice(row), diff));
        }
    }
}
