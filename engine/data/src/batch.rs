//! Rows in columns, each row with a signed count.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use crate::{Column, Datum, sort};

/// How many copies of a row are added, or removed if negative.
pub type Diff = i64;

/// The size that operators aim for: large enough to spread their overhead, small enough for cache.
pub const BATCH_ROWS: usize = 4096;

/// The rows of tables with no key are numbered from here. Its top byte marks a word as one that
/// [`Batch::part_of`] deals in blocks, since rows that come together tend to share their other keys.
pub const FIRST_ROW_ID: i64 = 0x3D << 56;
const ROW_ID_BLOCK: u64 = 256;

/// Every column is as long as `diffs`. Columns are shared, so projection copies no values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub columns: Vec<Arc<Column>>,
    pub diffs: Vec<Diff>,
}

impl Batch {
    pub fn new(columns: impl IntoIterator<Item = Column>, diffs: Vec<Diff>) -> Self {
        Self { columns: columns.into_iter().map(Arc::new).collect(), diffs }
    }

    pub fn empty(width: usize) -> Self {
        Self::new(vec![Column::default(); width], Vec::new())
    }

    /// One row with no columns: what a constant expression is evaluated over.
    pub fn unit() -> Self {
        Self { columns: Vec::new(), diffs: vec![1] }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.diffs.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.diffs.is_empty()
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let bytes = self.columns.iter().map(|column| column.byte_count());
        (self.width() + 1) * self.len() * size_of::<i64>() + bytes.sum::<usize>()
    }

    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = Datum<'_>> {
        self.columns.iter().map(move |column| column.get(row))
    }

    pub fn project(self, columns: &[usize]) -> Self {
        let columns = columns.iter().map(|&at| Arc::clone(&self.columns[at])).collect();
        Self { columns, diffs: self.diffs }
    }

    pub fn gather(&self, rows: &[u32]) -> Self {
        let diffs = rows.iter().map(|&row| self.diffs[row as usize]).collect();
        Self::new(self.columns.iter().map(|column| column.gather(rows)), diffs)
    }

    /// The rows for which `keep` is true.
    pub fn retain(self, mut keep: impl FnMut(&Self, usize) -> bool) -> Self {
        let rows: Vec<u32> = (0..self.len() as u32).filter(|&r| keep(&self, r as usize)).collect();
        if rows.len() == self.len() { self } else { self.gather(&rows) }
    }

    /// The rows that have no NULL in the given columns.
    pub fn without_nulls(self, columns: &[usize]) -> Self {
        if !columns.iter().any(|&at| self.columns[at].may_have_nulls()) {
            return self;
        }
        self.retain(|batch, row| !columns.iter().any(|&at| batch.columns[at].is_null(row)))
    }

    /// Copies a range of rows of the given columns.
    pub fn slice(&self, rows: Range<usize>, columns: &[usize]) -> Self {
        let cut = |&at: &usize| {
            let column = &self.columns[at];
            if rows.len() == self.len() {
                Arc::clone(column)
            } else {
                Arc::new(column.slice(rows.clone()))
            }
        };
        Self {
            columns: columns.iter().map(cut).collect(),
            diffs: self.diffs[rows.clone()].to_vec(),
        }
    }

    pub fn append(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
            return;
        }
        for (mine, theirs) in self.columns.iter_mut().zip(&other.columns) {
            Arc::make_mut(mine).extend_from(theirs, 0..theirs.len());
        }
        crate::interrupt::reserve_in(&self.diffs, other.diffs.len());
        self.diffs.extend(other.diffs);
    }

    pub fn concat(width: usize, batches: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::empty(width);
        batches.into_iter().for_each(|batch| all.append(batch));
        all
    }

    pub fn negate(mut self) -> Self {
        self.diffs.iter_mut().for_each(|diff| *diff = -*diff);
        self
    }

    /// Compares a row with a row of `other`, by the columns `order` of both.
    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize, order: &[usize]) -> Ordering {
        for &at in order {
            let ordering = self.columns[at].compare(row, &other.columns[at], other_row);
            if ordering.is_ne() {
                return ordering;
            }
        }
        Ordering::Equal
    }

    /// Sorts by `order`, which lists every column, and sums the counts of equal rows.
    pub fn consolidate(self, order: &[usize]) -> Self {
        let mut worst = sort::worst_step(&self, order);
        let mut sorted = self;
        if worst.is_gt() {
            sorted = sort::ascending(sorted, order);
            worst = sort::worst_step(&sorted, order);
        }
        if worst.is_lt() && !sorted.diffs.contains(&0) {
            return sorted;
        }
        let (mut rows, mut diffs) = (Vec::new(), Vec::with_capacity(sorted.len()));
        let mut sum: Diff = 0;
        for row in 0..sorted.len() {
            sum = sum.saturating_add(sorted.diffs[row]);
            let last =
                row + 1 == sorted.len() || sorted.compare(row, &sorted, row + 1, order).is_ne();
            if last && sum != 0 {
                rows.push(row as u32);
                diffs.push(std::mem::take(&mut sum));
            }
        }
        Self::new(sorted.columns.iter().map(|column| column.gather(&rows)), diffs)
    }

    /// Deals the rows to `parts` batches by a hash of the columns `key`. Equal keys always meet in
    /// the same part, whatever the batch or the process.
    pub fn partition(self, key: &[usize], parts: usize) -> Vec<Self> {
        if parts == 1 {
            return vec![self];
        }
        let homes: Vec<u32> = match key.first().and_then(|&at| self.columns[at].dense_words()) {
            Some(words) if key.len() == 1 => {
                let home = |&word| Self::part_of([Datum::Word(word)].into_iter(), parts) as u32;
                words.iter().map(home).collect()
            }
            _ => {
                let home =
                    |row| Self::part_of(key.iter().map(|&at| self.columns[at].get(row)), parts);
                (0..self.len()).map(|row| home(row) as u32).collect()
            }
        };
        let first = homes.first().copied().unwrap_or(0);
        if homes.iter().fold(0, |others, home| others | (home ^ first)) == 0 {
            let mut batches = vec![Self::empty(self.width()); parts];
            batches[first as usize] = self;
            return batches;
        }
        let mut rows = vec![Vec::with_capacity(self.len() / parts + self.len() / 16); parts];
        (0..).zip(homes).for_each(|(row, home)| rows[home as usize].push(row));
        rows.iter().map(|rows| self.gather(rows)).collect()
    }

    /// The part to which [`Self::partition`] deals a key.
    ///
    /// It depends on the values alone, so whoever arranges, exchanges or seeks rows agrees on it with
    /// no word of where a column came from. That is why a row id is known by its top byte. Any other
    /// word with that byte is dealt in blocks too, and a row id without it is dealt singly: either
    /// changes the balance, and never a result. Parts are not stored.
    #[inline]
    pub fn part_of<'a>(key: impl Iterator<Item = Datum<'a>>, parts: usize) -> usize {
        let mix = |hash: u64, word: u64| {
            let wide = u128::from(hash ^ word) * 0x9E37_79B9_7F4A_7C15;
            (wide as u64 ^ (wide >> 64) as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93)
        };
        let hash = key.fold(0, |hash, datum| match datum {
            Datum::Word(id) if id >> 56 == FIRST_ROW_ID >> 56 => {
                mix(hash, id as u64 / ROW_ID_BLOCK)
            }
            Datum::Word(word) => mix(hash, word as u64),
            Datum::Bytes(bytes) => bytes.chunks(8).map(sort::prefix).fold(hash, mix),
            Datum::Null => hash,
        });
        (((hash >> 32) * parts as u64) >> 32) as usize
    }
}
