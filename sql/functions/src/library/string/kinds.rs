//! `varchar(n)`, `char(n)` and `name`: their casts and lengths, and what sees `char(n)`'s padding.

use tidewell_data::{Call, Column, Error, Result, SqlState, Type, interrupt};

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
    library.fitter("varchar", typed(fit_varchar, &[Varchar], Varchar).with_kernel(all_fit));
    library.fitter("bpchar", typed(fit_bpchar, &[Bpchar], Bpchar).with_kernel(pad_all));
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

/// The values and their greatest length, if there is no NULL and none has more bytes than that.
fn within_length<'a>(call: &Call<'a>) -> Option<(&'a Column, usize)> {
    let (values, &[modifier]) = (call.arguments[0].column, call.arguments[1].column.dense_words()?)
    else {
        return None;
    };
    let (length, (ends, _)) = (modifier - i64::from(LENGTH_OFFSET), values.dense_bytes()?);
    let fits = ends.first()? <= &length && ends.windows(2).all(|pair| pair[1] - pair[0] <= length);
    (fits && values.len() == call.rows).then_some((values, length as usize))
}

fn all_fit(call: &Call<'_>) -> Option<Column> {
    within_length(call).map(|(values, _)| values.clone())
}

fn pad_all(call: &Call<'_>) -> Option<Column> {
    let (values, length) = within_length(call)
        .filter(|(values, _)| values.dense_bytes().is_some_and(|it| it.1.is_ascii()))?;
    interrupt::reserve(values.len() * length);
    let mut bytes = vec![b' '; values.len() * length];
    for (cell, value) in bytes.chunks_exact_mut(length.max(1)).zip(values.iter()) {
        cell[..value.bytes().len()].copy_from_slice(value.bytes());
    }
    Some(Column::from_bytes((1..=values.len()).map(|row| (row * length) as i64).collect(), bytes))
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
