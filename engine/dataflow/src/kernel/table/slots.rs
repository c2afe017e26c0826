//! An index from 32-bit hashes to 32-bit values, with linear probing.
//!
//! Its slots are sorted by hash, so a search for what is absent ends as soon as one for what is
//! there, and growing reads and writes in order.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::Range;

use tidewell_data::interrupt;

const EMPTY: u64 = u64::MAX;

/// An index with up to this many homes stays in the cache, and is kept sparse.
const CACHED_HOMES: usize = 1 << 14;

const MULTIPLIERS: [u32; 2] = [0x7FEB_352D, 0x846C_A68B];
const INVERSES: [u32; 2] = [0x1D69_E2A5, 0x4302_1123];

pub(super) struct Slots {
    /// A hash and then its value, at or after the hash's home. The last is always empty.
    slots: Vec<u64>,
    homes: usize,
    len: usize,
    seed: u64,
}

impl Default for Slots {
    fn default() -> Self {
        let seed = foldhash::fast::RandomState::default().hash_one(0);
        Self { slots: vec![EMPTY], homes: 1, len: 0, seed }
    }
}

impl Slots {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<u64>()
    }

    #[inline]
    pub(super) fn is_cached(&self) -> bool {
        self.homes <= CACHED_HOMES
    }

    /// The hash of each of `count` keys. Keys of one unit, or of none, never share a hash.
    pub(super) fn hashes(&self, keys: &[u32], width: usize, count: usize) -> Vec<u32> {
        match width {
            0 => vec![0; count],
            1 => keys.iter().map(|&unit| self.hash_unit(unit)).collect(),
            _ => keys.chunks_exact(width).map(|key| self.hash_units(key)).collect(),
        }
    }

    pub(super) fn hash(&self, key: &[u32]) -> u32 {
        match *key {
            [] => 0,
            [unit] => self.hash_unit(unit),
            _ => self.hash_units(key),
        }
    }

    /// The key of one unit that has this hash.
    pub(super) fn unit_of(&self, hash: u32) -> u32 {
        let mixed = hash.wrapping_mul(INVERSES[1]);
        (mixed ^ mixed >> 16).wrapping_mul(INVERSES[0]) ^ self.seed as u32
    }

    /// Loads the homes of some hashes. A search waits for each miss in turn, while here they overlap.
    #[inline]
    pub(super) fn prefetch(&self, hashes: &[u32]) {
        if !self.is_cached() {
            black_box(hashes.iter().fold(0, |all, &hash| all ^ self.slots[self.home(hash)]));
        }
    }

    /// The slot of the value that `matches`, or else the one where it belongs.
    #[inline]
    pub(super) fn find(&self, hash: u32, matches: impl Fn(u32) -> bool) -> Result<usize, usize> {
        let mut at = self.home(hash);
        while ((self.slots[at] >> 32) as u32) < hash {
            at += 1;
        }
        while (self.slots[at] >> 32) as u32 == hash && self.slots[at] != EMPTY {
            if matches(self.value(at)) {
                return Ok(at);
            }
            at += 1;
        }
        Err(at)
    }

    #[inline]
    pub(super) fn value(&self, at: usize) -> u32 {
        self.slots[at] as u32
    }

    #[inline]
    pub(super) fn set(&mut self, at: usize, value: u32) {
        self.slots[at] = self.slots[at] >> 32 << 32 | u64::from(value);
    }

    /// `at` is what [`Self::find`] has just given. The value is not the greatest `u32`.
    #[inline]
    pub(super) fn insert(&mut self, mut at: usize, hash: u32, value: u32) {
        let mut moving = u64::from(hash) << 32 | u64::from(value);
        while moving != EMPTY {
            moving = std::mem::replace(&mut self.slots[at], moving);
            at += 1;
        }
        if at == self.slots.len() {
            self.slots.reserve_exact(8);
            self.slots.push(EMPTY);
        }
        self.len += 1;
    }

    #[inline]
    pub(super) fn remove(&mut self, mut at: usize) {
        while let next = self.slots[at + 1]
            && next != EMPTY
            && self.home((next >> 32) as u32) <= at
        {
            self.slots[at] = next;
            at += 1;
        }
        self.slots[at] = EMPTY;
        self.len -= 1;
    }

    /// Call it before inserting, and now and then after removing. It moves every slot.
    #[inline]
    pub(super) fn fit(&mut self, more: usize) {
        let wanted = self.len + more;
        let is_full = wanted * 5 > self.homes * 4 || self.homes < CACHED_HOMES.min(3 * self.len);
        if is_full || self.homes > 8 * wanted + 16 * super::PASS_ROWS {
            self.resize((wanted * 7 / 4).max(CACHED_HOMES.min(5 * self.len)).max(1));
        }
    }

    pub(super) fn positions(&self) -> Range<usize> {
        0..self.slots.len()
    }

    /// The hash and the value in a slot, unless it is empty.
    #[inline]
    pub(super) fn entry(&self, at: usize) -> Option<(u32, u32)> {
        Some(self.slots[at]).filter(|&slot| slot != EMPTY).map(|it| ((it >> 32) as u32, it as u32))
    }

    #[cold]
    fn resize(&mut self, homes: usize) {
        const TAIL: usize = 64;
        interrupt::reserve(homes * size_of::<u64>());
        let mut slots = Vec::with_capacity(homes + TAIL.min(homes));
        slots.resize(homes + 1, EMPTY);
        let (old, mut next) = (std::mem::take(&mut self.slots), 0);
        self.homes = homes;
        for slot in old {
            // An empty slot is written too, where the next will go, so the loop has no branch.
            let is_used = slot != EMPTY;
            let at = if is_used { next.max(self.home((slot >> 32) as u32)) } else { next };
            slots[at] = slot;
            next = at + usize::from(is_used);
            if next == slots.len() {
                slots.push(EMPTY);
            }
        }
        self.slots = slots;
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.homes as u64) >> 32) as usize
    }

    #[inline]
    fn hash_unit(&self, unit: u32) -> u32 {
        let mixed = (unit ^ self.seed as u32).wrapping_mul(MULTIPLIERS[0]);
        (mixed ^ mixed >> 16).wrapping_mul(MULTIPLIERS[1])
    }

    #[inline]
    fn hash_units(&self, key: &[u32]) -> u32 {
        let mix = |hash: u64, &unit: &u32| {
            let wide = u128::from(hash ^ u64::from(unit)) * 0x9E37_79B9_7F4A_7C15;
            wide as u64 ^ (wide >> 64) as u64
        };
        (mix(key.iter().fold(self.seed, mix), &0) >> 32) as u32
    }
}
