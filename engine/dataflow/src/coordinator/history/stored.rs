//! Tables as the store has them: out to a checkpoint, and back in at start.

use std::collections::VecDeque;
use std::sync::Arc;

use tidewell_data::{Batch, Result};
use tidewell_plan::ArrangementId;
use tidewell_store::{Effect, Part};

use super::{Bookmark, Change, History, rewind};
use crate::arrangement::{Snapshot, Version};
use crate::coordinator::state::dropped;
use crate::coordinator::{Engine, Merging, Time};

/// How many bytes of rows are sorted at once, which bounds the memory that loading adds.
const LOAD_BYTES: usize = 256 << 20;

/// A table and the history that it keeps, at one moment.
pub struct TableImage {
    now: Arc<Version>,
    since: Time,
    shrunk: Time,
    changes: VecDeque<Change>,
}

impl Engine {
    /// Calls `cut` between two commits. It names some tables, which are taken as they stand then.
    pub fn images<T>(
        &self,
        cut: impl FnOnce() -> Result<(T, Vec<ArrangementId>)>,
    ) -> Result<(T, Vec<TableImage>)> {
        let _standstill = self.standstill(&[])?;
        let (outcome, tables) = cut()?;
        self.settle(&tables)?;
        let state = self.0.state.lock();
        let image = |id| {
            let entry = state.entries.get(id).ok_or_else(dropped)?;
            let History { since, shrunk, changes, .. } = &entry.history;
            let (now, changes) = (Arc::clone(&entry.version), changes.clone());
            Ok(TableImage { now, since: *since, shrunk: *shrunk, changes })
        };
        Ok((outcome, tables.iter().map(image).collect::<Result<_>>()?))
    }

    /// About how many bytes the tables' rows take as batches, and how many past commits they keep.
    pub fn weigh(&self, tables: &[ArrangementId]) -> (usize, usize) {
        let state = self.0.state.lock();
        let entries = tables.iter().filter_map(|id| state.entries.get(id));
        entries.fold((0, 0), |(bytes, commits), entry| {
            let History { changes, bytes: past, .. } = &entry.history;
            (bytes + entry.version.rows.plain_bytes() + past, commits + changes.len())
        })
    }

    /// Fills a new table that has no index yet. The parts after `since` become its history.
    pub fn load(
        &self,
        id: ArrangementId,
        parts: impl Iterator<Item = Result<Part>>,
        since: Time,
        merging: &Merging,
    ) -> Result<Bookmark> {
        let mut rows = self.0.state.lock().entry(id)?.version.rows.clone();
        let (mut history, bookmark) = (History::starting(since), Bookmark::new(since));
        history.bookmarks.push(Arc::downgrade(&bookmark.0));
        let mut parts = parts.peekable();
        while let Some(Part { time, effect, rows: mut change }) = parts.next().transpose()? {
            let (time, merges) = (Time(time), effect == Effect::Merge);
            let mut shrinks = effect == Effect::Shrink;
            let belongs = |next: &Part, so_far: &Batch| {
                (next.effect == Effect::Merge) == merges
                    && Time(next.time) <= time.max(since)
                    && (time > since || so_far.bytes() < LOAD_BYTES)
            };
            while let Some(Ok(next)) =
                parts.next_if(|it| it.as_ref().is_ok_and(|it| belongs(it, &change)))
            {
                shrinks |= next.effect == Effect::Shrink;
                change.append(next.rows);
            }
            if merges {
                change = merging.resolve(&[change], &rows)?;
            }
            let change = Snapshot::arrange(&rows.layout, rows.shards, change)?;
            rows = rows.plus(&change);
            rows.compact_all();
            self.shelve(&mut rows);
            if time > since {
                history.shrunk = if shrinks { time } else { history.shrunk };
                history.push((time, Some(Arc::new(Version::of(change)))));
            }
        }
        let mut state = self.0.state.lock();
        let entry = state.entries.get_mut(&id).ok_or_else(dropped)?;
        (entry.version, entry.history) = (Arc::new(Version::of(rows)), history);
        Ok(bookmark)
    }
}

impl TableImage {
    /// The time of the first parts. The table cannot be read at an earlier one.
    pub fn since(&self) -> Time {
        self.since
    }

    /// Its rows at the earliest time held, and then each change, with their first `width` columns.
    pub fn parts(self, width: usize) -> impl Iterator<Item = Part> {
        let Self { now, since, shrunk, changes } = self;
        let start = rewind(&now, &changes).rows;
        let later = changes.into_iter().filter_map(|(time, it)| Some((time, it?.rows.clone())));
        [(since, start)].into_iter().chain(later).flat_map(move |(time, rows)| {
            let effect = if time == shrunk { Effect::Shrink } else { Effect::Grow };
            let columns: Vec<_> = (0..width).collect();
            (0..rows.shards).flat_map(move |shard| {
                let (mut cursor, columns) = (rows.shard(shard).scan(), columns.clone());
                let batches = std::iter::from_fn(move || cursor.next_batch(&columns));
                batches.map(move |rows| Part { time: time.0, effect, rows })
            })
        })
    }
}
