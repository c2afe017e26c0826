//! Functions that build text from values of any type, or quote it.

use tidewell_data::{Column, Datum, Error, Result, SqlState, Type, Volatility};
use tidewell_plan::Expr;

use super::text_of;
use crate::errors::{check_size, invalid_parameter, out_of_range};
use crate::format::{integer, write_text};
use crate::library::Library;
use crate::library::spread::spread;
use crate::lift::{Definition, Output, Row};
use crate::routine::{Implementation, Pattern, Signature};
use crate::{CastContext, cast, resolve_function};

pub(super) fn register(library: &mut Library) {
    let (any, text) = (Pattern::Any, Pattern::Exact(Type::Text));
    let takes = |parameters: &[&Pattern]| {
        Signature::of(parameters.iter().copied().cloned().collect(), Type::Text)
    };
    let variadic: [(_, _, &[usize], Body); 7] = [
        ("concat", takes(&[&any]).repeating(), &[], concat),
        ("concat_ws", takes(&[&text, &any]).repeating(), &[0], concat_ws),
        ("format", takes(&[&text]), &[0], format),
        ("format", takes(&[&text, &any]).repeating(), &[0], format),
        ("...concat", takes(&[&any]), &[0], |row| spread(row, concat)),
        ("...concat_ws", takes(&[&text, &any]), &[0, 1], |row| spread(row, concat_ws)),
        ("...format", takes(&[&text, &any]), &[0], |row| spread(row, format)),
    ];
    for (name, signature, strict, body) in variadic {
        let step = move |row: Row<'_>, column: &mut Column| body(&row).push(column);
        let mut definition = Definition::by_row(signature, Box::new(step));
        definition.strict = strict.into();
        definition.fallible = true;
        definition.volatility = Volatility::Stable;
        library.define(name, definition);
    }
    library.scalar("quote_ident", quote_ident);
    library.scalar("quote_literal", quote_literal);
    library.scalar("quote_nullable", quote_nullable);
    let literal = Implementation::Inline(|values, _| on_text("quote_literal", values));
    library.implement("quote_literal", takes(&[&any]), literal);
    let nullable = Implementation::Inline(|values, _| on_text("quote_nullable", values));
    library.implement("quote_nullable", takes(&[&any]), nullable);
    library.scalar("unistr", unistr);
}

type Body = fn(&Row<'_>) -> Result<String>;

fn on_text(name: &str, mut values: Vec<Expr>) -> Result<Expr> {
    let text = cast(values.remove(0), &Type::Text, CastContext::Explicit)?;
    resolve_function(name, &[Type::Text])?.call(vec![text])
}

/// The text of an argument, unless it is NULL.
fn spell(row: &Row<'_>, at: usize) -> Result<Option<String>> {
    let missing = || invalid_parameter("too few arguments for format()");
    let argument = row.arguments.get(at).ok_or_else(missing)?;
    let mut text = Vec::new();
    match argument.get(row.at) {
        Datum::Null => return Ok(None),
        datum => write_text(datum, argument.ty, row.env, &mut text),
    }
    Ok(String::from_utf8(text).ok())
}

fn add(text: &mut String, part: &str) -> Result<()> {
    check_size(text.len() + part.len()).map(|()| text.push_str(part))
}

fn concat(row: &Row<'_>) -> Result<String> {
    join(row, "", 0)
}

fn concat_ws(row: &Row<'_>) -> Result<String> {
    join(row, text_of(row.arguments[0].get(row.at)), 1)
}

fn join(row: &Row<'_>, separator: &str, first: usize) -> Result<String> {
    let (mut joined, mut between) = (String::new(), "");
    for at in first..row.arguments.len() {
        if let Some(part) = spell(row, at)? {
            add(&mut joined, std::mem::replace(&mut between, separator))?;
            add(&mut joined, &part)?;
        }
    }
    Ok(joined)
}

fn format(row: &Row<'_>) -> Result<String> {
    let mut template = Template { rest: text_of(row.arguments[0].get(row.at)), last: 0 };
    let mut result = String::new();
    while let Some((plain, rest)) = template.rest.split_once('%') {
        add(&mut result, plain)?;
        template.rest = rest;
        let part = if template.eat('%') { "%".into() } else { template.conversion(row)? };
        add(&mut result, &part)?;
    }
    add(&mut result, template.rest).map(|()| result)
}

struct Template<'a> {
    rest: &'a str,
    /// The argument that was used last.
    last: usize,
}

impl Template<'_> {
    /// Reads `[position$][-][width | *[position$]]type`.
    fn conversion(&mut self, row: &Row<'_>) -> Result<String> {
        let position = self.position()?;
        let mut pads_right = false;
        while self.eat('-') {
            pads_right = true;
        }
        let width = if self.eat('*') {
            let position = self.position()?;
            let width = self.argument(row, position)?;
            width.map_or(Ok(0), |width| integer::parse(&width, &Type::Int4))?
        } else {
            self.number()?.unwrap_or(0).into()
        };
        if width == i32::MIN.into() {
            return Err(out_of_range("number is out of range"));
        }
        let hint = "For a single \"%\" use \"%%\".";
        let text = match self.rest.chars().next() {
            Some('s') => self.argument(row, position)?.unwrap_or_default(),
            Some('L') => quote_nullable(self.argument(row, position)?.as_deref())?,
            Some('I') => quote_ident(&self.argument(row, position)?.ok_or_else(|| {
                let message = "null values cannot be formatted as an SQL identifier";
                Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message)
            })?)?,
            Some(other) => {
                let message = format!("unrecognized format() type specifier \"{other}\"");
                return Err(invalid_parameter(message).with_hint(hint));
            }
            None => {
                return Err(
                    invalid_parameter("unterminated format() type specifier").with_hint(hint)
                );
            }
        };
        self.rest = &self.rest[1..];
        let missing = (width.unsigned_abs() as usize).saturating_sub(text.chars().count());
        check_size(missing)?;
        let padding = " ".repeat(missing);
        Ok(if pads_right || width < 0 { text + &padding } else { padding + &text })
    }

    fn argument(&mut self, row: &Row<'_>, position: Option<usize>) -> Result<Option<String>> {
        self.last = position.unwrap_or(self.last + 1);
        spell(row, self.last)
    }

    fn position(&mut self) -> Result<Option<usize>> {
        let start = self.rest;
        match self.number()?.filter(|_| self.eat('$')) {
            Some(0) => Err(invalid_parameter(
                "format specifies argument 0, but arguments are numbered from 1",
            )),
            Some(position) => Ok(Some(position as usize)),
            None => {
                self.rest = start;
                Ok(None)
            }
        }
    }

    fn number(&mut self) -> Result<Option<i32>> {
        let (digits, rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        let number = (!digits.is_empty()).then(|| digits.parse());
        number.transpose().map_err(|_| out_of_range("number is out of range"))
    }

    fn eat(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }
}

fn quote_ident(name: &str) -> Result<String> {
    check_size(name.len() + name.matches('"').count())?;
    Ok(tidewell_syntax::quote_identifier(name).into())
}

fn quote_literal(text: &str) -> Result<String> {
    check_size(text.len() + text.matches(['\'', '\\']).count())?;
    let prefix = if text.contains('\\') { "E" } else { "" };
    Ok(format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', r"\\")))
}

fn quote_nullable(text: Option<&str>) -> Result<String> {
    text.map_or(Ok("NULL".into()), quote_literal)
}

fn unistr(mut text: &str) -> Result<String> {
    let syntax = |message| Error::new(SqlState::SYNTAX_ERROR, message);
    // UTF-16, so that two escapes may spell the halves of one character.
    let mut units = Vec::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        units.extend(plain.encode_utf16());
        let digits = match escape.as_bytes() {
            [b'\\', ..] => {
                units.push(b'\\'.into());
                text = &escape[1..];
                continue;
            }
            [b'u', ..] => 1..5,
            [b'+', ..] => 1..7,
            [b'U', ..] => 1..9,
            _ => 0..4,
        };
        let code = (escape.get(digits.clone()).filter(|digits| !digits.starts_with('+')))
            .and_then(|digits| u32::from_str_radix(digits, 16).ok())
            .ok_or_else(|| syntax("invalid Unicode escape"))?;
        match char::from_u32(code) {
            Some(character) if code > 0 => units.extend(&*character.encode_utf16(&mut [0; 2])),
            None if code <= 0xFFFF => units.push(code as u16),
            _ => return Err(invalid_parameter(format!("invalid Unicode code point: {code:04X}"))),
        }
        text = &escape[digits.end..];
    }
    let escaped =
        String::from_utf16(&units).map_err(|_| syntax("invalid Unicode surrogate pair"))?;
    Ok(escaped + text)
}
