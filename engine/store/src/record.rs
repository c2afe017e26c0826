//! What is stored: the changes that commits make to tables and to small named values.

use tidewell_data::{Batch, Value};

/// One commit. With no entries, it only promises that no later commit takes its time.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub time: u64,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Put(String, Vec<u8>),
    Delete(String),
    /// An entry for a table that has not been created, or has been dropped, is not stored.
    Create {
        table: u64,
        width: usize,
    },
    /// Gives the table's rows so far a last column that holds `value`.
    Widen {
        table: u64,
        value: Value,
    },
    Drop {
        table: u64,
    },
    Rows {
        table: u64,
        effect: Effect,
        rows: Batch,
    },
}

/// What some rows do to their table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// They are added with their counts, and the commit removes rows only by merging others in.
    Grow,
    /// The same, but the commit removes rows.
    Shrink,
    /// They merge with the rows that have their keys.
    Merge,
}

/// The rows of an [`Entry::Rows`], with the time of their record.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub time: u64,
    pub effect: Effect,
    pub rows: Batch,
}
