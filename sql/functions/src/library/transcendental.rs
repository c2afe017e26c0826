//! Roots, powers and logarithms of `numeric`.
//!
//! A float estimate of the result decides its scale, as in PostgreSQL. The result is then computed
//! in binary fixed point with bits to spare, and rounded once. Scales are bounded, and so is time.

use std::f64::consts::{LN_10, LOG2_10, LOG10_E};

use tidewell_data::Numeric::{self, Finite};
use tidewell_data::Result;
use tidewell_data::numeric::{Decimal, Integer, Rounding};

use super::numeric::{MAX_RESULT_SCALE, divide_at, from_sign, result_scale, sign, weight};
use super::{Library, float};
use crate::errors::division_by_zero;

/// `exp` overflows from here, and gives zero from its negation.
const MAX_EXP_ARGUMENT: f64 = 6000.0;

/// Digits computed beyond those that are shown.
const GUARD_DIGITS: u32 = 30;

pub(super) fn register(library: &mut Library) {
    library.scalar("sqrt", sqrt);
    library.scalar("exp", exp);
    library.scalar("ln", ln);
    library.scalar("log", log);
    library.aliased(&["log", "log10"], |a: Numeric| log(10.into(), a));
    library.aliased(&["^", "pow", "power"], power);
}

fn sqrt(a: Numeric) -> Result<Numeric> {
    float::check_root(sign(&a))?;
    let Finite(a) = &a else { return Ok(a) };
    let scale = result_scale(2 * weight(a) + 1, &[a]);
    let units = a.round(2 * (scale as i32 + 1), Rounding::TowardZero).units.sqrt();
    Ok(Finite(Decimal { units, scale: scale + 1 }.round(scale as i32, Rounding::Nearest)))
}

fn exp(a: Numeric) -> Result<Numeric> {
    let Finite(a) = &a else { return Ok(from_sign(sign(&a).exp())) };
    let estimate = estimate(a);
    exponential(estimate, result_scale(magnitude(estimate), &[a]), |fixed| fixed.encode(a))
}

fn ln(a: Numeric) -> Result<Numeric> {
    float::check_logarithm(sign(&a))?;
    let Finite(a) = &a else { return Ok(a) };
    let scale = result_scale(ln_magnitude(a), &[a]);
    let fixed = Fixed::with_digits(scale);
    Ok(Finite(fixed.decode(&fixed.ln(a), scale)))
}

fn log(base: Numeric, a: Numeric) -> Result<Numeric> {
    if base == Numeric::NaN || a == Numeric::NaN {
        return Ok(Numeric::NaN);
    }
    // PostgreSQL looks at the base first, unless one of the two is infinite.
    if matches!((&base, &a), (Finite(_), Finite(_))) {
        float::check_logarithm(sign(&base))?;
    }
    float::check_logarithm(sign(&base).min(sign(&a)))?;
    let (Finite(base), Finite(a)) = (&base, &a) else {
        return Ok(from_sign(sign(&a) / sign(&base)));
    };
    let scale = result_scale(ln_magnitude(a) - ln_magnitude(base), &[base, a]);
    let fixed = Fixed::with_digits(scale + 2 * ln_magnitude(base).min(0).unsigned_abs());
    match fixed.ln(base) {
        divisor if divisor.is_zero() => Err(division_by_zero()),
        divisor => Numeric::checked(divide_at(&fixed.ln(a).into(), &divisor.into(), scale)),
    }
}

fn power(base: Numeric, exponent: Numeric) -> Result<Numeric> {
    let (like_base, like_exponent) =
        (representative_base(&base), representative_exponent(&exponent));
    float::check_power(like_base, like_exponent)?;
    let like_result = like_base.powf(like_exponent);
    let (Finite(base), Finite(exponent)) = (&base, &exponent) else {
        return Ok(from_sign(like_result));
    };
    let whole = exponent.round(0, Rounding::TowardZero).units.to_i128();
    let whole = whole.and_then(|n| i32::try_from(n).ok()).filter(|_| like_exponent.fract() == 0.0);
    if base.units.is_zero() {
        let scale =
            result_scale(0, if whole.is_some() { std::slice::from_ref(&base) } else { &[] });
        let units = Integer::new(like_result as i128);
        return Ok(Finite(Decimal::from(units).round(scale as i32, Rounding::Nearest)));
    }
    let size = Decimal { units: base.units.abs(), scale: base.scale };
    let Decimal { units, scale } = match whole {
        Some(whole) => whole_power(&size, whole)?,
        None => general_power(&size, exponent)?,
    };
    Numeric::checked(Decimal { units: if like_result < 0.0 { -&units } else { units }, scale })
}

/// Squares and multiplies, keeping only the digits that can reach the result.
fn whole_power(base: &Decimal, exponent: i32) -> Result<Decimal> {
    let scale = result_scale(0, &[base]);
    let digits = log10(base) * f64::from(exponent);
    if digits > f64::from(Numeric::MAX_WHOLE_DIGITS + 1) {
        return Err(Numeric::overflow());
    } else if digits < -f64::from(scale + 2) {
        return Ok(Decimal { units: Integer::ZERO, scale });
    }
    let precision = digits.max(0.0) as i32 + (scale + GUARD_DIGITS) as i32;
    let shorten = |a: Decimal| {
        a.round((precision - a.exponent()).clamp(0, a.scale as i32), Rounding::Nearest)
    };
    let one = Decimal::from(Integer::ONE);
    let mut result = one.clone();
    for bit in (0..u32::BITS - exponent.unsigned_abs().leading_zeros()).rev() {
        result = shorten(&result * &result);
        if exponent.unsigned_abs() >> bit & 1 == 1 {
            result = shorten(&result * base);
        }
    }
    Ok(if exponent < 0 { divide_at(&one, &result, scale) } else { divide_at(&result, &one, scale) })
}

fn general_power(base: &Decimal, exponent: &Decimal) -> Result<Decimal> {
    // The exponent magnifies any error in the logarithm. One longer than the base's fraction
    // overflows or underflows whatever the error.
    let extra = exponent.exponent().clamp(0, base.scale as i32) as u32;
    let product = |fixed: Fixed| {
        let finer = Fixed { bits: fixed.bits + Fixed::with_digits(extra).bits };
        let product = exponent * &finer.ln(base).into();
        product.round(0, Rounding::Nearest).units.shift_right(finer.bits - fixed.bits)
    };
    let rough = Fixed::with_digits(0);
    let estimate = estimate(&rough.decode(&product(rough), GUARD_DIGITS));
    let scale = match magnitude(estimate) {
        _ if estimate < -MAX_EXP_ARGUMENT => MAX_RESULT_SCALE as u32,
        magnitude => result_scale(magnitude, &[base, exponent]),
    };
    match exponential(estimate, scale, product)? {
        Finite(result) => Ok(result),
        _ => Err(Numeric::overflow()),
    }
}

/// e to the power of `argument`, which is near `estimate`.
fn exponential(estimate: f64, scale: u32, argument: impl Fn(Fixed) -> Integer) -> Result<Numeric> {
    if estimate >= MAX_EXP_ARGUMENT {
        return Err(Numeric::overflow());
    } else if estimate <= -MAX_EXP_ARGUMENT {
        return Ok(Finite(Decimal { units: Integer::ZERO, scale }));
    }
    let fixed = Fixed::with_digits(scale + magnitude(estimate).max(0) as u32);
    Ok(Finite(fixed.decode(&fixed.exp(&argument(fixed)), scale)))
}

/// A float of the same sign, on the same side of 1 in size.
fn representative_base(base: &Numeric) -> f64 {
    let Finite(Decimal { units, scale }) = base else { return sign(base) };
    sign(base) * 2f64.powi(units.abs().cmp(&Integer::power_of_ten(*scale)) as i32)
}

/// A float of the same sign that is likewise even, odd or fractional.
fn representative_exponent(exponent: &Numeric) -> f64 {
    let Finite(decimal) = exponent else { return sign(exponent) };
    let divides = |by| (decimal % &Integer::new(by).into()).units.is_zero();
    sign(exponent) * [2, 1].into_iter().find(|&by| divides(by)).map_or(0.5, |by| by as f64)
}

fn estimate(a: &Decimal) -> f64 {
    a.to_string().parse().unwrap_or_default()
}

/// Of a positive number of any size.
fn log10(a: &Decimal) -> f64 {
    let digits = a.units.digits();
    let mantissa = estimate(&Decimal { units: a.units.clone(), scale: digits - 1 });
    mantissa.log10() + f64::from(a.exponent() - 1)
}

/// The power of ten of e^`argument`.
fn magnitude(argument: f64) -> i32 {
    (argument.clamp(-MAX_EXP_ARGUMENT, MAX_EXP_ARGUMENT) * LOG10_E) as i32
}

/// The power of ten of the logarithm of a positive number.
fn ln_magnitude(a: &Decimal) -> i32 {
    let Decimal { units, scale } = a - &Integer::ONE.into();
    let distance = Decimal { units: units.abs(), scale };
    if distance.units.is_zero() {
        0
    } else if distance.compare(&Decimal::scientific(Integer::ONE, -1)).is_le() {
        distance.exponent() - 1
    } else {
        (log10(a) * LN_10).abs().log10() as i32
    }
}

/// Arithmetic on integers that count units of 2^-`bits`.
#[derive(Clone, Copy)]
struct Fixed {
    bits: u64,
}

impl Fixed {
    /// How often an argument is halved, or its root taken, to make a series converge quickly.
    const REDUCTIONS: u64 = 24;

    fn with_digits(digits: u32) -> Self {
        Self { bits: (f64::from(digits + GUARD_DIGITS) * LOG2_10) as u64 + 2 * Self::REDUCTIONS }
    }

    fn one(self) -> Integer {
        Integer::ONE.shift_left(self.bits)
    }

    fn encode(self, a: &Decimal) -> Integer {
        &a.units.shift_left(self.bits) / &Integer::power_of_ten(a.scale)
    }

    fn decode(self, a: &Integer, scale: u32) -> Decimal {
        Decimal { units: (a * &Integer::power_of_ten(scale)).div_round(&self.one()), scale }
    }

    fn multiply(self, a: &Integer, b: &Integer) -> Integer {
        (a * b).shift_right(self.bits)
    }

    fn exp(self, a: &Integer) -> Integer {
        let small = a.shift_right(Self::REDUCTIONS);
        let (mut sum, mut term, mut count) = (Integer::ZERO, self.one(), 0);
        while !term.is_zero() {
            sum = &sum + &term;
            count += 1;
            term = &self.multiply(&term, &small) / &Integer::new(count);
        }
        (0..Self::REDUCTIONS).fold(sum, |root, _| self.multiply(&root, &root))
    }

    fn ln(self, a: &Decimal) -> Integer {
        let tens = a.exponent() - 1;
        let mantissa = Decimal { units: a.units.clone(), scale: a.units.digits() - 1 };
        let ln_ten = self.ln_moderate(self.encode(&Integer::new(10).into()));
        &self.ln_moderate(self.encode(&mantissa)) + &(&ln_ten * &Integer::new(tens.into()))
    }

    /// For 1 to 10, by the series of 2 atanh((a - 1) / (a + 1)).
    fn ln_moderate(self, a: Integer) -> Integer {
        let root = (0..Self::REDUCTIONS).fold(a, |a, _| a.shift_left(self.bits).sqrt());
        let mut power = &(&root - &self.one()).shift_left(self.bits) / &(&root + &self.one());
        let square = self.multiply(&power, &power);
        let (mut sum, mut odd) = (Integer::ZERO, 1);
        while !power.is_zero() {
            sum = &sum + &(&power / &Integer::new(odd));
            power = self.multiply(&power, &square);
            odd += 2;
        }
        sum.shift_left(Self::REDUCTIONS + 1)
    }
}
