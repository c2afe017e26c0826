//! What happens to a new row before it is stored, and sets of rows by key.

use std::iter::repeat_n;
use std::sync::Arc;

use foldhash::HashSet;
use tidewell_data::packed::{Packed, pack_row};
use tidewell_data::sort::{self, SortKey};
use tidewell_data::{Batch, Column, Env, Error, Fault, Result, SqlState, interrupt};
use tidewell_dataflow::Merging;
use tidewell_planner::Table;

use super::partition::check_route;
use crate::session::Session;
use crate::session::violation::{check_conditions, check_domains, check_not_null};

/// A batch numbers its rows with 32 bits, and an update has two for each row that it changes.
const MAX_STATEMENT_ROWS: u64 = 1 << 30;

/// Holds no key that has a NULL, since such a key equals no other.
#[derive(Default)]
pub(super) struct KeySet(HashSet<Packed>);

impl KeySet {
    pub(super) fn has(&self, keys: &Batch, row: usize) -> bool {
        !self.0.is_empty() && packed(keys, row).is_some_and(|key| self.0.contains(&key))
    }

    /// Whether the key is new.
    pub(super) fn add(&mut self, keys: &Batch, row: usize) -> bool {
        packed(keys, row).is_none_or(|key| self.0.insert(key))
    }

    pub(super) fn add_all(&mut self, keys: &Batch) {
        self.0.extend((0..keys.len()).filter_map(|row| packed(keys, row)));
    }
}

impl Session {
    /// Gives rows to insert their identities and their remaining `defaults`, and completes them.
    pub(super) fn fill_in(
        &self,
        table: &Table,
        defaults: &[usize],
        rows: &mut Batch,
        env: &Env,
    ) -> Result<(), Fault> {
        let mut faults = Vec::new();
        for column in defaults.iter().map(|&at| &table.columns[at]) {
            if let Some(default) = column.effective_default() {
                rows.columns[column.stored] = default.evaluate(rows, env, &mut faults);
            }
        }
        if let Some(at) = table.row_id {
            let ids = self.database.engine.new_row_ids(rows.len());
            rows.columns[at] = Arc::new(Column::from_words(ids.collect()));
        }
        merging(table).clear_unranked(rows);
        faults.extend(complete(table, rows, env).err());
        earliest(faults)
    }
}

/// Computes the generated columns, and checks the constraints that concern one row alone.
pub(super) fn complete(table: &Table, rows: &mut Batch, env: &Env) -> Result<(), Fault> {
    let mut faults = Vec::new();
    merging(table).sort_sets(rows);
    for column in &table.columns {
        if let Some(value) = &column.generated {
            rows.columns[column.stored] = value.evaluate(rows, env, &mut faults);
        }
    }
    check_domains(table, rows, env, &mut faults);
    faults.extend(check_route(table, rows, env));
    faults.extend(check_not_null(table, rows, env).err());
    check_conditions(table, rows, env, &mut faults);
    earliest(faults)
}

/// For a table that does not merge, it has no columns and changes no row.
pub(in crate::session) fn merging(table: &Table) -> Merging {
    Merging::new(&table.roles, &table.stored_types)
}

/// Fails with the first fault of the first row that has one.
pub(super) fn earliest(faults: Vec<Fault>) -> Result<(), Fault> {
    faults.into_iter().min_by_key(|fault| fault.row).map_or(Ok(()), Err)
}

/// Gives each copy of a row a row of its own.
pub(in crate::session) fn expand(rows: Batch) -> Result<Batch> {
    if rows.diffs.iter().all(|&copies| copies == 1) {
        return Ok(rows);
    }
    let count = rows.diffs.iter().sum::<i64>() as usize;
    let bytes: usize = rows.columns.iter().map(|column| column.byte_count()).sum();
    interrupt::check_room(count * ((rows.width() + 2) * size_of::<i64>() + bytes / rows.len()))?;
    let copies = (0..).zip(&rows.diffs).flat_map(|(row, &n)| repeat_n(row, n as usize));
    let mut rows = rows.gather(&copies.collect::<Vec<u32>>());
    rows.diffs.fill(1);
    Ok(rows)
}

/// What tells apart the stored rows with which `rows` start.
pub(super) fn identities(table: &Table, rows: &Batch) -> Result<Batch> {
    match table.row_id {
        Some(at) => Ok(rows.clone().project(&[at])),
        None => table.layout.keys(rows),
    }
}

/// The positions of the keys in the order in which all statements lock them.
pub(in crate::session) fn ascending(keys: &Batch) -> Vec<u32> {
    sort::permutation(keys, &(0..keys.width()).map(SortKey::ascending).collect::<Vec<_>>())
}

pub(in crate::session) fn check_size(rows: u64) -> Result<u64> {
    if rows > MAX_STATEMENT_ROWS {
        let message = format!("a statement can write at most {MAX_STATEMENT_ROWS} rows");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(rows)
}

pub(super) fn packed(keys: &Batch, row: usize) -> Option<Packed> {
    if keys.columns.iter().any(|column| column.is_null(row)) {
        return None;
    }
    let mut key = Vec::new();
    pack_row(&keys.columns, row, &mut key);
    Some(Packed::from_slice(&key))
}
