//! String functions. Positions count characters from 1, and only ASCII has case, as in the C locale.

use tidewell_data::{Error, Result, SqlState, Type};
use tidewell_plan::Expr;

use super::Library;
use crate::errors::{check_size, out_of_range};
use crate::routine::{Implementation, Pattern, Signature};
use crate::{CastContext, cast, resolve_operator};

pub(super) fn register(library: &mut Library) {
    library
        .scalar("||", |a: &str, b: &str| check_size(a.len() + b.len()).map(|()| [a, b].concat()));
    let text = Pattern::Exact(Type::Text);
    for parameters in [vec![text.clone(), Pattern::NonArray], vec![Pattern::NonArray, text]] {
        let signature = Signature::of(parameters, Type::Text);
        library.implement("||", signature, Implementation::Inline(concatenate_as_text));
    }
    library.aliased(&["length", "char_length", "character_length"], |text: &str| {
        text.chars().count() as i32
    });
    library.scalar("octet_length", |text: &str| text.len() as i32);
    library.scalar("lower", str::to_ascii_lowercase);
    library.scalar("upper", str::to_ascii_uppercase);
    library.aliased(&["substr", "substring"], suffix);
    library.aliased(&["substr", "substring"], substring);
}

fn concatenate_as_text(operands: Vec<Expr>, text: &Type) -> Result<Expr> {
    let operands = operands.into_iter().map(|operand| cast(operand, text, CastContext::Explicit));
    resolve_operator("||", &[Type::Text, Type::Text])?.call(operands.collect::<Result<_>>()?)
}

pub(super) fn suffix(text: &str, start: i32) -> &str {
    &text[offset(text, i64::from(start) - 1)..]
}

pub(super) fn substring(text: &str, start: i32, length: i32) -> Result<&str> {
    check_length(length)?;
    Ok(suffix(&text[..offset(text, i64::from(start) - 1 + i64::from(length))], start))
}

pub(super) fn check_length(length: i32) -> Result<()> {
    if length < 0 {
        return Err(Error::new(SqlState::SUBSTRING_ERROR, "negative substring length not allowed"));
    }
    Ok(())
}

/// Returns the position after the part that `overlay` replaces.
pub(super) fn check_overlay(start: i32, count: i32) -> Result<i32> {
    check_length(start.saturating_sub(1))?;
    start.checked_add(count).ok_or_else(|| out_of_range("integer out of range"))
}

/// Where the first `characters` end.
pub(super) fn offset(text: &str, characters: i64) -> usize {
    text.char_indices().nth(characters.max(0) as usize).map_or(text.len(), |(at, _)| at)
}
