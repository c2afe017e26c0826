//! How much memory a view holds. Workers are asked on demand, so commits pay nothing for it.

use std::time::{Duration, Instant};

use tidewell_plan::ArrangementId;

use super::Engine;
use crate::worker::Command;

/// A worker that is stuck in one operator for longer than this is left out.
const PATIENCE: Duration = Duration::from_secs(2);

impl Engine {
    /// About how many bytes only this view holds: its operators' state, and its own arrangement.
    pub fn state_bytes(&self, view: ArrangementId) -> usize {
        let (reply, replies) = crossbeam_channel::unbounded();
        let state = self.0.state.lock();
        let Ok(entry) = state.entry(view) else { return 0 };
        let version = entry.version.clone();
        if let Some(id) = entry.view().and_then(|view| view.dataflow) {
            state.instance.send(&Command::Measure { id, reply: reply.clone() });
        }
        drop((state, reply));
        let deadline = Instant::now() + PATIENCE;
        let operators: usize = std::iter::from_fn(|| replies.recv_deadline(deadline).ok()).sum();
        operators + version.rows.bytes() + version.errors.bytes()
    }
}
