//! Makes a document from another: `||`, `-`, `strip_nulls` and `jsonb_pretty`.

use tidewell_data::jsonb::{self, Jsonb, Shape};
use tidewell_data::{Array, Column, Datum, Result, Type};

use super::document::{Built, Document, Texts};
use super::{Library, check_flat};
use crate::errors::invalid_parameter;
use crate::format::json::lex::{Lexer, Token, unescape};
use crate::format::json::print;
use crate::lift::{Definition, Input, Output, Row};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    library.aliased(&["||", "jsonb_concat"], concatenate);
    library.aliased(&["-", "jsonb_delete"], without_element);
    library.scalar("-", |of: Jsonb<'_>, key: &str| without(of, &|name| name == key.as_bytes()));
    library.aliased(&["-", "...jsonb_delete"], without_keys);
    let signature = Signature::new(&[Type::Jsonb, Type::Text], Type::Jsonb);
    let mut delete = Definition::strict(signature.repeating(), without_arguments);
    delete.strict = vec![0];
    library.define("jsonb_delete", delete);

    library.scalar("jsonb_strip_nulls", |of: Jsonb<'_>| Built::by(|out| strip_nulls(of, out)));
    let signature = Signature::new(&[Type::Json], Type::Json);
    let strip = Definition::strict(signature, |mut row, column| {
        let text = Document::read(&mut row).readable()?.to_json();
        column.try_push_with(|out| strip_nulls_in_text(&text, out))
    });
    library.define("json_strip_nulls", strip);
    library.scalar("jsonb_pretty", pretty);
}

impl Built {
    pub(super) fn by(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Self> {
        let mut out = Vec::new();
        write(&mut out).map(|()| Self(out))
    }

    pub(super) fn copy(value: Jsonb<'_>) -> Self {
        let mut out = Vec::new();
        value.encode(&mut out);
        Self(out)
    }

    pub(super) fn collect(
        shape: Shape,
        children: &mut dyn Iterator<Item = Jsonb<'_>>,
    ) -> Result<Self> {
        Self::by(|out| {
            jsonb::build(shape, out, |out| {
                children.for_each(|child| child.encode(out));
                Ok(())
            })
        })
    }
}

/// Two objects merge. Otherwise, whatever is not an array becomes an element.
fn concatenate<'a>(left: Jsonb<'a>, right: Jsonb<'a>) -> Result<Built> {
    if let (Jsonb::Object(left), Jsonb::Object(right)) = (left, right) {
        return Built::collect(Shape::Object, &mut left.elements().chain(right.elements()));
    }
    let spread = |value: Jsonb<'a>| match value {
        Jsonb::Array(array) => array.elements().collect(),
        _ => vec![value],
    };
    Built::collect(Shape::Array, &mut spread(left).into_iter().chain(spread(right)))
}

/// Drops the members with these keys, or the elements that are these strings.
fn without(of: Jsonb<'_>, drops: &dyn Fn(&[u8]) -> bool) -> Result<Built> {
    match of {
        Jsonb::Object(object) => {
            let kept = object.members().filter(|(key, _)| !drops(key));
            let mut children = kept.flat_map(|(key, value)| [Jsonb::String(key), value]);
            Built::collect(Shape::Object, &mut children)
        }
        Jsonb::Array(array) => {
            let keeps = |one: &Jsonb<'_>| !matches!(one, Jsonb::String(text) if drops(text));
            Built::collect(Shape::Array, &mut array.elements().filter(keeps))
        }
        _ => Err(invalid_parameter("cannot delete from scalar")),
    }
}

fn without_keys(of: Jsonb<'_>, keys: Texts) -> Result<Built> {
    check_flat(&keys.0)?;
    let mut keys: Vec<_> = keys.present().collect();
    keys.sort_unstable();
    without(of, &|name| keys.binary_search(&name).is_ok())
}

fn without_arguments(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (of, mut keys) = (Jsonb::read(&mut row), Column::default());
    row.arguments.iter().for_each(|key| keys.push(key.get(row.at)));
    // One key is an ordinary argument, for which the function is strict.
    if keys.iter().eq([Datum::Null]) {
        return None::<Built>.push(column);
    }
    without_keys(of, Texts(Array::list(keys))).push(column)
}

fn without_element(of: Jsonb<'_>, index: i32) -> Result<Built> {
    let array = match of {
        Jsonb::Array(array) => array,
        Jsonb::Object(_) => {
            return Err(invalid_parameter("cannot delete from object using integer index"));
        }
        _ => return Err(invalid_parameter("cannot delete from scalar")),
    };
    let dropped = if index < 0 { array.count() } else { 0 }.checked_add_signed(index as isize);
    let kept = array.elements().enumerate().filter(|(at, _)| Some(*at) != dropped);
    Built::collect(Shape::Array, &mut kept.map(|(_, element)| element))
}

fn strip_nulls(of: Jsonb<'_>, out: &mut Vec<u8>) -> Result<()> {
    match of {
        Jsonb::Array(array) => jsonb::build(Shape::Array, out, |out| {
            array.elements().try_for_each(|element| strip_nulls(element, out))
        }),
        Jsonb::Object(object) => jsonb::build(Shape::Object, out, |out| {
            let mut kept = object.members().filter(|(_, value)| !matches!(value, Jsonb::Null));
            kept.try_for_each(|(key, value)| {
                Jsonb::String(key).encode(out);
                strip_nulls(value, out)
            })
        }),
        _ => {
            of.encode(out);
            Ok(())
        }
    }
}

/// Drops all the space between tokens too.
fn strip_nulls_in_text(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let (mut lexer, mut previous, mut key_start) = (Lexer::new(text), Token::End, 0);
    loop {
        let token = lexer.token()?;
        match token {
            Token::End => return Ok(()),
            Token::Null if previous == Token::Colon => {
                out.truncate(key_start);
                out.pop_if(|byte| *byte == b',');
            }
            Token::Comma if out.last() == Some(&b'{') => {}
            Token::String(escaped) => {
                key_start = out.len();
                print::string(unescape(escaped)?.as_bytes(), out);
            }
            _ => out.extend_from_slice(lexer.spelling().as_bytes()),
        }
        previous = token;
    }
}

fn pretty(of: Jsonb<'_>) -> Result<String> {
    let mut out = Vec::new();
    print::pretty(of, 0, &mut out)?;
    Ok(String::from_utf8(out).unwrap_or_default())
}
