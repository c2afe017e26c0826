//! `sum` and `avg` of intervals, from exact sums of their months, days and microseconds.

use tidewell_data::{Column, Datum, Numeric, Result, Type};
use tidewell_plan::AggregateKind::{Count, SumWideInt};
use tidewell_plan::Expr;

use super::arithmetic::divide;
use crate::aggregate::{AggregateFunction, Group, Parts};
use crate::format::datetime::value::Interval;
use crate::library::{Library, library};
use crate::lift::{Lift, Output, Row};
use crate::routine::{Routine, Signature};

const PARTS: [&str; 3] = ["interval_months", "interval_days", "interval_microseconds"];

type Finish = fn(Interval, i64) -> Result<Interval>;

pub(super) fn register(library: &mut Library) {
    for (at, name) in PARTS.into_iter().enumerate() {
        library.define_internal(name, (move |it: Interval| it.wide()[at] as i64).lift());
    }
    let aggregates: [(_, Finish); 2] =
        [("sum", |sum, _| Ok(sum)), ("avg", |sum, count| divide(sum, count as f64))];
    for (name, finish) in aggregates {
        let signature = Signature::new(&[Type::Interval], Type::Interval);
        let step = move |row: Row<'_>, column: &mut Column| {
            let ([months, days, micros], count) = totals(row);
            let result = || finish(Interval::checked(months, days, micros)?, count);
            (count != 0).then(result).push(column)
        };
        let function = AggregateFunction::finishing(name, &signature, Box::new(step));
        library.add(name, signature, Routine::Aggregate(function.expanding(expand)));
    }
}

/// `DISTINCT` is about whole intervals, so it needs them collected.
fn expand(parts: &mut Parts<'_>) -> Result<Expr> {
    if parts.call.distinct {
        return parts.finished();
    }
    let sums = PARTS.map(|name| {
        let part = Expr::call(library().internal(name), parts.call.arguments.clone(), Type::Int8);
        parts.part_of(SumWideInt, part)
    });
    let arguments = sums.into_iter().chain([parts.part(Count)]).collect();
    parts.finish(arguments)
}

/// The sums of the parts, and the count.
fn totals(mut row: Row<'_>) -> ([i128; 3], i64) {
    if row.arguments.len() > 1 {
        let sums = [(); 3].map(|()| match row.take() {
            Datum::Bytes(sum) => match Numeric::decode(sum) {
                Numeric::Finite(sum) => sum.units.to_i128().unwrap_or(i128::MAX),
                _ => i128::MAX,
            },
            _ => 0,
        });
        return (sums, row.take().word());
    }
    let collected = Group::read(row).map(|group| group.columns).unwrap_or_default();
    let values = collected.iter().flat_map(Column::iter).filter(|it| !it.is_null());
    values.fold(([0; 3], 0), |(sums, count), value| {
        let parts = Interval::decode(value.bytes()).wide();
        ([0, 1, 2].map(|at| sums[at] + parts[at]), count + 1)
    })
}
