//! Integer arithmetic. Every width is stored as a word, so each function is written once.

use tidewell_data::{Call, Column, Result, Type};

use super::{INTEGERS, Library};
use crate::errors::{division_by_zero, out_of_range};
use crate::format::integer::greatest;
use crate::lift::{Definition, Kernel, Lift};

pub(super) fn register(library: &mut Library) {
    for ty in &INTEGERS {
        let width = Width::of(ty);
        let mut add = |name, definition: Definition| library.define(name, definition.narrowed(ty));
        let checked = |operation: fn(i64, i64) -> Option<i64>, kernel: Kernel| {
            (move |a: i64, b: i64| width.fit(operation(a, b))).lift().with_kernel(kernel)
        };
        add("+", checked(i64::checked_add, |call| dense(call, i64::overflowing_add)));
        add("-", checked(i64::checked_sub, |call| dense(call, i64::overflowing_sub)));
        add("*", checked(i64::checked_mul, |call| dense(call, i64::overflowing_mul)));
        add("/", (move |a: i64, b: i64| width.fit(a.checked_div(divisor(b)?))).lift());
        for name in ["%", "mod"] {
            add(name, (|a: i64, b: i64| divisor(b).map(|b| a.wrapping_rem(b))).lift());
        }
        add("+", (|a: i64| a).lift());
        add("-", (move |a: i64| width.fit(a.checked_neg())).lift());
        for name in ["@", "abs"] {
            add(name, (move |a: i64| width.fit(a.checked_abs())).lift());
        }
        add("&", (|a: i64, b: i64| a & b).lift());
        add("|", (|a: i64, b: i64| a | b).lift());
        add("#", (|a: i64, b: i64| a ^ b).lift());
        add("~", (|a: i64| !a).lift());
        add("<<", (move |a: i64, by: i32| width.wrap(a << width.shift(by))).lift());
        add(">>", (move |a: i64, by: i32| a >> width.shift(by)).lift());
    }
}

/// The range of one integer type.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub(super) ty: &'static Type,
    /// The high bits of a word that only repeat the sign.
    spare: u32,
}

impl Width {
    pub(super) fn of(ty: &'static Type) -> Self {
        Self { ty, spare: greatest(ty).leading_zeros() - 1 }
    }

    /// `None` stands for a result too large even for a word.
    pub(super) fn fit(self, word: Option<i64>) -> Result<i64> {
        word.filter(|&word| self.wrap(word) == word)
            .ok_or_else(|| out_of_range(format!("{} out of range", self.ty)))
    }

    fn wrap(self, word: i64) -> i64 {
        word << self.spare >> self.spare
    }

    /// A shift count wraps, and `smallint` is shifted as an `integer`.
    fn shift(self, count: i32) -> i32 {
        count & if self.spare == 0 { 63 } else { 31 }
    }
}

fn divisor(word: i64) -> Result<i64> {
    if word == 0 { Err(division_by_zero()) } else { Ok(word) }
}

/// A loop without branches, for a call with no NULL and no overflow.
fn dense(call: &Call<'_>, operation: impl Fn(i64, i64) -> (i64, bool)) -> Option<Column> {
    let greatest = greatest(call.result);
    let mut failed = false;
    let mut apply = |a, b| {
        let (word, overflowed) = operation(a, b);
        failed |= overflowed | (word > greatest) | (word < !greatest);
        word
    };
    let [left, right] = [0, 1].map(|at| call.arguments[at].column.dense_words());
    let words: Vec<i64> = match (left?, right?) {
        (left, &[b]) => left.iter().map(|&a| apply(a, b)).collect(),
        (&[a], right) => right.iter().map(|&b| apply(a, b)).collect(),
        (left, right) => left.iter().zip(right).map(|(&a, &b)| apply(a, b)).collect(),
    };
    (!failed && words.len() == call.rows).then(|| Column::from_words(words))
}
