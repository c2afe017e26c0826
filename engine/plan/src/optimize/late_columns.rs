//! Ranks the rows of a join without one input's long columns, which only the winners then fetch.
//!
//! The input takes part by its distinct other columns. Each row of that thinner join stands for one
//! or more whole rows that tie in the leading order, so its first rows, with ties, include the winners.

use foldhash::HashSet;
use tidewell_data::{Datum, Type};

use super::estimate::Estimator;
use crate::{Binding, ColumnId, Columns, Comparison, Expr, Output, Rel, Top};

/// It pays if an average row of the input is in this many rows of the join.
const LEAST_COPIES: f64 = 3.0;

pub(super) fn run(rel: &mut Rel, estimator: &Estimator, pool: &mut Columns) {
    rel.children_outside_loops_mut().into_iter().for_each(|child| run(child, estimator, pool));
    let Rel::TopK { input: join, top } = rel else { return };
    let has_limit = top.limit.as_literal().is_some_and(|limit| !limit.is_null());
    if !has_limit || top.offset.as_literal() != Some(Datum::Null) || join.is_volatile() {
        return;
    }
    let Rel::Join { inputs, predicates } = &**join else { return };
    let mut needed: HashSet<ColumnId> = predicates.iter().flat_map(Expr::columns).collect();
    let keys = predicates.iter().filter(|it| it.op == crate::Op::Compare(Comparison::Eq));
    let rows = estimator.rows_of_join(inputs, &keys.cloned().collect::<Vec<_>>());
    needed.extend(&top.group);
    let split = |at: usize| {
        let (early, late): (Vec<_>, Vec<_>) =
            inputs[at].columns().into_iter().partition(|id| needed.contains(id));
        let decided = top.order.iter().take_while(|key| !late.contains(&key.column)).count();
        let pays = decided > 0
            && late.iter().any(|&id| may_be_long(pool.ty(id)))
            && estimator.rows(&inputs[at]) * LEAST_COPIES <= rows;
        (pays && early.iter().all(|&id| pool.ty(id).is_own_key())).then_some((at, early, decided))
    };
    let Some((at, early, decided)) = (0..inputs.len()).find_map(split) else { return };
    let Rel::Join { mut inputs, predicates } = join.take() else { return };

    let (id, columns) = (pool.add_numbered_local("whole"), inputs[at].columns());
    let mut value = Output { rel: inputs[at].take(), columns: columns.clone() };
    pool.refresh(&mut value);
    let rename = |&id: &ColumnId| (id, if early.contains(&id) { pool.add_like(id) } else { id });
    let (thin, whole): (Vec<_>, Vec<_>) = columns.iter().map(rename).unzip();
    let is_early = |&(_, id): &(usize, ColumnId)| early.contains(&id);
    let read = thin.iter().copied().enumerate().filter(is_early).collect();
    inputs[at] = Rel::Get { source: crate::Source::Local(id), columns: read }.distinct(&early);
    let first = Top {
        order: top.order[..decided].to_vec(),
        tiebreak: Vec::new(),
        ties: true,
        ..(**top).clone()
    };
    let contenders =
        Rel::TopK { input: Box::new(Rel::Join { inputs, predicates }), top: Box::new(first) };
    let pairs = thin.iter().zip(&whole).filter(|(thin, whole)| thin != whole);
    let same = pairs.map(|(&a, &b)| Expr::compare(Comparison::Same, pool.expr(a), pool.expr(b)));
    **join =
        contenders.join(Rel::read(id, &whole), same.collect()).under(vec![Binding { id, value }]);
}

fn may_be_long(ty: &Type) -> bool {
    use Type::{Array, Bpchar, Bytea, Json, Jsonb, Record, Text, Varchar};
    matches!(ty, Text | Varchar | Bpchar | Bytea | Json | Jsonb | Array(_) | Record(_))
}
