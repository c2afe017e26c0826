//! Functions that look for values among the elements of an array.

use std::collections::HashSet;

use tidewell_data::Type::{Bool, Int4};
use tidewell_data::{Array, Column, Datum, Error, Result, SqlState, Type, key};

use super::{Step, give, shape};
use crate::library::Library;
use crate::library::compare::check_comparable;
use crate::lift::{Definition, Output, Row};
use crate::routine::Pattern::{self, Common, CommonArray, Exact};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    let tests: [(_, Step); 3] = [
        ("@>", |row, out| both(row).map(|[a, b]| found(&b, &a).all(|it| it)).push(out)),
        ("<@", |row, out| both(row).map(|[a, b]| found(&a, &b).all(|it| it)).push(out)),
        ("&&", |row, out| both(row).map(|[a, b]| found(&a, &b).any(|it| it)).push(out)),
    ];
    for (name, step) in tests {
        library
            .define(name, Definition::strict(Signature::of(vec![Pattern::Array; 2], Bool), step));
    }
    let searches: [(_, _, _, Step); 5] = [
        ("array_position", None, Exact(Int4), position),
        ("array_position", Some(Exact(Int4)), Exact(Int4), position),
        ("array_positions", None, Exact(Int4.array()), positions),
        ("array_remove", None, CommonArray, remove),
        ("array_replace", Some(Common), CommonArray, replace),
    ];
    for (name, third, result, step) in searches {
        let parameters = [CommonArray, Common].into_iter().chain(third).collect();
        let mut definition = Definition::lax(Signature::of(parameters, result), step);
        definition.strict = vec![0];
        library.define(name, definition);
    }
    let signature = Signature::of(vec![Common, CommonArray], Int4);
    library.define("width_bucket", Definition::strict(signature, bucket));
}

fn keys(values: &Column, ty: &Type) -> Result<Column> {
    check_comparable(ty).map(|()| key::canonical(values, ty))
}

/// The keys of the elements of two arrays.
fn both(mut row: Row<'_>) -> Result<[Column; 2]> {
    let ty = shape::element_type(&row);
    let mut next = || keys(&shape::decode(row.take()).elements, ty);
    Ok([next()?, next()?])
}

/// Whether each of `sought` is among `keys`. NULL never is.
fn found<'a>(sought: &'a Column, keys: &'a Column) -> impl Iterator<Item = bool> {
    let present: HashSet<_> = keys.iter().filter(|key| !key.is_null()).collect();
    sought.iter().map(move |key| present.contains(&key))
}

/// Takes an array and a value, and says which elements are not distinct from the value.
fn matches(row: &mut Row<'_>) -> Result<(Array, Vec<bool>)> {
    let ty = shape::element_type(row);
    let (array, sought) = (shape::decode(row.take()), keys(&Column::repeat(row.take(), 1), ty)?);
    let same = keys(&array.elements, ty)?.iter().map(|key| key == sought.get(0)).collect();
    Ok((array, same))
}

fn lower_bound(array: &Array, doing: &str) -> Result<i64> {
    match array.dimensions[..] {
        [] => Ok(1),
        [only] => Ok(only.lower),
        _ => Err(Error::unsupported(format_args!("{doing} multidimensional arrays"))),
    }
}

fn subscripts(row: &mut Row<'_>) -> Result<Vec<i64>> {
    let (array, same) = matches(row)?;
    let all = lower_bound(&array, "searching for elements in")?..;
    Ok(all.zip(same).filter_map(|(at, same)| same.then_some(at)).collect())
}

fn position(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let all = subscripts(&mut row)?;
    let start = match row.arguments.first().map(|start| start.get(row.at)) {
        Some(Datum::Null) => {
            let message = "initial position must not be null";
            return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
        }
        start => start.map_or(i64::MIN, Datum::word),
    };
    all.into_iter().find(|&at| at >= start).push(column)
}

fn positions(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    shape::push_list(Column::from_words(subscripts(&mut row)?), 1, column)
}

fn remove(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (array, same) = matches(&mut row)?;
    let kept: Vec<_> = (0..).zip(same).filter_map(|(at, same)| (!same).then_some(at)).collect();
    shape::push_list(
        array.elements.gather(&kept),
        lower_bound(&array, "removing elements from")?,
        column,
    )
}

fn replace(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let ((array, same), new) = (matches(&mut row)?, row.take());
    crate::errors::check_size(same.iter().filter(|same| **same).count() * new.bytes().len())?;
    let mut elements = Column::with_capacity(same.len());
    for (old, same) in array.elements.iter().zip(same) {
        elements.push(if same { new } else { old });
    }
    shape::push(Array { elements, ..array }, column)
}

fn bucket(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let ty = row.arguments[0].ty;
    let (value, thresholds) =
        (keys(&Column::repeat(row.take(), 1), ty)?, shape::decode(row.take()));
    if thresholds.dimensions.len() > 1 {
        return Err(shape::subscript_error("thresholds must be one-dimensional array"));
    }
    let thresholds = keys(&thresholds.elements, ty)?;
    let thresholds: Vec<_> = thresholds.iter().collect();
    if thresholds.contains(&Datum::Null) {
        let message = "thresholds array must not contain NULLs";
        return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
    }
    give(Datum::Word(thresholds.partition_point(|low| *low <= value.get(0)) as i64), column)
}
