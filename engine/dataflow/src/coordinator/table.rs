//! A table together with its indexes, and the check of a change against their keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::{Batch, Datum, Error, Result, interrupt};
use tidewell_plan::{ArrangementId, Expr, Layout};

use super::state::{Entry, Kind, State, dropped};
use super::{Engine, Frozen, Time, Uniqueness, WriteError, Writes, conflict};
use crate::arrangement::{PREFETCHED_KEYS, Snapshot, Version};

/// A table and its indexes, as of its last commit.
pub(super) struct TableState {
    pub(super) changed: Time,
    /// The table's own arrangement comes first.
    pub(super) parts: Vec<Part>,
}

pub(super) struct Part {
    pub(super) id: ArrangementId,
    uniqueness: Uniqueness,
    pub(super) version: Arc<Version>,
}

impl Engine {
    /// Builds an index on a table, which every commit then keeps up to date.
    pub fn create_index(
        &self,
        id: ArrangementId,
        table: ArrangementId,
        layout: Arc<Layout>,
        uniqueness: Uniqueness,
        writes: &mut Writes,
    ) -> Result<(), WriteError> {
        let newest = || -> Result<_> {
            let standstill = self.standstill(&[table])?;
            Ok((standstill, self.0.state.lock().table(table)?))
        };
        // The caller keeps the table's writers out, so other commits need not wait for the sort.
        let (_standstill, rows, own) = loop {
            let (_, state) = newest()?;
            writes.check_again(&state)?;
            let arrange = |rows: &Snapshot| {
                let rows = || rows.collect(layout.width());
                interrupt::catch(|| Snapshot::arrange(&layout, self.0.workers, rows()))
            };
            let mut rows = arrange(&state.parts[0].version.rows)?;
            let own = writes.overlay(table).map(arrange).transpose()?;
            let empty = Version::empty(Arc::clone(&layout), self.0.workers);
            let part = Part { id, uniqueness, version: Arc::new(empty) };
            state.check(&part, None, &own.iter().fold(rows.clone(), |all, own| all.plus(own)))?;
            self.shelve(&mut rows);
            let (standstill, now) = newest()?;
            if now.changed == state.changed {
                break (standstill, rows, own);
            }
        };
        let mut state = self.0.state.lock();
        let Some(Entry { kind: Kind::Table { indexes, .. }, version, .. }) =
            state.entries.get_mut(&table)
        else {
            return Err(dropped().into());
        };
        indexes.push(id);
        let version = Version { rows, errors: version.errors.clone() };
        state.insert(id, Entry::new(version, Kind::Index { uniqueness, table }));
        writes.overlays.extend(own.map(|own| (id, own)));
        Ok(())
    }
}

impl State {
    /// The time of a table's last commit.
    pub(super) fn last_change(&self, table: ArrangementId) -> Option<Time> {
        match self.entries.get(&table)?.kind {
            Kind::Table { changed, .. } => Some(changed),
            _ => None,
        }
    }

    pub(super) fn table(&self, id: ArrangementId) -> Result<TableState> {
        let Kind::Table { indexes, changed, .. } = &self.entry(id)?.kind else {
            return Err(Error::internal("only a table can be written"));
        };
        let part = |&id: &ArrangementId| {
            let entry = self.entries.get(&id)?;
            let uniqueness = match entry.kind {
                Kind::Table { uniqueness, .. } | Kind::Index { uniqueness, .. }
                    if !entry.retired =>
                {
                    uniqueness
                }
                _ => Uniqueness::Repeats,
            };
            Some(Part { id, uniqueness, version: Arc::clone(&entry.version) })
        };
        Ok(TableState {
            changed: *changed,
            parts: [id].iter().chain(indexes).filter_map(part).collect(),
        })
    }
}

impl TableState {
    pub(super) fn id(&self) -> ArrangementId {
        self.parts[0].id
    }

    pub(super) fn arrangements(&self) -> impl Iterator<Item = ArrangementId> {
        self.parts.iter().map(|part| part.id)
    }

    pub(super) fn rows_of(&self, id: ArrangementId) -> Option<&Snapshot> {
        self.parts.iter().find(|part| part.id == id).map(|part| &part.version.rows)
    }

    /// With the rows that a snapshot has. Its indexes are good only for their layouts.
    pub(super) fn within(mut self, frozen: &mut Frozen) -> Result<Self> {
        self.parts[0].version = frozen.version(&self, self.id())?;
        self.changed = frozen.last_change(self.id());
        Ok(self)
    }

    /// As it will be after commits that have been checked and not yet applied.
    pub(super) fn after(mut self, pending: &BTreeMap<ArrangementId, (Time, Snapshot)>) -> Self {
        for part in &mut self.parts {
            if let Some((time, change)) = pending.get(&part.id) {
                part.version = Arc::new(Version::of(part.version.rows.plus(change)));
                self.changed = *time;
            }
        }
        self
    }

    /// The table's rows under some overlays.
    pub(super) fn rows_with<const N: usize>(
        &self,
        overlays: [&BTreeMap<ArrangementId, Snapshot>; N],
    ) -> Snapshot {
        let own = overlays.into_iter().filter_map(|overlay| overlay.get(&self.id()));
        own.fold(self.parts[0].version.rows.clone(), |all, own| all.plus(own))
    }

    /// A change of the table's rows, as a change of each arrangement.
    pub(super) fn arrange(&self, rows: Batch) -> Result<Vec<(ArrangementId, Snapshot)>> {
        let arrange = |(part, rows): (&Part, Batch)| {
            let Snapshot { layout, shards, .. } = &part.version.rows;
            Ok((part.id, Snapshot::arrange(layout, *shards, rows)?))
        };
        self.parts.iter().zip(std::iter::repeat_n(rows, self.parts.len())).map(arrange).collect()
    }

    /// Whether no index has a key that could fail.
    pub(super) fn takes_any_row(&self) -> bool {
        let mut layouts = self.parts.iter().map(|part| &part.version.rows.layout);
        !layouts.any(|layout| layout.key().iter().any(Expr::is_fallible))
    }

    /// Rows do not fit if another transaction has added a column.
    pub(super) fn check_width(&self, width: usize) -> Result<()> {
        if width == self.parts[0].version.rows.layout.width() { Ok(()) } else { Err(conflict()) }
    }

    /// Checks the keys that `change` touches: every row that it removes must still be there, and a
    /// unique key must end with one row at most.
    pub(super) fn check(
        &self,
        part: &Part,
        own: Option<&Snapshot>,
        change: &Snapshot,
    ) -> Result<(), WriteError> {
        let unique = part.uniqueness == Uniqueness::Unique;
        if !unique && part.id != self.id() {
            return Ok(());
        }
        let others = own.into_iter().fold(part.version.rows.clone(), |all, own| all.plus(own));
        let result = others.plus(change);
        let key_columns = match (part.uniqueness, result.layout.key().len()) {
            (Uniqueness::Lifted, _) | (_, 0) => result.layout.order(),
            (_, parts) => &result.layout.order()[..parts],
        };
        let mut cursor = result.cursor();
        for run in change.runs() {
            let alone = result.is_only_run_of_shard(run);
            if unique
                && (alone || run.len() > PREFETCHED_KEYS && change.is_only_run_of_shard(run))
                && let Some(keys) = run.distinct_additions(key_columns)
                && (alone || others.find(&keys.columns).is_empty())
            {
                continue;
            }
            let mut key = Vec::with_capacity(key_columns.len());
            for (row, diff) in (0..run.len()).map(|row| (row, run.diffs.get(row))) {
                if row % PREFETCHED_KEYS == 0 && !alone {
                    let ahead = row..run.len().min(row + PREFETCHED_KEYS);
                    let sought = ahead.filter(|&row| unique || run.diffs.get(row) < 0);
                    result.prefetch(
                        sought.filter_map(|row| Some(run.columns[*key_columns.first()?].get(row))),
                    );
                }
                let repeats = || row > 0 && run.compare(row - 1, run, row, key_columns).is_eq();
                if diff > 0 && (!unique || alone && diff == 1 && !repeats()) {
                    continue;
                }
                key.clear();
                key.extend(key_columns.iter().map(|&at| run.columns[at].get(row)));
                if unique && key.contains(&Datum::Null) {
                    continue;
                }
                cursor.seek(&key);
                cursor.fill(usize::MAX / 2);
                if cursor.picked().iter().any(|&count| count < 0) {
                    return Err(conflict().into());
                }
                if unique && cursor.picked().iter().sum::<i64>() > 1 {
                    let columns = &run.columns[..result.layout.width()];
                    let row = columns.iter().map(|column| column.get(row).to_value()).collect();
                    return Err(WriteError::Duplicate { arrangement: part.id, row });
                }
                cursor.forget_picks();
            }
        }
        Ok(())
    }
}
