//! Hand-written differential dataflows that SQL views are measured against.
//!
//! A [`Baseline`] decodes lines of text into an [`Input`] of typed rows, and starts workers that are
//! then [`Running`]. The dataflows of [`graph`] are driven by their caller. Nothing here is generic to
//! its caller or depends on Tidewell, so these dataflows, which are slow to compile, are not compiled
//! again when the engine changes.
//!
//! ```
//! use tidewell_baselines::{Change, tpch};
//!
//! let row = "7\tCustomer#7\taddress\t3\tphone\t0.00\tBUILDING\tcomment";
//! let batch = vec![Change { table: "customer", row, diff: 1 }];
//! let input = tpch::Q13.decode(&mut [batch].into_iter())?;
//! let running = tpch::Q13.start(2)?;
//! running.play(&input, 1)?;
//! assert_eq!(running.rows()?, ["0\t1"]);
//! # anyhow::Ok(())
//! ```

pub mod graph;
pub mod nexmark;
pub mod tpch;

mod circuit;
mod fields;
mod running;

use std::any::Any;
use std::sync::Arc;

use anyhow::Result;

pub use running::Running;

/// One query's dataflow.
#[derive(Clone, Copy)]
pub struct Baseline {
    decode: fn(Batches<'_, '_>) -> Result<Input>,
    start: fn(usize) -> Result<Running>,
    /// The columns of the answer that are floats, and so inexact.
    pub floats: &'static [usize],
}

/// A row that enters or leaves a table.
pub struct Change<'a> {
    pub table: &'a str,
    /// All of the table's columns, separated by tabs.
    pub row: &'a str,
    pub diff: i8,
}

pub type Batches<'a, 'row> = &'a mut dyn Iterator<Item = Vec<Change<'row>>>;

/// Batches of typed rows, which all workers share.
#[derive(Clone)]
pub struct Input(Arc<dyn Any + Send + Sync>);

impl Baseline {
    pub fn decode(&self, batches: Batches<'_, '_>) -> Result<Input> {
        (self.decode)(batches)
    }

    /// Returns once every worker has built the dataflow.
    pub fn start(&self, workers: usize) -> Result<Running> {
        (self.start)(workers)
    }
}
