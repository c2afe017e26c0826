//! Batches as `columnar` containers, the form in which they pass between workers.
//!
//! A batch is already a few flat arrays, so encoding and decoding copy whole slices.

use std::sync::Arc;

use columnar::{Borrow, Len, Vecs};

use crate::column::{Content, Mark};
use crate::{Batch, Column};

/// For each batch, its diffs; and for each batch, for each column, its kind, its words, its bytes
/// and its marks. A dictionary stands just before the column that it serves.
pub type Batches = (Vecs<Vec<i64>>, Vecs<Columns>);

type Columns = (Vec<u8>, Vecs<Vec<i64>>, Vecs<Vec<u8>>, Vecs<Vec<u8>>);

const WORDS: u8 = 0;
const BYTES: u8 = 1;
const CODES: u8 = 2;

pub fn push(batches: &mut Batches, batch: &Batch) {
    let (diffs, columns) = batches;
    push_list(diffs, batch.diffs.iter().copied());
    batch.columns.iter().for_each(|column| push_column(&mut columns.values, column));
    columns.bounds.push(columns.values.0.len() as u64);
}

pub fn read<'a>(batches: <Batches as Borrow>::Borrowed<'a>) -> impl Iterator<Item = Batch> + 'a {
    let (diffs, all) = batches;
    let (kinds, words, bytes, marks) = all.values;
    let mark = |&mark: &u8| [Mark::Plain, Mark::Null, Mark::Word][usize::from(mark)];
    (0..diffs.len()).map(move |batch| {
        let mut columns = Vec::new();
        for at in span(all.bounds, batch) {
            let content = match kinds[at] {
                WORDS => Content::Words,
                BYTES => Content::Bytes(list(bytes, at).to_vec()),
                _ => Content::Coded(columns.pop().unwrap_or_default()),
            };
            let marks = list(marks, at).iter().map(mark).collect();
            columns.push(Arc::new(Column {
                words: list(words, at).to_vec(),
                content,
                marks,
                limits: Default::default(),
            }));
        }
        Batch { columns, diffs: list(diffs, batch).to_vec() }
    })
}

fn push_column(columns: &mut Columns, column: &Column) {
    let (kind, content) = match &column.content {
        Content::Words => (WORDS, &[][..]),
        Content::Bytes(bytes) => (BYTES, &bytes[..]),
        Content::Coded(dictionary) => {
            push_column(columns, dictionary);
            (CODES, &[][..])
        }
    };
    let (kinds, words, bytes, marks) = columns;
    kinds.push(kind);
    push_list(words, column.words.iter().copied());
    push_list(bytes, content.iter().copied());
    push_list(marks, column.marks.iter().map(|&mark| mark as u8));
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
