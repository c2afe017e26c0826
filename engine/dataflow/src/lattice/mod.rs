//! The lattice library's operators, over column batches. They know nothing of timely.
//!
//! Unlike a kernel, a machine takes its deltas in any order of time, and waits for nothing before
//! it sends deltas of its own.

mod aggregates;
mod dominance;
mod gather;
mod join;
mod reduce;
mod top_k;

use tidewell_data::Batch;
use tidewell_lattice::operator::{Delta, Demand};

pub(crate) use dominance::{Dominance, cell_kind};
pub(crate) use gather::Gather;
pub(crate) use join::{Arrangements, Join};
pub(crate) use reduce::{Reduce, Sends};
pub(crate) use top_k::TopK;

use crate::Time;
use crate::errors::Errors;

/// After each `push` and `flush`, `pull` until it gives nothing. Before `advance`, `flush`.
pub(crate) trait Machine {
    /// Says which outputs have readers. Only that for deltas ever changes.
    fn demand(&mut self, _deltas: Demand, _sealed: Demand) {}

    fn push(&mut self, port: usize, delta: Delta<Batch>, errors: &mut Errors);

    /// Whether it holds deltas back, so that several pushes may cost one output.
    fn holds_back(&self) -> bool {
        false
    }

    /// Lets them out.
    fn flush(&mut self) {}

    /// Does a bounded amount of work. The batch may be empty though more follows.
    fn pull(&mut self, errors: &mut Errors) -> Option<Delta<Batch>>;

    /// No delta will be earlier than `frontier`. Gives some sealed changes, until there are none.
    fn advance(&mut self, _frontier: Time) -> Option<(Time, Batch)> {
        None
    }

    /// The earliest time whose closing would give it something to do.
    fn first_open(&self) -> Option<Time> {
        None
    }

    /// It has nothing queued.
    fn rest(&mut self) {}

    /// About how much memory its state takes.
    fn state_bytes(&self) -> usize {
        0
    }
}

/// The deltas in the ordinary changes of something that only grows.
pub(crate) fn insertions(changes: Batch) -> Batch {
    changes.retain(|batch, row| batch.diffs[row] > 0)
}
