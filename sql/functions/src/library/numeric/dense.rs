//! `numeric` arithmetic on whole columns of short values. A kernel declines what it cannot do in
//! machine integers.

use tidewell_data::numeric::short::{self, Uniform};
use tidewell_data::numeric::{Decimal, Integer};
use tidewell_data::{Call, Column, Datum, Numeric};

use super::SIGNIFICANT_DIGITS;
use crate::types::NumericModifier;

pub(super) fn add(call: &Call<'_>) -> Option<Column> {
    aligned(call, |a, b| a + b)
}

pub(super) fn subtract(call: &Call<'_>) -> Option<Column> {
    aligned(call, |a, b| a - b)
}

pub(super) fn multiply(call: &Call<'_>) -> Option<Column> {
    let [a, b] = operands(call)?;
    let (operands, scales) = ([a.words, b.words], [a.scale, b.scale, a.scale + b.scale]);
    let reach = a.reach.zip(b.reach).and_then(|(a, b)| a.checked_mul(b));
    bounded(call, operands, scales, reach, |a, b| a * b)
        .or_else(|| combine(call, operands, scales[2], i64::overflowing_mul))
}

/// Gives what [`super::divide`] does.
pub(super) fn divide(call: &Call<'_>) -> Option<Column> {
    let mut quotients = Column::with_capacity(call.rows);
    for row in 0..call.rows {
        match [0, 1].map(|at| call.arguments[at].get(row)) {
            [Datum::Word(a), Datum::Word(b)] => {
                Numeric::Finite(quotient(short::split(a), short::split(b))?).store(&mut quotients);
            }
            [Datum::Null, _] | [_, Datum::Null] => quotients.push_null(),
            _ => return None,
        }
    }
    Some(quotients)
}

/// Of two values' units and scales.
fn quotient((a, a_scale): (i64, u32), (b, b_scale): (i64, u32)) -> Option<Decimal> {
    let ((a_weight, a_digit), (b_weight, b_digit)) = (leading(a, a_scale), leading(b, b_scale));
    let weight = a_weight - b_weight - i32::from(a_digit <= b_digit);
    let scale = (SIGNIFICANT_DIGITS - 4 * weight).max(a_scale.max(b_scale) as i32) as u32;
    let factor = Integer::power_of_ten(scale + b_scale - a_scale).to_i128()?;
    let (dividend, divisor) = (factor.checked_mul(a.abs().into())?, u128::from(b.unsigned_abs()));
    let size = (dividend as u128 + divisor / 2).checked_div(divisor)? as i128;
    Some(Decimal { units: Integer::new(if (a < 0) == (b < 0) { size } else { -size }), scale })
}

/// The place of the leading digit in base 10,000, and that digit.
fn leading(units: i64, scale: u32) -> (i32, u64) {
    let size = units.unsigned_abs();
    let Some(log) = size.checked_ilog10() else { return (0, 0) };
    let weight = (log as i32 - scale as i32).div_euclid(4);
    let below = scale as i32 + 4 * weight;
    let power = 10_u64.pow(below.unsigned_abs());
    (weight, if below < 0 { size * power } else { size / power })
}

/// A small integer is stored as the `numeric` of the same value is.
pub(in crate::library) fn from_integer(call: &Call<'_>) -> Option<Column> {
    let integers = call.arguments[0].column;
    let excess = integers.nullable_words()?.iter().fold(0, |all, &it| all | short::excess(it));
    (excess == 0 && integers.len() == call.rows).then(|| integers.clone())
}

/// Values most often have their column's scale and size already.
pub(in crate::library) fn fit(call: &Call<'_>) -> Option<Column> {
    let (column, modifier) = (call.arguments[0].column, call.arguments[1].column.dense_words()?);
    let &[modifier] = modifier else { return None };
    let NumericModifier { precision, scale } = NumericModifier::unpack(modifier as i32);
    let words = Uniform::of(column)?.words_at(scale.try_into().ok()?)?;
    let limit = 10_i64.saturating_pow(precision as u32);
    let fits = words.iter().fold(true, |all, &word| all & (short::units(word).abs() < limit));
    (fits && column.len() == call.rows).then(|| strict(call, words.into_owned()))
}

fn operands<'a>(call: &Call<'a>) -> Option<[Uniform<'a>; 2]> {
    Some([Uniform::of(call.arguments[0].column)?, Uniform::of(call.arguments[1].column)?])
}

fn aligned(call: &Call<'_>, operation: impl Fn(i64, i64) -> i64 + Copy) -> Option<Column> {
    let [a, b] = operands(call)?;
    let scale = a.scale.max(b.scale);
    let reach = a.reach_at(scale).zip(b.reach_at(scale)).and_then(|(a, b)| a.checked_add(b));
    let operands = [&*a.words_at(scale)?, &*b.words_at(scale)?];
    bounded(call, operands, [scale; 3], reach, operation)
        .or_else(|| combine(call, operands, scale, |a, b| (operation(a, b), false)))
}

/// Needs no checks, if the result's `reach` is known and short. The last scale is the result's.
fn bounded(
    call: &Call<'_>,
    operands: [&[i64]; 2],
    scales: [u32; 3],
    reach: Option<u64>,
    operation: impl Fn(i64, i64) -> i64,
) -> Option<Column> {
    let reach = i128::from(reach?);
    let bounds = (short::join(-reach, scales[2])?, short::join(reach, scales[2])?);
    let [left, right, zero] = scales.map(short::zero);
    let words = pairwise(operands, move |a, b| zero + operation(a - left, b - right));
    (words.len() == call.rows).then(|| Column::from_words(words).within(Some(bounds)))
}

#[inline]
fn pairwise(operands: [&[i64]; 2], mut apply: impl FnMut(i64, i64) -> i64) -> Vec<i64> {
    match operands {
        [left, &[b]] => left.iter().map(move |&a| apply(a, b)).collect(),
        [&[a], right] => right.iter().map(move |&b| apply(a, b)).collect(),
        [left, right] => left.iter().zip(right).map(move |(&a, &b)| apply(a, b)).collect(),
    }
}

/// `operation` takes units, and tells whether it has overflowed.
fn combine(
    call: &Call<'_>,
    operands: [&[i64]; 2],
    scale: u32,
    operation: impl Fn(i64, i64) -> (i64, bool),
) -> Option<Column> {
    let (zero, mut excess) = (short::join(0, scale)?, 0);
    let words = pairwise(operands, |a, b| {
        let (units, overflowed) = operation(short::units(a), short::units(b));
        excess |= short::excess(units) | u64::from(overflowed);
        zero.wrapping_add(units)
    });
    (excess == 0 && words.len() == call.rows).then(|| strict(call, words))
}

/// Puts NULL wherever an argument is.
fn strict(call: &Call<'_>, words: Vec<i64>) -> Column {
    let nullable = call.arguments.iter().filter(|argument| argument.column.may_have_nulls());
    nullable.fold(Column::from_words(words), |all, it| all.with_nulls(|row| it.get(row).is_null()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_quotient_is_the_general_one() {
        let sizes = [0, 1, 2, 3, 7, 10, 9_999, 10_000, 10_001, 123_456_789, (1 << 55) - 1];
        let units = sizes.into_iter().flat_map(|size| [size, -size]);
        let values: Vec<_> = units.flat_map(|it| [0, 1, 2, 5, 18, 63].map(|by| (it, by))).collect();
        let decimal =
            |(units, scale): (i64, u32)| Decimal { units: Integer::new(units.into()), scale };
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            match quotient(a, b) {
                Some(short) => assert_eq!(short, super::super::divide(&decimal(a), &decimal(b))),
                None => assert!(b.0 == 0 || a.1.max(b.1) > 5, "{a:?} / {b:?} was declined"),
            }
        }
    }
}
