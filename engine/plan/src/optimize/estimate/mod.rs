//! Guesses how many rows a relation has, from the sizes, keys and samples of the stored ones.

mod access;
mod sample;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tidewell_data::{Batch, Column, Volatility, interrupt};

pub(crate) use self::access::sort_parts;
use crate::{
    ArrangementId, ColumnId, Comparison, Expr, LocalId, Mode, Op, Rel, Source, Storage,
    StoredRelation,
};

/// A view outlives the sizes that it was planned for, so no table is taken to be smaller than this.
const LEAST_MAINTAINED_ROWS: f64 = 100.0;
/// What one round of a loop, or one call of a function, is taken to bring.
const FEW_ROWS: f64 = 10.0;
/// A larger predicate is not tried on a sample.
const LARGEST_SAMPLED: usize = 200;

pub(crate) struct Estimator {
    stored: HashMap<ArrangementId, StoredRelation>,
    locals: HashMap<LocalId, f64>,
    /// The columns of loops' bindings, by position, that are keys by themselves.
    loop_keys: HashSet<(LocalId, usize)>,
    origins: HashMap<ColumnId, Origin>,
    least_rows: f64,
    pub(crate) mode: Mode,
    /// Whether the first error ends the query. In a view or a loop it may be taken back.
    errors_are_final: bool,
    /// What samples have shown, of stored columns and of predicates on their positions.
    values: RefCell<HashMap<(ArrangementId, usize), Option<f64>>>,
    shares: RefCell<HashMap<(ArrangementId, Vec<Expr>), f64>>,
}

/// The stored column that a column's values come from.
#[derive(Clone, Copy)]
struct Origin {
    relation: ArrangementId,
    position: usize,
    /// The first column of the `Get`, which tells two reads of a relation apart.
    read: ColumnId,
}

impl Estimator {
    pub(super) fn new(rel: &Rel, storage: &dyn Storage, mode: Mode) -> Self {
        let least_rows = if mode == Mode::Maintained { LEAST_MAINTAINED_ROWS } else { 1.0 };
        let (stored, locals, loop_keys, origins, values, shares) = Default::default();
        let mut estimator = Self {
            stored,
            locals,
            loop_keys,
            origins,
            least_rows,
            mode,
            errors_are_final: mode == Mode::Once,
            values,
            shares,
        };
        rel.walk(&mut |rel| {
            estimator.errors_are_final &= !matches!(rel, Rel::Loop { .. });
            if let Rel::Get { source: Source::Stored(id), .. } = rel {
                // Counting a table's rows may merge pending ones into it.
                let describe = || interrupt::shield(|| storage.describe(*id));
                estimator.stored.entry(*id).or_insert_with(describe);
            }
        });
        estimator.learn(rel);
        estimator
    }

    /// Call it again when a pass has added columns or bindings.
    pub(super) fn learn(&mut self, rel: &Rel) {
        if !rel.children().is_empty() {
            self.trace(rel, &mut HashMap::default());
        }
    }

    pub(crate) fn stored(&self, id: ArrangementId) -> &StoredRelation {
        &self.stored[&id]
    }

    /// Whether the plan is a view's, and some input can lose rows. Otherwise it may be
    /// coordination-free, which no choice by sizes must change.
    pub(super) fn retracts(&self) -> bool {
        self.mode == Mode::Maintained && self.stored.values().any(|stored| !stored.contents.grows)
    }

    pub(super) fn has_samples(&self) -> bool {
        self.stored.values().all(|stored| stored.contents.sample.is_some())
    }

    pub(crate) fn rows(&self, rel: &Rel) -> f64 {
        let rows = match rel {
            Rel::Values { rows, .. } => rows.len() as f64,
            Rel::Get { source: Source::Stored(id), .. } => self.stored_rows(*id),
            Rel::Get { source: Source::Local(id), .. } => {
                self.locals.get(id).copied().unwrap_or(FEW_ROWS)
            }
            Rel::Filter { input, predicates } => {
                let fixed: Vec<_> = predicates.iter().filter_map(fixed_column).collect();
                if self.is_unique(input, &fixed) {
                    return 1.0;
                }
                self.rows(input) * self.share(input, predicates)
            }
            Rel::FlatMap { input, .. } => self.rows(input) * FEW_ROWS * FEW_ROWS,
            Rel::Join { inputs, predicates } => self.rows_of_join(inputs, predicates),
            Rel::Reduce { input, keys, .. } => {
                let rows = self.rows(input);
                self.groups(rows, keys).unwrap_or(rows / 2.0)
            }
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

    pub(super) fn rows_of_join(&self, inputs: &[Rel], predicates: &[Expr]) -> f64 {
        let sizes = inputs.iter().map(|input| self.rows(input));
        match self.share_of_pairs(predicates) {
            Some(share) => sizes.product::<f64>() * share,
            None => sizes.fold(1.0, f64::max),
        }
    }

    /// The rows before the filters on top.
    pub(crate) fn unfiltered_rows(&self, rel: &Rel) -> f64 {
        match rel {
            Rel::Filter { input, .. } | Rel::Map { input, .. } => self.unfiltered_rows(input),
            _ => self.rows(rel),
        }
    }

    /// How many groups `rows` rows make, if samples tell.
    pub(crate) fn groups(&self, rows: f64, keys: &[ColumnId]) -> Option<f64> {
        let possible: f64 = keys.iter().map(|&id| self.values(id)).product::<Option<_>>()?;
        Some((possible * -(-rows / possible).exp_m1()).min(rows))
    }

    /// How many values a column has before any filter, if a key or a sample tells.
    pub(crate) fn values(&self, column: ColumnId) -> Option<f64> {
        let Origin { relation, position, .. } = *self.origins.get(&column)?;
        let (stored, assumed) = (self.stored(relation), self.stored_rows(relation));
        if self.is_key(relation, |at| at == position) {
            return Some(assumed);
        }
        *self.values.borrow_mut().entry((relation, position)).or_insert_with(|| {
            let rows = stored.contents.rows as f64;
            let values =
                sample::distinct_values(&stored.contents.sample.as_ref()?.column(position), rows);
            Some(if values >= rows { assumed } else { values })
        })
    }

    /// How many values a key has, in the relation that `key` reads.
    pub(crate) fn values_of_key(&self, key: &Expr) -> Option<f64> {
        self.values(key_column(key)?)
    }

    /// The share of a relation's rows that pass.
    pub(crate) fn share(&self, rel: &Rel, predicates: &[Expr]) -> f64 {
        let guess = |predicate| self.guess_share(predicate);
        let Rel::Get { source: Source::Stored(id), columns } = rel else {
            return predicates.iter().map(guess).product();
        };
        let Some(sample) = &self.stored(*id).contents.sample else {
            return predicates.iter().map(guess).product();
        };
        let position = |id| columns.iter().find(|read| read.1 == id).map(|read| ColumnId(read.0));
        let varies = |expr: &Expr| match expr.op {
            Op::Call(function, _) => function.volatility != Volatility::Immutable,
            Op::Column(id) => position(id).is_none(),
            _ => matches!(expr.op, Op::Parameter(_)),
        };
        let (tried, guessed): (Vec<_>, Vec<_>) =
            predicates.iter().partition(|it| !it.any(&varies) && it.size() <= LARGEST_SAMPLED);
        let mut tried: Vec<Expr> = tried.into_iter().cloned().collect();
        tried.iter_mut().for_each(|predicate| predicate.rename(|id| position(id).unwrap_or(id)));
        let mut shares = self.shares.borrow_mut();
        let share = shares.entry((*id, tried)).or_insert_with_key(|(_, tried)| {
            let read: Vec<_> = tried.iter().flat_map(Expr::columns).collect();
            let width = read.iter().map(|id| id.0 + 1).max().unwrap_or(0);
            let column = |at| match read.contains(&ColumnId(at)) {
                true => Arc::new(sample.column(at)),
                false => Arc::new(Column::default()),
            };
            let rows =
                Batch { columns: (0..width).map(column).collect(), diffs: vec![1; sample.rows] };
            sample::share(&rows, tried)
        });
        *share * guessed.into_iter().map(guess).product::<f64>()
    }

    pub(crate) fn guess_share(&self, predicate: &Expr) -> f64 {
        match predicate.op {
            Op::Compare(Comparison::Eq | Comparison::Same) | Op::IsNull => {
                fixed_column(predicate).and_then(|id| self.values(id)).map_or(0.05, f64::recip)
            }
            Op::Compare(Comparison::Ne) | Op::Not => 0.9,
            Op::In => (0.05 * predicate.args.len() as f64).min(0.5),
            _ => 0.3,
        }
    }

    /// Whether no two rows agree in `columns`, NULLs aside.
    pub(crate) fn is_unique(&self, rel: &Rel, columns: &[ColumnId]) -> bool {
        match rel {
            Rel::Filter { input, .. } | Rel::Map { input, .. } | Rel::TopK { input, .. } => {
                self.is_unique(input, columns)
            }
            Rel::Reduce { keys, .. } => keys.iter().all(|key| columns.contains(key)),
            Rel::Get { source: Source::Stored(id), columns: read } => self
                .is_key(*id, |position| {
                    read.iter().any(|(at, id)| *at == position && columns.contains(id))
                }),
            _ => false,
        }
    }

    /// Like [`Self::is_unique`], and it looks into loops. It is only for estimates.
    pub(crate) fn seems_unique(&self, rel: &Rel, column: ColumnId) -> bool {
        match rel {
            Rel::Filter { input, .. } | Rel::Map { input, .. } => self.seems_unique(input, column),
            Rel::Loop { body, .. } | Rel::Let { body, .. } => self.seems_unique(body, column),
            Rel::Get { source: Source::Local(local), columns } => columns
                .iter()
                .any(|&(at, id)| id == column && self.loop_keys.contains(&(*local, at))),
            _ => self.is_unique(rel, &[column]),
        }
    }

    fn is_key(&self, relation: ArrangementId, has: impl Fn(usize) -> bool) -> bool {
        let is_given = |part: &Expr| key_column(part).is_some_and(|at| has(at.0));
        let mut unique = self.stored(relation).arrangements.iter().filter(|of| of.unique);
        unique.any(|of| of.layout.key().iter().all(is_given))
    }

    fn stored_rows(&self, id: ArrangementId) -> f64 {
        self.least_rows.max(self.stored(id).contents.rows as f64)
    }

    /// The share of all combinations of rows that a join keeps, if each key's values are known.
    fn share_of_pairs(&self, predicates: &[Expr]) -> Option<f64> {
        let (mut share, mut links) = (1.0, BTreeMap::<_, Vec<f64>>::new());
        for predicate in predicates {
            if !matches!(predicate.op, Op::Compare(Comparison::Eq | Comparison::Same)) {
                share *= self.guess_share(predicate);
                continue;
            }
            let values = predicate.args.iter().filter_map(|key| self.values_of_key(key));
            let origins =
                predicate.args.iter().filter_map(|key| self.origins.get(&key_column(key)?));
            let mut reads: Vec<_> = origins.map(|origin| (origin.read, origin.relation)).collect();
            reads.sort_unstable();
            links.entry(reads).or_default().push(values.reduce(f64::max)?);
        }
        for (reads, values) in links {
            let rows = reads.iter().map(|&(_, relation)| self.stored_rows(relation));
            share /= combined_values(&values, rows.fold(f64::MAX, f64::min));
        }
        Some(share)
    }

    /// `bound` has the columns of the bindings.
    fn trace(&mut self, rel: &Rel, bound: &mut HashMap<LocalId, Vec<ColumnId>>) {
        for (at, child) in rel.children().into_iter().enumerate() {
            self.trace(child, bound);
            if let (Rel::Let { binding, .. }, 0) = (rel, at) {
                self.locals.insert(binding.id, self.rows(child));
                bound.insert(binding.id, binding.value.columns.clone());
            }
            if let Rel::Loop { bindings, .. } = rel
                && let Some(binding) = bindings.get(at)
            {
                self.loop_keys.retain(|key| key.0 != binding.id);
                for (position, &column) in binding.value.columns.iter().enumerate() {
                    if self.seems_unique(child, column) {
                        self.loop_keys.insert((binding.id, position));
                    }
                }
            }
        }
        let copies: Vec<(ColumnId, ColumnId)> = match rel {
            &Rel::Get { source: Source::Stored(relation), ref columns } => {
                let origin =
                    |&(position, id)| (id, Origin { relation, position, read: columns[0].1 });
                return self.origins.extend(columns.iter().map(origin));
            }
            Rel::Get { source: Source::Local(id), columns } if bound.contains_key(id) => {
                columns.iter().map(|&(at, copy)| (copy, bound[id][at])).collect()
            }
            Rel::Map { computed, .. } => {
                computed.iter().filter_map(|(id, expr)| Some((*id, expr.as_column()?))).collect()
            }
            Rel::Union { inputs, columns } if !inputs.is_empty() => {
                columns.iter().copied().zip(inputs[0].columns.iter().copied()).collect()
            }
            _ => return,
        };
        for (copy, original) in copies {
            self.origins.extend(self.origins.get(&original).map(|&origin| (copy, origin)));
        }
    }
}

/// The values of a key of several parts, which link two relations of which the smaller has `rows`.
pub(crate) fn combined_values(parts: &[f64], rows: f64) -> f64 {
    parts.iter().copied().fold(parts.iter().product::<f64>().min(rows), f64::max)
}

/// The column that is compared, as it is or by its canonical key.
pub(crate) fn key_column(key: &Expr) -> Option<ColumnId> {
    if key.op == Op::Key { key.args[0].as_column() } else { key.as_column() }
}

/// The column that a predicate sets equal to a constant.
fn fixed_column(predicate: &Expr) -> Option<ColumnId> {
    let (Op::Compare(Comparison::Eq), [left, right]) = (&predicate.op, &predicate.args[..]) else {
        return None;
    };
    key_column(left)
        .filter(|_| right.is_constant())
        .or(key_column(right).filter(|_| left.is_constant()))
}
