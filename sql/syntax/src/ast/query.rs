//! Queries: `SELECT`, `VALUES`, set operations, `WITH` and `FROM`.

use super::{Delete, Expr, Ident, Insert, Name, SortKey, Span, TypeName, Update, Window};

/// Parentheses leave no node: `(SELECT … ORDER BY a) LIMIT 1` is one query with both clauses.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub with: Option<With>,
    pub body: QueryBody,
    pub order_by: Vec<SortKey>,
    /// `LIMIT ALL` is a null literal, and `FETCH FIRST ROW` is 1.
    pub limit: Option<Expr>,
    /// Only ever set together with `limit` and `order_by`.
    pub with_ties: bool,
    pub offset: Option<Expr>,
    pub locking: Vec<Locking>,
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QueryBody {
    /// Also `TABLE t`, as `SELECT * FROM t`.
    Select(Box<Select>),
    /// At least one row. The rows may differ in length, which is for the binder to refuse.
    Values(Vec<Vec<Expr>>),
    SetOperation {
        operator: SetOperator,
        all: bool,
        left: Box<Query>,
        right: Box<Query>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

/// `SELECT … INTO t` has no field here: it parses as [`super::CreateTableAs`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Select {
    pub distinct: Option<Distinct>,
    pub items: Vec<SelectItem>,
    pub from: Vec<FromItem>,
    pub filter: Option<Expr>,
    pub group_by: Vec<GroupItem>,
    /// `GROUP BY DISTINCT`.
    pub group_distinct: bool,
    pub having: Option<Expr>,
    pub windows: Vec<(Ident, Window)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Distinct {
    Rows,
    On(Vec<Expr>),
}

/// An entry of a select list or of `RETURNING`. `*` and `t.*` are [`super::ExprKind::Star`].
#[derive(Clone, Debug, PartialEq)]
pub struct SelectItem {
    pub expr: Expr,
    pub alias: Option<Ident>,
}

/// `(a, b)` stays a `Row` that is not `explicit`, here and inside `ROLLUP` and `CUBE`.
#[derive(Clone, Debug, PartialEq)]
pub enum GroupItem {
    Expr(Expr),
    /// `()`.
    Empty,
    Rollup(Vec<Expr>),
    Cube(Vec<Expr>),
    Sets(Vec<GroupItem>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct With {
    pub kind: WithKind,
    pub ctes: Vec<Cte>,
    pub position: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithKind {
    Plain,
    Recursive,
    MutuallyRecursive(Option<RecursionLimit>),
}

/// `(RETURN AT RECURSION LIMIT n)` or `(ERROR AT RECURSION LIMIT n)`; n is at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecursionLimit {
    ReturnAt(u64),
    ErrorAt(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cte {
    pub name: Ident,
    pub columns: Vec<Ident>,
    /// One for each column under `WITH MUTUALLY RECURSIVE`; otherwise empty.
    pub column_types: Vec<TypeName>,
    /// `[NOT] MATERIALIZED`, if written.
    pub materialized: Option<bool>,
    pub body: Dml,
    pub search: Option<Search>,
    pub cycle: Option<Box<Cycle>>,
}

/// `SEARCH DEPTH | BREADTH FIRST BY columns SET sequence`.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub order: SearchOrder,
    pub columns: Vec<Ident>,
    pub sequence: Ident,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchOrder {
    Depth,
    Breadth,
}

/// `CYCLE columns SET mark [TO value DEFAULT value] USING path`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cycle {
    pub columns: Vec<Ident>,
    pub mark: Ident,
    pub values: Option<[Expr; 2]>,
    pub path: Ident,
}

/// A statement that reads or writes rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Dml {
    Query(Box<Query>),
    Insert(Box<Insert>),
    Update(Box<Update>),
    Delete(Box<Delete>),
}

impl Dml {
    pub fn with(&self) -> Option<&With> {
        match self {
            Self::Query(query) => query.with.as_ref(),
            Self::Insert(insert) => insert.with.as_ref(),
            Self::Update(update) => update.with.as_ref(),
            Self::Delete(delete) => delete.with.as_ref(),
        }
    }

    /// `None` for a query, and empty for a write that returns nothing.
    pub fn returning(&self) -> Option<&[SelectItem]> {
        match self {
            Self::Query(_) => None,
            Self::Insert(insert) => Some(&insert.returning),
            Self::Update(update) => Some(&update.returning),
            Self::Delete(delete) => Some(&delete.returning),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FromItem {
    /// `ONLY t` and `t *` are plain `t`, since no table inherits from another.
    Table {
        name: Name,
        alias: Option<Alias>,
        sample: Option<Box<TableSample>>,
    },
    /// PostgreSQL 15 requires the alias.
    Subquery {
        query: Box<Query>,
        lateral: bool,
        alias: Alias,
    },
    /// One function, or those of `ROWS FROM (…)`. These are lateral whether or not they say so.
    Functions {
        functions: Vec<FromFunction>,
        ordinality: bool,
        alias: Option<Alias>,
    },
    Join(Box<Join>),
}

/// `TABLESAMPLE method (arguments) REPEATABLE (seed)`.
#[derive(Clone, Debug, PartialEq)]
pub struct TableSample {
    pub method: Name,
    pub arguments: Vec<Expr>,
    pub seed: Option<Expr>,
    /// Of the whole clause.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub name: Ident,
    pub columns: Vec<Ident>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FromFunction {
    /// A `Call`, or a form that is written like one, such as `COALESCE` or `CAST`.
    pub call: Expr,
    /// The column definition list, also when it was written in the alias: `f() AS t (a int)`.
    pub columns: Vec<TypedColumn>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypedColumn {
    pub name: Ident,
    pub type_name: TypeName,
    pub collation: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub left: FromItem,
    pub right: FromItem,
    pub condition: JoinCondition,
    /// `(a JOIN b ON …) AS alias`.
    pub alias: Option<Alias>,
    pub position: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JoinCondition {
    /// `CROSS JOIN`, whose kind is `Inner`.
    Cross,
    Natural,
    On(Expr),
    Using {
        columns: Vec<Ident>,
        alias: Option<Ident>,
    },
}

/// `FOR UPDATE [OF t] [NOWAIT | SKIP LOCKED]` and its kin.
#[derive(Clone, Debug, PartialEq)]
pub struct Locking {
    pub strength: LockStrength,
    pub tables: Vec<Name>,
    pub wait: LockWait,
}

/// From the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockStrength {
    KeyShare,
    Share,
    NoKeyUpdate,
    Update,
}

/// Where several apply to a table, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockWait {
    Block,
    SkipLocked,
    NoWait,
}

impl std::fmt::Display for LockStrength {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::KeyShare => "FOR KEY SHARE",
            Self::Share => "FOR SHARE",
            Self::NoKeyUpdate => "FOR NO KEY UPDATE",
            Self::Update => "FOR UPDATE",
        })
    }
}
