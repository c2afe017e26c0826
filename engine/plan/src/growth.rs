//! What is known of how a relation changes from one commit to the next.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Growth {
    /// Rows come and go.
    #[default]
    Changes,
    /// Rows only come. As a lattice it is a bag, so each delta must be delivered exactly once.
    Appends,
    /// Rows come, and a row goes only when a greater one replaces it. There is a role for each
    /// column. A delta may be delivered any number of times.
    Grows(Arc<[Role]>),
    /// The first rows of each group: a row goes only when better ones crowd it out.
    Best,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The same in a row and in the row that replaces it.
    Fixed,
    /// Equal as SQL compares them. The row that replaces may have a lesser spelling, such as `2.5`
    /// for `2.50`.
    Spelling,
    Grows(Lattice),
}

/// How two values of a column merge. NULL is bottom in all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lattice {
    /// Also `bool_and`.
    Min,
    /// Also `bool_or`, and the counts.
    Max,
    BitOr,
    BitAnd,
    SetUnion,
    SetIntersect,
    /// The value beside the least rank, which is in this column. On a tie, the lesser value.
    MinBy(usize),
    /// The value beside the greatest rank, which is in this column. On a tie, the greater value.
    MaxBy(usize),
}

impl Growth {
    pub fn is_monotone(&self) -> bool {
        *self != Self::Changes
    }

    /// A column beyond the roles is fixed.
    pub fn role(&self, column: usize) -> Role {
        match self {
            Self::Grows(roles) => roles.get(column).copied().unwrap_or(Role::Fixed),
            Self::Changes | Self::Appends | Self::Best => Role::Fixed,
        }
    }
}
