//! Casts and modifiers that apply to each element of an array, or each field of a record.

use tidewell_data::{Array, Batch, Column, Env, Result, Type, Volatility, packed, record_fields};
use tidewell_plan::{ColumnId, Expr};

use super::{Step, shape};
use crate::CastContext::{Assignment, Explicit};
use crate::composite::{field_types, modifier};
use crate::library::Library;
use crate::lift::{Definition, Row};
use crate::routine::{Pattern, Signature};
use crate::types::NO_MODIFIER;
use crate::{apply_modifier, cast};

pub(super) fn register(library: &mut Library) {
    let steps: [(_, _, Step); 3] = [
        ("cast_elements", 1, cast_elements),
        ("cast_fields", 1, cast_fields),
        ("fit_elements", 3, fit_elements),
    ];
    for (name, count, step) in steps {
        let definition =
            Definition::strict(Signature::of(vec![Pattern::Any; count], Pattern::Any), step);
        library.define_internal(name, definition.with_volatility(Volatility::Stable));
    }
}

/// Applies a modifier as an assignment does.
pub(crate) fn fit(values: Column, ty: &Type, modifier: i32, env: &Env) -> Result<Column> {
    if modifier == NO_MODIFIER {
        return Ok(values);
    }
    map(values, &apply_modifier(each(ty), modifier, Assignment), env)
}

fn cast_elements(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let each = cast(
        each(shape::element_type(&row)),
        row.result.element().unwrap_or(row.result),
        Explicit,
    )?;
    map_elements(shape::decode(row.take()), &each, row.env, column)
}

fn fit_elements(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let element = each(shape::element_type(&row));
    let (array, modifier) = (shape::decode(row.take()), row.take().word() as i32);
    let context = if row.take().word() == 0 { Assignment } else { Explicit };
    map_elements(array, &apply_modifier(element, modifier, context), row.env, column)
}

fn cast_fields(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let types = field_types(row.arguments[0].ty);
    let types = types.zip(field_types(row.result));
    column.try_push_with(|out| {
        let fields = record_fields(row.take().bytes()).into_iter().zip(types);
        for (at, (field, (from, to))) in fields.enumerate() {
            let field = map(field, &cast(each(from), to, Explicit)?, row.env)?;
            packed::pack(fit(field, to, modifier(row.result, at), row.env)?.get(0), out);
        }
        Ok(())
    })
}

fn each(ty: &Type) -> Expr {
    Expr::column(ColumnId(0), ty.clone())
}

fn map(values: Column, each: &Expr, env: &Env) -> Result<Column> {
    let diffs = vec![1; values.len()];
    each.try_evaluate(&Batch::new([values], diffs), env).map(std::sync::Arc::unwrap_or_clone)
}

fn map_elements(array: Array, each: &Expr, env: &Env, column: &mut Column) -> Result<()> {
    shape::push(Array { elements: map(array.elements, each, env)?, ..array }, column)
}
