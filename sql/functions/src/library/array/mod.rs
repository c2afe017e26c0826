//! Arrays, records and enums.

mod change;
pub(crate) mod convert;
mod enums;
mod inspect;
mod quantified;
mod search;
pub(crate) mod shape;
pub(crate) mod subscript;
mod syntax;

use tidewell_data::{Column, Datum, Result};

use super::Library;
use crate::lift::Row;

type Step = fn(Row<'_>, &mut Column) -> Result<()>;

pub(super) fn register(library: &mut Library) {
    change::register(library);
    convert::register(library);
    enums::register(library);
    inspect::register(library);
    quantified::register(library);
    search::register(library);
    syntax::register(library);
}

/// Ends a [`Step`].
pub(super) fn give(datum: Datum<'_>, column: &mut Column) -> Result<()> {
    column.push(datum);
    Ok(())
}
