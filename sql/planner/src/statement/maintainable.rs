//! What a maintained query may depend on: the data, and the clock through temporal filters.

use tidewell_data::{Error, Result, Type, Volatility};
use tidewell_functions::{CastContext, apply_modifier, cast, resolve_function, samples_by_chance};
use tidewell_plan::{Expr, Op, Query, Rel};

const TEMPORAL_HINT: &str = "WHERE and HAVING may compare a row's value with now(), which may be \
    shifted by a constant interval and rounded by date_trunc or date_bin: \
    WHERE at > now() - interval '5 minutes'. Use it in other ways when the view is read.";

const DATA_HINT: &str =
    "Its rows must depend on the data alone. Store the function's results in a table.";

/// For a materialized view or a subscription.
pub(crate) fn check_maintainable(mut query: Query, what: &str) -> Result<Query> {
    let mut outcome = Ok(());
    query.output.rel.rewrite(&mut |rel| {
        let is_condition = matches!(
            rel,
            Rel::Filter { .. } | Rel::Join { .. } | Rel::OuterJoin { .. } | Rel::Apply { .. }
        );
        // A subquery's guard repeats what stands before it in some other expression.
        let guards = usize::from(matches!(rel, Rel::Apply { .. }));
        for (at, expr) in rel.exprs_mut().into_iter().enumerate() {
            expr.rewrite(&mut |part| as_now(part).into_iter().for_each(|it| *part = it));
            if at >= guards && expr.reads_clock() && !(is_condition && expr.is_temporal_filter()) {
                let feature = format!("this use of now() in {what}");
                outcome = Err(Error::unsupported(feature).with_hint(TEMPORAL_HINT));
            }
        }
    });
    outcome?;
    check_calls(query, what, |call| call.args.is_empty() && call.reads_clock())
}

/// For an index on a plain view, which must not change what `now()` means there.
pub(crate) fn check_timeless(query: Query, what: &str) -> Result<Query> {
    check_calls(query, what, |_| false)
}

pub(crate) fn check_no_parameters(query: &Query, what: &str) -> Result<()> {
    match find(query, |expr| matches!(expr.op, Op::Parameter(_)).then_some(())) {
        Some(()) => Err(Error::unsupported(format!("a parameter in {what}"))
            .with_hint("Write the value in the query, or join with a table that holds it.")),
        None => Ok(()),
    }
}

fn check_calls(query: Query, what: &str, is_allowed: fn(&Expr) -> bool) -> Result<Query> {
    check_no_parameters(&query, what)?;
    crate::system::check_no_introspection(&query, what)?;
    let varying = find(&query, |expr| match expr.op {
        Op::Call(function, _) if function.volatility >= Volatility::Statement => {
            (!is_allowed(expr)).then_some(function)
        }
        _ => None,
    });
    let Some(function) = varying else { return Ok(query) };
    if samples_by_chance(function) {
        return Err(Error::unsupported(format!("TABLESAMPLE without REPEATABLE in {what}"))
            .with_hint("Its rows must depend on the data alone. Add a seed: REPEATABLE (1)."));
    }
    let kind =
        if function.volatility == Volatility::Volatile { "volatile function" } else { "function" };
    Err(Error::unsupported(format!("the {kind} {}() in {what}", function.name))
        .with_hint(DATA_HINT))
}

/// Writes another name for the present in terms of `now()`.
fn as_now(expr: &Expr) -> Option<Expr> {
    let Op::Call(function, _) = expr.op else { return None };
    let ty = match function.name {
        "current_timestamp" | "transaction_timestamp" => Type::TimestampTz,
        "localtimestamp" => Type::Timestamp,
        "current_date" => Type::Date,
        _ => return None,
    };
    let now = resolve_function("now", &[]).and_then(|now| now.call(Vec::new()));
    let now = now.and_then(|now| cast(now, &ty, CastContext::Explicit)).ok()?;
    let Some(digits) = expr.args.first() else { return Some(now) };
    let digits = digits.as_literal()?.word().try_into().ok().filter(|it| (0..=6).contains(it))?;
    Some(apply_modifier(now, digits, CastContext::Explicit))
}

fn find<T>(query: &Query, test: impl Fn(&Expr) -> Option<T>) -> Option<T> {
    let mut found = None;
    query.output.rel.walk(&mut |rel| {
        for expr in rel.exprs() {
            expr.walk(&mut |expr| found = found.take().or_else(|| test(expr)));
        }
    });
    found
}
