//! From the deltas of a bag to ordinary changes.

use std::collections::BTreeMap;

use super::{Delta, Operator, Outlet, Time};

/// Rows with signed counts.
pub trait Signed: Clone {
    /// Adds the rows of `other`.
    fn add(&mut self, other: Self);

    fn negated(self) -> Self;
}

/// Gathers each time's change, and sends it when the time closes. A delta adds its rows where its
/// span starts, and takes them away where it ends. There another delta adds them again, so once
/// equal rows are summed no retraction is left.
pub struct Seal<Rows> {
    open: BTreeMap<Time, Rows>,
}

impl<Rows> Default for Seal<Rows> {
    fn default() -> Self {
        Self { open: BTreeMap::new() }
    }
}

impl<Rows: Signed> Seal<Rows> {
    /// What one delta changes, and when.
    pub fn changes(Delta { span, value }: Delta<Rows>) -> impl Iterator<Item = (Time, Rows)> {
        let end = (!span.lasts()).then(|| (span.until, value.clone().negated()));
        std::iter::once((span.from, value)).chain(end)
    }

    pub fn add(&mut self, delta: Delta<Rows>) {
        Self::changes(delta).for_each(|(time, rows)| self.add_at(time, rows));
    }

    /// The change at the earliest time before `frontier` that has one.
    pub fn next_closed(&mut self, frontier: Time) -> Option<(Time, Rows)> {
        let first = self.open.first_entry()?;
        (*first.key() < frontier).then(|| first.remove_entry())
    }

    fn add_at(&mut self, time: Time, rows: Rows) {
        match self.open.get_mut(&time) {
            Some(all) => all.add(rows),
            None => drop(self.open.insert(time, rows)),
        }
    }
}

impl<Rows: Signed> Operator for Seal<Rows> {
    type Input = Delta<Rows>;
    type Output = (Time, Rows);

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, input: Delta<Rows>, _send: Outlet<'_, (Time, Rows)>) {
        self.add(input);
    }

    fn advance(&mut self, frontier: Time, send: Outlet<'_, (Time, Rows)>) {
        while let Some(change) = self.next_closed(frontier) {
            send(0, change);
        }
    }

    fn held(&self) -> Option<Time> {
        self.open.keys().next().copied()
    }
}

impl<Row: Clone> Signed for Vec<(Row, i64)> {
    fn add(&mut self, other: Self) {
        self.extend(other);
    }

    fn negated(self) -> Self {
        self.into_iter().map(|(row, count)| (row, -count)).collect()
    }
}

impl Signed for tidewell_data::Batch {
    fn add(&mut self, other: Self) {
        self.append(other);
    }

    fn negated(self) -> Self {
        self.negate()
    }
}
