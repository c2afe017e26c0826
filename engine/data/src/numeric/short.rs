//! A short `numeric` is one word: its units, plus its scale times 2^56. So a column of one scale
//! is added, compared and summed as integers are.

use std::borrow::Cow;

use super::{Decimal, Integer};
use crate::Column;

const SCALE_SHIFT: u32 = 56;

/// Units lie below this, and not below its negative.
const UNITS_LIMIT: i64 = 1 << 55;

/// It keeps a word's abbreviation below that of any long value.
const MOST_SCALE: u32 = 63;

/// A column in which every value is short and has the same scale, or is NULL.
#[derive(Clone, Copy)]
pub struct Uniform<'a> {
    /// A NULL is the word zero.
    pub words: &'a [i64],
    pub scale: u32,
    /// A bound on the size of the units, if one is known.
    pub reach: Option<u64>,
}

impl<'a> Uniform<'a> {
    pub fn of(column: &'a Column) -> Option<Self> {
        let words = column.nullable_words()?;
        if let Some(((low, scale), (high, other))) =
            column.known_bounds().map(|it| (split(it.0), split(it.1)))
            && scale == other
        {
            return Some(Self {
                words,
                scale,
                reach: Some(low.unsigned_abs().max(high.unsigned_abs())),
            });
        }
        let is_value = |&row: &usize| !column.is_null(row);
        let scale = (0..words.len()).find(is_value).map_or(0, |row| split(words[row]).1);
        let stray = |word: i64| ((word - zero(scale) + UNITS_LIMIT) as u64) >> SCALE_SHIFT;
        let strays = match column.may_have_nulls() {
            true => (0..words.len()).filter(is_value).fold(0, |all, row| all | stray(words[row])),
            false => words.iter().fold(0, |all, &word| all | stray(word)),
        };
        (strays == 0).then_some(Self { words, scale, reach: None })
    }

    /// The reach at a scale that is no smaller.
    pub fn reach_at(self, scale: u32) -> Option<u64> {
        self.reach?.checked_mul(10_u64.checked_pow(scale - self.scale)?)
    }

    /// The words of the same values at a scale that is no smaller, if they stay short.
    pub fn words_at(self, scale: u32) -> Option<Cow<'a, [i64]>> {
        let factor = match scale.checked_sub(self.scale)? {
            0 => return Some(self.words.into()),
            more => 10_i64.checked_pow(more)?,
        };
        let scaled = |&word: &i64| join(i128::from(units(word)) * i128::from(factor), scale);
        self.words.iter().map(scaled).collect::<Option<Vec<_>>>().map(Cow::Owned)
    }
}

/// Dropping the scale's bits makes a NULL zero, too.
#[inline]
pub fn units(word: i64) -> i64 {
    word << (i64::BITS - SCALE_SHIFT) >> (i64::BITS - SCALE_SHIFT)
}

/// The units and the scale.
#[inline]
pub fn split(word: i64) -> (i64, u32) {
    let scale = ((word + UNITS_LIMIT) >> SCALE_SHIFT) as u32;
    (word - zero(scale), scale)
}

#[inline]
pub fn join(units: i128, scale: u32) -> Option<i64> {
    let units = i64::try_from(units).ok()?;
    (excess(units) == 0 && scale <= MOST_SCALE).then(|| zero(scale) + units)
}

/// The word for zero, to which units may be added.
#[inline]
pub fn zero(scale: u32) -> i64 {
    i64::from(scale) << SCALE_SHIFT
}

/// Zero only if the units fit. A loop can gather these with `|`, and so needs no branch.
#[inline]
pub fn excess(units: i64) -> u64 {
    (units.wrapping_add(UNITS_LIMIT) as u64) >> SCALE_SHIFT
}

pub(super) fn decimal(word: i64) -> Decimal {
    let (units, scale) = split(word);
    Decimal { units: Integer::new(units.into()), scale }
}
