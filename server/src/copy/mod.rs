//! The formats of `COPY`. Nothing here does I/O.
//!
//! On the way in, `records` finds where each record ends, `fields` splits it, `lines` parses the
//! values into columns, and `hints` guesses why a line failed. `plain` is a shortcut for lines with
//! no quote or escape, and `parallel` shares many of those among threads.

mod binary;
mod fields;
mod format;
mod hints;
mod lines;
mod parallel;
mod places;
mod plain;
mod reader;
mod records;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use format::CopyFormat;
pub(crate) use reader::{Loaded, Reader};
pub(crate) use writer::Writer;

use tidewell_data::{Error, SqlState};

fn bad_format(message: impl Into<String>) -> Error {
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, message)
}
