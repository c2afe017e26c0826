//! `INSERT`, `UPDATE`, `DELETE` and `COPY … FROM`.
//!
//! A statement's queries all read the arrangements that it pinned at its start, while each of its
//! changes joins the transaction's writes in turn. An error ends the transaction, so a statement
//! is atomic however many changes it has.

mod conflict;
mod load;
pub(super) mod rows;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{Batch, Column, Env, Result, SqlState};
use tidewell_dataflow::{Pinned, WriteError};
use tidewell_plan::ArrangementId;
use tidewell_plan::physical::Plan;
use tidewell_planner::{Change, Field, Step, Table, Write, WriteKind};

use self::conflict::Vacancies;
pub(crate) use self::load::Load;
use self::rows::{KeySet, check_size, expand, identities, merging};
use super::feed::Source;
use super::{Reply, Results, Session, Tag};

/// What a statement that writes has to tell.
pub(super) struct Written {
    pub(super) tag: Tag,
    /// Those of its answer, if it has one.
    pub(super) rows: Batch,
}

/// One attempt at a statement.
struct Run<'a> {
    session: &'a mut Session,
    write: &'a Write,
    plans: &'a [Arc<Plan>],
    env: &'a Env,
    pinned: Pinned,
    /// The identities of the rows that earlier changes have removed or added.
    touched: BTreeMap<ArrangementId, KeySet>,
    vacancies: &'a mut Vec<Vacancies>,
}

/// What one change does to its table.
#[derive(Default)]
struct Effect {
    removed: Batch,
    added: Batch,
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
    /// `plans` are those of the statement's queries.
    pub(super) fn write(
        &mut self,
        write: &Write,
        plans: &[Arc<Plan>],
        env: &Env,
    ) -> Result<Written> {
        self.check_writable(write.main_change().map_or("SELECT", |main| main.kind.command()))?;
        let reads_own =
            |change: &&Change| change.kind != WriteKind::Insert || change.on_conflict.is_some();
        let contended: BTreeSet<_> =
            write.changes().filter(reads_own).map(|it| it.table.id).collect();
        if contended.is_empty() || self.in_block() {
            self.transaction.contended.extend(contended);
            return self.attempt(write, plans, env, &mut Vec::new());
        }
        // No other commit can remove a row between these reads and this commit, so a statement
        // that is its own transaction meets no conflict, but for a key that an insert has taken.
        let merged = write.changes().filter(|it| it.table.merges()).map(|it| it.table.id);
        let _locks = self.lock_rows(&contended, merged)?;
        loop {
            let mut vacancies = Vec::new();
            let outcome = self.attempt(write, plans, env, &mut vacancies);
            let writes = std::mem::take(&mut self.transaction.writes);
            let error = match outcome.and_then(|done| self.commit_writes(writes).map(|()| done)) {
                Ok(written) => return Ok(written),
                Err(error) => error,
            };
            let clashed = [SqlState::UNIQUE_VIOLATION, SqlState::SERIALIZATION_FAILURE];
            if !(clashed.contains(&error.state) && self.has_lost(&vacancies)?) {
                return Err(error);
            }
        }
    }

    fn attempt(
        &mut self,
        write: &Write,
        plans: &[Arc<Plan>],
        env: &Env,
        vacancies: &mut Vec<Vacancies>,
    ) -> Result<Written> {
        let inputs = plans.iter().flat_map(|plan| &plan.inputs).map(|input| input.id);
        let pinned = self.pin(inputs.filter(|&id| write.passed.iter().all(|own| own.id != id)))?;
        Run { session: self, write, plans, env, pinned, touched: BTreeMap::new(), vacancies }.all()
    }

    fn pin(&mut self, ids: impl IntoIterator<Item = ArrangementId>) -> Result<Pinned> {
        let ids: Vec<_> = ids.into_iter().collect();
        self.database.engine.pin(&ids, &mut self.transaction.writes, &self.cancel)
    }

    fn stage(&mut self, table: &Table, kind: WriteKind, changes: Batch) -> Result<(), WriteError> {
        let writes = &mut self.transaction.writes;
        if kind == WriteKind::Insert && table.merges() {
            writes.merge(table.id, merging(table), changes);
            return Ok(());
        }
        self.database.engine.stage(writes, table.id, changes)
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
        Ok(Written { tag, rows: rows.transpose()?.unwrap_or_default() })
    }

    /// Returns the number of rows that it has changed.
    fn change(&mut self, change: &Change) -> Result<usize> {
        let (table, rows) = (&*change.table, self.collect(change.query)?);
        let Effect { removed, added, further } = match change.kind {
            _ if rows.is_empty() => Effect::default(),
            WriteKind::Insert => self.insert(change, rows)?,
            WriteKind::Update | WriteKind::Delete => self.modify(change, rows)?,
        };
        let shown = if change.kind == WriteKind::Delete { &removed } else { &added };
        let count = shown.len();
        let returned = change.returning.map(|passed| (passed, shown.clone()));
        let mut changes = removed.negate();
        if !added.is_empty() {
            changes.append(added);
        }
        let shared = self.write.changes().filter(|other| other.table.id == table.id).count() > 1;
        if shared && !changes.is_empty() {
            self.touched.entry(table.id).or_default().add_all(&identities(table, &changes)?);
        }
        self.session.stage(table, change.kind, changes).map_err(|it| self.session.word(it))?;
        if let Some((passed, mut rows)) = returned {
            if change.kind == WriteKind::Insert && table.merges() && count > 0 {
                rows =
                    self.session.pin([table.id])?.seek(table.id, &identities(table, &rows)?)?.rows;
            }
            rows.columns.extend(further);
            self.pass(passed, rows)?;
        }
        Ok(count)
    }

    fn insert(&mut self, change: &Change, rows: Batch) -> Result<Effect> {
        let (table, mut rows) = (&change.table, expand(rows));
        self.session
            .fill_in(table, &change.defaults, &mut rows, self.env)
            .map_err(|it| it.error)?;
        match &change.on_conflict {
            Some(clause) => self.resolve(table, clause, rows),
            None => Ok(Effect { added: rows, ..Effect::default() }),
        }
    }

    /// A statement changes a row once, however often its joins or its other changes meet it.
    fn modify(&mut self, change: &Change, mut rows: Batch) -> Result<Effect> {
        let (table, width) = (&change.table, change.table.layout.width());
        let touched = self.touched.get(&table.id);
        if change.joined || touched.is_some() {
            let (identities, mut seen) = (identities(table, &rows)?, KeySet::default());
            rows = rows.retain(|_, row| {
                !touched.is_some_and(|set| set.has(&identities, row)) && seen.add(&identities, row)
            });
            rows.diffs.fill(1);
        }
        let mut further = rows.columns.split_off(width);
        let mut added = Batch::default();
        if change.kind == WriteKind::Update {
            added = Batch { columns: further.drain(..width).collect(), diffs: rows.diffs.clone() };
            rows::complete(table, &mut added, self.env).map_err(|fault| fault.error)?;
        }
        Ok(Effect { removed: rows, added, further })
    }

    fn collect(&self, query: usize) -> Result<Batch> {
        let (plan, cancel) = (&self.plans[query], &self.session.cancel);
        let mut source = self.pinned.query(plan, self.env.clone(), cancel)?;
        let (mut rows, mut count) = (Batch::default(), 0_u64);
        while let Some(batch) = source.next_batch()? {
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
