//! A connection's statements, or a dataflow: something that can be stopped, and that grows.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::budget;
use crate::{Error, Result};

/// A task counts as growing for this long after its growth last reached a new height.
const GROWING_MS: u64 = 500;

/// How many tasks are stopped, so that most polls need not find their own.
static STOPPED: AtomicUsize = AtomicUsize::new(0);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Default)]
pub struct Task {
    stopped: AtomicBool,
    reason: Mutex<Option<Error>>,
    /// The net bytes allocated for the transaction, or for the commit that a dataflow works on.
    growth: AtomicIsize,
    peak: AtomicIsize,
    /// When `peak` last rose far, in milliseconds since [`EPOCH`].
    peak_time: AtomicU64,
    intent: AtomicU8,
    /// What the process held when the task's intent became to free memory.
    pub(super) base: AtomicUsize,
    /// Whether the budget knows of it.
    pub(super) listed: AtomicBool,
}

/// What will become of the memory that a task takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Compute,
    /// It collects rows for a table. Sorting and logging them takes as much again.
    Store,
    /// It takes memory only to give more back.
    Free,
}

impl Task {
    /// Makes every check fail with `reason`, until [`Self::resume`].
    pub fn stop(&self, reason: Error) {
        let mut held = self.reason();
        *held = Some(reason);
        if !self.stopped.swap(true, SeqCst) {
            STOPPED.fetch_add(1, SeqCst);
        }
    }

    pub fn resume(&self) {
        if self.stopped.load(SeqCst) {
            let _held = self.reason();
            if self.stopped.swap(false, SeqCst) {
                STOPPED.fetch_sub(1, SeqCst);
            }
        }
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.stopped.load(SeqCst) { self.reason().clone().map_or(Ok(()), Err) } else { Ok(()) }
    }

    pub fn set_intent(self: &Arc<Self>, intent: Intent) {
        if intent == Intent::Free {
            self.base.store(budget::used().saturating_sub(self.growth()), Relaxed);
            budget::list(self);
        }
        // An earlier statement of the transaction may have gone higher.
        self.peak.store(self.growth.load(Relaxed), Relaxed);
        self.intent.store(intent as u8, Relaxed);
    }

    /// What it has taken so far is no longer growth: it has been freed, or belongs to the data.
    pub fn settle(&self) {
        self.growth.store(0, Relaxed);
        self.peak.store(0, Relaxed);
    }

    pub fn growth(&self) -> usize {
        self.growth.load(Relaxed).max(0) as usize
    }

    pub(super) fn intent(&self) -> Intent {
        [Intent::Compute, Intent::Store, Intent::Free][usize::from(self.intent.load(Relaxed))]
    }

    pub(super) fn grow(&self, bytes: isize) {
        if bytes == 0 {
            return;
        }
        let growth = self.growth.fetch_add(bytes, Relaxed) + bytes;
        if growth > self.peak.load(Relaxed) + budget::STEP_BYTES {
            self.peak.store(growth, Relaxed);
            self.peak_time.store(now_ms(), Relaxed);
        }
    }

    pub(super) fn is_growing(&self) -> bool {
        now_ms().saturating_sub(self.peak_time.load(Relaxed)) < GROWING_MS
    }

    fn reason(&self) -> MutexGuard<'_, Option<Error>> {
        self.reason.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.resume();
    }
}

#[inline]
pub(super) fn any_stopped() -> bool {
    STOPPED.load(Relaxed) > 0
}

fn now_ms() -> u64 {
    EPOCH.elapsed().as_millis() as u64
}
