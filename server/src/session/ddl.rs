//! Statements that change the catalog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::{Env, Error, Result, SqlState, interrupt};
use tidewell_dataflow::{Uniqueness, ViewSpec};
use tidewell_plan::{ArrangementId, Columns, Mode, Output, Query, Rel, Source};
use tidewell_planner::{Action, Catalog, Command, Ddl, Work};
use tidewell_syntax::ast::Statement;

use super::change::edited;
use super::durable::Unsaved;
use super::write::TableChange;
use super::{Notice, Prepared, Session, Severity, Tag, Tell};

/// When a client first hears of a view that is still being built. The pauses then double.
const FIRST_PROGRESS: Duration = Duration::from_secs(2);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

impl Session {
    pub(super) fn define(
        &mut self,
        prepared: &Prepared,
        statement: &Statement,
        env: &Env,
        tell: Tell<'_>,
    ) -> Result<Tag> {
        let ddl = self.plan_locked(prepared, |session, context| {
            let Work::Ddl(ddl) = tidewell_planner::plan(statement, context)?.work else {
                return Err(Error::internal("the statement does not change the catalog"));
            };
            match ddl.command {
                Command::Vacuum => session.check_outside_block("VACUUM")?,
                Command::Analyze => {}
                command @ (Command::CreateDatabase | Command::DropDatabase) => {
                    session.check_outside_block(command.tag())?;
                    session.check_writable(command.tag())?;
                }
                command => session.check_writable(command.tag())?,
            }
            Ok(ddl)
        })?;
        self.carry_out(ddl, env, tell)
    }

    /// The change comes from [`Self::plan_locked`].
    pub(super) fn carry_out(&mut self, ddl: Ddl, env: &Env, tell: Tell<'_>) -> Result<Tag> {
        for notice in ddl.notices {
            self.notify(Severity::Notice, notice);
        }
        let catalog = edited(&self.catalog(), &ddl.edits)?;
        // A new column's default may draw on a sequence that is new too.
        let env = Env { session: Some(self.facts(Arc::clone(&catalog))), ..env.clone() };
        let (mut tag, mut view) = (Tag::Plain(ddl.command.tag()), None);
        let mut linked = Vec::new();
        let replaces = ddl.actions.iter().any(|action| matches!(action, Action::Remove(_)));
        for action in ddl.actions {
            let built = match &action {
                Action::CreateView { id, name, .. } => Some((*id, name.clone())),
                _ => None,
            };
            self.act(action, &catalog, &env, &mut tag, &mut linked)?;
            let Some((id, name)) = built else { continue };
            let object = catalog.get(id);
            self.await_view(id, object.map_or(&name, |it| &it.name), tell)?;
            if ddl.command == Command::CreateMaterializedView {
                view = object.filter(|it| !it.is_withheld).map(|it| it.id);
            }
        }
        if !ddl.edits.is_empty() {
            self.change().edit(ddl.edits)?;
            self.check_dropped_roles()?;
        }
        if !linked.is_empty() {
            self.enforce_foreign_keys(linked)?;
        }
        match view.map(|id| self.count_rows(id)) {
            Some(Ok(rows)) => Ok(Tag::Counted("SELECT", rows)),
            Some(Err(error)) if replaces => Err(error),
            Some(Err(error)) => self.warn_of_failing_view(error).map(|()| tag),
            None => Ok(tag),
        }
    }

    /// `edited` is the catalog as the statement leaves it.
    fn act(
        &mut self,
        action: Action,
        edited: &Catalog,
        env: &Env,
        tag: &mut Tag,
        linked: &mut Vec<TableChange>,
    ) -> Result<()> {
        let engine = self.database.engine.clone();
        match action {
            Action::CreateTable { id, layout, unique } => {
                self.spare_if_restoring(id);
                self.change().unsaved.push(Unsaved::Table { id, width: layout.width() });
                engine.create_table(id, layout, Uniqueness::of(unique));
                self.change().adopt(id);
            }
            Action::CreateIndex { id, table, layout, unique } => {
                // Its rows are copied, and then sorted.
                interrupt::check_room(2 * engine.weigh(&[table]).0)?;
                let writes = &mut self.transaction.writes;
                let outcome =
                    engine.create_index(id, table, layout, Uniqueness::of(unique), writes);
                outcome.map_err(|error| self.word_for_new_index(error, edited))?;
                self.change().adopt(id);
            }
            Action::CreateView { id, name, query, layout } => {
                let plan = self.optimize(query, Mode::Maintained);
                engine.create_view(id, ViewSpec::new(name, plan, layout, env.clone()))?;
                self.change().adopt(id);
            }
            Action::Replace { view, successor } => {
                self.transaction.writes.replace(view, successor);
                self.change().unsaved.push(Unsaved::Replaced(view));
                self.change().dropped.push(successor);
                let rows = self.count_rows(view)?;
                if edited.get(view).is_some_and(|it| !it.is_withheld) {
                    *tag = Tag::Counted("SELECT", rows);
                }
            }
            Action::Remove(id) => self.change().dropped.push(id),
            Action::Load { table, query } => {
                *tag = Tag::Counted("SELECT", self.load(table, query, env)?);
            }
            Action::Refresh(id) => {
                self.refresh(id, edited)?;
                self.count_rows(id)?;
            }
            Action::VerifyForeignKey { table, key } => {
                self.verify_foreign_key(table, &key, edited)?;
            }
            Action::Truncate(table) => linked.extend(self.truncate(table)?),
            Action::Attach(partition) => linked.extend(self.attach(partition, edited)?),
            Action::Verify { table, condition, error } => {
                self.verify(table, &condition, error, env)?;
            }
            Action::Widen { table, filling } => self.widen(table, &filling, edited, env)?,
            Action::Relax { table, key } => self.relax(table, key),
            Action::OnCommit(table, action) => self.on_commit.push((table, action)),
            Action::Declare(table) => self.change().declare(table, edited),
            Action::CloseDatabase { oid, force } => self.close_database(oid, force, edited)?,
        }
        Ok(())
    }

    fn await_view(&self, view: ArrangementId, name: &str, tell: Tell<'_>) -> Result<()> {
        let (engine, started) = (&self.database.engine, Instant::now());
        engine.wait_ready_reporting(view, &self.cancel, FIRST_PROGRESS, || {
            let (taken, megabytes) = (started.elapsed(), engine.state_bytes(view) >> 20);
            let seconds = taken.as_secs();
            let message =
                format!("still building \"{name}\": {seconds} s, {megabytes} MB of state");
            if self.settings.shows(Severity::Notice) {
                let report = Error::new(SqlState::SUCCESSFUL_COMPLETION, message);
                tell(Notice { severity: Severity::Notice, report });
            }
            taken.min(LONGEST_SILENCE)
        })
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
        if [SqlState::INTERNAL_ERROR, SqlState::OUT_OF_MEMORY].contains(&error.state) {
            return Err(error);
        }
        let hint = "The view was created. Reading it fails until the cause is corrected.";
        self.notify(Severity::Warning, error.with_hint(hint).without_position());
        Ok(())
    }
}
