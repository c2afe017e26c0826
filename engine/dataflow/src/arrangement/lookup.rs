//! Finds the rows of many unique keys at once, in one sweep of each run.

use std::cmp::Ordering;
use std::iter::successors;

use tidewell_data::{Batch, Compact, Datum, Diff, Stretch};

use super::{Run, Snapshot, gallop};

/// An entry of a run that has one of the keys.
struct Hit {
    run: u32,
    row: u32,
    /// The hit before it with the same key.
    earlier: Option<u32>,
}

impl Snapshot {
    /// The rows that have `keys`, and whether each key has one. The keys ascend, have no NULL, and
    /// are whole keys of a unique arrangement.
    pub(crate) fn look_up(&self, keys: &Batch) -> (Batch, Vec<bool>) {
        if self.runs.iter().any(|run| run.shelf.is_some()) {
            return self.seek_each(keys);
        }
        let (key, rest) = self.layout.order().split_at(keys.width());
        let shards: Vec<usize> = keys.columns[0].iter().map(|first| self.shard_of(first)).collect();
        // Commits add runs at the end, so a key's last hit is most likely the row that is left.
        let runs = self.runs();
        let (mut hits, mut last) = (Vec::with_capacity(2 * keys.len()), vec![None; keys.len()]);
        for (at, run) in (0..).zip(runs) {
            let wanted = (0..keys.len()).filter(|&wanted| shards[wanted] == run.shard);
            run.sweep(key, keys, wanted, |wanted, row| {
                let earlier = last[wanted].replace(hits.len() as u32);
                hits.push(Hit { run: at, row: row as u32, earlier });
            });
        }
        let entry = |hit: &Hit| (&runs[hit.run as usize], hit.row as usize);
        let diff = |hit: &Hit| entry(hit).0.diffs.get(hit.row as usize);
        let same = |a: &Hit, b: &Hit| {
            let ((rows, row), (others, other)) = (entry(a), entry(b));
            std::ptr::eq(a, b) || rows.compare(row, others, other, rest).is_eq()
        };
        let (mut picks, mut found) = (Vec::with_capacity(keys.len()), vec![false; keys.len()]);
        for (last, found) in last.into_iter().zip(&mut found) {
            let hit = |at: Option<u32>| at.map(|at| &hits[at as usize]);
            let all = successors(hit(last), |later| hit(later.earlier));
            let count = |hit| all.clone().filter(|it| same(hit, it)).map(diff).sum::<Diff>();
            if let Some(left) = all.clone().find(|hit| diff(hit) > 0 && count(hit) > 0) {
                picks.push(Stretch { source: left.run, start: left.row, end: left.row + 1 });
                *found = true;
            }
        }
        let gather = |at: usize| {
            let sources: Vec<_> = runs.iter().map(|run| &run.columns[at]).collect();
            Compact::pick(&sources, &picks, picks.len())
        };
        (Batch::new((0..self.layout.width()).map(gather), vec![1; picks.len()]), found)
    }

    fn seek_each(&self, keys: &Batch) -> (Batch, Vec<bool>) {
        let (mut cursor, columns) = (self.cursor(), Vec::from_iter(0..self.layout.width()));
        let mut rows = Batch::empty(columns.len());
        let seek = |at| {
            cursor.seek(&keys.row(at).collect::<Vec<_>>());
            cursor.next_batch(&columns).map(|row| rows.append(row)).is_some()
        };
        let found = (0..keys.len()).map(seek).collect();
        (rows, found)
    }
}

impl Run {
    /// Calls `hit` with each of the `wanted` rows of `keys` and each row here that has it in the
    /// columns `key`.
    fn sweep(
        &self,
        key: &[usize],
        keys: &Batch,
        wanted: impl Iterator<Item = usize>,
        hit: impl FnMut(usize, usize),
    ) {
        let (firsts, mine) = (&*keys.columns[0], &self.columns[key[0]]);
        if let (Some(theirs), Some(mine), 1) = (firsts.dense_words(), mine.dense_words(), key.len())
        {
            let wanted = wanted.map(|at| (at, Datum::Word(theirs[at])));
            return self.sweep_by(wanted, |row, at| mine[row].cmp(&theirs[at]), hit);
        }
        let compare = |row, at| {
            let parts = key.iter().zip(&keys.columns);
            let mut each =
                parts.map(|(&mine, keys)| self.columns[mine].get(row).cmp(&keys.get(at)));
            each.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        };
        self.sweep_by(wanted.map(|at| (at, firsts.get(at))), compare, hit);
    }

    /// Each wanted key comes with its first part.
    fn sweep_by<'a>(
        &self,
        wanted: impl Iterator<Item = (usize, Datum<'a>)>,
        compare: impl Fn(usize, usize) -> Ordering,
        mut hit: impl FnMut(usize, usize),
    ) {
        let (mut row, end) = (0, self.len());
        for (at, first) in wanted {
            let start = self.directory.as_ref().map_or(0, |it| it.around(first).start);
            row = gallop(row.max(start)..end, |row| compare(row, at).is_lt());
            while row < end && compare(row, at).is_eq() {
                hit(at, row);
                row += 1;
            }
        }
    }
}
