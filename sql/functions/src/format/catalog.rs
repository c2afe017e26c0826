//! The formats of the types that only the catalog needs: `"char"`, `void`, the vectors, and the OIDs
//! that are written as names.

use tidewell_data::{Array, Column, Datum, Env, Error, Result, Type, Value};

use super::{append, check_length, composite, integer, plain};

/// A function of the session's catalog.
pub(crate) fn ask(function: &str, arguments: &[Datum<'_>], env: &Env) -> Result<Value> {
    let session = env.session.as_deref();
    session
        .ok_or_else(|| Error::unsupported("a name from the catalog here"))?
        .ask(function, arguments)
}

pub(crate) fn read_text(text: &str, ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    match ty {
        Type::Char => column.push_word(parse_char(text).into()),
        Type::Reg(_) if text == "-" => column.push_word(0),
        Type::Reg(_) if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            plain::read_text(text, &Type::Oid, env, column)?;
        }
        Type::Reg(_) => column.push(ask(&format!("{ty}in"), &[text.into()], env)?.datum()),
        _ => match ty.element() {
            Some(element) => {
                let mut elements = Column::default();
                for word in text.split_ascii_whitespace() {
                    super::read_str(word, element, env, &mut elements)?;
                }
                column.push(vector(elements).datum());
            }
            None => column.push("".into()),
        },
    }
    Ok(())
}

pub(crate) fn write_text(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Char => match datum.word() as u8 {
            0 => {}
            byte @ ..0x80 => out.push(byte),
            byte => append(out, format_args!("\\{byte:03o}")),
        },
        Type::Reg(_) if datum.word() == 0 => out.push(b'-'),
        Type::Reg(_) => match ask(&format!("{ty}out"), &[datum], env) {
            Ok(Value::Bytes(name)) => out.extend_from_slice(&name),
            _ => integer::write(datum.word(), out),
        },
        Type::Void => {}
        _ => {
            for (at, element) in Array::decode(datum.bytes()).elements.iter().enumerate() {
                out.extend((at > 0).then_some(b' '));
                integer::write(element.word(), out);
            }
        }
    }
}

pub(crate) fn read_binary(bytes: &[u8], ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    match (ty, ty.element()) {
        (Type::Char, _) => check_length(bytes, 1).map(|()| column.push_word(bytes[0].into())),
        (Type::Reg(_), _) => plain::read_binary(bytes, &Type::Oid, env, column),
        (_, Some(element)) => {
            let mut array = Column::default();
            composite::read_binary(bytes, &element.clone().array(), env, &mut array)?;
            let elements = Array::decode(array.get(0).bytes()).elements;
            column.push(vector(elements.iter().filter(|it| !it.is_null()).collect()).datum());
            Ok(())
        }
        _ => check_length(bytes, 0).map(|()| column.push("".into())),
    }
}

pub(crate) fn write_binary(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    match (ty, ty.element()) {
        (Type::Char, _) => out.push(datum.word() as u8),
        (Type::Reg(_), _) => plain::write_binary(datum, &Type::Oid, env, out),
        (_, Some(element)) => composite::write_binary(datum, &element.clone().array(), env, out),
        _ => {}
    }
}

/// An `int2vector` or an `oidvector`.
pub fn vector(elements: Column) -> Value {
    let (mut array, mut bytes) = (Array::list(elements), Vec::new());
    array.dimensions.iter_mut().for_each(|dimension| dimension.lower = 0);
    array.encode(&mut bytes);
    Value::Bytes(bytes.into())
}

/// The first byte, or the one that a backslash and three octal digits give.
pub(crate) fn parse_char(text: &str) -> u8 {
    match *text.as_bytes() {
        [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7'] => {
            (a - b'0') << 6 | (b - b'0') << 3 | (c - b'0')
        }
        [first, ..] => first,
        [] => 0,
    }
}
