//! A hash that is the same in every process and release, for results that depend on one.
//!
//! `docs/filters.md` gives users its definition, so it cannot change.

use crate::Datum;

/// The hash of a seed and some values.
#[derive(Clone, Copy)]
pub struct Seeded(u64);

impl Seeded {
    /// The seed is mixed once more than a value is, so that an equal value does not cancel it.
    pub fn new(seed: i64) -> Self {
        Self(mix(mix(seed as u64)))
    }

    #[must_use]
    pub fn and(self, value: Datum<'_>) -> Self {
        Self(mix(self.0 ^ of(value)))
    }

    pub fn get(self) -> u64 {
        self.0
    }
}

/// The hash of one stored value.
#[inline]
pub fn of(value: Datum<'_>) -> u64 {
    match value {
        Datum::Null => 1,
        Datum::Word(word) => mix(word as u64),
        Datum::Bytes(bytes) => bytes.chunks(8).fold(mix(bytes.len() as u64), |hash, chunk| {
            mix(hash ^ chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
        }),
    }
}

/// One step of SplitMix64.
#[inline]
fn mix(word: u64) -> u64 {
    let word = word.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ word >> 31
}
