//! Sequences. All the copies of a catalog share a sequence's counter, so no rollback undoes a step.

use std::sync::{Arc, Mutex, PoisonError};

use tidewell_data::{Result, Type};
use tidewell_plan::ArrangementId;

use super::Field;

#[derive(Clone, Debug)]
pub struct Sequence {
    pub(crate) range: SequenceRange,
    /// The table and stored column with which it is dropped.
    pub(crate) owner: Option<(ArrangementId, usize)>,
    counter: Arc<Mutex<Counter>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SequenceRange {
    pub(crate) start: i64,
    pub(crate) increment: i64,
    pub(crate) min: i64,
    pub(crate) max: i64,
    pub(crate) cycle: bool,
}

/// Where a sequence stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// This is the next value.
    Before(i64),
    /// This was the last value.
    After(i64),
}

impl Sequence {
    pub(crate) fn new(range: SequenceRange, owner: Option<(ArrangementId, usize)>) -> Self {
        Self { range, owner, counter: Arc::new(Mutex::new(Counter::Before(range.start))) }
    }

    /// The columns that a read of one gives.
    pub(crate) fn fields() -> Vec<Field> {
        let columns =
            [("last_value", Type::Int8), ("log_cnt", Type::Int8), ("is_called", Type::Bool)];
        columns.into_iter().map(|(name, ty)| Field::new(name, ty)).collect()
    }

    /// [`Self::set`] puts it back.
    pub fn counter(&self) -> Counter {
        *self.counter.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// False after a restart, which gives the sequence a counter of its own until it commits.
    pub fn shares_counter(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.counter, &other.counter)
    }

    /// `name` is for the error.
    pub fn next(&self, name: &str) -> Result<i64> {
        let SequenceRange { increment, min, max, cycle, .. } = self.range;
        let mut counter = self.counter.lock().unwrap_or_else(PoisonError::into_inner);
        let (first, last, end) =
            if increment > 0 { (min, max, "maximum") } else { (max, min, "minimum") };
        let value = match *counter {
            Counter::Before(value) => value,
            Counter::After(value) => match value.checked_add(increment) {
                Some(next) if (min..=max).contains(&next) => next,
                _ if cycle => first,
                _ => fail!(
                    SEQUENCE_GENERATOR_LIMIT_EXCEEDED,
                    "nextval: reached {end} value of sequence \"{name}\" ({last})"
                ),
            },
        };
        *counter = Counter::After(value);
        Ok(value)
    }

    pub fn set(&self, name: &str, counter: Counter) -> Result<()> {
        let (Counter::Before(value) | Counter::After(value)) = counter;
        let SequenceRange { min, max, .. } = self.range;
        if !(min..=max).contains(&value) {
            fail!(
                NUMERIC_VALUE_OUT_OF_RANGE,
                "setval: value {value} is out of bounds for sequence \"{name}\" ({min}..{max})"
            );
        }
        *self.counter.lock().unwrap_or_else(PoisonError::into_inner) = counter;
        Ok(())
    }
}
