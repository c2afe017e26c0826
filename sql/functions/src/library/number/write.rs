//! `to_char` for numbers.

use tidewell_data::numeric::{Decimal, Integer, Rounding};
use tidewell_data::{Numeric, Result, Type};

use super::picture::{Case, Picture, Token};
use crate::format::float::{DOUBLE_DIGITS, REAL_DIGITS, mantissa_and_exponent};
use crate::library::Library;
use crate::library::convert::{to_integer, typed};
use crate::library::integer::Width;

/// The length of the longest Roman numeral.
const ROMAN_WIDTH: usize = 15;

pub(super) fn register(library: &mut Library) {
    library.scalar("to_char", numeric_to_char);
    for ty in [Type::Int4, Type::Int8] {
        let write = |word: i64, template: &str| numeric_to_char(i128::from(word).into(), template);
        library.define("to_char", typed(write, &[ty], Type::Text));
    }
    for (ty, digits) in [(Type::Float4, REAL_DIGITS), (Type::Float8, DOUBLE_DIGITS)] {
        let write = move |float: f64, template: &str| float_to_char(float, digits, template);
        library.define("to_char", typed(write, &[ty], Type::Text));
    }
}

fn numeric_to_char(number: Numeric, template: &str) -> Result<String> {
    let picture = Picture::parse(template)?;
    if picture.is_roman() {
        return Ok(lay_out(&picture, &roman(to_integer(number, Width::of(&Type::Int4))?)));
    }
    let decimals = picture.decimals as i32;
    Ok(match (&number, picture.has(Token::Exponent)) {
        (Numeric::Finite(decimal), true) => {
            let exponent = if decimal.units.is_zero() { 0 } else { decimal.exponent() - 1 };
            let mantissa = shifted(decimal, -exponent).round(decimals, Rounding::Nearest);
            scientific(&Numeric::Finite(mantissa).to_string(), exponent)
        }
        (Numeric::Finite(decimal), false) => {
            let rounded = shifted(decimal, picture.shift as i32).round(decimals, Rounding::Nearest);
            lay_out(&picture, &Numeric::Finite(rounded).to_string())
        }
        (_, true) => no_exponent(&picture),
        (_, false) => lay_out(&picture, &number.to_string()),
    })
}

/// Shows no more than the `digits` that the type can hold.
fn float_to_char(float: f64, digits: usize, template: &str) -> Result<String> {
    let mut picture = Picture::parse(template)?;
    if picture.is_roman() {
        return Ok(lay_out(&picture, &roman(float.round_ties_even() as i64)));
    } else if picture.has(Token::Exponent) {
        let text = format!("{float:.*e}", picture.decimals);
        let (mantissa, exponent) = mantissa_and_exponent(&text);
        return Ok(if float.is_finite() {
            scientific(mantissa, exponent)
        } else {
            no_exponent(&picture)
        });
    }
    let float = float * 10_f64.powi(picture.shift as i32);
    let spell =
        |float: f64, decimals: usize| format!("{float:.decimals$}").replace("inf", "Infinity");
    picture.decimals = picture.decimals.min(digits.saturating_sub(spell(float.abs(), 0).len()));
    Ok(lay_out(&picture, &spell(float, picture.decimals)))
}

fn shifted(decimal: &Decimal, places: i32) -> Decimal {
    decimal * &Decimal::scientific(Integer::ONE, places)
}

fn scientific(mantissa: &str, exponent: i32) -> String {
    format!("{}{mantissa}e{exponent:+03}", if mantissa.starts_with('-') { "" } else { " " })
}

fn no_exponent(picture: &Picture) -> String {
    format!(" {}.{}", "#".repeat(picture.whole), "#".repeat(picture.decimals + 4))
}

fn roman(mut number: i64) -> String {
    if !(1..4000).contains(&number) {
        return "#".repeat(ROMAN_WIDTH);
    }
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut numeral = String::new();
    for (value, letters) in values.into_iter().zip("M CM D CD C XC L XL X IX V IV I".split(' ')) {
        numeral += &letters.repeat((number / value) as usize);
        number %= value;
    }
    numeral
}

/// Fits a number, already rounded and spelled, to the picture.
fn lay_out(picture: &Picture, number: &str) -> String {
    let mut writer = Writer::new(picture, number);
    picture.tokens.iter().for_each(|&token| writer.write(token));
    writer.out
}

struct Writer<'a> {
    picture: &'a Picture,
    is_negative: bool,
    is_compact: bool,
    /// Without the sign, and how many have been used.
    digits: String,
    used: usize,
    /// How many places the picture has before the first digit.
    spare: usize,
    /// With `FM`, the last of `digits` that is not a trailing zero to drop.
    last_shown: Option<usize>,
    /// How many places for digits have been passed, and after how many a closing sign stands.
    place: usize,
    places: usize,
    owes_sign: bool,
    /// The last place showed a digit, so a comma may follow.
    in_number: bool,
    /// The picture has wanted a digit that the number lacks, which ends the output.
    is_cut: bool,
    out: String,
}

impl<'a> Writer<'a> {
    fn new(picture: &'a Picture, number: &str) -> Self {
        let (is_negative, is_compact) = (number.starts_with('-'), picture.has(Token::Compact));
        let mut digits = number.trim_start_matches('-').to_owned();
        let (whole, needed) =
            (picture.whole + picture.shift, digits.find('.').unwrap_or(digits.len()));
        if needed > whole && !picture.is_roman() {
            digits = format!("{}.{}", "#".repeat(whole), "#".repeat(picture.decimals));
        }
        let spare = whole.saturating_sub(needed);
        let drops_zeros = is_compact && picture.has(Token::Point) && digits.contains('.');
        let last_shown = drops_zeros.then(|| {
            let forced = picture.zeros_until.saturating_sub(spare).min(digits.len() - 1);
            forced.max(digits.trim_end_matches('0').len() - 1)
        });
        let owes_sign = match picture.places_sign() {
            true => !picture.has(Token::Minus) && !picture.has(Token::Sign),
            false => is_negative || !is_compact || picture.has(Token::Anchor),
        };
        let places = whole + picture.decimals + usize::from(picture.has(Token::Point));
        Self {
            picture,
            is_negative,
            is_compact,
            digits,
            used: 0,
            spare,
            last_shown,
            place: 0,
            places,
            owes_sign,
            in_number: false,
            is_cut: false,
            out: String::new(),
        }
    }

    fn write(&mut self, token: Token) {
        let is_roman = self.picture.is_roman();
        match token {
            _ if self.is_cut => {}
            Token::Digit | Token::Zero | Token::Point if !is_roman => self.write_place(token),
            Token::Comma if self.in_number => self.out.push(','),
            Token::Minus if self.is_negative && !is_roman => self.out.push('-'),
            Token::Plus if !self.is_negative && !is_roman => self.out.push('+'),
            Token::Comma | Token::Minus | Token::Plus => self.blank(),
            Token::Sign if is_roman => self.is_cut = true,
            Token::Sign => self.out.push(self.sign()),
            Token::Currency => self.out.push(' '),
            Token::Literal(character) => self.out.push(character),
            Token::Roman(case) => {
                let width = if self.is_compact { 0 } else { ROMAN_WIDTH };
                self.write_cased(&format!("{:>width$}", self.digits), case);
            }
            Token::Ordinal(case) if !self.is_negative && !self.picture.has(Token::Point) => {
                let suffix = match self.digits.as_bytes() {
                    [.., b'1', b'0'..=b'9'] | [.., b'0' | b'4'..=b'9'] => "TH",
                    [.., b'1'] => "ST",
                    [.., b'2'] => "ND",
                    [.., b'3'] => "RD",
                    _ => "",
                };
                self.write_cased(suffix, case);
            }
            _ => {}
        }
    }

    fn write_place(&mut self, token: Token) {
        let Picture { zeros_from, decimals, anchor_at, whole, shift, .. } = *self.picture;
        let is_anchored = self.picture.has(Token::Anchor);
        let sign_trails = is_anchored && anchor_at.is_none_or(|at| at == whole + shift);
        let has_started =
            self.place >= self.spare || zeros_from.is_some_and(|from| from <= self.place);
        let ends_at_point =
            self.last_shown.is_some_and(|last| self.digits.as_bytes()[last] == b'.');
        // The zero before the point of a fraction is left out.
        let is_lone_zero =
            zeros_from.is_none() && self.used == 0 && self.digits.starts_with('0') && decimals > 0;
        if self.owes_sign && has_started && (!is_lone_zero || ends_at_point) && !sign_trails {
            self.owes_sign = false;
            match self.is_negative {
                _ if is_anchored => self.out.push(self.sign()),
                true => self.out.push(if self.picture.has(Token::Brackets) { '<' } else { '-' }),
                false => self.blank(),
            }
        }
        self.in_number = false;
        if !has_started {
            self.blank();
        } else if self.place < self.spare {
            self.write_digit('0');
        } else {
            match self.digits[self.used..].chars().next() {
                Some('.') => self.out.push('.'),
                _ if token != Token::Zero
                    && self.last_shown.is_some_and(|last| self.used > last) => {}
                _ if is_lone_zero && ends_at_point => self.out.push('0'),
                _ if is_lone_zero => self.blank(),
                Some(digit) => self.write_digit(digit),
                None => self.is_cut = true,
            }
            self.used = self.digits.len().min(self.used + 1);
        }
        self.place += 1;
        let is_last = self.place == self.places && self.last_shown != Some(self.used);
        match self.is_negative {
            _ if !is_last || self.is_cut => {}
            _ if sign_trails => self.out.push(self.sign()),
            _ if self.owes_sign || !self.picture.has(Token::Brackets) => {}
            true => self.out.push('>'),
            false => self.blank(),
        }
    }

    fn write_digit(&mut self, digit: char) {
        self.out.push(digit);
        self.in_number = true;
    }

    fn write_cased(&mut self, upper: &str, case: Case) {
        self.out += &if case == Case::Lower { upper.to_ascii_lowercase() } else { upper.into() };
    }

    fn blank(&mut self) {
        self.out.extend((!self.is_compact).then_some(' '));
    }

    fn sign(&self) -> char {
        if self.is_negative { '-' } else { '+' }
    }
}
