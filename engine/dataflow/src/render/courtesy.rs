//! Lets small changes pass a long piece of work, such as building a view, on the same worker.
//!
//! A commit takes several steps of every worker, and in each a busy dataflow's operators would all have
//! their turns. So they give those up while a command or a light dataflow waits. They do that only half
//! the time, by a clock that all workers share, so that long work goes on under any load.

use std::cell::{Cell, OnceCell};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use crate::worker::Command;

/// A dataflow is heavy once it has worked this long without completing a commit.
const HEAVY: Duration = Duration::from_millis(10);

/// The length of the periods in which a heavy dataflow gives way, and of those in which it does not.
const PERIOD: Duration = Duration::from_millis(2);

/// How often it offers its core to other threads. The system would make them wait some milliseconds.
const OFFER: Duration = Duration::from_micros(300);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

thread_local! {
    static COMMANDS: OnceCell<Receiver<Command>> = const { OnceCell::new() };
    /// The dataflows that have an open commit and are not heavy.
    static LIGHT: Cell<usize> = const { Cell::new(0) };
    static OFFERED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Names the commands that this worker obeys.
pub(crate) fn watch(commands: &Receiver<Command>) {
    COMMANDS.with(|own| _ = own.set(commands.clone()));
}

/// How one dataflow stands on one worker.
#[derive(Default)]
pub(super) struct Courtesy {
    worked: Cell<Duration>,
    is_open: Cell<bool>,
    is_counted: Cell<bool>,
    /// Whether an operator has left work undone, in this step and in the last.
    is_behind: [Cell<bool>; 2],
    is_free: bool,
}

impl Courtesy {
    /// `is_free` for a coordination-free view, in which no input may wait for work on another.
    pub(super) fn new(is_free: bool) -> Self {
        Self { is_free, ..Self::default() }
    }

    pub(super) fn open(&self) {
        self.is_open.set(true);
        self.recount();
    }

    /// A commit is complete, and `more` are not.
    pub(super) fn close(&self, more: bool) {
        self.worked.take();
        self.is_open.set(more);
        self.recount();
    }

    pub(super) fn end_step(&self, took: Duration) {
        self.is_behind[1].set(self.is_behind[0].take());
        self.worked.set(if self.is_open.get() { self.worked.get() + took } else { Duration::ZERO });
        self.recount();
    }

    pub(super) fn fall_behind(&self) {
        self.is_behind[0].set(true);
    }

    /// Sources wait while it is, so that rows do not pile up before a slow operator.
    pub(super) fn is_behind(&self) -> bool {
        self.is_behind[1].get() && !self.is_free
    }

    #[inline]
    pub(super) fn gives_way(&self) -> bool {
        if self.worked.get() < HEAVY {
            return false;
        }
        let now = EPOCH.elapsed();
        if now > OFFERED.get() + OFFER {
            std::thread::yield_now();
            OFFERED.set(EPOCH.elapsed());
        }
        let has_commands = || COMMANDS.with(|own| own.get().is_some_and(|it| !it.is_empty()));
        (now.as_micros() / PERIOD.as_micros()).is_multiple_of(2)
            && (LIGHT.get() > 0 || has_commands())
    }

    fn recount(&self) {
        let counts = self.is_open.get() && self.worked.get() < HEAVY;
        LIGHT.set(LIGHT.get() + usize::from(counts) - usize::from(self.is_counted.replace(counts)));
    }
}
