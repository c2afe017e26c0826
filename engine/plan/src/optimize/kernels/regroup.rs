//! Removes a merge of a kernel's result by the kernel's own key, which has one row already.

use super::demand::Extreme;
use crate::{AggregateKind, ColumnId, Rel};

pub(in crate::optimize) fn remove_regrouping(rel: &mut Rel) {
    rel.rewrite(&mut |rel| match rel {
        Rel::Reduce { input, keys, aggregates }
            if has_key_among(input, keys)
                && (aggregates.iter())
                    .all(|(_, it)| matches!(it.kind, AggregateKind::Min | AggregateKind::Max)) =>
        {
            let values = aggregates.drain(..).map(|(id, it)| (id, it.argument)).collect();
            *rel = input.take().map(values);
        }
        Rel::TopK { input, top }
            if Extreme::of_top(top).is_some() && has_key_among(input, &top.group) =>
        {
            *rel = input.take();
        }
        _ => {}
    });
}

fn has_key_among(rel: &Rel, group: &[ColumnId]) -> bool {
    match rel {
        Rel::Map { input, .. } | Rel::Filter { input, .. } | Rel::Let { body: input, .. } => {
            has_key_among(input, group)
        }
        Rel::Fixpoint { plan, columns, .. } => {
            columns[..plan.keys()].iter().all(|id| group.contains(id))
        }
        _ => false,
    }
}
