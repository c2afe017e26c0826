//! Reading all of a pinned arrangement without holding a copy of it.

use tidewell_data::{Batch, Result};
use tidewell_plan::ArrangementId;

use super::pinned::Pinned;
use super::state::dropped;

impl Pinned {
    /// Its rows, a bounded batch at a time.
    pub fn batches(&self, id: ArrangementId) -> Result<impl Iterator<Item = Batch> + use<>> {
        let rows = &self.versions.get(&id).ok_or_else(dropped)?.rows;
        let (mut cursor, columns) = (rows.scan(), (0..rows.layout.width()).collect::<Vec<_>>());
        Ok(std::iter::from_fn(move || cursor.next_batch(&columns)))
    }
}
