//! The lattices. [`Cell`] is the one that SQL runs: it picks among the others at run time.

mod and;
mod cell;
mod dominating_pair;
mod hyper_log_log;
mod map_intersection;
mod map_union;
mod max;
mod min;
mod or;
mod pair;
mod partition;
mod set_intersection;
mod set_union;
mod spelled;
mod with_top;

use std::fmt::Debug;
use std::ops::{BitAnd, BitOr, Not};

pub use and::And;
pub use cell::{Cell, CellDelta, CellKind};
pub use dominating_pair::DominatingPair;
pub use hyper_log_log::{Census, HyperLogLog, RegisterUpdate};
pub use map_intersection::MapIntersection;
pub use map_union::MapUnion;
pub use max::Max;
pub use min::Min;
pub use or::Or;
pub use pair::{Pair, Side};
pub use partition::Partition;
pub use set_intersection::SetIntersection;
pub use set_union::SetUnion;
pub use spelled::Spelled;
pub use with_top::WithTop;

/// A word for [`Or`] and [`And`]: an integer or a `bool`. Its default has no bit set.
pub trait Bits:
    Copy + Debug + Default + Eq + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self>
{
}

impl<W> Bits for W where
    W: Copy + Debug + Default + Eq + BitAnd<Output = W> + BitOr<Output = W> + Not<Output = W>
{
}

/// Returns whether it called `grow`.
#[inline]
fn grow_unless(covered: bool, grow: impl FnOnce()) -> bool {
    if !covered {
        grow();
    }
    !covered
}
