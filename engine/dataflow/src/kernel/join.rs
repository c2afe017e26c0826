//! The equi-join of two inputs.
//!
//! At each time the right's changes meet the left as it was before, and then the left's changes meet
//! the right as it is after. So each new pair is made exactly once.

use std::sync::Arc;

use smallvec::SmallVec;
use tidewell_data::{BATCH_ROWS, Batch, Column, Datum, Diff, Env, packed};
use tidewell_plan::physical;

use super::{Input, Kernel, KeyMap, Stage, is_sparse};
use crate::arrangement::Cursor;
use crate::errors::Errors;

pub(crate) const LEFT: usize = 0;
pub(crate) const RIGHT: usize = 1;

pub(crate) struct Join {
    plan: Arc<physical::Join>,
    sides: [SideState; 2],
    probe: Option<Probe>,
}

/// Where the rows of one side are found again.
pub(crate) enum SideState {
    Private(KeyMap<Bucket>),
    Shared {
        scan: Arc<physical::Scan>,
        stage: Stage,
        cursor: Option<Cursor>,
    },
    /// Nowhere, since the other side will not change again.
    Forgotten,
}

/// The rows of one key, packed end to end without the key, each after its count.
#[derive(Default)]
pub(crate) struct Bucket {
    bytes: SmallVec<[u8; 16]>,
    entries: u32,
    /// Entries that may cancel others.
    doubtful: u32,
    /// Whether a retraction is still waiting for the row that it takes back.
    owes: bool,
}

/// A batch that is being matched with the other side.
struct Probe {
    port: usize,
    batch: Batch,
    next_row: usize,
    /// How far into that row's bucket the last output got.
    offset: usize,
}

/// Rows of the other side, without their keys, and the probing row that each one matches.
struct Matches {
    values: Batch,
    probes: Vec<u32>,
}

impl SideState {
    pub(crate) fn private() -> Self {
        Self::Private(KeyMap::default())
    }

    /// The side's arrangement if the plan has one, else a table of its own.
    pub(crate) fn planned(shared: Option<&physical::Shared>, env: &Arc<Env>) -> Self {
        shared.map_or_else(Self::private, |shared| Self::Shared {
            scan: Arc::clone(&shared.scan),
            stage: Stage::new(Arc::clone(&shared.stage), Arc::clone(env)),
            cursor: None,
        })
    }
}

impl Join {
    pub(crate) fn new(plan: Arc<physical::Join>, sides: [SideState; 2]) -> Self {
        Self { plan, sides, probe: None }
    }
}

impl Kernel for Join {
    fn open(&mut self, inputs: &[Input]) {
        for (port, side) in self.sides.iter_mut().enumerate() {
            if let SideState::Shared { scan, cursor, .. } = side {
                let input = &inputs[scan.input];
                *cursor =
                    Some(if port == LEFT { &input.before } else { &input.after }.rows.cursor());
            }
        }
    }

    fn push(&mut self, port: usize, batch: Batch, _errors: &mut Errors) {
        let batch = batch.without_nulls(&self.plan.strict);
        if let SideState::Private(buckets) = &mut self.sides[port] {
            insert(buckets, &batch, self.plan.keys);
        }
        let can_match = match &self.sides[1 - port] {
            SideState::Private(buckets) => !buckets.is_empty(),
            SideState::Shared { .. } => true,
            SideState::Forgotten => false,
        };
        self.probe = can_match.then_some(Probe { port, batch, next_row: 0, offset: 0 });
    }

    fn close(&mut self) {
        for side in &mut self.sides {
            match side {
                SideState::Private(buckets) if is_sparse(buckets.len(), buckets.capacity()) => {
                    buckets.shrink_to_fit();
                }
                SideState::Shared { cursor, .. } => *cursor = None,
                _ => {}
            }
        }
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        let mut probe = self.probe.take()?;
        let (keys, other) = (self.plan.keys, 1 - probe.port);
        let (matches, more) = match &mut self.sides[other] {
            SideState::Private(buckets) => {
                let matches = probe.search_table(buckets, keys, self.plan.widths[other] - keys);
                (matches, probe.next_row < probe.batch.len())
            }
            SideState::Shared { scan, stage, cursor } => {
                let cursor = cursor.as_mut()?;
                let matches = probe.search_arrangement(cursor, keys, &scan.columns, stage, errors);
                (matches, probe.next_row < probe.batch.len() || cursor.is_open())
            }
            SideState::Forgotten => return None,
        };
        let column = |&at: &usize| {
            let (port, at) = self.plan.locate(at);
            if port == probe.port || at < keys {
                Arc::new(probe.batch.columns[at].gather(&matches.probes))
            } else {
                Arc::clone(&matches.values.columns[at - keys])
            }
        };
        let columns = self.plan.output.iter().map(column).collect();
        let diffs = (matches.probes.iter().zip(&matches.values.diffs))
            .map(|(&row, &diff)| errors.multiply(probe.batch.diffs[row as usize], diff))
            .collect();
        self.probe = more.then_some(probe);
        Some(Batch { columns, diffs })
    }
}

impl Probe {
    fn search_table(&mut self, buckets: &KeyMap<Bucket>, keys: usize, width: usize) -> Matches {
        let (mut counts, mut columns) = (Column::default(), vec![Column::default(); width]);
        let (mut probes, mut key) = (Vec::new(), Vec::new());
        while probes.len() < BATCH_ROWS && self.next_row < self.batch.len() {
            key.clear();
            packed::pack_row(&self.batch.columns[..keys], self.next_row, &mut key);
            let bytes = buckets.get(&key[..]).map_or(&[][..], |bucket| &bucket.bytes);
            let mut rest = &bytes[self.offset..];
            while probes.len() < BATCH_ROWS && !rest.is_empty() {
                rest = packed::unpack_row(packed::unpack(rest, &mut counts), &mut columns);
                probes.push(self.next_row as u32);
            }
            self.offset = if rest.is_empty() { 0 } else { bytes.len() - rest.len() };
            self.next_row += usize::from(rest.is_empty());
        }
        Matches { values: Batch::new(columns, counts.words().to_vec()), probes }
    }

    fn search_arrangement(
        &mut self,
        cursor: &mut Cursor,
        keys: usize,
        columns: &[usize],
        stage: &Stage,
        errors: &mut Errors,
    ) -> Matches {
        let (mut probes, mut key) = (Vec::new(), Vec::with_capacity(keys));
        while probes.len() < BATCH_ROWS && (cursor.is_open() || self.next_row < self.batch.len()) {
            if !cursor.is_open() {
                key.clear();
                key.extend(self.batch.row(self.next_row).take(keys));
                cursor.seek(&key);
                self.next_row += 1;
            }
            cursor.fill(BATCH_ROWS);
            probes.resize(cursor.picked().len(), self.next_row as u32 - 1);
        }
        // The rows pass through the stage numbered from one, in place of their counts, which tells
        // which of them it kept. The plan shares an arrangement only if the stage cannot fail.
        let mut found = cursor.take(columns);
        let counts = std::mem::replace(&mut found.diffs, (1..=probes.len() as Diff).collect());
        let mut values = stage.apply(found, errors);
        let probes = values.diffs.iter().map(|&number| probes[number as usize - 1]).collect();
        values.diffs.iter_mut().for_each(|number| *number = counts[*number as usize - 1]);
        values.columns.drain(..keys);
        Matches { values, probes }
    }
}

fn insert(buckets: &mut KeyMap<Bucket>, batch: &Batch, keys: usize) {
    let (keys, values) = batch.columns.split_at(keys);
    let (mut key, mut entry) = (Vec::new(), Vec::new());
    for (row, &diff) in batch.diffs.iter().enumerate() {
        key.clear();
        entry.clear();
        packed::pack_row(keys, row, &mut key);
        packed::pack(Datum::Word(diff), &mut entry);
        packed::pack_row(values, row, &mut entry);
        let bucket = buckets.entry_ref(&key[..]).or_default();
        bucket.bytes.extend_from_slice(&entry);
        bucket.entries += 1;
        bucket.doubtful += u32::from(diff < 0 || bucket.owes || values.is_empty());
        if bucket.doubtful > 0 && bucket.doubtful >= bucket.entries / 4 {
            bucket.consolidate(values.len());
            if bucket.entries == 0 {
                buckets.remove(&key[..]);
            }
        }
    }
}

impl Bucket {
    fn consolidate(&mut self, width: usize) {
        let (mut rest, mut counts) = (&self.bytes[..], Column::default());
        let mut entries = Vec::with_capacity(self.entries as usize);
        while !rest.is_empty() {
            let row = packed::unpack(rest, &mut counts);
            rest = packed::skip(row, width);
            entries.push((&row[..row.len() - rest.len()], counts.words()[entries.len()]));
        }
        differential_dataflow::consolidation::consolidate(&mut entries);
        let mut bytes = Vec::new();
        for &(row, count) in &entries {
            packed::pack(Datum::Word(count), &mut bytes);
            bytes.extend_from_slice(row);
        }
        *self = Self {
            entries: entries.len() as u32,
            doubtful: 0,
            owes: entries.iter().any(|&(_, count)| count < 0),
            bytes: SmallVec::from_slice(&bytes),
        };
    }
}
