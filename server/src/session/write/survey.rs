//! Finds the conflicts of `ON CONFLICT`, and takes the locks that make them certain.

use tidewell_data::{Batch, Result};
use tidewell_dataflow::{Matches, Pinned};
use tidewell_planner::{Arbiter, OnConflict, Table};
use tidewell_syntax::ast::LockStrength;

use super::lock::same_rows;
use super::rows::{ascending, identities};
use crate::lock::{Key, Mode, Scope, for_row};
use crate::session::Session;

/// What the arbiters hold at one moment. Unlike the statement's queries, it shows the statement's
/// earlier changes.
pub(super) struct Survey<'a> {
    table: &'a Table,
    clause: &'a OnConflict,
    rows: &'a Batch,
    seen: Pinned,
    /// Inferred keys have the same parts, but a partial one may lack a row that another has.
    lookups: Vec<Lookup>,
}

/// The proposed rows' keys in one arbiter, and the stored rows that have them.
pub(super) struct Lookup {
    pub(super) keys: Batch,
    stored: Matches,
    /// For each proposed row, its row of `stored`.
    pub(super) found: Vec<Option<usize>>,
}

/// The stored rows that are in the way, in the order of the proposed rows.
pub(super) struct Conflicts {
    pub(super) stored: Batch,
    /// For each proposed row, its row of `stored`.
    pub(super) of_row: Vec<Option<usize>>,
}

/// Locks of one kind: for each proposed row, the key that it needs, if any.
struct Need {
    scope: Scope,
    mode: Mode,
    keys: Vec<Option<Key>>,
}

/// The mode in which to wait for whoever is removing a key. It is not kept.
const PASSING: Mode = Mode::AccessShare;

impl<'a> Survey<'a> {
    /// Returns once no one else can take a key that is vacant, or change a row that is to be updated.
    pub(super) fn settle(
        session: &mut Session,
        table: &'a Table,
        clause: &'a OnConflict,
        rows: &'a Batch,
    ) -> Result<Vec<Lookup>> {
        let (mut survey, before) = (Self::new(session, table, clause, rows)?, session.locks.mark());
        loop {
            let needs = survey.needs()?;
            let is_locked = needs.iter().all(|need| need.try_all(session)) || {
                session.locks.release_to(before);
                survey.lock_in_order(session, &needs)?
            };
            if is_locked && survey.holds(session)? {
                break;
            }
            session.locks.release_to(before);
            session.cancel.check()?;
        }
        if session.transaction.writes.is_frozen() {
            let Conflicts { stored, .. } =
                Conflicts::first_of_each(table, &survey.lookups, rows.len());
            session.check_unchanged(table, &survey.seen, &stored, LockStrength::NoKeyUpdate)?;
        }
        Ok(survey.lookups)
    }

    fn new(
        session: &mut Session,
        table: &'a Table,
        clause: &'a OnConflict,
        rows: &'a Batch,
    ) -> Result<Self> {
        let ids: Vec<_> = clause.arbiters.iter().map(|it| it.id).chain([table.id]).collect();
        let writes = &mut session.transaction.writes;
        let seen = session.database.engine.pin_newest(&ids, writes, &session.cancel)?;
        let look_up = |arbiter: &Arbiter| {
            let keys = arbiter.layout.keys(rows)?;
            let (stored, mut found) = (seen.seek(arbiter.id, &keys)?, vec![None; rows.len()]);
            stored.keys.iter().enumerate().for_each(|(at, &row)| found[row as usize] = Some(at));
            Ok(Lookup { keys, stored, found })
        };
        let lookups = clause.arbiters.iter().map(look_up).collect::<Result<_>>()?;
        Ok(Self { table, clause, rows, seen, lookups })
    }

    fn needs(&self) -> Result<Vec<Need>> {
        let (Self { table, clause, lookups, .. }, mut needs) = (self, Vec::new());
        let is_vacant = |row: usize| lookups.iter().all(|lookup| lookup.found[row].is_none());
        for (arbiter, lookup) in clause.arbiters.iter().zip(lookups) {
            let need = |mode, applies: &dyn Fn(usize) -> bool| {
                let key = |row| applies(row).then(|| Key::of_row(&lookup.keys, row))?;
                let keys = (0..self.rows.len()).map(key).collect();
                Need { scope: Scope::Keys(arbiter.id), mode, keys }
            };
            if clause.update.is_none() && !lookup.stored.keys.is_empty() {
                needs.push(need(PASSING, &|row| lookup.found[row].is_some()));
            }
            if lookup.stored.keys.len() < self.rows.len() {
                needs.push(need(Mode::AccessExclusive, &is_vacant));
            }
        }
        if clause.update.is_some() {
            for lookup in lookups.iter().filter(|lookup| !lookup.stored.keys.is_empty()) {
                let stored = identities(table, &lookup.stored.rows)?;
                let keys = lookup.found.iter().map(|at| Key::of_row(&stored, (*at)?)).collect();
                let mode = for_row(LockStrength::NoKeyUpdate);
                needs.push(Need { scope: Scope::Rows(table.id), mode, keys });
            }
        }
        Ok(needs)
    }

    /// Goes row by row, so that it waits for none while it has a later one. Returns false if the
    /// survey has gone out of date.
    fn lock_in_order(&mut self, session: &mut Session, needs: &[Need]) -> Result<bool> {
        // A key that was vacant may be another's to remove by now, and must not be held in a wait.
        let mut is_in_doubt = false;
        for row in ascending(&self.lookups[0].keys) {
            for &Need { scope, mode, ref keys } in needs {
                let Some(key) = keys[row as usize] else { continue };
                let before = session.locks.mark();
                if !session.locks.try_all(scope, &[key], mode) {
                    if std::mem::take(&mut is_in_doubt) && !self.holds(session)? {
                        return Ok(false);
                    }
                    session.lock(scope, &[key], mode)?;
                }
                if mode == PASSING {
                    session.locks.release_to(before);
                }
                is_in_doubt |= mode == Mode::AccessExclusive;
            }
        }
        Ok(true)
    }

    /// Brings it up to date, and returns whether the same rows are in the way.
    fn holds(&mut self, session: &mut Session) -> Result<bool> {
        if !session.has_changed(self.table, &self.seen)? {
            return Ok(true);
        }
        let older =
            std::mem::replace(self, Self::new(session, self.table, self.clause, self.rows)?);
        for (then, now) in older.lookups.iter().zip(&self.lookups) {
            let [old, new] = [then, now].map(|it| identities(self.table, &it.stored.rows));
            if then.found != now.found || !same_rows(&old?, &new?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Need {
    fn try_all(&self, session: &mut Session) -> bool {
        let (before, keys) = (session.locks.mark(), self.keys.iter().flatten().copied());
        let is_free = session.locks.try_all(self.scope, &keys.collect::<Vec<_>>(), self.mode);
        if self.mode == PASSING {
            session.locks.release_to(before);
        }
        is_free
    }
}

impl Conflicts {
    pub(super) fn first_of_each(table: &Table, lookups: &[Lookup], rows: usize) -> Self {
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
