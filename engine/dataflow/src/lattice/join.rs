//! The library's join, with the tables and shared arrangements of the join kernel behind it.
//!
//! A side that is sought in an arrangement has that as its base. Its input is then not rows, but
//! notices that the arrangement has changed, in order of time. The join reads each change whole
//! before it takes anything else, so the other side meets either all of it or none.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::RandomState;
use tidewell_data::{Batch, Env, packed};
use tidewell_lattice::operator::{self, Delta, Span, Table};
use tidewell_plan::physical;

use super::{Dominance, Machine, insertions};
use crate::Time;
use crate::arrangement::{Cursor, Version};
use crate::errors::Errors;
use crate::kernel::{Input, Probe, SideState};

/// Where a join finds the plan's inputs.
pub(crate) trait Arrangements {
    /// An input at a time for which there has been a notice.
    fn at(&self, input: usize, time: Time) -> Option<Input>;

    /// An input after its change at `time`, provided that no later one has been published.
    fn after(&self, input: usize, time: Time) -> Option<Arc<Version>>;
}

pub(crate) struct Join {
    common: Rc<Common>,
    join: operator::Join<Side>,
    frontier: Time,
    arrangements: Rc<dyn Arrangements>,
    shared: [Shared; 2],
    /// The change that is being read: its side, its span, and its rows on this worker.
    reading: Option<(usize, Span, Cursor)>,
    worker: usize,
}

/// How far a side has followed its arrangement, if it has one.
#[derive(Default)]
struct Shared {
    /// The last change that the base includes.
    seen: Option<Time>,
    /// The versions after later changes, whose rows the library keeps meanwhile.
    ahead: VecDeque<(Time, Arc<Version>)>,
}

struct Common {
    plan: Arc<physical::Join>,
    dominance: [Option<Dominance>; 2],
    hasher: RandomState,
    errors: RefCell<Errors>,
}

struct Side {
    common: Rc<Common>,
    port: usize,
    state: SideState,
}

impl Join {
    pub(crate) fn new(
        plan: Arc<physical::Join>,
        dominance: [Option<Dominance>; 2],
        arrangements: Rc<dyn Arrangements>,
        env: &Arc<Env>,
        worker: usize,
    ) -> Self {
        let (hasher, errors) = Default::default();
        let common = Rc::new(Common { plan, dominance, hasher, errors });
        let side = |port: usize| {
            let state = SideState::planned(&common.plan, port, env);
            Side { common: Rc::clone(&common), port, state }
        };
        let join = operator::Join::new([0, 1].map(side));
        let (frontier, shared) = Default::default();
        Self { common, join, frontier, arrangements, shared, reading: None, worker }
    }

    fn add(&mut self, port: usize, delta: Delta<Batch>) {
        self.join.add(port, delta.map(|rows| rows.without_nulls(&self.common.plan.strict)));
    }

    /// Makes sure that a side has its arrangement in hand.
    fn borrow(&mut self, port: usize) {
        if let SideState::Shared { scan, cursor: cursor @ None, .. } =
            &mut self.join.base(port).state
            && let Some(seen) = self.shared[port].seen
        {
            *cursor =
                self.arrangements.after(scan.input, seen).map(|it| Box::new(it.rows.cursor()));
        }
    }

    fn take_notice(&mut self, port: usize, span: Span, input: Input) {
        let is_unmatched = self.join.tables(1 - port).all(|side| side.state.is_empty());
        let (shared, base) = (&mut self.shared[port], &mut self.join.base(port).state);
        let is_ahead = span.from > self.frontier;
        if is_ahead {
            if shared.ahead.is_empty() {
                base.seek_in(Some(&input.before));
            }
            shared.ahead.push_back((span.from, input.after));
        } else {
            base.seek_in(Some(&input.after));
            shared.seen = Some(span.from);
        }
        let change = input.change.filter(|_| is_ahead || !is_unmatched);
        self.reading = change.map(|change| (port, span, change.rows.shard(self.worker).scan()));
    }
}

impl Machine for Join {
    fn push(&mut self, port: usize, delta: Delta<Batch>, _errors: &mut Errors) {
        self.borrow(1 - port);
        let Some(shared) = &self.common.plan.shared[port] else { return self.add(port, delta) };
        if let Some(input) = self.arrangements.at(shared.scan.input, delta.span.from) {
            self.take_notice(port, delta.span, input);
        }
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Delta<Batch>> {
        if let Some(pairs) = self.join.next_pairs() {
            errors.fatal = errors.fatal.take().or(self.common.errors.take().fatal);
            return Some(pairs);
        }
        let (port, span, mut change) = self.reading.take()?;
        let SideState::Shared { scan, stage, .. } = &self.join.base(port).state else {
            return None;
        };
        let value = stage.apply(insertions(change.next_batch(&scan.columns)?), errors);
        self.add(port, Delta { span, value });
        self.reading = Some((port, span, change));
        Some(Delta { span, value: Batch::default() })
    }

    fn advance(&mut self, frontier: Time) -> Option<(Time, Batch)> {
        self.frontier = frontier;
        self.join.close(frontier);
        for (port, shared) in self.shared.iter_mut().enumerate() {
            while let Some((time, after)) = shared.ahead.pop_front_if(|it| it.0 <= frontier) {
                self.join.base(port).state.seek_in(Some(&after));
                shared.seen = Some(time);
            }
        }
        None
    }

    fn first_open(&self) -> Option<Time> {
        let ahead = self.shared.iter().filter_map(|shared| Some(shared.ahead.front()?.0));
        ahead.chain(self.join.first_open()).min()
    }

    /// To hold a version would keep compaction from freeing its runs.
    fn rest(&mut self) {
        for port in (0..2).filter(|&port| self.shared[port].ahead.is_empty()) {
            self.join.base(port).state.seek_in(None);
        }
    }

    fn state_bytes(&self) -> usize {
        (0..2).flat_map(|port| self.join.tables(port)).map(|side| side.state.bytes()).sum()
    }
}

impl Table for Side {
    type Rows = Batch;
    type Search = Probe;

    fn empty(&self) -> Self {
        let state = SideState::private(&self.common.plan, self.port);
        Self { common: Rc::clone(&self.common), port: self.port, state }
    }

    fn insert(&mut self, rows: &Batch) {
        match &self.common.dominance[self.port] {
            Some(dominance) => self.state.insert_thinning(rows, |all| dominance.thin(all)),
            None => self.state.insert(rows),
        }
    }

    fn hashes(&self, rows: &Batch) -> Vec<u64> {
        let mut key = Vec::new();
        let hash = |row| {
            key.clear();
            packed::pack_row(&rows.columns[..self.common.plan.keys], row, &mut key);
            self.common.hasher.hash_one(&key)
        };
        (0..rows.len()).map(hash).collect()
    }

    fn pick(rows: &Batch, positions: &[u32]) -> Batch {
        rows.gather(positions)
    }

    fn search(rows: Batch) -> Probe {
        Probe::new(rows)
    }

    fn pairs(&mut self, probe: &mut Probe) -> Option<Batch> {
        let Common { plan, errors, .. } = &*self.common;
        self.state.pairs(plan, 1 - self.port, probe, &mut errors.borrow_mut())
    }
}
