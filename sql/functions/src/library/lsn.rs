//! The arithmetic of `pg_lsn`.

use tidewell_data::numeric::{Decimal, Integer, Rounding};
use tidewell_data::{Error, Numeric, Result, Type};

use super::Library;
use super::convert::typed;
use crate::errors::invalid_parameter;
use crate::format::Lsn;

pub(super) fn register(library: &mut Library) {
    let distance = |to: i64, from: i64| Numeric::from(i128::from(to) - i128::from(from));
    for name in ["-", "pg_wal_lsn_diff"] {
        library.define(name, typed(distance, &[Type::Lsn, Type::Lsn], Type::Numeric));
    }
    let forward = |lsn: i64, bytes: Numeric| moved(lsn, bytes, 1);
    library.define("+", typed(forward, &[Type::Lsn], Type::Lsn));
    let commuted = |bytes: Numeric, lsn: i64| moved(lsn, bytes, 1);
    library.define("+", typed(commuted, &[Type::Numeric, Type::Lsn], Type::Lsn));
    let back = |lsn: i64, bytes: Numeric| moved(lsn, bytes, -1);
    library.define("-", typed(back, &[Type::Lsn], Type::Lsn));
}

/// As in PostgreSQL, it is the result that is rounded, and not the bytes.
fn moved(lsn: i64, bytes: Numeric, sign: i128) -> Result<i64> {
    let Numeric::Finite(bytes) = bytes else {
        let message = match bytes {
            Numeric::NaN if sign > 0 => "cannot add NaN to pg_lsn",
            Numeric::NaN => "cannot subtract NaN from pg_lsn",
            _ => "cannot convert infinity to pg_lsn",
        };
        return Err(Error::unsupported("").with_message(message));
    };
    let start = Decimal::from(Integer::new(i128::from(Lsn::from_word(lsn).0)));
    let end = if sign > 0 { &start + &bytes } else { &start - &bytes };
    let end = end.round(0, Rounding::Nearest).units.to_i128().and_then(|it| it.try_into().ok());
    end.map(|end| Lsn(end).word()).ok_or_else(|| invalid_parameter("pg_lsn out of range"))
}
