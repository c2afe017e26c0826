//! The join of two traces. A pair of updates takes effect at the join of their times.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::consolidation::consolidate_updates;
use differential_dataflow::lattice::Lattice;
use differential_dataflow::operators::join::{Fresh, JoinTactic, join_with_tactic};
use tidewell_data::{BATCH_ROWS, Batch, Column, Diff, interrupt};
use tidewell_plan::physical;

use super::LoopTime;
use super::history::{Arranged, History};
use crate::errors::Errors;
use crate::render::{Collection, Context, Updates};

pub(crate) fn join<'scope>(
    [left, right]: [Arranged<'scope>; 2],
    plan: &Arc<physical::Join>,
    context: &Rc<Context>,
) -> Collection<'scope> {
    let tactic = Tactic { plan: Arc::clone(plan), context: Rc::clone(context) };
    Collection::new(join_with_tactic(left, right, "Join", tactic), plan.output.len())
}

#[derive(Clone)]
struct Tactic {
    plan: Arc<physical::Join>,
    context: Rc<Context>,
}

impl JoinTactic<LoopTime, Rc<History>, Rc<History>, Updates> for Tactic {
    fn prep(
        &mut self,
        left: Vec<Rc<History>>,
        right: Vec<Rc<History>>,
        _fresh: Fresh,
        meet: LoopTime,
    ) -> Box<dyn Iterator<Item = Updates>> {
        let sides = [left, right].map(|batches| Side {
            next_keys: vec![0; batches.len()],
            batches,
            values: Vec::new(),
            updates: Vec::new(),
        });
        let [left_keys, right_keys] =
            sides.each_ref().map(|side| side.batches.iter().map(|b| b.keys.len()).sum::<usize>());
        let leader = usize::from(right_keys < left_keys);
        let (keys, pairings) = (Vec::new(), Vec::new());
        Box::new(Work { tactic: self.clone(), meet, sides, leader, keys, pairings, next_pair: 0 })
    }
}

/// Unpacks the updates of some matching keys, pairs them a bounded number at a time, and repeats.
struct Work {
    tactic: Tactic,
    /// Every output time is beyond this, so times that differ only below it can be summed.
    meet: LoopTime,
    sides: [Side; 2],
    /// The side with fewer keys, whose keys are sought in the other.
    leader: usize,
    keys: Vec<Column>,
    /// For each key still to be paired, its updates on each side. The next is last.
    pairings: Vec<[Range<usize>; 2]>,
    next_pair: usize,
}

struct Side {
    batches: Vec<Rc<History>>,
    next_keys: Vec<usize>,
    values: Vec<Column>,
    updates: Vec<(LoopTime, Diff)>,
}

/// The output for one time: rows of the keys, the left values and the right values.
#[derive(Default)]
struct Picks {
    rows: [Vec<u32>; 3],
    diffs: Vec<Diff>,
}

impl Work {
    fn load(&mut self) {
        let plan = &self.tactic.plan;
        self.keys = vec![Column::default(); plan.keys];
        for (side, width) in self.sides.iter_mut().zip(plan.widths) {
            side.values = vec![Column::default(); width - plan.keys];
            side.updates.clear();
        }
        let (leader, follower) = (self.leader, 1 - self.leader);
        let batches = self.sides.each_ref().map(|side| side.batches.clone());
        let (mut found, mut scratch) = ([Vec::new(), Vec::new()], Vec::new());
        while self.sides.iter().all(|side| side.updates.len() < BATCH_ROWS) {
            let heads = batches[leader].iter().zip(&self.sides[leader].next_keys);
            let heads = heads.filter(|(batch, at)| **at < batch.keys.len());
            let Some(key) = heads.map(|(batch, &at)| batch.keys.get(at)).min() else { break };
            for side in [leader, follower] {
                found[side].clear();
                for (batch, next) in batches[side].iter().zip(&mut self.sides[side].next_keys) {
                    let updates = batch.seek(next, key);
                    *next += usize::from(!updates.is_empty());
                    found[side].extend(updates.map(|at| {
                        (batch.values.get(at), batch.time(at).join(&self.meet), batch.diffs[at])
                    }));
                }
                if found[side].len() > 1 && batches[side].len() > 1 {
                    consolidate_updates(&mut found[side]);
                }
            }
            if found.iter().any(Vec::is_empty) {
                continue;
            }
            key.unpack(&mut self.keys, &mut scratch);
            self.pairings.push([0, 1].map(|at| {
                let side = &mut self.sides[at];
                let start = side.updates.len();
                for &(value, time, diff) in &found[at] {
                    value.unpack(&mut side.values, &mut scratch);
                    side.updates.push((time, diff));
                }
                start..side.updates.len()
            }));
        }
    }

    fn pair(&mut self, errors: &mut Errors) -> BTreeMap<LoopTime, Picks> {
        let mut by_time = BTreeMap::new();
        let mut current: Option<(LoopTime, Picks)> = None;
        let mut room = 4 * BATCH_ROWS;
        while room > 0
            && let Some([left, right]) = self.pairings.last()
        {
            let pairs = self.next_pair..(left.len() * right.len()).min(self.next_pair + room);
            let (mut l, mut r) = (pairs.start / right.len(), pairs.start % right.len());
            for _ in pairs.clone() {
                let (l_time, l_diff) = &self.sides[0].updates[left.start + l];
                let (r_time, r_diff) = &self.sides[1].updates[right.start + r];
                let time = l_time.join(r_time);
                if let Some((other, picks)) = current.take_if(|(other, _)| *other != time) {
                    by_time.insert(other, picks);
                }
                let (_, picks) = current
                    .get_or_insert_with(|| (time, by_time.remove(&time).unwrap_or_default()));
                let rows = [self.pairings.len() - 1, left.start + l, right.start + r];
                picks.rows.iter_mut().zip(rows).for_each(|(rows, row)| rows.push(row as u32));
                picks.diffs.push(errors.multiply(*l_diff, *r_diff));
                (l, r) = if r + 1 < right.len() { (l, r + 1) } else { (l + 1, 0) };
            }
            room -= pairs.len();
            self.next_pair = pairs.end;
            if l == left.len() {
                self.pairings.pop();
                self.next_pair = 0;
            }
        }
        by_time.extend(current);
        by_time
    }
}

impl Iterator for Work {
    type Item = Updates;

    fn next(&mut self) -> Option<Updates> {
        interrupt::poll();
        if self.pairings.is_empty() {
            self.load();
        }
        let mut errors = Errors::default();
        let by_time = self.pair(&mut errors);
        self.tactic.context.add_errors(self.meet.time(), &mut errors);
        let plan = &self.tactic.plan;
        let batch = |picks: Picks| {
            let column = |&at: &usize| match plan.locate(at) {
                (_, at) if at < plan.keys => self.keys[at].gather(&picks.rows[0]),
                (side, at) => self.sides[side].values[at - plan.keys].gather(&picks.rows[1 + side]),
            };
            Batch::new(plan.output.iter().map(column), picks.diffs)
        };
        let updates: Updates =
            by_time.into_iter().map(|(time, picks)| (time, batch(picks))).collect();
        (!updates.is_empty()).then_some(updates)
    }
}
