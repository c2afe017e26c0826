//! `UPDATE` and `DELETE`: locks the rows that the query has found, and looks again at those that
//! others have changed meanwhile.

use tidewell_data::{Batch, Result};
use tidewell_planner::{Change, WriteKind};
use tidewell_syntax::ast::LockStrength;

use super::rows::{KeySet, complete, identities};
use super::store::differing;
use super::{Effect, Run, TableChange};

impl Run<'_> {
    pub(super) fn modify(&mut self, change: &Change, rows: Batch) -> Result<Effect> {
        let (table, width) = (&change.table, change.table.layout.width());
        let rows = self.once_each(change, rows)?;
        let mut rows = self.lock_and_recheck(change, rows)?;
        if rows.is_empty() {
            return Ok(Effect::default());
        }
        let mut further = rows.columns.split_off(width);
        let mut added = Batch::default();
        if change.kind == WriteKind::Update {
            added = Batch { columns: further.drain(..width).collect(), diffs: rows.diffs.clone() };
            complete(table, &mut added, self.env).map_err(|fault| fault.error)?;
        }
        Ok(Effect { changes: vec![TableChange::new(table, rows, added)], shown: None, further })
    }

    /// A statement changes a row once, however often its joins or its other changes meet it.
    fn once_each(&self, change: &Change, mut rows: Batch) -> Result<Batch> {
        let touched = self.touched.get(&change.table.id);
        if (change.joined || touched.is_some()) && !rows.is_empty() {
            let (identities, mut seen) = (identities(&change.table, &rows)?, KeySet::default());
            rows = rows.retain(|_, row| {
                !touched.is_some_and(|set| set.has(&identities, row)) && seen.add(&identities, row)
            });
            rows.diffs.fill(1);
        }
        Ok(rows)
    }

    fn lock_and_recheck(&mut self, change: &Change, rows: Batch) -> Result<Batch> {
        let (table, width) = (&change.table, change.table.layout.width());
        let part = |first: usize| Batch {
            columns: rows.columns[first..first + width].to_vec(),
            diffs: rows.diffs.clone(),
        };
        let old = part(0);
        let keeps_keys = change.kind == WriteKind::Update
            && differing(&old, &part(width), &self.session.key_columns(table)).is_empty();
        let strength = if keeps_keys { LockStrength::NoKeyUpdate } else { LockStrength::Update };
        let newest = self.session.lock_rows(table, &self.pinned, old, strength)?;
        if newest.is_as_seen(rows.len()) {
            return Ok(rows);
        }
        let same = newest.from.iter().zip(&newest.changed).filter(|(_, changed)| !**changed);
        let mut rows = rows.gather(&same.map(|(&at, _)| at).collect::<Vec<_>>());
        let changed = newest.rows.retain(|_, row| newest.changed[row]);
        if !changed.is_empty() {
            let again = self.recheck(change.query, vec![changed])?;
            if !again.is_empty() {
                rows.append(self.once_each(change, again)?);
            }
        }
        Ok(rows)
    }
}
