//! A session's temporary objects. They are in the database's catalog, in a schema that only this
//! session can name.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tidewell_data::{Env, Error, Result};
use tidewell_dataflow::Cancel;
use tidewell_plan::ArrangementId;
use tidewell_planner::{Edit, TEMPORARY_PREFIX};
use tidewell_syntax::ast::OnCommit;

use super::{Prepared, Session};

pub(super) fn new_schema_name() -> Arc<str> {
    static SESSIONS: AtomicU64 = AtomicU64::new(1);
    format!("{TEMPORARY_PREFIX}{}", SESSIONS.fetch_add(1, Ordering::Relaxed)).into()
}

impl Session {
    /// Does what tables were made to do `ON COMMIT`, as the last step of the transaction.
    pub(super) fn act_on_commit(&mut self) -> Result<()> {
        if self.on_commit.is_empty() {
            return Ok(());
        }
        let (catalog, committed) = (self.catalog(), self.database.catalog());
        self.on_commit.retain(|&(id, _)| catalog.get(id).or(committed.get(id)).is_some());
        for (table, action) in self.on_commit.clone() {
            match action {
                _ if self.catalog().get(table).is_none() => {}
                OnCommit::Drop => self.remove(&[table], None)?,
                OnCommit::DeleteRows
                    if catalog.references_to(table).any(|it| self.lasts(it.0.id)) =>
                {
                    let feature = "ON COMMIT DELETE ROWS on a table that a lasting one references";
                    return Err(Error::unsupported(feature));
                }
                OnCommit::DeleteRows => drop(self.truncate(table)?),
                OnCommit::PreserveRows => {}
            }
        }
        Ok(())
    }

    pub(super) fn discard_temporary(&mut self) -> Result<()> {
        let (catalog, schema) = (self.catalog(), self.temporary_schema.to_string());
        if !catalog.has_schema(&schema) {
            return Ok(());
        }
        let objects: Vec<_> = catalog.contents(&schema).map(|object| object.id).collect();
        self.remove(&objects, Some(Edit::DropSchema(schema)))
    }

    /// Whether a table keeps its rows at a commit.
    fn lasts(&self, table: ArrangementId) -> bool {
        !self.on_commit.iter().any(|&(id, action)| id == table && action != OnCommit::PreserveRows)
    }

    fn remove(&mut self, objects: &[ArrangementId], last: Option<Edit>) -> Result<()> {
        let ddl = self.plan_locked(&Prepared::new("".into(), None), |_, context| {
            let mut ddl = tidewell_planner::plan_removal(objects, context)?;
            ddl.edits.extend(last.clone());
            Ok(ddl)
        })?;
        self.carry_out(ddl, &Env::default(), &mut drop).map(drop)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.roll_back();
        // Whatever has ended the session must not end a wait for these objects.
        self.cancel = Cancel::default();
        if let Err(error) = self.discard_temporary().and_then(|()| self.end_batch()) {
            log!("could not drop a session's temporary objects: {}", error.message);
        }
    }
}
