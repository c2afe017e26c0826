//! Converts expressions between types. The conversions themselves are in the library.

use tidewell_data::{Datum, Error, RecordType, Result, SqlState, Type, Value};
use tidewell_plan::Expr;

use crate::composite::{self, field_types, internal, is_anonymous, is_call_of};
use crate::library::datetime::literal::literal;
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
    match (from, to) {
        _ if from == to || *from == Type::Unknown || only_names_record(from, to, context) => true,
        (Type::Array(from), Type::Array(to)) => can_cast(from, to, context),
        (Type::Record(_), Type::Record(_)) => {
            (is_anonymous(from) || is_anonymous(to))
                && field_types(from).len() == field_types(to).len()
                && field_types(from).zip(field_types(to)).all(|(a, b)| can_cast(a, b, context))
        }
        _ => find(from, to, context).is_some(),
    }
}

/// Fails with `42846` if [`can_cast`] is false. An `Unknown` literal is parsed at once. Any other
/// `Unknown` is taken to hold text, so a parameter should be given its type instead.
pub fn cast(expr: Expr, to: &Type, context: CastContext) -> Result<Expr> {
    if expr.ty == *to || only_names_record(&expr.ty, to, context) {
        return Ok(expr);
    }
    if let (Type::Array(_), Type::Array(_)) | (Type::Record(_), Type::Record(_)) = (&expr.ty, to)
        && can_cast(&expr.ty, to, context)
    {
        return cast_members(expr, to, context);
    }
    let cast = match (&expr.ty, expr.as_literal()) {
        (Type::Unknown, Some(Datum::Null)) => return Ok(Expr::null(to.clone())),
        (Type::Unknown, Some(text)) => return literal(text.bytes(), to),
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

/// Whether a cast that goes by the text format may define an index or a generated column.
pub fn is_immutable_as_text(from: &Type, to: &Type) -> bool {
    let is_steady = |ty: &Type| {
        let categories = [Category::Boolean, Category::Numeric, Category::String];
        categories.contains(&info(ty).category) && !matches!(ty, Type::Reg(_))
            || [Type::Bytea, Type::Uuid, Type::Json, Type::Jsonb, Type::TsVector, Type::Lsn]
                .contains(ty)
    };
    library().cast_between(from, to).is_none()
        && (is_steady(from) || *from == Type::Time)
        && is_steady(to)
}

/// Fits values to a [`crate::types::modifier`] of their type, such as `numeric(10, 2)`.
pub fn apply_modifier(expr: Expr, modifier: i32, context: CastContext) -> Expr {
    let element = expr.ty.element();
    let function = library().modifier(element.unwrap_or(&expr.ty));
    let Some(function) = function.filter(|_| modifier != NO_MODIFIER) else { return expr };
    let function = if element.is_some() { library().internal("fit_elements") } else { function };
    let ty = expr.ty.clone();
    let modifier = Expr::literal(Value::Word(modifier.into()), Type::Int4);
    Expr::call(function, vec![expr, modifier, Expr::boolean(context == CastContext::Explicit)], ty)
}

/// The type to which the branches of a `construct`, such as `UNION` or `CASE`, are all cast.
pub fn common_type<'a>(types: impl IntoIterator<Item = &'a Type>, construct: &str) -> Result<Type> {
    let mut known = types.into_iter().filter(|ty| **ty != Type::Unknown);
    let first = known.next().unwrap_or(&Type::Text).clone();
    known.try_fold(first, |best, next| wider(&best, next, construct))
}

fn wider(best: &Type, next: &Type, construct: &str) -> Result<Type> {
    let widens = |from, to| can_cast(from, to, CastContext::Implicit);
    let mismatch = || {
        let message = format!("{construct} types {best} and {next} cannot be matched");
        Error::new(SqlState::DATATYPE_MISMATCH, message)
    };
    Ok(match (best, next) {
        _ if best == next => best.clone(),
        _ if info(next).category != info(best).category => return Err(mismatch()),
        (Type::Array(a), Type::Array(b)) if is_anonymous(a) && is_anonymous(b) => {
            wider(a, b, construct)?.array()
        }
        (Type::Record(a), Type::Record(b)) if a.named.is_none() && b.named.is_none() => {
            if a.fields.len() != b.fields.len() {
                return Err(mismatch());
            }
            let mut record = RecordType::clone(a);
            for ((_, ty), other) in record.fields.iter_mut().zip(field_types(next)) {
                *ty = common_type([&*ty, other], construct)?;
            }
            Type::Record(record.into())
        }
        _ if is_anonymous(best) && widens(best, next) => next.clone(),
        _ if !info(best).preferred && widens(best, next) && !widens(next, best) => next.clone(),
        _ => best.clone(),
    })
}

/// Whether it is a cast to `record` or `record[]` as SQL writes them, which leaves the fields be.
fn only_names_record(from: &Type, to: &Type, context: CastContext) -> bool {
    match (from, to) {
        (Type::Array(from), Type::Array(to)) => only_names_record(from, to, context),
        (Type::Record(_), _) => {
            context == CastContext::Explicit && is_anonymous(to) && field_types(to).len() == 0
        }
        _ => false,
    }
}

/// Casts each element of an array, or each field of a record.
fn cast_members(expr: Expr, to: &Type, context: CastContext) -> Result<Expr> {
    Ok(if is_call_of("row", &expr) {
        let fields = expr.args.into_iter().zip(field_types(to));
        let fields = fields.enumerate().map(|(at, (field, ty))| {
            Ok(apply_modifier(cast(field, ty, context)?, composite::modifier(to, at), context))
        });
        composite::row_of(fields.collect::<Result<_>>()?, to.clone())
    } else if is_free(&expr.ty, to) {
        expr.retype(to.clone())
    } else {
        let name = if to.element().is_some() { "cast_elements" } else { "cast_fields" };
        internal(name, vec![expr], to.clone())
    })
}

fn is_free(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Array(from), Type::Array(to)) => is_free(from, to),
        (Type::Record(_), Type::Record(_)) => {
            field_types(from).zip(field_types(to)).all(|(from, to)| is_free(from, to))
                && (0..field_types(to).len()).all(|at| composite::modifier(to, at) == NO_MODIFIER)
        }
        _ => from == to || library().cast_between(from, to).is_some_and(|it| it.function.is_none()),
    }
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
