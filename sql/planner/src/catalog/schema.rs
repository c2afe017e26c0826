//! What a catalog knows of a schema besides its contents.

use std::sync::Arc;

use super::Source;
use crate::access::{Privileges, Rights, RoleId};

pub(crate) const DEFAULT_SCHEMA: &str = "public";

#[derive(Clone, Debug, Default)]
pub struct SchemaInfo {
    pub(crate) comment: Option<String>,
    pub(crate) rights: Rights,
    pub(crate) source: Option<Arc<Source>>,
}

impl SchemaInfo {
    /// That of `public` in a new database. As in PostgreSQL 15, only its owner may create in it.
    pub(crate) fn of_public() -> Self {
        let owner = RoleId::DATABASE_OWNER;
        let grants = vec![(owner, Privileges::OF_SCHEMA), (RoleId::PUBLIC, Privileges::USAGE)];
        let rights = Rights { owner, grants: Some(grants) };
        Self { comment: Some("standard public schema".to_owned()), rights, source: None }
    }
}
