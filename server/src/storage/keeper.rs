//! The thread that lets old history go and takes checkpoints, and the one that syncs the log's mark.
//!
//! They are two, so that the mark does not wait for a checkpoint that is slow or failing.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::Result;
use tidewell_dataflow::{Cancel, Engine};
use tidewell_plan::ArrangementId;

use super::Storage;
use super::recover::Rebuilding;
use crate::background::Background;

const ROUND: Duration = Duration::from_millis(250);

/// After a failure it waits twice as long each time, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// `slack` is that of [`tidewell_store::Store::is_due`]. Stopping them gives up a checkpoint that is
/// under way.
pub(crate) fn keep(
    engine: Engine,
    storage: Option<Arc<Storage>>,
    slack: usize,
    mut rebuilding: Rebuilding,
) -> io::Result<Vec<Background>> {
    let sync = |storage: Arc<Storage>| {
        let mut backoff = Backoff::new();
        Background::every(ROUND, "syncer", move |stop| {
            backoff.attempt(stop, || storage.store()?.rest());
        })
    };
    let (syncer, mut backoff) = (storage.clone().map(sync).transpose()?, Backoff::new());
    let keeper = Background::every(ROUND, "keeper", move |stop| {
        rebuilding.report(&engine);
        engine.expire_history();
        if let Some(storage) = &storage {
            backoff.attempt(stop, || storage.tend(&engine, slack, stop));
        }
    })?;
    Ok([keeper].into_iter().chain(syncer).collect())
}

struct Backoff {
    pause: Duration,
    next_try: Instant,
}

impl Backoff {
    fn new() -> Self {
        Self { pause: ROUND, next_try: Instant::now() }
    }

    fn attempt(&mut self, stop: &Cancel, work: impl FnOnce() -> Result<()>) {
        if self.next_try > Instant::now() {
            return;
        }
        match work() {
            Err(error) if stop.check().is_ok() => {
                log!("{}; trying again in {:?}", error.message, self.pause);
                self.next_try = Instant::now() + self.pause;
                self.pause = LONGEST_PAUSE.min(2 * self.pause);
            }
            _ => self.pause = ROUND,
        }
    }
}

impl Storage {
    fn tend(&self, engine: &Engine, slack: usize, stop: &Cancel) -> Result<()> {
        let store = self.store()?;
        let tables: Vec<_> = store.tables().into_iter().map(ArrangementId).collect();
        let (bytes, commits) = engine.weigh(&tables);
        if store.is_due(bytes, commits, slack) {
            self.checkpoint(engine, stop)?;
            crate::memory::release_thread_cache();
        }
        Ok(())
    }
}
