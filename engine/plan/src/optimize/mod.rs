//! The optimizer: a fixed sequence of passes, each run a fixed number of times.

pub(crate) mod estimate;
mod hoist;
mod join_order;
mod locals;
pub(crate) mod outer_join;
mod prune;
mod pushdown;
mod simplify;
mod stagger;
mod tidy;

use crate::physical::Plan;
use crate::{Query, Storage, lower};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Run over snapshots, for a statement. The result keeps the query's order.
    Once,
    /// Kept up to date by a dataflow.
    Maintained,
}

pub fn optimize(mut query: Query, mode: Mode, storage: &dyn Storage) -> Plan {
    if mode == Mode::Maintained {
        query.order.clear();
    }
    locals::run(&mut query.output.rel, &query.columns);
    tidy::run(&mut query);
    pushdown::run(&mut query.output.rel);
    tidy::run(&mut query);
    locals::remove_unread(&mut query.output.rel);
    prune::run(&mut query);
    outer_join::run(&mut query.output.rel, &mut query.columns);
    stagger::run(&mut query.output.rel, &mut query.columns);
    let estimator = estimate::Estimator::new(&query.output.rel, storage, mode);
    join_order::run(&mut query.output.rel, &estimator);
    if mode == Mode::Maintained {
        hoist::run(&mut query.output.rel, &mut query.columns);
        prune::run(&mut query);
    }
    lower::run(query, mode, &estimator)
}
