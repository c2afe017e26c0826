//! Networks of operators, and a seeded [`Scheduler`] that runs them in any order.
//!
//! A network has numbered inputs and outputs, and is built as in the algebra of dataflow networks:
//! from operators, wires and transpositions, in sequence, in parallel, and with feedback.
//!
//! ```
//! use tidewell_lattice::network::{Network, Scheduler};
//! use tidewell_lattice::operator::{Delta, Morphism, Time};
//!
//! let double = Network::of(1, 1, || Morphism::new(|n: u32| Some(2 * n)));
//! let both = Network::copy().then(&double.beside(&Network::identity(1))).then(&Network::merge());
//! let outputs = Scheduler::new(7).run(&both, &[vec![Delta::at(Time(1), 5)]]).unwrap();
//! assert_eq!(outputs[0].iter().map(|delta| delta.value).sum::<u32>(), 15);
//! ```

mod scheduler;

use std::rc::Rc;

pub use scheduler::{Fault, Scheduler};

use crate::operator::{Delta, Fork, Merge, Operator, Outlet, Time};

/// A description, from which each run makes new operators. Every edge carries deltas of `T`.
#[derive(Clone)]
pub struct Network<T> {
    nodes: Vec<Node<T>>,
    inputs: Vec<Target>,
    outputs: usize,
}

/// How often an edge may deliver a delta.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It carries a bag.
    ExactlyOnce,
    /// Whatever reads it merges idempotently.
    AtLeastOnce,
}

#[derive(Clone)]
struct Node<T> {
    /// `None` for a feedback edge.
    make: Option<Maker<T>>,
    commutative: bool,
    /// For what it sends. Without one, an output is delivered as the input that caused it was.
    delivery: Option<Delivery>,
    targets: Vec<Target>,
}

type Maker<T> = Rc<dyn Fn() -> Box<dyn Running<T>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Node { node: usize, port: usize },
    Output(usize),
}

/// An [`Operator`] of any type.
trait Running<T> {
    fn push(&mut self, port: usize, delta: Delta<T>, send: Outlet<'_, Delta<T>>);
    fn advance(&mut self, frontier: Time, send: Outlet<'_, Delta<T>>);
    fn held(&self) -> Option<Time>;
}

impl<T: Clone + 'static> Network<T> {
    /// One operator, with so many ports.
    pub fn of<O>(inputs: usize, outputs: usize, make: impl Fn() -> O + 'static) -> Self
    where
        O: Operator<Input = Delta<T>, Output = Delta<T>> + 'static,
    {
        let node = Node {
            make: Some(Rc::new(move || Box::new(make()))),
            commutative: O::COMMUTATIVE,
            delivery: None,
            targets: (0..outputs).map(Target::Output).collect(),
        };
        let inputs = (0..inputs).map(|port| Target::Node { node: 0, port }).collect();
        Self { nodes: vec![node], inputs, outputs }
    }

    pub fn identity(wires: usize) -> Self {
        Self::transposition(wires, 0)
    }

    /// Crosses the `first` wires over the `second`.
    pub fn transposition(first: usize, second: usize) -> Self {
        let outputs = first + second;
        let inputs = (second..outputs).chain(0..second).map(Target::Output).collect();
        Self { nodes: Vec::new(), inputs, outputs }
    }

    pub fn merge() -> Self {
        Self::of(2, 1, Merge::default)
    }

    pub fn copy() -> Self {
        Self::of(1, 2, Fork::default)
    }

    /// Sends nothing: a merge of no edges.
    pub fn source() -> Self {
        Self::of(0, 1, Merge::default)
    }

    /// Drops everything.
    pub fn sink() -> Self {
        Self::of(1, 0, Merge::default)
    }

    /// Declares how all its operators' outputs may be delivered.
    pub fn sending(mut self, delivery: Delivery) -> Self {
        self.nodes.iter_mut().for_each(|node| node.delivery = Some(delivery));
        self
    }

    /// Sequential composition.
    ///
    /// # Panics
    /// Unless `next` has an input for each of its outputs.
    pub fn then(&self, next: &Self) -> Self {
        assert_eq!(self.outputs, next.inputs.len(), "the ports must match");
        let mut next = next.shifted(self.nodes.len(), 0);
        let mut both = self.rewired(|output| next.inputs[output]);
        both.nodes.append(&mut next.nodes);
        Self { outputs: next.outputs, ..both }
    }

    /// Parallel composition. Its own ports come first.
    pub fn beside(&self, other: &Self) -> Self {
        let (mut both, mut other) = (self.clone(), other.shifted(self.nodes.len(), self.outputs));
        both.nodes.append(&mut other.nodes);
        both.inputs.append(&mut other.inputs);
        Self { outputs: self.outputs + other.outputs, ..both }
    }

    /// Leads its last outputs back to its last inputs.
    ///
    /// # Panics
    /// If it has fewer than `wires` of either.
    pub fn feedback(&self, wires: usize) -> Self {
        let (outputs, first_edge) = (self.outputs - wires, self.nodes.len());
        let mut closed = self.rewired(|output| match output.checked_sub(outputs) {
            Some(wire) => Target::Node { node: first_edge + wire, port: 0 },
            None => Target::Output(output),
        });
        for target in closed.inputs.split_off(self.inputs.len() - wires) {
            let targets = vec![target];
            closed.nodes.push(Node { make: None, commutative: true, delivery: None, targets });
        }
        Self { outputs, ..closed }
    }

    pub fn inputs(&self) -> usize {
        self.inputs.len()
    }

    /// Whether it has no point of order.
    pub fn is_coordination_free(&self) -> bool {
        self.nodes.iter().all(|node| node.commutative)
    }

    fn shifted(&self, nodes: usize, outputs: usize) -> Self {
        self.retargeted(|target| match target {
            Target::Node { node, port } => Target::Node { node: nodes + node, port },
            Target::Output(output) => Target::Output(outputs + output),
        })
    }

    fn rewired(&self, output: impl Fn(usize) -> Target) -> Self {
        self.retargeted(|target| if let Target::Output(at) = target { output(at) } else { target })
    }

    fn retargeted(&self, new: impl Fn(Target) -> Target) -> Self {
        let mut network = self.clone();
        let inner = network.nodes.iter_mut().flat_map(|node| &mut node.targets);
        inner.chain(&mut network.inputs).for_each(|target| *target = new(*target));
        network
    }
}

impl<T, O: Operator<Input = Delta<T>, Output = Delta<T>>> Running<T> for O {
    fn push(&mut self, port: usize, delta: Delta<T>, send: Outlet<'_, Delta<T>>) {
        Operator::push(self, port, delta, send);
    }

    fn advance(&mut self, frontier: Time, send: Outlet<'_, Delta<T>>) {
        Operator::advance(self, frontier, send);
    }

    fn held(&self) -> Option<Time> {
        Operator::held(self)
    }
}
