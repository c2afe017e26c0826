//! Types, column batches, packed keys and errors.

mod error;

pub use error::{Error, Report, Result, SqlState};
