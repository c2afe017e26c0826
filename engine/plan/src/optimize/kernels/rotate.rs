//! Moves the row-by-row work above a binding's merge to the places where the binding is read.
//!
//! `x = f(merge(g(x)))` is `x = f(y)` with `y = merge(g(f(y)))`. So a cast of a `min`, or a `HAVING`,
//! becomes a part of the step.

use super::legs::merge_at;
use crate::{Binding, Columns, Output, Rel, Source};

/// The binding `y`, and `x` in terms of it. `None` if there is no such work, or no merge under it.
pub(super) fn rotate(binding: &Binding, pool: &mut Columns) -> Option<(Binding, Output)> {
    let mut outer = binding.value.clone();
    let merge = below_rows(&mut outer.rel);
    let (keys, best) = merge_at(merge)?;
    let columns = [keys, best.map(|(best, _)| best.column).as_slice()].concat();
    let id = pool.add_local(pool.local_name(binding.id).to_owned());
    let mut inner = std::mem::replace(merge, Rel::read(id, &columns));
    let mut known = Vec::new();
    outer.rel.walk(&mut |rel| known.extend(rel.defined()));
    let is_permutation =
        outer.columns.len() == columns.len() && columns.iter().all(|id| outer.columns.contains(id));
    if (is_permutation && matches!(outer.rel, Rel::Get { .. }))
        || !outer.columns.iter().all(|id| known.contains(id))
        || outer.rel.has_expr(&|expr| !expr.reads_only(|id| known.contains(&id)))
    {
        return None;
    }
    inner.rewrite(&mut |rel| {
        if let Rel::Get { source, columns } = rel
            && *source == Source::Local(binding.id)
        {
            let mut copy = outer.clone();
            pool.refresh(&mut copy);
            let aliases = columns.iter().map(|&(at, id)| (id, pool.expr(copy.columns[at])));
            *rel = copy.rel.map(aliases.collect());
        }
    });
    pool.refresh(&mut outer);
    Some((Binding { id, value: Output { rel: inner, columns } }, outer))
}

/// The first node that is not row-by-row work. An order means nothing here, and goes.
fn below_rows(rel: &mut Rel) -> &mut Rel {
    while let Rel::TopK { input, top } = rel
        && top.keeps_all()
    {
        *rel = input.take();
    }
    match rel {
        Rel::Map { input, .. } | Rel::Filter { input, .. } => below_rows(input),
        other => other,
    }
}
