//! `ON CONFLICT`. Keys are sought and updates computed for all the rows at once. Then the rows are
//! judged one by one, since each sees what those before it have done.

use std::sync::Arc;

use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_dataflow::{Matches, Pinned};
use tidewell_planner::{Arbiter, ConflictUpdate, OnConflict, Table};
use tidewell_syntax::ast::LockStrength;

use super::lock::same_rows;
use super::rows::{KeySet, complete, identities};
use super::{Effect, Run, TableChange};
use crate::lock::{Key, Mode, Scope};
use crate::session::Session;

/// The proposed rows' keys in one arbiter, and the stored rows that have them.
struct Lookup {
    keys: Batch,
    stored: Matches,
    /// For each proposed row, its row of `stored`.
    found: Vec<Option<usize>>,
}

/// What the arbiters hold at one moment. Unlike the statement's queries, it shows the statement's
/// earlier changes. Inferred keys have the same parts, but a partial one may lack a row that
/// another has.
struct Survey {
    seen: Pinned,
    lookups: Vec<Lookup>,
}

impl Session {
    /// Finds the proposed rows' conflicts once they are certain: no one else can take a key that is
    /// vacant, or change a row that is to be updated.
    fn settle_conflicts(
        &mut self,
        table: &Table,
        clause: &OnConflict,
        rows: &Batch,
    ) -> Result<Vec<Lookup>> {
        let mut survey = self.survey(table, clause, rows)?;
        let before = self.locks.mark();
        loop {
            self.locks.release_to(before);
            self.cancel.check()?;
            self.lock_vacancies(clause, &survey.lookups)?;
            if !self.survey_again(table, clause, rows, &mut survey)? {
                continue;
            }
            if clause.update.is_none() {
                break;
            }
            let Conflicts { stored, .. } =
                Conflicts::first_of_each(table, &survey.lookups, rows.len());
            self.lock_identities(table, &identities(table, &stored)?, LockStrength::NoKeyUpdate)?;
            if self.survey_again(table, clause, rows, &mut survey)? {
                break;
            }
        }
        if self.transaction.writes.is_frozen() {
            let Conflicts { stored, .. } =
                Conflicts::first_of_each(table, &survey.lookups, rows.len());
            self.check_unchanged(table, &survey.seen, &stored, LockStrength::NoKeyUpdate)?;
        }
        Ok(survey.lookups)
    }

    /// Locks the keys of the rows that have no conflict, after a wait for whoever is removing one.
    fn lock_vacancies(&mut self, clause: &OnConflict, lookups: &[Lookup]) -> Result<()> {
        let keys = |lookup: &Lookup, keep: &dyn Fn(usize) -> bool| {
            Key::of_rows(&lookup.keys.clone().retain(|_, row| keep(row)))
        };
        let before = self.locks.mark();
        // An update waits for the row instead.
        for (arbiter, lookup) in
            clause.arbiters.iter().zip(lookups).filter(|_| clause.update.is_none())
        {
            let taken = keys(lookup, &|row| lookup.found[row].is_some());
            self.lock_sorted(Scope::Keys(arbiter.id), taken, Mode::AccessShare)?;
            self.locks.release_to(before);
        }
        for (arbiter, lookup) in clause.arbiters.iter().zip(lookups) {
            let vacant = keys(lookup, &|row| lookups.iter().all(|it| it.found[row].is_none()));
            self.lock_sorted(Scope::Keys(arbiter.id), vacant, Mode::AccessExclusive)?;
        }
        Ok(())
    }

    fn survey(&mut self, table: &Table, clause: &OnConflict, rows: &Batch) -> Result<Survey> {
        let ids: Vec<_> = clause.arbiters.iter().map(|it| it.id).chain([table.id]).collect();
        let seen =
            self.database.engine.pin_newest(&ids, &mut self.transaction.writes, &self.cancel)?;
        let look_up = |arbiter: &Arbiter| {
            let keys = arbiter.layout.keys(rows)?;
            let (stored, mut found) = (seen.seek(arbiter.id, &keys)?, vec![None; rows.len()]);
            stored.keys.iter().enumerate().for_each(|(at, &row)| found[row as usize] = Some(at));
            Ok(Lookup { keys, stored, found })
        };
        let lookups = clause.arbiters.iter().map(look_up).collect::<Result<_>>()?;
        Ok(Survey { seen, lookups })
    }

    /// Brings a survey up to date, and returns whether the same rows are in the way.
    fn survey_again(
        &mut self,
        table: &Table,
        clause: &OnConflict,
        rows: &Batch,
        survey: &mut Survey,
    ) -> Result<bool> {
        if !self.has_changed(table, &survey.seen)? {
            return Ok(true);
        }
        let older = std::mem::replace(survey, self.survey(table, clause, rows)?);
        for (then, now) in older.lookups.iter().zip(&survey.lookups) {
            let [old, new] = [then, now].map(|it| identities(table, &it.stored.rows));
            if then.found != now.found || !same_rows(&old?, &new?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Run<'_> {
    pub(super) fn resolve(
        &mut self,
        table: &Arc<Table>,
        clause: &OnConflict,
        rows: Batch,
    ) -> Result<Effect> {
        let lookups = self.session.settle_conflicts(table, clause, &rows)?;
        if let Some(update) = clause.update {
            return self.upsert(table, &clause.arbiters, update, &lookups, rows);
        }
        let mut taken: Vec<_> = lookups.iter().map(|_| KeySet::default()).collect();
        let added = rows.retain(|_, row| {
            let clashes = |(lookup, taken): (&Lookup, &KeySet)| {
                lookup.found[row].is_some() || taken.has(&lookup.keys, row)
            };
            if lookups.iter().zip(&taken).any(clashes) {
                return false;
            }
            lookups.iter().zip(&mut taken).all(|(lookup, taken)| taken.add(&lookup.keys, row))
        });
        Ok(Effect::inserting(table, added))
    }

    fn upsert(
        &mut self,
        table: &Arc<Table>,
        arbiters: &[Arbiter],
        update: ConflictUpdate,
        lookups: &[Lookup],
        mut proposed: Batch,
    ) -> Result<Effect> {
        let Conflicts { stored, of_row } = Conflicts::first_of_each(table, lookups, proposed.len());
        let (updated, of_conflict) = self.updates(table, update, &stored, &of_row, &proposed)?;
        let identities = identities(table, &stored)?;
        let new_keys = arbiters.iter().map(|arbiter| arbiter.layout.keys(&updated));
        let new_keys = new_keys.collect::<Result<Vec<_>>>()?;

        let mut written: Vec<_> = arbiters.iter().map(|_| KeySet::default()).collect();
        let (mut replaced, mut removed, mut added) = (KeySet::default(), Vec::new(), Vec::new());
        for (row, conflict) in of_row.into_iter().enumerate() {
            let conflict = conflict.filter(|&at| !replaced.has(&identities, at));
            let is_own =
                |at| self.touched.get(&table.id).is_some_and(|set| set.has(&identities, at));
            if conflict.is_some_and(is_own)
                || lookups.iter().zip(&written).any(|(lookup, set)| set.has(&lookup.keys, row))
            {
                return Err(second_time());
            }
            match conflict.map(|at| (at, of_conflict[at])) {
                None => {
                    for (lookup, set) in lookups.iter().zip(&mut written) {
                        set.add(&lookup.keys, row);
                    }
                    added.push(row as u32);
                }
                Some((at, Some(new))) => {
                    for (keys, set) in new_keys.iter().zip(&mut written) {
                        set.add(keys, new);
                    }
                    replaced.add(&identities, at);
                    removed.push(at as u32);
                    added.push((proposed.len() + new) as u32);
                }
                Some((_, None)) => {}
            }
        }
        let (inserted, replacing): (Vec<u32>, Vec<u32>) =
            added.iter().partition(|&&row| (row as usize) < proposed.len());
        proposed.append(updated);
        let mut changes = Vec::new();
        if !removed.is_empty() {
            changes.push(TableChange::new(
                table,
                stored.gather(&removed),
                proposed.gather(&replacing),
            ));
        }
        if !inserted.is_empty() {
            changes.push(TableChange::new(table, Batch::default(), proposed.gather(&inserted)));
        }
        let shown = (changes.len() > 1).then(|| proposed.gather(&added));
        Ok(Effect { changes, shown, further: Vec::new() })
    }

    /// The rows that `DO UPDATE` makes, and which of them belongs to each conflict.
    fn updates(
        &mut self,
        table: &Table,
        update: ConflictUpdate,
        stored: &Batch,
        of_row: &[Option<usize>],
        proposed: &Batch,
    ) -> Result<(Batch, Vec<Option<usize>>)> {
        let (mut updated, mut of_conflict) = (Batch::default(), vec![None; stored.len()]);
        if !stored.is_empty() {
            let mut pairs = stored.clone();
            pairs.columns.extend(proposed.clone().retain(|_, row| of_row[row].is_some()).columns);
            self.pass(update.passed, pairs)?;
            updated = self.collect(update.query)?;
        }
        if updated.is_empty() {
            return Ok((Batch::empty(table.layout.width()), of_conflict));
        }
        let numbers = updated.columns.remove(0);
        numbers
            .iter()
            .enumerate()
            .for_each(|(new, at)| of_conflict[at.word() as usize] = Some(new));
        complete(table, &mut updated, self.env).map_err(|fault| fault.error)?;
        Ok((updated, of_conflict))
    }
}

/// The stored rows that are in the way, in the order of the proposed rows.
struct Conflicts {
    stored: Batch,
    /// For each proposed row, its row of `stored`.
    of_row: Vec<Option<usize>>,
}

impl Conflicts {
    fn first_of_each(table: &Table, lookups: &[Lookup], rows: usize) -> Self {
        let (mut all, mut picks) = (Batch::empty(table.layout.width()), vec![None; rows]);
        for lookup in lookups.iter().filter(|lookup| !lookup.stored.rows.is_empty()) {
            for (pick, found) in picks.iter_mut().zip(&lookup.found) {
                *pick = pick.or(found.map(|at| (all.len() + at) as u32));
            }
            all.append(lookup.stored.rows.clone());
        }
        let stored = all.gather(&picks.iter().flatten().copied().collect::<Vec<_>>());
        let mut numbers = 0..;
        Self {
            stored,
            of_row: picks.iter().map(|pick| pick.and_then(|_| numbers.next())).collect(),
        }
    }
}

fn second_time() -> Error {
    let message = "ON CONFLICT DO UPDATE command cannot affect row a second time";
    Error::new(SqlState::CARDINALITY_VIOLATION, message).with_hint(
        "Ensure that no rows proposed for insertion within the same command have duplicate \
         constrained values.",
    )
}
