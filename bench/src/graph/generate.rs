//! Seeded random graphs, and an endless supply of changes to a graph.

use anyhow::{Result, bail};
use foldhash::HashSet;
use rand::rngs::StdRng;
use rand::seq::{SliceRandom, index};
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use super::model::{Edge, Node};

/// How many draws in a row may hit an existing edge before the graph counts as full.
const MAX_DRAWS: usize = 100_000;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Shape {
    /// Every node is as likely an endpoint as any other
    Uniform,
    /// Degrees follow a power law with exponent 2.5
    PowerLaw,
    /// One path through all the nodes, in random order; later edges are uniform
    Path,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writes {
    Replace,
    Append,
}

/// An edge arrives, and another leaves unless the graph only grows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Update {
    pub(crate) removed: Option<Edge>,
    pub(crate) added: Edge,
}

/// A set of edges that changes at random.
pub(crate) struct Churn {
    edges: Vec<Edge>,
    present: HashSet<Edge>,
    endpoints: Endpoints,
    random: StdRng,
}

impl Churn {
    /// Draws a graph over the nodes `0..nodes`, without loops or repeated edges. A path has as
    /// many edges as it needs.
    pub(crate) fn generate(shape: Shape, nodes: Node, edges: usize, seed: u64) -> Result<Self> {
        let mut random = StdRng::seed_from_u64(seed);
        let endpoints = match shape {
            Shape::Uniform | Shape::Path => Endpoints::Uniform(nodes),
            Shape::PowerLaw => {
                // Hubs with the smallest ids would flatter a plan that lets small labels go first.
                let mut by_weight: Vec<Node> = (0..nodes).collect();
                by_weight.shuffle(&mut random);
                Endpoints::PowerLaw(by_weight)
            }
        };
        let mut churn = Self { edges: Vec::new(), present: HashSet::default(), endpoints, random };
        if let Shape::Path = shape {
            let mut order: Vec<Node> = (0..nodes).collect();
            order.shuffle(&mut churn.random);
            churn.edges = order.windows(2).map(|pair| (pair[0], pair[1])).collect();
            // The first edge stays, since the first root is its source.
            churn.edges[1..].shuffle(&mut churn.random);
            churn.present.extend(&churn.edges);
            return Ok(churn);
        }
        for _ in 0..edges {
            let edge = churn.claim_new_edge()?;
            churn.edges.push(edge);
        }
        Ok(churn)
    }

    /// Starts from given edges. New ones pick nodes in proportion to their degree there.
    pub(crate) fn starting_from(edges: &[Edge], seed: u64) -> Self {
        Self {
            edges: edges.to_vec(),
            present: edges.iter().copied().collect(),
            endpoints: Endpoints::Listed(edges.iter().flat_map(|&(src, dst)| [src, dst]).collect()),
            random: StdRng::seed_from_u64(seed),
        }
    }

    pub(crate) fn edges(&self) -> &[Edge] {
        &self.edges
    }

    pub(crate) fn update(&mut self, writes: Writes) -> Result<Update> {
        Ok(self.batch(writes, 1)?[0])
    }

    /// Adds `size` edges, or replaces that many, or all if there are fewer. No edge is both removed
    /// and added, so the updates can be applied in any order.
    pub(crate) fn batch(&mut self, writes: Writes, size: usize) -> Result<Vec<Update>> {
        if writes == Writes::Append {
            let append = |_| {
                let added = self.claim_new_edge()?;
                self.edges.push(added);
                Ok(Update { removed: None, added })
            };
            return (0..size).map(append).collect();
        }
        let mut updates = Vec::new();
        for position in
            index::sample(&mut self.random, self.edges.len(), size.min(self.edges.len()))
        {
            let added = self.claim_new_edge()?;
            let removed = std::mem::replace(&mut self.edges[position], added);
            updates.push(Update { removed: Some(removed), added });
        }
        for removed in updates.iter().filter_map(|update| update.removed) {
            self.present.remove(&removed);
        }
        Ok(updates)
    }

    fn claim_new_edge(&mut self) -> Result<Edge> {
        for _ in 0..MAX_DRAWS {
            let edge =
                (self.endpoints.draw(&mut self.random), self.endpoints.draw(&mut self.random));
            if edge.0 != edge.1 && self.present.insert(edge) {
                return Ok(edge);
            }
        }
        bail!(
            "the graph has no room for a new edge beside {}; use more nodes, fewer edges or a smaller --batch-size",
            self.present.len()
        )
    }
}

enum Endpoints {
    Uniform(Node),
    /// Nodes from the heaviest to the lightest.
    PowerLaw(Vec<Node>),
    Listed(Vec<Node>),
}

impl Endpoints {
    fn draw(&self, random: &mut StdRng) -> Node {
        match self {
            Endpoints::Uniform(nodes) => random.random_range(0..*nodes),
            // Cubing gives rank r the weight r^(-2/3), and so degrees the exponent 1 + 3/2.
            Endpoints::PowerLaw(nodes) => {
                nodes[(random.random::<f64>().powi(3) * nodes.len() as f64) as usize]
            }
            Endpoints::Listed(nodes) => nodes[random.random_range(0..nodes.len())],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEED: u64 = 11;

    #[test]
    fn only_a_power_law_has_hubs() {
        let top_degree = |shape| {
            let mut degrees = [0; 2000];
            for &(src, _) in Churn::generate(shape, 2000, 4000, SEED).unwrap().edges() {
                degrees[src as usize] += 1;
            }
            degrees.into_iter().max().unwrap()
        };
        assert!(top_degree(Shape::Uniform) < 20, "seed {SEED}");
        assert!(top_degree(Shape::PowerLaw) > 100, "seed {SEED}");
    }

    #[test]
    fn updates_remove_present_edges_and_add_absent_ones() {
        let mut churn = Churn::generate(Shape::Uniform, 12, 60, SEED).unwrap();
        let mut edges: HashSet<Edge> = churn.edges().iter().copied().collect();
        assert_eq!(edges.len(), 60, "seed {SEED}");
        for _ in 0..50 {
            let batch = churn.batch(Writes::Replace, 20).unwrap();
            assert!(batch.iter().all(|update| !edges.contains(&update.added)), "seed {SEED}");
            assert!(batch.iter().all(|it| edges.remove(&it.removed.unwrap())), "seed {SEED}");
            edges.extend(batch.iter().map(|update| update.added));
        }
        assert_eq!(edges, churn.edges().iter().copied().collect(), "seed {SEED}");
    }

    #[test]
    fn a_path_leads_from_its_first_edge_through_every_node() {
        let churn = Churn::generate(Shape::Path, 50, 1, SEED).unwrap();
        let next = |node: &Node| churn.edges().iter().find(|edge| edge.0 == *node).map(|e| e.1);
        let visited: Vec<_> = std::iter::successors(Some(churn.edges()[0].0), next).collect();
        assert_eq!((visited.len(), churn.edges().len()), (50, 49), "seed {SEED}");
        assert!(!visited.is_sorted(), "seed {SEED}");
    }

    #[test]
    fn too_many_edges_are_refused() {
        assert!(Churn::generate(Shape::Uniform, 3, 7, SEED).is_err());
    }
}
