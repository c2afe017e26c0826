//! Union-find on each worker's own edges.
//!
//! Partitions form a lattice, so the workers' forests can be merged in place of their edges. An edge
//! within a part is a delta that adds nothing, and goes no further.

use std::sync::Arc;

use tidewell_data::Batch;
use tidewell_lattice::Lattice;
use tidewell_lattice::lattices::Partition;
use tidewell_plan::fixpoint::Fixpoint;

use super::names::Names;
use crate::errors::Errors;
use crate::kernel::Kernel;

pub(crate) fn forest(plan: &Arc<Fixpoint>) -> Box<dyn Kernel> {
    Box::new(Forest { nodes: Names::new(&plan.node), parts: Partition::default(), kept: None })
}

struct Forest {
    nodes: Names,
    parts: Partition,
    kept: Option<Batch>,
}

impl Kernel for Forest {
    fn push(&mut self, _port: usize, edges: Batch, _errors: &mut Errors) {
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
