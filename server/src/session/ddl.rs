//! Statements that change the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tidewell_data::{Env, Error, Result, SqlState};
use tidewell_dataflow::{Uniqueness, ViewSpec};
use tidewell_plan::{ArrangementId, Columns, Growth, Layout, Mode, Output, Query, Rel, Source};
use tidewell_planner::{Action, Catalog, Command, Ddl, ObjectKind, Table, Work};
use tidewell_syntax::ast::Statement;

use super::durable::Unsaved;
use super::{Prepared, Session, Severity, Tag};
use crate::database::Database;
use crate::fence::CLOSED;
use crate::lock::{Lock, Resource};

/// A transaction's own catalog. What it creates is in the engine at once, where only this catalog
/// names it. What it drops stays there until the commit. Dropping the change undoes it.
pub(super) struct CatalogChange {
    pub(super) catalog: Arc<Catalog>,
    /// To be done in reverse.
    pub(super) undo: Vec<Undo>,
    /// What the commit stores. Undoing a step takes it out of here too.
    pub(super) unsaved: Vec<Unsaved>,
    database: Arc<Database>,
    created: BTreeSet<ArrangementId>,
    dropped: Vec<ArrangementId>,
    /// The tables whose growth the commit declares.
    declared: BTreeSet<ArrangementId>,
    /// The tables that no one else may write meanwhile, and the fences that they had.
    fenced: BTreeMap<ArrangementId, Option<u64>>,
    _lock: Lock,
}

pub(super) enum Undo {
    Remove(ArrangementId),
    Narrow(ArrangementId),
    /// Makes an arrangement unique again.
    Restrict(ArrangementId),
    Declare(ArrangementId, Growth),
}

impl CatalogChange {
    pub(super) fn commit(mut self) {
        self.undo.clear();
        for &table in &self.declared {
            if let Some(growth) = growth(&self.catalog, table) {
                self.database.engine.set_growth(table, growth);
            }
        }
        for table in std::mem::take(&mut self.fenced).into_keys() {
            self.database.fences.set(table, Some(self.catalog.version()));
        }
        self.database.publish(Arc::clone(&self.catalog));
        for &id in &self.dropped {
            self.database.engine.remove(id);
            self.database.fences.forget(id);
        }
    }

    /// From now on, others' writes to the table fail unless they are planned after this change.
    pub(super) fn fence(&mut self, table: ArrangementId) {
        if !self.created.contains(&table) {
            self.fenced
                .entry(table)
                .or_insert_with(|| self.database.fences.set(table, Some(CLOSED)));
        }
    }

    pub(super) fn has_fenced(&self, table: ArrangementId) -> bool {
        self.fenced.contains_key(&table)
    }

    /// Views made in this transaction may rely on the table's new growth. Those that rely on the
    /// old one keep their plans if the transaction gives it up and then rolls back.
    fn declare(&mut self, table: ArrangementId, edited: &Catalog) {
        self.declared.insert(table);
        if let Some(growth) = growth(edited, table).filter(Growth::is_monotone) {
            self.fence(table);
            self.undo.push(Undo::Declare(table, self.database.engine.growth(table)));
            self.database.engine.set_growth(table, growth);
        }
    }

    fn adopt(&mut self, id: ArrangementId) {
        self.created.insert(id);
        self.undo.push(Undo::Remove(id));
    }
}

impl Drop for CatalogChange {
    fn drop(&mut self) {
        let Database { engine, fences, .. } = &*self.database;
        for step in self.undo.iter().rev() {
            match *step {
                Undo::Remove(id) => engine.remove(id),
                Undo::Narrow(table) => engine.narrow(table),
                Undo::Restrict(id) => engine.set_uniqueness(id, Uniqueness::Unique),
                Undo::Declare(table, ref growth) => engine.set_growth(table, growth.clone()),
            }
        }
        for (&table, &before) in &self.fenced {
            fences.set(table, before);
        }
    }
}

impl Session {
    pub(super) fn define(
        &mut self,
        prepared: &Prepared,
        statement: &Statement,
        env: &Env,
    ) -> Result<Tag> {
        let (mut ddl, version) = self.plan_ddl(prepared, statement)?;
        match ddl.command {
            Command::Vacuum => self.check_outside_block("VACUUM")?,
            Command::Analyze => {}
            command => self.check_writable(command.tag())?,
        }
        if !ddl.edits.is_empty() && self.change()?.catalog.version() != version {
            (ddl, _) = self.plan_ddl(prepared, statement)?;
        }
        if ddl.command == Command::Truncate && !self.in_block() {
            return self.truncate_alone(ddl, env);
        }
        self.carry_out(ddl, env)
    }

    /// If there are edits, they were planned with the catalog of this transaction's change.
    pub(super) fn carry_out(&mut self, ddl: Ddl, env: &Env) -> Result<Tag> {
        for notice in ddl.notices {
            self.notify(Severity::Notice, notice);
        }
        let mut catalog = Catalog::clone(&self.catalog());
        catalog.apply(&ddl.edits)?;
        let catalog = Arc::new(catalog);
        // A new column's default may draw on a sequence that is new too.
        let env = Env { session: Some(self.facts(Arc::clone(&catalog))), ..env.clone() };
        let (mut tag, mut view) = (Tag::Plain(ddl.command.tag()), None);
        for action in ddl.actions {
            if let (Command::CreateMaterializedView, Action::CreateView { id, .. }) =
                (ddl.command, &action)
            {
                view = Some(*id);
            }
            self.act(action, &catalog, &env, &mut tag)?;
        }
        if !ddl.edits.is_empty() {
            let change = self.change()?;
            change.catalog = catalog;
            change.unsaved.extend(ddl.edits.into_iter().map(Unsaved::Edit));
        }
        match view.map(|id| self.count_rows(id)) {
            Some(Ok(rows)) => Ok(Tag::Counted("SELECT", rows)),
            Some(Err(error)) => self.warn_of_failing_view(error).map(|()| tag),
            None => Ok(tag),
        }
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
        let env = Env { session: None, ..env };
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
    pub(super) fn change(&mut self) -> Result<&mut CatalogChange> {
        let change = match self.transaction.change.take() {
            Some(change) => change,
            None => CatalogChange {
                _lock: self.database.locks.acquire(Resource::Catalog, &self.cancel)?,
                catalog: self.database.catalog(),
                database: Arc::clone(&self.database),
                undo: Vec::new(),
                unsaved: Vec::new(),
                created: BTreeSet::new(),
                fenced: BTreeMap::new(),
                dropped: Vec::new(),
                declared: BTreeSet::new(),
            },
        };
        Ok(self.transaction.change.insert(change))
    }

    /// `edited` is the catalog as the statement leaves it.
    fn act(&mut self, action: Action, edited: &Catalog, env: &Env, tag: &mut Tag) -> Result<()> {
        let uniqueness = |unique| if unique { Uniqueness::Unique } else { Uniqueness::Repeats };
        let engine = self.database.engine.clone();
        match action {
            Action::CreateTable { id, layout, unique } => {
                self.change()?.unsaved.push(Unsaved::Table { id, width: layout.width() });
                engine.create_table(id, layout, uniqueness(unique));
                self.change()?.adopt(id);
            }
            Action::CreateIndex { id, table, layout, unique } => {
                let writes = &mut self.transaction.writes;
                let outcome = engine.create_index(id, table, layout, uniqueness(unique), writes);
                outcome.map_err(|error| self.word_for_new_index(error, edited))?;
                self.change()?.adopt(id);
            }
            Action::CreateView { id, name, query, layout } => {
                self.create_view(id, &name, &query, layout, env.clone())?;
                self.change()?.adopt(id);
                engine.wait_ready(id, &self.cancel)?;
            }
            Action::Remove(id) => self.change()?.dropped.push(id),
            Action::Load { table, query } => {
                *tag = Tag::Counted("SELECT", self.load(table, query, env)?);
            }
            Action::Refresh(_) => {}
            Action::VerifyForeignKey { .. } => return Err(Error::unsupported("a foreign key")),
            Action::Truncate(table) => self.truncate(table)?,
            Action::Verify { table, condition, error } => {
                self.verify(table, &condition, error, env)?;
            }
            Action::Widen { table, filling } => self.widen(table, &filling, edited, env)?,
            Action::Relax { table, key } => self.relax(table, key)?,
            Action::OnCommit(table, action) => self.on_commit.push((table, action)),
            Action::Declare(table) => self.change()?.declare(table, edited),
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

/// `None` if the table has been dropped.
fn growth(catalog: &Catalog, table: ArrangementId) -> Option<Growth> {
    definition(catalog, table).map(Table::growth)
}

pub(super) fn definition(catalog: &Catalog, table: ArrangementId) -> Option<&Table> {
    match &catalog.get(table)?.kind {
        ObjectKind::Table(table) => Some(table),
        _ => None,
    }
}
