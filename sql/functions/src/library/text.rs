//! String functions. Positions count characters from 1, and only ASCII has case, as in the C locale.

use tidewell_data::{Error, Result, SqlState, Type};
use tidewell_plan::Expr;

use super::Library;
use crate::errors::check_size;
use crate::routine::{Implementation, Pattern, Signature};
use crate::{CastContext, cast, resolve_operator};

pub(super) fn register(library: &mut Library) {
    library
        .scalar("||", |a: &str, b: &str| check_size(a.len() + b.len()).map(|()| [a, b].concat()));
    let text = Pattern::Exact(Type::Text);
    for parameters in [vec![text.clone(), Pattern::Any], vec![Pattern::Any, text]] {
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

    // Listed so that a pattern is refused, and never read as a position.
    let patterns = ["~", "~*", "!~", "!~*", "substring"].map(|name| (name, 2));
    for (name, count) in patterns.into_iter().chain([("substring", 3)]) {
        let refuse = |_, _: &Type| Err(Error::unsupported("matching a regular expression"));
        let signature = Signature::new(&vec![Type::Text; count], Type::Text);
        library.implement(name, signature, Implementation::Inline(refuse));
    }
}

fn concatenate_as_text(operands: Vec<Expr>, text: &Type) -> Result<Expr> {
    let operands = operands.into_iter().map(|operand| cast(operand, text, CastContext::Explicit));
    resolve_operator("||", &[Type::Text, Type::Text])?.call(operands.collect::<Result<_>>()?)
}

fn suffix(text: &str, start: i32) -> &str {
    &text[offset(text, i64::from(start) - 1)..]
}

fn substring(text: &str, start: i32, length: i32) -> Result<&str> {
    if length < 0 {
        return Err(Error::new(SqlState::SUBSTRING_ERROR, "negative substring length not allowed"));
    }
    Ok(suffix(&text[..offset(text, i64::from(start) - 1 + i64::from(length))], start))
}

/// Where the first `characters` end.
pub(super) fn offset(text: &str, characters: i64) -> usize {
    text.char_indices().nth(characters.max(0) as usize).map_or(text.len(), |(at, _)| at)
}
