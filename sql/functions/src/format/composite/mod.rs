//! The formats of arrays, records and enums.

mod array;
mod record;
#[cfg(test)]
mod tests;

use tidewell_data::{Column, Datum, Env, Error, Result, SqlState, Type};

use crate::types::info;

/// What C counts as white space.
const SPACES: &[u8] = b" \t\n\r\x0B\x0C";

pub(crate) fn read_text(text: &str, ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    match ty {
        Type::Array(element) => array::read_text(text, element, env, column),
        Type::Record(of) => record::read_text(text, of, env, column),
        _ => {
            let at = labels(ty).iter().position(|label| label == text).ok_or_else(|| {
                let message = format!("invalid input value for enum {ty}: \"{text}\"");
                Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
            })?;
            column.push_word(at as i64);
            Ok(())
        }
    }
}

pub(crate) fn read_binary(bytes: &[u8], ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    match ty {
        Type::Array(element) => array::read_binary(Message(bytes), element, env, column),
        Type::Record(of) => record::read_binary(Message(bytes), of, env, column),
        _ => super::read_text(bytes, ty, env, column),
    }
}

pub(crate) fn write_text(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Array(element) => array::write_text(datum.bytes(), element, env, out),
        Type::Record(of) => record::write_text(datum.bytes(), of, env, out),
        _ => out.extend(labels(ty).get(datum.word() as usize).map_or("", String::as_str).bytes()),
    }
}

pub(crate) fn write_binary(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Array(element) => array::write_binary(datum.bytes(), element, env, out),
        Type::Record(of) => record::write_binary(datum.bytes(), of, env, out),
        _ => write_text(datum, ty, env, out),
    }
}

/// None for a type that is no enum.
pub(crate) fn labels(ty: &Type) -> &[String] {
    if let Type::Enum(of) = ty { &of.labels } else { &[] }
}

/// Reads an element or a field, where `None` is NULL.
fn read_item(text: Option<&[u8]>, ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    let Some(text) = text else {
        column.push_null();
        return Ok(());
    };
    super::read_text(text, ty, env, column)
}

/// Puts what follows `start` in quotes, with `escape` of each quote or backslash before it.
fn quote(out: &mut Vec<u8>, start: usize, escape: fn(u8) -> u8) {
    let text = out.split_off(start);
    out.push(b'"');
    for byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(escape(byte));
        }
        out.push(byte);
    }
    out.push(b'"');
}

fn needs_quotes(text: &[u8], brackets: &[u8; 2]) -> bool {
    let special =
        |byte| b"\"\\,".contains(byte) || brackets.contains(byte) || SPACES.contains(byte);
    text.is_empty() || text.iter().any(special)
}

/// What is still to be read of a binary value.
struct Message<'a>(&'a [u8]);

impl Message<'_> {
    fn integer(&mut self) -> Result<i64> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(|| {
            Error::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message")
        })?;
        self.0 = rest;
        Ok(i32::from_be_bytes(*first).into())
    }

    fn expect_type(&mut self, ty: &Type) -> Result<()> {
        let (oid, expected) = (self.integer()? as u32, info(ty).oid);
        if oid == expected {
            return Ok(());
        }
        let message = format!("binary data has type {oid} instead of expected {expected} ({ty})");
        Err(Error::new(SqlState::DATATYPE_MISMATCH, message))
    }

    fn item(&mut self, ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
        let length = self.integer()?;
        if length == -1 {
            column.push_null();
            return Ok(());
        }
        let bytes = usize::try_from(length).ok().and_then(|length| self.0.split_off(..length));
        let bytes = bytes.ok_or_else(|| invalid_binary("insufficient data left in message"))?;
        super::read_binary(bytes, ty, env, column)
    }

    fn end(self) -> Result<()> {
        super::check_length(self.0, 0)
    }
}

fn invalid_binary(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}

fn send_integer(integer: i64, out: &mut Vec<u8>) {
    out.extend((integer as i32).to_be_bytes());
}

fn send_item(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    send_integer(-1, out);
    if !datum.is_null() {
        let start = out.len();
        super::write_binary(datum, ty, env, out);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}
