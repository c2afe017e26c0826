//! Map, filter and project.

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Column, Diff, Env};
use tidewell_plan::Expr;
use tidewell_plan::physical::{self, Step};

use super::Kernel;
use crate::arrangement::gallop;
use crate::errors::Errors;

/// Where a filter keeps this many rows for each that it drops, they are copied by ranges.
const LONG_RANGE: usize = 16;

pub(crate) struct Stage {
    plan: Arc<physical::Stage>,
    env: Arc<Env>,
    /// For each column, how many steps have run when it is last read. A filter copies no others.
    last_read: Vec<usize>,
    /// Each copy of a row must get a call of its own.
    volatile: bool,
    input: Batch,
}

impl Stage {
    pub(crate) fn new(plan: Arc<physical::Stage>, env: Arc<Env>) -> Self {
        let mut last_read = Vec::new();
        let mut read = |column: usize, step: usize| {
            last_read.resize(last_read.len().max(column + 1), 0);
            last_read[column] = step;
        };
        for (at, step) in plan.steps.iter().enumerate() {
            step.exprs().iter().flat_map(Expr::columns).for_each(|column| read(column.0, at));
        }
        plan.output.iter().for_each(|&column| read(column, plan.steps.len()));
        let volatile = plan.steps.iter().flat_map(Step::exprs).any(Expr::is_volatile);
        Self { plan, env, last_read, volatile, input: Batch::default() }
    }

    pub(crate) fn apply(&self, mut batch: Batch, errors: &mut Errors) -> Batch {
        let mut faults = Vec::new();
        for (at, step) in self.plan.steps.iter().enumerate() {
            let mut chosen: Option<Vec<u32>> = None;
            match step {
                Step::Compute(expr) => {
                    batch.columns.push(expr.evaluate(&batch, &self.env, &mut faults));
                }
                Step::Filter(predicates) => {
                    for predicate in predicates {
                        let rows = chosen.as_deref();
                        chosen = Some(predicate.select(&batch, rows, &self.env, &mut faults));
                    }
                }
                Step::Repeat(count) => {
                    let counts = count.evaluate(&batch, &self.env, &mut faults);
                    let mut rows = Vec::new();
                    for (row, &count) in counts.words().iter().enumerate().filter(|(_, c)| **c > 0)
                    {
                        batch.diffs[row] = errors.multiply(batch.diffs[row], count);
                        rows.push(row as u32);
                    }
                    chosen = Some(rows);
                }
            }
            if !faults.is_empty() {
                let failed = errors.add_faults(&mut faults, &batch.diffs);
                let rows = chosen.get_or_insert_with(|| (0..batch.len() as u32).collect());
                rows.retain(|row| failed.binary_search(row).is_err());
            }
            match chosen {
                Some(rows) if rows.is_empty() => return Batch::empty(self.plan.output.len()),
                Some(rows) if rows.len() < batch.len() => self.keep(&mut batch, &rows, at),
                _ => {}
            }
        }
        batch.project(&self.plan.output)
    }

    /// Takes a bounded number of copies from the input, each as a row of its own.
    fn take_copies(&mut self) -> Batch {
        let mut rows = Vec::new();
        for (row, count) in self.input.diffs.iter_mut().enumerate() {
            let taken = (*count).clamp(0, (BATCH_ROWS - rows.len()) as Diff);
            rows.extend(std::iter::repeat_n(row as u32, taken as usize));
            *count -= taken;
        }
        Batch { diffs: vec![1; rows.len()], ..self.input.gather(&rows) }
    }

    fn keep(&self, batch: &mut Batch, rows: &[u32], step: usize) {
        let ranges = (LONG_RANGE * (batch.len() - rows.len()) <= rows.len()).then(|| ranges(rows));
        let gather = |column: &Column| match &ranges {
            Some(ranges) => column.gather_ranges(ranges, rows.len()),
            None => column.gather(rows),
        };
        for (column, &last_read) in batch.columns.iter_mut().zip(&self.last_read) {
            if last_read > step {
                *column = Arc::new(gather(column));
            }
        }
        batch.diffs = match &ranges {
            Some(ranges) => {
                ranges.iter().map(|it| &batch.diffs[it.clone()]).collect::<Vec<_>>().concat()
            }
            None => rows.iter().map(|&row| batch.diffs[row as usize]).collect(),
        };
    }
}

/// Ascending rows, as ranges of neighbours.
fn ranges(rows: &[u32]) -> Vec<std::ops::Range<usize>> {
    let (mut ranges, mut at) = (Vec::new(), 0);
    while let Some(&first) = rows.get(at) {
        let end = gallop(at..rows.len(), |next| (rows[next] - first) as usize == next - at);
        ranges.push(first as usize..first as usize + end - at);
        at = end;
    }
    ranges
}

impl Kernel for Stage {
    fn push(&mut self, _port: usize, batch: Batch, _errors: &mut Errors) {
        self.input = batch;
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        let batch =
            if self.volatile { self.take_copies() } else { std::mem::take(&mut self.input) };
        (!batch.is_empty()).then(|| self.apply(batch, errors))
    }
}

/// The rows of a `VALUES` list, without those that fail.
pub(crate) fn evaluate_values(rows: &[Vec<Expr>], env: &Env, errors: &mut Errors) -> Batch {
    let width = rows.first().map_or(0, Vec::len);
    let mut columns: Vec<_> = (0..width).map(|_| Column::with_capacity(rows.len())).collect();
    let mut failed = Vec::new();
    for (row, exprs) in rows.iter().enumerate() {
        for (column, expr) in columns.iter_mut().zip(exprs) {
            if let Some(datum) = expr.as_given(env) {
                column.push(datum);
                continue;
            }
            match expr.evaluate_constant(env) {
                Ok(value) => column.push(value.datum()),
                Err(error) => {
                    column.push_null();
                    errors.add(error, 1);
                    failed.push(row);
                }
            }
        }
    }
    Batch::new(columns, vec![1; rows.len()]).retain(|_, row| failed.binary_search(&row).is_err())
}
