//! The rows that were read, and what there is to say about them.

use tidewell_data::{Batch, Env, Error, Fault};
use tidewell_functions::format::write_text;
use tidewell_planner::Field;

use super::hints;
use super::places::{Places, shown};
use super::rejects::Rejects;

pub(crate) struct Loaded {
    /// Rows to skip are still here, with NULL for their bad values.
    pub(crate) batch: Batch,
    pub(crate) places: Places,
    pub(crate) notices: Vec<Error>,
    pub(super) rejects: Rejects,
}

impl Loaded {
    pub(super) fn new(batch: Batch, places: Places) -> Self {
        Self { batch, places, notices: Vec::new(), rejects: Rejects::default() }
    }

    /// Takes a value that was read but is beyond its column's length or precision. Returns the
    /// fault, with its context, unless the row is to be skipped.
    pub(crate) fn misfit(
        &mut self,
        Fault { row, error }: Fault,
        column: usize,
        field: &Field,
        env: &Env,
    ) -> Option<Fault> {
        let (datum, mut value) = (self.batch.columns[column].get(row as usize), Vec::new());
        if !datum.is_null() {
            write_text(datum, &field.ty, env, &mut value);
        }
        if self.rejects.tolerates(&error) {
            self.rejects.add(row as usize, column, &field.name, &value);
            return None;
        }
        let (place, name) = (self.places.row(row as usize), &field.name);
        let error = error.with_context(format!("{place}, column {name}: {}", shown(&value)));
        Some(Fault { row, error })
    }

    /// The rows that are not skipped, unless none is. It adds the notices about the others.
    pub(crate) fn settle(&mut self) -> Option<Vec<u32>> {
        std::mem::take(&mut self.rejects).settle(self.batch.len(), &self.places, &mut self.notices)
    }

    /// The error of a row, with its line.
    pub(crate) fn locate(&self, Fault { row, mut error }: Fault) -> Error {
        if error.context.is_none() {
            error = error.with_context(self.places.row(row as usize));
        }
        let is_empty =
            self.batch.width() > 0 && self.batch.row(row as usize).all(|it| it.is_null());
        if is_empty && error.hint.is_none() { error.with_hint(hints::EMPTY_ROW) } else { error }
    }
}
