//! `make_date` and its kin, and `to_timestamp` of a number.

use tidewell_data::Type::{Float8, Int4, Text};
use tidewell_data::{Column, Result, Type, Volatility};

use crate::errors::invalid_parameter;
use crate::format::datetime::parse_offset;
use crate::format::datetime::value::{
    Civil, Clock, Date, HOUR, Instant, Interval, MINUTE, SECOND, Time, Timestamp, UNIX_EPOCH,
    overflow,
};
use crate::format::datetime::words::NamedZone;
use crate::library::Library;
use crate::lift::{Definition, Input, Output, Row};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    library.scalar("make_date", make_date);
    library.scalar("make_time", make_time);
    library.scalar("to_timestamp", from_unix_time);

    let parameters = [Int4, Int4, Int4, Int4, Int4, Float8, Text];
    let plain = Signature::new(&parameters[..6], Type::Timestamp);
    let make = |mut row: Row<'_>, column: &mut Column| {
        let (date, time) = date_and_time(&mut row)?;
        Timestamp::at(date, time.0)?.push(column)
    };
    library.define("make_timestamp", Definition::strict(plain, make));
    for count in [6, 7] {
        let signature = Signature::new(&parameters[..count], Type::TimestampTz);
        let definition = Definition::strict(signature, make_instant);
        library.define("make_timestamptz", definition.with_volatility(Volatility::Stable));
    }

    let parameters = [Int4, Int4, Int4, Int4, Int4, Int4, Float8];
    for count in 0..=parameters.len() {
        let signature = Signature::new(&parameters[..count], Type::Interval);
        library.define("make_interval", Definition::strict(signature, make_interval));
    }
}

/// A negative year is before Christ.
fn make_date(year: i32, month: i32, day: i32) -> Result<Date> {
    let civil = Civil::new(i64::from(year) + i64::from(year < 0), month.into(), day.into());
    if year == 0 || !civil.is_valid() {
        return Err(overflow(format!("date field value out of range: {year}-{month:02}-{day:02}")));
    }
    Date::checked(civil.date().0)
}

fn make_time(hour: i32, minute: i32, seconds: f64) -> Result<Time> {
    let micro = (seconds * SECOND as f64).round_ties_even();
    let clock = Clock { hour: hour.into(), minute: minute.into(), second: 0, micro: micro as i64 };
    let time = (0.0..=MINUTE as f64).contains(&micro).then(|| clock.time()).flatten();
    time.ok_or_else(|| {
        overflow(format!("time field value out of range: {hour}:{minute:02}:{seconds:02}"))
    })
}

fn date_and_time(row: &mut Row<'_>) -> Result<(Date, Time)> {
    let date = make_date(i32::read(row), i32::read(row), i32::read(row))?;
    Ok((date, make_time(i32::read(row), i32::read(row), f64::read(row))?))
}

fn make_instant(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (date, time) = date_and_time(&mut row)?;
    if row.arguments.is_empty() {
        return Instant::at(date, time.0, &row.env.calendar.zone)?.push(column);
    }
    let name = <&str>::read(&mut row);
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        return Err(invalid_parameter(format!("numeric time zone \"{name}\" needs a sign")));
    }
    let zone = parse_offset(name)?.map_or_else(|| NamedZone::find(name), Ok)?;
    let offset = zone.offset_for_local(date.0 * 86_400 + time.0 / SECOND);
    Timestamp::at(date, time.0 - offset * SECOND)?.push(column)
}

/// The arguments that are left out are zero.
fn make_interval(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let [years, months, weeks, days, hours, minutes] =
        [(); 6].map(|()| if row.arguments.is_empty() { 0 } else { i128::from(row.take().word()) });
    let seconds = if row.arguments.is_empty() { 0.0 } else { row.take().float() };
    if seconds.is_nan() || seconds.abs() > 1e20 {
        return Err(Interval::overflow());
    }
    let micros = hours * i128::from(HOUR) + minutes * i128::from(MINUTE);
    let micros = micros + (seconds * SECOND as f64).round_ties_even() as i128;
    Interval::checked(years * 12 + months, weeks * 7 + days, micros)?.push(column)
}

fn from_unix_time(seconds: f64) -> Result<Instant> {
    let micros = (seconds + (UNIX_EPOCH * 86_400) as f64) * SECOND as f64;
    Ok(Instant(match seconds {
        f64::NEG_INFINITY => Timestamp::EARLY,
        f64::INFINITY => Timestamp::LATE,
        _ if seconds.is_nan() => return Err(overflow("timestamp cannot be NaN")),
        _ => Timestamp::checked(micros.round_ties_even() as i128)?,
    }))
}
