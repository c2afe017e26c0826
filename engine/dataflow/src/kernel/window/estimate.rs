//! One step of `ewma` or `kalman`. The planner has checked the parameters' ranges.

use tidewell_plan::Filter;

/// What a filter remembers of the rows so far, once it has met a value.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub(super) mean: f64,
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

/// Rounding must not move a steady signal, and a full weight forgets even a NaN.
fn blend(mean: f64, value: f64, weight: f64) -> f64 {
    let is_exact = weight == 1.0 || value == mean;
    one_nan(if is_exact { value } else { (1.0 - weight) * mean + weight * value })
}

/// Processors differ in the bits of the NaN that they produce.
fn one_nan(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}
