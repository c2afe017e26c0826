//! What a statement that changes rows asks the server to do.

use std::sync::Arc;

use tidewell_plan::{Arrangement, ArrangementId, Layout, Query};

use crate::{Field, Table};

/// `INSERT`, `UPDATE`, `DELETE`, or a query that has one of them in its `WITH`.
///
/// All its queries read the database as it was when the statement began. They may also read
/// *passed* relations, in which an earlier step has left rows. Column 0 of those numbers the rows.
#[derive(Clone, Debug)]
pub struct Write {
    /// Steps name them by position.
    pub queries: Vec<Query>,
    /// Steps name them by position.
    pub passed: Vec<Arrangement>,
    pub steps: Vec<Step>,
    /// The step that the command tag counts. A `SELECT` has none.
    pub main: Option<usize>,
    /// `RETURNING`, or the `SELECT`. It runs last.
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub query: usize,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Change(Change),
    /// Computes a volatile `WITH` query, so that all its readers see the same rows.
    Compute {
        query: usize,
        passed: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: WriteKind,
    pub table: Arc<Table>,
    pub query: usize,
    /// The positions in `table.columns` whose default is still to be evaluated for each new row.
    pub defaults: Vec<usize>,
    /// The query may give a stored row several times, of which the first counts.
    pub joined: bool,
    pub on_conflict: Option<OnConflict>,
    /// Receives each row that is added, or else removed, and then the query's further columns.
    pub returning: Option<usize>,
}

/// Says how the query's rows start. New rows lack their generated columns, and are unchecked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// Stored rows to add. A row id is NULL, and each copy of the row needs one of its own.
    Insert,
    /// The stored row to remove and then the one to add, so twice the table's stored width.
    Update,
    /// Stored rows to remove.
    Delete,
}

#[derive(Clone, Debug)]
pub struct OnConflict {
    /// The unique keys in which a conflict is no error.
    pub arbiters: Vec<Arbiter>,
    /// `None` is `DO NOTHING`.
    pub update: Option<ConflictUpdate>,
}

#[derive(Clone, Debug)]
pub struct Arbiter {
    pub id: ArrangementId,
    pub layout: Arc<Layout>,
}

#[derive(Clone, Copy, Debug)]
pub struct ConflictUpdate {
    /// Receives each conflict: the stored row, and then the proposed one.
    pub passed: usize,
    /// For each conflict that passes `WHERE`, its number and the new stored row.
    pub query: usize,
}

impl Write {
    /// A single change, of whole stored rows.
    pub fn plain(kind: WriteKind, table: Arc<Table>, query: Query) -> Self {
        let steps = vec![Step::Change(Change::new(kind, table, 0))];
        Self { queries: vec![query], passed: Vec::new(), steps, main: Some(0), answer: None }
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().filter_map(Step::as_change)
    }

    pub fn main_change(&self) -> Option<&Change> {
        self.steps[self.main?].as_change()
    }
}

impl Step {
    pub fn as_change(&self) -> Option<&Change> {
        if let Self::Change(change) = self { Some(change) } else { None }
    }
}

impl Change {
    pub(crate) fn new(kind: WriteKind, table: Arc<Table>, query: usize) -> Self {
        let defaults = Vec::new();
        Self { kind, table, query, defaults, joined: false, on_conflict: None, returning: None }
    }

    pub fn conflict_update(&self) -> Option<ConflictUpdate> {
        self.on_conflict.as_ref()?.update
    }
}

impl WriteKind {
    pub fn command(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}
