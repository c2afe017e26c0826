//! `to_char` of timestamps and intervals.

use tidewell_data::{Env, Result};

use super::template::{self, Code, Field, Piece, ROMAN_MONTHS, bad_format};
use crate::format::datetime::value::{
    Civil, Clock, Date, Instant, Interval, JULIAN_2000, Timestamp,
};
use crate::format::datetime::words::{MONTHS, WEEKDAYS};
use crate::library::Library;

pub(super) fn register(library: &mut Library) {
    library.scalar("to_char", |at: Timestamp, template: &str| {
        of_timestamp(at, (0, String::new()), template)
    });
    library.scalar("to_char", |at: Instant, template: &str, env: &Env| {
        let zone = &env.calendar.zone;
        let shown = (at.offset(zone), zone.abbreviation_at(at.0.seconds()));
        of_timestamp(at.local(zone), shown, template)
    });
    library.scalar("to_char", |it: Interval, template: &str| {
        let civil = Civil::new((it.months / 12).into(), (it.months % 12).into(), it.days.into());
        Subject { civil, clock: Clock::of(it.micros), date: None, zone: (0, String::new()) }
            .write(template)
    });
}

fn of_timestamp(local: Timestamp, zone: (i64, String), template: &str) -> Result<Option<String>> {
    if !local.is_finite() {
        return Ok(None);
    }
    let (date, clock) = (local.date(), Clock::of(local.time()));
    Subject { civil: date.civil(), clock, date: Some(date), zone }.write(template)
}

struct Subject {
    civil: Civil,
    clock: Clock,
    /// `None` for an interval.
    date: Option<Date>,
    /// The offset and the abbreviation.
    zone: (i64, String),
}

impl Subject {
    fn write(&self, template: &str) -> Result<Option<String>> {
        let mut text = String::new();
        for piece in template::parse(template)? {
            match piece {
                Piece::Separator(character) | Piece::Literal(character) => text.push(character),
                Piece::Field(field) if field.code.is_number() => text += &self.digits(&field)?,
                Piece::Field(field) => text += &self.word(&field)?,
            }
        }
        Ok((!template.is_empty()).then_some(text))
    }

    fn date(&self) -> Result<Date> {
        self.date.ok_or_else(|| bad_format("invalid format specification for an interval value"))
    }

    fn digits(&self, field: &Field) -> Result<String> {
        let Some((number, width)) = self.number(field.code)? else { return Ok(String::new()) };
        let mut text = match field.code {
            Code::YearWithComma => format!("{},{:03}", number / 1000, number % 1000),
            Code::Fraction(_) | Code::ZoneMinute => format!("{number:0width$}"),
            _ if field.compact => number.to_string(),
            Code::Day | Code::DayOfYear | Code::WeekOfYear => format!("{number:0width$}"),
            _ => format!("{number:0width$}", width = width + usize::from(number < 0)),
        };
        if let Some(ordinal) = field.ordinal {
            let suffix = match (number.abs() / 10 % 10, number.abs() % 10) {
                (1, _) | (_, 0 | 4..) => "th",
                (_, 1) => "st",
                (_, 2) => "nd",
                _ => "rd",
            };
            text += &in_case_of(ordinal, suffix);
        }
        Ok(text)
    }

    /// The number, and the width to which it is padded.
    fn number(&self, code: Code) -> Result<Option<(i64, usize)>> {
        let Self { civil: Civil { year, month, day }, clock, .. } = *self;
        let day_of_year = self.date.map_or((year * 12 + month) * 30 + day, Date::day_of_year);
        let shown = |year: i64, digits: usize| {
            let year = if self.date.is_some() && year <= 0 { 1 - year } else { year };
            (if digits < 4 { year % 10_i64.pow(digits as u32) } else { year }, digits)
        };
        Ok(Some(match code {
            Code::Century if self.date.is_none() => (year / 100, 2),
            Code::Century => (if year > 0 { (year + 99) / 100 } else { year / 100 - 1 }, 2),
            Code::Year(digits) => shown(year, digits),
            Code::YearWithComma => shown(year, 4),
            Code::IsoYear(digits) => shown(self.date()?.iso_week().0, digits),
            Code::Quarter if month != 0 => ((month - 1) / 3 + 1, 1),
            Code::Month => (month, 2),
            Code::WeekOfYear => ((day_of_year - 1) / 7 + 1, 2),
            Code::IsoWeek => (self.date()?.iso_week().1, 2),
            Code::WeekOfMonth => ((day - 1) / 7 + 1, 1),
            Code::DayOfYear => (day_of_year, 3),
            Code::IsoDayOfYear => {
                ((self.date()?.iso_week().1 - 1) * 7 + self.date()?.iso_weekday(), 3)
            }
            Code::Day => (day, 2),
            Code::Weekday => (self.date()?.weekday() + 1, 1),
            Code::IsoWeekday => (self.date()?.iso_weekday(), 1),
            Code::Julian => (self.date()?.0 + JULIAN_2000, 1),
            Code::Hour12 => (if clock.hour % 12 == 0 { 12 } else { clock.hour % 12 }, 2),
            Code::Hour24 => (clock.hour, 2),
            Code::Minute => (clock.minute, 2),
            Code::Second => (clock.second, 2),
            Code::SecondOfDay => (clock.hour * 3600 + clock.minute * 60 + clock.second, 1),
            Code::Fraction(digits) => (clock.micro / 10_i64.pow(6 - digits as u32), digits),
            Code::ZoneMinute => (self.date().map(|_| self.zone.0.abs() / 60 % 60)?, 2),
            _ => return Ok(None),
        }))
    }

    fn word(&self, field: &Field) -> Result<String> {
        let Civil { year, month, .. } = self.civil;
        let dotted = |plain, dotted| if field.spelling.contains('.') { dotted } else { plain };
        let (word, width) = match field.code {
            Code::Exact => ("", 0),
            Code::HalfDay if self.clock.hour % 24 >= 12 => (dotted("PM", "P.M."), 0),
            Code::HalfDay => (dotted("AM", "A.M."), 0),
            Code::RomanMonth if month == 0 && year == 0 => ("", 0),
            Code::RomanMonth if month == 0 => (if year > 0 { "XII" } else { "I" }, 4),
            Code::RomanMonth => {
                (ROMAN_MONTHS[(month - i64::from(month > 0)).rem_euclid(12) as usize], 4)
            }
            code => {
                let weekday = WEEKDAYS[self.date()?.weekday() as usize];
                let month = MONTHS[month as usize - 1];
                match code {
                    Code::Era if year > 0 => (dotted("AD", "A.D."), 0),
                    Code::Era => (dotted("BC", "B.C."), 0),
                    Code::MonthName => (month, 9),
                    Code::ShortMonthName => (&month[..3], 0),
                    Code::DayName => (weekday, 9),
                    Code::ShortDayName => (&weekday[..3], 0),
                    Code::ZoneName => (self.zone.1.as_str(), 0),
                    _ => return Ok(self.offset(field)),
                }
            }
        };
        let width = if field.compact { 0 } else { width };
        Ok(format!("{:width$}", in_case_of(&field.spelling, word)))
    }

    fn offset(&self, field: &Field) -> String {
        let (sign, size) = (if self.zone.0 < 0 { '-' } else { '+' }, self.zone.0.abs());
        let width = if field.compact && field.code == Code::Offset { 0 } else { 2 };
        let hours = format!("{sign}{:0width$}", size / 3600);
        if field.code == Code::ZoneHour || size % 3600 == 0 {
            return hours;
        }
        format!("{hours}:{:02}", size / 60 % 60)
    }
}

fn in_case_of(model: &str, word: &str) -> String {
    match (model.contains(char::is_uppercase), model.contains(char::is_lowercase)) {
        (true, true) => word.to_owned(),
        (true, false) => word.to_ascii_uppercase(),
        (false, _) => word.to_ascii_lowercase(),
    }
}
