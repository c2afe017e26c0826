//! Stops a statement, whether it is working or waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Instant;

use parking_lot::Mutex;
use tidewell_data::{Error, Result};

/// Clones share one flag.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Flag>);

#[derive(Default)]
struct Flag {
    raised: AtomicBool,
    reason: Mutex<Option<Error>>,
    waiter: Mutex<Option<Thread>>,
}

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every check fail with `error`, until [`Self::reset`].
    pub fn cancel(&self, error: Error) {
        *self.0.reason.lock() = Some(error);
        self.0.raised.store(true, Ordering::SeqCst);
        if let Some(waiter) = &*self.0.waiter.lock() {
            waiter.unpark();
        }
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.0.raised.load(Ordering::SeqCst) {
            return self.0.reason.lock().clone().map_or(Ok(()), Err);
        }
        Ok(())
    }

    pub fn reset(&self) {
        self.0.raised.store(false, Ordering::SeqCst);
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
