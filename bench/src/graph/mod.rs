//! The `cc`, `reach`, `paths`, `pagerank`, `triangles` and `scc` workloads.
//!
//! One graph and one script of updates go to three contestants: a SQL view, hand-written
//! differential dataflow, and a plain algorithm that only loads. All must give the same answers.

mod answers;
pub(crate) mod baseline;
pub(crate) mod contest;
mod differential;
mod edge_list;
mod generate;
mod heat;
mod model;
mod partitioned;
mod plain;
mod schema;
mod script;
mod sql;
mod whole_graph;

pub(crate) use partitioned::Partitioned;
