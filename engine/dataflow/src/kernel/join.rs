//! The equi-join of two inputs.
//!
//! At each time the right's changes meet the left as it was before, and then the left's changes meet
//! the right as it is after. So each new pair is made exactly once. Two tables of its own may take
//! their changes in any order, each batch meeting what the other side has so far.

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Diff, Env};
use tidewell_plan::physical;

use super::table::{Found, Rows};
use super::{Input, Kernel, Stage};
use crate::arrangement::{Cursor, Hits, Version};
use crate::errors::Errors;

pub(crate) const LEFT: usize = 0;
pub(crate) const RIGHT: usize = 1;

/// Fewer keys are sought one at a time, which also keeps their order.
const MANY_KEYS: usize = 32;

pub(crate) struct Join {
    plan: Arc<physical::Join>,
    sides: [SideState; 2],
    /// With the port that it came to.
    probe: Option<(usize, Probe)>,
    closed: bool,
}

/// Where the rows of one side are found again.
pub(crate) enum SideState {
    Private(Box<Rows>),
    Shared {
        scan: Arc<physical::Scan>,
        stage: Stage,
        cursor: Option<Box<Cursor>>,
    },
    /// Nowhere, since no change of the other side is to meet them.
    Forgotten,
}

/// A batch that is being matched with the other side, which must not change meanwhile.
pub(crate) struct Probe {
    batch: Batch,
    in_table: Option<Found>,
    /// What is left to read, last first.
    in_arrangement: Option<Hits>,
    /// The row whose matches the cursor has open.
    open: u32,
}

impl SideState {
    pub(crate) fn private(plan: &physical::Join, port: usize) -> Self {
        Self::Private(Box::new(Rows::new(plan.keys, plan.widths[port] - plan.keys)))
    }

    /// The side's arrangement if the plan has one, else a table of its own.
    pub(crate) fn planned(plan: &physical::Join, port: usize, env: &Arc<Env>) -> Self {
        if plan.passing_side() == Some(port) {
            return Self::Forgotten;
        }
        let Some(shared) = &plan.shared[port] else { return Self::private(plan, port) };
        let stage = Stage::new(Arc::clone(&shared.stage), Arc::clone(env));
        Self::Shared { scan: Arc::clone(&shared.scan), stage, cursor: None }
    }

    /// Gives a shared side the version to seek in, or takes it away.
    pub(crate) fn seek_in(&mut self, version: Option<&Version>) {
        if let Self::Shared { cursor, .. } = self {
            *cursor = version.map(|version| Box::new(version.rows.cursor()));
        }
    }

    /// Whether it is known to have no rows.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Private(rows) => rows.is_empty(),
            Self::Shared { cursor, .. } => cursor.is_none(),
            Self::Forgotten => true,
        }
    }

    pub(crate) fn insert(&mut self, batch: &Batch) {
        if let (Self::Private(rows), false) = (self, batch.is_empty()) {
            rows.insert(batch);
        }
    }

    fn settle(&mut self) -> bool {
        if let Self::Private(rows) = self { rows.settle() } else { false }
    }

    /// For rows that replace each other. `thin` is given a key's rows whenever they have doubled.
    pub(crate) fn insert_thinning(&mut self, batch: &Batch, thin: impl Fn(Batch) -> Batch) {
        if let (Self::Private(rows), false) = (self, batch.is_empty()) {
            rows.insert(batch);
            rows.thin(batch, thin);
        }
    }

    /// Some more of the pairs that the probe, which came to `port`, makes with this side.
    pub(crate) fn pairs(
        &mut self,
        plan: &physical::Join,
        port: usize,
        probe: &mut Probe,
        errors: &mut Errors,
    ) -> Option<Batch> {
        let keys = plan.keys;
        let (values, probes) = match self {
            _ if probe.batch.is_empty() => return None,
            Self::Private(rows) if !rows.is_empty() => {
                rows.matches(probe.in_table.get_or_insert_with(|| rows.find(&probe.batch)))?
            }
            Self::Shared { scan, stage, cursor: Some(cursor) } => {
                let probes = probe.pick(cursor, keys)?;
                through(stage, cursor.take(&scan.columns), probes, keys, errors)
            }
            _ => return None,
        };
        let is_one_each =
            probes.len() == probe.batch.len() && (0..).zip(&probes).all(|(at, &row)| at == row);
        let column = |&at: &usize| match plan.locate(at) {
            (side, at) if side != port && at >= keys => Arc::clone(&values.columns[at - keys]),
            (_, at) if is_one_each => Arc::clone(&probe.batch.columns[at]),
            (_, at) => Arc::new(probe.batch.columns[at].gather(&probes)),
        };
        let columns = plan.output.iter().map(column).collect();
        let diffs = (probes.iter().zip(&values.diffs))
            .map(|(&row, &diff)| errors.multiply(probe.batch.diffs[row as usize], diff))
            .collect();
        Some(Batch { columns, diffs })
    }

    /// About how much memory it takes. A shared arrangement is not its own.
    pub(crate) fn bytes(&self) -> usize {
        if let Self::Private(rows) = self { rows.bytes() } else { 0 }
    }
}

impl Join {
    pub(crate) fn new(plan: Arc<physical::Join>, sides: [SideState; 2]) -> Self {
        Self { plan, sides, probe: None, closed: false }
    }
}

impl Kernel for Join {
    fn open(&mut self, inputs: &[Input]) {
        for (port, side) in self.sides.iter_mut().enumerate() {
            if let SideState::Shared { scan, .. } = side {
                let Input { before, after, .. } = &inputs[scan.input];
                side.seek_in(Some(if port == LEFT { before } else { after }));
            }
        }
    }

    fn takes_any_order(&self) -> bool {
        self.sides.iter().all(|side| matches!(side, SideState::Private(_)))
    }

    fn push(&mut self, port: usize, batch: Batch, _errors: &mut Errors) {
        let batch = batch.without_nulls(&self.plan.strict);
        if let (SideState::Private(rows), false) = (&mut self.sides[port], batch.is_empty()) {
            rows.insert_lazily(&batch);
        }
        self.probe = Some((port, Probe::new(batch)));
    }

    fn close(&mut self) {
        self.sides.iter_mut().for_each(|side| side.seek_in(None));
        self.closed = true;
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        let is_needed =
            |side: usize| self.closed || self.probe.as_ref().is_some_and(|it| it.0 != side);
        let needed = [LEFT, RIGHT].map(is_needed);
        if self.sides.iter_mut().zip(needed).any(|(side, needed)| needed && side.settle()) {
            return Some(Batch::empty(self.plan.output.len()));
        }
        self.closed = false;
        let (port, mut probe) = self.probe.take()?;
        let pairs = self.sides[1 - port].pairs(&self.plan, port, &mut probe, errors)?;
        self.probe = Some((port, probe));
        Some(pairs)
    }

    fn state_bytes(&self) -> usize {
        self.sides.iter().map(SideState::bytes).sum()
    }
}

impl Probe {
    pub(crate) fn new(batch: Batch) -> Self {
        Self { batch, in_table: None, in_arrangement: None, open: 0 }
    }

    /// Has the cursor pick some more matches, and returns the row that found each.
    fn pick(&mut self, cursor: &mut Cursor, keys: usize) -> Option<Vec<u32>> {
        let batch = &self.batch;
        let Hits { sure, doubtful } = self.in_arrangement.get_or_insert_with(|| {
            let mut hits = match batch.len() {
                ..MANY_KEYS => {
                    Hits { sure: Vec::new(), doubtful: (0..batch.len() as u32).collect() }
                }
                _ => cursor.snapshot().find(&batch.columns[..keys]),
            };
            hits.sure.reverse();
            hits.doubtful.reverse();
            hits
        });
        let (mut probes, mut key) = (Vec::new(), Vec::new());
        while probes.len() < BATCH_ROWS {
            if cursor.is_open() {
                cursor.fill(BATCH_ROWS);
                probes.resize(cursor.picked().len(), self.open);
            } else if let Some((row, stretch)) = sure.last_mut() {
                cursor.pick_from(stretch, BATCH_ROWS);
                probes.resize(cursor.picked().len(), *row);
                sure.pop_if(|(_, stretch)| stretch.rows().is_empty());
            } else if let Some(row) = doubtful.pop() {
                key.clear();
                key.extend(batch.row(row as usize).take(keys));
                cursor.seek(&key);
                self.open = row;
            } else {
                break;
            }
        }
        (!probes.is_empty()).then_some(probes)
    }
}

/// The rows that a shared side's stage keeps, without their keys, and the probe of each.
fn through(
    stage: &Stage,
    mut found: Batch,
    mut probes: Vec<u32>,
    keys: usize,
    errors: &mut Errors,
) -> (Batch, Vec<u32>) {
    // The rows pass through the stage numbered from one, in place of their counts, which tells
    // which of them it kept. If the stage can fail, its first error ends the query.
    let counts = std::mem::replace(&mut found.diffs, (1..=probes.len() as Diff).collect());
    let mut values = stage.apply(found, errors);
    if values.len() == probes.len() {
        values.diffs = counts;
    } else {
        probes = values.diffs.iter().map(|&number| probes[number as usize - 1]).collect();
        values.diffs.iter_mut().for_each(|number| *number = counts[*number as usize - 1]);
    }
    values.columns.drain(..keys);
    (values, probes)
}
