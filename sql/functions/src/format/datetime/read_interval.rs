//! Reads intervals: with units, in the SQL standard's forms, and in those of ISO 8601.

use tidewell_data::calendar::IntervalStyle;

use super::modifier::IntervalModifier;
use super::tokens::{self, Kind, Parsed, Problem, Token, require};
use super::value::{Clock, DAY, HOUR, Interval, MINUTE, SECOND};
use super::words::Unit;

pub(super) fn read(text: &str, fields: IntervalModifier, style: IntervalStyle) -> Parsed<Interval> {
    let total = match tokens::split(text).and_then(|tokens| with_units(&tokens, fields, style)) {
        Err(Problem::Format) => iso_8601(text)?,
        other => other?,
    };
    let months = i128::from(total.years) * 12 + i128::from(total.months);
    Ok(Interval::checked(months, total.days.into(), total.micros.into())?)
}

#[derive(Default)]
struct Total {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

/// The two parts have the same sign.
#[derive(Clone, Copy)]
struct Amount {
    whole: i64,
    fraction: f64,
}

impl Total {
    /// A fraction spills into the smaller fields, though that of a year stops at months.
    fn add(&mut self, amount: Amount, unit: Unit) -> Parsed<()> {
        let Amount { whole, fraction } = amount;
        let add = |field: &mut i32, count: i64, scale: i32| {
            let more = i32::try_from(count).ok().and_then(|count| count.checked_mul(scale));
            more.and_then(|it| field.checked_add(it)).map(|it| *field = it).ok_or(Problem::Field)
        };
        match unit {
            Unit::Microsecond => self.add_time(amount, 1),
            Unit::Millisecond => self.add_time(amount, 1000),
            Unit::Second => self.add_time(amount, SECOND),
            Unit::Minute => self.add_time(amount, MINUTE),
            Unit::Hour => self.add_time(amount, HOUR),
            Unit::Day | Unit::Week | Unit::Month => {
                let length = if unit == Unit::Day { 1 } else { 7 };
                let days = if unit == Unit::Month {
                    add(&mut self.months, whole, 1).map(|()| fraction * 30.0)?
                } else {
                    add(&mut self.days, whole, length).map(|()| fraction * f64::from(length))?
                };
                add(&mut self.days, days as i64, 1)?;
                self.add_time(Amount { whole: 0, fraction: days.fract() }, DAY)
            }
            Unit::Year | Unit::Decade | Unit::Century | Unit::Millennium => {
                let scale = 10_i32.pow(unit as u32 - Unit::Year as u32);
                add(&mut self.years, whole, scale)?;
                let months = (fraction * f64::from(scale) * 12.0).round_ties_even();
                add(&mut self.months, months as i64, 1)
            }
            _ => Err(Problem::Format),
        }
    }

    fn add_time(&mut self, amount: Amount, scale: i64) -> Parsed<()> {
        let part = amount.fraction * scale as f64;
        let part = part as i64 + part.fract().round_ties_even() as i64;
        let sum = || self.micros.checked_add(amount.whole.checked_mul(scale)?)?.checked_add(part);
        self.micros = sum().ok_or(Problem::Field)?;
        Ok(())
    }
}

impl Amount {
    fn negated(self) -> Parsed<Self> {
        Ok(Self {
            whole: self.whole.checked_neg().ok_or(Problem::Field)?,
            fraction: -self.fraction,
        })
    }
}

impl From<i64> for Amount {
    fn from(whole: i64) -> Self {
        Self { whole, fraction: 0.0 }
    }
}

/// Goes backwards, so that each unit is known before its number.
fn with_units(tokens: &[Token], fields: IntervalModifier, style: IntervalStyle) -> Parsed<Total> {
    let bit = |unit: Unit| 1_u32 << unit as u32;
    let up_to = |unit: Unit| bit(unit) * 2 - 1;
    // In the standard, a sign that stands alone at the front belongs to every field.
    let all_negative = style == IntervalStyle::SqlStandard
        && tokens.split_first().is_some_and(|(first, rest)| {
            first.text.starts_with('-') && !rest.iter().any(|it| it.text.starts_with(['+', '-']))
        });
    // Each part gets its sign before it is added, since the least value of a field has no negation.
    let ago = tokens.iter().any(|token| token.text == "ago");
    let (mut total, mut seen) = (Total::default(), 0);
    let mut next = Some(fields.last());
    for Token { kind, text } in tokens.iter().rev() {
        let negative = all_negative || text.starts_with('-');
        let found = if *kind == Kind::Word {
            next = Unit::of_length(text);
            require(next.is_some() || text == "ago").map(|()| 0)?
        } else if *kind == Kind::Time || *kind == Kind::Signed && text.contains(':') {
            let sign = if negative == ago { 1 } else { -1 };
            let micros = time(text.trim_start_matches(['+', '-']), sign, fields);
            total.micros =
                if *kind == Kind::Time { micros? } else { micros.or(Err(Problem::Format))? };
            next = Some(Unit::Day);
            up_to(Unit::Hour)
        } else {
            let (whole, rest) = tokens::long(text)?;
            let mut amount = Amount::from(whole);
            if let Some(months) = rest.strip_prefix('-') {
                let (months, rest) = tokens::integer(months)?;
                let months =
                    Some(months).filter(|it| (0..12).contains(it)).ok_or(Problem::Field)?;
                require(rest.is_empty())?;
                let months = if text.starts_with('-') { -months } else { months };
                let sum = whole.checked_mul(12).and_then(|years| years.checked_add(months));
                (amount.whole, next) = (sum.ok_or(Problem::Field)?, Some(Unit::Month));
            } else {
                amount.fraction = tokens::fraction(rest)?;
            }
            if negative {
                amount.whole = amount.whole.min(amount.whole.saturating_neg());
                amount.fraction = -amount.fraction;
            }
            let unit = next.ok_or(Problem::Format)?;
            total.add(if ago { amount.negated()? } else { amount }, unit)?;
            if unit == Unit::Hour {
                next = Some(Unit::Day);
            }
            if unit == Unit::Second && amount.fraction != 0.0 { up_to(unit) } else { bit(unit) }
        };
        require(found & seen == 0)?;
        seen |= found;
    }
    require(seen != 0).map(|()| total)
}

fn time(text: &str, sign: i64, fields: IntervalModifier) -> Parsed<i64> {
    let is_short = text.matches(':').count() == 1 && !text.contains('.');
    let clock: Clock = if is_short && fields.is_minute_to_second() {
        tokens::clock(&format!("0:{text}"))?
    } else {
        tokens::clock(text)?
    };
    let [hour, minute, second, micro] =
        [clock.hour, clock.minute, clock.second, clock.micro].map(|part| sign * part);
    Clock { hour, minute, second, micro }.micros().ok_or(Problem::Field)
}

/// `P1Y2M3DT4H5M6S`, `P0001-02-03T04:05:06` or `P00010203T040506`.
fn iso_8601(text: &str) -> Parsed<Total> {
    use Unit::{Day, Hour, Minute, Month, Second, Week, Year};
    let body = text.strip_prefix('P').filter(|body| !body.is_empty()).ok_or(Problem::Format)?;
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    let mut total = Total::default();
    let date_units = [('Y', Year), ('M', Month), ('D', Day), ('W', Week)];
    iso_half(date, &date_units, ('-', 8), &mut total)?;
    iso_half(time, &[('H', Hour), ('M', Minute), ('S', Second)], (':', 6), &mut total)?;
    Ok(total)
}

/// Without letters, the first three units are parted by `mark`, or run together in `width` digits.
fn iso_half(
    text: &str,
    units: &[(char, Unit)],
    (mark, width): (char, usize),
    total: &mut Total,
) -> Parsed<()> {
    if text.is_empty() {
        return Ok(());
    }
    let (mut amount, mut rest) = iso_number(text)?;
    let digits = text.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count();
    if rest.is_empty() && digits == width {
        let Amount { whole, fraction } = amount;
        total.add((whole / 10_000).into(), units[0].1)?;
        total.add((whole / 100 % 100).into(), units[1].1)?;
        total.add((whole % 100).into(), units[2].1)?;
        let smallest = if units[2].1 == Unit::Day { Unit::Day } else { Unit::Microsecond };
        return total.add(Amount { whole: 0, fraction }, smallest);
    }
    let mut by_position = (rest.is_empty() || rest.starts_with(mark)).then(|| units[..3].iter());
    loop {
        let unit = match &mut by_position {
            Some(units) => units.next().filter(|_| rest.is_empty() || rest.starts_with(mark)),
            None => units.iter().find(|(letter, _)| rest.starts_with(*letter)),
        };
        total.add(amount, unit.ok_or(Problem::Format)?.1)?;
        if rest.len() == usize::from(by_position.is_none()) {
            return Ok(());
        }
        (amount, rest) = iso_number(&rest[1..])?;
    }
}

fn iso_number(text: &str) -> Parsed<(Amount, &str)> {
    let continues = |&(at, byte): &(usize, u8)| match byte {
        b'+' | b'-' => (at == 0 && byte == b'-') || text[..at].ends_with(['e', 'E']),
        _ => byte.is_ascii_digit() || b".eE".contains(&byte),
    };
    let (number, rest) = text.split_at(text.bytes().enumerate().take_while(continues).count());
    let value = number.parse::<f64>().ok().filter(|it| it.is_finite()).ok_or(Problem::Format)?;
    if value.abs() > 1e15 {
        return Err(Problem::Field);
    }
    Ok((Amount { whole: value as i64, fraction: value.fract() }, rest))
}
