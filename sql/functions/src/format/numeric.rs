//! `numeric` as text, and in its binary form: a header and then digits in base 10,000.

use tidewell_data::numeric::{Decimal, Integer, Rounding, short};
use tidewell_data::{Error, Numeric, Result, SqlState, Type};

use super::check_length;
use crate::errors::invalid_syntax;

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;
const HEADER_BYTES: usize = 8;

/// The word for up to 16 digits, perhaps with a minus and a point among them: what loads are full of.
#[inline]
pub(super) fn parse_plain(text: &[u8]) -> Option<i64> {
    let unsigned = Some(text.strip_prefix(b"-").unwrap_or(text)).filter(|it| it.len() <= 16)?;
    unsigned.first().filter(|byte| byte.is_ascii_digit())?;
    let (mut units, mut scale) = (0_i64, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some(unsigned.len() - at - 1),
            _ => return None,
        }
    }
    let units = if unsigned.len() < text.len() { -units } else { units };
    short::join(units.into(), scale.unwrap_or(0) as u32)
}

pub(crate) fn parse(text: &str) -> Result<Numeric> {
    let number = super::trim(text);
    let negative = number.starts_with('-');
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    if number.eq_ignore_ascii_case("nan") {
        return Ok(Numeric::NaN);
    } else if unsigned.eq_ignore_ascii_case("inf") || unsigned.eq_ignore_ascii_case("infinity") {
        return Ok(if negative { Numeric::NegativeInfinity } else { Numeric::Infinity });
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes()).map(|byte| byte.wrapping_sub(b'0'));
    let well_formed = digits().max().is_some_and(|digit| digit < 10);
    let exponent = match super::integer::parse(exponent, &Type::Int4) {
        Ok(exponent) if well_formed => exponent - fraction.len() as i64,
        Err(error) if well_formed && error.state == SqlState::NUMERIC_VALUE_OUT_OF_RANGE => {
            return Err(Numeric::overflow());
        }
        _ => return Err(invalid_syntax(&Type::Numeric, text)),
    };
    let count = digits().skip_while(|&digit| digit == 0).count() as i64;
    let exponent = if count == 0 { exponent.min(0) } else { exponent };
    if -exponent > Numeric::MAX_SCALE.into() || count + exponent > Numeric::MAX_WHOLE_DIGITS.into()
    {
        return Err(Numeric::overflow());
    }
    let units = match count {
        ..=18 => Integer::new(digits().fold(0, |n, digit| n * 10 + i64::from(digit)).into()),
        _ => Integer::from_digits(&digits().skip_while(|&digit| digit == 0).collect::<Vec<_>>()),
    };
    let units = if negative { -&units } else { units };
    Ok(Numeric::Finite(Decimal::scientific(units, exponent as i32)))
}

pub(super) fn receive(bytes: &[u8]) -> Result<Numeric> {
    let invalid = |part: &str| {
        let message = format!("invalid {part} in external \"numeric\" value");
        Err(Error::new(SqlState::INVALID_BINARY_REPRESENTATION, message))
    };
    let word = |at: usize| bytes.as_chunks().0.get(at).map_or(0, |&pair| u16::from_be_bytes(pair));
    let [count, weight, sign, scale] = [0, 1, 2, 3].map(word);
    check_length(bytes, HEADER_BYTES + 2 * usize::from(count))?;
    let groups = (0..count.into()).map(|at: usize| word(HEADER_BYTES / 2 + at));
    match sign {
        NAN => Ok(Numeric::NaN),
        INFINITY => Ok(Numeric::Infinity),
        NEGATIVE_INFINITY => Ok(Numeric::NegativeInfinity),
        _ if sign != POSITIVE && sign != NEGATIVE => invalid("sign"),
        _ if u32::from(scale) > Numeric::MAX_SCALE => invalid("scale"),
        _ if groups.clone().any(|group| group > 9999) => invalid("digit"),
        _ => {
            let digits =
                groups.flat_map(|group| [1000, 100, 10, 1].map(|p| (group / p % 10) as u8));
            let units = Integer::from_digits(&digits.collect::<Vec<_>>());
            let units = if sign == NEGATIVE { -&units } else { units };
            let exponent = 4 * (i32::from(weight as i16) + 1 - i32::from(count));
            let exact = Decimal::scientific(units, exponent);
            Numeric::checked(exact.round(scale.into(), Rounding::TowardZero))
        }
    }
}

pub(super) fn send(numeric: &Numeric, out: &mut Vec<u8>) {
    // PostgreSQL sends a scale of 32 with the infinities, which readers ignore.
    let words = match numeric {
        Numeric::NaN => vec![0, 0, NAN, 0],
        Numeric::Infinity => vec![0, 0, INFINITY, 32],
        Numeric::NegativeInfinity => vec![0, 0, NEGATIVE_INFINITY, 32],
        Numeric::Finite(decimal) => finite_words(decimal),
    };
    out.extend(words.into_iter().flat_map(u16::to_be_bytes));
}

fn finite_words(decimal: &Decimal) -> Vec<u16> {
    let fraction_groups = decimal.scale.div_ceil(4);
    let digits = decimal.units_at(4 * fraction_groups).abs().to_string();
    let group = |digits: &[u8]| digits.iter().fold(0, |n, digit| n * 10 + u16::from(digit - b'0'));
    let mut groups: Vec<u16> = digits.as_bytes().rchunks(4).rev().map(group).collect();
    let weight = groups.len() as i32 - 1 - fraction_groups as i32;
    while groups.pop_if(|group| *group == 0).is_some() {}
    let weight = if groups.is_empty() { 0 } else { weight as u16 };
    let sign = if decimal.units.signum() < 0 { NEGATIVE } else { POSITIVE };
    [&[groups.len() as u16, weight, sign, decimal.scale as u16], &groups[..]].concat()
}
