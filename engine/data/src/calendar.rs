//! The settings that decide how dates and times are read, written and rounded.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calendar {
    pub zone: Zone,
    pub date_style: DateStyle,
    pub date_order: DateOrder,
    pub interval_style: IntervalStyle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateStyle {
    #[default]
    Iso,
    Sql,
    Postgres,
    German,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    #[default]
    Mdy,
    Dmy,
    Ymd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

/// A time zone. Times are in seconds since 2000-01-01, and offsets in seconds east of Greenwich.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Zone(Rules);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
enum Rules {
    #[default]
    Utc,
    Fixed(i64, Arc<str>),
    Changing(Changing),
}

/// With the text that named it, which stands for it in another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Changing(TimeZone, Arc<str>);

impl From<Changing> for String {
    fn from(zone: Changing) -> Self {
        zone.1.to_string()
    }
}

impl TryFrom<String> for Changing {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match Zone::named(&name) {
            Some(Zone(Rules::Changing(zone))) => Ok(zone),
            _ => Err(format!("there is no time zone {name}")),
        }
    }
}

/// No offset reaches a week.
pub const MAX_OFFSET: i64 = 168 * 3600 - 1;

const UNIX_TO_2000: i64 = 946_684_800;
/// The calendar, and so a zone's last rule, repeats every 400 years.
const CYCLE: i64 = 146_097 * 86_400;
/// No zone has had more changes than this, apart from those of its last rule.
const MAX_TRANSITIONS: usize = 500;

impl Zone {
    /// It is abbreviated as its offset is written: `+03`, or `-04:30`.
    pub fn fixed(offset: i64) -> Self {
        Self(Rules::Fixed(offset, offset_text(offset).into()))
    }

    /// Takes a name from the IANA database in any case, or a POSIX rule such as `EST5EDT`.
    pub fn named(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Self::default());
        }
        match TimeZone::get(name) {
            Ok(rules) if !rules.is_unknown() => {
                Some(Self(Rules::Changing(Changing(rules, name.into()))))
            }
            _ => Self::posix(&name.to_ascii_uppercase()),
        }
    }

    /// Its name in the IANA database.
    pub fn name(&self) -> Option<&str> {
        match &self.0 {
            Rules::Utc => Some("UTC"),
            Rules::Fixed(..) => None,
            Rules::Changing(Changing(rules, _)) => rules.iana_name(),
        }
    }

    pub fn is_fixed(&self) -> bool {
        let Rules::Changing(Changing(rules, _)) = &self.0 else { return true };
        rules.following(Timestamp::MIN).next().is_none()
    }

    pub fn offset_at(&self, utc: i64) -> i64 {
        match &self.0 {
            Rules::Utc => 0,
            Rules::Fixed(offset, _) => *offset,
            Rules::Changing(Changing(rules, _)) => rules.to_offset(instant(utc)).seconds().into(),
        }
    }

    /// A local time that is skipped or repeated is taken as the later of its two readings.
    pub fn offset_for_local(&self, local: i64) -> i64 {
        let Rules::Changing(Changing(rules, _)) = &self.0 else { return self.offset_at(local) };
        match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(instant(local))).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. }
            | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds().into(),
        }
    }

    pub fn abbreviation_at(&self, utc: i64) -> String {
        match &self.0 {
            Rules::Utc => "UTC".into(),
            Rules::Fixed(_, abbreviation) => abbreviation.to_string(),
            Rules::Changing(Changing(rules, _)) => {
                rules.to_offset_info(instant(utc)).abbreviation().into()
            }
        }
    }

    /// What an abbreviation last meant in this zone, or else what it first came to mean.
    pub fn meaning_at(&self, abbreviation: &str, utc: i64) -> Option<i64> {
        let Rules::Changing(Changing(rules, _)) = &self.0 else { return None };
        let earlier = rules.preceding(instant(utc + 1)).take(MAX_TRANSITIONS);
        let later = rules.following(instant(utc)).take(MAX_TRANSITIONS);
        (earlier.chain(later))
            .find(|change| change.abbreviation().eq_ignore_ascii_case(abbreviation))
            .map(|change| change.offset().seconds().into())
    }

    /// POSIX counts hours to the west. PostgreSQL lets the abbreviation be short or absent.
    fn posix(rule: &str) -> Option<Self> {
        let (abbreviation, rest) = match rule.strip_prefix('<') {
            Some(quoted) => quoted.split_once('>')?,
            None => rule.split_at(rule.find(|c: char| c.is_ascii_digit() || "+-,".contains(c))?),
        };
        let digits = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        if !digits.chars().all(|c| c.is_ascii_digit() || c == ':') {
            let changes = if rule.contains(',') { "" } else { ",M3.2.0,M11.1.0" };
            let rules = TimeZone::posix(&format!("{rule}{changes}")).ok()?;
            return Some(Self(Rules::Changing(Changing(rules, rule.into()))));
        }
        let mut west = 0;
        let mut units = [(3600, 167), (60, 59), (1, 59)].into_iter();
        for part in digits.split(':') {
            let (unit, most) = units.next()?;
            west += unit * part.parse::<i64>().ok().filter(|count| *count <= most)?;
        }
        let offset = if rest.starts_with('-') { west } else { -west };
        Some(Self(Rules::Fixed(offset, abbreviation.into())))
    }
}

/// Hours, and then minutes and seconds as far as they are needed.
pub fn offset_text(offset: i64) -> String {
    let (sign, size) = (if offset < 0 { '-' } else { '+' }, offset.abs());
    match (size / 3600, size / 60 % 60, size % 60) {
        (hours, 0, 0) => format!("{sign}{hours:02}"),
        (hours, minutes, 0) => format!("{sign}{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

/// An instant that has the same offsets, within the years that jiff can hold.
fn instant(seconds: i64) -> Timestamp {
    let folded = if seconds > 2 * CYCLE { CYCLE + seconds % CYCLE } else { seconds };
    Timestamp::from_second(folded.max(-20 * CYCLE) + UNIX_TO_2000).unwrap_or_default()
}
