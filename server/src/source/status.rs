//! How far a source has got, and who waits for it to get further.

use std::collections::VecDeque;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Cancel;
use tidewell_functions::format::Lsn;
use tidewell_plan::ArrangementId;

use super::Ledger;
use super::publication::Partitions;

/// A position that has not come by then may be in upstream's memory still.
const USUAL_DELAY: Duration = Duration::from_millis(10);

/// Beyond this many, a probe takes the place of the last.
const MOST_PROBES: usize = 4096;

#[derive(Default)]
pub(crate) struct Status(Mutex<State>);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Connecting,
    Streaming,
    Paused,
    /// It tries no more.
    Failed,
}

pub(crate) struct Report {
    pub(crate) phase: Phase,
    pub(crate) position: Lsn,
    /// Where upstream was at the last probe.
    pub(crate) upstream: Option<Lsn>,
    /// The time since it was last known to have all that upstream had.
    pub(crate) lag: Option<Duration>,
    pub(crate) error: Option<Error>,
}

/// What the monitor has learnt of a table, for the follower to commit.
#[derive(Clone)]
pub(super) enum Finding {
    Drift(Error),
    Partitions(Partitions),
}

#[derive(Default)]
struct State {
    /// As last committed.
    ledger: Ledger,
    /// It is beyond the ledger's only where nothing published has changed between the two.
    position: Lsn,
    phase: Phase,
    error: Option<Error>,
    /// Why the monitor sees nothing.
    blindness: Option<Error>,
    upstream: Option<Lsn>,
    /// When upstream was asked, and its position then, which has not been reached.
    probes: VecDeque<(Instant, Lsn)>,
    current_at: Option<Instant>,
    findings: Vec<(ArrangementId, Finding)>,
    waiters: Vec<(Lsn, Thread)>,
    monitor: Option<Thread>,
    has_impatient_waiter: bool,
}

/// While it lives, its thread is woken at a position, and at each new phase.
struct Waiting<'a>(&'a Status);

impl Status {
    pub(crate) fn report(&self) -> Report {
        let state = self.0.lock();
        let State { phase, position, upstream, .. } = *state;
        let error = state.error.clone().or_else(|| state.blindness.clone());
        Report { phase, position, upstream, lag: state.current_at.map(|it| it.elapsed()), error }
    }

    pub(crate) fn ledger(&self) -> Ledger {
        self.0.lock().ledger.clone()
    }

    /// Starts afresh from what a snapshot or a restart has left. A snapshot was current when `taken`.
    pub(crate) fn reset(&self, ledger: Ledger, taken: Option<Instant>) {
        let mut state = self.0.lock();
        (state.position, state.current_at, state.upstream) = (ledger.position, taken, None);
        state.ledger = ledger;
        state.probes.clear();
        state.findings.clear();
        state.wake();
    }

    /// Returns whether the position was reached before the deadline.
    pub(crate) fn wait(
        &self,
        wanted: Lsn,
        deadline: Option<Instant>,
        cancel: &Cancel,
    ) -> Result<bool> {
        let _waiting = Waiting::new(self, wanted);
        let poll = || match &*self.0.lock() {
            State { phase: Phase::Failed, error: Some(error), .. } => Some(Err(error.clone())),
            state => (state.position >= wanted).then_some(Ok(())),
        };
        let soon = deadline.into_iter().fold(Instant::now() + USUAL_DELAY, Instant::min);
        let mut outcome = cancel.wait(Some(soon), poll);
        if matches!(outcome, Ok(None)) {
            let mut state = self.0.lock();
            state.has_impatient_waiter = true;
            state.monitor.iter().for_each(Thread::unpark);
            drop(state);
            outcome = cancel.wait(deadline, poll);
        }
        Ok(outcome?.transpose()?.is_some())
    }

    /// Waits until the first attempt to connect has an outcome, or a cancel.
    pub(crate) fn await_attempt(&self, cancel: &Cancel) {
        let _waiting = Waiting::new(self, Lsn::default());
        let is_over = |state: &State| state.phase != Phase::Connecting || state.error.is_some();
        let _ = cancel.wait(None, || is_over(&self.0.lock()).then_some(()));
    }

    pub(super) fn enter(&self, phase: Phase, error: Option<Error>) {
        let mut state = self.0.lock();
        (state.phase, state.error) = (phase, error);
        state.waiters.iter().for_each(|(_, thread)| thread.unpark());
    }

    /// A new stream does not mend a lack of memory: only getting further shows that to be over.
    pub(super) fn begin_stream(&self) {
        let error = self.0.lock().error.take().filter(|it| it.state == SqlState::OUT_OF_MEMORY);
        self.enter(Phase::Streaming, error);
    }

    /// Returns whether the error is another than the last.
    pub(super) fn enter_anew(&self, phase: Phase, error: &Error) -> bool {
        let is_new = self.0.lock().error.as_ref() != Some(error);
        self.enter(phase, Some(error.clone()));
        is_new
    }

    pub(super) fn position(&self) -> Lsn {
        self.0.lock().position
    }

    /// Later reads have all before `position`.
    pub(super) fn advance(&self, position: Lsn) {
        let mut state = self.0.lock();
        if std::mem::replace(&mut state.position, position) < position {
            state.error = None;
        }
        state.wake();
    }

    /// A commit has stored the position, and perhaps the rest of the ledger and some findings.
    pub(super) fn note_stored(&self, position: Lsn, ledger: Option<&Ledger>, findings: usize) {
        let mut state = self.0.lock();
        ledger.into_iter().for_each(|ledger| state.ledger.clone_from(ledger));
        state.ledger.position = position;
        state.findings.drain(..findings);
    }

    pub(super) fn findings(&self) -> Vec<(ArrangementId, Finding)> {
        self.0.lock().findings.clone()
    }

    pub(super) fn note_finding(&self, table: ArrangementId, finding: Finding) {
        self.0.lock().findings.push((table, finding));
    }

    pub(super) fn note_blindness(&self, error: Option<Error>) {
        self.0.lock().blindness = error;
    }

    pub(super) fn note_probe(&self, asked: Instant, upstream: Lsn) {
        let mut state = self.0.lock();
        state.probes.truncate(MOST_PROBES - 1);
        state.probes.push_back((asked, upstream));
        (state.upstream, state.blindness) = (Some(upstream), None);
        state.wake();
    }

    /// For the monitor. Waits until the deadline or an impatient waiter, and gives what is wanted.
    pub(super) fn wanted(&self, deadline: Instant, stop: &Cancel) -> Result<Vec<Lsn>> {
        self.0.lock().monitor = Some(thread::current());
        let is_urged = || std::mem::take(&mut self.0.lock().has_impatient_waiter).then_some(());
        stop.wait(Some(deadline), is_urged)?;
        let state = self.0.lock();
        Ok(state.waiters.iter().map(|it| it.0).filter(|&it| it > state.position).collect())
    }
}

impl<'a> Waiting<'a> {
    fn new(status: &'a Status, wanted: Lsn) -> Self {
        status.0.lock().waiters.push((wanted, thread::current()));
        Self(status)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let me = thread::current().id();
        self.0.0.lock().waiters.retain(|(_, thread)| thread.id() != me);
    }
}

impl State {
    fn wake(&mut self) {
        // Without a stream, the probes may be of some other server.
        while self.phase == Phase::Streaming
            && let Some((asked, _)) = self.probes.pop_front_if(|it| it.1 <= self.position)
        {
            self.current_at = Some(asked);
        }
        self.waiters.iter().filter(|it| it.0 <= self.position).for_each(|it| it.1.unpark());
    }
}
