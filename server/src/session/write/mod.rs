//! `INSERT`, `UPDATE`, `DELETE`, `COPY … FROM`, and queries that lock rows.
//!
//! A statement's queries all read the arrangements that it pinned at its start, while each of its
//! changes joins the transaction's writes in turn. An error undoes the transaction, at least to
//! its last savepoint, so a statement is atomic however many changes it has.

mod conflict;
mod load;
mod lock;
mod modify;
pub(super) mod partition;
pub(super) mod rows;
mod select;
mod store;
mod survey;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{Batch, Column, Env, Result, interrupt};
use tidewell_dataflow::Pinned;
use tidewell_plan::ArrangementId;
use tidewell_plan::physical::Plan;
use tidewell_planner::{Change, Field, Step, Table, Write, WriteKind};

pub(crate) use self::load::Load;
use self::rows::{KeySet, check_size, expand, identities};
pub(super) use self::store::TableChange;
use super::compile::Compiled;
use super::feed::Source;
use super::{Reply, Results, Session, Tag};

/// What a statement that writes has to tell.
pub(super) struct Written {
    pub(super) tag: Tag,
    /// Those of its answer, if it has one.
    pub(super) rows: Batch,
}

/// One statement, while it runs.
struct Run<'a> {
    session: &'a mut Session,
    write: &'a Write,
    compiled: &'a Compiled,
    env: &'a Env,
    pinned: Pinned,
    /// The identities of the rows that earlier changes have removed or added.
    touched: BTreeMap<ArrangementId, KeySet>,
    /// What it has done to tables that have a part in foreign keys.
    linked: Vec<TableChange>,
}

/// What one change does to its table.
#[derive(Default)]
struct Effect {
    changes: Vec<TableChange>,
    /// The rows that count, if they are not just those of the one change.
    shown: Option<Batch>,
    /// The query's further columns, for `RETURNING`.
    further: Vec<Arc<Column>>,
}

impl Written {
    /// `fields` are those of the statement's answer, if it has one.
    pub(super) fn into_reply(self, fields: Option<Rc<[Field]>>) -> Reply {
        match fields {
            Some(fields) => Reply::Rows(self.into_results(fields)),
            None => Reply::Done(self.tag),
        }
    }

    pub(super) fn into_results(self, fields: Rc<[Field]>) -> Results {
        Results { tag: self.tag, ..Results::new(fields, Source::Listed(Some(self.rows))) }
    }
}

impl Session {
    /// The statement's tables are locked.
    pub(super) fn write(
        &mut self,
        write: &Write,
        compiled: &Compiled,
        env: &Env,
    ) -> Result<Written> {
        self.check_writable(&write.command())?;
        if write.locks_found_rows() {
            self.watch_departures()?;
        }
        let pinned = self.pin(&compiled.reads)?;
        let (touched, linked) = Default::default();
        Run { session: self, write, compiled, env, pinned, touched, linked }.all()
    }

    fn pin(&mut self, ids: &[ArrangementId]) -> Result<Pinned> {
        self.database.engine.pin(ids, &mut self.transaction.writes, &self.cancel)
    }
}

impl Run<'_> {
    fn all(mut self) -> Result<Written> {
        let mut tag = Tag::Counted("SELECT", 0);
        for (at, step) in self.write.steps.iter().enumerate() {
            match step {
                Step::Compute { query, passed } => {
                    let rows = self.collect(*query)?;
                    self.pass(*passed, rows)?;
                }
                Step::Lock(lock) => {
                    let rows = self.lock(lock)?;
                    self.pass(lock.passed, rows)?;
                }
                Step::Change(change) => {
                    let count = self.change(change)? as u64;
                    if self.write.main == Some(at) {
                        let kind = change.kind;
                        let command =
                            if kind == WriteKind::Insert { "INSERT 0" } else { kind.command() };
                        tag = Tag::Counted(command, count);
                    }
                }
            }
        }
        let rows = self.write.answer.as_ref().map(|answer| self.collect(answer.query));
        let rows = rows.transpose()?.unwrap_or_default();
        if !self.linked.is_empty() {
            self.session.enforce_foreign_keys(self.linked)?;
        }
        Ok(Written { tag, rows })
    }

    /// Returns the number of rows that it has changed.
    fn change(&mut self, change: &Change) -> Result<usize> {
        let (table, rows) = (&*change.table, self.collect(change.query)?);
        let Effect { mut changes, shown, further } = match change.kind {
            _ if rows.is_empty() => Effect::default(),
            WriteKind::Insert => self.insert(change, rows)?,
            WriteKind::Update | WriteKind::Delete => self.modify(change, rows)?,
        };
        changes.retain(|change| !change.is_empty());
        let own =
            changes.first().map(|it| if it.added.is_empty() { &it.removed } else { &it.added });
        let count = shown.as_ref().or(own).map_or(0, Batch::len);
        let returned =
            change.returning.map(|passed| (passed, shown.or(own.cloned()).unwrap_or_default()));
        let locked = self.write.steps.iter().filter_map(Step::as_lock).flat_map(|it| &it.targets);
        let tables = self.write.changes().map(|it| &it.table).chain(locked.map(|it| &it.table));
        if tables.filter(|other| other.id == table.id).count() > 1 {
            let touched = self.touched.entry(table.id).or_default();
            for rows in changes.iter().flat_map(|it| [&it.removed, &it.added]) {
                if !rows.is_empty() {
                    touched.add_all(&identities(table, rows)?);
                }
            }
        }
        if self.session.is_linked(table) {
            self.linked.extend_from_slice(&changes);
        }
        self.session.store(table, changes).map_err(|it| self.session.word(it))?;
        if let Some((passed, mut rows)) = returned {
            if change.kind == WriteKind::Insert && table.merges() && count > 0 {
                let merged = self.session.pin(&[table.id])?;
                rows = merged.seek(table.id, &identities(table, &rows)?)?.rows;
            }
            rows.columns.extend(further);
            self.pass(passed, rows)?;
        }
        Ok(count)
    }

    fn insert(&mut self, change: &Change, rows: Batch) -> Result<Effect> {
        let (table, mut rows) = (&change.table, expand(rows)?);
        self.session
            .fill_in(table, &change.defaults, &mut rows, self.env)
            .map_err(|it| it.error)?;
        match &change.on_conflict {
            Some(clause) => self.resolve(table, clause, rows),
            None => Ok(Effect::inserting(table, rows)),
        }
    }

    fn collect(&self, query: usize) -> Result<Batch> {
        self.collect_plan(&self.compiled.plans[query])
    }

    /// Runs a query again, with `versions` in place of the tables whose rows it changes or locks.
    fn recheck(&mut self, query: usize, versions: Vec<Batch>) -> Result<Batch> {
        let recheck = self.session.recheck_plan(self.compiled, self.write, query);
        for (relation, rows) in recheck.relations.iter().zip(versions) {
            self.pinned.supply(relation, rows)?;
        }
        self.collect_plan(&recheck.plan)
    }

    fn collect_plan(&self, plan: &Plan) -> Result<Batch> {
        let mut source = self.pinned.query(plan, self.env.clone(), &self.session.cancel)?;
        let (mut rows, mut count) = (Batch::default(), 0_u64);
        while let Some(batch) = source.next_batch()? {
            interrupt::check()?;
            for &copies in &batch.diffs {
                count = check_size(count + copies as u64)?;
            }
            rows.append(batch);
        }
        Ok(rows)
    }

    /// Numbers the rows, and lets later queries read them.
    fn pass(&mut self, passed: usize, mut rows: Batch) -> Result<()> {
        let relation = &self.write.passed[passed];
        if rows.is_empty() {
            rows = Batch::empty(relation.layout.width());
        } else {
            rows.columns.insert(0, Arc::new(Column::from_words((0..rows.len() as i64).collect())));
        }
        self.pinned.supply(relation, rows)
    }
}

impl Effect {
    fn inserting(table: &Arc<Table>, rows: Batch) -> Self {
        Self { changes: vec![TableChange::new(table, Batch::default(), rows)], ..Self::default() }
    }
}
