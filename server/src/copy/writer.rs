//! Writes rows as the data of `COPY … TO`.

use tidewell_data::{Batch, Datum, Env, Result};
use tidewell_functions::format::write_text;
use tidewell_planner::Field;

use super::binary;
use super::fields::CONTROLS;
use super::format::{CopyFormat, Header, Quoting};
use super::records::END_MARKER;

pub(crate) struct Writer {
    format: CopyFormat,
    env: Env,
    scratch: Vec<u8>,
    /// Whether the binary header is out.
    begun: bool,
}

impl Writer {
    pub(crate) fn new(format: CopyFormat, env: Env) -> Self {
        Self { format, env, scratch: Vec::new(), begun: false }
    }

    pub(crate) fn has_header(&self) -> bool {
        self.format.header != Header::Absent
    }

    pub(crate) fn has_trailer(&self) -> bool {
        self.format.is_binary()
    }

    pub(crate) fn header(&self, fields: &[Field], out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        for (at, field) in fields.iter().enumerate() {
            out.extend((at > 0).then_some(self.format.delimiter));
            self.value(field.name.as_bytes(), out);
        }
        out.push(b'\n');
        self.encode(start, out)
    }

    pub(crate) fn row(
        &mut self,
        fields: &[Field],
        batch: &Batch,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if self.format.is_binary() {
            self.begin_binary(out);
            binary::write_row(fields, batch, row, &self.env, out);
            return Ok(());
        }
        let start = out.len();
        self.line(fields, batch, row, out);
        self.encode(start, out)
    }

    pub(crate) fn trailer(&mut self, out: &mut Vec<u8>) {
        self.begin_binary(out);
        binary::write_trailer(out);
    }

    /// Drivers expect the header in one message with what follows it, as PostgreSQL sends it.
    fn begin_binary(&mut self, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.begun, true) {
            binary::write_header(out);
        }
    }

    fn line(&mut self, fields: &[Field], batch: &Batch, row: usize, out: &mut Vec<u8>) {
        for (at, (field, datum)) in fields.iter().zip(batch.row(row)).enumerate() {
            out.extend((at > 0).then_some(self.format.delimiter));
            if datum == Datum::Null {
                out.extend_from_slice(self.format.null.as_bytes());
                continue;
            }
            self.scratch.clear();
            write_text(datum, &field.ty, &self.env, &mut self.scratch);
            match self.format.csv {
                Some(csv) if self.format.forced[at].quote => quote(&self.scratch, csv, out),
                _ => self.value(&self.scratch, out),
            }
        }
        out.push(b'\n');
    }

    /// Converts what `out` has from `start` on. That follows the quoting, since a later byte of a
    /// converted character may look like a delimiter.
    #[inline]
    fn encode(&self, start: usize, out: &mut Vec<u8>) -> Result<()> {
        match &self.format.encoding {
            Some(encoding) if !out[start..].is_ascii() => {
                encoding.encode(&String::from_utf8_lossy(&out.split_off(start)), out)
            }
            _ => Ok(()),
        }
    }

    fn value(&self, value: &[u8], out: &mut Vec<u8>) {
        let CopyFormat { delimiter, null, csv, forced, .. } = &self.format;
        let Some(csv) = *csv else { return escape(value, *delimiter, out) };
        let special = [*delimiter, csv.quote, b'\n', b'\r'];
        if value == null.as_bytes()
            || forced.len() == 1 && value == END_MARKER
            || value.iter().any(|byte| special.contains(byte))
        {
            quote(value, csv, out);
        } else {
            out.extend_from_slice(value);
        }
    }
}

fn quote(value: &[u8], csv: Quoting, out: &mut Vec<u8>) {
    out.push(csv.quote);
    for &byte in value {
        if byte == csv.quote || byte == csv.escape {
            out.push(csv.escape);
        }
        out.push(byte);
    }
    out.push(csv.quote);
}

fn escape(value: &[u8], delimiter: u8, out: &mut Vec<u8>) {
    for &byte in value {
        match CONTROLS.iter().find(|(_, control)| *control == byte) {
            Some(&(letter, _)) => out.extend([b'\\', letter]),
            None if byte == b'\\' || byte == delimiter => out.extend([b'\\', byte]),
            None => out.push(byte),
        }
    }
}
