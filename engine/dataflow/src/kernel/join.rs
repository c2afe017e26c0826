//! The equi-join of two inputs.
//!
//! At each time the right's changes meet the left as it was before, and then the left's changes meet
//! the right as it is after. So each new pair is made exactly once.

use std::sync::Arc;

use smallvec::SmallVec;
use tidewell_data::{BATCH_ROWS, Batch, Column, Datum, Diff, Env, interrupt, packed};
use tidewell_plan::physical;

use super::{Input, Kernel, KeyMap, Stage, is_sparse, reserve_keys, spilled_bytes};
use crate::arrangement::{Cursor, Version};
use crate::errors::Errors;

pub(crate) const LEFT: usize = 0;
pub(crate) const RIGHT: usize = 1;

pub(crate) struct Join {
    plan: Arc<physical::Join>,
    sides: [SideState; 2],
    /// With the port that it came to.
    probe: Option<(usize, Probe)>,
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
pub(crate) struct Probe {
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

    /// Gives a shared side the version to seek in, or takes it away.
    pub(crate) fn seek_in(&mut self, version: Option<&Version>) {
        if let Self::Shared { cursor, .. } = self {
            *cursor = version.map(|version| version.rows.cursor());
        }
    }

    /// Whether it is known to have no rows.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Private(buckets) => buckets.is_empty(),
            Self::Shared { cursor, .. } => cursor.is_none(),
            Self::Forgotten => true,
        }
    }

    pub(crate) fn insert(&mut self, batch: &Batch, keys: usize) {
        let width = batch.width().saturating_sub(keys);
        self.insert_with(batch, keys, |bucket, diff| {
            bucket.doubtful += u32::from(diff < 0 || bucket.owes || width == 0);
            if bucket.doubtful > 0 && bucket.doubtful >= bucket.entries / 4 {
                bucket.consolidate(width);
            }
        });
    }

    /// For rows that replace each other. `thin` is given a key's rows whenever they have doubled.
    pub(crate) fn insert_thinning(
        &mut self,
        batch: &Batch,
        keys: usize,
        thin: impl Fn(Batch) -> Batch,
    ) {
        self.insert_with(batch, keys, |bucket, _| {
            bucket.doubtful += 1;
            if bucket.entries > 2 && bucket.doubtful > bucket.entries / 2 {
                let kept = thin(bucket.unpack(batch.width() - keys));
                *bucket = Bucket::default();
                let mut entry = Vec::new();
                for (row, &diff) in kept.diffs.iter().enumerate() {
                    bucket.add(&kept.columns, row, diff, &mut entry);
                }
            }
        });
    }

    /// Some more of the pairs that the probe, which came to `port`, makes with this side.
    pub(crate) fn pairs(
        &mut self,
        plan: &physical::Join,
        port: usize,
        probe: &mut Probe,
        errors: &mut Errors,
    ) -> Option<Batch> {
        let (keys, has_rows) = (plan.keys, probe.next_row < probe.batch.len());
        let matches = match self {
            Self::Private(buckets) if has_rows && !buckets.is_empty() => {
                probe.search_table(buckets, keys, plan.widths[1 - port] - keys)
            }
            Self::Shared { scan, stage, cursor: Some(cursor) } if has_rows || cursor.is_open() => {
                probe.search_arrangement(cursor, keys, &scan.columns, stage, errors)
            }
            _ => return None,
        };
        let column = |&at: &usize| {
            let (side, at) = plan.locate(at);
            if side == port || at < keys {
                Arc::new(probe.batch.columns[at].gather(&matches.probes))
            } else {
                Arc::clone(&matches.values.columns[at - keys])
            }
        };
        let columns = plan.output.iter().map(column).collect();
        let diffs = (matches.probes.iter().zip(&matches.values.diffs))
            .map(|(&row, &diff)| errors.multiply(probe.batch.diffs[row as usize], diff))
            .collect();
        Some(Batch { columns, diffs })
    }

    /// About how much memory it takes. A shared arrangement is not its own.
    pub(crate) fn bytes(&self) -> usize {
        let Self::Private(buckets) = self else { return 0 };
        let spilled =
            buckets.iter().map(|(key, it)| key.spilled_bytes() + spilled_bytes(&it.bytes));
        buckets.allocation_size() + spilled.sum::<usize>()
    }

    /// Calls `tidy` after each row, with its bucket and its count.
    #[inline]
    fn insert_with(&mut self, batch: &Batch, keys: usize, tidy: impl Fn(&mut Bucket, Diff)) {
        let (Self::Private(buckets), false) = (self, batch.is_empty()) else { return };
        let (keys, values) = batch.columns.split_at(keys);
        let (mut key, mut entry) = (Vec::new(), Vec::new());
        for (row, &diff) in batch.diffs.iter().enumerate() {
            key.clear();
            packed::pack_row(keys, row, &mut key);
            reserve_keys(buckets, 1);
            let bucket = buckets.entry_ref(&key[..]).or_default();
            bucket.add(values, row, diff, &mut entry);
            tidy(bucket, diff);
            if bucket.entries == 0 {
                buckets.remove(&key[..]);
            }
        }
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
        self.sides[port].insert(&batch, self.plan.keys);
        self.probe = Some((port, Probe::new(batch)));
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
        Self { batch, next_row: 0, offset: 0 }
    }

    fn search_table(&mut self, buckets: &KeyMap<Bucket>, keys: usize, width: usize) -> Matches {
        let (mut counts, mut columns) = (Column::default(), vec![Column::default(); width]);
        let (mut probes, mut key) = (Vec::new(), Vec::new());
        while probes.len() < BATCH_ROWS && self.next_row < self.batch.len() {
            key.clear();
            packed::pack_row(&self.batch.columns[..keys], self.next_row, &mut key);
            let bytes = buckets.get(&key[..]).map_or(&[][..], |bucket| &bucket.bytes);
            let mut rest = &bytes[self.offset..];
            while probes.len() < BATCH_ROWS && !rest.is_empty() {
                interrupt::poll();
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

impl Bucket {
    /// `entry` is scratch space.
    #[inline]
    fn add(&mut self, values: &[Arc<Column>], row: usize, diff: Diff, entry: &mut Vec<u8>) {
        entry.clear();
        packed::pack(Datum::Word(diff), entry);
        packed::pack_row(values, row, entry);
        if self.bytes.capacity() - self.bytes.len() < entry.len() {
            interrupt::reserve(self.bytes.capacity().max(entry.len()));
        }
        self.bytes.extend_from_slice(entry);
        self.entries += 1;
    }

    fn unpack(&self, width: usize) -> Batch {
        let (mut counts, mut columns) = (Column::default(), vec![Column::default(); width]);
        let mut rest = &self.bytes[..];
        while !rest.is_empty() {
            rest = packed::unpack_row(packed::unpack(rest, &mut counts), &mut columns);
        }
        Batch::new(columns, counts.words().to_vec())
    }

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
