//! The state of one aggregate, for all the groups of a `Reduce`. Every update can be undone.

use std::sync::Arc;

use tidewell_data::packed::{self, Packed};
use tidewell_data::sort::SortKey;
use tidewell_data::{
    Array, Batch, Column, Datum, Diff, Error, FloatSum, Numeric, NumericSum, Result, SqlState,
};
use tidewell_plan::physical::{self, Accumulate, Aggregation};

use super::multiset::Multiset;
use super::{Retractions, is_sparse};

/// Groups are numbered densely from zero.
pub(super) trait Accumulators {
    fn resize(&mut self, groups: usize);

    /// Adds each row of `batch` to the group at the same position of `groups`.
    fn update(&mut self, groups: &[u32], batch: &Batch);

    /// Adds one row of `batch` to the first group.
    fn update_one(&mut self, batch: &Batch, row: usize) {
        self.update(&[0], &batch.gather(&[row as u32]));
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()>;

    /// Removes a group, and gives the last one its number.
    fn swap_remove(&mut self, group: u32);
}

pub(super) fn for_aggregate(of: &Aggregation, retractions: Retractions) -> Box<dyn Accumulators> {
    fn boxed<F: Function + 'static>(function: F, value: usize) -> Box<dyn Accumulators> {
        Box::new(Groups { function, value, states: Vec::new() })
    }
    let value = if of.distinct.is_some() { 0 } else { of.value };
    let plain = match of.function {
        Accumulate::Count => boxed(Count, value),
        Accumulate::SumInt => boxed(SumInt::Bigint, value),
        Accumulate::SumWideInt => boxed(SumInt::Numeric, value),
        Accumulate::SumNumeric => boxed(SumNumeric, value),
        Accumulate::SumFloat => boxed(SumFloat, value),
        Accumulate::FirstBy(_)
        | Accumulate::BitOr
        | Accumulate::BitAnd
        | Accumulate::SetUnion(_)
        | Accumulate::SetIntersect(_)
        | Accumulate::Sketch => unreachable!("no plan has it"),
        Accumulate::Collect(ref plan) => {
            boxed(Collect { plan: plan.clone(), arrivals: 0, row: Vec::new() }, value)
        }
        Accumulate::First(by) => {
            boxed(First { by, separate: by.column != value, retractions, row: Vec::new() }, value)
        }
    };
    match of.distinct {
        Some(key) => Box::new(Distinct { key, value: of.value, seen: Vec::new(), inner: plain }),
        None => plain,
    }
}

trait Function {
    type State: Default;

    /// `value` is not NULL.
    fn add(&mut self, state: &mut Self::State, value: Datum<'_>, batch: &Batch, row: usize);

    fn finish(&self, state: &Self::State, out: &mut Column) -> Result<()>;
}

struct Groups<F: Function> {
    function: F,
    value: usize,
    states: Vec<F::State>,
}

impl<F: Function> Accumulators for Groups<F> {
    fn resize(&mut self, groups: usize) {
        resize(&mut self.states, groups);
    }

    fn update(&mut self, groups: &[u32], batch: &Batch) {
        let values = &*batch.columns[self.value];
        for (row, &group) in groups.iter().enumerate() {
            if !values.is_null(row) {
                self.function.add(&mut self.states[group as usize], values.get(row), batch, row);
            }
        }
    }

    fn update_one(&mut self, batch: &Batch, row: usize) {
        let value = batch.columns[self.value].get(row);
        if !value.is_null() {
            self.function.add(&mut self.states[0], value, batch, row);
        }
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()> {
        self.function.finish(&self.states[group as usize], out)
    }

    fn swap_remove(&mut self, group: u32) {
        self.states.swap_remove(group as usize);
    }
}

fn resize<T: Default>(states: &mut Vec<T>, groups: usize) {
    states.resize_with(groups, T::default);
    if is_sparse(groups, states.capacity()) {
        states.shrink_to_fit();
    }
}

struct Count;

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
enum SumInt {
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

struct SumNumeric;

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

struct SumFloat;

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

/// `min` and `max`. All the values are kept in order, so a delete never rescans the group.
struct First {
    by: SortKey,
    /// Whether the value is stored after its sort key, or is that key.
    separate: bool,
    retractions: Retractions,
    row: Vec<u8>,
}

impl Function for First {
    type State = Multiset;

    fn add(&mut self, values: &mut Multiset, value: Datum<'_>, batch: &Batch, row: usize) {
        self.row.clear();
        packed::pack_directed(
            batch.columns[self.by.column].get(row),
            self.by.direction,
            &mut self.row,
        );
        if self.separate {
            packed::pack(value, &mut self.row);
        }
        if self.retractions == Retractions::Never {
            if values.first().is_some_and(|(best, _)| *best <= self.row[..]) {
                return;
            }
            *values = Multiset::default();
        }
        values.add(&self.row, batch.diffs[row]);
    }

    fn finish(&self, values: &Multiset, out: &mut Column) -> Result<()> {
        match values.first() {
            Some((best, _)) => drop(packed::unpack(packed::skip(best, self.separate.into()), out)),
            None => out.push_null(),
        }
        Ok(())
    }
}

struct Collect {
    plan: physical::Collect,
    arrivals: i64,
    row: Vec<u8>,
}

impl Collect {
    const MOST_BYTES: u64 = 256 << 20;
}

impl Function for Collect {
    type State = Multiset;

    fn add(&mut self, values: &mut Multiset, value: Datum<'_>, batch: &Batch, row: usize) {
        self.row.clear();
        for key in &self.plan.order {
            packed::pack_directed(batch.columns[key.column].get(row), key.direction, &mut self.row);
        }
        if self.plan.in_arrival_order {
            self.arrivals += 1;
            packed::pack(Datum::Word(self.arrivals), &mut self.row);
        }
        packed::pack(value, &mut self.row);
        values.add(&self.row, batch.diffs[row]);
    }

    fn finish(&self, values: &Multiset, out: &mut Column) -> Result<()> {
        let (mut elements, mut size, mut last_key) = (Column::default(), 0u64, None);
        for (row, count) in values.iter() {
            let value =
                packed::skip(row, self.plan.order.len() + usize::from(self.plan.in_arrival_order));
            let key = Some(&row[..row.len() - value.len()]);
            let copies =
                if self.plan.distinct { u64::from(key != last_key) } else { count.unsigned_abs() };
            last_key = key;
            size = size.saturating_add(copies.saturating_mul(value.len() as u64));
            if size > Self::MOST_BYTES {
                return Err(Error::new(
                    SqlState::PROGRAM_LIMIT_EXCEEDED,
                    "an aggregate's values exceed 256 MiB",
                ));
            }
            for _ in 0..copies {
                packed::unpack(value, &mut elements);
            }
        }
        if elements.is_empty() {
            out.push_null();
        } else {
            out.push_with(|bytes| Array::list(elements).encode(bytes));
        }
        Ok(())
    }
}

/// Passes one value for each key to the aggregate inside: the least spelling.
struct Distinct {
    key: usize,
    value: usize,
    seen: Vec<Multiset>,
    inner: Box<dyn Accumulators>,
}

impl Accumulators for Distinct {
    fn resize(&mut self, groups: usize) {
        resize(&mut self.seen, groups);
        self.inner.resize(groups);
    }

    fn update(&mut self, groups: &[u32], batch: &Batch) {
        let (mut changed, mut values, mut diffs) = (Vec::new(), Column::default(), Vec::new());
        let separate = self.key != self.value;
        let mut entry = Vec::new();
        for (row, &group) in groups.iter().enumerate() {
            if batch.columns[self.value].is_null(row) {
                continue;
            }
            entry.clear();
            packed::pack(batch.columns[self.key].get(row), &mut entry);
            let key_len = entry.len();
            if separate {
                packed::pack(batch.columns[self.value].get(row), &mut entry);
            }
            let least = |seen: &Multiset| {
                let found = seen.first_from(&entry[..key_len]).map(|(found, _)| found);
                found.filter(|found| found.starts_with(&entry[..key_len])).map(Packed::from_slice)
            };
            let seen = &mut self.seen[group as usize];
            let before = least(seen);
            seen.add(&entry, batch.diffs[row]);
            let after = least(seen);
            if before != after {
                for (found, diff) in before.iter().zip([-1]).chain(after.iter().zip([1])) {
                    packed::unpack(packed::skip(found, separate.into()), &mut values);
                    changed.push(group);
                    diffs.push(diff);
                }
            }
        }
        self.inner.update(&changed, &Batch { columns: vec![Arc::new(values)], diffs });
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()> {
        self.inner.finish(group, out)
    }

    fn swap_remove(&mut self, group: u32) {
        self.seen.swap_remove(group as usize);
        self.inner.swap_remove(group);
    }
}
