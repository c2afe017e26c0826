//! Runs a network under one of the schedules that a real system could produce.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{Delivery, Network, Running, Target};
use crate::operator::{Delta, Feedback, Operator, Time};

/// How often a delta may go around the loops of a network.
const MOST_ROUNDS: u32 = 1_000;

/// It delays deltas and reorders them, across commit times too, and repeats those that an edge may
/// deliver more than once. It tells each operator of its frontier late, and at random.
pub struct Scheduler {
    random: StdRng,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A loop did not end.
    Endless,
    /// An operator sent a delta for a time that it had let close.
    Late,
}

/// Which of the deltas in flight tends to arrive next.
#[derive(Clone, Copy)]
enum Bias {
    Any,
    EarliestTime,
    LatestTime,
    LastSent,
    /// Any but those for this node.
    Starving(usize),
}

#[derive(Clone)]
struct Envelope<T> {
    target: Target,
    delta: Delta<T>,
    round: u32,
    delivery: Delivery,
}

struct Run<'a, T> {
    network: &'a Network<T>,
    operators: Vec<Option<Box<dyn Running<T>>>>,
    /// For each node, whether each node has a path to it.
    upstream: Vec<Vec<bool>>,
    frontiers: Vec<Time>,
    in_flight: Vec<Envelope<T>>,
    outputs: Vec<Vec<Delta<T>>>,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed) }
    }

    /// Gives each input its deltas, each once, and returns all that reaches each output. Every call
    /// takes another schedule.
    pub fn run<T: Clone>(
        &mut self,
        network: &Network<T>,
        inputs: &[Vec<Delta<T>>],
    ) -> Result<Vec<Vec<Delta<T>>>, Fault> {
        let (mut run, nodes) = (Run::new(network, inputs), network.nodes.len());
        let starved = Bias::Starving(self.random.random_range(0..=nodes));
        let biases = [Bias::Any, Bias::EarliestTime, Bias::LatestTime, Bias::LastSent, starved];
        let bias = biases[self.random.random_range(0..biases.len())];
        let diligence: f64 = self.random.random();
        loop {
            while !run.in_flight.is_empty() {
                let at = self.choose(&run.in_flight, bias);
                let repeats = run.in_flight[at].delivery == Delivery::AtLeastOnce;
                let envelope = if repeats && self.random.random_ratio(1, 8) {
                    run.in_flight[at].clone()
                } else {
                    run.in_flight.remove(at)
                };
                let target = envelope.target;
                run.deliver(envelope)?;
                if let Target::Node { node, .. } = target
                    && self.random.random_bool(diligence)
                {
                    run.advance(node);
                    run.advance(self.random.random_range(0..nodes));
                }
            }
            if (0..nodes).filter(|&node| run.advance(node)).count() == 0 {
                return Ok(run.outputs);
            }
        }
    }

    fn choose<T>(&mut self, in_flight: &[Envelope<T>], bias: Bias) -> usize {
        const CANDIDATES: usize = 6;
        let merit = |&at: &usize| match (bias, &in_flight[at]) {
            (Bias::Any, _) => 0,
            (Bias::EarliestTime, envelope) => !envelope.delta.span.from.0,
            (Bias::LatestTime, envelope) => envelope.delta.span.from.0,
            (Bias::LastSent, _) => at as u64,
            (Bias::Starving(starved), Envelope { target, .. }) => {
                u64::from(!matches!(*target, Target::Node { node, .. } if node == starved))
            }
        };
        let candidates = (0..CANDIDATES).map(|_| self.random.random_range(0..in_flight.len()));
        candidates.max_by_key(merit).unwrap_or(0)
    }
}

impl<'a, T: Clone> Run<'a, T> {
    fn new(network: &'a Network<T>, inputs: &[Vec<Delta<T>>]) -> Self {
        let nodes = network.nodes.len();
        let mut upstream = vec![vec![false; nodes]; nodes];
        for (start, from) in network.nodes.iter().enumerate() {
            let mut unvisited = from.targets.clone();
            while let Some(target) = unvisited.pop() {
                if let Target::Node { node, .. } = target
                    && !std::mem::replace(&mut upstream[node][start], true)
                {
                    unvisited.extend(&network.nodes[node].targets);
                }
            }
        }
        let envelopes = network.inputs.iter().zip(inputs).flat_map(|(&target, deltas)| {
            let delivery = Delivery::ExactlyOnce;
            deltas.iter().cloned().map(move |delta| Envelope { target, delta, round: 0, delivery })
        });
        Self {
            network,
            operators: network.nodes.iter().map(|node| Some(node.make.as_ref()?())).collect(),
            upstream,
            frontiers: vec![Time::default(); nodes],
            in_flight: envelopes.collect(),
            outputs: vec![Vec::new(); network.outputs],
        }
    }

    fn deliver(&mut self, envelope: Envelope<T>) -> Result<(), Fault> {
        let Envelope { target, delta, mut round, delivery } = envelope;
        let (node, port) = match target {
            Target::Node { node, port } => (node, port),
            Target::Output(output) => {
                self.outputs[output].push(delta);
                return Ok(());
            }
        };
        if delta.span.from < self.frontiers[node] {
            return Err(Fault::Late);
        }
        let mut sent = Vec::new();
        if let Some(operator) = &mut self.operators[node] {
            operator.push(port, delta, &mut |port, delta| sent.push((port, delta)));
        } else {
            Feedback::new(MOST_ROUNDS).push(port, (round, delta), &mut |port, (next, delta)| {
                round = next;
                sent.push((port, delta));
            });
            if sent.iter().any(|(port, _)| *port == Feedback::<T>::EXHAUSTED) {
                return Err(Fault::Endless);
            }
        }
        self.post(node, sent, round, delivery);
        Ok(())
    }

    /// Tells a node of the earliest time that can still reach it. Returns whether that was news.
    fn advance(&mut self, node: usize) -> bool {
        let upstream = &self.upstream[node];
        let is_on_its_way = |envelope: &&Envelope<T>| matches!(envelope.target, Target::Node { node: to, .. } if to == node || upstream[to]);
        let in_flight = self.in_flight.iter().filter(is_on_its_way).map(|it| it.delta.span.from);
        let before = self.operators.iter().zip(upstream).filter(|(_, reaches)| **reaches);
        let held = before.filter_map(|(operator, _)| operator.as_ref()?.held());
        let frontier = in_flight.chain(held).min().unwrap_or(Time::NEVER);
        if frontier <= self.frontiers[node] {
            return false;
        }
        self.frontiers[node] = frontier;
        let mut sent = Vec::new();
        if let Some(operator) = &mut self.operators[node] {
            operator.advance(frontier, &mut |port, delta| sent.push((port, delta)));
        }
        self.post(node, sent, 0, Delivery::ExactlyOnce);
        true
    }

    fn post(&mut self, from: usize, sent: Vec<(usize, Delta<T>)>, round: u32, cause: Delivery) {
        let node = &self.network.nodes[from];
        let delivery = node.delivery.unwrap_or(cause);
        self.in_flight.extend(sent.into_iter().filter_map(|(port, delta)| {
            Some(Envelope { target: *node.targets.get(port)?, delta, round, delivery })
        }));
    }
}
