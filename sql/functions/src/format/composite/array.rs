//! Arrays: `{{1,2},{3,NULL}}`, after `[0:1][1:2]=` if a dimension does not start at 1.

use tidewell_data::{Array, Column, Dimension, Env, Error, Result, SqlState, Type};

use super::{
    Message, SPACES, invalid_binary, needs_quotes, quote, read_item, send_integer, send_item,
};
use crate::format;
use crate::library::array::shape::{self, MAX_DIMENSIONS, too_many_dimensions};
use crate::types::info;

pub(super) fn read_text(text: &str, element: &Type, env: &Env, column: &mut Column) -> Result<()> {
    let mut parser = Parser { text, rest: text.as_bytes(), items: Column::default() };
    let declared = parser.bounds()?;
    let lengths = parser.braces(1)?;
    if parser.peek().is_some() {
        return Err(parser.malformed("Junk after closing right brace."));
    }
    let dimensions = if declared.is_empty() {
        lengths.into_iter().map(|length| Dimension { length, lower: 1 }).collect()
    } else if declared.iter().map(|of| of.length).eq(lengths) {
        declared
    } else {
        return Err(parser.malformed("Specified array dimensions do not match array contents."));
    };
    let mut elements = Column::with_capacity(parser.items.len());
    for item in parser.items.iter() {
        read_item((!item.is_null()).then(|| item.bytes()), element, env, &mut elements)?;
    }
    shape::push(Array { dimensions, elements }, column)
}

pub(super) fn write_text(bytes: &[u8], element: &Type, env: &Env, out: &mut Vec<u8>) {
    let Array { dimensions, elements } = Array::decode(bytes);
    if dimensions.iter().any(|of| of.lower != 1) {
        out.extend(shape::describe(&dimensions).bytes().chain([b'=']));
    }
    let depth = dimensions.len().max(1);
    out.resize(out.len() + depth, b'{');
    for (at, datum) in elements.iter().enumerate() {
        if at > 0 {
            let sizes = dimensions.iter().rev().scan(1, |size, of| {
                *size *= of.length as usize;
                Some(*size)
            });
            let ended = sizes.take_while(|size| at % size == 0).count();
            out.resize(out.len() + ended, b'}');
            out.push(b',');
            out.resize(out.len() + ended, b'{');
        }
        if datum.is_null() {
            out.extend(b"NULL");
            continue;
        }
        let start = out.len();
        format::write_text(datum, element, env, out);
        if needs_quotes(&out[start..], b"{}") || out[start..].eq_ignore_ascii_case(b"NULL") {
            quote(out, start, |_| b'\\');
        }
    }
    out.resize(out.len() + depth, b'}');
}

pub(super) fn read_binary(
    mut message: Message<'_>,
    element: &Type,
    env: &Env,
    column: &mut Column,
) -> Result<()> {
    let count = usize::try_from(message.integer()?)
        .map_err(|_| invalid_binary("invalid number of dimensions"))?;
    if count > MAX_DIMENSIONS {
        return Err(too_many_dimensions(count));
    }
    if !matches!(message.integer()?, 0 | 1) {
        return Err(invalid_binary("invalid array flags"));
    }
    message.expect_type(element)?;
    let mut array = Array::default();
    for _ in 0..count {
        array.dimensions.push(Dimension { length: message.integer()?, lower: message.integer()? });
    }
    let count = shape::checked_count(&array.dimensions)?;
    array.elements = Column::with_capacity(count.min(message.0.len()));
    for _ in 0..count {
        message.item(element, env, &mut array.elements)?;
        array.elements.reserve_bytes(message.0.len());
    }
    message.end()?;
    shape::push(array, column)
}

pub(super) fn write_binary(bytes: &[u8], element: &Type, env: &Env, out: &mut Vec<u8>) {
    let Array { dimensions, elements } = Array::decode(bytes);
    let has_nulls = elements.iter().any(|datum| datum.is_null());
    let header = [dimensions.len() as i64, has_nulls.into(), info(element).oid.into()];
    let bounds = dimensions.iter().flat_map(|of| [of.length, of.lower]);
    header.into_iter().chain(bounds).for_each(|integer| send_integer(integer, out));
    elements.iter().for_each(|datum| send_item(datum, element, env, out));
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a [u8],
    /// The text of each element so far.
    items: Column,
}

impl Parser<'_> {
    fn bounds(&mut self) -> Result<Vec<Dimension>> {
        let mut dimensions = Vec::new();
        while self.eat(b'[') {
            if dimensions.len() == MAX_DIMENSIONS {
                return Err(too_many_dimensions(MAX_DIMENSIONS + 1));
            }
            let first = self.bound()?;
            let (lower, upper) = if self.eat(b':') { (first, self.bound()?) } else { (1, first) };
            if !self.eat(b']') {
                return Err(self.malformed("Missing \"]\" after array dimensions."));
            }
            if upper < lower {
                return Err(shape::subscript_error("upper bound cannot be less than lower bound"));
            }
            dimensions.push(Dimension { length: upper - lower + 1, lower });
        }
        if !dimensions.is_empty() && !self.eat(b'=') {
            return Err(self.malformed("Missing \"=\" after array dimensions."));
        }
        Ok(dimensions)
    }

    fn bound(&mut self) -> Result<i64> {
        let length =
            self.rest.iter().take_while(|b| b.is_ascii_digit() || b"+-".contains(b)).count();
        let digits = self.rest.split_off(..length).and_then(|digits| str::from_utf8(digits).ok());
        let bound = digits.and_then(|digits| digits.parse::<i32>().ok());
        bound.map(i64::from).ok_or_else(|| self.malformed("An array bound must be an integer."))
    }

    /// Reads a list in braces, and returns the lengths of its dimensions.
    fn braces(&mut self, depth: usize) -> Result<Vec<i64>> {
        if !self.eat(b'{') {
            return Err(
                self.malformed("Array value must start with \"{\" or dimension information.")
            );
        }
        if depth > MAX_DIMENSIONS {
            return Err(too_many_dimensions(depth));
        }
        if depth == 1 && self.eat(b'}') {
            return Ok(vec![0]);
        }
        let first = self.member(depth)?;
        let mut length = 1;
        while self.eat(b',') {
            if self.member(depth)? != first {
                return Err(self.malformed("Sub-arrays must have matching dimensions."));
            }
            length += 1;
        }
        if !self.eat(b'}') {
            return Err(self.unexpected());
        }
        Ok([vec![length], first].concat())
    }

    fn member(&mut self, depth: usize) -> Result<Vec<i64>> {
        if self.peek() == Some(b'{') {
            return self.braces(depth + 1);
        }
        let quoted = self.eat(b'"');
        let ends: &[u8] = if quoted { b"\"" } else { b"\",{}" };
        let (mut item, mut kept, mut escaped) = (Vec::new(), 0, false);
        while let [byte, rest @ ..] = self.rest
            && !ends.contains(byte)
        {
            self.rest = rest;
            let escape = *byte == b'\\';
            item.extend(if escape { self.rest.split_off_first() } else { Some(byte) });
            escaped |= escape;
            if quoted || escape || !SPACES.contains(byte) {
                kept = item.len();
            }
        }
        item.truncate(kept);
        if if quoted { !self.eat(b'"') } else { item.is_empty() } {
            return Err(self.unexpected());
        }
        if !quoted && !escaped && item.eq_ignore_ascii_case(b"NULL") {
            self.items.push_null();
        } else {
            self.items.push_with(|out| out.extend(item));
        }
        Ok(Vec::new())
    }

    /// The next byte that is no space.
    fn peek(&mut self) -> Option<u8> {
        self.rest = &self.rest[self.rest.iter().take_while(|byte| SPACES.contains(byte)).count()..];
        self.rest.first().copied()
    }

    fn eat(&mut self, wanted: u8) -> bool {
        self.peek() == Some(wanted) && self.rest.split_off_first().is_some()
    }

    fn unexpected(&self) -> Error {
        match self.rest.first() {
            None => self.malformed("Unexpected end of input."),
            Some(&byte @ (b'{' | b'}' | b',')) => {
                self.malformed(&format!("Unexpected \"{}\" character.", char::from(byte)))
            }
            Some(_) => self.malformed("Unexpected array element."),
        }
    }

    fn malformed(&self, detail: &str) -> Error {
        let message = format!("malformed array literal: \"{}\"", self.text);
        Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message).with_detail(detail)
    }
}
