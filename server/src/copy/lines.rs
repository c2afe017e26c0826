//! Parses the text and CSV formats into columns.

use tidewell_data::{Batch, Column, Env, Error, Result, SqlState};
use tidewell_functions::format::read_text;
use tidewell_planner::Field;

use super::decoder::Decoder;
use super::fields::{Fields, split};
use super::format::{CopyFormat, Header};
use super::hints::Suspect;
use super::loaded::Loaded;
use super::places::{Places, shown};
use super::plain::PlainRows;
use super::records::{Input, Record, Scanner};
use super::rejects::Rejects;
use super::{bad_format, doubts, header, parallel, spelling};

/// After this many rows, input is collected until it is worth several threads.
const MANY_ROWS: usize = 10_000;

pub(super) struct LineReader {
    format: CopyFormat,
    fields: Vec<Field>,
    env: Env,
    decoder: Decoder,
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
    rejects: Rejects,
    notices: Vec<Error>,
    /// The fields of the header line, once it is read.
    heading: Vec<String>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Reading,
    /// The end marker has come, and only white space since.
    Ended,
    Discarding,
}

/// The first value of a row that could not be read.
struct BadValue {
    column: usize,
    text: Vec<u8>,
    error: Error,
}

impl LineReader {
    pub(super) fn new(table: &str, fields: &[Field], format: CopyFormat, env: Env) -> Self {
        Self {
            decoder: Decoder::new(format.encoding.clone()),
            scanner: Scanner::new(format.csv),
            plain: PlainRows::new(fields, &format),
            rejects: Rejects::new(format.on_error, format.verbosity),
            format,
            env,
            fields: fields.to_vec(),
            pending: Vec::new(),
            scratch: Vec::new(),
            columns: vec![Column::default(); fields.len()],
            rows: 0,
            line: 1,
            places: Places::new(table),
            notices: Vec::new(),
            heading: Vec::new(),
            stage: Stage::Reading,
        }
    }

    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<()> {
        self.decode(chunk, Input::Continues)?;
        if self.rows >= MANY_ROWS && self.pending.len() < parallel::worthwhile_bytes() {
            return Ok(());
        }
        self.read_pending(Input::Continues)
    }

    pub(super) fn finish(mut self) -> Result<Loaded> {
        self.decode(&[], Input::Ends)?;
        let is_cut =
            self.line == 1 && matches!(self.pending[..], [b'!'..=b'~']) && self.fields.len() > 1;
        let cut = is_cut.then(doubts::one_byte);
        let hint = cut.as_ref().and_then(|it| it.hint.as_ref());
        self.read_pending(Input::Ends)
            .map_err(|error| hint.into_iter().fold(error, Error::with_hint))?;
        self.notices.extend(cut);
        if self.line == 1 && self.format.header == Header::Match {
            let nothing = Record { bytes: &[], length: 0, escaped: false };
            self.read_header(nothing).map_err(|error| self.locate(error, &[], None))?;
        }
        let Self { columns, rows, places, rejects, mut notices, .. } = self;
        let batch = Batch::new(columns, vec![1; rows]);
        notices.extend(doubts::header_among(&batch, &self.fields, &places));
        // The text format spells NULL out, and a skipped row has NULLs that the file does not.
        if self.format.csv.is_some() && self.format.null.is_empty() && rejects.is_empty() {
            notices.extend(doubts::empty_among(&batch, &places));
        }
        Ok(Loaded { batch, places, notices, rejects })
    }

    fn decode(&mut self, chunk: &[u8], input: Input) -> Result<()> {
        if self.stage == Stage::Discarding {
            return Ok(());
        }
        let Err(error) = self.decoder.decode(chunk, input, &mut self.pending) else {
            return Ok(());
        };
        // The lines before the bad bytes tell their place, and may fail or end the data first.
        self.pending.extend_from_slice("\u{FFFD}".as_bytes());
        self.read_pending(Input::Continues)?;
        if self.stage != Stage::Reading {
            return Ok(());
        }
        Err(error.with_context(format!(
            "{}: {}",
            self.places.line(self.line),
            shown(&self.pending)
        )))
    }

    fn read_pending(&mut self, input: Input) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        let mut rest = &pending[..];
        while self.stage == Stage::Reading {
            rest = self.read_plain(rest)?;
            let found = self.scanner.next(rest, input).map_err(|error| {
                let line = rest.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
                self.locate(error, line, None)
            })?;
            let Some(record) = found else { break };
            self.read(record)?;
            rest = &rest[record.length..];
        }
        if self.stage == Stage::Ended && !rest.trim_ascii().is_empty() {
            self.notices.push(doubts::after_end(self.line - 1));
            self.stage = Stage::Discarding;
        }
        let left = if self.stage == Stage::Reading { rest.len() } else { 0 };
        pending.drain(..pending.len() - left);
        self.pending = pending;
        Ok(())
    }

    /// Reads the plain lines with which `data` starts, and returns what follows them.
    fn read_plain<'a>(&mut self, data: &'a [u8]) -> Result<&'a [u8]> {
        if self.fields.is_empty() {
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
            lines = match self.plain.read(lines, &self.format, &self.env, &mut self.columns) {
                Some(others) => others,
                None => self.read_bad(lines)?,
            };
            self.rows += 1;
            self.line += 1;
        }
        Ok(rest)
    }

    /// Says why the first of some plain lines is bad, or else skips it and returns the others.
    #[cold]
    fn read_bad<'a>(&mut self, lines: &'a [u8]) -> Result<&'a [u8]> {
        let bytes = lines.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let length = bytes.len() + 1;
        self.read_row(Record { bytes, length, escaped: false })?;
        Ok(&lines[length..])
    }

    #[inline]
    fn read(&mut self, mut record: Record<'_>) -> Result<()> {
        let is_header = self.line == 1 && self.format.header != Header::Absent;
        let inner_lines = if record.escaped { self.scanner.inner_lines(record) } else { 0 };
        if let Some(bytes) = self.scanner.before_end_marker(record) {
            (record.bytes, self.stage) = (bytes, Stage::Ended);
        }
        if is_header {
            self.read_header(record).map_err(|error| self.locate(error, record.bytes, None))?;
        } else if self.stage == Stage::Reading || !record.bytes.is_empty() {
            self.read_row(record)?;
            self.rows += 1;
        }
        self.line += 1 + inner_lines;
        if is_header || inner_lines > 0 {
            self.places.jump(self.rows, self.line);
        }
        Ok(())
    }

    fn read_header(&mut self, record: Record<'_>) -> Result<()> {
        self.notices.extend(header::read(record, &self.format, &self.fields, &self.env)?);
        self.heading = split(record.bytes, &self.format);
        Ok(())
    }

    /// Gives every column a value, even if the row is to be skipped.
    #[inline]
    fn read_row(&mut self, record: Record<'_>) -> Result<()> {
        match self.read_values(record) {
            Ok(None) => Ok(()),
            Ok(Some(bad)) => self.reject(bad, record.bytes),
            Err(error) => Err(self.locate(error, record.bytes, None)),
        }
    }

    #[inline]
    fn read_values(&mut self, record: Record<'_>) -> Result<Option<BadValue>> {
        let mut values = Fields::new(record, &self.format, &mut self.scratch);
        let mut bad: Option<BadValue> = None;
        let targets = self.fields.iter().zip(&mut self.columns).zip(&self.format.forced);
        for (at, ((field, column), &forced)) in targets.enumerate() {
            match values.next()? {
                None if bad.is_none() => {
                    return Err(bad_format(format!("missing data for column \"{}\"", field.name)));
                }
                // The shortcut for plain lines has got this far.
                Some(_) if column.len() > self.rows => {}
                Some(raw) if !raw.is_null(&self.format, forced) => {
                    let Err(error) = read_text(raw.value, &field.ty, &self.env, column) else {
                        continue;
                    };
                    column.push_null();
                    // A value that may be skipped must not hide one that may not.
                    let tolerates = |error| self.rejects.tolerates(error);
                    if bad.as_ref().is_none_or(|it| tolerates(&it.error) && !tolerates(&error)) {
                        bad = Some(BadValue { column: at, text: raw.value.to_vec(), error });
                    }
                }
                _ => column.push_null(),
            }
        }
        // A surplus of fields explains a bad value, so it is reported first.
        if values.has_more() && !(self.fields.is_empty() && record.bytes.is_empty()) {
            return Err(bad_format("extra data after last expected column"));
        }
        Ok(bad)
    }

    #[cold]
    fn reject(&mut self, BadValue { column, text, error }: BadValue, line: &[u8]) -> Result<()> {
        let field = &self.fields[column];
        let guess = || spelling::guess(&text, &field.ty, &self.format, &self.env);
        if !self.rejects.tolerates(&error) {
            let place = self.places.line(self.line);
            let context = format!("{place}, column {}: {}", field.name, shown(&text));
            return Err(self.locate(error.with_context(context), line, guess()));
        }
        if self.rejects.is_empty() {
            let hint = self.suspect(line).guess(guess());
            self.rejects.hint = hint.map(|hint| format!("The first is line {}. {hint}", self.line));
        }
        self.rejects.add(self.rows, column, &field.name, &text);
        Ok(())
    }

    /// `of_value` is a guess about the bad value, if the error is about one.
    #[cold]
    fn locate(&self, mut error: Error, line: &[u8], of_value: Option<String>) -> Error {
        // The format's own hints are certain, while those of a type know nothing of the file.
        let is_explained = error.state == SqlState::BAD_COPY_FILE_FORMAT && error.hint.is_some();
        if error.context.is_none() {
            error = error.with_context(format!("{}: {}", self.places.line(self.line), shown(line)));
        }
        let suspect = self.suspect(line);
        let hint = if is_explained { suspect.encoding() } else { suspect.guess(of_value) };
        hint.into_iter().fold(error, Error::with_hint)
    }

    fn suspect<'a>(&'a self, line: &'a [u8]) -> Suspect<'a> {
        let Self { format, fields, heading, .. } = self;
        Suspect { line, number: self.line, heading, format, fields }
    }
}
