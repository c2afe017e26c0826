//! The schemas in which a session seeks names.

use std::sync::Arc;

use tidewell_data::Result;
use tidewell_plan::ArrangementId;
use tidewell_syntax::quote_identifier;

use crate::system::SYSTEM_SCHEMA;
use crate::{Authority, Catalog, Object, ObjectKind, Privileges};

/// Each session's temporary schema is this and a number.
pub const TEMPORARY_PREFIX: &str = "pg_temp_";

/// What any session calls its own temporary schema.
const TEMPORARY_ALIAS: &str = "pg_temp";

#[derive(Clone, Copy)]
pub struct SearchPath<'a> {
    pub catalog: &'a Catalog,
    /// The schemas that it may not use are skipped.
    pub authority: Authority<'a>,
    /// The `search_path` setting.
    pub setting: &'a [String],
    /// It is in the catalog from the session's first temporary object on.
    pub temporary: &'a str,
}

impl<'a> SearchPath<'a> {
    /// The schemas of the setting that exist.
    pub fn listed(self) -> Vec<&'a str> {
        let mut schemas = Vec::new();
        for schema in self.setting.iter().filter_map(|schema| self.visible(schema)) {
            if self.is_usable(schema) && !schemas.contains(&schema) {
                schemas.push(schema);
            }
        }
        schemas
    }

    /// The temporary schema and the system's come first, unless the setting places them.
    pub fn searched(self) -> Vec<&'a str> {
        let listed = self.listed();
        let temporary = Some(self.temporary).filter(|schema| self.catalog.has_schema(schema));
        let implicit = temporary.into_iter().chain([SYSTEM_SCHEMA]);
        implicit.filter(|schema| !listed.contains(schema)).chain(listed.iter().copied()).collect()
    }

    /// The relation that a string names, as the argument of `nextval` does.
    pub fn written(self, text: &str) -> Result<&'a Arc<Object>> {
        let parts = split_name(text).ok_or_else(|| error!(INVALID_NAME, "invalid name syntax"))?;
        let found = match &parts[..] {
            [name] => self.find(None, name),
            [schema, name] => self.find(Some(schema), name),
            _ => fail!(FEATURE_NOT_SUPPORTED, "a database in the name \"{text}\" is not supported"),
        };
        found.ok_or_else(|| {
            error!(UNDEFINED_TABLE, "relation \"{}\" does not exist", parts.join("."))
        })
    }

    pub fn by_id(self, id: ArrangementId) -> Result<&'a Arc<Object>> {
        let found = self.catalog.get(id).filter(|object| self.visible(&object.schema).is_some());
        found.ok_or_else(|| error!(UNDEFINED_TABLE, "relation {} does not exist", id.0))
    }

    /// The qualified name of the sequence that belongs to a column.
    pub fn serial_sequence(self, table: &str, column: &str) -> Result<Option<String>> {
        let object = self.written(table)?;
        let ObjectKind::Table(table) = &object.kind else { return Ok(None) };
        let owner = Some((table.id, table.existing_column(column)?.stored));
        let is_owned = |it: &&Arc<Object>| it.as_sequence().is_ok_and(|it| it.owner == owner);
        let found = self.catalog.dependents(table.id).find(is_owned);
        Ok(found
            .map(|it| format!("{}.{}", quote_identifier(&it.schema), quote_identifier(&it.name))))
    }

    pub(crate) fn find(self, schema: Option<&str>, name: &str) -> Option<&'a Arc<Object>> {
        let found = match schema {
            Some(schema) => self.catalog.find(self.visible(schema)?, name),
            None => self.searched().into_iter().find_map(|schema| self.catalog.find(schema, name)),
        };
        found.inspect(|object| self.catalog.note_named(object))
    }

    /// The first of the schemas in which an object can be made.
    pub(crate) fn first_open(self, schemas: &'a [String]) -> Option<&'a str> {
        let is_open = |schema: &&str| *schema == self.temporary || self.is_usable(schema);
        schemas.iter().filter_map(|schema| self.visible(schema)).find(is_open)
    }

    fn is_usable(self, schema: &str) -> bool {
        self.catalog.has_schema(schema) && self.authority.may_in_schema(schema, Privileges::USAGE)
    }

    /// The schema that a name means, unless it is another session's.
    pub(crate) fn visible<'n>(self, schema: &'n str) -> Option<&'n str>
    where
        'a: 'n,
    {
        if schema == TEMPORARY_ALIAS || schema == self.temporary {
            return Some(self.temporary);
        }
        (!schema.starts_with(TEMPORARY_PREFIX)).then_some(schema)
    }
}

/// Splits at the dots between identifiers, each perhaps quoted.
fn split_name(text: &str) -> Option<Vec<String>> {
    let mut quoted = false;
    let parts = text.split(|character| {
        quoted ^= character == '"';
        character == '.' && !quoted
    });
    let name = |part: &str| match part.strip_prefix('"') {
        Some(rest) => Some(rest.strip_suffix('"')?.replace("\"\"", "\"")),
        None => (!part.is_empty() && !part.contains(' ')).then(|| part.to_ascii_lowercase()),
    };
    parts.map(str::trim).map(name).collect()
}
