//! Finds where in a run a key may be, by arithmetic on the key.
//!
//! Bisecting a long run misses the cache at most of its steps. The directory cuts the range of the
//! leading column into equal parts, so evenly spread keys leave a few rows to bisect, and others
//! leave no more than the whole run. Most runs lack the key, which a few bits in each part mostly tell.

use std::hint::black_box;
use std::ops::Range;

use tidewell_data::sort::abbreviate;
use tidewell_data::{Column, Datum};

use super::{Snapshot, gallop};

/// How many keys to give [`Snapshot::prefetch`] at once.
pub(crate) const PREFETCHED_KEYS: usize = 64;

/// The rows in an average part: between this and twice as many.
const PART_ROWS: usize = 4;

#[derive(Clone)]
pub(super) struct Directory {
    least: u64,
    shift: u32,
    /// One more than there are, to tell where the last ends.
    parts: Box<[Part]>,
}

#[derive(Clone, Copy)]
struct Part {
    start: u32,
    /// The [`mark`] of each of its keys.
    marks: u32,
}

impl Snapshot {
    /// Reads the memory that seeks will need, given the first parts of their keys. One seek waits
    /// for each cache miss in turn, while here they all overlap.
    pub(crate) fn prefetch<'a>(&self, keys: impl Iterator<Item = Datum<'a>> + Clone) {
        if keys.clone().nth(1).is_none() {
            return;
        }
        let keys: Vec<_> = keys.map(|key| (key, self.shard_of(key))).collect();
        let (mut rows, entries) = (Vec::new(), self.entries());
        for run in &self.runs {
            let Some(directory) = &run.directory else { continue };
            rows.clear();
            for &(key, _) in keys.iter().filter(|(_, shard)| *shard == run.shard) {
                let around = directory.around(key);
                if !around.is_empty() {
                    rows.extend([around.start, around.end - 1]);
                }
            }
            let touch = |words: &[i64]| {
                black_box(rows.iter().filter_map(|&row| words.get(row)).fold(0, |a, b| a ^ b));
            };
            let mut columns =
                self.layout.order().iter().filter_map(|&at| run.columns[at].dense_words());
            columns.by_ref().take(1).for_each(touch);
            // Only a run with much of its shard is likely to have the key.
            if 2 * run.len() * self.shards > entries {
                columns.take(2).for_each(touch);
            }
        }
    }
}

impl Directory {
    /// `keys` ascend. A few need no directory.
    pub(super) fn new(keys: &Column) -> Option<Self> {
        let rows = u32::try_from(keys.len()).ok()?;
        let values = gallop(0..keys.len(), |row| !keys.is_null(row));
        if values < 8 * PART_ROWS {
            return None;
        }
        let least = abbreviate(keys.get(0));
        let span = abbreviate(keys.get(values - 1)) - least;
        let shift = (span.checked_ilog2()? + 1).saturating_sub((values / PART_ROWS).ilog2());
        let parts = vec![Part { start: rows, marks: 0 }; (span >> shift) as usize + 2].into();
        let mut directory = Self { least, shift, parts };
        let mut note = |row: usize, key| {
            let key = abbreviate(key);
            let part = &mut directory.parts[directory.part(key)];
            *part = Part { start: row as u32, marks: part.marks | mark(key) };
        };
        if values < keys.len() {
            note(values, Datum::Null);
        }
        match keys.dense_words() {
            Some(words) => (0..values).rev().for_each(|row| note(row, Datum::Word(words[row]))),
            None => (0..values).rev().for_each(|row| note(row, keys.get(row))),
        }
        // An empty part starts where the next one does.
        directory.parts.iter_mut().rfold(rows, |next, part| {
            part.start = next.min(part.start);
            part.start
        });
        Some(directory)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.parts[..])
    }

    /// Rows that include all with this key.
    #[inline]
    pub(super) fn around(&self, key: Datum<'_>) -> Range<usize> {
        let key = abbreviate(key);
        let at = self.part(key);
        let (part, next) = (self.parts[at], self.parts[at + 1]);
        let end = if part.marks & mark(key) == 0 { part.start } else { next.start };
        part.start as usize..end as usize
    }

    /// NULLs, and keys beyond the greatest, belong to the last part.
    #[inline]
    fn part(&self, key: u64) -> usize {
        let part = key.saturating_sub(self.least) >> self.shift;
        part.min(self.parts.len() as u64 - 2) as usize
    }
}

/// One bit, chosen by a hash of an abbreviated key.
#[inline]
fn mark(key: u64) -> u32 {
    1 << (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 59)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_within_its_rows() {
        let words = |word: fn(i64) -> i64| (-100..100).map(word).map(Datum::Word).collect();
        let texts: Vec<_> = (0..200).map(|n| format!("key {:07}", n * n * n)).collect();
        let columns: [Vec<Datum<'_>>; 5] = [
            words(|n| n),
            words(|n| n / 70),
            words(|n| n.pow(9)),
            words(|n| n.saturating_mul(i64::MAX / 50)),
            texts.iter().map(|text| text.as_str().into()).collect(),
        ];
        for keys in columns {
            for nulls in [0, 3] {
                let keys: Column = keys.iter().copied().chain(vec![Datum::Null; nulls]).collect();
                let directory = Directory::new(&keys).unwrap();
                for (row, key) in keys.iter().enumerate() {
                    assert!(directory.around(key).contains(&row), "{key:?} in {keys:?}");
                }
            }
        }
    }
}
