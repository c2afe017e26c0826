//! Canonical keys: the one place that knows when two spellings are the same value.
//!
//! The key of a value is a word or bytes whose stored order and equality are SQL's. `0` and `-0`
//! have one key, and so do all NaNs, `2.5` and `2.50`, `'60 days'` and `'2 months'`, and a
//! `char(n)` with any padding.

use crate::{Array, Column, Datum, Numeric, Type, jsonb, packed, record_fields};

/// The key of each value. NULL stays NULL.
pub fn canonical(values: &Column, ty: &Type) -> Column {
    if let Some((codes, dictionary)) = values.codes() {
        return Column::coded(codes.to_vec(), &canonical(dictionary, ty).into());
    }
    let mut keys = Column::with_capacity(values.len());
    values.iter().for_each(|datum| push_key(datum, ty, &mut keys));
    keys
}

pub fn push_key(datum: Datum<'_>, ty: &Type, keys: &mut Column) {
    match ty {
        _ if datum.is_null() => keys.push_null(),
        _ if ty.is_own_key() => keys.push(datum),
        Type::Float4 | Type::Float8 => keys.push_word(float_key(datum.float())),
        Type::Numeric => keys.push_with(|out| Numeric::read(datum).write_key(out)),
        Type::Bpchar => {
            let bytes = datum.bytes();
            let end = bytes.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
            keys.push(Datum::Bytes(&bytes[..end]));
        }
        Type::Interval => keys.push(Datum::Bytes(&interval_key(datum.bytes()))),
        Type::Jsonb => keys.push_with(|out| jsonb::write_key(datum.bytes(), out)),
        Type::Array(element) => keys.push_with(|out| {
            let array = Array::decode(datum.bytes());
            canonical(&array.elements, element).iter().for_each(|key| packed::pack(key, out));
            // Below the first byte of any element, so that a prefix sorts first.
            out.push(0);
            array.encode_dimensions(out);
        }),
        Type::Record(record) => keys.push_with(|out| {
            for (field, (_, ty)) in record_fields(datum.bytes()).iter().zip(&record.fields) {
                packed::pack(canonical(field, ty).get(0), out);
            }
        }),
        _ => keys.push(datum),
    }
}

/// The length in microseconds, where a month is 30 days and a day 24 hours.
fn interval_key(bytes: &[u8]) -> [u8; 16] {
    let parts = bytes.try_into().map_or(0, i128::from_be_bytes);
    let (microseconds, days, months) = (parts >> 64, (parts >> 32) as i32, parts as i32);
    let span = microseconds + (i128::from(days) + 30 * i128::from(months)) * 86_400_000_000;
    (span ^ i128::MIN).to_be_bytes()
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
