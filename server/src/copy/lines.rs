//! Parses the text and CSV formats into columns.

use tidewell_data::{Batch, Column, Env, Error, Result};
use tidewell_functions::format::{read_text, utf8};
use tidewell_planner::Field;

use super::fields::Fields;
use super::format::{CopyFormat, Header};
use super::places::{Places, shown};
use super::plain::PlainRows;
use super::reader::Loaded;
use super::records::{END_MARKER, Input, Record, Scanner};
use super::{bad_format, hints, parallel};

/// After this many rows, input is collected until it is worth several threads.
const MANY_ROWS: usize = 10_000;

pub(super) struct LineReader {
    format: CopyFormat,
    fields: Vec<Field>,
    env: Env,
    scanner: Scanner,
    plain: PlainRows,
    /// The start of a record whose end has yet to arrive.
    pending: Vec<u8>,
    scratch: Vec<u8>,
    columns: Vec<Column>,
    rows: usize,
    /// Where the next record starts, counting from 1.
    line: u64,
    places: Places,
    ended: bool,
}

impl LineReader {
    pub(super) fn new(table: &str, fields: &[Field], format: CopyFormat, env: Env) -> Self {
        Self {
            scanner: Scanner::new(format.csv),
            plain: PlainRows::new(fields, &format),
            format,
            env,
            fields: fields.to_vec(),
            pending: Vec::new(),
            scratch: Vec::new(),
            columns: vec![Column::default(); fields.len()],
            rows: 0,
            line: 1,
            places: Places::new(table),
            ended: false,
        }
    }

    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(chunk);
        if self.rows >= MANY_ROWS && self.pending.len() < parallel::worthwhile_bytes() {
            return Ok(());
        }
        self.read_pending(Input::Continues)
    }

    pub(super) fn finish(mut self) -> Result<Loaded> {
        self.read_pending(Input::Ends)?;
        Ok(Loaded::new(Batch::new(self.columns, vec![1; self.rows]), self.places))
    }

    fn read_pending(&mut self, input: Input) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        let mut rest = self.read_plain(&pending)?;
        while let Some(record) = self.scanner.next(rest, input).map_err(|error| {
            let line = rest.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
            self.locate(error, line)
        })? {
            self.read(record).map_err(|error| self.locate(error, record.bytes))?;
            rest = self.read_plain(&rest[record.length..])?;
        }
        pending.drain(..pending.len() - rest.len());
        self.pending = pending;
        Ok(())
    }

    /// Reads the plain lines with which `data` starts, and returns what follows them.
    fn read_plain<'a>(&mut self, data: &'a [u8]) -> Result<&'a [u8]> {
        if self.ended || self.fields.is_empty() {
            return Ok(data);
        }
        let mut lines = self.scanner.plain_lines(data);
        let rest = &data[lines.len()..];
        let (shared, format, env) = (&self.plain, &self.format, &self.env);
        if let Some(rows) = parallel::read(shared, lines, format, env, &mut self.columns) {
            (self.rows, self.line) = (self.rows + rows, self.line + rows as u64);
            return Ok(rest);
        }
        while !lines.is_empty() {
            let read = self.plain.read(lines, &self.format, &self.env, &mut self.columns);
            lines = read.ok_or_else(|| self.explain(lines))?;
            self.rows += 1;
            self.line += 1;
        }
        Ok(rest)
    }

    /// Why the first of some plain lines is bad.
    #[cold]
    fn explain(&mut self, lines: &[u8]) -> Error {
        let bytes = lines.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let error = self.read_row(Record { bytes, length: bytes.len() + 1, escaped: false }).err();
        self.locate(error.unwrap_or_else(|| Error::internal("a line was misread")), bytes)
    }

    #[inline]
    fn read(&mut self, record: Record<'_>) -> Result<()> {
        let is_header = self.line == 1 && self.format.header != Header::Absent;
        if self.ended {
            if !record.bytes.is_empty() {
                return Err(bad_format("data follows the end-of-copy marker").with_hint(
                    "A line with only \"\\.\" ends the data. Quote or escape such a value.",
                ));
            }
        } else if record.bytes == END_MARKER {
            self.ended = true;
        } else if is_header {
            self.read_header(record)?;
        } else {
            self.read_row(record)?;
            // PostgreSQL would make the mark an invisible part of the first value.
            if self.line == 1 && record.bytes.starts_with(hints::UTF8_MARK) {
                return Err(bad_format("byte-order mark found in data"));
            }
        }
        let inner_lines = if record.escaped { self.scanner.inner_lines(record) } else { 0 };
        self.line += 1 + inner_lines;
        if is_header || inner_lines > 0 {
            self.places.jump(self.rows, self.line);
        }
        Ok(())
    }

    #[inline]
    fn read_row(&mut self, record: Record<'_>) -> Result<()> {
        let mut values = Fields::new(record, &self.format, &mut self.scratch);
        let mut fault = None;
        let targets = self.fields.iter().zip(&mut self.columns).zip(&self.format.forced);
        for ((field, column), &forced) in targets {
            let Some(raw) = values.next()? else {
                let missing = || bad_format(format!("missing data for column \"{}\"", field.name));
                return Err(fault.unwrap_or_else(missing));
            };
            if raw.is_null(&self.format, forced) {
                column.push_null();
            } else if let Err(error) = read_text(raw.value, &field.ty, &self.env, column) {
                let (place, value) = (self.places.line(self.line), shown(raw.value));
                fault.get_or_insert(
                    error.with_context(format!("{place}, column {}: {value}", field.name)),
                );
            }
        }
        // A surplus of fields explains a bad value, so it is reported first.
        if values.has_more() && !(self.fields.is_empty() && record.bytes.is_empty()) {
            return Err(bad_format("extra data after last expected column"));
        }
        self.rows += 1;
        fault.map_or(Ok(()), Err)
    }

    fn read_header(&mut self, record: Record<'_>) -> Result<()> {
        utf8(record.bytes)?;
        if self.format.header != Header::Match {
            return Ok(());
        }
        let mut values = Fields::new(record, &self.format, &mut self.scratch);
        let mut names = Vec::new();
        while let Some(raw) = values.next()? {
            names.push(String::from_utf8_lossy(raw.value).into_owned());
        }
        let (got, expected) = (names.len(), self.fields.len());
        if got != expected {
            return Err(bad_format(format!(
                "wrong number of fields in header line: got {got}, expected {expected}"
            )));
        }
        match (1..)
            .zip(names.iter().zip(&self.fields))
            .find(|(_, (name, field))| **name != field.name)
        {
            None => Ok(()),
            Some((number, (name, field))) => Err(bad_format(format!(
                "column name mismatch in header line field {number}: got \"{name}\", expected \"{}\"",
                field.name
            ))),
        }
    }

    #[cold]
    fn locate(&self, mut error: Error, line: &[u8]) -> Error {
        if error.context.is_none() {
            error = error.with_context(format!("{}: {}", self.places.line(self.line), shown(line)));
        }
        match hints::guess(line, self.line, &self.format, &self.fields) {
            Some(hint) if error.hint.is_none() => error.with_hint(hint),
            _ => error,
        }
    }
}
