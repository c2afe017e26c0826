//! Answers computed once with no dataflow: union-find, breadth-first search and Dijkstra's algorithm.
//!
//! Like the server, they take ids for any 64-bit integers, and so must hash them. They then work on
//! arrays, and give every node its label.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use foldhash::HashMap;

use super::model::{Digest, Edge, Node, Query, REACHED, weight};
use super::whole_graph;

pub(crate) fn answer(query: &Query, edges: impl Iterator<Item = Edge>) -> Digest {
    match query {
        Query::Components => components(edges),
        Query::Reach { roots } => reach(roots, edges),
        Query::Paths { roots } => paths(roots, edges),
        Query::Ranks { rounds } => whole_graph::ranks(*rounds, edges),
        Query::Triangles => whole_graph::triangles(edges),
        Query::Strong => whole_graph::strong_components(edges),
    }
}

pub(crate) fn name(query: &Query) -> &'static str {
    match query {
        Query::Components => "union-find",
        Query::Reach { .. } => "BFS",
        Query::Paths { .. } => "Dijkstra",
        Query::Ranks { .. } => "power iteration",
        Query::Triangles => "list intersection",
        Query::Strong => "Kosaraju",
    }
}

const CHUNK: usize = 4096;

/// A node's place in the arrays.
pub(super) type Slot = u32;

#[derive(Default)]
struct Slots {
    by_id: HashMap<i64, Slot>,
    ids: Vec<i64>,
}

impl Slots {
    fn of(&mut self, node: Node) -> Slot {
        *self.by_id.entry(node.into()).or_insert_with(|| {
            self.ids.push(node.into());
            self.ids.len() as Slot - 1
        })
    }

    fn node(&self, slot: Slot) -> Node {
        self.ids[slot as usize] as Node
    }
}

/// The root of each set is its least node.
fn components(mut edges: impl Iterator<Item = Edge>) -> Digest {
    let (mut slots, mut parents, mut chunk) = (Slots::default(), Vec::new(), Vec::new());
    loop {
        // Hashing many ids in a row lets their cache misses overlap.
        chunk.extend(edges.by_ref().take(CHUNK).map(|(src, dst)| [slots.of(src), slots.of(dst)]));
        if chunk.is_empty() {
            break;
        }
        parents.extend(parents.len() as Slot..slots.ids.len() as Slot);
        for ends in chunk.drain(..) {
            let [a, b] = ends.map(|end| root(&mut parents, end));
            let (least, other) = if slots.node(a) < slots.node(b) { (a, b) } else { (b, a) };
            parents[other as usize] = least;
        }
    }
    let label = |slot| (slots.node(slot), slots.node(root(&mut parents, slot)));
    (0..slots.ids.len() as Slot).map(label).collect()
}

fn root(parents: &mut [Slot], mut slot: Slot) -> Slot {
    while parents[slot as usize] != slot {
        parents[slot as usize] = parents[parents[slot as usize] as usize];
        slot = parents[slot as usize];
    }
    slot
}

/// The edges that leave each node, one node's after another's, each with a payload.
pub(super) struct Adjacency<T> {
    slots: Slots,
    roots: Vec<Slot>,
    starts: Vec<u32>,
    targets: Vec<(Slot, T)>,
}

impl<T: Copy + Default> Adjacency<T> {
    pub(super) fn new(roots: &[Node], edges: impl Iterator<Item = (Edge, T)>) -> Self {
        let mut slots = Slots::default();
        let roots = roots.iter().map(|&root| slots.of(root)).collect();
        let edges: Vec<_> =
            edges.map(|((src, dst), payload)| (slots.of(src), slots.of(dst), payload)).collect();
        let mut starts = vec![0; slots.ids.len() + 1];
        edges.iter().for_each(|edge| starts[edge.0 as usize] += 1);
        (1..starts.len()).for_each(|slot| starts[slot] += starts[slot - 1]);
        let mut targets = vec![Default::default(); edges.len()];
        for (src, dst, payload) in edges {
            starts[src as usize] -= 1;
            targets[starts[src as usize] as usize] = (dst, payload);
        }
        Self { slots, roots, starts, targets }
    }

    pub(super) fn slots(&self) -> std::ops::Range<Slot> {
        0..self.slots.ids.len() as Slot
    }

    pub(super) fn node(&self, slot: Slot) -> Node {
        self.slots.node(slot)
    }

    pub(super) fn leaving(&self, slot: Slot) -> &[(Slot, T)] {
        &self.targets[self.starts[slot as usize] as usize..self.starts[slot as usize + 1] as usize]
    }
}

fn reach(roots: &[Node], edges: impl Iterator<Item = Edge>) -> Digest {
    let graph = Adjacency::new(roots, edges.map(|edge| (edge, ())));
    let mut is_reached = vec![false; graph.slots.ids.len()];
    let mut is_new = |slot: &Slot| !std::mem::replace(&mut is_reached[*slot as usize], true);
    let mut queue: VecDeque<Slot> = graph.roots.iter().copied().filter(&mut is_new).collect();
    let mut answer = Digest::default();
    while let Some(slot) = queue.pop_front() {
        answer.update(graph.slots.node(slot), REACHED, 1);
        queue.extend(graph.leaving(slot).iter().map(|edge| edge.0).filter(&mut is_new));
    }
    answer
}

fn paths(roots: &[Node], edges: impl Iterator<Item = Edge>) -> Digest {
    let graph = Adjacency::new(roots, edges.map(|edge| (edge, weight(edge))));
    let mut best = vec![u32::MAX; graph.slots.ids.len()];
    graph.roots.iter().for_each(|&root| best[root as usize] = 0);
    let mut queue: BinaryHeap<_> = graph.roots.iter().map(|&root| Reverse((0, root))).collect();
    let mut answer = Digest::default();
    while let Some(Reverse((distance, slot))) = queue.pop() {
        if distance > best[slot as usize] {
            continue;
        }
        answer.update(graph.slots.node(slot), distance, 1);
        for &(next, weight) in graph.leaving(slot) {
            if distance + weight < best[next as usize] {
                best[next as usize] = distance + weight;
                queue.push(Reverse((distance + weight, next)));
            }
        }
    }
    answer
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDGES: [Edge; 5] = [(9, 4), (7, 9), (2, 7), (5, 5), (8, 6)];

    #[test]
    fn components_ignore_direction_and_take_the_least_node() {
        let expected = [(2, 2), (4, 2), (7, 2), (9, 2), (5, 5), (6, 6), (8, 6)];
        assert_eq!(answer(&Query::Components, EDGES.into_iter()), expected.into_iter().collect());
    }

    #[test]
    fn paths_take_the_shorter_way() {
        for last in 2..40 {
            let edges = [(0, 1), (1, last), (0, last)];
            let [first, second, direct] = edges.map(weight);
            let expected = [(0, 0), (1, first), (last, direct.min(first + second))];
            let found = answer(&Query::Paths { roots: vec![0] }, edges.into_iter());
            assert_eq!(found, expected.into_iter().collect());
        }
    }

    #[test]
    fn reach_follows_direction_and_includes_the_roots() {
        let query = Query::Reach { roots: vec![1, 7] };
        let expected = [1, 7, 9, 4].map(|node| (node, REACHED));
        assert_eq!(answer(&query, EDGES.into_iter()), expected.into_iter().collect());
    }
}
