//! Views that change as time passes.
//!
//! Whenever a time is taken, each view whose temporal filter may be due by then gets a step, so a
//! read never finds one behind its tables. When no commit comes, a read or the ticker takes a time.
//!
//! The dataflow makes each change at its own microsecond, which may lie between two steps. Such a
//! time becomes a step of the view when it is reported, and of its readers when it is published.

use std::collections::BTreeSet;
use std::sync::Weak;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize};
use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;

use super::state::State;
use super::{Engine, Shared, Time};

/// The least pause between the ticker's times.
const TICK: Duration = Duration::from_millis(5);

/// When a step shows the changes that fell due since the one before it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Grain {
    /// Each at its own time.
    Exact,
    /// All at the step's time, since no one will see those between.
    Lumped,
}

/// What is known of the temporal filters of one view.
pub(super) struct Timing {
    /// Each worker's next change, as it was last reported.
    pub(super) dues: Vec<Time>,
    /// The view's last step.
    stepped: Time,
    /// The last step that may bring a change nearer. Until it is published, any time may be due.
    doubt: Time,
}

pub(super) struct Timers {
    /// The views that have temporal filters.
    pub(super) views: BTreeSet<ArrangementId>,
    /// The ticker must be woken for an earlier time than this.
    alarm: Time,
    bell: Sender<()>,
}

impl Timing {
    pub(super) fn new(workers: usize) -> Self {
        Self { dues: vec![Time::NEVER; workers], stepped: Time(0), doubt: Time(0) }
    }

    pub(super) fn note_replay(&mut self, end: Time) {
        (self.stepped, self.doubt) = (self.stepped.max(end), self.doubt.max(end));
    }

    fn due(&self) -> Time {
        self.dues.iter().copied().min().unwrap_or(Time::NEVER)
    }
}

impl Timers {
    pub(super) fn new(bell: Sender<()>) -> Self {
        Self { views: BTreeSet::new(), alarm: Time::NEVER, bell }
    }

    pub(super) fn note_due(&mut self, due: Time) {
        if due < self.alarm {
            self.alarm = Time(0);
            // If it is full, the ticker will wake anyway.
            let _ = self.bell.try_send(());
        }
    }
}

impl Engine {
    /// Like [`Self::settled`], and the views among `ids` will show all that is due by the time that
    /// is returned, which is the present.
    pub(super) fn current(&self, ids: &[ArrangementId]) -> Result<(MutexGuard<'_, State>, Time)> {
        let state = self.settled(ids)?;
        if state.timers.views.is_empty() {
            let closed = state.closed;
            return Ok((state, closed));
        }
        let now = self.0.clock.now().max(state.closed);
        let follows = |id| state.entries.get(id).is_some_and(|entry| entry.follows_clock);
        if !ids.iter().any(follows) || state.wanting_steps(now).next().is_none() {
            return Ok((state, now));
        }
        drop(state);
        let standstill = self.standstill(ids)?;
        self.pass_time(&standstill);
        let state = self.0.state.lock();
        let now = state.clock;
        Ok((state, now))
    }

    fn pass_time(&self, standstill: &super::commit::Standstill<'_>) {
        let mut state = self.0.state.lock();
        if state.timers.views.iter().any(|&id| state.is_seen_between_steps(id)) {
            drop(state);
            // Time passes though the journal fails.
            let _ = self.close_time(standstill);
        } else {
            let time = state.tick();
            state.begin_steps(time, BTreeSet::new(), &[]);
        }
    }
}

/// Starts the thread that takes a time when a view is due. It ends with the engine.
pub(super) fn start(shared: Weak<Shared>, bell: Receiver<()>) -> Result<()> {
    let run = move || {
        while let Some(engine) = shared.upgrade().map(Engine) {
            let due = engine.0.state.lock().set_alarm();
            let has_come = due <= engine.0.clock.now();
            let deadline =
                if has_come { Instant::now() + TICK } else { engine.0.clock.instant_of(due) };
            if has_come {
                engine.0.state.lock().timers.alarm = Time(0);
                engine.pass_time(&engine.0.committer.lock());
            }
            drop(engine);
            let has_ended = match due {
                Time::NEVER => bell.recv().is_err(),
                _ => bell.recv_deadline(deadline) == Err(RecvTimeoutError::Disconnected),
            };
            if has_ended {
                return;
            }
        }
    };
    let spawned = std::thread::Builder::new().name("ticker".to_owned()).spawn(run);
    spawned.map(drop).map_err(|error| Error::internal(format!("could not start a thread: {error}")))
}

impl State {
    /// Adds to `views`, which are about to get a step at `time`, those that may be due and their
    /// readers. Returns the ones whose steps can be lumped.
    pub(super) fn add_due(
        &mut self,
        time: Time,
        views: &mut BTreeSet<ArrangementId>,
    ) -> Vec<ArrangementId> {
        if self.timers.views.is_empty() {
            return Vec::new();
        }
        let wanting: Vec<_> = self.wanting_steps(time).collect();
        views.append(&mut self.affected(wanting.iter().copied()));
        let changing = self.timers.views.intersection(views).copied().collect::<Vec<_>>();
        views.extend(wanting);
        let mut lumped: Vec<_> = self.timers.views.intersection(views).copied().collect();
        for id in &lumped {
            if let Some(timing) = self.view_mut(*id).and_then(|view| view.timing.as_mut()) {
                timing.stepped = time;
                if changing.binary_search(id).is_ok() || timing.due() <= time {
                    timing.doubt = time;
                }
            }
        }
        lumped.retain(|&id| !self.is_seen_between_steps(id));
        for id in lumped.iter().flat_map(|&id| self.downstream(id)).collect::<Vec<_>>() {
            self.entries.entry(id).and_modify(|entry| entry.history.forget(time));
        }
        lumped
    }

    /// The views that may change by `time`, and have no step that late.
    fn wanting_steps(&self, time: Time) -> impl Iterator<Item = ArrangementId> {
        self.timings().filter_map(move |(id, timing, unpublished)| {
            let may_be_due =
                timing.due() <= time || unpublished.is_some_and(|it| it <= timing.doubt);
            (timing.stepped < time && may_be_due).then_some(id)
        })
    }

    /// Each view that has temporal filters and is running, with its first unpublished time.
    fn timings(&self) -> impl Iterator<Item = (ArrangementId, &Timing, Option<Time>)> {
        self.timers.views.iter().filter_map(|&id| {
            let view = self.entries.get(&id)?.view().filter(|view| !view.has_stalled())?;
            Some((id, view.timing.as_ref()?, view.first_unpublished()))
        })
    }

    /// The first change that no step covers.
    fn set_alarm(&mut self) -> Time {
        let uncovered = self.timings().filter(|(_, timing, _)| timing.stepped < timing.due());
        self.timers.alarm =
            uncovered.map(|(_, timing, _)| timing.due()).min().unwrap_or(Time::NEVER);
        self.timers.alarm
    }

    fn is_seen_between_steps(&self, view: ArrangementId) -> bool {
        self.downstream(view).iter().filter_map(|id| self.entries.get(id)).any(|entry| {
            entry.history.is_kept() || entry.subscribers.iter().any(|it| it.strong_count() > 0)
        })
    }
}
