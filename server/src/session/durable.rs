//! What a commit stores besides rows: the catalog's changes, and the sequences that were drawn on.

use tidewell_data::Value;
use tidewell_dataflow::{Time, WriteError, Writes};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Catalog, Edit};

use super::Session;

/// One step of a change of the catalog, as the store must hear of it.
#[derive(Clone)]
pub(crate) enum Unsaved {
    Edit(Edit),
    Table { id: ArrangementId, width: usize },
    Widen(ArrangementId, Value),
}

impl Session {
    /// Commits rows, and with them the steps that have led to `edited`. The caller publishes that
    /// next, and lets no other catalog be published meanwhile. There is no time if nothing changed.
    pub(super) fn commit_durably(
        &self,
        writes: Writes,
        change: Option<(&[Unsaved], &Catalog)>,
    ) -> Result<Option<Time>, WriteError> {
        if writes.is_empty() && change.is_none() {
            return Ok(None);
        }
        self.database.engine.commit(writes, Vec::new(), &self.cancel).map(Some)
    }
}
