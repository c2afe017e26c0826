//! Strings of characters and of bytes.

mod binary;
mod compose;
mod edit;
mod kinds;
mod regex;

use tidewell_data::{Argument, Array, Column, Datum, Result, TableBody, TableFunction, Type};

use super::{ComputedRows, Library};
use crate::errors::check_size;
use crate::lift::{Definition, Input, Output, Row};
use crate::routine::{Routine, Signature};

pub(super) fn register(library: &mut Library) {
    binary::register(library);
    compose::register(library);
    edit::register(library);
    kinds::register(library);
    regex::register(library);
}

/// The strings of an array or of a set, which together stay within the size of one value.
#[derive(Default)]
struct Pieces {
    values: Column,
    bytes: usize,
}

impl Pieces {
    fn push(&mut self, piece: Datum<'_>) -> Result<()> {
        self.bytes += piece.bytes().len() + size_of::<usize>();
        check_size(self.bytes).map(|()| self.values.push(piece))
    }

    fn into_array(self, column: &mut Column) -> Result<()> {
        column.push_with(|out| Array::list(self.values).encode(out));
        Ok(())
    }
}

/// Adds a set-returning function that sees NULL arguments too.
fn define_set(
    library: &mut Library,
    name: &'static str,
    signature: Signature,
    rows: impl Fn(&[Argument<'_>], usize) -> Result<Pieces> + Send + Sync + 'static,
) {
    let body: TableBody = Box::new(move |arguments, at, _| {
        Ok(Box::new(ComputedRows { columns: vec![rows(arguments, at)?.values], next: 0 }))
    });
    let function = TableFunction { id: signature.id(name), name, body };
    library.add(name, signature, Routine::Table(function));
}

fn text_of(datum: Datum<'_>) -> &str {
    str::from_utf8(datum.bytes()).unwrap_or_default()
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
