//! Commits of operands alone, which are resolved many at a time.
//!
//! Such a commit cannot fail, and if nothing watches its table, only a read or another kind of
//! write could tell when it is resolved. So it joins the table's queue, and each of those first
//! *settles* the table: resolves the whole queue as one change, in which a hot key is sought and
//! rewritten once. Whatever starts to watch a table does so during a standstill.

use std::collections::BTreeMap;

use parking_lot::MutexGuard;
use tidewell_data::{Batch, Result};
use tidewell_plan::ArrangementId;

use super::Operands;
use crate::arrangement::Version;
use crate::coordinator::state::{Entry, Kind, State};
use crate::coordinator::{Engine, Time, Writes};

/// A queue is settled at either size. They bound its memory, and what a read may have to wait for.
const MOST_ROWS: usize = 1 << 17;
const MOST_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Backlog {
    queues: BTreeMap<ArrangementId, Queue>,
    /// The tables whose queues have been taken, and not yet applied.
    settling: Vec<ArrangementId>,
}

struct Queue {
    operands: Operands,
    /// That of its last commit.
    time: Time,
    rows: usize,
    bytes: usize,
}

impl Engine {
    /// Takes all there is in `writes`, if it can join a queue.
    pub(in crate::coordinator) fn take_queueable(
        &self,
        writes: &mut Writes,
    ) -> Option<(ArrangementId, Operands)> {
        let (&id, _) = writes.operands.first_key_value()?;
        if writes.operands.len() > 1 || !writes.overlays.is_empty() {
            return None;
        }
        let state = self.0.state.lock();
        let suits = !state.is_watched(id) && state.table(id).is_ok_and(|it| it.takes_any_row());
        suits.then(|| writes.operands.remove_entry(&id))?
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

    /// The caller holds the committer's lock.
    pub(in crate::coordinator) fn settle(&self, ids: &[ArrangementId]) -> Result<()> {
        for &id in ids {
            let mut state = self.0.state.lock();
            let id = state.table_of(id);
            let Some(queue) = state.backlog.queues.remove(&id) else { continue };
            let Ok(table) = state.table(id) else { continue };
            state.backlog.settling.push(id);
            drop(state);
            let Operands { merging, batches, .. } = &queue.operands;
            let rows = merging.resolve(batches, &table.rows_with([]));
            let changes = rows.and_then(|rows| table.arrange(rows));
            let mut state = self.0.state.lock();
            state.backlog.settling.clear();
            match changes {
                Ok(changes) => {
                    let changes = changes.into_iter().map(|(id, rows)| (id, Version::of(rows)));
                    state.apply(queue.time, changes.collect(), &[], &[]);
                }
                Err(error) => {
                    // No read may go on without these commits.
                    state.backlog.queues.insert(id, queue);
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}

impl Backlog {
    /// Returns whether the queue is full.
    pub(in crate::coordinator) fn enqueue(
        &mut self,
        table: ArrangementId,
        time: Time,
        mut own: Operands,
    ) -> bool {
        let batches = std::mem::take(&mut own.batches);
        let operands = Operands { preview: None, ..own };
        let queue = self.queues.entry(table).or_insert(Queue { operands, time, rows: 0, bytes: 0 });
        queue.time = time;
        queue.rows += batches.iter().map(Batch::len).sum::<usize>();
        queue.bytes += batches.iter().map(Batch::bytes).sum::<usize>();
        queue.operands.batches.extend(batches);
        queue.rows >= MOST_ROWS || queue.bytes >= MOST_BYTES
    }

    /// For a table that has been dropped.
    pub(in crate::coordinator) fn forget(&mut self, table: ArrangementId) {
        self.queues.remove(&table);
    }
}

impl State {
    fn is_behind(&self, id: ArrangementId) -> bool {
        let table = self.table_of(id);
        self.backlog.queues.contains_key(&table) || self.backlog.settling.contains(&table)
    }

    fn is_watched(&self, table: ArrangementId) -> bool {
        let Some(Entry { kind: Kind::Table { indexes, .. }, .. }) = self.entries.get(&table) else {
            return false;
        };
        let mut entries = indexes.iter().chain([&table]).filter_map(|id| self.entries.get(id));
        entries.any(Entry::is_followed)
    }
}
