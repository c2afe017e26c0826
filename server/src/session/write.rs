//! `INSERT`, `UPDATE`, `DELETE` and `COPY … FROM`.

use std::iter::repeat_n;
use std::sync::Arc;

use tidewell_data::{Batch, Column, Env, Error, Fault, Result, SqlState};
use tidewell_dataflow::WriteError;
use tidewell_plan::physical::Plan;
use tidewell_planner::{CopyIn, Table, Write, WriteKind};
use tidewell_syntax::ast::CopyDirection;

use super::violation::check_not_null;
use super::{Session, Tag};
use crate::copy::{CopyFormat, Loaded, Reader};
use crate::lock::Resource;

/// A batch numbers its rows with 32 bits, and an update has two for each row that it changes.
const MAX_STATEMENT_ROWS: u64 = 1 << 30;

/// A `COPY … FROM` that waits for its data.
pub(crate) struct Load {
    pub(crate) reader: Reader,
    copy: CopyIn,
}

impl Session {
    pub(crate) fn finish_load(&mut self, load: Load) -> Result<Tag> {
        let Load { reader, copy: CopyIn { table, row, .. } } = load;
        let Loaded { batch: input, places } = reader.finish()?;
        let count = check_size(input.len() as u64)?;
        let (env, mut faults) = (self.env(Vec::new()), Vec::new());
        let columns = row.iter().map(|value| value.evaluate(&input, &env, &mut faults)).collect();
        let rows = self.identify(&table, Batch { columns, diffs: input.diffs });
        faults.extend(check_not_null(&table, &rows, &env).err());
        if let Some(Fault { row, error }) = faults.into_iter().min_by_key(|fault| fault.row) {
            return Err(error.with_context(places.row(row as usize)));
        }
        let columns = rows.columns.clone();
        self.stage(&table, rows).map_err(|error| {
            let row = self.find_duplicate(&error, columns);
            let error = self.word(error);
            match row {
                Some(row) => error.with_context(places.row(row)),
                None => error,
            }
        })?;
        Ok(Tag::Counted("COPY", count))
    }

    pub(super) fn begin_load(&self, copy: &CopyIn) -> Result<Load> {
        self.check_writable("COPY FROM")?;
        let format = CopyFormat::new(&copy.options, &copy.fields, CopyDirection::From)?;
        let reader = Reader::new(&copy.table.name, &copy.fields, format, self.env(Vec::new()));
        Ok(Load { reader, copy: copy.clone() })
    }

    pub(super) fn write(&mut self, write: &Write, plan: &Arc<Plan>, env: &Env) -> Result<Tag> {
        let (command, tag) = match write.kind {
            WriteKind::Insert => ("INSERT", "INSERT 0"),
            WriteKind::Update => ("UPDATE", "UPDATE"),
            WriteKind::Delete => ("DELETE", "DELETE"),
        };
        self.check_writable(command)?;
        let count = if write.kind == WriteKind::Insert {
            self.stage_query(write, plan, env)?
        } else if self.in_block() {
            self.transaction.contended.insert(write.table.id);
            self.stage_query(write, plan, env)?
        } else {
            // No other commit can remove a row between this read and this commit, so a statement
            // that is its own transaction meets no conflict.
            let _lock =
                self.database.locks.acquire(Resource::Rows(write.table.id), &self.cancel)?;
            let count = self.stage_query(write, plan, env)?;
            let writes = std::mem::take(&mut self.transaction.writes);
            self.commit_writes(writes)?;
            count
        };
        Ok(Tag::Counted(tag, count))
    }

    /// Returns the number of rows that the query gave.
    fn stage_query(&mut self, write: &Write, plan: &Arc<Plan>, env: &Env) -> Result<u64> {
        let mut source = self.query(Arc::clone(plan), env.clone())?;
        let (mut rows, mut count) = (Batch::default(), 0_u64);
        while let Some(batch) = source.next_batch()? {
            for &copies in &batch.diffs {
                count = check_size(count + copies as u64)?;
            }
            rows.append(batch);
        }
        drop(source);
        if count == 0 {
            return Ok(0);
        }
        let table = &write.table;
        let (removed, added) = match write.kind {
            WriteKind::Insert => (Batch::default(), self.identify(table, rows)),
            WriteKind::Delete => (rows, Batch::default()),
            WriteKind::Update => {
                let columns = rows.columns.split_off(rows.width() / 2);
                let added = Batch { columns, diffs: rows.diffs.clone() };
                (rows, added)
            }
        };
        let mut changes = removed.negate();
        if !added.is_empty() {
            check_not_null(table, &added, env).map_err(|fault| fault.error)?;
            changes.append(added);
        }
        self.stage(table, changes).map_err(|error| self.word(error))?;
        Ok(count)
    }

    fn stage(&mut self, table: &Table, changes: Batch) -> Result<(), WriteError> {
        if changes.is_empty() {
            return Ok(());
        }
        self.database.engine.stage(&mut self.transaction.writes, table.id, changes)
    }

    /// Gives each copy of each new row an identity, if the table has no key to do that.
    fn identify(&self, table: &Table, mut rows: Batch) -> Batch {
        if !table.has_row_id() {
            return rows;
        }
        if rows.diffs.iter().any(|&copies| copies != 1) {
            let copies = (0..).zip(&rows.diffs).flat_map(|(row, &n)| repeat_n(row, n as usize));
            rows = rows.gather(&copies.collect::<Vec<u32>>());
            rows.diffs.fill(1);
        }
        let ids = self.database.engine.new_row_ids(rows.len());
        rows.columns[0] = Arc::new(Column::from_words(ids.collect()));
        rows
    }
}

fn check_size(rows: u64) -> Result<u64> {
    if rows > MAX_STATEMENT_ROWS {
        let message = format!("a statement can write at most {MAX_STATEMENT_ROWS} rows");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(rows)
}
