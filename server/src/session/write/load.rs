//! `COPY … FROM`.

use tidewell_data::{Batch, Datum, Fault, Result};
use tidewell_planner::CopyIn;
use tidewell_syntax::ast::CopyDirection;

use super::TableChange;
use super::rows::{check_size, earliest};
use crate::copy::{CopyFormat, Loaded, Reader};
use crate::session::{Session, Tag};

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
        let Load { reader, copy: CopyIn { table, row, filter, .. } } = load;
        let Loaded { batch: input, places } = reader.finish()?;
        check_size(input.len() as u64)?;
        let (env, mut faults) = (self.env(Vec::new()), Vec::new());
        let columns = row.iter().map(|value| value.evaluate(&input, &env, &mut faults)).collect();
        let mut rows = Batch { columns, diffs: input.diffs };
        let kept = filter.map(|filter| {
            let verdicts = filter.evaluate(&rows, &env, &mut faults);
            let kept = (0..).zip(verdicts.iter()).filter(|(_, it)| *it == Datum::Word(1));
            let kept: Vec<u32> = kept.map(|(row, _)| row).collect();
            rows = rows.gather(&kept);
            kept
        });
        let read_as = |row: u32| kept.as_ref().map_or(row, |kept| kept[row as usize]);
        let broken = self.fill_in(&table, &[], &mut rows, &env).err();
        faults.extend(broken.map(|fault| Fault { row: read_as(fault.row), ..fault }));
        earliest(faults).map_err(|it| it.error.with_context(places.row(it.row as usize)))?;
        let (count, columns) = (rows.len() as u64, rows.columns.clone());
        let change = TableChange::new(&table, Batch::default(), rows);
        let linked = (count > 0 && self.is_linked(&table)).then(|| change.clone());
        self.store(&table, [change]).map_err(|error| {
            let row = self.find_duplicate(&error, columns);
            let error = self.word(error);
            match row {
                Some(row) => error.with_context(places.row(read_as(row as u32) as usize)),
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
