//! Keeps a dataflow's failure to itself.
//!
//! All its operators live in one scope, which has no edges to the outside. The guard runs that scope
//! as its task, and catches a panic or an interruption in it. It then drops the scope whole, so no
//! other dataflow, and nothing of the worker, sees what was left half done.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use tidewell_data::interrupt::{self, Budget, Intent, Pressure, Serving};
use tidewell_data::{Error, Result, SqlState};
use timely::dataflow::Scope;
use timely::progress::Operate;
use timely::progress::operate::{Connectivity, FrontierInterest, SharedProgress};
use timely::scheduling::Schedule;

use super::{Context, Dataflow};
use crate::coordinator::Reporter;
use crate::recursion::LoopTime;
use crate::worker::Install;

/// A view that grows a little at each commit fails only if it holds this part of the limit.
const LARGE_SHARE: usize = 8;

/// When memory is short, a view is measured again after it may have grown by this part of the limit.
const MEASURED_SHARE: usize = 256;

pub(crate) fn render(outer: Scope<'_, ()>, install: &Install, reporter: Reporter) -> Dataflow {
    let render = |scope: Scope<'_, LoopTime>| Dataflow::render(scope, install, reporter);
    let (dataflow, scope, slot) = outer.scoped_raw("View", render);
    let context = Rc::clone(&dataflow.context);
    slot.install(Box::new(Unstarted { scope: Box::new(scope), context }));
    dataflow
}

/// Notices a view that fills memory over many commits, none of which is large.
#[derive(Default)]
pub(super) struct Creep {
    /// The net allocations since the view was last measured. Some belong to others by now.
    unmeasured: Cell<usize>,
    measured: Cell<Option<usize>>,
}

impl Context {
    /// Called when a commit's work is complete on this worker.
    pub(super) fn settle(&self) {
        interrupt::charge();
        let unmeasured = &self.creep.unmeasured;
        unmeasured.set(unmeasured.get().saturating_add(self.task.growth()));
        self.task.settle();
        self.task.set_intent(Intent::Compute);
    }

    fn check_creep(&self) -> Result<()> {
        let (budget, Creep { unmeasured, measured }) = (Budget::get(), &self.creep);
        if unmeasured.get() < budget.limit / MEASURED_SHARE
            || interrupt::pressure() == Pressure::Low
        {
            return Ok(());
        }
        unmeasured.set(0);
        let bytes = self.reporter.held_bytes(self.id, self.state_bytes());
        let has_grown = measured.replace(Some(bytes)).is_some_and(|before| before < bytes);
        let is_to_blame = has_grown
            && bytes > budget.limit / LARGE_SHARE
            && interrupt::pressure() == Pressure::High
            && !interrupt::is_contended(Some(&self.task));
        if is_to_blame { Err(budget.exceeded()) } else { Ok(()) }
    }
}

struct Unstarted {
    scope: Box<dyn Operate<()>>,
    context: Rc<Context>,
}

struct Guard {
    /// `None` once it has failed.
    scope: Option<Box<dyn Schedule>>,
    path: Vec<usize>,
    context: Rc<Context>,
}

impl Operate<()> for Unstarted {
    fn local(&self) -> bool {
        self.scope.local()
    }

    fn inputs(&self) -> usize {
        0
    }

    fn outputs(&self) -> usize {
        0
    }

    fn initialize(
        self: Box<Self>,
    ) -> (Connectivity<()>, Rc<RefCell<SharedProgress<()>>>, Box<dyn Schedule>) {
        let (summary, progress, scope) = self.scope.initialize();
        let path = scope.path().to_vec();
        (summary, progress, Box::new(Guard { scope: Some(scope), path, context: self.context }))
    }

    fn notify_me(&self) -> &[FrontierInterest] {
        &[]
    }
}

impl Guard {
    fn fail(&mut self, error: Error) {
        let Context { id, name, reporter, task, .. } = &*self.context;
        if task.check().is_ok() {
            tracing::warn!("the view \"{name}\" has failed: {error}");
            if error.state == SqlState::OUT_OF_MEMORY {
                reporter.exhaust(*id, error, interrupt::is_contended(Some(task)));
            } else {
                reporter.fail(*id, error);
            }
        }
        self.scope = None;
    }
}

impl Schedule for Guard {
    fn name(&self) -> &str {
        "Guard"
    }

    fn path(&self) -> &[usize] {
        &self.path
    }

    fn schedule(&mut self) -> bool {
        let Some(scope) = &mut self.scope else { return true };
        let task = Arc::clone(&self.context.task);
        let _serving = Serving::new(&task);
        let step = || {
            let started = Instant::now();
            let is_incomplete = interrupt::allow(|| scope.schedule());
            let took = started.elapsed();
            self.context.courtesy.end_step(took);
            self.context.meters.total.add(took);
            interrupt::check()?;
            self.context.check_creep().map(|()| is_incomplete)
        };
        let outcome = catch_unwind(AssertUnwindSafe(step));
        outcome.unwrap_or_else(|unwound| Err(interrupt::cause(unwound))).unwrap_or_else(|error| {
            self.fail(error);
            true
        })
    }
}
