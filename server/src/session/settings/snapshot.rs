//! The settings as a statement's expressions see them, on whichever thread.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{Env, Result};
use tidewell_planner::{Sheet, row};

use super::table::{SETTINGS, find};
use super::{RoleNames, Settings, Values};

#[derive(Debug)]
pub(in crate::session) struct Snapshot {
    texts: Vec<Cow<'static, str>>,
    pub(in crate::session) search_path: Vec<String>,
    pub(in crate::session) roles: RoleNames,
    pub(in crate::session) env: Env,
}

/// The latest snapshot, and the values of which it is one.
#[derive(Default)]
pub(in crate::session) struct Snapshots(RefCell<Option<(Rc<Values>, Arc<Snapshot>)>>);

impl Snapshot {
    pub(in crate::session) fn get(&self, name: &str) -> Result<String> {
        Ok(self.texts[find(&name.to_ascii_lowercase())?].to_string())
    }

    /// The value that a setting would have, or with no text its default.
    pub(in crate::session) fn accept(&self, name: &str, text: Option<&str>) -> Result<String> {
        let at = find(name)?;
        SETTINGS[at].accept(text.unwrap_or(SETTINGS[at].default), &self.texts[at])
    }

    /// The rows of `pg_settings`.
    pub(in crate::session) fn list(&self, sheet: &mut Sheet) {
        for (setting, text) in SETTINGS.iter().zip(&self.texts) {
            let (context, vartype, choices) = setting.kind();
            row!(
                sheet,
                name = setting.name,
                setting = &**text,
                short_desc = setting.description,
                context = context,
                vartype = vartype,
                enumvals = choices.map(<[_]>::to_vec),
                source = if *text == setting.default { "default" } else { "session" },
                boot_val = setting.default,
                reset_val = setting.default,
                sourceline = None::<i32>,
            );
        }
    }
}

impl Snapshots {
    pub(in crate::session) fn of(
        &self,
        settings @ Settings { current, .. }: &Settings,
    ) -> Arc<Snapshot> {
        let mut latest = self.0.borrow_mut();
        latest.take_if(|(values, _)| !Rc::ptr_eq(values, current));
        let (_, snapshot) = latest.get_or_insert_with(|| {
            let (texts, search_path) =
                (current.texts.clone(), current.planning.search_path.clone());
            let (roles, env) = (current.planning.roles.clone(), settings.env());
            (Rc::clone(current), Arc::new(Snapshot { texts, search_path, roles, env }))
        });
        Arc::clone(snapshot)
    }
}
