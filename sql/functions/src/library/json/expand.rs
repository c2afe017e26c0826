//! The functions that give a row for each key, member or element.

use tidewell_data::{Column, Result, Type};

use super::document::{Document, Kind, Unquoted};
use super::{Library, TYPES};
use crate::errors::invalid_parameter;
use crate::lift::{Input, Output};
use crate::routine::{Pattern, Signature};

/// Each has its names for `json` and `jsonb`.
const FUNCTIONS: [([&str; 2], Kind, Values); 5] = [
    (["json_object_keys", "jsonb_object_keys"], Kind::Object, Values::Omitted),
    (["json_each", "jsonb_each"], Kind::Object, Values::Documents),
    (["json_each_text", "jsonb_each_text"], Kind::Object, Values::Texts),
    (["json_array_elements", "jsonb_array_elements"], Kind::Array, Values::Documents),
    (["json_array_elements_text", "jsonb_array_elements_text"], Kind::Array, Values::Texts),
];

#[derive(Clone, Copy, PartialEq)]
enum Values {
    Omitted,
    Documents,
    Texts,
}

pub(super) fn register(library: &mut Library) {
    for (names, kind, values) in FUNCTIONS {
        for (name, ty) in names.into_iter().zip(&TYPES) {
            let value = ("value", if values == Values::Texts { Type::Text } else { ty.clone() });
            let result = match (kind, values) {
                (_, Values::Omitted) => Type::Text.into(),
                (Kind::Object, _) => Pattern::Columns(vec![("key", Type::Text), value]),
                _ => Pattern::Columns(vec![value]),
            };
            library.table(name, Signature::of(vec![ty.clone().into()], result), move |mut row| {
                expand(expect(Document::read(&mut row), kind, name)?, values)
            });
        }
    }
}

pub(super) fn expect<'a>(of: Document<'a>, kind: Kind, function: &str) -> Result<Document<'a>> {
    if of.kind() == kind {
        return Ok(of);
    }
    Err(invalid_parameter(format!("cannot call {function} on {}", of.kind().phrase())))
}

fn expand(of: Document<'_>, values: Values) -> Result<Vec<Column>> {
    let keyed = of.kind() == Kind::Object;
    if keyed || values == Values::Texts {
        of.readable()?;
    }
    let (mut keys, mut column) = (Column::default(), Column::default());
    for (at, child) in of.children().enumerate() {
        match values {
            _ if keyed && at % 2 == 0 => Unquoted(child).push(&mut keys)?,
            Values::Omitted => {}
            Values::Documents => child.push(&mut column)?,
            Values::Texts => Unquoted(child).push(&mut column)?,
        }
    }
    Ok(keyed
        .then_some(keys)
        .into_iter()
        .chain((values != Values::Omitted).then_some(column))
        .collect())
}
