//! What each kind of operator is told.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewell_data::sort::{Direction, SortKey};
use tidewell_data::{TableFunction, Type};

use super::Node;
use crate::{Comparison, Expr, LocalId, Passage, RecursionLimit};

#[derive(Debug, Serialize, Deserialize)]
pub struct Scan {
    /// An index into [`Plan::inputs`].
    pub input: usize,
    pub columns: Vec<usize>,
    /// Only a plan that runs once seeks.
    pub seek: Option<Seek>,
}

/// The rows whose key starts with one of `prefixes`, and whose next part lies within the bounds.
/// The expressions read no column, and a NULL among them matches nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct Seek {
    /// All of one length, which may be zero.
    pub prefixes: Vec<Vec<Expr>>,
    /// Both bounds are inclusive.
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    pub bindings: Vec<(LocalId, Node)>,
    pub limit: RecursionLimit,
    pub body: Node,
}

/// Row-by-row work, fused into one operator.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    pub steps: Vec<Step>,
    /// Positions among the input's columns followed by the computed ones.
    pub output: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Compute(Expr),
    /// Each predicate sees only the rows that passed those before it.
    Filter(Vec<Expr>),
    Repeat(Expr),
}

/// Outputs the first `kept` columns of its input, and the function's `width` columns.
#[derive(Debug, Serialize, Deserialize)]
pub struct FlatMap {
    #[serde(with = "crate::registry::table")]
    pub function: &'static TableFunction,
    pub args: Vec<Expr>,
    pub kept: usize,
    pub width: usize,
    /// A last column numbers the rows of each call.
    pub numbered: bool,
}

/// Pairs the rows of two inputs whose first `keys` columns are equal.
#[derive(Debug, Serialize, Deserialize)]
pub struct Join {
    pub keys: usize,
    /// The key columns in which NULL matches nothing.
    pub strict: Vec<usize>,
    pub widths: [usize; 2],
    /// A side that is sought in an arrangement needs no state.
    pub shared: [Option<Shared>; 2],
    /// In a delta join, one side only passes through: see [`Self::passing_side`].
    pub passage: Option<Passage>,
    /// Positions among the left's columns followed by the right's.
    pub output: Vec<usize>,
}

/// A join input that is a scan and a stage, over an arrangement whose key starts with the join's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shared {
    pub scan: Arc<Scan>,
    pub stage: Arc<Stage>,
}

/// Keeps the left's rows whose first column is less, or greater, than the right's one value. The
/// right has one row at most. It is not used in loops.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Threshold {
    pub keeps_greater: bool,
    pub keeps_equal: bool,
    pub width: usize,
}

/// Compares its input's first column with the clock, and outputs the other columns for as long as
/// that holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Timed {
    /// An inequality, with the clock on its right.
    pub comparison: Comparison,
    /// It has [`crate::temporal::turns`].
    pub clock: Expr,
    /// It keeps every row, and adds the comparison's truth as a last column.
    pub marks: bool,
}

/// Groups by the first `keys` columns, and outputs those and one column for each aggregate.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reduce {
    pub keys: usize,
    pub aggregates: Vec<Aggregation>,
}

/// Skips the rows whose `value` is NULL.
#[derive(Debug, Serialize, Deserialize)]
pub struct Aggregation {
    pub function: Accumulate,
    pub value: usize,
    /// Counts only the least `value` for each key in this column.
    pub distinct: Option<usize>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Accumulate {
    Count,
    SumInt,
    SumWideInt,
    SumNumeric,
    SumFloat,
    /// The value of the first row in this order, and the least value among rows that tie.
    First(SortKey),
    Collect(Collect),
    /// Like `First`, for `min_by` and `max_by`. The aggregation's `value` is the rank's key.
    FirstBy(FirstBy),
    BitOr,
    BitAnd,
    /// Of arrays of this type of element. The result is sorted, with the least spelling of each.
    SetUnion(Type),
    SetIntersect(Type),
    /// The HyperLogLog estimate of the number of distinct values, which are canonical keys. It
    /// never falls as values are added.
    Sketch,
    /// See [`crate::AggregateKind::Sample`].
    Sample,
}

/// The payload of the row with the best rank. On a tie the best payload wins, and NULL is the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstBy {
    pub greatest: bool,
    pub payload_key: usize,
    pub payload: usize,
}

/// An array of the values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collect {
    pub order: Vec<SortKey>,
    /// Keeps one of the values that tie in the order.
    pub distinct: bool,
    /// Values that tie stay as they came. Otherwise their stored form decides.
    pub in_arrival_order: bool,
}

/// Outputs its input's `width` columns, and one for each call. The first `keys` are the partition.
#[derive(Debug, Serialize, Deserialize)]
pub struct Window {
    pub keys: usize,
    /// For the columns after the keys. Any further ones ascend.
    pub directions: Vec<Direction>,
    /// How many of those columns make rows peers.
    pub peers: usize,
    pub width: usize,
    /// The column after the input's last is each row's position in its partition.
    pub calls: Vec<WindowCall>,
    /// The greatest offset of a `lag` or `lead`, if they are all constant.
    pub longest_shift: Option<u64>,
    /// It is given rows once, and peers stay as they came.
    pub in_arrival_order: bool,
}

pub type WindowCall = crate::WindowCall<usize, Expr, Aggregation>;

/// The first rows of each group of the first `keys` columns, in the order of the other columns.
#[derive(Debug, Serialize, Deserialize)]
pub struct TopK {
    pub keys: usize,
    /// For the columns after the keys. Any further ones ascend.
    pub directions: Vec<Direction>,
    pub width: usize,
    /// If rows that tie with the last are kept too, how many columns must be equal for that.
    pub peers: Option<usize>,
    pub range: RowRange,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Sort {
    pub order: Vec<SortKey>,
    pub range: RowRange,
}

/// `LIMIT` and `OFFSET`, as in [`crate::Top`].
#[derive(Debug, Serialize, Deserialize)]
pub struct RowRange {
    pub limit: Expr,
    pub offset: Expr,
}

/// Delays each row by a number of rounds that grows as its value gets worse. The input has `keys`
/// columns and then the value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stagger {
    pub keys: usize,
    pub best: Direction,
}

impl Stagger {
    /// The rounds from one phase of seeds to the next, so a loop's guard must be below it.
    pub const PHASE_ROUNDS: u32 = 1 << 24;
}

impl Reduce {
    /// Whether it keeps values only in case a better one is retracted.
    pub(crate) fn has_losers(&self) -> bool {
        use Accumulate::{First, FirstBy, SetIntersect, SetUnion, Sketch};
        let chooses = |of: &Aggregation| {
            matches!(of.function, First(_) | FirstBy(_) | SetUnion(_) | SetIntersect(_) | Sketch)
        };
        self.aggregates.iter().any(chooses)
    }
}

impl Aggregation {
    /// The columns that it reads besides `value`.
    pub fn other_columns(&self) -> impl Iterator<Item = usize> {
        let own = match &self.function {
            Accumulate::First(by) => vec![by.column],
            Accumulate::FirstBy(by) => vec![by.payload_key, by.payload],
            Accumulate::Collect(of) => of.order.iter().map(|key| key.column).collect(),
            _ => Vec::new(),
        };
        own.into_iter().chain(self.distinct)
    }
}

impl Accumulate {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::SumInt | Self::SumWideInt | Self::SumNumeric | Self::SumFloat => "sum",
            Self::First(by) if by.direction.descending => "max",
            Self::First(_) => "min",
            Self::Collect(_) => "collect",
            Self::FirstBy(by) if by.greatest => "max_by",
            Self::FirstBy(_) => "min_by",
            Self::BitOr => "bit_or",
            Self::BitAnd => "bit_and",
            Self::SetUnion(_) => "set_union",
            Self::SetIntersect(_) => "set_intersect",
            Self::Sketch => "approx_count_distinct",
            Self::Sample => "sample",
        }
    }
}

impl Step {
    pub(crate) fn exprs_mut(&mut self) -> &mut [Expr] {
        match self {
            Self::Compute(expr) | Self::Repeat(expr) => std::slice::from_mut(expr),
            Self::Filter(predicates) => predicates,
        }
    }

    pub fn exprs(&self) -> &[Expr] {
        match self {
            Self::Compute(expr) | Self::Repeat(expr) => std::slice::from_ref(expr),
            Self::Filter(predicates) => predicates,
        }
    }
}

impl Join {
    /// The side whose rows are not kept, so that the other's changes meet nothing. At each time the
    /// right's changes come first.
    pub fn passing_side(&self) -> Option<usize> {
        self.passage.map(|passage| usize::from(passage == Passage::Before))
    }

    /// The side, 0 or 1, that a position of `output` refers to, and the column there.
    pub fn locate(&self, position: usize) -> (usize, usize) {
        position.checked_sub(self.widths[0]).map_or((0, position), |at| (1, at))
    }

    /// The key columns by which rows are dealt to workers. An arrangement is dealt by its first.
    pub fn route(&self) -> usize {
        if self.shared.iter().any(Option::is_some) { 1 } else { self.keys }
    }
}
