//! Writes dates, times and intervals in each `DateStyle` and `IntervalStyle`.

use tidewell_data::calendar::{Calendar, DateOrder, DateStyle, IntervalStyle, offset_text};

use super::value::{Civil, Clock, Date, Instant, Interval, Timestamp};
use super::words::{MONTHS, WEEKDAYS};
use crate::format::append;

macro_rules! put {
    ($out:expr, $($format:tt)*) => { append($out, format_args!($($format)*)) };
}

pub(super) fn date(date: Date, calendar: &Calendar, out: &mut Vec<u8>) {
    if !infinity(date, out) {
        day(date.civil(), calendar, out);
        era(date.civil(), out);
    }
}

/// Leaves out the sign.
pub(super) fn time(micros: i64, out: &mut Vec<u8>) {
    let clock = Clock::of(micros);
    put!(out, "{:02}:{:02}:", clock.hour.abs(), clock.minute.abs());
    seconds(clock, 2, out);
}

/// `instant` is given for a `timestamptz`, whose zone is shown.
pub(super) fn timestamp(
    local: Timestamp,
    instant: Option<Instant>,
    calendar: &Calendar,
    out: &mut Vec<u8>,
) {
    if infinity(local.date(), out) {
        return;
    }
    let civil = local.date().civil();
    if calendar.date_style == DateStyle::Postgres {
        let weekday = &WEEKDAYS[local.date().weekday() as usize][..3];
        let month = &MONTHS[civil.month as usize - 1][..3];
        match calendar.date_order {
            DateOrder::Dmy => put!(out, "{weekday} {:02} {month} ", civil.day),
            _ => put!(out, "{weekday} {month} {:02} ", civil.day),
        }
        time(local.time(), out);
        put!(out, " {:04}", civil.year_of_era());
    } else {
        day(civil, calendar, out);
        out.push(b' ');
        time(local.time(), out);
    }
    match (instant, calendar.date_style) {
        (None, _) => {}
        (Some(it), DateStyle::Iso) => put!(out, "{}", offset_text(it.offset(&calendar.zone))),
        (Some(it), _) => put!(out, " {}", calendar.zone.abbreviation_at(it.0.seconds())),
    }
    era(civil, out);
}

pub(super) fn interval(interval: Interval, style: IntervalStyle, out: &mut Vec<u8>) {
    let Interval { months, days, micros } = interval;
    let clock = Clock::of(micros);
    let counts = [i64::from(months / 12), i64::from(months % 12), days.into()];
    let counts = [counts[0], counts[1], counts[2], clock.hour, clock.minute];
    match style {
        IntervalStyle::Postgres => postgres(&counts[..3], micros, out),
        IntervalStyle::PostgresVerbose => verbose(counts, clock, out),
        IntervalStyle::SqlStandard => standard(interval, out),
        IntervalStyle::Iso8601 if interval == Interval::default() => put!(out, "PT0S"),
        IntervalStyle::Iso8601 => {
            out.push(b'P');
            for (count, letter) in counts.into_iter().zip("YMDHM".chars()) {
                if letter == 'H' && micros != 0 {
                    out.push(b'T');
                }
                if count != 0 {
                    put!(out, "{count}{letter}");
                }
            }
            if clock.second != 0 || clock.micro != 0 {
                out.extend((micros < 0).then_some(b'-'));
                seconds(clock, 1, out);
                out.push(b'S');
            }
        }
    }
}

const UNITS: [&str; 5] = ["year", "mon", "day", "hour", "min"];

fn plural(count: i64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// A positive field shows its sign only after a negative one.
fn postgres(counts: &[i64], micros: i64, out: &mut Vec<u8>) {
    let mut before = None;
    let mut lead = |count: i64, out: &mut Vec<u8>| {
        out.extend(before.map(|_| b' '));
        let follows_negative = before.replace(count).is_some_and(|before| before < 0);
        out.extend(if count < 0 { Some(b'-') } else { follows_negative.then_some(b'+') });
    };
    for (&count, unit) in counts.iter().zip(UNITS).filter(|(count, _)| **count != 0) {
        lead(count, out);
        put!(out, "{} {unit}{}", count.abs(), plural(count));
    }
    if micros != 0 || counts.iter().all(|count| *count == 0) {
        lead(micros, out);
        time(micros, out);
    }
}

/// Signs are relative to that of the first field, which is shown by `ago`.
fn verbose(counts: [i64; 5], clock: Clock, out: &mut Vec<u8>) {
    let rest = clock.second + clock.micro;
    let Some(first) = counts.into_iter().chain([rest]).find(|count| *count != 0) else {
        return put!(out, "@ 0");
    };
    out.push(b'@');
    for (count, unit) in counts.into_iter().zip(UNITS).filter(|(count, _)| *count != 0) {
        let count = count * first.signum();
        put!(out, " {count} {unit}{}", plural(count));
    }
    if rest != 0 {
        put!(out, " {}", if rest.signum() == first.signum() { "" } else { "-" });
        seconds(clock, 1, out);
        put!(out, " sec{}", if clock.micro == 0 { plural(clock.second.abs()) } else { "s" });
    }
    if first < 0 {
        put!(out, " ago");
    }
}

/// What the standard cannot express is written in full, with three signs.
fn standard(interval: Interval, out: &mut Vec<u8>) {
    let parts @ [months, days, micros] = interval.wide();
    let negative = parts.iter().any(|part| *part < 0);
    let positive = parts.iter().any(|part| *part > 0);
    let sign = |part: i128| if part < 0 { '-' } else { '+' };
    let year_month = format!("{}-{}", months.abs() / 12, months.abs() % 12);
    if negative && positive || months != 0 && (days != 0 || micros != 0) {
        put!(out, "{}{year_month} {days:+} {}", sign(months), sign(micros));
    } else if !negative && !positive {
        return out.push(b'0');
    } else {
        out.extend(negative.then_some(b'-'));
        if months != 0 {
            return put!(out, "{year_month}");
        } else if days != 0 {
            put!(out, "{} ", days.abs());
        }
    }
    let clock = Clock::of(interval.micros);
    put!(out, "{}:{:02}:", clock.hour.abs(), clock.minute.abs());
    seconds(clock, 2, out);
}

fn seconds(clock: Clock, width: usize, out: &mut Vec<u8>) {
    put!(out, "{:0width$}", clock.second.abs());
    if clock.micro != 0 {
        put!(out, ".{:06}", clock.micro.abs());
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

fn day(civil: Civil, calendar: &Calendar, out: &mut Vec<u8>) {
    let (year, Civil { month, day, .. }) = (civil.year_of_era(), civil);
    let (first, second) =
        if calendar.date_order == DateOrder::Dmy { (day, month) } else { (month, day) };
    match calendar.date_style {
        DateStyle::Iso => put!(out, "{year:04}-{month:02}-{day:02}"),
        DateStyle::Sql => put!(out, "{first:02}/{second:02}/{year:04}"),
        DateStyle::Postgres => put!(out, "{first:02}-{second:02}-{year:04}"),
        DateStyle::German => put!(out, "{day:02}.{month:02}.{year:04}"),
    }
}

fn era(civil: Civil, out: &mut Vec<u8>) {
    if civil.year <= 0 {
        put!(out, " BC");
    }
}

/// Writes it if it is infinite, and says whether it was.
fn infinity(date: Date, out: &mut Vec<u8>) -> bool {
    match date {
        Date::EARLY => put!(out, "-infinity"),
        Date::LATE => put!(out, "infinity"),
        _ => return false,
    }
    true
}
