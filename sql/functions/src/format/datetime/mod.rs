use tidewell_data::{Column, Datum, Env, Error, Result, Type};

pub(crate) fn read_text(_text: &str, ty: &Type, _env: &Env, _column: &mut Column) -> Result<()> {
    Err(Error::unsupported(format_args!("type {ty}")))
}

pub(crate) fn read_binary(
    _bytes: &[u8],
    ty: &Type,
    _env: &Env,
    _column: &mut Column,
) -> Result<()> {
    Err(Error::unsupported(format_args!("type {ty}")))
}

pub(crate) fn write_text(_datum: Datum<'_>, _ty: &Type, _env: &Env, _out: &mut Vec<u8>) {}

pub(crate) fn write_binary(_datum: Datum<'_>, _ty: &Type, _env: &Env, _out: &mut Vec<u8>) {}

pub(crate) fn modifier(ty: &Type, _written: &[i32]) -> Result<i32> {
    Err(Error::unsupported(format_args!("type {ty}")))
}
