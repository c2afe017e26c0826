//! Any function of a key's values, kept right at every time of a partial order.
//!
//! The output can be wrong only at or beyond a time that is queued for the key. A new update queues
//! its time. Visiting a time `t` corrects the output there, which also corrects it at every later
//! time that sees the same updates. Every other later time is beyond the join of `t` with some
//! update that `t` does not see, so the least such joins are queued. Times are visited in an order
//! that extends the partial one, and those that are not complete yet wait in `pending`.

use std::collections::BTreeMap;
use std::rc::Rc;

use differential_dataflow::consolidation::consolidate_updates;
use differential_dataflow::lattice::Lattice;
use differential_dataflow::operators::reduce::{ReduceTactic, reduce_with_tactic};
use differential_dataflow::trace::{Description, Span};
use tidewell_data::{Batch, Column, Diff, interrupt, packed};
use timely::order::PartialOrder;
use timely::progress::{Antichain, Timestamp};

use super::LoopTime;
use super::arrange::ERROR_MARK;
use super::history::{Arranged, History, Trace};
use super::rows::{Row, Rows};
use crate::errors::Errors;
use crate::kernel::Kernel;
use crate::render::Context;

pub(crate) enum Logic {
    /// The least value, once: `DISTINCT`, `min` and `max`.
    First,
    /// Whatever a new kernel makes of the key's rows, which have `keys` columns out of `width`.
    Kernel { new: Box<dyn Fn() -> Box<dyn Kernel>>, keys: usize, width: usize },
}

pub(crate) fn reduce<'scope>(
    input: Arranged<'scope>,
    logic: Logic,
    context: &Rc<Context>,
) -> Arranged<'scope> {
    let tactic = Tactic { logic, context: Rc::clone(context), pending: BTreeMap::new() };
    reduce_with_tactic::<_, Trace, _>(input, "Reduce", tactic)
}

struct Tactic {
    logic: Logic,
    context: Rc<Context>,
    /// The keys to visit at each time that is not complete yet.
    pending: BTreeMap<LoopTime, Rows>,
}

impl ReduceTactic<LoopTime, Rc<History>, Rc<History>> for Tactic {
    fn retire(
        &mut self,
        old_input: Vec<Rc<History>>,
        old_output: Vec<Rc<History>>,
        new_input: Vec<Rc<History>>,
        lower: &Antichain<LoopTime>,
        upper: &Antichain<LoopTime>,
        held: &Antichain<LoopTime>,
    ) -> (Option<Span<LoopTime, Rc<History>>>, Antichain<LoopTime>) {
        if held.iter().all(|time| upper.less_equal(time)) {
            return (None, held.clone());
        }
        let ripe: Vec<_> = self.pending.extract_if(.., |time, _| !upper.less_equal(time)).collect();
        let mut due: Vec<(Row<'_>, LoopTime)> = Vec::new();
        for (time, keys) in &ripe {
            due.extend((0..keys.len()).map(|at| (keys.get(at), *time)));
        }
        due.sort_by_key(|&(key, _)| key);
        let mut due = due.into_iter().peekable();
        let [mut old_input, mut old_output, mut new_input] =
            [&old_input, &old_output, &new_input].map(|batches| Seeker::new(batches));
        let mut key = KeyWork::default();
        let mut output = Output::default();
        while let Some(row) = new_input.next_key().into_iter().chain(due.peek().map(|d| d.0)).min()
        {
            interrupt::poll();
            key.clear();
            new_input.load(row, &mut key.input);
            key.queue.extend(key.input.iter().map(|update| *update.time));
            while let Some((_, time)) = due.next_if(|due| due.0 == row) {
                key.queue.push(time);
            }
            old_input.load(row, &mut key.input);
            old_output.load(row, &mut key.old_output);
            self.visit(row, &mut key, upper);
            output.add(row, &key);
        }
        let since = Antichain::from_elem(LoopTime::minimum());
        let description = Description::new(lower.clone(), upper.clone(), since);
        let span =
            output.history.finish().map(|batch| Span::new(description, Some(Rc::new(batch))));
        (span, self.pending.keys().copied().collect())
    }
}

#[derive(Clone, Copy)]
struct Update<'a> {
    value: Row<'a>,
    time: &'a LoopTime,
    diff: Diff,
}

/// Finds keys in some batches, in order.
struct Seeker<'a>(Vec<(&'a History, usize)>);

impl<'a> Seeker<'a> {
    fn new(batches: &'a [Rc<History>]) -> Self {
        Self(batches.iter().map(|batch| (&**batch, 0)).collect())
    }

    fn next_key(&self) -> Option<Row<'a>> {
        let live = self.0.iter().filter(|(batch, at)| *at < batch.keys.len());
        live.map(|(batch, at)| batch.keys.get(*at)).min()
    }

    #[inline]
    fn load(&mut self, key: Row<'_>, into: &mut Vec<Update<'a>>) {
        for (batch, next) in &mut self.0 {
            let updates = batch.seek(next, key);
            *next += usize::from(!updates.is_empty());
            into.extend(updates.map(|at| Update {
                value: batch.values.get(at),
                time: batch.time(at),
                diff: batch.diffs[at],
            }));
        }
    }
}

/// What is known of the key in hand. Its buffers serve one key after another.
#[derive(Default)]
struct KeyWork<'a> {
    input: Vec<Update<'a>>,
    old_output: Vec<Update<'a>>,
    /// The output values that `new_output` and `changes` number.
    values: Rows,
    new_output: Vec<(usize, LoopTime, Diff)>,
    changes: Vec<(usize, Diff)>,
    present: Vec<(Row<'a>, Diff)>,
    /// The times to visit, the next one last.
    queue: Vec<LoopTime>,
    joins: Antichain<LoopTime>,
}

impl KeyWork<'_> {
    fn clear(&mut self) {
        self.input.clear();
        self.old_output.clear();
        self.values.clear();
        self.new_output.clear();
    }

    /// Finds the input values present at `time`, and notes the joins with updates beyond it. Values
    /// after the first `wanted` cannot matter until one of those changes, so they are left out.
    fn accumulate(&mut self, time: &LoopTime, wanted: usize) {
        self.present.clear();
        for updates in self.input.chunk_by(|a, b| a.value == b.value) {
            let sum = sum_at(updates, time, &mut self.joins);
            if sum > 0 {
                self.present.push((updates[0].value, sum));
                if self.present.len() == wanted {
                    return;
                }
            }
        }
    }

    /// Given the right output in `changes`, records its difference from the output so far.
    fn correct(&mut self, time: &LoopTime) {
        for updates in self.old_output.chunk_by(|a, b| a.value == b.value) {
            let sum = sum_at(updates, time, &mut self.joins);
            if sum != 0 {
                self.changes.push((self.values.len(), -sum));
                self.values.push(updates[0].value);
            }
        }
        for (value, made_at, diff) in &self.new_output {
            if made_at.less_equal(time) {
                self.changes.push((*value, -diff));
            } else {
                self.joins.insert(time.join(made_at));
            }
        }
        let value = |change: &(usize, Diff)| self.values.get(change.0);
        self.changes.sort_unstable_by_key(value);
        for equal in self.changes.chunk_by(|a, b| value(a) == value(b)) {
            let sum = equal.iter().map(|change| change.1).sum();
            if sum != 0 {
                self.new_output.push((equal[0].0, *time, sum));
            }
        }
        self.changes.clear();
    }
}

/// Sums the updates that `time` sees, and notes its join with each of the others.
#[inline]
fn sum_at(updates: &[Update<'_>], time: &LoopTime, joins: &mut Antichain<LoopTime>) -> Diff {
    let mut sum = 0;
    for update in updates {
        if update.time.less_equal(time) {
            sum += update.diff;
        } else {
            joins.insert(time.join(update.time));
        }
    }
    sum
}

impl Tactic {
    fn visit(&mut self, row: Row<'_>, key: &mut KeyWork<'_>, upper: &Antichain<LoopTime>) {
        key.input.sort_by_key(|update| update.value);
        key.old_output.sort_by_key(|update| update.value);
        key.queue.dedup();
        key.queue.sort_unstable_by(|a, b| b.cmp(a));
        key.queue.dedup();
        while let Some(time) = key.queue.pop() {
            if upper.less_equal(&time) {
                self.pending.entry(time).or_default().push(row);
                continue;
            }
            key.joins.clear();
            match &self.logic {
                Logic::First => {
                    key.accumulate(&time, 1);
                    if let Some(&(first, _)) = key.present.first() {
                        key.changes.push((key.values.len(), 1));
                        key.values.push(first);
                    }
                }
                Logic::Kernel { new, keys, width } => {
                    key.accumulate(&time, usize::MAX);
                    if !key.present.is_empty() {
                        self.run_kernel(new(), row, *keys, *width, key);
                    }
                }
            }
            key.correct(&time);
            for join in key.joins.elements() {
                if let Err(at) = key.queue.binary_search_by(|queued| join.cmp(queued)) {
                    key.queue.insert(at, *join);
                }
            }
        }
    }

    fn run_kernel(
        &self,
        mut kernel: Box<dyn Kernel>,
        row: Row<'_>,
        keys: usize,
        width: usize,
        key: &mut KeyWork<'_>,
    ) {
        let (mut columns, mut bytes) = (vec![Column::default(); width], Vec::new());
        for (value, _) in &key.present {
            row.unpack(&mut columns[..keys], &mut bytes);
            value.unpack(&mut columns[keys..], &mut bytes);
        }
        let mut errors = Errors::default();
        let counts = key.present.iter().map(|&(_, count)| count).collect();
        kernel.push(0, Batch::new(columns, counts), &mut errors);
        kernel.close();
        let mut keep = |batch: &Batch, skipped: usize, mark: &[u8]| {
            for (at, &diff) in batch.diffs.iter().enumerate() {
                bytes.clear();
                bytes.extend_from_slice(mark);
                packed::pack_row(&batch.columns[skipped..], at, &mut bytes);
                key.changes.push((key.values.len(), diff));
                key.values.push(Row::new(&bytes));
            }
        };
        while let Some(batch) = kernel.pull(&mut errors) {
            keep(&batch, keys, &[]);
        }
        if !errors.is_empty() {
            keep(&errors.take_rows(&self.context.name), 0, &[ERROR_MARK]);
        }
    }
}

#[derive(Default)]
struct Output {
    history: History,
    stamps: foldhash::HashMap<LoopTime, u32>,
}

impl Output {
    fn add(&mut self, row: Row<'_>, key: &KeyWork<'_>) {
        let update =
            |&(value, time, diff): &(usize, LoopTime, Diff)| (key.values.get(value), time, diff);
        match &key.new_output[..] {
            [] => return,
            [only] => self.push(update(only)),
            several => {
                let mut updates: Vec<_> = several.iter().map(update).collect();
                consolidate_updates(&mut updates);
                updates.into_iter().for_each(|update| self.push(update));
            }
        }
        self.history.end_key(row);
    }

    fn push(&mut self, (value, time, diff): (Row<'_>, LoopTime, Diff)) {
        let times = &mut self.history.times;
        let stamp = if times.last() == Some(&time) {
            times.len() as u32 - 1
        } else {
            *self.stamps.entry(time).or_insert_with(|| {
                times.push(time);
                times.len() as u32 - 1
            })
        };
        self.history.push(value, stamp, diff);
    }
}
