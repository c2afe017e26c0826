//! Turns each join into a chain of joins of two inputs, greedily keeping the result small.
//!
//! Afterwards a join's predicates are all equalities of a left expression and a right one, and the
//! other predicates are filters, as early as they can be. It takes time quadratic in the inputs.

use std::collections::HashMap;

use super::estimate::Estimator;
use crate::{ColumnId, Comparison, Expr, Op, Rel};

pub(super) fn run(rel: &mut Rel, estimator: &Estimator) {
    rel.rewrite(&mut |rel| {
        if let Rel::Join { inputs, predicates } = rel {
            *rel = order(std::mem::take(inputs), std::mem::take(predicates), estimator);
        }
    });
}

struct Predicate {
    expr: Expr,
    /// The inputs that it reads.
    inputs: Vec<usize>,
    /// For an equality, the inputs that each operand reads.
    operands: Option<[Vec<usize>; 2]>,
}

impl Predicate {
    /// If it can be a key for joining `next` to the inputs so far: which operand is `next`'s.
    fn key_side(&self, next: usize, joined: &[bool]) -> Option<usize> {
        let operands = self.operands.as_ref()?;
        let is_joined =
            |inputs: &[usize]| !inputs.is_empty() && inputs.iter().all(|&at| joined[at]);
        (0..2).find(|&side| operands[side] == [next] && is_joined(&operands[1 - side]))
    }
}

fn order(inputs: Vec<Rel>, predicates: Vec<Expr>, estimator: &Estimator) -> Rel {
    let owners: HashMap<ColumnId, usize> = (inputs.iter().enumerate())
        .flat_map(|(at, input)| input.columns().into_iter().map(move |id| (id, at)))
        .collect();
    let inputs_of = |expr: &Expr| {
        let mut read: Vec<usize> =
            expr.columns().iter().filter_map(|id| owners.get(id).copied()).collect();
        read.sort_unstable();
        read.dedup();
        read
    };
    let describe = |expr: Expr| {
        let is_equality = matches!(expr.op, Op::Compare(Comparison::Eq | Comparison::Same));
        let operands = (is_equality && !expr.is_volatile())
            .then(|| [0, 1].map(|at| inputs_of(&expr.args[at])));
        let read = if expr.is_volatile() { (0..inputs.len()).collect() } else { inputs_of(&expr) };
        Predicate { inputs: read, operands, expr }
    };
    let mut predicates: Vec<Predicate> = predicates.into_iter().map(describe).collect();
    let sequence = Search::new(&inputs, &predicates, estimator).sequence();

    let mut inputs: Vec<Option<Rel>> = inputs.into_iter().map(Some).collect();
    let mut joined = vec![false; inputs.len()];
    let mut result: Option<Rel> = None;
    for next in sequence {
        let Some(input) = inputs[next].take() else { continue };
        let (mut keys, mut filters) = (Vec::new(), Vec::new());
        let is_ready = |p: &mut Predicate| p.inputs.iter().all(|&at| at == next || joined[at]);
        for mut predicate in predicates.extract_if(.., is_ready) {
            match predicate.key_side(next, &joined) {
                Some(side) => {
                    predicate.expr.args.swap(side, 1);
                    keys.push(predicate.expr);
                }
                None => filters.push(predicate.expr),
            }
        }
        joined[next] = true;
        result = Some(
            result
                .into_iter()
                .fold(input, |input, left| left.join(input, std::mem::take(&mut keys)))
                .filter(filters),
        );
    }
    result.unwrap_or_else(Rel::unit)
}

struct Search<'a> {
    inputs: &'a [Rel],
    /// For each input, those that read it.
    predicates: Vec<Vec<&'a Predicate>>,
    estimator: &'a Estimator,
    rows: Vec<f64>,
    unfiltered: Vec<f64>,
    joined: Vec<bool>,
}

impl<'a> Search<'a> {
    fn new(inputs: &'a [Rel], all: &'a [Predicate], estimator: &'a Estimator) -> Self {
        let mut predicates = vec![Vec::new(); inputs.len()];
        for predicate in all {
            predicate.inputs.iter().for_each(|&at| predicates[at].push(predicate));
        }
        let rows = inputs.iter().map(|input| estimator.rows(input)).collect();
        let unfiltered = inputs.iter().map(|input| estimator.unfiltered_rows(input)).collect();
        Self { inputs, predicates, estimator, rows, unfiltered, joined: vec![false; inputs.len()] }
    }

    /// Starts from the smallest input, and makes a cross product only when no key connects.
    fn sequence(mut self) -> Vec<usize> {
        let mut sequence = Vec::new();
        loop {
            tidewell_data::interrupt::poll();
            let candidates = (0..self.inputs.len()).filter(|&at| !self.joined[at]);
            let costs = candidates.map(|at| match self.fan_out(at) {
                Some(fan_out) => (false, fan_out, at),
                None => (true, self.rows[at], at),
            });
            let Some((.., next)) = costs.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
            else {
                return sequence;
            };
            self.joined[next] = true;
            sequence.push(next);
        }
    }

    /// How many rows of `next` each row so far would match, if a key connects them.
    fn fan_out(&self, next: usize) -> Option<f64> {
        let (mut own, mut theirs, mut partners) = (Vec::new(), Vec::new(), Vec::new());
        for predicate in &self.predicates[next] {
            if let Some(side) = predicate.key_side(next, &self.joined) {
                own.extend(predicate.expr.args[side].as_column());
                theirs.extend(predicate.expr.args[1 - side].as_column());
                partners.extend(predicate.inputs.iter().filter(|&&at| at != next));
            }
        }
        // A unique key has as many values as rows. Of any other key, little is known.
        let values = |at: usize, key: &[ColumnId]| match self.unfiltered[at] {
            rows if self.estimator.is_unique(&self.inputs[at], key) => rows,
            rows => rows.sqrt(),
        };
        let most = partners.into_iter().map(|at| values(at, &theirs)).reduce(f64::max)?;
        Some(self.rows[next] / most.max(values(next, &own)))
    }
}
