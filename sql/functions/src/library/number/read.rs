//! `to_number`. Each token of the picture takes about one character, and skips what it does not expect.

use tidewell_data::numeric::{Decimal, Integer, Rounding};
use tidewell_data::{Error, Numeric, Result};

use super::picture::{Picture, Token};
use crate::errors::out_of_range;
use crate::format::numeric;
use crate::library::numeric::SIGNIFICANT_DIGITS;

pub(super) fn to_number(text: &str, template: &str) -> Result<Option<Numeric>> {
    let picture = Picture::parse(template)?;
    if template.is_empty() {
        return Ok(None);
    } else if picture.is_roman() || picture.has(Token::Exponent) {
        return Err(Error::unsupported("\"RN\" or \"EEEE\" in to_number"));
    }
    let mut reader =
        Reader { picture: &picture, rest: text, sign: None, digits: String::new(), decimals: None };
    picture.tokens.iter().for_each(|&token| reader.read(token));
    let number = numeric::parse(&format!("{}{}", reader.sign.unwrap_or(' '), reader.digits))?;
    let Numeric::Finite(decimal) = &number else { return Ok(Some(number)) };
    if !decimal.units.is_zero() && decimal.exponent() > (picture.whole + picture.shift) as i32 {
        return Err(out_of_range("numeric field overflow"));
    } else if !picture.has(Token::Shift) {
        return Ok(Some(number));
    }
    let factor = Decimal::scientific(Integer::ONE, -(picture.shift as i32));
    Numeric::checked(decimal * &factor.round(SIGNIFICANT_DIGITS, Rounding::Nearest)).map(Some)
}

struct Reader<'a> {
    picture: &'a Picture,
    rest: &'a str,
    sign: Option<char>,
    /// With the point, if it has been read.
    digits: String,
    decimals: Option<usize>,
}

impl Reader<'_> {
    fn read(&mut self, token: Token) {
        let signs: &[char] = match token {
            Token::Minus => &['-'],
            Token::Plus => &['+'],
            _ => &['-', '+'],
        };
        match token {
            Token::Digit | Token::Zero | Token::Point => self.read_place(token),
            Token::Comma if !self.picture.has(Token::Compact) => _ = self.take(&[',']),
            Token::Minus | Token::Plus | Token::Sign if self.rest.starts_with(signs) => {
                self.sign = self.take(signs);
            }
            Token::Minus | Token::Plus | Token::Sign | Token::Currency => self.skip_decoration(),
            Token::Ordinal(_) if !self.picture.has(Token::Point) => {
                self.skip_decoration();
                self.skip_decoration();
            }
            Token::Literal(_) => _ = self.next(),
            _ => {}
        }
    }

    fn read_place(&mut self, token: Token) {
        let picture = self.picture;
        let has_digits = |digits: &str| !matches!(digits, "" | ".");
        self.take(&[' ']);
        if self.sign.is_none() && token != Token::Point && !has_digits(&self.digits) {
            let is_bracket = picture.has(Token::Brackets) && self.take(&['<']).is_some();
            self.sign = if is_bracket { Some('-') } else { self.take(&['-', '+']) };
        }
        match self.next() {
            Some('0'..='9') if self.decimals == Some(picture.decimals) => return,
            Some(digit @ '0'..='9') => {
                self.digits.push(digit);
                self.decimals = self.decimals.map(|count| count + 1);
            }
            Some('.') if picture.has(Token::Point) && self.decimals.is_none() => {
                self.digits.push('.');
                self.decimals = Some(0);
            }
            Some(sign @ ('-' | '+')) if picture.places_sign() && has_digits(&self.digits) => {
                self.sign = self.sign.or(Some(sign));
                return;
            }
            _ => return,
        }
        if self.sign.is_none() && picture.has(Token::Anchor) && has_digits(&self.digits) {
            self.sign = self.take(&['-', '+']);
        }
    }

    fn skip_decoration(&mut self) {
        if !self.rest.starts_with(|next| matches!(next, '0'..='9' | '.' | ',' | '+' | '-')) {
            self.next();
        }
    }

    fn take(&mut self, wanted: &[char]) -> Option<char> {
        if self.rest.starts_with(wanted) { self.next() } else { None }
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }
}
