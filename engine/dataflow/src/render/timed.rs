//! Runs a temporal filter as a timely operator, in loops too.
//!
//! It holds a capability for its next change. A second input carries no rows: its frontier says how
//! far every worker has been fed, and so which changes have fallen due.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::operator::TURN;
use super::tail::Tail;
use super::{Collection, Context, Updates, earliest};
use crate::Time;
use crate::errors::Errors;
use crate::kernel::{Agenda, Timed};
use crate::recursion::LoopTime;

/// What the coordinator must know of one filter on one worker.
#[derive(Clone, Copy, Default)]
pub(super) struct Alarm {
    next_due: Option<Time>,
    last_sent: Time,
}

/// The changes to come in each round of the loops around the filter.
type Rounds = BTreeMap<LoopTime, (Agenda, Option<Capability<LoopTime>>)>;

impl Alarm {
    /// The next time for which the dataflow needs a step, when it is complete before `upper`. Rows
    /// that are under way may yet bring another filter a change at any time.
    pub(super) fn due(self, upper: Time) -> Time {
        if self.last_sent >= upper { upper } else { self.next_due.unwrap_or(Time::NEVER) }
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
    let (rounds, alarm) = (Rc::<RefCell<Rounds>>::default(), Rc::<Cell<Alarm>>::default());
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
            let (unfed, mut last_sent) = (earliest(&frontiers[1]), alarm.get().last_sent);
            rounds.retain(|&round, (agenda, held)| {
                while let (Some(due), Some(held)) = (agenda.next_due(), held.as_mut()) {
                    held.downgrade(&LoopTime { commit: due.0, ..round });
                    if due >= unfed {
                        return true;
                    } else if started.elapsed() > TURN {
                        activator.activate();
                        return true;
                    }
                    let time = context.shown_at(due);
                    last_sent = last_sent.max(time);
                    send(
                        &held.delayed(&LoopTime { commit: time.0, ..round }),
                        agenda.take(time, width),
                    );
                }
                false
            });
            let next_due =
                rounds.values().filter_map(|it| Some(it.1.as_ref()?.time().time())).min();
            alarm.set(Alarm { next_due, last_sent });
            stopwatch.add(started.elapsed());
        }
    });
    Collection { end, ..Collection::new(stream, width) }
}
