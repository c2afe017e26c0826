//! Rewrites the patterns of `SIMILAR TO` as regular expressions.

use tidewell_data::{Error, Result, SqlState};

use crate::errors::check_size;
use crate::library::like::escape_character;

/// The part between escaped double quotes becomes the only group.
pub(super) fn translate(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    check_size(3 * pattern.len())?;
    let mut separators = ["){1,1}?(", "){1,1}(?:"].into_iter();
    let mut regex = String::from("^(?:");
    // How deep in brackets this is, and where the outermost one's members start.
    let (mut depth, mut members) = (0, 0);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => match characters.next() {
                Some('"') if depth == 0 => regex.push_str(separators.next().ok_or_else(too_many)?),
                Some(escaped) => regex.extend(['\\', escaped]),
                None => {}
            },
            '\\' => regex.push_str(r"\\"),
            '[' => {
                regex.push('[');
                members = if depth == 0 { regex.len() } else { members };
                depth += 1;
            }
            ']' if depth > 0 => {
                depth -= usize::from(!matches!(&regex[members..], "" | "^"));
                regex.push(']');
            }
            _ if depth > 0 => regex.push(character),
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '(' => regex.push_str("(?:"),
            '.' | '^' | '$' => regex.extend(['\\', character]),
            _ => regex.push(character),
        }
    }
    Ok(regex + ")$")
}

fn too_many() -> Error {
    let message =
        "SQL regular expression may not contain more than two escape-double-quote separators";
    Error::new(SqlState::INVALID_USE_OF_ESCAPE_CHARACTER, message)
}
