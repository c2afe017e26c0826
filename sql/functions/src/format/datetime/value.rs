//! Dates, times and intervals as Rust values, and the proleptic Gregorian calendar.

use tidewell_data::calendar::Zone;
use tidewell_data::{Error, Result, SqlState};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// The Julian day number of 2000-01-01. No date is before Julian day 0.
pub(crate) const JULIAN_2000: i64 = 2_451_545;
/// 1970-01-01, in days.
pub(crate) const UNIX_EPOCH: i64 = -10_957;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Date(pub(crate) i64);

#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) i64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timestamp(pub(crate) i64);

/// A `timestamptz`: the time in UTC.
#[derive(Clone, Copy)]
pub(crate) struct Instant(pub(crate) Timestamp);

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Interval {
    pub(crate) months: i32,
    pub(crate) days: i32,
    pub(crate) micros: i64,
}

/// A day in the calendar. The year 0 is 1 BC.
#[derive(Clone, Copy, Default)]
pub(crate) struct Civil {
    pub(crate) year: i64,
    pub(crate) month: i64,
    pub(crate) day: i64,
}

/// Microseconds taken apart. Every part has the sign of the whole.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock {
    pub(crate) hour: i64,
    pub(crate) minute: i64,
    pub(crate) second: i64,
    pub(crate) micro: i64,
}

pub(crate) fn overflow(message: impl Into<String>) -> Error {
    Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
}

impl Date {
    pub(crate) const EARLY: Self = Self(i32::MIN as i64);
    pub(crate) const LATE: Self = Self(i32::MAX as i64);
    /// The first day of the year 5874898.
    const END: i64 = 2_145_031_949;

    pub(crate) fn checked(days: i64) -> Result<Self> {
        let valid = (-JULIAN_2000..Self::END).contains(&days);
        if valid { Ok(Self(days)) } else { Err(overflow("date out of range")) }
    }

    pub(crate) fn is_finite(self) -> bool {
        self != Self::EARLY && self != Self::LATE
    }

    pub(crate) fn midnight(self) -> Result<Timestamp> {
        match self {
            Self::EARLY => Ok(Timestamp::EARLY),
            Self::LATE => Ok(Timestamp::LATE),
            _ => Timestamp::at(self, 0).map_err(|_| overflow("date out of range for timestamp")),
        }
    }

    /// From 0 for Sunday.
    pub(crate) fn weekday(self) -> i64 {
        (self.0 + 6).rem_euclid(7)
    }

    /// From 1 for Monday.
    pub(crate) fn iso_weekday(self) -> i64 {
        (self.weekday() + 6) % 7 + 1
    }

    pub(crate) fn monday(self) -> Self {
        Self(self.0 + 1 - self.iso_weekday())
    }

    pub(crate) fn day_of_year(self) -> i64 {
        self.0 - Civil::new(self.civil().year, 1, 1).date().0 + 1
    }

    /// The ISO 8601 year and week, which are those of the week's Thursday.
    pub(crate) fn iso_week(self) -> (i64, i64) {
        let thursday = Self(self.monday().0 + 3);
        (thursday.civil().year, (thursday.day_of_year() + 6) / 7)
    }

    /// Years are counted from March here, which puts the leap day last.
    pub(crate) fn civil(self) -> Civil {
        let since_march = self.0 - 60;
        let (cycle, day) = (since_march.div_euclid(146_097), since_march.rem_euclid(146_097));
        let century = (day / 36_524).min(3);
        let day = day - century * 36_524;
        let (olympiad, day) = (day / 1461, day % 1461);
        let year = (day / 365).min(3);
        let day = day - year * 365;
        let month = (5 * day + 2) / 153;
        Civil {
            year: 2000 + cycle * 400 + century * 100 + olympiad * 4 + year + month / 10,
            month: (month + 2) % 12 + 1,
            day: day - (153 * month + 2) / 5 + 1,
        }
    }
}

impl Civil {
    pub(crate) fn new(year: i64, month: i64, day: i64) -> Self {
        Self { year, month, day }
    }

    pub(crate) fn date(self) -> Date {
        let (year, month) = (self.year - 2000 - i64::from(self.month < 3), (self.month + 9) % 12);
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        Date(year * 365 + leap_days + (153 * month + 2) / 5 + self.day + 59)
    }

    pub(crate) fn month_length(self) -> i64 {
        match self.month {
            2 => 28 + i64::from(self.year % if self.year % 100 == 0 { 400 } else { 4 } == 0),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub(crate) fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && (1..=self.month_length()).contains(&self.day)
    }

    /// The year as it is written, before `AD` or `BC`.
    pub(crate) fn year_of_era(self) -> i64 {
        if self.year > 0 { self.year } else { 1 - self.year }
    }
}

impl Clock {
    pub(crate) fn of(micros: i64) -> Self {
        let (hour, minute) = (micros / HOUR, micros / MINUTE % 60);
        Self { hour, minute, second: micros / SECOND % 60, micro: micros % SECOND }
    }

    pub(crate) fn micros(self) -> Option<i64> {
        let rest = self.minute * MINUTE + self.second * SECOND + self.micro;
        self.hour.checked_mul(HOUR)?.checked_add(rest)
    }

    /// Allows a leap second, and `24:00:00`.
    pub(crate) fn time(self) -> Option<Time> {
        let valid = self.hour >= 0 && (0..60).contains(&self.minute);
        self.micros().filter(|&t| valid && (0..=60).contains(&self.second) && t <= DAY).map(Time)
    }
}

impl Timestamp {
    pub(crate) const EARLY: Self = Self(i64::MIN);
    pub(crate) const LATE: Self = Self(i64::MAX);
    /// The start of the year 294277. Any zone's offset can be added to it.
    pub(crate) const END: i64 = 9_223_371_331_200_000_000;

    pub(crate) fn checked(micros: i128) -> Result<Self> {
        let valid = (i128::from(-JULIAN_2000 * DAY)..Self::END.into()).contains(&micros);
        if valid { Ok(Self(micros as i64)) } else { Err(overflow("timestamp out of range")) }
    }

    pub(crate) fn at(date: Date, micros: i64) -> Result<Self> {
        Self::checked(i128::from(date.0) * i128::from(DAY) + i128::from(micros))
    }

    pub(crate) fn is_finite(self) -> bool {
        self != Self::EARLY && self != Self::LATE
    }

    /// The infinities stay as they are.
    pub(crate) fn plus(self, micros: i64) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        Self::checked(i128::from(self.0) + i128::from(micros))
    }

    pub(crate) fn date(self) -> Date {
        match self {
            Self::EARLY => Date::EARLY,
            Self::LATE => Date::LATE,
            _ => Date(self.0.div_euclid(DAY)),
        }
    }

    pub(crate) fn time(self) -> i64 {
        self.0.rem_euclid(DAY)
    }

    pub(crate) fn seconds(self) -> i64 {
        self.0.div_euclid(SECOND)
    }

    pub(crate) fn in_zone(self, zone: &Zone) -> Result<Instant> {
        self.plus(-zone.offset_for_local(self.seconds()) * SECOND).map(Instant)
    }
}

impl Instant {
    pub(crate) fn at(date: Date, micros: i64, zone: &Zone) -> Result<Self> {
        let offset = zone.offset_for_local(date.0 * 86_400 + micros / SECOND);
        Timestamp::at(date, micros - offset * SECOND).map(Self)
    }

    pub(crate) fn offset(self, zone: &Zone) -> i64 {
        zone.offset_at(self.0.seconds())
    }

    /// What the zone's clocks show, which may be just beyond the range of a `timestamp`.
    pub(crate) fn local(self, zone: &Zone) -> Timestamp {
        if self.0.is_finite() { Timestamp(self.0.0 + self.offset(zone) * SECOND) } else { self.0 }
    }
}

impl Interval {
    pub(crate) fn overflow() -> Error {
        overflow("interval out of range")
    }

    pub(crate) fn checked(months: i128, days: i128, micros: i128) -> Result<Self> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) => Ok(Self { months, days, micros }),
            _ => Err(Self::overflow()),
        }
    }

    pub(crate) fn of_micros(micros: i64) -> Self {
        Self { micros, ..Self::default() }
    }

    /// Months, days and microseconds, with room to add and multiply them.
    pub(crate) fn wide(self) -> [i128; 3] {
        [self.months.into(), self.days.into(), self.micros.into()]
    }

    /// In microseconds, with 30 days to a month.
    pub(crate) fn span(self) -> i128 {
        let [months, days, micros] = self.wide();
        (months * 30 + days) * i128::from(DAY) + micros
    }

    pub(crate) fn decode(bytes: &[u8]) -> Self {
        let bits = bytes.try_into().map_or(0, i128::from_be_bytes);
        Self { micros: (bits >> 64) as i64, days: (bits >> 32) as i32, months: bits as i32 }
    }

    pub(crate) fn encode(self) -> [u8; 16] {
        let low = i128::from(self.days as u32) << 32 | i128::from(self.months as u32);
        (i128::from(self.micros) << 64 | low).to_be_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_day_follows_the_one_before() {
        let mut expected = Civil::new(-4713, 11, 24);
        for days in -JULIAN_2000..200_000 {
            let Civil { year, month, day } = Date(days).civil();
            assert_eq!((year, month, day), (expected.year, expected.month, expected.day));
            assert_eq!(expected.date().0, days);
            expected.day += 1;
            if !expected.is_valid() {
                expected = Civil::new(year + month / 12, month % 12 + 1, 1);
            }
        }
    }
}
