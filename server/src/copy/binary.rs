//! The binary format: a header, then each row as a count and that many sized values, then a trailer.

use tidewell_data::{Batch, Column, Env, Error, Result, SqlState};
use tidewell_functions::format::{read_binary, write_binary};
use tidewell_planner::Field;

use super::bad_format;
use super::loaded::Loaded;
use super::places::Places;
use super::records::{Input, MAX_RECORD_BYTES};

const SIGNATURE: &[u8] = b"PGCOPY\n\xFF\r\n\0";

/// In place of a row's count.
const TRAILER: i16 = -1;

/// In place of a value's size.
const NULL: i32 = -1;

pub(super) struct BinaryReader {
    fields: Vec<Field>,
    env: Env,
    stage: Stage,
    /// The start of a header or a row whose end has yet to arrive.
    pending: Vec<u8>,
    columns: Vec<Column>,
    rows: usize,
    places: Places,
}

#[derive(Clone, Copy)]
enum Stage {
    Header,
    /// So many bytes of the header's extension are still to be skipped.
    Extension(usize),
    Rows,
    Ended,
}

impl BinaryReader {
    pub(super) fn new(table: &str, fields: &[Field], env: Env) -> Self {
        Self {
            fields: fields.to_vec(),
            env,
            stage: Stage::Header,
            pending: Vec::new(),
            columns: vec![Column::default(); fields.len()],
            rows: 0,
            places: Places::new(table),
        }
    }

    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(chunk);
        self.read_pending(Input::Continues)
    }

    pub(super) fn finish(mut self) -> Result<Loaded> {
        self.read_pending(Input::Ends)?;
        Ok(Loaded::new(Batch::new(self.columns, vec![1; self.rows]), self.places))
    }

    fn read_pending(&mut self, input: Input) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        let mut rest = &pending[..];
        while let Some(after) = self.step(rest, input)? {
            rest = after;
        }
        pending.drain(..pending.len() - rest.len());
        self.pending = pending;
        Ok(())
    }

    /// Reads the next part and returns what follows it, or `None` if it is not all there.
    fn step<'a>(&mut self, mut data: &'a [u8], input: Input) -> Result<Option<&'a [u8]>> {
        match self.stage {
            Stage::Header if data.len() < SIGNATURE.len() + 8 && input == Input::Continues => {
                return Ok(None);
            }
            Stage::Header => self.stage = Stage::Extension(read_header(&mut data)?),
            Stage::Extension(0) => self.stage = Stage::Rows,
            Stage::Extension(_) if data.is_empty() && input == Input::Ends => {
                return Err(bad_format("invalid COPY file header (wrong length)"));
            }
            _ if data.is_empty() => return Ok(None),
            Stage::Extension(left) => {
                let skipped = left.min(data.len());
                (self.stage, data) = (Stage::Extension(left - skipped), &data[skipped..]);
            }
            Stage::Rows => return self.read_row(data, input),
            Stage::Ended => {
                return Err(self.in_row(bad_format("received copy data after EOF marker")));
            }
        }
        Ok(Some(data))
    }

    fn read_row<'a>(&mut self, mut data: &'a [u8], input: Input) -> Result<Option<&'a [u8]>> {
        // As in PostgreSQL, the trailer may be missing.
        let Some(count) = take(&mut data).map(i16::from_be_bytes) else { return Ok(None) };
        let width = self.fields.len();
        if count == TRAILER {
            self.stage = Stage::Ended;
            return Ok(Some(data));
        }
        if usize::try_from(count) != Ok(width) {
            let message = format!("row field count is {count}, expected {width}");
            return Err(self.in_row(bad_format(message)));
        }
        // A row is measured first, so that the columns never get a part of one.
        let mut ahead = data;
        for at in 0..width {
            match take_value(&mut ahead).map_err(|error| self.in_column(error, at))? {
                Slot::Incomplete if input == Input::Continues => return Ok(None),
                Slot::Incomplete => {
                    return Err(self.in_column(bad_format("unexpected EOF in COPY data"), at));
                }
                Slot::Null | Slot::Value(_) => {}
            }
        }
        for at in 0..width {
            let (ty, column) = (&self.fields[at].ty, &mut self.columns[at]);
            match take_value(&mut data)? {
                Slot::Value(bytes) => read_binary(bytes, ty, &self.env, column)
                    .map_err(|error| self.in_column(self.mistyped(error, at, bytes), at))?,
                Slot::Null | Slot::Incomplete => column.push_null(),
            }
        }
        self.rows += 1;
        Ok(Some(data))
    }

    fn mistyped(&self, error: Error, at: usize, bytes: &[u8]) -> Error {
        let states = [SqlState::PROTOCOL_VIOLATION, SqlState::INVALID_BINARY_REPRESENTATION];
        if error.hint.is_some() || !states.contains(&error.state) {
            return error;
        }
        let (size, ty) = (bytes.len(), &self.fields[at].ty);
        error.with_hint(format!(
            "The value has {size} bytes. Binary COPY does not convert: send it as type {ty}."
        ))
    }

    fn in_row(&self, error: Error) -> Error {
        error.with_context(self.places.row(self.rows))
    }

    fn in_column(&self, error: Error, at: usize) -> Error {
        let place = self.places.row(self.rows);
        error.with_context(format!("{place}, column {}", self.fields[at].name))
    }
}

/// Returns the length of the extension that follows.
fn read_header(data: &mut &[u8]) -> Result<usize> {
    const WITH_OIDS: u32 = 1 << 16;
    let invalid = |why| bad_format(format!("invalid COPY file header ({why})"));
    *data = data.strip_prefix(SIGNATURE).ok_or_else(|| {
        bad_format("COPY file signature not recognized")
            .with_hint("The data is not in the binary format. Try FORMAT text or FORMAT csv.")
    })?;
    let flags = take(data).map(u32::from_be_bytes).ok_or_else(|| invalid("missing flags"))?;
    if flags & WITH_OIDS != 0 {
        return Err(invalid("WITH OIDS"));
    }
    if flags >> 16 != 0 {
        return Err(bad_format("unrecognized critical flags in COPY file header"));
    }
    let length = take(data).and_then(|bytes| i32::from_be_bytes(bytes).try_into().ok());
    length.ok_or_else(|| invalid("missing length"))
}

enum Slot<'a> {
    Null,
    Value(&'a [u8]),
    Incomplete,
}

#[inline]
fn take_value<'a>(data: &mut &'a [u8]) -> Result<Slot<'a>> {
    match take(data).map(i32::from_be_bytes) {
        None => Ok(Slot::Incomplete),
        Some(NULL) => Ok(Slot::Null),
        Some(..NULL) => Err(bad_format("invalid field size")),
        Some(size) if size as usize > MAX_RECORD_BYTES => {
            let message = format!("a value is longer than {MAX_RECORD_BYTES} bytes");
            Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
        }
        Some(size) => Ok(data.split_off(..size as usize).map_or(Slot::Incomplete, Slot::Value)),
    }
}

#[inline]
fn take<const N: usize>(data: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = data.split_first_chunk()?;
    *data = rest;
    Some(*first)
}

/// With no flag and no extension.
pub(super) fn write_header(out: &mut Vec<u8>) {
    out.extend_from_slice(SIGNATURE);
    out.extend([0; 8]);
}

pub(super) fn write_row(fields: &[Field], batch: &Batch, row: usize, env: &Env, out: &mut Vec<u8>) {
    out.extend((fields.len() as u16).to_be_bytes());
    for (field, datum) in fields.iter().zip(batch.row(row)) {
        let start = out.len();
        out.extend(NULL.to_be_bytes());
        if !datum.is_null() {
            write_binary(datum, &field.ty, env, out);
            let size = (out.len() - start - 4) as u32;
            out[start..start + 4].copy_from_slice(&size.to_be_bytes());
        }
    }
}

pub(super) fn write_trailer(out: &mut Vec<u8>) {
    out.extend(TRAILER.to_be_bytes());
}
