//! Guesses why a line could not be read. A guess only words a hint; it never changes what is read.

use tidewell_planner::Field;

use super::encoding::UTF16_CURE;
use super::fields::split;
use super::format::{CopyFormat, Header};

pub(super) const EMPTY_ROW: &str = "A line of empty fields counts as a row. Remove it, or leave it \
    out with COPY ... WHERE column IS NOT NULL.";

pub(super) const LATE_HEADER: &str = "HEADER skips only the first line. Remove any title above the header row, and any repeat of it.";

pub(super) const BY_POSITION: &str =
    "COPY goes by position. List the columns after the table's name, in the file's order.";

const TITLE: &str = "The first line looks like a title. Remove the lines above the header row.";

const SEPARATORS: [(u8, &str, &str); 5] = [
    (b';', "semicolons", "FORMAT csv, DELIMITER ';'"),
    (b'\t', "tabs", "DELIMITER E'\\t'"),
    (b'|', "vertical bars", "DELIMITER '|'"),
    (b',', "commas", "FORMAT csv, DELIMITER ','"),
    (b' ', "spaces", "DELIMITER ' '"),
];

const OTHER_FILES: [(&[u8], &str); 4] = [
    (b"PGCOPY", "The data is in the binary format. Try WITH (FORMAT binary)."),
    (b"PK\x03\x04", "The data is a spreadsheet or a ZIP archive. Save it as CSV."),
    (b"\xD0\xCF\x11\xE0", "The data is a spreadsheet. Save it as CSV."),
    (b"\x1F\x8B", "The data is compressed with gzip. Decompress it first."),
];

/// A line that failed.
pub(super) struct Suspect<'a> {
    pub(super) line: &'a [u8],
    pub(super) number: u64,
    /// The fields of the line that `HEADER` skipped, or none.
    pub(super) heading: &'a [String],
    pub(super) format: &'a CopyFormat,
    pub(super) fields: &'a [Field],
}

impl Suspect<'_> {
    /// `of_value` is the guess from the bad value alone, which a fault of the whole line overrules.
    pub(super) fn guess(&self, of_value: Option<String>) -> Option<String> {
        let values = split(self.line, self.format);
        (self.encoding())
            .or_else(|| self.blank(&values).map(String::from))
            .or_else(|| self.separator(&values))
            .or_else(|| self.other_row(&values, of_value.as_deref()))
            .or_else(|| self.order(&values))
            .or_else(|| self.count(&values))
            .or(of_value)
            .or_else(|| {
                let is_quoted = self.format.csv.is_none() && self.line.contains(&b'"');
                is_quoted.then(|| "The text format has no quoting. Try WITH (FORMAT csv).".into())
            })
    }

    pub(super) fn encoding(&self) -> Option<String> {
        let other = OTHER_FILES.iter().find(|(start, _)| self.line.starts_with(start));
        if let Some((_, hint)) = other.filter(|_| self.number == 1) {
            Some((*hint).into())
        } else if memchr::memchr_iter(0, self.line).count() * 3 > self.line.len() {
            Some(format!("The data seems to be in UTF-16. {UTF16_CURE}"))
        } else if str::from_utf8(self.line).is_err() {
            let hint = "The data seems to be in another encoding than UTF-8, such as Windows-1252 \
                or Latin-1. Name it, as in WITH (ENCODING 'WIN1252').";
            Some(hint.into())
        } else if self.line.starts_with("\u{FEFF}".as_bytes()) {
            Some("The line starts with a byte-order mark, as if files had been joined.".into())
        } else {
            None
        }
    }

    fn blank(&self, values: &[String]) -> Option<&'static str> {
        if self.line == b"\x1A" {
            Some("The line is a Ctrl-Z, the end-of-file mark of DOS. Remove it.")
        } else if self.line.starts_with(b"sep=")
            || self.number == 2 && self.heading.first().is_some_and(|it| it.starts_with("sep="))
        {
            Some(
                "A line \"sep=\" only names the separator. Remove it, and use the option DELIMITER.",
            )
        } else if values.iter().any(|value| !value.trim().is_empty()) {
            None
        } else if self.follows_title() && self.number == 2 {
            Some("The line is empty, and follows a title. Remove the lines above the header row.")
        } else if values.len() > 1 {
            Some(EMPTY_ROW)
        } else {
            Some("The line is empty, and an empty line counts as a row. Remove it.")
        }
    }

    fn separator(&self, values: &[String]) -> Option<String> {
        let (width, is_miscounted) = (self.fields.len(), values.len() != self.fields.len());
        let fits = |separator: u8| {
            let count = 1 + memchr::memchr_iter(separator, self.line).count();
            // Decimal commas can make the count right by chance.
            let is_exact = count == width && (is_miscounted || separator == b';');
            // Quoted values may hold more of them, but prose holds any number of spaces.
            let is_near = count > width && values.len() < width && self.number <= 2;
            let is_prose = separator == b' ' && (values.len() > 1 || count != width);
            count > 1 && (is_exact || is_near) && !is_prose
        };
        let mut others = SEPARATORS.iter().filter(|(byte, ..)| *byte != self.format.delimiter);
        let (byte, name, cure) = others.find(|(byte, ..)| fits(*byte))?;
        // The words of a title may be as many as the columns.
        if *byte == b' ' && self.number == 1 && !self.line.first().is_some_and(u8::is_ascii_digit) {
            return None;
        }
        Some(format!("The fields seem to be separated by {name}. Try WITH ({cure})."))
    }

    fn other_row(&self, values: &[String], of_value: Option<&str>) -> Option<String> {
        let names_a_column =
            values.iter().any(|value| self.fields.iter().any(|field| is_name(value, field)));
        let is_words = of_value.is_none() && !self.line.iter().any(u8::is_ascii_digit);
        match (self.number, self.format.header) {
            _ if self.line.starts_with(b"#") && values.len() != self.fields.len() => {
                Some("The line looks like a comment, which COPY does not skip. Remove it.".into())
            }
            (1, _) if of_value.is_none() && is_title(values, self.fields) => Some(TITLE.into()),
            (1, Header::Absent) if names_a_column || is_words => Some(
                "The first line looks like a header row. Skip it with the option HEADER.".into(),
            ),
            (1, _) => None,
            _ if names_a_column || self.follows_title() && is_words => {
                Some(format!("The line looks like a header row. {LATE_HEADER}"))
            }
            (2, _) if self.follows_title() && is_title(values, self.fields) => Some(TITLE.into()),
            (2, Header::Present | Header::Match) if is_words => {
                Some(format!("The line may be a second header row, such as units. {LATE_HEADER}"))
            }
            _ if values.first().is_some_and(|it| it.to_lowercase().starts_with("total")) => {
                Some("The line looks like a row of totals. Remove it.".into())
            }
            _ => None,
        }
    }

    fn follows_title(&self) -> bool {
        is_title(self.heading, self.fields)
    }

    /// The header has other columns than `COPY` expects, or has them in another order.
    fn order(&self, values: &[String]) -> Option<String> {
        if self.heading.len() != values.len() {
            return None;
        }
        let is_known =
            |name: &&String| name.is_empty() || self.fields.iter().any(|it| is_name(name, it));
        let is_listed = |field: &&Field| self.heading.iter().any(|name| is_name(name, field));
        if values.len() > self.fields.len() {
            let name = self.heading.iter().find(|name| !is_known(name))?;
            Some(format!(
                "The header has {} fields, and COPY expects {}. It has no column \"{name}\", and cannot skip a field.",
                values.len(),
                self.fields.len()
            ))
        } else if values.len() < self.fields.len() {
            let name = &self.fields.iter().find(|field| !is_listed(field))?.name;
            Some(format!("The header lacks the column \"{name}\". {BY_POSITION}"))
        } else {
            let (name, Field { name: target, .. }) = misplaced(self.heading, self.fields)?;
            Some(format!(
                "The header has \"{name}\" where COPY expects \"{target}\". {BY_POSITION}"
            ))
        }
    }

    fn count(&self, values: &[String]) -> Option<String> {
        let (got, width) = (values.len(), self.fields.len());
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let is_cut_number = |(pair, field): (&[String], &Field)| {
            super::spelling::has_fraction(&field.ty)
                && is_digits(pair[0].trim_start_matches('-'))
                && is_digits(&pair[1])
        };
        let cause = if got == width {
            return None;
        } else if got < width && is_title(values, self.fields) && self.number > 2 {
            "If it is a note or a title, remove it."
        } else if got < width {
            "To load only some columns, list them after the table's name."
        } else if values[width..].iter().all(String::is_empty) {
            "It ends with a delimiter, which starts an empty field. Remove that."
        } else if self.format.delimiter == b','
            && values.windows(2).zip(self.fields).any(is_cut_number)
        {
            "A decimal comma may have split a number. Write it with a point."
        } else if self.format.csv.is_some() {
            "Quote any value that has the delimiter in it."
        } else {
            "Put a backslash before any delimiter that is part of a value."
        };
        let noun = if got == 1 { "field" } else { "fields" };
        Some(format!("The line has {got} {noun}, and COPY expects {width}. {cause}"))
    }
}

pub(super) fn is_name(text: &str, field: &Field) -> bool {
    field.name.eq_ignore_ascii_case(text.trim_matches(['"', ' ']))
}

/// The first name that stands over another column than its own, and that column.
pub(super) fn misplaced<'a>(
    names: &'a [String],
    fields: &'a [Field],
) -> Option<(&'a String, &'a Field)> {
    let mut pairs = names.iter().zip(fields);
    pairs.find(|(name, field)| !is_name(name, field) && fields.iter().any(|it| is_name(name, it)))
}

/// One cell of words, where there should be several.
fn is_title(values: &[String], fields: &[Field]) -> bool {
    let [first, others @ ..] = values else { return false };
    fields.len() > 1
        && first.starts_with(|c: char| !c.is_ascii_digit())
        && others.iter().all(String::is_empty)
}
