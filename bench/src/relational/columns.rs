//! Between rows of text and the engine's batches.

use anyhow::{Result, ensure};
use tidewell_data::{Batch, Column, Env, FIRST_ROW_ID, Type};
use tidewell_functions::format::{read_text, write_text};

use super::changes::Change;
use super::suite::Kind;

/// The rows as a table with no key stores them: an id, and then their own columns.
pub(super) fn decode(change: &Change<'_>) -> Result<Batch> {
    let Change { table, inserted, deleted } = change;
    let rows = || inserted.iter().chain(deleted);
    let ids = Column::from_words(rows().map(|&row| FIRST_ROW_ID + i64::from(row)).collect());
    let mut diffs = vec![1; inserted.len()];
    diffs.resize(ids.len(), -1);
    let kinds = table.schema.columns.iter().map(|&(_, kind)| (kind, type_of(kind)));
    let mut columns: Vec<_> = kinds.map(|it| (it, Column::with_capacity(ids.len()))).collect();
    let (env, mut text) = (Env::default(), Vec::new());
    for &row in rows() {
        for (field, ((kind, ty), column)) in table.row(row).split('\t').zip(&mut columns) {
            text.clear();
            text.extend(field.bytes());
            // What the type's modifier does to a value that is stored.
            match *kind {
                Kind::Char(length) => text.resize(length, b' '),
                Kind::Money if !field.contains('.') => text.extend(b".00"),
                _ => {}
            }
            read_text(&text, ty, &env, column)?;
        }
    }
    Ok(Batch::new([ids].into_iter().chain(columns.into_iter().map(|(_, it)| it)), diffs))
}

/// The rows in COPY's text format, for values that need no escapes.
pub(super) fn encode(rows: &Batch, types: &[Type]) -> Result<String> {
    let (env, mut text) = (Env::default(), Vec::new());
    for (row, &count) in rows.diffs.iter().enumerate() {
        ensure!(count >= 0, "the view has a row {count} times");
        for _ in 0..count {
            for (datum, ty) in rows.row(row).zip(types) {
                if datum.is_null() {
                    text.extend(br"\N");
                } else {
                    write_text(datum, ty, &env, &mut text);
                }
                text.push(b'\t');
            }
            text.pop();
            text.push(b'\n');
        }
    }
    Ok(String::from_utf8(text)?)
}

fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Integer => Type::Int4,
        Kind::Bigint => Type::Int8,
        Kind::Money => Type::Numeric,
        Kind::Char(_) => Type::Bpchar,
        Kind::Varchar(_) => Type::Varchar,
        Kind::Text => Type::Text,
        Kind::Date => Type::Date,
        Kind::Timestamp => Type::Timestamp,
    }
}
