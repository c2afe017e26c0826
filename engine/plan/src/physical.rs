//! The physical plan: every decision is made, so running it is mechanical.
//!
//! Expressions here read columns by position. Each operator that groups rows finds its key in the
//! first columns of its input, and keys are canonical, so operators know nothing of types.

use std::sync::Arc;

use tidewell_data::sort::{Direction, SortKey};
use tidewell_data::{TableFunction, Type, interrupt};

use crate::fixpoint::Fixpoint;
use crate::monotone::{Fact, Point};
use crate::{
    Arrangement, ColumnId, Columns, Comparison, Expr, Growth, LocalId, Passage, RecursionLimit,
};

#[derive(Debug)]
pub struct Plan {
    pub root: Node,
    /// If the root has a [`Fixpoint`], the same query without any: for data that breaks a condition
    /// of the kernel.
    pub plain: Option<Node>,
    /// If the analysis has added reductions to the root, the root as it was. They rely on unique
    /// keys, which are assumed only along with the marks.
    pub unmerged: Option<Node>,
    /// Why a loop got no kernel, and what would give it one.
    pub(crate) missed_kernels: Vec<(LocalId, Miss)>,
    /// The arrangements that it reads, each once.
    pub inputs: Vec<Arrangement>,
    pub(crate) names: Columns,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub operator: Operator,
    /// What each output column was in the relational plan.
    pub(crate) columns: Vec<ColumnId>,
    /// What the monotonicity analysis has proved of its output.
    pub growth: Growth,
    pub path: Path,
    /// Only for a reduction on the lattice path.
    pub top: Option<Arc<Top>>,
    /// All that was proved, of which the marks above have what is worth relying on.
    pub(crate) fact: Fact,
    pub(crate) point: Option<Point>,
}

/// What an operator reads and sends.
///
/// Where a node on the lattice path is the root, or has a consumer that is not on it, its output is
/// *sealed*: turned into ordinary updates. Unless it only appends, such a node keeps the cumulative
/// value itself: it is a scan, reduction, top-k or fixed point, or a name for one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Path {
    /// Ordinary updates, with retractions.
    #[default]
    Differential,
    /// Deltas, in any order. All its inputs are on this path too, except that a fixed point may
    /// read updates that only append.
    Lattice,
}

/// The consumer of a reduction keeps a group only once these predicates hold, and they then hold for
/// good. They read the reduction's output, and cannot fail. From then on nothing reads the `unread`
/// aggregates but these predicates, so they need not grow any further.
#[derive(Debug)]
pub struct Top {
    pub predicates: Vec<Expr>,
    /// Indexes into [`Reduce::aggregates`].
    pub unread: Vec<usize>,
}

/// Why something is not on a faster path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Miss {
    pub(crate) cause: &'static str,
    pub(crate) remedy: &'static str,
}

#[derive(Clone, Debug)]
pub enum Operator {
    Values(Arc<Vec<Vec<Expr>>>),
    Scan(Arc<Scan>),
    Get(LocalId),
    Let {
        id: LocalId,
        value: Box<Node>,
        body: Box<Node>,
    },
    Loop(Arc<Loop>),
    Stage(Box<Node>, Arc<Stage>),
    FlatMap(Box<Node>, Arc<FlatMap>),
    Join(Box<[Node; 2]>, Arc<Join>),
    Threshold(Box<[Node; 2]>, Threshold),
    /// Only a view has it.
    Timed(Box<Node>, Arc<Timed>),
    Reduce(Box<Node>, Arc<Reduce>),
    TopK(Box<Node>, Arc<TopK>),
    /// Orders rows, and keeps a range of them. Only a plan that runs once has it, outside loops.
    Sort(Box<Node>, Arc<Sort>),
    Window(Box<Node>, Arc<Window>),
    Union(Vec<Node>),
    Stagger(Box<Node>, Stagger),
    /// Reads seeds and edges. It is not used in loops.
    Fixpoint(Box<[Node; 2]>, Arc<Fixpoint>),
}

#[derive(Debug)]
pub struct Scan {
    /// An index into [`Plan::inputs`].
    pub input: usize,
    pub columns: Vec<usize>,
    /// Only a plan that runs once seeks.
    pub seek: Option<Seek>,
}

/// The rows whose key starts with one of `prefixes`, and whose next part lies within the bounds.
/// The expressions read no column, and a NULL among them matches nothing.
#[derive(Debug)]
pub struct Seek {
    /// All of one length, which may be zero.
    pub prefixes: Vec<Vec<Expr>>,
    /// Both bounds are inclusive.
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub bindings: Vec<(LocalId, Node)>,
    pub limit: RecursionLimit,
    pub body: Node,
}

/// Row-by-row work, fused into one operator.
#[derive(Debug, Default)]
pub struct Stage {
    pub steps: Vec<Step>,
    /// Positions among the input's columns followed by the computed ones.
    pub output: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Compute(Expr),
    /// Each predicate sees only the rows that passed those before it.
    Filter(Vec<Expr>),
    Repeat(Expr),
}

/// Outputs the first `kept` columns of its input, and the function's `width` columns.
#[derive(Debug)]
pub struct FlatMap {
    pub function: &'static TableFunction,
    pub args: Vec<Expr>,
    pub kept: usize,
    pub width: usize,
    /// A last column numbers the rows of each call.
    pub numbered: bool,
}

/// Pairs the rows of two inputs whose first `keys` columns are equal.
#[derive(Debug)]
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
#[derive(Debug)]
pub struct Shared {
    pub scan: Arc<Scan>,
    pub stage: Arc<Stage>,
}

/// Keeps the left's rows whose first column is less, or greater, than the right's one value. The
/// right has one row at most. It is not used in loops.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub keeps_greater: bool,
    pub keeps_equal: bool,
    pub width: usize,
}

/// Compares its input's first column with the clock, and outputs the other columns for as long as
/// that holds.
#[derive(Debug)]
pub struct Timed {
    /// An inequality, with the clock on its right.
    pub comparison: Comparison,
    /// It has [`crate::temporal::turns`].
    pub clock: Expr,
    /// It keeps every row, and adds the comparison's truth as a last column.
    pub marks: bool,
}

/// Groups by the first `keys` columns, and outputs those and one column for each aggregate.
#[derive(Debug)]
pub struct Reduce {
    pub keys: usize,
    pub aggregates: Vec<Aggregation>,
}

/// Skips the rows whose `value` is NULL.
#[derive(Debug)]
pub struct Aggregation {
    pub function: Accumulate,
    pub value: usize,
    /// Counts only the least `value` for each key in this column.
    pub distinct: Option<usize>,
}

#[derive(Debug, PartialEq, Eq)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FirstBy {
    pub greatest: bool,
    pub payload_key: usize,
    pub payload: usize,
}

/// An array of the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collect {
    pub order: Vec<SortKey>,
    /// Keeps one of the values that tie in the order.
    pub distinct: bool,
    /// Values that tie stay as they came. Otherwise their stored form decides.
    pub in_arrival_order: bool,
}

/// Outputs its input's `width` columns, and one for each call. The first `keys` are the partition.
#[derive(Debug)]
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
#[derive(Debug)]
pub struct TopK {
    pub keys: usize,
    /// For the columns after the keys. Any further ones ascend.
    pub directions: Vec<Direction>,
    pub width: usize,
    /// If rows that tie with the last are kept too, how many columns must be equal for that.
    pub peers: Option<usize>,
    pub range: RowRange,
}

#[derive(Debug)]
pub struct Sort {
    pub order: Vec<SortKey>,
    pub range: RowRange,
}

/// `LIMIT` and `OFFSET`, as in [`crate::Top`].
#[derive(Debug)]
pub struct RowRange {
    pub limit: Expr,
    pub offset: Expr,
}

/// Delays each row by a number of rounds that grows as its value gets worse. The input has `keys`
/// columns and then the value.
#[derive(Clone, Copy, Debug)]
pub struct Stagger {
    pub keys: usize,
    pub best: Direction,
}

impl Stagger {
    /// The rounds from one phase of seeds to the next, so a loop's guard must be below it.
    pub const PHASE_ROUNDS: u32 = 1 << 24;
}

impl Plan {
    /// Whether its rows can change with no change to its inputs.
    pub fn is_timed(&self) -> bool {
        self.root.any(&|operator| matches!(operator, Operator::Timed(..)))
    }

    /// The type of each of a node's columns.
    pub fn types(&self, node: &Node) -> Vec<Type> {
        node.columns.iter().map(|&id| self.names.ty(id).clone()).collect()
    }
}

impl Node {
    pub(crate) fn new(operator: Operator, columns: Vec<ColumnId>) -> Self {
        Self {
            operator,
            columns,
            growth: Growth::Changes,
            path: Path::Differential,
            top: None,
            fact: Fact::default(),
            point: None,
        }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn children(&self) -> Vec<&Self> {
        interrupt::poll();
        match &self.operator {
            Operator::Values(_) | Operator::Scan(_) | Operator::Get(_) => Vec::new(),
            Operator::Let { value, body, .. } => vec![value, body],
            Operator::Loop(of) => of.bindings.iter().map(|(_, v)| v).chain([&of.body]).collect(),
            Operator::Stage(input, _)
            | Operator::FlatMap(input, _)
            | Operator::Reduce(input, _)
            | Operator::TopK(input, _)
            | Operator::Sort(input, _)
            | Operator::Window(input, _)
            | Operator::Timed(input, _)
            | Operator::Stagger(input, _) => vec![input],
            Operator::Join(sides, _)
            | Operator::Threshold(sides, _)
            | Operator::Fixpoint(sides, _) => sides.iter().collect(),
            Operator::Union(inputs) => inputs.iter().collect(),
        }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.operator {
            Operator::Values(_) | Operator::Scan(_) | Operator::Get(_) => Vec::new(),
            Operator::Let { value, body, .. } => vec![value, body],
            Operator::Loop(of) => {
                let Loop { bindings, body, .. } = Arc::make_mut(of);
                bindings.iter_mut().map(|(_, value)| value).chain([body]).collect()
            }
            Operator::Stage(input, _)
            | Operator::FlatMap(input, _)
            | Operator::Reduce(input, _)
            | Operator::TopK(input, _)
            | Operator::Sort(input, _)
            | Operator::Window(input, _)
            | Operator::Timed(input, _)
            | Operator::Stagger(input, _) => vec![input],
            Operator::Join(sides, _)
            | Operator::Threshold(sides, _)
            | Operator::Fixpoint(sides, _) => sides.iter_mut().collect(),
            Operator::Union(inputs) => inputs.iter_mut().collect(),
        }
    }

    pub fn any(&self, test: &impl Fn(&Operator) -> bool) -> bool {
        test(&self.operator) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Whether it staggers seeds for the loop around it.
    pub fn has_own_stagger(&self) -> bool {
        match &self.operator {
            Operator::Stagger(..) => true,
            Operator::Loop(_) => false,
            _ => self.children().into_iter().any(Self::has_own_stagger),
        }
    }

    pub fn reads(&self, local: LocalId) -> bool {
        self.any(&|operator| matches!(operator, Operator::Get(id) if *id == local))
    }
}

impl Reduce {
    /// Whether it keeps values only in case a better one is retracted.
    pub fn has_losers(&self) -> bool {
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
