//! `ON CONFLICT`. Keys are sought and updates computed for all the rows at once. Then the rows are
//! judged one by one, since each sees what those before it have done.

use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_dataflow::Matches;
use tidewell_plan::ArrangementId;
use tidewell_planner::{Arbiter, ConflictUpdate, OnConflict, Table};

use super::rows::{KeySet, complete, identities};
use super::{Effect, Run};
use crate::session::Session;

/// Keys that no committed row had when a statement looked.
pub(super) struct Vacancies {
    arbiter: ArrangementId,
    keys: Batch,
}

/// The proposed rows' keys in one arbiter, and the stored rows that have them.
struct Lookup {
    keys: Batch,
    stored: Matches,
    /// For each proposed row, its row of `stored`.
    found: Vec<Option<usize>>,
}

impl Session {
    /// Whether another commit has taken one of the keys.
    pub(super) fn has_lost(&mut self, vacancies: &[Vacancies]) -> Result<bool> {
        self.cancel.check()?;
        for Vacancies { arbiter, keys } in vacancies {
            if !self.pin([*arbiter])?.seek(*arbiter, keys)?.keys.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Run<'_> {
    pub(super) fn resolve(
        &mut self,
        table: &Table,
        clause: &OnConflict,
        rows: Batch,
    ) -> Result<Effect> {
        // Inferred keys have the same parts, but a partial one may lack a row that another has.
        let lookups = clause.arbiters.iter().map(|arbiter| self.look_up(table, arbiter, &rows));
        let lookups = lookups.collect::<Result<Vec<_>>>()?;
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
        Ok(Effect { added, ..Effect::default() })
    }

    /// Unlike the statement's queries, this sees the statement's earlier changes.
    fn look_up(&mut self, table: &Table, arbiter: &Arbiter, rows: &Batch) -> Result<Lookup> {
        let keys = arbiter.layout.keys(rows)?;
        // A missing index would have the statement planned and run anew, after its earlier changes.
        let pinned = self.session.pin([arbiter.id]).map_err(|error| match error.state {
            SqlState::UNDEFINED_TABLE if self.write.steps.len() > 1 => {
                Error::new(SqlState::SERIALIZATION_FAILURE, "a unique key was dropped concurrently")
            }
            _ => error,
        })?;
        let stored = pinned.seek(arbiter.id, &keys)?;
        let mut found = vec![None; rows.len()];
        stored.keys.iter().enumerate().for_each(|(at, &row)| found[row as usize] = Some(at));
        if stored.keys.len() < rows.len() && !self.touched.contains_key(&table.id) {
            let keys = keys.clone().retain(|_, row| found[row].is_none());
            self.vacancies.push(Vacancies { arbiter: arbiter.id, keys });
        }
        Ok(Lookup { keys, stored, found })
    }

    fn upsert(
        &mut self,
        table: &Table,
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
        proposed.append(updated);
        Ok(Effect {
            removed: stored.gather(&removed),
            added: proposed.gather(&added),
            further: Vec::new(),
        })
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
