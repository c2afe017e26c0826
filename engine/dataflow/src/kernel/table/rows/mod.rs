//! The rows of one side of a join, found by their keys.

mod store;
mod upkeep;

use std::hint::black_box;

use tidewell_data::{BATCH_ROWS, Batch};

use super::arena::Arena;
use super::backlog::Backlog;
use super::bucket::{Header, Large, count};
use super::codec::Codec;
use super::slots::Slots;
use super::{PASS_ROWS, same};

/// A probe stops short of a batch if its rows have this many bytes of strings.
const MOST_BATCH_BYTES: usize = 8 << 20;

pub(crate) struct Rows {
    key_columns: usize,
    keys: Codec,
    values: Codec,
    /// The units of a count: none while every row is there once, and then one until the counts seen
    /// could sum to more.
    count_width: usize,
    traffic: u64,
    needs_counts: bool,
    /// The address of each key's block: a [`Header`], the key unless its hash tells it, and the rows.
    slots: Slots,
    arena: Arena,
    large: Vec<Large>,
    free_large: Vec<u32>,
    backlog: Backlog,
    /// The rows given since it was last settled, and whether most of the latest each went to a
    /// bucket that was there already.
    recent: usize,
    is_scattered: bool,
}

/// The buckets that a batch has found, and how far they have been read. It is good until the table changes.
#[derive(Default)]
pub(crate) struct Found {
    /// Each with the row that found it.
    buckets: Vec<(u32, u32)>,
    next: usize,
    /// The units of the next bucket that have been read.
    offset: usize,
}

impl Rows {
    pub(crate) fn new(keys: usize, values: usize) -> Self {
        Self::with(keys, Codec::new(keys), Codec::new(values), usize::from(values == 0))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.slots.len() == 0 && self.backlog.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        let large = |it: &Large| size_of::<Large>() + it.units.capacity() * size_of::<u32>();
        let large: usize = self.large.iter().map(large).sum();
        self.keys.bytes()
            + self.values.bytes()
            + self.slots.bytes()
            + self.arena.bytes()
            + self.backlog.bytes()
            + large
    }

    /// Seeks the keys in the batch's first columns.
    pub(crate) fn find(&self, batch: &Batch) -> Found {
        let mut absent = Vec::new();
        let keys = self.keys.seek(&batch.columns[..self.key_columns], batch.len(), |row| {
            absent.resize(batch.len(), false);
            absent[row] = true;
        });
        let width = self.keys.width();
        let (hashes, mut buckets) = (self.slots.hashes(&keys, width, batch.len()), Vec::new());
        for (pass, hashes) in hashes.chunks(PASS_ROWS).enumerate() {
            self.slots.prefetch(hashes);
            for (row, &hash) in (pass * PASS_ROWS..).zip(hashes) {
                if let Ok(at) = self.slot(hash, &keys[row * width..][..width]) {
                    buckets.push((row as u32, self.slots.value(at)));
                }
            }
        }
        if !absent.is_empty() {
            buckets.retain(|&(row, _)| !absent[row as usize]);
        }
        Found { buckets, next: 0, offset: 0 }
    }

    /// Some more of the rows found, without their keys, and the row that found each.
    pub(crate) fn matches(&self, found: &mut Found) -> Option<(Batch, Vec<u32>)> {
        let (stride, most) =
            (self.stride(), (MOST_BATCH_BYTES / (self.values.longest() + 1)).clamp(1, BATCH_ROWS));
        let (mut units, mut finders) = (Vec::new(), Vec::new());
        while finders.len() < most
            && let Some(&(finder, address)) = found.buckets.get(found.next)
        {
            if found.next.is_multiple_of(PASS_ROWS) {
                let ahead = found.buckets[found.next..].iter().take(PASS_ROWS);
                black_box(ahead.fold(0, |all, &(_, address)| all ^ self.arena.at(address)[0]));
            }
            let rest = &self.bucket(address)[found.offset..];
            let count = if rest.len() == stride {
                1
            } else {
                (rest.len() / stride).min(most - finders.len())
            };
            units.extend_from_slice(&rest[..count * stride]);
            finders.resize(finders.len() + count, finder);
            let is_done = count * stride == rest.len();
            found.offset = if is_done { 0 } else { found.offset + count * stride };
            found.next += usize::from(is_done);
        }
        (!finders.is_empty()).then(|| (self.decode(&units), finders))
    }

    fn with(key_columns: usize, keys: Codec, values: Codec, count_width: usize) -> Self {
        let (slots, arena, large, free_large) = Default::default();
        let (traffic, backlog, recent, is_scattered) = Default::default();
        Self {
            key_columns,
            keys,
            values,
            count_width,
            traffic,
            needs_counts: false,
            slots,
            arena,
            large,
            free_large,
            backlog,
            recent,
            is_scattered,
        }
    }

    /// The units of a key, and of a row.
    #[inline]
    fn widths(&self) -> [usize; 2] {
        [self.keys.width(), self.stride()]
    }

    #[inline]
    fn stride(&self) -> usize {
        self.values.width() + self.count_width
    }

    /// The units of a block before its rows.
    #[inline]
    fn head(&self) -> usize {
        if self.keys.width() < 2 { 1 } else { 1 + self.keys.width() }
    }

    #[inline]
    fn slot(&self, hash: u32, key: &[u32]) -> Result<usize, usize> {
        self.slots.find(hash, |address| key.len() < 2 || same(&self.arena.at(address)[1..], key))
    }

    #[inline]
    fn bucket(&self, address: u32) -> &[u32] {
        let block = self.arena.at(address);
        match Header::from(block[0]) {
            Header::Small { len, .. } => &block[self.head()..][..len * self.stride()],
            Header::Large(at) => &self.large[at].units,
        }
    }

    fn decode(&self, units: &[u32]) -> Batch {
        let (stride, width) = (self.stride(), self.values.width());
        let diffs = units.chunks_exact(stride).map(|row| count(&row[width..])).collect();
        Batch { columns: self.values.decode(units, stride), diffs }
    }
}
