//! Lets the better seeds of a monotone loop enter first.
//!
//! The best seed spreads as far as it can before the next few enter, so most worse ones lose where
//! they start, and never travel. A seed's phase follows the logarithm of its distance from the
//! best.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashSet;
use tidewell_data::{Batch, Datum, sort};
use tidewell_plan::physical::Stagger;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::vec::Broadcast;
use timely::progress::operate::FrontierInterest;

use super::{Level, LoopTime};
use crate::render::{Collection, Updates};

/// A time with this many seeds shows where the best of them lie.
const ENOUGH_SEEDS: usize = 1024;
/// After this many values with no such time, the distance is measured from zero for good.
const MOST_EARLY_VALUES: usize = 16 * 1024;

/// Gives each value a phase, and the same one for ever, so that a retraction meets its insertion.
pub(crate) struct Phases {
    plan: Stagger,
    /// The rank of the best seed, once it is known.
    best: Option<u64>,
    /// The ranks seen before then, which stay measured from zero.
    early: HashSet<u64>,
}

impl Phases {
    pub(crate) fn of_all(plan: Stagger, seeds: &Batch) -> Self {
        let mut phases = Self { plan, best: None, early: HashSet::default() };
        phases.best = phases.ranks(seeds).min();
        phases
    }

    /// The seeds of each phase, in order.
    pub(crate) fn split(&self, seeds: &Batch) -> Vec<(u32, Batch)> {
        let (best, zero) = (self.best.unwrap_or(0), self.zero());
        let phase = |rank: u64| {
            let from = if self.early.contains(&rank) { zero } else { best };
            phase_at(rank.saturating_sub(from))
        };
        let mut rows: Vec<(u32, Vec<u32>)> = Vec::new();
        for (row, phase) in self.ranks(seeds).map(phase).enumerate() {
            let at = rows.partition_point(|(other, _)| *other < phase);
            if rows.get(at).is_none_or(|(other, _)| *other != phase) {
                rows.insert(at, (phase, Vec::new()));
            }
            rows[at].1.push(row as u32);
        }
        rows.into_iter().map(|(phase, rows)| (phase, seeds.gather(&rows))).collect()
    }

    fn delay(&self, seeds: &Batch, time: LoopTime, level: Level) -> Updates {
        let delay = |(phase, batch): (u32, Batch)| {
            let mut time = time;
            time.rounds[level.0] += phase * Stagger::PHASE_ROUNDS;
            (time, batch)
        };
        self.split(seeds).into_iter().map(delay).collect()
    }

    fn observe(&mut self, seeds: &[&Batch], best_elsewhere: u64) {
        let ranks = || seeds.iter().flat_map(|batch| self.ranks(batch));
        if seeds.iter().map(|batch| batch.len()).sum::<usize>() >= ENOUGH_SEEDS {
            self.best = Some(ranks().fold(best_elsewhere, u64::min));
        } else if self.early.len() < MOST_EARLY_VALUES {
            self.early.extend(ranks().collect::<Vec<_>>());
        } else {
            (self.best, self.early) = (Some(self.zero()), HashSet::default());
        }
    }

    /// Lower is better.
    fn ranks<'a>(&self, seeds: &'a Batch) -> impl Iterator<Item = u64> + use<'a> {
        let flip = if self.plan.best.descending { u64::MAX } else { 0 };
        let rank =
            move |d: Datum<'_>| if d.is_null() { u64::MAX } else { sort::abbreviate(d) ^ flip };
        seeds.columns[self.plan.keys].iter().map(rank)
    }

    fn zero(&self) -> u64 {
        if self.plan.best.descending { 0 } else { sort::abbreviate(Datum::Word(0)) }
    }
}

/// Each doubling of the distance is a phase. Near the best it is eight, which cost little there, and
/// keep neighbours from racing through a component that the very best seeds are not in.
fn phase_at(distance: u64) -> u32 {
    const NEAR_BITS: u32 = 10;
    let bits = u64::BITS - distance.leading_zeros();
    let shift = bits.min(NEAR_BITS).saturating_sub(4);
    8 * shift + if bits <= NEAR_BITS { (distance >> shift) as u32 } else { 15 + bits - NEAR_BITS }
}

pub(crate) fn stagger(seeds: Collection<'_>, plan: Stagger, level: Level) -> Collection<'_> {
    let phases = Rc::new(RefCell::new(Phases { plan, best: None, early: HashSet::default() }));
    let mut builder = OperatorBuilder::new("Stagger".to_owned(), seeds.stream.scope());
    let mut rumours = (seeds.stream.scope().peers() > 1)
        .then(|| builder.new_input(announce_best(seeds.clone(), Rc::clone(&phases)), Pipeline));
    // Each worker has its own phases, so a seed must always come to the same one.
    let pact = seeds.exchange(0..plan.keys);
    let (mut input, columns) = (builder.new_input(seeds.stream, pact), seeds.columns);
    let (mut output, stream) = builder.new_output();
    for port in 0..builder.shape().inputs() {
        builder.set_notify_for(port, FrontierInterest::IfCapability);
    }
    let width = columns.len();
    let mut waiting: Vec<(Capability<LoopTime>, Batch)> = Vec::new();
    let mut best_elsewhere = u64::MAX;
    builder.build(move |_| {
        move |frontiers| {
            if let Some(rumours) = &mut rumours {
                rumours.for_each(|_, ranks| {
                    best_elsewhere = ranks.drain(..).fold(best_elsewhere, u64::min)
                });
            }
            input.for_each(|capability, updates| {
                for (time, batch) in updates.drain() {
                    waiting.push((capability.delayed(&time, 0), batch.project(&columns)));
                }
            });
            let complete = |(held, _): &(Capability<LoopTime>, Batch)| {
                frontiers.iter().all(|frontier| !frontier.less_equal(held.time()))
            };
            let mut phases = phases.borrow_mut();
            if phases.best.is_none() {
                let seeds: Vec<_> = waiting.iter().filter(|w| complete(w)).map(|w| &w.1).collect();
                phases.observe(&seeds, best_elsewhere);
            }
            let mut output = output.activate();
            for (capability, batch) in
                waiting.extract_if(.., |w| phases.best.is_some() || complete(w))
            {
                output.give(&capability, &mut phases.delay(&batch, *capability.time(), level));
            }
        }
    });
    Collection::new(stream, width)
}

/// For the lattice path. No seed is retracted there, so each is measured from the best so far, and
/// nothing waits to learn the best of all.
pub(crate) fn stagger_deltas(seeds: Collection<'_>, plan: Stagger, level: Level) -> Collection<'_> {
    let mut phases = Phases { plan, best: None, early: HashSet::default() };
    let mut builder = OperatorBuilder::new("Stagger".to_owned(), seeds.stream.scope());
    let (mut input, columns) = (builder.new_input(seeds.stream, Pipeline), seeds.columns);
    let ((mut output, stream), width) = (builder.new_output(), columns.len());
    builder.set_notify_for(0, FrontierInterest::Never);
    builder.build(move |_| {
        move |_| {
            input.for_each(|capability, updates| {
                let until = updates.until();
                for (time, batch) in updates.drain() {
                    let batch = batch.project(&columns);
                    phases.best = phases.ranks(&batch).chain(phases.best).min();
                    let mut delayed = phases.delay(&batch, time, level).ending(until);
                    output.activate().give(&capability, &mut delayed);
                }
            });
        }
    });
    Collection::new(stream, width)
}

/// Tells every worker the best rank of each batch, until the phases are settled. If each measured
/// from its own best, one seed for each worker would enter first, and all but one would be undone.
fn announce_best(
    seeds: Collection<'_>,
    phases: Rc<RefCell<Phases>>,
) -> Stream<'_, LoopTime, Vec<u64>> {
    let mut builder = OperatorBuilder::new("AnnounceBest".to_owned(), seeds.stream.scope());
    let (mut input, columns) = (builder.new_input(seeds.stream, Pipeline), seeds.columns);
    let (mut output, ranks) = builder.new_output::<Vec<u64>>();
    builder.set_notify_for(0, FrontierInterest::Never);
    builder.build(move |_| {
        move |_| {
            let phases = phases.borrow();
            input.for_each(|capability, updates| {
                let batches = updates.drain().filter(|_| phases.best.is_none());
                let best =
                    batches.filter_map(|(_, batch)| phases.ranks(&batch.project(&columns)).min());
                output.activate().give(&capability, &mut best.collect::<Vec<_>>());
            });
        }
    });
    ranks.broadcast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phases_follow_distance_and_fit_in_a_round() {
        let distances = (0..5000).chain((13..64).map(|bit| 1 << bit)).chain([u64::MAX]);
        let phases: Vec<u32> = distances.map(phase_at).collect();
        assert_eq!(phases[..3], [0, 1, 2]);
        assert!(phases.windows(2).all(|pair| pair[1] - pair[0] <= 1));
        assert!((phase_at(u64::MAX) + 1).checked_mul(Stagger::PHASE_ROUNDS).is_some());
    }
}
