//! Grouping as a state-merge, which keeps only winners.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tidewell_data::packed::{self, Packed};
use tidewell_data::{BATCH_ROWS, Batch, Column, Diff, Env};
use tidewell_lattice::lattices::Max;
use tidewell_lattice::operator::{Delta, Demand, Slot, Span, State, StateMerge, Versions};
use tidewell_plan::physical::{self, Top};

use super::Machine;
use super::aggregates::Aggregates;
use crate::Time;
use crate::errors::{Errors, too_many_copies};
use crate::kernel::spilled_bytes;

pub(crate) struct Reduce {
    keys: usize,
    width: usize,
    sends: Sends,
    top: Option<Arc<Top>>,
    env: Arc<Env>,
    groups: StateMerge<Packed, Aggregates>,
    /// From when each group is known to pass the threshold.
    passed: Versions<Max<()>>,
    /// The groups that will be at top when the frontier reaches a time.
    reaching_top: BTreeMap<Time, Vec<Slot>>,
    frontier: Time,
    flushing: bool,
    /// A version that was taken, but belongs in the next batch.
    left_over: Option<Delta<(Slot, Packed)>>,
    outbox: VecDeque<Delta<Batch>>,
}

/// What its deltas are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sends {
    /// Each key exactly once. There are no aggregates.
    Keys,
    /// Each group exactly once, as it was on reaching top.
    Tops,
    /// Each version of each group. It alone has sealed changes too.
    Versions,
}

/// Groups as they become rows.
struct Output {
    columns: Vec<Column>,
    diffs: Vec<Diff>,
    slots: Vec<Slot>,
}

impl Reduce {
    pub(crate) fn new(
        plan: &physical::Reduce,
        top: Option<Arc<Top>>,
        sends: Sends,
        env: Arc<Env>,
    ) -> Self {
        let aggregates = Aggregates::new(&plan.aggregates, top.as_ref().map_or(&[], |t| &t.unread));
        Self {
            keys: plan.keys,
            width: plan.keys + plan.aggregates.len(),
            sends,
            top,
            env,
            groups: StateMerge::new(aggregates),
            passed: Versions::default(),
            reaching_top: BTreeMap::new(),
            frontier: Time::default(),
            flushing: false,
            left_over: None,
            outbox: VecDeque::new(),
        }
    }

    /// A pass of its own lets the cache misses of several rows overlap.
    fn slots(&mut self, batch: &Batch) -> Vec<Slot> {
        let (mut key, mut last_key, mut last) = (Vec::new(), Vec::new(), None);
        let slot = |row| {
            key.clear();
            packed::pack_row(&batch.columns[..self.keys], row, &mut key);
            last.filter(|_| key == last_key).unwrap_or_else(|| {
                std::mem::swap(&mut key, &mut last_key);
                *last.insert(self.groups.slot(&last_key[..], Packed::from_slice))
            })
        };
        (0..batch.len()).map(slot).collect()
    }

    fn output(&self) -> Output {
        let columns = vec![Column::default(); self.width];
        Output { columns, diffs: Vec::new(), slots: Vec::new() }
    }

    #[inline]
    fn write(&self, slot: Slot, reading: &[u8], diff: Diff, output: &mut Output) {
        let (keys, values) = output.columns.split_at_mut(self.keys);
        packed::unpack_row(self.groups.key(slot), keys);
        packed::unpack_row(reading, values);
        output.diffs.push(diff);
        output.slots.push(slot);
    }

    /// Some changed versions, all of one time.
    fn next_versions(&mut self) -> Option<(Time, Output)> {
        let next = |groups: &mut StateMerge<_, _>| Some(groups.next_cumulative()?.into_delta());
        let mut version = self.left_over.take().or_else(|| next(&mut self.groups))?;
        let (span, mut output) = (version.span, self.output());
        while version.span == span && output.diffs.len() < BATCH_ROWS {
            self.write(version.value.0, &version.value.1, 1, &mut output);
            match next(&mut self.groups) {
                Some(next) => version = next,
                None => return Some((span.from, output)),
            }
        }
        self.left_over = Some(version);
        Some((span.from, output))
    }

    /// Finds the rows that meet the threshold at `time`, and notes that their groups reach top.
    fn check_top(&mut self, time: Time, batch: &Batch, slots: &[Slot]) -> Vec<u32> {
        let Some(top) = &self.top else { return Vec::new() };
        let is_below = |&row: &u32| !self.groups.state.is_at_top(slots[row as usize]);
        let mut rows: Vec<u32> = (0..batch.len() as u32).filter(is_below).collect();
        for predicate in &top.predicates {
            rows = predicate.select(batch, Some(&rows), &self.env, &mut Vec::new());
        }
        if !rows.is_empty() {
            let reaching = self.reaching_top.entry(time).or_default();
            reaching.extend(rows.iter().map(|&row| slots[row as usize]));
        }
        rows
    }

    /// `now` is the time of the base state.
    fn reach_tops(&mut self, now: Time) {
        while let Some(due) = self.reaching_top.first_entry().filter(|due| *due.key() <= now) {
            for slot in due.remove() {
                self.groups.state.reach_top(slot);
                if self.sends == Sends::Tops {
                    self.groups.state.forget(slot);
                }
            }
        }
    }

    /// Sends one copy of each of the rows, for its span.
    fn send_once(&mut self, batch: &Batch, rows: BTreeMap<Span, Vec<u32>>) {
        for (span, rows) in rows {
            let columns = batch.columns.iter().take(self.width).map(|column| column.gather(&rows));
            self.outbox.push_back(Delta { span, value: Batch::new(columns, vec![1; rows.len()]) });
        }
    }
}

impl Machine for Reduce {
    fn demand(&mut self, deltas: Demand, sealed: Demand) {
        (self.groups.cumulative, self.groups.sealed) = match self.sends {
            Sends::Keys => (Demand::Unwanted, Demand::Unwanted),
            Sends::Tops | Sends::Versions => (deltas, sealed),
        };
    }

    fn push(&mut self, _port: usize, delta: Delta<Batch>, errors: &mut Errors) {
        let Delta { span, value: batch } = delta;
        let mut new = BTreeMap::<Span, Vec<u32>>::new();
        for (row, slot) in self.slots(&batch).into_iter().enumerate() {
            if self.sends == Sends::Tops && self.groups.state.is_at_top(slot) {
                continue;
            }
            if let Some(span) = self.groups.merge_into(slot, span, (&batch, row))
                && self.sends == Sends::Keys
            {
                new.entry(span).or_default().push(row as u32);
            }
        }
        self.send_once(&batch, new);
        self.flushing = false;
        if std::mem::take(&mut self.groups.state.overflowed) {
            errors.fatal = Some(too_many_copies());
        }
    }

    fn holds_back(&self) -> bool {
        self.groups.has_grown()
    }

    fn flush(&mut self) {
        self.flushing = true;
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Delta<Batch>> {
        if !self.outbox.is_empty() || !self.flushing {
            return self.outbox.pop_front();
        }
        let (time, Output { columns, diffs, slots }) = self.next_versions()?;
        let mut batch = Batch::new(columns, diffs);
        let passing = self.check_top(time, &batch, &slots);
        if self.sends == Sends::Tops {
            let mut new = BTreeMap::<Span, Vec<u32>>::new();
            for row in passing {
                if let Some(span) = self.passed.insert(slots[row as usize], time, &()) {
                    new.entry(span).or_default().push(row);
                }
            }
            self.send_once(&std::mem::take(&mut batch), new);
        }
        self.reach_tops(self.frontier);
        Some(Delta::at(time, batch))
    }

    fn advance(&mut self, frontier: Time) -> Option<(Time, Batch)> {
        let Some(time) = self.groups.close(frontier) else {
            self.frontier = frontier;
            self.passed.advance(frontier);
            self.reach_tops(frontier);
            return None;
        };
        let mut output = self.output();
        while output.diffs.len() < BATCH_ROWS
            && let Some((slot, change)) = self.groups.next_change()
        {
            if let Some(before) = &change.before {
                self.write(slot, before, -1, &mut output);
            }
            self.write(slot, &change.after, 1, &mut output);
        }
        let batch = Batch::new(output.columns, output.diffs);
        self.check_top(time, &batch, &output.slots);
        self.reach_tops(time);
        Some((time, batch))
    }

    fn first_open(&self) -> Option<Time> {
        self.groups.first_open()
    }

    fn state_bytes(&self) -> usize {
        self.groups.bytes(spilled_bytes)
            + self.groups.state.state_bytes()
            + self.passed.bytes(|_| 0)
    }
}
