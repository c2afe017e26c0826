//! `varchar(n)`, `char(n)` and `name`: their casts and lengths, and what sees `char(n)`'s padding.

use tidewell_data::{Error, Result, SqlState, Type};

use crate::CastContext::{Assignment, Implicit};
use crate::format::plain::{LENGTH_OFFSET, clip_name};
use crate::library::Library;
use crate::library::convert::typed;
use crate::library::text::offset;

pub(super) fn register(library: &mut Library) {
    use Type::{Bpchar, Name, Text, Varchar};
    for (from, to) in [(Text, Varchar), (Text, Bpchar), (Varchar, Text), (Varchar, Bpchar)] {
        library.free_cast(Implicit, from, to);
    }
    library.free_cast(Implicit, Name, Text);
    library.cast(Implicit, typed(unpadded_name, &[Bpchar], Name));
    for ty in [Text, Varchar] {
        library.cast(Implicit, typed(unpadded, &[Bpchar], ty.clone()));
        library.cast(Implicit, typed(clip_name, &[ty], Name));
    }
    for ty in [Varchar, Bpchar] {
        library.free_cast(Assignment, Name, ty);
    }
    for ty in [Text, Varchar, Bpchar] {
        let spell = |truth: bool| if truth { "true" } else { "false" };
        library.cast(Assignment, typed(spell, &[], ty));
    }
    library.fitter("varchar", typed(fit_varchar, &[Varchar], Varchar));
    library.fitter("bpchar", typed(fit_bpchar, &[Bpchar], Bpchar));
    library.define("octet_length", typed(|text: &str| text.len() as i32, &[Bpchar], Type::Int4));
}

fn unpadded(text: &str) -> &str {
    text.trim_end_matches(' ')
}

fn unpadded_name(text: &str) -> &str {
    unpadded(clip_name(text))
}

fn fit_varchar(text: &str, modifier: i32, explicit: bool) -> Result<&str> {
    clip(text, modifier - LENGTH_OFFSET, explicit, &Type::Varchar)
}

fn fit_bpchar(text: &str, modifier: i32, explicit: bool) -> Result<String> {
    let length = modifier - LENGTH_OFFSET;
    let kept = clip(text, length, explicit, &Type::Bpchar)?;
    let missing = (length.max(0) as usize).saturating_sub(kept.chars().count());
    Ok([kept, &" ".repeat(missing)].concat())
}

/// An assignment may only cut spaces off.
fn clip<'a>(text: &'a str, length: i32, explicit: bool, ty: &Type) -> Result<&'a str> {
    if text.len() <= length as usize {
        return Ok(text);
    }
    let (kept, cut) = text.split_at(offset(text, length.into()));
    if explicit || unpadded(cut).is_empty() {
        return Ok(kept);
    }
    let message = format!("value too long for type {ty}({length})");
    Err(Error::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message))
}
