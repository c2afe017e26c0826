//! `pg_catalog` and `information_schema`: the catalog as PostgreSQL's clients ask for it.
//!
//! Their relations are plain views, which the ordinary planner reads. Those of `relations.txt` are
//! views of a function that asks the session for all their rows, and those of `views.sql` are queries
//! over the first kind. The session hands most of that work to an [`Inspector`].

mod deparse;
mod functions;
mod oids;
mod relations;
mod rows;
mod sheet;

use tidewell_data::{Env, Result};
use tidewell_plan::ArrangementId;

pub(crate) use oids::{PartOids, relation_oid};
pub(crate) use relations::{
    check_no_introspection, is_system_schema, read_sequence, sequence_read_by, system_catalog,
};
pub use sheet::{Cell, Sheet};

use crate::{Context, StoredSettings};

pub(crate) const SYSTEM_SCHEMA: &str = "pg_catalog";
pub const INTROSPECTION_SCHEMA: &str = "tidewell";
pub(crate) const INFORMATION_SCHEMA: &str = "information_schema";

/// The owner of what is built in.
const OWNER_OID: u32 = crate::RoleId::SUPERUSER.0;

/// Describes a catalog, with names as one session would write them.
pub struct Inspector<'a> {
    pub context: Context<'a>,
    /// Turns the settings under which something was defined into what its literals need.
    pub env_of: &'a dyn Fn(&StoredSettings) -> Result<Env>,
    /// The session's user.
    pub user: &'a str,
    /// The rows and the bytes of an arrangement.
    pub size: &'a dyn Fn(ArrangementId) -> (usize, usize),
}
