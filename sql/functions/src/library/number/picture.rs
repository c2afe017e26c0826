//! The templates of `to_char` and `to_number`, such as `FM9G999D00`, in the C locale.

use tidewell_data::{Error, Result, SqlState};

/// The longest template. It keeps the digits that one can ask for within a `numeric`'s.
const MAX_TEMPLATE_BYTES: usize = 16_000;

const KEYWORDS: &[(&str, Token)] = &[
    ("9", Token::Digit),
    ("0", Token::Zero),
    (".", Token::Point),
    ("D", Token::Point),
    (",", Token::Comma),
    ("G", Token::Comma),
    ("L", Token::Currency),
    ("MI", Token::Minus),
    ("PL", Token::Plus),
    ("SG", Token::Sign),
    ("PR", Token::Brackets),
    ("SP", Token::Ignored),
    ("S", Token::Anchor),
    ("RN", Token::Roman(Case::Upper)),
    ("TH", Token::Ordinal(Case::Upper)),
    ("V", Token::Shift),
    ("EEEE", Token::Exponent),
    ("FM", Token::Compact),
    ("B", Token::Ignored),
    ("C", Token::Ignored),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    Digit,
    Zero,
    Point,
    Comma,
    Currency,
    Minus,
    Plus,
    Sign,
    Brackets,
    /// A sign that stays next to the digits.
    Anchor,
    Roman(Case),
    Ordinal(Case),
    Shift,
    Exponent,
    Compact,
    Ignored,
    Literal(char),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    Upper,
    Lower,
}

#[derive(Default)]
pub(super) struct Picture {
    pub(super) tokens: Vec<Token>,
    /// The digits before the point, after it, and after `V`.
    pub(super) whole: usize,
    pub(super) decimals: usize,
    pub(super) shift: usize,
    /// The digit from which leading zeros show.
    pub(super) zeros_from: Option<usize>,
    /// How many digits there are up to the last `0`.
    pub(super) zeros_until: usize,
    /// How many digits stand before an `S` that precedes the point.
    pub(super) anchor_at: Option<usize>,
    /// Each token that is no literal, once.
    seen: Vec<Token>,
}

impl Picture {
    pub(super) fn parse(template: &str) -> Result<Self> {
        if template.len() > MAX_TEMPLATE_BYTES {
            let message = format!("a number's format may have at most {MAX_TEMPLATE_BYTES} bytes");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let (mut picture, mut rest, mut is_quoted) = (Self::default(), template.chars(), false);
        loop {
            if !is_quoted && let Some((token, after)) = keyword(rest.as_str()) {
                picture.add(token)?;
                rest = after.chars();
                continue;
            }
            match rest.next() {
                None => return Ok(picture),
                Some('"') => is_quoted = !is_quoted,
                Some('\\') if is_quoted || rest.as_str().starts_with('"') => {
                    picture.tokens.push(Token::Literal(rest.next().unwrap_or('\\')));
                }
                Some(character) => picture.tokens.push(Token::Literal(character)),
            }
        }
    }

    pub(super) fn has(&self, token: Token) -> bool {
        self.seen.contains(&token)
    }

    pub(super) fn is_roman(&self) -> bool {
        self.has(Token::Roman(Case::Upper)) || self.has(Token::Roman(Case::Lower))
    }

    /// Whether it has `MI`, `PL` or `SG`.
    pub(super) fn places_sign(&self) -> bool {
        [Token::Minus, Token::Plus, Token::Sign].into_iter().any(|token| self.has(token))
    }

    fn add(&mut self, token: Token) -> Result<()> {
        if let Some(problem) = self.conflict(token) {
            return Err(Error::new(SqlState::SYNTAX_ERROR, problem));
        }
        let is_whole = !self.has(Token::Point);
        match token {
            Token::Digit if self.has(Token::Shift) => self.shift += 1,
            Token::Digit | Token::Zero if is_whole => self.whole += 1,
            Token::Digit | Token::Zero => self.decimals += 1,
            Token::Anchor if is_whole => self.anchor_at = Some(self.whole),
            _ => {}
        }
        if token == Token::Zero {
            self.zeros_from = self.zeros_from.or(is_whole.then(|| self.whole - 1));
            self.zeros_until = self.whole + self.decimals;
        }
        if !self.has(token) {
            self.seen.push(token);
        }
        self.tokens.push(token);
        Ok(())
    }

    fn conflict(&self, token: Token) -> Option<&'static str> {
        use Token::{
            Anchor, Brackets, Compact, Digit, Exponent, Minus, Plus, Point, Shift, Sign, Zero,
        };
        let is_signed = self.places_sign() || self.has(Anchor);
        Some(match token {
            _ if self.has(Exponent) => "\"EEEE\" must be the last pattern used",
            Digit | Zero if self.has(Brackets) => "digits must be ahead of \"PR\"",
            Point if self.has(Point) => "multiple decimal points",
            Point | Shift if self.has(if token == Point { Shift } else { Point }) => {
                "cannot use \"V\" and decimal point together"
            }
            Anchor if is_signed || self.has(Brackets) => "cannot use \"S\" with another sign",
            Minus | Plus | Sign if self.has(Anchor) => "cannot use \"S\" with another sign",
            Brackets if is_signed => "cannot use \"PR\" with another sign",
            Exponent
                if is_signed
                    || self.is_roman()
                    || [Compact, Brackets, Shift].into_iter().any(|other| self.has(other)) =>
            {
                "\"EEEE\" is incompatible with other formats"
            }
            _ => return None,
        })
    }
}

/// A keyword is all in one case.
fn keyword(text: &str) -> Option<(Token, &str)> {
    KEYWORDS.iter().find_map(|&(word, token)| {
        let (start, rest) = text.split_at_checked(word.len())?;
        let is_lower = start.bytes().eq(word.bytes().map(|byte| byte.to_ascii_lowercase()));
        match token {
            Token::Roman(_) if is_lower => Some((Token::Roman(Case::Lower), rest)),
            Token::Ordinal(_) if is_lower => Some((Token::Ordinal(Case::Lower), rest)),
            _ => (is_lower || start == word).then_some((token, rest)),
        }
    })
}
