//! The SQL function library, casts and value formats.
//!
//! - [`types`] finds a type by name or OID, and checks its modifiers.
//! - [`format`](mod@format) reads and writes values as text and in PostgreSQL's binary form.
//! - [`cast`], [`apply_modifier`] and [`common_type`] convert expressions.
//! - [`composite`] builds the expressions of arrays and records: constructors, subscripts, fields,
//!   assignments to them, and `ANY` and `ALL`.
//! - [`resolve_function`] and [`resolve_operator`] choose among overloads. The caller casts each
//!   argument to the type that was chosen, and the [`Routine`] builds the call.
//!
//! ```
//! use tidewell_data::{Env, Type, Value};
//! use tidewell_functions::resolve_operator;
//! use tidewell_plan::Expr;
//!
//! let plus = resolve_operator("+", &[Type::Int8, Type::Int8])?;
//! let sum = plus.call(vec![Expr::bigint(2), Expr::bigint(3)])?;
//! assert_eq!(sum.evaluate_constant(&Env::default())?, Value::Word(5));
//! # Ok::<(), tidewell_data::Error>(())
//! ```
//!
//! Operators go by their catalog names: `<>`, and `~~`, `!~~`, `~~*` and `!~~*` for `LIKE` and
//! `ILIKE`, whose `ESCAPE` is the function `like_escape`. `least` and `greatest` are functions, and
//! `count(*)` is `count` with no arguments.
//!
//! To add a function, write it in plain Rust and name it in its family's module under `library`.
//!
//! - A polymorphic function has a `Signature` of `Pattern`s, and reads its own arguments:
//!   `Definition::strict` or `Definition::lax`. `Signature::repeating` makes it variadic.
//! - `Library::table` adds a set-returning function. `Pattern::Columns` names its columns, which
//!   the caller finds in [`Resolved::columns`].
//! - `Library::collecting` adds an aggregate that is a function of its `Group` of rows, in order and
//!   with NULLs. [`AggregateCall`] says how a caller passes `ORDER BY` and `WITHIN GROUP`.

mod aggregate;
mod cast;
pub mod composite;
mod errors;
mod filters;
pub mod format;
mod frame;
mod library;
mod lift;
mod listing;
pub mod lockstep;
mod polymorphic;
mod registry;
mod resolve;
mod routine;
pub mod types;

pub use aggregate::{AggregateCall, AggregateFunction};
pub use cast::{CastContext, apply_modifier, can_cast, cast, common_type, is_immutable_as_text};
pub use filters::{FilterParameter, is_sampled, samples_by_chance};
pub use format::datetime::modifier::with_interval_fields;
pub use frame::{RangeBound, RowCount, range_offset_type};
pub use library::datetime::literal::{interval_literal, settle_literals};
pub use library::domain::{as_domain, domain_of};
pub use library::json::jsonb_assign;
pub use listing::{Listed, listed_functions};
pub use registry::register_functions;
pub use resolve::{
    Resolved, function_names, is_aggregate, is_ordered_set, is_set_returning, resolve_function,
    resolve_operator, variadic_name,
};
pub use routine::{Routine, Scalar};
