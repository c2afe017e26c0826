//! The edges that change a time's round: around a loop, and out of it.

use std::hash::BuildHasher;
use std::rc::Rc;

use tidewell_data::{Batch, Error, SqlState, packed};
use tidewell_lattice::operator::{Delta, Feedback, Operator};
use tidewell_plan::RecursionLimit;
use tidewell_plan::physical::Stagger;
use timely::dataflow::Scope;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::channels::pushers::Output;
use timely::dataflow::operators::CapabilitySet;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::operate::FrontierInterest;
use timely::progress::{Antichain, PathSummary};

use super::time::Summary;
use super::{Level, LoopTime};
use crate::errors::{self, Errors};
use crate::render::{Collection, Context, Updates};

/// Which round a loop counts, and where it stops.
#[derive(Clone, Copy)]
pub(crate) struct Bound {
    pub(crate) level: Level,
    pub(crate) limit: RecursionLimit,
    /// Rounds are counted modulo this, so that the delay of staggered seeds is not.
    pub(crate) period: u32,
    /// The round in which the bindings get their first values: 0 or 1.
    pub(crate) first_round: u32,
}

/// A collection that is read before it is defined: the value of a binding in the round before.
pub(crate) struct Variable<'scope> {
    builder: OperatorBuilder<'scope, LoopTime>,
    output: Output<LoopTime, Updates>,
}

impl<'scope> Variable<'scope> {
    pub(crate) fn new(scope: Scope<'scope, LoopTime>, width: usize) -> (Self, Collection<'scope>) {
        let mut builder = OperatorBuilder::new("Feedback".to_owned(), scope);
        let (output, stream) = builder.new_output();
        (Self { builder, output }, Collection::new(stream, width))
    }

    pub(crate) fn set(self, value: Collection<'scope>, bound: Bound, context: &Rc<Context>) {
        let Bound { level, limit, period, first_round } = bound;
        let context = Rc::clone(context);
        self.connect(value, level.next_round(), move |time, delta| {
            let within = time.rounds[level.0] % period + 1 - first_round < limit.rounds();
            admit(delta, (!within).then_some(limit), &context)
        });
    }

    /// For a loop on the lattice path, whose rounds serve only its guard.
    pub(crate) fn set_deltas(
        self,
        value: Collection<'scope>,
        level: Level,
        limit: RecursionLimit,
        context: &Rc<Context>,
    ) {
        let (mut edge, context) = (Feedback::new(limit.rounds()), Rc::clone(context));
        self.connect(value, level.next_round(), move |time, delta| {
            let mut admitted = None;
            edge.push(
                0,
                (time.rounds[level.0] % Stagger::PHASE_ROUNDS, delta),
                &mut |port, (_, delta)| {
                    let is_exhausted = port == Feedback::<Batch>::EXHAUSTED;
                    admitted = admit(delta, is_exhausted.then_some(limit), &context);
                },
            );
            admitted
        });
    }

    /// Passes on the batches that `admit` accepts, at the times that `summary` gives.
    fn connect(
        mut self,
        value: Collection<'scope>,
        summary: Summary,
        mut admit: impl FnMut(&LoopTime, Delta<Batch>) -> Option<Batch> + 'static,
    ) {
        let path = [(0, Antichain::from_elem(summary))];
        let mut input = self.builder.new_input_connection(value.stream, Pipeline, path);
        self.builder.set_notify_for(0, FrontierInterest::Never);
        let (mut output, columns) = (self.output, value.columns);
        self.builder.build(move |_| {
            move |_| {
                let mut output = output.activate();
                input.for_each(|capability, updates| {
                    let until = updates.until();
                    let moved = updates.drain_deltas().filter_map(|(time, delta)| {
                        let batch = admit(&time, delta.map(|batch| batch.project(&columns)))?;
                        Some((summary.results_in(&time)?, batch))
                    });
                    let mut moved = moved.collect::<Updates>().ending(until);
                    let times =
                        capability.stamp().iter().filter_map(|time| summary.results_in(time));
                    let capabilities: CapabilitySet<_> =
                        times.map(|time| capability.delayed(&time, 0)).collect();
                    output.give(&capabilities, &mut moved);
                });
            }
        });
    }
}

/// The value at the fixed point: the sum of the changes of all the rounds.
pub(crate) fn leave(value: Collection<'_>, level: Level) -> Collection<'_> {
    let (edge, left) = Variable::new(value.stream.scope(), value.columns.len());
    edge.connect(value, level.leave(), |_, delta| Some(delta.value));
    left
}

/// The error of a loop that is still changing at its limit, if that is an error.
pub(crate) fn limit_error(limit: RecursionLimit) -> Option<Error> {
    let message = format!("recursion did not end within {} rounds", limit.rounds());
    let error = Error::new(SqlState::STATEMENT_TOO_COMPLEX, message);
    match limit {
        RecursionLimit::Guard(_) => Some(error.with_hint(
            "Check that the recursion ends. If it needs more rounds, raise the setting recursion_limit.",
        )),
        RecursionLimit::ErrorAt(_) => Some(error),
        RecursionLimit::ReturnAt(_) => None,
    }
}

/// Gives the rows back if they may go around again, and else raises what that calls for.
fn admit(delta: Delta<Batch>, reached: Option<RecursionLimit>, context: &Context) -> Option<Batch> {
    let mut errors = Errors::default();
    if delta.value.diffs.iter().any(|diff| diff.abs() > errors::MAX_COPIES) {
        errors.fatal = Some(errors::too_many_copies());
    } else if reached.is_none() {
        return Some(delta.value);
    } else if let Some(error) = reached.and_then(limit_error) {
        raise_for_each_row(&error, &delta.value, &mut errors);
    }
    context.add_errors_over(delta.span, &mut errors);
    None
}

/// A round that replaces one row by another has changed something, though its counts sum to zero.
fn raise_for_each_row(error: &Error, batch: &Batch, errors: &mut Errors) {
    let mut bytes = Vec::new();
    for (row, &diff) in batch.diffs.iter().enumerate() {
        bytes.clear();
        packed::pack_row(&batch.columns, row, &mut bytes);
        let hash = foldhash::quality::FixedState::default().hash_one(&bytes);
        errors.add_about(error.clone(), hash as i64, diff);
    }
}
