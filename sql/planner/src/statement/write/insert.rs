//! `INSERT`.

use std::sync::Arc;

use tidewell_data::Result;
use tidewell_plan::{Expr, Rel};
use tidewell_syntax::ast::{self, ExprKind, Overriding, QueryBody};

use super::assign::{Place, default_value, null_row, target_column, why_generated};
use super::{Bound, rows_of, stored_items};
use crate::bind::Binder;
use crate::bind::expr::Operand;
use crate::bind::query::check_row_lengths;
use crate::bind::scope::Clause;
use crate::{Change, Identity, Privileges, Table, TableColumn, WriteKind};

/// The stored columns that a statement gives a value, and those values.
struct Given {
    rel: Rel,
    values: Vec<Option<Expr>>,
}

impl<'a> Binder<'a> {
    pub(super) fn insert(&mut self, insert: &'a ast::Insert) -> Result<Bound> {
        let table = self.writable(&insert.table, "INSERT into", Privileges::INSERT)?;
        let places = places(table, &insert.columns)?;
        let Given { rel, values } = match insert.source.as_deref() {
            None => Given { rel: Rel::unit(), values: vec![None; table.layout.width()] },
            Some(source) => match bare_values(source) {
                Some(rows) => self.insert_values(insert, rows, table, &places)?,
                None => self.insert_query(insert, source, table, &places)?,
            },
        };
        let mut change = Change::new(WriteKind::Insert, Arc::clone(table), 0);
        change.defaults = (0..table.columns.len())
            .filter(|&at| {
                let column = &table.columns[at];
                column.effective_default().is_some() && values[column.stored].is_none()
            })
            .collect();
        let row = values.into_iter().zip(null_row(table));
        let row = row.map(|(given, null)| given.unwrap_or(null)).collect();
        let (source, mut returning) = (rows_of(rel, stored_items(table, row)), None);
        if insert.on_conflict.is_some() || !insert.returning.is_empty() {
            let target = self.target(&insert.table, table, insert.alias.as_ref())?;
            self.level.scopes.push(target.scope.into());
            if let Some(clause) = &insert.on_conflict {
                change.on_conflict =
                    Some(self.on_conflict(clause, insert, table, &target.stored)?);
            }
            returning = self.returning(&insert.returning, &target.stored, &mut change)?;
        }
        Ok(Bound { change, source, returning })
    }

    fn insert_query(
        &mut self,
        insert: &ast::Insert,
        source: &'a ast::Query,
        table: &Table,
        places: &[Place<'a>],
    ) -> Result<Given> {
        let source = self.subquery(source)?;
        check_arity(source.items.iter().map(|item| item.position), insert, places)?;
        let mut values = vec![None; table.layout.width()];
        for (item, place) in source.items.iter().zip(places) {
            self.give(&mut values, place, Operand::from(item), insert.overriding)?;
        }
        Ok(Given { rel: source.rel, values })
    }

    /// Each cell goes straight to its column's type, so the rows need no common one.
    fn insert_values(
        &mut self,
        insert: &ast::Insert,
        source: &'a [Vec<ast::Expr>],
        table: &Table,
        places: &[Place<'a>],
    ) -> Result<Given> {
        check_row_lengths(source)?;
        check_arity(source.iter().take(1).flatten().map(|cell| cell.position), insert, places)?;
        let places = &places[..source.first().map_or(0, Vec::len)];
        let mut filled: Vec<&TableColumn> = places.iter().map(|place| place.column).collect();
        filled.sort_by_key(|column| column.stored);
        filled.dedup_by_key(|column| column.stored);

        self.level.clause = Clause::Scalar("VALUES");
        self.level.single_row = source.len() == 1;
        let mut values = vec![None; table.layout.width()];
        let mut rows = Vec::with_capacity(source.len());
        let base = self.stacked;
        for cells in source {
            self.alongside(base, |binder| {
                cells.iter().zip(places).try_for_each(|(cell, place)| {
                    if matches!(cell.kind, ExprKind::Default) {
                        return place.check_whole_for_default();
                    }
                    let value = binder.operand(cell)?;
                    binder.give(&mut values, place, value, insert.overriding)
                })
            })?;
            if !self.level.set_calls.is_empty() {
                return Ok(Given { rel: self.apply_sets(Rel::unit()), values });
            }
            let cell = |column: &&TableColumn| {
                values[column.stored].take().unwrap_or_else(|| default_value(column))
            };
            rows.push(filled.iter().map(cell).collect());
        }
        let mut columns = Vec::new();
        for column in filled {
            let id = self.new_column(&column.field).id;
            values[column.stored] = Some(self.pool.expr(id));
            columns.push(id);
        }
        Ok(Given { rel: Rel::Values { columns, rows }, values })
    }

    fn give(
        &mut self,
        values: &mut [Option<Expr>],
        place: &Place<'a>,
        value: Operand,
        overriding: Option<Overriding>,
    ) -> Result<()> {
        let column = place.column;
        let before = values[column.stored].take();
        let before = before.unwrap_or_else(|| Expr::null(column.field.ty.clone()));
        let value = self.store(place, before, value)?;
        let name = &column.field.name;
        let refusal =
            || error!(GENERATED_ALWAYS, "cannot insert a non-DEFAULT value into column \"{name}\"");
        match (column.identity, overriding) {
            _ if column.generated.is_some() => {
                return Err(refusal().with_detail(why_generated(column)));
            }
            (Some(Identity::Always), None) => {
                return Err(refusal()
                    .with_detail(why_generated(column))
                    .with_hint("Use OVERRIDING SYSTEM VALUE to override."));
            }
            (Some(_), Some(Overriding::UserValue)) => {}
            _ => values[column.stored] = Some(value),
        }
        Ok(())
    }
}

/// The listed targets, or every column if there is no list.
fn places<'a>(table: &'a Table, targets: &'a [ast::Target]) -> Result<Vec<Place<'a>>> {
    if targets.is_empty() {
        return Ok(table
            .columns
            .iter()
            .map(|column| Place { column, steps: &[], position: 0 })
            .collect());
    }
    let mut places: Vec<Place<'a>> = Vec::new();
    let mut seen = vec![None; table.layout.width()];
    for target in targets {
        let place = Place::new(target_column(table, &target.column)?, target);
        if place.repeats(&mut seen) {
            let name = &target.column.name;
            let error = error!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
            return Err(error.at(place.position));
        }
        places.push(place);
    }
    Ok(places)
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
    insert: &ast::Insert,
    places: &[Place<'_>],
) -> Result<()> {
    let positions: Vec<usize> = values.collect();
    if let Some(&extra) = positions.get(places.len()) {
        return Err(
            error!(SYNTAX_ERROR, "INSERT has more expressions than target columns").at(extra)
        );
    }
    if let Some(extra) = insert.columns.get(positions.len()) {
        return Err(error!(SYNTAX_ERROR, "INSERT has more target columns than expressions")
            .at(extra.column.position));
    }
    Ok(())
}
