//! Ends a growing plan in a state-merge, if nothing there keeps its cumulative value.
//!
//! The merge groups by a unique key, so it changes no row of the result.

use std::sync::Arc;

use tidewell_data::Type;
use tidewell_data::sort::{Direction, SortKey};

use super::place::Bindings;
use crate::physical::{Accumulate, Aggregation, FirstBy, Node, Operator, Reduce, Stage, Step};
use crate::{ColumnId, Columns, Expr, Lattice, Role};

/// Returns the root as it was, if it changes it.
pub(super) fn run(root: &mut Node, names: &mut Columns) -> Option<Node> {
    if root.fact.tainted || Bindings::of(root).sealable(under_tail(root)) {
        return None;
    }
    let before = root.clone();
    let node = last_on_path(root);
    let input = std::mem::replace(node, Node::new(Operator::Union(Vec::new()), Vec::new()));
    *node = merged(input, names);
    Some(before)
}

fn under_tail(node: &Node) -> &Node {
    match &node.operator {
        Operator::Stage(input, _) | Operator::Let { body: input, .. } => under_tail(input),
        Operator::Loop(of) => under_tail(&of.body),
        _ => node,
    }
}

fn last_on_path(node: &mut Node) -> &mut Node {
    if !node.fact.in_tail {
        return node;
    }
    match &mut node.operator {
        Operator::Stage(input, _) | Operator::Let { body: input, .. } => last_on_path(input),
        Operator::Loop(of) => last_on_path(&mut Arc::make_mut(of).body),
        _ => unreachable!("a tail has only stages, and what names their inputs"),
    }
}

fn merged(input: Node, names: &mut Columns) -> Node {
    let (columns, width) = (input.columns.clone(), input.width());
    let roles: Vec<Role> = (0..width).map(|at| input.fact.role(at)).collect();
    let types: Vec<Type> = columns.iter().map(|&id| names.ty(id).clone()).collect();

    // The canonical key of each column, among the input's columns and the computed ones.
    let (mut steps, mut ids) = (Vec::new(), columns.clone());
    let mut canonical: Vec<usize> = (0..width).collect();
    for at in 0..width {
        let is_set = matches!(roles[at], Role::Grows(Lattice::SetUnion | Lattice::SetIntersect));
        if roles[at] != Role::Fixed && !is_set && !types[at].is_own_key() {
            steps.push(Step::Compute(Expr::column(ColumnId(at), types[at].clone()).key()));
            canonical[at] = ids.len();
            ids.push(names.add("", Type::Unknown));
        }
    }
    let is_key = |at: &usize| !matches!(roles[*at], Role::Grows(_));
    let keys: Vec<usize> = (0..width).filter(is_key).map(|at| canonical[at]).collect();
    let merging: Vec<usize> = (0..width).filter(|&at| roles[at] != Role::Fixed).collect();
    let others = (0..ids.len()).filter(|at| !keys.contains(at));
    let output: Vec<usize> = keys.iter().copied().chain(others).collect();

    let place = |at: usize| position(&output, at);
    let aggregation = |&at: &usize| {
        let first = |column, descending| {
            let direction = Direction { descending, nulls_first: false };
            (Accumulate::First(SortKey { column: place(column), direction }), at)
        };
        let first_by = |rank: usize, greatest| {
            let by = FirstBy { greatest, payload_key: place(canonical[at]), payload: place(at) };
            (Accumulate::FirstBy(by), canonical[rank])
        };
        let element = || types[at].element().unwrap_or(&types[at]).clone();
        let (function, value) = match roles[at] {
            Role::Fixed | Role::Spelling => first(at, false),
            Role::Grows(Lattice::Min) => first(canonical[at], false),
            Role::Grows(Lattice::Max) => first(canonical[at], true),
            Role::Grows(Lattice::MinBy(rank)) => first_by(rank, false),
            Role::Grows(Lattice::MaxBy(rank)) => first_by(rank, true),
            Role::Grows(Lattice::BitOr) => (Accumulate::BitOr, at),
            Role::Grows(Lattice::BitAnd) => (Accumulate::BitAnd, at),
            Role::Grows(Lattice::SetUnion) => (Accumulate::SetUnion(element()), at),
            Role::Grows(Lattice::SetIntersect) => (Accumulate::SetIntersect(element()), at),
        };
        Aggregation { function, value: place(value), distinct: None }
    };
    let reduce = Reduce { keys: keys.len(), aggregates: merging.iter().map(aggregation).collect() };

    let named = |positions: &[usize]| positions.iter().map(|&at| ids[at]).collect();
    let (arranged, reduced) = (named(&output), [keys, merging].concat());
    let stage = Operator::Stage(Box::new(input), Arc::new(Stage { steps, output }));
    let reduce = Operator::Reduce(Box::new(Node::new(stage, arranged)), Arc::new(reduce));
    let restore =
        Stage { steps: Vec::new(), output: (0..width).map(|at| position(&reduced, at)).collect() };
    Node::new(
        Operator::Stage(Box::new(Node::new(reduce, named(&reduced))), Arc::new(restore)),
        columns,
    )
}

fn position(columns: &[usize], column: usize) -> usize {
    columns.iter().position(|&other| other == column).expect("every column is kept")
}
