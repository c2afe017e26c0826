//! Seeks many keys at once, a run at a time, so that their cache misses overlap.

use std::hint::black_box;
use std::sync::Arc;

use tidewell_data::{Column, Datum, Stretch, bounds};

use super::cursor::equal_range;
use super::{Run, Snapshot};

const PASS_ROWS: usize = 512;

/// Where the rows of some keys are. A key is named by its row among those sought.
#[derive(Default)]
pub(crate) struct Hits {
    /// Rows that all count, each stretch with its key.
    pub(crate) sure: Vec<(u32, Stretch)>,
    /// The keys that have a retraction or may be on a shelf, whose rows only a cursor can sum.
    pub(crate) doubtful: Vec<u32>,
}

impl Hits {
    pub(crate) fn is_empty(&self) -> bool {
        self.sure.is_empty() && self.doubtful.is_empty()
    }
}

impl Snapshot {
    /// `keys` are the first parts of the key, at least one.
    pub(crate) fn find(&self, keys: &[Arc<Column>]) -> Hits {
        let (mut hits, firsts) = (Hits::default(), &*keys[0]);
        let mut by_shard = vec![Vec::new(); self.shards];
        for (row, first) in (0..).zip(firsts.iter()) {
            by_shard[self.shard_of(first)].push(row);
        }
        let reach = firsts.dense_words().map(bounds);
        for (at, run) in self.runs.iter().enumerate() {
            if let Some(shelf) = &run.shelf {
                let is_apart = |(least, most)| {
                    shelf.pages_between(&[Datum::Word(least)], &[Datum::Word(most)]).is_empty()
                };
                if reach.is_some_and(is_apart) {
                    continue;
                }
                let may_be_there = |&&row: &&u32| {
                    let first = [firsts.get(row as usize)];
                    !shelf.pages_between(&first, &first).is_empty()
                };
                hits.doubtful.extend(by_shard[run.shard].iter().filter(may_be_there));
                continue;
            }
            let leading = run.columns[self.layout.order()[0]].dense_words();
            let is_apart = |(words, (least, most)): (&[i64], _)| {
                words[0] > most || words[words.len() - 1] < least
            };
            if !leading.zip(reach).is_some_and(is_apart) {
                for rows in by_shard[run.shard].chunks(PASS_ROWS) {
                    self.find_in(at, run, keys, rows, &mut hits);
                }
            }
        }
        hits.doubtful.sort_unstable();
        hits.doubtful.dedup();
        hits.sure.retain(|(key, _)| hits.doubtful.binary_search(key).is_err());
        if self.runs.iter().any(|run| run.shelf.is_some()) {
            // Then each page is read once.
            let key = |&row: &u32| keys.iter().map(move |part| part.get(row as usize));
            hits.doubtful.sort_by(|a, b| key(a).cmp(key(b)));
        }
        hits
    }

    fn find_in(&self, at: usize, run: &Run, keys: &[Arc<Column>], rows: &[u32], hits: &mut Hits) {
        let around = |&row: &u32| match &run.directory {
            Some(directory) => (row, directory.around(keys[0].get(row as usize))),
            None => (row, 0..run.len()),
        };
        let mut candidates: Vec<_> = rows.iter().map(around).collect();
        candidates.retain(|(_, around)| !around.is_empty());
        let order = self.layout.order();
        if let Some(words) = run.columns[order[0]].dense_words() {
            black_box(candidates.iter().fold(0, |all, (_, around)| all ^ words[around.start]));
        }
        for (row, around) in candidates {
            let narrow = |rows, (key, &at): (&Arc<Column>, &usize)| {
                equal_range(&run.columns[at], rows, key.get(row as usize), 0)
            };
            let found = keys.iter().zip(order).fold(around, narrow);
            if run.retractions > 0 && found.clone().any(|row| run.diffs.get(row) < 0) {
                hits.doubtful.push(row);
            } else if !found.is_empty() {
                hits.sure.push((row, Stretch::new(at, found)));
            }
        }
    }
}
