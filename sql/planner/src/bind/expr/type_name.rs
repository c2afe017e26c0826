//! Names of types and collations.

use tidewell_data::{Error, Result, Type};
use tidewell_functions::types;
use tidewell_syntax::ast::{Name, TypeName};

use crate::NO_TYPMOD;

/// The type and its modifier.
pub(crate) fn resolve_type(written: &TypeName) -> Result<(Type, i32)> {
    let name = &written.name;
    let resolve = || {
        if !is_built_in(name) {
            fail!(UNDEFINED_OBJECT, "type \"{name}\" does not exist");
        }
        let ty = types::by_name(&name.name)?;
        if written.array {
            return Err(Error::unsupported("an array type"));
        }
        let typmod = types::modifier(&ty, &written.modifiers)?;
        Ok((ty, typmod))
    };
    resolve().map_err(|error| error.at(name.position))
}

/// A type with its modifier, as messages give it.
pub(crate) fn type_text(ty: &Type, typmod: i32) -> String {
    if *ty != Type::Numeric || typmod == NO_TYPMOD {
        return ty.to_string();
    }
    let bits = typmod - 4;
    format!("{ty}({},{})", bits >> 16, bits << 21 >> 21)
}

/// Accepts the names of the one collation there is.
pub(crate) fn check_collation(name: &Name, ty: &Type) -> Result<()> {
    let error = if !matches!(ty, Type::Text | Type::Unknown) {
        error!(DATATYPE_MISMATCH, "collations are not supported by type {ty}")
    } else if is_built_in(name) && ["C", "POSIX", "default", "ucs_basic"].contains(&&*name.name) {
        return Ok(());
    } else {
        Error::unsupported(format!("the collation \"{name}\""))
    };
    Err(error.at(name.position))
}

/// Whether it may name something in `pg_catalog`.
pub(super) fn is_built_in(name: &Name) -> bool {
    name.schema.as_deref().is_none_or(|schema| schema == "pg_catalog")
}
