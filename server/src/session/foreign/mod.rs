//! Foreign keys, enforced a batch at a time once a statement has staged all its changes.
//!
//! A writer of a child locks its parent's key, and whoever removes a key holds that row's lock and
//! then reads the newest children. So whichever comes second waits for the other, and sees it.

mod cascade;
mod check;
mod deferred;
mod link;

use std::sync::Arc;

use tidewell_data::Result;
use tidewell_plan::ArrangementId;
use tidewell_planner::{Catalog, ForeignKey};

use self::cascade::Cascade;
pub(super) use self::deferred::Deferred;
use self::link::{Link, Side};
use super::Session;
use super::write::TableChange;

pub(super) fn is_linked(catalog: &Catalog, table: ArrangementId) -> bool {
    catalog.has_foreign_keys(table)
}

impl Session {
    /// Carries out the actions that the changes call for, and checks what is not deferred.
    pub(super) fn enforce_foreign_keys(&mut self, changes: Vec<TableChange>) -> Result<()> {
        Cascade::new(self, changes).run()
    }

    /// Checks all the rows of `child` against a key that is new or not yet valid. The statement's
    /// table locks keep writers away, so no row is locked.
    pub(super) fn verify_foreign_key(
        &mut self,
        child: ArrangementId,
        key: &Arc<ForeignKey>,
        edited: &Catalog,
    ) -> Result<()> {
        let Some(link) = Link::find(edited, child, key)? else { return Ok(()) };
        let seen = self.read_newest(&[link.child.id, key.key])?;
        for rows in seen.batches(link.child.id)? {
            self.cancel.check()?;
            let values = link.demands(link.values(Side::Child, &rows));
            let keys = link.in_parent_order(&link.keys(Side::Child, &values)?);
            if let Some(&row) = check::unmatched(keys.len(), &seen.seek(key.key, &keys)?).first() {
                return Err(link.violation(Side::Child, &values, row, &self.env(Vec::new())));
            }
        }
        Ok(())
    }
}
