//! A bound on `row_number` or `rank`, as a top-k.

use crate::{Comparison, Expr, Op, Rel, Top, Window, WindowFunction};

/// The first rows of each partition, if a bound on `row_number` or `rank` keeps no others, and no
/// call looks beyond them.
pub(super) fn top(window: &Window, predicates: &[Expr]) -> Option<Top> {
    use WindowFunction::{DenseRank, Rank, RowNumber};
    let bound = |predicate: &Expr| {
        let (Op::Compare(comparison), [left, right]) = (&predicate.op, &predicate.args[..]) else {
            return None;
        };
        let (comparison, call, most) = match left.as_column() {
            Some(call) => (*comparison, call, right.as_literal()?),
            None => (comparison.flip(), right.as_column()?, left.as_literal()?),
        };
        let function = &window.calls.iter().find(|(id, _)| *id == call)?.1.function;
        let is_upper = matches!(comparison, Comparison::Lt | Comparison::Le | Comparison::Eq);
        let most = most.word().saturating_sub((comparison == Comparison::Lt).into()).max(0);
        (is_upper && matches!(function, RowNumber | Rank)).then(|| (most, *function == Rank))
    };
    let (limit, ties) = predicates.iter().filter_map(bound).min()?;
    window.calls.iter().all(|(_, call)| matches!(call.function, RowNumber | Rank | DenseRank)).then(
        || Top {
            group: window.partition.clone(),
            order: window
                .order
                .iter()
                .chain(window.tiebreak.iter().filter(|_| !ties))
                .copied()
                .collect(),
            tiebreak: Vec::new(),
            limit: Expr::bigint(limit),
            offset: Expr::null(tidewell_data::Type::Int8),
            ties,
        },
    )
}

/// Removes the bounds that a top-k under the window has settled, so that a view which does not show
/// the rank needs no window. A statement keeps it, for the order that it gives.
pub(super) fn remove_settled(rel: &mut Rel) {
    rel.rewrite(&mut |rel| {
        if let Rel::Filter { input, predicates } = rel
            && let Rel::Window { input: ranked, window } = &**input
            && let Rel::TopK { top: placed, .. } = &**ranked
        {
            predicates.retain(|bound| {
                let is_first = placed.limit == Expr::bigint(1);
                (bound.op == Op::Compare(Comparison::Eq) && !is_first)
                    || top(window, std::slice::from_ref(bound)).as_ref() != Some(placed)
            });
            *rel = input.take().filter(std::mem::take(predicates));
        }
    });
}
