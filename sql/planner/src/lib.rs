//! Syntax trees to relational plans: names, types and the catalog. This crate does no I/O.
//!
//! [`plan`] turns a statement into a [`Planned`]: a description that the server executes without
//! looking at the syntax again. It changes nothing itself, not even the [`Catalog`].
//!
//! `statement` has a file for each family of statements. They use `bind`, which resolves a query's
//! names level by level and asks `tidewell_functions` about types. Binding recurses as deeply as
//! the tree does, so it needs the large stack that parsing needs.

/// An error with a named SQLSTATE and a formatted message.
macro_rules! error {
    ($state:ident, $($message:tt)*) => {
        tidewell_data::Error::new(tidewell_data::SqlState::$state, format!($($message)*))
    };
}

/// Returns an `error!`.
macro_rules! fail {
    ($($error:tt)*) => {
        return Err(error!($($error)*))
    };
}

mod access;
mod bind;
mod catalog;
mod context;
mod lookup;
mod path;
mod planned;
mod statement;
mod stored;
mod suggest;
mod system;
mod write;

pub use access::{
    Authority, Cluster, DatabaseEntry, Privileges, Rights, Role, RoleId, Swap, User, Verifier,
};
use catalog::DEFAULT_SCHEMA;
pub use catalog::{
    Catalog, CatalogStorage, Check, Counter, Domain, Edit, Expiry, Field, ForeignKey, Identity,
    Index, KeyPart, KeyRole, Kinship, NO_TYPMOD, Object, ObjectKind, Origin, OriginColumn,
    Partitioning, Replica, SchemaInfo, Sequence, Source, Table, TableColumn, UniqueKey, View,
    as_parent_key,
};
pub use context::{Context, Parameters};
pub use path::{SearchPath, TEMPORARY_PREFIX};
pub use planned::{
    Action, Command, CopyIn, CopyOut, Ddl, Explain, Explained, Filling, Planned, RowSource, Select,
    Subscribe, SubscribeSource, TailFormat, Work,
};
pub use statement::{SourceChange, plan_removal, plan_source};
pub use stored::{Restored, StoredSettings, restore, restore_cluster, stored_changes};
pub use system::{Cell, INTROSPECTION_SCHEMA, Inspector, Sheet};
pub use write::{
    Answer, Arbiter, Change, ConflictUpdate, Lock, LockTarget, OnConflict, Step, Write, WriteKind,
};

use tidewell_data::{Result, Type};
use tidewell_plan::Expr;
use tidewell_syntax::ast;

use crate::bind::Binder;

/// Plans anything but the statements that act on the session alone, such as `SET` and `PREPARE`.
pub fn plan(statement: &ast::Statement, context: &Context<'_>) -> Result<Planned> {
    use ast::StatementKind::{Alter, CreateIndex, CreateTable, CreateType, CreateView};
    let stores_text = matches!(
        statement.kind,
        CreateTable(_) | CreateView(_) | CreateIndex(_) | CreateType(_) | Alter(_)
    );
    let traced = stores_text.then(|| context.catalog.traced());
    let catalog = traced.as_ref().unwrap_or(context.catalog);
    let mut binder = Binder::new(Context { catalog, ..*context });
    let work = binder.statement(statement)?;
    binder.check_unreadable()?;
    Ok(Planned { work, parameters: binder.parameter_types()? })
}

/// A type as `PREPARE` names it.
pub fn plan_type(context: &Context<'_>, name: &ast::TypeName) -> Result<Type> {
    Ok(context.resolve_type(name)?.0)
}

/// The arguments of `EXECUTE`, one for each of `types`, as constant expressions of those types.
pub fn plan_arguments(
    arguments: &[ast::Expr],
    types: &[Type],
    context: &Context<'_>,
) -> Result<Vec<Expr>> {
    Binder::new(*context).execute_arguments(arguments, types)
}

/// Refuses the first of the features that is present.
fn refuse<const N: usize>(features: [(bool, &str); N]) -> Result<()> {
    let present = features.into_iter().find(|(present, _)| *present);
    present.map_or(Ok(()), |(_, feature)| Err(tidewell_data::Error::unsupported(feature)))
}
