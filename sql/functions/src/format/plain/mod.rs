//! The formats of `real`, the string types other than `text`, `oid`, `regtype`, `bytea`, `uuid`
//! and `pg_lsn`.

pub(crate) mod bytea;
pub(crate) mod regtype;

use tidewell_data::{Column, Datum, Env, Error, Result, SqlState, Type};

use super::{Lsn, append, check_length, float, integer, utf8};
use crate::errors::{invalid_parameter, invalid_syntax, out_of_range};

/// Clients expect a modifier to be offset by the size of PostgreSQL's length word.
pub(crate) const LENGTH_OFFSET: i32 = 4;

const MAX_LENGTH: i32 = 10 << 20;
const MAX_NAME_BYTES: usize = 63;
const UUID_BYTES: usize = 16;

pub(crate) fn read_text(text: &str, ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    match ty {
        Type::Float4 => column.push(float::parse_real(text)?.into()),
        Type::Name => column.push(clip_name(text).into()),
        Type::Oid => column.push_word(parse_oid(text)?.into()),
        Type::RegType => column.push(regtype::name(regtype::oid(text, env)?, env)?.as_str().into()),
        Type::Bytea => column.push(Datum::Bytes(&bytea::parse(text)?)),
        Type::Uuid => {
            column.push(Datum::Bytes(&parse_uuid(text).ok_or_else(|| invalid_syntax(ty, text))?));
        }
        Type::Lsn => {
            column.push_word(Lsn::parse(text).ok_or_else(|| invalid_syntax(ty, text))?.word());
        }
        _ => column.push(text.into()),
    }
    Ok(())
}

pub(crate) fn read_binary(bytes: &[u8], ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    let word = || {
        check_length(bytes, 4).map(|()| u32::from_be_bytes(bytes.try_into().unwrap_or_default()))
    };
    match ty {
        Type::Float4 => column.push(f64::from(f32::from_bits(word()?)).into()),
        Type::Oid => column.push_word(word()?.into()),
        Type::RegType => column.push(regtype::name(word()?, env)?.as_str().into()),
        Type::Name if bytes.len() > MAX_NAME_BYTES => {
            return Err(Error::new(SqlState::NAME_TOO_LONG, "identifier too long"));
        }
        Type::Bytea => column.push(Datum::Bytes(bytes)),
        Type::Uuid => {
            check_length(bytes, UUID_BYTES)?;
            column.push(Datum::Bytes(bytes));
        }
        Type::Lsn => column.push_word(Lsn(super::read_word(bytes, ty)? as u64).word()),
        _ => read_text(utf8(bytes)?, ty, env, column)?,
    }
    Ok(())
}

pub(crate) fn write_text(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Float4 => float::write_real(datum.float(), env, out),
        Type::Oid => integer::write(datum.word(), out),
        Type::Lsn => append(out, format_args!("{}", Lsn::from_word(datum.word()))),
        Type::Bytea if env.escapes_bytea => {
            bytea::write_escaped(datum.bytes(), b' '..=b'~', out);
        }
        Type::Bytea => {
            out.extend_from_slice(br"\x");
            bytea::write_hex(datum.bytes(), out);
        }
        Type::Uuid => {
            for (at, byte) in datum.bytes().iter().enumerate() {
                let dash = if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
                append(out, format_args!("{dash}{byte:02x}"));
            }
        }
        _ => out.extend_from_slice(datum.bytes()),
    }
}

pub(crate) fn write_binary(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Float4 => out.extend((datum.float() as f32).to_be_bytes()),
        Type::Oid => out.extend((datum.word() as u32).to_be_bytes()),
        Type::Lsn => out.extend(Lsn::from_word(datum.word()).0.to_be_bytes()),
        // The value is only a name, so a type that has been dropped goes as the invalid OID.
        Type::RegType => {
            let oid = utf8(datum.bytes()).and_then(|name| regtype::oid(name, env));
            out.extend(oid.unwrap_or(0).to_be_bytes());
        }
        _ => out.extend_from_slice(datum.bytes()),
    }
}

/// The `typmod` of `varchar(n)` or `char(n)`.
pub(crate) fn modifier(ty: &Type, written: &[i32]) -> Result<i32> {
    let name = if *ty == Type::Varchar { "varchar" } else { "char" };
    Err(invalid_parameter(match written {
        [length @ 1..=MAX_LENGTH] => return Ok(length + LENGTH_OFFSET),
        [..=0] => format!("length for type {name} must be at least 1"),
        [_] => format!("length for type {name} cannot exceed {MAX_LENGTH}"),
        _ => "invalid type modifier".into(),
    }))
}

pub(crate) fn clip_name(text: &str) -> &str {
    let fitting = (0..=MAX_NAME_BYTES).rev().find_map(|end| text.get(..end));
    fitting.unwrap_or_default()
}

/// A negative number stands for the OID with the same 32 bits.
fn parse_oid(text: &str) -> Result<u32> {
    match integer::parse(text, &Type::Int8) {
        Ok(word) if (i32::MIN.into()..=u32::MAX.into()).contains(&word) => Ok(word as u32),
        Err(error) if error.state == SqlState::INVALID_TEXT_REPRESENTATION => {
            Err(invalid_syntax(&Type::Oid, text))
        }
        _ => Err(out_of_range(format!("value \"{text}\" is out of range for type oid"))),
    }
}

/// Braces are optional, and so is a dash after any group of four digits.
fn parse_uuid(text: &str) -> Option<[u8; UUID_BYTES]> {
    let mut rest = text.strip_prefix('{').map_or(Some(text), |rest| rest.strip_suffix('}'))?;
    let mut uuid = [0; UUID_BYTES];
    for (at, byte) in uuid.iter_mut().enumerate() {
        if at > 0 && at % 2 == 0 {
            rest = rest.strip_prefix('-').unwrap_or(rest);
        }
        let mut digits = rest.chars().map(|digit| digit.to_digit(16));
        *byte = (digits.next()?? << 4 | digits.next()??) as u8;
        rest = &rest[2..];
    }
    rest.is_empty().then_some(uuid)
}
