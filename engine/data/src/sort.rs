//! Sorts a batch a column at a time: by the first key, then each run of ties by the next.

use std::cmp::Ordering;

use crate::{Batch, Column, Datum};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    let mut entries: Vec<(u64, u32)> = (0..batch.len() as u32).map(|row| (0, row)).collect();
    sort_by_keys(&mut entries, batch, keys);
    entries.into_iter().map(|(_, row)| row).collect()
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

fn sort_by_keys(entries: &mut [(u64, u32)], batch: &Batch, keys: &[SortKey]) {
    let Some((key, later)) = keys.split_first() else { return };
    let compare = |column: &Column, direction: Direction, a: u32, b: u32| {
        direction.compare(column.get(a as usize), column.get(b as usize))
    };
    if entries.len() <= FEW_ROWS {
        entries.sort_by(|a, b| {
            let by = |key: &SortKey| compare(&batch.columns[key.column], key.direction, a.1, b.1);
            keys.iter().map(by).find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        });
        return;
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
