//! Local clean-ups that let the other passes see through what the binder wrote.

use std::collections::HashMap;

use super::simplify;
use crate::{ColumnId, Columns, Output, Query, Rel};

pub(super) fn run(query: &mut Query) {
    let mut aliases = HashMap::new();
    query.output.rel.rewrite(&mut |rel| remove_aliases(rel, &query.columns, &mut aliases));
    if !aliases.is_empty() {
        let original = |id| aliases.get(&id).copied().unwrap_or(id);
        query.output.rename(&original, &|local| local);
        query.order.iter_mut().for_each(|key| key.column = original(key.column));
    }
    query.output.rel.rewrite(&mut tidy);
}

/// Finds the computed columns that only rename another, or widen an integer.
fn remove_aliases(rel: &mut Rel, pool: &Columns, aliases: &mut HashMap<ColumnId, ColumnId>) {
    let Rel::Map { input, computed } = rel else { return };
    computed.retain(|(id, expr)| {
        let Some(original) = expr.as_column() else { return true };
        let (new, old) = (pool.ty(*id), pool.ty(original));
        let same_key = new == old || new.is_own_key() && old.is_own_key();
        if same_key {
            aliases.insert(*id, aliases.get(&original).copied().unwrap_or(original));
        }
        !same_key
    });
    if computed.is_empty() {
        *rel = input.take();
    }
}

fn tidy(rel: &mut Rel) {
    match rel {
        Rel::Filter { predicates, .. }
        | Rel::Join { predicates, .. }
        | Rel::OuterJoin { on: predicates, .. } => simplify::predicates(predicates),
        _ => rel.exprs_mut().into_iter().for_each(simplify::expr),
    }
    match rel {
        Rel::Filter { predicates, .. } | Rel::Join { predicates, .. }
            if predicates.iter().any(|predicate| predicate.as_literal().is_some()) =>
        {
            *rel = Rel::empty(rel.columns());
        }
        Rel::Filter { input, predicates } if predicates.is_empty() => *rel = input.take(),
        Rel::Join { inputs, predicates } => {
            inputs.retain(|input| *input != Rel::unit());
            if inputs.len() < 2 {
                *rel = inputs.pop().unwrap_or_else(Rel::unit).filter(std::mem::take(predicates));
            }
        }
        Rel::Reduce { input, keys, aggregates } => {
            *rel = input.take().reduce(keys, std::mem::take(aggregates));
        }
        Rel::Union { inputs, .. } => {
            *inputs = std::mem::take(inputs).into_iter().flat_map(branches).collect();
        }
        _ => {}
    }
}

/// The inputs of a union that is itself an input of a union.
fn branches(input: Output) -> Vec<Output> {
    let Rel::Union { inputs, columns } = input.rel else { return vec![input] };
    let position = |id: &ColumnId| columns.iter().position(|column| column == id);
    let positions: Vec<usize> = input.columns.iter().filter_map(position).collect();
    let choose = |inner: Output| Output {
        columns: positions.iter().map(|&at| inner.columns[at]).collect(),
        rel: inner.rel,
    };
    inputs.into_iter().map(choose).collect()
}
