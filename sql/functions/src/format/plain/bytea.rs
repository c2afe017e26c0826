//! The two spellings of `bytea`: hexadecimal, and octal escapes.

use std::ops::RangeInclusive;

use tidewell_data::{Error, Result, SqlState};

use crate::errors::invalid_parameter;

pub(crate) fn parse(text: &str) -> Result<Vec<u8>> {
    text.strip_prefix(r"\x").map_or_else(|| parse_escaped(text), parse_hex)
}

/// White space may stand between pairs of digits.
pub(crate) fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let value = |digit: char| {
        (digit.to_digit(16))
            .ok_or_else(|| invalid_parameter(format!("invalid hexadecimal digit: \"{digit}\"")))
    };
    let odd = || invalid_parameter("invalid hexadecimal data: odd number of digits");
    let mut bytes = Vec::with_capacity(text.len() / 2);
    let mut digits = text.chars();
    while let Some(high) = digits.find(|digit| !matches!(digit, ' ' | '\n' | '\t' | '\r')) {
        bytes.push((value(high)? << 4 | value(digits.next().ok_or_else(odd)?)?) as u8);
    }
    Ok(bytes)
}

pub(crate) fn parse_escaped(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4)
            }
            [b'\\', ..] => {
                let message = "invalid input syntax for type bytea";
                return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message));
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// Only the bytes in `plain` stand for themselves.
pub(crate) fn write_escaped(bytes: &[u8], plain: RangeInclusive<u8>, out: &mut Vec<u8>) {
    for &byte in bytes {
        match byte {
            b'\\' => out.extend(br"\\"),
            _ if plain.contains(&byte) => out.push(byte),
            _ => out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
        }
    }
}

pub(crate) fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}
