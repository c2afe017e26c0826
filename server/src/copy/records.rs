//! Finds where records end, in input that arrives in chunks cut anywhere.

use memchr::{memchr2, memchr3};
use tidewell_data::{Error, Result, SqlState};

use super::bad_format;
use super::format::Quoting;

/// The line that ends the data.
pub(super) const END_MARKER: &[u8] = b"\\.";

/// Stops a quote that is never closed from taking all memory.
pub(super) const MAX_RECORD_BYTES: usize = 1 << 30;

/// Remembers how far it got in an unfinished record, so that no byte is scanned again.
pub(super) struct Scanner {
    csv: Option<Quoting>,
    /// That of the first record. As in PostgreSQL, the others must agree.
    ending: Option<Ending>,
    scanned: usize,
    in_quotes: bool,
    escaped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    Continues,
    Ends,
}

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    /// Without the line ending.
    pub(super) bytes: &'a [u8],
    /// With the line ending.
    pub(super) length: usize,
    /// It has a quote in CSV, or a backslash in text.
    pub(super) escaped: bool,
}

impl Scanner {
    pub(super) fn new(csv: Option<Quoting>) -> Self {
        Self { csv, ending: None, scanned: 0, in_quotes: false, escaped: false }
    }

    /// The record at the start of `data`. After `None`, call again with the same bytes and more.
    #[inline]
    pub(super) fn next<'a>(&mut self, data: &'a [u8], input: Input) -> Result<Option<Record<'a>>> {
        let special = self.csv.map_or(b'\\', |csv| csv.quote);
        loop {
            let rest = &data[self.scanned..];
            let found = match self.csv {
                Some(csv) if self.in_quotes => memchr2(csv.quote, csv.escape, rest),
                _ => memchr3(b'\n', b'\r', special, rest),
            };
            let Some(offset) = found else {
                self.scanned = data.len();
                return self.at_end_of_chunk(data, input);
            };
            let at = self.scanned + offset;
            let (byte, next) = (data[at], data.get(at + 1).copied());
            // What any other byte means may depend on the one after it.
            if byte != b'\n' && next.is_none() && input == Input::Continues {
                self.scanned = at;
                return Ok(None);
            }
            if !self.in_quotes && byte != special {
                let ending = self.check_ending(&data[..at], byte, next)?;
                return Ok(Some(self.take(&data[..at], 1 + usize::from(ending == Ending::CrLf))));
            }
            self.escaped = true;
            let hides_next = match self.csv {
                None => next.is_some(),
                Some(csv) => self.in_quotes && csv.escapes(byte, next),
            };
            self.in_quotes ^= self.csv.is_some() && !hides_next && byte == special;
            self.scanned = at + 1 + usize::from(hides_next);
        }
    }

    /// The whole lines at the start of `data` that need no scanning: they have no quote or
    /// backslash, and end with a newline alone, as the first record did.
    pub(super) fn plain_lines<'a>(&self, data: &'a [u8]) -> &'a [u8] {
        if self.scanned > 0 || self.ending != Some(Ending::Lf) {
            return &[];
        }
        let quote = self.csv.map_or(b'\\', |csv| csv.quote);
        let plain = &data[..memchr3(b'\r', b'\\', quote, data).unwrap_or(data.len())];
        &plain[..memchr::memrchr(b'\n', plain).map_or(0, |last| last + 1)]
    }

    /// What precedes the end marker, if the record ends with one. In CSV the marker must be a whole
    /// line with its ending.
    #[inline]
    pub(super) fn before_end_marker<'a>(&self, record: Record<'a>) -> Option<&'a [u8]> {
        let before = record.bytes.strip_suffix(END_MARKER)?;
        let is_marker = match self.csv {
            Some(_) => before.is_empty() && record.length > END_MARKER.len(),
            None => !ends_in_escape(before),
        };
        is_marker.then_some(before)
    }

    /// How many lines a record spans, beyond its first.
    pub(super) fn inner_lines(&self, record: Record<'_>) -> u64 {
        let ending = if self.ending == Some(Ending::Cr) { b'\r' } else { b'\n' };
        memchr::memchr_iter(ending, record.bytes).count() as u64
    }

    fn at_end_of_chunk<'a>(&mut self, data: &'a [u8], input: Input) -> Result<Option<Record<'a>>> {
        if data.len() > MAX_RECORD_BYTES {
            let message = format!("a line is longer than {MAX_RECORD_BYTES} bytes");
            Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
        } else if input == Input::Continues || data.is_empty() {
            Ok(None)
        } else if self.in_quotes {
            Err(bad_format("unterminated CSV quoted field").with_hint(
                "A quote on this line is never closed. To have one in a value, quote the whole \
                value and double it, or set the option ESCAPE if a backslash comes before it.",
            ))
        } else {
            // PostgreSQL drops a backslash that ends the data.
            let lone = usize::from(self.csv.is_none() && ends_in_escape(data));
            Ok(Some(self.take(&data[..data.len() - lone], lone)))
        }
    }

    #[inline]
    fn take<'a>(&mut self, bytes: &'a [u8], ending: usize) -> Record<'a> {
        self.scanned = 0;
        Record { bytes, length: bytes.len() + ending, escaped: std::mem::take(&mut self.escaped) }
    }

    #[inline]
    fn check_ending(&mut self, record: &[u8], byte: u8, next: Option<u8>) -> Result<Ending> {
        let ending = match (byte, next) {
            (b'\n', _) => Ending::Lf,
            (_, Some(b'\n')) => Ending::CrLf,
            _ => Ending::Cr,
        };
        if *self.ending.get_or_insert(ending) == ending || record == END_MARKER {
            return Ok(ending);
        }
        let (name, escape) =
            if byte == b'\n' { ("newline", "\\n") } else { ("carriage return", "\\r") };
        let (kind, cure) = match self.csv {
            Some(_) => ("unquoted", "quote the field".to_owned()),
            None => ("literal", format!("write it as \"{escape}\"")),
        };
        Err(bad_format(format!("{kind} {name} found in data")).with_hint(format!(
            "Every line must end as the first does. If the {name} is part of a value, {cure}."
        )))
    }
}

/// Whether the last byte is a backslash that is not itself escaped.
fn ends_in_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

impl Quoting {
    /// Whether, between quotes, `byte` makes the next one plain data.
    #[inline]
    pub(super) fn escapes(self, byte: u8, next: Option<u8>) -> bool {
        byte == self.escape && (next == Some(self.quote) || next == Some(self.escape))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Lf,
    Cr,
    CrLf,
}
