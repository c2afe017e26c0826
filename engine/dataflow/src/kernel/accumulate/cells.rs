//! The lattice aggregates over rows that are never taken back. Only the winners are kept.

use tidewell_data::{Batch, Column, Datum, Result};
use tidewell_lattice::lattices::{Cell, CellKind, Spelled};
use tidewell_plan::physical::{Accumulate, Aggregation};

use super::Function;

/// An aggregation as a lattice, and the columns that its deltas come from.
#[derive(Clone, Debug)]
pub(crate) struct CellSource {
    pub(crate) kind: CellKind,
    key: usize,
    value: usize,
    rank: usize,
}

impl CellSource {
    /// `None` if it counts copies, and so is no lattice.
    pub(crate) fn of(aggregation: &Aggregation) -> Option<Self> {
        let value = aggregation.value;
        let source = |kind| Self { kind, key: value, value, rank: value };
        Some(match &aggregation.function {
            Accumulate::First(by) => {
                let kind = if by.direction.descending { CellKind::Max } else { CellKind::Min };
                Self { key: by.column, ..source(kind) }
            }
            Accumulate::FirstBy(by) => {
                let kind = if by.greatest { CellKind::MaxBy } else { CellKind::MinBy };
                Self { key: by.payload_key, value: by.payload, ..source(kind) }
            }
            Accumulate::BitOr => source(CellKind::BitOr),
            Accumulate::BitAnd => source(CellKind::BitAnd),
            Accumulate::SetUnion(element) => source(CellKind::SetUnion(element.clone())),
            Accumulate::SetIntersect(element) => source(CellKind::SetIntersect(element.clone())),
            Accumulate::Sketch => source(CellKind::Sketch),
            Accumulate::Count
            | Accumulate::SumInt
            | Accumulate::SumWideInt
            | Accumulate::SumNumeric
            | Accumulate::SumFloat
            | Accumulate::Sample
            | Accumulate::Collect(_) => return None,
        })
    }

    /// A row's value and rank, as [`CellKind::delta`] takes them.
    #[inline]
    pub(crate) fn read<'a>(&self, batch: &'a Batch, row: usize) -> (Spelled<'a>, Datum<'a>) {
        (spelled(batch, row, self.key, self.value), batch.columns[self.rank].get(row))
    }
}

impl Function for CellSource {
    type State = Cell;

    fn add(&mut self, cell: &mut Cell, _value: Datum<'_>, batch: &Batch, row: usize) {
        let (value, rank) = self.read(batch, row);
        self.kind.merge(cell, value, rank);
    }

    fn finish(&self, cell: &Cell, out: &mut Column) -> Result<()> {
        self.kind.write(cell, out);
        Ok(())
    }

    fn heap_bytes(cell: &Cell) -> usize {
        cell.heap_bytes()
    }
}

/// The two columns are the same one if the type is its own key.
#[inline]
pub(super) fn spelled(batch: &Batch, row: usize, key: usize, value: usize) -> Spelled<'_> {
    let spelling = batch.columns[value].get(row);
    if key == value {
        Spelled::plain(spelling)
    } else {
        Spelled::new(batch.columns[key].get(row), spelling)
    }
}
