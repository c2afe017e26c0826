//! Aggregates one input of a join before the join, so that a view keeps its groups and not its rows.
//!
//! The input is grouped by the columns that anything else reads, and the reduction above the join
//! combines the partial results. That is exact whatever the keys, since the join counts copies.

use foldhash::{HashMap, HashSet};
use tidewell_data::{Datum, Type};

use super::estimate::Estimator;
use super::shape::{Shape, absorb};
use crate::AggregateKind::{Count, Max, Min, SumInt, SumNumeric, SumWideInt};
use crate::{Aggregate, ColumnId, Columns, Comparison, Expr, Op, Output, Rel};

/// Each change to a group goes through the join twice, so an average group must have this many rows.
const LEAST_GROUP_ROWS: f64 = 8.0;
const LEAST_ROWS: f64 = 1000.0;

pub(super) fn run(rel: &mut Rel, estimator: &Estimator, pool: &mut Columns) {
    rel.children_outside_loops_mut().into_iter().for_each(|child| run(child, estimator, pool));
    let Rel::Reduce { input, keys, aggregates } = rel else { return };
    if aggregates.is_empty()
        && let Rel::Reduce { keys: below, .. } = base(input)
        && below.iter().all(|key| keys.contains(key))
    {
        return *rel = input.take();
    }
    let splits = |(_, of): &(ColumnId, Aggregate)| {
        matches!(of.kind, Count | SumInt | SumWideInt | SumNumeric | Min | Max) && !of.distinct
    };
    if !aggregates.iter().all(splits) {
        return;
    }
    let partials = aggregates.iter().map(|(id, of)| (pool.add_like(*id), of.clone())).collect();
    let request = Request { partials, needed: keys.iter().copied().collect() };
    let Some(partials) = (Pusher { estimator, pool }).push(input, request) else { return };
    let mut counts = Vec::new();
    for ((id, aggregate), partial) in aggregates.iter_mut().zip(partials) {
        let kind = match aggregate.kind {
            Count => {
                let (sum, zero) = (pool.add_like(*id), Expr::bigint(0));
                let count = Expr::new(Op::Coalesce, vec![pool.expr(sum), zero], Type::Int8);
                counts.push((std::mem::replace(id, sum), count));
                SumInt
            }
            SumWideInt => SumNumeric,
            same => same,
        };
        *aggregate = Aggregate::new(kind, pool.expr(partial));
    }
    *rel = rel.take().map(counts);
}

/// The aggregates to compute, and the other columns that are read above.
struct Request {
    partials: Vec<(ColumnId, Aggregate)>,
    needed: HashSet<ColumnId>,
}

struct Pusher<'a> {
    estimator: &'a Estimator,
    pool: &'a mut Columns,
}

impl Pusher<'_> {
    /// Gives the columns of the partial results, or changes nothing.
    fn push(&mut self, rel: &mut Rel, mut request: Request) -> Option<Vec<ColumnId>> {
        if rel.exprs().into_iter().any(Expr::is_volatile) {
            return None;
        }
        match rel {
            Rel::Map { input, computed } => {
                for (id, expr) in computed.iter().rev() {
                    if request.needed.contains(id) {
                        request.needed.extend(expr.columns());
                    }
                    request
                        .partials
                        .iter_mut()
                        .for_each(|(_, of)| of.argument.substitute(*id, expr));
                    request.partials.iter().all(|(_, of)| of.argument.size() < 100).then_some(())?;
                }
                self.push(input, request)
            }
            Rel::Filter { input, predicates } => {
                request.needed.extend(predicates.iter().flat_map(Expr::columns));
                self.push(input, request)
            }
            Rel::Union { inputs, columns } => self.push_into_first(inputs, columns, request),
            Rel::Join { inputs, predicates } => {
                request.needed.extend(predicates.iter().flat_map(Expr::columns));
                let ids = request.partials.iter().map(|(id, _)| *id).collect();
                let aliases = (0..inputs.len())
                    .find_map(|at| self.group(inputs, at, predicates, &request))?;
                *rel = rel.take().map(aliases);
                Some(ids)
            }
            _ => None,
        }
    }

    /// For a union whose second input only keeps groups alive, as [`Rel::reduce_each`] makes.
    fn push_into_first(
        &mut self,
        inputs: &mut [Output],
        columns: &mut Vec<ColumnId>,
        mut request: Request,
    ) -> Option<Vec<ColumnId>> {
        let [rows, Output { rel: padded, columns: padding }] = inputs else { return None };
        let position = |id| columns.iter().position(|&column| column == id);
        let mut nulls = Vec::new();
        padded.walk(&mut |rel| {
            if let Rel::Map { computed, .. } = rel {
                nulls.extend(
                    computed
                        .iter()
                        .filter(|it| it.1.as_literal() == Some(Datum::Null))
                        .map(|it| it.0),
                );
            }
        });
        for (_, aggregate) in &mut request.partials {
            let at = position(aggregate.argument.as_column()?)
                .filter(|&at| nulls.contains(&padding[at]))?;
            aggregate.argument.rename(|_| rows.columns[at]);
        }
        request.needed =
            request.needed.into_iter().filter_map(position).map(|at| rows.columns[at]).collect();
        let partials = self.push(&mut rows.rel, request)?;
        let first = columns.len();
        for partial in partials {
            let null = self.pool.add_like(partial);
            *padded = padded.take().map(vec![(null, Expr::null(self.pool.ty(partial).clone()))]);
            rows.columns.push(partial);
            padding.push(null);
            columns.push(self.pool.add_like(partial));
        }
        Some(columns[first..].to_vec())
    }

    /// Groups one input of a join if that is possible and pays. Gives the columns to add above it.
    fn group(
        &mut self,
        inputs: &mut Vec<Rel>,
        at: usize,
        predicates: &mut [Expr],
        request: &Request,
    ) -> Option<Vec<(ColumnId, Expr)>> {
        let own = inputs[at].columns();
        // An argument is now computed for the rows that match nothing, too.
        let is_own = |it: &Expr| {
            it.reads_only(|id| own.contains(&id)) && !it.is_fallible() && !it.is_volatile()
        };
        let keys: Vec<_> = own.iter().copied().filter(|id| request.needed.contains(id)).collect();
        if !request.partials.iter().all(|(_, of)| is_own(&of.argument))
            || !keys.iter().all(|&id| self.pool.ty(id).is_own_key())
        {
            return None;
        }
        if let Some(twin) = twin(inputs, at, &keys, predicates) {
            let gone = std::mem::replace(&mut inputs[at], Rel::unit());
            let Rel::Reduce { input, aggregates, .. } = base_mut(&mut inputs[twin]) else {
                return None;
            };
            let ids = absorb(input, &gone, self.pool);
            let renamed = |id| ids.get(&id).copied().unwrap_or(id);
            let mut aliases: Vec<_> =
                keys.iter().map(|&id| (id, self.pool.expr(renamed(id)))).collect();
            for (id, mut aggregate) in request.partials.iter().cloned() {
                aggregate.argument.rename(renamed);
                match aggregates.iter().find(|(_, known)| *known == aggregate) {
                    Some((known, _)) => aliases.push((id, self.pool.expr(*known))),
                    None => aggregates.push((id, aggregate)),
                }
            }
            predicates.iter_mut().for_each(|predicate| predicate.rename(renamed));
            inputs.remove(at);
            return Some(aliases);
        }
        let rows = self.estimator.rows(&inputs[at]);
        let is_arranged = |&key: &ColumnId| {
            !self.estimator.arrangements(&inputs[at], &[&self.pool.expr(key)]).is_empty()
        };
        let pays = rows >= LEAST_ROWS
            && self.estimator.groups(rows, &keys)? * LEAST_GROUP_ROWS <= rows
            && !keys.iter().any(is_arranged);
        pays.then(|| {
            inputs[at] = inputs[at].take().reduce(&keys, request.partials.clone());
            Vec::new()
        })
    }
}

/// Another input that groups the same rows by the same keys, and is joined to this one on them all.
/// Each of its groups would match just itself.
fn twin(inputs: &[Rel], at: usize, keys: &[ColumnId], predicates: &[Expr]) -> Option<usize> {
    let is_twin = |other: &Rel| {
        let Rel::Reduce { input, keys: theirs, .. } = base(other) else { return None };
        let (own, other) = (Shape::of(&inputs[at])?, Shape::of(input)?);
        let theirs: HashMap<_, _> = theirs.iter().map(|&id| (other.ids[&id], id)).collect();
        let is_joined = |&key: &ColumnId| {
            theirs.get(&own.ids[&key]).is_some_and(|it| equals(key, predicates).contains(it))
        };
        Some(own.rel == other.rel && keys.len() == theirs.len() && keys.iter().all(is_joined))
    };
    (0..inputs.len()).find(|&other| other != at && is_twin(&inputs[other]) == Some(true))
}

/// The columns that the predicates set equal to one.
fn equals(column: ColumnId, predicates: &[Expr]) -> Vec<ColumnId> {
    let equalities = predicates.iter().filter(|it| it.op == Op::Compare(Comparison::Eq));
    let links: Vec<_> = equalities
        .filter_map(|it| Some([it.args[0].as_column()?, it.args[1].as_column()?]))
        .collect();
    let mut found = vec![column];
    while let Some(link) = links.iter().find(|[a, b]| found.contains(a) != found.contains(b)) {
        found.extend(link);
    }
    found
}

/// What is under the filters and maps on top.
fn base(rel: &Rel) -> &Rel {
    if let Rel::Filter { input, .. } | Rel::Map { input, .. } = rel { base(input) } else { rel }
}

fn base_mut(rel: &mut Rel) -> &mut Rel {
    if let Rel::Filter { input, .. } | Rel::Map { input, .. } = rel { base_mut(input) } else { rel }
}
