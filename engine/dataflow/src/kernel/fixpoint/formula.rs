//! The common steps, evaluated a row at a time over words.
//!
//! A kernel asks for one value at a time, for which the column evaluator costs a hundred times more.
//! A formula raises no error: whatever is irregular makes the kernel unfit, and the plain plan then
//! gives SQL's own answer.

use std::ops::RangeInclusive;

use tidewell_data::{Column, Datum, Type};
use tidewell_lattice::fixpoint::Unfit;
use tidewell_plan::fixpoint::Fixpoint;
use tidewell_plan::{Comparison, Expr, Op};

use super::form::STEP_FAILED;

pub(super) enum Formula {
    Value,
    Weight,
    Group(usize),
    Literal(Option<i64>),
    Integer(fn(i64, i64) -> Option<i64>, RangeInclusive<i64>, Box<[Self; 2]>),
    Float(fn(f64, f64) -> Option<f64>, Box<[Self; 2]>),
    /// `least` or `greatest`: the first, unless the second compares so with it.
    Select(Comparison, Order, Box<[Self; 2]>),
    Compare(Comparison, Order, Box<[Self; 2]>),
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    Word,
    Float,
}

pub(super) struct Operands<'a> {
    pub(super) value: Option<i64>,
    pub(super) weight: Option<i64>,
    pub(super) groups: &'a [Column],
    pub(super) group: usize,
}

pub(super) fn is_word(ty: &Type) -> bool {
    use Type::{Bool, Date, Enum, Float4, Float8, Oid, Time, Timestamp, TimestampTz};
    ty.is_integer()
        || matches!(
            ty,
            Bool | Date | Enum(_) | Float4 | Float8 | Oid | Time | Timestamp | TimestampTz
        )
}

/// Maps the bits of floats to words in the same order, and back.
#[inline]
pub(super) fn in_order(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

impl Formula {
    pub(super) fn compile(expr: &Expr, plan: &Fixpoint) -> Option<Self> {
        let pair = |a, b| Some(Box::new([Self::compile(a, plan)?, Self::compile(b, plan)?]));
        let order = |ty: &Type| if ty.is_own_key() { Order::Word } else { Order::Float };
        is_word(&expr.ty).then_some(())?;
        Some(match (&expr.op, &expr.args[..]) {
            (Op::Column(at), _) if at.0 < plan.group.len() => Self::Group(at.0),
            (Op::Column(at), _) if at.0 == plan.group.len() && plan.value.is_some() => Self::Value,
            (Op::Column(_), _) => Self::Weight,
            (Op::Literal(value), _) => {
                Self::Literal((!value.datum().is_null()).then(|| value.datum().word()))
            }
            (Op::Compare(how), [a, b]) if *how != Comparison::Same => {
                let [a, b] = [a, b].map(|key| if key.op == Op::Key { &key.args[0] } else { key });
                Self::Compare(*how, order(&a.ty), pair(a, b)?)
            }
            (Op::Call(function, result), [a, b]) => match (function.name, result) {
                ("least", _) => Self::Select(Comparison::Lt, order(result), pair(a, b)?),
                ("greatest", _) => Self::Select(Comparison::Gt, order(result), pair(a, b)?),
                (name, Type::Float8) if !a.ty.is_own_key() && !b.ty.is_own_key() => {
                    Self::Float(float_operator(name)?, pair(a, b)?)
                }
                (name, _) if a.ty.is_integer() && b.ty.is_integer() => {
                    Self::Integer(integer_operator(name)?, range(result)?, pair(a, b)?)
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    #[inline]
    pub(super) fn evaluate(&self, operands: &Operands<'_>) -> Result<Option<i64>, Unfit> {
        match self {
            Self::Value => Ok(operands.value),
            Self::Weight => Ok(operands.weight),
            Self::Literal(word) => Ok(*word),
            _ => self.compute(operands),
        }
    }

    fn compute(&self, operands: &Operands<'_>) -> Result<Option<i64>, Unfit> {
        let (Self::Integer(.., of)
        | Self::Float(_, of)
        | Self::Select(.., of)
        | Self::Compare(.., of)) = self
        else {
            let Self::Group(at) = self else { return self.evaluate(operands) };
            let datum = operands.groups[*at].get(operands.group);
            return Ok((datum != Datum::Null).then(|| datum.word()));
        };
        let (a, b) = (of[0].evaluate(operands)?, of[1].evaluate(operands)?);
        let (Some(a), Some(b)) = (a, b) else {
            return Ok(a.or(b).filter(|_| matches!(self, Self::Select(..))));
        };
        let result = match self {
            Self::Integer(apply, range, _) => apply(a, b).filter(|sum| range.contains(sum)),
            Self::Float(apply, _) => apply(float(a), float(b)).map(|sum| sum.to_bits() as i64),
            Self::Select(how, order, _) => {
                holds(*how, *order, b, a).map(|wins| if wins { b } else { a })
            }
            Self::Compare(how, order, _) => holds(*how, *order, a, b).map(i64::from),
            _ => None,
        };
        result.map(Some).ok_or(STEP_FAILED)
    }
}

fn float(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

/// `None` for NaN.
#[inline]
fn holds(comparison: Comparison, order: Order, a: i64, b: i64) -> Option<bool> {
    let ordering = match order {
        Order::Word => a.cmp(&b),
        Order::Float => float(a).partial_cmp(&float(b))?,
    };
    Some(match comparison {
        Comparison::Eq | Comparison::Same => ordering.is_eq(),
        Comparison::Ne => ordering.is_ne(),
        Comparison::Lt => ordering.is_lt(),
        Comparison::Le => ordering.is_le(),
        Comparison::Gt => ordering.is_gt(),
        Comparison::Ge => ordering.is_ge(),
    })
}

fn range(ty: &Type) -> Option<RangeInclusive<i64>> {
    match ty {
        Type::Int2 => Some(i16::MIN.into()..=i16::MAX.into()),
        Type::Int4 => Some(i32::MIN.into()..=i32::MAX.into()),
        Type::Int8 => Some(i64::MIN..=i64::MAX),
        _ => None,
    }
}

fn integer_operator(name: &str) -> Option<fn(i64, i64) -> Option<i64>> {
    match name {
        "+" => Some(i64::checked_add),
        "-" => Some(i64::checked_sub),
        "*" => Some(i64::checked_mul),
        _ => None,
    }
}

/// SQL fails on overflow, and on a product that underflows to zero.
fn float_operator(name: &str) -> Option<fn(f64, f64) -> Option<f64>> {
    fn checked(result: f64, a: f64, b: f64) -> Option<f64> {
        (result.is_finite() || !a.is_finite() || !b.is_finite()).then_some(result)
    }
    match name {
        "+" => Some(|a, b| checked(a + b, a, b)),
        "-" => Some(|a, b| checked(a - b, a, b)),
        "*" => Some(|a, b| checked(a * b, a, b).filter(|&it| it != 0.0 || a == 0.0 || b == 0.0)),
        _ => None,
    }
}
