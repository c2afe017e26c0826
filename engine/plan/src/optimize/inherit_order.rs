//! Makes explicit the order that PostgreSQL's users count on without asking for it again.
//!
//! Rows leave a sorted subquery, a set-returning function or `VALUES` in a known order, and a
//! `LIMIT`, `DISTINCT ON`, window or `array_agg` with no order of its own takes them so. Rows in a
//! dataflow have no order, nor have those of a decorrelated subquery, so it becomes a sort key.

use tidewell_data::Type;
use tidewell_data::sort::SortKey;

use crate::{AggregateKind, ColumnId, Columns, Expr, Mode, Rel, Top};

/// Each branch of a union carries the keys of them all, so a wider one is left unordered.
const MOST_BRANCHES: usize = 32;

type Order = Vec<SortKey<ColumnId>>;

pub(super) fn run(rel: &mut Rel, mode: Mode, pool: &mut Columns) {
    visit(rel, mode == Mode::Once, pool);
}

/// While rows `arrive_in_order`, nothing needs sorting, and a `LIMIT` can stop early.
fn visit(rel: &mut Rel, arrive_in_order: bool, pool: &mut Columns) {
    let others_may_depend =
        matches!(rel, Rel::Apply { .. } | Rel::Join { .. } | Rel::OuterJoin { .. });
    let is_loop = matches!(rel, Rel::Loop { .. });
    let last = rel.children().len().saturating_sub(1);
    for (at, child) in rel.children_mut().into_iter().enumerate() {
        let kept = !(others_may_depend && at > 0 || is_loop && at < last);
        visit(child, arrive_in_order && kept, pool);
    }
    match rel {
        Rel::TopK { input, top }
            if has_no_order(top) && !(arrive_in_order && top.group.is_empty()) =>
        {
            top.order.extend(order_of(input, pool));
        }
        _ if arrive_in_order => {}
        // Rows must stay peers, so the order only breaks ties.
        Rel::Window { input, window } if window.order.is_empty() => {
            window.tiebreak.splice(0..0, order_of(input, pool));
        }
        Rel::Reduce { input, aggregates, .. } => {
            let mut inherited = None;
            for (_, aggregate) in aggregates {
                if aggregate.kind == AggregateKind::Collect
                    && aggregate.order.is_empty()
                    && !aggregate.distinct
                {
                    let order: &Order = inherited.get_or_insert_with(|| order_of(input, pool));
                    let by = |key: &SortKey<ColumnId>| SortKey {
                        column: pool.expr(key.column),
                        direction: key.direction,
                    };
                    aggregate.order = order.iter().map(by).collect();
                }
            }
        }
        _ => {}
    }
}

fn has_no_order(top: &Top) -> bool {
    !top.keeps_all() && !top.ties && top.order.iter().all(|key| top.group.contains(&key.column))
}

/// The order of the relation's rows, by columns that are added to it if need be.
fn order_of(rel: &mut Rel, pool: &mut Columns) -> Order {
    match rel {
        Rel::TopK { top, .. } if top.order.is_empty() => Vec::new(),
        Rel::TopK { top, .. } => top
            .order
            .iter()
            .copied()
            .chain(top.tiebreak.iter().map(|&id| SortKey::ascending(id)))
            .collect(),
        Rel::FlatMap { input, ordinal, .. } => {
            let mut order = order_of(input, pool);
            order.push(SortKey::ascending(
                *ordinal.get_or_insert_with(|| pool.add("ordinal", Type::Int8)),
            ));
            order
        }
        Rel::Values { columns, rows } if rows.len() > 1 => {
            let ordinal = pool.add("ordinal", Type::Int8);
            columns.push(ordinal);
            rows.iter_mut().zip(0..).for_each(|(row, at)| row.push(Expr::bigint(at)));
            vec![SortKey::ascending(ordinal)]
        }
        Rel::Map { input, .. }
        | Rel::Filter { input, .. }
        | Rel::Apply { input, .. }
        | Rel::Window { input, .. }
        | Rel::Let { body: input, .. }
        | Rel::Loop { body: input, .. } => order_of(input, pool),
        Rel::Join { .. } | Rel::OuterJoin { .. } => {
            rel.children_mut().into_iter().flat_map(|input| order_of(input, pool)).collect()
        }
        Rel::Union { inputs, columns } => {
            let orders: Vec<Order> =
                inputs.iter_mut().map(|input| order_of(&mut input.rel, pool)).collect();
            if orders.iter().all(Vec::is_empty) || orders.len() > MOST_BRANCHES {
                return Vec::new();
            }
            for (branch, input) in inputs.iter_mut().enumerate() {
                let mut keys = vec![Expr::bigint(branch as i64)];
                for (owner, order) in orders.iter().enumerate() {
                    let value = |key: Expr| if owner == branch { key } else { Expr::null(key.ty) };
                    keys.extend(order.iter().map(|key| value(pool.expr(key.column))));
                }
                let keyed = input.rel.take().select(keys, pool);
                input.rel = keyed.rel;
                input.columns.extend(keyed.columns);
            }
            let mut order = vec![SortKey::ascending(pool.add("branch", Type::Int8))];
            order.extend(
                orders
                    .iter()
                    .flatten()
                    .map(|key| SortKey { column: pool.add_like(key.column), ..*key }),
            );
            columns.extend(order.iter().map(|key| key.column));
            order
        }
        _ => Vec::new(),
    }
}
