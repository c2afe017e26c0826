//! The sources of a dataflow: its worker's shard of each change to an arrangement.
//!
//! A source wakes only when its own dataflow is fed, so a commit costs other dataflows nothing.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use tidewell_data::Batch;
use tidewell_plan::physical::Scan;
use timely::dataflow::Scope;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::scheduling::Activator;

use super::operator::TURN;
use super::tail::Tail;
use super::{Collection, Context, Updates};
use crate::Time;
use crate::arrangement::Cursor;
use crate::errors::Errors;
use crate::kernel::Input;
use crate::recursion::LoopTime;

/// How many batches a source sends before it lets the operators downstream consume them.
const BATCHES_AT_ONCE: usize = 4;

/// What a source sends of each change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sent {
    Rows,
    /// One row with no columns, for a reader that finds the change itself.
    Notices,
}

pub(super) struct Import {
    scan: Arc<Scan>,
    /// The first time whose rows are sent. A join that seeks in the arrangement needs no snapshot.
    from: Time,
    sent: Sent,
    queue: Rc<RefCell<VecDeque<(Time, Task)>>>,
    activator: Activator,
}

enum Task {
    Send(Cursor),
    Notify,
    /// Nothing more will come for this time or an earlier one.
    Close,
}

impl Import {
    pub(super) fn new<'scope>(
        scope: Scope<'scope, LoopTime>,
        scan: &Arc<Scan>,
        from: Time,
        sent: Sent,
        context: &Rc<Context>,
    ) -> (Self, Collection<'scope>) {
        let mut builder = OperatorBuilder::new("Import".to_owned(), scope);
        let activator = scope.activator_for(builder.operator_info().address);
        let (mut output, stream) = builder.new_output();
        let import = Self { scan: Arc::clone(scan), from, sent, queue: Rc::default(), activator };
        let (scan, queue) = (Arc::clone(scan), Rc::clone(&import.queue));
        let (activator, context) = (import.activator.clone(), Rc::clone(context));
        let (tail, end) = Tail::new();
        builder.build(move |mut capabilities| {
            let mut capability = capabilities.swap_remove(0);
            move |_| {
                let (mut queue, mut output) = (queue.borrow_mut(), output.activate());
                let (mut rows, deadline) = (0, Instant::now() + TURN);
                while let Some((time, task)) = queue.front_mut() {
                    let must_wait = || {
                        context.courtesy.is_behind()
                            || context.courtesy.gives_way()
                            || Instant::now() >= deadline
                    };
                    if rows >= BATCHES_AT_ONCE * tidewell_data::BATCH_ROWS
                        || matches!(task, Task::Send(_)) && must_wait()
                    {
                        return activator.activate();
                    }
                    let (batch, at) = (task.next_batch(&scan.columns), LoopTime::from(*time));
                    match task {
                        Task::Send(cursor) if cursor.is_open() => {}
                        Task::Close => {
                            capability.downgrade(&time.next().into());
                            queue.pop_front();
                        }
                        _ => drop(queue.pop_front()),
                    }
                    if let Some(batch) = batch {
                        rows += batch.len();
                        let mut errors = Errors::default();
                        let batch = tail.apply(batch, &mut errors);
                        context.add_errors(at.time(), &mut errors);
                        if !batch.is_empty() {
                            output.give(&capability.delayed(&at), &mut Updates::one(at, batch));
                        }
                    }
                }
            }
        });
        let width = if sent == Sent::Rows { import.scan.columns.len() } else { 0 };
        (import, Collection { end, ..Collection::new(stream, width) })
    }

    /// The position of its arrangement among the plan's inputs.
    pub(super) fn input(&self) -> usize {
        self.scan.input
    }

    /// Sends the change at `time`. Earlier times may still be open.
    pub(super) fn send(&self, time: Time, input: &Input, worker: usize) {
        if let Some(change) = input.change.as_ref().filter(|_| time >= self.from) {
            self.push(
                time,
                match self.sent {
                    Sent::Rows => Task::Send(change.rows.shard(worker).scan_unordered()),
                    Sent::Notices => Task::Notify,
                },
            );
        }
    }

    /// Nothing more will be sent for a time up to `last`.
    pub(super) fn close(&self, last: Time) {
        self.push(last, Task::Close);
    }

    fn push(&self, time: Time, task: Task) {
        self.queue.borrow_mut().push_back((time, task));
        self.activator.activate();
    }
}

impl Task {
    fn next_batch(&mut self, columns: &[usize]) -> Option<Batch> {
        match self {
            Self::Send(cursor) => cursor.next_batch(columns),
            Self::Notify => Some(Batch::unit()),
            Self::Close => None,
        }
    }
}
