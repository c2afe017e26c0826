//! Comparisons, for every type.

use std::cmp::Ordering;

use tidewell_data::{Column, Datum, Error, Result, SqlState, Type, key};
use tidewell_plan::Comparison::{self, Eq, Ge, Gt, Le, Lt, Ne};
use tidewell_plan::Expr;

use super::Library;
use crate::CastContext::Implicit;
use crate::composite::field_types;
use crate::lift::{Definition, Row};
use crate::routine::{Implementation, Pattern, Rule, Signature};
use crate::{cast, types};

pub(super) fn register(library: &mut Library) {
    for (name, how) in [("=", Eq), ("<>", Ne), ("<", Lt), ("<=", Le), (">", Gt), (">=", Ge)] {
        // `varchar` is compared as text.
        static CHAR: Type = Type::Char;
        let own = || {
            types::ALL
                .iter()
                .chain([&CHAR])
                .filter(|ty| ty.is_comparable() && **ty != Type::Varchar)
        };
        for left in own() {
            for right in own().filter(|right| share_keys(left, right)) {
                let signature = Signature::new(&[left.clone(), right.clone()], Type::Bool);
                library.implement(name, signature, Implementation::Compare(how));
            }
        }
        for pattern in [Pattern::Array, Pattern::Enum, Pattern::Record] {
            let signature = Signature::of(vec![pattern; 2], Type::Bool);
            library.implement(name, signature, Implementation::Compare(how));
        }
    }
    for (name, better) in [("least", Ordering::Less), ("greatest", Ordering::Greater)] {
        let signature =
            Signature::of(vec![Pattern::Common], Pattern::Computed(Rule(compared))).repeating();
        let definition = Definition::by_row(
            signature,
            Box::new(move |row, column| {
                column.push(extreme(&row, better));
                Ok(())
            }),
        );
        library.define(name, definition);
    }
}

pub(crate) fn check_comparable(ty: &Type) -> Result<()> {
    if ty.is_comparable() {
        return Ok(());
    }
    let message = format!("could not identify a comparison function for type {ty}");
    Err(Error::new(SqlState::UNDEFINED_FUNCTION, message))
}

/// Builds a comparison of operands of the types that were resolved for it.
pub(crate) fn build(comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
    check_comparable(&left.ty)?;
    check_comparable(&right.ty)?;
    if !matches!(left.ty, Type::Record(_)) {
        return Ok(Expr::compare(comparison, left, right));
    }
    let ty = alike(&left.ty, &right.ty)?;
    Ok(Expr::compare(comparison, cast(left, &ty, Implicit)?, cast(right, &ty, Implicit)?))
}

/// The one type as which two records are compared. Only a literal field takes the other's type.
fn alike(left: &Type, right: &Type) -> Result<Type> {
    let mismatch = |message| Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
    match (left, right) {
        (Type::Unknown, ty) | (ty, Type::Unknown) => Ok(ty.clone()),
        _ if left == right => Ok(left.clone()),
        (Type::Record(a), Type::Record(b)) if a.fields.len() == b.fields.len() => {
            let fields = field_types(left).zip(field_types(right)).map(|(a, b)| alike(a, b));
            Ok(Type::record(fields.collect::<Result<Vec<_>>>()?))
        }
        (Type::Record(_), Type::Record(_)) => {
            mismatch("cannot compare record types with different numbers of columns".to_owned())
        }
        _ => mismatch(format!("cannot compare dissimilar column types {left} and {right}")),
    }
}

fn share_keys(left: &Type, right: &Type) -> bool {
    let is_float = |ty: &Type| matches!(ty, Type::Float4 | Type::Float8);
    left == right
        || (left.is_integer() && right.is_integer())
        || (is_float(left) && is_float(right))
}

fn compared(arguments: &[Type]) -> Result<Type> {
    check_comparable(&arguments[0]).map(|()| arguments[0].clone())
}

/// Ignores NULLs, and keeps the first of equal values.
fn extreme<'a>(row: &Row<'a>, better: Ordering) -> Datum<'a> {
    let compare = |a: Datum<'_>, b: Datum<'_>| {
        if row.result.is_own_key() {
            return a.cmp(&b);
        }
        let mut keys = Column::default();
        [a, b].into_iter().for_each(|datum| key::push_key(datum, row.result, &mut keys));
        keys.get(0).cmp(&keys.get(1))
    };
    let values = row.arguments.iter().map(|argument| argument.get(row.at));
    (values.filter(|datum| !datum.is_null()))
        .reduce(|best, next| if compare(next, best) == better { next } else { best })
        .unwrap_or(Datum::Null)
}
