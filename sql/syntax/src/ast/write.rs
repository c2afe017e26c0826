//! Statements that change rows or move them in bulk.

use super::{
    Dml, Expr, FromItem, Ident, IndexKey, Name, NamedOption, Query, SelectItem, Step, Subscribe,
    With,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    pub with: Option<With>,
    pub table: Name,
    pub alias: Option<Ident>,
    pub columns: Vec<Target>,
    pub overriding: Option<Overriding>,
    /// Absent for `DEFAULT VALUES`.
    pub source: Option<Box<Query>>,
    pub on_conflict: Option<OnConflict>,
    pub returning: Vec<SelectItem>,
}

/// A column that is written to, or a part of it: `a`, `a[1]`, `a.field`.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub column: Ident,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overriding {
    SystemValue,
    UserValue,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OnConflict {
    pub target: Option<ConflictTarget>,
    pub action: ConflictAction,
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConflictTarget {
    Keys { keys: Vec<IndexKey>, filter: Option<Expr> },
    Constraint(Ident),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConflictAction {
    Nothing,
    Update { assignments: Vec<Assignment>, filter: Option<Expr> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Assignment {
    Single {
        target: Target,
        value: Expr,
    },
    /// `(a, b) = source`. Only a `Row` or a `Subquery` is a valid source; the binder checks that.
    Multiple {
        targets: Vec<Target>,
        source: Expr,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub with: Option<With>,
    pub table: Name,
    pub alias: Option<Ident>,
    pub assignments: Vec<Assignment>,
    pub from: Vec<FromItem>,
    pub filter: Option<Expr>,
    pub returning: Vec<SelectItem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Delete {
    pub with: Option<With>,
    pub table: Name,
    pub alias: Option<Ident>,
    pub using: Vec<FromItem>,
    pub filter: Option<Expr>,
    pub returning: Vec<SelectItem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Truncate {
    pub tables: Vec<Name>,
    pub restart_identity: bool,
    pub cascade: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CopyStatement {
    /// Always a `Table` when the direction is `From`.
    pub subject: CopySubject,
    pub direction: CopyDirection,
    pub endpoint: CopyEndpoint,
    /// The old syntax gets the new names: `CSV` is `format csv`, and `FORCE NOT NULL a` is
    /// `force_not_null (a)`.
    pub options: Vec<NamedOption>,
    /// Only when the direction is `From`.
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopySubject {
    Table { name: Name, columns: Vec<Ident> },
    Dml(Dml),
    Subscribe(Box<Subscribe>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyDirection {
    From,
    To,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopyEndpoint {
    /// `STDIN` or `STDOUT`.
    Client,
    File(String),
    Program(String),
}
