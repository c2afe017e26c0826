//! The values of options and settings.

use std::time::Duration;

use tidewell_data::{Error, Result, SqlState};
use tidewell_syntax::ast::{NamedOption, OptionValue};

pub(crate) fn text(option: &NamedOption) -> Result<&str> {
    match &option.value {
        Some(OptionValue::Text(text)) => Ok(text),
        _ => Err(malformed(option, format!("{} requires a parameter", option.name.name))),
    }
}

/// An option without a value is true.
pub(crate) fn flag(option: &NamedOption) -> Result<bool> {
    if option.value.is_none() {
        return Ok(true);
    }
    boolean(text(option)?)
        .ok_or_else(|| malformed(option, format!("{} requires a Boolean value", option.name.name)))
}

pub(crate) fn unrecognized(option: &NamedOption) -> Error {
    malformed(option, format!("option \"{}\" not recognized", option.name.name))
}

pub(crate) fn malformed(option: &NamedOption, message: impl Into<String>) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, message).at(option.name.position)
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "true" | "t" | "yes" | "y" | "1" => Some(true),
        "off" | "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// A number and a unit. As in PostgreSQL's timeouts, a bare number is milliseconds.
pub(crate) fn duration(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let seconds = match unit.trim().to_ascii_lowercase().as_str() {
        "us" | "microsecond" | "microseconds" => 1e-6,
        "" | "ms" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86400.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
}
