//! `tsvector`: distinct words in order, each with its positions in a document.
//!
//! A stored value sorts as PostgreSQL sorts it. It has the size that it would have there and the
//! number of its words, 4 bytes each. Then each word has a byte that is 0 if it has positions, its
//! text and a NUL, and 2 bytes each for the number of positions and for every position. Those are
//! complemented, and a position is above the 2 bits of its weight. All are big-endian.

use std::cmp::Reverse;
use std::iter::Peekable;
use std::str::Chars;

use tidewell_data::{Column, Error, Result, SqlState};

use super::{append, utf8};

/// These limits are PostgreSQL's.
pub(crate) const MAX_POSITION: u16 = (1 << 14) - 1;
const MAX_POSITIONS: usize = 256;
const MAX_WORD_BYTES: usize = 2046;
const MAX_BYTES: usize = (1 << 20) - 1;

pub(crate) struct Lexeme {
    pub(crate) word: Vec<u8>,
    pub(crate) positions: Vec<Position>,
}

#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) at: u16,
    /// From 0 for `D` to 3 for `A`.
    pub(crate) weight: u16,
}

/// Takes words in any order. Of equal positions the heaviest stays.
pub(crate) fn store(mut lexemes: Vec<Lexeme>, column: &mut Column) -> Result<()> {
    lexemes.sort_by(|a, b| a.word.cmp(&b.word));
    lexemes.dedup_by(|later, first| {
        let is_same = later.word == first.word;
        if is_same {
            first.positions.append(&mut later.positions);
        }
        is_same
    });
    let mut size = 0;
    for Lexeme { word, positions } in &mut lexemes {
        positions.sort_by_key(|it| (it.at, Reverse(it.weight)));
        positions.dedup_by_key(|it| it.at);
        positions.truncate(MAX_POSITIONS);
        if word.len() > MAX_WORD_BYTES {
            return Err(too_long("word is too long", word.len(), MAX_WORD_BYTES));
        }
        size += word.len();
        if !positions.is_empty() {
            size = size.next_multiple_of(2) + 2 * (1 + positions.len());
        }
    }
    if size > MAX_BYTES {
        return Err(too_long("string is too long for tsvector", size, MAX_BYTES));
    }
    column.push_with(|out| {
        out.extend(((size + 4 * lexemes.len()) as u32).to_be_bytes());
        out.extend((lexemes.len() as u32).to_be_bytes());
        for Lexeme { word, positions } in &lexemes {
            out.push(positions.is_empty().into());
            out.extend(word.iter().chain(&[0]));
            let numbers = positions.iter().map(|it| it.at << 2 | it.weight);
            let numbers = [positions.len() as u16].into_iter().chain(numbers);
            out.extend(numbers.flat_map(|number| (!number).to_be_bytes()));
        }
    });
    Ok(())
}

pub(crate) fn decode(stored: &[u8]) -> Vec<Lexeme> {
    let mut rest = stored.get(8..).unwrap_or_default();
    let next = || {
        rest = rest.get(1..)?;
        let word = take_word(&mut rest)?.to_vec();
        let count = !u16::from_be_bytes(take(&mut rest)?);
        let numbers = (0..count).map_while(|_| take(&mut rest)).map(|it| !u16::from_be_bytes(it));
        let positions = numbers.map(|it| Position { at: it >> 2, weight: it & 3 }).collect();
        Some(Lexeme { word, positions })
    };
    std::iter::from_fn(next).collect()
}

pub(super) fn parse(text: &str) -> Result<Vec<Lexeme>> {
    let (mut input, mut lexemes) = (Input { text, rest: text.chars().peekable() }, Vec::new());
    loop {
        while input.rest.next_if(is_space).is_some() {}
        if input.rest.peek().is_none() {
            return Ok(lexemes);
        }
        lexemes.push(Lexeme { word: input.word()?.into_bytes(), positions: input.positions()? });
    }
}

pub(super) fn write_text(lexemes: &[Lexeme], out: &mut Vec<u8>) {
    for (number, Lexeme { word, positions }) in lexemes.iter().enumerate() {
        out.extend_from_slice(if number == 0 { b"'" } else { b" '" });
        for &byte in word {
            out.extend(std::iter::repeat_n(byte, if b"'\\".contains(&byte) { 2 } else { 1 }));
        }
        out.push(b'\'');
        for (number, &Position { at, weight }) in positions.iter().enumerate() {
            let mark = if number == 0 { ':' } else { ',' };
            append(out, format_args!("{mark}{at}{}", ["", "C", "B", "A"][usize::from(weight)]));
        }
    }
}

pub(super) fn receive(mut bytes: &[u8]) -> Result<Vec<Lexeme>> {
    let short = || Error::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message");
    let mut lexemes = Vec::new();
    for _ in 0..u32::from_be_bytes(take(&mut bytes).ok_or_else(short)?) {
        let word = utf8(take_word(&mut bytes).ok_or_else(short)?)?.as_bytes().to_vec();
        let mut number = || take(&mut bytes).map(u16::from_be_bytes).ok_or_else(short);
        let position = |it: u16| Position { at: it & MAX_POSITION, weight: it >> 14 };
        let positions: Vec<_> =
            (0..number()?).map(|_| number().map(position)).collect::<Result<_>>()?;
        if word.is_empty() || positions.iter().any(|it| it.at == 0) {
            let message = "invalid tsvector: a word is empty, or a position is zero";
            return Err(Error::new(SqlState::INVALID_BINARY_REPRESENTATION, message));
        }
        lexemes.push(Lexeme { word, positions });
    }
    super::check_length(bytes, 0).map(|()| lexemes)
}

pub(super) fn send(lexemes: &[Lexeme], out: &mut Vec<u8>) {
    out.extend((lexemes.len() as u32).to_be_bytes());
    for Lexeme { word, positions } in lexemes {
        out.extend(word.iter().chain(&[0]));
        out.extend((positions.len() as u16).to_be_bytes());
        out.extend(positions.iter().flat_map(|it| (it.weight << 14 | it.at).to_be_bytes()));
    }
}

struct Input<'a> {
    text: &'a str,
    rest: Peekable<Chars<'a>>,
}

impl Input<'_> {
    fn word(&mut self) -> Result<String> {
        let (is_quoted, mut word) = (self.rest.next_if_eq(&'\'').is_some(), String::new());
        loop {
            let goes_on = |it: &char| is_quoted || word.is_empty() || !(is_space(it) || *it == ':');
            match self.rest.next_if(goes_on) {
                Some('\\') => {
                    let escaped = self.rest.next();
                    word.push(escaped.ok_or_else(|| self.error("there is no escaped character"))?);
                }
                Some('\'') if is_quoted && self.rest.next_if_eq(&'\'').is_none() => break,
                Some(other) => word.push(other),
                None if is_quoted => return Err(self.malformed()),
                None => break,
            }
        }
        if word.is_empty() { Err(self.malformed()) } else { Ok(word) }
    }

    fn positions(&mut self) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        while self.rest.next_if_eq(if positions.is_empty() { &':' } else { &',' }).is_some() {
            let digits =
                std::iter::from_fn(|| self.rest.next_if(char::is_ascii_digit)?.to_digit(10));
            let at = digits.reduce(|at, digit| (at * 10 + digit).min(MAX_POSITION.into()));
            let (at, mut weight) = (at.ok_or_else(|| self.malformed())? as u16, 0);
            if at == 0 {
                return Err(self.error("wrong position info in tsvector"));
            }
            while let Some(mark) = self.rest.next_if(|it| *it != ',' && !is_space(it)) {
                weight = match (weight, mark.to_ascii_uppercase()) {
                    (_, '0'..='9') => weight,
                    (0, '*') => 3,
                    (0, letter @ 'A'..='D') => 'D' as u16 - letter as u16,
                    _ => return Err(self.malformed()),
                };
            }
            positions.push(Position { at, weight });
        }
        Ok(positions)
    }

    fn malformed(&self) -> Error {
        self.error("syntax error in tsvector")
    }

    fn error(&self, problem: &str) -> Error {
        Error::new(SqlState::SYNTAX_ERROR, format!("{problem}: \"{}\"", self.text))
    }
}

fn is_space(character: &char) -> bool {
    character.is_ascii_whitespace() || *character == '\x0B'
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// Also takes the NUL that ends it.
fn take_word<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.iter().position(|&byte| byte == 0)?;
    bytes.split_off(..=length)?.get(..length)
}

fn too_long(problem: &str, bytes: usize, most: usize) -> Error {
    let message = format!("{problem} ({bytes} bytes, max {most} bytes)");
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}
