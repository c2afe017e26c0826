//! Syntax trees to relational plans: names, types and the catalog. This crate does no I/O.
//!
//! [`plan`] turns a statement into a [`Planned`]: a description that the server executes without
//! looking at the syntax again. It changes nothing itself, not even the [`Catalog`].

mod catalog;
mod context;
mod planned;

pub use catalog::{
    Catalog, CatalogStorage, DEFAULT_SCHEMA, Edit, Field, Index, NO_TYPMOD, Object, ObjectKind,
    KeyPart, Table, TableColumn, UniqueKey, View,
};
pub use context::{Context, Parameters};
pub use planned::{
    Action, Command, CopyIn, CopyOut, Ddl, Explain, Planned, RowSource, Select, Subscribe,
    SubscribeSource, TailFormat, Work, Write, WriteKind,
};

use tidewell_data::{Error, Result, Type};
use tidewell_plan::Expr;
use tidewell_syntax::ast;

/// Plans anything but the statements that act on the session alone, such as `SET` and `PREPARE`.
pub fn plan(_statement: &ast::Statement, _context: &Context<'_>) -> Result<Planned> {
    Err(Error::unsupported("this statement"))
}

/// A type as `PREPARE` names it.
pub fn plan_type(name: &ast::TypeName) -> Result<Type> {
    Err(Error::unsupported(&name.name))
}

/// The arguments of `EXECUTE`, one for each of `types`, as constant expressions of those types.
pub fn plan_arguments(_arguments: &[ast::Expr], _types: &[Type], _context: &Context<'_>) -> Result<Vec<Expr>> {
    Err(Error::unsupported("EXECUTE"))
}
