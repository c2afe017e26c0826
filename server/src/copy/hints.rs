//! Guesses why a line could not be read. A guess only words a hint; it never changes what is read.

use tidewell_planner::Field;

use super::format::{CopyFormat, Header};

const SEPARATORS: [(u8, &str, &str); 5] = [
    (b',', "commas", "FORMAT csv, DELIMITER ','"),
    (b';', "semicolons", "FORMAT csv, DELIMITER ';'"),
    (b'\t', "tabs", "DELIMITER E'\\t'"),
    (b'|', "vertical bars", "DELIMITER '|'"),
    (b' ', "spaces", "DELIMITER ' '"),
];

pub(super) const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

/// For input that starts with these bytes.
pub(super) fn byte_order_mark(start: &[u8]) -> Option<&'static str> {
    if start.starts_with(UTF8_MARK) {
        Some("The data starts with a byte-order mark. Save it as UTF-8 without one.")
    } else if start.starts_with(b"\xFF\xFE") || start.starts_with(b"\xFE\xFF") {
        Some("The data starts with the byte-order mark of UTF-16. Save it as UTF-8.")
    } else {
        None
    }
}

pub(super) fn guess(
    line: &[u8],
    number: u64,
    format: &CopyFormat,
    fields: &[Field],
) -> Option<String> {
    if let Some(hint) = byte_order_mark(line).filter(|_| number == 1) {
        return Some(hint.into());
    }
    let Ok(text) = str::from_utf8(line) else {
        return Some(
            "The data may be in another encoding, such as Windows-1252. Save it as UTF-8.".into(),
        );
    };
    if text.trim().is_empty() {
        return Some("The line is empty, and an empty line counts as a row. Remove it.".into());
    }
    let parts = |separator| line.split(move |&byte| byte == separator);
    if parts(format.delimiter).count() != fields.len() {
        let fits = |separator| {
            let count = parts(separator).count();
            // Quoted values may hold more of them, but prose holds any number of spaces.
            count == fields.len() || count > fields.len() && separator != b' ' && number <= 2
        };
        let mut others = SEPARATORS.iter().filter(|(byte, ..)| *byte != format.delimiter);
        if let Some((_, name, cure)) = others.find(|(byte, ..)| line.contains(byte) && fits(*byte))
        {
            return Some(format!("The fields seem to be separated by {name}. Try WITH ({cure})."));
        }
    }
    let is_name = |part: &[u8]| {
        let part = String::from_utf8_lossy(part);
        fields.iter().any(|field| field.name.eq_ignore_ascii_case(part.trim_matches(['"', ' '])))
    };
    let names_a_column = parts(format.delimiter).any(is_name);
    match (number, format.header) {
        (1, Header::Absent) if names_a_column || !line.iter().any(u8::is_ascii_digit) => {
            Some("The first line looks like a header row. Skip it with the option HEADER.".into())
        }
        (2.., _) if names_a_column => {
            Some("The line looks like a header row. HEADER skips only the first line.".into())
        }
        _ if format.csv.is_none() && text.contains('"') => {
            Some("The text format has no quoting. Try WITH (FORMAT csv).".into())
        }
        _ => None,
    }
}
