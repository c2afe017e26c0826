//! The words of dates and intervals: months, weekdays, units and zone abbreviations.

use tidewell_data::calendar::Zone;
use tidewell_data::{Error, Result};

use crate::errors::invalid_parameter;

#[rustfmt::skip]
pub(crate) const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

pub(crate) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The lengths of time come first, shortest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Zone,
    ZoneHour,
    ZoneMinute,
    Weekday,
    IsoWeekday,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
}

/// A word in a date or a time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Word {
    Month(i64),
    Weekday,
    /// `am` or `pm`, as the hour at which it starts.
    HalfDay(i64),
    Ad,
    Bc,
    Daylight,
    Now,
    /// So many days after today.
    Today(i64),
    /// Midnight in UTC.
    Midnight,
    Epoch,
    Early,
    Late,
    /// Says what the next number is.
    Label(Unit),
    /// The `T` of ISO 8601.
    TimeFollows,
    Noise,
}

/// A zone as a value names it.
pub(crate) enum NamedZone {
    Offset(i64),
    /// An abbreviation whose meaning has changed, and the place that gives its history.
    Historic(&'static str, Zone),
    Place(Zone),
}

impl Unit {
    /// Takes lower case. As in PostgreSQL, only ten letters count.
    pub(crate) fn of_length(word: &str) -> Option<Self> {
        Some(match word.get(..10).unwrap_or(word) {
            "us" | "usec" | "usecs" | "usecond" | "useconds" | "microsecon" => Self::Microsecond,
            "ms" | "msec" | "msecs" | "msecond" | "mseconds" | "millisecon" => Self::Millisecond,
            "s" | "sec" | "secs" | "second" | "seconds" => Self::Second,
            "m" | "min" | "mins" | "minute" | "minutes" => Self::Minute,
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::Hour,
            "d" | "day" | "days" => Self::Day,
            "w" | "week" | "weeks" => Self::Week,
            "mon" | "mons" | "month" | "months" => Self::Month,
            "qtr" | "quarter" => Self::Quarter,
            "y" | "yr" | "yrs" | "year" | "years" => Self::Year,
            "dec" | "decs" | "decade" | "decades" => Self::Decade,
            "c" | "cent" | "century" | "centuries" => Self::Century,
            "mil" | "mils" | "millennia" | "millennium" => Self::Millennium,
            "timezone" => Self::Zone,
            "timezone_h" => Self::ZoneHour,
            "timezone_m" => Self::ZoneMinute,
            _ => return None,
        })
    }
}

impl Word {
    /// Takes lower case.
    pub(crate) fn find(word: &str) -> Option<Self> {
        Some(match word {
            "sept" => Self::Month(9),
            "tues" | "weds" | "thur" | "thurs" => Self::Weekday,
            "am" => Self::HalfDay(0),
            "pm" => Self::HalfDay(12),
            "ad" => Self::Ad,
            "bc" => Self::Bc,
            "dst" => Self::Daylight,
            "now" => Self::Now,
            "yesterday" => Self::Today(-1),
            "today" => Self::Today(0),
            "tomorrow" => Self::Today(1),
            "allballs" => Self::Midnight,
            "epoch" => Self::Epoch,
            "-infinity" => Self::Early,
            "infinity" => Self::Late,
            "y" => Self::Label(Unit::Year),
            "m" => Self::Label(Unit::Month),
            "d" => Self::Label(Unit::Day),
            "h" => Self::Label(Unit::Hour),
            "mm" => Self::Label(Unit::Minute),
            "s" => Self::Label(Unit::Second),
            "j" | "jd" | "julian" => Self::Label(Unit::Julian),
            "dow" => Self::Label(Unit::Weekday),
            "isodow" => Self::Label(Unit::IsoWeekday),
            "doy" => Self::Label(Unit::DayOfYear),
            "isoyear" => Self::Label(Unit::IsoYear),
            "t" => Self::TimeFollows,
            "at" | "on" => Self::Noise,
            _ => {
                let is = |name: &&str| {
                    word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3])
                };
                let month = MONTHS.iter().position(is).map(|at| Self::Month(at as i64 + 1));
                return month.or(WEEKDAYS.iter().any(is).then_some(Self::Weekday));
            }
        })
    }
}

impl NamedZone {
    /// An abbreviation comes before a place of the same name.
    pub(crate) fn find(name: &str) -> Result<Self> {
        let place = || Zone::named(name).map(Self::Place);
        Self::abbreviated(name).or_else(place).ok_or_else(|| unknown_zone(name))
    }

    pub(super) fn abbreviated(word: &str) -> Option<Self> {
        let among = |list: &'static str| list.split(' ').find(|it| it.eq_ignore_ascii_case(word));
        if let Some((minutes, _)) = OFFSETS.iter().find(|(_, list)| among(list).is_some()) {
            return Some(Self::Offset(minutes * 60));
        }
        let historic = |&(place, list)| Some(Self::Historic(among(list)?, Zone::named(place)?));
        HISTORIC.iter().find_map(historic)
    }

    /// The rules that hold at a time in UTC, in seconds.
    pub(crate) fn at(self, utc: i64) -> Zone {
        match self {
            Self::Offset(offset) => Zone::fixed(offset),
            Self::Historic(word, place) => place.meaning_at(word, utc).map_or(place, Zone::fixed),
            Self::Place(zone) => zone,
        }
    }

    /// The offset for a local time, in seconds.
    pub(crate) fn offset_for_local(&self, local: i64) -> i64 {
        match self {
            Self::Offset(offset) => *offset,
            Self::Historic(word, place) => {
                let offset = place.offset_for_local(local);
                place.meaning_at(word, local - offset).unwrap_or(offset)
            }
            Self::Place(zone) => zone.offset_for_local(local),
        }
    }
}

pub(super) fn unknown_zone(name: &str) -> Error {
    invalid_parameter(format!("time zone \"{name}\" not recognized"))
}

/// Minutes east of Greenwich. Where countries disagree, the meaning is PostgreSQL's default.
#[rustfmt::skip]
const OFFSETS: &[(i64, &str)] = &[
    (0, "Z UTC GMT UT UCT ZULU WET AZOST EGST"),
    (-600, "HST TAHT"), (-570, "MART"), (-540, "AKST GAMT"), (-480, "PST AKDT"),
    (-420, "MST PDT"), (-360, "CST MDT GALT"), (-300, "EST CDT ACT COT PET"),
    (-240, "AST EDT AMT BOT"), (-210, "NST NFT"),
    (-180, "ADT BRT BRA CLST GFT PMST PYST UYT WGT"), (-150, "NDT"),
    (-120, "BRST FNT PMDT UYST WGST"), (-60, "AZOT EGT FNST"),
    (60, "CET BST MET MEZ WAT WETDST"),
    (120, "CEST EET IST SAST MEST MESZ BDST CETDST METDST"),
    (180, "EEST EAT FET IDT EETDST"), (210, "IRT"), (240, "MSD MUT RET SCT"), (270, "AFT"),
    (300, "PKT MUST MVT TFT TJT UZT"), (345, "NPT"),
    (360, "ALMT BDT BTT KGST PKST UZST XJT YEKST"), (390, "MMT"), (420, "ICT ALMST CXT WAST"),
    (480, "HKT AWST BNT BORT CCT MYT PHT WADT"), (525, "ACWST"),
    (540, "JST KST AWSST JAYT PWT ULAST WDT"), (570, "ACST CAST"),
    (600, "AEST CHUT DDUT KDT LIGT MPT PGT TRUT YAPT"), (630, "ACDT ACSST CADT LHST SADT"),
    (660, "AEDT AESST PONT VUT"), (720, "NZST NZT FJT GILT MHT TVT WAKT WFT"), (765, "CHAST"),
    (780, "NZDT FJST TOT"), (825, "CHADT"),
];

#[rustfmt::skip]
const HISTORIC: &[(&str, &str)] = &[
    ("America/Argentina/Buenos_Aires", "ART ARST"), ("America/Asuncion", "PYT"),
    ("America/Caracas", "VET"), ("America/Guyana", "GYT"), ("America/Santiago", "CLT"),
    ("Asia/Baku", "AZT AZST"), ("Asia/Bishkek", "KGT"), ("Asia/Colombo", "LKT"),
    ("Asia/Irkutsk", "IRKT IRKST"), ("Asia/Kamchatka", "PETT PETST"),
    ("Asia/Krasnoyarsk", "KRAT KRAST"), ("Asia/Magadan", "MAGT MAGST"),
    ("Asia/Novosibirsk", "NOVT NOVST"), ("Asia/Omsk", "OMST OMSST"), ("Asia/Singapore", "SGT"),
    ("Asia/Tbilisi", "GET GEST"), ("Asia/Ulaanbaatar", "ULAT"), ("Asia/Vladivostok", "VLAT VLAST"),
    ("Asia/Yakutsk", "YAKT YAKST"), ("Asia/Yekaterinburg", "YEKT"),
    ("Australia/Lord_Howe", "LHDT"), ("Europe/Moscow", "MSK"), ("Europe/Volgograd", "VOLT"),
];
