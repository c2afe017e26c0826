//! Values and weights of any type as packed rows, with a step that the column evaluator runs.

use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use tidewell_data::packed::{self, Packed};
use tidewell_data::sort::Direction;
use tidewell_data::{Batch, Column, Datum, Env, key};
use tidewell_lattice::fixpoint::Unfit;
use tidewell_plan::fixpoint::Fixpoint;

use super::form::{Form, NULL_VALUE, STEP_FAILED};

const TWO_SPELLINGS: Unfit = Unfit("the step chose between two spellings of one value");

/// No weights, or a packed row of them.
pub(super) trait Weights: Clone + Ord + Hash + 'static {
    fn new(packed: &[u8]) -> Self;

    fn packed(&self) -> &[u8];
}

impl Weights for () {
    fn new(_: &[u8]) {}

    fn packed(&self) -> &[u8] {
        &[]
    }
}

impl Weights for Packed {
    fn new(packed: &[u8]) -> Self {
        Self::from_slice(packed)
    }

    fn packed(&self) -> &[u8] {
        self
    }
}

/// A value is its key, best first, and then its spelling if that is something else.
pub(super) struct Rows<W> {
    plan: Arc<Fixpoint>,
    env: Arc<Env>,
    passes_value_on: bool,
    /// The step's one row, kept for its buffers.
    row: Batch,
    key: Column,
    bytes: Vec<u8>,
    weights: PhantomData<W>,
}

impl<W> Rows<W> {
    pub(super) fn new(plan: &Arc<Fixpoint>, env: &Arc<Env>) -> Self {
        let width = plan.group.len() + usize::from(plan.value.is_some()) + plan.weights.len();
        Self {
            plan: Arc::clone(plan),
            env: Arc::clone(env),
            passes_value_on: plan.passes_value_on(),
            row: Batch { diffs: vec![1], ..Batch::empty(width) },
            key: Column::default(),
            bytes: Vec::new(),
            weights: PhantomData,
        }
    }

    /// Where the value itself starts.
    fn spelling<'a>(&self, value: &'a [u8]) -> &'a [u8] {
        let has_key = self.plan.value.as_ref().is_some_and(|best| !best.ty.is_own_key());
        packed::skip(value, has_key.into())
    }

    /// Of equal values `least` keeps the first, so its result can get a worse spelling as its input
    /// gets better.
    fn has_rival_spellings(&self) -> bool {
        let Some(best) = self.plan.value.as_ref().filter(|best| !best.ty.is_own_key()) else {
            return false;
        };
        let (value, weights) = self.row.columns[self.plan.group.len()..].split_at(1);
        let mut alike = weights.iter().zip(&self.plan.weights).filter(|(_, ty)| **ty == best.ty);
        alike.any(|(weight, ty)| {
            *weight != value[0] && key::canonical(weight, ty) == key::canonical(&value[0], ty)
        })
    }
}

impl<W: Weights> Form for Rows<W> {
    type Value = Packed;
    type Weight = W;

    fn value(&mut self, datum: Option<Datum<'_>>) -> Result<Packed, Unfit> {
        let (Some(datum), Some(best)) = (datum, &self.plan.value) else { return Ok(Packed::new()) };
        if datum.is_null() && self.plan.step.selects {
            return Err(NULL_VALUE);
        }
        self.key.clear();
        self.bytes.clear();
        key::push_key(datum, &best.ty, &mut self.key);
        let direction = Direction { descending: best.greatest, nulls_first: false };
        packed::pack_directed(self.key.get(0), direction, &mut self.bytes);
        if !best.ty.is_own_key() {
            packed::pack(datum, &mut self.bytes);
        }
        Ok(Packed::from_slice(&self.bytes))
    }

    fn weight(&mut self, columns: &[Arc<Column>], row: usize) -> Result<W, Unfit> {
        self.bytes.clear();
        packed::pack_row(columns, row, &mut self.bytes);
        Ok(W::new(&self.bytes))
    }

    fn step(
        &mut self,
        value: &Packed,
        weight: &W,
        groups: &[Column],
        group: usize,
    ) -> Result<Option<Packed>, Unfit> {
        if self.passes_value_on {
            return Ok(Some(value.clone()));
        }
        let rows = [self.spelling(value), weight.packed()];
        self.row.columns.iter_mut().for_each(|column| Arc::make_mut(column).clear());
        let mut columns = self.row.columns.iter_mut().map(Arc::make_mut);
        groups.iter().zip(&mut columns).for_each(|(of, column)| column.push(of.get(group)));
        for mut rest in rows {
            while !rest.is_empty()
                && let Some(column) = columns.next()
            {
                rest = packed::unpack(rest, column);
            }
        }
        if self.plan.step.selects && self.has_rival_spellings() {
            return Err(TWO_SPELLINGS);
        }
        let evaluate = |expr: &tidewell_plan::Expr| {
            expr.try_evaluate(&self.row, &self.env).map_err(|_| STEP_FAILED)
        };
        for condition in &self.plan.step.conditions {
            if evaluate(condition)?.get(0) != true.into() {
                return Ok(None);
            }
        }
        let next = self.plan.step.value.as_ref().map(evaluate).transpose()?;
        self.value(next.as_ref().map(|column| column.get(0))).map(Some)
    }

    fn show(&self, value: &Packed, out: &mut Column) {
        if !value.is_empty() {
            packed::unpack(self.spelling(value), out);
        }
    }
}
