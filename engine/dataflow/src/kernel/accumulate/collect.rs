//! An array of all of a group's values.

use tidewell_data::{Array, Batch, Column, Datum, Error, Result, SqlState, interrupt, packed};
use tidewell_plan::physical;

use super::Function;
use crate::kernel::multiset::Multiset;

/// Of the values in one array.
pub(super) const MOST_BYTES: u64 = 256 << 20;

pub(super) struct Collect {
    plan: physical::Collect,
    arrivals: i64,
    row: Vec<u8>,
}

impl Collect {
    pub(super) fn new(plan: physical::Collect) -> Self {
        Self { plan, arrivals: 0, row: Vec::new() }
    }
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
            if size > MOST_BYTES {
                return Err(Error::new(
                    SqlState::PROGRAM_LIMIT_EXCEEDED,
                    "an aggregate's values exceed 256 MiB",
                ));
            }
            for _ in 0..copies {
                interrupt::poll();
                packed::unpack(value, &mut elements);
            }
        }
        if elements.is_empty() {
            out.push_null();
        } else {
            interrupt::reserve(elements.byte_count() + 8 * elements.len());
            out.push_with(|bytes| Array::list(elements).encode(bytes));
        }
        Ok(())
    }

    fn heap_bytes(values: &Multiset) -> usize {
        values.heap_bytes()
    }
}
