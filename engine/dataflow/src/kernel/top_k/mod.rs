//! The first rows of each group. A change costs the rows that cross a boundary, whatever the limit.

mod group;

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Column, packed};
use tidewell_plan::physical;

use self::group::{Cut, Group};
use super::table::{self, Groups};
use super::{Kernel, Retractions, RowRange, is_sparse};
use crate::errors::Errors;

pub(crate) struct TopK {
    plan: Arc<physical::TopK>,
    cut: Cut,
    /// Without any, a row that has lost is dropped.
    retractions: Retractions,
    keys: Groups,
    groups: Vec<Group>,
    /// The groups whose output the open time may change.
    touched: Vec<u32>,
    emptied: Vec<u32>,
    closed: bool,
}

impl TopK {
    pub(crate) fn new(
        plan: Arc<physical::TopK>,
        range: RowRange,
        retractions: Retractions,
    ) -> Self {
        let (keys, cut) = (Groups::new(plan.keys), Cut { range, peers: plan.peers });
        let (groups, touched, emptied) = Default::default();
        Self { plan, cut, retractions, keys, groups, touched, emptied, closed: false }
    }

    /// The rows that are not beaten by those it has. There must be no retractions.
    pub(crate) fn contenders(&self, batch: Batch) -> Batch {
        let (groups, mut value) = (self.keys.find(&batch.columns, batch.len()), Vec::new());
        batch.retain(|batch, row| {
            groups[row].is_none_or(|group| {
                pack(&self.plan, batch, row, &mut value);
                !self.groups[group as usize].beats(&value, self.cut)
            })
        })
    }

    fn remove_emptied(&mut self) {
        let mut emptied = std::mem::take(&mut self.emptied);
        if emptied.is_empty() {
            return;
        }
        emptied.sort_unstable();
        for &group in emptied.iter().rev() {
            self.keys.swap_remove(group);
            self.groups.swap_remove(group as usize);
        }
        self.keys.tidy();
        if is_sparse(self.groups.len(), self.groups.capacity()) {
            self.groups.shrink_to_fit();
        }
    }
}

impl Kernel for TopK {
    fn push(&mut self, _port: usize, batch: Batch, _errors: &mut Errors) {
        let (numbers, mut value) = (self.keys.number(&batch.columns, batch.len()), Vec::new());
        let new = self.keys.len() - self.groups.len();
        table::reserve(&mut self.groups, new);
        self.groups.resize_with(self.keys.len(), Group::default);
        for (row, (&number, &diff)) in numbers.iter().zip(&batch.diffs).enumerate() {
            pack(&self.plan, &batch, row, &mut value);
            let group = &mut self.groups[number as usize];
            let was_touched = group.is_touched();
            match self.retractions {
                Retractions::Possible => group.update(&value, diff, self.cut),
                Retractions::Never => group.compete(&value, diff, self.cut),
            }
            if group.is_touched() && !was_touched {
                self.touched.push(number);
            }
        }
    }

    fn close(&mut self) {
        self.closed = true;
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Batch> {
        if !self.closed {
            return None;
        }
        if self.touched.is_empty() {
            (self.closed, self.touched) = (false, Vec::new());
            self.remove_emptied();
            return None;
        }
        let mut values = vec![Column::default(); self.plan.width - self.plan.keys];
        let (mut numbers, mut diffs) = (Vec::new(), Vec::new());
        while diffs.len() < BATCH_ROWS
            && let Some(number) = self.touched.pop()
        {
            let group = &mut self.groups[number as usize];
            for (value, diff) in group.settle(self.cut) {
                packed::unpack_row(&value, &mut values);
                numbers.push(number);
                diffs.push(diff);
            }
            self.emptied.extend(group.is_empty().then_some(number));
        }
        let mut columns = self.keys.columns(&numbers);
        columns.extend(values.into_iter().map(Arc::new));
        Some(Batch { columns, diffs })
    }

    fn state_bytes(&self) -> usize {
        let held: usize = self.groups.iter().map(Group::heap_bytes).sum();
        self.keys.bytes() + self.groups.capacity() * size_of::<Group>() + held
    }
}

#[inline]
fn pack(plan: &physical::TopK, batch: &Batch, row: usize, value: &mut Vec<u8>) {
    value.clear();
    packed::pack_ordered(&batch.columns[plan.keys..], row, &plan.directions, value);
}
