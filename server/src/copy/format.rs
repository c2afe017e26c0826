//! The options of `COPY`, checked against each other.

use tidewell_data::{Error, Result, SqlState};
use tidewell_planner::{Field, TailFormat};
use tidewell_syntax::ast::{CopyDirection, NamedOption, OptionValue};

use super::encoding::Encoding;
use crate::options;

#[derive(Clone, Debug)]
pub(crate) struct CopyFormat {
    layout: Layout,
    pub(super) delimiter: u8,
    pub(super) null: String,
    pub(super) header: Header,
    /// Absent in the text format.
    pub(super) csv: Option<Quoting>,
    /// One for each column.
    pub(super) forced: Vec<Forced>,
    /// Absent for UTF-8.
    pub(super) encoding: Option<Encoding>,
    pub(super) on_error: OnError,
    pub(super) verbosity: Verbosity,
}

/// What a value that its type refuses does to the load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum OnError {
    #[default]
    Stop,
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Verbosity {
    #[default]
    Default,
    Verbose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Lines,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Header {
    Absent,
    Present,
    Match,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Quoting {
    pub(super) quote: u8,
    pub(super) escape: u8,
}

/// The `FORCE_*` options that name a column.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Forced {
    pub(super) quote: bool,
    pub(super) not_null: bool,
    pub(super) null: bool,
}

impl CopyFormat {
    pub(crate) fn new(
        list: &[NamedOption],
        fields: &[Field],
        direction: CopyDirection,
    ) -> Result<Self> {
        let find = |name| list.iter().find(|option| option.name.name == name);
        let mut format = match find("format").map(options::text).transpose()? {
            None | Some("text") => Self::text(fields.len()),
            Some("csv") => Self::csv(fields.len()),
            Some("binary") => Self { layout: Layout::Binary, ..Self::text(fields.len()) },
            Some(other) => return Err(invalid(format!("COPY format \"{other}\" not recognized"))),
        };
        for (at, option) in list.iter().enumerate() {
            if list[..at].iter().any(|earlier| earlier.name.name == option.name.name) {
                return Err(options::malformed(option, "conflicting or redundant options"));
            }
        }
        list.iter().try_for_each(|option| format.apply(option, fields, direction))?;
        if let (Some(csv), None) = (&mut format.csv, find("escape")) {
            csv.escape = csv.quote;
        }
        format.check()?;
        Ok(format)
    }

    pub(crate) fn tail(format: TailFormat, width: usize) -> Self {
        let plain = match format {
            TailFormat::Text => Self::text(width),
            TailFormat::Csv => Self::csv(width),
        };
        Self { header: Header::Present, ..plain }
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.layout == Layout::Binary
    }

    fn text(width: usize) -> Self {
        Self {
            layout: Layout::Lines,
            delimiter: b'\t',
            null: "\\N".into(),
            header: Header::Absent,
            csv: None,
            forced: vec![Forced::default(); width],
            encoding: None,
            on_error: OnError::Stop,
            verbosity: Verbosity::Default,
        }
    }

    fn csv(width: usize) -> Self {
        let csv = Some(Quoting { quote: b'"', escape: b'"' });
        Self { delimiter: b',', null: String::new(), csv, ..Self::text(width) }
    }

    fn apply(
        &mut self,
        option: &NamedOption,
        fields: &[Field],
        direction: CopyDirection,
    ) -> Result<()> {
        match option.name.name.as_str() {
            "format" => {}
            name @ ("delimiter" | "null") if self.is_binary() => {
                let message = format!("cannot specify {} in BINARY mode", name.to_uppercase());
                return Err(Error::new(SqlState::SYNTAX_ERROR, message));
            }
            "freeze" => drop(options::flag(option)?),
            "delimiter" => self.delimiter = single_byte(option)?,
            "null" => self.null = options::text(option)?.to_owned(),
            "header" => self.header = header(option, direction)?,
            "quote" => self.quoting(option)?.quote = single_byte(option)?,
            "escape" => self.quoting(option)?.escape = single_byte(option)?,
            "encoding" => {
                let named = Encoding::named(options::text(option)?);
                self.encoding = named.map_err(|error| error.at(option.name.position))?;
            }
            "on_error" if direction == CopyDirection::To => {
                let error = invalid("COPY ON_ERROR cannot be used with COPY TO");
                return Err(error.at(option.name.position));
            }
            "on_error" => {
                self.on_error =
                    choice(option, [("stop", OnError::Stop), ("ignore", OnError::Ignore)])?;
            }
            "log_verbosity" => {
                let levels = [("default", Verbosity::Default), ("verbose", Verbosity::Verbose)];
                self.verbosity = choice(option, levels)?;
            }
            name @ ("force_quote" | "force_not_null" | "force_null") => {
                self.quoting(option)?;
                if (name == "force_quote") != (direction == CopyDirection::To) {
                    let other = if direction == CopyDirection::To { "FROM" } else { "TO" };
                    let name = name.replace('_', " ");
                    return Err(refused(format!("COPY {name} only available using COPY {other}")));
                }
                for at in named_columns(option, fields)? {
                    let forced = &mut self.forced[at];
                    forced.quote |= name == "force_quote";
                    forced.not_null |= name == "force_not_null";
                    forced.null |= name == "force_null";
                }
            }
            _ => return Err(options::unrecognized(option)),
        }
        Ok(())
    }

    fn quoting(&mut self, option: &NamedOption) -> Result<&mut Quoting> {
        let name = option.name.name.replace('_', " ");
        self.csv.as_mut().ok_or_else(|| refused(format!("COPY {name} available only in CSV mode")))
    }

    /// Refuses the combinations under which data could be read in two ways.
    fn check(&self) -> Result<()> {
        let null = self.null.as_bytes();
        if self.is_binary() && self.header != Header::Absent {
            return Err(refused("cannot specify HEADER in BINARY mode"));
        }
        if self.is_binary() && self.on_error != OnError::Stop {
            let message = "only ON_ERROR STOP is allowed in BINARY mode";
            return Err(Error::new(SqlState::SYNTAX_ERROR, message));
        }
        if self.null.contains(['\r', '\n']) {
            return Err(invalid("COPY null representation cannot use newline or carriage return"));
        }
        if null.contains(&self.delimiter) {
            return Err(refused("COPY delimiter must not appear in the NULL specification"));
        }
        match self.csv {
            None if matches!(self.delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') => {
                Err(invalid(format!("COPY delimiter cannot be \"{}\"", self.delimiter as char)))
            }
            Some(csv) if csv.quote == self.delimiter => {
                Err(invalid("COPY delimiter and quote must be different"))
            }
            Some(csv) if null.contains(&csv.quote) => {
                Err(refused("CSV quote character must not appear in the NULL specification"))
            }
            _ => Ok(()),
        }
    }
}

fn choice<T>(option: &NamedOption, choices: [(&str, T); 2]) -> Result<T> {
    let text = options::text(option)?;
    let found = choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|(_, value)| value).ok_or_else(|| {
        let label = option.name.name.to_uppercase();
        invalid(format!("COPY {label} \"{text}\" not recognized")).at(option.name.position)
    })
}

fn single_byte(option: &NamedOption) -> Result<u8> {
    let name = &option.name.name;
    match options::text(option)?.as_bytes() {
        [b'\r' | b'\n'] => {
            Err(invalid(format!("COPY {name} cannot be newline or carriage return")))
        }
        [byte] => Ok(*byte),
        _ => Err(refused(format!("COPY {name} must be a single one-byte character"))),
    }
}

fn header(option: &NamedOption, direction: CopyDirection) -> Result<Header> {
    if options::text(option).is_ok_and(|text| text.eq_ignore_ascii_case("match")) {
        return match direction {
            CopyDirection::From => Ok(Header::Match),
            CopyDirection::To => Err(refused("cannot use \"match\" with HEADER in COPY TO")),
        };
    }
    let present = options::flag(option)
        .map_err(|error| error.with_message("header requires a Boolean value or \"match\""))?;
    Ok(if present { Header::Present } else { Header::Absent })
}

fn named_columns(option: &NamedOption, fields: &[Field]) -> Result<Vec<usize>> {
    let label = &option.name.name;
    let position = |name: &String| {
        fields.iter().position(|field| field.name == *name).ok_or_else(|| {
            let label = label.to_uppercase();
            let message = format!("{label} column \"{name}\" not referenced by COPY");
            Error::new(SqlState::INVALID_COLUMN_REFERENCE, message)
        })
    };
    match &option.value {
        Some(OptionValue::Star) => Ok((0..fields.len()).collect()),
        Some(OptionValue::List(names)) => names.iter().map(position).collect(),
        _ => Err(invalid(format!("argument to option \"{label}\" must be a list of column names"))),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn refused(message: impl Into<String>) -> Error {
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}
