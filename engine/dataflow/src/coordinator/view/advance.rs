//! Moves all views on: gives them steps, takes their workers' reports, and publishes what is complete.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::{ArrangementId, Growth};

use super::{DataflowId, Sealed, View, WINDOW};
use crate::arrangement::Version;
use crate::coordinator::eager::Tap;
use crate::coordinator::exhaustion::Supply;
use crate::coordinator::history::History;
use crate::coordinator::state::{Entry, Kind, State, Waiter, dropped};
use crate::coordinator::step::{Outcome, Step};
use crate::coordinator::timed::Timing;
use crate::coordinator::{Grain, Tier, Time, ViewSpec};
use crate::kernel::Input;
use crate::render::MOST_OPEN_TIMES;
use crate::worker::Instance;

impl Entry {
    /// Returns how many of its steps may be in its dataflow.
    fn sum_unseen_steps(&mut self) -> usize {
        let is_followed = self.is_followed();
        let Kind::View(view) = &mut self.kind else { return usize::MAX };
        if is_followed || !view.may_skip_times || view.dataflow.is_none() {
            return if self.follows_clock { MOST_OPEN_TIMES } else { usize::MAX };
        }
        let is_awaited = |time| self.waiters.binary_search_by_key(&time, |it| it.0).is_ok();
        if let Some(time) = view.skip_times(is_awaited) {
            self.history.forget(time);
        }
        WINDOW
    }
}

impl State {
    /// The caller gives it its first step, at `start`.
    pub(in crate::coordinator) fn add_view(
        &mut self,
        id: ArrangementId,
        spec: Arc<ViewSpec>,
        workers: usize,
        start: Time,
    ) -> Result<()> {
        let version = Version::empty(Arc::clone(&spec.layout), workers);
        let (uppers, steps) = (vec![Time(0); workers], VecDeque::new());
        let (tier, growth) = if self.bears_out(&spec.plan, &spec.plan.root) {
            (Tier::Lattice, spec.plan.root.growth.clone())
        } else {
            (Tier::Kernels, Growth::Changes)
        };
        let timing = spec.plan.is_timed().then(|| Timing::new(workers));
        let view = View {
            spec,
            tier,
            dataflow: None,
            task: None,
            supply: Supply::Ample,
            tap: Tap::default(),
            ahead: Vec::new(),
            uppers,
            steps,
            sent: 0,
            failed: false,
            has_published: false,
            start,
            replays_until: Time(0),
            pace: None,
            may_start_early: false,
            may_skip_times: false,
            examined: Time(0),
            head_start: None,
            timing,
            inherited: None,
        };
        if view.inputs().any(|input| !self.entries.contains_key(&input)) {
            return Err(dropped());
        }
        let mut follows_clock = view.timing.is_some();
        self.timers.views.extend(follows_clock.then_some(id));
        for input in view.inputs() {
            self.entries.entry(input).and_modify(|entry| {
                entry.readers.push(id);
                follows_clock |= entry.follows_clock;
            });
        }
        let history = History::starting(start);
        let entry = Entry::new(version, Kind::View(Box::new(view)));
        self.insert(id, Entry { growth, history, follows_clock, ..entry });
        Ok(())
    }

    /// Gives each of `views` a step at `time`, at which the tables and indexes `changed`. The views
    /// that may be due get one too.
    pub(in crate::coordinator) fn begin_steps(
        &mut self,
        time: Time,
        mut views: BTreeSet<ArrangementId>,
        changed: &[(ArrangementId, Input)],
    ) {
        let lumped = self.add_due(time, &mut views);
        for &id in &views {
            if let Some(view) = self.view_mut(id) {
                let grain = lumped.binary_search(&id).map_or(Grain::Exact, |_| Grain::Lumped);
                view.steps.push_back(Step { grain, ..Step::new(time, Vec::new()) });
            }
        }
        for &id in &views {
            let Some(spec) = self.view_mut(id).map(|view| Arc::clone(&view.spec)) else { continue };
            let input = |(at, source): (usize, &tidewell_plan::Arrangement)| {
                if let Some((_, input)) = changed.iter().find(|(id, _)| *id == source.id) {
                    return Some(input.clone());
                }
                let source = self.entries.get_mut(&source.id)?;
                let Some(awaited) = source.awaited_time() else {
                    return Some(Input::unchanged(Arc::clone(&source.version)));
                };
                source.waiters.push_back((awaited, Waiter::Step { view: id, time, input: at }));
                None
            };
            let inputs = spec.plan.inputs.iter().enumerate().map(input).collect();
            if let Some(step) = self.view_mut(id).and_then(|view| view.steps.back_mut()) {
                step.inputs = inputs;
            }
        }
        self.advance(views);
    }

    pub(in crate::coordinator) fn seal(&mut self, dataflow: DataflowId, sealed: Sealed) {
        let Some(view) = self.fed_by(dataflow) else { return };
        view.uppers[sealed.worker] = sealed.upper;
        view.timing.iter_mut().for_each(|timing| timing.dues[sealed.worker] = sealed.due);
        let rows = sealed.rows.into_iter().map(|(time, run)| (time, Some(run), None));
        let errors = sealed.errors.into_iter().map(|(time, run)| (time, None, Some(run)));
        for (time, rows, errors) in rows.chain(errors) {
            if let Some(change) = view.reported(time) {
                change.rows.extend(rows);
                change.errors.extend(errors);
            }
        }
        self.timers.note_due(sealed.due);
        self.advance(BTreeSet::from([self.view_of(dataflow)]));
    }

    pub(in crate::coordinator) fn input_after(
        &mut self,
        dataflow: DataflowId,
        at: usize,
        time: Time,
    ) -> Option<Arc<Version>> {
        let view = self.fed_by(dataflow)?;
        if time < view.replays_until {
            let step = view.steps.get(view.steps.partition_point(|step| step.time < time))?;
            let input = step.inputs[at].as_ref()?;
            return Some(Arc::clone(if step.time == time { &input.after } else { &input.before }));
        }
        let later = view.steps.range(view.steps.partition_point(|step| step.time <= time)..);
        let mut inputs = later.filter_map(|step| step.inputs.get(at)?.as_ref());
        if let Some(next) = inputs.find(|input| input.change.is_some()) {
            return Some(Arc::clone(&next.before));
        }
        let id = view.spec.plan.inputs[at].id;
        self.entries.get(&id).map(|entry| Arc::clone(&entry.version))
    }

    /// Blames the last step that was sent. Those before it are tried again, and may fail in turn.
    pub(in crate::coordinator) fn fail(&mut self, dataflow: DataflowId, error: Error) {
        let id = self.view_of(dataflow);
        let Some(Entry { kind: Kind::View(view), .. }) = self.entries.get_mut(&id) else { return };
        if view.dataflow == Some(dataflow) {
            let is_computing = |step: &Step| matches!(step.outcome, Outcome::Computing(_));
            if let Some(blamed) = view.steps.range(..view.sent).rposition(is_computing) {
                // Later steps may have been blamed for this one's fault, so they are tried again.
                view.steps.range_mut(blamed..).for_each(|step| step.outcome = Outcome::Unchanged);
                view.steps[blamed].outcome = Outcome::Failed(error);
            }
            view.stop(&self.instance);
            self.advance(BTreeSet::from([id]));
        }
    }

    pub(in crate::coordinator) fn replace_instance(&mut self, instance: Instance) {
        let old = std::mem::replace(&mut self.instance, instance);
        let mut views = BTreeSet::new();
        for (&id, entry) in &mut self.entries {
            if let Kind::View(view) = &mut entry.kind {
                view.stop(&old);
                views.insert(id);
            }
        }
        let time = self.tick();
        self.begin_steps(time, views, &[]);
    }

    pub(in crate::coordinator) fn view_of(&self, dataflow: DataflowId) -> ArrangementId {
        self.adopted.get(&dataflow.view).copied().unwrap_or(dataflow.view)
    }

    pub(in crate::coordinator) fn fed_by(&mut self, dataflow: DataflowId) -> Option<&mut View> {
        self.view_mut(self.view_of(dataflow)).filter(|view| view.dataflow == Some(dataflow))
    }

    /// Sends and publishes all that can be, for these views and those that this wakes.
    pub(in crate::coordinator) fn advance(&mut self, mut woken: BTreeSet<ArrangementId>) {
        while let Some(id) = woken.pop_first() {
            while let Some(entry) = self.entries.get_mut(&id)
                && let window = entry.sum_unseen_steps()
                && let Entry { kind: Kind::View(view), version, .. } = entry
            {
                self.last_dataflow_number += 1;
                let next = DataflowId::new(id, self.last_dataflow_number);
                view.send(window, version, &self.instance, next);
                let inherits = view.inherited.is_some();
                let Some((time, change)) = view.complete(version, &self.instance) else { break };
                let promised = (inherits && view.tier == Tier::Lattice && !view.failed)
                    .then(|| view.spec.plan.root.growth.clone());
                let was_plain = matches!(view.tier, Tier::Plain(_));
                let mends = change.as_ref().is_some_and(|change| change.errors.count() < 0);
                // A loop that its guard has cut short may leave other rows when it is run again.
                let retracts = change.as_ref().is_some_and(|it| it.rows.has_retractions());
                if retracts && self.growth(id) == Growth::Appends {
                    woken.append(&mut self.end_growth(id));
                }
                let published = self.publish(id, time, change.map(Arc::new), &mut woken);
                if let (Some(growth), Some(entry)) = (promised, self.entries.get_mut(&id)) {
                    (entry.growth, entry.history.shrunk) = (growth, time);
                }
                // The row that no kernel could take was most likely the one in error.
                if was_plain && mends && published.is_some_and(|it| it.after.errors.count() == 0) {
                    self.set_tier(id, Tier::Kernels);
                }
            }
        }
    }
}
