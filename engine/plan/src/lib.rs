//! Plans, and the optimizer between them. This crate does no I/O.
//!
//! The SQL planner builds a [`Query`]. [`optimize()`] rewrites it, one pass a file, and lowers it to
//! a [`physical::Plan`], which the engine runs and `EXPLAIN` prints.

mod build;
mod compare;
mod eval;
pub mod explain;
mod expr;
pub mod fixpoint;
mod growth;
mod lower;
mod monotone;
mod optimize;
pub mod physical;
pub mod registry;
mod rel;
mod storage;
mod subquery;
pub mod temporal;
mod twins;
mod walk;
mod window;

pub use build::SetOperation;
pub use expr::{ColumnId, Comparison, Expr, Op};
pub use growth::{Growth, Lattice, Role};
pub use monotone::point_of_order_in_table;
pub use optimize::{Mode, optimize, optimize_with_kernels, plan_plainly};
pub use rel::{
    Aggregate, AggregateKind, Binding, Columns, LocalId, MAX_LOOP_DEPTH, OuterKind, Output,
    Passage, Query, RecursionLimit, Rel, Source, Subquery, SubqueryKind, Top,
};
pub use storage::{Arrangement, ArrangementId, Contents, Layout, Sample, Storage, StoredRelation};
pub use window::{Bound, Exclusion, Filter, Frame, Window, WindowCall, WindowFunction};
