//! `real` and `double precision` as text.

use std::fmt::{Display, LowerExp};

use tidewell_data::numeric::Integer;
use tidewell_data::{Env, Numeric, Result, Type};

use super::append;
use crate::errors::{invalid_syntax, out_of_range};

/// The decimal digits that survive a trip through each type.
pub(crate) const REAL_DIGITS: usize = f32::DIGITS as usize;
pub(crate) const DOUBLE_DIGITS: usize = f64::DIGITS as usize;

pub(crate) fn parse(text: &str) -> Result<f64> {
    checked(super::trim(text).parse().ok(), text, &Type::Float8)
}

/// Rounds once, straight to the narrower type.
pub(crate) fn parse_real(text: &str) -> Result<f64> {
    checked(super::trim(text).parse::<f32>().ok().map(f64::from), text, &Type::Float4)
}

pub(super) fn write(float: f64, env: &Env, out: &mut Vec<u8>) {
    write_as(float, DOUBLE_DIGITS, f64::MANTISSA_DIGITS, env, out);
}

pub(super) fn write_real(float: f64, env: &Env, out: &mut Vec<u8>) {
    write_as(float as f32, REAL_DIGITS, f32::MANTISSA_DIGITS, env, out);
}

/// Splits what `{:e}` writes.
pub(crate) fn mantissa_and_exponent(text: &str) -> (&str, i32) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, ""));
    (mantissa, exponent.parse().unwrap_or(0))
}

fn checked(float: Option<f64>, text: &str, ty: &Type) -> Result<f64> {
    let float = float.ok_or_else(|| invalid_syntax(ty, text))?;
    let number = super::trim(text);
    let mut mantissa = number.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if (float == 0.0 || float.is_infinite()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        return Err(out_of_range(format!("\"{number}\" is out of range for type {ty}")));
    }
    Ok(if float.is_nan() { f64::NAN } else { float })
}

/// The fewest digits that read back as the same float, unless the session asks for fewer.
fn write_as<F>(float: F, digits: usize, bits: u32, env: &Env, out: &mut Vec<u8>)
where
    F: Copy + Into<f64> + Display + LowerExp,
{
    let wide: f64 = float.into();
    match (wide.abs(), env.dropped_float_digits) {
        (f64::INFINITY, _) if wide < 0.0 => out.extend_from_slice(b"-Infinity"),
        (f64::INFINITY, _) => out.extend_from_slice(b"Infinity"),
        (size, _) if size == 0.0 || size.is_nan() => append(out, format_args!("{float}")),
        (_, Some(dropped)) => {
            write_rounded(wide, digits.saturating_sub(dropped.into()).max(1), out)
        }
        // The `real` that is spelled 0.0001 is a little less.
        (size, None) if size as f32 >= 1e-4 && is_plain(size, digits) => {
            append(out, format_args!("{float}"));
        }
        _ => {
            let mut text = format!("{float:e}");
            // A spelling exactly between two floats would depend on how its reader breaks ties.
            while is_halfway(&text, wide, bits) {
                let digits = text.bytes().take_while(|&b| b != b'e').filter(u8::is_ascii_digit);
                text = format!("{float:.*e}", digits.count());
            }
            let (mantissa, exponent) = mantissa_and_exponent(&text);
            append(out, format_args!("{mantissa}e{exponent:+03}"));
        }
    }
}

fn is_plain(size: f64, digits: usize) -> bool {
    if digits == REAL_DIGITS { size < 1e6 } else { (1e-4..1e15).contains(&size) }
}

/// As C's `%g` does.
fn write_rounded(float: f64, digits: usize, out: &mut Vec<u8>) {
    fn trimmed(text: &str) -> &str {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
    }
    let text = format!("{float:.*e}", digits - 1);
    let (mantissa, exponent) = mantissa_and_exponent(&text);
    if (-4..digits as i32).contains(&exponent) {
        let decimals = (digits as i32 - 1 - exponent) as usize;
        out.extend_from_slice(trimmed(&format!("{float:.decimals$}")).as_bytes());
    } else {
        append(out, format_args!("{}e{exponent:+03}", trimmed(mantissa)));
    }
}

/// Only a float whose neighbours are at least 2 apart has a halfway point with fewer digits.
fn is_halfway(text: &str, float: f64, bits: u32) -> bool {
    let spacing = (float.abs().to_bits() >> 52).saturating_sub(1022 + u64::from(bits));
    if spacing == 0 {
        return false;
    }
    let Ok(Numeric::Finite(spelled)) = super::numeric::parse(text) else { return false };
    let half = Integer::ONE.shift_left(spacing - 1);
    &spelled.units.abs() % &half.shift_left(1) == half
}
