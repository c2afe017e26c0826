//! `extract`, which gives a `numeric`, and `date_part`, which gives a float.

use tidewell_data::numeric::{Decimal, Integer};
use tidewell_data::{Env, Error, Numeric, Result, Type};

use crate::errors::invalid_parameter;
use crate::format::datetime::value::{
    Clock, DAY, Date, Instant, Interval, JULIAN_2000, MINUTE, SECOND, Time, Timestamp, UNIX_EPOCH,
};
use crate::format::datetime::words::{Unit, Word};
use crate::library::Library;

pub(super) fn register(library: &mut Library) {
    macro_rules! both {
        (|$($name:ident: $ty:ty),*| $field:expr) => {
            library.scalar("extract", |$($name: $ty),*| $field.map(|it| it.map(Field::numeric)));
            library.scalar("date_part", |$($name: $ty),*| $field.map(|it| it.map(|it| it.float)));
        };
    }
    both!(|unit: &str, at: Timestamp| of_timestamp(unit, at, None));
    both!(|unit: &str, at: Instant, env: &Env| {
        of_timestamp(unit, at.local(&env.calendar.zone), Some(at.offset(&env.calendar.zone)))
    });
    both!(|unit: &str, time: Time| of_time(unit, time).map(Some));
    both!(|unit: &str, interval: Interval| of_interval(unit, interval).map(Some));
    library.scalar("extract", |unit: &str, date: Date| {
        of_date(unit, date).map(|it| it.map(Field::numeric))
    });
    library.scalar("date_part", |unit: &str, date: Date| {
        of_timestamp(unit, date.midnight()?, None).map(|it| it.map(|it| it.float))
    });
}

pub(super) fn unknown_unit(name: &str, ty: &Type) -> Error {
    invalid_parameter(format!("unit \"{name}\" not recognized for type {ty}"))
}

pub(super) fn unsuited_unit(name: &str, ty: &Type) -> Error {
    Error::unsupported(format_args!("unit \"{name}\" for type {ty}"))
}

/// A number in both forms. The float is not always the nearest to the decimal.
struct Field {
    units: i128,
    scale: u32,
    float: f64,
}

impl Field {
    fn scaled(units: i128, scale: u32) -> Self {
        Self { units, scale, float: units as f64 / 10_f64.powi(scale as i32) }
    }

    fn whole(number: i64) -> Self {
        Self::scaled(number.into(), 0)
    }

    fn numeric(self) -> Numeric {
        match self.float {
            f64::INFINITY => Numeric::Infinity,
            f64::NEG_INFINITY => Numeric::NegativeInfinity,
            _ => Numeric::Finite(Decimal { units: Integer::new(self.units), scale: self.scale }),
        }
    }
}

fn unit(name: &str, ty: &Type) -> Result<Unit> {
    let name = name.to_ascii_lowercase();
    Unit::of_length(&name).map(Ok).unwrap_or_else(|| match Word::find(&name) {
        Some(Word::Label(unit)) => Ok(unit),
        Some(Word::Epoch) => Ok(Unit::Epoch),
        Some(Word::Now | Word::Today(_) | Word::Midnight | Word::Early | Word::Late)
            if !matches!(ty, Type::Time | Type::Interval) =>
        {
            Err(unsuited_unit(&name, ty))
        }
        _ => Err(unknown_unit(&name, ty)),
    })
}

fn of_date(name: &str, date: Date) -> Result<Option<Field>> {
    let unit = unit(name, &Type::Date)?;
    let field = calendar_field(unit, date).ok_or_else(|| unsuited_unit(name, &Type::Date))?;
    Ok(if date.is_finite() { Some(Field::whole(field)) } else { at_infinity(unit, date) })
}

/// `offset` is given for a `timestamptz`.
fn of_timestamp(name: &str, local: Timestamp, offset: Option<i64>) -> Result<Option<Field>> {
    let ty = if offset.is_some() { &Type::TimestampTz } else { &Type::Timestamp };
    let unit = unit(name, ty)?;
    if !local.is_finite() {
        return Ok(at_infinity(unit, local.date()));
    }
    let field = match unit {
        Unit::Epoch => {
            let utc = local.0 - offset.unwrap_or(0) * SECOND;
            Some(Field::scaled(i128::from(utc) - i128::from(UNIX_EPOCH * DAY), 6))
        }
        Unit::Julian => Some(julian(local)),
        Unit::Zone => offset.map(Field::whole),
        Unit::ZoneHour => offset.map(|offset| Field::whole(offset / 3600)),
        Unit::ZoneMinute => offset.map(|offset| Field::whole(offset / 60 % 60)),
        _ => clock_field(unit, local.time())
            .or_else(|| calendar_field(unit, local.date()).map(Field::whole)),
    };
    field.map(Some).ok_or_else(|| unsuited_unit(name, ty))
}

fn of_time(name: &str, time: Time) -> Result<Field> {
    match unit(name, &Type::Time)? {
        Unit::Epoch => Ok(Field::scaled(time.0.into(), 6)),
        unit => clock_field(unit, time.0).ok_or_else(|| unsuited_unit(name, &Type::Time)),
    }
}

fn of_interval(name: &str, interval: Interval) -> Result<Field> {
    let (years, months) = (i64::from(interval.months / 12), i64::from(interval.months % 12));
    Ok(Field::whole(match unit(name, &Type::Interval)? {
        Unit::Day => interval.days.into(),
        Unit::Month => months,
        Unit::Quarter => months / 3 + 1,
        Unit::Year => years,
        Unit::Decade => years / 10,
        Unit::Century => years / 100,
        Unit::Millennium => years / 1000,
        Unit::Epoch => {
            // A year has 365¼ days here.
            let parts =
                [years * 31_557_600, months * 30 * 86_400, i64::from(interval.days) * 86_400];
            let seconds = i128::from(parts.iter().sum::<i64>());
            let units = seconds * i128::from(SECOND) + i128::from(interval.micros);
            let float = parts.iter().fold(interval.micros as f64 / 1e6, |sum, &it| sum + it as f64);
            return Ok(Field { units, scale: 6, float });
        }
        unit => {
            return clock_field(unit, interval.micros)
                .ok_or_else(|| unsuited_unit(name, &Type::Interval));
        }
    }))
}

/// Only the fields that grow without end have a value.
fn at_infinity(unit: Unit, date: Date) -> Option<Field> {
    let grows = (Unit::Year..=Unit::Millennium).contains(&unit) || unit >= Unit::IsoYear;
    grows.then_some(Field { units: 0, scale: 0, float: f64::INFINITY * date.0 as f64 })
}

fn clock_field(unit: Unit, micros: i64) -> Option<Field> {
    let Clock { hour, minute, second, micro } = Clock::of(micros);
    let seconds = |scale, float| Some(Field { units: (micros % MINUTE).into(), scale, float });
    match unit {
        Unit::Microsecond => Some(Field::whole(micros % MINUTE)),
        Unit::Millisecond => seconds(3, second as f64 * 1e3 + micro as f64 / 1e3),
        Unit::Second => seconds(6, second as f64 + micro as f64 / 1e6),
        Unit::Minute => Some(Field::whole(minute)),
        Unit::Hour => Some(Field::whole(hour)),
        _ => None,
    }
}

fn calendar_field(unit: Unit, date: Date) -> Option<i64> {
    let civil = date.civil();
    // There is no year, century or millennium numbered zero.
    let ordinal = |year: i64, length: i64| {
        let count = (year - 1).div_euclid(length);
        count + i64::from(count >= 0)
    };
    Some(match unit {
        Unit::Day => civil.day,
        Unit::Week => date.iso_week().1,
        Unit::Month => civil.month,
        Unit::Quarter => (civil.month + 2) / 3,
        Unit::Year => ordinal(civil.year, 1),
        Unit::Decade => civil.year.div_euclid(10),
        Unit::Century => ordinal(civil.year, 100),
        Unit::Millennium => ordinal(civil.year, 1000),
        Unit::Weekday => date.weekday(),
        Unit::IsoWeekday => date.iso_weekday(),
        Unit::DayOfYear => date.day_of_year(),
        Unit::IsoYear => ordinal(date.iso_week().0, 1),
        Unit::Julian => date.0 + JULIAN_2000,
        Unit::Epoch => (date.0 - UNIX_EPOCH) * 86_400,
        _ => return None,
    })
}

/// The scale is that of a `numeric` division of the time by the length of a day.
fn julian(local: Timestamp) -> Field {
    let (day, time) = (local.date().0 + JULIAN_2000, local.time());
    let weight = time.max(1).ilog10() / 4;
    let scale = 24 - 4 * weight + if time / 10_000_i64.pow(weight) <= 864 { 4 } else { 0 };
    let (one, length) = (10_i128.pow(scale), i128::from(DAY));
    let units = i128::from(day) * one + (i128::from(time) * one + length / 2) / length;
    let seconds = (time / SECOND) as f64 + (time % SECOND) as f64 / 1e6;
    Field { units, scale, float: day as f64 + seconds / 86_400.0 }
}
