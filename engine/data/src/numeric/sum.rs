//! An exact sum of `numeric` values, in which a retraction undoes an insertion.

use smallvec::SmallVec;

use super::{Decimal, Integer, Numeric};
use crate::{Diff, Result};

/// Keeps a subtotal for each scale, so that the total has the greatest scale still present.
#[derive(Clone, Debug, Default)]
pub struct NumericSum {
    census: Census,
    subtotals: SmallVec<[Subtotal; 2]>,
}

#[derive(Clone, Debug)]
struct Subtotal {
    count: Diff,
    sum: Decimal,
}

impl NumericSum {
    /// Adds `diff` copies of a value.
    #[inline]
    pub fn add(&mut self, value: &Numeric, diff: Diff) {
        self.census.values += diff;
        match value {
            Numeric::Finite(decimal) => self.add_finite(decimal, diff),
            Numeric::NegativeInfinity => self.census.negative_infinities += diff,
            Numeric::Infinity => self.census.infinities += diff,
            Numeric::NaN => self.census.nans += diff,
        }
    }

    /// Whether everything that was added has been taken back.
    pub fn is_empty(&self) -> bool {
        let Census { values, nans, infinities, negative_infinities } = self.census;
        self.subtotals.is_empty() && [values, nans, infinities, negative_infinities] == [0; 4]
    }

    /// `None` if it holds no values.
    pub fn total(&self) -> Result<Option<Numeric>> {
        if self.census.values == 0 {
            return Ok(None);
        }
        Ok(Some(match self.census.non_finite_total() {
            Some(f64::INFINITY) => Numeric::Infinity,
            Some(f64::NEG_INFINITY) => Numeric::NegativeInfinity,
            Some(_) => Numeric::NaN,
            None => Numeric::checked(
                self.subtotals.iter().fold(Decimal::default(), |total, part| &total + &part.sum),
            )?,
        }))
    }

    #[inline]
    fn add_finite(&mut self, Decimal { units, scale }: &Decimal, diff: Diff) {
        let found = self.subtotals.iter().position(|part| part.sum.scale == *scale);
        let at = found.unwrap_or_else(|| {
            let sum = Decimal { units: Integer::ZERO, scale: *scale };
            self.subtotals.push(Subtotal { count: 0, sum });
            self.subtotals.len() - 1
        });
        let part = &mut self.subtotals[at];
        part.count += diff;
        part.sum.units = &part.sum.units + &(units * &Integer::new(diff.into()));
        if part.count == 0 && part.sum.units.is_zero() {
            self.subtotals.swap_remove(at);
        }
    }
}

/// How many values a sum holds, and how many of them are not finite.
#[derive(Clone, Debug, Default)]
pub(crate) struct Census {
    pub(crate) values: Diff,
    pub(crate) nans: Diff,
    pub(crate) infinities: Diff,
    pub(crate) negative_infinities: Diff,
}

impl Census {
    pub(crate) fn non_finite_total(&self) -> Option<f64> {
        match (self.nans, self.infinities, self.negative_infinities) {
            (0, 0, 0) => None,
            (0, _, 0) => Some(f64::INFINITY),
            (0, 0, _) => Some(f64::NEG_INFINITY),
            _ => Some(f64::NAN),
        }
    }
}
