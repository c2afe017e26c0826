//! Fills records from JSON objects. The first argument gives the record's type, and the values of
//! the fields that an object lacks. For a named type, the planner adds a last argument: the array of
//! its fields' type modifiers.

use tidewell_data::{
    Array, Column, Datum, Dimension, Env, Error, RecordType, Result, SqlState, TableBody,
    TableFunction, Type, Volatility, packed, record_fields,
};
use tidewell_plan::Expr;

use super::document::{Document, Kind};
use super::expand::expect;
use super::{Library, TYPES};
use crate::format::json::print;
use crate::format::read_str;
use crate::library::ComputedRows;
use crate::library::array::shape::{self, MAX_DIMENSIONS, too_many_dimensions};
use crate::lift::{Definition, Input, Row};
use crate::routine::{Implementation, Pattern, Routine, Rule, Signature};
use crate::types::NO_MODIFIER;
use crate::{CastContext, apply_modifier};

pub(super) fn register(library: &mut Library) {
    let names = [
        ["json_populate_record", "json_populate_recordset", "json_to_record", "json_to_recordset"],
        [
            "jsonb_populate_record",
            "jsonb_populate_recordset",
            "jsonb_to_record",
            "jsonb_to_recordset",
        ],
    ];
    for ([single, set, untyped_names @ ..], ty) in names.into_iter().zip(&TYPES) {
        // The `json` versions accept a flag that has no effect.
        let parameters = [Pattern::Element, ty.clone().into(), Type::Bool.into()];
        for count in 2..=if *ty == Type::Json { 3 } else { 2 } {
            let result = Pattern::Computed(Rule(record_type));
            let signature = Signature::of(parameters[..count].to_vec(), result);
            let definition = Definition::lax(signature.clone(), one);
            library.define(single, definition.with_volatility(Volatility::Stable));
            let body: TableBody = Box::new(move |arguments, at, env| {
                let records = many(Row { arguments, at, env, result: arguments[0].ty }, set)?;
                Ok(Box::new(ComputedRows { columns: vec![records], next: 0 }))
            });
            let function = TableFunction { id: signature.id(set), name: set, body };
            library.add(set, signature, Routine::Table(function));
        }
        // With a column definition list, the planner calls one of the above instead.
        for name in untyped_names {
            let signature = Signature::of(vec![ty.clone().into()], Type::record([]));
            library.implement(name, signature, Implementation::Inline(|_, _| Err(untyped())));
        }
    }
}

fn record_type(arguments: &[Type]) -> Result<Type> {
    match &arguments[0] {
        Type::Record(record) if record.named.is_none() && record.fields.is_empty() => {
            Err(untyped())
        }
        record @ Type::Record(_) => Ok(record.clone()),
        _ => Err(Error::new(SqlState::DATATYPE_MISMATCH, "the first argument must be a row type")),
    }
}

fn untyped() -> Error {
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, "could not determine the row type of the result")
        .with_hint("Call the function in the FROM clause using a column definition list.")
}

fn one(row: Row<'_>, column: &mut Column) -> Result<()> {
    match read(row) {
        (Some(source), Some(template)) => record(source.readable()?, &template, column),
        (_, template) => {
            column.push(template.map_or(Datum::Null, |template| template.base));
            Ok(())
        }
    }
}

fn many(row: Row<'_>, name: &str) -> Result<Column> {
    let mut records = Column::default();
    if let (Some(source), Some(template)) = read(row) {
        for object in expect(source, Kind::Array, name)?.readable()?.children() {
            record(object, &template, &mut records)?;
        }
    }
    Ok(records)
}

/// All that decides a record, but for its source.
struct Template<'a> {
    ty: &'a RecordType,
    base: Datum<'a>,
    /// One for each field, or none.
    modifiers: Column,
    env: &'a Env,
}

fn read(mut row: Row<'_>) -> (Option<Document<'_>>, Option<Template<'_>>) {
    let (base, source) = (row.take(), Option::<Document<'_>>::read(&mut row));
    let Type::Record(ty) = row.result else { return (source, None) };
    let modifiers = row.arguments.last().filter(|last| last.ty.element().is_some());
    let modifiers = shape::decode(modifiers.map_or(Datum::Null, |it| it.get(row.at))).elements;
    (source, Some(Template { ty, base, modifiers, env: row.env }))
}

fn record(source: Document<'_>, template: &Template<'_>, column: &mut Column) -> Result<()> {
    let Template { ty, base, modifiers, env } = template;
    let members = expect(source, Kind::Object, "populate_composite")?.members();
    let members: Vec<_> =
        members.map(|(key, value)| Ok((key.to_text()?, value))).collect::<Result<_>>()?;
    let defaults = record_fields(base.bytes());
    column.try_push_with(|out| {
        for (at, (name, ty)) in ty.fields.iter().enumerate() {
            let default = defaults.get(at).map_or(Datum::Null, |field| field.get(0));
            let mut field = Column::default();
            match members.iter().rfind(|(key, _)| key.as_deref() == Some(name)) {
                Some(&(_, source)) => value(source, ty, default, env, &mut field)?,
                None => field.push(default),
            }
            match modifiers.words().get(at).map(|&modifier| modifier as i32) {
                None | Some(NO_MODIFIER) => packed::pack(field.get(0), out),
                Some(modifier) => {
                    let given = Expr::literal(field.get(0).to_value(), ty.clone());
                    let fitted = apply_modifier(given, modifier, CastContext::Assignment);
                    packed::pack(fitted.evaluate_constant(env)?.datum(), out);
                }
            }
        }
        Ok(())
    })
}

/// A string is read as the text of any type, even an array or a record.
fn value(
    source: Document<'_>,
    ty: &Type,
    base: Datum<'_>,
    env: &Env,
    column: &mut Column,
) -> Result<()> {
    match (source.kind(), ty) {
        (Kind::Null, _) => {
            column.push_null();
            Ok(())
        }
        (Kind::String, Type::Json) => {
            let text = source.to_text()?.unwrap_or_default();
            column.push_with(|out| print::string(text.as_bytes(), out));
            Ok(())
        }
        (_, Type::Json | Type::Jsonb) => read_str(&source.to_json(), ty, env, column),
        (kind, Type::Record(ty)) if kind != Kind::String => {
            record(source, &Template { ty, base, modifiers: Column::default(), env }, column)
        }
        (kind, Type::Array(element)) if kind != Kind::String => {
            let mut array = Array { dimensions: dimensions(source)?, ..Array::default() };
            elements(source, &array.dimensions, element, env, &mut array.elements)?;
            shape::push(array, column)
        }
        _ => read_str(&source.to_text()?.unwrap_or_default(), ty, env, column),
    }
}

/// The first element at each depth decides the shape.
fn dimensions(source: Document<'_>) -> Result<Vec<Dimension>> {
    let nested = std::iter::successors(Some(source), |outer| outer.element(0));
    let arrays = nested.take_while(|node| node.kind() == Kind::Array).take(MAX_DIMENSIONS + 1);
    let dimensions: Vec<_> =
        arrays.map(|of| Dimension { length: of.count() as i64, lower: 1 }).collect();
    match dimensions.len() {
        count if count > MAX_DIMENSIONS => Err(too_many_dimensions(count)),
        0 => Err(malformed("expected JSON array")),
        _ => Ok(dimensions),
    }
}

fn elements(
    source: Document<'_>,
    dimensions: &[Dimension],
    ty: &Type,
    env: &Env,
    column: &mut Column,
) -> Result<()> {
    let Some((outer, inner)) = dimensions.split_first() else {
        return value(source, ty, Datum::Null, env, column);
    };
    if source.kind() != Kind::Array {
        return Err(malformed("expected JSON array"));
    } else if source.count() as i64 != outer.length {
        return Err(malformed("malformed JSON array").with_detail(
            "Multidimensional arrays must have sub-arrays with matching dimensions.",
        ));
    }
    source.children().try_for_each(|child| elements(child, inner, ty, env, column))
}

fn malformed(message: &str) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
}
