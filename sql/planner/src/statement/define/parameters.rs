//! The parameters of a relation that mean something here.

use std::time::Duration;

use tidewell_data::{Env, Result, Type};
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{NamedOption, OptionValue};

use super::draft::Draft;
use crate::statement::options;
use crate::{Action, ObjectKind, refuse};

const OWN: [&str; 4] = ["append_only", "retain_history", "ttl", "time_column"];

const DAY_MICROSECONDS: i128 = 86_400_000_000;

/// Those that a statement names.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub(super) append_only: Option<bool>,
    retention: Option<Duration>,
    expiry: Lifetime<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Lifetime<'a> {
    Unchanged,
    Endless,
    Limited { ttl: Option<Duration>, time_column: Option<&'a str> },
}

impl<'a> Wanted<'a> {
    /// Of `WITH (…)` or `SET (…)`.
    pub(super) fn set(list: &'a [NamedOption]) -> Result<Self> {
        let [append_only, retention, ttl, time_column] = own(list)?;
        let expiry = match (ttl.map(duration).transpose()?, time_column.map(text)) {
            (None, None) => Lifetime::Unchanged,
            (ttl, time_column) => Lifetime::Limited { ttl, time_column },
        };
        Ok(Self {
            append_only: append_only.map(options::storage_boolean).transpose()?,
            retention: retention.map(duration).transpose()?,
            expiry,
        })
    }

    pub(super) fn reset(list: &[NamedOption]) -> Result<Self> {
        if list.iter().any(|option| option.value.is_some()) {
            fail!(SYNTAX_ERROR, "RESET must not include values for parameters");
        }
        let [append_only, retention, ttl, time_column] = own(list)?;
        let retention = retention.map(|_| Duration::ZERO);
        let expiry = ttl.or(time_column).map_or(Lifetime::Unchanged, |_| Lifetime::Endless);
        Ok(Self { append_only: append_only.map(|_| false), retention, expiry })
    }

    fn check_for(self, kind: &ObjectKind) -> Result<()> {
        let is_table = matches!(kind, ObjectKind::Table(_));
        let has_history = is_table || matches!(kind, ObjectKind::MaterializedView(_));
        refuse([
            (self.append_only.is_some() && !is_table, "the parameter \"append_only\""),
            (self.expiry != Lifetime::Unchanged && !is_table, "ttl on what is no table"),
            (
                self.retention.is_some() && !has_history,
                "retain_history on what is no table or materialized view",
            ),
        ])
    }
}

impl Draft<'_> {
    pub(super) fn set_parameters(&mut self, id: ArrangementId, wanted: Wanted<'_>) -> Result<()> {
        let object = self.object(id)?;
        wanted.check_for(&object.kind)?;
        if let Some(retention) = wanted.retention.filter(|&it| it != object.retention) {
            self.change(id, |object| object.retention = retention)?;
        }
        match wanted.expiry {
            Lifetime::Unchanged => {}
            Lifetime::Endless => self.put_expiry(id, None)?,
            Lifetime::Limited { ttl, time_column } => self.set_expiry(id, ttl, time_column)?,
        }
        match wanted.append_only {
            Some(wanted) if wanted != self.table(id)?.append_only => {
                self.actions.push(Action::Declare(id));
                self.change_table(id, |table| table.append_only = wanted)
            }
            _ => Ok(()),
        }
    }
}

/// Finds those in [`OWN`], and checks the others.
fn own(list: &[NamedOption]) -> Result<[Option<&NamedOption>; OWN.len()]> {
    let mut found = [None; OWN.len()];
    for option in list {
        let name = &option.name.name;
        match OWN.iter().position(|own| own == name) {
            Some(at) if found[at].replace(option).is_some() => {
                fail!(INVALID_PARAMETER_VALUE, "parameter \"{name}\" specified more than once")
            }
            Some(_) => {}
            None => options::check_storage(std::slice::from_ref(option))?,
        }
    }
    Ok(found)
}

fn text(option: &NamedOption) -> &str {
    if let Some(OptionValue::Text(text)) = &option.value { text } else { "" }
}

/// A month counts as 30 days, as it does when intervals are compared.
fn duration(option: &NamedOption) -> Result<Duration> {
    let (name, text) = (&option.name.name, text(option));
    let read = || {
        let interval =
            tidewell_functions::format::parse(text.as_bytes(), &Type::Interval, &Env::default());
        let bits = i128::from_be_bytes(interval.ok()?.datum().bytes().try_into().ok()?);
        let days = i128::from((bits >> 32) as i32) + 30 * i128::from(bits as i32);
        let micros = i64::try_from((bits >> 64) + days * DAY_MICROSECONDS).ok()?;
        u64::try_from(micros).ok().map(Duration::from_micros)
    };
    read().ok_or_else(|| {
        error!(INVALID_PARAMETER_VALUE, "invalid value for option \"{name}\": {text}")
            .with_hint("Give an interval that is not negative, such as '1 hour'.")
            .at(option.name.position)
    })
}
