//! Turns a physical plan into a timely dataflow, with an operator for each node that has state.

mod collection;
mod context;
mod courtesy;
mod export;
mod flow;
mod guard;
mod import;
mod lattice;
mod loops;
mod machine;
mod meter;
mod nodes;
mod operator;
mod tail;
mod timed;
mod updates;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::Result;
use tidewell_data::interrupt::{self, Intent, Pressure};
use tidewell_plan::physical::{self, Node, Operator, Step};
use tidewell_plan::{Layout, LocalId};
use timely::dataflow::{Scope, Stream};
use timely::progress::frontier::MutableAntichain;

pub(crate) use collection::Collection;
pub(crate) use context::{Context, has_open_times};
pub(crate) use courtesy::watch;
use export::Tap;
use flow::Flow;
pub(crate) use guard::render;
use import::Import;
pub(crate) use meter::Readings;
pub(crate) use timed::MOST_OPEN_TIMES;
pub(crate) use updates::Updates;

use crate::Time;
use crate::coordinator::{Grain, Reporter, Tier};
use crate::errors;
use crate::kernel::{self, Input, RowRange};
use crate::recursion::LoopTime;
use crate::worker::Install;

/// One worker's handle on a running dataflow.
pub(crate) struct Dataflow {
    context: Rc<Context>,
    imports: Vec<Import>,
    /// Sources that send nothing, and only move on.
    clocks: Vec<Import>,
}

impl Dataflow {
    /// It only builds operators. They do all the work, where the guard can catch a failure.
    fn render(scope: Scope<'_, LoopTime>, install: &Install, reporter: Reporter) -> Self {
        let root = install.tier.root(&install.spec.plan);
        let is_free = install.tier.is_free(&install.spec.plan);
        let context = Rc::new(Context {
            id: install.id,
            name: install.spec.name.clone(),
            env: Arc::new(install.spec.env.clone()),
            worker: scope.index(),
            reporter,
            task: Arc::clone(&install.task),
            creep: Default::default(),
            courtesy: courtesy::Courtesy::new(is_free),
            inputs: Default::default(),
            errors: Default::default(),
            ahead: Default::default(),
            alarms: Default::default(),
            listeners: Arc::clone(&install.listeners),
            meters: Default::default(),
        });
        let (start, (imports, locals, flows, loose_ends)) = (install.time, Default::default());
        let mut renderer = Renderer {
            scope,
            context,
            start,
            tier: install.tier,
            plan: &install.spec.plan,
            imports,
            clocks: Vec::new(),
            locals,
            flows,
            loose_ends,
            depth: 0,
        };
        let (rows, tap) = if is_free {
            renderer.tapped_root(root)
        } else {
            (renderer.render(root), Tap::Nothing)
        };
        let rows = renderer.stage(rows, &Arc::new(with_key(&install.spec.layout)));
        export::export(rows, tap, renderer.loose_ends, start, &install.already, &renderer.context);
        let Renderer { context, imports, clocks, .. } = renderer;
        let dataflow = Self { context, imports, clocks };
        let inputs = install.inputs.iter().cloned().map(Input::whole).collect();
        dataflow.feed(start, Grain::Exact, inputs);
        dataflow
    }

    /// Gives every source its change at `time`, and moves them all past it.
    pub(crate) fn feed(&self, time: Time, grain: Grain, inputs: Arc<[Input]>) {
        let worker = self.context.worker;
        let mut ahead = self.context.ahead.borrow_mut();
        for import in &self.imports {
            // Its readers need no versions for a time that they know to be the earliest.
            import.close(Time(time.0 - 1));
            if !ahead.contains_key(&(time, import.input())) {
                import.send(time, &inputs[import.input()], worker);
            }
            import.close(time);
        }
        self.clocks.iter().for_each(|clock| clock.close(time));
        while let Some(fed) = ahead.first_entry().filter(|fed| fed.key().0 <= time) {
            fed.remove();
        }
        for change in inputs.iter().filter_map(|input| input.change.as_ref()) {
            if interrupt::pressure() > Pressure::Low && change.rows.count() < 0 {
                self.context.task.set_intent(Intent::Free);
            }
            if change.errors.entries() > 0 {
                self.context
                    .add_error_rows(time, change.errors.shard(worker).collect(errors::WIDTH));
            }
        }
        self.context.open_time(time, grain, inputs);
    }

    /// Sends one input's change at `time`, though other inputs have not got that far.
    pub(crate) fn feed_ahead(&self, time: Time, at: usize, input: Input) {
        for import in self.imports.iter().filter(|import| import.input() == at) {
            import.send(time, &input, self.context.worker);
        }
        self.context.ahead.borrow_mut().insert((time, at), input);
    }

    pub(crate) fn readings(&self) -> Readings {
        self.context.meters.read(self.context.worker)
    }
}

/// Checks what would make rendering fail, so that it cannot.
pub(crate) fn check(node: &Node, env: &tidewell_data::Env, now: Time) -> Result<()> {
    match &node.operator {
        Operator::TopK(_, top) => drop(RowRange::evaluate(&top.range, env)?),
        Operator::Window(_, plan) => drop(kernel::Frames::new(plan, env)?),
        Operator::Timed(_, plan) => drop(kernel::Timed::try_at(plan, env, now)?),
        Operator::Sort(..) => return Err(tidewell_data::Error::internal("a view's plan sorts")),
        _ => {}
    }
    node.children().into_iter().try_for_each(|child| check(child, env, now))
}

/// The earliest commit that an input outside loops may still bring.
fn earliest(frontier: &MutableAntichain<LoopTime>) -> Time {
    frontier.frontier().iter().map(|time| time.time()).min().unwrap_or(Time::NEVER)
}

/// Appends the parts of a layout's key that it stores.
fn with_key(layout: &Layout) -> physical::Stage {
    let steps = layout.computed().cloned().map(Step::Compute).collect();
    physical::Stage { steps, output: (0..layout.stored_width()).collect() }
}

struct Renderer<'scope, 'plan> {
    scope: Scope<'scope, LoopTime>,
    context: Rc<Context>,
    start: Time,
    tier: Tier,
    plan: &'plan physical::Plan,
    imports: Vec<Import>,
    clocks: Vec<Import>,
    locals: HashMap<LocalId, Collection<'scope>>,
    /// The bindings that are on the lattice path.
    flows: HashMap<LocalId, Flow<'scope>>,
    /// Feedback edges that nothing reads. They still raise errors, so the export must wait for them.
    loose_ends: Vec<Stream<'scope, LoopTime, Updates>>,
    /// How many loops are around the node in hand.
    depth: usize,
}
