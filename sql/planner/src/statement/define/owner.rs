//! Ownership: the statements that need it, and `OWNER TO`.

use tidewell_data::Result;
use tidewell_syntax::ast::{self, CommentSubject, Name, RoleSpec, StatementKind};

use super::draft::Draft;
use crate::access::{Privileges, RoleId};
use crate::{Authority, Object};

impl Draft<'_> {
    /// Refuses a change of what the current role does not own. A name that leads nowhere is left
    /// for the statement to report.
    pub(super) fn check_ownership(&self, statement: &StatementKind) -> Result<()> {
        let authority = self.context.authority();
        let one = std::slice::from_ref;
        let is_schema = |kind| kind == ast::ObjectKind::Schema;
        let (names, are_schemas): (&[Name], _) = match statement {
            StatementKind::Alter(it) => (one(&it.name), is_schema(it.kind)),
            StatementKind::Drop(it) => (&it.names, is_schema(it.kind)),
            StatementKind::CreateIndex(it) => (one(&it.table), false),
            StatementKind::Refresh { view, .. } => (one(view), false),
            StatementKind::Comment(it) => {
                (one(&it.name), matches!(it.subject, CommentSubject::Object(it) if is_schema(it)))
            }
            _ => return Ok(()),
        };
        for name in names {
            if are_schemas && self.catalog.has_schema(&name.name) {
                self.own_schema(name)?;
            } else if !are_schemas && let Some(object) = self.context.find(name)? {
                // The owner of a schema may drop anything in it.
                let landlord = self.catalog.schema_info(&object.schema).rights.owner;
                if !matches!(statement, StatementKind::Drop(_)) || !authority.acts_for(landlord) {
                    authority.check_owns(object)?;
                }
            }
        }
        Ok(())
    }

    /// The name of a schema that the current role owns.
    pub(super) fn own_schema(&self, name: &Name) -> Result<String> {
        let schema = self.schema(name)?;
        let rights = self.catalog.schema_info(&schema).rights;
        self.context.authority().check_owner(&rights, "schema", &schema).map(|()| schema)
    }

    /// A role to which the current one may give something.
    pub(super) fn new_owner(&self, spec: &RoleSpec) -> Result<RoleId> {
        let owner = self.role(spec)?.id;
        self.context.authority().check_member(owner).map(|()| owner)
    }

    /// Its indexes and sequences go with it.
    pub(super) fn give(&mut self, object: &Object, owner: &RoleSpec) -> Result<()> {
        let (owner, authority) = (self.new_owner(owner)?, self.context.authority());
        if owner == object.rights.owner {
            return Ok(());
        }
        if object.owner().is_some() {
            let (noun, name) = (object.noun(), &object.name);
            return Err(error!(FEATURE_NOT_SUPPORTED, "cannot change owner of {noun} \"{name}\"")
                .with_hint("Change the owner of its table."));
        }
        if !authority.is_superuser() {
            Authority { role: owner, ..authority }
                .check_schema(&object.schema, Privileges::CREATE)?;
        }
        let parts = self.catalog.dependents(object.id).filter(|it| it.owner() == Some(object.id));
        let ids: Vec<_> = parts.map(|part| part.id).chain([object.id]).collect();
        ids.into_iter().try_for_each(|id| self.change(id, |it| it.rights.give(owner)))
    }

    pub(super) fn give_schema(&mut self, schema: String, owner: &RoleSpec) -> Result<()> {
        let owner = self.new_owner(owner)?;
        self.context.authority().check_database(Privileges::CREATE)?;
        self.change_schema(schema, |it| it.rights.give(owner))
    }
}
