//! Integers as text.

use std::num::IntErrorKind;

use tidewell_data::{Result, Type};

use crate::errors::{invalid_syntax, out_of_range};

/// The greatest value of an integer type. The least is its complement.
#[inline]
pub(crate) fn greatest(ty: &Type) -> i64 {
    match ty {
        Type::Int2 => i16::MAX.into(),
        Type::Int4 => i32::MAX.into(),
        _ => i64::MAX,
    }
}

/// The usual spelling: perhaps a minus, and too few digits to overflow a word.
#[inline]
pub(super) fn parse_plain(bytes: &[u8], ty: &Type) -> Option<i64> {
    let digits = bytes.strip_prefix(b"-").unwrap_or(bytes);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let magnitude = digits.iter().try_fold(0, |number: i64, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| number * 10 + i64::from(digit))
    })?;
    let word = if digits.len() < bytes.len() { -magnitude } else { magnitude };
    (magnitude <= greatest(ty)).then_some(word)
}

pub(crate) fn parse(text: &str, ty: &Type) -> Result<i64> {
    match super::trim(text).parse::<i64>().map_err(|error| *error.kind()) {
        Ok(word) if (!greatest(ty)..=greatest(ty)).contains(&word) => Ok(word),
        Ok(_) | Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err(out_of_range(format!("value \"{text}\" is out of range for type {ty}")))
        }
        Err(_) => Err(invalid_syntax(ty, text)),
    }
}

pub(super) fn write(word: i64, out: &mut Vec<u8>) {
    let mut text = [b'-'; 20];
    let (mut start, mut rest) = (text.len(), word.unsigned_abs());
    while rest > 0 || start == text.len() {
        start -= 1;
        text[start] = b'0' + (rest % 10) as u8;
        rest /= 10;
    }
    out.extend_from_slice(&text[start - usize::from(word < 0)..]);
}
