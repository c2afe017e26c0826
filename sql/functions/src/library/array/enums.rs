//! The labels of an enum.

use tidewell_data::{Array, Column, Error, Result, SqlState};

use super::shape;
use crate::format::composite::labels;
use crate::library::Library;
use crate::lift::{Definition, Output, Row};
use crate::routine::{Pattern, Signature};

pub(super) fn register(library: &mut Library) {
    let signature = |count, result| Signature::of(vec![Pattern::Enum; count], result);
    let first =
        Definition::lax(signature(1, Pattern::Enum), |row, out| last(&row).map(|_| 0i64).push(out));
    library.define("enum_first", first);
    library.define(
        "enum_last",
        Definition::lax(signature(1, Pattern::Enum), |row, out| last(&row).push(out)),
    );
    for count in [1, 2] {
        library.define("enum_range", Definition::lax(signature(count, Pattern::Array), range));
    }
}

fn last(row: &Row<'_>) -> Result<i64> {
    match labels(row.result).len() {
        0 => {
            let message = format!("enum {} contains no values", row.result);
            Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message))
        }
        count => Ok(count as i64 - 1),
    }
}

/// A single argument gives only the type.
fn range(row: Row<'_>, column: &mut Column) -> Result<()> {
    let bound = |at: usize| {
        let given = row.arguments.get(at).filter(|_| row.arguments.len() == 2)?.get(row.at);
        (!given.is_null()).then(|| given.word())
    };
    let last = labels(row.arguments[0].ty).len() as i64 - 1;
    let positions = bound(0).unwrap_or(0)..=bound(1).unwrap_or(last);
    shape::push(Array::list(Column::from_words(positions.collect())), column)
}
