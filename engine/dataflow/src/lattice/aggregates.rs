//! The aggregates of a state-merge, for all its groups.

use std::cell::RefCell;

use tidewell_data::packed::{self, Packed};
use tidewell_data::{Batch, Column, Datum, Diff};
use tidewell_lattice::lattices::{Cell, SetUnion, WithTop};
use tidewell_lattice::operator::{Counts, Slot, Span, State, Versions};
use tidewell_plan::physical::Aggregation;

use crate::Time;
use crate::kernel::{CellSource, spilled_bytes};

/// A count is checked only when it takes this many copies at once. Fewer could not overflow it.
const MANY_COPIES: Diff = 1 << 20;
const LARGEST_COUNT: Diff = 1 << 62;

pub(super) struct Aggregates {
    each: Vec<Aggregate>,
    /// The groups whose unread aggregates need not grow any further.
    at_top: Vec<bool>,
    bytes: RefCell<Vec<u8>>,
    pub(super) overflowed: bool,
}

struct Aggregate {
    /// Rows with NULL in this column are skipped.
    value: usize,
    unread_at_top: bool,
    kind: Kind,
}

enum Kind {
    Count(Counts),
    /// The set's minimized deltas feed the count, so no version of the set is ever built.
    Distinct {
        key: usize,
        seen: Versions<WithTop<SetUnion<Packed>>>,
        counts: Counts,
    },
    Cells {
        source: CellSource,
        cells: Versions<Cell>,
        shown: RefCell<Column>,
    },
}

impl Aggregates {
    /// Each is a count or a lattice.
    pub(super) fn new(aggregations: &[Aggregation], unread_at_top: &[usize]) -> Self {
        let aggregate = |(at, of): (usize, &Aggregation)| {
            let kind = match (CellSource::of(of), of.distinct) {
                (Some(source), _) => {
                    Kind::Cells { source, cells: Versions::default(), shown: RefCell::default() }
                }
                (None, Some(key)) => {
                    Kind::Distinct { key, seen: Versions::default(), counts: Counts::default() }
                }
                (None, None) => Kind::Count(Counts::default()),
            };
            Aggregate { value: of.value, unread_at_top: unread_at_top.contains(&at), kind }
        };
        let each = aggregations.iter().enumerate().map(aggregate).collect();
        Self { each, at_top: Vec::new(), bytes: RefCell::default(), overflowed: false }
    }

    #[inline]
    pub(super) fn is_at_top(&self, slot: Slot) -> bool {
        self.at_top.get(slot.index()).is_some_and(|&at_top| at_top)
    }

    /// Leaves a marker in place of each set that is only counted. The group reads as it did.
    pub(super) fn reach_top(&mut self, slot: Slot) {
        self.at_top.resize(self.at_top.len().max(slot.index() + 1), false);
        self.at_top[slot.index()] = true;
        for aggregate in self.each.iter_mut().filter(|aggregate| aggregate.unread_at_top) {
            if let Kind::Distinct { seen, .. } = &mut aggregate.kind {
                seen.forget(slot);
                seen.insert(slot, Time::default(), &WithTop::Top);
            }
        }
    }

    /// Frees the rest of a group at top, which will never be shown again.
    pub(super) fn forget(&mut self, slot: Slot) {
        for aggregate in &mut self.each {
            if let Kind::Cells { cells, .. } = &mut aggregate.kind {
                cells.forget(slot);
            }
        }
    }

    pub(super) fn state_bytes(&self) -> usize {
        let set = |set: &SetUnion<Packed>| -> usize {
            set.iter().map(|element| 2 * size_of::<Packed>() + spilled_bytes(element)).sum()
        };
        let bytes = |aggregate: &Aggregate| match &aggregate.kind {
            Kind::Count(counts) => counts.bytes(),
            Kind::Distinct { seen, counts, .. } => {
                counts.bytes() + seen.bytes(|seen| seen.below().map_or(0, set))
            }
            Kind::Cells { cells, .. } => cells.bytes(Cell::heap_bytes),
        };
        self.at_top.capacity() + self.each.iter().map(bytes).sum::<usize>()
    }
}

impl State for Aggregates {
    /// A row of a batch.
    type Item<'a> = (&'a Batch, usize);
    /// The value of each aggregate.
    type Reading = Packed;

    #[inline]
    fn merge(&mut self, slot: Slot, span: Span, (batch, row): (&Batch, usize)) -> bool {
        let (at_top, mut grew) = (self.is_at_top(slot), false);
        for Aggregate { value, unread_at_top, kind } in &mut self.each {
            if batch.columns[*value].is_null(row) {
                continue;
            }
            grew |= match kind {
                // It goes on even at top: a span that has ended is only made good by another.
                Kind::Count(counts) => {
                    let copies = batch.diffs[row];
                    counts.merge(slot, span, copies);
                    self.overflowed |=
                        copies > MANY_COPIES && counts.read(slot, span.from) > LARGEST_COUNT;
                    true
                }
                _ if at_top && *unread_at_top => false,
                Kind::Distinct { key, seen, counts } => {
                    let bytes = self.bytes.get_mut();
                    bytes.clear();
                    packed::pack(batch.columns[*key].get(row), bytes);
                    let element = WithTop::Below(Packed::from_slice(bytes));
                    seen.insert(slot, span.from, &element)
                        .is_some_and(|new| counts.merge(slot, new, 1))
                }
                Kind::Cells { source, cells, .. } => {
                    let (value, rank) = source.read(batch, row);
                    source.kind.delta(value, rank).is_some_and(|it| cells.merge(slot, span, it))
                }
            };
        }
        grew
    }

    fn advance(&mut self, frontier: Time) {
        for aggregate in &mut self.each {
            match &mut aggregate.kind {
                Kind::Count(counts) => counts.advance(frontier),
                Kind::Distinct { seen, counts, .. } => {
                    seen.advance(frontier);
                    counts.advance(frontier);
                }
                Kind::Cells { cells, .. } => cells.advance(frontier),
            }
        }
    }

    fn read(&self, slot: Slot, time: Time) -> Packed {
        let mut bytes = self.bytes.borrow_mut();
        bytes.clear();
        for aggregate in &self.each {
            match &aggregate.kind {
                Kind::Count(counts) | Kind::Distinct { counts, .. } => {
                    packed::pack(Datum::Word(counts.read(slot, time)), &mut bytes);
                }
                Kind::Cells { source, cells, shown } => {
                    let mut shown = shown.borrow_mut();
                    source.kind.write(&cells.get(slot, time), &mut shown);
                    packed::pack(shown.get(0), &mut bytes);
                    shown.clear();
                }
            }
        }
        Packed::from_slice(&bytes)
    }
}
