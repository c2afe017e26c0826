//! Compares two columns. One of a single value stands for that value in every row.

use std::borrow::Cow;

use tidewell_data::numeric::short::Uniform;
use tidewell_data::{Column, Datum};

use crate::Comparison;

/// Two columns of words without NULLs, which compare as their values do.
pub(crate) struct Words<'a>([Cow<'a, [i64]>; 2]);

impl<'a> Words<'a> {
    pub(crate) fn of_keys([left, right]: [&'a Column; 2]) -> Option<Self> {
        Some(Self([left.dense_words()?.into(), right.dense_words()?.into()]))
    }

    /// At one scale, short `numeric` values need no keys.
    pub(crate) fn of_numerics([left, right]: [&'a Column; 2]) -> Option<Self> {
        let uniform = |column: &'a Column| column.dense_words().and_then(|_| Uniform::of(column));
        let (left, right) = (uniform(left)?, uniform(right)?);
        let scale = left.scale.max(right.scale);
        Some(Self([left.words_at(scale)?, right.words_at(scale)?]))
    }

    pub(crate) fn compare(&self, comparison: Comparison) -> Column {
        Column::from_words(match comparison {
            Comparison::Eq | Comparison::Same => self.test(|a, b| a == b),
            Comparison::Ne => self.test(|a, b| a != b),
            Comparison::Lt => self.test(|a, b| a < b),
            Comparison::Le => self.test(|a, b| a <= b),
            Comparison::Gt => self.test(|a, b| a > b),
            Comparison::Ge => self.test(|a, b| a >= b),
        })
    }

    fn test(&self, holds: impl Fn(i64, i64) -> bool) -> Vec<i64> {
        match (&*self.0[0], &*self.0[1]) {
            (left, &[b]) => left.iter().map(|&a| holds(a, b).into()).collect(),
            (&[a], right) => right.iter().map(|&b| holds(a, b).into()).collect(),
            (left, right) => left.iter().zip(right).map(|(&a, &b)| holds(a, b).into()).collect(),
        }
    }
}

pub(crate) fn keys(comparison: Comparison, left: &Column, right: &Column) -> Column {
    if let Some(words) = Words::of_keys([left, right]) {
        return words.compare(comparison);
    }
    let test = |row| match (at(left, row), at(right, row)) {
        (a, b) if comparison == Comparison::Same => (a == b).into(),
        (Datum::Null, _) | (_, Datum::Null) => Datum::Null,
        (a, b) => Datum::from(match comparison {
            Comparison::Eq | Comparison::Same => a == b,
            Comparison::Ne => a != b,
            Comparison::Lt => a < b,
            Comparison::Le => a <= b,
            Comparison::Gt => a > b,
            Comparison::Ge => a >= b,
        }),
    };
    (0..left.len().max(right.len())).map(test).collect()
}

#[inline]
pub(crate) fn at(column: &Column, row: usize) -> Datum<'_> {
    column.get(if column.len() == 1 { 0 } else { row })
}
