//! What a commit stores besides rows: the catalog's changes, and the sequences that were drawn on.

use std::collections::BTreeSet;
use std::time::Duration;

use tidewell_data::{Result, Value};
use tidewell_dataflow::{Health, Time, WriteError, Writes};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Catalog, Edit, Object, ObjectKind, TEMPORARY_PREFIX};
use tidewell_store::{Entry, Point};

use super::Session;
use crate::database::Database;
use crate::source::Ledger;
use crate::storage::Keys;

/// One step of a change of the catalog, as the store must hear of it.
#[derive(Clone)]
pub(crate) enum Unsaved {
    Edit(Edit),
    Table {
        id: ArrangementId,
        width: usize,
    },
    Widen(ArrangementId, Value),
    /// It is stored as it is.
    Entry(Entry),
    /// A materialized view has a new definition.
    Replaced(ArrangementId),
}

/// An object that a transaction has edited, as it was committed before and as it is now.
struct Edited<'a> {
    id: ArrangementId,
    before: Option<&'a Object>,
    after: Option<&'a Object>,
}

impl Session {
    /// Commits rows, and with them the steps that have led to `edited`. The caller publishes that
    /// next, and lets no other catalog be published meanwhile. There is no time if nothing changed.
    pub(super) fn commit_durably(
        &self,
        writes: Writes,
        change: Option<(&[Unsaved], &Catalog)>,
    ) -> Result<Option<Time>, WriteError> {
        let (engine, storage) = (&self.database.engine, &self.database.storage);
        let has_drawn = std::mem::take(&mut self.drawn.lock().is_unsaved);
        let Some((steps, edited)) = change.filter(|(steps, _)| !steps.is_empty()) else {
            let has_changed = has_drawn || !writes.is_empty();
            return has_changed
                .then(|| engine.commit(writes, Vec::new(), &self.cancel))
                .transpose();
        };
        let committed = self.database.catalog();
        let objects: Vec<_> = (edited_ids(steps).into_iter())
            .map(|id| Edited {
                id,
                before: committed.get(id).map(AsRef::as_ref),
                after: edited.get(id).map(AsRef::as_ref),
            })
            .collect();
        let entries = storage.iter().flat_map(|_| self.entries(steps, edited, &objects)).collect();
        storage.iter().for_each(|storage| storage.disk.reach(Point::DdlBegun));
        let time = engine.commit(writes, entries, &self.cancel)?;
        storage.iter().for_each(|storage| storage.disk.reach(Point::DdlStored));
        for object in objects {
            if let Some(after) = object.after.filter(|it| has_history(it))
                && object.before.is_none_or(|before| before.retention != after.retention)
            {
                let since = if object.kept_history() { Time(0) } else { time };
                // The commit stands, and a relation that has gone keeps nothing.
                let _ = engine.retain(object.id, after.retention, since);
            }
        }
        Ok(Some(time))
    }

    /// `CHECKPOINT`.
    pub(super) fn checkpoint(&self) -> Result<&'static str> {
        self.check_superuser("do CHECKPOINT")?;
        let (engine, storage) = (&self.database.engine, &self.database.storage);
        storage.iter().try_for_each(|storage| storage.checkpoint(engine, &self.cancel))?;
        Ok("CHECKPOINT")
    }

    /// Views that had run out of memory begin their histories anew. A restart that replayed the
    /// earlier part would run out again.
    pub(super) fn refresh(&self, view: ArrangementId, catalog: &Catalog) -> Result<()> {
        let (engine, keys) = (&self.database.engine, self.database.keys());
        let has_failed = |id: &ArrangementId| {
            engine.view_status(*id).is_some_and(|it| it.health == Health::Failed)
        };
        let retaining = catalog.objects().filter(|it| is_stored(it) && !it.retention.is_zero());
        let mut revived: Vec<_> = retaining.map(|it| it.id).filter(has_failed).collect();
        engine.refresh(view, &self.cancel)?;
        revived.retain(|id| !has_failed(id));
        if !revived.is_empty() {
            let entries = revived.iter().map(|&id| Entry::Put(keys.history(id), Vec::new()));
            let outcome = engine.commit(Writes::default(), entries.collect(), &self.cancel);
            outcome.map_err(|error| self.word(error))?;
        }
        Ok(())
    }

    fn entries(&self, steps: &[Unsaved], edited: &Catalog, objects: &[Edited<'_>]) -> Vec<Entry> {
        let keys = self.database.keys();
        let (last_id, mut entries) = (self.database.engine.new_id(), Vec::new());
        let (shared, own): (Vec<_>, Vec<_>) = edits(steps).partition(|edit| edit.is_shared());
        for (keys, edits) in [(Keys::SERVER, shared), (keys, own)] {
            entries.extend((!edits.is_empty()).then(|| keys.put_last_id(last_id)));
            for (key, value) in tidewell_planner::stored_changes(edits) {
                entries.push(match value {
                    Some(value) => Entry::Put(keys.catalog(&key), value),
                    None => Entry::Delete(keys.catalog(&key)),
                });
            }
        }
        self.dropped_databases(steps).iter().for_each(|database| erase(database, &mut entries));
        entries.extend(steps.iter().filter_map(|step| match *step {
            Unsaved::Table { id, width } if edited.get(id).is_some_and(|it| is_stored(it)) => {
                Some(Entry::Create { table: id.0, width })
            }
            Unsaved::Widen(id, ref value) => {
                Some(Entry::Widen { table: id.0, value: value.clone() })
            }
            Unsaved::Entry(ref entry) => Some(entry.clone()),
            _ => None,
        }));
        // A restart can replay only the definition that is stored, so histories begin anew.
        for step in steps {
            let &Unsaved::Replaced(view) = step else { continue };
            let views = self.database.engine.readers(view).into_iter().chain([view]);
            let retaining =
                views.filter(|&id| edited.get(id).is_some_and(|it| !it.retention.is_zero()));
            entries.extend(retaining.map(|id| Entry::Put(keys.history(id), Vec::new())));
        }
        objects.iter().for_each(|object| object.store(keys, &mut entries));
        entries
    }
}

impl Edited<'_> {
    fn kept_history(&self) -> bool {
        self.before.is_some_and(|before| before.retention > Duration::ZERO)
    }

    /// Adds what is stored for it outside the catalog.
    fn store(&self, keys: Keys<'_>, entries: &mut Vec<Entry>) {
        let after = self.after.filter(|after| is_stored(after));
        match (self.before.map(|it| &it.kind), after.map(|it| &it.kind)) {
            (Some(ObjectKind::Table(_)), None) => entries.push(Entry::Drop { table: self.id.0 }),
            (Some(ObjectKind::Sequence(_)), None) => {
                entries.push(Entry::Delete(keys.counter(self.id)))
            }
            (Some(ObjectKind::Sequence(old)), Some(ObjectKind::Sequence(new)))
                if old.shares_counter(new) => {}
            (_, Some(ObjectKind::Sequence(new))) => {
                entries.push(keys.put_counter(self.id, new.counter()));
            }
            _ => {}
        }
        match (self.kept_history(), after.is_some_and(|after| after.retention > Duration::ZERO)) {
            (false, true) => entries.push(Entry::Put(keys.history(self.id), Vec::new())),
            (true, false) => entries.push(Entry::Delete(keys.history(self.id))),
            _ => {}
        }
    }
}

/// Adds the removal of all that is stored for a database.
fn erase(database: &Database, entries: &mut Vec<Entry>) {
    let (keys, catalog) = (database.keys(), database.catalog());
    let own = catalog.stored_keys().map(|key| keys.catalog(&key));
    entries.extend(own.chain([keys.last_id()]).map(Entry::Delete));
    entries.extend(catalog.sources().flat_map(|(name, _)| Ledger::erasure(keys, name)));
    for object in catalog.objects().filter(|it| is_stored(it)) {
        Edited { id: object.id, before: Some(object), after: None }.store(keys, entries);
    }
}

pub(super) fn is_stored(object: &Object) -> bool {
    !object.schema.starts_with(TEMPORARY_PREFIX)
}

fn has_history(object: &Object) -> bool {
    matches!(object.kind, ObjectKind::Table(_) | ObjectKind::MaterializedView(_))
}

pub(super) fn edits(steps: &[Unsaved]) -> impl Iterator<Item = &Edit> {
    steps.iter().filter_map(|step| if let Unsaved::Edit(edit) = step { Some(edit) } else { None })
}

fn edited_ids(steps: &[Unsaved]) -> BTreeSet<ArrangementId> {
    let id = |edit: &Edit| match edit {
        Edit::Create(object) | Edit::Replace(object) => Some(object.id),
        Edit::Drop(id) => Some(*id),
        _ => None,
    };
    edits(steps).filter_map(id).collect()
}
