//! Aggregates that are a function of a few exact sums, so that a change to a large group is cheap.
//!
//! Each row in which no argument is NULL adds a `numeric` term to each sum. With `DISTINCT`, equal
//! terms may come from distinct rows, so the rows are collected and summed at the end.

use tidewell_data::numeric::Integer;
use tidewell_data::{Argument, Column, Datum, Error, Numeric, NumericSum, Result, SqlState, Type};
use tidewell_plan::AggregateKind::SumNumeric;
use tidewell_plan::Expr;

use super::average;
use crate::aggregate::{AggregateFunction, Group, Parts};
use crate::composite::internal;
use crate::library::Library;
use crate::library::array::give;
use crate::lift::{Definition, Output, Row};
use crate::routine::{Pattern, Routine, Signature};

/// The terms of a family of aggregates, whose members share their sums.
pub(super) struct Terms {
    pub(super) name: &'static str,
    pub(super) count: usize,
    /// The term of this number, for one row.
    pub(super) term: fn(usize, Row<'_>) -> Result<Numeric>,
}

/// Pushes the result of this type, given the sums over at least one row.
pub(super) type Total = fn(&[Numeric], &Type, &mut Column) -> Result<()>;

/// Microseconds, days and months.
static INTERVAL_PARTS: Terms = Terms {
    name: "interval_part",
    count: 3,
    term: |number, mut row| {
        let all = row.take().bytes().try_into().map_or(0, i128::from_be_bytes);
        Ok([all >> 64, ((all >> 32) as i32).into(), (all as i32).into()][number].into())
    },
};

pub(super) fn register(library: &mut Library) {
    INTERVAL_PARTS.register(library);
    let signature = Signature::new(&[Type::Interval], Type::Interval);
    INTERVAL_PARTS.define(library, "sum", signature.clone(), interval);
    let mean = (INTERVAL_PARTS.aggregate("avg", &signature, interval))
        .expanding(|parts| average(INTERVAL_PARTS.expand(parts)?, parts));
    library.add("avg", signature, Routine::Aggregate(mean));
}

impl Terms {
    pub(super) fn register(&'static self, library: &mut Library) {
        let step = |mut row: Row<'_>, column: &mut Column| {
            self.of_row(row.take().word() as usize, row)?.push(column)
        };
        let signature = Signature::of(vec![Pattern::Any], Type::Numeric).repeating();
        let mut definition = Definition::by_row(signature, Box::new(step));
        definition.fallible = true;
        library.define_internal(self.name, definition);
    }

    pub(super) fn define(
        &'static self,
        library: &mut Library,
        name: &'static str,
        signature: Signature,
        total: Total,
    ) {
        let function = self.aggregate(name, &signature, total);
        library.add(name, signature, Routine::Aggregate(function));
    }

    fn aggregate(
        &'static self,
        name: &'static str,
        signature: &Signature,
        total: Total,
    ) -> AggregateFunction {
        let finish = move |row: Row<'_>, column: &mut Column| {
            let ty = row.result;
            match self.sums(row)? {
                Some(sums) => total(&sums, ty, column),
                None => give(Datum::Null, column),
            }
        };
        AggregateFunction::finishing(name, signature, Box::new(finish))
            .expanding(|parts| self.expand(parts))
    }

    fn expand(&self, parts: &mut Parts<'_>) -> Result<Expr> {
        if parts.call.distinct {
            return parts.finished();
        }
        let sum = |number| {
            let arguments = [vec![Expr::bigint(number)], parts.call.arguments.clone()].concat();
            parts.part_of(SumNumeric, internal(self.name, arguments, Type::Numeric))
        };
        let sums = (0..self.count as i64).map(sum).collect();
        parts.finish(sums)
    }

    fn of_row(&self, number: usize, row: Row<'_>) -> Result<Option<Numeric>> {
        let absent = row.arguments.iter().any(|argument| argument.get(row.at).is_null());
        (!absent).then(|| (self.term)(number, row)).transpose()
    }

    /// The arguments are either the sums or the collected rows.
    fn sums(&self, row: Row<'_>) -> Result<Option<Vec<Numeric>>> {
        if *row.arguments[0].ty == Type::Numeric {
            let sums = row.arguments.iter().map(|sum| sum.get(row.at));
            return Ok(sums.map(|sum| (!sum.is_null()).then(|| Numeric::read(sum))).collect());
        }
        let Some(Group { columns, types, row }) = Group::read(row) else { return Ok(None) };
        let arguments: Vec<_> =
            columns.iter().zip(types).map(|(column, ty)| Argument { column, ty }).collect();
        let sum = |number| {
            let mut sum = NumericSum::default();
            for at in 0..columns[0].len() {
                if let Some(term) = self.of_row(number, Row { arguments: &arguments, at, ..row })? {
                    sum.add(&term, 1);
                }
            }
            sum.total()
        };
        (0..self.count).map(sum).collect()
    }
}

/// A sum of integers.
pub(super) fn whole(sum: &Numeric) -> Integer {
    if let Numeric::Finite(decimal) = sum { decimal.units.clone() } else { Integer::ZERO }
}

fn interval(sums: &[Numeric], _: &Type, column: &mut Column) -> Result<()> {
    let part = |at: usize| whole(&sums[at]).to_i128().unwrap_or(i128::MAX);
    let (Ok(microseconds), Ok(days), Ok(months)) =
        (i64::try_from(part(0)), i32::try_from(part(1)), i32::try_from(part(2)))
    else {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "interval out of range"));
    };
    let bytes = [&microseconds.to_be_bytes()[..], &days.to_be_bytes(), &months.to_be_bytes()];
    give(Datum::Bytes(&bytes.concat()), column)
}
