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
    static OPEN_TIMES: Cell<usize> = const { Cell::new(0) };
}

/// The dataflow whose operator last started on this thread: the one to blame for a panic.
pub(crate) fn running() -> Option<DataflowId> {
    RUNNING.get()
}

/// Whether some dataflow on this thread has been fed a time that is not complete yet.
pub(crate) fn has_open_times() -> bool {
    OPEN_TIMES.get() > 0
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
        if let Some(cause) = errors.unfit.take() {
            self.reporter.unfit(self.id, cause);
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

    pub(super) fn open_time(&self, time: Time, inputs: Arc<[Input]>) {
        self.inputs.borrow_mut().push_back((time, inputs));
        OPEN_TIMES.set(OPEN_TIMES.get() + 1);
    }

    pub(super) fn close_times(&self, upper: Time) {
        while self.inputs.borrow_mut().pop_front_if(|(time, _)| *time < upper).is_some() {
            OPEN_TIMES.set(OPEN_TIMES.get() - 1);
        }
    }

    pub(super) fn inputs_at(&self, time: Time) -> Arc<[Input]> {
        let inputs = self.inputs.borrow();
        let at = inputs.partition_point(|(other, _)| *other < time);
        inputs.get(at).map(|(_, inputs)| Arc::clone(inputs)).unwrap_or_default()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.close_times(Time(u64::MAX));
    }
}
