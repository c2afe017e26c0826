//! Keeps out of a table the writes that were planned without its newest columns and constraints.

use std::collections::HashMap;

use parking_lot::{RwLock, RwLockReadGuard};
use tidewell_data::{Error, Result, SqlState};
use tidewell_plan::ArrangementId;

/// No committed catalog has this version, so a fence at it lets nothing pass.
pub(crate) const CLOSED: u64 = u64::MAX;

/// For each table that has been altered, the first version of the catalog that knows its shape.
#[derive(Default)]
pub(crate) struct Fences(RwLock<Versions>);

type Versions = HashMap<ArrangementId, u64>;

impl Fences {
    /// Waits for the commits that have passed. Returns what there was before.
    pub(crate) fn set(&self, table: ArrangementId, version: Option<u64>) -> Option<u64> {
        match version {
            Some(version) => self.0.write().insert(table, version),
            None => self.0.write().remove(&table),
        }
    }

    pub(crate) fn is_closed(&self, table: ArrangementId) -> bool {
        self.0.read().get(&table) == Some(&CLOSED)
    }

    /// For an arrangement that has been dropped. It waits for no commit unless there is a fence.
    pub(crate) fn forget(&self, id: ArrangementId) {
        if self.0.read().contains_key(&id) {
            self.set(id, None);
        }
    }

    /// The commit must be made before the result is dropped.
    pub(crate) fn pass(
        &self,
        mut tables: impl Iterator<Item = ArrangementId>,
        planned_since: u64,
    ) -> Result<RwLockReadGuard<'_, Versions>> {
        let fences = self.0.read();
        if tables.any(|table| fences.get(&table).is_some_and(|&version| version > planned_since)) {
            let message = "could not serialize access due to a concurrent change of a table";
            return Err(Error::new(SqlState::SERIALIZATION_FAILURE, message)
                .with_hint("Run the transaction again."));
        }
        Ok(fences)
    }
}
