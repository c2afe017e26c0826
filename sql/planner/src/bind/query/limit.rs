//! `LIMIT`, `OFFSET` and `FETCH`.

use tidewell_data::sort::SortKey;
use tidewell_data::{Datum, Result, Type};
use tidewell_functions::{RowCount, resolve_operator};
use tidewell_plan::{
    Bound, ColumnId, Comparison, Exclusion, Expr, Frame, Op, Rel, Top, Window, WindowCall,
    WindowFunction,
};
use tidewell_syntax::ast;

use crate::bind::Binder;
use crate::bind::scope::Clause;

impl<'a> Binder<'a> {
    /// The counts of a query that has any. They may read outer columns and subqueries.
    pub(super) fn row_counts(&mut self, query: &'a ast::Query) -> Result<Option<Top>> {
        let offset = self.row_count(query.offset.as_ref(), RowCount::Offset)?;
        let limit = self.row_count(query.limit.as_ref(), RowCount::Limit)?;
        if query.with_ties
            && let Some(count) = &query.limit
            && count.kind == ast::ExprKind::Literal(ast::Literal::Null)
        {
            let message = "row count cannot be null in FETCH FIRST ... WITH TIES clause";
            return Err(error!(INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "{message}").at(count.position));
        }
        let top = Top { limit, offset, ties: query.with_ties, ..whole(Vec::new(), &[]) };
        Ok((!top.keeps_all()).then_some(top))
    }

    /// A count that reads a column is no constant for a top-k, so it filters numbered rows.
    pub(super) fn limit(&mut self, input: Rel, top: Top) -> Result<Rel> {
        if [&top.limit, &top.offset].iter().all(|count| count.reads_only(|_| false)) {
            return Ok(top_k(input, top));
        }
        let Top { group, order, tiebreak, limit, offset, ties } = top;
        let offset = Expr::new(Op::Coalesce, vec![offset, Expr::bigint(0)], Type::Int8);
        let mut counts = Vec::new();
        let [offset, limit] =
            [(RowCount::Offset, offset), (RowCount::Limit, limit)].map(|(of, n)| {
                let id = self.pool.add(of.name().to_lowercase(), Type::Int8);
                counts.push((id, of.checked(n)));
                self.pool.expr(id)
            });
        let mut calls = Vec::new();
        let mut call = |name, function| {
            let (start, end, exclusion) = (Bound::Unbounded, Bound::Unbounded, Exclusion::NoOthers);
            let id = self.pool.add(name, Type::Int8);
            calls.push((id, WindowCall { function, frame: Frame { start, end, exclusion } }));
            self.pool.expr(id)
        };
        let number = call("row_number", WindowFunction::RowNumber);
        let place = if ties { call("rank", WindowFunction::Rank) } else { number.clone() };
        let minus = resolve_operator("-", &[Type::Int8, Type::Int8])?;
        let within = Expr::and(vec![
            Expr::compare(Comparison::Gt, limit.clone(), Expr::bigint(0)),
            Expr::compare(Comparison::Le, minus.call(vec![place, offset.clone()])?, limit.clone()),
        ]);
        let kept = vec![
            Expr::compare(Comparison::Gt, number, offset),
            Expr::or(vec![limit.test_null(), within]),
        ];
        let tiebreak = tiebreak.into_iter().map(tidewell_data::sort::SortKey::ascending).collect();
        let window = Box::new(Window { partition: group, order, tiebreak, calls });
        Ok(Rel::Window { input: Box::new(input), window }.join(Rel::unit().map(counts), kept))
    }

    /// Refuses this level's columns in an expression that has one value for all its rows.
    pub(crate) fn check_no_variables(&mut self, expr: &Expr, clause: &str) -> Result<()> {
        if self.columns_reached([expr])?.into_iter().any(|id| self.level.owns(id)) {
            fail!(INVALID_COLUMN_REFERENCE, "argument of {clause} must not contain variables");
        }
        Ok(())
    }

    fn row_count(&mut self, count: Option<&'a ast::Expr>, clause: RowCount) -> Result<Expr> {
        let Some(count) = count else { return Ok(Expr::null(Type::Int8)) };
        let bind = |binder: &mut Self| binder.argument_of(count, &Type::Int8, clause.name());
        let expr = self.in_clause(Clause::Scalar(clause.name()), bind)?;
        self.check_no_variables(&expr, clause.name()).map_err(|error| error.at(count.position))?;
        if let Some(Datum::Word(rows)) = expr.as_literal() {
            clause.check(rows)?;
        }
        Ok(expr)
    }
}

/// All the rows in an order, whose ties `shown` decides.
pub(super) fn whole(order: Vec<SortKey<ColumnId>>, shown: &[ColumnId]) -> Top {
    let mut tiebreak = Vec::new();
    for column in shown {
        if !tiebreak.contains(column) && order.iter().all(|key| key.column != *column) {
            tiebreak.push(*column);
        }
    }
    let (limit, offset) = (Expr::null(Type::Int8), Expr::null(Type::Int8));
    Top { group: Vec::new(), order, tiebreak, limit, offset, ties: false }
}

/// The rows that `top` keeps and those that it skips: all of them, unless its counts are constants.
pub(super) fn with_skipped(top: &Top) -> Top {
    let none = Expr::null(Type::Int8);
    let limit = match (top.limit.as_literal(), top.offset.as_literal()) {
        (_, Some(Datum::Null)) if top.limit.is_constant() => top.limit.clone(),
        (Some(Datum::Word(kept)), Some(Datum::Word(skipped))) => {
            Expr::bigint(kept.saturating_add(skipped))
        }
        _ => none.clone(),
    };
    Top { limit, offset: none, ..top.clone() }
}

pub(super) fn top_k(input: Rel, top: Top) -> Rel {
    Rel::TopK { input: Box::new(input), top: Box::new(top) }
}
