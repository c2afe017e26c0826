//! Grouping and aggregation, with accumulators in a hash table.

use std::collections::VecDeque;
use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Column, Diff};
use tidewell_plan::physical;

use super::accumulate::{self, Accumulators, Tallies};
use super::table::{self, Groups};
use super::{Kernel, Retractions, is_sparse};
use crate::errors::{Errors, too_many_copies};

/// Keeps counts within 64 bits, and sums of integers within 128.
const MOST_GROUP_ROWS: u128 = 1 << 62;

pub(crate) struct Reduce {
    groups: Groups,
    rows: Tallies,
    aggregates: Vec<Box<dyn Accumulators>>,
    /// One for each group from before the open time. Later groups have shown nothing yet.
    changed: Vec<bool>,
    /// What the older groups showed before the open time changed them.
    shown: VecDeque<Results>,
    emptied: Vec<u32>,
    closed: bool,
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
            plan.aggregates.iter().map(|of| accumulate::for_counted_groups(of, retractions));
        Self {
            groups: Groups::new(plan.keys),
            rows: Tallies::new(0),
            aggregates: aggregates.collect(),
            changed: Vec::new(),
            shown: VecDeque::new(),
            emptied: Vec::new(),
            closed: false,
        }
    }

    /// Errors are counted `sign` times.
    fn results(&self, groups: Vec<u32>, sign: Diff, errors: &mut Errors) -> Results {
        let (rows, mut failed) = (self.rows.gather(&groups), Vec::new());
        let mut present: Vec<_> = rows.iter().map(|&rows| rows > 0).collect();
        let mut fail = |at, error| failed.push((at, error));
        let columns =
            self.aggregates.iter().map(|of| of.finish_all(&groups, &rows, &mut fail)).collect();
        for (at, error) in failed {
            if std::mem::take(&mut present[at]) {
                errors.add(error, sign);
            }
        }
        Results { groups, present, columns }
    }

    /// Retracts `old` and asserts `new`, for the groups in which they differ.
    fn output(&mut self, old: Option<&Results>, new: Results) -> Batch {
        const OLD: u32 = 0;
        const NEW: u32 = 1;
        let mut picks = Vec::with_capacity(new.groups.len());
        for (at, (&group, &is)) in new.groups.iter().zip(&new.present).enumerate() {
            self.changed[group as usize] = false;
            if !is && self.rows.get(group) == 0 {
                self.emptied.push(group);
            }
            let was = old.filter(|old| old.present[at]);
            let agrees = |old: &Results| {
                old.columns.iter().zip(&new.columns).all(|(a, b)| a.compare(at, b, at).is_eq())
            };
            if !(is && was.is_some_and(agrees)) {
                picks.extend(was.map(|_| (OLD, at as u32)));
                picks.extend(is.then_some((NEW, at as u32)));
            }
        }
        let groups: Vec<u32> = picks.iter().map(|&(_, at)| new.groups[at as usize]).collect();
        let mut columns = self.groups.columns(&groups);
        let is_whole = old.is_none() && picks.len() == new.groups.len();
        columns.extend(new.columns.into_iter().enumerate().map(|(at, new)| {
            let old = old.map_or(&new, |old| &old.columns[at]);
            Arc::new(if is_whole { new } else { Column::interleave(&[old, &new], &picks) })
        }));
        let diffs = picks.iter().map(|&(source, _)| if source == NEW { 1 } else { -1 }).collect();
        Batch { columns, diffs }
    }

    fn remove_emptied(&mut self) {
        let mut emptied = std::mem::take(&mut self.emptied);
        if emptied.is_empty() {
            return;
        }
        emptied.sort_unstable();
        for &group in emptied.iter().rev() {
            self.groups.swap_remove(group);
            self.rows.swap_remove(group);
            self.aggregates.iter_mut().for_each(|aggregate| aggregate.swap_remove(group));
        }
        self.groups.tidy();
        self.changed.truncate(self.groups.len());
        if is_sparse(self.changed.len(), self.changed.capacity()) {
            self.changed.shrink_to_fit();
        }
        self.resize();
    }

    fn resize(&mut self) {
        self.rows.resize(self.groups.len());
        self.aggregates.iter_mut().for_each(|aggregate| aggregate.resize(self.groups.len()));
    }
}

impl Kernel for Reduce {
    fn push(&mut self, _port: usize, batch: Batch, errors: &mut Errors) {
        let groups = self.groups.number(&batch.columns, batch.len());
        let is_first_change = |&group: &u32| {
            self.changed.get_mut(group as usize).is_some_and(|it| !std::mem::replace(it, true))
        };
        let first_changed: Vec<u32> = groups.iter().copied().filter(is_first_change).collect();
        if !first_changed.is_empty() {
            self.shown.push_back(self.results(first_changed, -1, errors));
        }
        self.resize();
        self.rows.add(&groups, &batch.diffs);
        let is_too_large = |&group: &u32| self.rows.get(group).unsigned_abs() > MOST_GROUP_ROWS;
        if !matches!(self.rows, Tallies::Zero(_) | Tallies::Narrow(_))
            && groups.iter().any(is_too_large)
        {
            errors.fatal = Some(too_many_copies());
        }
        if errors.fatal.is_none() {
            self.aggregates.iter_mut().for_each(|aggregate| aggregate.update(&groups, &batch));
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
            return Some(self.output(Some(&old), new));
        }
        let groups = self.changed.len()..self.groups.len().min(self.changed.len() + BATCH_ROWS);
        if !groups.is_empty() {
            table::reserve(&mut self.changed, groups.len());
            self.changed.resize(groups.end, false);
            let new = self.results(groups.map(|group| group as u32).collect(), 1, errors);
            return Some(self.output(None, new));
        }
        self.remove_emptied();
        self.closed = false;
        None
    }

    fn state_bytes(&self) -> usize {
        let states: usize = self.aggregates.iter().map(|aggregate| aggregate.state_bytes()).sum();
        self.groups.bytes() + self.rows.bytes() + self.changed.capacity() + states
    }
}
