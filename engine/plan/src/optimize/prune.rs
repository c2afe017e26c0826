//! Removes the columns that nothing reads, and the work of computing them.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{ColumnId, Expr, LocalId, Output, Query, Rel, Source};

/// Returns the columns that some outer join, or something above it, reads.
pub(super) fn run(query: &mut Query) -> HashSet<ColumnId> {
    let order = query.order.iter().map(|key| key.column);
    let needed = query.output.columns.iter().copied().chain(order).collect();
    let mut pruner = Pruner::default();
    pruner.prune(&mut query.output.rel, needed);
    pruner.joined
}

#[derive(Default)]
struct Pruner {
    /// The positions of each binding that its readers want.
    demand: HashMap<LocalId, BTreeSet<usize>>,
    joined: HashSet<ColumnId>,
}

impl Pruner {
    fn output(&mut self, output: &mut Output) {
        self.prune(&mut output.rel, output.columns.iter().copied().collect());
    }

    fn prune(&mut self, rel: &mut Rel, mut needed: HashSet<ColumnId>) {
        match rel {
            Rel::Values { columns, rows } => {
                let keep: Vec<bool> = columns.iter().map(|id| needed.contains(id)).collect();
                if keep.contains(&false) {
                    retain(columns, &keep);
                    rows.iter_mut().for_each(|row| retain(row, &keep));
                }
            }
            Rel::Get { source, columns } => {
                columns.retain(|(_, id)| needed.contains(id));
                if let Source::Local(id) = source {
                    self.demand.entry(*id).or_default().extend(columns.iter().map(|&(at, _)| at));
                }
            }
            Rel::Let { binding, body } => {
                self.prune(body, needed);
                let kept: Vec<usize> =
                    self.demand.remove(&binding.id).into_iter().flatten().collect();
                binding.value.columns = kept.iter().map(|&at| binding.value.columns[at]).collect();
                body.rewrite(&mut |rel| {
                    if let Rel::Get { source: Source::Local(id), columns } = rel
                        && *id == binding.id
                    {
                        columns
                            .iter_mut()
                            .for_each(|(at, _)| *at = kept.partition_point(|k| k < at));
                    }
                });
                return self.output(&mut binding.value);
            }
            // Every column of a binding can decide when the loop ends.
            Rel::Loop { bindings, body, .. } => {
                self.prune(body, needed);
                return bindings.iter_mut().for_each(|binding| self.output(&mut binding.value));
            }
            Rel::Fixpoint { inputs, .. } => {
                return inputs.iter_mut().for_each(|input| self.output(input));
            }
            Rel::Union { inputs, columns } => {
                let keep: Vec<bool> = columns.iter().map(|id| needed.contains(id)).collect();
                retain(columns, &keep);
                for input in inputs {
                    retain(&mut input.columns, &keep);
                    self.output(input);
                }
                return;
            }
            Rel::Map { input, computed } => {
                for (id, expr) in computed.iter().rev() {
                    if needed.contains(id) {
                        needed.extend(expr.columns());
                    }
                }
                computed.retain(|(id, _)| needed.contains(id));
                if computed.is_empty() {
                    *rel = input.take();
                    return self.prune(rel, needed);
                }
            }
            Rel::Reduce { keys, aggregates, .. } => {
                aggregates.retain(|(id, _)| needed.contains(id));
                needed = keys.iter().copied().collect();
            }
            Rel::TopK { top, .. } => {
                let order = top.order.iter().map(|key| &key.column);
                needed.extend(top.group.iter().chain(order).chain(&top.tiebreak));
            }
            Rel::Stagger { keys, value, .. } => needed.extend(keys.iter().chain([&*value])),
            Rel::Filter { .. } | Rel::Repeat { .. } | Rel::FlatMap { .. } | Rel::Join { .. } => {}
            Rel::OuterJoin { .. } | Rel::Apply { .. } | Rel::Passing { .. } => {}
            Rel::Window { input, window } => {
                window.calls.retain(|(id, _)| needed.contains(id));
                if window.calls.is_empty() {
                    *rel = input.take();
                    return self.prune(rel, needed);
                }
                let order = window.order.iter().chain(&window.tiebreak).map(|key| &key.column);
                needed.extend(window.partition.iter().chain(order));
            }
        }
        let mut children = rel.children().len();
        if children > 0 {
            needed.extend(rel.exprs().into_iter().flat_map(Expr::columns));
        }
        if let Rel::OuterJoin { .. } = rel {
            self.joined.extend(&needed);
        }
        for child in rel.children_mut() {
            children -= 1;
            self.prune(
                child,
                if children == 0 { std::mem::take(&mut needed) } else { needed.clone() },
            );
        }
    }
}

fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}
