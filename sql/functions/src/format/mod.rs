//! Values as clients send and receive them, in text and in binary.
//!
//! A reader pushes one value onto a column, or nothing if it fails. NULL is the caller's business:
//! the protocol and `COPY` each mark it in their own way.

pub(crate) mod catalog;
pub(crate) mod composite;
pub(crate) mod datetime;
pub(crate) mod float;
pub(crate) mod integer;
pub(crate) mod json;
mod lsn;
pub(crate) mod numeric;
pub(crate) mod plain;
pub(crate) mod tsvector;

use std::fmt;
use std::io::Write;

use tidewell_data::{Column, Datum, Env, Error, Numeric, Result, SqlState, Type, Value};

pub use self::catalog::vector;
pub use self::lsn::Lsn;
use crate::errors::invalid_syntax;

/// A pattern for the types that `plain` reads and writes.
macro_rules! plain_type {
    () => {
        Type::Float4
            | Type::Varchar
            | Type::Bpchar
            | Type::Name
            | Type::Oid
            | Type::RegType
            | Type::Bytea
            | Type::Lsn
            | Type::Uuid
    };
}

/// Checks the encoding too, so `bytes` may come straight from the client.
#[inline]
pub fn read_text(bytes: &[u8], ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    if ty.is_integer()
        && let Some(word) = integer::parse_plain(bytes, ty)
    {
        column.push_word(word);
        return Ok(());
    }
    if let Some(word) = matches!(ty, Type::Numeric).then(|| numeric::parse_plain(bytes)).flatten() {
        column.push_word(word);
        return Ok(());
    }
    let is_plain = |plain, byte: &u8| plain & (1..0x80).contains(byte);
    if matches!(ty, Type::Text | Type::Varchar | Type::Bpchar) && bytes.iter().fold(true, is_plain)
    {
        column.push(Datum::Bytes(bytes));
        return Ok(());
    }
    read_str(utf8(bytes)?, ty, env, column)
}

/// Like [`read_text`], for a single value.
pub fn parse(bytes: &[u8], ty: &Type, env: &Env) -> Result<Value> {
    let mut column = Column::default();
    read_text(bytes, ty, env, &mut column)?;
    Ok(column.get(0).to_value())
}

pub fn write_text(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Bool => out.push(if datum.word() != 0 { b't' } else { b'f' }),
        Type::Int2 | Type::Int4 | Type::Int8 => integer::write(datum.word(), out),
        Type::Float8 => float::write(datum.float(), env, out),
        Type::Numeric => append(out, format_args!("{}", Numeric::read(datum))),
        plain_type!() => plain::write_text(datum, ty, env, out),
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => {
            datetime::write_text(datum, ty, env, out)
        }
        Type::Json | Type::Jsonb => json::write_text(datum, ty, env, out),
        Type::TsVector => tsvector::write_text(&tsvector::decode(datum.bytes()), out),
        Type::Reg(_) | Type::Char | Type::Int2Vector | Type::OidVector | Type::Void => {
            catalog::write_text(datum, ty, env, out)
        }
        Type::Array(_) | Type::Record(_) | Type::Enum(_) => {
            composite::write_text(datum, ty, env, out)
        }
        Type::Text | Type::Unknown => out.extend_from_slice(datum.bytes()),
    }
}

pub fn read_binary(bytes: &[u8], ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    match ty {
        Type::Bool => column.push((read_word(bytes, ty)? != 0).into()),
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Float8 => {
            column.push_word(read_word(bytes, ty)?);
        }
        Type::Numeric => numeric::receive(bytes)?.store(column),
        plain_type!() => plain::read_binary(bytes, ty, env, column)?,
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => {
            datetime::read_binary(bytes, ty, env, column)?
        }
        Type::Json | Type::Jsonb => json::read_binary(bytes, ty, env, column)?,
        Type::TsVector => tsvector::store(tsvector::receive(bytes)?, column)?,
        Type::Reg(_) | Type::Char | Type::Int2Vector | Type::OidVector | Type::Void => {
            catalog::read_binary(bytes, ty, env, column)?
        }
        Type::Array(_) | Type::Record(_) | Type::Enum(_) => {
            composite::read_binary(bytes, ty, env, column)?
        }
        Type::Text | Type::Unknown => read_text(bytes, ty, env, column)?,
    }
    Ok(())
}

pub fn write_binary(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Bool | Type::Int2 | Type::Int4 | Type::Int8 | Type::Float8 => {
            out.extend_from_slice(&datum.word().to_be_bytes()[8 - word_size(ty)..]);
        }
        Type::Numeric => numeric::send(&Numeric::read(datum), out),
        plain_type!() => plain::write_binary(datum, ty, env, out),
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => {
            datetime::write_binary(datum, ty, env, out)
        }
        Type::Json | Type::Jsonb => json::write_binary(datum, ty, env, out),
        Type::TsVector => tsvector::send(&tsvector::decode(datum.bytes()), out),
        Type::Reg(_) | Type::Char | Type::Int2Vector | Type::OidVector | Type::Void => {
            catalog::write_binary(datum, ty, env, out)
        }
        Type::Array(_) | Type::Record(_) | Type::Enum(_) => {
            composite::write_binary(datum, ty, env, out)
        }
        Type::Text | Type::Unknown => write_text(datum, ty, env, out),
    }
}

/// Checks that bytes from a client are UTF-8 without NUL.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    let valid = match std::str::from_utf8(bytes) {
        Ok(text) if !bytes.contains(&0) => return Ok(text),
        Ok(text) => text.len(),
        Err(error) => error.valid_up_to(),
    };
    let bad = &bytes[bytes[..valid].iter().position(|&byte| byte == 0).unwrap_or(valid)..];
    let claimed = Some(bad[0].leading_ones() as usize).filter(|size| (2..=4).contains(size));
    let shown: String =
        bad.iter().take(claimed.unwrap_or(1)).map(|b| format!(" {b:#04x}")).collect();
    let message = format!("invalid byte sequence for encoding \"UTF8\":{shown}");
    Err(Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message))
}

pub(crate) fn read_str(text: &str, ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    match ty {
        Type::Bool => column.push(parse_bool(text)?.into()),
        Type::Int2 | Type::Int4 | Type::Int8 => column.push_word(integer::parse(text, ty)?),
        Type::Float8 => column.push(float::parse(text)?.into()),
        Type::Numeric => numeric::parse(text)?.store(column),
        plain_type!() => plain::read_text(text, ty, env, column)?,
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => {
            datetime::read_text(text, ty, env, column)?
        }
        Type::Json | Type::Jsonb => json::read_text(text, ty, env, column)?,
        Type::TsVector => tsvector::store(tsvector::parse(text)?, column)?,
        Type::Reg(_) | Type::Char | Type::Int2Vector | Type::OidVector | Type::Void => {
            catalog::read_text(text, ty, env, column)?
        }
        Type::Array(_) | Type::Record(_) | Type::Enum(_) => {
            composite::read_text(text, ty, env, column)?
        }
        Type::Text | Type::Unknown => column.push(text.into()),
    }
    Ok(())
}

fn parse_bool(text: &str) -> Result<bool> {
    let word = trim(text);
    // `o` alone could be either `on` or `off`.
    let abbreviates = |full: &&str| {
        word.len() > usize::from(full.starts_with('o'))
            && full.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let truth = ["true", "yes", "on", "1"].iter().any(abbreviates);
    let valid = truth || ["false", "no", "off", "0"].iter().any(abbreviates);
    if valid { Ok(truth) } else { Err(invalid_syntax(&Type::Bool, text)) }
}

fn read_word(bytes: &[u8], ty: &Type) -> Result<i64> {
    if let (Type::Int8 | Type::Float8, Ok(word)) = (ty, bytes.try_into()) {
        return Ok(i64::from_be_bytes(word));
    }
    check_length(bytes, word_size(ty))?;
    Ok(bytes.iter().fold(i64::from(bytes[0] as i8 >> 7), |word, &b| word << 8 | i64::from(b)))
}

fn word_size(ty: &Type) -> usize {
    crate::types::info(ty).length as usize
}

pub(crate) fn check_length(bytes: &[u8], length: usize) -> Result<()> {
    if bytes.len() < length {
        Err(Error::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message"))
    } else if bytes.len() > length {
        Err(Error::new(SqlState::INVALID_BINARY_REPRESENTATION, "incorrect binary data format"))
    } else {
        Ok(())
    }
}

pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\n', '\r', '\x0B', '\x0C'])
}

pub(crate) fn append(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    out.write_fmt(text).expect("a vector takes every write");
}
