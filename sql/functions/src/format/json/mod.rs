//! `json` and `jsonb` as text and in binary. `json` is checked and kept as it was written.

pub(crate) mod lex;
pub(crate) mod parse;
pub(crate) mod print;

use tidewell_data::jsonb::Jsonb;
use tidewell_data::{Column, Datum, Env, Error, Result, Type};

use super::{check_length, utf8};

/// The binary form of `jsonb` is this byte and then its text.
const VERSION: u8 = 1;

pub(crate) fn read_text(text: &str, ty: &Type, _env: &Env, column: &mut Column) -> Result<()> {
    if *ty == Type::Jsonb {
        return column.try_push_with(|out| parse::to_jsonb(text, out));
    }
    parse::validate(text)?;
    column.push(text.into());
    Ok(())
}

pub(crate) fn read_binary(
    mut bytes: &[u8],
    ty: &Type,
    env: &Env,
    column: &mut Column,
) -> Result<()> {
    if *ty == Type::Jsonb {
        match bytes.split_off_first() {
            Some(&VERSION) => {}
            Some(other) => {
                return Err(Error::internal(format!("unsupported jsonb version number {other}")));
            }
            None => return check_length(bytes, 1),
        }
    }
    read_text(utf8(bytes)?, ty, env, column)
}

pub(crate) fn write_text(datum: Datum<'_>, ty: &Type, _env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Jsonb => print::value(Jsonb::decode(datum.bytes()), out),
        _ => out.extend_from_slice(datum.bytes()),
    }
}

pub(crate) fn write_binary(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    if *ty == Type::Jsonb {
        out.push(VERSION);
    }
    write_text(datum, ty, env, out);
}
