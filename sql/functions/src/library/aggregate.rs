//! Aggregates, in terms of the few that the engine maintains.

use tidewell_data::{Result, Type};
use tidewell_plan::AggregateKind::{Count, Max, Min, SumFloat, SumInt, SumNumeric, SumWideInt};
use tidewell_plan::{AggregateKind, Expr};

use super::{INTEGERS, Library};
use crate::aggregate::{AggregateFunction, Parts};
use crate::routine::{Pattern, Routine, Signature};
use crate::{resolve_operator, types};

pub(super) fn register(library: &mut Library) {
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
    add("sum", within(&Type::Float8), |parts| Ok(parts.part(SumFloat)));
    for ty in &INTEGERS {
        add("avg", from(ty, Type::Numeric), |parts| average(parts, SumWideInt));
    }
    add("avg", within(&Type::Numeric), |parts| average(parts, SumNumeric));
    add("avg", within(&Type::Float8), |parts| average(parts, SumFloat));
    for ty in types::ALL.iter().filter(|ty| **ty != Type::Bool) {
        add("min", within(ty), |parts| Ok(parts.part(Min)));
        add("max", within(ty), |parts| Ok(parts.part(Max)));
    }
    for name in ["bool_and", "every"] {
        add(name, within(&Type::Bool), |parts| Ok(parts.part(Min)));
    }
    add("bool_or", within(&Type::Bool), |parts| Ok(parts.part(Max)));
}

/// The count is zero only when the sum is NULL, so the division cannot fail.
fn average(parts: &mut Parts<'_>, sum: AggregateKind) -> Result<Expr> {
    let (sum, count) = (parts.part(sum), parts.part(Count));
    resolve_operator("/", &[sum.ty.clone(), count.ty.clone()])?.call(vec![sum, count])
}
