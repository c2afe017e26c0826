//! What one role may do in one database.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::{Rel, Source};

use super::{Cluster, DatabaseEntry, Privileges, Rights, RoleId};
use crate::system::{is_system_schema, sequence_read_by};
use crate::{Catalog, Object, ObjectKind, TEMPORARY_PREFIX};

/// The roles of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    pub session: RoleId,
    /// The one whose privileges count, which `SET ROLE` chooses.
    pub current: RoleId,
}

#[derive(Clone, Copy)]
pub struct Authority<'a> {
    pub catalog: &'a Catalog,
    pub database: &'a str,
    pub role: RoleId,
}

impl User {
    pub const SUPERUSER: Self = Self { session: RoleId::SUPERUSER, current: RoleId::SUPERUSER };
}

impl Authority<'_> {
    pub fn is_superuser(self) -> bool {
        self.cluster().is_superuser(self.role)
    }

    /// Whether it has the privileges of a role.
    pub fn acts_for(self, role: RoleId) -> bool {
        self.is_superuser() || self.roles().contains(&role)
    }

    /// Whether it has any of the privileges, here and below.
    pub fn may(self, object: &Object, wanted: Privileges) -> bool {
        match is_system_schema(&object.schema) {
            true => wanted.meets(Privileges::SELECT) || self.is_superuser(),
            false => self.holds(&object.rights, object.privileges(), wanted),
        }
    }

    pub fn check(self, object: &Object, wanted: Privileges) -> Result<()> {
        allow(self.may(object, wanted), object.noun(), &object.name)
    }

    /// A view is read with its owner's privileges. So is a materialized one, since its rows follow
    /// those of its inputs.
    pub fn check_read(self, object: &Object) -> Result<()> {
        self.check_through(object, Privileges::SELECT)
    }

    /// Checks the role on the object, and the owner of each view under it on what that reads.
    pub fn check_through(self, object: &Object, wanted: Privileges) -> Result<()> {
        self.check(object, wanted)?;
        if !self.cluster().has_own_roles() {
            return Ok(());
        }
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![object]);
        while let Some(object) = unvisited.pop() {
            let (ObjectKind::View(view) | ObjectKind::MaterializedView(view)) = &object.kind else {
                continue;
            };
            let mut inputs = BTreeSet::new();
            view.query.output.rel.walk(&mut |rel| match rel {
                Rel::Get { source: Source::Stored(id), .. } => _ = inputs.insert(*id),
                _ => inputs.extend(sequence_read_by(rel)),
            });
            for input in inputs.into_iter().filter_map(|id| self.catalog.get(id)) {
                Self { role: object.rights.owner, ..self }.check(input, wanted)?;
                unvisited.extend(seen.insert(input.id).then_some(&**input));
            }
        }
        Ok(())
    }

    /// For a column's default. An identity column draws for whoever may write its table.
    pub fn check_draws(self, sequence: &Object) -> Result<()> {
        let serves_identity = |(id, stored)| {
            let mut columns = self.catalog.table(id).into_iter().flat_map(|it| &it.columns);
            let writes = |table: &Arc<_>| self.may(table, Privileges::INSERT | Privileges::UPDATE);
            columns.any(|it| it.stored == stored && it.identity.is_some())
                && self.catalog.get(id).is_some_and(writes)
        };
        self.check(sequence, Privileges::USAGE | Privileges::UPDATE).or_else(|denied| {
            sequence.as_sequence()?.owner.filter(|&it| serves_identity(it)).map(drop).ok_or(denied)
        })
    }

    pub fn check_schema(self, schema: &str, wanted: Privileges) -> Result<()> {
        allow(self.may_in_schema(schema, wanted), "schema", schema)
    }

    pub fn check_database(self, wanted: Privileges) -> Result<()> {
        let may = self.is_superuser()
            || self.may_in_database(self.cluster().database_named(self.database)?, wanted);
        allow(may, "database", self.database)
    }

    /// A session can name no temporary schema but its own.
    pub(crate) fn may_in_schema(self, schema: &str, wanted: Privileges) -> bool {
        self.is_superuser()
            || schema.starts_with(TEMPORARY_PREFIX)
            || is_system_schema(schema) && wanted.meets(Privileges::USAGE)
            || self.holds(&self.catalog.schema_info(schema).rights, Privileges::OF_SCHEMA, wanted)
    }

    pub(crate) fn may_in_database(self, database: &DatabaseEntry, wanted: Privileges) -> bool {
        self.holds(&database.spelled_rights(), Privileges::OF_DATABASE, wanted)
    }

    pub(crate) fn check_owner(self, rights: &Rights, noun: &str, name: &str) -> Result<()> {
        if !self.acts_for(rights.owner) {
            fail!(INSUFFICIENT_PRIVILEGE, "must be owner of {noun} {name}");
        }
        Ok(())
    }

    pub(crate) fn check_owns(self, object: &Object) -> Result<()> {
        self.check_owner(&object.rights, object.noun(), &object.name)
    }

    /// No one can make another role the owner of something without being able to become that role.
    pub(crate) fn check_member(self, group: RoleId) -> Result<()> {
        if !self.is_superuser() && !self.cluster().is_member(self.role, group) {
            let name = self.cluster().role(group).map_or("", |role| &role.name);
            fail!(INSUFFICIENT_PRIVILEGE, "must be member of role \"{name}\"");
        }
        Ok(())
    }

    fn holds(self, rights: &Rights, all: Privileges, wanted: Privileges) -> bool {
        self.is_superuser() || {
            let roles = self.roles();
            rights.held(all).any(|(role, held)| held.meets(wanted) && roles.contains(&role))
        }
    }

    /// Those whose privileges it has.
    fn roles(self) -> BTreeSet<RoleId> {
        let mut roles = self.cluster().reach(self.role, |role| role.inherit);
        let database = self.cluster().database_named(self.database);
        if database.is_ok_and(|it| roles.contains(&it.rights.owner)) {
            roles.insert(RoleId::DATABASE_OWNER);
        }
        roles.insert(RoleId::PUBLIC);
        roles
    }

    fn cluster(&self) -> &Cluster {
        self.catalog.cluster()
    }
}

fn allow(may: bool, noun: &str, name: &str) -> Result<(), Error> {
    if !may {
        fail!(INSUFFICIENT_PRIVILEGE, "permission denied for {noun} {name}");
    }
    Ok(())
}
