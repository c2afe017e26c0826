//! Evaluates window functions over rows that are in order, as if they and a prefix were a whole
//! partition.

use std::ops::Range;
use std::sync::Arc;

use tidewell_data::{Batch, Column, Datum, Error, Fault, Result, SqlState};
use tidewell_plan::physical::Aggregation;
use tidewell_plan::{Bound, Exclusion, Frame, WindowFunction};

use super::estimate;
use super::{Frames, Prefix};
use crate::arrangement::gallop;
use crate::kernel::Retractions;
use crate::kernel::accumulate::{self, Accumulators};

/// A column for each call. Every row's count is one.
pub(super) fn calls(
    frames: &Frames,
    rows: &Batch,
    prefix: &mut Prefix,
    faults: &mut Vec<Fault>,
) -> Vec<Column> {
    let order: Vec<usize> = (frames.plan.keys..).take(frames.plan.peers).collect();
    let (mut starts, mut groups) = (Vec::new(), Vec::with_capacity(rows.len()));
    for row in 0..rows.len() {
        tidewell_data::interrupt::poll();
        if row == 0 || rows.compare(row - 1, rows, row, &order).is_ne() {
            starts.push(row);
        }
        groups.push(starts.len() - 1);
    }
    starts.push(rows.len());
    let partition = Partition {
        frames,
        rows,
        starts,
        groups,
        rows_before: prefix.rows,
        groups_before: prefix.groups,
    };
    let mut totals = prefix.totals.iter_mut();
    let column = |(call, frame): (&tidewell_plan::physical::WindowCall, _)| {
        let total = totals.next().and_then(Option::as_mut);
        if let WindowFunction::Aggregate(of) = &call.function {
            let mut fresh = accumulate::for_aggregate(of, Retractions::Possible);
            fresh.resize(1);
            return partition.aggregate(&mut **total.unwrap_or(&mut fresh), frame, faults);
        }
        if let WindowFunction::Filter(filter) = &call.function {
            return estimate::from_scratch(filter, rows);
        }
        let value = |row| {
            partition.value(&call.function, frame, row).unwrap_or_else(|error| {
                faults.push(Fault { row: row as u32, error });
                Datum::Null
            })
        };
        (0..rows.len()).map(value).collect()
    };
    frames.plan.calls.iter().zip(&frames.frames).map(column).collect()
}

struct Partition<'a> {
    frames: &'a Frames,
    rows: &'a Batch,
    /// Where each group of peers starts, and then the end.
    starts: Vec<usize>,
    /// The group of each row.
    groups: Vec<usize>,
    rows_before: i64,
    groups_before: i64,
}

/// A frame after its exclusion: the rows before the gap, the current row, and the rows after the gap.
type Pieces = [Range<usize>; 3];

impl Partition<'_> {
    fn value(
        &self,
        function: &WindowFunction<usize, Aggregation>,
        frame: &Frame<usize, i64>,
        row: usize,
    ) -> Result<Datum<'_>> {
        let (total, peers) = (self.rows.len(), self.peers(row));
        let get = |column: usize, row: usize| self.rows.columns[column].get(row);
        let positive = |column: usize, row: usize, name: &str, state| match get(column, row) {
            Datum::Word(..=0) => {
                Err(Error::new(state, format!("argument of {name} must be greater than zero")))
            }
            Datum::Word(number) => Ok(Some(number as usize)),
            _ => Ok(None),
        };
        let numbered = |at: usize, before: i64| Datum::Word(before + at as i64 + 1);
        Ok(match *function {
            WindowFunction::RowNumber => numbered(row, self.rows_before),
            WindowFunction::Rank => numbered(peers.start, self.rows_before),
            WindowFunction::DenseRank => numbered(self.groups[row], self.groups_before),
            WindowFunction::PercentRank => (peers.start as f64 / (total - 1).max(1) as f64).into(),
            WindowFunction::CumeDist => (peers.end as f64 / total as f64).into(),
            WindowFunction::Ntile(tiles) => {
                let tiles =
                    positive(tiles, 0, "ntile", SqlState::INVALID_ARGUMENT_FOR_NTILE_FUNCTION)?;
                tiles.map_or(Datum::Null, |tiles| {
                    // The first tiles have one row more.
                    let (size, larger) = (total / tiles, total % tiles);
                    numbered(
                        if row < larger * (size + 1) {
                            row / (size + 1)
                        } else {
                            (row - larger) / size
                        },
                        0,
                    )
                })
            }
            WindowFunction::Shift { value, offset, default, backward } => match get(offset, row) {
                Datum::Word(offset) => {
                    let offset = if backward { offset.saturating_neg() } else { offset };
                    let other =
                        row.checked_add_signed(offset as isize).filter(|&other| other < total);
                    other.map_or(get(default, row), |other| get(value, other))
                }
                _ => Datum::Null,
            },
            WindowFunction::Nth { value, number } => {
                let number = positive(
                    number,
                    row,
                    "nth_value",
                    SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE_FUNCTION,
                )?;
                let [before, current, after] = self.pieces(frame, row);
                let nth =
                    number.and_then(|number| before.chain(current).chain(after).nth(number - 1));
                nth.map_or(Datum::Null, |other| get(value, other))
            }
            WindowFunction::Last(value) => {
                let last = self
                    .pieces(frame, row)
                    .into_iter()
                    .rev()
                    .find_map(|mut piece| piece.next_back());
                last.map_or(Datum::Null, |other| get(value, other))
            }
            WindowFunction::Aggregate(_) | WindowFunction::Filter(_) => {
                return Err(Error::internal("a function with state has no single value"));
            }
        })
    }

    /// Slides one accumulator along, adding the rows that enter each piece and retracting those that
    /// leave it. The accumulator ends as it began.
    fn aggregate(
        &self,
        accumulator: &mut dyn Accumulators,
        frame: &Frame<usize, i64>,
        faults: &mut Vec<Fault>,
    ) -> Column {
        let mut entering = self.rows.clone();
        entering.columns.push(Arc::new(Column::from_words((0..self.rows.len() as i64).collect())));
        let leaving = entering.clone().negate();
        let (mut results, mut held) = (Column::default(), Pieces::default());
        let (mut result, mut failure) = (Column::default(), None);
        for row in 0..self.rows.len() {
            tidewell_data::interrupt::poll();
            let pieces = self.pieces(frame, row);
            if row == 0 || pieces != held {
                for (old, new) in held.iter().zip(&pieces) {
                    outside(new, old).for_each(|row| accumulator.update_one(&entering, row));
                    outside(old, new).for_each(|row| accumulator.update_one(&leaving, row));
                }
                result.clear();
                (held, failure) = (pieces, accumulator.finish(0, &mut result).err());
            }
            faults.extend(failure.clone().map(|error| Fault { row: row as u32, error }));
            results.push(if failure.is_some() { Datum::Null } else { result.get(0) });
        }
        held.into_iter().flatten().for_each(|row| accumulator.update_one(&leaving, row));
        results
    }

    fn peers(&self, row: usize) -> Range<usize> {
        self.starts[self.groups[row]]..self.starts[self.groups[row] + 1]
    }

    fn pieces(&self, frame: &Frame<usize, i64>, row: usize) -> Pieces {
        let start = self.edge(&frame.start, row, Edge::Start);
        let end = self.edge(&frame.end, row, Edge::End).max(start);
        let clip = |rows: Range<usize>| rows.start.clamp(start, end)..rows.end.clamp(start, end);
        let (gap, kept) = match frame.exclusion {
            Exclusion::NoOthers => return [start..end, 0..0, 0..0],
            Exclusion::CurrentRow => (clip(row..row + 1), 0..0),
            Exclusion::Group => (clip(self.peers(row)), 0..0),
            Exclusion::Ties => (clip(self.peers(row)), clip(row..row + 1)),
        };
        [start..gap.start, kept, gap.end..end]
    }

    /// The frame's first row, or the one after its last.
    fn edge(&self, bound: &Bound<usize, i64>, row: usize, edge: Edge) -> usize {
        let step = |from: usize, offset: i64, preceding: bool, most: usize| {
            let offset = if preceding { -offset } else { offset };
            (from + edge as usize).saturating_add_signed(offset as isize).min(most)
        };
        match *bound {
            Bound::Unbounded => edge as usize * self.rows.len(),
            Bound::Rows { offset, preceding } => step(row, offset, preceding, self.rows.len()),
            Bound::Groups { offset, preceding } => {
                self.starts[step(self.groups[row], offset, preceding, self.starts.len() - 1)]
            }
            Bound::Value { key, limit } => {
                let limit = self.rows.columns[limit].get(row);
                if limit.is_null() {
                    return self.starts[self.groups[row] + edge as usize];
                }
                let before = |other| {
                    self.frames.direction().compare(self.rows.columns[key].get(other), limit)
                };
                gallop(0..self.rows.len(), |other| (before(other) as i8) < edge as i8)
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Edge {
    Start = 0,
    End = 1,
}

/// The rows of `these` that are not in `those`.
fn outside(these: &Range<usize>, those: &Range<usize>) -> impl Iterator<Item = usize> {
    (these.start..these.end.min(those.start)).chain(these.start.max(those.end)..these.end)
}
