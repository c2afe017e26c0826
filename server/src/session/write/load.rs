//! `COPY … FROM`.

use std::sync::Arc;

use tidewell_data::{Batch, Column, Datum, Env, Fault, Result};
use tidewell_plan::ColumnId;
use tidewell_planner::CopyIn;
use tidewell_syntax::ast::CopyDirection;

use super::TableChange;
use super::rows::{check_size, earliest};
use crate::copy::{CopyFormat, Loaded, Reader};
use crate::session::{Session, Severity, Tag};

/// A `COPY … FROM` that waits for its data.
pub(crate) struct Load {
    pub(crate) reader: Reader,
    copy: CopyIn,
}

impl Load {
    pub(crate) fn width(&self) -> usize {
        self.copy.fields.len()
    }
}

impl Session {
    pub(crate) fn finish_load(&mut self, load: Load) -> Result<Tag> {
        let Load { reader, copy } = load;
        let (mut loaded, table) = (reader.finish()?, &copy.table);
        check_size(loaded.batch.len() as u64)?;
        let (env, mut faults) = (self.env(Vec::new()), Vec::new());
        let given = given_columns(&copy, &mut loaded, &env, &mut faults);
        let mut origins = Origins(loaded.settle());
        for notice in std::mem::take(&mut loaded.notices) {
            self.notify(Severity::Notice, notice);
        }
        // Defaults come after the skipping, so that a skipped row draws nothing from a sequence.
        let count = origins.0.as_ref().map_or(loaded.batch.len(), Vec::len);
        let (mut rows, mut later) = (Batch::new([], vec![1; count]), Vec::new());
        let columns = copy.row.iter().zip(given).map(|(value, given)| match (given, &origins.0) {
            (Some(column), Some(kept)) => Arc::new(column.gather(kept)),
            (Some(column), None) => column,
            (None, _) => value.evaluate(&rows, &env, &mut later),
        });
        rows.columns = columns.collect();
        let verdicts = copy.filter.as_ref().map(|it| it.evaluate(&rows, &env, &mut later));
        faults.extend(later.into_iter().map(|fault| origins.trace(fault)));
        if let Some(verdicts) = verdicts {
            let kept = (0..).zip(verdicts.iter()).filter(|(_, it)| *it == Datum::Word(1));
            let kept: Vec<u32> = kept.map(|(row, _)| row).collect();
            rows = rows.gather(&kept);
            origins = Origins(Some(kept.into_iter().map(|row| origins.of(row)).collect()));
        }
        faults.extend(self.fill_in(table, &[], &mut rows, &env).err().map(|it| origins.trace(it)));
        earliest(faults).map_err(|fault| loaded.locate(fault))?;
        let (count, columns) = (rows.len() as u64, rows.columns.clone());
        let change = TableChange::new(table, Batch::default(), rows);
        let linked = (count > 0 && self.is_linked(table)).then(|| change.clone());
        self.store(table, [change]).map_err(|error| {
            let row = self.find_duplicate(&error, columns);
            let error = self.word(error);
            match row {
                Some(row) => error.with_context(loaded.places.row(origins.of(row as u32) as usize)),
                None => error,
            }
        })?;
        linked.map_or(Ok(()), |change| self.enforce_foreign_keys(vec![change]))?;
        Ok(Tag::Counted("COPY", count))
    }

    pub(in crate::session) fn begin_load(&self, copy: &CopyIn) -> Result<Load> {
        self.check_writable("COPY FROM")?;
        let format = CopyFormat::new(&copy.options, &copy.fields, CopyDirection::From)?;
        let reader = Reader::new(&copy.table.name, &copy.fields, format, self.env(Vec::new()));
        Ok(Load { reader, copy: copy.clone() })
    }
}

/// The input's number for each row that is left, once some have been left out.
struct Origins(Option<Vec<u32>>);

impl Origins {
    fn of(&self, row: u32) -> u32 {
        self.0.as_ref().map_or(row, |kept| kept[row as usize])
    }

    fn trace(&self, fault: Fault) -> Fault {
        Fault { row: self.of(fault.row), ..fault }
    }
}

/// For each stored column that the input has, its values fitted to its length or precision.
fn given_columns(
    copy: &CopyIn,
    loaded: &mut Loaded,
    env: &Env,
    faults: &mut Vec<Fault>,
) -> Vec<Option<Arc<Column>>> {
    let columns = copy.row.iter().map(|value| {
        let (ColumnId(at), mut misfits) = (*value.columns().first()?, Vec::new());
        let column = value.evaluate(&loaded.batch, env, &mut misfits);
        // Without skipping only the first is reported, so the others need no wording.
        misfits.sort_by_key(|fault| fault.row);
        faults.extend(
            misfits.into_iter().find_map(|it| loaded.misfit(it, at, &copy.fields[at], env)),
        );
        Some(column)
    });
    columns.collect()
}
