//! The optimizer: a fixed sequence of passes, each run a bounded number of times.
//!
//! If the thread's task is stopped, planning unwinds (see [`interrupt`]).

mod aggregate_early;
mod common;
pub(crate) mod decorrelate;
pub(crate) mod estimate;
pub(crate) mod group_join;
mod hoist;
mod improving;
mod inherit_order;
mod join_order;
mod kernels;
mod late_columns;
mod locals;
pub(crate) mod outer_join;
mod prune;
mod pushdown;
mod ranked;
mod shape;
mod simplify;
mod stagger;
mod tidy;

use tidewell_data::interrupt;

use self::estimate::Estimator;
use crate::fixpoint::Step;
use crate::physical::Plan;
use crate::{Arrangement, Expr, Query, Rel, Storage, lower, temporal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Run over snapshots, for a statement. The result keeps the query's order.
    Once,
    /// Kept up to date by a dataflow.
    Maintained,
}

/// Whether the last passes may do more than a plan needs in order to run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Freedom {
    Least,
    Full,
}

pub fn optimize(mut query: Query, mode: Mode, storage: &dyn Storage) -> Plan {
    interrupt::allow(|| {
        rewrite(&mut query, mode);
        expand(&mut query, mode, storage);
        finish(query, mode, Freedom::Full, storage, Vec::new())
    })
}

/// Plans a view, and gives each loop that fits one a fixed-point kernel.
pub fn optimize_with_kernels(query: Query, storage: &dyn Storage) -> Plan {
    interrupt::allow(|| with_kernels(query, storage))
}

fn with_kernels(mut query: Query, storage: &dyn Storage) -> Plan {
    let mode = Mode::Maintained;
    rewrite(&mut query, mode);
    let mut has_loop = false;
    query.output.rel.walk(&mut |rel| has_loop |= matches!(rel, Rel::Loop { .. }));
    let original = has_loop.then(|| query.output.clone());
    let mut outcome = if has_loop { kernels::run(&mut query) } else { Default::default() };
    if let Some(output) = original.as_ref().filter(|_| has_timed_step(&query.output.rel)) {
        (query.output, outcome) = (output.clone(), Default::default());
    }
    if outcome.has_kernels {
        tidy::run(&mut query);
        locals::run(&mut query.output.rel, &query.columns);
        tidy::run(&mut query);
        kernels::remove_regrouping(&mut query.output.rel);
        tidy::run(&mut query);
    }
    expand(&mut query, mode, storage);
    let mut plan = Plan {
        missed_kernels: outcome.missed,
        ..finish(query, mode, Freedom::Full, storage, Vec::new())
    };
    if let Some(output) = original.filter(|_| outcome.has_kernels) {
        let mut query =
            Query { output, order: Vec::new(), columns: std::mem::take(&mut plan.names) };
        expand(&mut query, mode, storage);
        let plain = finish(query, mode, Freedom::Full, storage, std::mem::take(&mut plan.inputs));
        (plan.plain, plan.inputs, plan.names) = (Some(plain.root), plain.inputs, plain.names);
    }
    plan
}

/// A kernel takes its step to be the same at all times.
fn has_timed_step(rel: &Rel) -> bool {
    let is_timed = |step: &Step| step.conditions.iter().chain(&step.value).any(Expr::reads_clock);
    matches!(rel, Rel::Fixpoint { plan, .. } if is_timed(&plan.step))
        || rel.children().into_iter().any(has_timed_step)
}

/// Plans a query with only the passes that it cannot run without, to check the others against.
pub fn plan_plainly(mut query: Query, mode: Mode, storage: &dyn Storage) -> Plan {
    interrupt::allow(|| {
        prepare(&mut query, mode);
        locals::remove_unread(&mut query.output.rel);
        outer_join::run(&mut query.output.rel, &|_| true, &mut query.columns);
        finish(query, mode, Freedom::Least, storage, Vec::new())
    })
}

fn rewrite(query: &mut Query, mode: Mode) {
    prepare(query, mode);
    locals::run(&mut query.output.rel, &query.columns);
    tidy::run(query);
    pushdown::run(&mut query.output.rel);
    tidy::run(query);
    if mode == Mode::Maintained {
        ranked::remove_settled(&mut query.output.rel);
    }
    locals::remove_unread(&mut query.output.rel);
    prune::run(query);
}

/// Runs the passes that hide a query's shape. An expanded outer join compares every column that it
/// is given, which hides the unread ones from pruning, so it is given only those that are read.
fn expand(query: &mut Query, mode: Mode, storage: &dyn Storage) {
    let (mut has_outer_join, mut has_group_join, mut has_groups) = (false, false, false);
    query.output.rel.walk(&mut |rel| {
        has_outer_join |= matches!(rel, Rel::OuterJoin { .. });
        has_group_join |= group_join::applies(rel);
        has_groups |= matches!(rel, Rel::Reduce { .. } | Rel::TopK { .. });
    });
    if has_group_join || has_groups && mode == Mode::Maintained {
        let estimator = Estimator::new(&query.output.rel, storage, mode);
        group_join::run(&mut query.output.rel, &estimator, &mut query.columns);
        if estimator.retracts() {
            late_columns::run(&mut query.output.rel, &estimator, &mut query.columns);
            aggregate_early::run(&mut query.output.rel, &estimator, &mut query.columns);
        }
        prune::run(query);
    }
    if has_outer_join {
        let wanted = prune::run(query);
        outer_join::run(&mut query.output.rel, &|id| wanted.contains(id), &mut query.columns);
        pushdown::run(&mut query.output.rel);
        prune::run(query);
    }
    stagger::run(&mut query.output.rel, &mut query.columns);
}

fn prepare(query: &mut Query, mode: Mode) {
    if mode == Mode::Maintained {
        query.order.clear();
        temporal::write_as_bounds(&mut query.output.rel);
    }
    locals::inline_single_reads(&mut query.output.rel, &query.columns);
    inherit_order::run(&mut query.output.rel, mode, &mut query.columns);
    decorrelate::run(&mut query.output.rel, &mut query.columns);
}

/// The plan's inputs start with `inputs`.
fn finish(
    mut query: Query,
    mode: Mode,
    freedom: Freedom,
    storage: &dyn Storage,
    inputs: Vec<Arrangement>,
) -> Plan {
    let mut estimator = Estimator::new(&query.output.rel, storage, mode);
    let pool =
        Some(&mut query.columns).filter(|_| freedom == Freedom::Full && estimator.retracts());
    let is_reshaped = pool.is_some();
    join_order::run(&mut query.output.rel, &estimator, pool);
    if is_reshaped {
        common::run(&mut query.output.rel, &mut query.columns);
        estimator.learn(&query.output.rel);
    }
    if mode == Mode::Maintained {
        hoist::run(&mut query.output.rel, &mut query.columns);
        prune::run(&mut query);
        locals::remove_unread(&mut query.output.rel);
    }
    lower::run(query, mode, &estimator, inputs)
}
