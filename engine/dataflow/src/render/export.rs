//! The end of a dataflow: it sorts each complete time's changes, and reports them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::Batch;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;

use super::{Collection, Context, Updates, earliest};
use crate::Time;
use crate::arrangement::{Run, Version};
use crate::coordinator::Sealed;
use crate::errors;
use crate::recursion::LoopTime;

/// The arrangement outlives its dataflow. So the first time retracts what is `already` there, and
/// readers see only the difference that a new dataflow makes.
pub(super) fn export<'scope>(
    rows: Collection<'scope>,
    loose_ends: Vec<Stream<'scope, LoopTime, Updates>>,
    start: Time,
    already: &Version,
    context: &Rc<Context>,
) {
    let layout = Arc::clone(&already.rows.layout);
    let mine = already.rows.shard(context.worker).collect(layout.stored_width());
    let mut waiting = BTreeMap::from([(start, mine.negate())]);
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
            context.enter();
            input.for_each(|_, updates| {
                for (time, batch) in updates.drain() {
                    let rows: &mut Batch = waiting.entry(time.time()).or_default();
                    rows.append(batch.project(&columns));
                }
            });
            loose_ends.iter_mut().for_each(|end| end.for_each(|_, _| {}));
            let upper = frontiers.iter().map(earliest).min().unwrap_or(reported);
            if upper <= reported {
                return;
            }
            reported = upper;
            let seal = |batches: &mut BTreeMap<Time, Batch>, layout| -> Vec<_> {
                let complete = batches.extract_if(..upper, |_, _| true);
                let sort = |(time, rows)| Some((time, Run::sort(rows, layout, context.worker)?));
                complete.filter_map(sort).collect()
            };
            let rows = seal(&mut waiting, &layout);
            let errors = seal(&mut context.errors.borrow_mut(), &errors::LAYOUT);
            context.close_times(upper);
            context
                .reporter
                .seal(context.id, Sealed { worker: context.worker, upper, rows, errors });
        }
    });
}
