//! Tables that are in error.
//!
//! The error stands beside the rows of the table and of each index, as a view's does. So it reaches
//! reads, views and subscribers by the same ways, and is retracted there when it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::Error;
use tidewell_plan::ArrangementId;

use super::state::State;
use super::{Engine, Writes};
use crate::arrangement::{Snapshot, Version};
use crate::errors::{NO_VIEW, arranged};

/// The error that each of some tables is to have, or none.
pub(super) type Faults = BTreeMap<ArrangementId, Option<Error>>;

impl Writes {
    /// From the commit on, reads of the table fail with `error`, or fail no more. The journal does
    /// not keep that: the caller's entries must.
    pub fn set_fault(&mut self, table: ArrangementId, error: Option<Error>) {
        self.faults.insert(table, error);
    }
}

impl Engine {
    /// Puts a table that has just been loaded in error, for all the times that it holds.
    pub fn restore_fault(&self, table: ArrangementId, error: Error) {
        self.0.state.lock().put_errors(table, &arranged(Some(error), NO_VIEW, self.0.workers));
    }
}

impl State {
    /// A commit's changes of rows, together with those of errors that its faults make.
    pub(super) fn with_faults(
        &self,
        rows: Vec<(ArrangementId, Snapshot)>,
        faults: Faults,
    ) -> Vec<(ArrangementId, Version)> {
        let mut changes: Vec<_> = rows.into_iter().map(|(id, it)| (id, Version::of(it))).collect();
        for (table, error) in faults {
            for id in self.table(table).iter().flat_map(|table| table.arrangements()) {
                let Some(now) = self.entries.get(&id).map(|entry| &entry.version) else { continue };
                let errors = arranged(error.clone(), NO_VIEW, now.rows.shards)
                    .minus([&now.errors].into_iter());
                let rows = Snapshot::empty(Arc::clone(&now.rows.layout), now.rows.shards);
                match changes.iter_mut().find(|(changed, _)| *changed == id) {
                    Some((_, change)) => change.errors = errors,
                    None => changes
                        .extend((errors.entries() > 0).then_some((id, Version { rows, errors }))),
                }
            }
        }
        changes
    }

    /// No reader is told.
    fn put_errors(&mut self, table: ArrangementId, errors: &Snapshot) {
        let Ok(table) = self.table(table) else { return };
        for id in table.arrangements() {
            let put = |entry: &mut super::Entry| {
                Arc::make_mut(&mut entry.version).errors = errors.clone()
            };
            self.entries.entry(id).and_modify(put);
        }
    }
}
