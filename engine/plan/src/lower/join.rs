//! Plans a join of two inputs: which side is kept in a table, and which is sought in an arrangement.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Lowering, stage};
use crate::physical::{self, Node, Operator, Shared, Stage};
use crate::{Arrangement, ColumnId, Comparison, Expr, Mode, Op, Passage, Rel};

/// An equality of an expression of each side.
struct Key {
    sides: [Expr; 2],
    strict: bool,
}

impl Lowering<'_> {
    pub(super) fn join(
        &mut self,
        inputs: Vec<Rel>,
        predicates: Vec<Expr>,
        wanted: Vec<ColumnId>,
    ) -> Node {
        let mut sides: [Rel; 2] = inputs.try_into().expect("joins have been ordered");
        let key = |predicate: Expr| Key {
            strict: predicate.op == Op::Compare(Comparison::Eq),
            sides: predicate.args.try_into().expect("a key is an equality"),
        };
        let mut keys: Vec<Key> = predicates.into_iter().map(key).collect();
        let mut passage = None;
        if let Rel::Passing { input, passage: own } = &mut sides[0] {
            (passage, sides[0]) = (Some(*own), input.take());
        }
        if passage.is_none() && self.should_swap(&sides, &keys) {
            swap(&mut sides, &mut keys);
        }
        let mut shared = [None, None];
        let sought = match passage {
            Some(_) => self.arrangements(&sides[1], &keys, 1).into_iter().next(),
            None => self.worthwhile_arrangement(&sides, &keys, 1),
        };
        if let Some((arrangement, order)) = sought {
            let mut unordered: Vec<_> = keys.into_iter().map(Some).collect();
            keys = order.into_iter().filter_map(|at| unordered[at].take()).collect();
            shared[1] = Some(arrangement);
            if self.mode == Mode::Maintained && passage.is_none() {
                let in_order = |(_, order): &(_, Vec<usize>)| order.is_sorted();
                shared[0] = self
                    .arrangements(&sides[0], &keys, 0)
                    .into_iter()
                    .find(in_order)
                    .map(|(of, _)| of);
            }
        }
        if passage == Some(Passage::Before) {
            swap(&mut sides, &mut keys);
            shared.reverse();
        }

        let [left, right] = sides;
        let (left, left_shared) =
            self.side(left, keys.iter().map(|key| &key.sides[0]), &wanted, shared[0].take());
        let (right, right_shared) =
            self.side(right, keys.iter().map(|key| &key.sides[1]), &wanted, shared[1].take());
        let positions = stage::positions(&[&left.columns[..], &right.columns].concat());
        let plan = physical::Join {
            keys: keys.len(),
            strict: (0..keys.len()).filter(|&at| keys[at].strict).collect(),
            widths: [left.width(), right.width()],
            shared: [left_shared, right_shared],
            passage,
            output: wanted.iter().map(|id| positions[id]).collect(),
        };
        Node::new(Operator::Join(Box::new([left, right]), Arc::new(plan)), wanted)
    }

    /// The right side is the one that is sought, or else the one that is hashed first.
    fn should_swap(&self, sides: &[Rel; 2], keys: &[Key]) -> bool {
        let varies = |side: &Rel| side.locals_read().iter().any(|id| self.variables.contains(id));
        let merit = |at: usize| {
            let sought = self.worthwhile_arrangement(sides, keys, at).is_some();
            let rows = self.estimator.rows(&sides[at]);
            (sought, !varies(&sides[at]), if sought { rows } else { -rows })
        };
        merit(0) > merit(1)
    }

    fn worthwhile_arrangement(
        &self,
        sides: &[Rel; 2],
        keys: &[Key],
        at: usize,
    ) -> Option<(Arrangement, Vec<usize>)> {
        let found = self.arrangements(&sides[at], keys, at).into_iter().next()?;
        let rows = [at, 1 - at].map(|side| self.estimator.rows(&sides[side]));
        let seekers_share = !self.arrangements(&sides[1 - at], keys, 1 - at).is_empty();
        let is_possible = self.mode == Mode::Once || self.variables.is_empty();
        (is_possible && self.estimator.prefers_seeks(rows[0], rows[1], seekers_share))
            .then_some(found)
    }

    fn arrangements(&self, rel: &Rel, keys: &[Key], side: usize) -> Vec<(Arrangement, Vec<usize>)> {
        self.estimator
            .arrangements(rel, &keys.iter().map(|key| &key.sides[side]).collect::<Vec<_>>())
    }

    /// The side's keys, and then its other wanted columns.
    fn side<'e>(
        &mut self,
        rel: Rel,
        keys: impl Iterator<Item = &'e Expr>,
        wanted: &[ColumnId],
        arrangement: Option<Arrangement>,
    ) -> (Node, Option<Shared>) {
        let mut exprs: Vec<Expr> = keys.cloned().collect();
        let mut missing: HashSet<ColumnId> = rel.columns().into_iter().collect();
        missing.retain(|&id| !exprs.iter().any(|key| key.as_column() == Some(id)));
        exprs.extend(wanted.iter().filter(|id| missing.remove(id)).map(|&id| self.pool.expr(id)));
        let Some(arrangement) = arrangement else { return (self.select(rel, exprs), None) };
        let chain = self.chain(rel, exprs);
        let Rel::Get { columns, .. } = &chain.base else {
            unreachable!("only a stored relation is arranged")
        };
        let scan = self.scan(arrangement, columns, chain.wanted(), None);
        let node = chain.over(scan);
        let (scan, stage) = match &node.operator {
            Operator::Stage(scan, stage) => (&**scan, Arc::clone(stage)),
            _ => {
                (&node, Arc::new(Stage { steps: Vec::new(), output: (0..node.width()).collect() }))
            }
        };
        let Operator::Scan(scan) = &scan.operator else { unreachable!("the chain is over a scan") };
        let shared = Shared { scan: Arc::clone(scan), stage };
        (node, Some(shared))
    }
}

fn swap(sides: &mut [Rel; 2], keys: &mut [Key]) {
    sides.reverse();
    keys.iter_mut().for_each(|key| key.sides.reverse());
}
