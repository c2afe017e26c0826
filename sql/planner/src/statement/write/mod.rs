//! `INSERT`, `UPDATE` and `DELETE`, alone or in `WITH`.
//!
//! Each is a query over whole stored rows. What must wait for the write, as `RETURNING` does, is a
//! further query over rows that the server passes to it. `assemble` puts them all in order.

mod assemble;
mod assign;
mod conflict;
mod insert;
mod modify;

use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{Arrangement, ColumnId, Expr, Layout, Rel, Source};
use tidewell_syntax::ast::{self, Dml, Ident};

use self::assemble::enclose;
pub(super) use self::assign::{default_value, null_row, target_column};
pub(super) use self::conflict::by_position;
use crate::bind::Binder;
use crate::bind::partition::check_not_only;
use crate::bind::query::{Item, Marks, Relation, rename};
use crate::bind::scope::{Clause, ScopeTable};
use crate::write::passed_relation;
use crate::{Change, Lock, NO_TYPMOD, ObjectKind, Privileges, Table, Work};

/// Each has its own copy of the statement's `WITH` queries.
const MAX_CHANGES: usize = 100;

/// The parts of a statement that have been bound so far.
#[derive(Default)]
pub(crate) struct Drafts<'a> {
    /// The statement's own `WITH`: the one place where a change may stand in a query.
    top: &'a [ast::Cte],
    queries: Vec<Relation>,
    passed: Vec<Arrangement>,
    changes: Vec<Change>,
    locks: Vec<Lock>,
    /// Whether the statement is one that can have steps.
    pub(crate) is_open: bool,
    pub(crate) marks: Marks<'a>,
}

/// A change, before its query has joined the drafts.
struct Bound {
    change: Change,
    source: Relation,
    returning: Option<Relation>,
}

/// The table that a statement changes, as its expressions see it.
struct Target {
    scope: ScopeTable,
    /// An id for each stored column.
    stored: Vec<ColumnId>,
}

impl<'a> Binder<'a> {
    /// A [`Work::Select`] if nothing in it changes or locks rows, and otherwise a [`Work::Write`].
    pub(super) fn dml(&mut self, dml: &'a Dml) -> Result<Work> {
        self.drafts.top = dml.with().map_or(&[], |with| &with.ctes);
        self.drafts.is_open = true;
        let Dml::Query(query) = dml else {
            let returning = self.change(dml)?;
            let main = self.drafts.changes.len() - 1;
            return self.assemble(Some(main), returning).map(Work::Write);
        };
        let relation = self.query(query)?;
        if self.drafts.changes.is_empty() && self.drafts.locks.is_empty() {
            return self.result(relation).map(Work::Select);
        }
        self.assemble(None, Some(relation)).map(Work::Write)
    }

    /// The rows that a change in `WITH` returns.
    pub(crate) fn change_in_with(&mut self, cte: &'a ast::Cte) -> Result<Relation> {
        if !self.drafts.top.iter().any(|top| std::ptr::eq(top, cte)) {
            let error = error!(
                FEATURE_NOT_SUPPORTED,
                "WITH clause containing a data-modifying statement must be at the top level"
            );
            return Err(error.at(cte.name.position));
        }
        if self.drafts.changes.len() == MAX_CHANGES {
            fail!(STATEMENT_TOO_COMPLEX, "WITH may hold {MAX_CHANGES} data-modifying statements");
        }
        Ok(self.change(&cte.body)?.unwrap_or_else(|| rows_of(Rel::unit(), [])))
    }

    /// Adds a change to the drafts, and gives its `RETURNING`.
    fn change(&mut self, dml: &'a Dml) -> Result<Option<Relation>> {
        let mut rest = None;
        let source = self.with(dml.with(), |binder| {
            let Bound { change, mut source, mut returning } =
                binder.in_level(|binder| match dml {
                    Dml::Insert(insert) => binder.insert(insert),
                    Dml::Update(update) => binder.update(update),
                    Dml::Delete(delete) => binder.delete(delete),
                    Dml::Query(_) => Err(Error::internal("a query was bound as a change")),
                })?;
            returning.iter_mut().chain([&mut source]).for_each(|it| binder.compute_subqueries(it));
            rest = Some((change, returning));
            Ok(source)
        })?;
        let (change, mut returning) = rest.ok_or_else(|| Error::internal("nothing was bound"))?;
        if dml.with().is_some() {
            returning.iter_mut().for_each(|draft| enclose(draft, &source.rel));
        }
        let query = self.drafts.add_query(source);
        self.drafts.changes.push(Change { query, ..change });
        Ok(returning)
    }

    fn writable(
        &self,
        name: &ast::Name,
        action: &str,
        privilege: Privileges,
    ) -> Result<&'a Arc<Table>> {
        let object = self.context.relation(name)?;
        check_not_only(name, object)?;
        match &object.kind {
            ObjectKind::Table(table) => {
                self.context.authority().check(object, privilege)?;
                table.check_own("change")?;
                Ok(self.context.catalog.as_stored(table))
            }
            ObjectKind::View(_) => {
                Err(Error::unsupported(format!("{action} a view")).at(name.position))
            }
            _ => fail!(WRONG_OBJECT_TYPE, "cannot change {} \"{}\"", object.noun(), object.name),
        }
    }

    pub(super) fn enter_stored_row(
        &mut self,
        name: &ast::Name,
        table: &Table,
    ) -> Result<Vec<ColumnId>> {
        let Target { scope, stored } = self.target(name, table, None)?;
        self.level.scopes.push(scope.into());
        Ok(stored)
    }

    fn target(&mut self, name: &ast::Name, table: &Table, alias: Option<&Ident>) -> Result<Target> {
        let object = self.context.relation(name)?;
        let (_, scope) = self.read_unchecked(object)?;
        if !self.context.authority().may(object, Privileges::SELECT) {
            self.unreadable.extend(scope.columns.iter().map(|column| (column.id, object.id)));
        }
        let mut named = vec![None; table.stored_types.len()];
        for (column, visible) in table.columns.iter().zip(&scope.columns) {
            named[column.stored] = Some(visible.id);
        }
        let stored =
            named.into_iter().zip(&table.stored_types).enumerate().map(|(at, (id, ty))| {
                let name = if table.row_id == Some(at) { "row_id" } else { "" };
                id.unwrap_or_else(|| self.pool.add(name, ty.clone()))
            });
        let stored = stored.collect();
        let alias = alias.map(|name| ast::Alias { name: name.clone(), columns: Vec::new() });
        Ok(Target { scope: rename(scope, alias.as_ref())?, stored })
    }

    /// Binds `RETURNING` in the present level, over rows that have `columns`.
    fn returning(
        &mut self,
        list: &'a [ast::SelectItem],
        columns: &[ColumnId],
        change: &mut Change,
    ) -> Result<Option<Relation>> {
        if list.is_empty() {
            return Ok(None);
        }
        let items = self.in_clause(Clause::Scalar("RETURNING"), |b| b.select_list(list))?;
        if items.is_empty() {
            fail!(SYNTAX_ERROR, "RETURNING must have at least one column");
        }
        let (passed, rel) = self.drafts.pass("written", columns.iter().copied(), None);
        change.returning = Some(passed);
        Ok(Some(Relation { rel, items, order: Vec::new() }))
    }

    pub(crate) fn column_items(&self, ids: &[ColumnId]) -> Vec<Item> {
        ids.iter().map(|&id| item(self.pool.name(id), self.pool.expr(id))).collect()
    }
}

impl Drafts<'_> {
    /// How many queries there are.
    pub(crate) fn count(&self) -> usize {
        self.queries.len()
    }

    /// Gives the queries from `first` on the `WITH` queries that stand at the top of `bound`.
    pub(crate) fn enclose_from(&mut self, first: usize, bound: &Rel) {
        self.queries[first..].iter_mut().for_each(|draft| enclose(draft, bound));
    }

    pub(crate) fn add_lock(&mut self, lock: Lock) -> Result<()> {
        if self.locks.len() == MAX_CHANGES {
            fail!(
                STATEMENT_TOO_COMPLEX,
                "a statement may have {MAX_CHANGES} queries that lock rows"
            );
        }
        self.locks.push(lock);
        Ok(())
    }

    pub(crate) fn add_query(&mut self, relation: Relation) -> usize {
        self.queries.push(relation);
        self.queries.len() - 1
    }

    /// A new passed relation, and a read of it. `number` names the column that numbers its rows.
    pub(crate) fn pass(
        &mut self,
        name: &str,
        columns: impl Iterator<Item = ColumnId>,
        number: Option<ColumnId>,
    ) -> (usize, Rel) {
        let mut columns: Vec<_> = (1..).zip(columns).collect();
        let layout = Layout::new(1 + columns.len(), vec![Expr::column(ColumnId(0), Type::Int8)]);
        columns.extend(number.map(|id| (0, id)));
        let at = self.passed.len();
        self.passed.push(passed_relation(at, name, Arc::new(layout)));
        let id = self.passed[at].id;
        (at, Rel::Get { source: Source::Stored(id), columns })
    }
}

fn item(name: &str, expr: Expr) -> Item {
    Item { name: name.to_owned(), expr, typmod: NO_TYPMOD, position: 0 }
}

fn stored_items(table: &Table, row: Vec<Expr>) -> Vec<Item> {
    let mut items: Vec<_> = row.into_iter().map(|expr| item("row_id", expr)).collect();
    for column in &table.columns {
        items[column.stored].name.clone_from(&column.field.name);
    }
    items
}

fn rows_of(rel: Rel, items: impl IntoIterator<Item = Item>) -> Relation {
    Relation { rel, items: items.into_iter().collect(), order: Vec::new() }
}
