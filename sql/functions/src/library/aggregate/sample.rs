//! `sample(value, size, seed)`.

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{AggregateKind, Expr};

use crate::aggregate::{AggregateFunction, Parts};
use crate::library::Library;
use crate::routine::{Pattern, Routine, Signature};
use crate::{FilterParameter, composite};

pub(super) fn register(library: &mut Library) {
    let parameters = vec![Pattern::NonArray, Type::Int8.into(), Type::Int8.into()];
    let function = Routine::Aggregate(AggregateFunction::new(expand));
    library.add("sample", Signature::of(parameters, Pattern::Array), function);
}

fn expand(parts: &mut Parts<'_>) -> Result<Expr> {
    if !parts.call.order.is_empty() {
        return Err(Error::unsupported("ORDER BY in sample")
            .with_hint("Its values come in the order of their hashes. Sort them after unnest."));
    }
    let [value, size, seed] = [0, 1, 2].map(|at| parts.call.arguments[at].clone());
    let record = composite::row(vec![FilterParameter::SampleSize.checked(size)?, seed, value])?;
    Ok(parts.part_of(AggregateKind::Sample, record))
}
