//! Makes JSON from SQL values: `to_json`, the builders, `json_object` and the aggregates.

use tidewell_data::{Array, Column, Datum, Result, Type, Volatility};

use super::document::Texts;
use super::encode::{COMPACT, Encoder};
use super::{Library, TYPES, null_not_allowed, wrong_subscripts};
use crate::aggregate::Group;
use crate::errors::invalid_parameter;
use crate::library::array::shape::subscript_error;
use crate::lift::{Definition, Input, Row};
use crate::routine::{Pattern, Signature};

type Typed<'a> = (Datum<'a>, &'a Type);

/// Writes a container of some values.
type Build = fn(&[Typed<'_>], &Row<'_>, &mut Column) -> Result<()>;

pub(super) fn register(library: &mut Library) {
    let stable = |definition: Definition| definition.with_volatility(Volatility::Stable);
    for (name, pattern) in [("array_to_json", Pattern::Array), ("row_to_json", Pattern::Record)] {
        for parameters in [vec![pattern.clone()], vec![pattern, Type::Bool.into()]] {
            let signature = Signature::of(parameters, Type::Json);
            library.define(name, stable(Definition::strict(signature, convert)));
        }
    }
    for (at, ty) in TYPES.iter().enumerate() {
        let from = |parameters: &[Pattern]| Signature::of(parameters.to_vec(), ty.clone());
        let definition = Definition::strict(from(&[Pattern::Element]), convert);
        library.define(["to_json", "to_jsonb"][at], stable(definition));
        let builders: [(_, _, Build); 2] = [
            (
                ["json_build_array", "jsonb_build_array"][at],
                ["...json_build_array", "...jsonb_build_array"][at],
                build_array,
            ),
            (
                ["json_build_object", "jsonb_build_object"][at],
                ["...json_build_object", "...jsonb_build_object"][at],
                build_object,
            ),
        ];
        for (name, variadic, build) in builders {
            for signature in [from(&[]), from(&[Pattern::Any]).repeating()] {
                library.define(name, stable(of_arguments(signature, build)));
            }
            library.define(variadic, stable(of_elements(from(&[Pattern::Array]), build)));
        }
        let texts = [Type::Text.array().into(), Type::Text.array().into()];
        let name = ["json_object", "jsonb_object"][at];
        library.define(name, Definition::strict(from(&texts[..1]), object_of_pairs));
        library.define(name, Definition::strict(from(&texts), object_of_lists));
        library.collecting(["json_agg", "jsonb_agg"][at], from(&[Pattern::Element]), gather_array);
        let pair = from(&[Pattern::Any, Pattern::Any]);
        library.collecting(["json_object_agg", "jsonb_object_agg"][at], pair, gather_object);
    }
}

/// A second argument asks for a line for each element or field.
fn convert(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (ty, value) = (row.arguments[0].ty, row.take());
    let mut encoder = Encoder::new(row.env);
    encoder.value(value, ty, if bool::read(&mut row) { ",\n " } else { COMPACT })?;
    encoder.finish(row.result, column)
}

fn of_arguments(signature: Signature, build: Build) -> Definition {
    let step = move |row: Row<'_>, column: &mut Column| {
        let values: Vec<_> = row.arguments.iter().map(|it| (it.get(row.at), it.ty)).collect();
        build(&values, &row, column)
    };
    let mut definition = Definition::by_row(signature, Box::new(step));
    definition.fallible = true;
    definition
}

/// The same function, called with a `VARIADIC` array.
fn of_elements(signature: Signature, build: Build) -> Definition {
    let step = move |mut row: Row<'_>, column: &mut Column| {
        let ty = row.arguments[0].ty.element().unwrap_or(&Type::Text);
        let elements = Array::decode(row.take().bytes()).elements;
        build(&elements.iter().map(|element| (element, ty)).collect::<Vec<_>>(), &row, column)
    };
    let mut definition = Definition::by_row(signature, Box::new(step));
    (definition.fallible, definition.strict) = (true, vec![0]);
    definition
}

fn build_array(values: &[Typed<'_>], row: &Row<'_>, column: &mut Column) -> Result<()> {
    array(&mut values.iter().copied(), ", ", row, column)
}

fn build_object(values: &[Typed<'_>], row: &Row<'_>, column: &mut Column) -> Result<()> {
    let (members, []) = values.as_chunks::<2>() else {
        return Err(invalid_parameter("argument list must have even number of elements")
            .with_hint("The arguments must consist of alternating keys and values."));
    };
    if let Some(at) = members.iter().position(|[(key, _), _]| key.is_null()) {
        return Err(invalid_parameter(format!("argument {}: key must not be null", 2 * at + 1)));
    }
    object(&mut members.iter().copied(), "", row, column)
}

fn object_of_pairs(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let Texts(Array { dimensions, elements }) = Texts::read(&mut row);
    match dimensions[..] {
        [only] if only.length % 2 == 1 => {
            Err(subscript_error("array must have even number of elements"))
        }
        [_, inner] if inner.length != 2 => Err(subscript_error("array must have two columns")),
        [_, _, _, ..] => Err(wrong_subscripts()),
        _ => {
            let from = |first| elements.iter().skip(first).step_by(2);
            object_of_texts(from(0).zip(from(1)).collect(), &row, column)
        }
    }
}

fn object_of_lists(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (Texts(keys), Texts(values)) = (Texts::read(&mut row), Texts::read(&mut row));
    if keys.dimensions.len() > 1 || keys.dimensions.len() != values.dimensions.len() {
        return Err(wrong_subscripts());
    } else if keys.elements.len() != values.elements.len() {
        return Err(subscript_error("mismatched array dimensions"));
    }
    object_of_texts(keys.elements.iter().zip(values.elements.iter()).collect(), &row, column)
}

fn object_of_texts(
    members: Vec<(Datum<'_>, Datum<'_>)>,
    row: &Row<'_>,
    column: &mut Column,
) -> Result<()> {
    if members.iter().any(|(key, _)| key.is_null()) {
        return Err(null_not_allowed("null value not allowed for object key"));
    }
    let text = &Type::Text;
    object(&mut members.iter().map(|&(key, value)| [(key, text), (value, text)]), "", row, column)
}

fn gather_array(group: Group<'_>, column: &mut Column) -> Result<()> {
    let ty = group.types[0];
    let separator = if matches!(ty, Type::Array(_) | Type::Record(_)) { ", \n " } else { ", " };
    array(&mut group.columns[0].iter().map(|value| (value, ty)), separator, &group.row, column)
}

fn gather_object(group: Group<'_>, column: &mut Column) -> Result<()> {
    let Group { columns, types, row } = group;
    if columns[0].iter().any(Datum::is_null) {
        return Err(invalid_parameter("field name must not be null"));
    }
    let member = |at| [0, 1].map(|side| (columns[side].get(at), types[side]));
    object(&mut (0..columns[0].len()).map(member), " ", &row, column)
}

/// `separator` goes before each later element but NULL, which never starts a line.
fn array(
    values: &mut dyn Iterator<Item = Typed<'_>>,
    separator: &str,
    row: &Row<'_>,
    column: &mut Column,
) -> Result<()> {
    let mut encoder = Encoder::new(row.env);
    encoder.punctuate("[");
    for (at, (value, ty)) in values.enumerate() {
        if at > 0 {
            encoder.punctuate(if value.is_null() { ", " } else { separator });
        }
        encoder.value(value, ty, COMPACT)?;
    }
    encoder.punctuate("]");
    encoder.finish(row.result, column)
}

/// `padding` goes inside each brace.
fn object(
    members: &mut dyn Iterator<Item = [Typed<'_>; 2]>,
    padding: &str,
    row: &Row<'_>,
    column: &mut Column,
) -> Result<()> {
    let mut encoder = Encoder::new(row.env);
    encoder.punctuate("{");
    for (at, [(key, key_type), (value, value_type)]) in members.enumerate() {
        encoder.punctuate(if at == 0 { padding } else { ", " });
        encoder.key(key, key_type)?;
        encoder.punctuate(" : ");
        encoder.value(value, value_type, COMPACT)?;
    }
    encoder.punctuate(padding);
    encoder.punctuate("}");
    encoder.finish(row.result, column)
}
