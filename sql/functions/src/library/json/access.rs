//! Reads parts of a document: `->`, `->>`, `#>`, `#>>`, its type and its length.

use tidewell_data::jsonb::Jsonb;
use tidewell_data::{Column, Datum, Result, Type};

use super::document::{Document, Kind, Texts, Unquoted, as_index};
use super::{Library, TYPES, for_type};
use crate::errors::invalid_parameter;
use crate::lift::{Definition, Input, Lift, Output, Row};
use crate::routine::{Pattern, Signature};

pub(super) fn register(library: &mut Library) {
    // A function's names for `json` and `jsonb`, and its operator.
    type Entry = ([&'static str; 2], Option<&'static str>, fn() -> Definition);
    let entries: [Entry; 9] = [
        (["json_object_field", "jsonb_object_field"], Some("->"), || field.lift()),
        (["json_object_field_text", "jsonb_object_field_text"], Some("->>"), || field_text.lift()),
        (["json_array_element", "jsonb_array_element"], Some("->"), || element.lift()),
        (["json_array_element_text", "jsonb_array_element_text"], Some("->>"), || {
            element_text.lift()
        }),
        (["...json_extract_path", "...jsonb_extract_path"], Some("#>"), || path.lift()),
        (["...json_extract_path_text", "...jsonb_extract_path_text"], Some("#>>"), || {
            path_text.lift()
        }),
        (["json_extract_path", "jsonb_extract_path"], None, || {
            steps(Type::Jsonb, |row, column| follow_arguments(row)?.push(column))
        }),
        (["json_extract_path_text", "jsonb_extract_path_text"], None, || {
            steps(Type::Text, |row, column| follow_arguments(row)?.map(Unquoted).push(column))
        }),
        (["json_typeof", "jsonb_typeof"], None, || (|of: Document<'_>| of.kind().name()).lift()),
    ];
    for (names, operator, define) in entries {
        for (name, ty) in names.into_iter().zip(&TYPES) {
            for name in [name].into_iter().chain(operator) {
                let mut definition = for_type(define(), ty);
                // Only the escapes in `json` can fail.
                definition.fallible &= *ty == Type::Json;
                library.define(name, definition);
            }
        }
    }
    for (name, ty) in ["json_array_length", "jsonb_array_length"].into_iter().zip(&TYPES) {
        library.define(name, for_type(length.lift(), ty));
    }
}

fn field<'a>(of: Document<'a>, key: &str) -> Result<Option<Document<'a>>> {
    Ok(match of {
        Document::Stored(Jsonb::Object(object)) => object.get(key.as_bytes()).map(Document::Stored),
        _ => of.readable()?.fields(key.as_bytes()).last(),
    })
}

fn field_text<'a>(of: Document<'a>, key: &str) -> Result<Option<Unquoted<'a>>> {
    Ok(field(of, key)?.map(Unquoted))
}

fn element(of: Document<'_>, index: i32) -> Result<Option<Document<'_>>> {
    Ok(match of {
        // PostgreSQL reads a `jsonb` scalar as an array that holds it.
        Document::Stored(value) if value.is_scalar() => matches!(index, 0 | -1).then_some(of),
        _ => of.readable()?.element(index),
    })
}

fn element_text(of: Document<'_>, index: i32) -> Result<Option<Unquoted<'_>>> {
    Ok(element(of, index)?.map(Unquoted))
}

fn path(of: Document<'_>, steps: Texts) -> Result<Option<Document<'_>>> {
    follow(of, &steps.0.elements.iter().collect::<Vec<_>>())
}

fn path_text(of: Document<'_>, steps: Texts) -> Result<Option<Unquoted<'_>>> {
    Ok(path(of, steps)?.map(Unquoted))
}

/// A function of a document, and of a path that is given as one argument a step.
fn steps(result: Type, step: fn(Row<'_>, &mut Column) -> Result<()>) -> Definition {
    let parameters = vec![Pattern::Exact(Type::Jsonb), Pattern::Exact(Type::Text)];
    Definition::strict(Signature::of(parameters, result).repeating(), step)
}

fn follow_arguments(mut row: Row<'_>) -> Result<Option<Document<'_>>> {
    let of = Document::read(&mut row);
    follow(of, &row.arguments.iter().map(|step| step.get(row.at)).collect::<Vec<_>>())
}

/// Where a key of `json` repeats, the path may go on through any of its values.
fn follow<'a>(of: Document<'a>, steps: &[Datum<'_>]) -> Result<Option<Document<'a>>> {
    if steps.contains(&Datum::Null) {
        return Ok(None);
    }
    let (mut reached, mut next) = (vec![of.readable()?], Vec::new());
    for step in steps.iter().map(|step| step.bytes()) {
        for node in reached.drain(..) {
            match node.kind() {
                Kind::Array => next.extend(as_index(step).and_then(|index| node.element(index))),
                _ => next.extend(node.fields(step)),
            }
        }
        std::mem::swap(&mut reached, &mut next);
    }
    Ok(reached.pop())
}

fn length(of: Document<'_>) -> Result<i32> {
    match of.kind() {
        Kind::Array => Ok(of.count() as i32),
        Kind::Object => Err(invalid_parameter("cannot get array length of a non-array")),
        _ => Err(invalid_parameter("cannot get array length of a scalar")),
    }
}
