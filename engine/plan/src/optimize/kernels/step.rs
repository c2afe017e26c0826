//! Makes one step of a loop's recursive branches, and proves it monotone.
//!
//! What a step reads of an edge alone is computed with the edge, and becomes a *weight*.

use tidewell_data::Type;

use super::demand::Extreme;
use super::legs::NOT_MONOTONE;
use super::shape::select;
use crate::fixpoint::Step;
use crate::optimize::improving::{Improving, Needs};
use crate::physical::Miss;
use crate::{ColumnId, Columns, Comparison, Expr, Op, Output, Rel};

/// A recursive leg, as edges and what following one does.
pub(super) struct Branch {
    pub(super) inputs: Vec<Rel>,
    pub(super) filters: Vec<Expr>,
    /// The source's columns, and then the target's.
    pub(super) ends: Vec<Expr>,
    pub(super) conditions: Vec<Expr>,
    pub(super) value: Option<Expr>,
}

/// The step, and each branch's edges. `state` is the group's columns, and then the value.
pub(super) fn combine(
    mut branches: Vec<Branch>,
    state: &[ColumnId],
    best: Option<Extreme>,
    pool: &mut Columns,
) -> Result<(Step, Vec<Output>), Miss> {
    let mut weights: Vec<Vec<Expr>> =
        branches.iter_mut().map(|it| it.take_weights(state)).collect();
    let is_like_first = |(branch, own): (&Branch, &Vec<Expr>)| {
        (&branch.conditions, &branch.value) == (&branches[0].conditions, &branches[0].value)
            && own.iter().map(|it| &it.ty).eq(weights[0].iter().map(|it| &it.ty))
    };
    let are_alike = branches.iter().zip(&weights).all(is_like_first);
    if !are_alike {
        weights = set_apart(&mut branches, &weights, state.len());
    }

    let value = best.map(|_| ColumnId(state.len() - 1));
    let improving =
        Improving { columns: value.as_slice(), greatest: best.is_some_and(|it| it.greatest) };
    let mut needs =
        Needs { no_nulls: best.is_some_and(|it| !it.ignores_nulls), ..Needs::default() };
    for Branch { conditions, value, .. } in &branches {
        if !(conditions.iter().all(|it| improving.stays_true(it, &mut needs))
            && value.iter().all(|it| improving.follows(it, &mut needs)))
        {
            return Err(NOT_MONOTONE);
        }
    }
    let as_weights = |ids: Vec<ColumnId>| -> Result<Vec<usize>, Miss> {
        ids.iter().map(|id| id.0.checked_sub(state.len()).ok_or(NOT_MONOTONE)).collect()
    };
    let (conditions, value) = if are_alike {
        (branches[0].conditions.clone(), branches[0].value.clone())
    } else {
        let all = |branch: &Branch| {
            Some(Expr::and([&branch.conditions[..], &[Expr::boolean(true)]].concat()))
        };
        let condition = by_branch(&branches, state.len(), all);
        (condition.into_iter().collect(), by_branch(&branches, state.len(), |it| it.value.clone()))
    };
    let step = Step {
        conditions,
        value,
        selects: needs.no_nulls,
        finite: as_weights(needs.finite)?,
        factors: as_weights(needs.not_negative)?,
    };
    let edges = branches.into_iter().zip(weights).map(|(branch, weights)| {
        select(branch.inputs, branch.filters, [branch.ends, weights].concat(), pool)
    });
    Ok((step, edges.collect()))
}

impl Branch {
    fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.conditions.iter_mut().chain(&mut self.value)
    }

    /// Rewrites its expressions to read the state and then the weights, by position.
    fn take_weights(&mut self, state: &[ColumnId]) -> Vec<Expr> {
        fn visit(expr: &mut Expr, state: &[ColumnId], weights: &mut Vec<Expr>) {
            let of_edge = expr.reads_only(|id| !state.contains(&id)) && !expr.is_constant();
            let position = if of_edge && !expr.is_fallible() && expr.op != Op::Key {
                let known = weights.iter().position(|weight| weight == expr);
                weights.extend(known.is_none().then(|| expr.clone()));
                Some(state.len() + known.unwrap_or(weights.len() - 1))
            } else {
                state.iter().position(|&id| expr.as_column() == Some(id))
            };
            match position {
                Some(at) => *expr = Expr::column(ColumnId(at), expr.ty.clone()),
                None => expr.args.iter_mut().for_each(|arg| visit(arg, state, weights)),
            }
        }
        let mut weights = Vec::new();
        self.exprs_mut().for_each(|expr| visit(expr, state, &mut weights));
        weights
    }
}

/// Gives each branch weights of its own, after a first one that is the branch's number.
fn set_apart(branches: &mut [Branch], weights: &[Vec<Expr>], state: usize) -> Vec<Vec<Expr>> {
    let nulls: Vec<Expr> = weights.iter().flatten().map(|it| Expr::null(it.ty.clone())).collect();
    let mut before = 0;
    let each = (0..).zip(branches).zip(weights).map(|((number, branch), own)| {
        let shift = |id: ColumnId| if id.0 < state { id } else { ColumnId(id.0 + 1 + before) };
        branch.exprs_mut().for_each(|expr| expr.rename(shift));
        let all =
            [&[Expr::bigint(number)], &nulls[..before], own, &nulls[before + own.len()..]].concat();
        before += own.len();
        all
    });
    each.collect()
}

fn by_branch(
    branches: &[Branch],
    tag: usize,
    of: impl Fn(&Branch) -> Option<Expr>,
) -> Option<Expr> {
    let is = |number| {
        Expr::compare(Comparison::Eq, Expr::column(ColumnId(tag), Type::Int8), Expr::bigint(number))
    };
    let mut arms: Vec<_> =
        (0..).zip(branches).map(|(n, it)| Some((is(n), of(it)?))).collect::<Option<_>>()?;
    let (_, last) = arms.pop()?;
    Some(Expr::case(arms, last))
}
