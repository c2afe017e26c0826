//! What the optimizer knows of stored relations.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewell_data::{Batch, Column, Env, Result};

use crate::Expr;

/// Names a table, a materialized view or an index in the engine. Ids grow, and are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ArrangementId(pub u64);

/// How an arrangement keeps a relation's rows: all their columns, sorted by a key.
///
/// A part of the key that is more than a column is stored too, after the relation's own columns.
/// Rows are dealt to workers by the first part alone, so that any prefix of the key can be sought.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    width: usize,
    key: Vec<Expr>,
    order: Vec<usize>,
}

impl Layout {
    /// `key` reads the relation's columns by position. With no key, rows sort by their columns.
    pub fn new(width: usize, key: Vec<Expr>) -> Self {
        let key: Vec<Expr> = key.into_iter().map(Expr::key).collect();
        let mut computed = width..;
        let position = |part: &Expr| part.as_column().map(|id| id.0).or_else(|| computed.next());
        let mut order: Vec<usize> = key.iter().filter_map(position).collect();
        let rest: Vec<usize> = (0..width).filter(|at| !order.contains(at)).collect();
        order.extend(rest);
        Self { width, key, order }
    }

    /// The number of the relation's own columns.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn stored_width(&self) -> usize {
        self.width + self.computed().count()
    }

    pub fn key(&self) -> &[Expr] {
        &self.key
    }

    /// The key of each of the relation's rows.
    pub fn keys(&self, rows: &Batch) -> Result<Batch> {
        let columns = self.key.iter().map(|part| part.try_evaluate(rows, &Env::default()));
        Ok(Batch { columns: columns.collect::<Result<_>>()?, diffs: rows.diffs.clone() })
    }

    /// The parts of the key that are stored after the relation's columns.
    pub fn computed(&self) -> impl Iterator<Item = &Expr> {
        self.key.iter().filter(|part| part.as_column().is_none())
    }

    /// The stored columns in sort order: the key's first, then all the others.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The stored columns that choose a row's worker.
    pub fn route(&self) -> &[usize] {
        &self.order[..self.order.len().min(1)]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arrangement {
    pub id: ArrangementId,
    pub name: String,
    /// The name of the table or view whose rows it has, which for an index is not its own.
    pub relation: String,
    pub is_view: bool,
    pub layout: Arc<Layout>,
    /// No two rows share a key without NULLs.
    pub unique: bool,
}

#[derive(Clone)]
pub struct StoredRelation {
    /// The relation's own arrangement, then its indexes.
    pub arrangements: Vec<Arrangement>,
    pub contents: Contents,
}

/// What is known of a relation's rows when a plan is made. No result depends on it.
#[derive(Clone, Default)]
pub struct Contents {
    pub rows: usize,
    /// Whether it loses no rows, so that a view of it may be coordination-free.
    pub grows: bool,
    pub sample: Option<Sample>,
}

/// All of a relation's rows, or else [`Self::ROWS`] of them, in stretches of neighbours.
#[derive(Clone)]
pub struct Sample {
    pub(crate) rows: usize,
    read: Arc<dyn Fn(usize) -> Column + Send + Sync>,
}

impl Contents {
    pub fn sized(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }
}

impl Sample {
    pub const ROWS: usize = 2048;
    pub const STRETCH: usize = 8;

    /// `read` gives the stored column at a position.
    pub fn new(rows: usize, read: Arc<dyn Fn(usize) -> Column + Send + Sync>) -> Self {
        Self { rows, read }
    }

    pub(crate) fn column(&self, position: usize) -> Column {
        (self.read)(position)
    }
}

pub trait Storage {
    /// Describes a relation that the plan reads.
    fn describe(&self, relation: ArrangementId) -> StoredRelation;
}
