//! What the operators of one dataflow share on one worker.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tidewell_data::interrupt::Task;
use tidewell_data::{Batch, Env};
use tidewell_lattice::operator::{Delta, Seal, Span};

use super::courtesy::Courtesy;
use super::guard::Creep;
use super::meter::Meters;
use crate::Time;
use crate::arrangement::Version;
use crate::coordinator::{DataflowId, Reporter};
use crate::errors::Errors;
use crate::kernel::Input;
use crate::lattice::Arrangements;

thread_local! {
    static OPEN_TIMES: Cell<usize> = const { Cell::new(0) };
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
    pub(super) workers: usize,
    pub(crate) reporter: Reporter,
    /// Shared by all the workers.
    pub(super) task: Arc<Task>,
    pub(super) creep: Creep,
    pub(super) courtesy: Courtesy,
    /// The dataflow's inputs at each time that is not complete yet, in order.
    pub(super) inputs: RefCell<VecDeque<(Time, Arc<[Input]>)>>,
    /// The collection of errors beside all the dataflow's collections. An operator adds to it while
    /// it holds the time, and every operator is upstream of the export, so this needs no edges.
    pub(super) errors: RefCell<Seal<Batch>>,
    /// The inputs that were fed before the rest of their time, by time and position.
    pub(super) ahead: RefCell<BTreeMap<(Time, usize), Input>>,
    /// Whether the view has eager subscribers.
    pub(super) listeners: Arc<AtomicBool>,
    pub(super) meters: Meters,
}

impl Context {
    pub(crate) fn add_errors(&self, time: Time, errors: &mut Errors) {
        self.add_errors_over(Span::lasting(time), errors);
    }

    pub(crate) fn add_errors_over(&self, span: Span, errors: &mut Errors) {
        if errors.is_empty() {
            return;
        }
        if let Some(cause) = errors.unfit.take() {
            self.reporter.unfit(self.id, cause);
        }
        if let Some(fatal) = errors.fatal.take() {
            self.reporter.fail(self.id, fatal);
        }
        self.errors.borrow_mut().add(Delta { span, value: errors.take_rows(&self.name) });
    }

    pub(crate) fn add_error_rows(&self, time: Time, rows: Batch) {
        if !rows.is_empty() {
            self.errors.borrow_mut().add(Delta::at(time, rows));
        }
    }

    /// Counts `state` toward the view's memory, without keeping it alive.
    pub(crate) fn measure<T: 'static>(&self, state: &Rc<RefCell<T>>, bytes: fn(&T) -> usize) {
        let state = Rc::downgrade(state);
        let meter = move || state.upgrade().map_or(0, |state| bytes(&state.borrow()));
        self.meters.add_gauge(Box::new(meter));
    }

    /// About how much memory the operators hold on this worker.
    pub(super) fn state_bytes(&self) -> usize {
        self.meters.read(self.worker).state_bytes()
    }

    pub(super) fn has_listeners(&self) -> bool {
        self.listeners.load(Ordering::Acquire)
    }

    /// Hands deltas of the view to its eager subscribers.
    pub(super) fn tap(&self, time: Time, rows: Batch) {
        if !rows.is_empty() {
            self.reporter.tap(self.id, time, &rows);
        }
    }

    pub(super) fn open_time(&self, time: Time, inputs: Arc<[Input]>) {
        self.inputs.borrow_mut().push_back((time, inputs));
        OPEN_TIMES.set(OPEN_TIMES.get() + 1);
        self.courtesy.open();
    }

    /// Returns whether any was open.
    pub(super) fn close_times(&self, upper: Time) -> bool {
        let mut inputs = self.inputs.borrow_mut();
        let closed = inputs.partition_point(|(time, _)| *time < upper);
        inputs.drain(..closed);
        OPEN_TIMES.set(OPEN_TIMES.get() - closed);
        if closed > 0 {
            self.courtesy.close(!inputs.is_empty());
        }
        closed > 0
    }

    pub(super) fn inputs_at(&self, time: Time) -> Arc<[Input]> {
        let inputs = self.inputs.borrow();
        let at = inputs.partition_point(|(other, _)| *other < time);
        inputs.get(at).map(|(_, inputs)| Arc::clone(inputs)).unwrap_or_default()
    }
}

impl Arrangements for Context {
    fn at(&self, input: usize, time: Time) -> Option<Input> {
        let ahead = self.ahead.borrow().get(&(time, input)).cloned();
        ahead.or_else(|| self.inputs_at(time).get(input).cloned())
    }

    fn after(&self, input: usize, time: Time) -> Option<Arc<Version>> {
        self.reporter.input_after(self.id, input, time)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.close_times(Time::NEVER);
    }
}
