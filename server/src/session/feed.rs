//! Deals out a source's rows in whatever amounts the client asks for.

use std::time::Instant;

use tidewell_data::{Batch, Result};
use tidewell_dataflow::{Cancel, Rows};

use super::subscribe::Changes;

/// Bounds the work between two checks for a cancel, even if one row has billions of copies.
const MAX_PULL_ROWS: u64 = 1 << 16;

pub(crate) enum Pull {
    /// A row's diff is its number of copies, and `count` is their sum.
    Rows {
        batch: Batch,
        count: u64,
    },
    /// A subscription has nothing ready.
    Idle,
    End,
}

pub(super) enum Source {
    Listed(Option<Batch>),
    Query(Rows),
    Changes(Changes),
}

pub(super) struct Feed {
    source: Source,
    batch: Batch,
    /// The first row of `batch` that has copies left.
    next: usize,
}

impl Feed {
    pub(super) fn new(source: Source) -> Self {
        Self { source, batch: Batch::default(), next: 0 }
    }

    pub(super) fn pull(&mut self, limit: u64, cancel: &Cancel) -> Result<Pull> {
        while self.next == self.batch.len() {
            let (batch, otherwise) = match &mut self.source {
                Source::Listed(batch) => (batch.take(), Pull::End),
                Source::Query(rows) => (rows.next_batch()?, Pull::End),
                Source::Changes(changes) => {
                    let batch = changes.next(Some(Instant::now()), cancel)?;
                    (batch, if changes.is_finished() { Pull::End } else { Pull::Idle })
                }
            };
            let Some(batch) = batch else {
                if matches!(otherwise, Pull::End) {
                    // An open cursor need not hold the query's state.
                    self.source = Source::Listed(None);
                }
                return Ok(otherwise);
            };
            (self.batch, self.next) = (batch, 0);
        }
        Ok(self.cut(limit.min(MAX_PULL_ROWS)))
    }

    /// Whether it is a subscription.
    pub(super) fn follows(&self) -> bool {
        matches!(self.source, Source::Changes(_))
    }

    /// Follows [`Pull::Idle`], and returns when there is a row or at the deadline.
    pub(super) fn wait(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<()> {
        if let Source::Changes(changes) = &mut self.source
            && let Some(batch) = changes.next(deadline, cancel)?
        {
            (self.batch, self.next) = (batch, 0);
        }
        Ok(())
    }

    fn cut(&mut self, limit: u64) -> Pull {
        let (start, mut count) = (self.next, 0);
        while let Some(&copies) = self.batch.diffs.get(self.next)
            && copies as u64 <= limit - count
        {
            count += copies as u64;
            self.next += 1;
        }
        if start == 0 && self.next == self.batch.len() {
            self.next = 0;
            return Pull::Rows { batch: std::mem::take(&mut self.batch), count };
        }
        let splits_a_row = count < limit && self.next < self.batch.len();
        let columns: Vec<usize> = (0..self.batch.width()).collect();
        let mut batch = self.batch.slice(start..self.next + usize::from(splits_a_row), &columns);
        if splits_a_row {
            let copies = (limit - count) as i64;
            batch.diffs[self.next - start] = copies;
            self.batch.diffs[self.next] -= copies;
            count = limit;
        }
        Pull::Rows { batch, count }
    }
}
