//! Tidewell's encoding, called as the dataflow calls it for another process.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use columnar::Borrow;
use columnar::bytes::indexed;
use columnar::bytes::stash::Stash;
use tidewell_data::{BATCH_ROWS, Batch, Column, Datum, Value, wire};

use super::Codec;
use super::rows::{Fields, Values, digest};

/// The rows in batches of the engine's size.
pub(super) fn of(rows: &[impl Fields]) -> Vec<Batch> {
    let batch = |rows: &[_]| {
        let mut columns = Vec::new();
        for values in rows.iter().map(Fields::values) {
            columns.resize_with(values.len(), Column::default);
            columns.iter_mut().zip(&values).for_each(|(column, value)| column.push(value.datum()));
        }
        let diffs = columns.pop().unwrap_or_default();
        Batch::new(columns, diffs.words().to_vec())
    };
    rows.chunks(BATCH_ROWS).map(batch).collect()
}

pub(super) fn use_dictionaries(batch: &mut Batch) {
    for column in &mut batch.columns {
        if let Some(coded) = column.encoded() {
            *column = Arc::new(coded);
        }
    }
}

pub(super) struct AsBytes<'a> {
    batches: &'a [Batch],
    bytes: Vec<u8>,
}

impl<'a> AsBytes<'a> {
    pub(super) fn new(batches: &'a [Batch]) -> Self {
        Self { batches, bytes: Vec::new() }
    }

    fn decode(&self) -> Result<Vec<Batch>> {
        let stash = Stash::<wire::Batches, _>::try_from_bytes(&self.bytes[..]);
        Ok(wire::read(stash.map_err(|error| anyhow!(error))?.borrow()).collect())
    }
}

impl Codec for AsBytes<'_> {
    fn encode(&mut self) -> Result<()> {
        self.bytes.clear();
        Ok(indexed::write(&mut self.bytes, &wrap(self.batches).borrow())?)
    }

    fn encoded_bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&mut self) -> Result<u64> {
        Ok(digest_all(&self.decode()?))
    }

    fn values(&mut self) -> Result<Vec<Values>> {
        Ok(values_of(&self.decode()?))
    }
}

fn wrap(batches: &[Batch]) -> wire::Batches {
    let mut parcel = wire::Batches::default();
    batches.iter().for_each(|batch| wire::push(&mut parcel, batch));
    parcel
}

/// Reads a column at a time, by the fast paths that operators take.
fn digest_all(batches: &[Batch]) -> u64 {
    let of_words = |words: &[i64]| sum(words.iter().map(|&word| digest(Datum::Word(word))));
    let of_column = |column: &Arc<Column>| {
        if let Some(words) = column.dense_words() {
            of_words(words)
        } else if let Some((ends, bytes)) = column.dense_bytes() {
            let mut start = 0;
            sum(ends.iter().map(|&end| {
                let span = std::mem::replace(&mut start, end as usize)..end as usize;
                digest(Datum::Bytes(&bytes[span]))
            }))
        } else {
            sum(column.iter().map(digest))
        }
    };
    sum(batches
        .iter()
        .map(|batch| sum(batch.columns.iter().map(of_column)).wrapping_add(of_words(&batch.diffs))))
}

fn sum(digests: impl Iterator<Item = u64>) -> u64 {
    digests.fold(0, u64::wrapping_add)
}

fn values_of(batches: &[Batch]) -> Vec<Values> {
    let mut rows = Vec::new();
    for batch in batches {
        for (row, &diff) in batch.diffs.iter().enumerate() {
            rows.push(batch.row(row).map(Datum::to_value).chain([Value::Word(diff)]).collect());
        }
    }
    rows
}
