//! Several reads at one time, for a statement that writes between them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::{Batch, Datum, Env, Result};
use tidewell_plan::physical::Plan;
use tidewell_plan::{Arrangement, ArrangementId};

use super::Time;
use super::read::input;
use super::state::dropped;
use crate::arrangement::{Snapshot, Version};
use crate::{Cancel, Rows};

/// Arrangements as a transaction saw them at one moment. Later writes, its own too, do not show.
#[derive(Default)]
pub struct Pinned {
    pub(super) versions: BTreeMap<ArrangementId, Arc<Version>>,
    /// For each table among them, the time of its last commit.
    pub(super) changed: Vec<(ArrangementId, Time)>,
    pub(super) is_frozen: bool,
}

/// The rows that some keys have led to.
pub struct Matches {
    pub rows: Batch,
    /// For each row, the position of its key. They ascend.
    pub keys: Vec<u32>,
}

impl Pinned {
    /// Adds a relation that only these reads know.
    pub fn supply(&mut self, relation: &Arrangement, rows: Batch) -> Result<()> {
        let rows = Snapshot::arrange(&relation.layout, 1, rows)?;
        self.versions.insert(relation.id, Arc::new(Version::of(rows)));
        Ok(())
    }

    pub fn query(&self, plan: &Plan, env: Env, cancel: &Cancel) -> Result<Rows> {
        let inputs = plan.inputs.iter().map(|it| input(it, Arc::clone(self.version(it.id)?)));
        Rows::new(&plan.root, env, inputs.collect::<Result<_>>()?, cancel.clone())
    }

    /// The time of the last commit that it has of a table.
    pub fn last_change(&self, table: ArrangementId) -> Time {
        self.changed.iter().find(|(id, _)| *id == table).map_or(Time(0), |&(_, time)| time)
    }

    /// Whether it is of the transaction's snapshot.
    pub fn is_frozen(&self) -> bool {
        self.is_frozen
    }

    pub fn rows(&self, id: ArrangementId) -> Result<Batch> {
        let rows = &self.version(id)?.rows;
        Ok(rows.collect(rows.layout.width()))
    }

    /// Seeks each row of `keys` as a prefix of an arrangement's key. One with a NULL matches nothing.
    pub fn seek(&self, id: ArrangementId, keys: &Batch) -> Result<Matches> {
        let stored = &self.version(id)?.rows;
        let (mut cursor, mut key, mut found) = (stored.cursor(), Vec::new(), Vec::new());
        for row in 0..keys.len() {
            key.clear();
            key.extend(keys.row(row));
            if !key.contains(&Datum::Null) {
                cursor.seek(&key);
                cursor.fill(usize::MAX / 2);
                found.resize(cursor.picked().len(), row as u32);
            }
        }
        let columns: Vec<usize> = (0..stored.layout.width()).collect();
        Ok(Matches { rows: cursor.take(&columns), keys: found })
    }

    /// Its rows, a bounded batch at a time.
    pub fn batches(&self, id: ArrangementId) -> Result<impl Iterator<Item = Batch> + use<>> {
        let rows = &self.version(id)?.rows;
        let (mut cursor, columns) = (rows.scan(), (0..rows.layout.width()).collect::<Vec<_>>());
        Ok(std::iter::from_fn(move || cursor.next_batch(&columns)))
    }

    fn version(&self, id: ArrangementId) -> Result<&Arc<Version>> {
        self.versions.get(&id).ok_or_else(dropped)
    }
}
