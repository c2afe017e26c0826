//! The time of every dataflow: a commit, and a round for each level of loop.
//!
//! One fixed-width type serves all levels, so a loop needs no scope of its own. A feedback edge adds
//! one to its level's round, and leaving a loop sets that round to zero.

use differential_dataflow::lattice::Lattice;
use serde::{Deserialize, Serialize};
use tidewell_plan::MAX_LOOP_DEPTH;
use tidewell_plan::physical::Stagger;
use timely::order::PartialOrder;
use timely::progress::timestamp::Refines;
use timely::progress::{PathSummary, Timestamp};

use crate::Time;

type Rounds = [u32; MAX_LOOP_DEPTH];

/// Ordered by product. `Ord` is lexicographic, which extends that order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct LoopTime {
    pub(crate) commit: u64,
    pub(crate) rounds: Rounds,
}

/// Which round a loop counts: 0 for an outermost loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level(pub(crate) usize);

/// What a path does to a time: keeps the rounds of the first `kept` levels, and then adds `added`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    kept: usize,
    added: Rounds,
}

impl LoopTime {
    pub(crate) fn time(self) -> Time {
        Time(self.commit)
    }

    /// Whether it belongs to the same commit as `other`, and to an earlier phase of staggered seeds.
    pub(crate) fn is_earlier_phase(&self, other: &Self) -> bool {
        let phases = |time: &Self| time.rounds.map(|round| round / Stagger::PHASE_ROUNDS);
        self.commit == other.commit && self.less_equal(other) && phases(self) != phases(other)
    }
}

impl From<Time> for LoopTime {
    fn from(time: Time) -> Self {
        Self { commit: time.0, rounds: Rounds::default() }
    }
}

impl Level {
    pub(crate) fn next_round(self) -> Summary {
        let mut summary = Summary::default();
        summary.added[self.0] = 1;
        summary
    }

    pub(crate) fn leave(self) -> Summary {
        Summary { kept: self.0, ..Summary::default() }
    }
}

#[inline]
fn all_within(left: &Rounds, right: &Rounds) -> bool {
    left.iter().zip(right).fold(true, |within, (left, right)| within & (left <= right))
}

impl PartialOrder for LoopTime {
    #[inline]
    fn less_equal(&self, other: &Self) -> bool {
        (self.commit <= other.commit) & all_within(&self.rounds, &other.rounds)
    }
}

impl Lattice for LoopTime {
    #[inline]
    fn join(&self, other: &Self) -> Self {
        let rounds = std::array::from_fn(|at| self.rounds[at].max(other.rounds[at]));
        Self { commit: self.commit.max(other.commit), rounds }
    }

    #[inline]
    fn meet(&self, other: &Self) -> Self {
        let rounds = std::array::from_fn(|at| self.rounds[at].min(other.rounds[at]));
        Self { commit: self.commit.min(other.commit), rounds }
    }
}

impl Timestamp for LoopTime {
    type Summary = Summary;

    fn minimum() -> Self {
        Self::default()
    }
}

impl Refines<()> for LoopTime {
    fn to_inner((): ()) -> Self {
        Self::default()
    }

    fn to_outer(self) {}

    fn summarize(_path: Summary) {}
}

impl Summary {
    #[inline]
    fn apply(&self, rounds: &Rounds) -> Option<Rounds> {
        let mut result = self.added;
        for (result, round) in result.iter_mut().zip(rounds).take(self.kept) {
            *result = result.checked_add(*round)?;
        }
        Some(result)
    }
}

impl Default for Summary {
    fn default() -> Self {
        Self { kept: MAX_LOOP_DEPTH, added: Rounds::default() }
    }
}

impl PartialOrder for Summary {
    fn less_equal(&self, other: &Self) -> bool {
        self.kept <= other.kept && all_within(&self.added, &other.added)
    }
}

impl PathSummary<LoopTime> for Summary {
    #[inline]
    fn results_in(&self, time: &LoopTime) -> Option<LoopTime> {
        Some(LoopTime { commit: time.commit, rounds: self.apply(&time.rounds)? })
    }

    fn followed_by(&self, next: &Self) -> Option<Self> {
        Some(Self { kept: self.kept.min(next.kept), added: next.apply(&self.added)? })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use timely::progress::Antichain;

    use super::*;

    const SEED: u64 = 7;

    fn config() -> ProptestConfig {
        println!("seed {SEED}");
        let rng_seed = RngSeed::Fixed(SEED);
        ProptestConfig { cases: 2000, rng_seed, failure_persistence: None, ..Default::default() }
    }

    /// Small coordinates, so that times are often comparable.
    fn time() -> impl Strategy<Value = LoopTime> {
        (0..3u64, [0..3u32, 0..3, 0..2, 0..2])
            .prop_map(|(commit, rounds)| LoopTime { commit, rounds })
    }

    fn summary() -> impl Strategy<Value = Summary> {
        (0..=MAX_LOOP_DEPTH, time()).prop_map(|(kept, time)| Summary { kept, added: time.rounds })
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn times_form_a_lattice(a in time(), b in time(), c in time()) {
            prop_assert_eq!(a.join(&b), b.join(&a));
            prop_assert_eq!(a.meet(&b), b.meet(&a));
            prop_assert_eq!(a.join(&b).join(&c), a.join(&b.join(&c)));
            prop_assert_eq!(a.meet(&b).meet(&c), a.meet(&b.meet(&c)));
            prop_assert_eq!(a.join(&a.meet(&b)), a);
            prop_assert_eq!(a.meet(&a.join(&b)), a);
            prop_assert_eq!(a.less_equal(&b), a.join(&b) == b);
            prop_assert_eq!(a.join(&b).less_equal(&c), a.less_equal(&c) && b.less_equal(&c));
            prop_assert_eq!(c.less_equal(&a.meet(&b)), c.less_equal(&a) && c.less_equal(&b));
            prop_assert!(LoopTime::minimum().less_equal(&a));
            prop_assert!(!a.less_equal(&b) || a <= b, "the total order extends the partial one");
        }

        #[test]
        fn summaries_compose(s in summary(), t in summary(), u in summary(), a in time()) {
            let then = |first: Summary, next: Summary| first.followed_by(&next).unwrap();
            prop_assert_eq!(then(s, t).results_in(&a), t.results_in(&s.results_in(&a).unwrap()));
            prop_assert_eq!(then(then(s, t), u), then(s, then(t, u)));
            prop_assert_eq!(then(s, Summary::default()), s);
            prop_assert_eq!(then(Summary::default(), s), s);
            prop_assert_eq!(Summary::default().results_in(&a), Some(a));
        }

        #[test]
        fn summaries_are_monotone(s in summary(), t in summary(), a in time(), b in time()) {
            let apply = |summary: Summary, time: LoopTime| summary.results_in(&time).unwrap();
            prop_assert!(apply(s, a).less_equal(&apply(s, a.join(&b))));
            prop_assert!(!s.less_equal(&t) || apply(s, a).less_equal(&apply(t, a)));
        }

        #[test]
        fn no_cycle_returns_to_an_earlier_time(a in time(), outer in 0..MAX_LOOP_DEPTH - 1) {
            let (inner, outer) = (Level(outer + 1), Level(outer));
            let around = inner.leave().followed_by(&outer.next_round()).unwrap();
            prop_assert!(a.less_than(&inner.next_round().results_in(&a).unwrap()));
            prop_assert!(!around.results_in(&a).unwrap().less_equal(&a));
        }

        #[test]
        fn advancing_keeps_comparisons_beyond_the_frontier(
            a in time(),
            frontier in proptest::collection::vec(time(), 2..6),
            beyond in time(),
        ) {
            let frontier = Antichain::from(frontier);
            let mut advanced = a;
            advanced.advance_by(frontier.borrow());
            for element in frontier.elements() {
                for query in [*element, element.join(&beyond)] {
                    prop_assert_eq!(a.less_equal(&query), advanced.less_equal(&query));
                    prop_assert_eq!(a.join(&query), advanced.join(&query));
                }
            }
        }
    }

    #[test]
    fn a_round_never_wraps() {
        let last = LoopTime { commit: 0, rounds: [u32::MAX, 0, 0, 0] };
        assert_eq!(Level(0).next_round().results_in(&last), None);
    }
}
