//! What a statement asks the server to do.

use std::sync::Arc;

use tidewell_data::{Error, Type};
use tidewell_plan::{ArrangementId, Expr, Layout, Query};
use tidewell_syntax::ast::{NamedOption, ObjectKind, OnCommit};

use crate::{Edit, Field, ForeignKey, Table, Write};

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
    /// A `bigint` or `timestamptz` that reads no column. The query then reads no index.
    pub as_of: Option<Expr>,
}

/// `COPY … FROM STDIN`.
#[derive(Clone, Debug)]
pub struct CopyIn {
    pub table: Arc<Table>,
    /// The columns of the input. `row` applies their type modifiers.
    pub fields: Vec<Field>,
    /// The stored row, over the input's columns by position. It lacks its row id and its generated
    /// columns.
    pub row: Vec<Expr>,
    /// `WHERE`, over the stored row by position.
    pub filter: Option<Expr>,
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
    /// It has an answer.
    Write(Write),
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
    /// Like [`Select::as_of`].
    pub as_of: Option<Expr>,
    pub up_to: Option<Expr>,
    pub skip_errors: bool,
    pub snapshot: bool,
    pub progress: bool,
    /// Set for `EAGER`, which has only the source's columns: what to call the source in an error.
    pub eager: Option<String>,
    /// Set for `TAIL`, which answers as `COPY … TO STDOUT` with a header line.
    pub tail: Option<TailFormat>,
}

#[derive(Clone, Debug)]
pub enum SubscribeSource {
    /// An arrangement whose layout has exactly the columns wanted.
    Arrangement(ArrangementId),
    /// Needs a dataflow of its own for as long as the subscription lasts.
    Query(Box<Query>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TailFormat {
    Text,
    Csv,
}

/// A change of the catalog. With `IF [NOT] EXISTS` there may be nothing to do.
#[derive(Clone, Debug)]
pub struct Ddl {
    pub command: Command,
    /// For [`crate::Catalog::apply`], in order.
    pub edits: Vec<Edit>,
    /// For the engine, in order. Their queries read only what the catalog had before the edits.
    pub actions: Vec<Action>,
    pub notices: Vec<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    CreateTable,
    CreateView,
    CreateMaterializedView,
    CreateIndex,
    CreateTableAs,
    CreateSchema,
    CreateSequence,
    CreateType,
    CreateDomain,
    Alter(ObjectKind),
    Drop(ObjectKind),
    Comment,
    CreateDatabase,
    DropDatabase,
    /// Another statement about roles, privileges or databases, and its tag.
    Access(&'static str),
    Refresh,
    Truncate,
    Vacuum,
    Analyze,
}

impl Command {
    /// PostgreSQL answers `SELECT n` instead when it has filled a new table or materialized view.
    pub fn tag(self) -> &'static str {
        match self {
            Self::CreateTable => "CREATE TABLE",
            Self::CreateView => "CREATE VIEW",
            Self::CreateMaterializedView => "CREATE MATERIALIZED VIEW",
            Self::CreateIndex => "CREATE INDEX",
            Self::CreateTableAs => "CREATE TABLE AS",
            Self::CreateSchema => "CREATE SCHEMA",
            Self::CreateSequence => "CREATE SEQUENCE",
            Self::CreateType => "CREATE TYPE",
            Self::CreateDomain => "CREATE DOMAIN",
            Self::Alter(ObjectKind::Domain) => "ALTER DOMAIN",
            Self::Drop(ObjectKind::Domain) => "DROP DOMAIN",
            Self::Alter(ObjectKind::View) => "ALTER VIEW",
            Self::Alter(ObjectKind::MaterializedView) => "ALTER MATERIALIZED VIEW",
            Self::Alter(ObjectKind::Index) => "ALTER INDEX",
            Self::Alter(ObjectKind::Table) => "ALTER TABLE",
            Self::Alter(ObjectKind::Sequence) => "ALTER SEQUENCE",
            Self::Alter(ObjectKind::Schema) => "ALTER SCHEMA",
            Self::Alter(ObjectKind::Type) => "ALTER TYPE",
            Self::Comment => "COMMENT",
            Self::CreateDatabase => "CREATE DATABASE",
            Self::DropDatabase => "DROP DATABASE",
            Self::Access(tag) => tag,
            Self::Drop(ObjectKind::Table) => "DROP TABLE",
            Self::Drop(ObjectKind::View) => "DROP VIEW",
            Self::Drop(ObjectKind::MaterializedView) => "DROP MATERIALIZED VIEW",
            Self::Drop(ObjectKind::Index) => "DROP INDEX",
            Self::Drop(ObjectKind::Sequence) => "DROP SEQUENCE",
            Self::Drop(ObjectKind::Schema) => "DROP SCHEMA",
            Self::Drop(ObjectKind::Type) => "DROP TYPE",
            Self::Truncate => "TRUNCATE TABLE",
            Self::Vacuum => "VACUUM",
            Self::Analyze => "ANALYZE",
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
    /// Gives a materialized view the dataflow of `successor`, which has the same columns and is in
    /// no catalog.
    Replace {
        view: ArrangementId,
        successor: ArrangementId,
    },
    Remove(ArrangementId),
    /// Rebuilds a materialized view if it has failed. Any other is already up to date.
    Refresh(ArrangementId),
    /// Fills a new table that has a row id. The query gives the other columns.
    Load {
        table: ArrangementId,
        query: Query,
    },
    /// Of a partition, it removes those rows from the parent.
    Truncate(ArrangementId),
    /// Moves the rows of a table that has become a partition to its parent.
    Attach(ArrangementId),
    /// Fails with `error` if `condition`, which reads by position, is false for some stored row.
    Verify {
        table: ArrangementId,
        condition: Expr,
        error: Error,
    },
    /// Fails if some row of the table has no parent.
    VerifyForeignKey {
        table: ArrangementId,
        key: Arc<ForeignKey>,
    },
    /// Adds a last stored column to a table and its indexes.
    Widen {
        table: ArrangementId,
        filling: Filling,
    },
    /// The arrangement `key`, the table's own or an index, is no longer unique.
    Relax {
        table: ArrangementId,
        key: ArrangementId,
    },
    OnCommit(ArrangementId, OnCommit),
    /// [`Table::growth`] may have changed.
    Declare(ArrangementId),
    /// Keeps clients out of a database that is to be dropped. With `force`, ends those that are in.
    CloseDatabase {
        oid: u32,
        force: bool,
    },
}

/// What the rows that a table has get in a new column.
#[derive(Clone, Debug)]
pub enum Filling {
    /// Reads the stored row by position.
    Value(Expr),
    RowIds,
}

#[derive(Clone, Debug)]
pub struct Explain {
    pub format: tidewell_plan::explain::Format,
    pub subject: Explained,
}

#[derive(Clone, Debug)]
pub enum Explained {
    Once(Query),
    /// It is also explained as a materialized view, unless there is an obstacle to that.
    Select {
        query: Query,
        view: tidewell_data::Result<Box<Query>>,
    },
    Write(Write),
    /// A materialized view yet to be made, or a subscription.
    Maintained(Query),
    /// A materialized view that exists. `query` is how it would be planned now.
    Existing {
        view: ArrangementId,
        query: Query,
    },
}
