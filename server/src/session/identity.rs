//! Who a session is, and the checks of privilege that planning cannot make.

use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Authority, Catalog, Cluster, Object, Privileges, RoleId, User};
use tidewell_syntax::ast::SetValue;

use super::Session;
use super::facts::Attendance;
use super::settings::{RoleNames, Scope, names_role};
use crate::clients::Presence;
use crate::database::Database;

/// What the client has proved. A name that is no role's has been let in as the superuser.
pub(crate) struct Login {
    pub(crate) name: String,
    pub(crate) role: RoleId,
}

/// The right to go on reading relations, which a `REVOKE` can end.
pub(super) struct Permit {
    database: Arc<Database>,
    server: Option<Arc<Attendance>>,
    names: RoleNames,
    relations: Vec<ArrangementId>,
    /// The version of the committed catalog in which it last held.
    checked: u64,
}

impl Login {
    /// A session that has lost the right to its roles has only what everyone has.
    pub(super) fn user(&self, names: &RoleNames, cluster: &Cluster) -> User {
        let session = self.session_role(names, cluster).unwrap_or(RoleId::PUBLIC);
        User { session, current: current_role(session, names, cluster).unwrap_or(RoleId::PUBLIC) }
    }

    fn session_role(&self, names: &RoleNames, cluster: &Cluster) -> Result<RoleId> {
        if names.session == self.name {
            return Ok(self.role);
        }
        let role = named(&names.session, cluster)?;
        let may = cluster.is_superuser(self.role);
        may.then_some(role).ok_or_else(|| denied("permission denied to set session authorization"))
    }
}

impl Session {
    pub(super) fn user(&self, catalog: &Catalog) -> User {
        self.server.as_ref().map_or(User::SUPERUSER, |server| {
            server.login.user(&self.settings.planning().roles, catalog.cluster())
        })
    }

    pub(super) fn authority<'a>(&'a self, catalog: &'a Catalog) -> Authority<'a> {
        Authority { catalog, database: &self.database.name, role: self.user(catalog).current }
    }

    /// `SET` and `RESET`.
    pub(super) fn set(&mut self, name: &str, value: &SetValue, scope: Scope) -> Result<()> {
        self.settings.set(name, value, scope)?;
        if names_role(name) { self.take_roles(scope) } else { Ok(()) }
    }

    /// Follows a change of the settings that name roles. Its failure rolls that back.
    pub(super) fn take_roles(&mut self, scope: Scope) -> Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        let (catalog, planning) = (self.catalog(), self.settings.planning());
        let session = server.login.session_role(&planning.roles, catalog.cluster())?;
        let current = current_role(session, &planning.roles, catalog.cluster())?;
        self.settings.show_superuser(catalog.cluster().is_superuser(current), scope);
        Ok(())
    }

    pub(super) fn check_superuser(&self, deed: &str) -> Result<()> {
        let may = self.authority(&self.catalog()).is_superuser();
        may.then_some(()).ok_or_else(|| denied(format!("must be superuser to {deed}")))
    }

    /// The report of a broken constraint shows values, which only the table's readers may see.
    pub(crate) fn censor(&self, error: Error) -> Error {
        let catalog = self.catalog();
        let mut written = self.transaction.written.iter().filter_map(|&id| catalog.get(id));
        if error.state.code().starts_with("23")
            && written.any(|table| !self.authority(&catalog).may(table, Privileges::SELECT))
        {
            return error.without_detail();
        }
        error
    }

    /// For a statement that has been planned to read `named`.
    pub(super) fn permit(&self, named: &[ArrangementId], planned: &Catalog) -> Permit {
        let authority = self.authority(planned);
        let is_read =
            |&id: &_| planned.get(id).is_some_and(|it| check_follows(authority, it).is_ok());
        Permit {
            database: Arc::clone(&self.database),
            server: self.server.clone(),
            names: self.settings.planning().roles.clone(),
            relations: named.iter().copied().filter(is_read).collect(),
            checked: self.transaction.change.as_ref().map_or(planned.version(), |it| it.base),
        }
    }
}

impl Permit {
    pub(super) fn check(&mut self) -> Result<()> {
        let never_loses = |it: &Login| {
            it.role == RoleId::SUPERUSER
                && it.name == self.names.session
                && self.names.chosen.is_none()
        };
        let Some(server) = self.server.as_ref().filter(|it| !never_loses(&it.login)) else {
            return Ok(());
        };
        let catalog = &*self.database.catalog();
        if catalog.version() != self.checked {
            let role = server.login.user(&self.names, catalog.cluster()).current;
            let authority = Authority { catalog, database: &self.database.name, role };
            let mut relations = self.relations.iter().filter_map(|&id| catalog.get(id));
            relations.try_for_each(|relation| check_follows(authority, relation))?;
            self.checked = catalog.version();
        }
        Ok(())
    }
}

/// Whether a role may see what another connection does.
pub(super) fn oversees(authority: Authority<'_>, client: &Presence) -> bool {
    authority.acts_for(client.role.unwrap_or(RoleId::SUPERUSER))
}

pub(super) fn check_interrupts(authority: Authority<'_>, client: &Presence) -> Result<()> {
    let is_superuser = client.role.is_some_and(|it| authority.catalog.cluster().is_superuser(it));
    if is_superuser && !authority.is_superuser() {
        return Err(denied("must be a superuser to stop a superuser's connection"));
    }
    let message = "must be a member of the role whose connection is being stopped";
    oversees(authority, client).then_some(()).ok_or_else(|| denied(message))
}

fn check_follows(authority: Authority<'_>, relation: &Object) -> Result<()> {
    authority.check_schema(&relation.schema, Privileges::USAGE)?;
    authority.check_read(relation)
}

fn current_role(session: RoleId, names: &RoleNames, cluster: &Cluster) -> Result<RoleId> {
    let Some(name) = &names.chosen else { return Ok(session) };
    let role = named(name, cluster)?;
    let may = cluster.is_superuser(session) || cluster.is_member(session, role);
    may.then_some(role).ok_or_else(|| denied(format!("permission denied to set role \"{name}\"")))
}

fn named(name: &str, cluster: &Cluster) -> Result<RoleId> {
    let found = cluster.role_named(name).map(|role| role.id);
    found.map_err(|error| Error::new(SqlState::INVALID_PARAMETER_VALUE, error.message.clone()))
}

fn denied(message: impl Into<String>) -> Error {
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}
