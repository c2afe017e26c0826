//! Finds the loops that are monotone under `min` or `max`, and lets their better seeds enter first.
//!
//! In `x = min by key (seeds ∪ step(x))`, if a better value in `x` never makes the step's output
//! worse, every round only improves `x`. The fixed point is then the same whenever the seeds enter.

use tidewell_data::sort::Direction;

use super::improving::Improving;
use crate::physical::Stagger;
use crate::{
    Aggregate, AggregateKind, Binding, ColumnId, Columns, LocalId, Output, RecursionLimit, Rel,
    Source,
};

pub(super) fn run(rel: &mut Rel, pool: &mut Columns) {
    rel.rewrite(&mut |rel| {
        // An explicit limit makes the rounds part of the meaning.
        if let Rel::Loop { bindings, limit: RecursionLimit::Guard(..Stagger::PHASE_ROUNDS), .. } =
            rel
            && let [binding] = &mut bindings[..]
        {
            stagger(binding, pool);
        }
    });
}

/// Makes a binding keep only the best value at `position` for each key, if its step is monotone in
/// that. Its readers must want no more. Returns whether it did.
pub(super) fn merge_in_loop(
    binding: &mut Binding,
    position: usize,
    greatest: bool,
    pool: &mut Columns,
) -> bool {
    let Output { rel, columns } = &mut binding.value;
    let kind = if greatest { AggregateKind::Max } else { AggregateKind::Min };
    let positions = (0..columns.len()).map(|at| at == position).collect();
    let mut keys = columns.clone();
    let value = keys.remove(position);
    let improving = Step { variable: binding.id, positions, kind }.improving(rel);
    let is_fixed = |key: &ColumnId| improving.as_ref().is_some_and(|it| !it.contains(key));
    if improving.is_none()
        || keys.contains(&value)
        || !keys.iter().all(is_fixed)
        || !columns.iter().all(|&id| pool.ty(id).is_own_key())
    {
        return false;
    }
    let candidates = match rel.take() {
        Rel::Reduce { input, aggregates, .. }
            if aggregates.is_empty() && keys.len() + 1 == input.columns().len() =>
        {
            *input
        }
        other => other,
    };
    columns[position] = pool.add_like(value);
    *rel =
        candidates.reduce(&keys, vec![(columns[position], Aggregate::new(kind, pool.expr(value)))]);
    true
}

fn stagger(binding: &mut Binding, pool: &mut Columns) -> Option<()> {
    let Rel::Reduce { input, keys, aggregates } = &mut binding.value.rel else { return None };
    let [(result, aggregate)] = &aggregates[..] else { return None };
    let value = aggregate.argument.as_column()?;
    let best = match aggregate.kind {
        AggregateKind::Min => Direction::ASCENDING,
        AggregateKind::Max => Direction { descending: true, nulls_first: false },
        _ => return None,
    };
    let columns = &binding.value.columns;
    let step = Step {
        variable: binding.id,
        positions: columns.iter().map(|id| id == result).collect(),
        kind: aggregate.kind,
    };
    let improving = step.improving(input)?;
    // Which spelling of a value survives could depend on the order.
    let has_spellings = keys.iter().chain([&value]).any(|&id| !pool.ty(id).is_own_key());
    if has_spellings || keys.iter().any(|key| improving.contains(key) || !columns.contains(key)) {
        return None;
    }
    let mut candidates = &mut **input;
    while let Rel::Reduce { input, aggregates, .. } = candidates {
        candidates = aggregates.is_empty().then_some(input)?;
    }
    let Rel::Union { inputs, columns } = candidates else { return None };
    let position = |id: &ColumnId| columns.iter().position(|column| column == id);
    let (keys, value) = (keys.iter().map(position).collect::<Option<Vec<_>>>()?, position(&value)?);
    let is_seed = |input: &mut Output| !input.rel.locals_read().contains(&binding.id);
    if (0..columns.len()).any(|at| at != value && !keys.contains(&at))
        || !inputs.iter_mut().any(is_seed)
    {
        return None;
    }
    let mut seeds: Vec<Output> = inputs.extract_if(.., is_seed).collect();
    let Output { rel, columns } =
        if seeds.len() > 1 { Output::union_all(seeds, pool) } else { seeds.pop()? };
    let keys = keys.iter().map(|&at| columns[at]).collect();
    let rel = Rel::Stagger { input: Box::new(rel), keys, value: columns[value], best };
    inputs.insert(0, Output { rel, columns });
    Some(())
}

struct Step {
    variable: LocalId,
    /// Which of the variable's columns hold the value that improves.
    positions: Vec<bool>,
    kind: AggregateKind,
}

impl Step {
    /// The columns that improve as the variable does, if otherwise its improving only adds rows.
    fn improving(&self, rel: &Rel) -> Option<Vec<ColumnId>> {
        if !rel.locals_read().contains(&self.variable) {
            return Some(Vec::new());
        }
        let mut below = Vec::new();
        for child in rel.children() {
            below.extend(self.improving(child)?);
        }
        match rel {
            Rel::Get { source: Source::Local(_), columns } => Some(
                columns.iter().filter(|(at, _)| self.positions[*at]).map(|&(_, id)| id).collect(),
            ),
            Rel::Filter { predicates, .. } | Rel::Join { predicates, .. } => predicates
                .iter()
                .all(|predicate| self.of(&below).always_stays_true(predicate))
                .then_some(below),
            Rel::Map { computed, .. } => {
                for (id, expr) in computed {
                    if self.of(&below).is_read_by(expr) {
                        self.of(&below).always_follows(expr).then(|| below.push(*id))?;
                    }
                }
                Some(below)
            }
            Rel::Union { inputs, columns } => {
                let improves =
                    |&at: &usize| inputs.iter().any(|input| below.contains(&input.columns[at]));
                Some((0..columns.len()).filter(improves).map(|at| columns[at]).collect())
            }
            Rel::Reduce { aggregates, .. } if aggregates.is_empty() => Some(below),
            Rel::Reduce { keys, aggregates, .. } if !keys.iter().any(|key| below.contains(key)) => {
                let same_merge = aggregates.iter().all(|(_, a)| {
                    a.kind == self.kind && self.of(&below).always_follows(&a.argument)
                });
                same_merge.then(|| aggregates.iter().map(|(id, _)| *id).collect())
            }
            _ => None,
        }
    }

    fn of<'a>(&self, columns: &'a [ColumnId]) -> Improving<'a> {
        Improving { columns, greatest: self.kind == AggregateKind::Max }
    }
}
