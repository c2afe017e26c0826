//! A view's progress through the commits that affect it.
//!
//! Each such commit is a step. It waits for the view's inputs to publish that time, is sent to the
//! dataflow, and is published when every worker has sealed it. A step keeps its inputs until then,
//! so a new dataflow can take over at the first unpublished one. A view that falls behind sums the
//! waiting steps whose times no one will see, so the work for each commit shrinks under load.

mod advance;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewell_data::Error;
use tidewell_data::interrupt::Task;
use tidewell_plan::ArrangementId;
use tidewell_plan::physical::{Operator, Path};

use super::eager::Tap;
use super::exhaustion::Supply;
use super::pace::Pace;
use super::state::dropped;
use super::step::{MOST_COMMITS, MOST_ROWS, Outcome, Step};
use super::timed::Timing;
use super::{Tier, Time, ViewSpec, shortcut};
use crate::arrangement::{Run, Version};
use crate::errors;
use crate::kernel::Input;
use crate::worker::{Command, Install, Instance};

/// A view that no one follows has at most this many steps in its dataflow, so that the others can be summed.
pub(super) const WINDOW: usize = 4;

/// One of the dataflows that have fed a view. Reports from any but the current one are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct DataflowId {
    /// The one for which it was made.
    view: ArrangementId,
    number: u64,
}

impl DataflowId {
    pub(crate) fn new(view: ArrangementId, number: u64) -> Self {
        Self { view, number }
    }
}

/// A worker's changes at the times before `upper` that it had not reported yet.
pub(crate) struct Sealed {
    pub(crate) worker: usize,
    pub(crate) upper: Time,
    /// When its temporal filters next need a step.
    pub(crate) due: Time,
    pub(crate) rows: Vec<(Time, Arc<Run>)>,
    pub(crate) errors: Vec<(Time, Arc<Run>)>,
}

pub(super) struct View {
    pub(super) spec: Arc<ViewSpec>,
    pub(super) tier: Tier,
    pub(super) dataflow: Option<DataflowId>,
    /// That of the dataflow.
    task: Option<Arc<Task>>,
    pub(super) supply: Supply,
    pub(super) tap: Tap,
    /// For each input, the last step whose change was sent before the step was whole.
    ahead: Vec<Time>,
    /// How far each worker has sealed.
    uppers: Vec<Time>,
    steps: VecDeque<Step>,
    /// How many of the steps have been sent, or need not be.
    sent: usize,
    /// It shows a fatal error, and gets a new dataflow when its inputs next change.
    pub(super) failed: bool,
    pub(super) has_published: bool,
    /// Its first step has its inputs as they are at this time.
    start: Time,
    /// The steps up to this time replay the past.
    replays_until: Time,
    /// Set if the plan has one of differential's loops.
    pace: Option<Pace>,
    pub(super) may_start_early: bool,
    /// Off the lattice path, whose operators may ask for any step's inputs.
    may_skip_times: bool,
    /// The steps before this time have had their chance to be absorbed.
    examined: Time,
    /// A commit that the dataflow has before its step, and what the workers have reported of it.
    pub(super) head_start: Option<(Time, Version)>,
    /// Set if the plan has a temporal filter.
    pub(super) timing: Option<Timing>,
    /// What the arrangement lacks of the dataflow's rows, if that was made for another.
    inherited: Option<Version>,
}

impl View {
    pub(super) fn inputs(&self) -> impl Iterator<Item = ArrangementId> {
        self.spec.plan.inputs.iter().map(|input| input.id)
    }

    pub(super) fn first_unpublished(&self) -> Option<Time> {
        self.steps.front().map(|step| step.time)
    }

    pub(super) fn oldest_unshown_commit(&self) -> Option<Time> {
        self.steps.front().map(|step| step.oldest)
    }

    pub(super) fn last_unpublished(&self) -> Option<Time> {
        self.steps.back().map(|step| step.time)
    }

    pub(super) fn is_building(&self) -> bool {
        !self.has_published || self.first_unpublished().is_some_and(|it| it <= self.replays_until)
    }

    /// Whether time alone cannot change it.
    pub(super) fn has_stalled(&self) -> bool {
        self.failed || matches!(self.supply, Supply::Exhausted { .. })
    }

    /// Prepares it for another arrangement, whose rows are `difference` short of its own. Without
    /// that, a new dataflow must find it.
    pub(super) fn inherit(&mut self, difference: Option<Version>, instance: &Instance) {
        self.inherited = difference.filter(|_| self.dataflow.is_some());
        if self.inherited.is_none() {
            self.stop(instance);
            (self.supply, self.failed) = (Supply::Ample, false);
        }
    }

    /// Puts steps in the place of those that are to replay the past. None has been sent, and the
    /// caller will supply their inputs.
    pub(super) fn defer(&mut self, times: &BTreeSet<Time>) {
        let end = times.last().copied().unwrap_or_default();
        self.steps.retain(|step| step.time > end);
        for &time in times.iter().rev() {
            let inputs = vec![None; self.spec.plan.inputs.len()];
            self.steps.push_front(Step::new(time, inputs));
        }
        self.replays_until = end;
        self.timing.iter_mut().for_each(|timing| timing.note_replay(end));
    }

    /// The time that a writer should wait for, if the view has fallen too far behind. A view that
    /// is being built for the first time holds no one up, unless no workers are there to build it.
    pub(super) fn overdue(&self, instance: &Instance) -> Option<Time> {
        if self.steps.len() < 2 || self.is_building() && instance.has_workers() {
            return None;
        }
        let commits: usize = self.steps.iter().map(|step| step.commits).sum();
        let rows: usize = self.steps.iter().skip(1).map(Step::changed_rows).sum();
        (commits > MOST_COMMITS || rows > MOST_ROWS)
            .then(|| self.steps[(self.steps.len() - 1) / 2].time)
    }

    pub(super) fn supply(&mut self, time: Time, at: usize, input: Input) {
        let Ok(place) = self.steps.binary_search_by_key(&time, |step| step.time) else { return };
        let step = &mut self.steps[place];
        step.inputs[at] = Some(input);
        if !step.between.is_empty() && step.has_all_inputs() {
            let earlier = step.take_between();
            let mut later = self.steps.split_off(place);
            self.steps.extend(earlier.into_iter().rev());
            self.steps.append(&mut later);
        }
    }

    /// An input has published a change, perhaps at a time for which this view has no step.
    pub(super) fn note_change(&mut self, time: Time, of: ArrangementId, input: &Input) {
        let at = self.inputs().position(|id| id == of);
        let next = self.steps.partition_point(|step| step.time < time);
        if let (Some(at), Some(step)) = (at, self.steps.get_mut(next))
            && step.time > time
            && time > self.start.max(self.replays_until)
        {
            step.between.push((time, at, input.clone()));
        }
    }

    /// Drops the dataflow. The unpublished steps will be sent to another.
    pub(super) fn stop(&mut self, instance: &Instance) {
        if let Some(id) = self.dataflow.take() {
            instance.send(&Command::Drop(id));
        }
        if let Some(task) = self.task.take() {
            task.stop(dropped());
        }
        (self.sent, self.head_start, self.inherited) = (0, None, None);
    }

    fn reported(&mut self, time: Time) -> Option<&mut Version> {
        if self.head_start.as_ref().is_some_and(|(early, _)| *early == time) {
            return self.head_start.as_mut().map(|(_, change)| change);
        }
        let at = self.steps.partition_point(|step| step.time < time);
        let next = self.steps.get(at)?;
        if next.time > time && at < self.sent && self.timing.is_some() {
            let nothing = Version::empty(Arc::clone(&self.spec.layout), self.uppers.len());
            let step = Step { outcome: Outcome::Computing(nothing), ..next.preceded_at(time) };
            self.steps.insert(at, step);
            self.sent += 1;
        }
        let step = self.steps.get_mut(at).filter(|step| step.time == time)?;
        if let Outcome::Computing(change) = &mut step.outcome { Some(change) } else { None }
    }

    /// Sums neighbours among the steps that have not been sent. Returns the last time that has absorbed another.
    fn skip_times(&mut self, is_awaited: impl Fn(Time) -> bool) -> Option<Time> {
        let unexamined = self.steps.partition_point(|step| step.time < self.examined);
        let (mut at, mut last) = (self.sent.max(unexamined), None);
        while let (Some(earlier), Some(later)) = (self.steps.get(at), self.steps.get(at + 1))
            && later.has_all_inputs()
        {
            self.examined = later.time;
            let is_seen = earlier.time <= self.replays_until || is_awaited(earlier.time);
            if is_seen || !later.can_absorb(earlier) {
                at += 1;
            } else if let Some(earlier) = self.steps.remove(at) {
                self.steps[at].absorb(earlier);
                last = Some(self.steps[at].time);
            }
        }
        last
    }

    /// Sends the steps whose inputs are all there, until `window` are unpublished. `next` names the
    /// dataflow, if one must be made.
    fn send(
        &mut self,
        window: usize,
        published: &Arc<Version>,
        instance: &Instance,
        next: DataflowId,
    ) {
        match self.supply {
            Supply::Ample | Supply::Retrying => {}
            Supply::Deferred => return,
            Supply::Exhausted { .. } => {
                self.steps.range_mut(self.sent..).for_each(|it| it.outcome = Outcome::Unchanged);
                self.sent = self.steps.len();
                return;
            }
        }
        let mut most_sent = self.pace.as_mut().map_or(window, |pace| pace.allowance(self.sent));
        while self.sent < most_sent
            && let Some(step) = self.steps.get_mut(self.sent)
            && !matches!(step.outcome, Outcome::Failed(_))
            && let Some(inputs) = step.inputs.iter().cloned().collect::<Option<Arc<[Input]>>>()
        {
            self.sent += 1;
            let must_build = self.dataflow.is_none() && !self.failed;
            let follows_clock = self.timing.is_some() && !self.failed;
            if !must_build && !follows_clock && inputs.iter().all(|input| input.change.is_none()) {
                step.outcome = Outcome::Unchanged;
                continue;
            }
            if let Some((_, reported)) = self.head_start.take_if(|(time, _)| *time == step.time) {
                step.outcome = Outcome::Computing(reported);
                continue;
            }
            if let Some(change) =
                self.dataflow.and_then(|_| shortcut::rearranged(&self.spec, &inputs))
            {
                step.outcome = Outcome::Known(change);
                continue;
            }
            self.pace.iter_mut().for_each(Pace::note_sent);
            let (time, shards) = (step.time, self.uppers.len());
            step.outcome =
                Outcome::Computing(Version::empty(Arc::clone(&self.spec.layout), shards));
            if let Some(id) = self.dataflow {
                instance.send(&Command::Feed { id, time, grain: step.grain, inputs });
                continue;
            }
            let has_loop = self.has_differential_loop();
            self.tap.install(self.last_unpublished().unwrap_or(time));
            self.ahead = vec![time; inputs.len()];
            self.pace = has_loop.then(Pace::default);
            self.may_skip_times = shortcut::is_ordinary(&self.spec);
            self.may_start_early = !has_loop && shortcut::may_start_early(&self.spec);
            most_sent = if has_loop { self.sent } else { window };
            self.dataflow = Some(next);
            self.failed = false;
            self.uppers.fill(Time(0));
            instance.send(&Command::Install(Arc::new(Install {
                id: next,
                spec: Arc::clone(&self.spec),
                tier: self.tier,
                time,
                inputs: inputs.iter().map(|input| Arc::clone(&input.after)).collect(),
                already: Arc::clone(published),
                listeners: Arc::clone(&self.tap.open),
                task: Arc::clone(self.task.insert(Arc::default())),
            })));
        }
        self.send_ahead(instance);
    }

    /// A coordination-free view gets each input's changes as they come, though another is behind.
    fn send_ahead(&mut self, instance: &Instance) {
        let Some(id) = self.dataflow.filter(|_| self.tier.is_free(&self.spec.plan)) else { return };
        for (at, last) in self.ahead.iter_mut().enumerate() {
            let first = self.steps.partition_point(|step| step.time <= *last).max(self.sent);
            for step in self.steps.range(first..) {
                let Some(Some(input)) = step.inputs.get(at) else { break };
                *last = step.time;
                if input.change.is_some() {
                    instance.send(&Command::FeedAhead {
                        id,
                        time: step.time,
                        at,
                        input: input.clone(),
                    });
                }
            }
        }
    }

    fn has_differential_loop(&self) -> bool {
        self.tier.root(&self.spec.plan).any(&|operator| {
            let Operator::Loop(of) = operator else { return false };
            self.tier != Tier::Lattice || of.bindings.iter().any(|it| it.1.path != Path::Lattice)
        })
    }

    /// Takes the first step if it is complete, and gives its time and its change.
    fn complete(
        &mut self,
        published: &Version,
        instance: &Instance,
    ) -> Option<(Time, Option<Version>)> {
        let step = self.steps.pop_front_if(|step| match step.outcome {
            Outcome::Failed(_) => true,
            Outcome::Unchanged | Outcome::Known(_) => self.sent > 0,
            Outcome::Computing(_) => {
                self.sent > 0 && self.uppers.iter().all(|&upper| upper > step.time)
            }
        })?;
        self.sent = self.sent.saturating_sub(1);
        self.has_published = true;
        self.tap.publish(step.time, self.last_unpublished().unwrap_or(step.time));
        let change = match step.outcome {
            Outcome::Unchanged => self.inherited.take(),
            Outcome::Computing(mut change) | Outcome::Known(mut change) => {
                self.inherited.take().inspect(|difference| change.add(difference));
                Some(change)
            }
            Outcome::Failed(error) => {
                self.stop(instance);
                self.failed = true;
                Some(in_error(&self.spec, published.rows.shards, error, &self.spec.name))
            }
        };
        Some((step.time, change.filter(|change| !change.is_empty())))
    }
}

/// No rows, and an error that arose in the view `origin`.
pub(super) fn in_error(spec: &ViewSpec, shards: usize, error: Error, origin: &str) -> Version {
    let errors = errors::arranged(Some(error), origin, shards);
    Version { errors, ..Version::empty(Arc::clone(&spec.layout), shards) }
}
