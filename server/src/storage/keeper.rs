//! The thread that lets old history go, and takes checkpoints as they fall due.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::{Cancel, Engine};
use tidewell_plan::ArrangementId;

use super::Storage;
use super::recover::Rebuilding;

const ROUND: Duration = Duration::from_millis(250);

/// After a failure it waits twice as long each time, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Dropping it stops the thread, and gives up a checkpoint that is under way.
pub(crate) struct Keeper {
    stop: Cancel,
    thread: Option<JoinHandle<()>>,
}

impl Keeper {
    /// `slack` is that of [`tidewell_store::Store::is_due`].
    pub(crate) fn start(
        engine: Engine,
        storage: Option<Arc<Storage>>,
        slack: usize,
        mut rebuilding: Rebuilding,
    ) -> io::Result<Self> {
        let stop = Cancel::new();
        let keep = {
            let stop = stop.clone();
            move || {
                let (mut pause, mut next_try) = (ROUND, Instant::now());
                while stop.wait(Some(Instant::now() + ROUND), || None::<()>).is_ok() {
                    rebuilding.report(&engine);
                    engine.expire_history();
                    let Some(storage) = storage.as_ref().filter(|_| next_try <= Instant::now())
                    else {
                        continue;
                    };
                    match storage.tend(&engine, slack, &stop) {
                        Err(error) if stop.check().is_ok() => {
                            log!("{}; trying again in {pause:?}", error.message);
                            next_try = Instant::now() + pause;
                            pause = LONGEST_PAUSE.min(2 * pause);
                        }
                        _ => pause = ROUND,
                    }
                }
            }
        };
        Ok(Self { stop, thread: Some(thread::Builder::new().name("keeper".into()).spawn(keep)?) })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.stop.cancel(Error::new(SqlState::ADMIN_SHUTDOWN, "the server is stopping"));
        // A panic there has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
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
