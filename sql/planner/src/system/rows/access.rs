//! `pg_roles`, `pg_auth_members`, `pg_database` and `pg_namespace`, and the `has_…_privilege` functions.

use tidewell_data::{Datum, Result};

use crate::access::{Privileges, Rights, Role, RoleId};
use crate::system::{Inspector, OWNER_OID, Sheet};
use crate::{Authority, row};

/// Stands for the session's user, if no role has that name.
const GUEST: RoleId = RoleId(16_383);

const UTF8_NUMBER: i32 = 6;

impl Inspector<'_> {
    /// The roles, and the session's user if it has been let in without being one.
    pub fn roles(&self) -> impl Iterator<Item = Role> {
        let cluster = self.catalog().cluster();
        let own = cluster.role(self.context.user.session);
        let own = own.filter(|_| cluster.role_named(self.user).is_err());
        let guest = own.map(|it| Role { id: GUEST, name: self.user.to_owned(), ..Role::clone(it) });
        cluster.roles().map(|role| Role::clone(role)).chain(guest)
    }

    pub(in crate::system) fn role_name(&self, oid: u32) -> Option<String> {
        let role = self.catalog().cluster().role(RoleId(oid)).map(|role| role.name.clone());
        role.or_else(|| self.roles().find(|role| role.id.0 == oid).map(|role| role.name))
    }

    pub(in crate::system) fn role_oid(&self, name: &str) -> Result<u32> {
        match self.catalog().cluster().role_named(name) {
            Err(_) if name == self.user => Ok(GUEST.0),
            found => found.map(|role| role.id.0),
        }
    }

    /// Grants as the texts of `aclitem`s.
    pub(in crate::system) fn acl(&self, rights: &Rights) -> Option<Vec<String>> {
        let name = |role: RoleId| match self.role_name(role.0) {
            _ if role == RoleId::PUBLIC => String::new(),
            Some(name) => acl_name(&name),
            None => role.0.to_string(),
        };
        let item = |&(role, held): &(_, _)| format!("{}={held}/{}", name(role), name(rights.owner));
        rights.grants.as_ref().map(|grants| grants.iter().map(item).collect())
    }

    /// The arguments are perhaps a role, then an object, and then privileges, of which any will do.
    pub(in crate::system) fn has_privilege(
        &self,
        function: &str,
        arguments: &[Datum<'_>],
    ) -> Result<Option<bool>> {
        let [role @ .., object, wanted] = arguments else { return Ok(None) };
        let role = role.first().map_or(Ok(self.context.user.current), |&it| self.role_at(it))?;
        let (authority, wanted) = (Authority { role, ..self.context.authority() }, text(*wanted));
        let (cluster, oid) = (self.catalog().cluster(), object.word() as u32);
        let is_oid = matches!(object, Datum::Word(_));
        Ok(match function {
            "pg_has_role" => {
                let group = self.role_at(*object)?;
                let by_membership = wanted.to_ascii_lowercase().contains("member");
                Some(authority.acts_for(group) || by_membership && cluster.is_member(role, group))
            }
            "has_type_privilege" | "has_function_privilege" => Some(true),
            "has_schema_privilege" => {
                let schema = if is_oid { self.schema_at(oid) } else { Some(text(*object)) };
                let Some(schema) = schema else { return Ok(None) };
                if !self.catalog().has_schema(schema) {
                    fail!(INVALID_SCHEMA_NAME, "schema \"{schema}\" does not exist");
                }
                let owner = self.catalog().schema_info(schema).rights.owner;
                let may = |it| authority.may_in_schema(schema, it);
                Some(holds_any(wanted, Privileges::OF_SCHEMA, authority.acts_for(owner), may)?)
            }
            "has_database_privilege" => {
                let database = match is_oid {
                    true => cluster.databases().find(|it| it.oid == oid),
                    false => Some(cluster.database_named(text(*object))?),
                };
                let Some(database) = database else { return Ok(None) };
                let owns = authority.acts_for(database.rights.owner);
                let may = |it| authority.may_in_database(database, it);
                Some(holds_any(wanted, Privileges::OF_DATABASE, owns, may)?)
            }
            _ => {
                let oid = if is_oid { oid } else { self.context.relation_oid(text(*object))? };
                let Some(relation) = self.relation(oid) else { return Ok(None) };
                let all = match function {
                    "has_sequence_privilege" => Privileges::OF_SEQUENCE,
                    _ => Privileges::OF_TABLE,
                };
                let owns = authority.acts_for(relation.rights.owner);
                Some(holds_any(wanted, all, owns, |it| authority.may(relation, it))?)
            }
        })
    }

    pub(super) fn role_rows(&self, sheet: &mut Sheet) {
        for role in self.roles() {
            row!(
                sheet,
                oid = role.id.0,
                rolname = role.name,
                rolsuper = role.superuser,
                rolinherit = role.inherit,
                rolcreaterole = role.create_role,
                rolcreatedb = role.create_db,
                rolcanlogin = role.login,
                rolconnlimit = -1,
                rolpassword = "********",
            );
        }
    }

    pub(super) fn members(&self, sheet: &mut Sheet) {
        for role in self.catalog().cluster().roles() {
            for group in &role.groups {
                row!(sheet, roleid = group.0, member = role.id.0, grantor = OWNER_OID);
            }
        }
    }

    pub(super) fn databases(&self, sheet: &mut Sheet) {
        for database in self.catalog().cluster().databases() {
            row!(
                sheet,
                oid = database.oid,
                datname = database.name,
                datdba = database.rights.owner.0,
                encoding = UTF8_NUMBER,
                datlocprovider = 'c',
                datallowconn = true,
                datconnlimit = -1,
                dattablespace = super::DEFAULT_TABLESPACE,
                datcollate = "C",
                datctype = "C",
                datacl = self.acl(&database.rights),
            );
        }
    }

    pub(super) fn namespaces(&self, sheet: &mut Sheet) {
        for schema in self.catalog().schemas() {
            let rights = self.catalog().schema_info(schema).rights;
            row!(
                sheet,
                oid = self.schema_oid(schema),
                nspname = schema,
                nspowner = rights.owner.0,
                nspacl = self.acl(&rights),
            );
        }
    }

    fn role_at(&self, argument: Datum<'_>) -> Result<RoleId> {
        let role = RoleId(match argument {
            Datum::Word(oid) => oid as u32,
            _ if text(argument) == "public" => RoleId::PUBLIC.0,
            _ => self.role_oid(text(argument))?,
        });
        Ok(if role == GUEST { self.context.user.session } else { role })
    }
}

/// A role's name as an `aclitem` has it.
pub(in crate::system) fn acl_name(name: &str) -> String {
    match name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_') {
        true => name.to_owned(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

fn text(datum: Datum<'_>) -> &str {
    str::from_utf8(datum.bytes()).unwrap_or_default()
}

/// Only an owner has a privilege `WITH GRANT OPTION`.
fn holds_any(
    list: &str,
    all: Privileges,
    owns: bool,
    may: impl Fn(Privileges) -> bool,
) -> Result<bool> {
    list.split(',').map(str::trim).try_fold(false, |held, written| {
        let lower = written.to_ascii_lowercase();
        let to_grant = lower.strip_suffix(" with grant option");
        match Privileges::named(to_grant.unwrap_or(&lower)).filter(|it| it.meets(all)) {
            Some(one) => Ok(held || if to_grant.is_some() { owns } else { may(one) }),
            None => fail!(INVALID_PARAMETER_VALUE, "unrecognized privilege type: \"{written}\""),
        }
    })
}
