//! The lattice of a SQL column or aggregate, whose kind is known only at run time.

use std::collections::{BTreeMap, BTreeSet};

use tidewell_data::packed::Packed;
use tidewell_data::{Column, Datum, Type};

use super::{
    And, DominatingPair, HyperLogLog, MapIntersection, Min, Or, RegisterUpdate, SetIntersection,
    SetUnion, Spelled,
};
use crate::Lattice;

/// How values merge. It makes the deltas of a [`Cell`], and shows its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CellKind {
    Min,
    Max,
    /// The value beside the least rank. On a tie the lesser value wins, and NULL loses.
    MinBy,
    /// The value beside the greatest rank. On a tie the greater value wins, and NULL loses.
    MaxBy,
    BitOr,
    BitAnd,
    /// Of arrays of this type of element, read as [`Spelled::elements`] reads them.
    SetUnion(Type),
    SetIntersect(Type),
    /// An estimate of the number of distinct keys.
    Sketch,
}

/// Bottom is NULL. All of a cell's deltas must come from one [`CellKind`] and one type of value.
///
/// It takes three words, and the least, greatest or bits of word values need no more. A cell may
/// grow and still show the same value, as when a greater rank brings the same payload.
///
/// ```
/// use tidewell_data::{Column, Datum};
/// use tidewell_lattice::Lattice;
/// use tidewell_lattice::lattices::{Cell, CellKind, Spelled};
///
/// let kind = CellKind::MaxBy;
/// let write = |city: &str, version| kind.delta(Spelled::plain(city.into()), Datum::Word(version));
/// let cell = Cell::from_deltas([write("Oslo", 2), write("Rome", 1)].into_iter().flatten());
/// let mut shown = Column::default();
/// kind.write(&cell, &mut shown);
/// assert_eq!(shown.get(0), "Oslo".into());
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell(State);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellDelta(Step);

/// A maximum is kept as the minimum of inverted keys, so that the least spelling wins in both.
#[derive(Clone, Debug, Default, PartialEq)]
enum State {
    #[default]
    Null,
    /// A key and its spelling.
    Word(Min<(i64, i64)>),
    Bytes(Box<Min<Packed>>),
    Ranked(Box<DominatingPair<Packed, Min<Packed>>>),
    Or(Or),
    And(And),
    Union(Box<SetUnion<Packed>>),
    Intersection(Box<SetIntersection<Packed>>),
    /// For elements with several spellings: the least one of each key.
    SpelledIntersection(Box<MapIntersection<Packed, Min<Packed>>>),
    Sketch(Box<HyperLogLog>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Word((i64, i64)),
    Bytes(Packed),
    Ranked((Packed, Option<Packed>)),
    Or(i64),
    And(i64),
    /// It may be empty, since the empty array is above NULL.
    Union(Vec<Packed>),
    Intersection(BTreeSet<Packed>),
    SpelledIntersection(BTreeMap<Packed, Min<Packed>>),
    Sketch(RegisterUpdate),
}

impl CellKind {
    /// What one row adds, or `None` if it is bottom.
    ///
    /// `rank` is a canonical key, which only `MinBy` and `MaxBy` read. The bits and the sets need
    /// no key for `value`, and `Sketch` needs only the key.
    #[inline]
    pub fn delta(&self, value: Spelled<'_>, rank: Datum<'_>) -> Option<CellDelta> {
        let greatest = matches!(self, Self::Max | Self::MaxBy);
        let spelling = value.spelling();
        Some(CellDelta(match self {
            Self::MinBy | Self::MaxBy if rank.is_null() => return None,
            Self::MinBy | Self::MaxBy => Step::Ranked((
                Spelled::plain(rank).packed(!greatest),
                (!spelling.is_null()).then(|| value.packed(greatest)),
            )),
            _ if spelling.is_null() => return None,
            Self::Min | Self::Max => match (value.key, spelling) {
                (Datum::Word(key), Datum::Word(word)) => {
                    Step::Word((if greatest { !key } else { key }, word))
                }
                _ => Step::Bytes(value.packed(greatest)),
            },
            Self::BitOr => Step::Or(spelling.word()),
            Self::BitAnd => Step::And(spelling.word()),
            Self::SetUnion(element) => Step::Union(Spelled::elements(spelling.bytes(), element)),
            Self::SetIntersect(element) => {
                let elements = Spelled::elements(spelling.bytes(), element).into_iter();
                if element.is_own_key() {
                    Step::Intersection(elements.collect())
                } else {
                    let keyed = |one: Packed| (Spelled::packed_key(&one).into(), Min::new(one));
                    Step::SpelledIntersection(elements.map(keyed).collect())
                }
            }
            Self::Sketch => Step::Sketch(RegisterUpdate::of(value.key)),
        }))
    }

    /// Merges one row's [`Self::delta`], and returns whether the cell grew. A value that loses to
    /// the least or greatest is not copied.
    #[inline]
    pub fn merge(&self, cell: &mut Cell, value: Spelled<'_>, rank: Datum<'_>) -> bool {
        let loses = |best: &Packed| value.with_packed(*self == Self::Max, |new| best[..] <= *new);
        !matches!(&cell.0, State::Bytes(least) if least.get().is_some_and(loses))
            && self.delta(value, rank).is_some_and(|delta| cell.merge(&delta))
    }

    /// Pushes the cell's value. At bottom that is NULL, or 0 for a sketch.
    pub fn write(&self, cell: &Cell, out: &mut Column) {
        let word = |word: Option<i64>| word.map_or(Datum::Null, Datum::Word);
        let best = |best: &Min<Packed>, out: &mut Column| match best.get() {
            Some(bytes) => Spelled::unpack(bytes, out),
            None => out.push_null(),
        };
        match &cell.0 {
            State::Null => out.push(word((*self == Self::Sketch).then_some(0))),
            State::Word(least) => out.push(word(least.get().map(|&(_, spelling)| spelling))),
            State::Bytes(least) => best(least, out),
            State::Ranked(pair) => best(pair.value(), out),
            State::Or(bits) => out.push(word(bits.get())),
            State::And(bits) => out.push(word(bits.get())),
            State::Union(set) => Spelled::unpack_set(set.iter().map(Packed::as_slice), out),
            State::Intersection(set) => {
                Spelled::unpack_set(set.get().into_iter().flatten().map(Packed::as_slice), out);
            }
            State::SpelledIntersection(map) => {
                let least = map.get().into_iter().flatten().filter_map(|(_, least)| least.get());
                Spelled::unpack_set(least.map(Packed::as_slice), out);
            }
            State::Sketch(sketch) => out.push_word(sketch.estimate() as i64),
        }
    }
}

impl Cell {
    /// About how much memory it holds outside itself.
    pub fn heap_bytes(&self) -> usize {
        fn sizes<'a>(all: impl IntoIterator<Item = &'a Packed>) -> usize {
            let spilled = |bytes: &Packed| if bytes.spilled() { bytes.capacity() } else { 0 };
            all.into_iter().map(|bytes| size_of::<Option<Packed>>() + spilled(bytes)).sum()
        }
        match &self.0 {
            State::Null | State::Word(_) | State::Or(_) | State::And(_) => 0,
            State::Bytes(least) => sizes(least.get()),
            State::Ranked(pair) => sizes(pair.version()) + sizes(pair.value().get()),
            State::Union(set) => sizes(set.iter()),
            State::Intersection(set) => set.get().map_or(0, sizes),
            State::SpelledIntersection(map) => map.get().map_or(0, |map| 2 * sizes(map.keys())),
            State::Sketch(sketch) => size_of::<HyperLogLog>() + sketch.heap_bytes(),
        }
    }
}

/// Calls `$body` with the lattice and the delta, for each kind whose step is one delta of it.
macro_rules! with_matching {
    ($state:expr, $step:expr, |$value:ident, $delta:ident| $body:expr, $($rest:tt)*) => {
        match ($state, $step) {
            (State::Word($value), Step::Word($delta)) => $body,
            (State::Bytes($value), Step::Bytes($delta)) => $body,
            (State::Ranked($value), Step::Ranked($delta)) => $body,
            (State::Or($value), Step::Or($delta)) => $body,
            (State::And($value), Step::And($delta)) => $body,
            (State::Intersection($value), Step::Intersection($delta)) => $body,
            (State::SpelledIntersection($value), Step::SpelledIntersection($delta)) => $body,
            (State::Sketch($value), Step::Sketch($delta)) => $body,
            $($rest)*
        }
    };
}

impl Lattice for Cell {
    type Delta = CellDelta;

    #[inline]
    fn merge(&mut self, CellDelta(step): &CellDelta) -> bool {
        let was_null = matches!(self.0, State::Null);
        // Only the least spelling of a `numeric` is sought among both words and bytes.
        match (&self.0, step) {
            (State::Null, _) | (State::Bytes(_), Step::Word(_)) => self.0 = step.bottom(),
            (State::Word(_), Step::Bytes(_)) => return false,
            _ => {}
        }
        let grew = with_matching!(&mut self.0, step, |value, delta| value.merge(delta),
            (State::Union(set), Step::Union(elements)) => {
                elements.iter().fold(false, |grew, element| set.merge(element) | grew)
            }
            _ => unreachable!("a cell's deltas are of one kind"),
        );
        grew || was_null
    }

    #[inline]
    fn covers(&self, CellDelta(step): &CellDelta) -> bool {
        with_matching!(&self.0, step, |value, delta| value.covers(delta),
            (State::Union(set), Step::Union(elements)) => elements.iter().all(|one| set.covers(one)),
            (State::Word(_), Step::Bytes(_)) => true,
            _ => false,
        )
    }

    /// At most one, except for a sketch.
    fn deltas(&self) -> impl Iterator<Item = CellDelta> {
        let mut sketch = None;
        let only = match &self.0 {
            State::Null => None,
            State::Word(least) => least.deltas().next().map(Step::Word),
            State::Bytes(least) => least.deltas().next().map(Step::Bytes),
            State::Ranked(pair) => pair.deltas().next().map(Step::Ranked),
            State::Or(bits) => bits.get().map(Step::Or),
            State::And(bits) => bits.get().map(Step::And),
            State::Union(set) => Some(Step::Union(set.deltas().collect())),
            State::Intersection(set) => set.get().cloned().map(Step::Intersection),
            State::SpelledIntersection(map) => map.get().cloned().map(Step::SpelledIntersection),
            State::Sketch(registers) => {
                sketch = Some(registers.deltas().map(Step::Sketch));
                None
            }
        };
        only.into_iter().chain(sketch.into_iter().flatten()).map(CellDelta)
    }

    fn is_top(&self) -> bool {
        match &self.0 {
            State::Or(bits) => bits.is_top(),
            State::And(bits) => bits.is_top(),
            State::Intersection(set) => set.is_top(),
            State::SpelledIntersection(map) => map.is_top(),
            _ => false,
        }
    }
}

impl Step {
    fn bottom(&self) -> State {
        match self {
            Self::Word(_) => State::Word(Min::default()),
            Self::Bytes(_) => State::Bytes(Box::default()),
            Self::Ranked(_) => State::Ranked(Box::default()),
            Self::Or(_) => State::Or(Or::default()),
            Self::And(_) => State::And(And::default()),
            Self::Union(_) => State::Union(Box::default()),
            Self::Intersection(_) => State::Intersection(Box::default()),
            Self::SpelledIntersection(_) => State::SpelledIntersection(Box::default()),
            Self::Sketch(_) => State::Sketch(Box::default()),
        }
    }
}
