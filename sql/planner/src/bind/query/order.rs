//! `DISTINCT`, `ORDER BY`, `LIMIT` and `OFFSET`: what is done to a query's output rows.

use tidewell_data::sort::{Direction, SortKey};
use tidewell_data::{Datum, Error, Result, SqlState, Type};
use tidewell_plan::{ColumnId, Expr, Rel, Top};
use tidewell_syntax::ast::{self, ExprKind, Literal, NullsOrder, QueryBody};

use super::{Item, Relation, check_width};
use crate::bind::Binder;
use crate::bind::scope::{Clause, ScopeTable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duplicates {
    Keep,
    Remove,
}

pub(super) struct Ordering {
    /// The items after so many exist only to be sorted by.
    pub(super) visible: usize,
    /// Of items, by position.
    keys: Vec<SortKey>,
    duplicates: Duplicates,
    limit: Option<Expr>,
    offset: Option<Expr>,
}

impl Relation {
    /// Turns its order into an operator, which a one-shot plan may keep.
    pub(crate) fn keep_order(mut self) -> Self {
        let order = std::mem::take(&mut self.order);
        let mut top = &self.rel;
        while let Rel::Let { body, .. } = top {
            top = body;
        }
        if !order.is_empty() && !matches!(top, Rel::TopK { top, .. } if top.order == order) {
            self.rel = top_k(self.rel, &self.items, order, None, None);
        }
        self
    }
}

impl<'a> Binder<'a> {
    /// Orders and limits a `VALUES` or a set operation, whose output is all that is in scope.
    pub(super) fn order_result(
        &mut self,
        relation: Relation,
        query: &'a ast::Query,
    ) -> Result<Relation> {
        if query.order_by.is_empty() && query.limit.is_none() && query.offset.is_none() {
            return Ok(relation);
        }
        self.in_level(|binder| {
            let (rel, columns) = binder.name_columns(relation)?;
            let mut items = binder.items(&columns, query.position);
            binder.level.scopes.push(ScopeTable { columns, ..ScopeTable::default() }.into());
            binder.level.clause = Clause::Scalar("ORDER BY");
            let ordering = binder.ordering(query, &mut items, Duplicates::Keep)?;
            if let Some(extra) = items.get(ordering.visible)
                && matches!(query.body, QueryBody::SetOperation { .. })
            {
                let error =
                    error!(FEATURE_NOT_SUPPORTED, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause");
                let detail = "Only result column names can be used, not expressions or functions.";
                return Err(error.with_detail(detail).at(extra.position));
            }
            binder.apply_ordering(rel, items, ordering)
        })
    }

    /// Binds the clauses, and appends the sort keys that `items` lacks.
    pub(super) fn ordering(
        &mut self,
        query: &'a ast::Query,
        items: &mut Vec<Item>,
        duplicates: Duplicates,
    ) -> Result<Ordering> {
        if query.with_ties {
            return Err(Error::unsupported("FETCH WITH TIES"));
        }
        let visible = items.len();
        let mut keys: Vec<SortKey> = Vec::new();
        for key in &query.order_by {
            let column = self.sort_item(&key.expr, items, visible)?;
            if column >= visible && duplicates == Duplicates::Remove {
                let message =
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
                return Err(error!(INVALID_COLUMN_REFERENCE, "{message}").at(key.expr.position));
            }
            self.resolve_item(&mut items[column])?;
            let direction = direction(key)?;
            if keys.iter().all(|earlier| earlier.column != column) {
                keys.push(SortKey { column, direction });
            }
        }
        let negative = SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE;
        let offset = self.row_count(query.offset.as_ref(), "OFFSET", negative)?;
        let negative = SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE;
        let limit = self.row_count(query.limit.as_ref(), "LIMIT", negative)?;
        Ok(Ordering { visible, keys, duplicates, limit, offset })
    }

    pub(super) fn apply_ordering(
        &mut self,
        mut rel: Rel,
        mut items: Vec<Item>,
        ordering: Ordering,
    ) -> Result<Relation> {
        let Ordering { visible, keys, duplicates, limit, offset } = ordering;
        let limited = limit.is_some() || offset.is_some();
        if keys.is_empty() && duplicates == Duplicates::Keep && !limited {
            return Ok(Relation { rel, items, order: Vec::new() });
        }
        let (mut computed, mut columns) = (Vec::new(), Vec::new());
        for item in &mut items {
            if duplicates == Duplicates::Remove {
                self.resolve_item(item)?;
            }
            // What still has no type is a constant, and is left for the consumer to compute.
            let typed = item.expr.ty != Type::Unknown;
            columns.push(typed.then(|| self.item_column(item, &mut computed)));
        }
        rel = rel.map(computed);
        if duplicates == Duplicates::Remove {
            rel = rel.distinct(&columns.iter().flatten().copied().collect::<Vec<_>>());
        }
        let by_column =
            |key: SortKey| Some(SortKey { column: columns[key.column]?, direction: key.direction });
        let order: Vec<_> = keys.into_iter().filter_map(by_column).collect();
        items.truncate(visible);
        if limited {
            rel = top_k(rel, &items, order.clone(), limit, offset);
        }
        Ok(Relation { rel, items, order })
    }

    fn sort_item(
        &mut self,
        key: &'a ast::Expr,
        items: &mut Vec<Item>,
        visible: usize,
    ) -> Result<usize> {
        if let Some(named) = output_reference(key, &items[..visible], "ORDER BY")? {
            return Ok(named);
        }
        let item = self.item("", key)?;
        if let Some(same) = items.iter().position(|other| other.expr == item.expr) {
            return Ok(same);
        }
        items.push(item);
        check_width(items.len())?;
        Ok(items.len() - 1)
    }

    fn row_count(
        &mut self,
        count: Option<&'a ast::Expr>,
        clause: &'static str,
        negative: SqlState,
    ) -> Result<Option<Expr>> {
        let Some(count) = count else { return Ok(None) };
        let bind = |binder: &mut Self| binder.argument_of(count, &Type::Int8, clause);
        let expr = self.in_clause(Clause::Scalar(clause), bind)?;
        if !expr.reads_only(|_| false) {
            let error =
                error!(INVALID_COLUMN_REFERENCE, "argument of {clause} must not contain variables");
            return Err(error.at(count.position));
        }
        match expr.as_literal() {
            Some(Datum::Null) => Ok(None),
            Some(Datum::Word(..0)) => {
                Err(Error::new(negative, format!("{clause} must not be negative")))
            }
            _ => Ok(Some(expr)),
        }
    }
}

/// The output column that a key names by its number or its bare name, if it does.
pub(super) fn output_reference(
    key: &ast::Expr,
    items: &[Item],
    clause: &str,
) -> Result<Option<usize>> {
    let error = match &key.kind {
        ExprKind::Column(path) if path.len() == 1 => {
            let name = &path[0].name;
            let mut named = (0..items.len()).filter(|&at| items[at].name == *name);
            let Some(first) = named.next() else { return Ok(None) };
            if named.all(|other| items[other].expr == items[first].expr) {
                return Ok(Some(first));
            }
            error!(AMBIGUOUS_COLUMN, "{clause} \"{name}\" is ambiguous")
        }
        ExprKind::Literal(Literal::Integer(number)) if i32::try_from(*number).is_ok() => {
            if (1..=items.len() as i64).contains(number) {
                return Ok(Some(*number as usize - 1));
            }
            error!(INVALID_COLUMN_REFERENCE, "{clause} position {number} is not in select list")
        }
        ExprKind::Literal(_) => error!(SYNTAX_ERROR, "non-integer constant in {clause}"),
        _ => return Ok(None),
    };
    Err(error.at(key.position))
}

fn direction(key: &ast::SortKey) -> Result<Direction> {
    let mut direction = match &key.direction {
        ast::Direction::Ascending => Direction::ASCENDING,
        ast::Direction::Descending => Direction::DESCENDING,
        ast::Direction::Using(operator) => match operator.name.as_str() {
            "<" => Direction::ASCENDING,
            ">" => Direction::DESCENDING,
            other => {
                let error =
                    error!(WRONG_OBJECT_TYPE, "operator {other} is not a valid ordering operator");
                return Err(error.at(operator.position));
            }
        },
    };
    if let Some(nulls) = key.nulls {
        direction.nulls_first = nulls == NullsOrder::First;
    }
    Ok(direction)
}

fn top_k(
    input: Rel,
    items: &[Item],
    order: Vec<SortKey<ColumnId>>,
    limit: Option<Expr>,
    offset: Option<Expr>,
) -> Rel {
    let mut tiebreak = Vec::new();
    for column in items.iter().filter_map(|item| item.expr.as_column()) {
        if !tiebreak.contains(&column) && order.iter().all(|key| key.column != column) {
            tiebreak.push(column);
        }
    }
    let [limit, offset] = [limit, offset].map(|count| count.unwrap_or(Expr::null(Type::Int8)));
    let top = Top { group: Vec::new(), order, tiebreak, limit, offset, ties: false };
    Rel::TopK { input: Box::new(input), top: Box::new(top) }
}
