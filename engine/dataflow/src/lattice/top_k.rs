//! The first rows of each group of a bag. Only the winners are kept.
//!
//! To merge two top-ks is to take the top-k of their rows, so any row that may win is a delta.

use std::sync::Arc;

use tidewell_data::Batch;
use tidewell_lattice::operator::{Delta, Demand, Operator, Seal};
use tidewell_plan::physical;

use super::Machine;
use crate::Time;
use crate::errors::Errors;
use crate::kernel::{self, Kernel, Retractions, RowRange};

pub(crate) struct TopK {
    plan: Arc<physical::TopK>,
    range: RowRange,
    /// The winners up to `now`.
    winners: kernel::TopK,
    now: Time,
    phase: Phase,
    /// Rows for later times. If spans can end, all rows wait here until their time closes, since a
    /// row that is sent again must not compete with itself.
    open: Seal<Batch>,
    ends: Retractions,
    deltas: Demand,
    outbox: Option<Delta<Batch>>,
}

#[derive(PartialEq, Eq)]
enum Phase {
    Unchanged,
    Changed,
    Closing,
}

impl TopK {
    pub(crate) fn new(plan: Arc<physical::TopK>, range: RowRange, ends: Retractions) -> Self {
        Self {
            winners: kernel::TopK::new(Arc::clone(&plan), range, Retractions::Never),
            plan,
            range,
            now: Time::default(),
            phase: Phase::Unchanged,
            open: Seal::default(),
            ends,
            deltas: Demand::Unwanted,
            outbox: None,
        }
    }

    fn best_of(&self, rows: Batch, errors: &mut Errors) -> Batch {
        let mut best = kernel::TopK::new(Arc::clone(&self.plan), self.range, Retractions::Never);
        best.push(0, self.winners.contenders(rows), errors);
        best.close();
        Batch::concat(self.plan.width, std::iter::from_fn(|| best.pull(errors)))
    }

    fn take(&mut self, rows: Batch) {
        self.winners.push(0, rows, &mut Errors::default());
        self.phase = Phase::Changed;
    }
}

impl Machine for TopK {
    fn demand(&mut self, deltas: Demand, _sealed: Demand) {
        self.deltas = deltas;
    }

    fn push(&mut self, _port: usize, delta: Delta<Batch>, errors: &mut Errors) {
        if self.deltas == Demand::Wanted && delta.span.lasts() {
            self.outbox = Some(delta.clone().map(|rows| self.best_of(rows, errors)));
        }
        match self.ends {
            Retractions::Never if delta.span.from <= self.now => self.take(delta.value),
            Retractions::Never => self.open.add(delta.map(|rows| self.winners.contenders(rows))),
            Retractions::Possible => self.open.add(delta),
        }
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Delta<Batch>> {
        self.outbox.take()
    }

    fn advance(&mut self, frontier: Time) -> Option<(Time, Batch)> {
        while self.now < frontier {
            if let Some((_, rows)) = self.open.next_closed(self.now.next()) {
                let order: Vec<usize> = (0..rows.width()).collect();
                self.take(if self.ends == Retractions::Never {
                    rows
                } else {
                    rows.consolidate(&order)
                });
            }
            if self.phase == Phase::Changed {
                self.winners.close();
                self.phase = Phase::Closing;
            }
            if let Some(changes) = self.winners.pull(&mut Errors::default()) {
                return Some((self.now, changes));
            }
            self.phase = Phase::Unchanged;
            self.now = self.open.held().map_or(frontier, |first| first.min(frontier));
        }
        None
    }

    fn first_open(&self) -> Option<Time> {
        (self.phase != Phase::Unchanged).then_some(self.now).or(self.open.held())
    }

    fn state_bytes(&self) -> usize {
        self.winners.state_bytes()
    }
}
