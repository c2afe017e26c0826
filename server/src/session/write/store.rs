//! Adds changed rows to the transaction, under locks on the unique keys that come and go.

use std::sync::Arc;

use tidewell_data::{Batch, Result};
use tidewell_dataflow::WriteError;
use tidewell_plan::Layout;
use tidewell_planner::{ObjectKind, Table};
use tidewell_syntax::ast::LockStrength;

use super::rows::{complete, identities, merging};
use crate::lock::{Departure, Key, Mode, Replaced, Scope};
use crate::session::{Session, foreign};

/// Stored rows. Either batch is empty, or each added row replaces the removed one at its position.
#[derive(Clone)]
pub(in crate::session) struct TableChange {
    pub(in crate::session) table: Arc<Table>,
    pub(in crate::session) removed: Batch,
    pub(in crate::session) added: Batch,
}

impl TableChange {
    pub(in crate::session) fn new(table: &Arc<Table>, removed: Batch, added: Batch) -> Self {
        Self { table: Arc::clone(table), removed, added }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }

    /// The keys that it takes from an arrangement, and those that it brings.
    fn moved_keys(&self, layout: &Layout) -> Result<[Batch; 2]> {
        let keys =
            |rows: &Batch| if rows.is_empty() { Ok(rows.clone()) } else { layout.keys(rows) };
        let (old, new) = (keys(&self.removed)?, keys(&self.added)?);
        if old.is_empty() || new.is_empty() {
            return Ok([old, new]);
        }
        let moved = differing(&old, &new, &(0..old.width()).collect::<Vec<_>>());
        Ok([old, new]
            .map(|keys| if moved.is_empty() { Batch::default() } else { keys.gather(&moved) }))
    }
}

impl Session {
    /// Deletes or updates rows that are locked, as a statement would, but for foreign keys.
    pub(in crate::session) fn replace_rows(
        &mut self,
        table: &Arc<Table>,
        removed: Batch,
        mut added: Batch,
    ) -> Result<TableChange> {
        if !added.is_empty() {
            complete(table, &mut added, &self.env(Vec::new())).map_err(|fault| fault.error)?;
        }
        let change = TableChange::new(table, removed, added);
        self.store(table, [change.clone()]).map_err(|error| self.word(error))?;
        Ok(change)
    }

    /// Whether the statement must hand over its changes of the table at its end.
    pub(in crate::session) fn is_linked(&self, table: &Table) -> bool {
        let catalog = self.catalog();
        table.residents().any(|id| foreign::is_linked(&catalog, id))
    }

    /// Makes changes of one table at once. The rows that they remove are locked.
    pub(super) fn store(
        &mut self,
        table: &Table,
        changes: impl IntoIterator<Item = TableChange>,
    ) -> Result<(), WriteError> {
        let mut all = Batch::default();
        for change in changes.into_iter().filter(|change| !change.is_empty()) {
            if table.merges() && change.removed.is_empty() {
                self.transaction.writes.merge(table.id, merging(table), change.added);
                continue;
            }
            self.check_partitions(table, &change.added)?;
            self.claim(&change)?;
            let parts = [change.removed.negate(), change.added];
            parts.into_iter().filter(|part| !part.is_empty()).for_each(|part| all.append(part));
        }
        self.database.engine.stage(&mut self.transaction.writes, table.id, all)
    }

    /// Takes the locks that a change still needs, and notes what its commit has to tell.
    fn claim(&mut self, change: &TableChange) -> Result<()> {
        let TableChange { table, removed, added } = change;
        let (catalog, mut departure) = (self.catalog(), None);
        for (id, _) in catalog.unique_keys(table.id) {
            let [from, to] = change.moved_keys(match catalog.get(id).map(|it| &it.kind) {
                Some(ObjectKind::Index(index)) => &index.layout,
                _ => &table.layout,
            })?;
            let is_update = !from.is_empty() && !to.is_empty();
            if is_update {
                let moved = removed.gather(&differing(removed, added, &self.key_columns(table)));
                self.lock_identities(table, &identities(table, &moved)?, LockStrength::Update)?;
            }
            // Merges ask only for the rows of their keys.
            let is_merged = id == table.id && table.merges();
            let scope = if is_merged { Scope::Rows(id) } else { Scope::Keys(id) };
            self.lock_sorted(scope, &[&to, &from], Mode::AccessExclusive)?;
            if is_update && id == table.id {
                departure = Some(Departure { from, to: Some(to) });
            }
        }
        if !removed.is_empty() {
            let from = identities(table, removed)?;
            let rows = Key::of_rows(&from);
            // A row id is never used again, so its absence says enough.
            if added.is_empty() && !table.has_row_id() {
                departure = Some(Departure { from, to: None });
            }
            let departure = departure.map(Arc::new);
            self.transaction.replaced.push(Replaced { table: table.id, rows, departure });
        }
        Ok(())
    }
}

/// The positions at which two batches differ in some of `columns`.
pub(super) fn differing(old: &Batch, new: &Batch, columns: &[usize]) -> Vec<u32> {
    let is_shared = |&at: &usize| Arc::ptr_eq(&old.columns[at], &new.columns[at]);
    if columns.iter().all(is_shared) {
        return Vec::new();
    }
    let differs = |&row: &u32| old.compare(row as usize, new, row as usize, columns).is_ne();
    (0..old.len() as u32).filter(differs).collect()
}
