//! Statements that change the catalog.

use std::sync::Arc;

use tidewell_data::{Env, Error, Result, SqlState};
use tidewell_dataflow::{Uniqueness, ViewSpec};
use tidewell_plan::{ArrangementId, Columns, Layout, Mode, Output, Query, Rel, Source};
use tidewell_planner::{Action, Catalog, Command, Ddl, Work};
use tidewell_syntax::ast::Statement;

use super::{Prepared, Session, Severity, Tag};
use crate::database::Database;
use crate::lock::{Lock, Resource};

/// A transaction's own catalog. What it creates is in the engine at once, where only this catalog
/// names it. What it drops stays there until the commit. Dropping the change undoes it.
pub(super) struct CatalogChange {
    pub(super) catalog: Arc<Catalog>,
    database: Arc<Database>,
    created: Vec<ArrangementId>,
    dropped: Vec<ArrangementId>,
    _lock: Lock,
}

impl CatalogChange {
    pub(super) fn commit(mut self) {
        self.created.clear();
        self.database.publish(Arc::clone(&self.catalog));
        self.dropped.iter().for_each(|&id| self.database.engine.remove(id));
    }
}

impl Drop for CatalogChange {
    fn drop(&mut self) {
        self.created.iter().rev().for_each(|&id| self.database.engine.remove(id));
    }
}

impl Session {
    pub(super) fn define(&mut self, prepared: &Prepared, statement: &Statement) -> Result<Tag> {
        let (mut ddl, version) = self.plan_ddl(prepared, statement)?;
        self.check_writable(ddl.command.tag())?;
        if !ddl.edits.is_empty() && self.change()?.catalog.version() != version {
            (ddl, _) = self.plan_ddl(prepared, statement)?;
        }
        for notice in ddl.notices {
            self.notify(Severity::Notice, notice);
        }
        let mut catalog = Catalog::clone(&self.catalog());
        catalog.apply(&ddl.edits)?;
        for action in &ddl.actions {
            self.act(action, &catalog)?;
        }
        if !ddl.edits.is_empty() {
            self.change()?.catalog = Arc::new(catalog);
        }
        if let (Command::CreateMaterializedView, Some(&Action::CreateView { id, .. })) =
            (ddl.command, ddl.actions.first())
        {
            match self.count_rows(id) {
                Ok(rows) => return Ok(Tag::Counted("SELECT", rows)),
                Err(error) => self.warn_of_failing_view(error)?,
            }
        }
        Ok(Tag::Plain(ddl.command.tag()))
    }

    pub(super) fn create_view(
        &self,
        id: ArrangementId,
        name: &str,
        query: &Query,
        layout: Arc<Layout>,
        env: Env,
    ) -> Result<()> {
        let plan = Arc::new(self.optimize(query.clone(), Mode::Maintained));
        self.database.engine.create_view(id, ViewSpec { name: name.to_owned(), plan, layout, env })
    }

    /// Also returns the version of the catalog that the plan assumes.
    fn plan_ddl(&self, prepared: &Prepared, statement: &Statement) -> Result<(Ddl, u64)> {
        self.with_context(prepared, |context| {
            match tidewell_planner::plan(statement, context)?.work {
                Work::Ddl(ddl) => Ok((ddl, context.catalog.version())),
                _ => Err(Error::internal("the statement does not change the catalog")),
            }
        })
    }

    /// The first call in a transaction waits for any other that has changed the catalog to end.
    fn change(&mut self) -> Result<&mut CatalogChange> {
        let change = match self.transaction.change.take() {
            Some(change) => change,
            None => CatalogChange {
                _lock: self.database.locks.acquire(Resource::Catalog, &self.cancel)?,
                catalog: self.database.catalog(),
                database: Arc::clone(&self.database),
                created: Vec::new(),
                dropped: Vec::new(),
            },
        };
        Ok(self.transaction.change.insert(change))
    }

    /// `edited` is the catalog as the statement leaves it.
    fn act(&mut self, action: &Action, edited: &Catalog) -> Result<()> {
        let uniqueness = |unique| if unique { Uniqueness::Unique } else { Uniqueness::Repeats };
        let engine = self.database.engine.clone();
        match *action {
            Action::CreateTable { id, ref layout, unique } => {
                engine.create_table(id, Arc::clone(layout), uniqueness(unique));
                self.change()?.created.push(id);
            }
            Action::CreateIndex { id, table, ref layout, unique } => {
                let writes = &mut self.transaction.writes;
                let outcome =
                    engine.create_index(id, table, Arc::clone(layout), uniqueness(unique), writes);
                outcome.map_err(|error| self.word_for_new_index(error, edited))?;
                self.change()?.created.push(id);
            }
            Action::CreateView { id, ref name, ref query, ref layout } => {
                self.create_view(id, name, query, Arc::clone(layout), self.env(Vec::new()))?;
                self.change()?.created.push(id);
                engine.wait_ready(id, &self.cancel)?;
            }
            Action::Remove(id) => self.change()?.dropped.push(id),
        }
        Ok(())
    }

    fn count_rows(&mut self, view: ArrangementId) -> Result<u64> {
        let rel = Rel::Get { source: Source::Stored(view), columns: Vec::new() };
        let output = Output { rel, columns: Vec::new() };
        let query = Query { output, order: Vec::new(), columns: Columns::default() };
        let plan = Arc::new(self.optimize(query, Mode::Once));
        let (mut rows, mut count) = (self.query(plan, self.env(Vec::new()))?, 0_u64);
        while let Some(batch) = rows.next_batch()? {
            count =
                batch.diffs.iter().fold(count, |sum, &copies| sum.saturating_add(copies as u64));
        }
        Ok(count)
    }

    /// A view whose rows are in error exists all the same, and recovers when its inputs change.
    fn warn_of_failing_view(&mut self, error: Error) -> Result<()> {
        self.cancel.check()?;
        if error.state == SqlState::INTERNAL_ERROR {
            return Err(error);
        }
        let hint = "The view was created. Reading it fails until the cause is corrected.";
        self.notify(Severity::Warning, error.with_hint(hint).without_position());
        Ok(())
    }
}
