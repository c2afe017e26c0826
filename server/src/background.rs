//! A thread that works for as long as the server runs.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tidewell_data::{Error, SqlState};
use tidewell_dataflow::Cancel;

use crate::server::STACK_BYTES;

/// Dropping it cancels the work, and waits for the thread.
pub(crate) struct Background {
    stop: Cancel,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    /// Calls `work` after each `pause`.
    pub(crate) fn every(
        pause: Duration,
        name: &str,
        mut work: impl FnMut(&Cancel) + Send + 'static,
    ) -> io::Result<Self> {
        let stop = Cancel::new();
        let thread =
            thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn({
                let stop = stop.clone();
                move || {
                    while stop.wait(Some(Instant::now() + pause), || None::<()>).is_ok() {
                        work(&stop);
                    }
                }
            })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.cancel(Error::new(SqlState::ADMIN_SHUTDOWN, "the server is stopping"));
        // A panic there has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
