//! Functions that describe an array, or list its elements.

use tidewell_data::Type::{Bool, Int4, Text};
use tidewell_data::{Column, Dimension, Result, Volatility};

use super::{Step, shape};
use crate::errors::check_size;
use crate::format;
use crate::library::Library;
use crate::lift::{Definition, Output, Row};
use crate::routine::Pattern::{Array, Element, Exact};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    let measures: [(_, _, Step); 6] = [
        ("array_length", 1, |row, out| dimension(row).map(|of| of.length).push(out)),
        ("array_lower", 1, |row, out| dimension(row).map(|of| of.lower).push(out)),
        ("array_upper", 1, |row, out| dimension(row).as_ref().map(shape::upper).push(out)),
        ("array_ndims", 0, |row, out| dimensions(row).map(|all| all.len() as i64).push(out)),
        ("array_dims", 0, |row, out| dimensions(row).map(|all| shape::describe(&all)).push(out)),
        ("cardinality", 0, |mut row, out| {
            shape::checked_count(&shape::split(row.take()).0).map(|count| count as i64).push(out)
        }),
    ];
    for (name, numbers, step) in measures {
        let result = if name == "array_dims" { Text } else { Int4 };
        let signature = Signature::of([vec![Array], vec![Exact(Int4); numbers]].concat(), result);
        let mut definition = Definition::strict(signature, step);
        definition.fallible = false;
        library.define(name, definition);
    }
    for more in [0, 1] {
        let signature = Signature::of([vec![Array], vec![Exact(Text); 1 + more]].concat(), Text);
        let mut definition = Definition::lax(signature, join);
        definition.strict = vec![0, 1];
        library.define("array_to_string", definition.with_volatility(Volatility::Stable));

        let parameters = [Array, Exact(Int4), Exact(Bool)][..2 + more].to_vec();
        library.table("generate_subscripts", Signature::of(parameters, Int4), subscripts);
    }
    library.table("unnest", Signature::of(vec![Array], Element), |mut row| {
        Ok(vec![shape::decode(row.take()).elements])
    });
}

fn dimensions(mut row: Row<'_>) -> Option<Vec<Dimension>> {
    Some(shape::split(row.take()).0).filter(|all| !all.is_empty())
}

/// The one that the second argument numbers.
fn dimension(row: Row<'_>) -> Option<Dimension> {
    let at = usize::try_from(row.arguments[1].get(row.at).word() - 1).ok()?;
    dimensions(row)?.get(at).copied()
}

fn subscripts(row: Row<'_>) -> Result<Vec<Column>> {
    let reverse = row.arguments.get(2).is_some_and(|flag| flag.get(row.at).word() != 0);
    let mut all: Vec<_> =
        dimension(row).iter().flat_map(|of| of.lower..=shape::upper(of)).collect();
    if reverse {
        all.reverse();
    }
    Ok(vec![Column::from_words(all)])
}

fn join(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let ty = shape::element_type(&row);
    let (array, separator, for_null) = (shape::decode(row.take()), row.take(), row.take());
    let shown = array.elements.iter().filter(|datum| !datum.is_null() || !for_null.is_null());
    let mut text = Vec::new();
    for (at, datum) in shown.enumerate() {
        if at > 0 {
            text.extend(separator.bytes());
        }
        if datum.is_null() {
            text.extend(for_null.bytes());
        } else {
            format::write_text(datum, ty, row.env, &mut text);
        }
        check_size(text.len())?;
    }
    column.push_with(|out| out.extend(text));
    Ok(())
}
