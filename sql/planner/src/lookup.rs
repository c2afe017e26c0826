//! Names of catalog objects, resolved through the search path, and lists of names.

use std::collections::HashSet;
use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_syntax::ast::{self, Ident, Name};

use crate::catalog::Use;
use crate::suggest::closest;
use crate::system::{SYSTEM_SCHEMA, is_system_schema, relation_oid};
use crate::{Context, Object, ObjectKind, Privileges};

impl<'a> Context<'a> {
    pub fn relation(&self, name: &Name) -> Result<&'a Arc<Object>> {
        let is_type = |it: &Object| matches!(it.kind, ObjectKind::Enum(_) | ObjectKind::Domain(_));
        self.find(name)?.filter(|it| !is_type(it)).ok_or_else(|| {
            let error = error!(UNDEFINED_TABLE, "relation \"{name}\" does not exist");
            let is_visible = |object: &&Arc<Object>| match object.schema.as_str() {
                SYSTEM_SCHEMA => name.name.starts_with("pg_"),
                schema if is_system_schema(schema) => name.schema.as_deref() == Some(schema),
                schema => self.path().visible(schema).is_some(),
            };
            let relations =
                self.catalog.objects().filter(|it| it.owner().is_none()).filter(is_visible);
            match closest(&name.name, relations, |object| &object.name) {
                Some(near) => error.with_hint(format!(
                    "Perhaps you meant the {} \"{}\".",
                    near.noun(),
                    near.name
                )),
                None => error,
            }
            .at(name.position)
        })
    }

    /// A relation, or else what should be a type.
    pub(crate) fn object(&self, name: &Name, kind: ast::ObjectKind) -> Result<&'a Arc<Object>> {
        match kind {
            ast::ObjectKind::Type | ast::ObjectKind::Domain => self
                .find(name)?
                .ok_or_else(|| error!(UNDEFINED_OBJECT, "type \"{name}\" does not exist")),
            _ => self.relation(name),
        }
    }

    /// The value of a `regclass`.
    pub(crate) fn relation_oid(&self, text: &str) -> Result<u32> {
        self.path().written(text).map(|object| relation_oid(object.id))
    }

    /// The enum, composite type or row type of this name. Built-in types come before it.
    pub(crate) fn user_type(&self, name: &Name) -> Result<Option<Type>> {
        let ty = self.find(name)?.and_then(|object| object.as_type());
        ty.iter().try_for_each(tidewell_functions::composite::check_nesting)?;
        Ok(ty)
    }

    pub(crate) fn find(&self, name: &Name) -> Result<Option<&'a Arc<Object>>> {
        self.check_database(name)?;
        let found = self.path().find(name.schema.as_deref(), &name.name);
        found
            .iter()
            .try_for_each(|it| self.authority().check_schema(&it.schema, Privileges::USAGE))?;
        Ok(found.inspect(|object| self.catalog.note_use(name.position, Use::Name(object.id))))
    }

    /// The schema in which an object of this name would be made.
    pub(crate) fn creation_schema(&self, name: &Name) -> Result<String> {
        self.check_database(name)?;
        let schemas = name.schema.as_ref().map_or(self.search_path, std::slice::from_ref);
        self.path().first_open(schemas).map(str::to_owned).ok_or_else(|| {
            match &name.schema {
                Some(schema) => error!(INVALID_SCHEMA_NAME, "schema \"{schema}\" does not exist"),
                None => error!(INVALID_SCHEMA_NAME, "no schema has been selected to create in"),
            }
            .at(name.position)
        })
    }

    fn check_database(&self, name: &Name) -> Result<()> {
        if name.database.as_ref().is_some_and(|database| database != self.database) {
            return Err(Error::unsupported("a reference to another database").at(name.position));
        }
        Ok(())
    }
}

/// The first name that has come before.
pub(crate) fn repeated<'a>(names: impl IntoIterator<Item = &'a Ident>) -> Option<&'a Ident> {
    let mut seen = HashSet::new();
    names.into_iter().find(|ident| !seen.insert(&ident.name))
}

pub(crate) fn check_distinct_columns<'a>(names: impl IntoIterator<Item = &'a Ident>) -> Result<()> {
    repeated(names).map_or(Ok(()), |ident| Err(duplicate_column(&ident.name).at(ident.position)))
}

pub(crate) fn duplicate_column(name: &str) -> Error {
    error!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once")
}
