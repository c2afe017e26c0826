//! Stops a statement, whether it is working or waiting.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Instant;

use parking_lot::Mutex;
use tidewell_data::interrupt::Task;
use tidewell_data::{Error, Result};

/// Clones share one flag.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Flag>);

#[derive(Default)]
struct Flag {
    task: Arc<Task>,
    waiter: Mutex<Option<Thread>>,
}

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    /// A thread that serves this task is stopped in the midst of its work too.
    pub fn task(&self) -> &Arc<Task> {
        &self.0.task
    }

    /// Makes every check fail with `error`, until [`Self::reset`].
    pub fn cancel(&self, error: Error) {
        self.0.task.stop(error);
        if let Some(waiter) = &*self.0.waiter.lock() {
            waiter.unpark();
        }
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.task.check()
    }

    pub fn reset(&self) {
        self.0.task.resume();
    }

    /// Parks until `poll` gives something, or `None` at the deadline. Whoever can change the
    /// outcome of `poll` must unpark this thread.
    pub fn wait<T>(
        &self,
        deadline: Option<Instant>,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>> {
        *self.0.waiter.lock() = Some(thread::current());
        loop {
            self.check()?;
            if let Some(ready) = poll() {
                return Ok(Some(ready));
            }
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(left) if left.is_zero() => return Ok(None),
                Some(left) => thread::park_timeout(left),
            }
        }
    }
}
