//! Casts, type modifiers, `AT TIME ZONE`, and comparisons of different types or of periods.

use tidewell_data::calendar::Zone;
use tidewell_data::{Call, Column, Env, Result, Type, bounds};
use tidewell_plan::{Comparison, Expr};

use crate::CastContext::{Assignment, Implicit};
use crate::errors::invalid_parameter;
use crate::format::datetime::modifier::{IntervalModifier, round};
use crate::format::datetime::value::{DAY, Date, Instant, Interval, SECOND, Time, Timestamp};
use crate::format::datetime::words::NamedZone;
use crate::library::{Library, library};
use crate::lift::{Definition, Input, Lift, Output, Row};
use crate::resolve_operator;
use crate::routine::{Implementation, Signature};

pub(super) fn register(library: &mut Library) {
    casts(library);
    modifiers(library);
    zones(library);
    comparisons(library);
    for ty in [Type::Time, Type::Timestamp, Type::TimestampTz] {
        for ends in
            [[&ty, &ty], [&ty, &Type::Interval], [&Type::Interval, &ty], [&Type::Interval; 2]]
        {
            let signature =
                Signature::new(&[&ty, ends[0], &ty, ends[1]].map(Type::clone), Type::Bool);
            library.implement("overlaps", signature, Implementation::Inline(overlaps_call));
        }
    }
    let signature = Signature::new(&[const { Type::Int8 }; 4], Type::Bool);
    library.define_internal("overlaps", Definition::by_row(signature, Box::new(overlaps)));
}

fn casts(library: &mut Library) {
    let time = |at: Timestamp| at.is_finite().then(|| Time(at.time()));
    let local = |at: Instant, env: &Env| at.local(&env.calendar.zone);
    library.cast(Implicit, Date::midnight.lift());
    library.cast(Implicit, date_in_zone.lift());
    library.cast(Implicit, (|at: Timestamp, env: &Env| at.in_zone(&env.calendar.zone)).lift());
    library.cast(Implicit, (|time: Time| Interval::of_micros(time.0)).lift());
    library.cast(Assignment, Timestamp::date.lift());
    library.cast(Assignment, time.lift());
    library.cast(Assignment, (move |at: Instant, env: &Env| local(at, env).plus(0)).lift());
    library.cast(Assignment, (move |at: Instant, env: &Env| local(at, env).date()).lift());
    library.cast(Assignment, (move |at: Instant, env: &Env| time(local(at, env))).lift());
    library.cast(Assignment, (|it: Interval| Time(it.micros.rem_euclid(DAY))).lift());
    library.scalar("timestamp", |date: Date, time: Time| date.midnight()?.plus(time.0));
    library.scalar("timestamptz", |date: Date, time: Time, env: &Env| {
        date.midnight()?.plus(time.0)?.in_zone(&env.calendar.zone)
    });
}

fn date_in_zone(date: Date, env: &Env) -> Result<Instant> {
    date.midnight()?.in_zone(&env.calendar.zone)
}

fn modifiers(library: &mut Library) {
    let fit = |at: Timestamp, digits: i32, _: bool| {
        round(at.0, digits).filter(|_| at.is_finite()).map_or(at, Timestamp)
    };
    let time = move |time: Time, digits: i32, _: bool| Time(fit(Timestamp(time.0), digits, true).0);
    let instant = move |at: Instant, digits: i32, _: bool| Instant(fit(at.0, digits, true));
    let interval = |it: Interval, modifier: i32, _: bool| IntervalModifier(modifier).fit(it);
    for (ty, name, definition) in [
        (Type::Time, "time", time.lift()),
        (Type::Timestamp, "timestamp", fit.lift()),
        (Type::TimestampTz, "timestamptz", instant.lift()),
        (Type::Interval, "interval", interval.lift()),
    ] {
        let id = definition.signature.id(name);
        library.modifiers.insert(ty, definition.build(name, id));
    }
}

fn zones(library: &mut Library) {
    library.scalar("timezone", |name: &str, at: Timestamp| {
        at.plus(-NamedZone::find(name)?.offset_for_local(at.seconds()) * SECOND).map(Instant)
    });
    library.scalar("timezone", |name: &str, at: Instant| {
        at.local(&NamedZone::find(name)?.at(at.0.seconds())).plus(0)
    });
    let offset = |it: Interval| match it {
        Interval { months: 0, days: 0, micros } => Ok(micros / SECOND * SECOND),
        _ => Err(invalid_parameter("an interval time zone must not include months or days")),
    };
    library
        .scalar("timezone", move |it: Interval, at: Timestamp| at.plus(-offset(it)?).map(Instant));
    library.scalar("timezone", move |it: Interval, at: Instant| at.0.plus(offset(it)?));
}

/// The narrower side is converted in a way that cannot fail, unlike a cast.
fn comparisons(library: &mut Library) {
    let in_zone = |at: Timestamp, env: &Env| Instant(bounded(at, &env.calendar.zone));
    library.define_internal("date_as_timestamp", bounded_midnight.lift().with_kernel(midnights));
    library.define_internal("timestamp_as_timestamptz", in_zone.lift());
    macro_rules! by_operator {
        ($($name:literal $how:ident)*) => {
            [$(($name, (|sides, _| Ok(compare(Comparison::$how, sides))) as Inline)),*]
        };
    }
    type Inline = fn(Vec<Expr>, &Type) -> Result<Expr>;
    let types = [Type::Date, Type::Timestamp, Type::TimestampTz];
    for (name, inline) in by_operator!("=" Eq "<>" Ne "<" Lt "<=" Le ">" Gt ">=" Ge) {
        for left in &types {
            for right in types.iter().filter(|right| *right != left) {
                let signature = Signature::new(&[left.clone(), right.clone()], Type::Bool);
                library.implement(name, signature, Implementation::Inline(inline));
            }
        }
    }
}

fn compare(how: Comparison, sides: Vec<Expr>) -> Expr {
    let zoned = sides.iter().any(|side| side.ty == Type::TimestampTz);
    let [left, right] =
        <[Expr; 2]>::try_from(sides).expect("a comparison has two sides").map(|mut side| {
            if side.ty == Type::Date {
                side = Expr::call(
                    library().internal("date_as_timestamp"),
                    vec![side],
                    Type::Timestamp,
                );
            }
            if zoned && side.ty == Type::Timestamp {
                let function = library().internal("timestamp_as_timestamptz");
                side = Expr::call(function, vec![side], Type::TimestampTz);
            }
            side
        });
    Expr::compare(how, left, right)
}

/// After every finite timestamp in any zone, and before infinity.
const BEYOND: Timestamp = Timestamp(Timestamp::END + 8 * DAY);

fn bounded_midnight(date: Date) -> Timestamp {
    date.midnight().unwrap_or(BEYOND)
}

/// For dates that are far from the ends of the range.
fn midnights(call: &Call<'_>) -> Option<Column> {
    const REACH: i64 = 1 << 20;
    let days = call.arguments[0].column.dense_words().filter(|days| days.len() == call.rows)?;
    let (least, most) = call.arguments[0].column.known_bounds().unwrap_or_else(|| bounds(days));
    let is_near = -REACH < least && most < REACH;
    is_near.then(|| Column::from_words(days.iter().map(|day| day * 86_400 * SECOND).collect()))
}

fn bounded(at: Timestamp, zone: &Zone) -> Timestamp {
    if !at.is_finite() || at == BEYOND {
        return at;
    }
    Timestamp(at.0 - zone.offset_for_local(at.seconds()) * SECOND)
}

/// Turns each length into an end.
fn overlaps_call(mut arguments: Vec<Expr>, _: &Type) -> Result<Expr> {
    for start in [0, 2] {
        if arguments[start + 1].ty == Type::Interval {
            let terms = arguments[start..start + 2].to_vec();
            let plus = resolve_operator("+", &[terms[0].ty.clone(), Type::Interval])?;
            arguments[start + 1] = plus.call(terms)?;
        }
    }
    Ok(Expr::call(library().internal("overlaps"), arguments, Type::Bool))
}

/// A period's ends may come in either order. With one of them NULL, the other is its start.
fn overlaps(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let mut period = || match (Option::<i64>::read(&mut row), Option::<i64>::read(&mut row)) {
        (Some(a), Some(b)) => Some((a.min(b), Some(a.max(b)))),
        (a, b) => Some((a.or(b)?, None)),
    };
    let answer = period().zip(period()).and_then(|(a, b)| {
        let ((first, first_end), (second, second_end)) = (a.min(b), a.max(b));
        if second < first_end? {
            (first < second || second_end.is_some()).then_some(true)
        } else {
            second_end.map(|_| first == second)
        }
    });
    answer.push(column)
}
