//! Finite decimal numbers, with exact arithmetic and no limit on size.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Rem, Sub};

use super::Integer;

/// `units` × 10^-`scale`. The scale is also how many decimals are shown, so `==` tells `2.5` from
/// `2.50`, and [`Self::compare`] does not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    pub units: Integer,
    pub scale: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Halves go away from zero.
    Nearest,
    TowardZero,
    Down,
    Up,
}

impl Decimal {
    /// `units` × 10^`exponent`.
    pub fn scientific(units: Integer, exponent: i32) -> Self {
        match u32::try_from(exponent) {
            Ok(exponent @ 1..) => (&units * &Integer::power_of_ten(exponent)).into(),
            _ => Self { units, scale: exponent.unsigned_abs() },
        }
    }

    /// The least `e` for which its magnitude is below 10^`e`, if it is not zero.
    pub fn exponent(&self) -> i32 {
        self.units.digits() as i32 - self.scale as i32
    }

    /// Rounds or pads to `scale` decimals. A negative scale rounds to tens, hundreds and so on.
    pub fn round(&self, scale: i32, rounding: Rounding) -> Self {
        if scale >= self.scale as i32 {
            return Self { units: self.units_at(scale as u32), scale: scale as u32 };
        }
        let divisor = Integer::power_of_ten(scale.abs_diff(self.scale as i32));
        let units = match rounding {
            Rounding::Nearest => self.units.div_round(&divisor),
            Rounding::TowardZero => &self.units / &divisor,
            Rounding::Down | Rounding::Up => {
                let lost = (&self.units % &divisor).signum();
                let step = if rounding == Rounding::Up { lost.max(0) } else { lost.min(0) };
                &(&self.units / &divisor) + &Integer::new(step.into())
            }
        };
        Self::scientific(units, -scale)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        self.units_at(scale).cmp(&other.units_at(scale))
    }

    /// Its units at a scale no smaller than its own.
    #[inline]
    pub fn units_at(&self, scale: u32) -> Integer {
        match scale - self.scale {
            0 => self.units.clone(),
            more => &self.units * &Integer::power_of_ten(more),
        }
    }
}

impl From<Integer> for Decimal {
    #[inline]
    fn from(units: Integer) -> Self {
        Self { units, scale: 0 }
    }
}

macro_rules! at_common_scale {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for &Decimal {
            type Output = Decimal;

            #[inline]
            fn $method(self, other: Self) -> Decimal {
                let scale = self.scale.max(other.scale);
                Decimal { units: self.units_at(scale).$method(&other.units_at(scale)), scale }
            }
        }
    )*};
}

at_common_scale!(Add add, Sub sub, Rem rem);

impl Mul for &Decimal {
    type Output = Decimal;

    #[inline]
    fn mul(self, other: Self) -> Decimal {
        Decimal { units: &self.units * &other.units, scale: self.scale + other.scale }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.units.signum() < 0 { "-" } else { "" };
        let digits = self.units.abs().to_string();
        let scale = self.scale as usize;
        match digits.split_at(digits.len().saturating_sub(scale)) {
            (whole, "") => write!(f, "{sign}{whole}"),
            ("", fraction) => write!(f, "{sign}0.{}{fraction}", "0".repeat(scale - fraction.len())),
            (whole, fraction) => write!(f, "{sign}{whole}.{fraction}"),
        }
    }
}
