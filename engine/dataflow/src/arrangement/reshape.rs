//! Snapshots with one more, or one fewer, of the relation's own columns at the end.
//!
//! That column has one value throughout and is sorted on last, so runs keep their order.

use std::sync::Arc;

use tidewell_data::{Column, Compact, Datum};
use tidewell_plan::Layout;

use super::{Run, Snapshot};

impl Snapshot {
    pub(crate) fn widened(&self, value: Datum<'_>) -> Self {
        let width = self.layout.width();
        self.reshaped(width + 1, |run| {
            run.columns.insert(width, Compact::new(Arc::new(Column::repeat(value, run.len()))));
        })
    }

    /// Undoes [`Self::widened`].
    pub(crate) fn narrowed(&self) -> Self {
        let width = self.layout.width() - 1;
        self.reshaped(width, |run| drop(run.columns.remove(width)))
    }

    fn reshaped(&self, width: usize, change: impl Fn(&mut Run)) -> Self {
        let reshape = |run: &Arc<Run>| {
            let mut run = match run.shelf {
                Some(_) => Run::plain(run.rows(run.columns.len()), run.shard),
                None => Run::clone(run),
            };
            change(&mut run);
            Arc::new(run)
        };
        Self {
            layout: Arc::new(Layout::new(width, self.layout.key().to_vec())),
            shards: self.shards,
            runs: self.runs.iter().map(reshape).collect(),
        }
    }
}
