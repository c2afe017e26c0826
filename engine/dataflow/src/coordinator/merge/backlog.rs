//! Commits of operands alone, which are resolved many at a time.
//!
//! Such a commit cannot fail, so it only joins its table's queue. To *settle* a table is to resolve
//! its whole queue as one change, in which a hot key is sought and rewritten once. If a view or a
//! subscriber watches the table, the commit waits for that. Otherwise only a read or another
//! kind of write could tell, and each of those settles the table first.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::MutexGuard;
use tidewell_data::{Batch, Result};
use tidewell_plan::ArrangementId;

use super::Operands;
use crate::coordinator::read::Hold;
use crate::coordinator::state::{Entry, Kind, State};
use crate::coordinator::{Engine, Writes};

/// A queue is settled at either size. They bound its memory, and what a read may have to wait for.
const MOST_ROWS: usize = 1 << 17;
const MOST_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Backlog {
    queues: BTreeMap<ArrangementId, Queue>,
    queues_made: u64,
    /// The tables whose queues the committer has taken, and not yet applied.
    settling: Vec<ArrangementId>,
}

struct Queue {
    number: u64,
    operands: Operands,
    rows: usize,
    bytes: usize,
}

/// The committer's lock, and with it no queue grows either.
pub(crate) struct Standstill<'a> {
    closed: &'a AtomicBool,
    _committer: MutexGuard<'a, ()>,
}

impl Engine {
    /// Commits `writes` through a queue if that suits them, and then gives the views to wait for.
    pub(in crate::coordinator) fn enqueue(&self, writes: &mut Writes) -> Result<Option<Vec<Hold>>> {
        let (Some((&id, own)), 1, true) =
            (writes.operands.first_key_value(), writes.operands.len(), writes.overlays.is_empty())
        else {
            return Ok(None);
        };
        let rows: usize = own.batches.iter().map(Batch::len).sum();
        let bytes: usize = own.batches.iter().map(size).sum();
        let mut state = self.0.state.lock();
        if self.0.backlog_closed.load(Ordering::SeqCst) {
            drop(state);
            let _committer = self.0.committer.lock();
            state = self.0.state.lock();
        }
        if !state.table(id).is_ok_and(|table| table.takes_any_row()) {
            return Ok(None);
        }
        let Some(mut own) = writes.operands.remove(&id) else { return Ok(None) };
        let (is_watched, backlog) = (state.is_watched(id), &mut state.backlog);
        let batches = std::mem::take(&mut own.batches);
        let queue = backlog.queues.entry(id).or_insert_with(|| {
            backlog.queues_made += 1;
            let operands = Operands { preview: None, ..own };
            Queue { number: backlog.queues_made, operands, rows: 0, bytes: 0 }
        });
        queue.operands.batches.extend(batches);
        queue.rows += rows;
        queue.bytes += bytes;
        if !is_watched && queue.rows < MOST_ROWS && queue.bytes < MOST_BYTES {
            return Ok(Some(Vec::new()));
        }
        let number = queue.number;
        drop(state);
        let _committer = self.0.committer.lock();
        // Whoever had the lock before may have settled this queue.
        let waits = self.0.state.lock().backlog.queues.get(&id).is_some_and(|q| q.number == number);
        if waits { self.settle(&[id]).map(Some) } else { Ok(Some(Vec::new())) }
    }

    /// The state, in which the tables and indexes among `ids` show every acknowledged commit.
    pub(in crate::coordinator) fn settled(
        &self,
        ids: &[ArrangementId],
    ) -> Result<MutexGuard<'_, State>> {
        let state = self.0.state.lock();
        if !ids.iter().any(|&id| state.is_behind(id)) {
            return Ok(state);
        }
        drop(state);
        let _standstill = self.standstill(ids)?;
        Ok(self.0.state.lock())
    }

    /// Keeps out all commits, and settles the tables that `ids` are or index.
    pub(in crate::coordinator) fn standstill(
        &self,
        ids: &[ArrangementId],
    ) -> Result<Standstill<'_>> {
        let standstill =
            Standstill { closed: &self.0.backlog_closed, _committer: self.0.committer.lock() };
        standstill.closed.store(true, Ordering::SeqCst);
        self.settle(ids)?;
        Ok(standstill)
    }

    /// The caller holds the committer's lock. Returns the views that a writer should wait for.
    pub(in crate::coordinator) fn settle(&self, ids: &[ArrangementId]) -> Result<Vec<Hold>> {
        let mut state = self.0.state.lock();
        let mut taken = Vec::new();
        for &id in ids {
            let id = state.table_of(id);
            if let Some(queue) = state.backlog.queues.remove(&id)
                && let Ok(table) = state.table(id)
            {
                state.backlog.settling.push(id);
                taken.push((table, queue.operands));
            }
        }
        drop(state);
        if taken.is_empty() {
            return Ok(Vec::new());
        }
        let mut changes = Vec::new();
        for (table, Operands { merging, batches, .. }) in taken {
            let rows = merging.resolve(&batches, &table.rows_with([]))?;
            if !rows.is_empty() {
                changes.extend(table.arrange(rows)?);
            }
        }
        let mut state = self.0.state.lock();
        state.backlog.settling.clear();
        Ok(state.apply(changes, &[]))
    }
}

impl Backlog {
    /// For a table that has been dropped.
    pub(in crate::coordinator) fn forget(&mut self, table: ArrangementId) {
        self.queues.remove(&table);
    }
}

impl Drop for Standstill<'_> {
    fn drop(&mut self) {
        self.closed.store(false, Ordering::SeqCst);
    }
}

impl State {
    fn table_of(&self, id: ArrangementId) -> ArrangementId {
        match self.entries.get(&id) {
            Some(Entry { kind: Kind::Index { table, .. }, .. }) => *table,
            _ => id,
        }
    }

    fn is_behind(&self, id: ArrangementId) -> bool {
        let (table, Backlog { queues, settling, .. }) = (self.table_of(id), &self.backlog);
        (queues.contains_key(&table) || settling.contains(&table)) && !self.is_watched(table)
    }

    fn is_watched(&self, table: ArrangementId) -> bool {
        let Some(Entry { kind: Kind::Table { indexes, .. }, .. }) = self.entries.get(&table) else {
            return false;
        };
        let mut entries = indexes.iter().chain([&table]).filter_map(|id| self.entries.get(id));
        entries.any(|entry| !entry.readers.is_empty() || !entry.subscribers.is_empty())
    }
}

/// About how much memory the rows take.
fn size(rows: &Batch) -> usize {
    let bytes = rows.columns.iter().map(|column| column.byte_count());
    (rows.width() + 1) * rows.len() * size_of::<i64>() + bytes.sum::<usize>()
}
