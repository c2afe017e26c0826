//! The grammar of JSON. One descent checks `json` and builds `jsonb`.

use tidewell_data::jsonb::{self, Jsonb, Shape};
use tidewell_data::{Error, Result};

use super::lex::{Lexer, Token, malformed, unescape};
use crate::errors::check_size;
use crate::format::numeric;

pub(crate) fn validate(text: &str) -> Result<()> {
    Parser::new(text, Goal::Validate, 0).document(&mut Vec::new())
}

pub(crate) fn to_jsonb(text: &str, out: &mut Vec<u8>) -> Result<()> {
    Parser::new(text, Goal::Store, out.len()).document(out)
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Validate,
    Store,
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    goal: Goal,
    /// Where the value starts in the output.
    origin: usize,
    number: Vec<u8>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, goal: Goal, origin: usize) -> Self {
        Self { lexer: Lexer::new(text), goal, origin, number: Vec::new() }
    }

    fn document(mut self, out: &mut Vec<u8>) -> Result<()> {
        let first = self.lexer.token()?;
        self.value(first, 0, out)?;
        self.expect(Token::End, "end of input")
    }

    fn value(&mut self, first: Token<'a>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        match (first, self.goal) {
            (Token::Close(_) | Token::Comma | Token::Colon | Token::End, _) => {
                return Err(self.expected("JSON value"));
            }
            (Token::Open(shape), Goal::Validate) => self.children(shape, depth + 1, out)?,
            (Token::Open(shape), Goal::Store) => {
                jsonb::build(shape, out, |out| self.children(shape, depth + 1, out))?;
            }
            (_, Goal::Validate) => {}
            (Token::Null, _) => Jsonb::Null.encode(out),
            (Token::Bool(truth), _) => Jsonb::Bool(truth).encode(out),
            (Token::String(text), _) => Jsonb::String(unescape(text)?.as_bytes()).encode(out),
            (Token::Number(text), _) => {
                self.number.clear();
                numeric::parse(text)?.encode(&mut self.number);
                Jsonb::Number(&self.number).encode(out);
            }
        }
        check_size(out.len() - self.origin)
    }

    fn children(&mut self, shape: Shape, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        jsonb::check_depth(depth)?;
        let mut token = self.lexer.token()?;
        if token == Token::Close(shape) {
            return Ok(());
        }
        loop {
            if shape == Shape::Object {
                if !matches!(token, Token::String(_)) {
                    return Err(self.expected("string"));
                }
                self.value(token, depth, out)?;
                self.expect(Token::Colon, "\":\"")?;
                token = self.lexer.token()?;
            }
            self.value(token, depth, out)?;
            token = match self.lexer.token()? {
                Token::Comma => self.lexer.token()?,
                Token::Close(closed) if closed == shape => return Ok(()),
                _ if shape == Shape::Array => return Err(self.expected("\",\" or \"]\"")),
                _ => return Err(self.expected("\",\" or \"}\"")),
            };
        }
    }

    fn expect(&mut self, token: Token<'_>, name: &str) -> Result<()> {
        if self.lexer.token()? == token { Ok(()) } else { Err(self.expected(name)) }
    }

    fn expected(&self, what: &str) -> Error {
        match self.lexer.spelling() {
            "" => malformed("The input string ended unexpectedly."),
            found => malformed(format!("Expected {what}, but found \"{found}\".")),
        }
    }
}
