//! The rows of partitioned tables. The parent stores them all, so routing a row only checks it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::{Batch, Column, Datum, Env, Error, Fault, Result, SqlState};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Catalog, Kinship, Table};

use super::TableChange;
use super::rows::earliest;
use crate::session::Session;
use crate::session::violation::{check_conditions, check_not_null, failing_row, render};

impl Session {
    /// Checks a parent's new rows against the rules that their partitions have besides.
    pub(super) fn check_partitions(&self, parent: &Table, rows: &Batch) -> Result<()> {
        let Some(partitioning) = parent.partitioning().filter(|_| !rows.is_empty()) else {
            return Ok(());
        };
        let (catalog, mut routed) = (self.catalog(), BTreeMap::<_, Vec<u32>>::new());
        (0..)
            .zip(partitioning.route(rows))
            .for_each(|(row, to)| routed.entry(to).or_default().push(row));
        let rules = |table: &Table| {
            table.checks.len() + table.columns.iter().filter(|it| it.not_null).count()
        };
        for (partition, own) in routed {
            let facade = partition.and_then(|id| catalog.table(id)).map(|it| catalog.as_stored(it));
            let Some(facade) = facade.filter(|it| rules(it) > rules(parent)) else { continue };
            let (rows, env) = (rows.gather(&own), self.env(Vec::new()));
            let mut faults = Vec::from_iter(check_not_null(facade, &rows, &env).err());
            check_conditions(facade, &rows, &env, &mut faults);
            earliest(faults).map_err(|fault| fault.error)?;
        }
        Ok(())
    }

    /// Moves a new partition's rows to its parent, and gives the parent's change.
    pub(in crate::session) fn attach(
        &mut self,
        id: ArrangementId,
        edited: &Catalog,
    ) -> Result<Option<TableChange>> {
        let own = edited.table(id).ok_or_else(|| Error::internal("a partition has vanished"))?;
        let facade = edited.as_stored(own);
        for table in [id, facade.id] {
            self.database.engine.thaw(table, &mut self.transaction.writes)?;
        }
        let rows = self.table_rows(id)?;
        if rows.is_empty() {
            return Ok(None);
        }
        let column = |at| match facade.position_in(own, at) {
            Some(from) => Arc::clone(&rows.columns[from]),
            None if facade.row_id == Some(at) => self.row_ids(&rows),
            None => Arc::new(Column::repeat(Datum::Null, rows.len())),
        };
        let columns = (0..facade.stored_types.len()).map(column).collect();
        let moved = Batch { columns, diffs: rows.diffs.clone() };
        self.stage_rows(id, rows.negate())?;
        self.replace_rows(facade, Batch::default(), moved).map(Some)
    }
}

/// Reports the first row that has no partition, or that has another than the one being written.
pub(super) fn check_route(table: &Table, rows: &Batch, env: &Env) -> Option<Fault> {
    let name = &table.name;
    match &table.kinship {
        Kinship::Parent(partitioning) => {
            let row = partitioning.route(rows).position(|to| to.is_none())?;
            let (names, values): (Vec<_>, Vec<_>) = (table.key_columns())
                .map(|it| {
                    (&*it.field.name, render(rows.columns[it.stored].get(row), &it.field.ty, env))
                })
                .unzip();
            let (names, values) = (names.join(", "), values.join(", "));
            let message = format!("no partition of relation \"{name}\" found for row");
            let error = Error::new(SqlState::CHECK_VIOLATION, message).with_detail(format!(
                "Partition key of the failing row contains ({names}) = ({values})."
            ));
            Some(Fault { row: row as u32, error })
        }
        Kinship::Facade { partition, partitioning } => {
            let row = partitioning.route(rows).position(|to| to != Some(*partition))?;
            let message = format!("new row for relation \"{name}\" violates partition constraint");
            Some(failing_row(Error::new(SqlState::CHECK_VIOLATION, message), table, rows, row, env))
        }
        Kinship::None | Kinship::Partition { .. } => None,
    }
}

/// Those of the stored rows that are the table's: all, unless it is a facade.
pub(in crate::session) fn own_rows(table: &Table, rows: Batch) -> Batch {
    match &table.kinship {
        Kinship::Facade { partition, partitioning } if !rows.is_empty() => {
            let own =
                (0..).zip(partitioning.route(&rows)).filter(|(_, to)| *to == Some(*partition));
            rows.gather(&own.map(|(row, _)| row).collect::<Vec<_>>())
        }
        _ => rows,
    }
}
