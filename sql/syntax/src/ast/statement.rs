//! The list of statements, and those that act on the session.

use super::{
    Access, Alter, Comment, CopyStatement, CreateIndex, CreateSequence, CreateTable, CreateTableAs,
    CreateType, CreateView, Dml, DropObjects, Expr, Ident, LockWait, Name, NamedOption, Query,
    RoleSpec, SourceStatement, Span, Truncate, TypeName,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub kind: StatementKind,
    /// The time at which a query reads.
    pub as_of: Option<Box<Expr>>,
    /// From its first token to its last, without the semicolon.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StatementKind {
    /// A query, `INSERT`, `UPDATE` or `DELETE`.
    Dml(Dml),
    Truncate(Truncate),
    Copy(Box<CopyStatement>),
    Subscribe(Box<Subscribe>),

    CreateTable(Box<CreateTable>),
    CreateTableAs(Box<CreateTableAs>),
    CreateView(Box<CreateView>),
    CreateIndex(Box<CreateIndex>),
    CreateSchema {
        name: Ident,
        if_not_exists: bool,
        /// `AUTHORIZATION`.
        owner: RoleSpec,
    },
    CreateType(Box<CreateType>),
    CreateSequence(Box<CreateSequence>),
    Refresh {
        view: Name,
        with_data: bool,
    },
    Alter(Box<Alter>),
    Drop(DropObjects),
    Comment(Box<Comment>),
    Access(Box<Access>),
    Source(Box<SourceStatement>),

    Checkpoint,
    /// Nothing can be listened to, so there is nothing to stop.
    Unlisten,
    Transaction(Transaction),
    Lock(LockTable),
    /// Special forms get their setting's name: `SET TIME ZONE` is `timezone`, `SET SCHEMA` is
    /// `search_path`, `SET NAMES` is `client_encoding`, and there are `role` and
    /// `session_authorization`.
    Set {
        name: Ident,
        value: SetValue,
        local: bool,
    },
    /// No `names` stands for `ALL`.
    SetConstraints {
        names: Vec<Name>,
        deferred: bool,
    },
    /// `None` for `RESET ALL`.
    Reset(Option<Ident>),
    /// `None` for `SHOW ALL`.
    Show(Option<Ident>),
    Discard(Discard),

    /// The statement is a `Dml`.
    Prepare {
        name: Ident,
        parameter_types: Vec<TypeName>,
        statement: Box<Statement>,
    },
    Execute {
        name: Ident,
        arguments: Vec<Expr>,
    },
    /// `None` for `DEALLOCATE ALL`.
    Deallocate(Option<Ident>),
    Declare(Box<Declare>),
    Fetch(Fetch),
    Move(Fetch),
    /// `None` for `CLOSE ALL`.
    Close(Option<Ident>),

    /// A bare `ANALYZE` or `VERBOSE` appears among the options, here and in the next two.
    Explain {
        options: Vec<NamedOption>,
        subject: ExplainSubject,
    },
    Vacuum {
        options: Vec<NamedOption>,
        tables: Vec<TableColumns>,
    },
    Analyze {
        options: Vec<NamedOption>,
        tables: Vec<TableColumns>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subscribe {
    /// Spelled `TAIL`, so it answers as `COPY … TO STDOUT`.
    pub tail: bool,
    pub subject: SubscribeSubject,
    pub options: Vec<NamedOption>,
    pub as_of: Option<Expr>,
    pub up_to: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SubscribeSubject {
    Relation(Name),
    Query(Box<Query>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transaction {
    Begin(Vec<TransactionMode>),
    /// `START TRANSACTION`, which differs from `BEGIN` in its command tag.
    Start(Vec<TransactionMode>),
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(Ident),
    Release(Ident),
    RollbackTo(Ident),
    /// `SET TRANSACTION`.
    SetModes(Vec<TransactionMode>),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION`.
    SetDefaultModes(Vec<TransactionMode>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionMode {
    Isolation(Isolation),
    ReadOnly(bool),
    Deferrable(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LockTable {
    pub tables: Vec<Name>,
    pub mode: LockMode,
    /// Never `SkipLocked`.
    pub wait: LockWait,
}

/// From the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SetValue {
    Default,
    /// `FROM CURRENT`.
    Current,
    /// Words, strings and signed numbers, as text; never empty. The time zone `INTERVAL '1:00'`
    /// is the text `INTERVAL '1:00'`, as PostgreSQL hands it to the setting.
    List(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temporary,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declare {
    pub name: Ident,
    pub binary: bool,
    /// `[NO] SCROLL`, if written.
    pub scroll: Option<bool>,
    pub hold: bool,
    /// A query or a `Subscribe`.
    pub statement: Statement,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub cursor: Ident,
    pub direction: FetchDirection,
    /// `WITH (timeout = '1s')`.
    pub options: Vec<NamedOption>,
}

/// A count may be zero or negative. `NEXT` is `Forward(1)`, and `LAST` is `Absolute(-1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchDirection {
    Forward(i64),
    ForwardAll,
    Backward(i64),
    BackwardAll,
    Absolute(i64),
    Relative(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExplainSubject {
    /// A `Dml`, `Subscribe`, `CreateTableAs`, materialized `CreateView`, `Refresh`, `Declare` or
    /// `Execute`.
    Statement(Box<Statement>),
    /// `EXPLAIN MATERIALIZED VIEW name`.
    MaterializedView(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableColumns {
    pub table: Name,
    pub columns: Vec<Ident>,
}
