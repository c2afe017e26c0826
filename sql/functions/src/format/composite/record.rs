//! Records: `(1,"a b",)`, where nothing at all is NULL.

use tidewell_data::{Column, Env, Error, RecordType, Result, SqlState, packed, record_fields};

use super::{Message, needs_quotes, quote, read_item, send_integer, send_item};
use crate::composite::field_modifier;
use crate::format;
use crate::library::array::convert::fit;
use crate::types::info;

pub(super) fn read_text(text: &str, of: &RecordType, env: &Env, column: &mut Column) -> Result<()> {
    check_named(of)?;
    let malformed = |detail: &str| {
        let message = format!("malformed record literal: \"{text}\"");
        Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message).with_detail(detail)
    };
    let opened = format::trim(text).as_bytes().strip_prefix(b"(");
    let mut rest = opened.ok_or_else(|| malformed("Missing left parenthesis."))?;
    let mut fields = vec![Column::default(); of.fields.len()];
    for (at, (_, ty)) in of.fields.iter().enumerate() {
        if at > 0 {
            rest = rest.strip_prefix(b",").ok_or_else(|| malformed("Too few columns."))?;
        }
        let (field, after) = unquote(rest).ok_or_else(|| malformed("Unexpected end of input."))?;
        read_item((after.len() < rest.len()).then_some(&field), ty, env, &mut fields[at])?;
        rest = after;
    }
    match rest {
        b")" => push(fields, of, env, column),
        [b')', ..] => Err(malformed("Junk after right parenthesis.")),
        _ => Err(malformed("Too many columns.")),
    }
}

pub(super) fn write_text(bytes: &[u8], of: &RecordType, env: &Env, out: &mut Vec<u8>) {
    out.push(b'(');
    for (at, (field, (_, ty))) in record_fields(bytes).iter().zip(&of.fields).enumerate() {
        if at > 0 {
            out.push(b',');
        }
        if !field.is_null(0) {
            let start = out.len();
            format::write_text(field.get(0), ty, env, out);
            if needs_quotes(&out[start..], b"()") {
                quote(out, start, |byte| byte);
            }
        }
    }
    out.push(b')');
}

pub(super) fn read_binary(
    mut message: Message<'_>,
    of: &RecordType,
    env: &Env,
    column: &mut Column,
) -> Result<()> {
    check_named(of)?;
    let (count, expected) = (message.integer()?, of.fields.len());
    if count != expected as i64 {
        let message = format!("wrong number of columns: {count}, expected {expected}");
        return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
    }
    let mut fields = vec![Column::default(); expected];
    for (field, (_, ty)) in fields.iter_mut().zip(&of.fields) {
        message.expect_type(ty)?;
        message.item(ty, env, field)?;
    }
    message.end()?;
    push(fields, of, env, column)
}

pub(super) fn write_binary(bytes: &[u8], of: &RecordType, env: &Env, out: &mut Vec<u8>) {
    send_integer(of.fields.len() as i64, out);
    for (field, (_, ty)) in record_fields(bytes).iter().zip(&of.fields) {
        send_integer(info(ty).oid.into(), out);
        send_item(field.get(0), ty, env, out);
    }
}

fn check_named(of: &RecordType) -> Result<()> {
    let unsupported = || Error::unsupported("input of anonymous composite types");
    of.named.as_ref().map(|_| ()).ok_or_else(unsupported)
}

/// The first field, and the rest from the `,` or `)` that ends it.
fn unquote(mut rest: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (mut field, mut quoted) = (Vec::new(), false);
    loop {
        rest = match rest {
            [] => return None,
            [b',' | b')', ..] if !quoted => return Some((field, rest)),
            [b'"', b'"', after @ ..] if quoted => {
                field.push(b'"');
                after
            }
            [b'"', after @ ..] => {
                quoted = !quoted;
                after
            }
            [b'\\', byte, after @ ..] | [byte, after @ ..] => {
                field.push(*byte);
                after
            }
        };
    }
}

fn push(fields: Vec<Column>, of: &RecordType, env: &Env, column: &mut Column) -> Result<()> {
    column.try_push_with(|out| {
        for (at, field) in fields.into_iter().enumerate() {
            packed::pack(fit(field, &of.fields[at].1, field_modifier(of, at), env)?.get(0), out);
        }
        Ok(())
    })
}
