//! Writes: a transaction's buffer and its checks.
//!
//! The buffer is a few runs for each arrangement of each table, so reads overlay it and the commit
//! appends it. The caller's locks keep the checks true. Even so, the commit makes them again if
//! another has changed the table meanwhile, so that no mistake can reach the stored rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::{Batch, Datum, Error, Result, SqlState, Value, interrupt};
use tidewell_plan::{ArrangementId, Expr, Layout};

use super::fault::Faults;
use super::merge::Operands;
use super::state::{Entry, Kind, State, dropped};
use super::{Engine, Frozen, Time};
use crate::arrangement::{PREFETCHED_KEYS, RunClass, Snapshot, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniqueness {
    /// No two rows may share a key that has no NULL.
    Unique,
    Repeats,
    /// It was unique. A table's key then no longer finds one row, as a row id does.
    Lifted,
}

#[derive(Debug)]
pub enum WriteError {
    /// Two rows would share a key of the arrangement. `row` is one of them.
    Duplicate {
        arrangement: ArrangementId,
        row: Vec<Value>,
    },
    Failed(Error),
}

/// The uncommitted changes of a transaction. Dropping it rolls them back.
#[derive(Clone, Default)]
pub struct Writes {
    /// For each table written, its last commit when the changes were last checked in full.
    pub(super) checked: BTreeMap<ArrangementId, Time>,
    pub(super) overlays: BTreeMap<ArrangementId, Snapshot>,
    pub(super) operands: BTreeMap<ArrangementId, Operands>,
    pub(super) frozen: Option<Frozen>,
    pub(super) faults: Faults,
    /// The views that it replaces, and those that are to take their places.
    pub(super) successors: BTreeMap<ArrangementId, ArrangementId>,
}

/// A table and its indexes, as of its last commit.
pub(super) struct TableState {
    pub(super) changed: Time,
    /// The table's own arrangement comes first.
    parts: Vec<Part>,
}

struct Part {
    id: ArrangementId,
    uniqueness: Uniqueness,
    version: Arc<Version>,
}

impl Engine {
    /// Adds one statement's changes to `writes`, all of them or none. Rows have every stored column.
    pub fn stage(
        &self,
        writes: &mut Writes,
        table: ArrangementId,
        rows: Batch,
    ) -> Result<(), WriteError> {
        if rows.is_empty() {
            return Ok(());
        }
        let table = self.0.state.lock().table(table)?;
        writes.catch_up(&table)?;
        table.check_width(rows.width())?;
        let mut changes = writes.resolve_under(&table, &rows)?;
        changes.append(rows);
        writes.add(&table, changes)
    }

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

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.checked.is_empty() && self.faults.is_empty()
    }

    pub fn tables(&self) -> impl Iterator<Item = ArrangementId> {
        self.checked.keys().copied()
    }

    pub(super) fn overlay(&self, id: ArrangementId) -> Option<&Snapshot> {
        self.overlays.get(&id)
    }

    /// Checks a change of the table, and buffers it.
    pub(super) fn add(&mut self, table: &TableState, rows: Batch) -> Result<(), WriteError> {
        if rows.is_empty() {
            return Ok(());
        }
        let changes = table.arrange(rows)?;
        for (part, (id, change)) in table.parts.iter().zip(&changes) {
            table.check(part, self.overlay(*id), change)?;
        }
        let checked = self.checked.entry(table.id()).or_insert(table.changed);
        if !self.overlays.contains_key(&table.id()) {
            *checked = table.changed;
        }
        overlay_with(&mut self.overlays, changes);
        Ok(())
    }

    /// Makes the overlays of the indexes that are new, and else leaves the checks to the commit.
    pub(super) fn catch_up(&mut self, table: &TableState) -> Result<(), WriteError> {
        let Some(own) = self.overlay(table.id()) else { return Ok(()) };
        table.check_width(own.layout.width())?;
        let is_whole = table.arrangements().all(|id| self.overlays.contains_key(&id));
        if is_whole { Ok(()) } else { self.check_again(table) }
    }

    /// Catches up with the commits and the indexes that others have made since the last check.
    pub(super) fn check_again(&mut self, table: &TableState) -> Result<(), WriteError> {
        let Some(&checked) = self.checked.get(&table.id()) else { return Ok(()) };
        self.overlay(table.id()).map_or(Ok(()), |own| table.check_width(own.layout.width()))?;
        for part in &table.parts {
            match (self.overlay(part.id), self.overlay(table.id())) {
                (Some(_), _) if checked == table.changed => {}
                (Some(own), _) => table.check(part, None, own)?,
                (None, Some(own)) => {
                    let layout = &part.version.rows.layout;
                    let own = Snapshot::arrange(layout, own.shards, own.collect(layout.width()))?;
                    table.check(part, None, &own)?;
                    self.overlays.insert(part.id, own);
                }
                (None, None) => {}
            }
        }
        self.checked.insert(table.id(), table.changed);
        Ok(())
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
    fn check_width(&self, width: usize) -> Result<()> {
        if width == self.parts[0].version.rows.layout.width() { Ok(()) } else { Err(conflict()) }
    }

    /// Checks the keys that `change` touches: every row that it removes must still be there, and a
    /// unique key must end with one row at most.
    fn check(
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

impl WriteError {
    /// For a read, which cannot name the constraint that another commit has made it break.
    pub(super) fn into_conflict(self) -> Error {
        match self {
            Self::Duplicate { .. } => conflict(),
            Self::Failed(error) => error,
        }
    }
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Adds a change to the overlay of each arrangement.
pub(super) fn overlay_with(
    overlays: &mut BTreeMap<ArrangementId, Snapshot>,
    changes: Vec<(ArrangementId, Snapshot)>,
) {
    for (id, change) in changes {
        let overlay = overlays.remove(&id).into_iter().fold(change, |new, old| old.plus(&new));
        let overlay = overlays.entry(id).or_insert(overlay);
        overlay.compact(RunClass::Short);
        overlay.compact(RunClass::Long);
    }
}

/// Another transaction has changed what this one was about to.
pub fn conflict() -> Error {
    Error::new(
        SqlState::SERIALIZATION_FAILURE,
        "could not serialize access due to concurrent update",
    )
    .with_hint("Run the transaction again.")
}
