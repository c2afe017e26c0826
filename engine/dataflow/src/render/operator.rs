//! Runs a kernel as a timely operator.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tidewell_data::Batch;
use tidewell_lattice::operator::Span;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::channels::pushers::Output;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::frontier::MutableAntichain;
use timely::progress::operate::FrontierInterest;

use super::meter::Stopwatch;
use super::tail::{Map, OpenEnd, Tail};
use super::{Collection, Context, Updates, earliest};
use crate::Time;
use crate::errors::Errors;
use crate::kernel::Kernel;
use crate::recursion::LoopTime;

/// How long an operator works before it lets others run.
pub(super) const TURN: Duration = Duration::from_millis(2);

/// Needs an operator of its own only if the one before it has other readers, or is not one of these.
pub(super) fn map<'scope>(
    input: Collection<'scope>,
    map: Map,
    width: usize,
    context: &Rc<Context>,
) -> Collection<'scope> {
    match input.end.add(&input.columns, map) {
        Ok(()) => Collection { columns: (0..width).collect(), carried: width, ..input },
        Err(map) => stateless(input, Box::new(Mapping { map, input: None }), width, context),
    }
}

struct Mapping {
    map: Map,
    input: Option<Batch>,
}

impl Kernel for Mapping {
    fn push(&mut self, _port: usize, batch: Batch, _errors: &mut Errors) {
        self.input = Some(batch);
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        self.input.take().map(|batch| (self.map)(batch, errors))
    }
}

/// For a kernel without state, which takes times in any order, in loops too.
pub(super) fn stateless<'scope>(
    input: Collection<'scope>,
    kernel: Box<dyn Kernel>,
    width: usize,
    context: &Rc<Context>,
) -> Collection<'scope> {
    let (scope, retractions) = (input.stream.scope(), input.retractions);
    let mut builder = OperatorBuilder::new("Stateless".to_owned(), scope);
    let activator = scope.activator_for(builder.operator_info().address);
    let (mut handle, columns) = (builder.new_input(input.stream, Pipeline), input.columns);
    let (output, stream) = builder.new_output();
    builder.set_notify_for(0, FrontierInterest::Never);
    let (mut runner, end) = Runner::new(kernel, output, context);
    let mut queue: VecDeque<(Capability<LoopTime>, Time, Option<Batch>)> = VecDeque::new();
    builder.build(move |_| {
        move |_| {
            handle.for_each(|capability, updates| {
                for (time, delta) in updates.drain_deltas() {
                    let batch = Some(delta.value.project(&columns));
                    queue.push_back((capability.delayed(&time, 0), delta.span.until, batch));
                }
            });
            let deadline = runner.start_turn();
            while let Some((capability, until, batch)) = queue.front_mut() {
                runner.until = *until;
                if !runner.run(batch.take().map(|batch| (0, batch)), capability, deadline) {
                    return activator.activate();
                }
                queue.pop_front();
            }
        }
    });
    Collection { retractions, end, ..Collection::new(stream, width) }
}

/// Drops the updates up to a time, outside loops.
pub(super) fn later_than(last: Time, input: Collection<'_>) -> Collection<'_> {
    let mut builder = OperatorBuilder::new("Later".to_owned(), input.stream.scope());
    let mut handle = builder.new_input(input.stream.clone(), Pipeline);
    let (mut output, stream) = builder.new_output();
    builder.set_notify_for(0, FrontierInterest::Never);
    builder.build(move |_| {
        move |_| {
            handle.for_each(|capability, updates| {
                for (time, batch) in updates.drain().filter(|(time, _)| time.time() > last) {
                    output
                        .activate()
                        .give(&capability.delayed(&time, 0), &mut Updates::one(time, batch));
                }
            });
        }
    });
    Collection { stream, end: OpenEnd::default(), ..input }
}

/// For a kernel with state, outside loops. Rows go to workers by their first `route` columns, and
/// the kernel gets the commits in order, starting on each as soon as those before it are complete.
pub(super) fn stateful<'scope>(
    inputs: Vec<Collection<'scope>>,
    route: usize,
    kernel: Box<dyn Kernel>,
    width: usize,
    context: &Rc<Context>,
) -> Collection<'scope> {
    let scope = inputs[0].stream.scope();
    let mut builder = OperatorBuilder::new("Stateful".to_owned(), scope);
    let activator = scope.activator_for(builder.operator_info().address);
    let mut handles = Vec::new();
    for (port, input) in inputs.into_iter().enumerate() {
        let pact = input.exchange(0..route);
        handles.push((builder.new_input(input.stream, pact), input.columns));
        builder.set_notify_for(port, FrontierInterest::IfCapability);
    }
    let (output, stream) = builder.new_output();
    let (mut runner, end) = Runner::new(kernel, output, context);
    context.measure(&runner.kernel, |kernel| kernel.state_bytes());
    let mut commits: BTreeMap<Time, Commit> = BTreeMap::new();
    let ports = handles.len();
    builder.build(move |_| {
        move |frontiers| {
            for (port, (handle, columns)) in handles.iter_mut().enumerate() {
                handle.for_each(|capability, updates| {
                    for (time, batch) in updates.drain() {
                        let commit = commits.entry(time.time()).or_insert_with(|| Commit {
                            capability: capability.delayed(&time, 0),
                            queues: vec![VecDeque::new(); ports],
                            stage: Stage::Waiting,
                        });
                        commit.queues[port].push_back(batch.project(columns));
                    }
                });
            }
            let deadline = runner.start_turn();
            while let Some(mut first) = commits.first_entry() {
                match first.get_mut().advance(&mut runner, frontiers, deadline) {
                    Progress::Complete => drop(first.remove()),
                    Progress::NeedsInput => return,
                    Progress::OutOfTime => return activator.activate(),
                }
            }
        }
    });
    Collection { end, ..Collection::new(stream, width) }
}

struct Commit {
    capability: Capability<LoopTime>,
    queues: Vec<VecDeque<Batch>>,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    Open,
    Closed,
}

enum Progress {
    Complete,
    NeedsInput,
    OutOfTime,
}

impl Commit {
    fn advance(
        &mut self,
        runner: &mut Runner,
        frontiers: &[MutableAntichain<LoopTime>],
        deadline: Instant,
    ) -> Progress {
        let time = self.capability.time().time();
        if self.stage == Stage::Waiting {
            if frontiers.iter().any(|frontier| earliest(frontier) < time) {
                return Progress::NeedsInput;
            }
            let Some(inputs) = runner.context.inputs_at(time) else { return Progress::NeedsInput };
            runner.kernel.borrow_mut().open(&inputs);
            self.stage = Stage::Open;
        }
        let mut next = None;
        while runner.run(next.take(), &self.capability, deadline) {
            if self.stage == Stage::Closed {
                return Progress::Complete;
            }
            let unfinished =
                |&port: &usize| !self.queues[port].is_empty() || earliest(&frontiers[port]) <= time;
            let is_waiting = |&port: &usize| !self.queues[port].is_empty();
            let any_order = runner.kernel.borrow().takes_any_order();
            let ports = 0..self.queues.len();
            let ready = any_order.then(|| ports.clone().rfind(is_waiting)).flatten();
            match ready.or_else(|| ports.clone().rfind(unfinished)) {
                Some(port) => match self.queues[port].pop_front() {
                    Some(batch) => next = Some((port, batch)),
                    None => return Progress::NeedsInput,
                },
                None => {
                    runner.kernel.borrow_mut().close();
                    self.stage = Stage::Closed;
                }
            }
        }
        Progress::OutOfTime
    }
}

struct Runner {
    kernel: Rc<RefCell<Box<dyn Kernel>>>,
    tail: Rc<Tail>,
    output: Output<LoopTime, Updates>,
    context: Rc<Context>,
    /// The end of the span of the rows in hand, and so of what comes of them.
    until: Time,
    stopwatch: Stopwatch,
    /// The last reading of the clock in this turn. The stopwatch has the time before it.
    clock: Instant,
}

impl Runner {
    fn new(
        kernel: Box<dyn Kernel>,
        output: Output<LoopTime, Updates>,
        context: &Rc<Context>,
    ) -> (Self, OpenEnd) {
        let (kernel, (tail, end)) = (Rc::new(RefCell::new(kernel)), Tail::new());
        let (stopwatch, clock) = (context.meters.new_stopwatch(), Instant::now());
        let context = Rc::clone(context);
        (Self { kernel, tail, output, context, until: Time::NEVER, stopwatch, clock }, end)
    }

    /// Returns the turn's deadline.
    fn start_turn(&mut self) -> Instant {
        self.clock = Instant::now();
        self.clock + TURN
    }

    /// Pushes a batch to a port, if given one, and sends what the kernel yields. Returns false if
    /// the deadline passed, in which case the kernel may have more.
    fn run(
        &mut self,
        input: Option<(usize, Batch)>,
        capability: &Capability<LoopTime>,
        deadline: Instant,
    ) -> bool {
        let (time, mut errors) = (*capability.time(), Errors::default());
        let (mut kernel, courtesy) = (self.kernel.borrow_mut(), &self.context.courtesy);
        let before = self.clock;
        let mut has_time = || {
            self.clock = Instant::now();
            self.clock < deadline && !courtesy.gives_way()
        };
        let mut in_time = input.is_some() || !courtesy.gives_way();
        if let Some((port, batch)) = input {
            kernel.push(port, batch, &mut errors);
            in_time = has_time();
        }
        while in_time && let Some(batch) = kernel.pull(&mut errors) {
            let batch = self.tail.apply(batch, &mut errors);
            if !batch.is_empty() {
                let mut updates = Updates::one(time, batch).ending(self.until);
                self.output.activate().give(capability, &mut updates);
            }
            in_time = has_time();
        }
        if self.clock != before {
            self.stopwatch.add(self.clock - before);
        }
        self.context.add_errors_over(Span { from: time.time(), until: self.until }, &mut errors);
        if !in_time {
            courtesy.fall_behind();
        }
        in_time
    }
}
