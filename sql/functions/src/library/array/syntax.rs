//! The functions that [`crate::composite`] builds calls of.

use tidewell_data::{Array, Column, Datum, Result, Type, packed};

use super::{Step, shape, subscript};
use crate::errors::check_size;
use crate::library::Library;
use crate::lift::{Definition, Row};
use crate::routine::{Pattern, Signature};

pub(super) fn register(library: &mut Library) {
    let signature = || Signature::of(vec![Pattern::Any], Pattern::Any).repeating();
    let fallible: [(_, Step); 6] = [
        ("array", array),
        ("row", row),
        ("slice", subscript::slice),
        ("assign_element", subscript::assign_element),
        ("assign_slice", subscript::assign_slice),
        ("assign_field", assign_field),
    ];
    for (name, step) in fallible {
        library.define_internal(name, Definition::lax(signature(), step));
    }
    let infallible: [(_, Step); 3] =
        [("element", subscript::element), ("field", field), ("every_field_is", every_field_is)];
    for (name, step) in infallible {
        library.define_internal(name, Definition::by_row(signature(), Box::new(step)));
    }
}

fn values<'a>(row: &Row<'a>) -> Result<impl Iterator<Item = Datum<'a>> + use<'a>> {
    let at = row.at;
    let values = row.arguments.iter().map(move |argument| argument.get(at));
    check_size(values.clone().map(|value| value.bytes().len()).sum())?;
    Ok(values)
}

fn array(row: Row<'_>, column: &mut Column) -> Result<()> {
    if row.arguments.iter().all(|item| item.ty.element().is_none()) {
        let mut elements = Column::with_capacity(row.arguments.len());
        values(&row)?.for_each(|value| elements.push(value));
        return shape::push(Array::list(elements), column);
    }
    let message = "multidimensional arrays must have array expressions with matching dimensions";
    shape::push(
        shape::stack(values(&row)?)?.ok_or_else(|| shape::subscript_error(message))?,
        column,
    )
}

fn row(row: Row<'_>, column: &mut Column) -> Result<()> {
    let fields = values(&row)?;
    column.push_with(|out| fields.for_each(|field| packed::pack(field, out)));
    Ok(())
}

fn field(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    match row.take() {
        Datum::Null => column.push_null(),
        record => {
            _ = packed::unpack(packed::skip(record.bytes(), row.take().word() as usize), column)
        }
    }
    Ok(())
}

fn every_field_is(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (record, null) = (row.take(), row.take().word() != 0);
    let fields = tidewell_data::record_fields(record.bytes());
    let all = fields.iter().all(|field| field.is_null(0) == null);
    column.push(if record.is_null() { null } else { all }.into());
    Ok(())
}

fn assign_field(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let fields = tidewell_data::record_fields(row.take().bytes());
    let (changed, value) = (row.take().word() as usize, row.take());
    let count = if let Type::Record(record) = row.result { record.fields.len() } else { 0 };
    column.push_with(|out| {
        for at in 0..count {
            let kept = fields.get(at).map_or(Datum::Null, |field| field.get(0));
            packed::pack(if at == changed { value } else { kept }, out);
        }
    });
    Ok(())
}
