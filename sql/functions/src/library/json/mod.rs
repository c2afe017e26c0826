//! `json` and `jsonb`. Most functions have a version for each, which share one body through
//! [`document::Document`].

mod access;
mod construct;
mod contain;
mod convert;
mod document;
mod edit;
mod encode;
mod expand;
mod path;
mod populate;
mod subscript;

use tidewell_data::{Array, Error, Result, SqlState, Type};

pub use subscript::jsonb_assign;

use super::Library;
use super::array::shape::subscript_error;
use crate::lift::Definition;
use crate::routine::{Implementation, Pattern, Signature};

/// A pair of names goes in this order.
static TYPES: [Type; 2] = [Type::Json, Type::Jsonb];

pub(super) fn register(library: &mut Library) {
    access::register(library);
    construct::register(library);
    contain::register(library);
    convert::register(library);
    edit::register(library);
    expand::register(library);
    path::register(library);
    populate::register(library);
    subscript::register(library);
    for name in ["@?", "@@"] {
        let signature = Signature::new(&[Type::Jsonb, Type::Text], Type::Bool);
        let refuse = Implementation::Inline(|_, _| Err(Error::unsupported("jsonpath")));
        library.implement(name, signature, refuse);
    }
}

/// Makes a function of `jsonb` serve `ty`.
fn for_type(mut definition: Definition, ty: &Type) -> Definition {
    let signature = &mut definition.signature;
    for pattern in signature.parameters.iter_mut().chain([&mut signature.result]) {
        if pattern.exact() == Some(&Type::Jsonb) {
            *pattern = Pattern::Exact(ty.clone());
        }
    }
    definition
}

fn check_flat(array: &Array) -> Result<()> {
    if array.dimensions.len() > 1 { Err(wrong_subscripts()) } else { Ok(()) }
}

fn wrong_subscripts() -> Error {
    subscript_error("wrong number of array subscripts")
}

fn null_not_allowed(message: impl Into<String>) -> Error {
    Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message)
}
