//! The stream of inserts and deletes that tables go through.
//!
//! Every table inserts its rows in order, at a pace that makes all of them end together. A fifth of
//! the rows of a table with [`Churn::Deletes`] are deleted a fifth of the stream after they came, if
//! the stream lasts that long. So the rows that survive depend on neither the batches nor the query.

use super::suite::{Churn, Table};

/// The length of a stream, in the unit of [`Event::position`].
const WHOLE: u64 = 1 << 30;
const LIFETIME: u64 = WHOLE / 5;

#[derive(Clone, Copy)]
pub(super) struct Event {
    position: u32,
    /// An index into the tables that the stream was made of.
    pub(super) table: u8,
    pub(super) row: u32,
    pub(super) diff: i8,
}

/// One table's part of a batch. Inserts come first, as a batch may delete one of them.
pub(super) struct Change<'a> {
    pub(super) table: &'a Table,
    pub(super) inserted: Vec<u32>,
    pub(super) deleted: Vec<u32>,
}

pub(super) fn stream(tables: &[&Table]) -> Vec<Event> {
    let mut events = Vec::new();
    for (index, table) in (0..).zip(tables) {
        let event =
            |row, position: u64, diff| Event { position: position as u32, table: index, row, diff };
        let rows = 0..table.len() as u32;
        events.extend(rows.clone().map(|row| event(row, arrival(table, row), 1)));
        events.extend(rows.filter_map(|row| Some(event(row, departure(table, row)?, -1))));
    }
    events.sort_by_key(|event| event.position);
    events
}

/// The inserts alone.
pub(super) fn load(tables: &[&Table]) -> Vec<Event> {
    let mut events = stream(tables);
    events.retain(|event| event.diff > 0);
    events
}

pub(super) fn survivors(table: &Table) -> Vec<u32> {
    (0..table.len() as u32).filter(|&row| departure(table, row).is_none()).collect()
}

/// One change for each of `tables`, which may be empty.
pub(super) fn by_table<'a>(tables: &[&'a Table], events: &[Event]) -> Vec<Change<'a>> {
    let empty = |&table| Change { table, inserted: Vec::new(), deleted: Vec::new() };
    let mut changes: Vec<_> = tables.iter().map(empty).collect();
    for event in events {
        let Change { inserted, deleted, .. } = &mut changes[usize::from(event.table)];
        if event.diff > 0 { inserted } else { deleted }.push(event.row);
    }
    changes
}

impl Change<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.inserted.is_empty() && self.deleted.is_empty()
    }
}

fn arrival(table: &Table, row: u32) -> u64 {
    (2 * u64::from(row) + 1) * WHOLE / (2 * table.len() as u64)
}

/// The first column decides, so an order and its lines go together.
fn departure(table: &Table, row: u32) -> Option<u64> {
    if table.schema.churn == Churn::Inserts {
        return None;
    }
    let key = table.row(row).bytes().take_while(|&byte| byte != b'\t');
    let hash =
        key.fold(0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let position = arrival(table, row) + LIFETIME;
    ((hash >> 32).is_multiple_of(5) && position < WHOLE).then_some(position)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::suite::{Kind, Schema};
    use super::*;

    #[test]
    fn a_stream_deletes_only_what_is_there_and_leaves_the_survivors() {
        let columns = &[("key", Kind::Integer)];
        let schema = Schema { name: "t", columns, key: &[0], churn: Churn::Deletes };
        let mut table = Table::new(Box::leak(Box::new(schema)));
        (0..10_000).for_each(|key| table.push(key));
        let mut rows = BTreeSet::new();
        for Event { row, diff, .. } in stream(&[&table]) {
            assert!(if diff > 0 { rows.insert(row) } else { rows.remove(&row) });
        }
        assert!((8_300..8_500).contains(&rows.len()), "{} rows are left", rows.len());
        assert_eq!(Vec::from_iter(rows), survivors(&table));
    }
}
