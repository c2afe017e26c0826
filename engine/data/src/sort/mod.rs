//! Sorts a batch a column at a time: by the first key, then each run of ties by the next.
//! Leading keys that hold only words are sorted together, as one number.

mod packing;
mod radix;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Batch, Column, Datum, interrupt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    pub const ASCENDING: Self = Self { descending: false, nulls_first: false };
    pub const DESCENDING: Self = Self { descending: true, nulls_first: true };

    pub fn compare(self, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        let reverse =
            if left.is_null() || right.is_null() { self.nulls_first } else { self.descending };
        if reverse { right.cmp(&left) } else { left.cmp(&right) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortKey<C = usize> {
    pub column: C,
    pub direction: Direction,
}

impl<C> SortKey<C> {
    pub fn ascending(column: C) -> Self {
        Self { column, direction: Direction::ASCENDING }
    }
}

/// The batch's row numbers in sorted order. Rows that tie keep their order.
pub fn permutation(batch: &Batch, keys: &[SortKey]) -> Vec<u32> {
    interrupt::reserve(batch.len() * SCRATCH_BYTES);
    let ranked = (batch.len() > FEW_ROWS).then(|| packing::rank(batch, keys)).flatten();
    let Some(packing::Ranked { numbers, row_bits, settled }) = ranked else {
        let mut entries: Vec<(u64, u32)> = (0..batch.len() as u32).map(|row| (0, row)).collect();
        sort_by_keys(&mut entries, batch, keys);
        return entries.into_iter().map(|(_, row)| row).collect();
    };
    let row = |number: &u64| (number & packing::low_bits(row_bits)) as u32;
    if settled == keys.len() {
        return numbers.iter().map(row).collect();
    }
    let (mut rows, mut entries) = (Vec::with_capacity(numbers.len()), Vec::new());
    for tied in numbers.chunk_by(|a, b| a >> row_bits == b >> row_bits) {
        if let [only] = tied {
            rows.push(row(only));
            continue;
        }
        entries.extend(tied.iter().map(|number| (0, row(number))));
        sort_by_keys(&mut entries, batch, &keys[settled..]);
        rows.extend(entries.drain(..).map(|(_, row)| row));
    }
    rows
}

/// The rows in ascending order of the columns `order`. Rows that tie come in any order.
pub(crate) fn ascending(batch: Batch, order: &[usize]) -> Batch {
    interrupt::reserve(batch.len() * SCRATCH_BYTES);
    let packed =
        if batch.len() > FEW_ROWS { packing::sort_whole(batch, order) } else { Err(batch) };
    packed.unwrap_or_else(|batch| {
        let keys: Vec<_> = order.iter().copied().map(SortKey::ascending).collect();
        batch.gather(&permutation(&batch, &keys))
    })
}

/// The greatest outcome of comparing a row with the next by the columns `order`: `Less` if the rows
/// ascend strictly, `Equal` if they ascend with ties, and else `Greater`.
pub fn worst_step(batch: &Batch, order: &[usize]) -> Ordering {
    const STRIDE: usize = 256;
    let (mut worst, mut steps) = (Ordering::Less, [0_i8; STRIDE]);
    for start in (1..batch.len()).step_by(STRIDE) {
        let steps = &mut steps[..STRIDE.min(batch.len() - start)];
        steps.fill(0);
        let mut greatest = 0;
        for column in order.iter().map(|&at| &*batch.columns[at]) {
            if let Some(words) = column.dense_words() {
                // Ties come at random, so this loop must have no branch.
                for (step, pair) in steps.iter_mut().zip(words[start - 1..].windows(2)) {
                    *step |= pair[0].cmp(&pair[1]) as i8 & -i8::from(*step == 0);
                }
            } else {
                for (row, step) in (start..).zip(&mut *steps).filter(|(_, step)| **step == 0) {
                    *step = column.get(row - 1).cmp(&column.get(row)) as i8;
                }
            }
            greatest = steps.iter().fold(-1, |greatest, &step| step.max(greatest));
            if greatest != 0 {
                break;
            }
        }
        worst = worst.max(greatest.cmp(&0));
        if worst.is_gt() {
            break;
        }
    }
    worst
}

/// A number that never orders two values against their stored order.
#[inline]
pub fn abbreviate(datum: Datum<'_>) -> u64 {
    match datum {
        Datum::Word(word) => word as u64 ^ (1 << 63),
        Datum::Bytes(bytes) => prefix(bytes),
        Datum::Null => u64::MAX,
    }
}

/// The first eight bytes as a big-endian number, padded with zeros.
#[inline]
pub fn prefix(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(first) => u64::from_be_bytes(*first),
        None => bytes.iter().zip((0..8).rev()).fold(0, |n, (&b, at)| n | u64::from(b) << (8 * at)),
    }
}

/// Below this many rows, comparing whole rows beats a pass for each column.
const FEW_ROWS: usize = 8;

/// What sorting takes for each row.
const SCRATCH_BYTES: usize = 16;

fn sort_by_keys(entries: &mut [(u64, u32)], batch: &Batch, keys: &[SortKey]) {
    let Some((key, later)) = keys.split_first() else { return };
    let compare = |column: &Column, direction: Direction, a: u32, b: u32| {
        interrupt::poll();
        direction.compare(column.get(a as usize), column.get(b as usize))
    };
    if entries.len() <= FEW_ROWS {
        return entries.sort_by(|a, b| compare_rows(batch, keys, a.1, b.1));
    }
    let column = &*batch.columns[key.column];
    let flip = if key.direction.descending { u64::MAX } else { 0 };
    for (abbreviation, row) in entries.iter_mut() {
        *abbreviation = match column.get(*row as usize) {
            Datum::Null if key.direction.nulls_first => 0,
            Datum::Null => u64::MAX,
            datum => abbreviate(datum) ^ flip,
        };
    }
    entries.sort_unstable_by_key(|&(abbreviation, row)| (abbreviation as u128) << 32 | row as u128);
    for tied in entries.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
        if column.dense_words().is_some() {
            sort_by_keys(tied, batch, later);
            continue;
        }
        tied.sort_by(|a, b| compare(column, key.direction, a.1, b.1));
        for equal in tied.chunk_by_mut(|a, b| compare(column, key.direction, a.1, b.1).is_eq()) {
            sort_by_keys(equal, batch, later);
        }
    }
}

#[inline]
fn compare_rows(batch: &Batch, keys: &[SortKey], a: u32, b: u32) -> Ordering {
    let by = |key: &SortKey| {
        let column = &batch.columns[key.column];
        key.direction.compare(column.get(a as usize), column.get(b as usize))
    };
    keys.iter().map(by).find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}
