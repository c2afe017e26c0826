//! The steps of `ewma` and `kalman`. The planner has checked the parameters' ranges.

use tidewell_data::{Batch, Column, Datum};
use tidewell_plan::Filter;

/// What a filter remembers of the rows so far, once it has met a value.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    mean: f64,
    /// Zero for `ewma`.
    variance: f64,
}

/// By bits, since only then is all that follows the same.
impl PartialEq for Estimate {
    fn eq(&self, other: &Self) -> bool {
        self.mean.to_bits() == other.mean.to_bits()
            && self.variance.to_bits() == other.variance.to_bits()
    }
}

/// A call's arguments in one row.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Ewma { value: Option<f64>, alpha: f64 },
    Kalman { value: Option<f64>, process: f64, measurement: f64 },
}

impl Step {
    /// `None` if a parameter is NULL. `read` gives the row's value in a column.
    pub(super) fn read(
        filter: &Filter<usize>,
        mut read: impl FnMut(usize) -> Option<f64>,
    ) -> Option<Self> {
        Some(match *filter {
            Filter::Ewma([value, alpha]) => Self::Ewma { value: read(value), alpha: read(alpha)? },
            Filter::Kalman([value, process, measurement]) => Self::Kalman {
                value: read(value),
                process: read(process)?,
                measurement: read(measurement)?,
            },
        })
    }

    pub(super) fn apply(self, before: Option<Estimate>) -> Option<Estimate> {
        let first = |value: Option<f64>, variance| {
            value.map(|value| Estimate { mean: one_nan(value), variance })
        };
        match (self, before) {
            (Self::Ewma { value, .. }, None) => first(value, 0.0),
            (Self::Kalman { value, measurement, .. }, None) => first(value, measurement),
            (Self::Ewma { value, alpha }, Some(Estimate { mean, variance })) => {
                let mean = value.map_or(mean, |value| blend(mean, value, alpha));
                Some(Estimate { mean, variance })
            }
            (Self::Kalman { value, process, measurement }, Some(Estimate { mean, variance })) => {
                let variance = variance + process;
                let Some(value) = value else { return Some(Estimate { mean, variance }) };
                let gain = variance / (variance + measurement);
                // This is `(1 - gain) * variance`, without its cancellation as the gain nears 1.
                Some(Estimate { mean: blend(mean, value, gain), variance: gain * measurement })
            }
        }
    }
}

/// The results for a whole partition, in order, in which every count is one.
pub(super) fn from_scratch(filter: &Filter<usize>, rows: &Batch) -> Column {
    let mut estimate = None;
    let next = |row| {
        let step = Step::read(filter, |column| float(rows.columns[column].get(row)));
        estimate = step.map_or(estimate, |step| step.apply(estimate));
        result(step, estimate)
    };
    (0..rows.len()).map(next).collect()
}

/// What a row shows after its step. One with a NULL parameter takes none, and shows nothing.
pub(super) fn result(step: Option<Step>, estimate: Option<Estimate>) -> Datum<'static> {
    step.and(estimate).map_or(Datum::Null, |estimate| estimate.mean.into())
}

pub(super) fn float(argument: Datum<'_>) -> Option<f64> {
    (!argument.is_null()).then(|| argument.float())
}

/// Rounding must not move a steady signal, and a full weight forgets even a NaN.
fn blend(mean: f64, value: f64, weight: f64) -> f64 {
    let is_exact = weight == 1.0 || value == mean;
    one_nan(if is_exact { value } else { (1.0 - weight) * mean + weight * value })
}

/// Processors differ in the bits of the NaN that they produce.
fn one_nan(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}
