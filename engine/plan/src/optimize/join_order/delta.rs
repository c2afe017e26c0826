//! Joins with no intermediate results: each input's changes take a *path* of their own through the others.
//!
//! The inputs are ranked. A change meets those of lower rank as they are after its commit, and the
//! others as they were before, so each combination is made once. Where two inputs each extend a row
//! and must agree, as in a triangle, the one with fewer rows for it goes first and the other checks.
//! That keeps a triangle's work within the worst-case size of its result, whatever the skew.

use tidewell_data::Type;

use super::graph::{Among, Graph};
use super::search::{Tree, greedy};
use crate::{
    Aggregate, AggregateKind, Binding, ColumnId, Columns, Comparison, Expr, Output, Passage, Rel,
    Source,
};

const MOST_INPUTS: usize = 6;

/// For a pattern in a graph, paths may keep this many times what a tree would at present.
const PATTERN_MARGIN: f64 = 3.0;

/// A path passes through one input, or through two in the better order.
#[derive(Clone, Copy)]
enum Step {
    One(usize),
    Either([usize; 2]),
}

/// `None` unless the paths would keep much less than `tree`.
pub(super) fn plan(graph: &mut Graph<'_>, tree: &Tree, pool: &mut Columns) -> Option<Rel> {
    // A row's errors could not be taken back, since another path may bring its retraction.
    if !(3..=MOST_INPUTS).contains(&graph.inputs.len())
        || graph.exprs().any(|it| it.is_fallible() || it.is_volatile())
    {
        return None;
    }
    // Only the last path sees the rows that are there at the start, so it starts from the fewest.
    let mut ranked: Vec<usize> = (0..graph.inputs.len()).collect();
    ranked.sort_by(|&a, &b| graph.inputs[b].rows.total_cmp(&graph.inputs[a].rows));
    let paths: Vec<Vec<Step>> =
        ranked.iter().map(|&first| steps(graph, first)).collect::<Option<_>>()?;
    if !pays(graph, tree, &ranked, &paths) {
        return None;
    }
    let mut bindings = Vec::new();
    for input in graph.inputs.iter_mut().filter(|input| source(&input.rel).is_none()) {
        let (id, columns) = (pool.add_numbered_local("input"), input.rel.columns());
        let rel = std::mem::replace(&mut input.rel, Rel::read(id, &columns));
        bindings.push(Binding { id, value: copy(rel, &columns, pool) });
    }
    let columns: Vec<_> = graph.inputs.iter().flat_map(|input| input.rel.columns()).collect();
    let mut inputs = Vec::new();
    for (rank, steps) in paths.into_iter().enumerate() {
        let (joined, placed) = (vec![ranked[rank]], vec![false; graph.tests.len()]);
        let mut path = Path { graph, later: &ranked[rank + 1..], joined, placed };
        let (_, filters) =
            graph.conditions([&|_| false, &|at| at == ranked[rank]], &mut path.placed);
        let start = graph.inputs[ranked[rank]].rel.clone().filter(filters);
        let rel = steps.into_iter().fold(start, |rel, step| match step {
            Step::One(next) => path.through(rel, next),
            Step::Either(pair) => path.through_either(rel, pair, pool),
        });
        inputs.push(copy(rel, &columns, pool));
    }
    Some(Rel::Union { inputs, columns }.under(bindings))
}

/// `None` if some input has no key to the others.
fn steps(graph: &Graph<'_>, first: usize) -> Option<Vec<Step>> {
    let (mut rest, mut joined, mut steps) =
        (greedy(graph, first).split_off(1), vec![first], Vec::new());
    while !rest.is_empty() {
        let (next, among) = (rest.remove(0), |at| joined.contains(&at));
        let extends = |input: usize| graph.keys([&among, &|at| at == input]).next().is_some();
        let meets_anew = |other: usize| {
            let mut links =
                graph.keys([&|at| at == next, &|at| at == other]).collect::<Vec<_>>().into_iter();
            links.any(|(class, _)| class.member(&among).is_none())
        };
        extends(next).then_some(())?;
        match rest.iter().position(|&other| extends(other) && meets_anew(other)) {
            Some(at) if graph.fan_out(next, &among) > 1.0 => {
                let pair = [next, rest.remove(at)];
                steps.push(Step::Either(pair));
                joined.extend(pair);
            }
            _ => {
                steps.push(Step::One(next));
                joined.push(next);
            }
        }
    }
    Some(steps)
}

fn pays(graph: &Graph<'_>, tree: &Tree, ranked: &[usize], paths: &[Vec<Step>]) -> bool {
    let mut kept = 0.0;
    for (&first, steps) in ranked.iter().zip(paths) {
        let mut joined = vec![first];
        for step in steps {
            let orders = match *step {
                Step::One(next) => vec![vec![next]],
                Step::Either([a, b]) => vec![vec![a, b], vec![b, a]],
            };
            for order in &orders {
                for (done, &next) in order.iter().enumerate() {
                    let among = |at| joined.contains(&at) || order[..done].contains(&at);
                    kept +=
                        if graph.is_arranged(next, &among) { 0.0 } else { graph.inputs[next].rows };
                }
            }
            joined.extend(&orders[0]);
        }
    }
    // A cycle within one relation is a pattern in a graph, where one busy node can change everything.
    let has_cycle = paths.iter().flatten().any(|step| matches!(step, Step::Either(_)));
    let first = source(&graph.inputs[0].rel);
    let is_pattern =
        has_cycle && first.is_some() && graph.inputs.iter().all(|it| source(&it.rel) == first);
    if kept > 0.0 && !graph.estimator.has_samples() {
        return is_pattern;
    }
    kept < intermediate_rows(graph, tree, true) * if is_pattern { PATTERN_MARGIN } else { 1.0 }
}

fn intermediate_rows(graph: &Graph<'_>, tree: &Tree, is_root: bool) -> f64 {
    let Tree::Join(sides) = tree else { return 0.0 };
    let inputs = if is_root { Vec::new() } else { tree.inputs() };
    let fan_outs = (0..inputs.len())
        .map(|done| graph.fan_out(inputs[done], &|at| inputs[..done].contains(&at)));
    let own = fan_outs.reduce(|rows, fan_out| rows * fan_out).unwrap_or(0.0);
    own + sides.iter().map(|side| intermediate_rows(graph, side, false)).sum::<f64>()
}

struct Path<'a> {
    graph: &'a Graph<'a>,
    /// The inputs of higher rank.
    later: &'a [usize],
    joined: Vec<usize>,
    placed: Vec<bool>,
}

impl Path<'_> {
    fn through(&mut self, rel: Rel, next: usize) -> Rel {
        let sides: [Among<'_>; 2] = [&|at| self.joined.contains(&at), &|at| at == next];
        let (keys, filters) = self.graph.conditions(sides, &mut self.placed);
        self.joined.push(next);
        self.passing(rel, next).join(self.graph.inputs[next].rel.clone(), keys).filter(filters)
    }

    fn through_either(&mut self, mut rel: Rel, pair: [usize; 2], pool: &mut Columns) -> Rel {
        let mut columns = rel.columns();
        let degrees = pair.map(|next| {
            let degree = pool.add("degree", Type::Int8);
            rel = self.count(rel.take(), next, degree, pool);
            degree
        });
        let (id, shared) = (pool.add_numbered_local("counted"), [&columns[..], &degrees].concat());
        let binding = Binding { id, value: copy(rel, &shared, pool) };
        columns.extend(pair.iter().flat_map(|&at| self.graph.inputs[at].rel.columns()));
        let before = (self.joined.clone(), self.placed.clone());
        let branch = |(first, comparison): (usize, Comparison)| {
            (self.joined, self.placed) = before.clone();
            let goes_first =
                Expr::compare(comparison, pool.expr(degrees[0]), pool.expr(degrees[1]));
            let rel = self.through(Rel::read(id, &shared).filter(vec![goes_first]), pair[first]);
            copy(self.through(rel, pair[1 - first]), &columns, pool)
        };
        let inputs = [(0, Comparison::Le), (1, Comparison::Gt)].map(branch).into();
        Rel::Union { inputs, columns }.under(vec![binding])
    }

    /// Adds to each row the number of its matches in `next`, and drops those with none.
    fn count(&self, rel: Rel, next: usize, degree: ColumnId, pool: &mut Columns) -> Rel {
        let sides: [Among<'_>; 2] = [&|at| self.joined.contains(&at), &|at| at == next];
        let links: Vec<_> = self.graph.keys(sides).collect();
        let keys = links.iter().map(|(_, members)| members[1].key.clone()).collect();
        let keyed = self.graph.inputs[next].rel.clone().select(keys, pool);
        let keyed = copy(keyed.rel, &keyed.columns, pool);
        let on = links.iter().zip(&keyed.columns).map(|((class, members), &id)| {
            let key = Expr::column(id, members[1].key.ty.clone());
            Expr::new(
                crate::Op::Compare(class.comparison),
                vec![members[0].key.clone(), key],
                Type::Bool,
            )
        });
        let count = Aggregate::new(AggregateKind::Count, Expr::boolean(true));
        let on = on.collect();
        self.passing(rel, next).join(keyed.rel.reduce(&keyed.columns, vec![(degree, count)]), on)
    }

    fn passing(&self, rel: Rel, next: usize) -> Rel {
        let passage = match self.later {
            [] => Passage::Always,
            later if later.contains(&next) => Passage::Before,
            _ => Passage::After,
        };
        Rel::Passing { input: Box::new(rel), passage }
    }
}

/// The relation under new ids.
fn copy(rel: Rel, columns: &[ColumnId], pool: &mut Columns) -> Output {
    let mut output = Output { rel, columns: columns.to_vec() };
    pool.refresh(&mut output);
    output
}

/// What it reads, if it is only row-by-row work that can be done again.
fn source(rel: &Rel) -> Option<Source> {
    match rel {
        Rel::Get { source, .. } => Some(*source),
        Rel::Filter { input, .. } | Rel::Map { input, .. } if !rel.is_volatile() => source(input),
        _ => None,
    }
}
