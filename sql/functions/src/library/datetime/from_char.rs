//! `to_date` and `to_timestamp`, which read text by a template.

use tidewell_data::{Env, Error, Result, SqlState};

use super::template::{self, Code, Field, Piece, ROMAN_MONTHS, bad_format, is_separator};
use crate::format::datetime::modifier::round;
use crate::format::datetime::value::{
    Civil, Clock, Date, Instant, JULIAN_2000, MINUTE, SECOND, Timestamp, overflow,
};
use crate::format::datetime::words::{MONTHS, WEEKDAYS};
use crate::library::Library;

pub(super) fn register(library: &mut Library) {
    library.scalar("to_date", |text: &str, template: &str| {
        Date::checked(Found::read(text, template)?.moment(text)?.0.0)
    });
    library.scalar("to_timestamp", |text: &str, template: &str, env: &Env| -> Result<Instant> {
        let found = Found::read(text, template)?;
        let (date, time) = found.moment(text)?;
        let at = match found.offset(text)? {
            Some(offset) => Timestamp::at(date, time - offset)?,
            None => Instant::at(date, time, &env.calendar.zone)?.0,
        };
        Ok(Instant(round(at.0, found.precision.unwrap_or(6)).map_or(at, Timestamp)))
    });
}

/// What the text has said. As in PostgreSQL, zero stands for what it has not.
#[derive(Default)]
struct Found {
    year: i64,
    year_digits: usize,
    century: i64,
    before_christ: i64,
    month: i64,
    week: i64,
    week_of_month: i64,
    day: i64,
    day_of_year: i64,
    /// From 1 for Monday.
    weekday: i64,
    julian: i64,
    clock: Clock,
    second_of_day: i64,
    twelve_hours: bool,
    afternoon: i64,
    precision: Option<i32>,
    /// The sign, the hours and the minutes.
    zone: Option<(i64, i64, i64)>,
    /// Whether the date is by ISO 8601's weeks, once that is known.
    by_weeks: Option<bool>,
}

struct Input<'a> {
    whole: &'a str,
    rest: &'a str,
    /// How many more characters have been skipped than the template has asked for.
    surplus: i64,
}

impl Found {
    fn read(text: &str, template: &str) -> Result<Self> {
        let pieces = template::parse(template)?;
        let (mut found, mut exact) = (Self::default(), false);
        let mut input = Input { whole: text, rest: text, surplus: 0 };
        for (at, piece) in pieces.iter().enumerate() {
            if input.rest.is_empty() {
                break;
            }
            exact |= matches!(piece, Piece::Field(Field { code: Code::Exact, .. }));
            if !exact && (at == 0 || matches!(piece, Piece::Field(_))) {
                input.skip_spaces();
            }
            match piece {
                Piece::Field(field) => {
                    let delimited = match pieces.get(at + 1) {
                        Some(Piece::Field(next)) => !next.code.is_number(),
                        Some(Piece::Literal(next)) => !next.is_ascii_digit(),
                        _ => true,
                    };
                    found.field(field, delimited, &mut input)?;
                    input.surplus = 0;
                    if !exact {
                        input.skip_spaces();
                    }
                }
                _ if exact => input.skip(),
                Piece::Separator(_) if input.rest.starts_with(is_separator) => input.skip(),
                Piece::Separator(_) => input.surplus -= 1,
                Piece::Literal(_) if input.surplus > 0 => input.surplus -= 1,
                Piece::Literal(_) => input.skip(),
            }
        }
        Ok(found)
    }

    fn field(&mut self, field: &Field, delimited: bool, input: &mut Input<'_>) -> Result<()> {
        use Code::*;
        let by_weeks = match field.code {
            IsoYear(_) | IsoWeek | IsoWeekday | IsoDayOfYear => Some(true),
            Year(_) | YearWithComma | MonthName | ShortMonthName | RomanMonth | Month
            | WeekOfYear | WeekOfMonth | DayOfYear | Day | Weekday => Some(false),
            _ => None,
        };
        if by_weeks.is_some_and(|it| *self.by_weeks.get_or_insert(it) != it) {
            return Err(bad_format("invalid combination of date conventions"));
        }
        let greedy = delimited || field.compact || field.ordinal.is_some();
        let number = |input: &mut Input<'_>, width| input.number(field, width, greedy);
        let dotted = field.spelling.contains('.');
        let short = |name: &'static str| &name[..3];
        self.twelve_hours |= matches!(field.code, Hour12 | HalfDay);
        let (slot, value) = match field.code {
            Exact => return Ok(()),
            ZoneName | Offset => {
                return Err(Error::unsupported(format_args!("reading \"{}\"", field.spelling)));
            }
            Era => {
                let names = if dotted { ["A.D.", "B.C."] } else { ["AD", "BC"] };
                (&mut self.before_christ, input.choice(field, &names)? - 1)
            }
            HalfDay => {
                let names = if dotted { ["A.M.", "P.M."] } else { ["AM", "PM"] };
                (&mut self.afternoon, input.choice(field, &names)? - 1)
            }
            MonthName => (&mut self.month, input.choice(field, &MONTHS)?),
            ShortMonthName => (&mut self.month, input.choice(field, &MONTHS.map(short))?),
            RomanMonth => (&mut self.month, input.choice(field, &ROMAN_MONTHS)?),
            DayName => (&mut self.weekday, (input.choice(field, &WEEKDAYS)? + 5) % 7 + 1),
            ShortDayName => {
                (&mut self.weekday, (input.choice(field, &WEEKDAYS.map(short))? + 5) % 7 + 1)
            }
            Year(digits) | IsoYear(digits) => {
                let (year, used) = number(input, digits)?;
                self.year_digits = digits;
                (&mut self.year, if digits < 4 && used < 4 { near_2020(year) } else { year })
            }
            YearWithComma => {
                let thousands = input.number(field, 1, true)?.0;
                input.choice(field, &[","])?;
                self.year_digits = 4;
                (&mut self.year, thousands * 1000 + number(input, 3)?.0)
            }
            Fraction(digits) => {
                if field.spelling.starts_with(['F', 'f']) {
                    self.precision = Some(digits as i32);
                }
                let (value, used) = number(input, digits)?;
                let places = used.min(if field.spelling.starts_with(['M', 'm']) { 3 } else { 6 });
                (&mut self.clock.micro, value * 10_i64.pow(6 - places as u32))
            }
            ZoneHour => {
                let sign = input.sign();
                let zone = self.zone.get_or_insert_default();
                zone.0 = sign;
                (&mut zone.1, number(input, 2)?.0)
            }
            ZoneMinute => (&mut self.zone.get_or_insert((1, 0, 0)).2, number(input, 2)?.0),
            Quarter => (&mut 0, number(input, 1)?.0),
            Century => (&mut self.century, number(input, 2)?.0),
            Month => (&mut self.month, number(input, 2)?.0),
            WeekOfYear | IsoWeek => (&mut self.week, number(input, 2)?.0),
            WeekOfMonth => (&mut self.week_of_month, number(input, 1)?.0),
            DayOfYear | IsoDayOfYear => (&mut self.day_of_year, number(input, 3)?.0),
            Day => (&mut self.day, number(input, 2)?.0),
            Weekday => (&mut self.weekday, (number(input, 1)?.0 + 5) % 7 + 1),
            IsoWeekday => (&mut self.weekday, number(input, 1)?.0.min(7)),
            Julian => (&mut self.julian, number(input, 1)?.0),
            Hour12 | Hour24 => (&mut self.clock.hour, number(input, 2)?.0),
            Minute => (&mut self.clock.minute, number(input, 2)?.0),
            Second => (&mut self.clock.second, number(input, 2)?.0),
            SecondOfDay => (&mut self.second_of_day, number(input, field.spelling.len())?.0),
        };
        if ![0, value].contains(&std::mem::replace(slot, value)) {
            return Err(bad_format(format!("conflicting values for \"{}\"", field.spelling)));
        }
        if field.ordinal.is_some() && field.code.is_number() {
            input.skip();
            input.skip();
        }
        Ok(())
    }

    /// The date, and the time of day.
    fn moment(&self, text: &str) -> Result<(Date, i64)> {
        let beyond = || overflow(format!("date/time field value out of range: \"{text}\""));
        let or = |given: i64, otherwise: i64| if given != 0 { given } else { otherwise };
        let base = Clock::of(self.second_of_day * SECOND);
        let mut clock = Clock {
            hour: or(self.clock.hour, base.hour),
            minute: or(self.clock.minute, base.minute),
            second: or(self.clock.second, base.second),
            micro: self.clock.micro,
        };
        if self.twelve_hours {
            if !(1..=12).contains(&clock.hour) {
                let hour = clock.hour;
                return Err(bad_format(format!(
                    "hour \"{hour}\" is invalid for the 12-hour clock"
                )));
            }
            clock.hour = clock.hour % 12 + 12 * self.afternoon;
        }
        let limits =
            [(clock.hour, 24), (clock.minute, 60), (clock.second, 60), (clock.micro, SECOND)];
        let valid = limits.iter().all(|(part, end)| (0..*end).contains(part));
        let time = clock.micros().filter(|_| valid).ok_or_else(beyond)?;

        let (year, by_weeks) = (self.full_year(), self.by_weeks == Some(true));
        let first_monday = Civil::new(year, 1, 4).date().monday().0;
        let week_start = |week: i64| if week == 0 { 0 } else { week * 7 - 6 };
        let mut civil = Civil::new(year, 0, 0);
        if by_weeks && self.week != 0 {
            civil = Date(first_monday + week_start(self.week) + or(self.weekday, 1) - 2).civil();
        } else if self.julian != 0 {
            civil = Date(self.julian - JULIAN_2000).civil();
        }
        civil.month = or(self.month, civil.month);
        civil.day = or(week_start(self.week_of_month), or(self.day, civil.day));
        let day_of_year = or(if by_weeks { 0 } else { week_start(self.week) }, self.day_of_year);
        if day_of_year != 0 && (civil.month <= 1 || civil.day <= 1) {
            if year == 0 && self.before_christ == 0 {
                return Err(bad_format("cannot calculate day of year without year information"));
            }
            let first = if by_weeks { first_monday } else { Civil::new(year, 1, 1).date().0 };
            let counted = Date(first + day_of_year - 1).civil();
            if !by_weeks && counted.year != year {
                return Err(beyond());
            }
            civil = Civil::new(
                counted.year,
                or(civil.month, counted.month),
                or(civil.day, counted.day),
            );
        }
        let civil = Civil::new(civil.year, or(civil.month, 1), or(civil.day, 1));
        if civil.is_valid() { Ok((civil.date(), time)) } else { Err(beyond()) }
    }

    fn full_year(&self) -> i64 {
        let sign = if self.before_christ == 0 { 1 } else { -1 };
        let (century, short) = (self.century * sign, self.year % 100);
        match (self.year, century) {
            (0, 1..) => century * 100 - 99,
            (0, ..=-1) => century * 100 + 1,
            (year, _) if century == 0 || self.year_digits > 2 => {
                year * sign + i64::from(year * sign < 0)
            }
            _ if short == 0 => century * 100 + i64::from(century < 0),
            (_, 1..) => (century - 1) * 100 + short,
            _ => (century + 1) * 100 - short + 1,
        }
    }

    /// In microseconds east of Greenwich.
    fn offset(&self, text: &str) -> Result<Option<i64>> {
        match self.zone {
            None => Ok(None),
            Some((sign, hours @ 0..16, minutes @ 0..60)) => {
                Ok(Some(sign * (hours * 60 + minutes) * MINUTE))
            }
            Some(_) => {
                let message = format!("time zone displacement out of range: \"{text}\"");
                Err(Error::new(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, message))
            }
        }
    }
}

fn near_2020(year: i64) -> i64 {
    year + match year {
        ..70 | 100..520 => 2000,
        70..100 => 1900,
        520..1000 => 1000,
        _ => 0,
    }
}

impl Input<'_> {
    fn skip(&mut self) {
        self.rest = &self.rest[self.rest.chars().next().map_or(0, char::len_utf8)..];
    }

    fn skip_spaces(&mut self) {
        let rest = self.rest.trim_ascii_start();
        self.surplus += (self.rest.len() - rest.len()) as i64;
        self.rest = rest;
    }

    /// A minus sign may have been skipped as a separator.
    fn sign(&mut self) -> i64 {
        let before = &self.whole[..self.whole.len() - self.rest.len()];
        let written = self.rest.starts_with(['+', '-', ' ']);
        let negative = if written {
            self.rest.starts_with('-')
        } else {
            self.surplus > 0 && before.ends_with('-')
        };
        if written {
            self.skip();
        }
        if negative { -1 } else { 1 }
    }

    /// Returns the number and its length. Unless it is `greedy`, it takes exactly `width` bytes.
    fn number(&mut self, field: &Field, width: usize, greedy: bool) -> Result<(i64, usize)> {
        let text = self.rest.trim_ascii_start();
        let sign = usize::from(text.starts_with(['+', '-']));
        let available = sign + text[sign..].bytes().take_while(u8::is_ascii_digit).count();
        let length = if greedy { available } else { width };
        if length <= sign || length > available {
            return Err(self.invalid(field));
        }
        let value: i32 = text[..length].parse().map_err(|_| {
            overflow(format!("value for \"{}\" in source string is out of range", field.spelling))
        })?;
        self.rest = &text[length..];
        Ok((value.into(), length))
    }

    /// The position, from 1, of the longest name that comes next.
    fn choice(&mut self, field: &Field, names: &[&str]) -> Result<i64> {
        let comes = |name: &str| {
            self.rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        let found = (1..).zip(names).filter(|(_, name)| comes(name)).max_by_key(|it| it.1.len());
        let (position, name) = found.ok_or_else(|| self.invalid(field))?;
        self.rest = &self.rest[name.len()..];
        Ok(position)
    }

    fn invalid(&self, field: &Field) -> Error {
        let word = self.rest.split(' ').next().unwrap_or_default();
        bad_format(format!("invalid value \"{word}\" for \"{}\"", field.spelling))
    }
}
