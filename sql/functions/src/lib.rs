//! The SQL function library, casts and value formats.
//!
//! - [`types`] finds a type by name or OID, and checks its modifiers.
//! - [`format`](mod@format) reads and writes values as text and in PostgreSQL's binary form.
//! - [`cast`], [`apply_modifier`] and [`common_type`] convert expressions.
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

mod cast;
mod errors;
pub mod format;
mod library;
mod lift;
mod resolve;
mod routine;
pub mod types;

pub use cast::{CastContext, apply_modifier, can_cast, cast, common_type};
pub use errors::MAX_VALUE_BYTES;
pub use resolve::{
    Resolved, function_names, is_aggregate, is_set_returning, resolve_function, resolve_operator,
};
pub use routine::{AggregateCall, AggregateFunction, Routine, Scalar};
