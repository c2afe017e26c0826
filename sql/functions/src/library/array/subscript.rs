//! Reads and changes the elements and slices of arrays.

use tidewell_data::{Array, Column, Datum, Dimension, Error, Result, SqlState, packed};

use super::shape::{self, checked_count, subscript_error, upper};
use crate::lift::Row;

/// Stands for a bound that was left out of a slice.
pub(crate) const OPEN: i64 = i64::MIN;

pub(super) fn element(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (dimensions, elements) = shape::split(row.take());
    match positions(&row).and_then(|indexes| offset(&dimensions, &indexes)) {
        Some(at) => _ = packed::unpack(packed::skip(elements, at), column),
        None => column.push_null(),
    }
    Ok(())
}

pub(super) fn slice(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (Datum::Bytes(bytes), Some(bounds)) = (row.take(), positions(&row)) else {
        column.push_null();
        return Ok(());
    };
    let array = Array::decode(bytes);
    let mut part = selected(&array.dimensions, &bounds);
    for (part, whole) in part.iter_mut().zip(&array.dimensions) {
        *part = spanning(part.lower.max(whole.lower), upper(part).min(upper(whole)));
    }
    if bounds.len() > 2 * part.len() || part.iter().any(|of| of.length <= 0) {
        return shape::push(Array::default(), column);
    }
    let elements = array.elements.gather(&offsets(&array.dimensions, &part));
    part.iter_mut().for_each(|of| of.lower = 1);
    shape::push(Array { dimensions: part, elements }, column)
}

pub(super) fn assign_element(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (array, value) = (shape::decode(row.take()), Column::repeat(row.take(), 1));
    let indexes = positions(&row).ok_or_else(null_subscript)?;
    if !array.dimensions.is_empty() && array.dimensions.len() != indexes.len() {
        return Err(wrong_number());
    }
    let part: Vec<_> = indexes.into_iter().map(|index| spanning(index, index)).collect();
    shape::push(overwrite(&array, &part, &value)?, column)
}

pub(super) fn assign_slice(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (before, value) = (row.take(), row.take());
    let bounds = positions(&row).ok_or_else(null_subscript)?;
    if value.is_null() {
        column.push(before);
        return Ok(());
    }
    let array = shape::decode(before);
    let part = if array.dimensions.is_empty() {
        if bounds.contains(&OPEN) {
            return Err(subscript_error("array slice subscript must provide both boundaries"));
        }
        bounds.chunks(2).map(|pair| spanning(pair[0], pair[1])).collect()
    } else {
        let part = selected(&array.dimensions, &bounds);
        if bounds.len() > 2 * part.len() {
            return Err(wrong_number());
        }
        if part.iter().any(|of| of.length <= 0) {
            return Err(subscript_error("upper bound cannot be less than lower bound"));
        }
        part
    };
    shape::push(overwrite(&array, &part, &shape::decode(value).elements)?, column)
}

/// Only an array of one dimension, or none, grows to hold `part`.
fn overwrite(array: &Array, part: &[Dimension], values: &Column) -> Result<Array> {
    let inside = |(part, whole)| contains(whole, part);
    let dimensions = match &array.dimensions[..] {
        [] => part.to_vec(),
        [only] => vec![spanning(only.lower.min(part[0].lower), upper(only).max(upper(&part[0])))],
        several if part.iter().zip(several).all(inside) => several.to_vec(),
        _ => return Err(subscript_error("array subscript out of range")),
    };
    let count = checked_count(&dimensions)?;
    if values.len() < checked_count(part)? {
        return Err(subscript_error("source array too small"));
    }
    let mut picks = vec![(0, 0); count];
    for (source, written) in [(1, &array.dimensions[..]), (2, part)] {
        for (from, to) in offsets(&dimensions, written).into_iter().enumerate() {
            picks[to as usize] = (source, from as u32);
        }
    }
    let sources = [&Column::repeat(Datum::Null, 1), &array.elements, values];
    let elements =
        picks.into_iter().fold(Column::default(), |mut all, (source, at): (usize, _)| {
            all.push(sources[source].get(at as usize));
            all
        });
    Ok(Array { dimensions, elements })
}

/// None if any is NULL.
fn positions(row: &Row<'_>) -> Option<Vec<i64>> {
    let values = row.arguments.iter().map(|argument| argument.get(row.at));
    values.map(|datum| (!datum.is_null()).then(|| datum.word())).collect()
}

fn spanning(lower: i64, upper: i64) -> Dimension {
    Dimension { length: upper - lower + 1, lower }
}

fn contains(whole: &Dimension, part: &Dimension) -> bool {
    whole.lower <= part.lower && upper(part) <= upper(whole)
}

/// What pairs of bounds select. A bound that is missing is the array's own.
fn selected(dimensions: &[Dimension], bounds: &[i64]) -> Vec<Dimension> {
    let mut bounds = bounds.iter().copied();
    let mut next = |own| bounds.next().filter(|&bound| bound != OPEN).unwrap_or(own);
    dimensions.iter().map(|of| spanning(next(of.lower), next(upper(of)))).collect()
}

fn offset(dimensions: &[Dimension], indexes: &[i64]) -> Option<usize> {
    let start = (dimensions.len() == indexes.len()).then_some(0)?;
    dimensions.iter().zip(indexes).try_fold(start, |at, (of, index)| {
        let inside = (of.lower..=upper(of)).contains(index);
        inside.then(|| at * of.length as usize + (index - of.lower) as usize)
    })
}

/// Where in `whole` each element of `part` is.
fn offsets(whole: &[Dimension], part: &[Dimension]) -> Vec<u32> {
    let mut offsets = if part.is_empty() { Vec::new() } else { vec![0] };
    for (whole, part) in whole.iter().zip(part) {
        let within = |outer: u32| {
            let first = outer * whole.length as u32 + (part.lower - whole.lower) as u32;
            first..first + part.length as u32
        };
        offsets = offsets.into_iter().flat_map(within).collect();
    }
    offsets
}

fn null_subscript() -> Error {
    Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "array subscript in assignment must not be null")
}

fn wrong_number() -> Error {
    subscript_error("wrong number of array subscripts")
}
