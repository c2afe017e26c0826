//! Arrangements: the rows of a table, view or index, sorted by a key and dealt to the workers.
//!
//! A [`Snapshot`] is the sum of a few immutable runs. A commit adds runs and makes a new snapshot,
//! so runs need no times: holding a snapshot is holding the relation at one time, and its memory
//! goes when the last holder lets go. Compaction merges runs, which cancels deleted rows.

mod cursor;
mod directory;
mod find;
mod lookup;
mod reshape;
mod run;
mod sample;
mod shelf;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tidewell_data::{Batch, Datum, Diff, Env, Error, Result};
use tidewell_plan::Layout;

pub(crate) use cursor::{Cursor, gallop};
pub(crate) use directory::PREFETCHED_KEYS;
pub(crate) use find::Hits;
pub(crate) use run::Run;
pub(crate) use shelf::Shelving;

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

    pub(crate) fn add(&mut self, change: &Self) {
        self.rows.runs.extend_from_slice(&change.rows.runs);
        self.errors.runs.extend_from_slice(&change.errors.runs);
    }

    /// Other rows beside the same errors.
    pub(crate) fn with_rows(&self, rows: Snapshot) -> Arc<Self> {
        Arc::new(Self { rows, errors: self.errors.clone() })
    }

    /// Takes back some changes.
    pub(crate) fn minus<'a>(&self, changes: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self {
            rows: self.rows.minus(changes.clone().map(|change| &change.rows)),
            errors: self.errors.minus(changes.map(|change| &change.errors)),
        }
    }

    /// The same rows, in one run for each shard.
    pub(crate) fn merged(&self) -> Self {
        let merged = |all: &Snapshot| {
            let runs = (0..all.shards).filter_map(|shard| all.shard(shard).merge()).collect();
            Snapshot { runs, ..Snapshot::empty(Arc::clone(&all.layout), all.shards) }
        };
        Self { rows: merged(&self.rows), errors: merged(&self.errors) }
    }

    pub(crate) fn compact(&mut self, class: RunClass) {
        self.rows.compact(class);
        self.errors.compact(class);
    }

    pub(crate) fn compact_all(&mut self) {
        self.rows.compact_all();
        self.errors.compact_all();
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

    /// The shard that has every row whose key starts with `first`.
    #[inline]
    fn shard_of(&self, first: Datum<'_>) -> usize {
        if self.shards == 1 { 0 } else { Batch::part_of([first].into_iter(), self.shards) }
    }

    /// The number of rows, counting copies.
    pub(crate) fn count(&self) -> Diff {
        self.runs.iter().fold(0, |sum, run| sum.saturating_add(run.net))
    }

    /// The number of stored entries, which a scan must visit.
    pub(crate) fn entries(&self) -> usize {
        self.runs.iter().map(|run| run.len()).sum()
    }

    pub(crate) fn has_retractions(&self) -> bool {
        self.runs.iter().any(|run| run.retractions > 0)
    }

    /// About how much memory its runs take.
    pub(crate) fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.bytes()).sum()
    }

    /// About how much more memory merging its runs takes. Shelved ones must be read first.
    pub(crate) fn bytes_to_merge(&self) -> usize {
        let shelved = self.runs.iter().filter(|run| run.shelf.is_some());
        self.bytes() + shelved.map(|run| 2 * run.plain_bytes()).sum::<usize>()
    }

    /// About how much memory its rows would take in a batch.
    pub(crate) fn plain_bytes(&self) -> usize {
        self.runs.iter().map(|run| run.plain_bytes()).sum()
    }

    /// The rows of each run, without their computed keys.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Batch> {
        self.runs.iter().map(|run| run.rows(self.layout.width()))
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
            shards[run.shard].append(run.rows(run.columns.len()));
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

    /// Like [`Self::scan`], but only for [`Cursor::next_batch`]. If no row can cancel another, it
    /// reads the runs in turn, so a row may come more than once.
    pub(crate) fn scan_unordered(&self) -> Cursor {
        let mut cursor = self.scan();
        cursor.merges = self.has_retractions();
        cursor
    }

    /// All the rows in one batch, with their first `width` columns.
    pub(crate) fn collect(&self, width: usize) -> Batch {
        if let [only] = &self.runs[..] {
            return only.rows(width);
        }
        let mut cursor = self.scan();
        cursor.fill_all();
        cursor.take(&(0..width).collect::<Vec<_>>())
    }

    /// Makes the merges among `class` that are due.
    pub(crate) fn compact(&mut self, class: RunClass) {
        while let Some(due) = self.due(class) {
            let merged = due.merge();
            self.replace(&due, merged);
        }
    }

    /// For rows that the compactor does not see.
    pub(crate) fn compact_all(&mut self) {
        self.compact(RunClass::Short);
        self.compact(RunClass::Long);
    }

    /// Some runs of one shard that ought to become one: a run, and all the shorter ones once they
    /// are together as long, or could cancel a quarter of it. So there are O(log n) runs, a row is
    /// merged O(log n) times, and deleted rows take a bounded share of memory.
    pub(crate) fn due(&self, class: RunClass) -> Option<Self> {
        if self.runs.len() < 2 {
            return None;
        }
        let mut runs: Vec<&Arc<Run>> = self.runs.iter().filter(|run| class.has(run)).collect();
        runs.sort_unstable_by_key(|run| (run.shard, run.len()));
        runs.chunk_by(|a, b| a.shard == b.shard).find_map(|runs| {
            let (mut shorter, mut retractions, mut due) = (0, 0, 0);
            for (at, run) in runs.iter().enumerate() {
                let cancelling = retractions + run.retractions.min(shorter);
                if shorter >= run.len() || 4 * cancelling >= run.len() {
                    due = at + 1;
                }
                shorter += run.len();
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
        let mut cursor = self.scan();
        cursor.fill_all();
        let (columns, diffs) = cursor.take_lazily(0..self.layout.stored_width());
        Run::sorted(columns, diffs, &self.layout, self.runs.first()?.shard)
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
        (run.len() <= SHORT_RUN) == matches!(self, Self::Short)
    }
}
