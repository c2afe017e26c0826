//! Errors and limits that several families share.

use tidewell_data::{Error, Result, SqlState, Type, interrupt};

/// The largest value that a function may return.
pub(crate) const MAX_VALUE_BYTES: usize = 256 << 20;

/// To be called before a value of this size is built.
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_VALUE_BYTES {
        // It is built, and then copied.
        interrupt::reserve(2 * bytes);
        return Ok(());
    }
    let detail = format!("A value may hold at most {MAX_VALUE_BYTES} bytes.");
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large")
        .with_detail(detail))
}

pub(crate) fn out_of_range(message: impl Into<String>) -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message)
}

pub(crate) fn invalid_parameter(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

pub(crate) fn invalid_syntax(ty: &Type, text: &str) -> Error {
    let message = format!("invalid input syntax for type {ty}: \"{text}\"");
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
}

pub(crate) fn division_by_zero() -> Error {
    Error::new(SqlState::DIVISION_BY_ZERO, "division by zero")
}
