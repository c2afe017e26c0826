//! Finds the types that a signature's patterns stand for in one call.

use std::sync::Arc;

use tidewell_data::{Error, RecordType, Result, SqlState, Type};

use crate::composite::is_anonymous;
use crate::routine::{Pattern, Signature};
use crate::{CastContext, can_cast, common_type};

/// Whether the arguments fit the patterns that are no exact type, and each other.
pub(crate) fn agree(signature: &Signature, given: &[Type]) -> bool {
    let fits = |(pattern, ty): (&Pattern, &Type)| match pattern {
        Pattern::Array | Pattern::CommonArray => ty.element().is_some(),
        Pattern::NonArray => ty.element().is_none(),
        Pattern::Enum => matches!(ty, Type::Enum(_)),
        Pattern::Record => matches!(ty, Type::Record(_)),
        _ => true,
    };
    let has = |pattern| signature.parameters.contains(&pattern);
    let first = elements(signature, given).next();
    // Without an array among them, a mismatch is reported as one, and not as a missing function.
    let compatible = || {
        common_type(commons(signature, given), "").is_ok_and(|common| {
            common.element().is_none()
                && commons(signature, given).all(|ty| can_cast(ty, &common, CastContext::Implicit))
        })
    };
    known(signature, given).all(fits)
        && elements(signature, given).all(|ty| first.is_some_and(|first| is_same(ty, first)))
        && (!has(Pattern::Enum) || matches!(first, Some(Type::Enum(_))))
        && (!has(Pattern::CommonArray) || compatible())
        && (!has(Pattern::Paired) || given.len().is_multiple_of(2))
}

/// The types of the arguments, and that of the result.
pub(crate) fn instantiate(
    name: &str,
    signature: &Signature,
    given: &[Type],
) -> Result<(Vec<Type>, Type)> {
    let construct = name.to_ascii_uppercase();
    let common = common_type(commons(signature, given), &construct)?;
    let element = || match elements(signature, given).next() {
        Some(_) => common_type(elements(signature, given), &construct),
        None => Err(Error::new(
            SqlState::DATATYPE_MISMATCH,
            "could not determine polymorphic type because input has type unknown",
        )),
    };
    let choose = |pattern: &Pattern, own: &Type, arguments: &[Type]| match pattern {
        Pattern::Exact(ty) => Ok(ty.clone()),
        Pattern::Common => Ok(common.clone()),
        Pattern::CommonArray => Ok(common.clone().array()),
        Pattern::Element | Pattern::NonArray | Pattern::Enum => element(),
        Pattern::Array => element().map(Type::array),
        Pattern::Any => common_type([own], &construct),
        Pattern::Record if *own != Type::Unknown => Ok(own.clone()),
        Pattern::Record => {
            let record = given.iter().find(|ty| matches!(ty, Type::Record(_)));
            Ok(record.cloned().unwrap_or_else(|| Type::record([])))
        }
        Pattern::Paired => {
            let half = given.len() / 2;
            let at = arguments.len() % half;
            common_type([&given[half + at], &given[at]], "WITHIN GROUP")
        }
        Pattern::Computed(rule) => (rule.0)(arguments),
        Pattern::Columns(only) if only.len() == 1 => Ok(only[0].1.clone()),
        Pattern::Columns(_) => {
            Ok(Type::Record(Arc::new(RecordType { named: None, fields: columns(pattern) })))
        }
    };
    let mut arguments = Vec::with_capacity(given.len());
    for (at, own) in given.iter().enumerate() {
        arguments.push(choose(signature.parameter(at), own, &arguments)?);
    }
    let result = choose(&signature.result, &Type::Unknown, &arguments)?;
    Ok((arguments, result))
}

pub(crate) fn columns(result: &Pattern) -> Vec<(String, Type)> {
    let Pattern::Columns(columns) = result else { return Vec::new() };
    columns.iter().map(|(name, ty)| (name.to_string(), ty.clone())).collect()
}

/// To PostgreSQL all anonymous records are of one type.
fn is_same(left: &Type, right: &Type) -> bool {
    left == right || (is_anonymous(left) && is_anonymous(right))
}

fn known<'a>(
    signature: &'a Signature,
    given: &'a [Type],
) -> impl Iterator<Item = (&'a Pattern, &'a Type)> {
    let pairs = given.iter().enumerate().map(|(at, ty)| (signature.parameter(at), ty));
    pairs.filter(|(_, ty)| **ty != Type::Unknown)
}

fn elements<'a>(signature: &'a Signature, given: &'a [Type]) -> impl Iterator<Item = &'a Type> {
    known(signature, given).filter_map(|(pattern, ty)| match pattern {
        Pattern::Element | Pattern::NonArray | Pattern::Enum => Some(ty),
        Pattern::Array => ty.element(),
        _ => None,
    })
}

fn commons<'a>(signature: &'a Signature, given: &'a [Type]) -> impl Iterator<Item = &'a Type> {
    known(signature, given).filter_map(|(pattern, ty)| match pattern {
        Pattern::Common => Some(ty),
        Pattern::CommonArray => ty.element(),
        _ => None,
    })
}
