//! The tokens of JSON, and the escapes in its strings.

use std::borrow::Cow;

use tidewell_data::jsonb::Shape;
use tidewell_data::{Error, Result, SqlState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    Open(Shape),
    Close(Shape),
    Comma,
    Colon,
    /// What stands between the quotes, with its escapes.
    String(&'a str),
    Number(&'a str),
    Bool(bool),
    Null,
    End,
}

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    /// Where the last token starts and ends.
    start: usize,
    end: usize,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, start: 0, end: 0 }
    }

    pub(crate) fn token(&mut self) -> Result<Token<'a>> {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.start = self.end;
        let Some(first) = self.peek() else { return Ok(Token::End) };
        self.end += 1;
        Ok(match first {
            b'[' => Token::Open(Shape::Array),
            b'{' => Token::Open(Shape::Object),
            b']' => Token::Close(Shape::Array),
            b'}' => Token::Close(Shape::Object),
            b',' => Token::Comma,
            b':' => Token::Colon,
            b'"' => self.string()?,
            b'-' | b'0'..=b'9' => self.number()?,
            _ => {
                if is_word(first) {
                    self.skip(is_word);
                }
                match self.spelling() {
                    "true" => Token::Bool(true),
                    "false" => Token::Bool(false),
                    "null" => Token::Null,
                    _ => return Err(self.invalid_token()),
                }
            }
        })
    }

    /// The text of the last token.
    pub(crate) fn spelling(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    /// In valid JSON, the text of the next key or value. `None` at the end of their container.
    pub(crate) fn child(&mut self) -> Option<&'a str> {
        let (mut depth, mut start) = (0usize, 0);
        loop {
            let token = self.token().ok()?;
            if depth == 0 {
                start = self.start;
            }
            match token {
                Token::End => return None,
                Token::Comma | Token::Colon => continue,
                Token::Open(_) => depth += 1,
                Token::Close(_) => depth = depth.checked_sub(1)?,
                _ => {}
            }
            if depth == 0 {
                return Some(&self.text[start..self.end]);
            }
        }
    }

    fn string(&mut self) -> Result<Token<'a>> {
        loop {
            self.skip(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            match self.peek() {
                Some(b'"') => break,
                Some(b'\\') => self.escape()?,
                Some(byte) => {
                    let detail = format!("Character with value {byte:#04x} must be escaped.");
                    return Err(malformed(detail));
                }
                None => return Err(self.invalid_token()),
            }
        }
        self.end += 1;
        Ok(Token::String(&self.text[self.start + 1..self.end - 1]))
    }

    fn escape(&mut self) -> Result<()> {
        self.end += 1;
        let rest = &self.text[self.end..];
        self.end += match rest.chars().next() {
            Some('"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't') => 1,
            Some('u')
                if rest.bytes().skip(1).take(4).filter(u8::is_ascii_hexdigit).count() == 4 =>
            {
                5
            }
            Some('u') => {
                return Err(malformed("\"\\u\" must be followed by four hexadecimal digits."));
            }
            Some(other) => {
                return Err(malformed(format!("Escape sequence \"\\{other}\" is invalid.")));
            }
            None => return Err(self.invalid_token()),
        };
        Ok(())
    }

    fn number(&mut self) -> Result<Token<'a>> {
        let is_digit = |byte: u8| byte.is_ascii_digit();
        self.end = self.start;
        self.eat(b"-");
        let mut valid = self.eat(b"0") || self.skip(is_digit);
        if self.eat(b".") {
            valid &= self.skip(is_digit);
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            valid &= self.skip(is_digit);
        }
        valid &= !self.skip(is_word);
        if valid { Ok(Token::Number(self.spelling())) } else { Err(self.invalid_token()) }
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.end).copied()
    }

    fn eat(&mut self, one_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| one_of.contains(&byte));
        self.end += usize::from(found);
        found
    }

    /// Returns whether it skipped anything.
    fn skip(&mut self, test: impl Fn(u8) -> bool) -> bool {
        let before = self.end;
        while self.peek().is_some_and(&test) {
            self.end += 1;
        }
        self.end > before
    }

    fn invalid_token(&self) -> Error {
        malformed(format!("Token \"{}\" is invalid.", self.spelling()))
    }
}

/// The string that a [`Token::String`] stands for. It fails for what text cannot hold.
pub(crate) fn unescape(escaped: &str) -> Result<Cow<'_, str>> {
    if !escaped.contains('\\') {
        return Ok(escaped.into());
    }
    let (mut text, mut rest) = (String::with_capacity(escaped.len()), escaped);
    while let Some(at) = rest.find('\\') {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some(unit) = take_code_unit(&mut rest) {
            text.push(character(unit, &mut rest)?);
            continue;
        }
        text.push(match rest.as_bytes()[1] {
            b'b' => '\x08',
            b'f' => '\x0C',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            itself => itself.into(),
        });
        rest = &rest[2..];
    }
    Ok((text + rest).into())
}

pub(super) fn malformed(detail: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json")
        .with_detail(detail)
}

fn take_code_unit(text: &mut &str) -> Option<u16> {
    let (digits, rest) = text.strip_prefix("\\u")?.split_at_checked(4)?;
    *text = rest;
    u16::from_str_radix(digits, 16).ok()
}

/// Takes the second half of a surrogate pair from `rest`.
fn character(unit: u16, rest: &mut &str) -> Result<char> {
    let low = if (0xD800..0xDC00).contains(&unit) { take_code_unit(rest) } else { None };
    match char::decode_utf16([unit].into_iter().chain(low)).next() {
        Some(Ok('\0')) => {
            let message = "unsupported Unicode escape sequence";
            Err(Error::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
                .with_detail("\\u0000 cannot be converted to text."))
        }
        Some(Ok(character)) => Ok(character),
        _ => Err(malformed("Unicode low surrogate must follow a high surrogate.")),
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
