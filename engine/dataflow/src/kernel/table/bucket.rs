//! The rows of one key. They lie side by side, each followed by its count if the table has counts.
//!
//! A small bucket is a block of the arena, in which a retraction cancels its row at once. A large one
//! is a vector of its own, which is consolidated when a quarter of it may cancel, or its rows repeat.

use tidewell_data::{Diff, interrupt};

use super::codec::Codec;
use super::same;

#[derive(Clone, Copy)]
pub(super) enum Header {
    /// `owes` if a retraction waits for the row that it takes back.
    Small {
        len: usize,
        capacity: usize,
        owes: bool,
    },
    Large(usize),
}

#[derive(Default)]
pub(super) struct Large {
    pub(super) units: Vec<u32>,
    /// Rows that may cancel others.
    pub(super) doubtful: usize,
    pub(super) owes: bool,
    /// Its length when it was last looked at for repeats.
    pub(super) checked: usize,
}

impl Large {
    /// Whether most of its latest rows are copies. It looks only each time that it has doubled.
    #[inline]
    pub(super) fn has_begun_to_repeat(&mut self, stride: usize, width: usize) -> bool {
        const LATEST_ROWS: usize = 4096;
        if self.units.len() < 2 * self.checked {
            return false;
        }
        self.checked = self.units.len();
        let latest = self.units.rchunks_exact(stride).take(LATEST_ROWS).map(|row| &row[..width]);
        let count = latest.len();
        4 * latest.collect::<foldhash::HashSet<_>>().len() <= 3 * count
    }

    pub(super) fn consolidate(&mut self, stride: usize, codec: &mut Codec) {
        let width = codec.width();
        interrupt::reserve(self.units.len() * size_of::<u32>() + self.units.len() / stride * 24);
        let mut rows: Vec<_> =
            self.units.chunks_exact(stride).map(|it| it.split_at(width)).collect();
        rows.sort_by_key(|&(value, _)| value);
        let (mut units, mut owes) = (Vec::new(), false);
        for equal in rows.chunk_by(|a, b| same(a.0, b.0)) {
            let (value, sum) =
                (equal[0].0, equal.iter().map(|it| count(it.1)).fold(0, Diff::saturating_add));
            (usize::from(sum != 0)..equal.len()).for_each(|_| codec.release(value));
            if sum != 0 {
                let end = units.len();
                units.resize(end + stride, 0);
                write(&mut units[end..], value, sum);
                owes |= sum < 0;
            }
        }
        units.shrink_to_fit();
        *self = Self { checked: units.len(), units, doubtful: 0, owes };
    }
}

impl From<u32> for Header {
    #[inline]
    fn from(unit: u32) -> Self {
        let unit = unit as usize;
        match unit & 1 {
            0 => Self::Small { owes: unit & 2 != 0, len: unit >> 8 & 0xFF, capacity: unit >> 16 },
            _ => Self::Large(unit >> 1),
        }
    }
}

impl From<Header> for u32 {
    #[inline]
    fn from(header: Header) -> Self {
        (match header {
            Header::Small { len, capacity, owes } => {
                capacity << 16 | len << 8 | usize::from(owes) << 1
            }
            Header::Large(at) => at << 1 | 1,
        }) as Self
    }
}

/// Sums `diff` with the rows equal to `value`, and leaves in it what must still be stored. Rows that
/// come to nothing go. Returns how many stay, and whether any of them is negative.
#[inline]
pub(super) fn cancel(
    rows: &mut [u32],
    stride: usize,
    value: &[u32],
    diff: &mut Diff,
    codec: &mut Codec,
) -> (usize, bool) {
    let (mut at, mut end, mut len, mut owes) = (0, rows.len(), 0, false);
    while at < end {
        let row = &mut rows[at..at + stride];
        let mut own = count(&row[value.len()..]);
        if *diff != 0 && same(row, value) {
            let sum = own.saturating_add(*diff);
            if sum == 0 || sum < 0 && own > 0 {
                // Another copy of the row may take the rest.
                *diff = sum;
                codec.release(value);
                end -= stride;
                rows.copy_within(end..end + stride, at);
                continue;
            }
            write(row, value, sum);
            (own, *diff) = (sum, 0);
        }
        (at, len, owes) = (at + stride, len + 1, owes | (own < 0));
    }
    (len, owes)
}

#[inline]
pub(super) fn count(units: &[u32]) -> Diff {
    match *units {
        [low, high] => Diff::from(high) << 32 | Diff::from(low),
        [only] => (only as i32).into(),
        _ => 1,
    }
}

#[inline]
pub(super) fn write(row: &mut [u32], value: &[u32], count: Diff) {
    let (cells, counts) = row.split_at_mut(value.len());
    match (cells, value) {
        ([], []) => {}
        ([cell], &[unit]) => *cell = unit,
        ([first, second], &[a, b]) => (*first, *second) = (a, b),
        (cells, _) => cells.copy_from_slice(value),
    }
    match counts {
        [only] => *only = count as u32,
        [low, high] => (*low, *high) = (count as u32, (count >> 32) as u32),
        _ => {}
    }
}
