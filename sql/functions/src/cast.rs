//! Converts expressions between types. The conversions themselves are in the library.

use tidewell_data::{Datum, Env, Error, Result, SqlState, Type, Value};
use tidewell_plan::Expr;

use crate::library::{Cast, library};
use crate::types::{Category, NO_MODIFIER, info};

/// Where a cast happens. Each context allows the casts of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}

pub fn can_cast(from: &Type, to: &Type, context: CastContext) -> bool {
    from == to || *from == Type::Unknown || find(from, to, context).is_some()
}

/// Fails with `42846` if [`can_cast`] is false. An `Unknown` literal is parsed at once. Any other
/// `Unknown` is taken to hold text, so a parameter should be given its type instead.
pub fn cast(expr: Expr, to: &Type, context: CastContext) -> Result<Expr> {
    if expr.ty == *to {
        return Ok(expr);
    }
    let cast = match (&expr.ty, expr.as_literal()) {
        (Type::Unknown, Some(Datum::Null)) => return Ok(Expr::null(to.clone())),
        (Type::Unknown, Some(text)) => {
            let value = crate::format::parse(text.bytes(), to, &Env::default())?;
            return Ok(Expr::literal(value, to.clone()));
        }
        (Type::Unknown, None) => {
            return cast(expr.retype(Type::Text), to, CastContext::Explicit);
        }
        (from, _) => find(from, to, context).ok_or_else(|| {
            Error::new(SqlState::CANNOT_COERCE, format!("cannot cast type {from} to {to}"))
        })?,
    };
    Ok(match &cast.function {
        Some(function) => Expr::call(function, vec![expr], to.clone()),
        None => expr.retype(to.clone()),
    })
}

/// Fits values to a [`crate::types::modifier`] of their type, such as `numeric(10, 2)`.
pub fn apply_modifier(expr: Expr, modifier: i32, context: CastContext) -> Expr {
    let Some(function) = library().modifier(&expr.ty).filter(|_| modifier != NO_MODIFIER) else {
        return expr;
    };
    let ty = expr.ty.clone();
    let modifier = Expr::literal(Value::Word(modifier.into()), Type::Int4);
    Expr::call(function, vec![expr, modifier, Expr::boolean(context == CastContext::Explicit)], ty)
}

/// The type to which the branches of a `construct`, such as `UNION` or `CASE`, are all cast.
pub fn common_type<'a>(types: impl IntoIterator<Item = &'a Type>, construct: &str) -> Result<Type> {
    let mut known = types.into_iter().filter(|ty| **ty != Type::Unknown);
    let mut best = known.next().unwrap_or(&Type::Text);
    let widens = |from, to| can_cast(from, to, CastContext::Implicit);
    for next in known {
        if info(next).category != info(best).category {
            let message = format!("{construct} types {best} and {next} cannot be matched");
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        if !info(best).preferred && widens(best, next) && !widens(next, best) {
            best = next;
        }
    }
    Ok(best.clone())
}

/// Without a cast of its own, a type still goes to and from strings by its text format.
fn find(from: &Type, to: &Type, context: CastContext) -> Option<&'static Cast> {
    let is_string = |ty| info(ty).category == Category::String;
    let declared = library().cast_between(from, to);
    let cast = declared.or_else(|| match (is_string(from), is_string(to)) {
        (_, true) => Some(&library().text_casts.to_text),
        (true, _) => Some(&library().text_casts.from_text),
        _ => None,
    });
    cast.filter(|cast| cast.context <= context)
}
