//! What a statement that changes rows asks the server to do.

use std::borrow::Cow;
use std::sync::Arc;

use tidewell_plan::{Arrangement, ArrangementId, ColumnId, Layout, Query, Rel, Source};
use tidewell_syntax::ast::{LockStrength, LockWait};

use crate::{Field, Table};

/// `INSERT`, `UPDATE`, `DELETE`, or a query that has one of them in its `WITH` or locks rows.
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
    Lock(Lock),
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
    /// The first column of the query's read of the rows that it updates or deletes.
    pub(crate) marker: Option<ColumnId>,
}

/// `FOR UPDATE` and its kin: locks the rows of a query in their order, and passes them on.
#[derive(Clone, Debug)]
pub struct Lock {
    pub query: usize,
    pub passed: usize,
    pub targets: Vec<LockTarget>,
    /// A query whose one row is a limit and an offset. No more rows are locked than those take.
    pub counts: Option<usize>,
    /// For `WITH TIES`, how many of the query's last columns are its sort keys.
    pub ties: usize,
}

#[derive(Clone, Debug)]
pub struct LockTarget {
    pub table: Arc<Table>,
    /// Where its stored row starts in the query's rows.
    pub first: usize,
    pub strength: LockStrength,
    pub wait: LockWait,
    /// The first column of the query's read of the table.
    pub(crate) marker: ColumnId,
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

    pub(crate) fn main_change(&self) -> Option<&Change> {
        self.steps[self.main?].as_change()
    }

    /// What an error calls it.
    pub fn command(&self) -> Cow<'static, str> {
        match (self.main_change(), self.steps.iter().find_map(Step::as_lock)) {
            (Some(main), _) => main.kind.command().into(),
            (None, Some(lock)) => format!("SELECT {}", lock.targets[0].strength).into(),
            (None, None) => "SELECT".into(),
        }
    }

    /// Whether it locks rows that its queries have found, which may then need a [`Self::recheck`].
    pub fn locks_found_rows(&self) -> bool {
        self.steps.iter().any(|step| step.as_lock().is_some())
            || self.changes().any(|change| change.marker.is_some())
    }

    /// A step's query, reading a relation of a few newer rows in place of each table whose rows the
    /// step changes or locks. Those relations are given in the order of the step's targets.
    pub fn recheck(&self, query: usize) -> (Query, Vec<Arrangement>) {
        let locks = self.steps.iter().filter_map(Step::as_lock).filter(|it| it.query == query);
        let locked = locks.flat_map(|lock| &lock.targets).map(|it| (it.marker, &it.table));
        let changes = self.changes().filter(|it| it.query == query);
        let targets = changes.filter_map(|it| Some((it.marker?, &it.table))).chain(locked);
        let (mut query, mut relations) = (self.queries[query].clone(), Vec::new());
        for (marker, table) in targets {
            let (at, layout) = (self.passed.len() + relations.len(), Arc::clone(&table.layout));
            let relation =
                Arrangement { unique: false, ..passed_relation(at, &table.name, layout) };
            redirect(&mut query.output.rel, marker, relation.id);
            relations.push(relation);
        }
        (query, relations)
    }
}

/// The engine's ids count up from the other end.
pub(crate) fn passed_relation(at: usize, name: &str, layout: Arc<Layout>) -> Arrangement {
    let (id, name) = (ArrangementId(u64::MAX - at as u64), name.to_owned());
    Arrangement { id, relation: name.clone(), name, is_view: false, layout, unique: true }
}

/// Points the read that has `marker` at another relation, and returns whether `rel` has that read.
/// Rows that have passed a limit once need not pass it again.
fn redirect(rel: &mut Rel, marker: ColumnId, to: ArrangementId) -> bool {
    if let Rel::Get { source: Source::Stored(id), columns } = rel
        && columns.first() == Some(&(0, marker))
    {
        *id = to;
        return true;
    }
    let found = rel.children_mut().into_iter().any(|child| redirect(child, marker, to));
    if found && let Rel::TopK { input, .. } = rel {
        *rel = input.take();
    }
    found
}

impl Step {
    pub fn as_change(&self) -> Option<&Change> {
        if let Self::Change(change) = self { Some(change) } else { None }
    }

    pub fn as_lock(&self) -> Option<&Lock> {
        if let Self::Lock(lock) = self { Some(lock) } else { None }
    }
}

impl Change {
    pub(crate) fn new(kind: WriteKind, table: Arc<Table>, query: usize) -> Self {
        let (defaults, on_conflict, returning, marker) = Default::default();
        Self { kind, table, query, defaults, joined: false, on_conflict, returning, marker }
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
