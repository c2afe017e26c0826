//! The functions that describe the catalog. As in PostgreSQL, an OID that nothing has gives NULL.

use tidewell_data::{Datum, Error, Result, SqlState, Value};
use tidewell_functions::types::{self, FIRST_USER_OID};
use tidewell_syntax::{parse_name, parse_type_name, quote_identifier};

use super::deparse::Style;
use super::oids::Part;
use super::rows::{Comment, acl_name, function_at, function_name, function_oid};
use super::{Cell, Inspector, SYSTEM_SCHEMA, relation_oid};
use crate::{Object, ObjectKind, TEMPORARY_PREFIX};

impl Inspector<'_> {
    /// The library has checked the arguments against the function's signature.
    pub fn call(&self, function: &str, arguments: &[Datum<'_>]) -> Result<Value> {
        let argument = |at: usize| arguments.get(at).copied().unwrap_or(Datum::Null);
        let text = |at| str::from_utf8(argument(at).bytes()).unwrap_or_default();
        let oid = argument(0).word() as u32;
        let style = |at| if argument(at).word() == 0 { Style::Explicit } else { Style::Pretty };
        Ok(match function {
            "format_type" | "regtypeout" if let Some(name) = self.domain_name(oid) => name.value(),
            "format_type" => {
                let modifier = (!argument(1).is_null()).then(|| argument(1).word() as i32);
                let unknown = || if oid == 0 { "-" } else { "???" }.to_owned();
                self.type_at(oid).map_or_else(unknown, |ty| self.type_name(&ty, modifier)).value()
            }
            "pg_get_expr" => self.expression_at(text(0), style(2)).value(),
            "pg_get_constraintdef" => self.constraint_definition(oid, style(1)).value(),
            "pg_get_indexdef" => {
                let column = usize::try_from(argument(1).word()).unwrap_or(usize::MAX);
                self.relation(oid)
                    .and_then(|it| self.index_definition(it, column, style(2)))
                    .value()
            }
            "pg_get_viewdef" => {
                let view = match argument(0) {
                    Datum::Word(_) => self.relation(oid),
                    _ => Some(self.context.path().written(text(0))?),
                };
                view.map(|view| self.view_definition(view)).transpose()?.flatten().value()
            }
            "pg_get_function_result" => function_at(oid).map(|it| &it.result_text).value(),
            "pg_get_function_arguments" | "pg_get_function_identity_arguments" => {
                function_at(oid).map(|it| &it.parameters_text).value()
            }
            "pg_get_partkeydef" => self.partition_key(oid).value(),
            "pg_get_partition_constraintdef" => self.partition_condition(oid).value(),
            "pg_partition_ancestors" => self.partition_ancestors(oid).value(),
            "pg_tablespace_location" => "".value(),
            "pg_get_userbyid" => {
                self.role_name(oid).unwrap_or_else(|| format!("unknown (OID={oid})")).value()
            }
            "pg_table_is_visible" => self.relation(oid).map(|it| self.is_visible(it)).value(),
            "pg_type_is_visible" if oid >= FIRST_USER_OID => {
                self.object(oid).map(|it| self.is_visible(it)).value()
            }
            "pg_type_is_visible" => types::by_oid(oid).ok().map(|_| true).value(),
            "pg_function_is_visible" => function_name(oid).map(|_| true).value(),
            "pg_collation_is_visible" => (oid < FIRST_USER_OID).then_some(true).value(),
            "pg_my_temp_schema" => self.schema_oid(self.context.temporary_schema).value(),
            "pg_is_other_temp_schema" => {
                let is_other = |it: &str| {
                    it.starts_with(TEMPORARY_PREFIX) && it != self.context.temporary_schema
                };
                self.schema_at(oid).is_some_and(is_other).value()
            }
            "obj_description" => {
                let fits =
                    |it: &Comment<'_>| it.address.2 == 0 && [it.address.0, ""].contains(&text(1));
                self.comments_at(oid).into_iter().find(fits).map(|it| it.text).value()
            }
            "col_description" => {
                let wanted = ("pg_class", oid, argument(1).word() as usize);
                self.comments_at(oid)
                    .into_iter()
                    .find(|it| it.address == wanted)
                    .map(|it| it.text)
                    .value()
            }
            "pg_relation_size" | "pg_table_size" | "pg_indexes_size" | "pg_total_relation_size" => {
                let bytes =
                    |it: &Object| if it.has_arrangement() { (self.size)(it.id).1 } else { 0 };
                let indexes =
                    |it: &Object| self.catalog().indexes(it.id).map(|it| bytes(it)).sum::<usize>();
                let size = |it: &Object| match function {
                    "pg_indexes_size" => indexes(it),
                    "pg_total_relation_size" => bytes(it) + indexes(it),
                    _ => bytes(it),
                };
                self.relation(oid).map(|it| size(it)).value()
            }
            "pg_relation_is_publishable" => self.relation(oid).map(|_| false).value(),
            "acldefault" => default_rights(
                oid as u8,
                &self.role_name(argument(1).word() as u32).unwrap_or_default(),
            )?
            .value(),
            "regclassout" => self.relation(oid).map(|it| self.name_of(it)).value(),
            "regnamespaceout" => {
                self.schema_at(oid).map(|it| quote_identifier(it).into_owned()).value()
            }
            "regroleout" => {
                self.role_name(oid).map(|it| quote_identifier(&it).into_owned()).value()
            }
            "regprocout" => function_name(oid).value(),
            "regtypeout" => {
                self.type_at(oid).map_or(oid.to_string(), |ty| self.type_name(&ty, None)).value()
            }
            "to_regtype" => or_null(self.oid_named("regtype", text(0)))?
                .and_then(|oid| {
                    self.domain_name(oid)
                        .or_else(|| Some(self.type_name(&self.type_at(oid)?, None)))
                })
                .value(),
            _ if let Some(kind) = function.strip_prefix("to_") => {
                or_null(self.oid_named(kind, text(0)))?.value()
            }
            _ if let Some(kind) =
                function.strip_prefix("reg").and_then(|_| function.strip_suffix("in")) =>
            {
                self.oid_named(kind, text(0))?.value()
            }
            _ if function.starts_with("has_") || function == "pg_has_role" => {
                self.has_privilege(function, arguments)?.value()
            }
            // The others describe kinds of object of which there are none.
            _ => Value::Null,
        })
    }

    fn oid_named(&self, kind: &str, text: &str) -> Result<u32> {
        let name = || parse_name(text).map_err(|_| error!(INVALID_NAME, "invalid name syntax"));
        match kind {
            "regclass" => self.context.relation_oid(text),
            "regtype" => {
                let oid = parse_type_name(text).and_then(|it| match self.context.domain(&it)? {
                    Some(domain) => Ok(relation_oid(domain.id)),
                    None => Ok(types::info(&self.context.resolve_type(&it)?.0).oid),
                });
                oid.map_err(Error::without_position)
            }
            "regnamespace" => {
                let name = name()?.name;
                let oid = Some(self.schema_oid(&name)).filter(|&oid| oid != 0);
                oid.ok_or_else(|| error!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist"))
            }
            "regrole" => self.role_oid(&name()?.name),
            _ => {
                let name = Some(name()?)
                    .filter(|it| it.schema.as_deref().is_none_or(|it| it == SYSTEM_SCHEMA));
                let oid = name.and_then(|it| function_oid(&it.name));
                oid.ok_or_else(|| error!(UNDEFINED_FUNCTION, "function \"{text}\" does not exist"))
            }
        }
    }

    pub(super) fn schema_at(&self, oid: u32) -> Option<&str> {
        if let Part::Schema(name) = self.part(oid)? { Some(name) } else { None }
    }

    /// Those on what has this OID, and on its columns.
    fn comments_at(&self, oid: u32) -> Vec<Comment<'_>> {
        let mut comments = match self.part(oid) {
            Some(Part::Schema(name)) => self.schema_comment(name).into_iter().collect(),
            Some(Part::Constraint(table, _)) => {
                let is_key = |it: &&std::sync::Arc<Object>| {
                    matches!(it.kind, ObjectKind::Index(_) | ObjectKind::PrimaryKey { .. })
                };
                let holders = self
                    .catalog()
                    .dependents(*table)
                    .filter(is_key)
                    .chain(self.catalog().get(*table));
                holders.flat_map(|it| self.comments(it)).collect()
            }
            _ => self
                .object(oid)
                .filter(|it| relation_oid(it.id) == oid)
                .map_or(Vec::new(), |it| self.comments(it)),
        };
        comments.retain(|it| it.address.1 == oid);
        comments
    }
}

/// NULL in place of the error that nothing has the name.
fn or_null(found: Result<u32>) -> Result<Option<u32>> {
    let is_malformed =
        |error: &Error| [SqlState::INVALID_NAME, SqlState::SYNTAX_ERROR].contains(&error.state);
    found.map(Some).or_else(|error| if is_malformed(&error) { Err(error) } else { Ok(None) })
}

/// What an owner, and everyone, may do with a kind of object.
fn default_rights(kind: u8, owner: &str) -> Result<Vec<String>> {
    let (own, public) = match kind {
        b'c' => return Ok(Vec::new()),
        b'r' => ("arwdDxt", ""),
        b's' => ("rwU", ""),
        b'd' => ("CTc", "Tc"),
        b'f' => ("X", "X"),
        b'l' | b'T' => ("U", "U"),
        b'L' => ("rw", ""),
        b'n' => ("UC", ""),
        b't' => ("C", ""),
        b'F' | b'S' => ("U", ""),
        _ => fail!(
            INVALID_PARAMETER_VALUE,
            "unrecognized object type abbreviation: {}",
            char::from(kind)
        ),
    };
    let owner = acl_name(owner);
    let public = (!public.is_empty()).then(|| format!("={public}/{owner}"));
    Ok(public.into_iter().chain([format!("{owner}={own}/{owner}")]).collect())
}
