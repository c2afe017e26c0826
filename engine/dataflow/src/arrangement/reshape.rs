//! Snapshots with one more, or one fewer, of the relation's own columns at the end.
//!
//! That column has one value throughout and is sorted on last, so runs keep their order.

use std::sync::Arc;

use tidewell_data::{Batch, Column, Datum};
use tidewell_plan::Layout;

use super::{Run, Snapshot};

impl Snapshot {
    pub(crate) fn widened(&self, value: Datum<'_>) -> Self {
        let width = self.layout.width();
        self.reshaped(width + 1, |rows| {
            rows.columns.insert(width, Arc::new(Column::repeat(value, rows.diffs.len())));
        })
    }

    /// Undoes [`Self::widened`].
    pub(crate) fn narrowed(&self) -> Self {
        let width = self.layout.width() - 1;
        self.reshaped(width, |rows| drop(rows.columns.remove(width)))
    }

    fn reshaped(&self, width: usize, change: impl Fn(&mut Batch)) -> Self {
        let reshape = |run: &Arc<Run>| {
            let mut rows = run.rows.clone();
            change(&mut rows);
            Arc::new(Run { rows, directory: run.directory.clone(), ..**run })
        };
        Self {
            layout: Arc::new(Layout::new(width, self.layout.key().to_vec())),
            shards: self.shards,
            runs: self.runs.iter().map(reshape).collect(),
        }
    }
}
