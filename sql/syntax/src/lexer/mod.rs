//! Text to tokens. A token is a kind and a range of the text, so most allocate nothing.

mod quoted;

use tidewell_data::{Error, Result, SqlState};

use crate::keywords::{WordClass, classify};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    start: u32,
    end: u32,
}

impl Token {
    pub(crate) fn start(self) -> usize {
        self.start as usize
    }

    pub(crate) fn end(self) -> usize {
        self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Word(WordClass),
    QuotedName,
    String,
    /// `N'…'`.
    NationalString,
    BitString,
    Integer,
    /// A number with a point or an exponent.
    Decimal,
    Parameter,
    Operator,
    /// Brackets, separators, `::`, `:=`, `=>`, `..` and stray characters.
    Punctuation,
    End,
}

/// The tokens of a text. The last one is `End`.
pub(crate) struct Tokens {
    pub(crate) list: Vec<Token>,
    /// The values of quoted tokens that are not just the text between their quotes, by start.
    decoded: Vec<(usize, String)>,
}

impl Tokens {
    /// What a string or a quoted name stands for.
    pub(crate) fn value<'a>(&'a self, token: Token, text: &'a str) -> &'a str {
        match self.decoded.binary_search_by_key(&token.start(), |(start, _)| *start) {
            Ok(index) => &self.decoded[index].1,
            Err(_) => &text[token.start() + 1..token.end() - 1],
        }
    }
}

/// Cuts `text` into tokens; `folded` is the same text in ASCII lower case.
pub(crate) fn tokenize(text: &str, folded: &str) -> Result<Tokens> {
    if u32::try_from(text.len()).is_err() {
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the query is longer than 4 GB"));
    }
    let mut lexer = Lexer { text, folded, start: 0, at: 0, signs_end: 0, decoded: Vec::new() };
    let mut list = Vec::with_capacity(text.len() / 4 + 2);
    loop {
        tidewell_data::interrupt::check()?;
        lexer.skip_blanks()?;
        lexer.start = lexer.at;
        let kind = lexer.token()?;
        list.push(Token { kind, start: lexer.start as u32, end: lexer.at as u32 });
        if kind == TokenKind::End {
            return Ok(Tokens { list, decoded: lexer.decoded });
        }
    }
}

/// A `42601` error that quotes the offending text.
#[cold]
pub(crate) fn error_near(problem: &str, near: &str, position: usize) -> Error {
    let message = match near {
        "" => format!("{problem} at end of input"),
        _ => format!("{problem} at or near \"{near}\""),
    };
    Error::new(SqlState::SYNTAX_ERROR, message).at(position)
}

struct Lexer<'a> {
    text: &'a str,
    folded: &'a str,
    /// Where the token being read began.
    start: usize,
    at: usize,
    /// The end of the signs cut from the last operator. Each is a token, and knowing so keeps a
    /// long run of them from being scanned once for each.
    signs_end: usize,
    decoded: Vec<(usize, String)>,
}

impl Lexer<'_> {
    fn peek(&self, ahead: usize) -> Option<u8> {
        self.text.as_bytes().get(self.at + ahead).copied()
    }

    fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
    }

    /// An error that quotes the token so far, unless that may be a password.
    fn error(&self, problem: &str) -> Error {
        let before = &self.folded[..self.start];
        let words = || before.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        let names_source = |pair| matches!(pair, ("create" | "alter", "source"));
        if before.trim_end().ends_with("password") || words().zip(words().skip(1)).any(names_source)
        {
            return Error::new(tidewell_data::SqlState::SYNTAX_ERROR, problem).at(self.start);
        }
        let end = self.text.ceil_char_boundary(self.at);
        error_near(problem, &self.text[self.start..end], self.start)
    }

    fn unterminated(&mut self, what: &str) -> Error {
        self.at = self.text.len();
        self.error(&format!("unterminated {what}"))
    }

    fn skip_spaces_and_line_comments(&mut self) {
        loop {
            self.skip_while(|byte| byte.is_ascii_whitespace());
            if !self.rest().starts_with(b"--") {
                return;
            }
            self.skip_while(|byte| !is_newline(byte));
        }
    }

    fn skip_blanks(&mut self) -> Result<()> {
        self.skip_spaces_and_line_comments();
        while self.rest().starts_with(b"/*") {
            self.block_comment()?;
            self.skip_spaces_and_line_comments();
        }
        Ok(())
    }

    fn block_comment(&mut self) -> Result<()> {
        let start = self.at;
        let mut depth = 0_usize;
        loop {
            match self.rest() {
                [b'/', b'*', ..] => (depth, self.at) = (depth + 1, self.at + 2),
                [b'*', b'/', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                [_, ..] => self.at += 1,
                [] => {
                    self.start = start;
                    return Err(self.unterminated("/* comment"));
                }
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    fn token(&mut self) -> Result<TokenKind> {
        match self.folded.as_bytes()[self.at..] {
            [] => Ok(TokenKind::End),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number(),
            [b'\'', ..] => self.string(),
            [b'"', ..] => self.quoted_name(),
            [b'e', b'\'', ..] => self.escape_string(),
            [prefix @ (b'b' | b'x' | b'n'), b'\'', ..] => self.prefixed_string(prefix),
            [b'u', b'&', quote @ (b'\'' | b'"'), ..] => self.unicode_quoted(quote),
            [b'$', b'0'..=b'9', ..] => {
                self.at += 1;
                self.skip_while(|byte| byte.is_ascii_digit());
                self.refuse_junk("parameter").map(|()| TokenKind::Parameter)
            }
            [b'$', ..] => self.dollar_string(),
            [b':', b':' | b'=', ..] | [b'.', b'.', ..] => {
                self.at += 2;
                Ok(TokenKind::Punctuation)
            }
            [first, ..] if starts_word(first) => {
                self.skip_while(continues_word);
                Ok(TokenKind::Word(classify(&self.folded[self.start..self.at])))
            }
            [first, ..] if is_operator_byte(first) => self.operator(),
            [_, ..] => {
                self.at += 1;
                Ok(TokenKind::Punctuation)
            }
        }
    }

    fn number(&mut self) -> Result<TokenKind> {
        let mut kind = TokenKind::Integer;
        self.skip_while(|byte| byte.is_ascii_digit());
        if self.peek(0) == Some(b'.') && self.peek(1) != Some(b'.') {
            kind = TokenKind::Decimal;
            self.at += 1;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.rest()
        {
            kind = TokenKind::Decimal;
            self.at += 2;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        self.refuse_junk("numeric literal").map(|()| kind)
    }

    fn refuse_junk(&mut self, after: &str) -> Result<()> {
        if !self.peek(0).is_some_and(starts_word) {
            return Ok(());
        }
        self.skip_while(continues_word);
        Err(self.error(&format!("trailing junk after {after}")))
    }

    fn operator(&mut self) -> Result<TokenKind> {
        self.at += 1;
        if self.start < self.signs_end {
            return Ok(TokenKind::Operator);
        }
        while self.peek(0).is_some_and(is_operator_byte)
            && !matches!(self.rest(), [b'-', b'-', ..] | [b'/', b'*', ..])
        {
            self.at += 1;
        }
        // So that `a<-1` means what SQL says, an operator made only of SQL's own characters does
        // not end in a sign.
        let run = &self.text[self.start..self.at];
        if run.bytes().all(|byte| b"+-*/<>=".contains(&byte)) {
            self.signs_end = self.at;
            self.at = self.start + run.trim_end_matches(['+', '-']).len().max(1);
        }
        match &self.text[self.start..self.at] {
            "=>" => Ok(TokenKind::Punctuation),
            name if name.len() > crate::MAX_IDENTIFIER_BYTES => {
                Err(self.error("operator too long"))
            }
            _ => Ok(TokenKind::Operator),
        }
    }
}

fn is_newline(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'$'
}

fn is_operator_byte(byte: u8) -> bool {
    matches!(byte, b'+' | b'-' | b'*' | b'/' | b'<' | b'>' | b'=')
        || matches!(byte, b'~' | b'!' | b'@' | b'#' | b'%' | b'^' | b'&' | b'|' | b'`' | b'?')
}
