//! A sketch of a set, which estimates its size in bounded memory.
//!
//! A value's hash picks a register, and offers it a rank: one more than a count of leading zeros.
//! A register keeps its greatest rank. While few registers are filled, the sketch keeps the updates
//! themselves and counts them. After that it uses the estimator in Ertl's "New cardinality
//! estimation algorithms for HyperLogLog sketches", which needs no table of corrections.

use std::ops::RangeInclusive;

use tidewell_data::{Datum, stable_hash};

use super::grow_unless;
use crate::Lattice;

const REGISTER_BITS: u32 = 14;
const REGISTERS: usize = 1 << REGISTER_BITS;
const RANK_BITS: u32 = 6;
/// More of the hash, which tells values apart while the sketch is sparse.
const TAG_BITS: u32 = u32::BITS - REGISTER_BITS - RANK_BITS;
const GREATEST_RANK: u32 = u64::BITS - REGISTER_BITS - TAG_BITS + 1;
/// The switch goes by filled registers, not by updates, so that a dense sketch's deltas cross it.
const MOST_SPARSE_REGISTERS: usize = REGISTERS / 8;
/// How many values fill that many on average. Sparse estimates end here and dense ones start here.
const COUNT_AT_SWITCH: u64 = 2188;

/// The estimate is nearly exact up to 2,000 values, and has a standard error of 0.8% beyond. It
/// depends on the set alone, and never falls. The sketch takes at most about 16 KiB.
///
/// ```
/// use tidewell_data::Datum;
/// use tidewell_lattice::Lattice;
/// use tidewell_lattice::lattices::{HyperLogLog, RegisterUpdate};
///
/// let visits = (0..1000).map(|visit| RegisterUpdate::of(Datum::Word(visit % 300)));
/// assert_eq!(HyperLogLog::from_deltas(visits).estimate(), 300);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HyperLogLog {
    /// Sorted, and empty once it is dense.
    updates: Vec<RegisterUpdate>,
    /// Empty while it is sparse.
    ranks: Box<[u8]>,
    census: Census,
}

/// What one value tells a sketch. Updates sort by register, and then by rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegisterUpdate(u32);

/// What an estimate needs to know of the registers. It can also follow registers that fall.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    filled: usize,
    /// The sum over registers of 1 - 2^-rank, in units of 2^-`GREATEST_RANK`, so it is exact.
    weight: u64,
}

impl HyperLogLog {
    pub fn estimate(&self) -> u64 {
        self.census.estimate(self.updates.len())
    }

    pub fn heap_bytes(&self) -> usize {
        self.updates.capacity() * size_of::<RegisterUpdate>() + self.ranks.len()
    }

    fn rank_of(&self, update: RegisterUpdate) -> u8 {
        self.ranks.get(update.register()).copied().unwrap_or_else(|| {
            let register = update.same_register();
            let end = self.updates.partition_point(|other| other <= register.end());
            let best = self.updates[..end].last().filter(|best| register.contains(best));
            best.map_or(0, |best| best.rank())
        })
    }

    fn add(&mut self, update: RegisterUpdate) {
        let old = self.rank_of(update);
        self.census.replace(old, old.max(update.rank()));
        if let Some(rank) = self.ranks.get_mut(update.register()) {
            *rank = update.rank();
            return;
        }
        self.updates.insert(self.updates.partition_point(|other| *other < update), update);
        if self.census.filled > MOST_SPARSE_REGISTERS {
            self.ranks = vec![0; REGISTERS].into();
            for update in std::mem::take(&mut self.updates) {
                self.ranks[update.register()] = update.rank();
            }
        }
    }
}

impl Lattice for HyperLogLog {
    type Delta = RegisterUpdate;

    fn merge(&mut self, update: &RegisterUpdate) -> bool {
        grow_unless(self.covers(update), || self.add(*update))
    }

    fn covers(&self, update: &RegisterUpdate) -> bool {
        match self.ranks.get(update.register()) {
            Some(&rank) => rank >= update.rank(),
            None => self.updates.binary_search(update).is_ok(),
        }
    }

    fn deltas(&self) -> impl Iterator<Item = RegisterUpdate> {
        let filled = (0..).zip(&self.ranks).filter(|(_, rank)| **rank > 0);
        let dense = filled.map(|(register, &rank)| RegisterUpdate::new(register, rank.into(), 0));
        self.updates.iter().copied().chain(dense)
    }
}

impl RegisterUpdate {
    /// The hash has no seed, so every process makes the same update from the same key.
    pub fn of(key: Datum<'_>) -> Self {
        let hash = stable_hash::of(key);
        let rank = ((hash << REGISTER_BITS).leading_zeros() + 1).min(GREATEST_RANK);
        Self::new((hash >> (u64::BITS - REGISTER_BITS)) as u32, rank, hash as u32 % (1 << TAG_BITS))
    }

    /// At least 1, since 0 stands for an empty register.
    pub fn rank(self) -> u8 {
        ((self.0 >> TAG_BITS) % (1 << RANK_BITS)) as u8
    }

    /// Bounds on all the updates of its register.
    pub fn same_register(self) -> RangeInclusive<Self> {
        let below_register = u32::MAX >> REGISTER_BITS;
        Self(self.0 & !below_register)..=Self(self.0 | below_register)
    }

    fn new(register: u32, rank: u32, tag: u32) -> Self {
        Self((register << RANK_BITS | rank) << TAG_BITS | tag)
    }

    fn register(self) -> usize {
        (self.0 >> (RANK_BITS + TAG_BITS)) as usize
    }
}

impl Census {
    /// Notes that a register went from one rank to another.
    pub fn replace(&mut self, old: u8, new: u8) {
        let weight = |rank: u8| (1 << GREATEST_RANK) - (1 << GREATEST_RANK >> rank);
        self.filled = self.filled + usize::from(new > 0) - usize::from(old > 0);
        self.weight = self.weight + weight(new) - weight(old);
    }

    /// The number of distinct `updates` matters only while few registers are filled.
    pub fn estimate(&self, updates: usize) -> u64 {
        if self.filled <= MOST_SPARSE_REGISTERS {
            return (updates as u64).min(COUNT_AT_SWITCH);
        }
        // No term rises when a register does, and rounding keeps order, so the result never falls.
        let registers = REGISTERS as f64;
        let mut sum = registers - self.weight as f64 / (1u64 << GREATEST_RANK) as f64;
        let mut empty_share = (REGISTERS - self.filled) as f64 / registers;
        for doubling in 0..10 {
            empty_share *= empty_share;
            sum += registers * empty_share * f64::from(1 << doubling);
        }
        let estimate = registers * registers / (2.0 * std::f64::consts::LN_2 * sum);
        (estimate.round() as u64).max(COUNT_AT_SWITCH)
    }
}
