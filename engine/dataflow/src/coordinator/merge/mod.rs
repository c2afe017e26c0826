//! Writes to `MERGE` tables.
//!
//! An inserted row is an *operand*. It says nothing of the row that it will meet, so no commit can
//! put it out of date. To *resolve* operands is to turn them into a change of the stored rows,
//! which the committer does. A transaction's operands come after its other changes of the table.

mod backlog;
mod resolve;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use tidewell_data::packed::{Packed, pack_row};
use tidewell_data::{Batch, Result};
use tidewell_plan::ArrangementId;

pub(super) use backlog::Backlog;
pub use resolve::Merging;

use super::table::TableState;
use super::write::overlay_with;
use super::{Time, Writes};
use crate::arrangement::Snapshot;

/// Rows that wait to be merged into one table.
#[derive(Clone)]
pub(super) struct Operands {
    merging: Merging,
    pub(super) batches: Vec<Batch>,
    preview: Option<Preview>,
}

/// What the first `batches` of a transaction's operands do to a table and its indexes, for its
/// reads. It holds until the table changes.
#[derive(Clone)]
struct Preview {
    changed: Time,
    batches: usize,
    overlays: BTreeMap<ArrangementId, Snapshot>,
}

impl Writes {
    /// Adds rows that merge with those that have their keys. They have every stored column.
    pub fn merge(&mut self, table: ArrangementId, merging: Merging, rows: Batch) {
        if !rows.is_empty() {
            self.checked.entry(table).or_insert(Time(0));
            let empty = Operands { merging, batches: Vec::new(), preview: None };
            self.operands.entry(table).or_insert(empty).batches.push(rows);
        }
    }

    /// The tables that have operands.
    pub fn merged_tables(&self) -> impl Iterator<Item = ArrangementId> {
        self.operands.keys().copied()
    }

    pub fn operands(&self, table: ArrangementId) -> &[Batch] {
        self.operands.get(&table).map_or(&[], |operands| &operands.batches)
    }

    /// What the operands add to an arrangement, as [`Self::update_preview`] has left it.
    pub(super) fn preview(&self, id: ArrangementId) -> Option<&Snapshot> {
        self.operands.values().find_map(|it| it.preview.as_ref()?.overlays.get(&id))
    }

    pub(super) fn update_preview(&mut self, table: &TableState) -> Result<()> {
        let Some(operands) = self.operands.get_mut(&table.id()) else { return Ok(()) };
        let holds = |preview: &Preview| {
            preview.changed == table.changed
                && table.arrangements().all(|id| preview.overlays.contains_key(&id))
        };
        let (done, mut overlays) = match operands.preview.take().filter(holds) {
            Some(preview) => (preview.batches, preview.overlays),
            None => Default::default(),
        };
        let current = table.rows_with([&self.overlays, &overlays]);
        let changes = operands.merging.resolve(&operands.batches[done..], &current)?;
        overlay_with(&mut overlays, table.arrange(changes)?);
        let batches = operands.batches.len();
        operands.preview = Some(Preview { changed: table.changed, batches, overlays });
        Ok(())
    }

    /// Takes out the table's operands, and gives the change that they make now.
    pub(super) fn resolve_all(&mut self, table: &TableState) -> Result<Batch> {
        let Some(operands) = self.operands.remove(&table.id()) else { return Ok(Batch::default()) };
        operands.merging.resolve(&operands.batches, &table.rows_with([&self.overlays]))
    }

    /// The same for the operands that share a key with `changes`, which were made by a statement
    /// that saw them merged. The others stay free of conflict.
    pub(super) fn resolve_under(&mut self, table: &TableState, changes: &Batch) -> Result<Batch> {
        let Some(operands) = self.operands.get_mut(&table.id()) else {
            return Ok(Batch::default());
        };
        let current = table.rows_with([&self.overlays]);
        let packed = |keys: &[Arc<_>], row| {
            let mut key = Vec::new();
            pack_row(keys, row, &mut key);
            Packed::from_vec(key)
        };
        let keys = current.layout.keys(changes)?;
        let touched: HashSet<_> = (0..keys.len()).map(|row| packed(&keys.columns, row)).collect();
        let all = Batch::concat(changes.width(), operands.batches.drain(..));
        let keys = current.layout.keys(&all)?;
        let (under, apart): (Vec<u32>, Vec<u32>) = (0..all.len() as u32)
            .partition(|&row| touched.contains(&packed(&keys.columns, row as usize)));
        operands.batches.push(all.gather(&apart));
        operands.preview = None;
        operands.merging.resolve(&[all.gather(&under)], &current)
    }
}
