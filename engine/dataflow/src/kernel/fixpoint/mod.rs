//! Runs a loop on a fixed-point kernel.

use std::sync::Arc;

use tidewell_data::Env;
use tidewell_plan::fixpoint::{Fixpoint, Method};

use super::Kernel;

/// Takes seeds at port 0 and edges at port 1.
pub(crate) fn fixpoint(_plan: &Arc<Fixpoint>, _method: Method, _env: &Arc<Env>) -> Box<dyn Kernel> {
    unreachable!("no plan has it")
}

/// Passes on only the edges that join two parts of a partition of its own.
pub(crate) fn forest(_plan: &Arc<Fixpoint>) -> Box<dyn Kernel> {
    unreachable!("no plan has it")
}
