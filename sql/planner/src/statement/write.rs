//! `INSERT`, `UPDATE` and `DELETE`, each as one query over whole stored rows.

use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{Expr, Rel};
use tidewell_syntax::ast::{self, Assignment, ExprKind, Ident, QueryBody};

use crate::bind::Binder;
use crate::bind::expr::Operand;
use crate::bind::query::{Item, Relation, check_row_lengths, rename};
use crate::bind::scope::Clause;
use crate::lookup::check_distinct_columns;
use crate::suggest::closest;
use crate::{NO_TYPMOD, ObjectKind, Table, TableColumn, Write, WriteKind, refuse};

impl<'a> Binder<'a> {
    pub(super) fn insert(&mut self, insert: &'a ast::Insert) -> Result<Write> {
        refuse([
            (insert.on_conflict.is_some(), "ON CONFLICT"),
            (!insert.returning.is_empty(), "RETURNING"),
        ])?;
        let table = self.writable(&insert.table, "INSERT into")?;
        let names = insert.columns.iter().map(target_name).collect::<Result<Vec<_>>>()?;
        let targets = target_columns(table, &names)?;
        let relation = self.with(insert.with.as_ref(), |binder| {
            let Some(source) = &insert.source else {
                return Ok(stored_rows(Rel::unit(), table, default_row(table)));
            };
            if let Some(rows) = bare_values(source) {
                check_row_lengths(rows)?;
                check_arity(
                    rows.iter().take(1).flatten().map(|cell| cell.position),
                    &names,
                    &targets,
                )?;
                return binder.insert_values(rows, table, &targets);
            }
            let source = binder.subquery(source)?;
            check_arity(source.items.iter().map(|item| item.position), &names, &targets)?;
            let mut row = default_row(table);
            for (item, column) in source.items.iter().zip(&targets) {
                row[column.stored] = binder.assign(Operand::from(item), &column.field)?;
            }
            Ok(stored_rows(source.rel, table, row))
        })?;
        Ok(Write {
            kind: WriteKind::Insert,
            table: Arc::clone(table),
            query: self.finish(relation)?,
        })
    }

    pub(super) fn update(&mut self, update: &'a ast::Update) -> Result<Write> {
        refuse([
            (!update.from.is_empty(), "UPDATE with FROM"),
            (!update.returning.is_empty(), "RETURNING"),
        ])?;
        let table = self.writable(&update.table, "UPDATE of")?;
        let relation = self.with(update.with.as_ref(), |binder| {
            let mut rows =
                binder.matching(&update.table, update.alias.as_ref(), update.filter.as_ref())?;
            let mut row: Vec<Expr> = rows.items.iter().map(|item| item.expr.clone()).collect();
            let mut assigned = vec![false; row.len()];
            binder.level.clause = Clause::Scalar("UPDATE");
            for (target, value) in single_assignments(&update.assignments)? {
                let column = target_column(table, target_name(target)?)?;
                if std::mem::replace(&mut assigned[column.stored], true) {
                    fail!(
                        SYNTAX_ERROR,
                        "multiple assignments to same column \"{}\"",
                        column.field.name
                    );
                }
                row[column.stored] = binder.column_value(value, column)?;
            }
            let mut new = stored_rows(Rel::unit(), table, row);
            rows.items.append(&mut new.items);
            Ok(rows)
        })?;
        Ok(Write {
            kind: WriteKind::Update,
            table: Arc::clone(table),
            query: self.finish(relation)?,
        })
    }

    pub(super) fn delete(&mut self, delete: &'a ast::Delete) -> Result<Write> {
        refuse([
            (!delete.using.is_empty(), "DELETE with USING"),
            (!delete.returning.is_empty(), "RETURNING"),
        ])?;
        let table = self.writable(&delete.table, "DELETE from")?;
        let relation = self.with(delete.with.as_ref(), |binder| {
            binder.matching(&delete.table, delete.alias.as_ref(), delete.filter.as_ref())
        })?;
        Ok(Write {
            kind: WriteKind::Delete,
            table: Arc::clone(table),
            query: self.finish(relation)?,
        })
    }

    fn writable(&self, name: &ast::Name, action: &str) -> Result<&'a Arc<Table>> {
        let object = self.context.relation(name)?;
        match &object.kind {
            ObjectKind::Table(table) => Ok(table),
            ObjectKind::View(_) => {
                Err(Error::unsupported(format!("{action} a view")).at(name.position))
            }
            _ => fail!(WRONG_OBJECT_TYPE, "cannot change {} \"{}\"", object.noun(), object.name),
        }
    }

    /// The stored rows that a statement changes. The table's names come into scope.
    fn matching(
        &mut self,
        name: &ast::Name,
        alias: Option<&Ident>,
        filter: Option<&'a ast::Expr>,
    ) -> Result<Relation> {
        let (rel, table) = self.read_object(self.context.relation(name)?)?;
        let alias = alias.map(|name| ast::Alias { name: name.clone(), columns: Vec::new() });
        self.level.scopes.push(rename(table, alias.as_ref())?.into());
        let items = rel
            .columns()
            .into_iter()
            .map(|id| item(self.pool.name(id), self.pool.expr(id)))
            .collect();
        Ok(Relation { rel: self.filter(rel, filter)?, items, order: Vec::new() })
    }

    /// Each cell goes straight to its column's type, so the rows need no common one.
    fn insert_values(
        &mut self,
        source: &'a [Vec<ast::Expr>],
        table: &Table,
        targets: &[&TableColumn],
    ) -> Result<Relation> {
        self.level.clause = Clause::Scalar("VALUES");
        let width = source.first().map_or(0, Vec::len);
        let mut rows = Vec::with_capacity(source.len());
        for cells in source {
            let mut row = Vec::with_capacity(width);
            for (cell, column) in cells.iter().zip(targets) {
                row.push(self.column_value(cell, column)?);
            }
            rows.push(row);
        }
        let (mut row, mut columns) = (default_row(table), Vec::new());
        for column in &targets[..width] {
            let id = self.new_column(&column.field).id;
            row[column.stored] = self.pool.expr(id);
            columns.push(id);
        }
        Ok(stored_rows(Rel::Values { columns, rows }, table, row))
    }

    fn column_value(&mut self, value: &'a ast::Expr, column: &TableColumn) -> Result<Expr> {
        if matches!(value.kind, ExprKind::Default) {
            return Ok(default_value(column));
        }
        let operand = self.operand(value)?;
        self.assign(operand, &column.field)
    }
}

/// The stored row of which no column is given.
pub(super) fn default_row(table: &Table) -> Vec<Expr> {
    let mut row = vec![Expr::null(Type::Int8); table.layout.width()];
    table.columns.iter().for_each(|column| row[column.stored] = default_value(column));
    row
}

/// The named columns, or all if there are no names.
pub(super) fn target_columns<'t>(
    table: &'t Table,
    names: &[&Ident],
) -> Result<Vec<&'t TableColumn>> {
    if names.is_empty() {
        return Ok(table.columns.iter().collect());
    }
    let columns = names.iter().map(|name| target_column(table, name)).collect::<Result<_>>()?;
    check_distinct_columns(names.iter().copied())?;
    Ok(columns)
}

fn default_value(column: &TableColumn) -> Expr {
    Expr::null(column.field.ty.clone())
}

fn target_column<'t>(
    table: &'t Table,
    Ident { name, position }: &Ident,
) -> Result<&'t TableColumn> {
    table.columns.iter().find(|column| column.field.name == *name).ok_or_else(|| {
        let error = error!(
            UNDEFINED_COLUMN,
            "column \"{name}\" of relation \"{}\" does not exist", table.name
        );
        match closest(name, table.columns.iter(), |column| &column.field.name) {
            Some(near) => {
                error.with_hint(format!("Perhaps you meant the column \"{}\".", near.field.name))
            }
            None => error,
        }
        .at(*position)
    })
}

fn target_name(target: &ast::Target) -> Result<&Ident> {
    if target.steps.is_empty() {
        return Ok(&target.column);
    }
    Err(Error::unsupported("assignment to a part of a column").at(target.column.position))
}

fn item(name: &str, expr: Expr) -> Item {
    Item { name: name.to_owned(), expr, typmod: NO_TYPMOD, position: 0 }
}

fn stored_rows(rel: Rel, table: &Table, row: Vec<Expr>) -> Relation {
    let mut items: Vec<_> = row.into_iter().map(|expr| item("row_id", expr)).collect();
    table
        .columns
        .iter()
        .for_each(|column| items[column.stored].name.clone_from(&column.field.name));
    Relation { rel, items, order: Vec::new() }
}

/// The rows of a `VALUES` that has no other clause.
fn bare_values(query: &ast::Query) -> Option<&[Vec<ast::Expr>]> {
    match query {
        ast::Query {
            with: None, body: QueryBody::Values(rows), limit: None, offset: None, ..
        } if query.order_by.is_empty() && query.locking.is_empty() => Some(rows),
        _ => None,
    }
}

/// Without a list of names, the last columns may go without a value.
fn check_arity(
    values: impl Iterator<Item = usize>,
    names: &[&Ident],
    targets: &[&TableColumn],
) -> Result<()> {
    let positions: Vec<usize> = values.collect();
    if let Some(&extra) = positions.get(targets.len()) {
        return Err(
            error!(SYNTAX_ERROR, "INSERT has more expressions than target columns").at(extra)
        );
    }
    if let Some(extra) = names.get(positions.len()) {
        return Err(error!(SYNTAX_ERROR, "INSERT has more target columns than expressions")
            .at(extra.position));
    }
    Ok(())
}

fn single_assignments(list: &[Assignment]) -> Result<Vec<(&ast::Target, &ast::Expr)>> {
    let mut singles = Vec::new();
    for assignment in list {
        match assignment {
            Assignment::Single { target, value } => singles.push((target, value)),
            Assignment::Multiple { targets, source } => {
                let ExprKind::Row { fields, .. } = &source.kind else {
                    let feature = "a multiple-column UPDATE from anything but a row constructor";
                    return Err(Error::unsupported(feature).at(source.position));
                };
                if fields.len() != targets.len() {
                    let error =
                        error!(SYNTAX_ERROR, "number of columns does not match number of values");
                    return Err(error.at(source.position));
                }
                singles.extend(targets.iter().zip(fields));
            }
        }
    }
    Ok(singles)
}
