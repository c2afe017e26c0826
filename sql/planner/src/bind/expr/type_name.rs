//! Names of types and collations.

use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_functions::types::{self, Category};
use tidewell_functions::with_interval_fields;
use tidewell_syntax::ast::{Name, TypeName};

use crate::system::{INFORMATION_SCHEMA, SYSTEM_SCHEMA};
use crate::{Context, Domain};

impl Context<'_> {
    /// The type and its modifier.
    pub(crate) fn resolve_type(&self, written: &TypeName) -> Result<(Type, i32)> {
        let resolve = || {
            if self.domain(written)?.is_some() {
                return Err(Error::unsupported("a domain outside a table's column or a cast"));
            }
            let ty = self.type_by_name(&written.name)?;
            let mut typmod = types::modifier(&ty, &written.modifiers)?;
            if let Some(fields) = &written.interval_fields {
                typmod = with_interval_fields(typmod, fields.first as usize..=fields.last as usize);
            }
            Ok((if written.array { ty.array() } else { ty }, typmod))
        };
        resolve().map_err(|error: Error| error.at(written.name.position))
    }

    /// The domain that it names, if it names one.
    pub(crate) fn domain(&self, written: &TypeName) -> Result<Option<Arc<Domain>>> {
        let name = &written.name;
        if is_built_in(name) && types::by_name(&name.name).is_ok() {
            return Ok(None);
        }
        let error = match self.find(name)?.and_then(|object| object.as_domain()) {
            Some(_) if written.array => Error::unsupported("an array of a domain"),
            Some(_) if !written.modifiers.is_empty() => {
                error!(SYNTAX_ERROR, "type modifier is not allowed for type \"{name}\"")
            }
            found => return Ok(found.cloned()),
        };
        Err(error.at(name.position))
    }

    fn type_by_name(&self, name: &Name) -> Result<Type> {
        let built_in = if is_built_in(name) {
            types::by_name(&name.name)
        } else {
            Err(error!(UNDEFINED_OBJECT, "type \"{name}\" does not exist"))
        };
        built_in.or_else(|error| self.user_type(name)?.ok_or(error))
    }
}

/// Whether it is `record` or an array of that, which says nothing of the fields.
pub(super) fn names_any_record(written: &TypeName) -> bool {
    is_built_in(&written.name) && written.name.name == "record"
}

/// A type with its modifier, as messages give it.
pub(crate) fn type_text(ty: &Type, typmod: i32) -> String {
    match ty {
        Type::Numeric | Type::Varchar | Type::Bpchar => {
            format!("{ty}{}", types::modifier_text(ty, typmod))
        }
        Type::Array(element) => format!("{}[]", type_text(element, typmod)),
        _ => ty.to_string(),
    }
}

/// Accepts the names of the one collation there is.
pub(crate) fn check_collation(name: &Name, ty: &Type) -> Result<()> {
    let category = types::info(ty.element().unwrap_or(ty)).category;
    let error = if *ty != Type::Unknown && category != Category::String {
        error!(DATATYPE_MISMATCH, "collations are not supported by type {ty}")
    } else if is_built_in(name) && ["C", "POSIX", "default", "ucs_basic"].contains(&&*name.name) {
        return Ok(());
    } else {
        Error::unsupported(format!("the collation \"{name}\""))
    };
    Err(error.at(name.position))
}

/// Whether it may name something in `pg_catalog`.
pub(crate) fn is_built_in(name: &Name) -> bool {
    name.schema.as_deref().is_none_or(|schema| {
        schema == SYSTEM_SCHEMA || schema == INFORMATION_SCHEMA && name.name.starts_with("_pg_")
    })
}
