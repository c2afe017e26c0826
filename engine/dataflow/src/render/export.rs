//! The end of a dataflow: it sorts each complete time's changes, and reports them.

use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::Batch;
use tidewell_lattice::operator::{Delta, Seal};
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;

use super::{Collection, Context, Updates, earliest};
use crate::Time;
use crate::arrangement::{Run, Version};
use crate::coordinator::Sealed;
use crate::errors;
use crate::lattice::insertions;
use crate::recursion::LoopTime;

/// What the export passes on to eager subscribers, as it arrives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tap {
    /// Those whose spans last.
    Insertions,
    Nothing,
}

/// The arrangement outlives its dataflow. So the first time retracts what is `already` there, and
/// readers see only the difference that a new dataflow makes.
pub(super) fn export<'scope>(
    rows: Collection<'scope>,
    tap: Tap,
    loose_ends: Vec<Stream<'scope, LoopTime, Updates>>,
    start: Time,
    already: &Version,
    context: &Rc<Context>,
) {
    let layout = Arc::clone(&already.rows.layout);
    let mut mine = Some(already.rows.shard(context.worker));
    let mut waiting = Seal::default();
    context.add_error_rows(
        start,
        already.errors.shard(context.worker).collect(errors::WIDTH).negate(),
    );

    let mut builder = OperatorBuilder::new("Export".to_owned(), rows.stream.scope());
    let pact = rows.exchange(layout.route().iter().copied());
    let (mut input, columns) = (builder.new_input(rows.stream, pact), rows.columns);
    let mut loose_ends: Vec<_> =
        loose_ends.into_iter().map(|end| builder.new_input(end, Pipeline)).collect();
    let (context, mut reported) = (Rc::clone(context), start);
    builder.build(move |_| {
        move |frontiers| {
            if let Some(mine) = mine.take() {
                waiting.add(Delta::at(start, mine.collect(layout.stored_width()).negate()));
            }
            input.for_each(|_, updates| {
                for (_, delta) in updates.drain_deltas() {
                    let delta = delta.map(|batch| batch.project(&columns));
                    if tap == Tap::Insertions && delta.span.lasts() && context.has_listeners() {
                        context.tap(delta.span.from, insertions(delta.value.clone()));
                    }
                    waiting.add(delta);
                }
            });
            loose_ends.iter_mut().for_each(|end| end.for_each(|_, _| {}));
            let upper = frontiers.iter().map(earliest).min().unwrap_or(reported);
            if upper <= reported {
                return;
            }
            reported = upper;
            let seal = |batches: &mut Seal<Batch>, layout| -> Vec<_> {
                let complete = std::iter::from_fn(|| batches.next_closed(upper));
                let sort = |(time, rows)| Some((time, Run::sort(rows, layout, context.worker)?));
                complete.filter_map(sort).collect()
            };
            let rows = seal(&mut waiting, &layout);
            let errors = seal(&mut context.errors.borrow_mut(), &errors::LAYOUT);
            if context.close_times(upper) {
                context.settle();
            }
            let (worker, due) = (context.worker, context.due_after(upper));
            context.reporter.seal(context.id, Sealed { worker, upper, due, rows, errors });
        }
    });
}
