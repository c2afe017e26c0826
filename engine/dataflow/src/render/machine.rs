//! Runs a lattice machine as a timely operator.
//!
//! Work costs least in order of time, and in large pieces. So the operator takes the earliest of
//! what it has, and while input keeps coming it lets others run before it goes ahead of the frontier
//! or flushes. It waits for the frontier only where nobody could tell: if its deltas have no reader,
//! or, while no subscriber listens, to let a commit's better seeds spread before its worse ones.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Instant;

use tidewell_data::Batch;
use tidewell_lattice::operator::{Delta, Demand};
use timely::dataflow::channels::pushers::Output;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::Antichain;
use timely::progress::frontier::MutableAntichain;
use timely::progress::operate::FrontierInterest;

use super::meter::Stopwatch;
use super::operator::TURN;
use super::updates::Exchange;
use super::{Collection, Context, Updates, earliest};
use crate::Time;
use crate::errors::Errors;
use crate::lattice::Machine;
use crate::recursion::{Level, LoopTime};

const DELTAS: usize = 0;
const SEALED: usize = 1;

pub(super) struct Outputs<'scope> {
    pub(super) deltas: Collection<'scope>,
    /// It is outside all loops.
    pub(super) sealed: Collection<'scope>,
    pub(super) readers: Rc<Readers>,
}

/// Which outputs are read. That is known only when the whole plan has been rendered.
#[derive(Default)]
pub(super) struct Readers {
    pub(super) deltas: Cell<bool>,
    pub(super) sealed: Cell<bool>,
    /// The deltas go to eager subscribers, when there are any.
    pub(super) tap: Cell<bool>,
}

pub(super) fn run<'scope>(
    inputs: Vec<(Collection<'scope>, Exchange)>,
    machine: impl Machine + 'static,
    width: usize,
    start: Time,
    context: &Rc<Context>,
) -> Outputs<'scope> {
    let scope = inputs[0].0.stream.scope();
    let mut builder = OperatorBuilder::new("Lattice".to_owned(), scope);
    let activator = scope.activator_for(builder.operator_info().address);
    let ((deltas, delta_stream), (sealed, sealed_stream)) =
        (builder.new_output(), builder.new_output());
    let mut handles = Vec::new();
    for (port, (input, pact)) in inputs.into_iter().enumerate() {
        let paths = [(DELTAS, Default::default()), (SEALED, Level(0).leave())];
        let paths = paths.map(|(output, summary)| (output, Antichain::from_elem(summary)));
        handles.push((builder.new_input_connection(input.stream, pact, paths), input.columns));
        builder.set_notify_for(port, FrontierInterest::IfCapability);
    }
    let (machine, readers) = (Rc::new(RefCell::new(machine)), Rc::<Readers>::default());
    context.measure(&machine, |machine| machine.state_bytes());
    let mut driver = Driver {
        machine,
        readers: Rc::clone(&readers),
        context: Rc::clone(context),
        outputs: [deltas, sealed],
        queue: BTreeMap::new(),
        current: None,
        sealing: None,
        frontier: start,
        stopwatch: context.meters.new_stopwatch(),
    };
    builder.build(move |_| {
        move |frontiers| {
            let mut has_news = false;
            for (port, (handle, columns)) in handles.iter_mut().enumerate() {
                handle.for_each(|capability, updates| {
                    has_news = true;
                    for (time, delta) in updates.drain_deltas() {
                        let commit = LoopTime::from(time.time());
                        if driver.sealing.as_ref().is_none_or(|held| commit < *held.time()) {
                            driver.sealing = Some(capability.delayed(&commit, SEALED));
                        }
                        let new = || (capability.delayed(&time, DELTAS), VecDeque::new());
                        let queued = driver.queue.entry((time, Reverse(port))).or_insert_with(new);
                        queued.1.push_back(delta.map(|batch| batch.project(columns)));
                    }
                });
            }
            if driver.turn(frontiers, has_news) == Next::Soon {
                activator.activate();
            }
        }
    });
    let [deltas, sealed] = [delta_stream, sealed_stream].map(|it| Collection::new(it, width));
    Outputs { deltas, sealed, readers }
}

type Queued = (Capability<LoopTime>, VecDeque<Delta<Batch>>);

struct Driver {
    machine: Rc<RefCell<dyn Machine>>,
    readers: Rc<Readers>,
    context: Rc<Context>,
    outputs: [Output<LoopTime, Updates>; 2],
    /// By time, and then with the last port first, as a join likes it.
    queue: BTreeMap<(LoopTime, Reverse<usize>), Queued>,
    /// The time whose deltas the machine has taken, until it has sent all that follows from them.
    current: Option<(Capability<LoopTime>, Phase)>,
    /// Held for as long as some time is open here.
    sealing: Option<Capability<LoopTime>>,
    /// What the machine was last told.
    frontier: Time,
    stopwatch: Stopwatch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Sending,
    HoldingBack,
}

/// When the operator wants its next turn.
#[derive(PartialEq, Eq)]
enum Next {
    Soon,
    OnChange,
}

impl Driver {
    fn turn(&mut self, frontiers: &[MutableAntichain<LoopTime>], has_news: bool) -> Next {
        let machine = Rc::clone(&self.machine);
        let machine = &mut *machine.borrow_mut();
        let is_heard = self.context.has_listeners();
        let has_readers = self.readers.deltas.get() || self.readers.tap.get() && is_heard;
        let demand = |wanted| if wanted { Demand::Wanted } else { Demand::Unwanted };
        machine.demand(demand(has_readers), demand(self.readers.sealed.get()));
        // Whether to put off what the frontier has not reached, and if so, until when.
        let mut delay = match (has_readers, has_news && !is_heard) {
            (false, _) => Some(Next::OnChange),
            (true, is_patient) => is_patient.then_some(Next::Soon),
        };
        let started = Instant::now();
        let deadline = started + TURN;
        let mut now;
        let next = loop {
            now = Instant::now();
            if now >= deadline {
                break Next::Soon;
            }
            if self.send_delta(machine) {
                continue;
            }
            let first = self.queue.keys().next().map(|&(time, Reverse(port))| (time, port));
            let lowest = frontiers.iter().map(earliest).chain(first.map(|(time, _)| time.time()));
            let frontier = lowest.min().unwrap_or(self.frontier).max(self.frontier);
            if let Some((capability, phase)) = &mut self.current {
                let time = capability.time();
                let goes_on = first.is_some_and(|(next, _)| next == *time);
                let is_whole = !frontiers.iter().any(|frontier| frontier.less_equal(time));
                if frontier > self.frontier || !goes_on && (is_whole || delay.is_none()) {
                    machine.flush();
                    *phase = Phase::Sending;
                    continue;
                } else if !goes_on && let Some(next) = delay.take() {
                    break next;
                }
            } else if self.send_sealed(machine, frontier) {
                continue;
            }
            let Some((time, port)) = first else {
                machine.rest();
                break Next::OnChange;
            };
            let is_due = time.time() <= frontier
                && !frontiers[port + 1..].iter().any(|later_port| later_port.less_equal(&time));
            if !is_due && let Some(next) = delay.take() {
                break next;
            }
            let lags = |input: &MutableAntichain<LoopTime>| {
                input.frontier().iter().any(|open| open.is_earlier_phase(&time))
            };
            if !is_heard && frontiers.iter().any(lags) {
                break Next::OnChange;
            }
            self.push_first(machine);
        };
        self.stopwatch.add(now - started);
        let busy = self.current.iter().map(|(held, _)| held.time());
        let busy = busy.chain(self.queue.keys().map(|(time, _)| time).take(1));
        match busy.map(|time| time.time()).chain(machine.first_open()).min() {
            Some(time) => self.sealing.iter_mut().for_each(|held| held.downgrade(&time.into())),
            None => self.sealing = None,
        }
        next
    }

    fn push_first(&mut self, machine: &mut dyn Machine) {
        let Some(mut first) = self.queue.first_entry() else { return };
        let (time, Reverse(port)) = *first.key();
        let (capability, deltas) = first.get_mut();
        let mut errors = Errors::default();
        deltas.pop_front().into_iter().for_each(|delta| machine.push(port, delta, &mut errors));
        self.context.add_errors(time.time(), &mut errors);
        let capability = if deltas.is_empty() { first.remove().0 } else { capability.clone() };
        self.current = Some((capability, Phase::Sending));
    }

    /// Returns whether the machine had one.
    fn send_delta(&mut self, machine: &mut dyn Machine) -> bool {
        let Some((capability, phase @ Phase::Sending)) = &mut self.current else {
            return false;
        };
        let mut errors = Errors::default();
        let delta = machine.pull(&mut errors);
        self.context.add_errors(capability.time().time(), &mut errors);
        match delta {
            Some(delta) => {
                let mut updates = Updates::delta(capability.time().rounds, delta);
                self.outputs[DELTAS].activate().give(capability, &mut updates);
                return true;
            }
            None if machine.holds_back() => *phase = Phase::HoldingBack,
            None => self.current = None,
        }
        false
    }

    /// Returns whether the machine had a change.
    fn send_sealed(&mut self, machine: &mut dyn Machine, frontier: Time) -> bool {
        let Some((time, changes)) = machine.advance(frontier) else {
            self.frontier = frontier;
            return false;
        };
        let capability = self.sealing.as_ref().expect("it is held while a time is open");
        self.outputs[SEALED].activate().give(capability, &mut Updates::one(time.into(), changes));
        true
    }
}
