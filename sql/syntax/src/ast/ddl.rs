//! Statements that create, alter and drop objects.

use super::{Expr, Ident, Name, NamedOption, NullsOrder, Query, Span, TypeName, TypedColumn};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Persistence {
    Permanent,
    Temporary,
    Unlogged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCommit {
    PreserveRows,
    DeleteRows,
    Drop,
}

/// What `CREATE TABLE` and `CREATE TABLE AS` both say about the new table.
#[derive(Clone, Debug, PartialEq)]
pub struct NewTable {
    pub name: Name,
    pub persistence: Persistence,
    pub if_not_exists: bool,
    pub options: Vec<NamedOption>,
    pub on_commit: Option<OnCommit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub table: NewTable,
    pub elements: Vec<TableElement>,
    /// The columns of `PARTITION BY RANGE`, if it has that.
    pub partition_by: Vec<Ident>,
    /// With this, the elements are all constraints.
    pub partition_of: Option<(Name, PartitionBound)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PartitionBound {
    Default,
    /// `MINVALUE` and `MAXVALUE` are read as columns.
    Range {
        from: Vec<Expr>,
        to: Vec<Expr>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableElement {
    Column(ColumnDefinition),
    Constraint(Constraint),
    /// `LIKE source`, with the net effect of its `INCLUDING` and `EXCLUDING` clauses.
    Like {
        source: Name,
        including: Vec<LikeProperty>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LikeProperty {
    Comments,
    Compression,
    Constraints,
    Defaults,
    Generated,
    Identity,
    Indexes,
    Statistics,
    Storage,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDefinition {
    pub name: Ident,
    pub type_name: TypeName,
    pub collation: Option<Name>,
    /// A key constraint here lists this column, as if it were a table constraint.
    pub constraints: Vec<Constraint>,
}

/// An expression that the catalog keeps. The text of `span` parses to it again.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredExpr {
    pub expr: Expr,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub name: Option<Ident>,
    pub kind: ConstraintKind,
    /// Only a check or a foreign key may have `NOT VALID`.
    pub not_valid: bool,
    pub position: usize,
}

/// The kinds before `Check` occur only on columns.
#[derive(Clone, Debug, PartialEq)]
pub enum ConstraintKind {
    Null,
    NotNull,
    Default(StoredExpr),
    /// `GENERATED {ALWAYS | BY DEFAULT} AS IDENTITY`.
    Identity {
        always: bool,
        options: Vec<SequenceOption>,
    },
    /// `GENERATED ALWAYS AS (…) STORED`.
    Generated(StoredExpr),
    Merge(Merge),
    Check(StoredExpr),
    Unique(Key),
    PrimaryKey(Key),
    ForeignKey(Box<ForeignKey>),
}

/// `MERGE function [(rank)]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub function: Ident,
    pub rank: Option<Ident>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub columns: Vec<Ident>,
    pub nulls_not_distinct: bool,
    pub include: Vec<Ident>,
    pub options: Vec<NamedOption>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ForeignKey {
    pub columns: Vec<Ident>,
    pub table: Name,
    /// Empty for the primary key.
    pub referenced: Vec<Ident>,
    pub match_full: bool,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
    /// The list after `ON DELETE SET NULL` or `SET DEFAULT`, if there is one.
    pub cleared: Vec<Ident>,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferentialAction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

/// When a constraint is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    NotDeferrable,
    InitiallyImmediate,
    InitiallyDeferred,
}

/// Also `SELECT … INTO`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateTableAs {
    pub table: NewTable,
    pub columns: Vec<Ident>,
    pub query: Box<Query>,
    pub with_data: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: Name,
    pub kind: ViewKind,
    pub columns: Vec<Ident>,
    /// `WITH [LOCAL | CASCADED] CHECK OPTION` appears here as `check_option`.
    pub options: Vec<NamedOption>,
    /// For a `RECURSIVE` view, already wrapped in the `WITH RECURSIVE` that it stands for.
    pub query: Box<Query>,
    /// The query as written, so without that wrapping.
    pub query_span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViewKind {
    Plain { or_replace: bool, temporary: bool, recursive: bool },
    Materialized { or_replace: bool, if_not_exists: bool, with_data: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateIndex {
    pub name: Option<Ident>,
    pub table: Name,
    pub unique: bool,
    pub concurrently: bool,
    pub if_not_exists: bool,
    pub method: Option<Ident>,
    pub keys: Vec<IndexKey>,
    pub include: Vec<Ident>,
    pub nulls_not_distinct: bool,
    pub options: Vec<NamedOption>,
    pub filter: Option<StoredExpr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexKey {
    /// A plain column is a `Column` expression.
    pub expr: Expr,
    pub span: Span,
    pub collation: Option<Name>,
    pub operator_class: Option<Name>,
    pub descending: bool,
    pub nulls: Option<NullsOrder>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateType {
    pub name: Name,
    pub definition: TypeDefinition,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeDefinition {
    Enum(Vec<String>),
    Composite(Vec<TypedColumn>),
    /// `CREATE DOMAIN`, as a column called `value`.
    Domain(Box<ColumnDefinition>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateSequence {
    pub name: Name,
    pub persistence: Persistence,
    pub if_not_exists: bool,
    pub options: Vec<SequenceOption>,
}

/// `None` stands for `NO MINVALUE`, `NO MAXVALUE` and `OWNED BY NONE`.
#[derive(Clone, Debug, PartialEq)]
pub enum SequenceOption {
    As(TypeName),
    Increment(i64),
    MinValue(Option<i64>),
    MaxValue(Option<i64>),
    Start(i64),
    Cache(i64),
    Cycle(bool),
    /// The dotted name of a column.
    OwnedBy(Option<Vec<Ident>>),
    /// `SEQUENCE NAME`, for an identity column.
    Name(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    MaterializedView,
    Index,
    Sequence,
    Schema,
    Type,
    Domain,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DropObjects {
    pub kind: ObjectKind,
    pub names: Vec<Name>,
    pub if_exists: bool,
    pub cascade: bool,
}

/// A sequence, a schema and a type take only a change of owner.
#[derive(Clone, Debug, PartialEq)]
pub struct Alter {
    pub kind: ObjectKind,
    pub name: Name,
    pub if_exists: bool,
    /// A rename is always alone, and so is `ATTACH PARTITION`.
    pub actions: Vec<AlterAction>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AlterAction {
    Rename(Ident),
    RenameColumn {
        from: Ident,
        to: Ident,
    },
    RenameConstraint {
        from: Ident,
        to: Ident,
    },
    AddColumn {
        column: ColumnDefinition,
        if_not_exists: bool,
    },
    DropColumn {
        name: Ident,
        if_exists: bool,
        cascade: bool,
    },
    AlterColumn {
        name: Ident,
        change: ColumnChange,
    },
    AddConstraint(Constraint),
    DropConstraint {
        name: Ident,
        if_exists: bool,
        cascade: bool,
    },
    AlterConstraint {
        name: Ident,
        timing: Timing,
    },
    ValidateConstraint(Ident),
    AttachPartition(Name, PartitionBound),
    SetOptions(Vec<NamedOption>),
    ResetOptions(Vec<NamedOption>),
    SetOwner(super::RoleSpec),
    /// `OWNED BY`, of a sequence.
    SetOwningColumn(Option<Vec<Ident>>),
    /// Of a sequence.
    Restart(Option<i64>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnChange {
    SetDefault(StoredExpr),
    DropDefault,
    SetNotNull,
    DropNotNull,
    AddIdentity { always: bool, options: Vec<SequenceOption> },
    SetType { type_name: TypeName, collation: Option<Name>, using: Option<Expr> },
}

/// `COMMENT ON`.
#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    /// The object, or the relation that has the column or the constraint.
    pub name: Name,
    pub subject: CommentSubject,
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CommentSubject {
    Object(ObjectKind),
    Column(Ident),
    Constraint(Ident),
}
