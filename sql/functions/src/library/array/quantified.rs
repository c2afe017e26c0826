//! `value operator ANY (array)` and `ALL`. The third argument names the operator.

use std::collections::HashSet;

use tidewell_data::{Argument, Batch, Call, Column, Datum, Env, Result, Type, Volatility, key};
use tidewell_plan::{ColumnId, Comparison, Expr, Op};

use super::{give, shape};
use crate::library::Library;
use crate::lift::{Definition, Kernel, Row};
use crate::resolve_operator;
use crate::routine::{Pattern, Signature};

pub(super) fn register(library: &mut Library) {
    let kernels: [(_, _, Kernel); 2] =
        [("any", true, |call| whole(call, true)), ("all", false, |call| whole(call, false))];
    for (name, decisive, kernel) in kernels {
        let step = move |Row { arguments, at, env, .. }: Row<'_>, column: &mut Column| {
            give(decide(&test(arguments)?, decisive, arguments, at, env)?, column)
        };
        let signature = Signature::of(vec![Pattern::Any; 3], Type::Bool);
        let mut definition = Definition::by_row(signature, Box::new(step));
        (definition.fallible, definition.kernel) = (true, Some(kernel));
        library.define_internal(name, definition.with_volatility(Volatility::Stable));
    }
}

/// The operator, applied to a column of the value and one of the elements.
fn test(arguments: &[Argument<'_>]) -> Result<Expr> {
    let types = [0, 1].map(|at| arguments[at].ty.element().unwrap_or(arguments[at].ty).clone());
    let operator = String::from_utf8_lossy(arguments[2].get(0).bytes());
    let operands = (0..).zip(&types).map(|(at, ty)| Expr::column(ColumnId(at), ty.clone()));
    resolve_operator(&operator, &types)?.call(operands.collect())
}

/// Resolves the operator once for all the rows, and declines if any of them fails.
fn whole(call: &Call<'_>, decisive: bool) -> Option<Column> {
    let (test, [value, array, _]) = (test(call.arguments).ok()?, call.arguments) else {
        return None;
    };
    let mut answers = Column::with_capacity(call.rows);
    let membership = Op::Compare(if decisive { Comparison::Eq } else { Comparison::Ne });
    if test.op == membership && array.is_constant() && array.ty.element() == Some(value.ty) {
        let keys = key::canonical(&shape::decode(array.get(0)).elements, value.ty);
        let present: HashSet<_> = keys.iter().collect();
        let open = array.get(0).is_null() || present.contains(&Datum::Null);
        let sought = Argument { column: &key::canonical(value.column, value.ty), ..*value };
        for key in (0..call.rows).map(|at| sought.get(at)) {
            answers.push(match key {
                Datum::Null if !present.is_empty() => Datum::Null,
                _ if present.contains(&key) => decisive.into(),
                _ if open => Datum::Null,
                _ => (!decisive).into(),
            });
        }
        return Some(answers);
    }
    for at in 0..call.rows {
        answers.push(decide(&test, decisive, call.arguments, at, call.env).ok()?);
    }
    Some(answers)
}

/// `decisive` if the test gives that for any element.
fn decide(
    test: &Expr,
    decisive: bool,
    arguments: &[Argument<'_>],
    at: usize,
    env: &Env,
) -> Result<Datum<'static>> {
    let (value, array) = (arguments[0].get(at), arguments[1].get(at));
    let elements = shape::decode(array).elements;
    let count = elements.len();
    let mut test = test.clone();
    test.substitute(ColumnId(0), &Expr::literal(value.to_value(), arguments[0].ty.clone()));
    test.rename(|_| ColumnId(0));
    let answers = test.try_evaluate(&Batch::new([elements], vec![1; count]), env)?;
    Ok(if answers.iter().any(|answer| answer == decisive.into()) {
        decisive.into()
    } else if array.is_null() || answers.iter().any(Datum::is_null) {
        Datum::Null
    } else {
        (!decisive).into()
    })
}
