//! One snapshot of every table and view, for all the reads of a transaction.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::{Datum, Result};
use tidewell_plan::ArrangementId;

use super::read::Hold;
use super::table::TableState;
use super::write::conflict;
use super::{Engine, Time, ViewSpec, Writes};
use crate::arrangement::{Snapshot, Version};

/// It keeps those versions in memory for as long as it lives.
#[derive(Clone)]
pub struct Frozen {
    holds: Arc<BTreeMap<ArrangementId, Hold>>,
    /// The time of each table's last commit.
    changed: Arc<BTreeMap<ArrangementId, Time>>,
    /// Each view's definition.
    pub(super) specs: Arc<BTreeMap<ArrangementId, Arc<ViewSpec>>>,
    /// What `now()` is in its views.
    pub(super) now: Time,
}

impl Engine {
    /// It waits for no view: only a read of that view does.
    pub fn freeze(&self) -> Result<Frozen> {
        let ids: Vec<_> = self.0.state.lock().entries.keys().copied().collect();
        let (mut state, now) = self.current(&ids)?;
        let ids: Vec<_> = state.entries.keys().copied().collect();
        let changed = ids.iter().filter_map(|&id| Some((id, state.last_change(id)?))).collect();
        let views = state.entries.iter().filter_map(|(&id, it)| Some((id, it.view()?)));
        let specs = Arc::new(views.map(|(id, view)| (id, Arc::clone(&view.spec))).collect());
        let holds = ids.into_iter().map(|id| Ok((id, state.hold(id)?))).collect::<Result<_>>()?;
        Ok(Frozen { holds: Arc::new(holds), changed: Arc::new(changed), specs, now })
    }

    /// Lets the transaction see a table's newest rows, all of which it is about to replace. No one
    /// else may write the table until it ends.
    pub fn thaw(&self, table: ArrangementId, writes: &mut Writes) -> Result<()> {
        let Some(frozen) = &mut writes.frozen else { return Ok(()) };
        let mut state = self.settled(&[table])?;
        let now = state.table(table)?;
        Arc::make_mut(&mut frozen.changed).insert(table, now.changed);
        for id in now.arrangements() {
            Arc::make_mut(&mut frozen.holds).insert(id, state.hold(id)?);
        }
        Ok(())
    }
}

impl Writes {
    /// Makes the transaction's reads see a snapshot, or else the newest commits.
    pub fn read_from(&mut self, frozen: Option<Frozen>) {
        self.frozen = frozen;
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }
}

impl Frozen {
    /// It has just the commits up to this time.
    pub fn time(&self) -> Time {
        self.changed.values().copied().max().unwrap_or(Time(0))
    }

    pub(super) fn last_change(&self, table: ArrangementId) -> Time {
        self.changed.get(&table).copied().unwrap_or(Time(0))
    }

    pub(super) fn hold(&self, id: ArrangementId) -> Option<Hold> {
        self.holds.get(&id).cloned()
    }

    /// A table or an index as it was. One that is newer than the snapshot is made from what that has.
    pub(super) fn version(
        &mut self,
        table: &TableState,
        id: ArrangementId,
    ) -> Result<Arc<Version>> {
        let now = table.rows_of(id).ok_or_else(super::state::dropped)?;
        let width = now.layout.width();
        let mut version = match self.holds.get(&id) {
            Some(Hold::Ready(then)) if then.rows.layout.width() <= width => {
                return Ok(Arc::clone(then));
            }
            Some(Hold::Ready(then)) => Arc::clone(then),
            _ if id == table.id() => Arc::new(Version::empty(Arc::clone(&now.layout), now.shards)),
            _ => match self.version(table, table.id())? {
                all if all.rows.layout.width() < width => return Err(conflict()),
                all => all.with_rows(Snapshot::arrange(
                    &now.layout,
                    now.shards,
                    all.rows.collect(width),
                )?),
            },
        };
        // The snapshot was taken while a column was being added, and that was rolled back.
        while version.rows.layout.width() > width {
            version = version.with_rows(version.rows.narrowed());
        }
        Ok(self.put(id, version))
    }

    /// Gives its versions of a table the column that the transaction is adding.
    pub(super) fn widen(&mut self, table: &TableState, value: Datum<'_>) {
        let versions: Vec<_> =
            table.arrangements().map(|id| (id, self.version(table, id))).collect();
        for (id, version) in versions {
            // One that lacks a column which another has added since must stay unreadable.
            if let (Ok(then), Some(now)) = (version, table.rows_of(id))
                && then.rows.layout.width() == now.layout.width()
            {
                self.put(id, then.with_rows(then.rows.widened(value)));
            }
        }
    }

    fn put(&mut self, id: ArrangementId, version: Arc<Version>) -> Arc<Version> {
        Arc::make_mut(&mut self.holds).insert(id, Hold::Ready(Arc::clone(&version)));
        version
    }
}
