//! What planning needs to know of the connection.

use tidewell_data::{Env, Type};
use tidewell_plan::ArrangementId;

use crate::{Authority, Catalog, SearchPath, User};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub catalog: &'a Catalog,
    /// The text that the statement's spans refer to.
    pub text: &'a str,
    pub database: &'a str,
    pub user: User,
    /// Schemas that do not exist are skipped.
    pub search_path: &'a [String],
    /// The name of this session's schema for temporary objects.
    pub temporary_schema: &'a str,
    /// The `recursion_limit` setting.
    pub recursion_limit: u32,
    pub parameters: Parameters<'a>,
    /// The settings and the clock, by which a stored definition reads its literals. Other plans
    /// must not depend on them.
    pub env: &'a dyn Fn() -> Env,
    /// Names a new object. Only statements that create one call it.
    pub new_id: &'a dyn Fn() -> ArrangementId,
}

#[derive(Clone, Copy, Debug)]
pub enum Parameters<'a> {
    /// A simple query, in which `$1` is an error.
    None,
    /// The types that the client gave. Those that are `Unknown` or beyond the list are inferred.
    Declared(&'a [Type]),
}

impl<'a> Context<'a> {
    pub fn authority(&self) -> Authority<'a> {
        Authority { catalog: self.catalog, database: self.database, role: self.user.current }
    }

    pub(crate) fn path(&self) -> SearchPath<'a> {
        let (catalog, setting) = (self.catalog, self.search_path);
        SearchPath {
            catalog,
            authority: self.authority(),
            setting,
            temporary: self.temporary_schema,
        }
    }
}
