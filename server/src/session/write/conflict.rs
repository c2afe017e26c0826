//! `ON CONFLICT`. Keys are sought and updates computed for all the rows at once. Then the rows are
//! judged one by one, since each sees what those before it have done.

use std::sync::Arc;

use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_planner::{Arbiter, ConflictUpdate, OnConflict, Table};

use super::rows::{KeySet, complete, identities};
use super::survey::{Conflicts, Lookup, Survey};
use super::{Effect, Run, TableChange};

impl Run<'_> {
    pub(super) fn resolve(
        &mut self,
        table: &Arc<Table>,
        clause: &OnConflict,
        rows: Batch,
    ) -> Result<Effect> {
        let lookups = Survey::settle(self.session, table, clause, &rows)?;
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

fn second_time() -> Error {
    let message = "ON CONFLICT DO UPDATE command cannot affect row a second time";
    Error::new(SqlState::CARDINALITY_VIOLATION, message).with_hint(
        "Ensure that no rows proposed for insertion within the same command have duplicate \
         constrained values.",
    )
}
