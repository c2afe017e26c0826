//! The values in option lists.

use tidewell_data::{Error, Result};
use tidewell_syntax::ast::{NamedOption, OptionValue};

use crate::lookup::repeated;

/// An option with no value is on.
pub(super) fn boolean(option: &NamedOption) -> Result<bool> {
    match word(option).as_deref() {
        _ if option.value.is_none() => Ok(true),
        Some("true" | "on" | "1") => Ok(true),
        Some("false" | "off" | "0") => Ok(false),
        _ => Err(error!(SYNTAX_ERROR, "{} requires a Boolean value", option.name.name)
            .at(option.name.position)),
    }
}

/// A parameter in `WITH (…)` takes more spellings: any unambiguous start of one of the words.
pub(super) fn storage_boolean(option: &NamedOption) -> Result<bool> {
    let written = word(option).unwrap_or_default();
    let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&written));
    match (starts(["true", "yes", "on", "1"]), starts(["false", "no", "off", "0"])) {
        _ if option.value.is_none() => Ok(true),
        (on, off) if on != off => Ok(on),
        _ => fail!(
            INVALID_PARAMETER_VALUE,
            "invalid value for boolean option \"{}\": {written}",
            option.name.name
        ),
    }
}

/// The value in lower case.
pub(super) fn word(option: &NamedOption) -> Option<String> {
    match &option.value {
        Some(OptionValue::Text(text)) => Some(text.to_ascii_lowercase()),
        _ => None,
    }
}

pub(super) fn check_distinct(options: &[NamedOption]) -> Result<()> {
    match repeated(options.iter().map(|option| &option.name)) {
        Some(name) => {
            Err(error!(SYNTAX_ERROR, "conflicting or redundant options").at(name.position))
        }
        None => Ok(()),
    }
}

pub(super) fn unrecognized(statement: &str, option: &NamedOption) -> Error {
    error!(SYNTAX_ERROR, "unrecognized {statement} option \"{}\"", option.name.name)
        .at(option.name.position)
}

/// Accepts the parameters of `WITH (…)` that only tune PostgreSQL's storage.
pub(super) fn check_storage(options: &[NamedOption]) -> Result<()> {
    for NamedOption { name, .. } in options {
        let bare = name.name.strip_prefix("toast.").unwrap_or(&name.name);
        let tuning = [
            "fillfactor",
            "fastupdate",
            "gin_pending_list_limit",
            "buffering",
            "pages_per_range",
            "autosummarize",
            "log_autovacuum_min_duration",
            "user_catalog_table",
            "parallel_workers",
            "deduplicate_items",
            "toast_tuple_target",
        ];
        if !tuning.contains(&bare)
            && !bare.starts_with("autovacuum_")
            && !bare.starts_with("vacuum_")
        {
            return Err(
                Error::unsupported(format!("the parameter \"{}\"", name.name)).at(name.position)
            );
        }
    }
    Ok(())
}
