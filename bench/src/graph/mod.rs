//! The `cc`, `reach` and `paths` workloads.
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
mod plain;
mod schema;
mod script;
mod sql;
