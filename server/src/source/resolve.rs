//! Turns upstream's edits, which name rows by key and follow one another, into one change of whole rows.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tidewell_data::packed::{Packed, pack_row};
use tidewell_data::{Batch, Column, Error, Result};
use tidewell_dataflow::Pinned;
use tidewell_planner::Table;

use super::unfit;

const USE_FULL: &str = "Upstream, give the table and any partitions REPLICA IDENTITY FULL.";

/// Both sides have every stored column.
pub(super) struct Edits {
    /// In a table with a key, only that is filled in.
    pub(super) removed: Vec<Column>,
    pub(super) added: Vec<Column>,
    pub(super) steps: Vec<Step>,
    /// The column and the added row of each value that is as in the row which that replaces.
    pub(super) gaps: Vec<(usize, u32)>,
}

/// An insert, update or delete, as a row of either side.
pub(super) struct Step {
    pub(super) removed: Option<u32>,
    pub(super) added: Option<u32>,
}

/// A row among the added ones, or among the stored ones that are replaced, as
/// [`Column::interleave`] picks it.
type Place = (u32, u32);
const ADDED: u32 = 0;
const STORED: u32 = 1;

/// Which rows the steps, taken in order, replace.
#[derive(Default)]
struct Lineage {
    /// For each added row, the row that it replaces.
    earlier: Vec<Option<Place>>,
    /// The removed rows that must be found in the table.
    stored: Vec<u32>,
    /// The added rows that no later step replaces.
    lasting: Vec<u32>,
    /// Those that one does, though the table may have their key too, which the engine cannot tell.
    passing: Vec<u32>,
}

impl Edits {
    pub(super) fn new(table: &Table) -> Self {
        let columns = vec![Column::default(); table.layout.width()];
        Self { removed: columns.clone(), added: columns, steps: Vec::new(), gaps: Vec::new() }
    }

    /// Without `stored`, the table has been emptied.
    pub(super) fn resolve(self, table: &Table, stored: Option<&Pinned>) -> Result<Batch> {
        let Self { removed, added, steps, mut gaps } = self;
        let [removed, mut added] = [removed, added].map(|columns| {
            let count = columns[0].len();
            Batch::new(columns, vec![1; count])
        });
        if table.has_row_id() || removed.is_empty() && gaps.is_empty() {
            added.append(removed.negate());
            return Ok(added);
        }
        let (old_keys, new_keys) = (table.layout.keys(&removed)?, table.layout.keys(&added)?);
        let lineage = Lineage::of(&steps, &old_keys, &new_keys)?;
        let seek = |keys: &Batch, rows: &[u32]| match stored.filter(|_| !rows.is_empty()) {
            Some(stored) => stored.seek(table.id, &keys.gather(rows)).map(|found| found.rows),
            None => Ok(Batch::empty(table.layout.width())),
        };
        let replaced = seek(&old_keys, &lineage.stored)?;
        if replaced.len() != lineage.stored.len() {
            return Err(row_missing());
        }
        if !seek(&new_keys, &lineage.passing)?.is_empty() {
            return Err(duplicate());
        }
        gaps.sort_unstable();
        for gaps in gaps.chunk_by(|a, b| a.0 == b.0) {
            let (at, mut picks) =
                (gaps[0].0, Vec::from_iter((0..added.len() as u32).map(|it| (ADDED, it))));
            for &(_, row) in gaps {
                // A row filter can turn an update into an insert, which then lacks such a value.
                picks[row as usize] =
                    match lineage.earlier[row as usize].ok_or_else(unidentified)? {
                        (ADDED, earlier) => picks[earlier as usize],
                        stored => stored,
                    };
            }
            let filled = Column::interleave(&[&added.columns[at], &replaced.columns[at]], &picks);
            added.columns[at] = Arc::new(filled);
        }
        if lineage.lasting.len() < added.len() {
            added = added.gather(&lineage.lasting);
        }
        added.append(replaced.negate());
        Ok(added)
    }
}

impl Lineage {
    fn of(steps: &[Step], old_keys: &Batch, new_keys: &Batch) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut key = |keys: &Batch, row: u32| {
            bytes.clear();
            pack_row(&keys.columns, row as usize, &mut bytes);
            Packed::from_slice(&bytes)
        };
        let (mut live, mut vacant) = (HashMap::default(), HashSet::default());
        let mut lineage = Self::default();
        for &Step { removed, added } in steps {
            let mut earlier = None;
            if let Some(row) = removed {
                let key = key(old_keys, row);
                let own = live.remove(&key);
                earlier = Some(own.map_or((STORED, lineage.stored.len() as u32), |it| (ADDED, it)));
                match (own, vacant.insert(key)) {
                    (Some(own), true) => lineage.passing.push(own),
                    (Some(_), false) => {}
                    (None, true) => lineage.stored.push(row),
                    (None, false) => return Err(row_missing()),
                }
            }
            if let Some(row) = added {
                lineage.earlier.push(earlier);
                if live.insert(key(new_keys, row), row).is_some() {
                    return Err(duplicate());
                }
            }
        }
        lineage.lasting.extend(live.into_values());
        lineage.lasting.sort_unstable();
        Ok(lineage)
    }
}

pub(super) fn row_missing() -> Error {
    unfit("upstream has changed a row that is not here")
        .with_detail("Its replica identity may have changed, or differ from that of a partition.")
}

pub(super) fn duplicate() -> Error {
    unfit("its key is no longer unique upstream")
}

pub(super) fn unidentified() -> Error {
    unfit("upstream has sent too little of a changed row").with_hint(USE_FULL)
}
