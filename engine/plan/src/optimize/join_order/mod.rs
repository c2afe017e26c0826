//! Turns each join into a tree of joins of two inputs, with the least estimated work.
//!
//! Afterwards a join's predicates are all equalities of a left expression and a right one, and the
//! other predicates are filters, as early as they can be.

mod delta;
mod graph;
mod search;

use tidewell_data::Type;

use self::graph::{Among, Graph};
use self::search::Tree;
use super::estimate::Estimator;
use crate::{Columns, Expr, Op, Rel};

/// Given a pool of columns, it may make delta joins, outside loops.
pub(super) fn run(rel: &mut Rel, estimator: &Estimator, mut pool: Option<&mut Columns>) {
    let looping = if let Rel::Loop { bindings, .. } = rel { bindings.len() } else { 0 };
    for (at, child) in rel.children_mut().into_iter().enumerate() {
        run(child, estimator, pool.as_deref_mut().filter(|_| at >= looping));
    }
    let Rel::Join { inputs, predicates } = rel else { return };
    let mut graph = Graph::new(std::mem::take(inputs), std::mem::take(predicates), estimator);
    let mut placed = vec![false; graph.tests.len()];
    *rel = match search::best(&graph) {
        Some(tree) => pool
            .and_then(|pool| delta::plan(&mut graph, &tree, pool))
            .unwrap_or_else(|| build(tree, &mut graph, &mut placed).0),
        None => Rel::unit().filter(graph.conditions([&|_| false; 2], &mut placed).1),
    };
}

/// Also gives which inputs it has.
fn build(tree: Tree, graph: &mut Graph<'_>, placed: &mut [bool]) -> (Rel, Vec<bool>) {
    match tree {
        Tree::Input(input) => {
            let (_, filters) = graph.conditions([&|_| false, &|at| at == input], placed);
            let has = (0..graph.inputs.len()).map(|at| at == input).collect();
            (graph.inputs[input].rel.take().filter(filters), has)
        }
        Tree::Join(sides) => {
            let [(left, in_left), (right, in_right)] = sides.map(|side| build(side, graph, placed));
            let (keys, filters) = graph.conditions([&|at| in_left[at], &|at| in_right[at]], placed);
            let has = in_left.iter().zip(in_right).map(|(left, right)| left | right).collect();
            (left.join(right, keys).filter(filters), has)
        }
    }
}

impl Graph<'_> {
    /// The keys that join two sets of inputs, and the other tests that they can then take.
    fn conditions(&self, sides: [Among<'_>; 2], placed: &mut [bool]) -> (Vec<Expr>, Vec<Expr>) {
        let equality = |(class, members): (&graph::Class, [&graph::Member; 2])| {
            Expr::new(
                Op::Compare(class.comparison),
                members.map(|it| it.key.clone()).into(),
                Type::Bool,
            )
        };
        let (mut keys, mut filters) =
            (self.keys(sides).map(equality).collect::<Vec<_>>(), Vec::new());
        for (test, placed) in self.tests.iter().zip(placed) {
            if !*placed && test.inputs.iter().all(|&at| sides[0](at) || sides[1](at)) {
                *placed = true;
                let mut predicate = test.predicate.clone();
                match test.key_order(sides) {
                    Some(first) => {
                        predicate.args.swap(first, 0);
                        keys.push(predicate);
                    }
                    None => filters.push(predicate),
                }
            }
        }
        (keys, filters)
    }
}
