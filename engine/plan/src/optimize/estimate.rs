//! Guesses how many rows a relation has, from the sizes and the keys of the stored ones.

use std::collections::HashMap;

use tidewell_data::interrupt;

use crate::{
    ArrangementId, ColumnId, Comparison, Expr, LocalId, Mode, Op, Rel, Source, Storage,
    StoredRelation,
};

/// A view outlives the sizes that it was planned for, so no table is taken to be smaller than this.
const LEAST_MAINTAINED_ROWS: f64 = 100.0;
/// What one round of a loop, or one call of a function, is taken to bring.
const FEW_ROWS: f64 = 10.0;

pub(crate) struct Estimator {
    stored: HashMap<ArrangementId, StoredRelation>,
    locals: HashMap<LocalId, f64>,
    least_rows: f64,
}

impl Estimator {
    pub(super) fn new(rel: &Rel, storage: &dyn Storage, mode: Mode) -> Self {
        let least_rows = if mode == Mode::Maintained { LEAST_MAINTAINED_ROWS } else { 1.0 };
        let mut estimator = Self { stored: HashMap::new(), locals: HashMap::new(), least_rows };
        rel.walk(&mut |rel| {
            if let Rel::Get { source: Source::Stored(id), .. } = rel {
                // Counting a table's rows may merge pending ones into it.
                let describe = || interrupt::shield(|| storage.describe(*id));
                estimator.stored.entry(*id).or_insert_with(describe);
            }
        });
        estimator.measure_locals(rel);
        estimator
    }

    pub(crate) fn stored(&self, id: ArrangementId) -> &StoredRelation {
        &self.stored[&id]
    }

    pub(crate) fn rows(&self, rel: &Rel) -> f64 {
        let rows = match rel {
            Rel::Values { rows, .. } => rows.len() as f64,
            Rel::Get { source: Source::Stored(id), .. } => {
                self.least_rows.max(self.stored(*id).rows as f64)
            }
            Rel::Get { source: Source::Local(id), .. } => {
                self.locals.get(id).copied().unwrap_or(FEW_ROWS)
            }
            Rel::Filter { input, predicates } => {
                let fixed: Vec<_> = predicates.iter().filter_map(fixed_column).collect();
                if self.is_unique(input, &fixed) {
                    return 1.0;
                }
                predicates
                    .iter()
                    .fold(self.rows(input), |rows, predicate| rows * selectivity(predicate))
            }
            Rel::FlatMap { input, .. } => self.rows(input) * FEW_ROWS * FEW_ROWS,
            Rel::Join { inputs, predicates } => {
                let sizes = inputs.iter().map(|input| self.rows(input));
                if predicates.is_empty() { sizes.product() } else { sizes.fold(1.0, f64::max) }
            }
            Rel::Reduce { keys, .. } if keys.is_empty() => 1.0,
            Rel::Reduce { input, .. } => self.rows(input) / 2.0,
            Rel::TopK { input, top } => match top.limit.as_literal() {
                Some(limit) if top.group.is_empty() && !limit.is_null() => {
                    self.rows(input).min(limit.word() as f64)
                }
                _ => self.rows(input),
            },
            Rel::Union { inputs, .. } => inputs.iter().map(|input| self.rows(&input.rel)).sum(),
            _ => rel.children().last().map_or(1.0, |input| self.rows(input)),
        };
        rows.clamp(1.0, 1e30)
    }

    /// The rows before the filters on top, which says how many values a key has.
    pub(crate) fn unfiltered_rows(&self, rel: &Rel) -> f64 {
        match rel {
            Rel::Filter { input, .. } | Rel::Map { input, .. } => self.unfiltered_rows(input),
            _ => self.rows(rel),
        }
    }

    /// Whether no two rows agree in `columns`, NULLs aside.
    pub(crate) fn is_unique(&self, rel: &Rel, columns: &[ColumnId]) -> bool {
        match rel {
            Rel::Filter { input, .. } | Rel::Map { input, .. } | Rel::TopK { input, .. } => {
                self.is_unique(input, columns)
            }
            Rel::Reduce { keys, .. } => keys.iter().all(|key| columns.contains(key)),
            Rel::Get { source: Source::Stored(id), columns: read } => {
                let is_given = |part: &Expr| {
                    let given = |&(at, id): &(usize, ColumnId)| {
                        part.as_column() == Some(ColumnId(at)) && columns.contains(&id)
                    };
                    read.iter().any(given)
                };
                self.stored(*id)
                    .arrangements
                    .iter()
                    .any(|of| of.unique && of.layout.key().iter().all(is_given))
            }
            _ => false,
        }
    }

    fn measure_locals(&mut self, rel: &Rel) {
        for (at, child) in rel.children().into_iter().enumerate() {
            self.measure_locals(child);
            if let (Rel::Let { binding, .. }, 0) = (rel, at) {
                self.locals.insert(binding.id, self.rows(child));
            }
        }
    }
}

/// The column that a predicate sets equal to a constant.
fn fixed_column(predicate: &Expr) -> Option<ColumnId> {
    let (Op::Compare(Comparison::Eq), [left, right]) = (&predicate.op, &predicate.args[..]) else {
        return None;
    };
    left.as_column()
        .filter(|_| right.is_constant())
        .or(right.as_column().filter(|_| left.is_constant()))
}

fn selectivity(predicate: &Expr) -> f64 {
    match predicate.op {
        Op::Compare(Comparison::Eq | Comparison::Same) | Op::IsNull => 0.05,
        Op::Compare(Comparison::Ne) | Op::Not => 0.9,
        Op::In => (0.05 * predicate.args.len() as f64).min(0.5),
        _ => 0.3,
    }
}
