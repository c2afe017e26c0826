//! `double precision` as text.

use tidewell_data::numeric::Integer;
use tidewell_data::{Numeric, Result, Type};

use super::append;
use crate::errors::{invalid_syntax, out_of_range};

pub(crate) fn parse(text: &str) -> Result<f64> {
    let number = super::trim(text);
    let float: f64 = number.parse().map_err(|_| invalid_syntax(&Type::Float8, text))?;
    let mut mantissa = number.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if (float == 0.0 || float.is_infinite()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        return Err(out_of_range(format!(
            "\"{number}\" is out of range for type double precision"
        )));
    }
    Ok(if float.is_nan() { f64::NAN } else { float })
}

/// The fewest digits that read back as the same float.
pub(super) fn write(float: f64, out: &mut Vec<u8>) {
    match float.abs() {
        f64::INFINITY if float < 0.0 => out.extend_from_slice(b"-Infinity"),
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        size if size == 0.0 || size.is_nan() || (1e-4..1e15).contains(&size) => {
            append(out, format_args!("{float}"));
        }
        _ => {
            let mut text = format!("{float:e}");
            // A spelling exactly between two floats would depend on how its reader breaks ties.
            while is_halfway(&text, float) {
                let digits = text.bytes().take_while(|&b| b != b'e').filter(u8::is_ascii_digit);
                text = format!("{float:.*e}", digits.count());
            }
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            append(out, format_args!("{mantissa}e{:+03}", exponent.parse().unwrap_or(0)));
        }
    }
}

/// Only a float whose neighbours are at least 2 apart has a halfway point with fewer digits.
fn is_halfway(text: &str, float: f64) -> bool {
    let spacing = (float.abs().to_bits() >> 52).saturating_sub(1075);
    if spacing == 0 {
        return false;
    }
    let Ok(Numeric::Finite(spelled)) = super::numeric::parse(text) else { return false };
    let half = Integer::ONE.shift_left(spacing - 1);
    &spelled.units.abs() % &half.shift_left(1) == half
}
