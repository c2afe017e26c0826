//! Gives freed memory back to the operating system when the server falls idle.
//!
//! mimalloc releases freed pages after a delay, but looks at the clock only when it next allocates
//! or frees, which an idle server never does. With no delay, a busy one would fault the same pages
//! in over and over. So a thread forces the release once work has stopped.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

/// The waits before each release. Workers go on freeing for a while after the last statement.
const PAUSES_MS: [u64; 7] = [500, 500, 1000, 1000, 2000, 5000, 20_000];

/// Dropping it ends its thread.
pub(crate) struct Trimmer {
    /// Set from some activity until the thread has seen it, so a busy server rarely sends.
    told: Arc<AtomicBool>,
    activity: Sender<()>,
}

impl Trimmer {
    pub(crate) fn start() -> io::Result<Self> {
        let (activity, receiver) = mpsc::channel();
        let told = Arc::new(AtomicBool::new(false));
        std::thread::Builder::new().name("trimmer".into()).spawn({
            let told = Arc::clone(&told);
            move || trim_when_quiet(&receiver, &told)
        })?;
        Ok(Self { told, activity })
    }

    pub(crate) fn note_activity(&self) {
        if !self.told.load(Ordering::Relaxed) && !self.told.swap(true, Ordering::Relaxed) {
            // The thread outlives this sender.
            let _ = self.activity.send(());
        }
    }
}

/// Hands over the calling thread's own empty pages, which no other thread can release.
pub(crate) fn release_thread_cache() {
    mimalloc::collect(false);
}

fn trim_when_quiet(activity: &Receiver<()>, told: &AtomicBool) {
    let mut pauses = [].iter();
    loop {
        let pause = pauses.next().map_or(Duration::MAX, |&ms| Duration::from_millis(ms));
        match activity.recv_timeout(pause) {
            Ok(()) => {
                std::thread::sleep(Duration::from_millis(PAUSES_MS[0]));
                told.store(false, Ordering::Relaxed);
                pauses = PAUSES_MS.iter();
            }
            Err(RecvTimeoutError::Timeout) => mimalloc::collect(true),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
