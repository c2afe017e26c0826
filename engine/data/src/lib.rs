//! The data that every other crate passes around.
//!
//! SQL's many [`Type`]s are stored in only two ways, as words or as bytes ([`Datum`]). A [`Column`]
//! holds values of one type, and a [`Batch`] holds columns and a signed count for each row. State
//! keeps rows [`packed`] in byte strings that sort as the rows do.
//!
//! Nothing here but [`key`] looks at a type in order to compare values. A type with several
//! spellings of one value is mapped to its key first, so operators never need to know types.

mod batch;
pub mod calendar;
mod call;
mod column;
mod composite;
mod error;
mod float_sum;
pub mod interrupt;
pub mod jsonb;
pub mod key;
pub mod numeric;
pub mod packed;
pub mod sort;
pub mod stable_hash;
mod types;
mod value;
pub mod wire;

pub use batch::{BATCH_ROWS, Batch, Diff, FIRST_ROW_ID};
pub use call::{
    Argument, Call, Env, Fault, Generator, ScalarBody, ScalarFunction, SequenceName, Session,
    TableBody, TableFunction, Volatility,
};
pub use column::{Column, Compact, Integers, Stretch, bounds};
pub use composite::{Array, Dimension, record_fields};
pub use error::{Error, Report, Result, SqlState};
pub use float_sum::FloatSum;
pub use numeric::{Numeric, NumericSum};
pub use types::{EnumType, NamedType, RecordType, Reg, Type};
pub use value::{Datum, Value};
