//! Arrays, records and enums.

pub(crate) mod shape;
pub(crate) mod subscript;
mod syntax;

use super::Library;

pub(super) fn register(library: &mut Library) {
    syntax::register(library);
}
