//! Aggregates, in terms of the few that the engine maintains.

mod bits;
mod lattices;
mod lists;
mod ordered;
mod sample;
mod statistics;
mod sums;

use tidewell_data::{Result, Type};
use tidewell_plan::AggregateKind::{Count, Max, Min, SumFloat, SumInt, SumNumeric, SumWideInt};
use tidewell_plan::Expr;

use super::compare::check_comparable;
use super::{INTEGERS, Library};
use crate::aggregate::{AggregateFunction, Parts};
use crate::routine::{Pattern, Routine, Signature};
use crate::{CastContext, cast, resolve_operator, types};

pub(super) fn register(library: &mut Library) {
    bits::register(library);
    lattices::register(library);
    lists::register(library);
    ordered::register(library);
    sample::register(library);
    statistics::register(library);
    sums::register(library);

    let mut add = |name, signature, expand: fn(&mut Parts<'_>) -> Result<Expr>| {
        library.add(name, signature, Routine::Aggregate(AggregateFunction::new(expand)));
    };
    let from = |argument: &Type, result| Signature::new(std::slice::from_ref(argument), result);
    let within = |ty: &Type| from(ty, ty.clone());

    for parameters in [vec![], vec![Pattern::Any]] {
        add("count", Signature::of(parameters, Type::Int8), |parts| Ok(parts.part(Count)));
    }
    for ty in [Type::Int2, Type::Int4] {
        add("sum", from(&ty, Type::Int8), |parts| Ok(parts.part(SumInt)));
    }
    add("sum", from(&Type::Int8, Type::Numeric), |parts| Ok(parts.part(SumWideInt)));
    add("sum", within(&Type::Numeric), |parts| Ok(parts.part(SumNumeric)));
    for ty in [Type::Float4, Type::Float8] {
        add("sum", within(&ty), |parts| {
            cast(float_sum(parts), &parts.call.result, CastContext::Assignment)
        });
        add("avg", from(&ty, Type::Float8), |parts| {
            // PostgreSQL's average starts from zero, so that of `-0` is `0`.
            let zero = Expr::literal(tidewell_data::Value::Word(0), Type::Float8);
            average(operate(float_sum(parts), "+", zero)?, parts)
        });
    }
    for ty in &INTEGERS {
        add("avg", from(ty, Type::Numeric), |parts| average(parts.part(SumWideInt), parts));
    }
    add("avg", within(&Type::Numeric), |parts| average(parts.part(SumNumeric), parts));

    // Strings of the other kinds are taken as text.
    let unlisted = [Type::Bool, Type::Varchar, Type::Name, Type::RegType, Type::Json, Type::Jsonb];
    let ordered =
        types::ALL.iter().filter(|ty| !unlisted.contains(ty)).cloned().map(Pattern::Exact);
    for pattern in ordered.chain([Pattern::Array, Pattern::Enum]) {
        let signature = Signature::of(vec![pattern.clone()], pattern);
        add("min", signature.clone(), |parts| {
            check_comparable(&parts.call.result).map(|()| parts.part(Min))
        });
        add("max", signature, |parts| {
            check_comparable(&parts.call.result).map(|()| parts.part(Max))
        });
    }
    for name in ["bool_and", "every"] {
        add(name, within(&Type::Bool), |parts| Ok(parts.part(Min)));
    }
    add("bool_or", within(&Type::Bool), |parts| Ok(parts.part(Max)));
}

/// A `real` is stored as the `double precision` that it widens to.
fn float_sum(parts: &mut Parts<'_>) -> Expr {
    parts.part_of(SumFloat, parts.call.arguments[0].clone().retype(Type::Float8))
}

/// The count is zero only when the sum is NULL, so the division cannot fail.
fn average(sum: Expr, parts: &mut Parts<'_>) -> Result<Expr> {
    operate(sum, "/", parts.part(Count))
}

fn operate(left: Expr, operator: &str, right: Expr) -> Result<Expr> {
    resolve_operator(operator, &[left.ty.clone(), right.ty.clone()])?.call(vec![left, right])
}
