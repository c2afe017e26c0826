//! Writes a left join that is grouped by its key as one reduction over the union of its sides.
//!
//! A group counts its left rows and aggregates its right ones. Each left row would have met all of
//! those, so sums and counts are multiplied by that count. No row of either side is kept.

use std::sync::LazyLock;

use tidewell_data::{
    Call, Column, Datum, Error, Fault, Numeric, ScalarFunction, SqlState, Type, Volatility,
};

use super::estimate::Estimator;
use super::pushdown::is_null_with;
use crate::AggregateKind::{Count, Max, Min, SumInt, SumNumeric, SumWideInt};
use crate::{Aggregate, ColumnId, Columns, Comparison, Expr, Op, OuterKind, Output, Rel};

/// With more right groups than this for each left row, most would be aggregated in vain.
const MOST_GROUPS_EACH: f64 = 8.0;
/// With more right rows than this for each, seeking them in an index may read far fewer.
const MOST_ROWS_EACH: f64 = 32.0;

pub(super) fn applies(rel: &Rel) -> bool {
    matches!(rel, Rel::Reduce { input, .. } if matches!(**input, Rel::OuterJoin { kind: OuterKind::Left, .. }))
}

pub(super) fn run(rel: &mut Rel, estimator: &Estimator, pool: &mut Columns) {
    rel.rewrite(&mut |rel| {
        if let Rel::Reduce { input, keys, aggregates } = rel
            && let Rel::OuterJoin { left, right, kind: OuterKind::Left, on } = &mut **input
            && let Some(matched) = right_keys(keys, on, [left, right], pool)
            && aggregates.iter().all(|(_, aggregate)| fits(aggregate, &right.columns()))
            && pays([left, right], &matched, estimator)
        {
            *rel =
                fuse([left.take(), right.take()], keys, matched, std::mem::take(aggregates), pool);
        }
    });
}

/// What each grouping column is matched with, if the join has no other condition.
fn right_keys(
    keys: &[ColumnId],
    on: &[Expr],
    sides: [&Rel; 2],
    pool: &Columns,
) -> Option<Vec<Expr>> {
    let [left, right] = sides.map(Rel::columns);
    let matched = |&key: &ColumnId| {
        let mut equalities = on.iter().filter(|it| it.op == Op::Compare(Comparison::Eq));
        let other = equalities.find_map(|it| {
            Some(&it.args[1 - it.args.iter().position(|arg| arg.as_column() == Some(key))?])
        })?;
        let is_right = other.reads_only(|id| right.contains(&id)) && !other.is_volatile();
        (left.contains(&key) && pool.ty(key).is_own_key() && is_right).then(|| other.clone())
    };
    (!keys.is_empty() && keys.len() == on.len()).then(|| keys.iter().map(matched).collect())?
}

fn counts_rows(aggregate: &Aggregate) -> bool {
    let is_given = aggregate.argument.as_literal().is_some_and(|value| !value.is_null());
    aggregate.kind == Count && !aggregate.distinct && is_given
}

/// An argument is now computed for the rows that match nothing, too.
fn fits(aggregate: &Aggregate, right: &[ColumnId]) -> bool {
    let Aggregate { kind, argument, .. } = aggregate;
    let is_right = argument.reads_only(|id| right.contains(&id)) && is_null_with(argument, right);
    counts_rows(aggregate)
        || matches!(kind, Count | SumInt | SumWideInt | SumNumeric | Min | Max)
            && is_right
            && !argument.is_fallible()
            && !argument.is_volatile()
}

fn pays([left, right]: [&Rel; 2], matched: &[Expr], estimator: &Estimator) -> bool {
    let (rows, keys) = (estimator.rows(right), matched.iter().flat_map(Expr::columns));
    let groups = estimator.groups(rows, &keys.collect::<Vec<_>>()).unwrap_or(rows);
    let can_seek = !estimator.arrangements(right, &matched.iter().collect::<Vec<_>>()).is_empty();
    let seekers = estimator.rows(left);
    groups <= MOST_GROUPS_EACH * seekers && !(can_seek && rows > MOST_ROWS_EACH * seekers)
}

fn fuse(
    [left, right]: [Rel; 2],
    keys: &[ColumnId],
    matched: Vec<Expr>,
    aggregates: Vec<(ColumnId, Aggregate)>,
    pool: &mut Columns,
) -> Rel {
    let present = matched.iter().map(|key| key.clone().test_null().negate()).collect();
    let (mut of_left, mut of_right) =
        (keys.iter().map(|&id| pool.expr(id)).collect::<Vec<_>>(), matched);
    of_left.push(Expr::boolean(true));
    of_right.push(Expr::null(Type::Bool));
    for (_, Aggregate { argument, .. }) in &aggregates {
        of_left.push(Expr::null(argument.ty.clone()));
        of_right.push(argument.clone());
    }
    let sides = vec![left.select(of_left, pool), right.filter(present).select(of_right, pool)];
    let Output { rel, columns } = Output::union_all(sides, pool);
    let (groups, arguments) = columns.split_at(keys.len());
    let copies = pool.add("in_left", Type::Int8);
    let mut parts = vec![(copies, Aggregate::new(Count, pool.expr(arguments[0])))];
    let mut results: Vec<_> =
        keys.iter().zip(groups).map(|(&id, &group)| (id, pool.expr(group))).collect();
    for ((id, mut aggregate), &argument) in aggregates.into_iter().zip(&arguments[1..]) {
        let part = pool.add_like(id);
        let mut value = pool.expr(part);
        if counts_rows(&aggregate) {
            let is_padded = Expr::compare(Comparison::Eq, value.clone(), Expr::bigint(0));
            value = Expr::case(vec![(is_padded, Expr::bigint(1))], value);
        }
        if !aggregate.distinct && !matches!(aggregate.kind, Min | Max) {
            value = Expr::call(&TIMES, vec![value, pool.expr(copies)], pool.ty(id).clone());
        }
        aggregate.argument = Expr::column(argument, aggregate.argument.ty);
        parts.push((part, aggregate));
        results.push((id, value));
    }
    let exists = Expr::compare(Comparison::Gt, pool.expr(copies), Expr::bigint(0));
    rel.reduce(groups, parts).filter(vec![exists]).map(results)
}

/// A `bigint` or a `numeric`, times a count.
pub(crate) static TIMES: LazyLock<ScalarFunction> = LazyLock::new(|| ScalarFunction {
    id: "times(any, bigint)".to_owned(),
    name: "times",
    strict: true,
    fallible: true,
    volatility: Volatility::Immutable,
    body: Box::new(|call: &mut Call<'_>| {
        let mut products = Column::with_capacity(call.rows);
        for row in 0..call.rows {
            let outcome = match (call.arguments[0].get(row), call.arguments[1].get(row).word()) {
                (value @ Datum::Null, _) | (value, 1) => {
                    products.push(value);
                    continue;
                }
                (value, count) if *call.result == Type::Numeric => {
                    times(Numeric::read(value), count).map(|product| product.store(&mut products))
                }
                (value, count) => {
                    (value.word().checked_mul(count).map(|it| products.push_word(it))).ok_or_else(
                        || Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "bigint out of range"),
                    )
                }
            };
            if let Err(error) = outcome {
                call.faults.push(Fault { row: row as u32, error });
                products.push_null();
            }
        }
        products
    }),
});

fn times(value: Numeric, count: i64) -> tidewell_data::Result<Numeric> {
    let mut sum = tidewell_data::NumericSum::default();
    sum.add(&value, count);
    Ok(sum.total()?.unwrap_or(value))
}
