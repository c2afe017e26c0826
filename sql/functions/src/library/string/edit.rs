//! Functions that search, cut, pad and rewrite text.

use std::collections::HashMap;

use tidewell_data::{Argument, Datum, Error, Result, SqlState, Type};

use super::{Pieces, define_set, text_of};
use crate::errors::{check_size, invalid_parameter};
use crate::library::Library;
use crate::library::text::{check_overlay, offset, substring, suffix};
use crate::lift::Definition;
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    for (name, trim) in [("btrim", btrim as Trim), ("ltrim", ltrim), ("rtrim", rtrim)] {
        library.scalar(name, trim);
        library.scalar(name, move |text: &str| trim(text, " ").to_owned());
    }
    for (name, side) in [("lpad", Side::Left), ("rpad", Side::Right)] {
        library.scalar(name, move |text: &str, length: i32| pad(text, length, " ", side));
        library
            .scalar(name, move |text: &str, length: i32, fill: &str| pad(text, length, fill, side));
    }
    library.scalar("left", left);
    library.scalar("right", right);
    library.aliased(&["position", "strpos"], |text: &str, part: &str| {
        text.find(part).map_or(0, |at| length(&text[..at]) as i32 + 1)
    });
    library.aliased(&["^@", "starts_with"], |text: &str, start: &str| text.starts_with(start));
    library.scalar("overlay", overlay);
    library.scalar("overlay", |text: &str, part: &str, start: i32| {
        overlay(text, part, start, length(part) as i32)
    });
    library.scalar("replace", replace);
    library.scalar("translate", translate);
    library.scalar("split_part", split_part);
    library.scalar("repeat", |text: &str, count: i32| {
        let count = count.max(0) as usize;
        check_size(text.len() * count).map(|()| text.repeat(count))
    });
    library.scalar("reverse", |text: &str| text.chars().rev().collect::<String>());
    library.scalar("initcap", initcap);
    library.scalar("ascii", |text: &str| text.chars().next().map_or(0, |first| first as i32));
    library.scalar("chr", chr);
    for parameters in [2, 3].map(|count| vec![Type::Text; count]) {
        define_set(library, "string_to_table", Signature::new(&parameters, Type::Text), split);
        let mut definition = Definition::by_row(
            Signature::new(&parameters, Type::Text.array()),
            Box::new(|row, column| split(row.arguments, row.at)?.into_array(column)),
        );
        definition.strict = vec![0];
        definition.fallible = true;
        library.define("string_to_array", definition);
    }
}

type Trim = for<'a> fn(&'a str, &str) -> &'a str;

#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

fn btrim<'a>(text: &'a str, set: &str) -> &'a str {
    ltrim(rtrim(text, set), set)
}

fn ltrim<'a>(text: &'a str, set: &str) -> &'a str {
    text.trim_start_matches(member_of(set))
}

fn rtrim<'a>(text: &'a str, set: &str) -> &'a str {
    text.trim_end_matches(member_of(set))
}

fn member_of(set: &str) -> impl Fn(char) -> bool {
    let mut sorted: Vec<_> = set.chars().collect();
    sorted.sort_unstable();
    move |character| sorted.binary_search(&character).is_ok()
}

fn pad(text: &str, wanted: i32, fill: &str, side: Side) -> Result<String> {
    let kept = &text[..offset(text, wanted.into())];
    let missing = (i64::from(wanted) - length(kept)).max(0);
    let period = length(fill).max(1);
    let (whole, part) = ((missing / period) as usize, &fill[..offset(fill, missing % period)]);
    check_size(kept.len() + whole * fill.len() + part.len())?;
    Ok(match side {
        Side::Left => [&fill.repeat(whole), part, kept].concat(),
        Side::Right => [kept, &fill.repeat(whole), part].concat(),
    })
}

fn left(text: &str, count: i32) -> &str {
    &text[..offset(text, i64::from(count) + if count < 0 { length(text) } else { 0 })]
}

fn right(text: &str, count: i32) -> &str {
    &text[offset(text, if count < 0 { 0 } else { length(text) } - i64::from(count))..]
}

fn overlay(text: &str, part: &str, start: i32, count: i32) -> Result<String> {
    let rest = suffix(text, check_overlay(start, count)?);
    let parts = [substring(text, 1, start - 1)?, part, rest];
    check_size(parts.iter().map(|part| part.len()).sum()).map(|()| parts.concat())
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    if old.is_empty() {
        return Ok(text.into());
    } else if new.len() > old.len() {
        check_size(text.len() + text.matches(old).count() * (new.len() - old.len()))?;
    }
    Ok(text.replace(old, new))
}

fn translate(text: &str, from: &str, to: &str) -> Result<String> {
    let (mut table, mut to) = (HashMap::new(), to.chars());
    for character in from.chars() {
        table.entry(character).or_insert(to.next());
    }
    let mapped = text.chars().filter_map(|old| table.get(&old).copied().unwrap_or(Some(old)));
    check_size(mapped.clone().map(char::len_utf8).sum()).map(|()| mapped.collect())
}

fn split_part<'a>(text: &'a str, separator: &str, field: i32) -> Result<&'a str> {
    let skipped = match field {
        0 => return Err(invalid_parameter("field position must not be zero")),
        _ if separator.is_empty() => return Ok(if matches!(field, 1 | -1) { text } else { "" }),
        1.. => Some(field as usize - 1),
        _ => text.split(separator).count().checked_add_signed(field as isize),
    };
    Ok(skipped.and_then(|skipped| text.split(separator).nth(skipped)).unwrap_or_default())
}

fn initcap(text: &str) -> String {
    let mut in_word = false;
    let recase = |character: char| match std::mem::replace(
        &mut in_word,
        character.is_ascii_alphanumeric(),
    ) {
        true => character.to_ascii_lowercase(),
        false => character.to_ascii_uppercase(),
    };
    text.chars().map(recase).collect()
}

fn chr(code: i32) -> Result<String> {
    let problem = match char::from_u32(code as u32) {
        _ if code < 0 => return Err(invalid_parameter("character number must be positive")),
        Some('\0') => "null character not permitted".into(),
        Some(character) => return Ok(character.into()),
        None if code > char::MAX as i32 => {
            format!("requested character too large for encoding: {code}")
        }
        None => format!("requested character not valid for encoding: {code}"),
    };
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, problem))
}

/// Takes the text, the separator, and perhaps the spelling of NULL. A NULL separator splits
/// between all characters.
fn split(arguments: &[Argument<'_>], row: usize) -> Result<Pieces> {
    let (text, separator) = (text_of(arguments[0].get(row)), arguments[1].get(row));
    let null = arguments.get(2).map(|argument| argument.get(row));
    let mut pieces = Pieces::default();
    let mut add = |piece: &str| {
        pieces.push(if Some(piece.into()) == null { Datum::Null } else { piece.into() })
    };
    match text_of(separator) {
        _ if text.is_empty() => {}
        _ if separator.is_null() => text.split_inclusive(|_| true).try_for_each(add)?,
        "" => add(text)?,
        separator => text.split(separator).try_for_each(add)?,
    }
    Ok(pieces)
}
