//! Strings of characters and of bytes.

mod kinds;

use tidewell_data::{Column, Datum, Result, Type};

use super::Library;
use crate::lift::{Definition, Input, Output, Row};

pub(super) fn register(library: &mut Library) {
    kinds::register(library);
}

impl Input for &[u8] {
    type Value<'a> = &'a [u8];

    fn declare(definition: &mut Definition) {
        definition.declare(Type::Bytea);
    }

    fn read<'a>(row: &mut Row<'a>) -> &'a [u8] {
        row.take().bytes()
    }
}

impl Output for &[u8] {
    const TYPE: Type = Type::Bytea;

    fn push(self, column: &mut Column) -> Result<()> {
        column.push(Datum::Bytes(self));
        Ok(())
    }
}

impl Output for Vec<u8> {
    const TYPE: Type = Type::Bytea;

    fn push(self, column: &mut Column) -> Result<()> {
        self.as_slice().push(column)
    }
}
