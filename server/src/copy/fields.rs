//! Splits a record into fields, and undoes their quotes and escapes.

use tidewell_data::Result;

use super::bad_format;
use super::format::{CopyFormat, Forced, Quoting};
use super::records::Record;

pub(super) struct Fields<'a> {
    format: &'a CopyFormat,
    /// `None` after the last field.
    rest: Option<&'a [u8]>,
    escaped: bool,
    scratch: &'a mut Vec<u8>,
}

pub(super) struct RawField<'a> {
    /// As it stands in the input.
    written: &'a [u8],
    pub(super) value: &'a [u8],
}

impl<'a> Fields<'a> {
    pub(super) fn new(
        record: Record<'a>,
        format: &'a CopyFormat,
        scratch: &'a mut Vec<u8>,
    ) -> Self {
        Self { format, rest: Some(record.bytes), escaped: record.escaped, scratch }
    }

    pub(super) fn has_more(&self) -> bool {
        self.rest.is_some()
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<RawField<'_>>> {
        let Some(rest) = self.rest else { return Ok(None) };
        let delimiter = self.format.delimiter;
        self.scratch.clear();
        let end = match self.format.csv {
            _ if !self.escaped => memchr::memchr(delimiter, rest).unwrap_or(rest.len()),
            Some(csv) => unquote(rest, delimiter, csv, self.scratch),
            None => unescape(rest, delimiter, self.scratch)?,
        };
        self.rest = rest.get(end + 1..);
        let written = &rest[..end];
        Ok(Some(RawField { written, value: if self.escaped { self.scratch } else { written } }))
    }
}

impl<'a> RawField<'a> {
    /// A field with no quote or escape.
    pub(super) fn plain(bytes: &'a [u8]) -> Self {
        Self { written: bytes, value: bytes }
    }

    #[inline]
    pub(super) fn is_null(&self, format: &CopyFormat, forced: Forced) -> bool {
        let null = format.null.as_bytes();
        if self.written == null { !forced.not_null } else { forced.null && self.value == null }
    }
}

/// The values of a line, as far as they can be read, for guessing what it is.
pub(super) fn split(line: &[u8], format: &CopyFormat) -> Vec<String> {
    /// More than any table has columns.
    const MOST: usize = 2000;
    const LONGEST: usize = 200;
    let (mut scratch, mut values) = (Vec::new(), Vec::new());
    let record = Record { bytes: line, length: line.len(), escaped: true };
    let mut fields = Fields::new(record, format, &mut scratch);
    while let Some(raw) = fields.next().ok().flatten().filter(|_| values.len() < MOST) {
        values.push(String::from_utf8_lossy(&raw.value[..raw.value.len().min(LONGEST)]).into());
    }
    values
}

/// Appends the value of the first CSV field to `out`, and returns where the field ends.
fn unquote(input: &[u8], delimiter: u8, csv: Quoting, out: &mut Vec<u8>) -> usize {
    let (mut at, mut in_quotes) = (0, false);
    while let Some(&byte) = input.get(at) {
        if in_quotes && csv.escapes(byte, input.get(at + 1).copied()) {
            at += 1;
            out.push(input[at]);
        } else if byte == csv.quote {
            in_quotes = !in_quotes;
        } else if byte == delimiter && !in_quotes {
            break;
        } else {
            out.push(byte);
        }
        at += 1;
    }
    at
}

/// Like [`unquote`], for the text format.
fn unescape(input: &[u8], delimiter: u8, out: &mut Vec<u8>) -> Result<usize> {
    let mut rest = input;
    loop {
        let plain = memchr::memchr2(delimiter, b'\\', rest).unwrap_or(rest.len());
        out.extend_from_slice(&rest[..plain]);
        let [b'\\', escape @ ..] = &rest[plain..] else {
            return Ok(input.len() - rest.len() + plain);
        };
        let (byte, length) = match escape {
            [] => return Ok(input.len()),
            [b'.', ..] => {
                return Err(bad_format("end-of-copy marker corrupt").with_hint(
                    "\"\\.\" must be alone on its line. Write a backslash as \"\\\\\".",
                ));
            }
            [b'0'..=b'7', ..] => digits(escape, 8, 3),
            [b'x', hex @ ..] if hex.first().is_some_and(u8::is_ascii_hexdigit) => {
                let (byte, length) = digits(hex, 16, 2);
                (byte, length + 1)
            }
            [letter, ..] => {
                let control = CONTROLS.iter().find(|(name, _)| name == letter);
                (control.map_or(*letter, |&(_, byte)| byte), 1)
            }
        };
        out.push(byte);
        rest = &escape[length..];
    }
}

/// The letters that stand for control characters after a backslash.
pub(super) const CONTROLS: [(u8, u8); 6] =
    [(b'b', 8), (b't', 9), (b'n', 10), (b'v', 11), (b'f', 12), (b'r', 13)];

/// The low byte of a number of at most `most` digits, and how many it has.
fn digits(input: &[u8], radix: u32, most: usize) -> (u8, usize) {
    let digits = input.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (number, count) =
        digits.fold((0, 0), |(sum, count), digit| (sum * radix + digit, count + 1));
    (number as u8, count)
}
