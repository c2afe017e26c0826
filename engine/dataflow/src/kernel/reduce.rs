//! Grouping and aggregation, with accumulators in a hash table.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use tidewell_data::packed::{self, Packed};
use tidewell_data::{BATCH_ROWS, Batch, Column, Diff, interrupt};
use tidewell_plan::physical;

use super::accumulate::{self, Accumulators};
use super::multiset::spilled_bytes;
use super::{Kernel, Retractions, is_sparse};
use crate::errors::{Errors, too_many_copies};

/// Keeps counts within 64 bits, and sums of integers within 128.
const MOST_GROUP_ROWS: u64 = 1 << 62;

pub(crate) struct Reduce {
    keys: usize,
    hasher: RandomState,
    index: HashTable<u32>,
    groups: Vec<Group>,
    aggregates: Vec<Box<dyn Accumulators>>,
    /// The groups from here on were made at the open time, and have shown nothing yet.
    first_new: usize,
    /// What the older groups showed before the open time changed them.
    shown: VecDeque<Results>,
    emptied: Vec<u32>,
    closed: bool,
}

struct Group {
    key: Packed,
    rows: Diff,
    changed: bool,
}

/// The aggregates of some groups. A group that is empty or in error is not `present`.
struct Results {
    groups: Vec<u32>,
    present: Vec<bool>,
    columns: Vec<Column>,
}

impl Reduce {
    pub(crate) fn new(plan: &physical::Reduce, retractions: Retractions) -> Self {
        let aggregates =
            plan.aggregates.iter().map(|of| accumulate::for_aggregate(of, retractions));
        Self {
            keys: plan.keys,
            hasher: RandomState::default(),
            index: HashTable::new(),
            groups: Vec::new(),
            aggregates: aggregates.collect(),
            first_new: 0,
            shown: VecDeque::new(),
            emptied: Vec::new(),
            closed: false,
        }
    }

    fn group_of(&mut self, key: &[u8]) -> u32 {
        let Self { hasher, index, groups, .. } = self;
        let key_of = |&group: &u32| &groups[group as usize].key[..];
        let rehash = |group: &u32| hasher.hash_one(key_of(group));
        interrupt::reserve_table(1, index.capacity() - index.len(), || index.allocation_size());
        match index.entry(hasher.hash_one(key), |group| key_of(group) == key, rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                interrupt::reserve_in(groups, 1);
                let group = *entry.insert(groups.len() as u32).get();
                groups.push(Group { key: Packed::from_slice(key), rows: 0, changed: true });
                group
            }
        }
    }

    /// Errors are counted `sign` times.
    fn results(&self, groups: Vec<u32>, sign: Diff, errors: &mut Errors) -> Results {
        let mut present: Vec<_> =
            groups.iter().map(|&g| self.groups[g as usize].rows > 0).collect();
        let mut columns = vec![Column::default(); self.aggregates.len()];
        for (aggregate, column) in self.aggregates.iter().zip(&mut columns) {
            for (&group, present) in groups.iter().zip(&mut present) {
                if *present && let Err(error) = aggregate.finish(group, column) {
                    errors.add(error, sign);
                    *present = false;
                }
                if !*present {
                    column.push_null();
                }
            }
        }
        Results { groups, present, columns }
    }

    /// Retracts `old` and asserts `new`, for the groups in which they differ.
    fn output(&mut self, old: Option<&Results>, new: &Results) -> Batch {
        let mut columns = vec![Column::default(); self.keys + self.aggregates.len()];
        let (keys, values) = columns.split_at_mut(self.keys);
        let mut diffs = Vec::new();
        for (at, &number) in new.groups.iter().enumerate() {
            let group = &mut self.groups[number as usize];
            group.changed = false;
            if group.rows == 0 {
                self.emptied.push(number);
            }
            let versions = [old, Some(new)].map(|of| of.filter(|results| results.present[at]));
            if let [Some(old), Some(new)] = versions
                && old.columns.iter().zip(&new.columns).all(|(a, b)| a.get(at) == b.get(at))
            {
                continue;
            }
            for (results, diff) in versions.into_iter().zip([-1, 1]) {
                let Some(results) = results else { continue };
                packed::unpack_row(&group.key, keys);
                values
                    .iter_mut()
                    .zip(&results.columns)
                    .for_each(|(to, from)| to.push(from.get(at)));
                diffs.push(diff);
            }
        }
        Batch::new(columns, diffs)
    }

    fn remove_emptied(&mut self) {
        let Self { hasher, index, groups, .. } = self;
        let mut emptied = std::mem::take(&mut self.emptied);
        emptied.sort_unstable();
        for &number in emptied.iter().rev() {
            let hash = hasher.hash_one(&groups.swap_remove(number as usize).key[..]);
            if let Ok(entry) = index.find_entry(hash, |&group| group == number) {
                entry.remove();
            }
            if let Some(moved) = groups.get(number as usize) {
                let was = |&group: &u32| group as usize == groups.len();
                if let Some(entry) = index.find_mut(hasher.hash_one(&moved.key[..]), was) {
                    *entry = number;
                }
            }
            self.aggregates.iter_mut().for_each(|aggregate| aggregate.swap_remove(number));
        }
        if is_sparse(groups.len(), groups.capacity()) {
            groups.shrink_to_fit();
            index.shrink_to_fit(|&group| hasher.hash_one(&groups[group as usize].key[..]));
            self.aggregates.iter_mut().for_each(|aggregate| aggregate.resize(groups.len()));
        }
        self.first_new = groups.len();
    }
}

impl Kernel for Reduce {
    fn push(&mut self, _port: usize, batch: Batch, errors: &mut Errors) {
        let mut numbers = Vec::with_capacity(batch.len());
        let mut first_changed = Vec::new();
        let (mut key, mut last_key, mut number) = (Vec::new(), Vec::new(), 0);
        for row in 0..batch.len() {
            key.clear();
            packed::pack_row(&batch.columns[..self.keys], row, &mut key);
            if row == 0 || key != last_key {
                number = self.group_of(&key);
                if !std::mem::replace(&mut self.groups[number as usize].changed, true) {
                    first_changed.push(number);
                }
                std::mem::swap(&mut key, &mut last_key);
            }
            numbers.push(number);
        }
        if !first_changed.is_empty() {
            self.shown.push_back(self.results(first_changed, -1, errors));
        }
        for (&number, diff) in numbers.iter().zip(&batch.diffs) {
            let rows = &mut self.groups[number as usize].rows;
            *rows = rows.saturating_add(*diff);
            if rows.unsigned_abs() > MOST_GROUP_ROWS {
                errors.fatal = Some(too_many_copies());
            }
        }
        for aggregate in &mut self.aggregates {
            aggregate.resize(self.groups.len());
            if errors.fatal.is_none() {
                aggregate.update(&numbers, &batch);
            }
        }
    }

    fn close(&mut self) {
        self.closed = true;
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        if !self.closed {
            return None;
        }
        if let Some(mut old) = self.shown.pop_front() {
            let new = self.results(std::mem::take(&mut old.groups), 1, errors);
            return Some(self.output(Some(&old), &new));
        }
        if self.first_new < self.groups.len() {
            let groups = self.first_new..self.groups.len().min(self.first_new + BATCH_ROWS);
            self.first_new = groups.end;
            let new = self.results(groups.map(|group| group as u32).collect(), 1, errors);
            return Some(self.output(None, &new));
        }
        self.remove_emptied();
        self.closed = false;
        None
    }

    fn state_bytes(&self) -> usize {
        let keys = self.groups.iter().map(|group| spilled_bytes(&group.key));
        let states = self.aggregates.iter().map(|aggregate| aggregate.state_bytes());
        let groups = self.groups.capacity() * size_of::<Group>() + self.index.allocation_size();
        groups + keys.chain(states).sum::<usize>()
    }
}
