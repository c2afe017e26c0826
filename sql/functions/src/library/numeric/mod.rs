//! `numeric` arithmetic, with PostgreSQL's result scales.
//!
//! NaN and the infinities behave as they do in floats, so floats decide those cases.

pub(super) mod dense;

use tidewell_data::Numeric::{self, Finite};
use tidewell_data::Result;
use tidewell_data::numeric::{Decimal, Integer, Rounding};

use super::{Library, float};
use crate::errors::division_by_zero;
use crate::lift::Lift;

/// An inexact result has at least this many significant digits.
pub(super) const SIGNIFICANT_DIGITS: i32 = 16;

/// An inexact result has at most this many decimals.
pub(super) const MAX_RESULT_SCALE: i32 = 1000;

pub(super) fn register(library: &mut Library) {
    let add = |a: Numeric, b: Numeric| exact(a, b, |a, b| a + b, |a, b| a + b);
    library.define("+", add.lift().with_kernel(dense::add));
    let subtract = |a: Numeric, b: Numeric| exact(a, b, |a, b| a - b, |a, b| a - b);
    library.define("-", subtract.lift().with_kernel(dense::subtract));
    let times = |a: Numeric, b: Numeric| exact(a, b, multiply, |a, b| a * b);
    library.define("*", times.lift().with_kernel(dense::multiply));
    let over = |a: Numeric, b: Numeric| quotient(a, b, divide);
    library.define("/", over.lift().with_kernel(dense::divide));
    library.scalar("div", |a: Numeric, b: Numeric| quotient(a, b, divide_whole));
    library.aliased(&["%", "mod"], remainder);
    library.scalar("+", |a: Numeric| a);
    library.scalar("-", negate);
    library.aliased(&["@", "abs"], |a: Numeric| if sign(&a) < 0.0 { negate(a) } else { a });
    library.scalar("sign", |a: Numeric| from_sign(sign(&a).clamp(-1.0, 1.0)));
    for (name, rounding) in [("round", Rounding::Nearest), ("trunc", Rounding::TowardZero)] {
        library.scalar(name, move |a: Numeric| round(a, 0, rounding));
        library.scalar(name, move |a: Numeric, scale: i32| round(a, scale, rounding));
    }
    library.aliased(&["ceil", "ceiling"], |a: Numeric| round(a, 0, Rounding::Up));
    library.scalar("floor", |a: Numeric| round(a, 0, Rounding::Down));
    library
        .scalar("scale", |a: Numeric| if let Finite(a) = a { Some(a.scale as i32) } else { None });
}

/// -1, 0 or 1 for a finite value, and otherwise the float of the same name.
pub(super) fn sign(numeric: &Numeric) -> f64 {
    match numeric {
        Numeric::NegativeInfinity => f64::NEG_INFINITY,
        Finite(decimal) => decimal.units.signum().into(),
        Numeric::Infinity => f64::INFINITY,
        Numeric::NaN => f64::NAN,
    }
}

pub(super) fn from_sign(sign: f64) -> Numeric {
    match sign {
        f64::NEG_INFINITY => Numeric::NegativeInfinity,
        f64::INFINITY => Numeric::Infinity,
        _ if sign.is_nan() => Numeric::NaN,
        _ => Numeric::from(sign as i128),
    }
}

/// The place of the leading digit in base 10,000, by which PostgreSQL estimates a result's size.
pub(super) fn weight(decimal: &Decimal) -> i32 {
    if decimal.units.is_zero() { 0 } else { (decimal.exponent() - 1).div_euclid(4) }
}

/// The scale of an inexact result of about 10^`magnitude`: no less than that of its operands.
pub(super) fn result_scale(magnitude: i32, operands: &[&Decimal]) -> u32 {
    let scales = operands.iter().map(|operand| operand.scale as i32);
    scales.fold(SIGNIFICANT_DIGITS - magnitude, i32::max).clamp(0, MAX_RESULT_SCALE) as u32
}

/// The divisor is not zero.
pub(super) fn divide_at(a: &Decimal, b: &Decimal, scale: u32) -> Decimal {
    let common = a.scale.max(b.scale + scale);
    Decimal { units: a.units_at(common).div_round(&b.units_at(common - scale)), scale }
}

fn exact(
    a: Numeric,
    b: Numeric,
    finite: impl Fn(&Decimal, &Decimal) -> Decimal,
    otherwise: fn(f64, f64) -> f64,
) -> Result<Numeric> {
    match (&a, &b) {
        (Finite(a), Finite(b)) => Numeric::checked(finite(a, b)),
        _ => Ok(from_sign(otherwise(sign(&a), sign(&b)))),
    }
}

fn multiply(a: &Decimal, b: &Decimal) -> Decimal {
    match a * b {
        product if product.scale <= Numeric::MAX_SCALE => product,
        product => product.round(Numeric::MAX_SCALE as i32, Rounding::Nearest),
    }
}

fn quotient(a: Numeric, b: Numeric, finite: fn(&Decimal, &Decimal) -> Decimal) -> Result<Numeric> {
    float::divide(sign(&a), sign(&b))?;
    exact(a, b, finite, |a, b| a / b)
}

pub(super) fn divide(a: &Decimal, b: &Decimal) -> Decimal {
    let leading = |decimal: &Decimal| match decimal.scale as i32 + 4 * weight(decimal) {
        below @ 0.. => &decimal.units.abs() / &Integer::power_of_ten(below as u32),
        missing => &decimal.units.abs() * &Integer::power_of_ten(missing.unsigned_abs()),
    };
    let weight = weight(a) - weight(b) - i32::from(leading(a) <= leading(b));
    divide_at(a, b, result_scale(4 * weight, &[a, b]))
}

pub(super) fn divide_whole(a: &Decimal, b: &Decimal) -> Decimal {
    let scale = a.scale.max(b.scale);
    (&a.units_at(scale) / &b.units_at(scale)).into()
}

fn remainder(a: Numeric, b: Numeric) -> Result<Numeric> {
    match (&a, &b) {
        (Numeric::NaN, _) | (_, Numeric::NaN) => Ok(Numeric::NaN),
        _ if sign(&b) == 0.0 => Err(division_by_zero()),
        (Finite(a), Finite(b)) => Ok(Finite(a % b)),
        (Finite(_), _) => Ok(a),
        _ => Ok(Numeric::NaN),
    }
}

fn negate(a: Numeric) -> Numeric {
    match a {
        Finite(Decimal { units, scale }) => Finite(Decimal { units: -&units, scale }),
        _ => from_sign(-sign(&a)),
    }
}

fn round(a: Numeric, scale: i32, rounding: Rounding) -> Result<Numeric> {
    let Finite(decimal) = &a else { return Ok(a) };
    // Rounding any further left than this gives the same zero.
    let leftmost = -decimal.exponent().max(0) - 1;
    Numeric::checked(decimal.round(scale.clamp(leftmost, Numeric::MAX_SCALE as i32), rounding))
}
