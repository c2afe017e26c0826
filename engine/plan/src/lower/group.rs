//! Plans the operators that work on groups of rows.

use std::sync::Arc;

use tidewell_data::Type;
use tidewell_data::sort::{Direction, SortKey};

use super::Lowering;
use crate::physical::{self, Accumulate, Aggregation, Collect, FirstBy, Node, Operator, RowRange};
use crate::{Aggregate, AggregateKind, ColumnId, Expr, Output, Rel, Top};

/// The expressions that an operator asks of its input: its keys, and then others, each once.
pub(super) struct Request {
    pub(super) exprs: Vec<Expr>,
    pub(super) keys: usize,
}

impl Request {
    pub(super) fn aggregation(
        &mut self,
        aggregate: Aggregate,
        in_arrival_order: bool,
    ) -> Aggregation {
        let Aggregate { kind, mut argument, distinct, order, payload } = aggregate;
        if matches!(kind, AggregateKind::MinBy | AggregateKind::MaxBy | AggregateKind::Sketch) {
            argument = argument.key();
        }
        let value = self.position(argument.clone());
        let by = |key: SortKey<Expr>| SortKey {
            column: self.position(key.column.key()),
            direction: key.direction,
        };
        let mut order: Vec<SortKey> = order.into_iter().map(by).collect();
        // What the result is taken from: the payload if there is one, or else the argument.
        let shown_at = payload.clone().map_or(value, |payload| self.position(payload));
        let shown = payload.unwrap_or(argument);
        let element = || shown.ty.element().cloned().unwrap_or(Type::Unknown);
        let mut key =
            || if shown.ty.is_own_key() { shown_at } else { self.position(shown.clone().key()) };
        let mut first = |descending| {
            Accumulate::First(SortKey {
                column: key(),
                direction: Direction { descending, nulls_first: false },
            })
        };
        let function = match kind {
            AggregateKind::Count => Accumulate::Count,
            AggregateKind::SumInt => Accumulate::SumInt,
            AggregateKind::SumWideInt => Accumulate::SumWideInt,
            AggregateKind::SumNumeric => Accumulate::SumNumeric,
            AggregateKind::SumFloat => Accumulate::SumFloat,
            AggregateKind::Min => first(false),
            AggregateKind::Max => first(true),
            AggregateKind::MinBy | AggregateKind::MaxBy => {
                let greatest = kind == AggregateKind::MaxBy;
                Accumulate::FirstBy(FirstBy { greatest, payload_key: key(), payload: shown_at })
            }
            AggregateKind::BitOr => Accumulate::BitOr,
            AggregateKind::BitAnd => Accumulate::BitAnd,
            AggregateKind::SetUnion => Accumulate::SetUnion(element()),
            AggregateKind::SetIntersect => Accumulate::SetIntersect(element()),
            AggregateKind::Sketch => Accumulate::Sketch,
            AggregateKind::Sample => Accumulate::Sample,
            AggregateKind::Collect => {
                let in_arrival_order = in_arrival_order && !distinct;
                order.extend((!in_arrival_order).then(|| SortKey::ascending(key())));
                Accumulate::Collect(Collect { order, distinct, in_arrival_order })
            }
        };
        let counts_copies = matches!(
            function,
            Accumulate::Count
                | Accumulate::SumInt
                | Accumulate::SumWideInt
                | Accumulate::SumNumeric
                | Accumulate::SumFloat
                | Accumulate::Sample
        );
        Aggregation { function, value, distinct: (distinct && counts_copies).then(key) }
    }

    pub(super) fn position(&mut self, expr: Expr) -> usize {
        let found = self.exprs[self.keys..]
            .iter()
            .position(|other| other.same_as(&expr) && !expr.is_volatile());
        found.map(|at| self.keys + at).unwrap_or_else(|| {
            self.exprs.push(expr);
            self.exprs.len() - 1
        })
    }
}

impl Lowering<'_> {
    pub(super) fn reduce(
        &mut self,
        input: Rel,
        keys: &[ColumnId],
        aggregates: Vec<(ColumnId, Aggregate)>,
        wanted: &[ColumnId],
    ) -> Node {
        let mut request = self.request(keys);
        let (mut ids, mut aggregations) = (Vec::new(), Vec::new());
        // A group whose key has several spellings shows the least.
        for &key in
            keys.iter().filter(|&&key| !self.pool.ty(key).is_own_key() && wanted.contains(&key))
        {
            let value = request.position(self.pool.expr(key));
            aggregations.push(Aggregation {
                function: Accumulate::First(SortKey::ascending(value)),
                value,
                distinct: None,
            });
            ids.push(key);
        }
        for (id, aggregate) in aggregates {
            aggregations.push(request.aggregation(aggregate, self.runs_in_order()));
            ids.push(id);
        }
        let input = self.select(input, request.exprs);
        let columns = [&input.columns[..keys.len()], &ids].concat();
        let plan = physical::Reduce { keys: keys.len(), aggregates: aggregations };
        Node::new(Operator::Reduce(Box::new(input), Arc::new(plan)), columns)
    }

    pub(super) fn top_k(&mut self, input: Rel, top: Top, wanted: Vec<ColumnId>) -> Node {
        let keeps_order = self.runs_in_order() && top.group.is_empty() && !top.ties;
        if top.keeps_all() && !keeps_order {
            return self.output(Output { rel: input, columns: wanted });
        }
        // A statement's LIMIT with no order takes the first rows that come, and so can stop early.
        let breaks_ties = !(keeps_order && (top.keeps_all() || top.order.is_empty()));
        let tiebreak =
            top.tiebreak.iter().filter(|_| breaks_ties).map(|&id| SortKey::ascending(id));
        let mut request = self.request(&top.group);
        let mut order: Vec<SortKey> = Vec::new();
        self.order_by(top.order.iter().copied(), &mut request, &mut order);
        let peers = top.ties.then_some(order.len());
        self.order_by(tiebreak, &mut request, &mut order);
        self.carry(wanted, &mut request);
        let input = Box::new(self.select(input, request.exprs));
        let (columns, range) =
            (input.columns.clone(), RowRange { limit: top.limit, offset: top.offset });
        let operator = if keeps_order {
            Operator::Sort(input, Arc::new(physical::Sort { order, range }))
        } else {
            let directions = order.iter().map(|key| key.direction).collect();
            Operator::TopK(
                input,
                Arc::new(physical::TopK {
                    keys: request.keys,
                    directions,
                    width: columns.len(),
                    peers,
                    range,
                }),
            )
        };
        Node::new(operator, columns)
    }

    /// Asks for sort keys, which follow the request's keys and each other with no gaps.
    pub(super) fn order_by(
        &self,
        keys: impl Iterator<Item = SortKey<ColumnId>>,
        request: &mut Request,
        order: &mut Vec<SortKey>,
    ) {
        for SortKey { column, direction } in keys {
            let column = request.position(self.pool.expr(column).key());
            if column == request.keys + order.len() {
                order.push(SortKey { column, direction });
            }
        }
    }

    /// Asks for the columns that only pass through.
    pub(super) fn carry(&self, columns: Vec<ColumnId>, request: &mut Request) {
        for id in columns {
            if !request.exprs.iter().any(|expr| expr.as_column() == Some(id)) {
                request.exprs.push(self.pool.expr(id));
            }
        }
    }

    pub(super) fn request(&self, keys: &[ColumnId]) -> Request {
        Request { exprs: self.exprs(keys).into_iter().map(Expr::key).collect(), keys: keys.len() }
    }
}
