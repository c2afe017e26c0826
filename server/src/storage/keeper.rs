//! The thread that lets old history go, and takes checkpoints as they fall due.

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

/// `slack` is that of [`tidewell_store::Store::is_due`]. Stopping it gives up a checkpoint that is
/// under way.
pub(crate) fn keep(
    engine: Engine,
    storage: Option<Arc<Storage>>,
    slack: usize,
    mut rebuilding: Rebuilding,
) -> io::Result<Background> {
    let (mut pause, mut next_try) = (ROUND, Instant::now());
    Background::every(ROUND, "keeper", move |stop| {
        rebuilding.report(&engine);
        engine.expire_history();
        let Some(storage) = storage.as_ref().filter(|_| next_try <= Instant::now()) else { return };
        match storage.tend(&engine, slack, stop) {
            Err(error) if stop.check().is_ok() => {
                log!("{}; trying again in {pause:?}", error.message);
                next_try = Instant::now() + pause;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
            _ => pause = ROUND,
        }
    })
}

impl Storage {
    fn tend(&self, engine: &Engine, slack: usize, stop: &Cancel) -> Result<()> {
        let store = self.store()?;
        store.rest()?;
        let tables: Vec<_> = store.tables().into_iter().map(ArrangementId).collect();
        let (bytes, commits) = engine.weigh(&tables);
        if store.is_due(bytes, commits, slack) {
            self.checkpoint(engine, stop)?;
            crate::memory::release_thread_cache();
        }
        Ok(())
    }
}
