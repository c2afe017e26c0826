//! The dimensions of arrays, and the limits on them.

use tidewell_data::{Array, Column, Datum, Dimension, Error, Result, SqlState, Type, packed};

use crate::errors::check_size;
use crate::lift::Row;

/// As many as PostgreSQL allows.
pub(crate) const MAX_DIMENSIONS: usize = 6;

/// A decoded element takes at least a word, so this keeps it within the size of a value.
const MAX_ELEMENTS: i64 = (crate::errors::MAX_VALUE_BYTES / 8) as i64;

pub(crate) fn too_many_dimensions(count: usize) -> Error {
    let message = format!(
        "number of array dimensions ({count}) exceeds the maximum allowed ({MAX_DIMENSIONS})"
    );
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}

pub(crate) fn subscript_error(message: impl Into<String>) -> Error {
    Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
}

/// The number of elements, to be found before an array of this shape is built.
pub(crate) fn checked_count(dimensions: &[Dimension]) -> Result<usize> {
    if dimensions.len() > MAX_DIMENSIONS {
        return Err(too_many_dimensions(dimensions.len()));
    }
    let mut count = i64::from(!dimensions.is_empty());
    for Dimension { length, lower } in dimensions {
        count = count.saturating_mul(*length);
        let message = if *length < 0 || count > MAX_ELEMENTS {
            format!("array size exceeds the maximum allowed ({MAX_ELEMENTS})")
        } else if i32::try_from(lower + length).is_err() {
            format!("array lower bound is too large: {lower}")
        } else {
            continue;
        };
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    tidewell_data::interrupt::reserve(size_of::<i64>() * count as usize);
    Ok(count as usize)
}

pub(crate) fn upper(dimension: &Dimension) -> i64 {
    dimension.lower + dimension.length - 1
}

/// Such as `[1:2][0:3]`.
pub(crate) fn describe(dimensions: &[Dimension]) -> String {
    dimensions.iter().map(|of| format!("[{}:{}]", of.lower, upper(of))).collect()
}

/// That of the next argument, an array.
pub(crate) fn element_type<'a>(row: &Row<'a>) -> &'a Type {
    row.arguments[0].ty.element().unwrap_or(&Type::Unknown)
}

/// NULL gives an empty array.
pub(crate) fn decode(datum: Datum<'_>) -> Array {
    if datum.is_null() { Array::default() } else { Array::decode(datum.bytes()) }
}

/// The dimensions of an array, and its elements still packed. NULL gives none of either.
pub(crate) fn split(datum: Datum<'_>) -> (Vec<Dimension>, &[u8]) {
    let Datum::Bytes(bytes) = datum else { return (Vec::new(), &[]) };
    let mut count = Column::default();
    let bounds = packed::unpack(bytes, &mut count);
    let elements = packed::skip(bounds, 2 * count.get(0).word() as usize);
    (Array::decode(&bytes[..bytes.len() - elements.len()]).dimensions, elements)
}

/// An array without elements loses its dimensions.
pub(crate) fn push(mut array: Array, column: &mut Column) -> Result<()> {
    checked_count(&array.dimensions)?;
    check_size(array.elements.iter().map(|element| element.bytes().len()).sum())?;
    if array.elements.is_empty() {
        array.dimensions.clear();
    }
    column.push_with(|out| array.encode(out));
    Ok(())
}

pub(crate) fn push_list(elements: Column, lower: i64, column: &mut Column) -> Result<()> {
    let dimensions = vec![Dimension { length: elements.len() as i64, lower }];
    push(Array { dimensions, elements }, column)
}

/// Arrays of one shape as one with a further dimension. None if their shapes differ.
pub(crate) fn stack<'a>(mut parts: impl Iterator<Item = Datum<'a>>) -> Result<Option<Array>> {
    let first = parts.next().unwrap_or(Datum::Null);
    let (mut whole, mut size) = (decode(first), first.bytes().len());
    whole.dimensions.insert(0, Dimension { length: 1, lower: 1 });
    for part in parts {
        size += part.bytes().len();
        check_size(size)?;
        let part = decode(part);
        if part.dimensions != whole.dimensions[1..] {
            return Ok(None);
        }
        whole.dimensions[0].length += 1;
        whole.elements.extend_from(&part.elements, 0..part.elements.len());
    }
    Ok(Some(whole))
}
