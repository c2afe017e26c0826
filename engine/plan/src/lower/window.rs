//! Plans window functions.

use std::sync::Arc;

use tidewell_data::sort::SortKey;

use super::Lowering;
use super::group::Request;
use crate::physical::{self, Accumulate, Node, Operator};
use crate::{Bound, ColumnId, Expr, Filter, Frame, Rel, Window, WindowCall, WindowFunction};

impl Lowering<'_> {
    pub(super) fn window(&mut self, input: Rel, window: Window, mut wanted: Vec<ColumnId>) -> Node {
        let in_arrival_order = self.runs_in_order();
        let mut request = self.request(&window.partition);
        let mut order = Vec::new();
        self.order_by(window.order.iter().copied(), &mut request, &mut order);
        let peers = order.len();
        // The order of peers changes all of a filter's later results, so a statement too breaks ties.
        let tiebreak = window.tiebreak.iter().filter(|_| !in_arrival_order || window.has_filters());
        self.order_by(tiebreak.copied(), &mut request, &mut order);

        let distance = |call: &WindowCall| match &call.function {
            WindowFunction::Shift { offset, .. } => {
                offset.as_literal().map(|rows| rows.word().unsigned_abs())
            }
            _ => Some(0),
        };
        let longest_shift =
            window.calls.iter().try_fold(0, |most, (_, call)| Some(distance(call)?.max(most)));
        let (results, calls): (Vec<_>, Vec<_>) = window.calls.into_iter().unzip();
        let mut calls: Vec<_> =
            calls.into_iter().map(|call| lower_call(call, &mut request)).collect();
        wanted.retain(|id| !results.contains(id));
        self.carry(wanted, &mut request);

        let (keys, width) = (request.keys, request.exprs.len());
        for call in &mut calls {
            if let WindowFunction::Aggregate(of) = &mut call.function
                && let Accumulate::Collect(collect) = &mut of.function
            {
                collect.order = vec![SortKey::ascending(width)];
            }
        }
        let input = self.select(input, request.exprs);
        let columns = [input.columns.clone(), results].concat();
        let directions = order.iter().map(|key| key.direction).collect();
        let plan = physical::Window {
            keys,
            directions,
            peers,
            width,
            calls,
            longest_shift,
            in_arrival_order,
        };
        Node::new(Operator::Window(Box::new(input), Arc::new(plan)), columns)
    }
}

fn lower_call(call: WindowCall, request: &mut Request) -> physical::WindowCall {
    let mut bound = |bound: Bound| match bound {
        Bound::Unbounded => Bound::Unbounded,
        Bound::Rows { offset, preceding } => Bound::Rows { offset, preceding },
        Bound::Groups { offset, preceding } => Bound::Groups { offset, preceding },
        Bound::Value { key, limit } => {
            Bound::Value { key: request.position(key.key()), limit: request.position(limit.key()) }
        }
    };
    let frame = Frame {
        start: bound(call.frame.start),
        end: bound(call.frame.end),
        exclusion: call.frame.exclusion,
    };
    let mut at = |expr: Expr| request.position(expr);
    let function = match call.function {
        WindowFunction::RowNumber => WindowFunction::RowNumber,
        WindowFunction::Rank => WindowFunction::Rank,
        WindowFunction::DenseRank => WindowFunction::DenseRank,
        WindowFunction::PercentRank => WindowFunction::PercentRank,
        WindowFunction::CumeDist => WindowFunction::CumeDist,
        WindowFunction::Ntile(tiles) => WindowFunction::Ntile(at(tiles)),
        WindowFunction::Shift { value, offset, default, backward } => WindowFunction::Shift {
            value: at(value),
            offset: at(offset),
            default: at(default),
            backward,
        },
        WindowFunction::Nth { value, number } => {
            WindowFunction::Nth { value: at(value), number: at(number) }
        }
        WindowFunction::Last(value) => WindowFunction::Last(at(value)),
        WindowFunction::Filter(filter) => WindowFunction::Filter(match filter {
            Filter::Ewma(arguments) => Filter::Ewma(arguments.map(at)),
            Filter::Kalman(arguments) => Filter::Kalman(arguments.map(at)),
        }),
        WindowFunction::Aggregate(aggregate) => {
            WindowFunction::Aggregate(request.aggregation(aggregate, false))
        }
    };
    WindowCall { function, frame }
}
