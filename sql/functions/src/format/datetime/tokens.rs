//! Splits a date, a time or an interval into fields, and reads the numbers in them.

use tidewell_data::{Error, SqlState, Type};

use super::value::{Clock, SECOND, overflow};
use super::words::Word;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    /// Parts joined by punctuation: a date, or the name of a zone.
    Joined,
    Time,
    /// A number or a time with a sign.
    Signed,
    Word,
}

/// Its text is ASCII, in lower case.
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) text: String,
}

pub(super) enum Problem {
    Format,
    Field,
    /// A field that another order of day and month might allow.
    Order,
    Offset,
    Other(Error),
}

pub(super) type Parsed<T> = Result<T, Problem>;

const MAX_TOKENS: usize = 25;
const MAX_TOKEN_BYTES: usize = 255;

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Problem {
    pub(super) fn explain(self, ty: &Type, text: &str) -> Error {
        let field = |of| format!("{of} field value out of range: \"{text}\"");
        match self {
            Self::Format => {
                let name = ty.to_string().replace(" without time zone", "");
                let message = format!("invalid input syntax for type {name}: \"{text}\"");
                Error::new(SqlState::INVALID_DATETIME_FORMAT, message)
            }
            Self::Field if *ty == Type::Interval => {
                Error::new(SqlState::INTERVAL_FIELD_OVERFLOW, field("interval"))
            }
            Self::Field => overflow(field("date/time")),
            Self::Order => overflow(field("date/time"))
                .with_hint("The DateStyle setting decides the order of day, month and year."),
            Self::Offset => {
                let message = format!("time zone displacement out of range: \"{text}\"");
                Error::new(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, message)
            }
            Self::Other(error) => error,
        }
    }
}

pub(super) fn split(text: &str) -> Parsed<Vec<Token>> {
    let mut scanner = Scanner { rest: text.as_bytes(), taken: String::new() };
    let mut tokens = Vec::new();
    while let Some(&first) = scanner.rest.first() {
        let kind = match first {
            b'0'..=b'9' => scanner.number(),
            b'.' => scanner.one().digits("").is(Kind::Number),
            b'+' | b'-' => scanner.signed()?,
            _ if first.is_ascii_alphabetic() => scanner.word(),
            _ if first.is_ascii_punctuation() || first.is_ascii_whitespace() => {
                scanner.rest = &scanner.rest[1..];
                continue;
            }
            _ => return Err(Problem::Format),
        };
        require(tokens.len() < MAX_TOKENS && scanner.taken.len() <= MAX_TOKEN_BYTES)?;
        tokens.push(Token { kind, text: std::mem::take(&mut scanner.taken) });
    }
    Ok(tokens)
}

pub(super) fn require(well_formed: bool) -> Parsed<()> {
    if well_formed { Ok(()) } else { Err(Problem::Format) }
}

/// The signed integer that starts a text, or else 0, and what follows it.
pub(super) fn long(text: &str) -> Parsed<(i64, &str)> {
    let sign = usize::from(text.starts_with(['+', '-']));
    match text[sign..].bytes().take_while(u8::is_ascii_digit).count() {
        0 => Ok((0, text)),
        digits => {
            let (number, rest) = text.split_at(sign + digits);
            Ok((number.parse().map_err(|_| Problem::Field)?, rest))
        }
    }
}

/// Like [`long`], within 32 bits.
pub(super) fn integer(text: &str) -> Parsed<(i64, &str)> {
    long(text).and_then(|it| i32::try_from(it.0).map(|_| it).map_err(|_| Problem::Field))
}

/// Takes nothing, or a point and digits.
pub(super) fn fraction(text: &str) -> Parsed<f64> {
    if matches!(text, "" | ".") {
        return Ok(0.0);
    }
    require(text.starts_with('.'))?;
    text.parse().map_err(|_| Problem::Format)
}

pub(super) fn microseconds(text: &str) -> Parsed<i64> {
    Ok((fraction(text)? * SECOND as f64).round_ties_even() as i64)
}

/// `h:m`, `h:m:s.f` or `m:s.f`.
pub(super) fn clock(text: &str) -> Parsed<Clock> {
    let (first, rest) = long(text)?;
    let (second, rest) = integer(rest.strip_prefix(':').ok_or(Problem::Format)?)?;
    let (hour, minute, (second, rest)) = match rest.strip_prefix(':') {
        Some(rest) => (first, second, integer(rest)?),
        None if rest.is_empty() => (first, second, (0, rest)),
        None => (0, first, (second, rest)),
    };
    let micro = microseconds(rest)?;
    let valid = hour >= 0 && (0..60).contains(&minute) && (0..=60).contains(&second);
    if valid { Ok(Clock { hour, minute, second, micro }) } else { Err(Problem::Field) }
}

/// `+h`, `+hhmm`, `+h:m` or `+h:m:s`, in seconds east of Greenwich.
pub(super) fn offset(text: &str) -> Parsed<i64> {
    let digits = text.strip_prefix(['+', '-']).ok_or(Problem::Format)?;
    let part = |text| integer(text).map_err(|_| Problem::Offset);
    let (mut hours, mut rest) = part(digits)?;
    let mut smaller = [0, 0];
    if rest.is_empty() && digits.len() > 2 {
        (hours, smaller[0]) = (hours / 100, hours % 100);
    }
    for slot in &mut smaller {
        if let Some(after) = rest.strip_prefix(':') {
            (*slot, rest) = part(after)?;
        }
    }
    if !(0..16).contains(&hours) || smaller.iter().any(|part| !(0..60).contains(part)) {
        return Err(Problem::Offset);
    }
    require(rest.is_empty())?;
    let size = hours * 3600 + smaller[0] * 60 + smaller[1];
    Ok(if text.starts_with('-') { -size } else { size })
}

struct Scanner<'a> {
    rest: &'a [u8],
    taken: String,
}

impl Scanner<'_> {
    fn number(&mut self) -> Kind {
        match self.digits("").peek() {
            b':' => self.digits(":.").is(Kind::Time),
            mark @ (b'-' | b'/' | b'.') => {
                if !self.one().peek().is_ascii_digit() {
                    self.take(|byte| byte.is_ascii_alphanumeric() || byte == mark).is(Kind::Joined)
                } else if self.digits("").peek() == mark {
                    self.take(|byte| byte.is_ascii_digit() || byte == mark).is(Kind::Joined)
                } else if mark == b'.' {
                    Kind::Number
                } else {
                    Kind::Joined
                }
            }
            _ => Kind::Number,
        }
    }

    fn word(&mut self) -> Kind {
        let joined = match self.letters().peek() {
            b'-' | b'/' | b'.' => true,
            b'+' | b'0'..=b'9' => Word::find(&self.taken).is_none(),
            _ => false,
        };
        if !joined {
            return Kind::Word;
        }
        self.take(|byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(&byte)).is(Kind::Joined)
    }

    fn signed(&mut self) -> Parsed<Kind> {
        self.rest = self.one().rest.trim_ascii_start();
        match self.peek() {
            b'0'..=b'9' => Ok(self.digits(":.-").is(Kind::Signed)),
            next if next.is_ascii_alphabetic() => Ok(self.letters().is(Kind::Word)),
            _ => Err(Problem::Format),
        }
    }

    fn peek(&self) -> u8 {
        self.rest.first().copied().unwrap_or(0)
    }

    fn one(&mut self) -> &mut Self {
        self.taken.push(self.peek().to_ascii_lowercase().into());
        self.rest = &self.rest[1..];
        self
    }

    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> &mut Self {
        while wanted(self.peek()) {
            self.one();
        }
        self
    }

    fn digits(&mut self, or: &str) -> &mut Self {
        self.take(|byte| byte.is_ascii_digit() || or.as_bytes().contains(&byte))
    }

    fn letters(&mut self) -> &mut Self {
        self.take(|byte| byte.is_ascii_alphabetic())
    }

    fn is(&self, kind: Kind) -> Kind {
        kind
    }
}
