//! The `numeric` type: its values, their stored form and their key.
//!
//! A value is a word if it is [`short`]. Otherwise it is the byte `0xE0` and its encoding: for a
//! finite value the scale, in one byte below `0x80` or in two from `0x8000`, and then the units. The
//! others are one byte each.

mod decimal;
mod integer;
pub mod short;
mod sum;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::Write;

pub use decimal::{Decimal, Rounding};
pub use integer::Integer;
pub(crate) use sum::Census;
pub use sum::NumericSum;

use crate::{Column, Datum, Error, Result, SqlState};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Numeric {
    NegativeInfinity,
    /// Within the limits that [`Numeric::checked`] enforces.
    Finite(Decimal),
    Infinity,
    NaN,
}

const LONG: u8 = 0xE0;
const LONG_SCALE: u8 = 0x80;
const NEGATIVE_INFINITY: u8 = 0xF0;
const INFINITY: u8 = 0xF4;
const NAN: u8 = 0xF5;

/// The first byte of the key of zero. Negative keys start one lower, and positive keys one higher.
const ZERO_KEY: u8 = 0xF2;

impl Numeric {
    /// The most digits after the point, as in PostgreSQL.
    pub const MAX_SCALE: u32 = 16_383;
    /// The most digits before the point, as in PostgreSQL.
    pub const MAX_WHOLE_DIGITS: i32 = 131_072;

    #[inline]
    pub fn checked(decimal: Decimal) -> Result<Self> {
        let surely_short = decimal.units.bits() < 3 * Self::MAX_WHOLE_DIGITS as u64;
        let short = surely_short || decimal.exponent() <= Self::MAX_WHOLE_DIGITS;
        if short && decimal.scale <= Self::MAX_SCALE {
            Ok(Self::Finite(decimal))
        } else {
            Err(Self::overflow())
        }
    }

    pub fn overflow() -> Error {
        Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
    }

    /// Reads what [`Self::store`] stored.
    #[inline]
    pub fn read(datum: Datum<'_>) -> Self {
        match datum {
            Datum::Word(word) => Self::Finite(short::decimal(word)),
            long => Self::decode(long.bytes().get(1..).unwrap_or_default()),
        }
    }

    /// Among equal values, the one of smaller scale sorts first.
    #[inline]
    pub fn store(&self, column: &mut Column) {
        if let Self::Finite(Decimal { units, scale }) = self
            && let Some(word) = units.to_i128().and_then(|units| short::join(units, *scale))
        {
            return column.push_word(word);
        }
        column.push_with(|out| {
            out.push(LONG);
            self.encode(out);
        });
    }

    /// Reads what [`Self::encode`] wrote.
    #[inline]
    pub fn decode(encoded: &[u8]) -> Self {
        let finite = |scale, units| Self::Finite(Decimal { units: Integer::decode(units), scale });
        match encoded {
            [scale @ ..LONG_SCALE, units @ ..] => finite(u32::from(*scale), units),
            [high, low, units @ ..] => {
                finite(u16::from_be_bytes([high - LONG_SCALE, *low]).into(), units)
            }
            [NEGATIVE_INFINITY] => Self::NegativeInfinity,
            [INFINITY] => Self::Infinity,
            _ => Self::NaN,
        }
    }

    /// Appends its bytes, which is also how `jsonb` holds a number.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Finite(Decimal { units, scale }) => {
                if *scale >= LONG_SCALE.into() {
                    out.push(LONG_SCALE | (scale >> 8) as u8);
                }
                out.push(*scale as u8);
                units.encode(out);
            }
            Self::NegativeInfinity => out.push(NEGATIVE_INFINITY),
            Self::Infinity => out.push(INFINITY),
            Self::NaN => out.push(NAN),
        }
    }

    /// Appends bytes that sort as SQL sorts the values: the sign, the exponent, and the digits in
    /// pairs without trailing zeros. After the sign, a negative value's bytes are inverted.
    pub(crate) fn write_key(&self, out: &mut Vec<u8>) {
        let Self::Finite(decimal) = self else { return self.encode(out) };
        let sign = decimal.units.signum();
        out.push(ZERO_KEY.wrapping_add_signed(sign as i8));
        if sign == 0 {
            return;
        }
        let start = out.len();
        let exponent = decimal.exponent() + Self::MAX_WHOLE_DIGITS;
        out.extend_from_slice(&exponent.to_be_bytes()[1..]);
        let first = out.len();
        match decimal.units.to_i128().and_then(|units| u64::try_from(units.unsigned_abs()).ok()) {
            Some(mut rest) => {
                while rest > 0 {
                    out.push(b'0' + (rest % 10) as u8);
                    rest /= 10;
                }
                out[first..].reverse();
            }
            None => write!(out, "{}", decimal.units.abs()).expect("a vector takes every write"),
        }
        while out.pop_if(|digit| *digit == b'0').is_some() {}
        let pairs = (out.len() - first).div_ceil(2);
        out.push(b'0');
        for pair in 0..pairs {
            let at = first + 2 * pair;
            // The offset avoids the two bytes that a packed row must escape.
            out[first + pair] = (out[at] - b'0') * 10 + (out[at + 1] - b'0') + 3;
        }
        out.truncate(first + pairs);
        if sign < 0 {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
            out.push(u8::MAX);
        }
    }
}

impl From<i128> for Numeric {
    #[inline]
    fn from(number: i128) -> Self {
        Self::Finite(Integer::new(number).into())
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NegativeInfinity => f.write_str("-Infinity"),
            Self::Finite(decimal) => decimal.fmt(f),
            Self::Infinity => f.write_str("Infinity"),
            Self::NaN => f.write_str("NaN"),
        }
    }
}
