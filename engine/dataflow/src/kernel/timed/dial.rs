//! Finds the times at which a function of the clock passes a value.
//!
//! The function is a few turns, each of which is inverted by trying it, so the answers are exactly
//! SQL's. It may pass a value several times: `now() - interval '1 month'` goes through 28 February
//! on each of the last four days of March.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};
use tidewell_data::{Batch, Column, Datum, Env, Type};
use tidewell_plan::Expr;
use tidewell_plan::temporal::{Motion, Turn};

/// The points, ascending, at which a condition changes. Before the first it is false.
pub(super) type Flips = SmallVec<[i64; 4]>;

/// A flip here makes a condition true from the start.
pub(super) const ALWAYS: i64 = i64::MIN;

/// The clock never gets beyond these, which are some 4,000 years BC and 128,000 AD.
const TIMESTAMPS: RangeInclusive<i64> = -190_000_000_000_000_000..=4_000_000_000_000_000_000;
const DATES: RangeInclusive<i64> = *TIMESTAMPS.start() / DAY..=*TIMESTAMPS.end() / DAY;

const DAY: i64 = 86_400_000_000;

/// A shift's offsets all lie this near each other, and each lasts for at least `SAMPLE`.
const SWING: i64 = 6 * DAY;
const SAMPLE: i64 = DAY / 48;

/// Offsets are found for 2⁴⁰ µs of results at once, which is 13 days.
const STRETCH_BITS: u32 = 40;
const MOST_STRETCHES: usize = 4096;

/// How many steps of a rise are remembered.
const MOST_STEPS: usize = 1 << 16;

pub(super) struct Dial {
    hands: Vec<Hand>,
}

struct Hand {
    trial: Trial,
    motion: Motion,
    /// The least argument and the least result that are still to come.
    floor: (i64, i64),
    last_argument: i64,
    /// Of a shift, for each stretch of results: each offset, and the argument from which it holds.
    offsets: HashMap<i64, Vec<(i64, i64)>>,
    /// Of a rise, for each result that has been found: the one before it, and its first argument.
    steps: BTreeMap<i64, (i64, i64)>,
}

struct Trial {
    expr: Expr,
    env: Arc<Env>,
}

impl Dial {
    pub(super) fn new(turns: Vec<Turn>, env: &Arc<Env>) -> Self {
        let hand = |Turn { expr, motion, from }| Hand {
            trial: Trial { expr, env: Arc::clone(env) },
            motion,
            floor: (ALWAYS, ALWAYS),
            last_argument: *if from == Type::Date { DATES } else { TIMESTAMPS }.end(),
            offsets: HashMap::default(),
            steps: BTreeMap::new(),
        };
        Self { hands: turns.into_iter().map(hand).collect() }
    }

    /// Later answers need only be right from the timestamp `now` on.
    pub(super) fn start_at(&mut self, now: i64) {
        self.hands.iter_mut().fold(now, |least, hand| hand.start_at(least));
    }

    /// The timestamps at which "the function is at least `value`" changes.
    pub(super) fn reaches(&mut self, value: i64) -> Flips {
        let mut flips: Flips = smallvec![value];
        for hand in self.hands.iter_mut().rev() {
            for result in std::mem::take(&mut flips) {
                hand.reaches(result, &mut flips);
            }
        }
        flips
    }
}

/// Two flips at one point are none.
pub(super) fn flip(flips: &mut Flips, at: i64) {
    match flips.binary_search(&at) {
        Ok(known) => drop(flips.remove(known)),
        Err(place) => flips.insert(place, at),
    }
}

impl Hand {
    fn start_at(&mut self, argument: i64) -> i64 {
        if self.floor.0 != argument {
            let result = self.trial.one(argument);
            self.floor = (argument, result);
            while let Some(passed) = self.steps.first_entry().filter(|it| *it.key() <= result) {
                passed.remove();
            }
            if self.motion == Motion::Shift {
                let later = self.offsets_near(result).iter().filter(|(from, _)| *from > argument);
                self.floor.1 = later.fold(result, |least, (from, offset)| least.min(from + offset));
            }
        }
        self.floor.1
    }

    fn reaches(&mut self, value: i64, flips: &mut Flips) {
        if value <= self.floor.1 {
            return flip(flips, ALWAYS);
        }
        if self.motion == Motion::Rise {
            return self.search(value).into_iter().for_each(|at| flip(flips, at));
        }
        let (offsets, mut holds) = (self.offsets_near(value), false);
        for (at, &(from, offset)) in offsets.iter().enumerate() {
            let (until, first) = (offsets.get(at + 1).map_or(i64::MAX, |it| it.0), value - offset);
            if holds != (first <= from) {
                flip(flips, from);
            }
            holds = first < until;
            if holds && first > from {
                flip(flips, first);
            }
        }
    }

    /// The first argument whose result is at least `value`, which is above the floor.
    fn search(&mut self, value: i64) -> Option<i64> {
        if let Some((_, &(earlier, first))) = self.steps.range(value..).next()
            && earlier < value
        {
            return Some(first);
        }
        let (mut below, mut stride) = (self.floor.0, 1_i64);
        while self.trial.one(self.last_argument.min(below + stride)) < value {
            (below, stride) = (below + stride, 2 * stride);
            if below >= self.last_argument {
                return None;
            }
        }
        let above = self.last_argument.min(below + stride);
        let first = bisect(below, above, |at| self.trial.one(at) >= value);
        if self.steps.len() >= MOST_STEPS {
            self.steps.pop_last();
        }
        self.steps.insert(self.trial.one(first), (self.trial.one(first - 1), first));
        Some(first)
    }

    /// The offsets of all the arguments whose results are near this one.
    fn offsets_near(&mut self, result: i64) -> &[(i64, i64)] {
        if !TIMESTAMPS.contains(&result) {
            return &[];
        }
        if self.offsets.len() >= MOST_STRETCHES {
            self.offsets.clear();
        }
        let (stretch, Self { trial, offsets, floor, .. }) = (result >> STRETCH_BITS, self);
        offsets.entry(stretch).or_insert_with(|| trial.offsets(stretch << STRETCH_BITS, floor.0))
    }
}

impl Trial {
    /// A result that is out of range counts as the latest of all.
    fn many(&self, arguments: Vec<i64>) -> Vec<i64> {
        let rows = arguments.len();
        let batch = Batch::new([Column::from_words(arguments)], vec![1; rows]);
        let results = self.expr.evaluate(&batch, &self.env, &mut Vec::new());
        let word = |row| if let Datum::Word(word) = results.get(row) { word } else { i64::MAX };
        (0..rows).map(word).collect()
    }

    fn one(&self, argument: i64) -> i64 {
        self.many(vec![argument])[0]
    }

    fn offset(&self, argument: i64) -> i64 {
        self.one(argument).saturating_sub(argument)
    }

    /// For the stretch of results that starts at `first`. `known` is any argument that has a result.
    fn offsets(&self, first: i64, known: i64) -> Vec<(i64, i64)> {
        let start = first.saturating_sub(self.offset(known)).saturating_sub(SWING);
        if !TIMESTAMPS.contains(&start) {
            return Vec::new();
        }
        let end = start + (1 << STRETCH_BITS) + 2 * SWING;
        let samples: Vec<_> = (start..end).step_by(SAMPLE as usize).collect();
        let mut offsets = vec![(ALWAYS, self.offset(start))];
        for (&sample, result) in samples.iter().zip(self.many(samples.clone())) {
            while let Some(&(from, offset)) = offsets.last()
                && offset != result.saturating_sub(sample)
            {
                let next =
                    bisect(from.max(sample - SAMPLE), sample, |at| self.offset(at) != offset);
                offsets.push((next, self.offset(next)));
            }
        }
        offsets
    }
}

/// A point after `below`, and at most `above`, at which `holds` becomes true.
fn bisect(mut below: i64, mut above: i64, holds: impl Fn(i64) -> bool) -> i64 {
    while above - below > 1 {
        let middle = below + (above - below) / 2;
        *(if holds(middle) { &mut above } else { &mut below }) = middle;
    }
    above
}
