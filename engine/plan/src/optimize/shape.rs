//! Tells whether two relations are the same but for their columns' ids, and the columns that they read.

use foldhash::HashMap;

use crate::{ColumnId, Columns, Output, Rel};

pub(super) struct Shape {
    pub(super) rel: Rel,
    /// The id that each column has there.
    pub(super) ids: HashMap<ColumnId, ColumnId>,
}

impl Shape {
    /// `None` if it may give other rows in another place.
    pub(super) fn of(rel: &Rel) -> Option<Self> {
        if rel.is_volatile() || !rel.locals_read().is_empty() {
            return None;
        }
        let (mut ids, mut nodes) = (HashMap::default(), 0);
        rel.walk(&mut |rel| {
            nodes += 1;
            let places: Vec<_> = match rel {
                Rel::Get { columns, .. } => columns.clone(),
                _ => rel.defined().into_iter().enumerate().collect(),
            };
            ids.extend(places.into_iter().map(|(at, id)| (id, ColumnId(nodes << 32 | at))));
        });
        let mut copy = Output { rel: rel.clone(), columns: Vec::new() };
        copy.rename(&|id| ids.get(&id).copied().unwrap_or(id), &|local| local);
        copy.rel.rewrite(&mut |rel| {
            if let Rel::Get { columns, .. } = rel {
                columns.clear();
            }
        });
        Some(Self { rel: copy.rel, ids })
    }
}

/// Makes `kept` read all that `other` does, which has its shape. Gives the id that each of the
/// other's columns has in it.
pub(super) fn absorb(
    kept: &mut Rel,
    other: &Rel,
    pool: &mut Columns,
) -> HashMap<ColumnId, ColumnId> {
    let mut ids = HashMap::default();
    if let (Rel::Get { columns: own, .. }, Rel::Get { columns, .. }) = (&mut *kept, other) {
        for &(position, id) in columns {
            let at = own.iter().position(|read| read.0 == position).unwrap_or_else(|| {
                own.push((position, pool.add_like(id)));
                own.len() - 1
            });
            ids.insert(id, own[at].1);
        }
    } else {
        ids.extend(other.defined().into_iter().zip(kept.defined()));
    }
    for (own, other) in kept.children_mut().into_iter().zip(other.children()) {
        ids.extend(absorb(own, other, pool));
    }
    ids
}
