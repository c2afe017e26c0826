//! Changes to the shape of a table, under running views and subscriptions.
//!
//! Those read only the positions that they knew, and take the layout from each snapshot, so they
//! do not notice. Between a change and its undoing, the caller must let no commit write the table.

use std::sync::Arc;

use tidewell_data::{Batch, Datum, Result};
use tidewell_plan::ArrangementId;

use super::state::Kind;
use super::{Engine, Uniqueness, WriteError, Writes};
use crate::Cancel;
use crate::arrangement::Snapshot;

impl Engine {
    /// The newest stored rows of a table, as `writes` leave it.
    pub fn table_rows(
        &self,
        table: ArrangementId,
        writes: &mut Writes,
        cancel: &Cancel,
    ) -> Result<Batch> {
        self.pin_newest(&[table], writes, cancel)?.rows(table)
    }

    /// Gives a table, its indexes and the rows in `writes` a last column that holds `value`.
    pub fn widen(&self, table: ArrangementId, value: Datum<'_>, writes: &mut Writes) -> Result<()> {
        let _standstill = self.standstill(&[table])?;
        let state = self.0.state.lock().table(table)?;
        writes.check_again(&state).map_err(WriteError::into_conflict)?;
        let merged = writes.resolve_all(&state)?;
        writes.add(&state, merged).map_err(WriteError::into_conflict)?;
        writes.frozen.iter_mut().for_each(|frozen| frozen.widen(&state, value));
        for id in state.arrangements() {
            writes.overlays.entry(id).and_modify(|own| *own = own.widened(value));
            self.reshape(id, |rows| rows.widened(value));
        }
        Ok(())
    }

    /// Undoes [`Self::widen`].
    pub fn narrow(&self, table: ArrangementId) {
        let _committer = self.0.committer.lock();
        let Ok(state) = self.0.state.lock().table(table) else { return };
        state.arrangements().for_each(|id| self.reshape(id, Snapshot::narrowed));
    }

    /// Changes what a table or one of its indexes demands of later writes. Those that are buffered
    /// are checked again.
    pub fn set_uniqueness(&self, id: ArrangementId, wanted: Uniqueness) {
        let _committer = self.0.committer.lock();
        let mut state = self.0.state.lock();
        let (uniqueness, table) = match state.entries.get_mut(&id).map(|entry| &mut entry.kind) {
            Some(Kind::Table { uniqueness, .. }) => (uniqueness, id),
            Some(Kind::Index { uniqueness, table }) => (uniqueness, *table),
            _ => return,
        };
        *uniqueness = wanted;
        let time = state.tick();
        if let Some(Kind::Table { changed, .. }) =
            state.entries.get_mut(&table).map(|it| &mut it.kind)
        {
            *changed = time;
        }
    }

    /// The caller holds the committer's lock, so only compaction can change the version meanwhile.
    fn reshape(&self, id: ArrangementId, change: impl Fn(&Snapshot) -> Snapshot) {
        let before = self.0.state.lock().entries.get(&id).map(|entry| Arc::clone(&entry.version));
        let Some(before) = before else { return };
        let mut rows = change(&before.rows);
        self.shelve(&mut rows);
        let after = before.with_rows(rows);
        if let Some(entry) = self.0.state.lock().entries.get_mut(&id) {
            entry.version = after;
            entry.history.reshape(change);
        }
    }
}
