//! Runs a temporal filter as a timely operator, in loops too.
//!
//! It holds a capability for its next change. A second input carries no rows: its frontier says how
//! far every worker has been fed, and so which changes have fallen due.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Instant;

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::scheduling::Activator;

use super::operator::TURN;
use super::tail::Tail;
use super::{Collection, Context, Updates, earliest};
use crate::Time;
use crate::errors::Errors;
use crate::kernel::{Agenda, Timed};
use crate::recursion::LoopTime;

/// How many of a filter's times may be under way in a dataflow. No writer's wait bounds them, and the
/// cost of tracking progress grows with them.
pub(crate) const MOST_OPEN_TIMES: usize = 32;

/// One filter on one worker, as the end of its dataflow knows it.
pub(super) struct Alarm {
    next_due: Option<Time>,
    /// The times of the changes that it has sent, from the first that is not complete.
    open: BTreeSet<Time>,
    /// The dataflow is complete before this.
    upper: Time,
    activator: Activator,
}

/// The changes to come in each round of the loops around the filter.
type Rounds = BTreeMap<LoopTime, (Agenda, Option<Capability<LoopTime>>)>;

impl Alarm {
    /// Notes that the dataflow is complete before `upper`, and gives the next time for which it needs a
    /// step. Rows that are under way may yet bring another filter a change at any time.
    pub(super) fn complete_before(&mut self, upper: Time) -> Time {
        if self.open.len() >= MOST_OPEN_TIMES {
            self.activator.activate();
        }
        (self.open, self.upper) = (self.open.split_off(&upper), upper);
        if self.open.is_empty() { self.next_due.unwrap_or(Time::NEVER) } else { upper }
    }

    /// The earliest change of all is never held back, since the others wait for it.
    fn has_room_for(&self, due: Time) -> bool {
        self.open.len() < MOST_OPEN_TIMES || due <= self.upper
    }
}

pub(super) fn timed<'scope>(
    [input, clock]: [Collection<'scope>; 2],
    mut filter: Timed,
    width: usize,
    context: &Rc<Context>,
) -> Collection<'scope> {
    let scope = input.stream.scope();
    let mut builder = OperatorBuilder::new("Timed".to_owned(), scope);
    let activator = scope.activator_for(builder.operator_info().address);
    let (mut handle, columns) = (builder.new_input(input.stream, Pipeline), input.columns);
    let _ = builder.new_input(clock.stream, Pipeline);
    let (mut output, stream) = builder.new_output();
    let alarm = Alarm { next_due: None, open: BTreeSet::new(), upper: Time(0), activator };
    let (rounds, alarm) = (Rc::<RefCell<Rounds>>::default(), Rc::new(RefCell::new(alarm)));
    context.measure(&rounds, |rounds| rounds.values().map(|it| it.0.heap_bytes()).sum());
    context.alarms.borrow_mut().push(Rc::clone(&alarm));
    let ((tail, end), stopwatch) = (Tail::new(), context.meters.new_stopwatch());
    let context = Rc::clone(context);
    builder.build(move |_| {
        move |frontiers| {
            let (mut rounds, mut output, started) =
                (rounds.borrow_mut(), output.activate(), Instant::now());
            let mut send = |capability: &Capability<LoopTime>, batch| {
                let (time, mut errors) = (*capability.time(), Errors::default());
                let batch = tail.apply(batch, &mut errors);
                context.add_errors(time.time(), &mut errors);
                if !batch.is_empty() {
                    output.give(capability, &mut Updates::one(time, batch));
                }
            };
            handle.for_each(|capability, updates| {
                for (time, batch) in updates.drain() {
                    let (agenda, held) = rounds.entry(LoopTime { commit: 0, ..time }).or_default();
                    let batch = filter.admit(batch.project(&columns), time.time(), Some(agenda));
                    send(&capability.delayed(&time, 0), batch);
                    let is_earlier =
                        |due: &Time| held.as_ref().is_none_or(|it| *due < it.time().time());
                    if let Some(due) = agenda.next_due().filter(is_earlier) {
                        *held = Some(capability.delayed(&LoopTime { commit: due.0, ..time }, 0));
                    }
                }
            });
            let (unfed, mut alarm) = (earliest(&frontiers[1]), alarm.borrow_mut());
            rounds.retain(|&round, (agenda, held)| {
                while let (Some(due), Some(held)) = (agenda.next_due(), held.as_mut()) {
                    held.downgrade(&LoopTime { commit: due.0, ..round });
                    if due >= unfed || !alarm.has_room_for(due) {
                        return true;
                    } else if started.elapsed() > TURN {
                        alarm.activator.activate();
                        return true;
                    }
                    let time = context.shown_at(due);
                    alarm.open.insert(time);
                    send(
                        &held.delayed(&LoopTime { commit: time.0, ..round }),
                        agenda.take(time, width),
                    );
                }
                false
            });
            alarm.next_due =
                rounds.values().filter_map(|it| Some(it.1.as_ref()?.time().time())).min();
            stopwatch.add(started.elapsed());
        }
    });
    Collection { end, ..Collection::new(stream, width) }
}
