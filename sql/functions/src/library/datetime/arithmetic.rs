//! The operators on dates, times and intervals, with `age` and `justify_*`.

use tidewell_data::calendar::Zone;
use tidewell_data::{Env, Result};

use crate::errors::division_by_zero;
use crate::format::datetime::value::{
    Civil, DAY, Date, Instant, Interval, SECOND, Time, Timestamp, overflow,
};
use crate::library::Library;

pub(super) fn register(library: &mut Library) {
    macro_rules! commuting {
        ($name:literal, |$a:ident: $left:ty, $b:ident: $right:ty| $body:expr) => {
            library.scalar($name, |$a: $left, $b: $right| $body);
            library.scalar($name, |$b: $right, $a: $left| $body);
        };
    }
    commuting!("+", |date: Date, days: i32| add_days(date, days.into()));
    commuting!("+", |date: Date, time: Time| date.midnight()?.plus(time.0));
    commuting!("+", |date: Date, by: Interval| add(date.midnight()?, by));
    commuting!("+", |at: Timestamp, by: Interval| add(at, by));
    commuting!("+", |time: Time, by: Interval| Time((time.0 + by.micros % DAY).rem_euclid(DAY)));
    commuting!("*", |it: Interval, factor: f64| scale(it, &|part| part * factor));
    library.scalar("+", |at: Instant, by: Interval, env: &Env| add_in(at, by, &env.calendar.zone));
    library.scalar("+", |by: Interval, at: Instant, env: &Env| add_in(at, by, &env.calendar.zone));
    library.scalar("+", |a: Interval, b: Interval| combine(a, b, 1));

    library.scalar("-", |date: Date, days: i32| add_days(date, -i64::from(days)));
    library.scalar("-", |date: Date, by: Interval| add(date.midnight()?, negate(by)?));
    library.scalar("-", |at: Timestamp, by: Interval| add(at, negate(by)?));
    library.scalar("-", |at: Instant, by: Interval, env: &Env| {
        add_in(at, negate(by)?, &env.calendar.zone)
    });
    library
        .scalar("-", |time: Time, by: Interval| Time((time.0 - by.micros % DAY).rem_euclid(DAY)));
    library.scalar("-", |a: Date, b: Date| match a.is_finite() && b.is_finite() {
        true => Ok((a.0 - b.0) as i32),
        false => Err(overflow("cannot subtract infinite dates")),
    });
    library.scalar("-", |a: Time, b: Time| Interval::of_micros(a.0 - b.0));
    library.scalar("-", subtract);
    library.scalar("-", |a: Instant, b: Instant| subtract(a.0, b.0));
    library.scalar("-", |a: Interval, b: Interval| combine(a, b, -1));
    library.scalar("-", negate);
    library.scalar("/", divide);

    library.scalar("age", age);
    library.scalar("age", |a: Instant, b: Instant, env: &Env| {
        age(a.local(&env.calendar.zone), b.local(&env.calendar.zone))
    });
    library.scalar("justify_hours", justify_hours);
    library.scalar("justify_days", |it: Interval| {
        let [months, days, micros] = it.wide();
        let days = months * 30 + days;
        Interval::checked(days / 30, days % 30, micros)
    });
    library.scalar("justify_interval", |it: Interval| {
        let (days, micros) = (it.span() / i128::from(DAY), it.span() % i128::from(DAY));
        Interval::checked(days / 30, days % 30, micros)
    });
    library.scalar("isfinite", Date::is_finite);
    library.scalar("isfinite", Timestamp::is_finite);
    library.scalar("isfinite", |at: Instant| at.0.is_finite());
    library.scalar("isfinite", |_: Interval| true);
}

fn add(at: Timestamp, by: Interval) -> Result<Timestamp> {
    add_in(Instant(at), by, &Zone::default()).map(|sum| sum.0)
}

/// Months and then days are added to the local date, and the rest to the instant.
pub(super) fn add_in(mut at: Instant, by: Interval, zone: &Zone) -> Result<Instant> {
    if at.0.is_finite() && by.months != 0 {
        let local = at.local(zone);
        let Civil { year, month, day } = local.date().civil();
        let months = year * 12 + month - 1 + i64::from(by.months);
        let mut civil = Civil::new(months.div_euclid(12), months.rem_euclid(12) + 1, day);
        civil.day = day.min(civil.month_length());
        at = Instant::at(civil.date(), local.time(), zone)?;
    }
    if at.0.is_finite() && by.days != 0 {
        let local = at.local(zone);
        at = Instant::at(Date(local.date().0 + i64::from(by.days)), local.time(), zone)?;
    }
    at.0.plus(by.micros).map(Instant)
}

fn divide(interval: Interval, divisor: f64) -> Result<Interval> {
    if divisor == 0.0 { Err(division_by_zero()) } else { scale(interval, &|part| part / divisor) }
}

/// The years, months, days and time between two readings of a calendar.
pub(super) fn age(a: Timestamp, b: Timestamp) -> Result<Interval> {
    if !a.is_finite() || !b.is_finite() {
        return Err(overflow("timestamp out of range"));
    }
    let (late, early) = (a.max(b), a.min(b));
    let (to, from) = (late.date().civil(), early.date().civil());
    let micros = late.time() - early.time();
    let mut days = to.day - from.day + micros.div_euclid(DAY);
    let mut months = (to.year - from.year) * 12 + to.month - from.month;
    if days < 0 {
        (months, days) = (months - 1, days + from.month_length());
    }
    let age = Interval::checked(months.into(), days.into(), micros.rem_euclid(DAY).into())?;
    if a < b { negate(age) } else { Ok(age) }
}

fn add_days(date: Date, days: i64) -> Result<Date> {
    if date.is_finite() { Date::checked(date.0 + days) } else { Ok(date) }
}

fn subtract(a: Timestamp, b: Timestamp) -> Result<Interval> {
    if !a.is_finite() || !b.is_finite() {
        return Err(overflow("cannot subtract infinite timestamps"));
    }
    justify_hours(Interval::of_micros(a.0.checked_sub(b.0).ok_or_else(Interval::overflow)?))
}

fn combine(a: Interval, b: Interval, sign: i128) -> Result<Interval> {
    let [months, days, micros] = [0, 1, 2].map(|at| a.wide()[at] + sign * b.wide()[at]);
    Interval::checked(months, days, micros)
}

fn negate(interval: Interval) -> Result<Interval> {
    combine(Interval::default(), interval, -1)
}

fn justify_hours(interval: Interval) -> Result<Interval> {
    let micros = Interval { months: 0, ..interval }.span();
    Interval::checked(interval.months.into(), micros / i128::from(DAY), micros % i128::from(DAY))
}

/// Fractions of months and days spill downward, each rounded to six places as PostgreSQL does.
fn scale(interval: Interval, apply: &dyn Fn(f64) -> f64) -> Result<Interval> {
    let [months, days, micros] = interval.wide().map(|part| apply(part as f64));
    if [months, days, micros].iter().any(|part| part.is_nan() || part.abs() > 1e20) {
        return Err(Interval::overflow());
    }
    let round = |x: f64| (x * 1e6).round_ties_even() / 1e6;
    let spilt = round(months.fract() * 30.0);
    let seconds = round((days.fract() + spilt - spilt.trunc()) * 86_400.0);
    let whole_days = (seconds / 86_400.0).trunc();
    let micros = micros + (seconds - whole_days * 86_400.0) * SECOND as f64;
    let days = days.trunc() + whole_days + spilt.trunc();
    Interval::checked(months as i128, days as i128, micros.round_ties_even() as i128)
}
