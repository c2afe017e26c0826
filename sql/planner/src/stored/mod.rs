//! The catalog as it is kept on disk: one JSON value for each schema and each object.
//!
//! What one release stores, every later one must open, so no plan and no function is stored. A
//! table is stored as its structure. An expression or a view is stored as its SQL text, with an
//! outline of each object that the text named, as that object then was. Binding the text against
//! those outlines gives the same meaning, whatever has been renamed, added or dropped since.

mod cluster;
mod domain;
pub(crate) mod form;
mod kinship;
mod restore;
mod save;
pub(crate) mod source;
mod types;

use std::fmt::Display;

use tidewell_data::Error;

pub use cluster::restore_cluster;
pub use form::StoredSettings;
pub use restore::{Restored, restore};
pub use save::stored_changes;

const OBJECT_PREFIX: &str = "object/";
const SCHEMA_PREFIX: &str = "schema/";

fn damaged(problem: impl Display) -> Error {
    error!(DATA_CORRUPTED, "{problem}")
}
