//! Functions that make an array longer or shorter.

use tidewell_data::{Array, Column, Datum, Dimension, Error, Result, SqlState, Type};

use super::shape::{self, subscript_error};
use super::{Step, give};
use crate::errors::check_size;
use crate::library::Library;
use crate::lift::{Definition, Row};
use crate::routine::Pattern::{self, Common, CommonArray};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    let joins: [(_, _, Step); 3] = [
        ("array_append", [CommonArray, Common], append),
        ("array_prepend", [Common, CommonArray], prepend),
        ("array_cat", [CommonArray, CommonArray], concatenate),
    ];
    for (name, parameters, step) in joins {
        for name in [name, "||"] {
            let signature = Signature::of(parameters.to_vec(), CommonArray);
            library.define(name, Definition::lax(signature, step));
        }
    }
    for lists in [1, 2] {
        let parameters = [vec![Pattern::Element], vec![Type::Int4.array().into(); lists]].concat();
        library
            .define("array_fill", Definition::lax(Signature::of(parameters, Pattern::Array), fill));
    }
    let signature = Signature::of(vec![Pattern::Array, Type::Int4.into()], Pattern::Array);
    library.define("trim_array", Definition::strict(signature, trim));
}

fn append(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (mut elements, lower) = list(row.take())?;
    elements.push(row.take());
    shape::push_list(elements, lower, column)
}

fn prepend(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let mut elements = Column::repeat(row.take(), 1);
    let (rest, lower) = list(row.take())?;
    elements.extend_from(&rest, 0..rest.len());
    shape::push_list(elements, lower, column)
}

/// The elements and the lower bound.
fn list(datum: Datum<'_>) -> Result<(Column, i64)> {
    let Array { dimensions, elements } = shape::decode(datum);
    if dimensions.len() > 1 {
        let message = "argument must be empty or one-dimensional array";
        return Err(Error::new(SqlState::DATA_EXCEPTION, message));
    }
    Ok((elements, dimensions.first().map_or(1, |of| of.lower)))
}

/// An array with one dimension fewer than the other counts as one item of it.
fn concatenate(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (first, second) = (row.take(), row.take());
    let (mut left, right) = (shape::decode(first), shape::decode(second));
    let (outer, added, inner) = match (&left.dimensions[..], &right.dimensions[..]) {
        ([], _) if !second.is_null() => return give(second, column),
        (_, []) => return give(first, column),
        ([a, inner @ ..], [b, other @ ..]) if inner == other => (a, b.length, inner),
        ([outer, inner @ ..], item) if inner == item => (outer, 1, inner),
        (item, [outer, inner @ ..]) if inner == item => (outer, 1, inner),
        _ => return Err(subscript_error("cannot concatenate incompatible arrays")),
    };
    left.dimensions = [&[Dimension { length: outer.length + added, ..*outer }], inner].concat();
    left.elements.extend_from(&right.elements, 0..right.elements.len());
    shape::push(left, column)
}

fn fill(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    if row.arguments[0].ty.element().is_some() {
        let message = format!("could not find array type for data type {}", row.result);
        return Err(Error::new(SqlState::UNDEFINED_OBJECT, message));
    }
    let (value, lengths) = (row.take(), integers(row.take())?);
    let lowers =
        if row.arguments.is_empty() { vec![1; lengths.len()] } else { integers(row.take())? };
    if lowers.len() != lengths.len() {
        return Err(subscript_error("wrong number of array subscripts"));
    }
    let dimension = |(length, lower)| Dimension { length, lower };
    let dimensions: Vec<_> = lengths.into_iter().zip(lowers).map(dimension).collect();
    let count = shape::checked_count(&dimensions)?;
    check_size(count.saturating_mul(value.bytes().len()))?;
    shape::push(Array { dimensions, elements: Column::repeat(value, count) }, column)
}

fn integers(datum: Datum<'_>) -> Result<Vec<i64>> {
    let Array { dimensions, elements } = shape::decode(datum);
    if dimensions.len() > 1 {
        return Err(subscript_error("wrong number of array subscripts"));
    }
    if datum.is_null() || elements.iter().any(Datum::is_null) {
        let message = "dimensions and lower bounds cannot be null";
        return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
    }
    Ok(elements.words().to_vec())
}

fn trim(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (mut array, count) = (shape::decode(row.take()), row.take().word());
    let length = array.dimensions.first().map_or(0, |of| of.length);
    if !(0..=length).contains(&count) {
        let message = format!("number of elements to trim must be between 0 and {length}");
        return Err(subscript_error(message));
    }
    array.dimensions.iter_mut().for_each(|of| of.lower = 1);
    array.dimensions.iter_mut().take(1).for_each(|of| of.length -= count);
    let mut elements = Column::default();
    elements.extend_from(&array.elements, 0..shape::checked_count(&array.dimensions)?);
    shape::push(Array { elements, ..array }, column)
}
