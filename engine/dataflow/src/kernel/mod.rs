//! The relational operators, as state machines that know nothing of timely.
//!
//! A kernel is given the changes to its inputs for one time, and yields the change to its output.
//! A dataflow drives it once for each commit. A `SELECT` drives it once, and a loop in a `SELECT`
//! once for each round.

mod accumulate;
mod combine;
mod fixpoint;
mod flat_map;
mod join;
mod multiset;
mod range;
mod ranking;
mod reduce;
mod stage;
mod table;
mod threshold;
mod timed;
mod top_k;
mod window;

use std::sync::Arc;

use tidewell_data::{Batch, interrupt};

pub(crate) use accumulate::CellSource;
pub(crate) use combine::Combine;
pub(crate) use fixpoint::{fixpoint, forest};
pub(crate) use flat_map::FlatMap;
pub(crate) use join::{Join, LEFT, Probe, RIGHT, SideState};
pub(crate) use multiset::spilled_bytes;
pub(crate) use range::RowRange;
pub(crate) use reduce::Reduce;
pub(crate) use stage::{Stage, evaluate_values};
pub(crate) use threshold::Threshold;
pub(crate) use timed::{Agenda, Stopped, Timed};
pub(crate) use top_k::TopK;
pub(crate) use window::{Frames, Window};

use crate::arrangement::Version;
use crate::errors::Errors;

/// For each time: `open`, then `push` every batch of the last input, then of the one before it, and
/// so on, and then `close`. After each `push` and after `close`, `pull` until it gives nothing.
pub(crate) trait Kernel {
    fn open(&mut self, _inputs: &[Input]) {}

    /// Whether the batches of its inputs may also come mixed, so that none need wait.
    fn takes_any_order(&self) -> bool {
        false
    }

    fn push(&mut self, port: usize, batch: Batch, errors: &mut Errors);

    fn close(&mut self) {}

    /// Does a bounded amount of work. The batch may be empty though more follows.
    fn pull(&mut self, errors: &mut Errors) -> Option<Batch>;

    /// About how much memory its state takes.
    fn state_bytes(&self) -> usize {
        0
    }
}

/// An arrangement that a plan reads, at one time.
#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) before: Arc<Version>,
    pub(crate) change: Option<Arc<Version>>,
    pub(crate) after: Arc<Version>,
}

impl Input {
    pub(crate) fn unchanged(version: Arc<Version>) -> Self {
        Self { before: Arc::clone(&version), change: None, after: version }
    }

    /// The input at a time just before.
    pub(crate) fn earlier(&self) -> Self {
        Self::unchanged(Arc::clone(&self.before))
    }

    /// The input as a new dataflow sees it: all of it arrives at once.
    pub(crate) fn whole(version: Arc<Version>) -> Self {
        let empty = Version::empty(Arc::clone(&version.rows.layout), version.rows.shards);
        Self { before: Arc::new(empty), change: Some(Arc::clone(&version)), after: version }
    }
}

/// Whether a kernel must be ready for its rows to be taken back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retractions {
    Possible,
    Never,
}

/// The state of each key of an operator.
pub(crate) type KeyMap<V> = hashbrown::HashMap<Key, V, foldhash::fast::RandomState>;

/// Call it before adding up to `more` keys.
#[inline]
pub(crate) fn reserve_keys<V>(map: &KeyMap<V>, more: usize) {
    interrupt::reserve_table(more, map.capacity() - map.len(), || map.allocation_size());
}

/// A packed key that a map can look up, and make, from a slice.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key(tidewell_data::packed::Packed);

impl std::borrow::Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self(smallvec::SmallVec::from_slice(bytes))
    }
}

/// Whether a container has emptied so far that it should give its memory back.
pub(crate) fn is_sparse(len: usize, capacity: usize) -> bool {
    capacity > 1024 && len < capacity / 4
}
