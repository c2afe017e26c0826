//! Window functions over ordered partitions.
//!
//! A change is handled by taking the stretch of its partition around it, evaluating the calls over
//! that stretch with and without the change, and giving the difference. The stretch reaches twice as
//! far as any frame. So a row that can see the change sees its whole frame, and a row whose frame is
//! cut short gets the same value both times. For a rank or a running total the stretch goes on to
//! the partition's end, and a [`Prefix`] stands for the rows before it. A call that reads to the end,
//! such as `ntile`, makes the stretch the whole partition.
//!
//! Stateful filters have a window to themselves, whose changing partitions are each a [`Series`].

mod estimate;
mod evaluate;
mod frames;
mod prefix;
mod series;
#[cfg(test)]
mod tests;

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use differential_dataflow::consolidation::consolidate;
use tidewell_data::packed::{self, Packed};
use tidewell_data::sort::{self, SortKey};
use tidewell_data::{BATCH_ROWS, Batch, Column, Diff, Error, SqlState, interrupt};

pub(crate) use self::frames::Frames;
use self::prefix::Prefix;
use self::series::Series;
use super::multiset::{Multiset, spilled_bytes};
use super::{Kernel, KeyMap, is_sparse};
use crate::errors::Errors;

/// The most rows, counting copies, that are evaluated together.
const MOST_ROWS: Diff = 1 << 28;

pub(crate) struct Window {
    frames: Frames,
    partitions: KeyMap<Partition>,
    dirty: Vec<Packed>,
    /// In place of the partitions, if rows are given once and keep their order.
    arrivals: Batch,
    closed: bool,
}

#[derive(Default)]
struct Partition {
    rows: Multiset,
    prefix: Prefix,
    /// In place of those two, if the calls are filters.
    series: Series,
    changes: Vec<(Packed, Diff)>,
}

impl Window {
    pub(crate) fn new(frames: Frames) -> Self {
        let (partitions, dirty, arrivals) = Default::default();
        Self { frames, partitions, dirty, arrivals, closed: false }
    }

    fn evaluate_arrivals(&mut self, errors: &mut Errors) -> Batch {
        let plan = &self.frames.plan;
        let rows = std::mem::take(&mut self.arrivals);
        let keys: Vec<usize> = (0..plan.keys).collect();
        let order = (plan.keys..)
            .zip(&plan.directions)
            .map(|(column, &direction)| SortKey { column, direction });
        let mut order: Vec<_> = keys.iter().copied().map(SortKey::ascending).chain(order).collect();
        if self.frames.has_filters() {
            // The rest of the order that a view's packed rows have.
            order.extend((order.len()..plan.width).map(SortKey::ascending));
        }
        let sorted = sort::permutation(&rows, &order);
        let partitions =
            sorted.chunk_by(|&a, &b| rows.compare(a as usize, &rows, b as usize, &keys).is_eq());
        let results = partitions.map(|partition| {
            evaluate_copies(&self.frames, rows.gather(partition), &mut Prefix::default(), 1, errors)
        });
        Batch::concat(plan.width + plan.calls.len(), results)
    }
}

impl Kernel for Window {
    fn push(&mut self, _port: usize, batch: Batch, _errors: &mut Errors) {
        let plan = &self.frames.plan;
        if plan.in_arrival_order {
            return self.arrivals.append(batch);
        }
        let (keys, values) = batch.columns.split_at(plan.keys);
        let (mut key, mut value) = (Vec::new(), Vec::new());
        for (row, &diff) in batch.diffs.iter().enumerate() {
            key.clear();
            value.clear();
            packed::pack_row(keys, row, &mut key);
            packed::pack_ordered(values, row, &plan.directions, &mut value);
            super::reserve_keys(&self.partitions, 1);
            let changes = &mut self.partitions.entry_ref(&key[..]).or_default().changes;
            if changes.is_empty() {
                self.dirty.push(Packed::from_slice(&key));
            }
            changes.push((Packed::from_slice(&value), diff));
        }
    }

    fn close(&mut self) {
        self.closed = true;
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        if !self.closed {
            return None;
        }
        if !self.arrivals.is_empty() {
            return Some(self.evaluate_arrivals(errors));
        }
        if self.dirty.is_empty() {
            (self.closed, self.dirty) = (false, Vec::new());
            if is_sparse(self.partitions.len(), self.partitions.capacity()) {
                self.partitions.shrink_to_fit();
            }
            return None;
        }
        let mut output = Batch::default();
        while output.len() < BATCH_ROWS
            && let Some(key) = self.dirty.pop()
        {
            let Some(partition) = self.partitions.get_mut(&key[..]) else { continue };
            partition.settle(&key, &self.frames, &mut output, errors);
            if partition.rows.is_empty() && partition.series.is_empty() {
                self.partitions.remove(&key[..]);
            }
        }
        Some(output)
    }

    fn state_bytes(&self) -> usize {
        let held = self.partitions.iter().map(|(key, partition)| {
            let totals = partition.prefix.totals.iter().flatten().map(|total| total.state_bytes());
            let rows = partition.rows.heap_bytes() + partition.series.heap_bytes();
            spilled_bytes(&key.0) + rows + totals.sum::<usize>()
        });
        self.partitions.allocation_size() + held.sum::<usize>()
    }
}

impl Partition {
    fn settle(&mut self, key: &[u8], frames: &Frames, output: &mut Batch, errors: &mut Errors) {
        let mut changes = std::mem::take(&mut self.changes);
        consolidate(&mut changes);
        if frames.has_filters() {
            return output.append(self.series.settle(&changes, key, &frames.plan, errors));
        }
        let mut changes = &changes[..];
        while let Some((first, _)) = changes.first() {
            interrupt::poll();
            let mut start =
                frames.out_of_reach(first, self.rows.range(Unbounded, Excluded(first)).rev());
            let mut taken = 1;
            if frames.is_cumulative() {
                start = start.map(|row| Packed::from_slice(frames.peers(&row)));
                self.prefix.move_to(start.as_deref().unwrap_or_default(), key, &self.rows, frames);
                taken = changes.len();
            }
            // The changes that fall within the stretch join it, and lengthen it.
            let end = loop {
                if frames.is_cumulative() {
                    break None;
                }
                let last = &changes[taken - 1].0;
                let end = frames.out_of_reach(last, self.rows.range(Excluded(last), Unbounded));
                let within =
                    changes.partition_point(|(row, _)| end.as_ref().is_none_or(|end| row <= end));
                if std::mem::replace(&mut taken, within) == within || end.is_none() {
                    break end;
                }
            };
            let [start, end] = [&start, &end].map(|row| row.as_deref().map_or(Unbounded, Included));
            let mut stretch = |rows: &Multiset, sign| {
                evaluate_copies(
                    frames,
                    unpack(key, rows.range(start, end), frames),
                    &mut self.prefix,
                    sign,
                    errors,
                )
            };
            let mut difference = stretch(&self.rows, -1);
            changes[..taken].iter().for_each(|(row, diff)| self.rows.add(row, *diff));
            let after = stretch(&self.rows, 1);
            if difference.is_empty() {
                difference = after;
            } else {
                difference.append(after);
                let columns: Vec<usize> = (0..difference.width()).collect();
                difference = difference.consolidate(&columns);
            }
            output.append(difference);
            changes = &changes[taken..];
        }
    }
}

fn unpack<'a>(key: &[u8], rows: impl Iterator<Item = (&'a [u8], Diff)>, frames: &Frames) -> Batch {
    let mut columns = vec![Column::default(); frames.plan.width];
    let (keys, values) = columns.split_at_mut(frames.plan.keys);
    let unpack_one = |(row, count)| {
        packed::unpack_row(key, keys);
        packed::unpack_row(row, values);
        count
    };
    let counts = rows.map(unpack_one).collect();
    Batch::new(columns, counts)
}

fn too_many_rows() -> Error {
    let message = format!("a window's partition has over {MOST_ROWS} rows");
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}

/// Gives each copy of each row its results, counted `sign` times.
fn evaluate_copies(
    frames: &Frames,
    mut rows: Batch,
    prefix: &mut Prefix,
    sign: Diff,
    errors: &mut Errors,
) -> Batch {
    if rows.diffs.iter().fold(0, |sum: Diff, &count| sum.saturating_add(count)) > MOST_ROWS {
        errors.fatal = Some(too_many_rows());
        rows = Batch::empty(rows.width());
    }
    if rows.diffs.iter().any(|&count| count != 1) {
        let copies = |(row, &count): (u32, &Diff)| std::iter::repeat_n(row, count.max(0) as usize);
        rows = rows.gather(&(0..).zip(&rows.diffs).flat_map(copies).collect::<Vec<_>>());
        rows.diffs.fill(1);
    }
    let mut faults = Vec::new();
    let results = evaluate::calls(frames, &rows, prefix, &mut faults);
    rows.columns.extend(results.into_iter().map(Arc::new));
    rows.diffs.fill(sign);
    let failed = errors.add_faults(&mut faults, &rows.diffs);
    if failed.is_empty() {
        rows
    } else {
        rows.retain(|_, row| failed.binary_search(&(row as u32)).is_err())
    }
}
