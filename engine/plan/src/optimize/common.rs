//! Computes once the joins and reductions that a view has several times, outside loops.

use super::shape::{Shape, absorb};
use crate::{Binding, Columns, Output, Rel, Source};

pub(super) fn run(rel: &mut Rel, pool: &mut Columns) {
    let mut parts: Vec<Part> = Vec::new();
    count(rel, &mut parts);
    parts.retain(|part| part.count > 1);
    if !parts.is_empty() {
        replace(rel, &mut parts, pool);
        *rel = rel.take().under(parts.into_iter().filter_map(|part| part.binding).collect());
        super::locals::inline_single_reads(rel, pool);
    }
}

struct Part {
    shape: Rel,
    count: usize,
    binding: Option<Binding>,
}

/// A single row, and its product with another relation, stay where a threshold can be seen.
fn shape_of(rel: &Rel) -> Option<Rel> {
    let has_state = match rel {
        Rel::Join { predicates, .. } => !predicates.is_empty(),
        Rel::Reduce { keys, .. } => !keys.is_empty(),
        _ => false,
    };
    has_state.then(|| Shape::of(rel)).flatten().map(|shape| shape.rel)
}

fn count(rel: &Rel, parts: &mut Vec<Part>) {
    if let Some(shape) = shape_of(rel) {
        match parts.iter_mut().find(|part| part.shape == shape) {
            Some(part) => return part.count += 1,
            None => parts.push(Part { shape, count: 1, binding: None }),
        }
    }
    rel.children_outside_loops().into_iter().for_each(|child| count(child, parts));
}

fn replace(rel: &mut Rel, parts: &mut [Part], pool: &mut Columns) {
    let Some(part) = shape_of(rel).and_then(|shape| parts.iter_mut().find(|it| it.shape == shape))
    else {
        return rel
            .children_outside_loops_mut()
            .into_iter()
            .for_each(|it| replace(it, parts, pool));
    };
    let Binding { id, value } = part.binding.get_or_insert_with(|| {
        let mut value = Output { rel: rel.clone(), columns: Vec::new() };
        pool.refresh(&mut value);
        Binding { id: pool.add_numbered_local("common"), value }
    });
    let (ids, columns) = (absorb(&mut value.rel, rel, pool), rel.columns());
    let place = |id| match value.columns.iter().position(|&known| known == ids[&id]) {
        Some(at) => (at, id),
        None => {
            value.columns.push(ids[&id]);
            (value.columns.len() - 1, id)
        }
    };
    *rel =
        Rel::Get { source: Source::Local(*id), columns: columns.into_iter().map(place).collect() };
}
