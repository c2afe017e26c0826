//! Renders the nodes on the lattice path.

use std::rc::Rc;
use std::sync::Arc;

use tidewell_plan::Growth;
use tidewell_plan::physical::{self, Node, Operator, Path};

use super::flow::{Flow, Kind};
use super::import::Sent;
use super::updates::{self, Exchange};
use super::{Collection, Renderer, machine};
use crate::coordinator::Tier;
use crate::kernel::{Retractions, RowRange};
use crate::lattice::{self, Dominance, Gather, Machine, Sends};
use crate::recursion::{self, Level};

impl<'scope> Renderer<'scope, '_> {
    pub(super) fn is_on_path(&self, node: &Node) -> bool {
        self.tier == Tier::Lattice && node.path == Path::Lattice
    }

    pub(super) fn flow(&mut self, node: &Node) -> Flow<'scope> {
        self.metered(node, |this| this.on_path(node))
    }

    fn on_path(&mut self, node: &Node) -> Flow<'scope> {
        let width = node.width();
        match &node.operator {
            Operator::Values(rows) => Flow::plain(self.values(rows, width).appending()),
            Operator::Scan(scan) => {
                Flow::of_changes(self.import(scan, self.start, Sent::Rows), &node.growth)
            }
            Operator::Fixpoint(sides, plan) => {
                Flow::of_changes(self.fixpoint(sides, plan), &node.growth)
            }
            Operator::Get(id) => self.flows[id].clone(),
            Operator::Let { .. } | Operator::Loop(_) => {
                let body = self.bind(node);
                self.flow(body)
            }
            Operator::Stage(input, stage) => {
                let rows = match &input.operator {
                    Operator::Reduce(..) if node.growth == Growth::Appends => {
                        self.metered(input, |this| this.state_merge(input, Sends::Tops))
                    }
                    _ => self.flow(input),
                };
                if stage.steps.is_empty() {
                    return rows.project(&stage.output);
                }
                Flow::plain(self.stage(rows.deltas(&self.context), stage))
            }
            Operator::FlatMap(input, plan) => {
                let rows = self.deltas(input);
                Flow::plain(self.flat_map(rows, plan, width))
            }
            Operator::Union(inputs) => {
                let inputs = inputs.iter().map(|input| self.deltas(input)).collect();
                Flow::plain(self.union(inputs, width))
            }
            Operator::Stagger(input, plan) => {
                let seeds = self.deltas(input);
                Flow::plain(recursion::stagger_deltas(seeds, *plan, Level(self.depth - 1)))
            }
            Operator::Join(sides, plan) => Flow::plain(self.delta_join(sides, plan)),
            Operator::Reduce(..) => self.state_merge(node, Sends::Versions),
            Operator::TopK(input, plan) => {
                let range =
                    RowRange::evaluate(&plan.range, &self.context.env).expect("it was checked");
                let rows = self.deltas(input);
                let top = lattice::TopK::new(Arc::clone(plan), range, rows.retractions);
                Flow::kept(self.machine(vec![by_key(rows, plan.keys)], top, width))
            }
            Operator::Threshold(..)
            | Operator::Timed(..)
            | Operator::Sort(..)
            | Operator::Window(..) => {
                unreachable!("it is a point of order")
            }
        }
    }

    pub(super) fn deltas(&mut self, node: &Node) -> Collection<'scope> {
        self.flow(node).deltas(&self.context)
    }

    /// Each binding's deltas go around as they are made, and nothing keeps their history.
    pub(super) fn lattice_loop(&mut self, of: &physical::Loop) {
        let level = Level(self.depth);
        self.depth += 1;
        let mut variables = Vec::new();
        for (at, (id, _)) in of.bindings.iter().enumerate() {
            let (variable, previous) = self.variable(of, at);
            self.flows.insert(*id, Flow::plain(previous));
            variables.push(variable);
        }
        for ((id, node), variable) in of.bindings.iter().zip(variables) {
            let mut value = self.flow(node);
            if node.growth == Growth::Appends && !ends_in_reduce(node) {
                let rows = (value.deltas(&self.context), updates::local(self.scope.index()));
                let summed = Flow::kept(self.machine(vec![rows], Gather::default(), node.width()));
                value = Flow::plain(summed.deltas(&self.context));
            }
            variable.set_deltas(value.deltas(&self.context), level, of.limit, &self.context);
            self.flows.insert(*id, value);
        }
        self.depth -= 1;
        for (id, _) in &of.bindings {
            self.flows.entry(*id).and_modify(|value| value.leaves = Some(level));
        }
    }

    /// `sends` is what the consumer wants, if the reduction has aggregates.
    fn state_merge(&mut self, node: &Node, sends: Sends) -> Flow<'scope> {
        let Operator::Reduce(input, plan) = &node.operator else { return self.flow(node) };
        let rows = self.deltas(input);
        let sends = match node.growth {
            Growth::Appends => Sends::Keys,
            // It would drop only repeats, which mean nothing on an edge that grows.
            _ if plan.aggregates.is_empty() => {
                return Flow::plain(rows).project(&Vec::from_iter(0..plan.keys));
            }
            _ => sends,
        };
        let env = Arc::clone(&self.context.env);
        let reduce = lattice::Reduce::new(plan, node.top.clone(), sends, env);
        let merged = Flow::kept(self.machine(vec![by_key(rows, plan.keys)], reduce, node.width()));
        if sends == Sends::Versions { merged } else { Flow::plain(merged.deltas(&self.context)) }
    }

    fn delta_join(&mut self, sides: &[Node; 2], plan: &Arc<physical::Join>) -> Collection<'scope> {
        let inputs = [0, 1].map(|at| match &plan.shared[at] {
            Some(shared) => {
                let notices = self.import(&shared.scan, self.start, Sent::Notices).appending();
                (notices, updates::local(self.scope.index()))
            }
            None => by_key(self.deltas(&sides[at]), plan.route()),
        });
        let spans_end = inputs.iter().any(|(side, _)| side.retractions == Retractions::Possible);
        let dominance = (sides.each_ref())
            .map(|side| Dominance::new(&side.growth, &self.plan.types(side), plan.keys));
        let (context, worker) = (Rc::clone(&self.context), self.scope.index());
        let join =
            lattice::Join::new(Arc::clone(plan), dominance, context, &self.context.env, worker);
        let pairs = Flow::kept(self.machine(inputs.into(), join, plan.output.len()));
        let pairs = pairs.deltas(&self.context);
        if spans_end { pairs } else { pairs.appending() }
    }

    fn machine(
        &self,
        inputs: Vec<(Collection<'scope>, Exchange)>,
        machine: impl Machine + 'static,
        width: usize,
    ) -> machine::Outputs<'scope> {
        machine::run(inputs, machine, width, self.start, &self.context)
    }

    /// The root of a coordination-free plan, with its deltas tapped for eager subscribers. The
    /// updates may have spans, and the export must tap them itself if this says so.
    pub(super) fn tapped_root(&mut self, mut node: &Node) -> (Collection<'scope>, super::Tap) {
        let mut tail = Vec::new();
        while !self.is_on_path(node) {
            node = match &node.operator {
                Operator::Stage(input, stage) => {
                    tail.insert(0, Arc::clone(stage));
                    input
                }
                _ => self.metered(node, |this| this.bind(node)),
            };
        }
        let flow = self.flow(node);
        let (rows, tap) = match flow.kind {
            Kind::Plain => (flow.deltas(&self.context), super::Tap::Insertions),
            Kind::Changes => (flow.sealed(), super::Tap::Insertions),
            Kind::Kept { .. } => {
                flow.tap(&tail, &self.context);
                (flow.sealed(), super::Tap::Nothing)
            }
        };
        (tail.iter().fold(rows, |rows, stage| self.stage(rows, stage)), tap)
    }
}

fn by_key(rows: Collection<'_>, keys: usize) -> (Collection<'_>, Exchange) {
    let pact = rows.exchange(0..keys);
    (rows, pact)
}

fn ends_in_reduce(node: &Node) -> bool {
    match &node.operator {
        Operator::Stage(input, stage) => stage.steps.is_empty() && ends_in_reduce(input),
        operator => matches!(operator, Operator::Reduce(..)),
    }
}
