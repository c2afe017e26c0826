//! An exact sum of floats, rounded only when it is read, so that order never matters.

use crate::numeric::{Census, Integer};
use crate::{Diff, Error, Result, SqlState};

/// The finite values add up to `units` × 2^`exponent`. That needs no allocation while their
/// magnitudes and their number together span fewer than 75 bits.
#[derive(Clone, Debug, Default)]
pub struct FloatSum {
    census: Census,
    /// A sum is `-0` only if every value is.
    negative_zeros: Diff,
    units: Integer,
    exponent: i32,
}

impl FloatSum {
    #[inline]
    pub fn add(&mut self, value: f64, diff: Diff) {
        self.census.values += diff;
        match value {
            f64::INFINITY => self.census.infinities += diff,
            f64::NEG_INFINITY => self.census.negative_infinities += diff,
            0.0 if value.is_sign_negative() => self.negative_zeros += diff,
            0.0 => {}
            _ if value.is_nan() => self.census.nans += diff,
            _ => self.add_finite(value, diff),
        }
    }

    /// The float nearest to the sum, or `None` if it holds no values.
    pub fn total(&self) -> Result<Option<f64>> {
        match self.census.non_finite_total() {
            _ if self.census.values == 0 => Ok(None),
            _ if self.census.values == self.negative_zeros => Ok(Some(-0.0)),
            Some(total) => Ok(Some(total)),
            None => {
                Some(self.nearest()).filter(|total| total.is_finite()).map(Some).ok_or_else(|| {
                    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow")
                })
            }
        }
    }

    fn add_finite(&mut self, value: f64, diff: Diff) {
        let biased = (value.abs().to_bits() >> 52) as i32;
        let mantissa = value.to_bits() & ((1 << 52) - 1) | u64::from(biased != 0) << 52;
        let zeros = mantissa.trailing_zeros();
        let exponent = biased.max(1) - 1075 + zeros as i32;
        let term = i128::from(mantissa >> zeros) * i128::from(diff);
        let term = Integer::new(if value < 0.0 { -term } else { term });
        if self.units.is_zero() {
            self.exponent = exponent;
        } else if exponent < self.exponent {
            self.units = self.units.shift_left(self.exponent.abs_diff(exponent).into());
            self.exponent = exponent;
        }
        self.units = &self.units + &term.shift_left(self.exponent.abs_diff(exponent).into());
        if self.units.to_i128().is_none() {
            // Gives back the bits of a tiny value that has been retracted.
            let zeros = self.units.trailing_zero_bits();
            self.units = self.units.shift_right(zeros);
            self.exponent += zeros as i32;
        }
    }

    fn nearest(&self) -> f64 {
        let magnitude = self.units.abs();
        let dropped = magnitude.bits().saturating_sub(64);
        let inexact = dropped > 0 && magnitude.trailing_zero_bits() < dropped;
        let top = magnitude.shift_right(dropped).to_i128().unwrap_or(0) | i128::from(inexact);
        // The conversion is the only rounding: a subnormal sum of floats is always exact.
        let rounded = top as f64 * f64::from(self.units.signum());
        let power_of_two = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
        let exponent = self.exponent + dropped as i32;
        rounded * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn total(terms: &[(f64, Diff)]) -> Result<Option<f64>> {
        let mut sum = FloatSum::default();
        terms.iter().for_each(|&(value, diff)| sum.add(value, diff));
        sum.total()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn two_values_round_as_one_addition(a: f64, b: f64, gone in prop::num::f64::ANY) {
            let sum = total(&[(gone, -3), (a, 1), (b, 1), (gone, 3)]);
            let expected = Some(a + b).filter(|sum| sum.is_finite());
            prop_assert_eq!(sum.ok().flatten().map(f64::to_bits), expected.map(f64::to_bits));
        }
    }

    #[test]
    fn a_distant_value_breaks_a_tie() {
        let half = f64::EPSILON / 2.0;
        assert_eq!(total(&[(1.0, 1), (half, 1)]), Ok(Some(1.0)));
        assert_eq!(total(&[(1.0, 1), (half, 1), (1e-300, 1)]), Ok(Some(1.0 + f64::EPSILON)));
    }

    #[test]
    fn only_the_final_sum_can_overflow() {
        assert_eq!(total(&[(f64::MAX, 2), (f64::MIN, 1)]), Ok(Some(f64::MAX)));
        assert_eq!(total(&[(f64::MAX, 2)]).unwrap_err().state.code(), "22003");
    }
}
