//! Moves each predicate as close to the sources as it can go, and merges nested joins.

use std::collections::HashSet;

use super::ranked;
use crate::{ColumnId, Comparison, Expr, Op, OuterKind, Rel};

/// The most nodes that a predicate may have after a computed column is written into it.
const LARGEST_INLINED: usize = 40;

pub(super) fn run(rel: &mut Rel) {
    push(rel, Vec::new());
}

/// Applies `predicates` to `rel`.
fn push(rel: &mut Rel, mut predicates: Vec<Expr>) {
    match rel {
        Rel::Filter { input, predicates: own } => {
            predicates.splice(0..0, std::mem::take(own));
            *rel = input.take();
            return push(rel, predicates);
        }
        Rel::Map { input, computed } => {
            push(input, sink(&mut predicates, |predicate| inline(predicate, computed)));
            // A column that can fail is written into the conditions that may never ask for it.
            if let Rel::Map { computed: below, .. } = &**input {
                let is_conditional = |expr: &Expr| matches!(expr.op, Op::Case | Op::Coalesce);
                for (_, expr) in computed.iter_mut().filter(|(_, expr)| expr.any(&is_conditional)) {
                    let inlined =
                        inline(expr, below).filter(|e| e.is_fallible() && !e.is_volatile());
                    inlined.into_iter().for_each(|inlined| *expr = inlined);
                }
            }
        }
        Rel::FlatMap { input, .. } => {
            let below = input.columns();
            let is_below = |predicate: &Expr| predicate.reads_only(|id| below.contains(&id));
            push(input, sink(&mut predicates, |p| is_below(p).then(|| p.clone())));
        }
        // It drops rows too, so it may be a guard.
        Rel::Repeat { input, .. } => {
            push(input, sink(&mut predicates, |p| (!p.is_fallible()).then(|| p.clone())));
        }
        Rel::Reduce { input, keys, .. } => {
            push(input, sink(&mut predicates, |p| on_groups(p, keys)))
        }
        Rel::TopK { input, top } if top.keeps_all() => {
            push(input, sink(&mut predicates, |p| Some(p.clone())))
        }
        Rel::TopK { input, top } => {
            push(input, sink(&mut predicates, |p| on_groups(p, &top.group)))
        }
        Rel::Union { inputs, columns } => {
            let sunk = sink(&mut predicates, |predicate| Some(predicate.clone()));
            for input in inputs {
                let here =
                    |id| columns.iter().position(|&c| c == id).map_or(id, |at| input.columns[at]);
                let mut renamed = sunk.clone();
                renamed.iter_mut().for_each(|predicate| predicate.rename(here));
                push(&mut input.rel, renamed);
            }
        }
        Rel::Let { .. } | Rel::Loop { .. } => {
            let mut children = rel.children_mut();
            children.pop().into_iter().for_each(|body| push(body, std::mem::take(&mut predicates)));
            children.into_iter().for_each(run);
        }
        Rel::Join { .. } => {
            *rel = join(rel.take(), std::mem::take(&mut predicates));
        }
        Rel::Values { .. } | Rel::Get { .. } | Rel::Apply { .. } => {}
        Rel::Stagger { .. } | Rel::Passing { .. } => {}
        Rel::Fixpoint { inputs, .. } => inputs.iter_mut().for_each(|input| run(&mut input.rel)),
        Rel::Window { input, window } => {
            push(input, sink(&mut predicates, |p| on_groups(p, &window.partition)));
            if let Some(top) =
                ranked::top(window, &predicates).filter(|_| !matches!(**input, Rel::TopK { .. }))
            {
                **input = Rel::TopK { input: Box::new(input.take()), top: Box::new(top) };
            }
        }
        Rel::OuterJoin { left, right, kind, on } => {
            let columns = [left.columns(), right.columns()];
            let padded =
                columns.each_ref().map(|side| !predicates.iter().any(|p| rejects_nulls(p, side)));
            match [padded[0] && *kind == OuterKind::Full, padded[1]] {
                [false, false] => {
                    *rel = left.take().join(right.take(), std::mem::take(on));
                    return push(rel, predicates);
                }
                [true, false] => {
                    std::mem::swap(left, right);
                    *kind = OuterKind::Left;
                    return push(rel, predicates);
                }
                [false, true] => {
                    *kind = OuterKind::Left;
                    let within = |side: usize, p: &Expr| {
                        p.reads_only(|id| columns[side].contains(&id)).then(|| p.clone())
                    };
                    push(left, sink(&mut predicates, |p| within(0, p)));
                    let is_right = |p: &mut Expr| within(1, p).is_some() && !p.is_volatile();
                    push(right, on.extract_if(.., is_right).collect());
                }
                [true, true] => [left, right].into_iter().for_each(|side| run(side)),
            }
        }
    }
    *rel = rel.take().filter(predicates);
}

/// Takes the predicates for which `lowered` has a form that applies below the node. One that can
/// fail does not pass one that stays, which may be its guard.
fn sink(predicates: &mut Vec<Expr>, lowered: impl Fn(&Expr) -> Option<Expr>) -> Vec<Expr> {
    let (mut sunk, mut guarded) = (Vec::new(), false);
    predicates.retain(|predicate| {
        let below = lowered(predicate).filter(|p| !(p.is_volatile() || guarded && p.is_fallible()));
        let stays = below.is_none();
        guarded |= stays;
        sunk.extend(below);
        stays
    });
    sunk
}

fn inline(predicate: &Expr, computed: &[(ColumnId, Expr)]) -> Option<Expr> {
    let mut inlined = predicate.clone();
    for (id, value) in computed.iter().rev() {
        if !inlined.reads_only(|read| read != *id) {
            inlined.substitute(*id, value);
            if inlined.size() > LARGEST_INLINED {
                return None;
            }
        }
    }
    Some(inlined)
}

/// A predicate that holds for all of a group or none. One that looks at a key with several
/// spellings might tell them apart.
fn on_groups(predicate: &Expr, keys: &[ColumnId]) -> Option<Expr> {
    let splits = |expr: &Expr| {
        expr.as_column().is_some_and(|id| !keys.contains(&id) || !expr.ty.is_own_key())
    };
    (!predicate.any(&splits)).then(|| predicate.clone())
}

/// Whether it cannot be true when all of `columns` are NULL.
fn rejects_nulls(predicate: &Expr, columns: &[ColumnId]) -> bool {
    match (&predicate.op, &predicate.args[..]) {
        (Op::And, terms) => terms.iter().any(|term| rejects_nulls(term, columns)),
        (Op::Or, terms) => terms.iter().all(|term| rejects_nulls(term, columns)),
        (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => is_null_with(&args[0], columns),
        _ => is_null_with(predicate, columns),
    }
}

/// Whether it is NULL when all of `columns` are.
pub(super) fn is_null_with(expr: &Expr, columns: &[ColumnId]) -> bool {
    let any_is_null = || expr.args.iter().any(|arg| is_null_with(arg, columns));
    match expr.op {
        Op::Column(id) => columns.contains(&id),
        Op::Call(function, _) => function.strict && any_is_null(),
        Op::Compare(Comparison::Same) => false,
        Op::Compare(_) | Op::Key | Op::Not => any_is_null(),
        Op::In => is_null_with(&expr.args[0], columns),
        _ => false,
    }
}

fn join(rel: Rel, above: Vec<Expr>) -> Rel {
    let (mut inputs, mut predicates) = (Vec::new(), Vec::new());
    flatten(rel, &mut inputs, &mut predicates);
    predicates.extend(above);
    imply_constants(&mut predicates);
    let lifted = inputs.iter_mut().flat_map(|input| lift_fallible(input, &predicates)).collect();
    for input in &mut inputs {
        let columns: HashSet<ColumnId> = input.columns().into_iter().collect();
        let is_own = |p: &mut Expr| p.reads_only(|id| columns.contains(&id)) && !p.is_volatile();
        let mut own: Vec<_> = predicates.extract_if(.., is_own).collect();
        own.extend(predicates.iter().filter_map(|predicate| implied_by_or(predicate, &columns)));
        push(input, own);
    }
    Rel::Join { inputs, predicates }.map(lifted)
}

/// Takes from the top of a join's input the columns that can fail and that the join does not need,
/// so that they are computed only for the rows that match.
fn lift_fallible(input: &mut Rel, predicates: &[Expr]) -> Vec<(ColumnId, Expr)> {
    let Rel::Map { computed, .. } = input else { return Vec::new() };
    let mut needed: HashSet<ColumnId> = predicates.iter().flat_map(Expr::columns).collect();
    let mut lifted = Vec::new();
    for at in (0..computed.len()).rev() {
        let (id, expr) = &computed[at];
        if expr.is_fallible() && !expr.is_volatile() && !needed.contains(id) {
            lifted.push(computed.remove(at));
        } else {
            needed.extend(expr.columns());
        }
    }
    lifted.reverse();
    lifted
}

fn flatten(rel: Rel, inputs: &mut Vec<Rel>, predicates: &mut Vec<Expr>) {
    match rel {
        Rel::Join { inputs: nested, predicates: own }
            if !own.iter().any(Expr::is_volatile) || inputs.is_empty() =>
        {
            nested.into_iter().for_each(|input| flatten(input, inputs, predicates));
            predicates.extend(own);
        }
        Rel::Filter { input, predicates: own } if !own.iter().any(Expr::is_volatile) => {
            flatten(*input, inputs, predicates);
            predicates.extend(own);
        }
        other => inputs.push(other),
    }
}

/// From `a = b` and `a = 5` follows `b = 5`, so that both sides are narrowed, or sought.
fn imply_constants(predicates: &mut Vec<Expr>) {
    let equality = |predicate: &Expr| match (&predicate.op, &predicate.args[..]) {
        (Op::Compare(Comparison::Eq), [left, right]) => Some([left.clone(), right.clone()]),
        _ => None,
    };
    let both_ways = |[left, right]: [Expr; 2]| [(left.clone(), right.clone()), (right, left)];
    let (mut known, links): (Vec<_>, Vec<_>) =
        (predicates.iter().filter_map(equality).flat_map(both_ways))
            .filter(|(column, other)| column.as_column().is_some() && !other.is_fallible())
            .partition(|(_, other)| other.is_constant());
    let mut next = 0;
    while let Some((column, constant)) = known.get(next).cloned() {
        next += 1;
        for (linked, _) in links.iter().filter(|(_, other)| other.same_as(&column)) {
            if !known.iter().any(|(other, _)| other.same_as(linked)) {
                known.push((linked.clone(), constant.clone()));
                predicates.push(Expr::compare(Comparison::Eq, linked.clone(), constant.clone()));
            }
        }
    }
}

/// What an `OR` over several inputs requires of one of them, if every arm requires something.
fn implied_by_or(predicate: &Expr, columns: &HashSet<ColumnId>) -> Option<Expr> {
    let is_own = |term: &&Expr| {
        term.reads_only(|id| columns.contains(&id)) && !term.is_fallible() && !term.is_volatile()
    };
    let required = |arm: &Expr| {
        let terms = if arm.op == Op::And { &arm.args[..] } else { std::slice::from_ref(arm) };
        let own: Vec<Expr> = terms.iter().filter(is_own).cloned().collect();
        (!own.is_empty()).then(|| Expr::and(own))
    };
    let arms = (predicate.op == Op::Or).then_some(&predicate.args)?;
    arms.iter().map(required).collect::<Option<_>>().map(Expr::or)
}
