//! `LIKE` and `ILIKE`.

use tidewell_data::{Call, Column, Datum, Error, Result, SqlState, Type, interrupt};

use super::Library;
use super::convert::typed;
use crate::errors::check_size;

/// The most steps that one match may take beyond a few passes over its text: about a second's.
const MAX_RETRY_STEPS: usize = 1 << 28;

pub(super) fn register(library: &mut Library) {
    for (name, negation, case) in [("~~", "!~~", Case::Matters), ("~~*", "!~~*", Case::Ignored)] {
        for (name, wanted) in [(name, true), (negation, false)] {
            let test = move |text: &[u8], pattern: &[u8]| {
                like(text, pattern, case, after_character).map(|found| found == wanted)
            };
            for ty in [Type::Text, Type::Bpchar] {
                let definition = typed(test, &[ty, Type::Text], Type::Bool);
                library.define(
                    name,
                    match (case, wanted) {
                        (Case::Matters, true) => {
                            definition.with_kernel(|call| by_pieces(call, true))
                        }
                        (Case::Matters, false) => {
                            definition.with_kernel(|call| by_pieces(call, false))
                        }
                        (Case::Ignored, _) => definition,
                    },
                );
            }
        }
    }
    for (name, wanted) in [("~~", true), ("!~~", false)] {
        library.scalar(name, move |bytes: &[u8], pattern: &[u8]| {
            like(bytes, pattern, Case::Matters, |bytes| &bytes[1..]).map(|found| found == wanted)
        });
    }
    library.scalar("like_escape", like_escape);
    library.scalar("like_escape", |pattern: &[u8], escape: &[u8]| {
        let [pattern, escape] =
            [pattern, escape].map(|bytes| bytes.iter().map(|&byte| char::from(byte)));
        let rewritten = like_escape(&String::from_iter(pattern), &String::from_iter(escape));
        rewritten.map(|text| text.chars().map(|character| character as u8).collect::<Vec<_>>())
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Matters,
    Ignored,
}

/// For many texts and one pattern of plain pieces between `%`s, each of which is searched for.
fn by_pieces(call: &Call<'_>, wanted: bool) -> Option<Column> {
    let [texts, pattern] = call.arguments else { return None };
    let Datum::Bytes(plain) = pattern.get(0) else { return None };
    if texts.is_constant()
        || !pattern.is_constant()
        || memchr::memchr2(b'_', b'\\', plain).is_some()
    {
        return None;
    }
    let pieces: Vec<&[u8]> = plain.split(|&byte| byte == b'%').collect();
    let [first, middle @ .., last] = &pieces[..] else { return None };
    let finders: Vec<_> = middle.iter().map(memchr::memmem::Finder::new).collect();
    let matches = |text: &[u8]| {
        let rest = text.strip_prefix(*first)?.strip_suffix(*last)?;
        finders
            .iter()
            .try_fold(rest, |rest, it| rest.get(it.find(rest)? + it.needle().len()..))
            .map(drop)
    };
    let test = |text| match text {
        Datum::Bytes(text) => (matches(text).is_some() == wanted).into(),
        _ => Datum::Null,
    };
    Some(texts.column.iter().map(test).collect())
}

/// On a mismatch, only the latest `%` needs to take another character, so nothing recurses.
fn like(
    mut text: &[u8],
    mut pattern: &[u8],
    case: Case,
    after_character: fn(&[u8]) -> &[u8],
) -> Result<bool> {
    let same = |a: &u8, b: &u8| a == b || (case == Case::Ignored && a.eq_ignore_ascii_case(b));
    let mut retry = None;
    for _ in 0..MAX_RETRY_STEPS + 4 * text.len() {
        interrupt::poll();
        (text, pattern) = match (text, pattern) {
            ([], _) => return Ok(pattern.iter().all(|&byte| byte == b'%')),
            (_, [b'%']) => return Ok(true),
            (_, [b'%', rest @ ..]) => *retry.insert((text, rest)),
            (_, [b'_', rest @ ..]) => (after_character(text), rest),
            (_, [b'\\']) => {
                let message = "LIKE pattern must not end with escape character";
                return Err(Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, message));
            }
            ([a, text @ ..], [b'\\', b, rest @ ..]) if same(a, b) => (text, rest),
            ([a, text @ ..], [b, rest @ ..]) if *b != b'\\' && same(a, b) => (text, rest),
            _ => match retry {
                Some((text, rest)) => *retry.insert((after_character(text), rest)),
                None => return Ok(false),
            },
        };
    }
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "LIKE pattern takes too long to match"))
}

/// The text is not empty.
fn after_character(text: &[u8]) -> &[u8] {
    &text[text[0].leading_ones().max(1) as usize..]
}

pub(super) fn escape_character(escape: &str) -> Result<Option<char>> {
    if escape.chars().nth(1).is_some() {
        return Err(Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    Ok(escape.chars().next())
}

/// Rewrites a pattern to use the backslash as its escape character.
fn like_escape(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    check_size(pattern.len() + pattern.matches('\\').count())?;
    let mut rewritten = String::with_capacity(pattern.len());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if escape == Some(character) {
            rewritten.push('\\');
            rewritten.extend(characters.next());
        } else if character == '\\' {
            rewritten.push_str(r"\\");
        } else {
            rewritten.push(character);
        }
    }
    Ok(rewritten)
}
