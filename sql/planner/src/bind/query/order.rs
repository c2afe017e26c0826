//! `DISTINCT` and `ORDER BY`: what is done to a query's output rows.

use std::borrow::Cow;
use std::collections::HashMap;

use tidewell_data::sort::{Direction, SortKey};
use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ColumnId, Expr, Rel, Top};
use tidewell_syntax::ast::{self, Distinct, ExprKind, Literal, NullsOrder, QueryBody};

use super::limit::{top_k, whole, with_skipped};
use super::{Item, Relation, check_equality, check_width};
use crate::bind::Binder;
use crate::bind::scope::{Clause, ScopeTable};

#[derive(PartialEq, Eq)]
enum Duplicates {
    Keep,
    Remove,
    /// `DISTINCT ON` the items at these positions.
    FirstOfEach(Vec<usize>),
}

pub(super) struct Ordering {
    /// The items after so many exist only to be sorted by.
    pub(super) visible: usize,
    /// Of items, by position.
    pub(super) keys: Vec<SortKey>,
    duplicates: Duplicates,
    pub(super) counts: Option<Top>,
}

impl Relation {
    /// Turns its order into an operator, which a one-shot plan may keep.
    pub(crate) fn keep_order(mut self) -> Self {
        let order = std::mem::take(&mut self.order);
        let mut top = &self.rel;
        while let Rel::Let { body, .. } = top {
            top = body;
        }
        let sorts = |top: &Top| top.group.is_empty() && top.order == order;
        if !order.is_empty() && !matches!(top, Rel::TopK { top, .. } if sorts(top)) {
            self.rel = top_k(self.rel, whole(order, &shown(&self.items)));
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
            let ordering = binder.ordering(query, &mut items, None)?;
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

    /// Binds the clauses, and appends the keys that `items` lacks.
    pub(super) fn ordering(
        &mut self,
        query: &'a ast::Query,
        items: &mut Vec<Item>,
        distinct: Option<&'a Distinct>,
    ) -> Result<Ordering> {
        let visible = items.len();
        let mut keys: Vec<SortKey> = Vec::new();
        for key in &query.order_by {
            let column = self.key_item(&key.expr, items, visible, "ORDER BY")?;
            let placed = |error: Error| error.at(key.expr.position);
            check_comparable(&items[column].expr.ty, "an ordering").map_err(placed)?;
            if column >= visible && matches!(distinct, Some(Distinct::Rows)) {
                let message =
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
                return Err(placed(error!(INVALID_COLUMN_REFERENCE, "{message}")));
            }
            let direction = direction(key)?;
            if keys.iter().all(|earlier| earlier.column != column) {
                keys.push(SortKey { column, direction });
            }
        }
        let duplicates = match distinct {
            None => Duplicates::Keep,
            Some(Distinct::Rows) => {
                for item in items.iter_mut() {
                    self.resolve_item(item)?;
                    check_equality(&item.expr.ty, item.position)?;
                }
                Duplicates::Remove
            }
            Some(Distinct::On(list)) => {
                Duplicates::FirstOfEach(self.distinct_on(list, items, visible, &keys)?)
            }
        };
        Ok(Ordering { visible, keys, duplicates, counts: self.row_counts(query)? })
    }

    pub(super) fn apply_ordering(
        &mut self,
        mut rel: Rel,
        mut items: Vec<Item>,
        ordering: Ordering,
    ) -> Result<Relation> {
        let Ordering { visible, keys, duplicates, counts } = ordering;
        if keys.is_empty() && duplicates == Duplicates::Keep && counts.is_none() {
            return Ok(Relation { rel, items, order: Vec::new() });
        }
        let (mut computed, mut columns) = (Vec::new(), Vec::new());
        let mut postponed = Vec::new();
        for (at, item) in items.iter_mut().enumerate() {
            let is_key = duplicates != Duplicates::Keep || keys.iter().any(|key| key.column == at);
            let list =
                if item.expr.is_volatile() && !is_key { &mut postponed } else { &mut computed };
            // What still has no type is a constant, and is left for the consumer to compute.
            let typed = item.expr.ty != Type::Unknown;
            columns.push(typed.then(|| self.item_column(item, list)));
        }
        rel = rel.map(computed);
        let by_column =
            |key: SortKey| Some(SortKey { column: columns[key.column]?, direction: key.direction });
        let order: Vec<_> = keys.into_iter().filter_map(by_column).collect();
        items.truncate(visible);
        let mut top = whole(order.clone(), &shown(&items));
        match duplicates {
            Duplicates::Keep => {}
            Duplicates::Remove => rel = rel.distinct(&shown(&items)),
            Duplicates::FirstOfEach(group) => {
                let group: Vec<_> = group.into_iter().filter_map(|at| columns[at]).collect();
                let mut first = Top { limit: Expr::bigint(1), ..top.clone() };
                first.order.retain(|key| !group.contains(&key.column));
                first.tiebreak.retain(|column| !group.contains(column));
                rel = top_k(rel, Top { group, ..first });
            }
        }
        if let Some(Top { limit, offset, ties, .. }) = counts {
            top = Top { limit, offset, ties, ..top };
        }
        if !postponed.is_empty() {
            // A call such as `nextval` sees the rows in order, and none beyond the limit.
            let mut first = with_skipped(&top);
            first.tiebreak.retain(|column| postponed.iter().all(|(id, _)| id != column));
            rel = top_k(rel, first).map(postponed);
        }
        if !top.keeps_all() {
            rel = self.limit(rel, top)?;
        }
        Ok(Relation { rel, items, order })
    }

    /// The items of `DISTINCT ON`. They must all be sorted by before anything else is.
    fn distinct_on(
        &mut self,
        list: &'a [ast::Expr],
        items: &mut Vec<Item>,
        visible: usize,
        order: &[SortKey],
    ) -> Result<Vec<usize>> {
        let mut group = Vec::new();
        for key in list {
            let at = self.key_item(key, items, visible, "DISTINCT ON")?;
            check_equality(&items[at].expr.ty, key.position)?;
            if !group.contains(&at) {
                group.push(at);
            }
        }
        if order.iter().take(group.len()).any(|key| !group.contains(&key.column)) {
            let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
            let position = list.first().map_or(0, |key| key.position);
            return Err(error!(INVALID_COLUMN_REFERENCE, "{message}").at(position));
        }
        Ok(group)
    }

    /// The position of an item that has the key's value, which is appended if none has.
    fn key_item(
        &mut self,
        key: &'a ast::Expr,
        items: &mut Vec<Item>,
        visible: usize,
        clause: &str,
    ) -> Result<usize> {
        let at = match output_reference(key, &items[..visible], clause)? {
            Some(named) => named,
            None => {
                let item = self.item("", key)?;
                let twins = self.pool.twins([&item.expr]);
                let wanted = with_twins(&item.expr, &twins).into_owned();
                let same = |other: &Item| *with_twins(&other.expr, &twins) == wanted;
                items.iter().position(same).unwrap_or_else(|| {
                    items.push(item);
                    items.len() - 1
                })
            }
        };
        check_width(items.len())?;
        self.resolve_item(&mut items[at])?;
        Ok(at)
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

pub(crate) fn direction(key: &ast::SortKey) -> Result<Direction> {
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

/// `operator` is "an equality" or "an ordering".
pub(crate) fn check_comparable(ty: &Type, operator: &str) -> Result<()> {
    if !ty.is_comparable() {
        fail!(UNDEFINED_FUNCTION, "could not identify {operator} operator for type {ty}");
    }
    Ok(())
}

/// The expression in a form that compares equal for subqueries that are written alike.
pub(super) fn with_twins<'e>(expr: &'e Expr, twins: &HashMap<ColumnId, ColumnId>) -> Cow<'e, Expr> {
    let mut expr = Cow::Borrowed(expr);
    if !twins.is_empty() && !expr.reads_only(|id| !twins.contains_key(&id)) {
        expr.to_mut().rename(|id| twins.get(&id).copied().unwrap_or(id));
    }
    expr
}

fn shown(items: &[Item]) -> Vec<ColumnId> {
    items.iter().filter_map(|item| item.expr.as_column()).collect()
}
