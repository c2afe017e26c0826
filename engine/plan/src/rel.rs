//! The relational plan: what a query means, before anything is decided about how to run it.
//!
//! Columns are named by ids that are unique within a query, so a pass can move an expression
//! without renumbering it. There is no projection: a consumer names the columns that it wants.
//! Rows have no order, and every operator counts duplicates.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewell_data::sort::{Direction, SortKey};
use tidewell_data::{Datum, TableFunction, Type};

use crate::fixpoint::Fixpoint;
use crate::{ArrangementId, ColumnId, Expr, Window};

/// How deeply loops may nest.
pub const MAX_LOOP_DEPTH: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub output: Output,
    /// The order of a `SELECT`'s result. It may name columns that the output lacks.
    pub order: Vec<SortKey<ColumnId>>,
    pub columns: Columns,
}

/// A relation with a chosen list of its columns, which may repeat one.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub rel: Rel,
    pub columns: Vec<ColumnId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rel {
    /// Rows of expressions that read no column.
    Values {
        columns: Vec<ColumnId>,
        rows: Vec<Vec<Expr>>,
    },
    /// Some columns of a source: each pair is a position there and the id that it gets here.
    Get {
        source: Source,
        columns: Vec<(usize, ColumnId)>,
    },
    /// Computes a relation once for several readers.
    Let {
        binding: Box<Binding>,
        body: Box<Rel>,
    },
    /// Bindings start empty, and each round replaces them in order until a round changes nothing.
    Loop {
        bindings: Vec<Binding>,
        limit: RecursionLimit,
        body: Box<Rel>,
    },
    /// Adds columns. Each may read those before it.
    Map {
        input: Box<Rel>,
        computed: Vec<(ColumnId, Expr)>,
    },
    Filter {
        input: Box<Rel>,
        predicates: Vec<Expr>,
    },
    /// Gives each row `count` times, or not at all if that is below one.
    Repeat {
        input: Box<Rel>,
        count: Expr,
    },
    /// Pairs each row with the rows that a function returns for it.
    FlatMap {
        input: Box<Rel>,
        function: &'static TableFunction,
        args: Vec<Expr>,
        columns: Vec<ColumnId>,
        /// A further column, which numbers the rows of each call.
        ordinal: Option<ColumnId>,
    },
    /// The inner join of any number of inputs. An input may read the columns of those before it,
    /// which is `LATERAL`.
    Join {
        inputs: Vec<Rel>,
        predicates: Vec<Expr>,
    },
    /// Keeps the rows without a match too, with NULL in every column of the other side. The right of
    /// a left join may read the columns of the left.
    OuterJoin {
        left: Box<Rel>,
        right: Box<Rel>,
        kind: OuterKind,
        on: Vec<Expr>,
    },
    /// Adds the value of a subquery, which may read the input's columns. It need not be computed
    /// for the rows where `guard` is not true. Made by [`Columns::place_subqueries`].
    Apply {
        input: Box<Rel>,
        result: ColumnId,
        subquery: Box<Subquery>,
        guard: Expr,
    },
    /// Adds a column for each call.
    Window {
        input: Box<Rel>,
        window: Box<Window>,
    },
    /// One row for each group that has rows: its keys, under the same ids, and its aggregates.
    Reduce {
        input: Box<Rel>,
        keys: Vec<ColumnId>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    },
    TopK {
        input: Box<Rel>,
        top: Box<Top>,
    },
    /// `UNION ALL`.
    Union {
        inputs: Vec<Output>,
        columns: Vec<ColumnId>,
    },
    /// Placed by the optimizer in a loop: rows with a better `value` enter at earlier rounds.
    Stagger {
        input: Box<Rel>,
        keys: Vec<ColumnId>,
        value: ColumnId,
        best: Direction,
    },
    /// Placed by the optimizer on the left of a join, which then answers only this side's changes,
    /// and does not keep them.
    Passing {
        input: Box<Rel>,
        passage: Passage,
    },
    /// Placed by the optimizer for a loop that has a kernel. Its inputs are the seeds and the edges.
    Fixpoint {
        inputs: Box<[Output; 2]>,
        plan: Arc<Fixpoint>,
        columns: Vec<ColumnId>,
    },
}

/// What a change meets, on its way through a delta join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passage {
    /// The other side as it was before the commit. The rows that are there at the start meet nothing.
    Before,
    /// The other side as it is after the commit. Those rows stop here too, on a path that has a `Before`.
    After,
    /// Like `After`, for those rows too.
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OuterKind {
    Left,
    Full,
}

/// Columns of the queries around it may appear in its expressions, and nowhere else in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Subquery {
    pub output: Output,
    pub kind: SubqueryKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SubqueryKind {
    /// The one column of the one row: NULL for no row, and an error for several.
    Scalar,
    Exists,
    /// The `OR` of a test over all the rows. The test reads the subquery's columns and outer ones.
    Any(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A table or materialized view, named by its own arrangement.
    Stored(ArrangementId),
    Local(LocalId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LocalId(pub(crate) usize);

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub id: LocalId,
    pub value: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecursionLimit {
    /// The `recursion_limit` setting. It catches endless loops, and is no part of the meaning.
    Guard(u32),
    /// Fails if this round still changes something.
    ErrorAt(u32),
    /// Stops after this round.
    ReturnAt(u32),
}

impl RecursionLimit {
    pub fn rounds(self) -> u32 {
        let (Self::Guard(rounds) | Self::ErrorAt(rounds) | Self::ReturnAt(rounds)) = self;
        rounds
    }
}

/// The first rows of each group.
#[derive(Clone, Debug, PartialEq)]
pub struct Top {
    pub group: Vec<ColumnId>,
    pub order: Vec<SortKey<ColumnId>>,
    /// Decides between rows that tie in `order`, so that the result depends on the data alone.
    pub tiebreak: Vec<ColumnId>,
    /// `bigint` expressions that read no column. NULL is no limit, and no offset.
    pub limit: Expr,
    pub offset: Expr,
    /// Also keeps the rows that tie in `order` with the last one.
    pub ties: bool,
}

impl Top {
    /// Whether it only orders.
    pub fn keeps_all(&self) -> bool {
        [&self.limit, &self.offset].iter().all(|count| count.as_literal() == Some(Datum::Null))
    }
}

/// An aggregate ignores the rows whose `argument` is NULL, which is also how `FILTER` is written.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub kind: AggregateKind,
    pub argument: Expr,
    pub distinct: bool,
    /// Only for [`AggregateKind::Collect`].
    pub order: Vec<SortKey<Expr>>,
    /// What [`AggregateKind::MinBy`] and [`AggregateKind::MaxBy`] return.
    pub payload: Option<Expr>,
}

impl Aggregate {
    pub fn new(kind: AggregateKind, argument: Expr) -> Self {
        Self { kind, argument, distinct: false, order: Vec::new(), payload: None }
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let order = self.order.iter().map(|key| &key.column);
        [&self.argument].into_iter().chain(order).chain(&self.payload)
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let order = self.order.iter_mut().map(|key| &mut key.column);
        [&mut self.argument].into_iter().chain(order).chain(&mut self.payload)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateKind {
    Count,
    /// Of `smallint` or `integer`, as a `bigint`.
    SumInt,
    /// Of any integer, as a `numeric`.
    SumWideInt,
    SumNumeric,
    SumFloat,
    Min,
    Max,
    /// The payload beside the least argument. On a tie the least payload wins, and NULL loses.
    MinBy,
    /// The payload beside the greatest argument. On a tie the greatest wins, and NULL loses.
    MaxBy,
    BitOr,
    BitAnd,
    /// The elements that any of the arrays has, sorted.
    SetUnion,
    /// The elements that every array has, sorted.
    SetIntersect,
    /// An estimate of the number of distinct arguments, as a `bigint`.
    Sketch,
    /// An array of some values, chosen by a seeded hash. The argument is a record of the sample's
    /// size, the seed and the value, and is ignored if any of them is NULL. The least size counts.
    Sample,
    /// An array of the arguments, which are no arrays, or NULL if there are none. It follows the
    /// aggregate's order, and then the arguments' own; a statement keeps the order of arrival.
    Collect,
}

/// Hands out the ids of one query, and keeps each column's type, and its name for `EXPLAIN`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Columns {
    columns: Vec<(Arc<str>, Type)>,
    locals: Vec<Arc<str>>,
    /// Those that have not been placed in the plan yet.
    #[serde(skip)]
    pub(crate) subqueries: BTreeMap<ColumnId, Subquery>,
}

impl Columns {
    pub fn add(&mut self, name: impl Into<Arc<str>>, ty: Type) -> ColumnId {
        self.columns.push((name.into(), ty));
        ColumnId(self.columns.len() - 1)
    }

    /// A new column with the name and type of `like`.
    pub fn add_like(&mut self, like: ColumnId) -> ColumnId {
        let (name, ty) = self.columns[like.0].clone();
        self.add(name, ty)
    }

    pub fn add_local(&mut self, name: impl Into<Arc<str>>) -> LocalId {
        self.locals.push(name.into());
        LocalId(self.locals.len() - 1)
    }

    /// A name for a relation that the optimizer makes.
    pub(crate) fn add_numbered_local(&mut self, stem: &str) -> LocalId {
        self.add_local(format!("{stem}{}", self.locals.len()))
    }

    pub fn name(&self, id: ColumnId) -> &str {
        &self.columns[id.0].0
    }

    pub fn set_name(&mut self, id: ColumnId, name: &str) {
        self.columns[id.0].0 = name.into();
    }

    pub fn ty(&self, id: ColumnId) -> &Type {
        &self.columns[id.0].1
    }

    pub fn local_name(&self, id: LocalId) -> &str {
        &self.locals[id.0]
    }

    pub fn expr(&self, id: ColumnId) -> Expr {
        Expr::column(id, self.ty(id).clone())
    }

    /// How many columns have been handed out: a measure of the query's size.
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    /// A copy of another query, such as a view's, under new ids of this one.
    pub fn import(&mut self, query: &Query) -> Output {
        let (columns, locals) = (self.columns.len(), self.locals.len());
        self.columns.extend_from_slice(&query.columns.columns);
        self.locals.extend_from_slice(&query.columns.locals);
        let mut output = query.output.clone();
        output.rename(&|id| ColumnId(id.0 + columns), &|id| LocalId(id.0 + locals));
        output
    }
}
