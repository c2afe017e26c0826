//! What a statement's functions may ask of the connection.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tidewell_data::{Column, Datum, Error, Result, SequenceName, SqlState, Value};
use tidewell_dataflow::Cancel;
use tidewell_plan::ArrangementId;
use tidewell_planner::{Authority, Catalog, Counter, Object, Privileges, SearchPath, User};

use super::durable::is_stored;
use super::settings::{Assignment, Scope, Snapshot, names_role};
use super::transaction::read_only;
use super::{Login, Session};
use crate::clients::{Admission, Presence};
use crate::database::Database;
use crate::server::Shared;

/// What a connection's functions have done: drawn on sequences, and changed settings.
#[derive(Debug, Default)]
pub(super) struct Drawn {
    values: HashMap<ArrangementId, i64>,
    last: Option<ArrangementId>,
    /// Whether its next commit must wait for a counter to be stored.
    pub(super) is_unsaved: bool,
    /// Those of `set_config`, which the session makes when the statement ends.
    pub(super) assignments: Vec<Assignment>,
}

/// A client's place in the server.
pub(super) struct Attendance {
    pub(super) shared: Arc<Shared>,
    pub(super) pid: u32,
    pub(super) login: Login,
    presence: Arc<Mutex<Presence>>,
}

pub(super) struct Facts {
    transaction_start: i64,
    statement_start: i64,
    read_only: bool,
    pub(super) server: Option<Arc<Attendance>>,
    pub(super) database: Arc<Database>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) settings: Arc<Snapshot>,
    pub(super) temporary_schema: Arc<str>,
    pub(super) drawn: Arc<Mutex<Drawn>>,
    pub(super) cancel: Cancel,
}

impl Session {
    pub(crate) fn of_client(
        mut self,
        login: Login,
        shared: &Arc<Shared>,
        admission: &Admission<'_>,
    ) -> Result<Self> {
        let (catalog, database) = (&*self.catalog(), &*self.database.name);
        Authority { catalog, database, role: login.role }.check_database(Privileges::CONNECT)?;
        self.visit = Some(self.database.enter()?);
        let (presence, pid) = (admission.presence(), admission.key().id);
        let mut shown = presence.lock();
        (shown.database, shown.connected) =
            ((database.to_owned(), self.database.oid), self.database.engine.clock().timestamp());
        (shown.user, shown.role) = (login.name.clone(), Some(login.role));
        shown.application = self.settings.application().into();
        drop(shown);
        self.server =
            Some(Arc::new(Attendance { shared: Arc::clone(shared), pid, login, presence }));
        self.take_roles(Scope::Session)?;
        self.settings.commit();
        Ok(self)
    }

    /// Shows other connections the statement that has begun.
    pub(super) fn announce(&self, text: &str) {
        if let Some(mut shown) = self.server.as_ref().map(|server| server.presence.lock()) {
            (shown.transaction_start, shown.query_start) =
                (self.transaction.started, Some(self.statement_start));
            self.settings.application().clone_into(&mut shown.application);
            shown.set_query(text);
        }
    }

    pub(super) fn make_assignments(&mut self) -> Result<()> {
        let assignments = std::mem::take(&mut self.drawn.lock().assignments);
        assignments.iter().try_for_each(|it| {
            self.settings.assign(&it.name, &it.text, it.scope)?;
            if names_role(&it.name) { self.take_roles(it.scope) } else { Ok(()) }
        })
    }

    pub(super) fn facts(&self, catalog: Arc<Catalog>) -> Arc<dyn tidewell_data::Session> {
        let transaction_start =
            self.transaction.started.unwrap_or_else(|| self.database.engine.clock().timestamp());
        Arc::new(Facts {
            transaction_start,
            statement_start: self.statement_start.max(transaction_start),
            read_only: self.settings.is_read_only(),
            server: self.server.clone(),
            database: Arc::clone(&self.database),
            catalog,
            settings: self.snapshots.of(&self.settings),
            temporary_schema: Arc::clone(&self.temporary_schema),
            drawn: Arc::clone(&self.drawn),
            cancel: self.cancel.clone(),
        })
    }
}

impl Facts {
    pub(super) fn user(&self) -> User {
        let user =
            |it: &Arc<Attendance>| it.login.user(&self.settings.roles, self.catalog.cluster());
        self.server.as_ref().map_or(User::SUPERUSER, user)
    }

    pub(super) fn authority(&self) -> Authority<'_> {
        Authority {
            catalog: &self.catalog,
            database: &self.database.name,
            role: self.user().current,
        }
    }

    /// The sequence of this name, on which the role must have one of the privileges.
    fn sequence(&self, name: &str, wanted: Privileges) -> Result<&Object> {
        let (object, authority) = (self.path().written(name)?, self.authority());
        object.as_sequence()?;
        authority.check_schema(&object.schema, Privileges::USAGE)?;
        authority.check(object, wanted).map(|()| &**object)
    }

    fn path(&self) -> SearchPath<'_> {
        let (setting, temporary) = (&self.settings.search_path, &self.temporary_schema);
        SearchPath { catalog: &self.catalog, authority: self.authority(), setting, temporary }
    }

    fn note_moved(&self, sequence: &Object) {
        if let Some(storage) = self.database.storage.as_ref().filter(|_| is_stored(sequence)) {
            storage.note_drawn(&self.database, sequence.id);
            self.drawn.lock().is_unsaved = true;
        }
    }

    fn check_writable(&self, sequence: &Object, function: &str) -> Result<()> {
        if self.read_only && *sequence.schema != *self.temporary_schema {
            return Err(read_only(function));
        }
        Ok(())
    }
}

impl fmt::Debug for Facts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Facts").field("database", &self.database.name).finish_non_exhaustive()
    }
}

impl tidewell_data::Session for Facts {
    fn transaction_start(&self) -> i64 {
        self.transaction_start
    }

    fn statement_start(&self) -> i64 {
        self.statement_start
    }

    fn database(&self) -> &str {
        &self.database.name
    }

    fn setting(&self, name: &str) -> Result<String> {
        let drawn = self.drawn.lock();
        let assigned = drawn.assignments.iter().rfind(|it| it.name.eq_ignore_ascii_case(name));
        assigned.map_or_else(|| self.settings.get(name), |it| Ok(it.text.clone()))
    }

    fn listed_schemas(&self) -> Vec<&str> {
        self.path().listed()
    }

    fn searched_schemas(&self) -> Vec<&str> {
        self.path().searched()
    }

    fn next_value(&self, sequence: SequenceName<'_>) -> Result<i64> {
        let object = match sequence {
            SequenceName::Written(name) => {
                self.sequence(name, Privileges::USAGE | Privileges::UPDATE)?
            }
            SequenceName::Id(id) => {
                let object = self.path().by_id(ArrangementId(id))?;
                self.authority().check_draws(object).map(|()| &**object)?
            }
        };
        self.check_writable(object, "nextval()")?;
        let value = object.as_sequence()?.next(&object.name)?;
        self.note_moved(object);
        let mut drawn = self.drawn.lock();
        drawn.values.insert(object.id, value);
        drawn.last = Some(object.id);
        Ok(value)
    }

    fn current_value(&self, sequence: Option<&str>) -> Result<i64> {
        let drawn = self.drawn.lock();
        let (id, what) = match sequence {
            Some(name) => {
                let object = self.sequence(name, Privileges::USAGE | Privileges::SELECT)?;
                (Some(object.id), format!("currval of sequence \"{}\"", object.name))
            }
            None => (drawn.last.filter(|&id| self.catalog.get(id).is_some()), "lastval".into()),
        };
        id.and_then(|id| drawn.values.get(&id).copied()).ok_or_else(|| {
            let message = format!("{what} is not yet defined in this session");
            Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        })
    }

    fn set_value(&self, sequence: &str, value: i64, is_called: bool) -> Result<()> {
        let object = self.sequence(sequence, Privileges::UPDATE)?;
        self.check_writable(object, "setval()")?;
        let counter = if is_called { Counter::After(value) } else { Counter::Before(value) };
        object.as_sequence()?.set(&object.name, counter)?;
        self.note_moved(object);
        self.drawn.lock().values.extend(is_called.then_some((object.id, value)));
        Ok(())
    }

    fn serial_sequence(&self, table: &str, column: &str) -> Result<Option<String>> {
        self.path().serial_sequence(table, column)
    }

    fn introspect(&self, relation: &str) -> Result<Vec<Column>> {
        self.rows(relation)
    }

    fn ask(&self, function: &str, arguments: &[Datum<'_>]) -> Result<Value> {
        self.call(function, arguments)
    }
}
