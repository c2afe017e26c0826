//! Foreign keys.

use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;
use tidewell_planner::Catalog;

use super::Session;
use super::write::TableChange;

/// The checks that wait for the commit.
#[derive(Clone, Default)]
pub(super) struct Deferred {}

/// Whether the table has a foreign key, or is the target of one.
pub(super) fn is_linked(catalog: &Catalog, table: ArrangementId) -> bool {
    catalog.has_foreign_keys(table)
}

impl Session {
    pub(super) fn enforce_foreign_keys(&mut self, _: Vec<TableChange>) -> Result<()> {
        Err(Error::unsupported("a foreign key"))
    }

    pub(super) fn check_deferred(&mut self) -> Result<()> {
        Ok(())
    }
}
