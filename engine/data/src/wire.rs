//! Batches as `columnar` containers, the form in which they pass between workers.
//!
//! A batch is already a few flat arrays, so encoding and decoding copy whole slices.

use std::sync::Arc;

use columnar::{Borrow, Len, Vecs};

use crate::{Batch, Column};

/// For each batch, its diffs; and for each batch, for each column, whether it holds bytes, its
/// words, its bytes and its NULL flags.
pub type Batches = (Vecs<Vec<i64>>, Vecs<Columns>);

type Columns = (Vec<u8>, Vecs<Vec<i64>>, Vecs<Vec<u8>>, Vecs<Vec<u8>>);

pub fn push(batches: &mut Batches, batch: &Batch) {
    let (diffs, columns) = batches;
    push_list(diffs, batch.diffs.iter().copied());
    let (has_bytes, words, bytes, nulls) = &mut columns.values;
    for column in &batch.columns {
        has_bytes.push(column.bytes.is_some().into());
        push_list(words, column.words.iter().copied());
        push_list(bytes, column.bytes.as_deref().unwrap_or_default().iter().copied());
        push_list(nulls, column.nulls.iter().map(|&null| null.into()));
    }
    columns.bounds.push(has_bytes.len() as u64);
}

pub fn rows((diffs, _): &Batches) -> usize {
    diffs.values.len()
}

pub fn read<'a>(batches: <Batches as Borrow>::Borrowed<'a>) -> impl Iterator<Item = Batch> + 'a {
    let (diffs, columns) = batches;
    let (has_bytes, words, bytes, nulls) = columns.values;
    (0..diffs.len()).map(move |at| {
        let column = |at: usize| {
            Arc::new(Column {
                words: list(words, at).to_vec(),
                bytes: (has_bytes[at] != 0).then(|| list(bytes, at).to_vec()),
                nulls: list(nulls, at).iter().map(|&null| null != 0).collect(),
            })
        };
        let columns = span(columns.bounds, at).map(column).collect();
        Batch { columns, diffs: list(diffs, at).to_vec() }
    })
}

fn push_list<T>(lists: &mut Vecs<Vec<T>>, items: impl Iterator<Item = T>) {
    lists.values.extend(items);
    lists.bounds.push(lists.values.len() as u64);
}

fn list<'a, T>(lists: Vecs<&'a [T], &'a [u64]>, at: usize) -> &'a [T] {
    &lists.values[span(lists.bounds, at)]
}

fn span(bounds: &[u64], at: usize) -> std::ops::Range<usize> {
    at.checked_sub(1).map_or(0, |before| bounds[before] as usize)..bounds[at] as usize
}
