//! Parses the input of `COPY … FROM` into columns, in whichever format it is.

use tidewell_data::{Env, Result};
use tidewell_planner::Field;

use super::binary::BinaryReader;
use super::format::CopyFormat;
use super::lines::LineReader;
use super::loaded::Loaded;

/// It must not be used again after an error.
pub(crate) struct Reader(Parser);

enum Parser {
    Lines(Box<LineReader>),
    Binary(Box<BinaryReader>),
}

impl Reader {
    pub(crate) fn new(table: &str, fields: &[Field], format: CopyFormat, env: Env) -> Self {
        Self(if format.is_binary() {
            Parser::Binary(Box::new(BinaryReader::new(table, fields, env)))
        } else {
            Parser::Lines(Box::new(LineReader::new(table, fields, format, env)))
        })
    }

    pub(crate) fn is_binary(&self) -> bool {
        matches!(self.0, Parser::Binary(_))
    }

    /// The chunks may be cut anywhere.
    pub(crate) fn feed(&mut self, chunk: &[u8]) -> Result<()> {
        match &mut self.0 {
            Parser::Lines(reader) => reader.feed(chunk),
            Parser::Binary(reader) => reader.feed(chunk),
        }
    }

    pub(crate) fn finish(self) -> Result<Loaded> {
        match self.0 {
            Parser::Lines(reader) => reader.finish(),
            Parser::Binary(reader) => reader.finish(),
        }
    }
}
