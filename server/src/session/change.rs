//! A transaction's own catalog: the committed one, with the transaction's edits made to it.
//!
//! Others may commit edits meanwhile. Its locks see to it that its own can be made again on top.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewell_data::Result;
use tidewell_dataflow::Uniqueness;
use tidewell_plan::{ArrangementId, Growth};
use tidewell_planner::{Catalog, Edit};

use super::Session;
use super::durable::{Unsaved, edits};
use crate::database::Database;

/// What it creates is in the engine at once, where only this catalog names it. What it drops stays
/// there until the commit. Dropping the change undoes it.
pub(super) struct CatalogChange {
    pub(super) catalog: Arc<Catalog>,
    /// What the commit stores, every edit among it.
    pub(super) unsaved: Vec<Unsaved>,
    /// To be done in reverse.
    pub(super) undo: Vec<Undo>,
    pub(super) dropped: Vec<ArrangementId>,
    /// The version of the committed catalog to which the edits were made.
    pub(super) base: u64,
    /// The tables whose growth the commit declares.
    declared: BTreeSet<ArrangementId>,
    database: Arc<Database>,
}

pub(super) enum Undo {
    Remove(ArrangementId),
    Narrow(ArrangementId),
    /// Makes an arrangement unique again.
    Restrict(ArrangementId),
    Declare(ArrangementId, Growth),
    Reopen(Arc<Database>),
}

/// How far a change had got.
pub(super) struct ChangeMark {
    catalog: Arc<Catalog>,
    unsaved: usize,
    undo: usize,
    dropped: usize,
    base: u64,
    declared: BTreeSet<ArrangementId>,
}

impl Session {
    pub(super) fn change(&mut self) -> &mut CatalogChange {
        self.transaction.change.get_or_insert_with(|| {
            let catalog = self.database.catalog();
            CatalogChange {
                base: catalog.version(),
                catalog,
                unsaved: Vec::new(),
                undo: Vec::new(),
                dropped: Vec::new(),
                declared: BTreeSet::new(),
                database: Arc::clone(&self.database),
            }
        })
    }

    /// Takes in what others have committed.
    pub(super) fn refresh_catalog(&mut self) -> Result<()> {
        let Some(change) = &mut self.transaction.change else { return Ok(()) };
        let committed = self.database.catalog();
        if committed.version() != change.base {
            let edits: Vec<_> = edits(&change.unsaved).cloned().collect();
            change.catalog = edited(&committed, &edits)?;
            change.base = committed.version();
        }
        Ok(())
    }
}

impl CatalogChange {
    /// The caller has held the right to publish since it last refreshed the catalog.
    pub(super) fn commit(mut self) {
        self.undo.clear();
        for &table in &self.declared {
            if let Some(growth) = growth(&self.catalog, table) {
                self.database.engine.set_growth(table, growth);
            }
        }
        self.database.publish(Arc::clone(&self.catalog));
        self.dropped.iter().for_each(|&id| self.remove(id));
    }

    pub(super) fn edit(&mut self, edits: Vec<Edit>) -> Result<()> {
        self.catalog = edited(&self.catalog, &edits)?;
        self.unsaved.extend(edits.into_iter().map(Unsaved::Edit));
        Ok(())
    }

    /// Views made in this transaction may rely on the table's new growth. Those that rely on the
    /// old one keep their plans if the transaction gives it up and then rolls back.
    pub(super) fn declare(&mut self, table: ArrangementId, edited: &Catalog) {
        self.declared.insert(table);
        if let Some(growth) = growth(edited, table).filter(Growth::is_monotone) {
            self.undo.push(Undo::Declare(table, self.database.engine.growth(table)));
            self.database.engine.set_growth(table, growth);
        }
    }

    pub(super) fn adopt(&mut self, id: ArrangementId) {
        self.undo.push(Undo::Remove(id));
    }

    pub(super) fn mark(&self) -> ChangeMark {
        ChangeMark {
            catalog: Arc::clone(&self.catalog),
            unsaved: self.unsaved.len(),
            undo: self.undo.len(),
            dropped: self.dropped.len(),
            base: self.base,
            declared: self.declared.clone(),
        }
    }

    pub(super) fn roll_back_to(&mut self, mark: &ChangeMark) {
        self.undo_from(mark.undo);
        self.unsaved.truncate(mark.unsaved);
        self.dropped.truncate(mark.dropped);
        self.declared.clone_from(&mark.declared);
        (self.catalog, self.base) = (Arc::clone(&mark.catalog), mark.base);
    }

    fn undo_from(&mut self, first: usize) {
        let engine = &self.database.engine;
        for step in self.undo.split_off(first).into_iter().rev() {
            match step {
                Undo::Remove(id) => self.remove(id),
                Undo::Narrow(table) => engine.narrow(table),
                Undo::Restrict(id) => engine.set_uniqueness(id, Uniqueness::Unique),
                Undo::Declare(table, growth) => engine.set_growth(table, growth),
                Undo::Reopen(database) => database.reopen(),
            }
        }
    }

    fn remove(&self, id: ArrangementId) {
        self.database.engine.remove(id);
        self.database.locks.forget(id);
    }
}

impl Drop for CatalogChange {
    fn drop(&mut self) {
        self.undo_from(0);
    }
}

pub(super) fn edited(catalog: &Catalog, edits: &[Edit]) -> Result<Arc<Catalog>> {
    let mut catalog = catalog.clone();
    catalog.apply(edits).map(|()| Arc::new(catalog))
}

/// `None` if the table has been dropped.
fn growth(catalog: &Catalog, table: ArrangementId) -> Option<Growth> {
    catalog.table(table).map(|table| table.growth())
}
