//! Fuses a chain of maps, filters and repeats, and the consumer's expressions, into one stage.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Lowering;
use crate::physical::{Node, Operator, Stage, Step};
use crate::{ColumnId, Expr, Op, Rel};

/// The row-by-row work above some other node, its `base`. Expressions still name columns by id.
pub(super) struct Chain {
    pub(super) base: Rel,
    /// In order, each with the column that it adds.
    pub(super) steps: Vec<(Step, Option<ColumnId>)>,
    pub(super) output: Vec<ColumnId>,
}

impl Chain {
    /// The columns of the base that it reads. A plain projection gives its own list.
    pub(super) fn wanted(&self) -> Vec<ColumnId> {
        if self.steps.is_empty() {
            return self.output.clone();
        }
        let mut seen: HashSet<ColumnId> =
            self.steps.iter().filter_map(|(_, added)| *added).collect();
        let read = self.steps.iter().flat_map(|(step, _)| step.exprs()).flat_map(Expr::columns);
        self.output.iter().copied().chain(read).filter(|&id| seen.insert(id)).collect()
    }

    pub(super) fn over(self, input: Node) -> Node {
        if self.steps.is_empty() && self.output == input.columns {
            return input;
        }
        let added = self.steps.iter().filter_map(|(_, added)| *added);
        let positions = positions(&input.columns.iter().copied().chain(added).collect::<Vec<_>>());
        let by_position = |(mut step, _): (Step, _)| {
            step.exprs_mut().iter_mut().for_each(|expr| expr.rename(|id| ColumnId(positions[&id])));
            step
        };
        let steps = self.steps.into_iter().map(by_position).collect();
        let stage = Stage { steps, output: self.output.iter().map(|id| positions[id]).collect() };
        Node::new(Operator::Stage(Box::new(input), Arc::new(stage)), self.output)
    }
}

impl Lowering<'_> {
    /// A node whose columns are exactly `exprs`.
    pub(super) fn select(&mut self, rel: Rel, exprs: Vec<Expr>) -> Node {
        let chain = self.chain(rel, exprs);
        self.lower_chain(chain)
    }

    pub(super) fn lower_chain(&mut self, mut chain: Chain) -> Node {
        let filtered = self.timed(&mut chain).or_else(|| self.seek(&mut chain));
        let input = match filtered.or_else(|| self.threshold(&mut chain)) {
            Some(filtered) => filtered,
            None => {
                let wanted = chain.wanted();
                self.node(chain.base.take(), wanted)
            }
        };
        chain.over(input)
    }

    pub(super) fn chain(&mut self, mut rel: Rel, exprs: Vec<Expr>) -> Chain {
        let mut steps = Vec::new();
        let mut column = |expr: Expr| {
            expr.as_column().unwrap_or_else(|| {
                let id = self.pool.add("", expr.ty.clone());
                steps.push((Step::Compute(expr), Some(id)));
                id
            })
        };
        let output = exprs.into_iter().map(&mut column).collect();
        steps.reverse();
        let base = loop {
            rel = match rel {
                Rel::Map { input, computed } => {
                    steps.extend(
                        computed
                            .into_iter()
                            .rev()
                            .map(|(id, expr)| (Step::Compute(expr), Some(id))),
                    );
                    *input
                }
                Rel::Filter { input, predicates } => {
                    steps.push((Step::Filter(predicates), None));
                    *input
                }
                // A volatile step must see the copies, so a stage that has one cannot make them.
                Rel::Repeat { input, count }
                    if !steps.iter().flat_map(|(step, _)| step.exprs()).any(Expr::is_volatile) =>
                {
                    steps.push((Step::Repeat(count), None));
                    *input
                }
                base => break base,
            };
        };
        steps.reverse();
        reuse_results(&mut steps);
        Chain { base, steps, output }
    }
}

/// Lets each step read the latest computed columns, in place of computing them again.
fn reuse_results(steps: &mut [(Step, Option<ColumnId>)]) {
    const LATEST: usize = 8;
    let mut known: Vec<(ColumnId, Expr)> = Vec::new();
    for (step, added) in steps {
        for expr in step.exprs_mut().iter_mut().filter(|_| !known.is_empty()) {
            expr.rewrite(&mut |part| {
                if let Some((id, _)) = known.iter().rev().take(LATEST).find(|it| it.1 == *part) {
                    *part = Expr::column(*id, part.ty.clone());
                }
            });
        }
        if let (Step::Compute(expr @ Expr { op: Op::Call(..), .. }), Some(id)) = (&*step, added)
            && !expr.is_volatile()
            && !expr.is_constant()
        {
            known.push((*id, expr.clone()));
        }
    }
}

pub(super) fn positions(columns: &[ColumnId]) -> HashMap<ColumnId, usize> {
    columns.iter().enumerate().map(|(at, &id)| (id, at)).rev().collect()
}
