//! The server's messages, gathered in one buffer until they are flushed.

use tidewell_data::{Batch, Env, Error, Result, SqlState, Type, interrupt};
use tidewell_functions::format::{write_binary, write_text};
use tidewell_functions::types;
use tidewell_planner::Field;

use super::Channel;
use crate::clients::{CancelKey, connection_lost};
use crate::session::{Block, Format, Formats, RESULT_TYPE_CHANGED, Severity, Tag};

/// A longer answer is written in parts of about this size.
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Outbox<'a> {
    channel: &'a Channel<'a>,
    buffer: Vec<u8>,
    /// Where the last whole message ends. What a panic leaves after it is never sent.
    complete: usize,
}

/// The messages that have no body.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Signal {
    ParseComplete = b'1',
    BindComplete = b'2',
    CloseComplete = b'3',
    NoData = b'n',
    EmptyQuery = b'I',
    PortalSuspended = b's',
    CopyDone = b'c',
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum CopyStart {
    In = b'G',
    Out = b'H',
}

#[derive(Clone, Copy)]
pub(super) enum Authentication {
    Ok = 0,
    Sasl = 10,
    SaslContinue = 11,
    SaslFinal = 12,
}

impl<'a> Outbox<'a> {
    pub(super) fn new(channel: &'a Channel<'a>) -> Self {
        Self { channel, buffer: Vec::new(), complete: 0 }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let outcome = self.channel.send(&self.buffer[..std::mem::take(&mut self.complete)]);
        self.buffer.clear();
        self.buffer.shrink_to(2 * BUFFER_BYTES);
        outcome.map_err(|_| connection_lost())
    }

    #[inline]
    pub(super) fn flush_if_full(&mut self) -> Result<()> {
        if self.complete >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub(super) fn answer_encryption(&mut self, is_willing: bool) -> Result<()> {
        self.channel.send(if is_willing { b"S" } else { b"N" }).map_err(|_| connection_lost())
    }

    pub(super) fn negotiate_version(&mut self, unknown_options: &[&str]) {
        self.message(b'v', |out| {
            out.extend((3_u32 << 16).to_be_bytes());
            out.extend((unknown_options.len() as u32).to_be_bytes());
            unknown_options.iter().for_each(|name| string(name, out));
        });
    }

    pub(super) fn authentication(&mut self, step: Authentication, data: &str) {
        self.message(b'R', |out| {
            out.extend((step as u32).to_be_bytes().iter().chain(data.as_bytes()))
        });
    }

    pub(super) fn cancel_key(&mut self, key: CancelKey) {
        self.message(b'K', |out| {
            out.extend([key.id, key.secret].map(u32::to_be_bytes).as_flattened())
        });
    }

    pub(super) fn parameter_status(&mut self, name: &str, value: &str) {
        self.message(b'S', |out| [name, value].iter().for_each(|text| string(text, out)));
    }

    pub(super) fn ready(&mut self, block: Block) {
        let status = match block {
            Block::Implicit => b'I',
            Block::Explicit => b'T',
            Block::Failed => b'E',
        };
        self.message(b'Z', |out| out.push(status));
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        self.message(signal as u8, |_| {});
    }

    pub(super) fn command_complete(&mut self, tag: Tag) {
        self.message(b'C', |out| string(&tag.to_string(), out));
    }

    /// An error or a notice. Its position is a byte offset into `text`.
    pub(super) fn report(&mut self, severity: Severity, report: &Error, text: &str) {
        let (tag, severity) = match severity {
            Severity::Notice => (b'N', "NOTICE"),
            Severity::Warning => (b'N', "WARNING"),
            Severity::Error => (b'E', "ERROR"),
            Severity::Fatal => (b'E', "FATAL"),
        };
        let before = report.position.and_then(|offset| text.get(..offset));
        let position = before.map(|before| (before.chars().count() + 1).to_string());
        // JDBC prepares a statement again only if the error names PostgreSQL's routine.
        let routine = (report.message == RESULT_TYPE_CHANGED).then_some("RevalidateCachedQuery");
        let fields = [
            (b'S', Some(severity)),
            (b'V', Some(severity)),
            (b'C', Some(report.state.code())),
            (b'M', Some(report.message.as_str())),
            (b'D', report.detail.as_deref()),
            (b'H', report.hint.as_deref()),
            (b'P', position.as_deref()),
            (b'W', report.context.as_deref()),
            (b'R', routine),
        ];
        self.message(tag, |out| {
            for (code, value) in fields {
                if let Some(value) = value {
                    out.push(code);
                    string(value, out);
                }
            }
            out.push(0);
        });
    }

    pub(super) fn parameter_description(&mut self, parameters: &[Type]) {
        self.message(b't', |out| {
            count(parameters.len(), out);
            out.extend(parameters.iter().flat_map(|ty| types::info(ty).oid.to_be_bytes()));
        });
    }

    pub(super) fn row_description(&mut self, fields: Option<&[Field]>, formats: &Formats) {
        let Some(fields) = fields else { return self.signal(Signal::NoData) };
        self.message(b'T', |out| {
            count(fields.len(), out);
            for (at, field) in fields.iter().enumerate() {
                let info = types::info(&field.ty);
                string(&field.name, out);
                // The table's OID and the column's number: zero for none.
                out.extend([0; 6]);
                out.extend(info.oid.to_be_bytes());
                out.extend(info.length.to_be_bytes());
                out.extend(field.typmod.to_be_bytes());
                out.extend([0, u8::from(formats.get(at) == Format::Binary)]);
            }
        });
    }

    #[inline]
    pub(super) fn data_row(
        &mut self,
        fields: &[Field],
        formats: &Formats,
        env: &Env,
        batch: &Batch,
        row: usize,
    ) -> Result<()> {
        self.long_message(b'D', |out| {
            count(fields.len(), out);
            for (at, (field, datum)) in fields.iter().zip(batch.row(row)).enumerate() {
                let start = out.len();
                out.extend_from_slice(&(-1_i32).to_be_bytes());
                match formats.get(at) {
                    _ if datum.is_null() => continue,
                    Format::Text => write_text(datum, &field.ty, env, out),
                    Format::Binary => write_binary(datum, &field.ty, env, out),
                }
                let length = (out.len() - start - 4) as u32;
                out[start..start + 4].copy_from_slice(&length.to_be_bytes());
            }
            Ok(())
        })
    }

    pub(super) fn copy_start(&mut self, direction: CopyStart, format: Format, width: usize) {
        let code = u8::from(format == Format::Binary);
        self.message(direction as u8, |out| {
            // The format of the whole, and then of each column.
            out.push(code);
            count(width, out);
            (0..width).for_each(|_| out.extend([0, code]));
        });
    }

    /// Sends nothing if `write` fails.
    #[inline]
    pub(super) fn copy_data(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.long_message(b'd', write)
    }

    /// For a message of any size, of which there may be any number.
    #[inline]
    fn long_message(
        &mut self,
        tag: u8,
        write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (start, mut outcome) = (self.complete, Ok(()));
        self.message(tag, |out| outcome = write(out));
        outcome.inspect_err(|_| self.complete = start)?;
        if self.complete - start > i32::MAX as usize {
            self.complete = start;
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "a row is longer than 2 GB"));
        }
        if self.complete < BUFFER_BYTES {
            return Ok(());
        }
        // One batch may hold a great many copies of a long row.
        self.flush().and_then(|()| interrupt::check())
    }

    #[inline]
    fn message(&mut self, tag: u8, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.complete;
        self.buffer.truncate(start);
        self.buffer.extend_from_slice(&[tag, 0, 0, 0, 0]);
        write(&mut self.buffer);
        self.complete = self.buffer.len();
        let length = (self.complete - start - 1) as u32;
        self.buffer[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
    }
}

/// A NUL ends the string, so any within it, as in a quoted line of bad data, is left out.
fn string(text: &str, out: &mut Vec<u8>) {
    out.extend(text.bytes().filter(|&byte| byte != 0));
    out.push(0);
}

#[inline]
fn count(items: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&(items as u16).to_be_bytes());
}
