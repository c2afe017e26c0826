//! Casts between `json` and `jsonb`, and from `jsonb` scalars.

use tidewell_data::jsonb::Jsonb;
use tidewell_data::{Argument, Call, Column, Error, Numeric, Result, Type};

use super::Library;
use super::document::{Document, Kind};
use crate::CastContext::{Assignment, Explicit};
use crate::errors::invalid_parameter;
use crate::format::read_str;
use crate::library::library;
use crate::lift::{Definition, Input, Row};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    for (from, to) in [(Type::Json, Type::Jsonb), (Type::Jsonb, Type::Json)] {
        let through_text = Definition::strict(Signature::new(&[from], to), |mut row, column| {
            read_str(&Document::read(&mut row).to_json(), row.result, row.env, column)
        });
        library.cast(Assignment, through_text);
    }
    let numbers = [Type::Int2, Type::Int4, Type::Int8, Type::Float4, Type::Float8, Type::Numeric];
    for to in numbers.into_iter().chain([Type::Bool]) {
        library.cast(Explicit, Definition::strict(Signature::new(&[Type::Jsonb], to), scalar));
    }
}

fn scalar(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    match (Jsonb::read(&mut row), row.result) {
        (Jsonb::Bool(truth), Type::Bool) => column.push(truth.into()),
        (Jsonb::Number(number), Type::Numeric) => Numeric::decode(number).store(column),
        (Jsonb::Number(number), to) if *to != Type::Bool => {
            return from_numeric(number, &row, column);
        }
        (other, to) => {
            let kind = Document::Stored(other).kind();
            let kind = if kind == Kind::Number { "numeric" } else { kind.name() };
            return Err(invalid_parameter(format!("cannot cast jsonb {kind} to type {to}")));
        }
    }
    Ok(())
}

fn from_numeric(number: &[u8], row: &Row<'_>, column: &mut Column) -> Result<()> {
    let cast = library().cast_between(&Type::Numeric, row.result);
    let function = (cast.and_then(|cast| cast.function.as_ref()))
        .ok_or_else(|| Error::internal("a number has no cast from numeric"))?;
    let (mut stored, mut faults) = (Column::default(), Vec::new());
    Numeric::decode(number).store(&mut stored);
    let arguments = &[Argument { column: &stored, ty: &Type::Numeric }];
    let Row { result, env, .. } = *row;
    let value = (function.body)(&mut Call { rows: 1, arguments, result, env, faults: &mut faults });
    faults.pop().map_or(Ok(()), |fault| Err(fault.error))?;
    column.push(value.get(0));
    Ok(())
}
