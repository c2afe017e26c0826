//! Window functions, as both plans describe them.

use serde::{Deserialize, Serialize};
use tidewell_data::sort::SortKey;

use crate::{Aggregate, ColumnId, Expr, physical};

/// Calls that share a partitioning and an order. Either all are [`Filter`]s, or none is.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub partition: Vec<ColumnId>,
    pub order: Vec<SortKey<ColumnId>>,
    /// Orders peers in a view, so that the result depends on the data alone.
    pub tiebreak: Vec<SortKey<ColumnId>>,
    pub calls: Vec<(ColumnId, WindowCall)>,
}

/// `E` is an expression over the row, `C` one that reads no column, and `A` an aggregate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowCall<E = Expr, C = Expr, A = Aggregate> {
    pub function: WindowFunction<E, A>,
    pub frame: Frame<E, C>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WindowFunction<E = Expr, A = Aggregate> {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(E),
    /// `lag` if `backward`, else `lead`. The default has the value's type.
    Shift {
        value: E,
        offset: E,
        default: E,
        backward: bool,
    },
    /// `nth_value`, and with 1 `first_value`.
    Nth {
        value: E,
        number: E,
    },
    Last(E),
    /// Without `DISTINCT` or an order of its own. `Collect` follows the window's order.
    Aggregate(A),
    Filter(Filter<E>),
}

/// A stateful filter, which takes a step for each row in order and ignores its frame. The arguments
/// are `double precision`, and the parameters among them are in range or NULL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Filter<E = Expr> {
    /// The value and alpha.
    Ewma([E; 2]),
    /// The value, the process variance and the measurement variance.
    Kalman([E; 3]),
}

impl<E> Filter<E> {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Ewma(_) => "ewma",
            Self::Kalman(_) => "kalman",
        }
    }

    pub(crate) fn exprs(&self) -> &[E] {
        match self {
            Self::Ewma(arguments) => arguments,
            Self::Kalman(arguments) => arguments,
        }
    }

    fn exprs_mut(&mut self) -> &mut [E] {
        match self {
            Self::Ewma(arguments) => arguments,
            Self::Kalman(arguments) => arguments,
        }
    }
}

impl Window {
    pub fn has_filters(&self) -> bool {
        self.calls.iter().any(|(_, call)| matches!(call.function, WindowFunction::Filter(_)))
    }
}

impl physical::Window {
    /// All its calls, or none.
    pub fn filters(&self) -> impl Iterator<Item = &Filter<usize>> {
        self.calls.iter().map_while(|call| match &call.function {
            WindowFunction::Filter(filter) => Some(filter),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame<E = Expr, C = Expr> {
    pub start: Bound<E, C>,
    pub end: Bound<E, C>,
    pub exclusion: Exclusion,
}

/// Offsets are `bigint`s. One that is NULL or negative is an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bound<E = Expr, C = Expr> {
    /// The partition's first row as a start, and its last as an end.
    Unbounded,
    /// In `ROWS` mode. `CURRENT ROW` has the offset 0.
    Rows { offset: C, preceding: bool },
    /// In `GROUPS` mode. `CURRENT ROW` has the offset 0, in `RANGE` mode too.
    Groups { offset: C, preceding: bool },
    /// In `RANGE` mode with an offset: the frame starts at the first row, or ends at the last one,
    /// whose `key` is not beyond this row's `limit`, in the window's direction. Both have one type,
    /// and never fall as the order's one column rises. Where that is NULL, the frame is the peers.
    Value { key: E, limit: E },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

macro_rules! exprs {
    ($call:expr, $exprs:ident $(, $mutable:tt)?) => {{
        let mut exprs = match & $($mutable)? $call.function {
            WindowFunction::Ntile(only) | WindowFunction::Last(only) => vec![only],
            WindowFunction::Shift { value, offset, default, .. } => vec![value, offset, default],
            WindowFunction::Nth { value, number } => vec![value, number],
            WindowFunction::Aggregate(aggregate) => aggregate.$exprs().collect(),
            WindowFunction::Filter(filter) => filter.$exprs().into_iter().collect(),
            _ => Vec::new(),
        };
        for bound in [& $($mutable)? $call.frame.start, & $($mutable)? $call.frame.end] {
            match bound {
                Bound::Unbounded => {}
                Bound::Rows { offset, .. } | Bound::Groups { offset, .. } => exprs.push(offset),
                Bound::Value { key, limit } => exprs.extend([key, limit]),
            }
        }
        exprs
    }};
}

impl WindowCall {
    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(self, exprs)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(self, exprs_mut, mut)
    }
}
