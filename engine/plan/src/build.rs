//! Constructors for plans, and the SQL operators that are compositions of simpler ones.

use tidewell_data::Type;

use crate::{Aggregate, AggregateKind, Binding, ColumnId, Columns, Comparison, Expr, Output, Rel};

/// The names of the aggregates by which set operations count rows.
pub(crate) const RIGHT_TALLY: &str = "in_right";
pub(crate) const NET_COPIES: &str = "net_copies";

impl Rel {
    /// One row with no columns.
    pub fn unit() -> Self {
        Self::Values { columns: Vec::new(), rows: vec![Vec::new()] }
    }

    pub fn empty(columns: Vec<ColumnId>) -> Self {
        Self::Values { columns, rows: Vec::new() }
    }

    pub fn filter(self, predicates: Vec<Expr>) -> Self {
        if predicates.is_empty() {
            self
        } else {
            Self::Filter { input: Box::new(self), predicates }
        }
    }

    pub fn map(self, computed: Vec<(ColumnId, Expr)>) -> Self {
        if computed.is_empty() { self } else { Self::Map { input: Box::new(self), computed } }
    }

    pub fn join(self, other: Self, predicates: Vec<Expr>) -> Self {
        Self::Join { inputs: vec![self, other], predicates }
    }

    /// Makes it the body of the bindings, each of which may read those before it.
    pub fn under(self, bindings: Vec<Binding>) -> Self {
        let bind = |body, binding| Self::Let { binding: Box::new(binding), body: Box::new(body) };
        bindings.into_iter().rev().fold(self, bind)
    }

    pub fn distinct(self, columns: &[ColumnId]) -> Self {
        self.reduce(columns, Vec::new())
    }

    /// Groups by `keys`. An empty input has no groups, even with no keys.
    pub fn reduce(self, keys: &[ColumnId], aggregates: Vec<(ColumnId, Aggregate)>) -> Self {
        let mut unique = Vec::new();
        for key in keys {
            if !unique.contains(key) {
                unique.push(*key);
            }
        }
        Self::Reduce { input: Box::new(self), keys: unique, aggregates }
    }

    /// Aggregates without `GROUP BY`: exactly one row, also for an empty input. An added row of
    /// NULL arguments keeps the one group alive and counts for nothing.
    pub fn reduce_all(
        self,
        mut aggregates: Vec<(ColumnId, Aggregate)>,
        pool: &mut Columns,
    ) -> Self {
        self.reduce_each(Self::unit(), [&[], &[]], &mut aggregates, pool)
            .rel
            .reduce(&[], aggregates)
    }

    /// The input for aggregates that have a row for each of `groups`, even with no rows in it. `keys`
    /// are this relation's and those of `groups`; the result's columns stand for both.
    pub fn reduce_each(
        self,
        groups: Self,
        keys: [&[ColumnId]; 2],
        aggregates: &mut [(ColumnId, Aggregate)],
        pool: &mut Columns,
    ) -> Output {
        let mut arguments: Vec<&mut Expr> =
            aggregates.iter_mut().flat_map(|(_, a)| a.exprs_mut()).collect();
        let [mut values, mut nulls] =
            keys.map(|ids| ids.iter().map(|&id| pool.expr(id)).collect::<Vec<_>>());
        // Equal arguments share a column, so that they are still seen to be equal.
        let own = values.len();
        let mut position = |argument: &&mut Expr| {
            let is_same = |other: &Expr| other == &**argument && !other.is_volatile();
            values[own..].iter().position(is_same).unwrap_or_else(|| {
                values.push((**argument).clone());
                nulls.push(Expr::null(argument.ty.clone()));
                values.len() - own - 1
            })
        };
        let positions: Vec<usize> = arguments.iter().map(&mut position).collect();
        let branches = vec![self.select(values, pool), groups.select(nulls, pool)];
        let mut all = Output::union_all(branches, pool);
        let ids = all.columns.split_off(own);
        for (argument, at) in arguments.iter_mut().zip(positions) {
            **argument = Expr::column(ids[at], argument.ty.clone());
        }
        all
    }

    /// A column for each expression: the one of this relation that it names, if its type is
    /// unchanged, or a new one.
    pub fn select(self, exprs: Vec<Expr>, pool: &mut Columns) -> Output {
        let mut computed = Vec::new();
        let own: std::collections::HashSet<ColumnId> = self.columns().into_iter().collect();
        let mut column = |expr: Expr| match expr.as_column() {
            Some(id) if *pool.ty(id) == expr.ty && own.contains(&id) => id,
            named => {
                let name = named.map_or("", |id| pool.name(id)).to_owned();
                let id = pool.add(name, expr.ty.clone());
                computed.push((id, expr));
                id
            }
        };
        let columns = exprs.into_iter().map(&mut column).collect();
        Output { rel: self.map(computed), columns }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperation {
    Union,
    UnionAll,
    Except,
    ExceptAll,
    Intersect,
    IntersectAll,
}

impl Output {
    /// The inputs have the same types, column by column.
    pub fn union_all(inputs: Vec<Self>, pool: &mut Columns) -> Self {
        let columns: Vec<_> = inputs[0].columns.iter().map(|&id| pool.add_like(id)).collect();
        Self { rel: Rel::Union { inputs, columns: columns.clone() }, columns }
    }

    pub fn distinct(self) -> Self {
        Self { rel: self.rel.distinct(&self.columns), columns: self.columns }
    }

    pub fn set_operation(self, operation: SetOperation, right: Self, pool: &mut Columns) -> Self {
        use SetOperation::{Except, ExceptAll, Intersect, IntersectAll, Union, UnionAll};
        let positive = |count: &Expr| Expr::compare(Comparison::Gt, count.clone(), Expr::bigint(0));
        match operation {
            UnionAll => Self::union_all(vec![self, right], pool),
            Union => Self::union_all(vec![self, right], pool).distinct(),
            Except => self.tally(right, pool, |rel, left, right| {
                rel.filter(vec![positive(&left), positive(&right).negate()])
            }),
            Intersect => self.tally(right, pool, |rel, left, right| {
                rel.filter(vec![positive(&left), positive(&right)])
            }),
            IntersectAll => self.tally(right, pool, |rel, left, right| {
                let fewer = Expr::compare(Comparison::Lt, left.clone(), right.clone());
                Rel::Repeat { input: Box::new(rel), count: Expr::case(vec![(fewer, left)], right) }
            }),
            ExceptAll => {
                let mut all = self.tagged(right, [[Expr::bigint(1)], [Expr::bigint(-1)]], pool);
                let (net, sum) = all.aggregate_last(AggregateKind::SumInt, NET_COPIES, pool);
                let input = Box::new(all.rel.reduce(&all.columns, vec![(net, sum)]));
                Self { rel: Rel::Repeat { input, count: pool.expr(net) }, columns: all.columns }
            }
        }
    }

    /// Every copy of the rows that `other` lacks.
    pub(crate) fn without(self, other: Self, pool: &mut Columns) -> Self {
        self.tally(other, pool, |rel, count, others| {
            let unmatched =
                rel.filter(vec![Expr::compare(Comparison::Eq, others, Expr::bigint(0))]);
            Rel::Repeat { input: Box::new(unmatched), count }
        })
    }

    /// Counts each distinct row on either side, and lets `decide` use the two counts.
    fn tally(
        self,
        right: Self,
        pool: &mut Columns,
        decide: impl FnOnce(Rel, Expr, Expr) -> Rel,
    ) -> Self {
        let (yes, no) = (|| Expr::boolean(true), || Expr::null(Type::Bool));
        let mut all = self.tagged(right, [[yes(), no()], [no(), yes()]], pool);
        let right = all.aggregate_last(AggregateKind::Count, RIGHT_TALLY, pool);
        let left = all.aggregate_last(AggregateKind::Count, "in_left", pool);
        let counts = (pool.expr(left.0), pool.expr(right.0));
        let rel = all.rel.reduce(&all.columns, vec![left, right]);
        Self { rel: decide(rel, counts.0, counts.1), columns: all.columns }
    }

    /// The union of both sides, each with its tags as further columns.
    fn tagged<const N: usize>(self, right: Self, tags: [[Expr; N]; 2], pool: &mut Columns) -> Self {
        let sides = [self, right].into_iter().zip(tags).map(|(side, tags)| {
            let exprs = side.columns.iter().map(|&id| pool.expr(id)).chain(tags).collect();
            side.rel.select(exprs, pool)
        });
        let sides = sides.collect();
        Self::union_all(sides, pool)
    }

    fn aggregate_last(
        &mut self,
        kind: AggregateKind,
        name: &str,
        pool: &mut Columns,
    ) -> (ColumnId, Aggregate) {
        let argument = self.columns.pop().map_or(Expr::null(Type::Int8), |id| pool.expr(id));
        (pool.add(name, Type::Int8), Aggregate::new(kind, argument))
    }
}
