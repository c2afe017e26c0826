//! Removes subqueries and lateral references, innermost first.
//!
//! In general a dependent relation is computed once for each distinct value of the outer columns
//! that it reads (see [`domain`]), and joined back. Where it depends on them only through
//! predicates, those become the join's condition, and no domain is needed.

mod domain;

use std::sync::LazyLock;

use foldhash::HashSet;
use tidewell_data::{Call, Column, Error, Fault, ScalarFunction, SqlState, Type, Volatility};

use self::domain::Domain;
use super::outer_join;
use crate::{
    Aggregate, AggregateKind, ColumnId, Columns, Comparison, Expr, Op, OuterKind, Output, Rel,
    Subquery, SubqueryKind,
};

pub(super) fn run(rel: &mut Rel, pool: &mut Columns) {
    let wanted = match rel {
        Rel::Filter { input, predicates } => match &**input {
            Rel::Apply { result, .. }
                if predicates.iter().any(|p| p.as_column() == Some(*result)) =>
            {
                Wanted::True
            }
            _ => Wanted::Any,
        },
        _ => Wanted::Any,
    };
    let node = if wanted == Wanted::True { rel.children_mut().remove(0) } else { rel };
    node.children_mut().into_iter().for_each(|child| run(child, pool));
    *node = match node.take() {
        Rel::Apply { input, result, subquery, guard } => {
            Applier { pool, guard }.apply(*input, result, *subquery, wanted)
        }
        Rel::Join { inputs, predicates } => join(inputs, predicates, pool),
        Rel::OuterJoin { left, right, kind, on } => outer(*left, *right, kind, on, pool),
        other => other,
    };
}

/// Which rows of a subquery's result are used.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Any,
    /// A filter drops the others.
    True,
}

fn join(inputs: Vec<Rel>, mut predicates: Vec<Expr>, pool: &mut Columns) -> Rel {
    let mut joined: Vec<Rel> = Vec::new();
    let mut earlier = HashSet::default();
    for input in inputs {
        let columns = input.columns();
        if !reads(&input, &earlier) {
            joined.push(input);
        } else if let Some((input, conditions)) = without_conditions(&input, &earlier) {
            joined.push(input);
            predicates.extend(conditions);
        } else {
            let left = Rel::Join { inputs: std::mem::take(&mut joined), predicates: Vec::new() };
            // What the join's condition rules out must not reach the dependent side.
            let is_ready =
                |p: &mut Expr| p.reads_only(|id| earlier.contains(&id)) && !p.is_volatile();
            let left = left.filter(predicates.extract_if(.., is_ready).collect());
            joined.push(dependent_join(left, input, pool));
        }
        earlier.extend(columns);
    }
    Rel::Join { inputs: joined, predicates }
}

fn dependent_join(left: Rel, mut right: Rel, pool: &mut Columns) -> Rel {
    if let Some(unit) = row_by_row_base(&mut right) {
        *unit = left;
        return right;
    }
    let mut domain = Domain::new(left, &right, None, pool);
    let bound = domain.bind(right);
    domain.join_back(bound)
}

/// The single empty row at the bottom of a relation that is only row-by-row work on it.
fn row_by_row_base(rel: &mut Rel) -> Option<&mut Rel> {
    match rel {
        // An alias would be replaced by its original, which an outer join does not pad.
        Rel::Map { computed, .. }
            if computed.iter().any(|(_, expr)| expr.as_column().is_some()) =>
        {
            None
        }
        Rel::Map { input, .. } | Rel::Filter { input, .. } | Rel::FlatMap { input, .. } => {
            row_by_row_base(input)
        }
        _ => (*rel == Rel::unit()).then_some(rel),
    }
}

fn outer(left: Rel, right: Rel, kind: OuterKind, mut on: Vec<Expr>, pool: &mut Columns) -> Rel {
    let earlier = left.columns().into_iter().collect();
    if !reads(&right, &earlier) {
        return Rel::OuterJoin { left: Box::new(left), right: Box::new(right), kind, on };
    }
    if let Some((right, conditions)) = without_conditions(&right, &earlier) {
        on.extend(conditions);
        return Rel::OuterJoin { left: Box::new(left), right: Box::new(right), kind, on };
    }
    let mut expanded = outer_join::expand(left, right, kind, on, pool);
    run(&mut expanded, pool);
    expanded
}

fn reads(rel: &Rel, columns: &HashSet<ColumnId>) -> bool {
    !columns.is_empty() && rel.has_expr(&|expr| !expr.reads_only(|id| !columns.contains(&id)))
}

/// The relation without its predicates on `outer` columns, and those, if it reads them nowhere else.
fn without_conditions(rel: &Rel, outer: &HashSet<ColumnId>) -> Option<(Rel, Vec<Expr>)> {
    fn take(rel: &mut Rel, outer: &HashSet<ColumnId>, conditions: &mut Vec<Expr>) {
        match rel {
            Rel::Filter { .. } | Rel::Join { .. } => {}
            // The condition may be what keeps the computation from failing.
            Rel::Map { computed, .. } if !computed.iter().any(|(_, expr)| expr.is_fallible()) => {}
            _ => return,
        }
        rel.children_mut().into_iter().for_each(|child| take(child, outer, conditions));
        if let Rel::Filter { predicates, .. } | Rel::Join { predicates, .. } = rel {
            let is_own = |predicate: &Expr| predicate.reads_only(|id| !outer.contains(&id));
            let (own, dependent) =
                std::mem::take(predicates).into_iter().flat_map(Expr::conjuncts).partition(is_own);
            *predicates = own;
            conditions.extend::<Vec<_>>(dependent);
        }
    }
    let (mut rel, mut conditions) = (rel.clone(), Vec::new());
    take(&mut rel, outer, &mut conditions);
    (!reads(&rel, outer)).then_some((rel, conditions))
}

/// The operands of an equality of something outer and something inner, in that order.
fn outer_and_inner(condition: &Expr, outer: &HashSet<ColumnId>) -> Option<[Expr; 2]> {
    let (Op::Compare(Comparison::Eq), [left, right]) = (&condition.op, &condition.args[..]) else {
        return None;
    };
    let fits = |[a, b]: &[&Expr; 2]| {
        a.reads_only(|id| outer.contains(&id)) && b.reads_only(|id| !outer.contains(&id))
    };
    [[left, right], [right, left]]
        .iter()
        .find(|pair| fits(pair) && !condition.is_volatile())
        .map(|pair| pair.map(Expr::clone))
}

struct Applier<'a> {
    pool: &'a mut Columns,
    guard: Expr,
}

impl Applier<'_> {
    fn apply(&mut self, input: Rel, result: ColumnId, subquery: Subquery, wanted: Wanted) -> Rel {
        let (rel, value) = match subquery.kind {
            SubqueryKind::Scalar => self.scalar(input, subquery.output),
            SubqueryKind::Exists => {
                self.exists(input, ignoring_columns(subquery.output.rel), wanted)
            }
            SubqueryKind::Any(test) if wanted == Wanted::True => {
                self.exists(input, subquery.output.rel.filter(vec![test]), wanted)
            }
            SubqueryKind::Any(test) => self.any(input, subquery.output, test),
        };
        rel.map(vec![(result, value)])
    }

    fn scalar(&mut self, input: Rel, Output { rel, columns }: Output) -> (Rel, Expr) {
        let value = self.pool.expr(columns[0]);
        let ty = value.ty.clone();
        if has_one_row(&rel) && self.guard_for(&rel).is_none() {
            return (join(vec![input, rel], Vec::new(), self.pool), value);
        }
        let parts = [
            (AggregateKind::Count, Expr::boolean(true)),
            (AggregateKind::Min, value.retype(Type::Unknown)),
        ];
        let guard = self.conditional_guard();
        let (rel, results) = self.aggregate(input, rel, guard, parts);
        (rel, Expr::call(&ONLY_VALUE, results.into(), ty))
    }

    fn exists(&mut self, input: Rel, rel: Rel, wanted: Wanted) -> (Rel, Expr) {
        let outer = input.columns().into_iter().collect();
        let guard = self.guard_for(&rel);
        if let Some((inner, conditions)) =
            without_conditions(&rel, &outer).filter(|_| guard.is_none())
            && let Some(pairs) =
                conditions.iter().map(|c| outer_and_inner(c, &outer)).collect::<Option<Vec<_>>>()
        {
            let (probes, keys): (Vec<_>, Vec<_>) =
                pairs.into_iter().map(|[outer, inner]| (outer, inner)).unzip();
            let keys = inner.select(keys, self.pool).distinct();
            let equal = |(probe, &key)| Expr::compare(Comparison::Eq, probe, self.pool.expr(key));
            let on = probes.into_iter().zip(&keys.columns).map(equal).collect();
            if wanted == Wanted::True {
                return (input.join(keys.rel, on), Expr::boolean(true));
            }
            let found = self.pool.add("found", Type::Bool);
            let right = Box::new(keys.rel.map(vec![(found, Expr::boolean(true))]));
            let joined = Rel::OuterJoin { left: Box::new(input), right, kind: OuterKind::Left, on };
            return (joined, self.pool.expr(found).test_null().negate());
        }
        let (rel, [rows]) =
            self.aggregate(input, rel, guard, [(AggregateKind::Count, Expr::boolean(true))]);
        (rel, Expr::compare(Comparison::Gt, rows, Expr::bigint(0)))
    }

    /// True if the test is for some row, else NULL if it is for some row, else false.
    fn any(&mut self, input: Rel, output: Output, test: Expr) -> (Rel, Expr) {
        let outer = input.columns().into_iter().collect();
        let guard = self.guard_for(&output.rel.clone().filter(vec![test.clone()]));
        let (rel, found, unknown) = match outer_and_inner(&test, &outer) {
            // A match is found by key. Whether the answer is otherwise NULL needs no pairing.
            Some([probe, mut key]) if !output.rel.is_volatile() => {
                let mut copy = output.clone();
                let renamed = self.pool.refresh(&mut copy);
                key.rename(|id| renamed.get(&id).copied().unwrap_or(id));
                let (rel, found) = self.exists(input, output.rel.filter(vec![test]), Wanted::Any);
                let (rel, [has_null]) =
                    self.aggregate(rel, copy.rel, guard, [(AggregateKind::Max, key.test_null())]);
                let has_rows = has_null.clone().test_null().negate();
                (rel, found, Expr::or(vec![has_null, Expr::and(vec![has_rows, probe.test_null()])]))
            }
            _ => {
                let truth = self.pool.add("", Type::Bool);
                let (rows, truth) = (output.rel.map(vec![(truth, test)]), self.pool.expr(truth));
                let parts =
                    [truth.clone(), truth.test_null()].map(|part| (AggregateKind::Max, part));
                let (rel, [found, unknown]) = self.aggregate(input, rows, guard, parts);
                (rel, found, unknown)
            }
        };
        (
            rel,
            Expr::case(
                vec![(found, Expr::boolean(true)), (unknown, Expr::null(Type::Bool))],
                Expr::boolean(false),
            ),
        )
    }

    /// Gives each row of `input` some aggregates over the rows that `rel` has for it.
    fn aggregate<const N: usize>(
        &mut self,
        input: Rel,
        rel: Rel,
        guard: Option<Expr>,
        parts: [(AggregateKind, Expr); N],
    ) -> (Rel, [Expr; N]) {
        let mut aggregates = parts.map(|(kind, argument)| {
            let ty = if kind == AggregateKind::Count { Type::Int8 } else { argument.ty.clone() };
            (self.pool.add("", ty), Aggregate::new(kind, argument))
        });
        let results = aggregates.each_ref().map(|(id, _)| self.pool.expr(*id));
        let arguments = aggregates.iter().map(|(_, aggregate)| aggregate.argument.clone());
        let rows = rel.select(arguments.collect(), self.pool);
        for ((_, aggregate), &id) in aggregates.iter_mut().zip(&rows.columns) {
            aggregate.argument = self.pool.expr(id);
        }
        if guard.is_none() && !reads(&rows.rel, &input.columns().into_iter().collect()) {
            return (
                input.join(rows.rel.reduce_all(aggregates.into(), self.pool), Vec::new()),
                results,
            );
        }
        let mut domain = Domain::new(input, &rows.rel, guard, self.pool);
        let (bound, all) = (domain.bind(rows.rel), domain.all());
        let each = bound.rel.reduce_each(
            all.rel,
            [&bound.columns, &all.columns],
            &mut aggregates,
            domain.pool,
        );
        let rel = each.rel.reduce(&each.columns, aggregates.into());
        (domain.join_back(Output { rel, columns: each.columns }), results)
    }

    /// A guard matters only to what can fail.
    fn guard_for(&self, rel: &Rel) -> Option<Expr> {
        self.conditional_guard().filter(|_| rel.is_fallible())
    }

    fn conditional_guard(&self) -> Option<Expr> {
        (!self.guard.args.is_empty() && !self.guard.is_volatile()).then(|| self.guard.clone())
    }
}

/// `EXISTS` does not evaluate its select list.
fn ignoring_columns(rel: Rel) -> Rel {
    if let Rel::Map { input, .. } = rel { ignoring_columns(*input) } else { rel }
}

fn has_one_row(rel: &Rel) -> bool {
    match rel {
        Rel::Values { rows, .. } => rows.len() == 1,
        Rel::Map { input, .. } => has_one_row(input),
        Rel::Reduce { input, keys, .. } if keys.is_empty() => {
            matches!(&**input, Rel::Union { inputs, .. } if inputs.iter().any(|input| has_one_row(&input.rel)))
        }
        _ => false,
    }
}

/// Given a subquery's number of rows and one of its values, gives that value or fails.
pub(crate) static ONLY_VALUE: LazyLock<ScalarFunction> = LazyLock::new(|| ScalarFunction {
    id: "only_value(bigint, any)".to_owned(),
    name: "only_value",
    strict: false,
    fallible: true,
    volatility: Volatility::Immutable,
    body: Box::new(|call: &mut Call<'_>| {
        let mut values = Column::with_capacity(call.rows);
        for row in 0..call.rows {
            if call.arguments[0].get(row).word() > 1 {
                let message = "more than one row returned by a subquery used as an expression";
                let error = Error::new(SqlState::CARDINALITY_VIOLATION, message);
                call.faults.push(Fault { row: row as u32, error });
                values.push_null();
            } else {
                values.push(call.arguments[1].get(row));
            }
        }
        values
    }),
});
