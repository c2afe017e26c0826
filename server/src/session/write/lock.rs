//! Row locks, and what has become of a row by the time that it is locked.

use foldhash::HashMap;
use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_dataflow::{Matches, Pinned, Time};
use tidewell_plan::ArrangementId;
use tidewell_planner::Table;
use tidewell_syntax::ast::{LockStrength, LockWait};

use super::rows::{identities, packed};
use crate::lock::{Key, Mode, Scope, for_row};
use crate::session::Session;

/// The newest versions of some rows. Those that have been deleted are left out.
pub(in crate::session) struct Newest {
    pub(in crate::session) rows: Batch,
    /// For each, its position among the rows that were seen. They ascend.
    pub(in crate::session) from: Vec<u32>,
    /// For each, whether it differs from the row that was seen.
    pub(in crate::session) changed: Vec<bool>,
}

impl Newest {
    /// Whether all of the `seen` rows are as they were.
    pub(super) fn is_as_seen(&self, seen: usize) -> bool {
        self.from.len() == seen && !self.changed.contains(&true)
    }
}

impl Session {
    /// Every commit so far and this transaction's writes, whatever its isolation.
    pub(in crate::session) fn read_newest(&mut self, ids: &[ArrangementId]) -> Result<Pinned> {
        self.watch_departures()?;
        self.database.engine.pin_newest(ids, &mut self.transaction.writes, &self.cancel)
    }

    /// Locks stored rows that were read from `seen`, which has their table.
    pub(in crate::session) fn lock_rows(
        &mut self,
        table: &Table,
        seen: &Pinned,
        rows: Batch,
        strength: LockStrength,
    ) -> Result<Newest> {
        self.lock_newest(table, seen, rows, strength, |session, wanted| {
            session.lock_identities(table, wanted, strength)?;
            Ok((0..wanted.len() as u32).collect())
        })
    }

    /// Finds the rows that have `keys` in a unique arrangement, and keeps them from losing those.
    pub(in crate::session) fn share_keys(
        &mut self,
        table: &Table,
        arrangement: ArrangementId,
        keys: &Batch,
    ) -> Result<Matches> {
        self.lock_table(table.id, Mode::RowShare)?;
        loop {
            let seen = self.pin(&[table.id, arrangement])?;
            let found = seen.seek(arrangement, keys)?;
            let locked = identities(table, &found.rows)?;
            self.lock_identities(table, &locked, LockStrength::KeyShare)?;
            if !self.has_changed(table, &seen)? {
                return Ok(found);
            }
            if self.transaction.writes.is_frozen() {
                self.check_unchanged(table, &seen, &found.rows, LockStrength::KeyShare)?;
                return Ok(found);
            }
            let again = self.pin(&[arrangement])?.seek(arrangement, keys)?;
            if again.keys == found.keys && same_rows(&identities(table, &again.rows)?, &locked) {
                return Ok(again);
            }
        }
    }

    /// In an order that all statements share, so that two of them alone cannot deadlock.
    pub(super) fn lock_identities(
        &mut self,
        table: &Table,
        identities: &Batch,
        strength: LockStrength,
    ) -> Result<()> {
        self.hold_off_merges(table)?;
        self.lock_sorted(Scope::Rows(table.id), &[identities], for_row(strength))
    }

    /// Locks rows in the order given, and returns the positions of those that it has not skipped.
    pub(super) fn lock_in_order(
        &mut self,
        table: &Table,
        identities: &Batch,
        strength: LockStrength,
        wait: LockWait,
    ) -> Result<Vec<u32>> {
        self.hold_off_merges(table)?;
        let (scope, mode) = (Scope::Rows(table.id), for_row(strength));
        let keys = Key::of_rows(identities);
        let mut locked: Vec<u32> = (0..keys.len() as u32).collect();
        match wait {
            LockWait::Block => self.lock(scope, &keys, mode)?,
            _ if self.locks.try_all(scope, &keys, mode) => {}
            LockWait::SkipLocked => {
                locked.retain(|&row| self.locks.try_all(scope, &[keys[row as usize]], mode));
            }
            LockWait::NoWait => {
                let message =
                    format!("could not obtain lock on row in relation \"{}\"", table.name);
                return Err(Error::new(SqlState::LOCK_NOT_AVAILABLE, message));
            }
        }
        Ok(locked)
    }

    /// `lock` locks identities, and gives the positions of those that it has not skipped. A row
    /// whose key has changed is followed, and locked where it is now.
    pub(super) fn lock_newest(
        &mut self,
        table: &Table,
        seen: &Pinned,
        rows: Batch,
        strength: LockStrength,
        lock: impl Fn(&mut Self, &Batch) -> Result<Vec<u32>>,
    ) -> Result<Newest> {
        let (seen_as, before) = (identities(table, &rows)?, self.locks.mark());
        let mut from = lock(self, &seen_as)?;
        let is_frozen = self.transaction.writes.is_frozen();
        if is_frozen || from.is_empty() || !self.has_changed(table, seen)? {
            let rows = if from.len() == rows.len() { rows } else { rows.gather(&from) };
            if is_frozen {
                self.check_unchanged(table, seen, &rows, strength)?;
            }
            return Ok(Newest { changed: vec![false; rows.len()], rows, from });
        }
        let pick = |from: &[u32], kept: &[u32]| kept.iter().map(|&at| from[at as usize]).collect();
        let (mut wanted, mut before) = (seen_as.gather(&from), Some(before));
        loop {
            let (left, now) =
                self.follow(table.id, &seen_as.gather(&from), seen.last_change(table.id));
            if same_rows(&now, &wanted) {
                break;
            }
            // Other rows may have the identities that these have left. Doing this only once keeps
            // rows that move all the time from starving the statement.
            before.take().into_iter().for_each(|mark| self.locks.release_to(mark));
            let (left, got): (Vec<u32>, _) = (pick(&from, &left), lock(self, &now)?);
            (from, wanted) = (pick(&left, &got), now.gather(&got));
        }
        let found = find(table, &self.read_newest(&[table.id])?, &wanted)?;
        from = pick(&from, &found.keys);
        let differs = |(at, &old): (usize, &u32)| found.rows.row(at).ne(rows.row(old as usize));
        let changed = from.iter().enumerate().map(differs).collect();
        Ok(Newest { rows: found.rows, from, changed })
    }

    /// Under `REPEATABLE READ`, refuses rows unless they are both in the snapshot and current. To
    /// share a row's key it is enough that the key is.
    pub(super) fn check_unchanged(
        &mut self,
        table: &Table,
        seen: &Pinned,
        rows: &Batch,
        strength: LockStrength,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let snapshot = self.pin(&[table.id])?;
        if !self.has_changed(table, &snapshot)? {
            return Ok(());
        }
        let (wanted, newest) = (identities(table, rows)?, self.read_newest(&[table.id])?);
        let is_key_share = strength == LockStrength::KeyShare;
        let compared = match is_key_share {
            true => self.key_columns(table),
            false => (0..table.layout.width()).collect(),
        };
        let watch = self.transaction.watch.as_ref().filter(|_| !is_key_share);
        let mut holds = !watch.is_some_and(|it| it.has_changed(table.id, &Key::of_rows(&wanted)));
        for version in [&newest].into_iter().chain((!seen.is_frozen()).then_some(&snapshot)) {
            let found = find(table, version, &wanted)?.rows;
            holds &= found.len() == rows.len()
                && compared.iter().all(|&column| column < found.width().min(rows.width()))
                && (0..rows.len()).all(|at| found.compare(at, rows, at, &compared).is_eq());
        }
        if holds { Ok(()) } else { Err(tidewell_dataflow::conflict()) }
    }

    /// The stored columns that a foreign key could refer to.
    pub(super) fn key_columns(&self, table: &Table) -> Vec<usize> {
        let (catalog, mut columns) = (self.catalog(), Vec::new());
        for (_, key) in catalog.unique_keys(table.id).filter(|(_, key)| key.predicate.is_none()) {
            let parts = key.parts.iter().map(|part| part.value.as_column().map(|id| id.0));
            if parts.clone().all(|part| part.is_some()) {
                columns.extend(parts.flatten());
            }
        }
        columns
    }

    pub(super) fn has_changed(&self, table: &Table, seen: &Pinned) -> Result<bool> {
        Ok(self.database.engine.last_change(table.id)? != seen.last_change(table.id))
    }

    /// The positions of the rows that have not been deleted since `time`, and their identities now.
    fn follow(&self, table: ArrangementId, identities: &Batch, time: Time) -> (Vec<u32>, Batch) {
        let watch = self.transaction.watch.as_ref();
        let departures = watch.map(|watch| watch.departures(table, time)).unwrap_or_default();
        let mut rows: Vec<u32> = (0..identities.len() as u32).collect();
        if departures.is_empty() {
            return (rows, identities.clone());
        }
        // For each identity, the rows that have it, and where it is in `all`.
        let (mut all, mut places) = (identities.clone(), HashMap::<_, (Vec<u32>, u32)>::default());
        for row in rows.drain(..) {
            let place = places.entry(packed(identities, row as usize));
            place.or_insert((Vec::new(), row)).0.push(row);
        }
        for departure in departures {
            let leaving = (0..departure.from.len())
                .filter_map(|at| Some((at, places.remove(&packed(&departure.from, at))?.0)));
            let leaving: Vec<_> = leaving.collect();
            let Some(to) = &departure.to else { continue };
            for (at, rows) in leaving {
                places.insert(packed(to, at), (rows, all.len() as u32));
                all.append(to.gather(&[at as u32]));
            }
        }
        let left =
            places.into_values().flat_map(|(rows, at)| rows.into_iter().map(move |r| (r, at)));
        let mut left: Vec<(u32, u32)> = left.collect();
        left.sort_unstable();
        let (rows, places): (Vec<u32>, Vec<u32>) = left.into_iter().unzip();
        (rows, all.gather(&places))
    }
}

pub(super) fn same_rows(some: &Batch, others: &Batch) -> bool {
    some.len() == others.len() && (0..some.len()).all(|row| some.row(row).eq(others.row(row)))
}

/// The rows that have these identities.
fn find(table: &Table, version: &Pinned, wanted: &Batch) -> Result<Matches> {
    if table.row_id.is_none_or(|at| at == 0) {
        return version.seek(table.id, wanted);
    }
    // The table has lost its primary key, and is still sorted by it.
    let all = version.rows(table.id)?;
    if all.width() < table.layout.width() {
        return Err(tidewell_dataflow::conflict());
    }
    let own = identities(table, &all)?;
    let places: HashMap<_, _> = (0..all.len()).map(|row| (packed(&own, row), row as u32)).collect();
    let place = |at| Some((at as u32, *places.get(&packed(wanted, at))?));
    let (keys, rows): (Vec<u32>, Vec<u32>) = (0..wanted.len()).filter_map(place).unzip();
    Ok(Matches { rows: all.gather(&rows), keys })
}
