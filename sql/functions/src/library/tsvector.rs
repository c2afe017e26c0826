//! The functions of `tsvector` that need no dictionary and no query.

use tidewell_data::{Array, Column, Datum, Result, Type};

use super::Library;
use super::array::shape;
use crate::format::tsvector::{Lexeme, MAX_POSITION, decode, store};
use crate::lift::{Definition, Output, Row};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    let of_one = |result| Signature::new(&[Type::TsVector], result);
    let of_two = Signature::new(&[Type::TsVector, Type::TsVector], Type::TsVector);
    let length = |row: Row<'_>, out: &mut Column| (lexemes(&row, 0).len() as i32).push(out);
    library.define("length", Definition::strict(of_one(Type::Int4), length));
    library.define("strip", Definition::strict(of_one(Type::TsVector), strip));
    library.define("tsvector_to_array", Definition::strict(of_one(Type::Text.array()), words));
    library.define("||", Definition::strict(of_two, concatenate));
}

fn lexemes(row: &Row<'_>, argument: usize) -> Vec<Lexeme> {
    decode(row.arguments[argument].get(row.at).bytes())
}

fn strip(row: Row<'_>, out: &mut Column) -> Result<()> {
    let mut all = lexemes(&row, 0);
    all.iter_mut().for_each(|lexeme| lexeme.positions.clear());
    store(all, out)
}

fn words(row: Row<'_>, out: &mut Column) -> Result<()> {
    let mut words = Column::default();
    lexemes(&row, 0).iter().for_each(|lexeme| words.push(Datum::Bytes(&lexeme.word)));
    shape::push(Array::list(words), out)
}

/// The second's positions go on from the first's.
fn concatenate(row: Row<'_>, out: &mut Column) -> Result<()> {
    let (mut first, mut second) = (lexemes(&row, 0), lexemes(&row, 1));
    let last = first.iter().flat_map(|it| &it.positions).map(|it| it.at).max().unwrap_or(0);
    for position in second.iter_mut().flat_map(|it| &mut it.positions) {
        position.at = (position.at + last).min(MAX_POSITION);
    }
    first.append(&mut second);
    store(first, out)
}
