//! One view of `json` and `jsonb` values, so that the two families share their functions.

use std::borrow::Cow;
use std::iter;

use tidewell_data::jsonb::Jsonb;
use tidewell_data::{Array, Column, Datum, Result, Type};

use crate::format::json::lex::{Lexer, Token, unescape};
use crate::format::json::print;
use crate::lift::{Definition, Input, Output, Row};

/// It is lifted as `jsonb`, and reads whichever type it is given.
#[derive(Clone, Copy)]
pub(super) enum Document<'a> {
    /// Valid JSON, with no space around it.
    Text(&'a str),
    Stored(Jsonb<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    String,
    Number,
    Boolean,
    Array,
    Object,
}

/// A `jsonb` value that a function has made.
pub(super) struct Built(pub(super) Vec<u8>);

/// A `text[]`: a path, or some keys.
pub(super) struct Texts(pub(super) Array);

impl<'a> Document<'a> {
    pub(super) fn new(datum: Datum<'a>, ty: &Type) -> Self {
        match ty {
            Type::Json => Self::Text(as_str(datum.bytes().trim_ascii())),
            _ => Self::Stored(Jsonb::decode(datum.bytes())),
        }
    }

    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Text(text) => match text.bytes().next() {
                Some(b'"') => Kind::String,
                Some(b'-' | b'0'..=b'9') => Kind::Number,
                Some(b't' | b'f') => Kind::Boolean,
                Some(b'[') => Kind::Array,
                Some(b'{') => Kind::Object,
                _ => Kind::Null,
            },
            Self::Stored(Jsonb::Null) => Kind::Null,
            Self::Stored(Jsonb::String(_)) => Kind::String,
            Self::Stored(Jsonb::Number(_)) => Kind::Number,
            Self::Stored(Jsonb::Bool(_)) => Kind::Boolean,
            Self::Stored(Jsonb::Array(_)) => Kind::Array,
            Self::Stored(Jsonb::Object(_)) => Kind::Object,
        }
    }

    /// An array's elements, or an object's keys and values in turn.
    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let (mut lexer, mut stored) = match self {
            Self::Text(text) => (text.strip_prefix(['[', '{']).map(Lexer::new), None),
            Self::Stored(Jsonb::Array(of) | Jsonb::Object(of)) => (None, Some(of.elements())),
            Self::Stored(_) => (None, None),
        };
        iter::from_fn(move || match &mut lexer {
            Some(lexer) => lexer.child().map(Self::Text),
            None => stored.as_mut()?.next().map(Self::Stored),
        })
    }

    /// An object's keys and values. In `json`, a key may repeat.
    pub(super) fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = (self.kind() == Kind::Object).then(|| self.children());
        iter::from_fn(move || children.as_mut().and_then(|of| of.next().zip(of.next())))
    }

    /// The values that an object has for `key`, of which the last counts.
    pub(super) fn fields(self, key: &[u8]) -> impl Iterator<Item = Self> {
        let is_key = move |name: Self| match name {
            Self::Stored(Jsonb::String(name)) => name == key,
            _ => name.to_text().is_ok_and(|name| name.is_some_and(|name| name.as_bytes() == key)),
        };
        self.members().filter(move |(name, _)| is_key(*name)).map(|(_, value)| value)
    }

    /// An array's element. A negative index counts from the end.
    pub(super) fn element(self, index: i32) -> Option<Self> {
        if self.kind() != Kind::Array {
            return None;
        }
        let from = if index < 0 { self.count() } else { 0 };
        self.children().nth(from.checked_add_signed(index as isize)?)
    }

    /// How many elements an array has.
    pub(super) fn count(self) -> usize {
        match self {
            Self::Stored(Jsonb::Array(array)) => array.count(),
            _ => self.children().count(),
        }
    }

    /// As `->>` gives it: a string loses its quotes, and `null` is NULL.
    pub(super) fn to_text(self) -> Result<Option<Cow<'a, str>>> {
        Ok(Some(match (self, self.kind()) {
            (_, Kind::Null) => return Ok(None),
            (Self::Text(text), Kind::String) => unescape(&text[1..text.len() - 1])?,
            (Self::Stored(Jsonb::String(text)), _) => as_str(text).into(),
            _ => self.to_json(),
        }))
    }

    pub(super) fn to_json(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Stored(value) => {
                let mut out = Vec::new();
                print::value(value, &mut out);
                String::from_utf8(out).unwrap_or_default().into()
            }
        }
    }

    /// `json` may hold escapes that no text can. A function that reads any of its strings fails
    /// for such an escape wherever it is.
    pub(super) fn readable(self) -> Result<Self> {
        if let Self::Text(text) = self
            && text.contains("\\u")
        {
            let mut lexer = Lexer::new(text);
            loop {
                match lexer.token()? {
                    Token::String(escaped) => drop(unescape(escaped)?),
                    Token::End => break,
                    _ => {}
                }
            }
        }
        Ok(self)
    }
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::String => "string",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object => "object",
        }
    }

    /// As messages name what a function was wrongly given.
    pub(super) fn phrase(self) -> &'static str {
        match self {
            Self::Array => "an array",
            Self::Object => "an object",
            _ => "a scalar",
        }
    }
}

impl Texts {
    pub(super) fn present(&self) -> impl Iterator<Item = &[u8]> {
        self.0.elements.iter().filter(|text| !text.is_null()).map(Datum::bytes)
    }
}

pub(super) fn as_str(text: &[u8]) -> &str {
    str::from_utf8(text).unwrap_or_default()
}

/// A step of a path, if it can be an array's index.
pub(super) fn as_index(step: &[u8]) -> Option<i32> {
    as_str(step.trim_ascii_start()).parse().ok()
}

impl Input for Document<'_> {
    type Value<'a> = Document<'a>;

    fn declare(definition: &mut Definition) {
        definition.declare(Type::Jsonb);
    }

    fn read<'a>(row: &mut Row<'a>) -> Document<'a> {
        let ty = row.arguments[0].ty;
        Document::new(row.take(), ty)
    }
}

impl Input for Jsonb<'_> {
    type Value<'a> = Jsonb<'a>;

    fn declare(definition: &mut Definition) {
        definition.declare(Type::Jsonb);
    }

    fn read<'a>(row: &mut Row<'a>) -> Jsonb<'a> {
        Jsonb::decode(row.take().bytes())
    }
}

impl Input for Texts {
    type Value<'a> = Self;

    fn declare(definition: &mut Definition) {
        definition.declare(Type::Text.array());
    }

    fn read(row: &mut Row<'_>) -> Self {
        let datum = row.take();
        Self(if datum.is_null() { Array::default() } else { Array::decode(datum.bytes()) })
    }
}

impl Output for Document<'_> {
    const TYPE: Type = Type::Jsonb;

    fn push(self, column: &mut Column) -> Result<()> {
        match self {
            Self::Text(text) => column.push(text.into()),
            Self::Stored(value) => column.push_with(|out| value.encode(out)),
        }
        Ok(())
    }
}

impl Output for Built {
    const TYPE: Type = Type::Jsonb;

    fn push(self, column: &mut Column) -> Result<()> {
        crate::errors::check_size(self.0.len())?;
        column.push(Datum::Bytes(&self.0));
        Ok(())
    }
}

/// A document that is returned as text.
pub(super) struct Unquoted<'a>(pub(super) Document<'a>);

impl Output for Unquoted<'_> {
    const TYPE: Type = Type::Text;

    fn push(self, column: &mut Column) -> Result<()> {
        self.0.to_text()?.as_deref().push(column)
    }
}
