//! `numeric` arithmetic on whole columns of short values. Each kernel declines if a result is not short.

use tidewell_data::numeric::short::{self, Uniform};
use tidewell_data::{Call, Column};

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
