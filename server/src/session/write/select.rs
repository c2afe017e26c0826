//! `SELECT … FOR UPDATE` and its kin. Rows are locked in the query's order, and no more of them
//! than its `LIMIT` needs.

use std::ops::Range;

use tidewell_data::{Batch, Datum, Result};
use tidewell_functions::RowCount;
use tidewell_planner::{Lock, LockTarget};

use super::Run;
use super::rows::{KeySet, check_size, expand, identities};
use crate::session::Session;

impl Run<'_> {
    /// The rows of the lock's query that it has locked, as they are now.
    pub(super) fn lock(&mut self, lock: &Lock) -> Result<Batch> {
        let (wanted, plan) = (self.wanted(lock)?, &self.compiled.plans[lock.query]);
        let mut source = self.pinned.query(plan, self.env.clone(), &self.session.cancel)?;
        let (mut locked, mut rechecked) = (Batch::default(), KeySet::default());
        while (locked.len() < wanted || lock.ties > 0)
            && let Some(batch) = source.next_batch()?
        {
            let copies = batch.diffs.iter().fold(0, |sum: u64, &n| sum.saturating_add(n as u64));
            check_size(copies.saturating_add(locked.len() as u64))?;
            let (batch, mut next) = (expand(batch)?, 0);
            let columns: Vec<usize> = (0..batch.width()).collect();
            while next < batch.len() {
                self.session.cancel.check()?;
                let ties = &columns[columns.len() - lock.ties..];
                let count = match wanted.saturating_sub(locked.len()) {
                    0 if ties.is_empty() || locked.is_empty() => return Ok(locked),
                    0 if batch.compare(next, &locked, locked.len() - 1, ties).is_eq() => 1,
                    0 => return Ok(locked),
                    lacking => lacking.min(batch.len() - next),
                };
                let rows = batch.slice(next..next + count, &columns);
                let rows = self.lock_some(lock, rows, &mut rechecked)?;
                if !rows.is_empty() {
                    locked.append(rows);
                }
                next += count;
            }
        }
        Ok(locked)
    }

    /// How many rows the query's limit and offset take together.
    fn wanted(&self, lock: &Lock) -> Result<usize> {
        let Some(query) = lock.counts else { return Ok(usize::MAX) };
        let (counts, mut wanted) = (self.collect(query)?, 0_usize);
        for (count, clause) in counts.row(0).zip([RowCount::Limit, RowCount::Offset]) {
            wanted = match (count, clause) {
                (Datum::Word(rows), _) => {
                    clause.check(rows)?;
                    wanted.saturating_add(rows as usize)
                }
                (_, RowCount::Limit) => usize::MAX,
                (_, RowCount::Offset) => wanted,
            };
        }
        Ok(wanted)
    }

    /// `rechecked` has the combinations of stored rows for which the query has been run again.
    fn lock_some(&mut self, lock: &Lock, mut rows: Batch, rechecked: &mut KeySet) -> Result<Batch> {
        // A row that the statement itself has changed is no longer there to be locked.
        for target in &lock.targets {
            if let Some(touched) = self.touched.get(&target.table.id) {
                let keys = identities(&target.table, &stored(&rows, place(target)))?;
                rows = rows.retain(|_, row| !touched.has(&keys, row));
            }
        }
        // The newest version of each target's row is appended to the row, as it becomes known.
        let (width, mut changed) = (rows.width(), vec![false; rows.len()]);
        let mut places = Vec::new();
        for target in &lock.targets {
            let LockTarget { table, strength, wait, .. } = target;
            let lock = |session: &mut Session, wanted: &Batch| {
                session.lock_in_order(table, wanted, *strength, *wait)
            };
            let seen = stored(&rows, place(target));
            let newest = self.session.lock_newest(table, &self.pinned, seen, *strength, lock)?;
            let left = newest.from;
            if left.is_empty() {
                return Ok(Batch::default());
            }
            changed = left
                .iter()
                .zip(newest.changed)
                .map(|(&at, now)| now || changed[at as usize])
                .collect();
            rows = rows.gather(&left);
            places.push(rows.width()..rows.width() + table.layout.width());
            rows.columns.extend(newest.rows.columns);
        }
        let mut same = rows.clone().retain(|_, row| !changed[row]);
        same.columns.truncate(width);
        if same.len() == rows.len() {
            return Ok(same);
        }
        let rows = rows.retain(|_, row| changed[row]);
        let (keys, mut wanted) = (combinations(lock, &rows, &places)?, KeySet::default());
        let rows = rows.retain(|_, row| rechecked.add(&keys, row) && wanted.add(&keys, row));
        let mut versions = Vec::new();
        for (target, place) in lock.targets.iter().zip(places) {
            let rows = stored(&rows, place);
            let (keys, mut seen) = (identities(&target.table, &rows)?, KeySet::default());
            versions.push(rows.retain(|_, row| seen.add(&keys, row)));
        }
        let again = expand(self.recheck(lock.query, versions)?)?;
        if !again.is_empty() {
            let places: Vec<_> = lock.targets.iter().map(place).collect();
            let keys = combinations(lock, &again, &places)?;
            same.append(again.retain(|_, row| wanted.has(&keys, row)));
        }
        Ok(same)
    }
}

/// Where the query's rows have the target's stored row.
fn place(target: &LockTarget) -> Range<usize> {
    target.first..target.first + target.table.layout.width()
}

fn stored(rows: &Batch, place: Range<usize>) -> Batch {
    Batch { columns: rows.columns[place].to_vec(), diffs: rows.diffs.clone() }
}

/// For each row, the identities of all the targets' rows in it, which are at `places`.
fn combinations(lock: &Lock, rows: &Batch, places: &[Range<usize>]) -> Result<Batch> {
    let mut all = stored(rows, 0..0);
    for (target, place) in lock.targets.iter().zip(places) {
        all.columns.extend(identities(&target.table, &stored(rows, place.clone()))?.columns);
    }
    Ok(all)
}
