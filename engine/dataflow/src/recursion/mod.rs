//! Loops in a dataflow.
//!
//! Inside a loop a time is a commit and a round, ordered by product, so a commit redoes only what
//! differs from the same round of earlier commits. State must then keep its history. Differential's
//! `arrange`, `join` and `reduce` drive the work and compact the traces; this module gives them
//! batches of packed rows, and the tactics that read those batches.

mod arrange;
mod feedback;
mod history;
mod join;
mod reduce;
mod rows;
mod stagger;
mod time;

use std::sync::Arc;

use differential_dataflow::trace::ExertionLogic;

pub(crate) use arrange::{Shape, arrange, flatten};
pub(crate) use feedback::{Bound, Variable, leave, limit_error};
pub(crate) use history::{Arranged, measure};
pub(crate) use join::join;
pub(crate) use reduce::{Logic, reduce};
pub(crate) use stagger::{Phases, stagger, stagger_deltas};
pub(crate) use time::{Level, LoopTime};

/// Left alone, an idle trace never merges, and so keeps deleted rows. This goes on merging while the
/// smaller batches are more than a quarter of the largest, so that memory follows live data.
pub(crate) fn exertion_logic() -> ExertionLogic {
    const NEGLIGIBLE: usize = 4096;
    const MOST_EFFORT: usize = 1 << 15;
    Arc::new(|levels| {
        let mut levels = levels.iter().filter(|(_, _, len)| *len > 0);
        let &(_, batches, largest) = levels.next()?;
        let smaller: usize = levels.map(|(_, _, len)| len).sum();
        let unmerged = if batches > 1 { smaller + largest } else { smaller };
        (unmerged > NEGLIGIBLE && 4 * unmerged > largest).then_some(unmerged.min(MOST_EFFORT))
    })
}
