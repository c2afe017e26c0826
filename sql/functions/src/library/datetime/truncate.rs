//! `date_trunc` and `date_bin`.

use tidewell_data::calendar::Zone;
use tidewell_data::{Env, Error, Result, Type};

use super::extract::{unknown_unit, unsuited_unit};
use crate::format::datetime::value::{
    Civil, HOUR, Instant, Interval, MINUTE, SECOND, Timestamp, overflow,
};
use crate::format::datetime::words::{NamedZone, Unit};
use crate::library::Library;

pub(super) fn register(library: &mut Library) {
    library.scalar("date_trunc", |unit: &str, at: Timestamp| {
        truncate(unit, Instant(at), &Zone::default(), &Type::Timestamp).map(|it| it.0)
    });
    library.scalar("date_trunc", |unit: &str, at: Instant, env: &Env| {
        truncate(unit, at, &env.calendar.zone, &Type::TimestampTz)
    });
    library.scalar("date_trunc", |unit: &str, at: Instant, zone: &str| {
        let zone = match NamedZone::find(zone)? {
            NamedZone::Historic(_, place) => place,
            named => named.at(at.0.seconds()),
        };
        truncate(unit, at, &zone, &Type::TimestampTz)
    });
    library.scalar("date_trunc", truncate_interval);
    library.scalar("date_bin", bin);
    library.scalar("date_bin", |stride: Interval, at: Instant, origin: Instant| {
        bin(stride, at.0, origin.0).map(Instant)
    });
}

enum Step {
    Micros(i64),
    Day,
    Week,
    Months(i32),
}

fn step(name: &str, ty: &Type) -> Result<Step> {
    let name = name.to_ascii_lowercase();
    Ok(match Unit::of_length(&name).ok_or_else(|| unknown_unit(&name, ty))? {
        Unit::Microsecond => Step::Micros(1),
        Unit::Millisecond => Step::Micros(1000),
        Unit::Second => Step::Micros(SECOND),
        Unit::Minute => Step::Micros(MINUTE),
        Unit::Hour => Step::Micros(HOUR),
        Unit::Day => Step::Day,
        Unit::Week => Step::Week,
        Unit::Month => Step::Months(1),
        Unit::Quarter => Step::Months(3),
        Unit::Year => Step::Months(12),
        Unit::Decade => Step::Months(120),
        Unit::Century => Step::Months(1200),
        Unit::Millennium => Step::Months(12_000),
        _ => return Err(unsuited_unit(&name, ty)),
    })
}

/// Within a day the offset is kept, so a repeated hour stays distinct.
fn truncate(unit: &str, at: Instant, zone: &Zone, ty: &Type) -> Result<Instant> {
    if !at.0.is_finite() {
        return Ok(at);
    }
    let local = at.local(zone);
    let date = match step(unit, ty)? {
        Step::Micros(step) => return at.0.plus(-(local.time() % step)).map(Instant),
        Step::Day => local.date(),
        Step::Week => local.date().monday(),
        Step::Months(step) => {
            let Civil { year, month, .. } = local.date().civil();
            // Centuries and millennia start with a year that ends in 1.
            let origin = if step >= 1200 { 12 } else { 0 };
            let months = year * 12 + month - 1;
            let months = months - (months - origin).rem_euclid(step.into());
            Civil::new(months.div_euclid(12), months.rem_euclid(12) + 1, 1).date()
        }
    };
    Instant::at(date, 0, zone)
}

fn truncate_interval(unit: &str, it: Interval) -> Result<Interval> {
    match step(unit, &Type::Interval)? {
        Step::Micros(step) => Ok(Interval { micros: it.micros / step * step, ..it }),
        Step::Day => Ok(Interval { micros: 0, ..it }),
        Step::Week => Err(unsuited_unit(unit, &Type::Interval)),
        Step::Months(step) => Ok(Interval { months: it.months / step * step, days: 0, micros: 0 }),
    }
}

fn bin(stride: Interval, at: Timestamp, origin: Timestamp) -> Result<Timestamp> {
    if !at.is_finite() {
        return Ok(at);
    } else if !origin.is_finite() {
        return Err(overflow("origin out of range"));
    } else if stride.months != 0 {
        return Err(Error::unsupported("a stride of months or years"));
    }
    let stride = i64::try_from(stride.span()).map_err(|_| Interval::overflow())?;
    if stride <= 0 {
        return Err(overflow("stride must be greater than zero"));
    }
    at.plus(-at.0.checked_sub(origin.0).ok_or_else(Interval::overflow)?.rem_euclid(stride))
}
