//! Integers of any size, which allocate only beyond 128 bits.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use num_bigint::{BigInt, Sign};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Integer(Repr);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Repr {
    Small(i128),
    /// Never a number that fits `Small`.
    Big(Box<BigInt>),
}

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

impl Integer {
    pub const ZERO: Self = Self::new(0);
    pub const ONE: Self = Self::new(1);

    #[inline]
    pub const fn new(number: i128) -> Self {
        Self(Repr::Small(number))
    }

    #[inline]
    pub fn power_of_ten(exponent: u32) -> Self {
        match POWERS_OF_TEN.get(exponent as usize) {
            Some(&power) => Self::new(power),
            None => Self::new(10).pow(exponent),
        }
    }

    /// From decimal digits, each 0 to 9, most significant first.
    pub fn from_digits(digits: &[u8]) -> Self {
        if digits.len() < POWERS_OF_TEN.len() {
            return Self::new(digits.iter().fold(0, |n, &digit| n * 10 + i128::from(digit)));
        }
        Self::from_big(BigInt::from_radix_be(Sign::Plus, digits, 10).unwrap_or_default())
    }

    #[inline]
    pub fn to_i128(&self) -> Option<i128> {
        if let Repr::Small(small) = self.0 { Some(small) } else { None }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self.0, Repr::Small(0))
    }

    /// -1, 0 or 1.
    #[inline]
    pub fn signum(&self) -> i32 {
        self.cmp(&Self::ZERO) as i32
    }

    pub fn abs(&self) -> Self {
        if self.signum() < 0 { -self } else { self.clone() }
    }

    /// The bits of its magnitude.
    #[inline]
    pub fn bits(&self) -> u64 {
        match &self.0 {
            Repr::Small(small) => (128 - small.unsigned_abs().leading_zeros()).into(),
            Repr::Big(big) => big.bits(),
        }
    }

    /// The decimal digits of its magnitude. Zero has none.
    pub fn digits(&self) -> u32 {
        if let Repr::Small(small) = self.0 {
            return small.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1);
        }
        let at_least = ((self.bits() - 1) as f64 * std::f64::consts::LOG10_2) as u32 + 1;
        at_least + u32::from(self.abs() >= Self::power_of_ten(at_least))
    }

    pub fn pow(&self, exponent: u32) -> Self {
        Self::from_big(self.big().pow(exponent))
    }

    /// The square root of its magnitude, rounded down.
    pub fn sqrt(&self) -> Self {
        Self::from_big(self.big().magnitude().sqrt().into())
    }

    /// The quotient by a divisor other than zero, with halves rounded away from zero.
    pub fn div_round(&self, divisor: &Self) -> Self {
        let quotient = self / divisor;
        let remainder = (self - &(&quotient * divisor)).abs();
        if &remainder + &remainder < divisor.abs() {
            return quotient;
        }
        &quotient + &Self::new((self.signum() * divisor.signum()).into())
    }

    #[inline]
    pub fn shift_left(&self, bits: u64) -> Self {
        match self.0 {
            Repr::Small(small) if self.bits() + bits < 128 => Self::new(small << bits),
            _ => Self::from_big(&*self.big() << bits),
        }
    }

    /// Rounds down.
    pub fn shift_right(&self, bits: u64) -> Self {
        match &self.0 {
            Repr::Small(small) => Self::new(small >> bits.min(127)),
            Repr::Big(big) => Self::from_big(&**big >> bits),
        }
    }

    pub(crate) fn trailing_zero_bits(&self) -> u64 {
        self.big().trailing_zeros().unwrap_or(0)
    }

    /// Appends the fewest bytes of two's complement, least significant first. Zero has none.
    #[inline]
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        match &self.0 {
            Repr::Small(0) => {}
            Repr::Small(small) => {
                let bits = 128 - (small ^ (small >> 127)).leading_zeros() as usize;
                let end = out.len() + bits / 8 + 1;
                out.extend_from_slice(&small.to_le_bytes());
                out.truncate(end);
            }
            Repr::Big(big) => out.extend(big.to_signed_bytes_le()),
        }
    }

    #[inline]
    pub(crate) fn decode(bytes: &[u8]) -> Self {
        match bytes.split_last() {
            None => Self::ZERO,
            Some((&top, rest)) if rest.len() < 16 => {
                Self::new(rest.iter().rfold((top as i8).into(), |n, &b| n << 8 | i128::from(b)))
            }
            Some(_) => Self::from_big(BigInt::from_signed_bytes_le(bytes)),
        }
    }

    fn big(&self) -> Cow<'_, BigInt> {
        match &self.0 {
            Repr::Small(small) => Cow::Owned((*small).into()),
            Repr::Big(big) => Cow::Borrowed(big),
        }
    }

    fn from_big(big: BigInt) -> Self {
        i128::try_from(&big).map_or_else(|_| Self(Repr::Big(Box::new(big))), Self::new)
    }

    #[cold]
    fn spill(&self, other: &Self, operation: fn(&BigInt, &BigInt) -> BigInt) -> Self {
        Self::from_big(operation(&self.big(), &other.big()))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $checked:ident,)*) => {$(
        impl $operator for &Integer {
            type Output = Integer;

            #[inline]
            fn $method(self, other: Self) -> Integer {
                if let (Repr::Small(a), Repr::Small(b)) = (&self.0, &other.0)
                    && let Some(small) = a.$checked(*b)
                {
                    return Integer::new(small);
                }
                self.spill(other, |a, b| a.$method(b))
            }
        }
    )*};
}

operators! {
    Add add checked_add,
    Sub sub checked_sub,
    Mul mul checked_mul,
    Div div checked_div,
    Rem rem checked_rem,
}

impl Neg for &Integer {
    type Output = Integer;

    #[inline]
    fn neg(self) -> Integer {
        &Integer::ZERO - self
    }
}

impl Default for Integer {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Ord for Integer {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Small(a), Repr::Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Integer {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Small(small) => small.fmt(f),
            Repr::Big(big) => big.fmt(f),
        }
    }
}
