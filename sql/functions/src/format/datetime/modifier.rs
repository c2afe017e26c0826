//! Type modifiers: the digits of a second that are kept, and the fields of an interval.

use tidewell_data::{Result, Type};

use super::value::{HOUR, Interval, MINUTE};
use super::words::Unit;
use crate::errors::invalid_parameter;

const MAX_PRECISION: i32 = 6;
const ANY_PRECISION: i32 = 0xFFFF;
const ALL_FIELDS: i32 = 0x7FFF;

/// In SQL's order, each with its bit in PostgreSQL's `typmod`.
const FIELDS: [(Unit, i32); 6] = [
    (Unit::Year, 1 << 18),
    (Unit::Month, 1 << 17),
    (Unit::Day, 1 << 19),
    (Unit::Hour, 1 << 26),
    (Unit::Minute, 1 << 27),
    (Unit::Second, 1 << 28),
];

pub(crate) fn modifier(ty: &Type, written: &[i32]) -> Result<i32> {
    match *written {
        [digits @ (0..)] if *ty == Type::Interval => {
            Ok(ALL_FIELDS << 16 | digits.min(MAX_PRECISION))
        }
        [digits @ (0..)] => Ok(digits.min(MAX_PRECISION)),
        [_] => Err(invalid_parameter(format!("the precision of {ty} must not be negative"))),
        _ => Err(invalid_parameter("invalid type modifier")),
    }
}

/// Limits an interval's modifier to some fields, which count from 0 for `YEAR` to 5 for `SECOND`.
pub fn with_interval_fields(modifier: i32, fields: std::ops::RangeInclusive<usize>) -> i32 {
    FIELDS[fields].iter().fold(modifier & ANY_PRECISION, |bits, (_, bit)| bits | bit)
}

/// Rounds half away from zero. `None` if that overflows.
pub(crate) fn round(micros: i64, precision: i32) -> Option<i64> {
    let step = 10_i64.pow((MAX_PRECISION - precision.clamp(0, MAX_PRECISION)) as u32);
    Some(micros.checked_add(step / 2 * micros.signum())? / step * step)
}

/// With every bit set, as for no modifier, it allows everything.
#[derive(Clone, Copy)]
pub(crate) struct IntervalModifier(pub(crate) i32);

impl IntervalModifier {
    /// Drops what is smaller than the last field.
    pub(crate) fn fit(self, interval: Interval) -> Result<Interval> {
        let Interval { months, micros, .. } = interval;
        let micros = match self.last() {
            Unit::Year => return Ok(Interval { months: months / 12 * 12, days: 0, micros: 0 }),
            Unit::Month => return Ok(Interval { months, days: 0, micros: 0 }),
            Unit::Day => 0,
            Unit::Hour => micros / HOUR * HOUR,
            Unit::Minute => micros / MINUTE * MINUTE,
            _ => round(micros, self.0 & ANY_PRECISION).ok_or_else(Interval::overflow)?,
        };
        Ok(Interval { micros, ..interval })
    }

    pub(super) fn last(self) -> Unit {
        self.units().last().unwrap_or(Unit::Second)
    }

    pub(super) fn is_minute_to_second(self) -> bool {
        self.units().eq([Unit::Minute, Unit::Second])
    }

    fn units(self) -> impl Iterator<Item = Unit> {
        FIELDS.into_iter().filter(move |(_, bit)| self.0 & bit != 0).map(|(unit, _)| unit)
    }
}

impl std::fmt::Display for IntervalModifier {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const NAMES: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];
        let has = |at: &usize| self.0 >> 16 != ALL_FIELDS && self.0 & FIELDS[*at].1 != 0;
        let mut fields = (0..FIELDS.len()).filter(has).map(|at| NAMES[at]);
        fields.next().into_iter().try_for_each(|first| write!(out, " {first}"))?;
        fields.next_back().into_iter().try_for_each(|last| write!(out, " to {last}"))?;
        match self.0 & ANY_PRECISION {
            ANY_PRECISION => Ok(()),
            digits => write!(out, "({digits})"),
        }
    }
}
