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
use super::timed::Alarm;
use crate::Time;
use crate::arrangement::Version;
use crate::coordinator::{DataflowId, Grain, Reporter};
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
    pub(crate) reporter: Reporter,
    /// Shared by all the workers.
    pub(super) task: Arc<Task>,
    pub(super) creep: Creep,
    pub(super) courtesy: Courtesy,
    /// The dataflow's inputs at each time that is not complete yet, in order.
    pub(super) inputs: RefCell<VecDeque<Fed>>,
    /// The collection of errors beside all the dataflow's collections. An operator adds to it while
    /// it holds the time, and every operator is upstream of the export, so this needs no edges.
    pub(super) errors: RefCell<Seal<Batch>>,
    /// The inputs that were fed before the rest of their time, by time and position.
    pub(super) ahead: RefCell<BTreeMap<(Time, usize), Input>>,
    /// One for each temporal filter.
    pub(super) alarms: RefCell<Vec<Rc<RefCell<Alarm>>>>,
    /// Whether the view has eager subscribers.
    pub(super) listeners: Arc<AtomicBool>,
    pub(super) meters: Meters,
}

pub(super) struct Fed {
    time: Time,
    grain: Grain,
    inputs: Arc<[Input]>,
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

    pub(super) fn open_time(&self, time: Time, grain: Grain, inputs: Arc<[Input]>) {
        self.inputs.borrow_mut().push_back(Fed { time, grain, inputs });
        OPEN_TIMES.set(OPEN_TIMES.get() + 1);
        self.courtesy.open();
    }

    /// Returns whether any was open.
    pub(super) fn close_times(&self, upper: Time) -> bool {
        let mut inputs = self.inputs.borrow_mut();
        let closed = inputs.partition_point(|fed| fed.time < upper);
        inputs.drain(..closed);
        OPEN_TIMES.set(OPEN_TIMES.get() - closed);
        if closed > 0 {
            self.courtesy.close(!inputs.is_empty());
        }
        closed > 0
    }

    /// `None` if this worker has not been fed that far. A temporal filter makes times between those
    /// that are fed.
    pub(super) fn inputs_at(&self, time: Time) -> Option<Arc<[Input]>> {
        self.with_step(time, |fed| match fed.time == time {
            true => Arc::clone(&fed.inputs),
            false => fed.inputs.iter().map(Input::earlier).collect(),
        })
    }

    /// When a temporal filter makes a change that has fallen due.
    pub(super) fn shown_at(&self, due: Time) -> Time {
        let lumped = self.with_step(due, |fed| (fed.grain == Grain::Lumped).then_some(fed.time));
        lumped.flatten().unwrap_or(due)
    }

    /// Tells the temporal filters how far the dataflow is complete, and gives their next time.
    pub(super) fn due_after(&self, upper: Time) -> Time {
        self.alarms
            .borrow()
            .iter()
            .map(|it| it.borrow_mut().complete_before(upper))
            .min()
            .unwrap_or(Time::NEVER)
    }

    fn with_step<T>(&self, time: Time, look: impl FnOnce(&Fed) -> T) -> Option<T> {
        let steps = self.inputs.borrow();
        steps.get(steps.partition_point(|fed| fed.time < time)).map(look)
    }
}

impl Arrangements for Context {
    fn at(&self, input: usize, time: Time) -> Option<Input> {
        let ahead = self.ahead.borrow().get(&(time, input)).cloned();
        ahead.or_else(|| self.inputs_at(time)?.get(input).cloned())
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
