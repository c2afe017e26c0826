//! A session's settings. Changes take part in the transaction.

mod calendar;
mod modes;
mod snapshot;
mod table;
mod timeouts;

use std::borrow::Cow;
use std::rc::Rc;

use tidewell_data::calendar::Calendar;
use tidewell_data::{Column, Datum, Env, Result};
use tidewell_planner::Field;
use tidewell_syntax::ast::{Ident, SetValue};
use tidewell_syntax::quote_identifier;

use super::reply::text_fields;
use super::{Results, Severity};
pub(super) use modes::Mark;
pub(super) use snapshot::{Snapshot, Snapshots};
use table::{SETTINGS, find, known};

/// Each stage is shared with the one before it until they differ.
pub(crate) struct Settings {
    /// What `RESET` restores.
    initial: Rc<Values>,
    committed: Rc<Values>,
    /// What a commit would keep: `current` without the effects of `SET LOCAL`.
    lasting: Rc<Values>,
    current: Rc<Values>,
    reported: Option<Rc<Values>>,
    stage: modes::Stage,
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Session,
    Transaction,
}

/// The settings on which a plan depends.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Planning {
    pub(super) roles: RoleNames,
    pub(super) search_path: Vec<String>,
    pub(super) recursion_limit: u32,
    pub(super) optimizer: bool,
    pub(super) lattice_paths: bool,
}

/// Who the session says that it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct RoleNames {
    pub(super) session: String,
    /// That of `SET ROLE`.
    pub(super) chosen: Option<String>,
}

impl Settings {
    pub(crate) fn new<'a>(
        user: &str,
        requested: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let texts = SETTINGS.iter().map(|setting| setting.default.into()).collect();
        let mut values = Values { texts, planning: Rc::default(), calendar: Calendar::default() };
        for (name, text) in requested {
            let at = find(name)?;
            values.put(at, SETTINGS[at].accept(text, &values.texts[at])?);
        }
        values.put(AUTHORIZATION, user.to_owned());
        let initial = Rc::new(values.for_new_transaction());
        let [committed, lasting, current] = [(); 3].map(|()| Rc::clone(&initial));
        Ok(Self {
            initial,
            committed,
            lasting,
            current,
            reported: None,
            stage: modes::Stage::default(),
        })
    }

    /// Tells of each setting that clients follow, if it has changed since the last call.
    pub(crate) fn report(&mut self, mut tell: impl FnMut(&str, &str)) {
        let before = self.reported.replace(Rc::clone(&self.current));
        if before.as_ref().is_some_and(|before| Rc::ptr_eq(before, &self.current)) {
            return;
        }
        for (at, (setting, text)) in SETTINGS.iter().zip(&self.current.texts).enumerate() {
            if setting.reported && before.as_ref().is_none_or(|before| before.texts[at] != *text) {
                tell(setting.name, text);
            }
        }
    }

    pub(super) fn planning(&self) -> Rc<Planning> {
        Rc::clone(&self.current.planning)
    }

    /// What expressions read of the settings.
    pub(super) fn env(&self) -> Env {
        let digits = self.current.texts[const { known("extra_float_digits") }].parse::<i8>();
        let dropped_float_digits = digits.ok().filter(|it| *it <= 0).map(i8::unsigned_abs);
        let escapes_bytea = self.current.texts[const { known("bytea_output") }] == "escape";
        let calendar = self.current.calendar.clone();
        Env { calendar, dropped_float_digits, escapes_bytea, ..Env::default() }
    }

    pub(super) fn application(&self) -> &str {
        &self.current.texts[const { known("application_name") }]
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.current.texts[const { known("transaction_read_only") }] == "on"
    }

    /// `pg_dump` starts its scripts by switching this off.
    pub(super) fn restores_dump(&self) -> bool {
        self.current.texts[const { known("check_function_bodies") }] == "off"
    }

    pub(super) fn shows(&self, severity: Severity) -> bool {
        let least = &*self.current.texts[const { known("client_min_messages") }];
        !matches!((least, severity), ("error", _) | ("warning", Severity::Notice))
    }

    pub(super) fn set(&mut self, name: &str, value: &SetValue, scope: Scope) -> Result<()> {
        let at = find(name)?;
        let text = match value {
            SetValue::Default => self.initial.texts[at].to_string(),
            SetValue::Current => self.current.texts[at].to_string(),
            SetValue::List(names) if at == const { known("search_path") } => {
                names.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ")
            }
            SetValue::List(words) => words.join(", "),
        };
        self.assign(name, &text, scope)
    }

    pub(super) fn assign(&mut self, name: &str, text: &str, scope: Scope) -> Result<()> {
        let at = find(name)?;
        let text = SETTINGS[at].accept(text, &self.current.texts[at])?;
        self.check_mode(at, &text)?;
        self.put(at, text, scope);
        if at == AUTHORIZATION {
            self.put(ROLE, SETTINGS[ROLE].default.to_owned(), scope);
        }
        Ok(())
    }

    pub(super) fn show_superuser(&mut self, is_superuser: bool, scope: Scope) {
        let text = if is_superuser { "on" } else { "off" };
        if self.current.texts[IS_SUPERUSER] != text || self.lasting.texts[IS_SUPERUSER] != text {
            self.put(IS_SUPERUSER, text.to_owned(), scope);
        }
    }

    fn put(&mut self, at: usize, text: String, scope: Scope) {
        if scope == Scope::Session {
            Rc::make_mut(&mut self.lasting).put(at, text.clone());
        }
        Rc::make_mut(&mut self.current).put(at, text);
    }

    /// The transaction keeps its modes, and the session its roles.
    pub(super) fn reset_all(&mut self) {
        let before = std::mem::replace(&mut self.current, Rc::clone(&self.initial));
        let lasted = std::mem::replace(&mut self.lasting, Rc::new(Values::clone(&self.initial)));
        for (now, then) in [(&mut self.current, &before), (&mut self.lasting, &lasted)] {
            for at in [AUTHORIZATION, ROLE, IS_SUPERUSER] {
                Rc::make_mut(now).put(at, then.texts[at].to_string());
            }
        }
        for (mode, _) in MODES {
            Rc::make_mut(&mut self.current).texts[mode] = before.texts[mode].clone();
        }
    }

    pub(super) fn show(&self, name: Option<&Ident>) -> Result<Results> {
        let texts = &self.current.texts;
        let columns = match name {
            Some(name) => vec![Column::repeat(Datum::from(&*texts[find(&name.name)?]), 1)],
            None => vec![
                SETTINGS.iter().map(|setting| Datum::from(setting.name)).collect(),
                texts.iter().map(|text| Datum::from(&**text)).collect(),
                SETTINGS.iter().map(|setting| Datum::from(setting.description)).collect(),
            ],
        };
        Ok(Results::listing("SHOW", show_fields(name)?, columns))
    }

    pub(super) fn commit(&mut self) {
        if !Rc::ptr_eq(&self.committed, &self.lasting) {
            self.committed = Rc::new(Values::clone(&self.lasting).for_new_transaction());
        }
        self.roll_back();
    }

    pub(super) fn roll_back(&mut self) {
        self.stage = modes::Stage::default();
        self.lasting = Rc::clone(&self.committed);
        self.current = Rc::clone(&self.committed);
    }
}

pub(super) fn show_fields(name: Option<&Ident>) -> Result<Rc<[Field]>> {
    Ok(match name {
        Some(name) => text_fields(&[SETTINGS[find(&name.name)?].name]),
        None => text_fields(&["name", "setting", "description"]),
    })
}

/// Whether it is one of the settings that say who the session is.
pub(super) fn names_role(setting: &str) -> bool {
    find(setting).is_ok_and(|at| at == AUTHORIZATION || at == ROLE)
}

const AUTHORIZATION: usize = known("session_authorization");
const ROLE: usize = known("role");
const IS_SUPERUSER: usize = known("is_superuser");

/// Each mode of a transaction, and the setting from which it starts.
const MODES: [(usize, usize); 3] = [
    (known("transaction_deferrable"), known("default_transaction_deferrable")),
    (known("transaction_isolation"), known("default_transaction_isolation")),
    (known("transaction_read_only"), known("default_transaction_read_only")),
];

#[derive(Clone)]
struct Values {
    /// In the order of [`SETTINGS`], as `SHOW` prints them.
    texts: Vec<Cow<'static, str>>,
    planning: Rc<Planning>,
    calendar: Calendar,
}

impl Values {
    /// The text has been accepted, so it parses.
    fn put(&mut self, at: usize, text: String) {
        self.texts[at] = text.into();
        let dates = const { [known("TimeZone"), known("DateStyle"), known("IntervalStyle")] };
        if dates.contains(&at) {
            let [zone, date_style, interval_style] = dates.map(|at| &*self.texts[at]);
            self.calendar = calendar::calendar(zone, date_style, interval_style);
        }
        let (path, limit) = const { (known("search_path"), known("recursion_limit")) };
        let mut search_path = table::names(&self.texts[path]).unwrap_or_default();
        let chosen = Some(self.texts[ROLE].to_string()).filter(|it| it != SETTINGS[ROLE].default);
        let roles = RoleNames { session: self.texts[AUTHORIZATION].to_string(), chosen };
        let user = roles.chosen.as_ref().unwrap_or(&roles.session);
        // The user `tidewell` does not own the schema of that name.
        if user != tidewell_planner::INTROSPECTION_SCHEMA {
            search_path.iter_mut().filter(|it| *it == "$user").for_each(|it| it.clone_from(user));
        }
        let recursion_limit = self.texts[limit].parse().unwrap_or_default();
        let optimizer = self.texts[const { known("optimizer") }] == "on";
        let lattice_paths = self.texts[const { known("lattice_paths") }] == "on";
        self.planning =
            Rc::new(Planning { roles, optimizer, lattice_paths, search_path, recursion_limit });
    }

    fn for_new_transaction(mut self) -> Self {
        for (mode, default) in MODES {
            self.texts[mode] = self.texts[default].clone();
        }
        self
    }
}
