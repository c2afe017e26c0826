//! The templates of `to_char`, `to_date` and `to_timestamp`, such as `YYYY-MM-DD HH24:MI`.

use tidewell_data::{Error, Result, SqlState};

pub(super) enum Piece {
    Field(Field),
    /// A space or a punctuation mark, outside quotes.
    Separator(char),
    Literal(char),
}

pub(super) struct Field {
    pub(super) code: Code,
    /// As it was written, since its case decides that of a word.
    pub(super) spelling: String,
    /// `FM`, or for a word `TM`: no padding.
    pub(super) compact: bool,
    /// `TH` or `th`.
    pub(super) ordinal: Option<&'static str>,
}

/// A number in a variant is a count of digits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Code {
    Era,
    HalfDay,
    Century,
    Year(usize),
    YearWithComma,
    IsoYear(usize),
    Quarter,
    MonthName,
    ShortMonthName,
    RomanMonth,
    Month,
    WeekOfYear,
    IsoWeek,
    WeekOfMonth,
    DayName,
    ShortDayName,
    DayOfYear,
    IsoDayOfYear,
    Day,
    Weekday,
    IsoWeekday,
    Julian,
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    Fraction(usize),
    ZoneName,
    ZoneHour,
    ZoneMinute,
    Offset,
    /// `FX`: input must match the template exactly.
    Exact,
}

pub(super) const ROMAN_MONTHS: [&str; 12] =
    ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

const MAX_TEMPLATE_BYTES: usize = 1 << 20;

/// A spelling comes before those that start it.
#[rustfmt::skip]
const CODES: &[(&str, Code)] = {
    use Code::*;
    &[
        ("A.D.", Era), ("B.C.", Era), ("AD", Era), ("BC", Era),
        ("A.M.", HalfDay), ("P.M.", HalfDay), ("AM", HalfDay), ("PM", HalfDay), ("CC", Century),
        ("Y,YYY", YearWithComma), ("YYYY", Year(4)), ("YYY", Year(3)), ("YY", Year(2)), ("Y", Year(1)),
        ("IDDD", IsoDayOfYear), ("ID", IsoWeekday), ("IW", IsoWeek),
        ("IYYY", IsoYear(4)), ("IYY", IsoYear(3)), ("IY", IsoYear(2)), ("I", IsoYear(1)),
        ("Q", Quarter), ("MONTH", MonthName), ("MON", ShortMonthName), ("RM", RomanMonth),
        ("MM", Month), ("WW", WeekOfYear), ("W", WeekOfMonth), ("DAY", DayName), ("DY", ShortDayName),
        ("DDD", DayOfYear), ("DD", Day), ("D", Weekday), ("J", Julian),
        ("HH24", Hour24), ("HH12", Hour12), ("HH", Hour12), ("MI", Minute),
        ("SSSSS", SecondOfDay), ("SSSS", SecondOfDay), ("SS", Second),
        ("MS", Fraction(3)), ("US", Fraction(6)), ("FF1", Fraction(1)), ("FF2", Fraction(2)),
        ("FF3", Fraction(3)), ("FF4", Fraction(4)), ("FF5", Fraction(5)), ("FF6", Fraction(6)),
        ("TZH", ZoneHour), ("TZM", ZoneMinute), ("TZ", ZoneName), ("OF", Offset), ("FX", Exact),
    ]
};

impl Code {
    pub(super) fn is_number(self) -> bool {
        use Code::*;
        !self.is_name()
            && !matches!(self, Era | HalfDay | RomanMonth | ZoneName | ZoneHour | Offset | Exact)
    }

    fn is_name(self) -> bool {
        matches!(self, Self::MonthName | Self::ShortMonthName | Self::DayName | Self::ShortDayName)
    }
}

pub(super) fn bad_format(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_DATETIME_FORMAT, message)
}

pub(super) fn is_separator(character: char) -> bool {
    character.is_ascii_punctuation() || character.is_ascii_whitespace()
}

pub(super) fn parse(template: &str) -> Result<Vec<Piece>> {
    if template.len() > MAX_TEMPLATE_BYTES {
        let message = format!("a template may hold at most {MAX_TEMPLATE_BYTES} bytes");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    let (mut rest, mut pieces) = (template, Vec::new());
    loop {
        let prefix = eat(&mut rest, &["FM", "fm", "TM", "tm"]);
        if let Some((code, spelling)) = code(rest) {
            rest = &rest[spelling.len()..];
            let compact = prefix.is_some_and(|it| it.starts_with(['F', 'f']) || code.is_name());
            let ordinal = eat(&mut rest, &["TH", "th", "SP"]).filter(|it| *it != "SP");
            pieces.push(Piece::Field(Field { code, spelling: spelling.into(), compact, ordinal }));
            continue;
        }
        let mut characters = rest.chars();
        match characters.next() {
            None => return Ok(pieces),
            Some('"') => {
                while let Some(next) = characters.next().filter(|next| *next != '"') {
                    let escaped = if next == '\\' { characters.next() } else { None };
                    pieces.push(Piece::Literal(escaped.unwrap_or(next)));
                }
            }
            Some('\\') if rest[1..].starts_with('"') => {
                pieces.extend(characters.next().map(Piece::Separator));
            }
            Some(next) if is_separator(next) => pieces.push(Piece::Separator(next)),
            Some(next) => pieces.push(Piece::Literal(next)),
        }
        rest = characters.as_str();
    }
}

fn eat(text: &mut &str, choices: &[&'static str]) -> Option<&'static str> {
    let found = choices.iter().find(|choice| text.starts_with(**choice))?;
    *text = &text[found.len()..];
    Some(found)
}

/// A code is in upper or in lower case. One for a name may also be capitalized.
fn code(text: &str) -> Option<(Code, &str)> {
    CODES.iter().find_map(|&(upper, code)| {
        let written = text.get(..upper.len()).filter(|it| it.eq_ignore_ascii_case(upper))?;
        let lower = !written[usize::from(code.is_name())..].contains(|c: char| c.is_uppercase());
        (written == upper || lower).then_some((code, written))
    })
}
