//! `CREATE`, `ALTER` and `DROP ROLE`, and membership.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_syntax::ast::{Ident, RoleAttribute, RoleOptions, RoleSpec, Verb};
use tidewell_syntax::quote_identifier;

use super::draft::Draft;
use super::drop::describe;
use crate::access::{Role, RoleId, Swap, Verifier};
use crate::catalog::named_type;
use crate::{Catalog, DEFAULT_SCHEMA, Edit, Object};

/// How many dependents of a role a message lists.
const MAX_LISTED: usize = 100;

impl Draft<'_> {
    pub(super) fn create_role(&mut self, name: &str, options: &RoleOptions) -> Result<()> {
        if name.starts_with("pg_") || ["public", "none"].contains(&name) {
            let error = error!(RESERVED_NAME, "role name \"{name}\" is reserved");
            return Err(match name.starts_with("pg_") {
                true => error.with_detail("Role names starting with \"pg_\" are reserved."),
                false => error,
            });
        }
        let mut role = Role::new(RoleId(named_type(self.new_id(), "").oid), name);
        self.set_options(&mut role, options)?;
        self.check_manages(&role, "create")?;
        if self.catalog.cluster().role_named(name).is_ok() {
            fail!(DUPLICATE_OBJECT, "role \"{name}\" already exists");
        }
        self.edit(Edit::Role(Swap::new(None, Some(role))))?;
        self.change_membership(Verb::Grant, &options.groups, &[RoleSpec::Named(name.to_owned())])
    }

    /// Any role may change its own password.
    pub(super) fn alter_role(&mut self, spec: &RoleSpec, options: &RoleOptions) -> Result<()> {
        if !options.groups.is_empty() {
            fail!(SYNTAX_ERROR, "ALTER ROLE has no IN ROLE");
        }
        let before = self.alterable_role(spec)?;
        let mut role = Role::clone(&before);
        self.set_options(&mut role, options)?;
        if role.id != self.context.user.current || !options.attributes.is_empty() {
            [&*before, &role].into_iter().try_for_each(|it| self.check_manages(it, "alter"))?;
        }
        if role.id == RoleId::SUPERUSER && !(role.superuser && role.login) {
            fail!(INSUFFICIENT_PRIVILEGE, "{} must stay a superuser that can log in", role.name);
        }
        self.edit(Edit::Role(Swap::new(Some(&before), Some(role))))
    }

    pub(super) fn drop_role(&mut self, name: &str, if_exists: bool) -> Result<()> {
        let role = match self.catalog.cluster().role_named(name) {
            Ok(role) => Arc::clone(role),
            Err(error) => return self.excuse(error, if_exists),
        };
        self.check_manages(&role, "drop")?;
        if [self.context.user.current, self.context.user.session].contains(&role.id) {
            fail!(OBJECT_IN_USE, "current user cannot be dropped");
        }
        if [RoleId::SUPERUSER, RoleId::DATABASE_OWNER].contains(&role.id) {
            fail!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "cannot drop role {name} because it is required by the database system"
            );
        }
        self.catalog.check_independent_of(&role)?;
        let members = self.catalog.cluster().roles().filter(|it| it.groups.contains(&role.id));
        for member in members.cloned().collect::<Vec<_>>() {
            self.set_member(&member, role.id, Verb::Revoke)?;
        }
        self.edit(Edit::Role(Swap::new(Some(&role), None)))
    }

    pub(super) fn change_membership(
        &mut self,
        verb: Verb,
        groups: &[Ident],
        members: &[RoleSpec],
    ) -> Result<()> {
        for Ident { name, .. } in groups {
            let group = self.alterable_role(&RoleSpec::Named(name.clone()))?;
            self.check_manages(&group, if verb == Verb::Grant { "grant" } else { "revoke" })?;
            for member in members {
                let member = self.alterable_role(member)?;
                if verb == Verb::Grant && self.catalog.cluster().is_member(group.id, member.id) {
                    let other = &member.name;
                    fail!(
                        INVALID_GRANT_OPERATION,
                        "role \"{name}\" is a member of role \"{other}\""
                    );
                }
                self.set_member(&member, group.id, verb)?;
            }
        }
        Ok(())
    }

    /// A role that exists, and so not `PUBLIC`.
    pub(super) fn role(&self, spec: &RoleSpec) -> Result<Arc<Role>> {
        let (cluster, user) = (self.catalog.cluster(), self.context.user);
        let own = |id| cluster.role(id).ok_or_else(|| error!(UNDEFINED_OBJECT, "the role is gone"));
        let role = match spec {
            RoleSpec::Named(name) => cluster.role_named(name),
            RoleSpec::Public => cluster.role_named("public"),
            RoleSpec::CurrentUser => own(user.current),
            RoleSpec::SessionUser => own(user.session),
        };
        role.cloned()
    }

    /// Whether the current role has an attribute, as a superuser has all.
    pub(super) fn user_has(&self, attribute: fn(&Role) -> bool) -> bool {
        let role = self.catalog.cluster().role(self.context.user.current);
        role.is_some_and(|role| role.superuser || attribute(role))
    }

    fn alterable_role(&self, spec: &RoleSpec) -> Result<Arc<Role>> {
        let role = self.role(spec)?;
        if role.id == RoleId::DATABASE_OWNER {
            fail!(RESERVED_NAME, "role name \"{}\" is reserved", role.name);
        }
        Ok(role)
    }

    /// A member of a superuser can become it, so only a superuser may manage either.
    fn check_manages(&self, role: &Role, verb: &str) -> Result<()> {
        let cluster = self.context.catalog.cluster();
        let is_in = |it: &Arc<Role>| it.superuser && cluster.is_member(role.id, it.id);
        if !self.user_has(|user| user.create_role) {
            fail!(INSUFFICIENT_PRIVILEGE, "permission denied to {verb} role");
        }
        if (role.superuser || cluster.roles().any(is_in))
            && !self.context.authority().is_superuser()
        {
            fail!(INSUFFICIENT_PRIVILEGE, "must be superuser to {verb} superusers");
        }
        Ok(())
    }

    fn set_member(&mut self, member: &Arc<Role>, group: RoleId, verb: Verb) -> Result<()> {
        let mut after = Role::clone(member);
        match verb {
            Verb::Grant => after.groups.insert(group),
            Verb::Revoke => after.groups.remove(&group),
        };
        self.edit(Edit::Role(Swap::new(Some(member), Some(after))))
    }

    fn set_options(&mut self, role: &mut Role, options: &RoleOptions) -> Result<()> {
        for &(attribute, is_on) in &options.attributes {
            *match attribute {
                RoleAttribute::Superuser => &mut role.superuser,
                RoleAttribute::CreateDb => &mut role.create_db,
                RoleAttribute::CreateRole => &mut role.create_role,
                RoleAttribute::Inherit => &mut role.inherit,
                RoleAttribute::Login => &mut role.login,
            } = is_on;
        }
        let Some(password) = &options.password else { return Ok(()) };
        if password.as_ref().is_some_and(|it| it.reveal().is_empty()) {
            let message = "empty string is not a valid password, clearing password";
            self.notices.push(error!(SUCCESSFUL_COMPLETION, "{message}"));
        }
        let password = password.as_ref().filter(|it| !it.reveal().is_empty());
        (role.verifier, role.passing_verifier) = (password.map(Verifier::of).transpose()?, None);
        let cluster = self.catalog.cluster();
        if role.verifier.is_some() && role.id != RoleId::SUPERUSER && !cluster.has_password() {
            let notice = error!(SUCCESSFUL_COMPLETION, "postgres can log in without a password");
            self.notices.push(notice.with_hint("Give it one too, with ALTER ROLE or \\password."));
        }
        Ok(())
    }
}

impl Catalog {
    /// Fails if what an edit has left names a role that is gone, or a circle of members.
    pub fn check_roles_of(&self, edit: &Edit) -> Result<()> {
        let cluster = self.cluster();
        let named = match edit {
            Edit::Create(it) | Edit::Replace(it) => self.get(it.id).map(|it| it.rights.roles()),
            Edit::DescribeSchema(name, _) => Some(self.schema_info(name).rights.roles()),
            Edit::Database(swap) => {
                cluster.database_named(&swap.subject().name).ok().map(|it| it.rights.roles())
            }
            Edit::Role(swap) if let Some(role) = cluster.role(swap.subject().id) => {
                if role.groups.iter().any(|&group| cluster.is_member(group, role.id)) {
                    fail!(INVALID_GRANT_OPERATION, "role \"{}\" is a member of itself", role.name);
                }
                Some(role.groups.iter().copied().collect())
            }
            _ => None,
        };
        if named.into_iter().flatten().any(|id| cluster.role(id).is_none()) {
            fail!(UNDEFINED_OBJECT, "a role was concurrently dropped or revoked");
        }
        Ok(())
    }

    /// Fails if a role owns, or has a privilege on, anything here or any database.
    pub fn check_independent_of(&self, role: &Role) -> Result<(), Error> {
        let databases = (self.cluster().databases())
            .filter_map(|it| it.rights.dependence(role.id, || format!("database {}", it.name)));
        let schemas = self.schemas().filter_map(|name| {
            self.schema_info(name).rights.dependence(role.id, || format!("schema {name}"))
        });
        let objects = (self.objects().filter(|it| it.noun() != "index"))
            .filter_map(|it| it.rights.dependence(role.id, || describe_in_full(it)));
        let lines: Vec<_> = schemas.chain(objects).chain(databases).take(MAX_LISTED).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let name = &role.name;
        let message =
            format!("role \"{name}\" cannot be dropped because some objects depend on it");
        Err(error!(DEPENDENT_OBJECTS_STILL_EXIST, "{message}").with_detail(lines.join("\n")))
    }
}

fn describe_in_full(object: &Object) -> String {
    let [schema, name] = [&object.schema, &object.name].map(|it| quote_identifier(it));
    match object.schema == DEFAULT_SCHEMA {
        true => describe(object),
        false => format!("{} {schema}.{name}", object.noun()),
    }
}
