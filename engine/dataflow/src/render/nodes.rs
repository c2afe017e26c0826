//! The operators for each kind of node, outside loops and off the lattice path.

use std::rc::Rc;
use std::sync::Arc;

use tidewell_plan::explain::NodeKey;
use tidewell_plan::fixpoint::{Fixpoint, Method};
use tidewell_plan::physical::{self, Node, Operator};
use tidewell_plan::{Growth, Passage};
use timely::dataflow::operators::Concatenate;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::flow::Flow;
use super::import::{Import, Sent};
use super::tail::Map;
use super::{Collection, Renderer, Updates, loops, operator, timed};
use crate::Time;
use crate::coordinator::Tier;
use crate::errors::Errors;
use crate::kernel::{self, Kernel, LEFT, RIGHT, Retractions, RowRange, SideState};
use crate::recursion::{self, Level, LoopTime};

impl<'scope> Renderer<'scope, '_> {
    /// The node's ordinary updates.
    pub(super) fn render(&mut self, node: &Node) -> Collection<'scope> {
        if self.is_on_path(node) {
            return self.flow(node).sealed();
        }
        self.metered(node, |this| this.off_path(node))
    }

    /// The operators that `build` makes count as the node's, but for those of its inputs.
    pub(super) fn metered<T>(&mut self, node: &Node, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.context.meters.node.replace(NodeKey::of(node));
        let built = build(self);
        self.context.meters.node.set(outer);
        built
    }

    fn off_path(&mut self, node: &Node) -> Collection<'scope> {
        let width = node.width();
        match &node.operator {
            Operator::Values(rows) => self.values(rows, width),
            Operator::Scan(scan) => self.import(scan, self.start, Sent::Rows),
            Operator::Get(id) => {
                self.flows.get(id).map_or_else(|| self.locals[id].clone(), Flow::sealed)
            }
            Operator::Let { .. } | Operator::Loop(_) => {
                let body = self.bind(node);
                self.render(body)
            }
            Operator::Stage(input, stage) => {
                let input = self.render(input);
                self.stage(input, stage)
            }
            Operator::FlatMap(input, plan) => {
                let rows = self.render(input);
                self.flat_map(rows, plan, width)
            }
            Operator::Join(sides, plan) => self.join(sides, plan),
            Operator::Threshold(sides, plan) => {
                let sides = sides.iter().map(|side| self.render(side)).collect();
                operator::stateful(
                    sides,
                    0,
                    Box::new(kernel::Threshold::new(*plan)),
                    width,
                    &self.context,
                )
            }
            Operator::Timed(input, plan) => self.timed(input, plan, width),
            Operator::Fixpoint(sides, plan) => self.fixpoint(sides, plan),
            Operator::Reduce(input, plan) => self.reduce(input, plan),
            Operator::TopK(input, plan) => {
                let range =
                    RowRange::evaluate(&plan.range, &self.context.env).expect("it was checked");
                let (keys, plan) = (plan.keys, Arc::clone(plan));
                let rows = self.render(input);
                self.grouped(rows, keys, width, move |retractions| {
                    Box::new(kernel::TopK::new(Arc::clone(&plan), range, retractions))
                })
            }
            Operator::Window(input, plan) => {
                let frames = kernel::Frames::new(plan, &self.context.env).expect("it was checked");
                let rows = self.render(input);
                self.grouped(rows, plan.keys, width, move |_| {
                    Box::new(kernel::Window::new(frames.clone()))
                })
            }
            Operator::Sort(..) => unreachable!("it was checked"),
            Operator::Union(inputs) => {
                let inputs = inputs.iter().map(|input| self.render(input)).collect();
                self.union(inputs, width)
            }
            Operator::Stagger(input, plan) => {
                recursion::stagger(self.render(input), *plan, Level(self.depth - 1))
            }
        }
    }

    /// Renders the bindings of a `Let` or a `Loop`, and gives its body.
    pub(super) fn bind<'n>(&mut self, node: &'n Node) -> &'n Node {
        match &node.operator {
            Operator::Let { id, value, body } => {
                if self.is_on_path(value) {
                    let value = self.flow(value);
                    self.flows.insert(*id, value);
                } else {
                    let value = self.render(value);
                    self.locals.insert(*id, value);
                }
                body
            }
            Operator::Loop(of) => {
                if of.bindings.iter().all(|(_, value)| self.is_on_path(value)) {
                    self.lattice_loop(of);
                } else {
                    self.differential_loop(of);
                }
                &of.body
            }
            _ => unreachable!("it binds nothing"),
        }
    }

    pub(super) fn union(
        &self,
        inputs: Vec<Collection<'scope>>,
        width: usize,
    ) -> Collection<'scope> {
        let appends = inputs.iter().all(|input| input.retractions == Retractions::Never);
        let exact = |rows: Collection<'scope>| {
            if rows.is_whole_stream() {
                return rows.stream;
            }
            operator::map(rows, Box::new(|batch, _| batch), width, &self.context).stream
        };
        let streams: Vec<_> = inputs.into_iter().map(exact).collect();
        let all = Collection::new(self.scope.concatenate(streams), width);
        if appends { all.appending() } else { all }
    }

    pub(super) fn flat_map(
        &self,
        input: Collection<'scope>,
        plan: &Arc<physical::FlatMap>,
        width: usize,
    ) -> Collection<'scope> {
        let kernel = kernel::FlatMap::new(Arc::clone(plan), Arc::clone(&self.context.env));
        operator::stateless(input, Box::new(kernel), width, &self.context)
    }

    pub(super) fn values(
        &self,
        rows: &[Vec<tidewell_plan::Expr>],
        width: usize,
    ) -> Collection<'scope> {
        let rows = if self.context.worker == 0 { rows.to_vec() } else { Vec::new() };
        let mut builder = OperatorBuilder::new("Values".to_owned(), self.scope);
        let (mut output, stream) = builder.new_output();
        let (time, context) = (LoopTime::from(self.start), Rc::clone(&self.context));
        builder.build(move |capabilities| {
            let mut unsent = Some((capabilities[0].delayed(&time), rows));
            move |_| {
                if let Some((capability, rows)) = unsent.take() {
                    let mut errors = Errors::default();
                    let batch = kernel::evaluate_values(&rows, &context.env, &mut errors);
                    context.add_errors(time.time(), &mut errors);
                    output.activate().give(&capability, &mut Updates::one(time, batch));
                }
            }
        });
        Collection::new(stream, width)
    }

    pub(super) fn import(
        &mut self,
        scan: &Arc<physical::Scan>,
        from: Time,
        sent: Sent,
    ) -> Collection<'scope> {
        let (import, rows) = Import::new(self.scope, scan, from, sent, &self.context);
        self.imports.push(import);
        rows
    }

    pub(super) fn stage(
        &self,
        mut input: Collection<'scope>,
        stage: &Arc<physical::Stage>,
    ) -> Collection<'scope> {
        if stage.steps.is_empty() {
            input.project(&stage.output);
            return input;
        }
        let kernel = kernel::Stage::new(Arc::clone(stage), Arc::clone(&self.context.env));
        let map: Map = Box::new(move |batch, errors| kernel.apply(batch, errors));
        operator::map(input, map, stage.output.len(), &self.context)
    }

    fn join(&mut self, sides: &[Node; 2], plan: &Arc<physical::Join>) -> Collection<'scope> {
        if self.depth > 0 {
            return self.join_in_loop(sides, plan);
        }
        let side = |port: usize| match (&plan.shared[port], plan.passing_side()) {
            (Some(_), Some(_)) => self.union(Vec::new(), sides[port].width()),
            // At the start the left side is empty, so the right's snapshot would match nothing.
            (Some(shared), None) if port == RIGHT => {
                let changes = self.import(&shared.scan, self.start.next(), Sent::Rows);
                self.stage(changes, &shared.stage)
            }
            (_, Some(passing)) if passing == port && plan.passage != Some(Passage::Always) => {
                operator::later_than(self.start, self.render(&sides[port]))
            }
            _ => self.render(&sides[port]),
        };
        let [left, right] = [LEFT, RIGHT].map(side);
        let states = [LEFT, RIGHT].map(|port| SideState::planned(plan, port, &self.context.env));
        let kernel = Box::new(kernel::Join::new(Arc::clone(plan), states));
        operator::stateful(
            vec![left, right],
            plan.route(),
            kernel,
            plan.output.len(),
            &self.context,
        )
    }

    fn timed(
        &mut self,
        input: &Node,
        plan: &Arc<physical::Timed>,
        width: usize,
    ) -> Collection<'scope> {
        let rows = self.render(input);
        let nothing = Arc::new(physical::Scan { input: 0, columns: Vec::new(), seek: None });
        let (import, clock) =
            Import::new(self.scope, &nothing, Time::NEVER, Sent::Notices, &self.context);
        self.clocks.push(import);
        timed::timed(
            [rows, clock],
            kernel::Timed::new(plan, &self.context.env),
            width,
            &self.context,
        )
    }

    /// The kernel runs on one worker. For union-find, the others first thin their edges to a forest.
    pub(super) fn fixpoint(
        &mut self,
        sides: &[Node; 2],
        plan: &Arc<Fixpoint>,
    ) -> Collection<'scope> {
        let appends = sides.iter().all(|side| side.growth == Growth::Appends);
        let method = plan.method(appends && self.tier == Tier::Lattice);
        // The kernel takes its inputs as sets, so it need not know where a span ends.
        let [seeds, mut edges] = sides.each_ref().map(|side| match side.growth {
            Growth::Appends if self.is_on_path(side) => self.deltas(side),
            _ => self.render(side),
        });
        if method == Method::UnionFind && self.scope.peers() > 1 {
            let (forest, width) = (kernel::forest(plan), edges.columns.len());
            edges = operator::stateful(vec![edges], plan.node.len(), forest, width, &self.context);
        }
        let kernel = kernel::fixpoint(plan, method, &self.context.env);
        operator::stateful(vec![seeds, edges], 0, kernel, plan.width(), &self.context)
    }

    fn reduce(&mut self, input: &Node, plan: &Arc<physical::Reduce>) -> Collection<'scope> {
        if let Some(shape) = loops::first_shape(input, plan).filter(|_| self.depth > 0) {
            let rows = self.render(input);
            return self.first_in_loop(rows, shape);
        }
        let mut rows = self.render(input);
        let combine = kernel::Combine::new(plan, input.width()).filter(|_| self.depth == 0);
        if let Some(mut combine) = combine {
            let map: Map = Box::new(move |batch, _| combine.apply(batch));
            rows = operator::map(rows, map, input.width(), &self.context);
        }
        let (keys, width, plan) = (plan.keys, plan.keys + plan.aggregates.len(), Arc::clone(plan));
        self.grouped(rows, keys, width, move |retractions| {
            Box::new(kernel::Reduce::new(&plan, retractions))
        })
    }

    /// An operator whose output for a key depends on the rows of that key alone.
    fn grouped(
        &mut self,
        rows: Collection<'scope>,
        keys: usize,
        width: usize,
        new_kernel: impl Fn(Retractions) -> Box<dyn Kernel> + 'static,
    ) -> Collection<'scope> {
        if self.depth > 0 {
            let new_kernel = Box::new(move || new_kernel(Retractions::Possible));
            return self.kernel_in_loop(rows, keys, width, new_kernel);
        }
        let kernel = new_kernel(rows.retractions);
        operator::stateful(vec![rows], keys, kernel, width, &self.context)
    }
}
