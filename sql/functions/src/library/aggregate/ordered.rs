//! The aggregates that are called with `WITHIN GROUP`.

use std::cmp::Ordering;

use tidewell_data::sort::Direction;
use tidewell_data::{Array, Column, Datum, Error, Result, SqlState, Type, key};
use tidewell_plan::{Expr, Op};

use super::operate;
use crate::aggregate::{AggregateFunction, Finish, Group, Parts};
use crate::errors::out_of_range;
use crate::library::Library;
use crate::library::array::{give, shape};
use crate::lift::Output;
use crate::routine::{Pattern, Routine, Signature};

pub(super) fn register(library: &mut Library) {
    let mut add = |name, signature: Signature, finish: Finish, expand: Expand| {
        let function = AggregateFunction::collecting(name, &signature, finish).expanding(expand);
        library.add(name, signature, Routine::Aggregate(function.within_group()));
    };
    let continuous: Finish = |group, column| percentiles(group, interpolate, column);
    for ty in [Type::Float8, Type::Interval] {
        let one = Signature::new(&[Type::Float8, ty.clone()], ty.clone());
        let several = Signature::new(&[Type::Float8.array(), ty.clone()], ty.array());
        add("percentile_cont", one, continuous, of_one_key);
        add("percentile_cont", several, continuous, of_one_key);
    }
    for (wanted, result) in
        [(Type::Float8, Pattern::Element), (Type::Float8.array(), Pattern::Array)]
    {
        let key = if result == Pattern::Array { Pattern::NonArray } else { Pattern::Element };
        let signature = Signature::of(vec![wanted.into(), key], result);
        add(
            "percentile_disc",
            signature,
            |group, column| percentiles(group, pick, column),
            of_one_key,
        );
    }
    add("mode", Signature::of(vec![Pattern::Element], Pattern::Element), mode, of_one_key);

    let pairs = |result: Type| Signature::of(vec![Pattern::Paired; 2], result).repeating();
    let rank: Finish = |group, out| (Place::of(&group).before + 1).push(out);
    add("rank", pairs(Type::Int8), rank, |parts| hypothetical(parts, Datum::Word(1)));
    let dense: Finish = |group, out| (Place::of(&group).distinct_before + 1).push(out);
    add("dense_rank", pairs(Type::Int8), dense, |parts| hypothetical(parts, Datum::Word(1)));
    let percent: Finish =
        |group, out| (Place::of(&group).before as f64 / group.columns[0].len() as f64).push(out);
    add("percent_rank", pairs(Type::Float8), percent, |parts| hypothetical(parts, 0.0.into()));
    let cumulative: Finish = |group, out| {
        ((Place::of(&group).not_after + 1) as f64 / (group.columns[0].len() + 1) as f64).push(out)
    };
    add("cume_dist", pairs(Type::Float8), cumulative, |parts| hypothetical(parts, 1.0.into()));
}

type Expand = fn(&mut Parts<'_>) -> Result<Expr>;

/// Pushes the value at a fraction of the way through some values, none of them NULL.
type Percentile = fn(&Group<'_>, &[Datum<'_>], f64, &mut Column) -> Result<()>;

fn of_one_key(parts: &mut Parts<'_>) -> Result<Expr> {
    check_keys(parts, 1)?;
    parts.finished()
}

/// The direction of each key follows the direct arguments. `alone` is the result without rows.
fn hypothetical(parts: &mut Parts<'_>, alone: Datum<'_>) -> Result<Expr> {
    check_keys(parts, parts.call.direct.len())?;
    let directions = parts.call.order.iter().map(|key| key.direction);
    let flags = directions.flat_map(|it| [it.descending, it.nulls_first]).map(Expr::boolean);
    parts.call.direct.extend(flags);
    let ty = parts.call.result.clone();
    let alone = Expr::literal(alone.to_value(), ty.clone());
    Ok(Expr::new(Op::Coalesce, vec![parts.finished()?, alone], ty))
}

fn check_keys(parts: &Parts<'_>, wanted: usize) -> Result<()> {
    let given = parts.call.order.len();
    if given == wanted && given == parts.call.arguments.len() {
        return Ok(());
    }
    let message = format!("the aggregate takes {wanted} ordering columns, not {given}");
    Err(Error::new(SqlState::UNDEFINED_FUNCTION, message))
}

fn present<'a>(group: &'a Group<'_>) -> Vec<Datum<'a>> {
    group.columns[0].iter().filter(|value| !value.is_null()).collect()
}

fn percentiles(mut group: Group<'_>, percentile: Percentile, column: &mut Column) -> Result<()> {
    let wanted = group.row.take();
    let values = present(&group);
    let push = |fraction: Datum<'_>, column: &mut Column| match fraction.float() {
        outside if !(0.0..=1.0).contains(&outside) => {
            Err(out_of_range(format!("percentile value {outside} is not between 0 and 1")))
        }
        _ if fraction.is_null() || values.is_empty() => give(Datum::Null, column),
        fraction => percentile(&group, &values, fraction, column),
    };
    match wanted {
        Datum::Bytes(_) if values.is_empty() => give(Datum::Null, column),
        Datum::Bytes(bytes) => {
            let (fractions, mut elements) = (Array::decode(bytes), Column::default());
            let longest = values.iter().map(|value| value.bytes().len()).max().unwrap_or(0);
            crate::errors::check_size(longest.saturating_mul(fractions.elements.len()))?;
            fractions.elements.iter().try_for_each(|fraction| push(fraction, &mut elements))?;
            shape::push(Array { elements, ..fractions }, column)
        }
        _ => push(wanted, column),
    }
}

fn pick(_: &Group<'_>, values: &[Datum<'_>], fraction: f64, column: &mut Column) -> Result<()> {
    give(values[((fraction * values.len() as f64).ceil() as usize).saturating_sub(1)], column)
}

fn interpolate(
    group: &Group<'_>,
    values: &[Datum<'_>],
    fraction: f64,
    column: &mut Column,
) -> Result<()> {
    let place = fraction * (values.len() - 1) as f64;
    let (low, high) = (values[place.floor() as usize], values[place.ceil() as usize]);
    if place.fract() == 0.0 {
        return give(low, column);
    }
    if *group.types[0] == Type::Float8 {
        return (low.float() + place.fract() * (high.float() - low.float())).push(column);
    }
    let interval = |datum: Datum<'_>| Expr::literal(datum.to_value(), Type::Interval);
    let share = Expr::literal(Datum::from(place.fract()).to_value(), Type::Float8);
    let step = operate(operate(interval(high), "-", interval(low))?, "*", share)?;
    give(operate(step, "+", interval(low))?.evaluate_constant(group.row.env)?.datum(), column)
}

/// The first of the most frequent.
fn mode(group: Group<'_>, column: &mut Column) -> Result<()> {
    let keys = key::canonical(&group.columns[0], group.types[0]);
    let rows: Vec<_> = (0..keys.len()).filter(|&at| !keys.is_null(at)).collect();
    let runs = rows.chunk_by(|&a, &b| keys.get(a) == keys.get(b));
    let longest = runs.rev().max_by_key(|run| run.len());
    give(longest.map_or(Datum::Null, |run| group.columns[0].get(run[0])), column)
}

/// Counts of the group's rows, against the row that the direct arguments make.
#[derive(Default)]
struct Place {
    before: i64,
    distinct_before: i64,
    not_after: i64,
}

impl Place {
    fn of(Group { columns, types, row }: &Group<'_>) -> Self {
        let (direct, rows) = (|at: usize| row.arguments[at].get(row.at), columns[0].len());
        // The hypothetical row goes after the others.
        let sort_key = |at: usize| {
            let mut keys = key::canonical(&columns[at], types[at]);
            key::push_key(direct(at), types[at], &mut keys);
            let flag = |which| direct(columns.len() + 2 * at + which).word() != 0;
            (keys, Direction { descending: flag(0), nulls_first: flag(1) })
        };
        let keys: Vec<_> = (0..columns.len()).map(sort_key).collect();
        let compare = |a, b| {
            let each =
                keys.iter().map(|(keys, direction)| direction.compare(keys.get(a), keys.get(b)));
            each.fold(Ordering::Equal, Ordering::then)
        };
        let mut place = Self::default();
        for at in 0..rows {
            let side = compare(at, rows);
            place.before += i64::from(side.is_lt());
            place.distinct_before +=
                i64::from(side.is_lt() && (at == 0 || compare(at - 1, at).is_ne()));
            place.not_after += i64::from(side.is_le());
        }
        place
    }
}
