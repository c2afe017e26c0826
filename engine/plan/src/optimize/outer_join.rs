//! Writes each outer join as an inner join, and the rows that it leaves out.

use tidewell_data::Type;

use crate::{Binding, ColumnId, Columns, Expr, LocalId, OuterKind, Output, Rel, Source};

/// The results have only the columns that are `wanted`. A view keeps each, and must follow its changes.
pub(super) fn run(rel: &mut Rel, wanted: &dyn Fn(&ColumnId) -> bool, pool: &mut Columns) {
    rel.rewrite(&mut |rel| {
        if let Rel::OuterJoin { left, right, kind, on } = rel {
            *rel =
                expand_some([left.take(), right.take()], *kind, std::mem::take(on), wanted, pool);
        }
    });
}

/// The result has the columns of both sides, under their ids.
pub(crate) fn expand(
    left: Rel,
    right: Rel,
    kind: OuterKind,
    on: Vec<Expr>,
    pool: &mut Columns,
) -> Rel {
    expand_some([left, right], kind, on, &|_| true, pool)
}

fn expand_some(
    [left, right]: [Rel; 2],
    kind: OuterKind,
    on: Vec<Expr>,
    wanted: &dyn Fn(&ColumnId) -> bool,
    pool: &mut Columns,
) -> Rel {
    let columns =
        [&left, &right].map(|side| side.columns().into_iter().filter(wanted).collect::<Vec<_>>());
    let widths = [0..columns[0].len(), columns[0].len()..columns[0].len() + columns[1].len()];
    let mut bindings = Vec::new();
    let mut share = |rel: Rel, columns: &[ColumnId], name: &str, pool: &mut Columns| {
        let id = pool.add_numbered_local(name);
        bindings.push(Binding { id, value: Output { rel, columns: columns.to_vec() } });
        id
    };
    let mut kept = vec![share(left, &columns[0], "left", pool)];
    let right = match kind {
        OuterKind::Left => right,
        OuterKind::Full => {
            kept.push(share(right, &columns[1], "right", pool));
            Rel::read(kept[1], &columns[1])
        }
    };
    let all = columns.concat();
    let inner = Rel::read(kept[0], &columns[0]).join(right, on);
    let matches = share(inner, &all, "matches", pool);

    let mut inputs = vec![pool.read(matches, &all, 0)];
    for (side, id) in kept.into_iter().enumerate() {
        let rows = pool.read(id, &columns[side], 0);
        let matched = pool.read(matches, &columns[side], widths[side].start);
        let unmatched = rows.without(matched, pool);
        let mut padded: Vec<Expr> = all.iter().map(|&id| Expr::null(pool.ty(id).clone())).collect();
        for (at, id) in widths[side].clone().zip(unmatched.columns) {
            padded[at] = Expr::column(id, padded[at].ty.clone());
        }
        inputs.push(unmatched.rel.select(padded, pool));
    }
    Rel::Union { inputs, columns: all }.under(bindings)
}

impl Rel {
    /// All of a binding's columns, under the given ids.
    pub(crate) fn read(id: LocalId, columns: &[ColumnId]) -> Self {
        Self::Get {
            source: Source::Local(id),
            columns: columns.iter().copied().enumerate().collect(),
        }
    }
}

impl Columns {
    /// A binding's columns from `first` on, as stored values: two spellings of one value differ.
    fn read(&mut self, id: LocalId, like: &[ColumnId], first: usize) -> Output {
        let columns: Vec<_> = like.iter().map(|&id| self.add_exact(id)).collect();
        let rel = Rel::Get {
            source: Source::Local(id),
            columns: (first..).zip(columns.iter().copied()).collect(),
        };
        Output { rel, columns }
    }

    /// A new column for the same values, which groups and joins by their stored form.
    pub(crate) fn add_exact(&mut self, like: ColumnId) -> ColumnId {
        let ty = Some(self.ty(like).clone()).filter(Type::is_own_key).unwrap_or(Type::Unknown);
        self.add(self.name(like).to_owned(), ty)
    }
}
