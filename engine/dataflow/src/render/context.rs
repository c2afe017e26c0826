//! What the operators of one dataflow share on one worker.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tidewell_data::{Batch, Env};

use crate::Time;
use crate::coordinator::{DataflowId, Reporter};
use crate::errors::Errors;
use crate::kernel::Input;

thread_local! {
    static RUNNING: Cell<Option<DataflowId>> = const { Cell::new(None) };
}

/// The dataflow whose operator last started on this thread: the one to blame for a panic.
pub(crate) fn running() -> Option<DataflowId> {
    RUNNING.get()
}

pub(crate) struct Context {
    pub(crate) id: DataflowId,
    pub(crate) name: String,
    pub(crate) env: Arc<Env>,
    pub(crate) worker: usize,
    pub(crate) reporter: Reporter,
    /// The dataflow's inputs at each time that is not complete yet, in order.
    pub(super) inputs: RefCell<VecDeque<(Time, Arc<[Input]>)>>,
    /// The collection of errors beside all the dataflow's collections. An operator adds to it while
    /// it holds the time, and every operator is upstream of the export, so this needs no edges.
    pub(super) errors: RefCell<BTreeMap<Time, Batch>>,
}

impl Context {
    pub(crate) fn enter(&self) {
        RUNNING.set(Some(self.id));
    }

    pub(crate) fn add_errors(&self, time: Time, errors: &mut Errors) {
        if errors.is_empty() {
            return;
        }
        if let Some(fatal) = errors.fatal.take() {
            self.reporter.fail(self.id, fatal);
        }
        self.add_error_rows(time, errors.take_rows(&self.name));
    }

    pub(crate) fn add_error_rows(&self, time: Time, rows: Batch) {
        if !rows.is_empty() {
            self.errors.borrow_mut().entry(time).or_default().append(rows);
        }
    }

    pub(super) fn inputs_at(&self, time: Time) -> Arc<[Input]> {
        let inputs = self.inputs.borrow();
        let at = inputs.partition_point(|(other, _)| *other < time);
        inputs.get(at).map(|(_, inputs)| Arc::clone(inputs)).unwrap_or_default()
    }
}
