//! Writes: a transaction's buffer.
//!
//! The buffer is a few runs for each arrangement of each table, so reads overlay it and the commit
//! appends it. The caller's locks keep the checks true. Even so, the commit makes them again if
//! another has changed the table meanwhile, so that no mistake can reach the stored rows.

use std::collections::BTreeMap;

use tidewell_data::{Batch, Error, Result, SqlState, Value};
use tidewell_plan::ArrangementId;

use super::fault::Faults;
use super::merge::Operands;
use super::table::TableState;
use super::{Engine, Frozen, Time};
use crate::arrangement::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniqueness {
    /// No two rows may share a key that has no NULL.
    Unique,
    Repeats,
    /// It was unique. A table's key then no longer finds one row, as a row id does.
    Lifted,
}

impl Uniqueness {
    pub fn of(is_unique: bool) -> Self {
        if is_unique { Self::Unique } else { Self::Repeats }
    }
}

#[derive(Debug)]
pub enum WriteError {
    /// Two rows would share a key of the arrangement. `row` is one of them.
    Duplicate {
        arrangement: ArrangementId,
        row: Vec<Value>,
    },
    Failed(Error),
}

/// The uncommitted changes of a transaction. Dropping it rolls them back.
#[derive(Clone, Default)]
pub struct Writes {
    /// For each table written, its last commit when the changes were last checked in full.
    pub(super) checked: BTreeMap<ArrangementId, Time>,
    pub(super) overlays: BTreeMap<ArrangementId, Snapshot>,
    pub(super) operands: BTreeMap<ArrangementId, Operands>,
    pub(super) frozen: Option<Frozen>,
    pub(super) faults: Faults,
    /// The views that it replaces, and those that are to take their places.
    pub(super) successors: BTreeMap<ArrangementId, ArrangementId>,
}

impl Engine {
    /// Adds one statement's changes to `writes`, all of them or none. Rows have every stored column.
    pub fn stage(
        &self,
        writes: &mut Writes,
        table: ArrangementId,
        rows: Batch,
    ) -> Result<(), WriteError> {
        if rows.is_empty() {
            return Ok(());
        }
        let table = self.0.state.lock().table(table)?;
        writes.catch_up(&table)?;
        table.check_width(rows.width())?;
        let mut changes = writes.resolve_under(&table, &rows)?;
        changes.append(rows);
        writes.add(&table, changes)
    }
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.checked.is_empty() && self.faults.is_empty()
    }

    pub fn tables(&self) -> impl Iterator<Item = ArrangementId> {
        self.checked.keys().copied()
    }

    pub(super) fn overlay(&self, id: ArrangementId) -> Option<&Snapshot> {
        self.overlays.get(&id)
    }

    /// Checks a change of the table, and buffers it.
    pub(super) fn add(&mut self, table: &TableState, rows: Batch) -> Result<(), WriteError> {
        if rows.is_empty() {
            return Ok(());
        }
        let changes = table.arrange(rows)?;
        for (part, (id, change)) in table.parts.iter().zip(&changes) {
            table.check(part, self.overlay(*id), change)?;
        }
        let checked = self.checked.entry(table.id()).or_insert(table.changed);
        if !self.overlays.contains_key(&table.id()) {
            *checked = table.changed;
        }
        overlay_with(&mut self.overlays, changes);
        Ok(())
    }

    /// Makes the overlays of the indexes that are new, and else leaves the checks to the commit.
    pub(super) fn catch_up(&mut self, table: &TableState) -> Result<(), WriteError> {
        let Some(own) = self.overlay(table.id()) else { return Ok(()) };
        table.check_width(own.layout.width())?;
        let is_whole = table.arrangements().all(|id| self.overlays.contains_key(&id));
        if is_whole { Ok(()) } else { self.check_again(table) }
    }

    /// Catches up with the commits and the indexes that others have made since the last check.
    pub(super) fn check_again(&mut self, table: &TableState) -> Result<(), WriteError> {
        let Some(&checked) = self.checked.get(&table.id()) else { return Ok(()) };
        self.overlay(table.id()).map_or(Ok(()), |own| table.check_width(own.layout.width()))?;
        for part in &table.parts {
            match (self.overlay(part.id), self.overlay(table.id())) {
                (Some(_), _) if checked == table.changed => {}
                (Some(own), _) => table.check(part, None, own)?,
                (None, Some(own)) => {
                    let layout = &part.version.rows.layout;
                    let own = Snapshot::arrange(layout, own.shards, own.collect(layout.width()))?;
                    table.check(part, None, &own)?;
                    self.overlays.insert(part.id, own);
                }
                (None, None) => {}
            }
        }
        self.checked.insert(table.id(), table.changed);
        Ok(())
    }
}

impl WriteError {
    /// For a read, which cannot name the constraint that another commit has made it break.
    pub(super) fn into_conflict(self) -> Error {
        match self {
            Self::Duplicate { .. } => conflict(),
            Self::Failed(error) => error,
        }
    }
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Adds a change to the overlay of each arrangement.
pub(super) fn overlay_with(
    overlays: &mut BTreeMap<ArrangementId, Snapshot>,
    changes: Vec<(ArrangementId, Snapshot)>,
) {
    for (id, change) in changes {
        let mut overlay = overlays.remove(&id).into_iter().fold(change, |new, old| old.plus(&new));
        overlay.compact_all();
        overlays.insert(id, overlay);
    }
}

/// Another transaction has changed what this one was about to.
pub fn conflict() -> Error {
    Error::new(
        SqlState::SERIALIZATION_FAILURE,
        "could not serialize access due to concurrent update",
    )
    .with_hint("Run the transaction again.")
}
