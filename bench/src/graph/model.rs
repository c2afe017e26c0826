//! Graphs, the questions asked of them, and a digest to compare answers by.

use std::ops::AddAssign;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

/// A node as the baselines know it. [`Ids`] gives the number that the server sees.
pub(crate) type Node = u32;

/// A source and a destination.
pub(crate) type Edge = (Node, Node);

/// A directed graph with at least one edge, and no edge twice.
pub(crate) struct Graph {
    pub(crate) edges: Vec<Edge>,
    pub(crate) ids: Ids,
}

impl Graph {
    /// Keeps the first of each repeated edge.
    pub(crate) fn from_ids(pairs: &[[i64; 2]]) -> Result<Self> {
        ensure!(!pairs.is_empty(), "there are no edges");
        let ids = Ids::covering(pairs.as_flattened());
        let mut seen = HashSet::default();
        let mut edges = Vec::new();
        for &[src, dst] in pairs {
            let edge = (ids.node(src)?, ids.node(dst)?);
            if seen.insert(edge) {
                edges.push(edge);
            }
        }
        Ok(Self { edges, ids })
    }

    /// The distinct sources of up to `count` edges spread over the list.
    pub(crate) fn roots(&self, count: usize) -> Vec<Node> {
        let spread = self.edges.iter().step_by(self.edges.len().div_ceil(count));
        let mut roots: Vec<Node> = spread.map(|edge| edge.0).collect();
        roots.sort_unstable();
        roots.dedup();
        roots
    }
}

/// The mapping between nodes and ids. It keeps order, so both name the same least node of a component.
pub(crate) enum Ids {
    /// Every id fits a [`Node`].
    Same,
    /// A node is the position of its id in this sorted list.
    Ranked(Vec<i64>),
}

impl Ids {
    pub(crate) fn id(&self, node: Node) -> i64 {
        match self {
            Ids::Same => node.into(),
            Ids::Ranked(ids) => ids[node as usize],
        }
    }

    pub(crate) fn pair(&self, (src, dst): Edge) -> [i64; 2] {
        [self.id(src), self.id(dst)]
    }

    pub(crate) fn node(&self, id: i64) -> Result<Node> {
        let node = match self {
            Ids::Same => id.try_into().ok(),
            Ids::Ranked(ids) => ids.binary_search(&id).ok().and_then(|rank| rank.try_into().ok()),
        };
        node.with_context(|| format!("{id} is not a node of the graph"))
    }

    fn covering(ids: &[i64]) -> Self {
        if ids.iter().all(|&id| Node::try_from(id).is_ok()) {
            return Ids::Same;
        }
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        Ids::Ranked(ids)
    }
}

/// What is computed. An answer is a set of nodes, each with a label.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Query {
    /// Each node that has an edge, labelled with the least node it connects to in either direction.
    Components,
    /// The roots and all that their edges lead to, labelled [`REACHED`].
    Reach { roots: Vec<Node> },
    /// The same nodes, each labelled with the least sum of [`weight`]s on a path from a root.
    Paths { roots: Vec<Node> },
    /// Each node that has an edge, with its PageRank in whole numbers. The first round gives [`BASE_RANK`].
    Ranks { rounds: u32 },
    /// Each node on a cycle of three edges, with the number of those.
    Triangles,
    /// Each node on a cycle, labelled with the least node of its strongly connected component.
    Strong,
}

impl Query {
    pub(crate) fn roots(&self) -> Option<&[Node]> {
        match self {
            Query::Reach { roots } | Query::Paths { roots } => Some(roots),
            _ => None,
        }
    }
}

pub(crate) const BASE_RANK: u32 = 1500;

pub(crate) const REACHED: Node = 0;

/// From 1 to 100, evenly. It follows from the edge, so a graph from any source has weights.
pub(crate) fn weight((src, dst): Edge) -> u32 {
    1 + (scramble(src, dst) % 100) as u32
}

fn scramble(high: u32, low: u32) -> u64 {
    (0..3).fold(!(u64::from(high) << 32 | u64::from(low)), |bits, _| {
        let bits = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits ^ bits >> 31
    })
}

/// A fingerprint of an answer. It is a sum over rows, so order does not matter, changes can be
/// added to it, and no contestant needs memory for a copy of its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(crate) rows: i64,
    hash: i64,
}

impl Digest {
    pub(crate) fn update(&mut self, node: Node, label: Node, diff: i64) {
        *self += Digest { rows: diff, hash: (scramble(node, label) as i64).wrapping_mul(diff) };
    }
}

impl AddAssign for Digest {
    fn add_assign(&mut self, other: Digest) {
        self.rows += other.rows;
        self.hash = self.hash.wrapping_add(other.hash);
    }
}

impl FromIterator<(Node, Node)> for Digest {
    fn from_iter<I: IntoIterator<Item = (Node, Node)>>(rows: I) -> Self {
        let mut digest = Digest::default();
        for (node, label) in rows {
            digest.update(node, label, 1);
        }
        digest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_ids_are_ranked_in_order() {
        let graph = Graph::from_ids(&[[1 << 40, 7], [-3, 7], [1 << 40, 7]]).unwrap();
        assert_eq!(graph.edges, [(2, 1), (0, 1)]);
        assert_eq!(graph.ids.pair((2, 0)), [1 << 40, -3]);
        assert!(graph.ids.node(8).is_err());
    }

    #[test]
    fn a_digest_follows_changes_and_sees_swapped_labels() {
        let mut digest = Digest::from_iter([(1, 1), (2, 2)]);
        assert_ne!(digest, Digest::from_iter([(1, 2), (2, 1)]));
        digest.update(2, 2, -1);
        digest.update(2, 1, 1);
        assert_eq!(digest, Digest::from_iter([(2, 1), (1, 1)]));
    }
}
