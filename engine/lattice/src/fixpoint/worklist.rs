//! Spreads values along edges, best first.
//!
//! While no step improves on its input, this is Dijkstra's order, and each key is spread once. After
//! one has, keys are spread in the order of their changes, as Bellman and Ford do.

use std::hash::Hash;

use super::facts::{FactId, Facts, RANK_GAP, Rank, SEEDED};
use super::graph::{Edge, Graph, Inbound};
use super::queue::Queue;
use super::{Change, Diff, Kept, Key, Progress, Renumbering, SCRATCH, Solver, Step, Unfit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletes {
    Never,
    Repair,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Otherwise every key's group is 0.
    pub grouped: bool,
    /// Each edge also stands for the one in the opposite direction.
    pub symmetric: bool,
    /// A cycle that still improves after this many steps is taken to do so for ever.
    pub guard: u32,
    /// Only paths that visit no node twice count. The kernel can then take no improving step.
    pub simple_paths: bool,
}

impl Default for Shape {
    fn default() -> Self {
        Self { grouped: false, symmetric: false, guard: 1000, simple_paths: false }
    }
}

pub struct Worklist<V, W> {
    pub(super) shape: Shape,
    deletes: Deletes,
    pub(super) graph: Graph<W>,
    pub(super) facts: Facts<V>,
    pub(super) queue: Queue<V>,
    /// The open commit's changes to edges, but for insertions that no value can follow yet.
    pub(super) edges: Vec<(Edge<W>, Diff)>,
    pub(super) deletes_seeds: bool,
    pub(super) reseeded: Vec<FactId>,
    /// The facts that the open commit has left with no support.
    pub(super) lost: Vec<FactId>,
    /// How many facts it has visited in chains of supports.
    pub(super) walked: usize,
    pub(super) phase: Phase,
    pub(super) order: Order,
    /// How many more facts may be worked on, once the order is broken, before a cycle is sought.
    pub(super) patience: usize,
    /// How much has been deleted since it was last asked whether tidying would pay.
    pub(super) deleted: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// The queue has the facts whose support is in doubt.
    Examining,
    /// New seeds and edges, and the neighbours of lost facts, offer their values.
    Offering,
    Spreading,
}

/// Whether values and ranks rise along supports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Rising,
    /// A step has improved on its input.
    Broken,
    Endless,
}

/// A value for a fact, from a seed or along an edge.
pub(super) struct Offer<V> {
    pub(super) value: V,
    pub(super) support: u32,
    pub(super) rank: Rank,
    improves: bool,
}

impl<V: Ord> Offer<V> {
    pub(super) fn of_seed(value: V) -> Self {
        Self { value, support: SEEDED, rank: RANK_GAP, improves: false }
    }

    /// `value` is what the step has made of `from`, which `support` holds at `rank`.
    #[inline]
    pub(super) fn along(value: V, support: u32, from: &V, rank: Rank) -> Self {
        let ordering = value.cmp(from);
        let rank = if ordering.is_eq() { rank.saturating_add(RANK_GAP) } else { RANK_GAP };
        // A rank that cannot rise breaks the order too, so the next delete starts all ranks afresh.
        Self { value, support, rank, improves: ordering.is_lt() || rank == Rank::MAX }
    }
}

impl<V: Clone + Default + Ord, W: Clone + Ord + Hash> Worklist<V, W> {
    pub fn new(shape: Shape, deletes: Deletes) -> Self {
        let inbound = match deletes {
            _ if shape.symmetric => Inbound::Mirrored,
            Deletes::Never => Inbound::Unneeded,
            Deletes::Repair => Inbound::Listed,
        };
        Self {
            shape,
            deletes,
            graph: Graph::new(inbound),
            facts: if shape.grouped { Facts::grouped() } else { Facts::ungrouped() },
            queue: Queue::new(),
            edges: Vec::new(),
            deletes_seeds: false,
            reseeded: Vec::new(),
            lost: Vec::new(),
            walked: 0,
            phase: Phase::Open,
            order: Order::Rising,
            patience: 0,
            deleted: 0,
        }
    }

    /// Takes the offer if it is better than what the fact has.
    #[inline]
    pub(super) fn offer(&mut self, id: FactId, offer: Offer<V>) {
        take(&mut self.facts, &mut self.queue, &mut self.order, id, offer, false);
    }

    /// Makes the next offers that the commit calls for. Returns their cost, or `None` at the end.
    fn offer_next(&mut self, step: &mut impl Step<V, W>) -> Result<Option<usize>, Unfit> {
        if let Some(id) = self.reseeded.pop() {
            if let Some(seed) = self.facts.best_seed(id).cloned() {
                self.offer(id, Offer::of_seed(seed));
            }
            return Ok(Some(1));
        }
        if let Some(id) = self.lost.pop() {
            return self.refill(id, step).map(Some);
        }
        let Some(((a, b, weight), _)) = self.edges.pop() else { return Ok(None) };
        let mut offers = Vec::new();
        for (from, node) in self.graph.directions(a, b) {
            for id in self.facts.reached_at(from) {
                let (fact, group) = (&self.facts[id], self.facts.key(id).group);
                let value = step(group, &fact.value, &weight)?;
                let offer = value.map(|value| Offer::along(value, from, &fact.value, fact.rank));
                offers.extend(offer.map(|offer| (Key { group, node }, offer)));
            }
        }
        let cost = 1 + offers.len();
        for (key, offer) in offers {
            let id = self.facts.find_or_add(key);
            self.offer(id, offer);
        }
        Ok(Some(cost))
    }

    /// Offers the next fact's value along its edges. Returns the cost, or `None` at the end.
    #[inline]
    fn spread_next(&mut self, step: &mut impl Step<V, W>) -> Result<Option<usize>, Unfit> {
        let Self { graph, facts, queue, order, .. } = self;
        if let Some(ids) = queue.upcoming() {
            let nodes = ids.map(|id| facts.key(id).node);
            graph.fetch(nodes.clone());
            facts
                .fetch(nodes.flat_map(|node| graph.out_of(node).iter().take(8)).map(|link| link.0));
        }
        let Some(id) = queue.pop(facts) else { return Ok(None) };
        let (Key { group, node: from }, value, rank) =
            (facts.key(id), facts[id].value.clone(), facts[id].rank);
        let links = graph.out_of(from);
        for &(node, ref weight) in links {
            if let Some(next) = step(group, &value, weight)? {
                let (id, offer) = (
                    facts.find_or_add(Key { group, node }),
                    Offer::along(next, from, &value, rank),
                );
                let in_line = offer.rank > RANK_GAP;
                take(facts, queue, order, id, offer, in_line);
            }
        }
        Ok(Some(1 + links.len()))
    }

    fn close(&mut self, progress: Progress) -> Progress {
        self.queue.clear(&mut self.facts);
        self.edges.clear();
        self.edges.shrink_to(SCRATCH);
        self.lost.clear();
        self.lost.shrink_to(SCRATCH);
        self.reseeded = Vec::new();
        self.phase = Phase::Open;
        progress
    }
}

/// `in_line` says that the value is that of the fact being spread, and so the best that waits.
#[inline]
fn take<V: Clone + Default + Ord>(
    facts: &mut Facts<V>,
    queue: &mut Queue<V>,
    order: &mut Order,
    id: FactId,
    offer: Offer<V>,
    in_line: bool,
) {
    let fact = &mut facts[id];
    if fact.reached().is_some_and(|held| *held <= offer.value) {
        // The shorter the chains of supports are, the fewer facts each one can take with it.
        let keeps_order = *order == Order::Rising && !offer.improves;
        if offer.rank < fact.rank && fact.value == offer.value && keeps_order {
            (fact.support, fact.rank) = (offer.support, offer.rank);
        }
        return;
    }
    if offer.improves && *order == Order::Rising {
        *order = Order::Broken;
        queue.line_up();
    }
    facts.set(id, offer.value, offer.support, offer.rank);
    match *order {
        Order::Rising if in_line => queue.push_in_line(id, facts),
        Order::Rising => queue.push_sorted(id, facts),
        _ if facts[id].queued => {}
        _ => queue.push_in_line(id, facts),
    }
}

impl<V: Clone + Default + Ord, W: Clone + Ord + Hash> Solver<V, W> for Worklist<V, W> {
    #[inline]
    fn seed(&mut self, key: Key, value: V, diff: Diff) {
        let id = self.facts.find_or_add(key);
        self.deleted += usize::from(diff < 0);
        self.deletes_seeds |= diff < 0;
        match self.deletes {
            Deletes::Never => self.facts.keep_best_seed(id, value),
            Deletes::Repair => self.facts.count_seed(id, value, diff),
        }
    }

    #[inline]
    fn edge(&mut self, from: u32, to: u32, weight: W, diff: Diff) {
        if diff < 0 || self.facts.reached > 0 {
            self.edges.push(((from, to, weight.clone()), diff));
        }
        if diff > 0 {
            self.graph.insert((from, to, weight), diff);
        }
    }

    fn expect(&self, nodes: &[u32]) {
        self.graph.fetch(nodes.iter().copied());
        self.facts.fetch(nodes.iter().copied());
    }

    fn dead_end(&mut self, node: u32) {
        self.graph.make_dead_end(node);
    }

    fn solve(&mut self, step: &mut impl Step<V, W>, budget: usize) -> Result<Progress, Unfit> {
        let mut spent = 0;
        while spent < budget {
            let (cost, next) = match self.phase {
                Phase::Open => {
                    self.begin();
                    (None, Phase::Examining)
                }
                _ if self.order == Order::Endless => return Ok(self.close(Progress::Endless)),
                Phase::Examining => (self.examine_next(step)?, Phase::Offering),
                Phase::Offering => (self.offer_next(step)?, Phase::Spreading),
                Phase::Spreading => (self.spread_next(step)?, Phase::Open),
            };
            if self.order == Order::Broken {
                self.watch_for_cycle(step)?;
            }
            match cost {
                Some(cost) => spent += cost,
                None if next == Phase::Open && self.order != Order::Endless => {
                    return Ok(self.close(Progress::Settled));
                }
                None if next == Phase::Open => {}
                None => self.phase = next,
            }
        }
        Ok(Progress::Working)
    }

    #[inline]
    fn next_change(&mut self) -> Option<Change<V>> {
        (self.order != Order::Endless).then(|| self.facts.next_change()).flatten()
    }

    fn tidy(&mut self) -> Option<Kept> {
        let edges = self.graph.most_edges.max(self.graph.edges);
        let size = edges + self.graph.nodes() + self.facts.ids().len();
        if self.deleted < SCRATCH / 4 + size / 8 || self.order == Order::Endless {
            return None;
        }
        self.deleted = 0;
        // Readers wait for a tidying, and where insertions take the place of deletions it frees little.
        let linked = (0..self.graph.nodes() as u32).filter(|&node| self.graph.is_linked(node));
        if 2 * (self.graph.edges + linked.clone().count() + self.facts.reached) > size {
            return None;
        }
        let ids: Vec<_> =
            self.facts.ids().filter(|&id| self.facts[id].reached().is_some()).collect();
        let keys = || ids.iter().map(|&id| self.facts.key(id));
        let kept = Kept {
            groups: in_order(keys().map(|key| key.group)),
            nodes: in_order(keys().map(|key| key.node).chain(linked)),
        };
        let nodes = Renumbering::of(&kept.nodes);
        self.facts.renumber(&ids, &Renumbering::of(&kept.groups), &nodes);
        self.graph.renumber(&nodes);
        Some(kept)
    }

    fn bytes(&self) -> usize {
        self.graph.bytes() + self.facts.bytes()
    }
}

/// The distinct ones among dense numbers.
fn in_order(numbers: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut seen = Vec::new();
    for number in numbers.map(|number| number as usize) {
        seen.resize(seen.len().max(number + 1), false);
        seen[number] = true;
    }
    (0..).zip(seen).filter_map(|(number, seen)| seen.then_some(number)).collect()
}
