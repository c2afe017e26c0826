//! Names, bare constants and option lists.

use tidewell_data::{Error, Result, SqlState};

use super::{Parser, malformed};
use crate::MAX_IDENTIFIER_BYTES;
use crate::ast::{Ident, Name, NamedOption, OptionValue};
use crate::keywords::WordClass;
use crate::lexer::TokenKind;

impl Parser<'_> {
    /// Any word, even a reserved one, or a quoted name.
    pub(crate) fn label(&mut self) -> Result<Ident> {
        let name = match self.kind() {
            TokenKind::Word(_) => self.word,
            TokenKind::QuotedName => self.tokens.value(self.token(0), self.text),
            _ => return self.unexpected(),
        };
        let name = name[..name.floor_char_boundary(MAX_IDENTIFIER_BYTES)].to_owned();
        Ok(self.take(Ident { name, position: self.position() }))
    }

    /// The rest of a dotted name.
    pub(crate) fn name_from(&mut self, first: Ident) -> Result<Name> {
        qualify(self.dotted_from(first)?)
    }

    /// Whether a token can name a column or a table.
    pub(super) fn is_ident(&self, ahead: usize) -> bool {
        use WordClass::{ColumnName, Free};
        matches!(self.token(ahead).kind, TokenKind::Word(Free | ColumnName) | TokenKind::QuotedName)
    }

    /// Whether the current token can name a function or a type.
    pub(super) fn at_function_name(&self) -> bool {
        use WordClass::{Free, FunctionName};
        matches!(self.kind(), TokenKind::Word(Free | FunctionName) | TokenKind::QuotedName)
    }

    pub(super) fn ident(&mut self) -> Result<Ident> {
        if self.is_ident(0) { self.label() } else { self.unexpected() }
    }

    pub(super) fn optional_ident(&mut self) -> Result<Option<Ident>> {
        self.is_ident(0).then(|| self.label()).transpose()
    }

    /// `None` for `ALL`.
    pub(super) fn ident_or_all(&mut self) -> Result<Option<Ident>> {
        if self.eat("all") { Ok(None) } else { self.ident().map(Some) }
    }

    pub(super) fn column_list(&mut self) -> Result<Vec<Ident>> {
        self.optional_paren_list(Self::ident)
    }

    pub(super) fn dotted_from(&mut self, first: Ident) -> Result<Vec<Ident>> {
        let mut parts = vec![first];
        while self.word == "." && self.peek(1) != "*" {
            self.skip(1);
            parts.push(self.label()?);
        }
        Ok(parts)
    }

    /// The name of a setting or an option, with its dots kept.
    pub(super) fn joined_from(&mut self, first: Ident) -> Result<Ident> {
        let position = first.position;
        Ok(Ident { name: join(&self.dotted_from(first)?), position })
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        let first = self.ident()?;
        self.name_from(first)
    }

    /// `t`, `t *`, `ONLY t` or `ONLY (t)`.
    pub(super) fn relation(&mut self) -> Result<Name> {
        if self.eat("only") {
            let name = if self.word == "(" { self.in_parens(Self::name) } else { self.name() };
            return Ok(Name { only: true, ..name? });
        }
        let name = self.name()?;
        self.eat("*");
        Ok(name)
    }

    /// The value of the current token, which is quoted.
    pub(super) fn take_quoted(&mut self) -> String {
        self.take(self.tokens.value(self.token(0), self.text).to_owned())
    }

    pub(super) fn string(&mut self) -> Result<String> {
        if self.kind() == TokenKind::String { Ok(self.take_quoted()) } else { self.unexpected() }
    }

    /// Digits that fit in `T`.
    pub(super) fn unsigned<T: std::str::FromStr>(&mut self) -> Result<T> {
        match self.word.parse() {
            Ok(value) if self.kind() == TokenKind::Integer => Ok(self.take(value)),
            _ => self.unexpected(),
        }
    }

    pub(super) fn at_signed_number(&self) -> bool {
        matches!(self.kind(), TokenKind::Integer | TokenKind::Decimal)
            || matches!(self.word, "+" | "-")
    }

    fn signed_number(&mut self) -> Result<String> {
        let sign = self.choose(&[("-", "-"), ("+", "")]).unwrap_or("");
        match self.kind() {
            TokenKind::Integer | TokenKind::Decimal => {
                Ok(self.take(format!("{sign}{}", self.word)))
            }
            _ => self.unexpected(),
        }
    }

    pub(super) fn signed_integer(&mut self) -> Result<i64> {
        let position = self.position();
        let number = self.signed_number()?;
        number.parse().map_err(|_| {
            let message = format!("\"{number}\" is not an integer in the range of type bigint");
            Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message).at(position)
        })
    }

    /// A word, a string or a number, as the value of a setting or an option.
    pub(super) fn text_value(&mut self) -> Result<String> {
        match self.kind() {
            TokenKind::String => self.string(),
            TokenKind::Word(WordClass::Reserved)
                if !matches!(self.word, "true" | "false" | "on") =>
            {
                self.unexpected()
            }
            TokenKind::Word(_) | TokenKind::QuotedName => Ok(self.label()?.name),
            _ => self.signed_number(),
        }
    }

    /// `(name [[=] value], …)`.
    pub(super) fn options(&mut self) -> Result<Vec<NamedOption>> {
        self.paren_list(|p| {
            let first = p.label()?;
            let name = p.joined_from(first)?;
            let has_value = p.eat("=") || !matches!(p.word, "," | ")");
            Ok(NamedOption { name, value: has_value.then(|| p.option_value()).transpose()? })
        })
    }

    /// `WITH (options)`, or nothing.
    pub(super) fn with_options(&mut self) -> Result<Vec<NamedOption>> {
        Ok(self.after("with", Self::options)?.unwrap_or_default())
    }

    /// A word that switches an option on, if it is one of `words`.
    pub(super) fn flag_option(&mut self, words: &[&str]) -> Option<NamedOption> {
        let name = if self.word == "analyse" { "analyze" } else { self.word };
        let position = self.position();
        words.contains(&name).then(|| self.take(option(name, position, None)))
    }

    fn option_value(&mut self) -> Result<OptionValue> {
        Ok(match (self.word, self.kind()) {
            ("*", _) => self.take(OptionValue::Star),
            ("(", _) => OptionValue::List(self.paren_list(Self::text_value)?),
            (_, TokenKind::Word(_)) => OptionValue::Text(self.label()?.name),
            _ => OptionValue::Text(self.text_value()?),
        })
    }
}

pub(super) fn option(name: &str, position: usize, value: Option<OptionValue>) -> NamedOption {
    NamedOption { name: Ident { name: name.to_owned(), position }, value }
}

/// Reads the parts of a dotted name, of which there is at least one, from the right.
pub(super) fn qualify(mut parts: Vec<Ident>) -> Result<Name> {
    let position = parts.first().map_or(0, |first| first.position);
    if parts.len() > 3 {
        let message = format!("improper qualified name (too many dotted names): {}", join(&parts));
        return malformed(message, position);
    }
    let mut next = || parts.pop().map(|part| part.name);
    Ok(Name {
        name: next().unwrap_or_default(),
        schema: next(),
        database: next(),
        only: false,
        position,
    })
}

fn join(parts: &[Ident]) -> String {
    parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(".")
}
