//! Counts and sums, which undo an update by subtracting it.

use tidewell_data::{
    Batch, Column, Datum, Diff, Error, FloatSum, Numeric, NumericSum, Result, SqlState,
};

use super::Function;

pub(super) struct Count;

impl Function for Count {
    type State = Diff;

    fn add(&mut self, count: &mut Diff, _value: Datum<'_>, batch: &Batch, row: usize) {
        *count += batch.diffs[row];
    }

    fn finish(&self, count: &Diff, out: &mut Column) -> Result<()> {
        out.push_word(*count);
        Ok(())
    }
}

/// By the type of its result.
pub(super) enum SumInt {
    Bigint,
    Numeric,
}

impl Function for SumInt {
    type State = (i128, Diff);

    fn add(&mut self, (sum, count): &mut Self::State, value: Datum<'_>, batch: &Batch, row: usize) {
        *sum += i128::from(value.word()) * i128::from(batch.diffs[row]);
        *count += batch.diffs[row];
    }

    fn finish(&self, &(sum, count): &Self::State, out: &mut Column) -> Result<()> {
        let overflow = |_| Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "bigint out of range");
        match self {
            _ if count == 0 => out.push_null(),
            Self::Bigint => out.push_word(sum.try_into().map_err(overflow)?),
            Self::Numeric => out.push_with(|bytes| Numeric::from(sum).encode(bytes)),
        }
        Ok(())
    }
}

pub(super) struct SumNumeric;

impl Function for SumNumeric {
    type State = NumericSum;

    fn add(&mut self, sum: &mut NumericSum, value: Datum<'_>, batch: &Batch, row: usize) {
        sum.add(value.bytes(), batch.diffs[row]);
    }

    fn finish(&self, sum: &NumericSum, out: &mut Column) -> Result<()> {
        match sum.total()? {
            Some(total) => out.push_with(|bytes| total.encode(bytes)),
            None => out.push_null(),
        }
        Ok(())
    }
}

pub(super) struct SumFloat;

impl Function for SumFloat {
    type State = FloatSum;

    fn add(&mut self, sum: &mut FloatSum, value: Datum<'_>, batch: &Batch, row: usize) {
        sum.add(value.float(), batch.diffs[row]);
    }

    fn finish(&self, sum: &FloatSum, out: &mut Column) -> Result<()> {
        out.push(sum.total()?.map_or(Datum::Null, Datum::from));
        Ok(())
    }
}
