//! Canonical keys: the one place that knows when two spellings are the same value.
//!
//! The key of a value is a word or bytes whose stored order and equality are SQL's. `0` and `-0`
//! have one key, and so do all NaNs, and `2.5` and `2.50`.

use crate::{Column, Datum, Numeric, Type};

/// The key of each value. NULL stays NULL.
pub fn canonical(values: &Column, ty: &Type) -> Column {
    let mut keys = Column::with_capacity(values.len());
    values.iter().for_each(|datum| push_key(datum, ty, &mut keys));
    keys
}

pub fn push_key(datum: Datum<'_>, ty: &Type, keys: &mut Column) {
    match ty {
        _ if datum.is_null() => keys.push_null(),
        Type::Float8 => keys.push_word(float_key(datum.float())),
        Type::Numeric => keys.push_with(|out| Numeric::decode(datum.bytes()).write_key(out)),
        _ => keys.push(datum),
    }
}

/// NaN is above every number, as in PostgreSQL.
fn float_key(float: f64) -> i64 {
    let magnitude = float.abs().to_bits() as i64;
    match float {
        _ if float.is_nan() => i64::MAX,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}
