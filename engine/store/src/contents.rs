//! What a folder's items add up to.
//!
//! Rows stay encoded until their table is loaded, so a start needs little more memory than the
//! tables themselves.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tidewell_data::{Column, Error, Result, SqlState, Value};

use crate::item::{Input, Item};
use crate::{Part, rows};

/// A table's items are kept in chunks of about this size, which are freed as they are read.
const CHUNK_BYTES: usize = 1 << 20;

/// What a commit weighs besides its rows, since it takes about as long to load as so many bytes.
pub(crate) const COMMIT_WEIGHT: usize = 256;

#[derive(Default)]
pub struct Contents {
    pub values: BTreeMap<String, StoredValue>,
    pub tables: BTreeMap<u64, StoredTable>,
    /// The greatest time stored.
    pub last_time: u64,
    /// See [`crate::Store::is_due`].
    pub(crate) weight: usize,
    time: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredValue {
    /// When it was put.
    pub time: u64,
    pub bytes: Vec<u8>,
}

pub struct StoredTable {
    /// The earliest time at which its parts add up to its rows.
    pub since: u64,
    first_width: usize,
    /// For each column that has been added, what the rows before it have there.
    added: Vec<Value>,
    chunks: VecDeque<Vec<u8>>,
}

impl Contents {
    /// Adds the items of one frame, and gives `None` if they make no sense.
    pub fn add(&mut self, payload: &[u8]) -> Option<()> {
        let mut input = Input(payload);
        while !input.0.is_empty() {
            self.add_item(Item::decode(&mut input)?)?;
        }
        Some(())
    }

    fn add_item(&mut self, item: Item<'_>) -> Option<()> {
        match item {
            Item::Follows(_) => {}
            Item::Time(time) => {
                (self.time, self.last_time) = (time, self.last_time.max(time));
                self.weight += COMMIT_WEIGHT;
            }
            Item::Put(key, bytes) => {
                self.weight += bytes.len();
                let value = StoredValue { time: self.time, bytes: bytes.to_vec() };
                self.values.insert(key.to_owned(), value);
            }
            Item::Delete(key) => drop(self.values.remove(key)),
            Item::Create { table, width } => {
                let (first_width, added, chunks) = (width as u32 as usize, vec![], VecDeque::new());
                let created = StoredTable { since: self.time, first_width, added, chunks };
                self.tables.insert(table, created).is_none().then_some(())?;
            }
            Item::Widen { table, value } => {
                self.tables.get_mut(&table)?.added.push(value.to_value())
            }
            Item::Drop { table } => drop(self.tables.remove(&table)),
            Item::Rows { table, rows, .. } => {
                let table = self.tables.get_mut(&table)?;
                let (count, _) =
                    rows::shape(&mut Input(rows)).filter(|it| it.1 == table.width())?;
                self.weight += rows.len().max(count * (table.width() + 1) * size_of::<i64>());
                if table.chunks.back().is_none_or(|chunk| chunk.len() + rows.len() > CHUNK_BYTES) {
                    table.chunks.back_mut().into_iter().for_each(Vec::shrink_to_fit);
                    table.chunks.push_back(Vec::new());
                }
                let chunk = table.chunks.back_mut()?;
                Item::Time(self.time).encode(chunk);
                item.encode(chunk);
            }
        }
        Some(())
    }
}

impl StoredTable {
    pub fn width(&self) -> usize {
        self.first_width + self.added.len()
    }

    /// Its changes in order, each with every column that the table now has.
    pub fn into_parts(mut self) -> impl Iterator<Item = Result<Part>> {
        let mut read = 0;
        std::iter::from_fn(move || {
            let chunk = self.chunks.front()?;
            let mut input = Input(&chunk[read..]);
            let part = self.part(&mut input);
            read = chunk.len() - input.0.len();
            if read == chunk.len() {
                self.chunks.pop_front();
                read = 0;
            }
            let damaged = || Error::new(SqlState::DATA_CORRUPTED, "stored rows cannot be decoded");
            Some(part.ok_or_else(damaged))
        })
    }

    fn part(&self, input: &mut Input<'_>) -> Option<Part> {
        let (Item::Time(time), Item::Rows { effect, rows, .. }) =
            (Item::decode(input)?, Item::decode(input)?)
        else {
            return None;
        };
        let mut rows = rows::decode(rows)?;
        for value in &self.added[rows.width() - self.first_width..] {
            rows.columns.push(Arc::new(Column::repeat(value.datum(), rows.len())));
        }
        Some(Part { time, effect, rows })
    }
}
