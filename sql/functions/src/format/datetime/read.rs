//! Reads dates and times. What a field means depends on those that came before it.

use tidewell_data::calendar::{DateOrder, Zone};
use tidewell_data::{Env, Error, Type};

use super::tokens::{self, Kind, Parsed, Problem, Token, integer, microseconds, require};
use super::value::{
    Civil, Clock, DAY, Date, Instant, JULIAN_2000, SECOND, Timestamp, UNIX_EPOCH, overflow,
};
use super::words::{NamedZone, Unit, Word, unknown_zone};

/// The stored value of a `date`, `time`, `timestamp` or `timestamptz`.
pub(super) fn read(text: &str, ty: &Type, env: &Env) -> Parsed<i64> {
    let (date, time, zone) = match plain(text.as_bytes()) {
        Some((date, time)) if *ty != Type::Time => (date, time, None),
        _ => {
            let mut reader = Reader { env, time_only: *ty == Type::Time, it: Fields::default() };
            reader.read(&tokens::split(text)?)?;
            if reader.time_only {
                return reader.it.time_of_day();
            }
            reader.it.moment()?
        }
    };
    let beyond = |of| Problem::Other(overflow(format!("{of} out of range: \"{text}\"")));
    let offset = match ty {
        Type::Date if date.is_finite() => {
            return Date::checked(date.0).map(|date| date.0).map_err(|_| beyond("date"));
        }
        Type::Date => return Ok(date.0),
        _ if !date.is_finite() => return Ok(date.midnight()?.0),
        Type::Timestamp => 0,
        _ => {
            let local = date.0 * 86_400 + time / SECOND;
            let by_default = || env.calendar.zone.offset_for_local(local);
            zone.map_or_else(by_default, |zone| zone.offset_for_local(local))
        }
    };
    Timestamp::at(date, time - offset * SECOND).map(|it| it.0).map_err(|_| beyond("timestamp"))
}

/// `YYYY-MM-DD`, perhaps with ` HH:MM:SS`: what loads are full of.
fn plain(text: &[u8]) -> Option<(Date, i64)> {
    const SHAPE: &[u8] = b"0000-00-00 00:00:00";
    let fits =
        |(&byte, &shape): (&u8, &u8)| byte == shape || shape == b'0' && byte.is_ascii_digit();
    if !matches!(text.len(), 10 | 19) || !text.iter().zip(SHAPE).all(fits) {
        return None;
    }
    let pair = |at: usize| text.get(at..at + 2).map_or(0, |d| (d[0] & 15) * 10 + (d[1] & 15));
    let [century, year, month, day, hour, minute, second] =
        [0, 2, 5, 8, 11, 14, 17].map(|at| i64::from(pair(at)));
    let civil = Civil::new(century * 100 + year, month, day);
    let time = Clock { hour, minute, second, micro: 0 }.time()?;
    (civil.year > 0 && civil.is_valid()).then(|| (civil.date(), time.0))
}

/// A set of the things that a text can say, each at most once.
type Seen = u16;

const YEAR: Seen = 1;
const MONTH: Seen = 1 << 1;
const DAY_OF_MONTH: Seen = 1 << 2;
const HOUR: Seen = 1 << 3;
const MINUTE: Seen = 1 << 4;
const SECONDS: Seen = 1 << 5;
const ZONE: Seen = 1 << 6;
const DAYLIGHT: Seen = 1 << 7;
const HALF_DAY: Seen = 1 << 8;
const ERA: Seen = 1 << 9;
const WEEKDAY: Seen = 1 << 10;
const SPECIAL: Seen = 1 << 11;
const DATE: Seen = YEAR | MONTH | DAY_OF_MONTH;
const TIME: Seen = HOUR | MINUTE | SECONDS;

#[derive(Default)]
struct Fields {
    seen: Seen,
    civil: Civil,
    clock: Clock,
    zone: Option<NamedZone>,
    /// `epoch` or an infinity.
    special: Option<Date>,
    day_of_year: Option<i64>,
    half_day: Option<i64>,
    /// What the next field has been announced as.
    label: Option<Word>,
    year: YearForm,
    before_christ: bool,
    named_month: bool,
}

#[derive(Default, PartialEq)]
enum YearForm {
    #[default]
    Full,
    TwoDigits,
    Computed,
}

struct Reader<'a> {
    env: &'a Env,
    time_only: bool,
    it: Fields,
}

impl Reader<'_> {
    fn read(&mut self, tokens: &[Token]) -> Parsed<()> {
        for (at, Token { kind, text }) in tokens.iter().enumerate() {
            let may_be_date = if self.time_only {
                let ends_in_zone = tokens[tokens.len() - 1].kind == Kind::Joined;
                at == 0 && tokens.get(1).is_some_and(|next| ends_in_zone || next.kind == Kind::Time)
            } else {
                !self.it.has(MONTH | DAY_OF_MONTH)
            };
            let label = if *kind == Kind::Word { None } else { self.it.label.take() };
            let found = match (kind, label) {
                (Kind::Word, _) => self.word(text)?,
                (Kind::Signed, None) => self.it.offset(text)?,
                (Kind::Time, None | Some(Word::TimeFollows)) => {
                    self.it.clock = tokens::clock(text)?;
                    self.it.clock.time().map(|_| TIME).ok_or(Problem::Field)?
                }
                (Kind::Number, Some(Word::Label(unit))) => self.it.labelled(unit, text)?,
                (Kind::Number, Some(_)) => self.it.run_together(text, self.it.seen | DATE)?,
                (Kind::Number, None) => self.bare_number(text, may_be_date)?,
                (Kind::Joined, Some(Word::Label(Unit::Julian))) => {
                    let (day, rest) = integer(text)?;
                    self.it.set_date(Date(day - JULIAN_2000)) | TIME | self.it.offset(rest)?
                }
                (Kind::Joined, None) if may_be_date => self.date(text)?,
                (Kind::Joined, None) if !text.starts_with(|c: char| c.is_ascii_digit()) => {
                    let zone = Zone::named(text).ok_or_else(|| unknown_zone(text))?;
                    self.it.set_zone(NamedZone::Place(zone))
                }
                (Kind::Joined, None | Some(Word::TimeFollows)) => {
                    let (time, offset) = text.split_at(text.find('-').ok_or(Problem::Format)?);
                    require(!self.it.has(TIME))?;
                    self.it.offset(offset)? | self.it.run_together(time, self.settled())?
                }
                _ => return Err(Problem::Format),
            };
            require(found & self.it.seen == 0)?;
            self.it.seen |= found;
        }
        require(self.it.label != Some(Word::TimeFollows))?;
        self.it.validate()
    }

    /// What a number cannot be.
    fn settled(&self) -> Seen {
        self.it.seen | if self.time_only { DATE } else { 0 }
    }

    fn bare_number(&mut self, text: &str, may_be_date: bool) -> Parsed<Seen> {
        let seen = self.settled();
        let long = if self.time_only { 5 } else { 6 };
        match text.find('.') {
            Some(_) if may_be_date && self.it.seen & DATE == 0 => self.date(text),
            Some(3..) => self.it.run_together(text, seen),
            Some(_) if self.time_only => Err(Problem::Format),
            _ if text.len() >= long && (seen & DATE == 0 || seen & TIME == 0) => {
                self.it.run_together(text, seen)
            }
            _ => self.number(text, seen, self.it.named_month),
        }
    }

    /// A whole date in one field. A month's name is placed first, and then the numbers.
    fn date(&mut self, text: &str) -> Parsed<Seen> {
        let (mut found, mut numbers) = (0, Vec::new());
        let mut rest = text;
        while !rest.is_empty() {
            rest =
                &rest[rest.find(|c: char| c.is_ascii_alphanumeric()).ok_or(Problem::Format)?..];
            let numeric = rest.as_bytes()[0].is_ascii_digit();
            let alike = |b: &u8| if numeric { b.is_ascii_digit() } else { b.is_ascii_alphabetic() };
            let part = &rest[..rest.bytes().take_while(alike).count()];
            rest = rest.get(part.len() + 1..).unwrap_or_default();
            if numeric {
                numbers.push(part);
            } else if let Some(Word::Month(month)) = Word::find(part) {
                require((found | self.it.seen) & MONTH == 0)?;
                (self.it.civil.month, found) = (month, MONTH);
            } else {
                return Err(Problem::Format);
            }
        }
        let named_month = found == MONTH;
        for part in numbers {
            let next = self.number(part, self.it.seen | found, named_month)?;
            require(next & (self.it.seen | found) == 0)?;
            found |= next;
        }
        require((self.it.seen | found) & !ZONE == DATE).map(|()| found)
    }

    /// One number, which is the next part of the date that is missing.
    fn number(&mut self, text: &str, seen: Seen, named_month: bool) -> Parsed<Seen> {
        let (value, rest) = integer(text)?;
        require(rest.len() < text.len())?;
        let (it, order) = (&mut self.it, self.env.calendar.date_order);
        if !rest.is_empty() {
            if text.len() - rest.len() > 2 {
                return it.run_together(text, seen | DATE);
            }
            it.clock.micro = microseconds(rest)?;
        }
        if text.len() == 3 && seen & DATE == YEAR && (1..=366).contains(&value) {
            it.day_of_year = Some(value);
            return Ok(MONTH | DAY_OF_MONTH);
        }
        let year_first = text.len() > 2 || order == DateOrder::Ymd;
        let part = match (seen & YEAR != 0, seen & MONTH != 0, seen & DAY_OF_MONTH != 0) {
            (false, false, false) if year_first => YEAR,
            (false, false, false) if order == DateOrder::Dmy => DAY_OF_MONTH,
            (false, false, _) | (true, false, false) => MONTH,
            (false, true, false) if named_month && year_first => YEAR,
            (true, true, false) if named_month && text.len() > 2 && it.year != YearForm::Full => {
                // What looked like a short year was the day.
                (it.civil.day, it.civil.year, it.year) = (it.civil.year, value, YearForm::Full);
                return Ok(DAY_OF_MONTH);
            }
            (_, true, false) => DAY_OF_MONTH,
            (false, true, true) => YEAR,
            (true, true, true) => return it.run_together(text, seen),
            (true, false, true) => return Err(Problem::Format),
        };
        match part {
            YEAR => it.set_year(value, text.len()),
            MONTH => it.civil.month = value,
            _ => it.civil.day = value,
        }
        Ok(part)
    }

    fn word(&mut self, text: &str) -> Parsed<Seen> {
        let (it, zone) = (&mut self.it, &self.env.calendar.zone);
        let Some(word) = Word::find(text) else {
            return Ok(it.set_zone(NamedZone::find(text).map_err(|_| Problem::Format)?));
        };
        let now = || match &self.env.session {
            Some(session) => Ok(Instant(Timestamp(session.transaction_start()))),
            None => Err(Error::unsupported(format_args!("\"{text}\" in a maintained view"))),
        };
        Ok(match word {
            Word::Noise => 0,
            Word::Now => {
                let (local, offset) = (now()?.local(zone), now()?.offset(zone));
                it.clock = Clock::of(local.time());
                it.set_date(local.date()) | TIME | it.set_zone(NamedZone::Offset(offset))
            }
            Word::Midnight => TIME | it.set_zone(NamedZone::Offset(0)),
            Word::Daylight => DAYLIGHT,
            Word::HalfDay(start) => {
                it.half_day = Some(start);
                HALF_DAY
            }
            Word::Ad | Word::Bc => {
                it.before_christ = word == Word::Bc;
                ERA
            }
            Word::Label(_) | Word::TimeFollows => {
                require(word != Word::TimeFollows || self.time_only || it.has(DATE))?;
                it.label = Some(word);
                0
            }
            _ if self.time_only => return Err(Problem::Format),
            Word::Weekday => WEEKDAY,
            Word::Today(days) => it.set_date(Date(now()?.local(zone).date().0 + days)),
            Word::Epoch => it.set_special(Date(UNIX_EPOCH)),
            Word::Early => it.set_special(Date::EARLY),
            Word::Late => it.set_special(Date::LATE),
            Word::Month(month) => {
                let number = std::mem::replace(&mut it.civil.month, month);
                let was_day = !std::mem::replace(&mut it.named_month, true)
                    && it.seen & (MONTH | DAY_OF_MONTH) == MONTH
                    && (1..=31).contains(&number);
                if !was_day {
                    return Ok(MONTH);
                }
                it.civil.day = number;
                DAY_OF_MONTH
            }
        })
    }
}

impl Fields {
    fn has(&self, all: Seen) -> bool {
        self.seen & all == all
    }

    fn set_year(&mut self, year: i64, digits: usize) {
        self.civil.year = year;
        self.year = if digits <= 2 { YearForm::TwoDigits } else { YearForm::Full };
    }

    fn set_date(&mut self, date: Date) -> Seen {
        (self.civil, self.year) = (date.civil(), YearForm::Computed);
        DATE
    }

    fn set_special(&mut self, date: Date) -> Seen {
        self.special = Some(date);
        SPECIAL
    }

    fn set_zone(&mut self, zone: NamedZone) -> Seen {
        self.zone = Some(zone);
        ZONE
    }

    fn offset(&mut self, text: &str) -> Parsed<Seen> {
        Ok(self.set_zone(NamedZone::Offset(tokens::offset(text)?)))
    }

    fn labelled(&mut self, unit: Unit, text: &str) -> Parsed<Seen> {
        let (value, rest) = integer(text)?;
        require(self.special.is_none())?;
        require(rest.is_empty() || matches!(unit, Unit::Second | Unit::Julian))?;
        let (slot, part) = match unit {
            Unit::Year => (&mut self.civil.year, YEAR),
            Unit::Month if !self.has(MONTH | HOUR) => (&mut self.civil.month, MONTH),
            Unit::Day => (&mut self.civil.day, DAY_OF_MONTH),
            Unit::Hour => (&mut self.clock.hour, HOUR),
            Unit::Month | Unit::Minute => (&mut self.clock.minute, MINUTE),
            Unit::Second => {
                self.clock.micro = microseconds(rest)?;
                (&mut self.clock.second, SECONDS)
            }
            Unit::Julian if rest.is_empty() => return Ok(self.set_date(Date(value - JULIAN_2000))),
            Unit::Julian => {
                self.clock = Clock::of((tokens::fraction(rest)? * DAY as f64) as i64);
                return Ok(self.set_date(Date(value - JULIAN_2000)) | TIME);
            }
            _ => return Err(Problem::Format),
        };
        *slot = value;
        Ok(part)
    }

    /// `YYYYMMDD`, `YYMMDD`, `HHMMSS` or `HHMM`.
    fn run_together(&mut self, text: &str, seen: Seen) -> Parsed<Seen> {
        let (digits, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
        let part = |from: usize, to: usize| integer(&digits[from..to]).map(|(value, _)| value);
        let end = digits.len();
        if fraction.is_empty() && seen & DATE != DATE && end >= 6 {
            self.set_year(part(0, end - 4)?, end - 4);
            (self.civil.month, self.civil.day) = (part(end - 4, end - 2)?, part(end - 2, end)?);
            return Ok(DATE);
        }
        require(seen & TIME != TIME && matches!(end, 4 | 6))?;
        let (hour, minute, second) = (part(0, 2)?, part(2, 4)?, part(4, end)?);
        self.clock = Clock { hour, minute, second, micro: microseconds(fraction)? };
        Ok(TIME)
    }

    fn validate(&mut self) -> Parsed<()> {
        if self.has(YEAR) && self.year != YearForm::Computed {
            self.civil.year = match self.civil.year {
                year @ 0..100 if self.year == YearForm::TwoDigits && !self.before_christ => {
                    year + if year < 70 { 2000 } else { 1900 }
                }
                year if year <= 0 => return Err(Problem::Field),
                year if self.before_christ => 1 - year,
                year => year,
            };
        }
        if let Some(day) = self.day_of_year {
            self.civil = Civil::new(self.civil.year, 1, day).date().civil();
        }
        if self.has(MONTH) && !(1..=12).contains(&self.civil.month)
            || self.has(DAY_OF_MONTH) && !(1..=31).contains(&self.civil.day)
        {
            return Err(Problem::Order);
        }
        if self.has(DATE) && !self.civil.is_valid() || self.has(HALF_DAY) && self.clock.hour > 12 {
            return Err(Problem::Field);
        }
        if let Some(start) = self.half_day {
            self.clock.hour = start + self.clock.hour % 12;
        }
        if self.has(DAYLIGHT) {
            let Some(NamedZone::Offset(offset)) = &mut self.zone else {
                return Err(Problem::Format);
            };
            *offset += 3600;
        }
        Ok(())
    }

    fn time_of_day(&self) -> Parsed<i64> {
        let time = self.clock.time().ok_or(Problem::Field)?;
        let needs_date = matches!(&self.zone, Some(NamedZone::Place(zone)) if !zone.is_fixed());
        require(self.has(TIME) && (self.has(DATE) || !needs_date)).map(|()| time.0)
    }

    fn moment(self) -> Parsed<(Date, i64, Option<NamedZone>)> {
        if let Some(date) = self.special {
            require(self.year != YearForm::Computed)?;
            return Ok((date, 0, Some(NamedZone::Offset(0))));
        }
        require(self.has(DATE))?;
        // Far enough out of range, and never mistaken for an infinity.
        let date = Date(self.civil.date().0.clamp(Date::EARLY.0 + 1, Date::LATE.0 - 1));
        Ok((date, self.clock.micros().ok_or(Problem::Field)?, self.zone))
    }
}
