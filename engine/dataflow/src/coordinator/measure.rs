//! The memory and the time that views take. Workers are asked on demand, so commits pay nothing for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_plan::ArrangementId;
use tidewell_plan::explain::NodeKey;

use super::Engine;
use super::state::Entry;
use crate::render::Readings;
use crate::worker::{Command, Reply};

/// A worker that is stuck in one operator for longer than this is left out.
const PATIENCE: Duration = Duration::from_secs(2);

/// Summed over the workers.
#[derive(Clone, Copy, Default)]
pub struct OperatorUsage {
    pub state_bytes: usize,
    /// `None` if its work is done inside another operator, or is not timed.
    pub busy: Option<Duration>,
}

/// Summed over the dataflows that it runs now.
#[derive(Clone, Copy, Default)]
pub struct WorkerUsage {
    pub dataflows: usize,
    pub state_bytes: usize,
    pub busy: Duration,
}

impl Engine {
    /// About how many bytes only this view holds: its operators' state, and its own arrangement.
    pub fn state_bytes(&self, view: ArrangementId) -> usize {
        let Ok(version) = self.0.state.lock().entry(view).map(|it| it.version.clone()) else {
            return 0;
        };
        let operators: usize = self.readings(Some(view)).map(|it| it.state_bytes()).sum();
        operators + version.rows.bytes() + version.errors.bytes()
    }

    /// By the nodes of the plan that [`Self::describe_view`] describes.
    pub fn operator_usage(&self, view: ArrangementId) -> HashMap<NodeKey, OperatorUsage> {
        let mut usage = HashMap::<_, OperatorUsage>::new();
        for Readings { sizes, times, .. } in self.readings(Some(view)) {
            for (node, bytes) in sizes {
                usage.entry(node).or_default().state_bytes += bytes;
            }
            for (node, time) in times {
                *usage.entry(node).or_default().busy.get_or_insert_default() += time;
            }
        }
        usage
    }

    pub fn worker_usage(&self) -> Vec<WorkerUsage> {
        let mut usage = vec![WorkerUsage::default(); self.0.workers];
        for readings in self.readings(None) {
            let worker = &mut usage[readings.worker];
            worker.dataflows += 1;
            worker.state_bytes += readings.state_bytes();
            worker.busy += readings.busy;
        }
        usage
    }

    /// Those of one view, or else of all.
    fn readings(&self, view: Option<ArrangementId>) -> impl Iterator<Item = Readings> {
        let (reply, replies) = crossbeam_channel::unbounded();
        // The asker may have given up.
        let reply: Reply = Arc::new(move |readings| drop(reply.send(readings)));
        let state = self.0.state.lock();
        let ask = |entry: &Entry| {
            if let Some(id) = entry.view().and_then(|view| view.dataflow) {
                state.instance.send(&Command::Measure { id, reply: reply.clone() });
            }
        };
        match view {
            Some(view) => state.entry(view).into_iter().for_each(ask),
            None => state.entries.values().for_each(ask),
        }
        let deadline = Instant::now() + PATIENCE;
        std::iter::from_fn(move || replies.recv_deadline(deadline).ok())
    }
}
