//! Runs a loop on one of the lattice library's fixed-point kernels.
//!
//! The kernels know only numbered nodes and ordered values. [`names`] numbers the keys, and a
//! [`Form`] holds the values and weights: in words where it can, and else as packed rows.

mod forest;
mod form;
mod formula;
mod names;
mod rows;
mod word_table;
mod words;

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Column, Diff, Env};
use tidewell_lattice::fixpoint::{
    Change, Components, Deletes, Key, Progress, Shape, Solver, Unfit, Worklist,
};
use tidewell_plan::RecursionLimit;
use tidewell_plan::fixpoint::{Fixpoint, Method, sign_if_finite};

pub(crate) use self::forest::forest;
use self::form::{Bare, Form};
use self::names::Names;
use self::rows::Rows;
use self::words::{Word, Words};
use super::Kernel;
use crate::errors::Errors;
use crate::recursion::limit_error;

const SEEDS: usize = 0;

/// For how many edges the kernel fetches its state together.
const AHEAD: usize = 64;

/// How many edges are followed in one call.
const BUDGET: usize = 8192;

/// Takes seeds at port 0 and edges at port 1.
pub(crate) fn fixpoint(plan: &Arc<Fixpoint>, method: Method, env: &Arc<Env>) -> Box<dyn Kernel> {
    let is_unweighted = plan.weights.is_empty();
    if plan.value.is_none() && plan.passes_value_on() {
        unweighted(plan, method, Bare)
    } else if let Some(form) = Words::<()>::new(plan).filter(|_| is_unweighted) {
        unweighted(plan, method, form)
    } else if let Some(form) = Words::<Word>::new(plan) {
        worklist(plan, method, form)
    } else if is_unweighted {
        unweighted(plan, method, Rows::<()>::new(plan, env))
    } else {
        worklist(plan, method, Rows::<tidewell_data::packed::Packed>::new(plan, env))
    }
}

fn unweighted(
    plan: &Arc<Fixpoint>,
    method: Method,
    form: impl Form<Weight = ()>,
) -> Box<dyn Kernel> {
    match method {
        Method::UnionFind => Driver::boxed(plan, method, form, Components::default()),
        _ => worklist(plan, method, form),
    }
}

fn worklist(plan: &Arc<Fixpoint>, method: Method, form: impl Form) -> Box<dyn Kernel> {
    let Fixpoint { symmetric, guard, simple_paths, .. } = **plan;
    let shape = Shape { grouped: !plan.group.is_empty(), symmetric, guard, simple_paths };
    let deletes = if method == Method::Repair { Deletes::Repair } else { Deletes::Never };
    Driver::boxed(plan, method, form, Worklist::new(shape, deletes))
}

struct Driver<F, S> {
    plan: Arc<Fixpoint>,
    method: Method,
    form: F,
    solver: S,
    groups: Names,
    nodes: Names,
    /// If no edge is ever deleted, the nodes that have been seeded as the end of one.
    seeded: Vec<bool>,
    stage: Stage,
    is_endless: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Open,
    Solving,
    Emitting,
    /// Another dataflow takes over.
    Unfit,
}

impl<F: Form, S: Solver<F::Value, F::Weight> + 'static> Driver<F, S> {
    fn boxed(plan: &Arc<Fixpoint>, method: Method, form: F, solver: S) -> Box<dyn Kernel> {
        Box::new(Self {
            plan: Arc::clone(plan),
            method,
            form,
            solver,
            groups: Names::new(&plan.group),
            nodes: Names::new(&plan.node),
            seeded: Vec::new(),
            stage: Stage::Open,
            is_endless: false,
        })
    }

    fn number(&mut self, columns: &[Arc<Column>], rows: usize) -> Result<Vec<u32>, Unfit> {
        if self.plan.simple_paths && columns.iter().any(|it| it.iter().any(|part| part.is_null())) {
            return Err(Unfit("a node is NULL, which a test for visited nodes cannot pass"));
        }
        self.nodes.number(columns, rows)
    }

    fn push_seeds(&mut self, batch: &Batch) -> Result<(), Unfit> {
        let (group, rest) = batch.columns.split_at(self.plan.group.len());
        let (node, value) = rest.split_at(self.plan.node.len());
        let (groups, nodes) =
            (self.groups.number(group, batch.len())?, self.number(node, batch.len())?);
        for (row, &diff) in batch.diffs.iter().enumerate() {
            let value = self.form.value(value.first().map(|values| values.get(row)))?;
            self.solver.seed(Key { group: groups[row], node: nodes[row] }, value, diff);
        }
        match (&self.plan.value, value) {
            (Some(best), [values]) if !self.plan.step.factors.is_empty() => {
                check_finite(values, &best.ty)
            }
            _ => Ok(()),
        }
    }

    fn push_edges(&mut self, batch: &Batch) -> Result<(), Unfit> {
        let plan = Arc::clone(&self.plan);
        let (ends, weights) = batch.columns.split_at(2 * plan.node.len());
        plan.step
            .finite
            .iter()
            .try_for_each(|&at| check_finite(&weights[at], &plan.weights[at]))?;
        for &at in &plan.step.factors {
            if weights[at]
                .iter()
                .any(|factor| sign_if_finite(factor, &plan.weights[at]) == Some(-1))
            {
                return Err(Unfit("a factor is negative"));
            }
        }
        let mut numbers = Vec::new();
        for end in ends.chunks(plan.node.len()) {
            let nodes = self.number(end, batch.len())?;
            for part in plan.strict.iter().map(|&at| &end[at]).filter(|it| it.may_have_nulls()) {
                let nulls = (0..batch.len()).filter(|&row| part.is_null(row));
                nulls.for_each(|row| self.solver.dead_end(nodes[row]));
            }
            numbers.push(nodes);
        }
        let counts = self.method == Method::Repair;
        self.seeded
            .resize(if plan.ends_are_seeds && !counts { self.nodes.len() } else { 0 }, false);
        for start in (0..batch.len()).step_by(AHEAD) {
            let rows = start..batch.len().min(start + AHEAD);
            numbers.iter().for_each(|nodes| self.solver.expect(&nodes[rows.clone()]));
            for row in rows {
                let ([from, to], diff) = ([0, 1].map(|end| numbers[end][row]), batch.diffs[row]);
                self.solver.edge(from, to, self.form.weight(weights, row)?, diff);
                if plan.ends_are_seeds {
                    self.seed_end(from, &ends[0], row, diff)?;
                    self.seed_end(to, &ends[plan.node.len()], row, diff)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn seed_end(
        &mut self,
        node: u32,
        labels: &Column,
        row: usize,
        diff: Diff,
    ) -> Result<(), Unfit> {
        if !self.seeded.get_mut(node as usize).is_some_and(|seeded| std::mem::replace(seeded, true))
        {
            let label = self.form.value(self.plan.value.as_ref().map(|_| labels.get(row)))?;
            self.solver.seed(node.into(), label, diff);
        }
        Ok(())
    }

    fn solve(&mut self, errors: &mut Errors) -> Result<(), Unfit> {
        let Self { form, groups, solver, .. } = self;
        let mut step = |group, value: &F::Value, weight: &F::Weight| {
            form.step(value, weight, groups.columns(), group as usize)
        };
        let progress = solver.solve(&mut step, BUDGET)?;
        if progress != Progress::Working {
            let is_endless = progress == Progress::Endless;
            if std::mem::replace(&mut self.is_endless, is_endless) != is_endless {
                let error = limit_error(RecursionLimit::Guard(self.plan.guard));
                error
                    .into_iter()
                    .for_each(|error| errors.add(error, if is_endless { 1 } else { -1 }));
            }
            self.stage = Stage::Emitting;
        }
        Ok(())
    }

    fn emit(&mut self) -> Option<Batch> {
        let (mut groups, mut nodes, mut diffs) = (Vec::new(), Vec::new(), Vec::new());
        let mut values = Column::default();
        while diffs.len() < BATCH_ROWS
            && let Some(Change { key, old, new }) = self.solver.next_change()
        {
            for (value, diff) in [(old, -1), (new, 1)] {
                let Some(value) = value else { continue };
                groups.push(key.group);
                nodes.push(key.node);
                self.form.show(&value, &mut values);
                diffs.push(diff);
            }
        }
        if diffs.is_empty() {
            if let Some(kept) = self.solver.tidy() {
                self.groups.retain(&kept.groups);
                self.nodes.retain(&kept.nodes);
            }
            self.stage = Stage::Open;
            return None;
        }
        let groups = self.groups.columns().iter().map(|column| column.gather(&groups));
        let nodes = self.nodes.columns().iter().map(|column| column.gather(&nodes));
        Some(Batch::new(groups.chain(nodes).chain(self.plan.value.as_ref().map(|_| values)), diffs))
    }

    fn check(&mut self, outcome: Result<(), Unfit>, errors: &mut Errors) {
        if let Err(Unfit(cause)) = outcome {
            (errors.unfit, self.stage) = (Some(cause), Stage::Unfit);
        }
    }
}

fn check_finite(numbers: &Column, ty: &tidewell_data::Type) -> Result<(), Unfit> {
    let are_finite = numbers.iter().all(|number| sign_if_finite(number, ty).is_some());
    if are_finite { Ok(()) } else { Err(Unfit("a number in the step is infinite or NaN")) }
}

impl<F: Form, S: Solver<F::Value, F::Weight> + 'static> Kernel for Driver<F, S> {
    fn push(&mut self, port: usize, batch: Batch, errors: &mut Errors) {
        if self.stage != Stage::Unfit {
            let outcome =
                if port == SEEDS { self.push_seeds(&batch) } else { self.push_edges(&batch) };
            self.check(outcome, errors);
        }
    }

    fn close(&mut self) {
        if self.stage != Stage::Unfit {
            self.stage = Stage::Solving;
        }
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        if self.stage == Stage::Solving {
            let outcome = self.solve(errors);
            self.check(outcome, errors);
        }
        match self.stage {
            Stage::Open | Stage::Unfit => None,
            Stage::Solving => Some(Batch::empty(self.plan.width())),
            Stage::Emitting => self.emit(),
        }
    }

    fn state_bytes(&self) -> usize {
        self.solver.bytes() + self.groups.bytes() + self.nodes.bytes() + self.seeded.len()
    }
}
