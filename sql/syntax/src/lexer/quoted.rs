//! Strings and quoted names, in all their forms.

use std::borrow::Cow;

use tidewell_data::{Error, Result, SqlState};

use super::{Lexer, TokenKind, continues_word, is_newline, starts_word};

impl<'a> Lexer<'a> {
    pub(super) fn string(&mut self) -> Result<TokenKind> {
        if let Cow::Owned(value) = self.between_quotes(b'\'')? {
            self.decoded.push((self.start, value));
        }
        Ok(TokenKind::String)
    }

    pub(super) fn quoted_name(&mut self) -> Result<TokenKind> {
        let value = self.between_quotes(b'"')?.into_owned();
        Ok(self.keep(value, TokenKind::QuotedName))
    }

    /// `B'…'`, `X'…'` and `N'…'`.
    pub(super) fn prefixed_string(&mut self, prefix: u8) -> Result<TokenKind> {
        self.at += 1;
        let value = self.between_quotes(b'\'')?;
        Ok(match prefix {
            b'n' => self.keep(value.into_owned(), TokenKind::NationalString),
            _ => self.keep(format!("{}{value}", char::from(prefix)), TokenKind::BitString),
        })
    }

    /// `$tag$…$tag$`, or a stray dollar sign.
    pub(super) fn dollar_string(&mut self) -> Result<TokenKind> {
        self.at += 1;
        self.skip_while(|byte| starts_word(byte) || byte.is_ascii_digit());
        if self.peek(0) != Some(b'$') {
            self.at = self.start + 1;
            return Ok(TokenKind::Punctuation);
        }
        let (tag, rest) = self.text[self.start..].split_at(self.at + 1 - self.start);
        let Some(length) = rest.find(tag) else {
            return Err(self.unterminated("dollar-quoted string"));
        };
        self.at = self.start + length + 2 * tag.len();
        Ok(self.keep(rest[..length].to_owned(), TokenKind::String))
    }

    /// `E'…'`.
    pub(super) fn escape_string(&mut self) -> Result<TokenKind> {
        self.at += 2;
        let mut value = Utf8Builder::default();
        loop {
            let (byte, width) = match *self.rest() {
                [] | [b'\\'] => return Err(self.unterminated("quoted string")),
                [b'\'', b'\'', ..] => (b'\'', 2),
                [b'\'', ..] => {
                    self.at += 1;
                    if self.continue_string() {
                        continue;
                    }
                    let value = value.finish().map_err(|error| error.at(self.start))?;
                    return Ok(self.keep(value, TokenKind::String));
                }
                [b'\\', letter @ (b'u' | b'U'), ..] => {
                    let digits = if letter == b'u' { 4 } else { 8 };
                    let code = hex_code(&self.rest()[2..], digits).ok_or_else(|| {
                        Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid Unicode escape")
                            .with_hint("Write \\u and four hex digits, or \\U and eight.")
                    });
                    code.and_then(|code| value.push_code(code)).map_err(|e| e.at(self.at))?;
                    self.at += 2 + digits;
                    continue;
                }
                [b'\\', ..] => byte_escape(&self.rest()[1..]),
                [byte, ..] => (byte, 1),
            };
            value.push_byte(byte).map_err(|error| error.at(self.at))?;
            self.at += width;
        }
    }

    /// `U&'…'` and `U&"…"`, with any `UESCAPE` clause.
    pub(super) fn unicode_quoted(&mut self, quote: u8) -> Result<TokenKind> {
        self.at += 2;
        let raw = self.between_quotes(quote)?;
        let escape = self.unicode_escape_character()?;
        let value =
            resolve_unicode_escapes(raw.as_bytes(), escape).map_err(|e| e.at(self.start))?;
        Ok(self.keep(value, if quote == b'"' { TokenKind::QuotedName } else { TokenKind::String }))
    }

    fn unicode_escape_character(&mut self) -> Result<u8> {
        const KEYWORD: &str = "uescape";
        let end = self.at;
        self.skip_blanks()?;
        if !self.folded[self.at..].starts_with(KEYWORD)
            || self.peek(KEYWORD.len()).is_some_and(continues_word)
        {
            self.at = end;
            return Ok(b'\\');
        }
        self.at += KEYWORD.len();
        self.skip_blanks()?;
        if self.peek(0) != Some(b'\'') {
            return Err(self.error("UESCAPE must be followed by a simple string literal"));
        }
        match *self.between_quotes(b'\'')?.as_bytes() {
            [byte] if !byte.is_ascii_hexdigit() && !b"+'\" \t\n\r\x0c".contains(&byte) => Ok(byte),
            _ => Err(self.error("invalid Unicode escape character")),
        }
    }

    fn keep(&mut self, value: String, kind: TokenKind) -> TokenKind {
        self.decoded.push((self.start, value));
        kind
    }

    /// Reads from an opening quote past the closing one. The value is borrowed if it is exactly
    /// the text between them.
    fn between_quotes(&mut self, quote: u8) -> Result<Cow<'a, str>> {
        let is_name = quote == b'"';
        let mut earlier: Option<String> = None;
        self.at += 1;
        loop {
            let from = self.at;
            self.skip_while(|byte| byte != quote);
            if self.peek(0).is_none() {
                let what = if is_name { "quoted identifier" } else { "quoted string" };
                return Err(self.unterminated(what));
            }
            let piece = &self.text[from..self.at];
            self.at += 1;
            if self.peek(0) == Some(quote) {
                earlier.get_or_insert_default().push_str(&self.text[from..self.at]);
                self.at += 1;
            } else if !is_name && self.continue_string() {
                earlier.get_or_insert_default().push_str(piece);
            } else if let Some(earlier) = earlier {
                return Ok(Cow::Owned(earlier + piece));
            } else if is_name && piece.is_empty() {
                return Err(self.error("zero-length delimited identifier"));
            } else {
                return Ok(Cow::Borrowed(piece));
            }
        }
    }

    /// A string goes on if its closing quote is followed by a line break and another quote.
    fn continue_string(&mut self) -> bool {
        let end = self.at;
        self.skip_spaces_and_line_comments();
        let continues =
            self.peek(0) == Some(b'\'') && self.text[end..self.at].bytes().any(is_newline);
        self.at = if continues { self.at + 1 } else { end };
        continues
    }
}

/// The byte that a backslash and `after` stand for, and the width of the whole escape.
fn byte_escape(after: &[u8]) -> (u8, usize) {
    let number = |digits: &[u8], radix: u32, most: usize| {
        let digits = digits.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (value, count) =
            digits.fold((0, 0), |(value, n), digit| (value * radix + digit, n + 1));
        (value as u8, count)
    };
    match *after {
        [b'0'..=b'7', ..] => {
            let (byte, digits) = number(after, 8, 3);
            (byte, 1 + digits)
        }
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
            let (byte, digits) = number(&after[1..], 16, 2);
            (byte, 2 + digits)
        }
        [b'b', ..] => (0x08, 2),
        [b'f', ..] => (0x0c, 2),
        [b'n', ..] => (b'\n', 2),
        [b'r', ..] => (b'\r', 2),
        [b't', ..] => (b'\t', 2),
        [other, ..] => (other, 2),
        [] => (b'\\', 1),
    }
}

fn hex_code(bytes: &[u8], digits: usize) -> Option<u32> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    bytes.get(..digits)?.iter().try_fold(0, |code, byte| Some(code * 16 + digit(byte)?))
}

fn resolve_unicode_escapes(mut raw: &[u8], escape: u8) -> Result<String> {
    let mut value = Utf8Builder::default();
    while let [first, rest @ ..] = raw {
        raw = if *first != escape {
            value.push_byte(*first)?;
            rest
        } else if let Some(rest) = rest.strip_prefix(&[escape]) {
            value.push_byte(escape)?;
            rest
        } else {
            let (rest, digits) = rest.strip_prefix(b"+").map_or((rest, 4), |rest| (rest, 6));
            value.push_code(hex_code(rest, digits).ok_or_else(|| invalid_unicode("escape"))?)?;
            &rest[digits..]
        };
    }
    value.finish()
}

fn invalid_unicode(what: &str) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("invalid Unicode {what}"))
}

/// Builds a string from bytes and code points, joining UTF-16 surrogate pairs.
#[derive(Default)]
struct Utf8Builder {
    bytes: Vec<u8>,
    high_surrogate: Option<u32>,
}

impl Utf8Builder {
    fn push_byte(&mut self, byte: u8) -> Result<()> {
        self.bytes.push(byte);
        self.refuse_half_pair()
    }

    fn push_code(&mut self, code: u32) -> Result<()> {
        let code = match (self.high_surrogate.take(), code) {
            (None, 0xD800..=0xDBFF) => {
                self.high_surrogate = Some(code);
                return Ok(());
            }
            (Some(high), 0xDC00..=0xDFFF) => 0x10000 + ((high & 0x3FF) << 10) + (code & 0x3FF),
            (Some(_), _) | (None, 0xDC00..=0xDFFF) => {
                return Err(invalid_unicode("surrogate pair"));
            }
            (None, _) => code,
        };
        let character = char::from_u32(code).filter(|&character| character != '\0');
        let character = character.ok_or_else(|| invalid_unicode("escape value"))?;
        self.bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        Ok(())
    }

    fn refuse_half_pair(&self) -> Result<()> {
        self.high_surrogate.map_or(Ok(()), |_| Err(invalid_unicode("surrogate pair")))
    }

    fn finish(self) -> Result<String> {
        self.refuse_half_pair()?;
        let bad_byte = match String::from_utf8(self.bytes) {
            Ok(value) if !value.contains('\0') => return Ok(value),
            Ok(_) => 0,
            Err(error) => error.as_bytes()[error.utf8_error().valid_up_to()],
        };
        let message = format!("invalid byte sequence for encoding \"UTF8\": 0x{bad_byte:02x}");
        Err(Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message))
    }
}
