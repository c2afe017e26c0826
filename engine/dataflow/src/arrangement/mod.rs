//! Arrangements: the rows of a table, view or index, sorted by a key and dealt to the workers.
//!
//! A [`Snapshot`] is the sum of a few immutable runs. A commit adds runs and makes a new snapshot,
//! so runs need no times: holding a snapshot is holding the relation at one time, and its memory
//! goes when the last holder lets go. Compaction merges runs, which cancels deleted rows.

mod cursor;
mod directory;
mod lookup;
mod reshape;

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Column, Diff, Env, Error, Result, sort};
use tidewell_plan::Layout;

pub(crate) use cursor::{Cursor, gallop};
use directory::Directory;
pub(crate) use directory::PREFETCHED_KEYS;

use crate::errors;

/// Runs up to this many rows are merged as they arrive, and longer ones in the background.
const SHORT_RUN: usize = 1024;

/// A relation at one time, or a change to it: its rows, and the errors beside them.
#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) rows: Snapshot,
    pub(crate) errors: Snapshot,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) layout: Arc<Layout>,
    pub(crate) shards: usize,
    runs: Vec<Arc<Run>>,
}

/// Rows of one shard in the layout's order, distinct, with non-zero counts. Never empty.
pub(crate) struct Run {
    pub(crate) rows: Batch,
    shard: usize,
    net: Diff,
    retractions: usize,
    directory: Option<Directory>,
}

impl Version {
    pub(crate) fn empty(layout: Arc<Layout>, shards: usize) -> Self {
        Self::of(Snapshot::empty(layout, shards))
    }

    pub(crate) fn of(rows: Snapshot) -> Self {
        Self { errors: Snapshot::empty(Arc::clone(&errors::LAYOUT), rows.shards), rows }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.runs.is_empty() && self.errors.runs.is_empty()
    }

    pub(crate) fn plus(&self, change: &Self) -> Self {
        Self { rows: self.rows.plus(&change.rows), errors: self.errors.plus(&change.errors) }
    }

    pub(crate) fn compact(&mut self, class: RunClass) {
        self.rows.compact(class);
        self.errors.compact(class);
    }

    /// The error, if any, that a read of this version of the view `name` gives.
    pub(crate) fn error(&self, name: &str) -> Option<Error> {
        if self.errors.runs.is_empty() {
            return None;
        }
        let mut cursor = self.errors.scan();
        cursor.fill(1);
        let first = cursor.take(errors::LAYOUT.order());
        (!first.is_empty()).then(|| errors::report(&first, name))
    }
}

impl Snapshot {
    pub(crate) fn empty(layout: Arc<Layout>, shards: usize) -> Self {
        Self { layout, shards, runs: Vec::new() }
    }

    /// Arranges rows of a relation, computing their keys.
    pub(crate) fn arrange(layout: &Arc<Layout>, shards: usize, mut rows: Batch) -> Result<Self> {
        for part in layout.computed() {
            rows.columns.push(part.try_evaluate(&rows, &Env::default())?);
        }
        let mut snapshot = Self::empty(Arc::clone(layout), shards);
        for (shard, rows) in rows.partition(layout.route(), shards).into_iter().enumerate() {
            snapshot.runs.extend(Run::sort(rows, layout, shard));
        }
        Ok(snapshot)
    }

    /// The number of rows, counting copies.
    pub(crate) fn count(&self) -> Diff {
        self.runs.iter().fold(0, |sum, run| sum.saturating_add(run.net))
    }

    /// The number of stored entries, which a scan must visit.
    pub(crate) fn entries(&self) -> usize {
        self.runs.iter().map(|run| run.rows.len()).sum()
    }

    pub(crate) fn has_retractions(&self) -> bool {
        self.runs.iter().any(|run| run.retractions > 0)
    }

    /// About how much memory its runs take.
    pub(crate) fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.rows.bytes()).sum()
    }

    /// The rows of each run, without their computed keys.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Batch> {
        let columns: Vec<usize> = (0..self.layout.width()).collect();
        self.runs.iter().map(move |run| run.rows.clone().project(&columns))
    }

    pub(crate) fn runs(&self) -> &[Arc<Run>] {
        &self.runs
    }

    pub(crate) fn is_only_run_of_shard(&self, run: &Run) -> bool {
        self.runs.iter().filter(|other| other.shard == run.shard).count() == 1
    }

    pub(crate) fn extend(&mut self, runs: impl IntoIterator<Item = Arc<Run>>) {
        self.runs.extend(runs);
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        let runs = [&self.runs[..], &other.runs].concat();
        Self { layout: Arc::clone(&self.layout), shards: self.shards, runs }
    }

    /// Takes back some changes, with one run for each shard however many they are.
    pub(crate) fn minus<'a>(&self, changes: impl Iterator<Item = &'a Self>) -> Self {
        let mut shards = vec![Batch::default(); self.shards];
        for run in changes.flat_map(Self::runs) {
            shards[run.shard].append(run.rows.clone());
        }
        let undo = |(shard, rows): (usize, Batch)| Run::sort(rows.negate(), &self.layout, shard);
        let mut rest = self.clone();
        rest.extend(shards.into_iter().enumerate().filter_map(undo));
        rest
    }

    pub(crate) fn shard(&self, shard: usize) -> Self {
        let runs = self.runs.iter().filter(|run| run.shard == shard).cloned().collect();
        Self { layout: Arc::clone(&self.layout), shards: self.shards, runs }
    }

    /// A cursor with no rows open, for seeking.
    pub(crate) fn cursor(&self) -> Cursor {
        Cursor::new(self.clone())
    }

    /// A cursor over all the rows, in order.
    pub(crate) fn scan(&self) -> Cursor {
        let mut cursor = self.cursor();
        cursor.open_all();
        cursor
    }

    /// All the rows in one batch, with their first `width` columns.
    pub(crate) fn collect(&self, width: usize) -> Batch {
        let columns: Vec<usize> = (0..width).collect();
        if let [only] = &self.runs[..] {
            return only.rows.slice(0..only.rows.len(), &columns);
        }
        let (mut cursor, most) = (self.scan(), self.entries());
        if most <= BATCH_ROWS {
            return cursor.next_batch(&columns).unwrap_or_else(|| Batch::empty(width));
        }
        // Growing by steps would copy the rows again, and leave as much memory behind.
        let (mut values, mut diffs) = (Vec::new(), Vec::with_capacity(most));
        values.resize_with(width, || Column::with_capacity(most));
        while let Some(batch) = cursor.next_batch(&columns) {
            for (all, some) in values.iter_mut().zip(&batch.columns) {
                all.extend_from(some, 0..some.len());
            }
            diffs.extend(batch.diffs);
        }
        Batch::new(values, diffs)
    }

    /// Makes the merges among `class` that are due.
    pub(crate) fn compact(&mut self, class: RunClass) {
        while let Some(due) = self.due(class) {
            let merged = due.merge();
            self.replace(&due, merged);
        }
    }

    /// Some runs of one shard that ought to become one: a run, and all the shorter ones once they
    /// are together as long, or could cancel a quarter of it. So there are O(log n) runs, a row is
    /// merged O(log n) times, and deleted rows take a bounded share of memory.
    pub(crate) fn due(&self, class: RunClass) -> Option<Self> {
        if self.runs.len() < 2 {
            return None;
        }
        let mut runs: Vec<&Arc<Run>> = self.runs.iter().filter(|run| class.has(run)).collect();
        runs.sort_unstable_by_key(|run| (run.shard, run.rows.len()));
        runs.chunk_by(|a, b| a.shard == b.shard).find_map(|runs| {
            let (mut shorter, mut retractions, mut due) = (0, 0, 0);
            for (at, run) in runs.iter().enumerate() {
                let cancelling = retractions + run.retractions.min(shorter);
                if shorter >= run.rows.len() || 4 * cancelling >= run.rows.len() {
                    due = at + 1;
                }
                shorter += run.rows.len();
                retractions += run.retractions;
            }
            (due > 0).then(|| Self {
                layout: Arc::clone(&self.layout),
                shards: self.shards,
                runs: runs[..due].iter().copied().cloned().collect(),
            })
        })
    }

    /// Sums runs of one shard.
    pub(crate) fn merge(&self) -> Option<Arc<Run>> {
        let rows = self.collect(self.layout.stored_width());
        Run::sorted(rows, &self.layout, self.runs.first()?.shard)
    }

    /// Puts `merged` in the place of its `parts`, unless some of them have gone meanwhile.
    pub(crate) fn replace(&mut self, parts: &Self, merged: Option<Arc<Run>>) {
        let is_part = |run: &Arc<Run>| parts.runs.iter().any(|part| Arc::ptr_eq(part, run));
        if self.runs.iter().filter(|run| is_part(run)).count() == parts.runs.len() {
            self.runs.retain(|run| !is_part(run));
            self.runs.extend(merged);
        }
    }
}

/// Short and long runs are merged apart, so that two mergers never want the same run.
#[derive(Clone, Copy)]
pub(crate) enum RunClass {
    Short,
    Long,
}

impl RunClass {
    fn has(self, run: &Run) -> bool {
        (run.rows.len() <= SHORT_RUN) == matches!(self, Self::Short)
    }
}

impl Run {
    pub(crate) fn sort(rows: Batch, layout: &Layout, shard: usize) -> Option<Arc<Self>> {
        if rows.is_empty() {
            return None;
        }
        Self::sorted(rows.consolidate(layout.order()), layout, shard)
    }

    /// Whether it only adds rows, each once, and no two agree in the leading columns `key`.
    pub(crate) fn adds_distinct(&self, key: &[usize]) -> bool {
        self.retractions == 0
            && self.net == self.rows.len() as Diff
            && sort::worst_step(&self.rows, key).is_lt()
    }

    fn sorted(mut rows: Batch, layout: &Layout, shard: usize) -> Option<Arc<Self>> {
        if rows.len() > BATCH_ROWS {
            rows.diffs.shrink_to_fit();
            rows.columns.iter_mut().filter_map(Arc::get_mut).for_each(|c| c.shrink_to_fit());
        }
        let net = rows.diffs.iter().fold(0, |sum: Diff, &diff| sum.saturating_add(diff));
        let retractions = rows.diffs.iter().filter(|&&diff| diff < 0).count();
        let directory = layout.order().first().and_then(|&at| Directory::new(&rows.columns[at]));
        (!rows.is_empty()).then(|| Arc::new(Self { rows, shard, net, retractions, directory }))
    }
}
