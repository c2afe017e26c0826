//! Schemas, and the names of new objects.

use tidewell_data::Result;
use tidewell_syntax::MAX_IDENTIFIER_BYTES;
use tidewell_syntax::ast::{Name, Persistence, RoleSpec};

use super::draft::{Draft, Place};
use crate::catalog::already_exists;
use crate::{Edit, Object, ObjectKind, Privileges, SchemaInfo};

impl Draft<'_> {
    pub(super) fn create_schema(
        &mut self,
        name: &str,
        owner: &RoleSpec,
        if_not_exists: bool,
    ) -> Result<()> {
        self.context.authority().check_database(Privileges::CREATE)?;
        let owner = self.new_owner(owner)?;
        if name.starts_with("pg_") {
            return Err(error!(RESERVED_NAME, "unacceptable schema name \"{name}\"")
                .with_detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        if self.catalog.has_schema(name) {
            let error = error!(DUPLICATE_SCHEMA, "schema \"{name}\" already exists");
            return self.excuse(error, if_not_exists);
        }
        self.edit(Edit::CreateSchema(name.to_owned()))?;
        self.change_schema(name.to_owned(), |it| it.rights.give(owner))
    }

    pub(super) fn change_schema(
        &mut self,
        name: String,
        change: impl FnOnce(&mut SchemaInfo),
    ) -> Result<()> {
        let mut info = self.catalog.schema_info(&name);
        change(&mut info);
        self.edit(Edit::DescribeSchema(name, info))
    }

    /// The name of a schema that exists.
    pub(super) fn schema(&self, name: &Name) -> Result<String> {
        if name.schema.is_some() || !self.catalog.has_schema(&name.name) {
            fail!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist");
        }
        Ok(name.name.clone())
    }

    pub(super) fn place(&self, name: &Name, persistence: Persistence) -> Result<Place> {
        let temporary = self.context.temporary_schema;
        let schema = match (persistence, &name.schema) {
            (Persistence::Temporary, None) => temporary.to_owned(),
            _ => self.context.creation_schema(name)?,
        };
        if persistence == Persistence::Temporary && schema != temporary {
            let message = "cannot create temporary relation in non-temporary schema";
            return Err(error!(INVALID_TABLE_DEFINITION, "{message}").at(name.position));
        }
        match schema == temporary {
            true => self.context.authority().check_database(Privileges::TEMPORARY)?,
            false => self.context.authority().check_schema(&schema, Privileges::CREATE)?,
        }
        Ok(Place { schema, name: name.name.clone() })
    }

    /// Whether the name is free. That it is not is an error, or with `IF NOT EXISTS` a notice.
    pub(super) fn claim(&mut self, place: &Place, if_not_exists: bool) -> Result<bool> {
        match self.catalog.find(&place.schema, &place.name).map(|object| &object.kind) {
            None => Ok(true),
            Some(ObjectKind::Enum(_) | ObjectKind::Domain(_)) => {
                fail!(DUPLICATE_OBJECT, "type \"{}\" already exists", place.name)
            }
            Some(_) => self.excuse(already_exists(&place.name), if_not_exists).map(|()| false),
        }
    }

    /// The place of a part of `relation`: the given name, or a free one such as `edges_src_idx`.
    pub(super) fn place_beside(
        &self,
        relation: &Object,
        given: Option<&str>,
        [columns, label]: [&str; 2],
    ) -> Place {
        let taken = |name: &str| self.catalog.find(&relation.schema, name).is_some();
        let chosen = || choose_name([&relation.name, columns], label, taken);
        Place { schema: relation.schema.clone(), name: given.map_or_else(chosen, str::to_owned) }
    }
}

/// The longer of the first two parts is cut to make the name fit.
pub(super) fn choose_name(parts: [&str; 2], label: &str, taken: impl Fn(&str) -> bool) -> String {
    let mut attempt = 0;
    loop {
        let suffix = if attempt == 0 { label.to_owned() } else { format!("{label}{attempt}") };
        let [mut relation, mut columns] = parts.map(str::to_owned);
        let separators = if columns.is_empty() { 1 } else { 2 };
        while relation.len() + columns.len() + suffix.len() + separators > MAX_IDENTIFIER_BYTES {
            let longer = if relation.len() > columns.len() { &mut relation } else { &mut columns };
            longer.pop();
        }
        let name: Vec<_> =
            [relation, columns, suffix].into_iter().filter(|part| !part.is_empty()).collect();
        let name = name.join("_");
        if !taken(&name) {
            return name;
        }
        attempt += 1;
    }
}
