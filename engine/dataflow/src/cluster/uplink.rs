//! A follower's end of its link: what its workers have in the place of the coordinator.

use std::collections::HashMap;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use tidewell_data::{Batch, Error, interrupt};

use super::RETRY;
use super::epoch::Epoch;
use super::message::{self, Pieces, Report};
use crate::Time;
use crate::arrangement::{Run, Version};
use crate::coordinator::{Coordinator, DataflowId, Sealed};

pub(super) struct Uplink {
    socket: Mutex<TcpStream>,
    epoch: Arc<Epoch>,
    workers: usize,
    on_rest: fn(),
    /// The workers that wait for an answer.
    asking: Mutex<HashMap<u64, Sender<Option<Arc<Version>>>>>,
    last_ticket: AtomicU64,
}

impl Uplink {
    pub(super) fn new(socket: TcpStream, epoch: Arc<Epoch>, workers: usize, on_rest: fn()) -> Self {
        let (asking, last_ticket) = Default::default();
        Self { socket: Mutex::new(socket), epoch, workers, on_rest, asking, last_ticket }
    }

    pub(super) fn send(&self, report: &Report) {
        let sent = interrupt::shield(|| message::send(&mut *self.socket.lock(), report));
        sent.unwrap_or_else(|error| self.epoch.lose(0, &error));
    }

    pub(super) fn answer(&self, ticket: u64, version: Option<Arc<Version>>) {
        // The worker has given up only if the epoch has ended.
        let _ = self.asking.lock().remove(&ticket).map(|worker| worker.send(version));
    }
}

impl Coordinator for Uplink {
    fn seal(&self, id: DataflowId, Sealed { worker, upper, due, rows, errors }: Sealed) {
        let pieces = |runs: Vec<(Time, Arc<Run>)>| {
            runs.into_iter().map(|it| (it.0, Pieces::of(&it.1))).collect()
        };
        self.send(&Report::Seal {
            id,
            worker,
            upper,
            due,
            rows: pieces(rows),
            errors: pieces(errors),
        });
    }

    fn tap(&self, id: DataflowId, time: Time, rows: &Batch) {
        self.send(&Report::Tap { id, time, rows: tidewell_store::to_bytes(rows).into() });
    }

    fn input_after(&self, id: DataflowId, input: usize, time: Time) -> Option<Arc<Version>> {
        let (ticket, (reply, answer)) =
            (self.last_ticket.fetch_add(1, Ordering::Relaxed), crossbeam_channel::bounded(1));
        self.asking.lock().insert(ticket, reply);
        self.send(&Report::Ask { id, input, time, ticket });
        // Once the epoch has ended, nothing that this worker makes can leave the process.
        while self.epoch.cause().is_none() {
            if let Ok(version) = answer.recv_timeout(RETRY) {
                return version;
            }
        }
        None
    }

    fn held_bytes(&self, _: DataflowId, state_bytes: usize) -> usize {
        self.workers * state_bytes
    }

    fn rest(&self) {
        (self.on_rest)();
    }

    fn fail(&self, id: DataflowId, error: Error) {
        self.send(&Report::Fail { id, error });
    }

    fn exhaust(&self, id: DataflowId, error: Error, is_contended: bool) {
        self.send(&Report::Exhaust { id, error, is_contended });
    }

    /// No plan for a cluster has a kernel.
    fn unfit(&self, id: DataflowId, cause: &'static str) {
        self.fail(id, Error::internal(cause));
    }

    fn crash(&self, culprit: Option<DataflowId>, error: Error) {
        self.send(&Report::Crash { culprit, error });
    }
}
