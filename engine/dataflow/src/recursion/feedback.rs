//! The edges that change a time's round: around a loop, and out of it.

use std::hash::BuildHasher;
use std::rc::Rc;

use tidewell_data::{Batch, Error, SqlState, packed};
use tidewell_plan::RecursionLimit;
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
        self.connect(value, level.next_round(), move |time, batch| {
            let mut errors = Errors::default();
            let within = time.rounds[level.0] % period + 1 - first_round < limit.rounds();
            if batch.diffs.iter().any(|diff| diff.abs() > errors::MAX_COPIES) {
                errors.fatal = Some(errors::too_many_copies());
            } else if within {
                return true;
            } else if let Some(error) = limit_error(limit) {
                raise_for_each_row(&error, batch, &mut errors);
            }
            context.add_errors(time.time(), &mut errors);
            false
        });
    }

    /// Passes on the batches that `admit` accepts, at the times that `summary` gives.
    fn connect(
        mut self,
        value: Collection<'scope>,
        summary: Summary,
        mut admit: impl FnMut(&LoopTime, &Batch) -> bool + 'static,
    ) {
        let path = [(0, Antichain::from_elem(summary))];
        let mut input = self.builder.new_input_connection(value.stream, Pipeline, path);
        self.builder.set_notify_for(0, FrontierInterest::Never);
        let (mut output, columns) = (self.output, value.columns);
        self.builder.build(move |_| {
            move |_| {
                let mut output = output.activate();
                input.for_each(|capability, updates| {
                    let mut moved: Updates = (updates.drain())
                        .map(|(time, batch)| (time, batch.project(&columns)))
                        .filter(|(time, batch)| admit(time, batch))
                        .filter_map(|(time, batch)| Some((summary.results_in(&time)?, batch)))
                        .collect();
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
    edge.connect(value, level.leave(), |_, _| true);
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
