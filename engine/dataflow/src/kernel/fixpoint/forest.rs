//! Union-find on each worker's own edges.
//!
//! Partitions form a lattice, so the workers' forests can be merged in place of their edges. An edge
//! within a part is a delta that adds nothing, and goes no further.
//!
//! A forest has nearly as many edges as nodes, so on a sparse graph it would only repeat the kernel's
//! work. A worker starts one when a sketch of its nodes shows that it has several edges for each.

use std::sync::Arc;

use tidewell_data::Batch;
use tidewell_lattice::Lattice;
use tidewell_lattice::lattices::{HyperLogLog, Partition, RegisterUpdate};
use tidewell_plan::fixpoint::Fixpoint;

use super::names::Names;
use crate::errors::Errors;
use crate::kernel::Kernel;

const LEAST_EDGES_FOR_A_NODE: u64 = 3;

pub(crate) fn forest(plan: &Arc<Fixpoint>) -> Box<dyn Kernel> {
    let (nodes, sparse) = (Names::new(&plan.node), Some(Sparse::default()));
    Box::new(Forest { sparse, nodes, parts: Partition::default(), kept: None })
}

struct Forest {
    /// Until the forest starts.
    sparse: Option<Sparse>,
    nodes: Names,
    parts: Partition,
    kept: Option<Batch>,
}

#[derive(Default)]
struct Sparse {
    edges: u64,
    /// Of the first column of the targets, which unlike the sources are not dealt to the workers.
    nodes: HyperLogLog,
}

impl Sparse {
    /// Counts the edges, and says whether the graph is still sparse.
    fn stays_with(&mut self, edges: &Batch) -> bool {
        for node in edges.columns[edges.width() / 2].iter() {
            self.nodes.merge(&RegisterUpdate::of(node));
        }
        self.edges += edges.len() as u64;
        self.edges < LEAST_EDGES_FOR_A_NODE * self.nodes.estimate()
    }
}

impl Kernel for Forest {
    fn push(&mut self, _port: usize, edges: Batch, _errors: &mut Errors) {
        self.sparse.take_if(|sparse| !sparse.stays_with(&edges));
        if self.sparse.is_some() {
            self.kept = Some(edges);
            return;
        }
        let (sources, targets) = edges.columns.split_at(edges.width() / 2);
        let ends = [sources, targets].map(|end| self.nodes.number(end, edges.len()));
        // A loop may be a node's only edge, and NULL connects nothing, so the kernel must see both.
        // It also finds for itself whatever keeps a key from being numbered.
        self.kept = Some(match ends {
            [Ok(from), Ok(to)] => edges.retain(|edges, row| {
                from[row] == to[row]
                    || edges.columns.iter().any(|column| column.is_null(row))
                    || self.parts.merge(&(from[row], to[row]))
            }),
            _ => edges,
        });
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Batch> {
        self.kept.take()
    }

    fn state_bytes(&self) -> usize {
        self.nodes.bytes() + self.parts.bytes()
    }
}
