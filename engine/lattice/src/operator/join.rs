//! The join, which is a morphism in each argument.
//!
//! A delta is stored on its own side, and meets all that the other side has stored, so each pair
//! is made exactly once in any order of arrival. A pair counts where the spans of its rows overlap.

use std::collections::BTreeMap;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Delta, Operator, Outlet, Span, Time};

/// The rows of one side, to be found by key.
pub trait Table: Sized {
    type Rows: Clone;
    /// Rows of the other side, and how far their search has got.
    type Search;

    /// An empty table for the same side.
    fn empty(&self) -> Self;

    fn insert(&mut self, rows: &Self::Rows);

    /// A hash of each row's key, the same on both sides.
    fn hashes(&self, rows: &Self::Rows) -> Vec<u64>;

    /// The rows at these positions.
    fn pick(rows: &Self::Rows, positions: &[u32]) -> Self::Rows;

    fn search(rows: Self::Rows) -> Self::Search;

    /// Some more of the joined rows, until there are none.
    fn pairs(&mut self, search: &mut Self::Search) -> Option<Self::Rows>;
}

pub struct Join<T: Table> {
    frontier: Time,
    sides: [Side<T>; 2],
    /// The searches that the last delta has left to make, the next one last.
    searches: Vec<Pending<T>>,
}

struct Side<T: Table> {
    /// The rows that count at the frontier and ever after.
    base: T,
    /// All the others, by their span.
    open: BTreeMap<Span, Version<T>>,
    /// For the hash of each key in `open`, the spans that have it.
    spans: HashMap<u64, SmallVec<[Span; 1]>>,
}

struct Version<T: Table> {
    table: T,
    rows: Vec<T::Rows>,
}

struct Pending<T: Table> {
    side: usize,
    version: Option<Span>,
    overlap: Span,
    search: T::Search,
}

impl<T: Table> Join<T> {
    pub fn new(tables: [T; 2]) -> Self {
        let side = |base| Side { base, open: BTreeMap::new(), spans: HashMap::default() };
        Self { frontier: Time::default(), sides: tables.map(side), searches: Vec::new() }
    }

    /// Takes a delta of side 0 or 1. Take all its [pairs](Self::next_pairs) before anything else.
    pub fn add(&mut self, side: usize, Delta { span, value: rows }: Delta<T::Rows>) {
        self.sides[side].store(span, &rows, self.frontier);
        let side = 1 - side;
        for (version, positions) in self.sides[side].matching(&rows).into_iter().rev() {
            if let Some(overlap) = span.intersect(version) {
                let search = T::search(T::pick(&rows, &positions));
                self.searches.push(Pending { side, version: Some(version), overlap, search });
            }
        }
        self.searches.push(Pending { side, version: None, overlap: span, search: T::search(rows) });
    }

    pub fn next_pairs(&mut self) -> Option<Delta<T::Rows>> {
        loop {
            let pending = self.searches.last_mut()?;
            let side = &mut self.sides[pending.side];
            let table = match pending.version {
                Some(span) => &mut side.open.get_mut(&span)?.table,
                None => &mut side.base,
            };
            match table.pairs(&mut pending.search) {
                Some(value) => return Some(Delta { span: pending.overlap, value }),
                None => drop(self.searches.pop()),
            }
        }
    }

    /// Moves to the base the rows that have come to count for good, and drops those that never will.
    pub fn close(&mut self, frontier: Time) {
        self.frontier = self.frontier.max(frontier);
        self.sides.iter_mut().for_each(|side| side.close(frontier));
    }

    /// The earliest time that has a version.
    pub fn first_open(&self) -> Option<Time> {
        self.sides.iter().filter_map(|side| Some(side.open.keys().next()?.from)).min()
    }

    pub fn base(&mut self, side: usize) -> &mut T {
        &mut self.sides[side].base
    }

    /// A side's base, and then its versions.
    pub fn tables(&self, side: usize) -> impl Iterator<Item = &T> {
        let Side { base, open, .. } = &self.sides[side];
        std::iter::once(base).chain(open.values().map(|version| &version.table))
    }
}

impl<T: Table> Side<T> {
    fn store(&mut self, span: Span, rows: &T::Rows, frontier: Time) {
        if span.from <= frontier && span.lasts() {
            return self.base.insert(rows);
        }
        let empty = || Version { table: self.base.empty(), rows: Vec::new() };
        let version = self.open.entry(span).or_insert_with(empty);
        version.table.insert(rows);
        version.rows.push(rows.clone());
        for hash in self.base.hashes(rows) {
            let spans = self.spans.entry(hash).or_default();
            if let Err(at) = spans.binary_search(&span) {
                spans.insert(at, span);
            }
        }
    }

    /// For each version, which of the rows it may have a match for.
    fn matching(&self, rows: &T::Rows) -> BTreeMap<Span, Vec<u32>> {
        let mut matching = BTreeMap::<_, Vec<_>>::new();
        if !self.open.is_empty() {
            for (position, hash) in self.base.hashes(rows).iter().enumerate() {
                for &span in self.spans.get(hash).into_iter().flatten() {
                    matching.entry(span).or_default().push(position as u32);
                }
            }
        }
        matching
    }

    fn close(&mut self, frontier: Time) {
        let is_settled = |span: &Span, _: &mut _| span.lasts() || span.until <= frontier;
        for (span, version) in self.open.extract_if(..=Span::lasting(frontier), is_settled) {
            for rows in &version.rows {
                for hash in self.base.hashes(rows) {
                    let Some(spans) = self.spans.get_mut(&hash) else { continue };
                    spans.retain(|other| *other != span);
                    if spans.is_empty() {
                        self.spans.remove(&hash);
                    }
                }
                if span.lasts() {
                    self.base.insert(rows);
                }
            }
        }
        if self.spans.is_empty() {
            self.spans.shrink_to_fit();
        }
    }
}

impl<T: Table> Operator for Join<T> {
    type Input = Delta<T::Rows>;
    type Output = Delta<T::Rows>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, port: usize, input: Self::Input, send: Outlet<'_, Self::Output>) {
        self.add(port, input);
        while let Some(pairs) = self.next_pairs() {
            send(0, pairs);
        }
    }

    fn advance(&mut self, frontier: Time, _send: Outlet<'_, Self::Output>) {
        self.close(frontier);
    }
}
