//! Picks rows of a snapshot for the optimizer's statistics.

use std::sync::Arc;

use tidewell_data::{Compact, Stretch};
use tidewell_plan::Sample;

use super::Snapshot;

impl Snapshot {
    /// Nothing is read until a column is asked for. Rows that have been deleted may be among them,
    /// and shelved ones are not.
    pub(crate) fn sample(&self) -> Option<Sample> {
        let mut snapshot = self.clone();
        snapshot.runs.retain(|run| run.shelf.is_none());
        let (rows, has_any) = (snapshot.entries().min(Sample::ROWS), snapshot.count() > 0);
        let read = move |at: usize| {
            let sources: Vec<_> = snapshot.runs.iter().map(|run| &run.columns[at]).collect();
            Compact::pick(&sources, &snapshot.spread(), rows)
        };
        has_any.then(|| Sample::new(rows, Arc::new(read)))
    }

    fn spread(&self) -> Vec<Stretch> {
        let (entries, count) = (self.entries(), Sample::ROWS / Sample::STRETCH);
        if entries <= Sample::ROWS {
            return self
                .runs
                .iter()
                .enumerate()
                .map(|(at, run)| Stretch::new(at, 0..run.len()))
                .collect();
        }
        let (step, mut stretches) = (entries / count, Vec::with_capacity(count));
        let (mut run, mut before) = (0, 0);
        for number in 0..count {
            // An even step could fall in with a period of the data.
            let shift = (number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
            let mut start = number * step + shift as usize % (step - Sample::STRETCH + 1);
            let end = start + Sample::STRETCH;
            while start < end {
                let after = before + self.runs[run].len();
                if start < after {
                    stretches.push(Stretch::new(run, start - before..end.min(after) - before));
                    start = end.min(after);
                } else {
                    (run, before) = (run + 1, after);
                }
            }
        }
        stretches
    }
}
