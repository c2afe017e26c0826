//! The sources of a dataflow: its worker's shard of each change to an arrangement.
//!
//! A source wakes only when its own dataflow is fed, so a commit costs other dataflows nothing.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_plan::physical::Scan;
use timely::dataflow::Scope;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::scheduling::Activator;

use super::{Collection, Updates};
use crate::Time;
use crate::arrangement::Cursor;
use crate::kernel::Input;
use crate::recursion::LoopTime;

/// How many batches a source sends before it lets the operators downstream consume them.
const BATCHES_AT_ONCE: usize = 4;

/// The times that have been fed, each with the rows that are left to send, if it has any.
type Unsent = VecDeque<(Time, Option<Cursor>)>;

pub(super) struct Import {
    scan: Arc<Scan>,
    /// The first time whose rows are sent. A join that seeks in the arrangement needs no snapshot.
    from: Time,
    queue: Rc<RefCell<Unsent>>,
    activator: Activator,
}

impl Import {
    pub(super) fn new<'scope>(
        scope: Scope<'scope, LoopTime>,
        scan: &Arc<Scan>,
        from: Time,
    ) -> (Self, Collection<'scope>) {
        let mut builder = OperatorBuilder::new("Import".to_owned(), scope);
        let activator = scope.activator_for(builder.operator_info().address);
        let (mut output, stream) = builder.new_output();
        let import = Self { scan: Arc::clone(scan), from, queue: Rc::default(), activator };
        let (scan, queue) = (Arc::clone(scan), Rc::clone(&import.queue));
        let activator = import.activator.clone();
        builder.build(move |mut capabilities| {
            let mut capability = capabilities.swap_remove(0);
            move |_| {
                let (mut queue, mut output) = (queue.borrow_mut(), output.activate());
                let mut rows = 0;
                while let Some((time, cursor)) = queue.front_mut() {
                    if rows >= BATCHES_AT_ONCE * tidewell_data::BATCH_ROWS {
                        return activator.activate();
                    }
                    if let Some(batch) = cursor.as_mut().and_then(|c| c.next_batch(&scan.columns)) {
                        rows += batch.len();
                        capability.downgrade(&(*time).into());
                        output.give(&capability, &mut Updates::one((*time).into(), batch));
                    } else {
                        capability.downgrade(&time.next().into());
                        queue.pop_front();
                    }
                }
            }
        });
        let width = import.scan.columns.len();
        (import, Collection::new(stream, width))
    }

    pub(super) fn feed(&self, time: Time, inputs: &[Input], worker: usize) {
        let change = inputs[self.scan.input].change.as_ref().filter(|_| time >= self.from);
        let cursor = change.map(|change| change.rows.shard(worker).scan());
        self.queue.borrow_mut().push_back((time, cursor));
        self.activator.activate();
    }
}
