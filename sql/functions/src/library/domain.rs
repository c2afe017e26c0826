//! The test of a value that is cast to a domain.

use tidewell_data::{Column, Datum, Error, Result, SqlState, Type, Value};
use tidewell_plan::Expr;

use super::Library;
use crate::composite::{internal, is_call_of};
use crate::lift::{Definition, Row};
use crate::routine::{Pattern, Signature};

const NAME: &str = "as_domain";

pub(super) fn register(library: &mut Library) {
    let signature = Signature::of(vec![Pattern::Any], Pattern::Any).repeating();
    library.define_internal(NAME, Definition::lax(signature, test));
}

/// Gives `value`, or the error beside the first of the conditions that is false.
pub fn as_domain(value: Expr, oid: u32, rules: impl Iterator<Item = (Expr, Error)>) -> Expr {
    let ty = value.ty.clone();
    let mut arguments = vec![value, Expr::literal(Value::Word(oid.into()), Type::Oid)];
    for (condition, error) in rules {
        let message = Expr::literal(Datum::from(error.message.as_str()).to_value(), Type::Text);
        let is_of_null = Expr::boolean(error.state == SqlState::NOT_NULL_VIOLATION);
        arguments.extend([condition, is_of_null, message]);
    }
    internal(NAME, arguments, ty)
}

/// The OID of the domain, if [`as_domain`] made the expression.
pub fn domain_of(expr: &Expr) -> Option<u32> {
    let oid = expr.args.get(1).filter(|_| is_call_of(NAME, expr))?;
    Some(oid.as_literal()?.word() as u32)
}

fn test(row: Row<'_>, out: &mut Column) -> Result<()> {
    for [condition, is_of_null, message] in row.arguments[2..].as_chunks().0 {
        if condition.get(row.at) == Datum::Word(0) {
            let state = match is_of_null.get(row.at).word() {
                0 => SqlState::CHECK_VIOLATION,
                _ => SqlState::NOT_NULL_VIOLATION,
            };
            return Err(Error::new(state, String::from_utf8_lossy(message.get(row.at).bytes())));
        }
    }
    out.push(row.arguments[0].get(row.at));
    Ok(())
}
