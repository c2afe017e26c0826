//! The formats of `COPY`. Nothing here does I/O.
//!
//! On the way in, `decoder` makes the text UTF-8, `records` finds where each record ends, `fields`
//! splits it, and `lines` parses the values into columns. `plain` is a shortcut for lines with no
//! quote or escape, and `parallel` shares many of those among threads. `binary` needs none of them.
//!
//! `hints` and `spelling` guess why a line or a value failed, and `doubts` what may have loaded amiss.

mod binary;
mod decoder;
mod doubts;
mod encoding;
mod fields;
mod format;
mod header;
mod hints;
mod lines;
mod loaded;
mod parallel;
mod places;
mod plain;
mod reader;
mod records;
mod rejects;
mod spelling;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use format::CopyFormat;
pub(crate) use loaded::Loaded;
pub(crate) use reader::Reader;
pub(crate) use writer::Writer;

use tidewell_data::{Error, SqlState};

fn bad_format(message: impl Into<String>) -> Error {
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, message)
}

fn notice(message: impl Into<String>) -> Error {
    Error::new(SqlState::SUCCESSFUL_COMPLETION, message)
}
