//! The optimizer: a fixed sequence of passes, each run a fixed number of times.

mod decorrelate;
pub(crate) mod estimate;
mod hoist;
mod inherit_order;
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
    prepare(&mut query, mode);
    locals::run(&mut query.output.rel, &query.columns);
    tidy::run(&mut query);
    pushdown::run(&mut query.output.rel);
    tidy::run(&mut query);
    locals::remove_unread(&mut query.output.rel);
    prune::run(&mut query);
    // An outer join keeps every column of its preserved sides, so it is expanded after pruning.
    if outer_join::run(&mut query.output.rel, &mut query.columns) {
        pushdown::run(&mut query.output.rel);
        prune::run(&mut query);
    }
    stagger::run(&mut query.output.rel, &mut query.columns);
    finish(query, mode, storage)
}

/// Plans a view, and gives each loop that fits one a fixed-point kernel.
pub fn optimize_with_kernels(query: Query, storage: &dyn Storage) -> Plan {
    optimize(query, Mode::Maintained, storage)
}

/// Plans a query with only the passes that it cannot run without, to check the others against.
pub fn plan_plainly(mut query: Query, mode: Mode, storage: &dyn Storage) -> Plan {
    prepare(&mut query, mode);
    locals::remove_unread(&mut query.output.rel);
    outer_join::run(&mut query.output.rel, &mut query.columns);
    finish(query, mode, storage)
}

fn prepare(query: &mut Query, mode: Mode) {
    if mode == Mode::Maintained {
        query.order.clear();
    }
    locals::inline_single_reads(&mut query.output.rel, &query.columns);
    inherit_order::run(&mut query.output.rel, mode, &mut query.columns);
    decorrelate::run(&mut query.output.rel, &mut query.columns);
}

fn finish(mut query: Query, mode: Mode, storage: &dyn Storage) -> Plan {
    let estimator = estimate::Estimator::new(&query.output.rel, storage, mode);
    join_order::run(&mut query.output.rel, &estimator);
    if mode == Mode::Maintained {
        hoist::run(&mut query.output.rel, &mut query.columns);
        prune::run(&mut query);
        locals::remove_unread(&mut query.output.rel);
    }
    lower::run(query, mode, &estimator)
}
