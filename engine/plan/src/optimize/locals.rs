//! Removes names: inlines what is read once, and moves out of a loop what does not recurse.

use crate::{Binding, Columns, LocalId, RecursionLimit, Rel, Source};

pub(super) fn run(rel: &mut Rel, pool: &Columns) {
    remove_unread(rel);
    rel.rewrite(&mut |rel| {
        if let Rel::Loop { .. } = rel {
            *rel = shrink_loop(rel.take(), pool);
        }
    });
    inline_single_reads(rel, pool);
}

pub(super) fn inline_single_reads(rel: &mut Rel, pool: &Columns) {
    rel.rewrite(&mut |rel| {
        if let Rel::Let { binding, body } = rel
            && reads(body, binding.id) == 1
        {
            inline(binding, body, pool);
            *rel = body.take();
        }
    });
}

/// Removes the bindings that cannot affect the result.
pub(super) fn remove_unread(rel: &mut Rel) {
    rel.rewrite(&mut |rel| match rel {
        Rel::Let { binding, body } if reads(body, binding.id) == 0 => *rel = body.take(),
        Rel::Loop { bindings, body, .. } => {
            let (mut live, mut unvisited) = (Vec::new(), body.locals_read());
            while let Some(id) = unvisited.pop() {
                if let Some(binding) = bindings.iter().find(|b| b.id == id && !live.contains(&id)) {
                    live.push(id);
                    unvisited.extend(binding.value.rel.locals_read());
                }
            }
            bindings.retain(|binding| live.contains(&binding.id));
            if bindings.is_empty() {
                *rel = body.take();
            }
        }
        _ => {}
    });
}

fn shrink_loop(rel: Rel, pool: &Columns) -> Rel {
    let Rel::Loop { mut bindings, limit, mut body } = rel else { return rel };
    // Any binding's change counts toward this limit, so each must stay.
    if matches!(limit, RecursionLimit::ErrorAt(_)) {
        return Rel::Loop { bindings, limit, body };
    }
    let mut before = Vec::new();
    let mut at = 0;
    while at < bindings.len() {
        let id = bindings[at].id;
        let read_by = |binding: &Binding| reads(&binding.value.rel, id);
        let reads_any =
            |others: &[Binding]| others.iter().any(|o| reads(&bindings[at].value.rel, o.id) > 0);
        let readers: Vec<usize> =
            (0..bindings.len()).filter(|&i| read_by(&bindings[i]) > 0).collect();
        match readers[..] {
            [first, ..] if first <= at => at += 1,
            _ if !reads_any(&bindings) => before.push(bindings.remove(at)),
            [] if !reads_any(&bindings[at..]) => {
                body = Box::new(Rel::Let { binding: Box::new(bindings.remove(at)), body });
            }
            // Computed later in the same round, it must not see what has been replaced since.
            [only]
                if read_by(&bindings[only]) == 1
                    && reads(&body, id) == 0
                    && !reads_any(&bindings[at..only]) =>
            {
                let mut binding = bindings.remove(at);
                inline(&mut binding, &mut bindings[only - 1].value.rel, pool);
            }
            _ => at += 1,
        }
    }
    let inner = if bindings.is_empty() { *body } else { Rel::Loop { bindings, limit, body } };
    inner.under(before)
}

fn reads(rel: &Rel, id: LocalId) -> usize {
    rel.locals_read().into_iter().filter(|&read| read == id).count()
}

/// Moves the binding's value to its only reader.
pub(super) fn inline(binding: &mut Binding, reader: &mut Rel, pool: &Columns) {
    reader.rewrite(&mut |rel| {
        if let Rel::Get { source: Source::Local(id), columns } = rel
            && *id == binding.id
        {
            let aliases =
                columns.iter().map(|&(at, id)| (id, pool.expr(binding.value.columns[at])));
            *rel = binding.value.rel.take().map(aliases.collect());
        }
    });
}
