//! A list of packed rows in which a short row is one integer, and compares as one.

use std::cmp::Ordering;
use std::sync::Arc;

use tidewell_data::sort::{Direction, prefix};
use tidewell_data::{Column, packed};

const HEAD_BYTES: usize = 7;
const LONG: u8 = 8;

/// A row's first seven bytes, and then its length, or [`LONG`] if a tail follows.
pub(super) type Head = u64;

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) head: Head,
    tail: &'a [u8],
}

#[derive(Default)]
pub(super) struct Rows {
    heads: Vec<Head>,
    /// Where each row's tail ends. Empty while no row is long.
    ends: Vec<usize>,
    tails: Vec<u8>,
}

impl<'a> Row<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES));
        Self { head: prefix(head) | bytes.len().min(LONG.into()) as u64, tail }
    }

    #[inline]
    pub(super) fn short(head: Head) -> Self {
        Self { head, tail: &[] }
    }

    #[inline]
    pub(super) fn is_long(head: Head) -> bool {
        head as u8 == LONG
    }

    /// Pushes one value onto each of `columns`.
    #[inline]
    pub(super) fn unpack(self, columns: &mut [Column], scratch: &mut Vec<u8>) {
        self.with_bytes(scratch, |bytes| {
            packed::unpack_row(bytes, columns);
        });
    }

    #[inline]
    pub(super) fn with_bytes<T>(self, scratch: &mut Vec<u8>, read: impl FnOnce(&[u8]) -> T) -> T {
        let head = self.head.to_be_bytes();
        if !Self::is_long(self.head) {
            return read(&head[..usize::from(self.head as u8)]);
        }
        scratch.clear();
        scratch.extend_from_slice(&head[..HEAD_BYTES]);
        scratch.extend_from_slice(self.tail);
        read(scratch)
    }
}

impl Ord for Row<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.head.cmp(&other.head) {
            Ordering::Equal if Self::is_long(self.head) => self.tail.cmp(other.tail),
            ordering => ordering,
        }
    }
}

impl PartialOrd for Row<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Row<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head && (!Self::is_long(self.head) || self.tail == other.tail)
    }
}

impl Eq for Row<'_> {}

impl Rows {
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.heads[..]) + size_of_val(&self.ends[..]) + self.tails.len()
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.heads.len()
    }

    pub(super) fn heads(&self) -> &[Head] {
        &self.heads
    }

    pub(super) fn has_long_rows(&self) -> bool {
        !self.ends.is_empty()
    }

    #[inline]
    pub(super) fn get(&self, at: usize) -> Row<'_> {
        let head = self.heads[at];
        if !Row::is_long(head) {
            return Row::short(head);
        }
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        Row { head, tail: &self.tails[start..self.ends[at]] }
    }

    #[inline]
    pub(super) fn push(&mut self, row: Row<'_>) {
        if Row::is_long(row.head) || self.has_long_rows() {
            self.ends.resize(self.heads.len(), 0);
            tidewell_data::interrupt::reserve_in(&self.tails, row.tail.len());
            self.tails.extend_from_slice(row.tail);
            self.ends.push(self.tails.len());
        }
        self.heads.push(row.head);
    }

    /// Packs `count` rows of `columns`.
    pub(super) fn extend(
        &mut self,
        columns: &[Arc<Column>],
        directions: &[Direction],
        count: usize,
    ) {
        let mut bytes = Vec::new();
        self.heads.reserve(count);
        let ascends = directions.iter().all(|direction| !direction.descending);
        let words: Option<Vec<_>> = columns.iter().map(|column| column.dense_words()).collect();
        let words = words.filter(|_| ascends);
        for row in 0..count {
            if let Some(head) = words.as_ref().and_then(|words| short_head(words, row)) {
                self.push(Row::short(head));
                continue;
            }
            bytes.clear();
            packed::pack_ordered(columns, row, directions, &mut bytes);
            self.push(Row::new(&bytes));
        }
    }

    pub(super) fn reserve(&mut self, rows: usize) {
        self.heads.reserve_exact(rows);
    }

    pub(super) fn clear(&mut self) {
        self.heads.clear();
        self.ends.clear();
        self.tails.clear();
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.heads.shrink_to_fit();
        self.ends.shrink_to_fit();
        self.tails.shrink_to_fit();
    }
}

/// Packs a row of words straight into a head, if it fits.
#[inline]
fn short_head(columns: &[&[i64]], row: usize) -> Option<Head> {
    let (mut head, mut len) = (0u64, 0);
    for column in columns {
        let (tag, size) = packed::word_tag(column[row]);
        len += 1 + size;
        if len > HEAD_BYTES {
            return None;
        }
        head = (head << 8 | u64::from(tag)) << (8 * size)
            | column[row] as u64 & ((1 << (8 * size)) - 1);
    }
    Some(head.unbounded_shl(64 - 8 * len as u32) | len as u64)
}
