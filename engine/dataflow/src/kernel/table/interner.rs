//! Numbers the values that are too long for a table's units, and counts their uses.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use tidewell_data::{Datum, interrupt};

use super::reserve;
use super::slots::Slots;

/// The `length` of an entry whose `start` is a word.
const WORD: u32 = u32::MAX;

/// The `length` of an entry that is not in use.
const FREE: u32 = u32::MAX - 1;

/// A page grows up to this size, or to that of its one value. So growth copies little, and wastes little.
const PAGE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Interner {
    index: Slots,
    hasher: RandomState,
    entries: Vec<Entry>,
    bytes: Pages,
    /// How many of the bytes belong to no entry.
    garbage: usize,
    /// How many entries have a length of each number of bits.
    lengths: [u32; 32],
    free: Vec<u32>,
    /// Numbers that have lost their last use. They last until the sweep, since a batch may hold them.
    unused: Vec<u32>,
}

/// Byte strings end to end. A string's address is its page and its offset there, 32 bits each.
#[derive(Default)]
struct Pages {
    pages: Vec<Vec<u8>>,
    len: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    start: u64,
    length: u32,
    uses: u32,
}

impl Interner {
    /// One more than its greatest number.
    pub(super) fn numbers(&self) -> usize {
        self.entries.len()
    }

    /// A bound on the length of its values, at most twice too high.
    pub(super) fn longest(&self) -> usize {
        1 << self.lengths.iter().rposition(|&count| count > 0).unwrap_or(0)
    }

    pub(super) fn bytes(&self) -> usize {
        let lists = (self.free.capacity() + self.unused.capacity()) * size_of::<u32>();
        self.index.bytes()
            + self.entries.capacity() * size_of::<Entry>()
            + self.bytes.pages.iter().map(Vec::capacity).sum::<usize>()
            + lists
    }

    #[inline]
    pub(super) fn get(&self, number: u32) -> Datum<'_> {
        match self.entries[number as usize] {
            Entry { start, length: WORD, .. } => Datum::Word(start as i64),
            Entry { start, length, .. } => Datum::Bytes(self.bytes.get(start, length)),
        }
    }

    /// The value is not NULL.
    #[inline]
    pub(super) fn find(&self, value: Datum<'_>) -> Option<u32> {
        let at = self.index.find(self.hash(value), |number| self.get(number) == value).ok()?;
        Some(self.index.value(at))
    }

    /// A new number must be given a use before the next sweep.
    #[inline]
    pub(super) fn intern(&mut self, value: Datum<'_>) -> u32 {
        self.index.fit(1);
        let hash = self.hash(value);
        let at = match self.index.find(hash, |number| self.get(number) == value) {
            Ok(at) => return self.index.value(at),
            Err(at) => at,
        };
        let entry = match value {
            Datum::Bytes(bytes) => {
                let start = self.bytes.push(bytes);
                self.lengths[bits(bytes.len())] += 1;
                Entry { start, length: bytes.len() as u32, uses: 0 }
            }
            word => Entry { start: word.word() as u64, length: WORD, uses: 0 },
        };
        let number = self.free.pop().unwrap_or_else(|| {
            reserve(&mut self.entries, 1);
            self.entries.push(entry);
            self.entries.len() as u32 - 1
        });
        self.entries[number as usize] = entry;
        self.index.insert(at, hash, number);
        number
    }

    #[inline]
    pub(super) fn retain(&mut self, number: u32) {
        self.entries[number as usize].uses += 1;
    }

    #[inline]
    pub(super) fn release(&mut self, number: u32) {
        let uses = &mut self.entries[number as usize].uses;
        *uses -= 1;
        if *uses == 0 {
            self.unused.push(number);
        }
    }

    /// Whether most of its numbers are free, so that only a new table can give their memory back.
    pub(super) fn is_sparse(&self) -> bool {
        crate::kernel::is_sparse(self.index.len(), self.entries.len())
    }

    pub(super) fn sweep(&mut self) {
        for number in std::mem::take(&mut self.unused) {
            let Entry { length, uses, .. } = self.entries[number as usize];
            if uses == 0
                && length != FREE
                && let Ok(at) = self.index.find(self.hash(self.get(number)), |it| it == number)
            {
                self.index.remove(at);
                if length != WORD {
                    self.garbage += length as usize;
                    self.lengths[bits(length as usize)] -= 1;
                }
                self.entries[number as usize].length = FREE;
                self.free.push(number);
            }
        }
        if self.garbage > self.bytes.len / 3 + self.entries.len() {
            self.collect_garbage();
        }
    }

    fn collect_garbage(&mut self) {
        interrupt::reserve(self.bytes.len - std::mem::take(&mut self.garbage));
        let old = std::mem::take(&mut self.bytes);
        for entry in self.entries.iter_mut().filter(|entry| entry.length < FREE) {
            entry.start = self.bytes.push(old.get(entry.start, entry.length));
        }
    }

    #[inline]
    fn hash(&self, value: Datum<'_>) -> u32 {
        match value {
            Datum::Bytes(bytes) => self.hasher.hash_one(bytes) as u32,
            word => self.hasher.hash_one(word.word()) as u32,
        }
    }
}

impl Pages {
    #[inline]
    fn get(&self, address: u64, length: u32) -> &[u8] {
        &self.pages[(address >> 32) as usize][address as u32 as usize..][..length as usize]
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) -> u64 {
        if self.pages.last().is_none_or(|page| page.len() + bytes.len() > PAGE_BYTES) {
            self.pages.last_mut().into_iter().for_each(Vec::shrink_to_fit);
            let room = if self.len < PAGE_BYTES * 4 { 0 } else { PAGE_BYTES };
            self.pages.push(Vec::with_capacity(room));
        }
        let number = self.pages.len() - 1;
        let page = &mut self.pages[number];
        let address = (number as u64) << 32 | page.len() as u64;
        reserve(page, bytes.len());
        page.extend_from_slice(bytes);
        self.len += bytes.len();
        address
    }
}

#[inline]
fn bits(length: usize) -> usize {
    (usize::BITS - length.leading_zeros()).min(31) as usize
}
