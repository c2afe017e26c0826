//! Calls of aggregates and of `GROUPING`. Each belongs to the innermost query whose columns it
//! reads, and is a column of that query.

use tidewell_data::sort::SortKey;
use tidewell_data::{Error, Result, Type};
use tidewell_functions::{
    AggregateCall, AggregateFunction, Routine, is_ordered_set, resolve_function,
};
use tidewell_plan::{ColumnId, Expr};
use tidewell_syntax::ast;

use super::type_name::is_built_in;
use crate::bind::query::{check_comparable, direction};
use crate::bind::scope::{Clause, Level};
use crate::bind::{Binder, too_complex};

/// The distinct aggregates of one `SELECT`, of which `avg` is two.
const MAX_AGGREGATES: usize = 4096;

/// As many as a query may have columns.
const MAX_SORT_KEYS: usize = 1664;

/// The result of `GROUPING` is an `integer` with a bit for each.
const MAX_GROUPING_ARGUMENTS: usize = 31;

pub(crate) struct GroupingCall {
    pub(crate) column: ColumnId,
    pub(crate) arguments: Vec<Expr>,
    pub(crate) position: usize,
}

impl Level {
    /// Whether the column is the result of one of its aggregates, or of `GROUPING`.
    pub(crate) fn aggregates_into(&self, id: ColumnId) -> bool {
        self.aggregates.iter().any(|(column, _)| *column == id)
            || self.groupings.iter().any(|call| call.column == id)
    }
}

impl<'a> Binder<'a> {
    /// The columns that the expressions read, those that their subqueries name included.
    pub(crate) fn columns_reached<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<ColumnId>> {
        let mut columns: Vec<_> = exprs.into_iter().flat_map(Expr::columns).collect();
        for id in columns.clone() {
            self.visit_subquery(id, &mut |_, expr| {
                columns.extend(expr.columns());
                Ok(())
            })?;
        }
        columns.sort_unstable();
        columns.dedup();
        Ok(columns)
    }

    pub(super) fn aggregate(&mut self, call: &'a ast::Call) -> Result<Expr> {
        let (function, bound) = self.aggregate_call(call, Clause::AggregateArgument)?;
        let keys = bound.order.iter().map(|key| &key.column);
        let read = self.columns_reached(bound.arguments.iter().chain(&bound.filter).chain(keys))?;
        let distance = self.aggregating_level(&read, "aggregate functions")?;
        let direct = self.columns_reached(&bound.direct)?;
        if self.nearest_level(&direct).is_some_and(|nearest| nearest < distance) {
            fail!(
                GROUPING_ERROR,
                "outer-level aggregate cannot contain a lower-level variable in its direct arguments"
            );
        }
        let level = self.outer.iter_mut().chain([&mut self.level]).rev().nth(distance);
        let level = level.ok_or_else(no_level)?;
        let pool = &mut self.pool;
        let mut columns = Vec::new();
        let finished = function.expand(bound, &mut |aggregate, ty| {
            let repeatable = !aggregate.exprs().any(Expr::is_volatile);
            let same = level.aggregates.iter().find(|(_, other)| repeatable && *other == aggregate);
            let id = same.map(|(id, _)| *id).unwrap_or_else(|| {
                let id = pool.add(call.name.name.as_str(), ty.clone());
                level.aggregates.push((id, aggregate));
                id
            });
            columns.push(id);
            Expr::column(id, ty)
        })?;
        if level.aggregates.len() > MAX_AGGREGATES {
            return Err(too_complex(format!("A SELECT may have {MAX_AGGREGATES} aggregates.")));
        }
        self.import_columns(distance, &columns);
        Ok(finished)
    }

    /// `GROUPING(a, b)`.
    pub(super) fn grouping(&mut self, sources: &'a [ast::Expr], position: usize) -> Result<Expr> {
        if sources.len() > MAX_GROUPING_ARGUMENTS {
            fail!(TOO_MANY_ARGUMENTS, "GROUPING must have fewer than 32 arguments");
        }
        let arguments = self.in_clause(Clause::AggregateArgument, |binder| {
            sources.iter().map(|source| binder.resolved(source)).collect::<Result<Vec<_>>>()
        })?;
        let read = self.columns_reached(&arguments)?;
        let distance = self.aggregating_level(&read, "grouping operations")?;
        let level = self.outer.iter_mut().chain([&mut self.level]).rev().nth(distance);
        let calls = &mut level.ok_or_else(no_level)?.groupings;
        let same = calls.iter().find(|call| call.arguments == arguments).map(|call| call.column);
        let column = same.unwrap_or_else(|| {
            let column = self.pool.add("grouping", Type::Int4);
            calls.push(GroupingCall { column, arguments, position });
            column
        });
        self.import_columns(distance, &[column]);
        Ok(self.pool.expr(column))
    }

    /// Resolves the call, whose arguments stand `inside` an aggregate or a window function.
    pub(super) fn aggregate_call(
        &mut self,
        call: &'a ast::Call,
        inside: Clause,
    ) -> Result<(&'static AggregateFunction, AggregateCall)> {
        let name = &call.name;
        if call.order_by.len() > MAX_SORT_KEYS {
            fail!(TOO_MANY_COLUMNS, "an aggregate can have at most {MAX_SORT_KEYS} sort keys");
        }
        let operands = self.in_clause(inside, |binder| {
            let mut operands = binder.arguments(call)?;
            for key in call.order_by.iter().filter(|_| call.within_group) {
                operands.push(binder.operand(&key.expr)?);
            }
            Ok(operands)
        })?;
        let types: Vec<_> = operands.iter().map(|operand| operand.expr.ty.clone()).collect();
        let written = if is_built_in(name) { name.name.clone() } else { name.to_string() };
        let resolved = resolve_function(&written, &types)?;
        let function = match resolved.routine {
            Routine::Aggregate(function) => function,
            _ => fail!(
                WRONG_OBJECT_TYPE,
                "WITHIN GROUP specified, but {name} is not an aggregate function"
            ),
        };
        check_form(call, function)?;
        let uncast: Vec<_> =
            operands.iter().filter(|_| call.distinct).map(|it| it.expr.clone()).collect();
        let mut arguments = self.cast_all(operands, &resolved.arguments)?;
        let (mut direct, mut order) = (Vec::new(), Vec::new());
        if call.within_group {
            let ordered = arguments.split_off(arguments.len() - call.order_by.len());
            direct = std::mem::replace(&mut arguments, ordered);
        }
        for (at, key) in call.order_by.iter().enumerate() {
            let column = match arguments.get(at).filter(|_| call.within_group) {
                Some(argument) => argument.clone(),
                None => self.in_clause(inside, |binder| binder.resolved(&key.expr))?,
            };
            check_comparable(&column.ty, "an ordering").map_err(|e| e.at(key.expr.position))?;
            if call.distinct && !uncast.contains(&column) && !is_literal_among(&column, &uncast) {
                let error = error!(
                    INVALID_COLUMN_REFERENCE,
                    "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
                );
                return Err(error.at(key.expr.position));
            }
            order.push(SortKey { column, direction: direction(key)? });
        }
        for argument in arguments.iter().filter(|_| call.distinct) {
            check_comparable(&argument.ty, "an equality")?;
        }
        let filter = call.filter.as_ref().map(|filter| self.predicate(filter, "FILTER", "FILTER"));
        let (filter, distinct, result) = (filter.transpose()?, call.distinct, resolved.result);
        Ok((function, AggregateCall { arguments, distinct, filter, order, direct, result }))
    }

    /// How many levels out is the query that aggregates these columns. It must allow that here.
    fn aggregating_level(&mut self, read: &[ColumnId], what: &str) -> Result<usize> {
        let distance = self.nearest_level(read).unwrap_or(0);
        let level = self.levels().nth(distance).ok_or_else(no_level)?;
        if level.clause == Clause::AggregateArgument
            || read.iter().any(|&id| level.aggregates_into(id))
        {
            fail!(GROUPING_ERROR, "aggregate function calls cannot be nested");
        }
        if let Clause::Scalar(place) = level.clause {
            fail!(GROUPING_ERROR, "{what} are not allowed in {place}");
        }
        if level.reads_recursion {
            fail!(
                INVALID_RECURSION,
                "{what} are not allowed in a recursive query's recursive term"
            );
        }
        for &id in read.iter().filter(|_| distance > 0) {
            let subquery = self.pool.subquery_mut(id);
            if subquery.is_some_and(|it| !it.output.rel.locals_read().is_empty()) {
                return Err(Error::unsupported("a WITH query in an aggregate of an outer query"));
            }
        }
        Ok(distance)
    }

    fn nearest_level(&self, columns: &[ColumnId]) -> Option<usize> {
        self.levels()
            .position(|level| columns.iter().any(|&id| level.owns(id) || level.aggregates_into(id)))
    }

    /// Records that the innermost levels read columns of the one that is `distance` levels out.
    fn import_columns(&mut self, distance: usize, columns: &[ColumnId]) {
        for level in self.outer.iter_mut().chain([&mut self.level]).rev().take(distance) {
            level.correlated.extend(columns);
        }
    }
}

/// A literal argument has no type until the call is resolved.
fn is_literal_among(key: &Expr, arguments: &[Expr]) -> bool {
    arguments.iter().any(|argument| argument.ty == Type::Unknown && argument.same_as(key))
}

fn check_form(call: &ast::Call, function: &AggregateFunction) -> Result<()> {
    let name = &call.name;
    let hypothetical = super::window::is_window_function(name) && is_ordered_set(&name.name);
    let ordered = if hypothetical { call.args.len() } else { 1 };
    match (function.is_ordered_set(), call.within_group) {
        (true, false) => {
            fail!(WRONG_OBJECT_TYPE, "WITHIN GROUP is required for ordered-set aggregate {name}")
        }
        (false, true) => fail!(
            WRONG_OBJECT_TYPE,
            "{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP"
        ),
        (true, true) if call.order_by.len() != ordered => fail!(
            UNDEFINED_FUNCTION,
            "function {name} does not exist for {} direct arguments and {} ordering columns",
            call.args.len(),
            call.order_by.len()
        ),
        (false, false) if call.args.is_empty() && !call.star => fail!(
            WRONG_OBJECT_TYPE,
            "{name}(*) must be used to call a parameterless aggregate function"
        ),
        _ => Ok(()),
    }
}

fn no_level() -> Error {
    Error::internal("an aggregate belongs to no query")
}
