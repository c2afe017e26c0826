//! Answers computed once with no dataflow: union-find for components, breadth-first search for reach.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::model::{Digest, Edge, Node, Query, REACHED};

pub(crate) fn answer(query: &Query, edges: impl Iterator<Item = Edge>) -> Digest {
    match query {
        Query::Components => components(edges),
        Query::Reach { roots } => reach(roots, edges),
    }
}

fn components(edges: impl Iterator<Item = Edge>) -> Digest {
    let mut forest = Forest::default();
    for (src, dst) in edges {
        let (src, dst) = (forest.slot(src), forest.slot(dst));
        forest.union(src, dst);
    }
    (0..forest.nodes.len())
        .map(|slot| {
            let root = forest.root(slot);
            (forest.nodes[slot], forest.nodes[root])
        })
        .collect()
}

/// Disjoint sets over dense slots. The root of each set is its least node.
#[derive(Default)]
struct Forest {
    slots: HashMap<Node, u32>,
    nodes: Vec<Node>,
    parents: Vec<u32>,
}

impl Forest {
    fn slot(&mut self, node: Node) -> usize {
        *self.slots.entry(node).or_insert_with(|| {
            let slot = self.nodes.len() as u32;
            self.nodes.push(node);
            self.parents.push(slot);
            slot
        }) as usize
    }

    fn root(&mut self, mut slot: usize) -> usize {
        while self.parents[slot] as usize != slot {
            self.parents[slot] = self.parents[self.parents[slot] as usize];
            slot = self.parents[slot] as usize;
        }
        slot
    }

    fn union(&mut self, left: usize, right: usize) {
        let mut roots = [self.root(left), self.root(right)];
        roots.sort_by_key(|&root| self.nodes[root]);
        self.parents[roots[1]] = roots[0] as u32;
    }
}

fn reach(roots: &[Node], edges: impl Iterator<Item = Edge>) -> Digest {
    let mut edges: Vec<Edge> = edges.collect();
    edges.sort_unstable_by_key(|edge| edge.0);
    let outgoing: HashMap<Node, &[Edge]> =
        edges.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run)).collect();
    let mut reached: HashSet<Node> = roots.iter().copied().collect();
    let mut queue: VecDeque<Node> = roots.iter().copied().collect();
    while let Some(node) = queue.pop_front() {
        for &(_, next) in outgoing.get(&node).copied().unwrap_or_default() {
            if reached.insert(next) {
                queue.push_back(next);
            }
        }
    }
    reached.into_iter().map(|node| (node, REACHED)).collect()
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
    fn reach_follows_direction_and_includes_the_roots() {
        let query = Query::Reach { roots: vec![1, 7] };
        let expected = [1, 7, 9, 4].map(|node| (node, REACHED));
        assert_eq!(answer(&query, EDGES.into_iter()), expected.into_iter().collect());
    }
}
