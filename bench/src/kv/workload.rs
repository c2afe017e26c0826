//! The writes of each client, made ahead of time, and the table that they must leave.

use std::collections::BTreeSet;
use std::fmt;

use foldhash::HashMap;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::Shape;

/// What every key holds before the first write.
pub(super) const FIRST_VERSION: i64 = 0;
pub(super) const FIRST_VALUE: Value = Value(0);

/// A version is the number of its statement, from a clock that runs ahead by up to this many.
/// So most writes win, some come too late, and some tie.
const CLOCK_ERROR: i64 = 16;

pub(super) struct Workload {
    /// The statements of each client.
    pub(super) clients: Vec<Vec<Put>>,
    /// The version and value of each key that is written.
    pub(super) outcome: HashMap<i64, (i64, Value)>,
}

/// The rows of one statement. PostgreSQL refuses a repeated key, and deadlocks unless all
/// statements lock their keys in one order, so the keys are distinct and ascend.
pub(super) struct Put {
    pub(super) keys: Vec<i64>,
    pub(super) versions: Vec<i64>,
    pub(super) values: Vec<Value>,
}

/// It is stored as 16 hexadecimal digits, which sort as the number does.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Value(u64);

/// Draws the key of rank `r` with a weight of `r` to the power of minus the skew.
struct Zipf {
    /// For each rank, the sum of the weights up to it.
    sums: Vec<f64>,
    /// Shuffled, so that hot keys are not neighbours.
    keys: Vec<i64>,
}

impl Workload {
    pub(super) fn generate(shape: &Shape) -> Self {
        let mut random = StdRng::seed_from_u64(shape.seed);
        let zipf = Zipf::new(shape.keys.get(), shape.skew, &mut random);
        let mut clients: Vec<Vec<Put>> = (0..shape.clients.get()).map(|_| Vec::new()).collect();
        let mut outcome = HashMap::default();
        for number in 0..shape.statements.get() * shape.clients.get() {
            let mut keys = BTreeSet::new();
            while keys.len() < shape.rows.get() {
                keys.insert(zipf.draw(&mut random));
            }
            let mut put = Put { keys: Vec::new(), versions: Vec::new(), values: Vec::new() };
            for key in keys {
                let version = FIRST_VERSION + number as i64 + random.random_range(1..=CLOCK_ERROR);
                let write = (version, Value(random.random()));
                let best = outcome.entry(key).or_default();
                *best = write.max(*best);
                put.keys.push(key);
                put.versions.push(write.0);
                put.values.push(write.1);
            }
            clients[number % shape.clients].push(put);
        }
        Self { clients, outcome }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl Zipf {
    fn new(count: usize, skew: f64, random: &mut StdRng) -> Self {
        let add = |sum: &mut f64, rank: usize| {
            *sum += (rank as f64).powf(-skew);
            Some(*sum)
        };
        let mut keys: Vec<i64> = (1..=count as i64).collect();
        keys.shuffle(random);
        Self { sums: (1..=count).scan(0.0, add).collect(), keys }
    }

    fn draw(&self, random: &mut StdRng) -> i64 {
        let point = random.random_range(0.0..self.sums[self.sums.len() - 1]);
        self.keys[self.sums.partition_point(|&sum| sum <= point)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_drawn_in_inverse_proportion_to_its_rank() {
        let mut random = StdRng::seed_from_u64(1);
        let zipf = Zipf::new(3, 1.0, &mut random);
        let draws: Vec<_> = (0..11_000).map(|_| zipf.draw(&mut random)).collect();
        for (key, expected) in zipf.keys.iter().zip([6000, 3000, 2000]) {
            assert!(draws.iter().filter(|&drawn| drawn == key).count().abs_diff(expected) < 200);
        }
    }
}
