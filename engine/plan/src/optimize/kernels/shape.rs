//! Splits a loop's key into a group and a node, and its legs into seeds, edges and a step.

use std::sync::Arc;

use super::legs::{Leg, Legs, Merge};
use super::step::{self, Branch};
use super::{mirror, trail};
use crate::fixpoint::{Best, Fixpoint};
use crate::physical::Miss;
use crate::{Binding, ColumnId, Columns, Comparison, Expr, Op, Output, Rel};

const NO_EDGES: Miss = Miss {
    cause: "its step does not follow edges by an equality on the loop's key",
    remedy: "join the same key columns with another relation in every branch",
};
const COMPUTES_KEY: Miss = Miss {
    cause: "its step computes a key column that is neither kept nor taken from an edge",
    remedy: "leave that column out, or read only its min or max",
};
const KEY_CAN_FAIL: Miss = Miss {
    cause: "computing an edge's end can fail",
    remedy: "compute the ends of the edges before the loop",
};
const UNCONNECTED: Miss = Miss {
    cause: "its step joins relations that only the loop's result connects",
    remedy: "join them into one relation of edges before the loop",
};

/// A recursive leg, with the columns that it joins on written as the edge's.
struct Hop {
    leg: Leg,
    /// For each position of the binding that is joined: the edge's source, and whether by `=`.
    sources: Vec<(usize, Expr, bool)>,
}

/// The binding's value, computed by a kernel. A position that the merge leaves out is NULL.
pub(super) fn kernel(
    binding: &Binding,
    legs: Legs,
    merge: &Merge,
    guard: u32,
    lets: &[Binding],
    pool: &mut Columns,
) -> Result<Output, Miss> {
    let Legs { variable, legs, lets: own_lets, visits } = legs;
    let value = merge.value.map(|value| value.column.0);
    let keeps = |leg: &Leg, at: usize| leg.output[at].as_column() == Some(variable[at]);
    let (mut hops, mut seeds, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for (at, leg) in legs.into_iter().enumerate() {
        // A leg that repeats what is there adds nothing.
        if leg.recursive && merge.keys.iter().chain(&value).all(|&at| keeps(&leg, at)) {
            continue;
        }
        ends.extend(visits.as_ref().map(|visits| (visits[at].clone(), leg.output.clone())));
        if leg.recursive {
            hops.push(Hop::of(leg, &variable, &merge.keys))
        } else {
            seeds.push(leg)
        }
    }
    let joined = |hop: &Hop| hop.sources.iter().map(|(at, _, strict)| (*at, *strict)).collect();
    let node: Vec<(usize, bool)> = hops.first().map(joined).unwrap_or_default();
    if node.is_empty() || hops.iter().any(|hop| joined(hop) != node) {
        return Err(NO_EDGES);
    }
    let strict = (0..node.len()).filter(|&at| node[at].1).collect();
    let node: Vec<usize> = node.into_iter().map(|(at, _)| at).collect();
    let group: Vec<usize> = merge.keys.iter().copied().filter(|at| !node.contains(at)).collect();
    if hops.iter().any(|hop| !group.iter().all(|&at| keeps(&hop.leg, at))) {
        return Err(COMPUTES_KEY);
    }
    if !ends.iter().all(|(visited, output)| trail::names(visited, &pick(output, &node))) {
        return Err(COMPUTES_KEY);
    }

    let order = [&group[..], &node, value.as_slice()].concat();
    let state = pick(&variable, &[&group[..], value.as_slice()].concat());
    let branches = hops.into_iter().map(|hop| hop.branch(&variable, &state, &node, value));
    let (step, mut edges) =
        step::combine(branches.collect::<Result<_, _>>()?, &state, merge.value, pool)?;
    let seed = |leg: Leg| select(leg.inputs, leg.predicates, pick(&leg.output, &order), pool);
    let mut seeds: Vec<Output> = seeds.into_iter().map(seed).collect();

    let ty = |&at: &usize| pool.ty(variable[at]).clone();
    let mut plan = Fixpoint {
        name: pool.local_name(binding.id).to_owned(),
        group: group.iter().map(ty).collect(),
        node: node.iter().map(ty).collect(),
        strict,
        value: merge.value.map(|it| Best { ty: ty(&it.column.0), greatest: it.greatest }),
        weights: edges[0].columns[2 * node.len()..].iter().map(|&id| pool.ty(id).clone()).collect(),
        step,
        symmetric: false,
        ends_are_seeds: false,
        simple_paths: visits.is_some(),
        guard,
    };
    mirror::simplify(&mut plan, &mut seeds, &mut edges, &[lets, &own_lets].concat(), pool);

    let results: Vec<ColumnId> = variable.iter().map(|&id| pool.add_like(id)).collect();
    if seeds.is_empty() {
        let columns: Vec<_> = order.iter().map(|&at| pool.add_like(variable[at])).collect();
        seeds.push(Output { rel: Rel::empty(columns.clone()), columns });
    }
    let inputs = Box::new([seeds, edges].map(|parts| match <[_; 1]>::try_from(parts) {
        Ok([only]) => only,
        Err(parts) => Output::union_all(parts, pool),
    }));
    let rel = Rel::Fixpoint { inputs, plan: Arc::new(plan), columns: pick(&results, &order) };
    let dropped = (0..results.len()).filter(|at| !order.contains(at)).map(|at| results[at]);
    let nulls = dropped.map(|id| (id, Expr::null(pool.ty(id).clone()))).collect();
    Ok(Output { rel: rel.map(nulls).under(own_lets), columns: results })
}

/// A relation under new ids, since several legs may share an input.
pub(super) fn select(
    mut inputs: Vec<Rel>,
    predicates: Vec<Expr>,
    exprs: Vec<Expr>,
    pool: &mut Columns,
) -> Output {
    let rel = match inputs.len() {
        0 | 1 => inputs.pop().unwrap_or_else(Rel::unit).filter(predicates),
        _ => Rel::Join { inputs, predicates },
    };
    let mut output = rel.select(exprs, pool);
    pool.refresh(&mut output);
    output
}

fn pick<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&at| items[at].clone()).collect()
}

/// The value whose key it is.
pub(super) fn unkeyed(expr: &Expr) -> &Expr {
    if expr.op == Op::Key { &expr.args[0] } else { expr }
}

impl Hop {
    fn of(mut leg: Leg, variable: &[ColumnId], keys: &[usize]) -> Self {
        let mut sources = Vec::new();
        for &at in keys {
            let source = |predicate: &Expr| {
                let Op::Compare(how @ (Comparison::Eq | Comparison::Same)) = predicate.op else {
                    return None;
                };
                let [a, b] = [0, 1].map(|side| unkeyed(&predicate.args[side]));
                let fits = |&(own, other): &(&Expr, &Expr)| {
                    own.as_column() == Some(variable[at])
                        && (own.ty == other.ty || own.ty.is_own_key() && other.ty.is_own_key())
                        && other.reads_only(|id| !variable.contains(&id))
                        && !other.is_constant()
                };
                let (_, source) = [(a, b), (b, a)].into_iter().find(fits)?;
                Some((source.clone(), how == Comparison::Eq))
            };
            let found =
                leg.predicates.iter().enumerate().find_map(|(n, it)| Some((n, source(it)?)));
            if let Some((number, (source, strict))) = found {
                leg.predicates.remove(number);
                let exprs = leg.predicates.iter_mut().chain(&mut leg.output);
                exprs.for_each(|expr| expr.substitute(variable[at], &source));
                sources.push((at, source, strict));
            }
        }
        Self { leg, sources }
    }

    /// `state` has the columns of the variable that the step may read.
    fn branch(
        self,
        variable: &[ColumnId],
        state: &[ColumnId],
        node: &[usize],
        value: Option<usize>,
    ) -> Result<Branch, Miss> {
        let Leg { inputs, predicates, output, .. } = self.leg;
        let of_edge = |expr: &Expr| expr.reads_only(|id| !variable.contains(&id));
        let (sources, targets) =
            (self.sources.into_iter().map(|(_, it, _)| it), pick(&output, node));
        if !targets.iter().all(of_edge) {
            return Err(COMPUTES_KEY);
        }
        let ends: Vec<Expr> = sources.chain(targets).collect();
        if ends.iter().any(Expr::is_fallible) {
            return Err(KEY_CAN_FAIL);
        }
        // What can fail is left to the step, which sees only the edges that are reached.
        let (filters, conditions): (Vec<_>, Vec<_>) =
            predicates.into_iter().partition(|it| of_edge(it) && !it.is_fallible());
        let value = value.map(|at| output[at].clone());
        let is_known = |id| state.contains(&id) || !variable.contains(&id);
        if !conditions.iter().chain(&value).all(|expr| expr.reads_only(is_known)) {
            return Err(COMPUTES_KEY);
        }
        if !is_connected(&inputs, &filters, &ends[..node.len()], &conditions) {
            return Err(UNCONNECTED);
        }
        Ok(Branch { inputs, filters, ends, conditions, value })
    }
}

/// Whether the edges can be made with no cross product that the loop's own joins would not make.
fn is_connected(inputs: &[Rel], filters: &[Expr], sources: &[Expr], conditions: &[Expr]) -> bool {
    let columns: Vec<Vec<ColumnId>> = inputs.iter().map(Rel::columns).collect();
    let read = |expr: &Expr| -> Vec<usize> {
        (0..inputs.len()).filter(|&at| !expr.reads_only(|id| !columns[at].contains(&id))).collect()
    };
    let is_equality = |it: &&Expr| matches!(it.op, Op::Compare(Comparison::Eq | Comparison::Same));
    let links: Vec<Vec<usize>> = filters.iter().filter(is_equality).map(read).collect();
    let mut reached = read(&sources[0]);
    while let Some(link) = links.iter().find(|link| {
        link.iter().any(|at| reached.contains(at)) && !link.iter().all(|at| reached.contains(at))
    }) {
        reached.extend(link);
    }
    let keyed = sources.iter().chain(conditions.iter().filter(is_equality));
    keyed.flat_map(read).all(|at| reached.contains(&at))
}
