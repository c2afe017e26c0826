//! Whether a side of a join can be sought in an arrangement, and whether that pays.

use std::collections::HashMap;

use tidewell_data::Type;

use super::Estimator;
use crate::{Arrangement, ColumnId, Expr, Mode, Rel, Source};

/// How many rows can be scanned and hashed for the cost of one seek.
const SEEK_COST: f64 = 8.0;

/// With fewer seeks than this, a view always shares an arrangement that fits.
const MANY_SEEKS: f64 = 100_000.0;

impl Estimator {
    /// The arrangements whose order starts with a side's keys, each with the order of those keys.
    pub(crate) fn arrangements(
        &self,
        mut rel: &Rel,
        keys: &[&Expr],
    ) -> Vec<(Arrangement, Vec<usize>)> {
        // A row is filtered again each time that it is sought, so its errors would be raised again.
        let is_repeatable = |expr: &Expr| {
            (self.errors_are_final || !expr.is_fallible())
                && !expr.is_volatile()
                && (self.mode == Mode::Once || !expr.reads_clock())
        };
        while let Rel::Map { input, .. } | Rel::Filter { input, .. } = rel
            && rel.exprs().into_iter().all(is_repeatable)
        {
            rel = input;
        }
        let Rel::Get { source: Source::Stored(id), columns } = rel else { return Vec::new() };
        let matching = |arrangement: &Arrangement| {
            let mut order = Vec::new();
            for part in sort_parts(arrangement, columns).get(..keys.len())? {
                let fits = |at: &usize| !order.contains(at) && keys[*at].same_as(part);
                order.push((0..keys.len()).find(fits).filter(|_| is_repeatable(part))?);
            }
            (!order.is_empty()).then(|| (arrangement.clone(), order))
        };
        self.stored(*id).arrangements.iter().filter_map(matching).collect()
    }

    /// Whether `seekers` rows should seek a side of `rows` rows, in place of hashing it. In a view,
    /// a table that adds little to the seekers' own is worth having, since it stays in the cache.
    pub(crate) fn prefers_seeks(&self, rows: f64, seekers: f64, seekers_share: bool) -> bool {
        match self.mode {
            Mode::Maintained => seekers_share || seekers < MANY_SEEKS || rows * SEEK_COST > seekers,
            Mode::Once => seekers * SEEK_COST <= rows,
        }
    }
}

/// The leading parts of an arrangement's order, as far as they can be written with the columns that
/// a `Get` reads.
pub(crate) fn sort_parts(arrangement: &Arrangement, read: &[(usize, ColumnId)]) -> Vec<Expr> {
    let ids: HashMap<ColumnId, ColumnId> =
        read.iter().map(|&(at, id)| (ColumnId(at), id)).collect();
    let mut parts = arrangement.layout.key().to_vec();
    if parts.is_empty() {
        parts.extend(
            (0..arrangement.layout.width()).map(|at| Expr::column(ColumnId(at), Type::Unknown)),
        );
    }
    parts.truncate(
        parts.iter().take_while(|part| part.reads_only(|at| ids.contains_key(&at))).count(),
    );
    parts.iter_mut().for_each(|part| part.rename(|at| ids[&at]));
    parts
}
