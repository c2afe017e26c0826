//! Notices about input that loads as it does in PostgreSQL, but likely not as the user means.

use tidewell_data::{Batch, Datum, Env, Error, Type};
use tidewell_functions::format::parse;
use tidewell_planner::Field;

use super::encoding::UTF16_CURE;
use super::fields::split;
use super::format::CopyFormat;
use super::hints::{self, is_name};
use super::notice;
use super::places::Places;
use super::records::Record;

/// How far down a header row is looked for.
const TOP_ROWS: usize = 10;

/// For a line that `HEADER` skips.
pub(super) fn about_header(
    record: Record<'_>,
    format: &CopyFormat,
    fields: &[Field],
    env: &Env,
) -> Option<Error> {
    let names = split(record.bytes, format);
    if names.len() != fields.len() {
        return None;
    }
    if let Some((name, Field { name: target, .. })) = hints::misplaced(&names, fields) {
        let message = format!("the field headed \"{name}\" is loaded into column \"{target}\"");
        return Some(notice(message).with_hint(hints::BY_POSITION));
    }
    if names.len() > 1 && names[1..].iter().all(|name| name.starts_with(' ')) {
        let hint = "Spaces are part of a value, and a column of text keeps them.";
        return Some(notice("the header has a space after each delimiter").with_hint(hint));
    }
    let is_text = |ty: &Type| matches!(ty, Type::Text | Type::Varchar | Type::Bpchar | Type::Name);
    let pairs = names.iter().zip(fields);
    let mut telling =
        pairs.filter(|(name, field)| !is_text(&field.ty) && **name != format.null).peekable();
    let is_row = telling.peek().is_some()
        && telling.all(|(name, field)| parse(name.as_bytes(), &field.ty, env).is_ok());
    is_row.then(|| {
        notice("line 1 is skipped as a header, but looks like data")
            .with_hint("If the file has no header row, leave out the option HEADER.")
    })
}

/// A row that repeats the columns' names, which only columns of text accept.
pub(super) fn header_among(rows: &Batch, fields: &[Field], places: &Places) -> Option<Error> {
    let names = |(datum, field): (Datum<'_>, &Field)| match datum {
        Datum::Bytes(bytes) => str::from_utf8(bytes).is_ok_and(|text| is_name(text, field)),
        _ => false,
    };
    let is_header = |&row: &usize| !fields.is_empty() && rows.row(row).zip(fields).all(names);
    let line = places.line_of((0..rows.len().min(TOP_ROWS)).find(is_header)?);
    let hint = if line == 1 { "Skip it with the option HEADER." } else { hints::LATE_HEADER };
    let message = format!("line {line} is loaded as a row, but looks like a header");
    Some(notice(message).with_hint(hint))
}

/// Spreadsheets save a blank row as a line of delimiters.
pub(super) fn empty_among(rows: &Batch, places: &Places) -> Option<Error> {
    if rows.width() < 2 || !rows.columns.iter().all(|column| column.may_have_nulls()) {
        return None;
    }
    let mut empty = (0..rows.len()).filter(|&row| rows.row(row).all(|it| it.is_null()));
    let line = places.line_of(empty.next()?);
    let message = match empty.count() {
        0 => format!("line {line} is a row of only NULLs"),
        more => format!("line {line} and {more} more are rows of only NULLs"),
    };
    Some(notice(message).with_hint(hints::EMPTY_ROW))
}

/// For a whole input that is too short to be a row.
pub(super) fn one_byte() -> Error {
    notice("the data is only one byte long")
        .with_hint(format!("psql sends only the first byte of a file in UTF-16. {UTF16_CURE}"))
}

pub(super) fn after_end(line: u64) -> Error {
    notice(format!("the data after the end-of-copy marker on line {line} is ignored"))
        .with_hint("\"\\.\" ends the data. Quote or escape such a value.")
}
