//! Floating-point arithmetic. A finite computation that leaves the range is an error.

use tidewell_data::{Error, Result, SqlState, Type};

use super::Library;
use super::convert::typed;
use crate::errors::{division_by_zero, out_of_range};

type Operator = fn(f64, f64) -> Result<f64>;
pub(super) type Function = fn(f64) -> f64;

pub(super) fn register(library: &mut Library) {
    use Type::{Float4, Float8};
    let operators: [(_, Operator); 4] = [
        ("+", |a, b| no_overflow(a + b, [a, b])),
        ("-", |a, b| no_overflow(a - b, [a, b])),
        ("*", |a, b| in_range(a * b, [a, b])),
        ("/", divide),
    ];
    for (name, operate) in operators {
        for operands in [[Float8, Float8], [Float4, Float8], [Float8, Float4]] {
            library.define(name, typed(operate, &operands, Float8));
        }
        // A double has over twice the bits of a `real`, so rounding twice changes nothing.
        let narrow = move |a: f64, b: f64| operate(a, b).and_then(to_real);
        library.define(name, typed(narrow, &[Float4, Float4], Float4));
    }
    let signs: [(_, Function); 4] =
        [("+", |a| a), ("-", |a| -a), ("@", f64::abs), ("abs", f64::abs)];
    for (name, operate) in signs {
        library.scalar(name, operate);
        library.define(name, typed(operate, &[Float4], Float4));
    }
    library.scalar("round", f64::round_ties_even);
    library.scalar("trunc", f64::trunc);
    library.aliased(&["ceil", "ceiling"], f64::ceil);
    library.scalar("floor", f64::floor);
    library.scalar("sign", |a: f64| f64::from(i8::from(a > 0.0) - i8::from(a < 0.0)));
    library.aliased(&["|/", "sqrt"], |a: f64| check_root(a).map(f64::sqrt));
    library.aliased(&["||/", "cbrt"], f64::cbrt);
    library.aliased(&["^", "pow", "power"], power);
    library.scalar("exp", |a: f64| in_range(a.exp(), [a, 1.0]));
    library.scalar("ln", |a: f64| check_logarithm(a).map(f64::ln));
    library.aliased(&["log", "log10"], |a: f64| check_logarithm(a).map(f64::log10));
    library.scalar("pi", || std::f64::consts::PI);
}

/// Rounds to the nearest `real`.
pub(super) fn to_real(a: f64) -> Result<f64> {
    in_range((a as f32).into(), [a, 1.0])
}

pub(super) fn check_root(a: f64) -> Result<f64> {
    if a < 0.0 { Err(invalid_power("cannot take square root of a negative number")) } else { Ok(a) }
}

pub(super) fn check_logarithm(a: f64) -> Result<f64> {
    let message = match a {
        0.0 => "cannot take logarithm of zero",
        ..0.0 => "cannot take logarithm of a negative number",
        _ => return Ok(a),
    };
    Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_LOGARITHM, message))
}

pub(super) fn check_power(base: f64, exponent: f64) -> Result<()> {
    if base == 0.0 && exponent < 0.0 {
        Err(invalid_power("zero raised to a negative power is undefined"))
    } else if base < 0.0 && exponent.floor() < exponent {
        Err(invalid_power(
            "a negative number raised to a non-integer power yields a complex result",
        ))
    } else {
        Ok(())
    }
}

pub(super) fn divide(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 && !a.is_nan() { Err(division_by_zero()) } else { in_range(a / b, [a, b]) }
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    check_power(base, exponent)?;
    in_range(base.powf(exponent), [base, exponent])
}

fn no_overflow(result: f64, operands: [f64; 2]) -> Result<f64> {
    if result.is_infinite() && operands.iter().all(|operand| operand.is_finite()) {
        return Err(out_of_range("value out of range: overflow"));
    }
    Ok(result)
}

/// For operations that give zero only from a zero or an infinity.
pub(super) fn in_range(result: f64, operands: [f64; 2]) -> Result<f64> {
    if result == 0.0 && operands.iter().all(|&operand| operand != 0.0 && operand.is_finite()) {
        return Err(out_of_range("value out of range: underflow"));
    }
    no_overflow(result, operands)
}

fn invalid_power(message: &str) -> Error {
    Error::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)
}
