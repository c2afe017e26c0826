//! Dates, times and intervals, in text and in binary.

pub(crate) mod modifier;
mod read;
mod read_interval;
mod tokens;
pub(crate) mod value;
pub(crate) mod words;
mod write;

use tidewell_data::{Column, Datum, Env, Result, Type};

pub(crate) use modifier::modifier;

use super::{check_length, read_word, word_size};
use crate::errors::invalid_parameter;
use crate::types::NO_MODIFIER;
use modifier::IntervalModifier;
use value::{DAY, Date, Instant, Interval, Timestamp, overflow};

pub(crate) fn read_text(text: &str, ty: &Type, env: &Env, column: &mut Column) -> Result<()> {
    if *ty == Type::Interval {
        column.push(Datum::Bytes(&parse_interval(text, NO_MODIFIER, env)?.encode()));
    } else {
        column.push_word(read::read(text, ty, env).map_err(|problem| problem.explain(ty, text))?);
    }
    Ok(())
}

/// The modifier's last field is the unit of a number that has none.
pub(crate) fn parse_interval(text: &str, modifier: i32, env: &Env) -> Result<Interval> {
    read_interval::read(text, IntervalModifier(modifier), env.calendar.interval_style)
        .map_err(|problem| problem.explain(&Type::Interval, text))
}

pub(crate) fn read_binary(bytes: &[u8], ty: &Type, _env: &Env, column: &mut Column) -> Result<()> {
    if *ty == Type::Interval {
        return check_length(bytes, 16).map(|()| column.push(Datum::Bytes(bytes)));
    }
    let word = read_word(bytes, ty)?;
    column.push_word(match ty {
        Type::Date if Date(word).is_finite() => Date::checked(word)?.0,
        Type::Time if !(0..=DAY).contains(&word) => return Err(overflow("time out of range")),
        Type::Date | Type::Time => word,
        _ => Timestamp(word).plus(0)?.0,
    });
    Ok(())
}

pub(crate) fn write_text(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    let calendar = &env.calendar;
    match ty {
        Type::Date => write::date(Date(datum.word()), calendar, out),
        Type::Time => write::time(datum.word(), out),
        Type::Timestamp => write::timestamp(Timestamp(datum.word()), None, calendar, out),
        Type::TimestampTz => {
            let instant = Instant(Timestamp(datum.word()));
            write::timestamp(instant.local(&calendar.zone), Some(instant), calendar, out);
        }
        _ => write::interval(Interval::decode(datum.bytes()), calendar.interval_style, out),
    }
}

pub(crate) fn write_binary(datum: Datum<'_>, ty: &Type, _env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Interval => out.extend_from_slice(datum.bytes()),
        _ => out.extend_from_slice(&datum.word().to_be_bytes()[8 - word_size(ty)..]),
    }
}

/// A zone that is written as an offset, or `None` if the text is no offset.
pub(crate) fn parse_offset(text: &str) -> Result<Option<words::NamedZone>> {
    match tokens::offset(text) {
        Ok(offset) => Ok(Some(words::NamedZone::Offset(offset))),
        Err(tokens::Problem::Format) => Ok(None),
        Err(_) => Err(invalid_parameter(format!("numeric time zone \"{text}\" out of range"))),
    }
}
