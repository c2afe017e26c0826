//! Calls that give their last arguments as one array, with `VARIADIC`.

use tidewell_data::{Argument, Array, Column, Error, Result, SqlState};

use crate::lift::Row;

/// Calls `body` with the array's elements in the array's place. A NULL array has none.
pub(super) fn spread<T>(row: &Row<'_>, body: impl FnOnce(&Row<'_>) -> Result<T>) -> Result<T> {
    let misused = || Error::new(SqlState::DATATYPE_MISMATCH, "VARIADIC argument must be an array");
    let (array, fixed) = row.arguments.split_last().ok_or_else(misused)?;
    let element = array.ty.element().ok_or_else(misused)?;
    let elements = Some(array.get(row.at)).filter(|array| !array.is_null());
    let elements = elements.map(|array| Array::decode(array.bytes()).elements).unwrap_or_default();
    let columns: Vec<_> = elements.iter().map(|datum| Column::repeat(datum, 1)).collect();
    let spread = columns.iter().map(|column| Argument { column, ty: element });
    let arguments: Vec<_> = fixed.iter().copied().chain(spread).collect();
    body(&Row { arguments: &arguments, ..*row })
}
