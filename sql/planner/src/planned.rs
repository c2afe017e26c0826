//! What a statement asks the server to do.

use std::sync::Arc;

use tidewell_data::{Error, Type};
use tidewell_plan::{ArrangementId, Expr, Layout, Query};
use tidewell_syntax::ast::NamedOption;

use crate::{Edit, Field, Table};

/// It holds for as long as [`crate::Catalog::version`] and the settings in the context do. A
/// [`Work::Ddl`] contains new ids, so it can be executed only once.
#[derive(Clone, Debug)]
pub struct Planned {
    pub work: Work,
    /// The type of each parameter. None is `Unknown`.
    pub parameters: Vec<Type>,
}

#[derive(Clone, Debug)]
pub enum Work {
    Select(Select),
    Write(Write),
    CopyIn(CopyIn),
    CopyOut(CopyOut),
    Subscribe(Subscribe),
    Ddl(Ddl),
    Explain(Explain),
}

#[derive(Clone, Debug)]
pub struct Select {
    pub query: Query,
    pub fields: Vec<Field>,
}

/// `INSERT`, `UPDATE` or `DELETE`. Each row of the query, with its copies, counts in the tag.
#[derive(Clone, Debug)]
pub struct Write {
    pub kind: WriteKind,
    pub table: Arc<Table>,
    pub query: Query,
}

/// Says what the query's rows are. New rows have yet to be checked for `NOT NULL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// Stored rows to add. A row id is NULL, and each copy of the row needs one of its own.
    Insert,
    /// The stored row to remove and then the one to add, so twice the table's stored width.
    Update,
    /// Stored rows to remove.
    Delete,
}

/// `COPY … FROM STDIN`.
#[derive(Clone, Debug)]
pub struct CopyIn {
    pub table: Arc<Table>,
    /// The columns of the input. `row` applies their type modifiers.
    pub fields: Vec<Field>,
    /// The stored row, over the input's columns by position. It is as for [`WriteKind::Insert`].
    pub row: Vec<Expr>,
    /// As written: the format belongs to the wire.
    pub options: Vec<NamedOption>,
}

/// `COPY … TO STDOUT`.
#[derive(Clone, Debug)]
pub struct CopyOut {
    pub source: RowSource,
    /// As written: the format belongs to the wire.
    pub options: Vec<NamedOption>,
}

#[derive(Clone, Debug)]
pub enum RowSource {
    Select(Select),
    Subscribe(Subscribe),
}

#[derive(Clone, Debug)]
pub struct Subscribe {
    pub source: SubscribeSource,
    /// `_time`, `_progress` if it is asked for, `_diff`, and then the source's columns.
    pub fields: Vec<Field>,
    /// The catalog objects that it names. Dropping one of them ends it.
    pub reads: Vec<ArrangementId>,
    pub snapshot: bool,
    pub progress: bool,
    /// Set for `TAIL`, which answers as `COPY … TO STDOUT` with a header line.
    pub tail: Option<TailFormat>,
}

#[derive(Clone, Debug)]
pub enum SubscribeSource {
    /// An arrangement whose layout has exactly the columns wanted.
    Arrangement(ArrangementId),
    /// Needs a dataflow of its own for as long as the subscription lasts.
    Query(Query),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TailFormat {
    Text,
    Csv,
}

/// A change of the catalog. With `IF [NOT] EXISTS`, and for `REFRESH`, there may be nothing to do.
#[derive(Clone, Debug)]
pub struct Ddl {
    pub command: Command,
    /// For [`crate::Catalog::apply`], in order.
    pub edits: Vec<Edit>,
    /// For the engine, in order. They read only what the catalog had before the edits.
    pub actions: Vec<Action>,
    pub notices: Vec<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    CreateTable,
    CreateView,
    CreateMaterializedView,
    CreateIndex,
    DropTable,
    DropView,
    DropMaterializedView,
    DropIndex,
    Refresh,
}

impl Command {
    /// PostgreSQL answers `SELECT n` instead when it has filled a new materialized view.
    pub fn tag(self) -> &'static str {
        match self {
            Self::CreateTable => "CREATE TABLE",
            Self::CreateView => "CREATE VIEW",
            Self::CreateMaterializedView => "CREATE MATERIALIZED VIEW",
            Self::CreateIndex => "CREATE INDEX",
            Self::DropTable => "DROP TABLE",
            Self::DropView => "DROP VIEW",
            Self::DropMaterializedView => "DROP MATERIALIZED VIEW",
            Self::DropIndex => "DROP INDEX",
            Self::Refresh => "REFRESH MATERIALIZED VIEW",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    /// `unique` if it has a primary key.
    CreateTable {
        id: ArrangementId,
        layout: Arc<Layout>,
        unique: bool,
    },
    /// An index on a table.
    CreateIndex {
        id: ArrangementId,
        table: ArrangementId,
        layout: Arc<Layout>,
        unique: bool,
    },
    /// A maintained query: a materialized view, or an index on a view. `name` is the view's.
    CreateView {
        id: ArrangementId,
        name: String,
        query: Query,
        layout: Arc<Layout>,
    },
    Remove(ArrangementId),
}

#[derive(Clone, Debug)]
pub enum Explain {
    /// A query or a write.
    Once(Query),
    /// A materialized view yet to be made, or a subscription.
    Maintained(Query),
    /// A materialized view that exists. `query` is how it would be planned now.
    Existing { view: ArrangementId, query: Query },
}
