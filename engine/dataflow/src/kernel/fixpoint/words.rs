//! Values and weights of one word each, with a step that runs without allocating.

use std::marker::PhantomData;
use std::sync::Arc;

use tidewell_data::{Column, Datum, Type};
use tidewell_lattice::fixpoint::Unfit;
use tidewell_plan::fixpoint::Fixpoint;

use super::form::{Form, NULL_VALUE};
use super::formula::{Formula, Operands, in_order, is_word};

const ODD_FLOAT: Unfit = Unfit("a value is NaN or negative zero");

/// A word or NULL, which is the greatest. Packing it halves the size of a key's state.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C, packed)]
pub(super) struct Word {
    is_null: bool,
    word: i64,
}

impl From<Option<i64>> for Word {
    #[inline]
    fn from(word: Option<i64>) -> Self {
        Self { is_null: word.is_none(), word: word.unwrap_or(0) }
    }
}

/// No weight, or one.
pub(super) trait Weight: Copy + Ord + std::hash::Hash + 'static {
    fn new(word: Option<i64>) -> Self;

    fn get(self) -> Option<i64>;
}

impl Weight for () {
    fn new(_: Option<i64>) {}

    fn get(self) -> Option<i64> {
        None
    }
}

impl Weight for Word {
    fn new(word: Option<i64>) -> Self {
        word.into()
    }

    #[inline]
    fn get(self) -> Option<i64> {
        (!self.is_null).then_some(self.word)
    }
}

pub(super) struct Words<W> {
    conditions: Vec<Formula>,
    /// `None` if the value is passed on, or there is none.
    value: Option<Formula>,
    is_float: bool,
    /// All ones if greater values are better.
    flip: i64,
    refuses_null: bool,
    weight: PhantomData<W>,
}

impl<W> Words<W> {
    /// `None` if the loop needs more than words.
    pub(super) fn new(plan: &Fixpoint) -> Option<Self> {
        let ty = plan.value.as_ref().map(|best| &best.ty);
        if plan.weights.len() > 1 || !plan.weights.iter().chain(ty).all(is_word) {
            return None;
        }
        let compile = |expr| Formula::compile(expr, plan);
        let value = plan.step.value.iter().map(compile).collect::<Option<Vec<_>>>()?.pop();
        Some(Self {
            conditions: plan.step.conditions.iter().map(compile).collect::<Option<_>>()?,
            value: value.filter(|formula| !matches!(formula, Formula::Value)),
            is_float: matches!(ty, Some(Type::Float4 | Type::Float8)),
            flip: -i64::from(plan.value.as_ref().is_some_and(|best| best.greatest)),
            refuses_null: plan.step.selects,
            weight: PhantomData,
        })
    }

    #[inline]
    fn encode(&self, word: Option<i64>) -> Result<Word, Unfit> {
        match word {
            None if self.refuses_null => Err(NULL_VALUE),
            None => Ok(None.into()),
            Some(bits) if self.is_float => {
                let is_odd = bits == i64::MIN || f64::from_bits(bits as u64).is_nan();
                if is_odd { Err(ODD_FLOAT) } else { Ok(Some(in_order(bits) ^ self.flip).into()) }
            }
            Some(word) => Ok(Some(word ^ self.flip).into()),
        }
    }

    #[inline]
    fn decode(&self, value: Word) -> Option<i64> {
        let word = value.get()? ^ self.flip;
        Some(if self.is_float { in_order(word) } else { word })
    }
}

fn word_of(datum: Datum<'_>) -> Option<i64> {
    (!datum.is_null()).then_some(datum.word())
}

impl<W: Weight> Form for Words<W> {
    type Value = Word;
    type Weight = W;

    #[inline]
    fn value(&mut self, datum: Option<Datum<'_>>) -> Result<Word, Unfit> {
        datum.map_or(Ok(Word::default()), |datum| self.encode(word_of(datum)))
    }

    #[inline]
    fn weight(&mut self, columns: &[Arc<Column>], row: usize) -> Result<W, Unfit> {
        Ok(W::new(columns.first().and_then(|column| word_of(column.get(row)))))
    }

    #[inline]
    fn step(
        &mut self,
        value: &Word,
        weight: &W,
        groups: &[Column],
        group: usize,
    ) -> Result<Option<Word>, Unfit> {
        let operands =
            || Operands { value: self.decode(*value), weight: weight.get(), groups, group };
        for condition in &self.conditions {
            if condition.evaluate(&operands())? != Some(1) {
                return Ok(None);
            }
        }
        match &self.value {
            Some(formula) => self.encode(formula.evaluate(&operands())?).map(Some),
            None => Ok(Some(*value)),
        }
    }

    #[inline]
    fn show(&self, value: &Word, out: &mut Column) {
        out.push(self.decode(*value).map_or(Datum::Null, Datum::Word));
    }
}
