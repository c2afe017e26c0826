//! Literals whose meaning depends on the session's settings, its catalog, or the clock.
//!
//! A plan depends on none of these, so such a literal is kept as text and read when the plan runs. A
//! definition that is stored reads it once, when it is made.

use tidewell_data::calendar::{Calendar, DateOrder, IntervalStyle, Zone};
use tidewell_data::{Column, Datum, Env, Result, SqlState, Type, Value, Volatility};
use tidewell_plan::{Expr, Op};

use crate::format::datetime::parse_interval;
use crate::format::{parse, read_text, utf8};
use crate::library::{Library, library};
use crate::lift::{Definition, Lift, Row};
use crate::routine::{Pattern, Signature};

const BY_SETTINGS: &str = "datetime_literal";
const BY_CLOCK: &str = "current_time_literal";
const WITH_FIELDS: &str = "interval_literal";

pub(super) fn register(library: &mut Library) {
    let read = |mut row: Row<'_>, column: &mut Column| {
        read_text(row.take().bytes(), row.result, row.env, column)
    };
    for (name, volatility) in [(BY_SETTINGS, Volatility::Stable), (BY_CLOCK, Volatility::Statement)]
    {
        let signature = Signature::of(vec![Type::Text.into()], Pattern::Any);
        let definition = Definition::strict(signature, read).with_volatility(volatility);
        library.define_internal(name, definition);
    }
    library.define_internal(WITH_FIELDS, parse_interval.lift());
}

/// A string literal as a value of any type. It fails at once unless some settings would allow it.
pub(crate) fn literal(text: &[u8], ty: &Type) -> Result<Expr> {
    let value = match holds_time(ty) {
        true => settled(&|env| parse(text, ty, env)),
        false => Some(parse(text, ty, &Env::default())),
    };
    let function = match value {
        None => BY_SETTINGS,
        Some(Err(error)) if holds_time(ty) && error.state == SqlState::FEATURE_NOT_SUPPORTED => {
            BY_CLOCK
        }
        Some(Err(error)) if holds_name(ty) && error.state == SqlState::FEATURE_NOT_SUPPORTED => {
            BY_CLOCK
        }
        Some(value) => return Ok(Expr::literal(value?, ty.clone())),
    };
    Ok(Expr::call(library().internal(function), vec![as_text(text)], ty.clone()))
}

/// Reads a string literal as an interval with the modifier's fields, which decide what `'1'` and
/// `'1:2'` mean. Any other expression is returned as it is.
pub fn interval_literal(expr: Expr, modifier: i32) -> Result<Expr> {
    let (Type::Unknown, Some(Datum::Bytes(text))) = (&expr.ty, expr.as_literal()) else {
        return Ok(expr);
    };
    let read = |env: &Env| {
        Ok(Datum::Bytes(&parse_interval(utf8(text)?, modifier, env)?.encode()).to_value())
    };
    if let Some(value) = settled(&read) {
        return Ok(Expr::literal(value?, Type::Interval));
    }
    let arguments = vec![as_text(text), Expr::literal(Value::Word(modifier.into()), Type::Int4)];
    Ok(Expr::call(library().internal(WITH_FIELDS), arguments, Type::Interval))
}

/// Reads the literals in an expression that were left to be read when it runs.
pub fn settle_literals(expr: &mut Expr, env: &Env) -> Result<()> {
    expr.args.iter_mut().try_for_each(|argument| settle_literals(argument, env))?;
    if matches!(expr.op, Op::Call(function, _) if [BY_SETTINGS, BY_CLOCK, WITH_FIELDS].contains(&function.name))
    {
        *expr = Expr::literal(expr.evaluate_constant(env)?, expr.ty.clone());
    }
    Ok(())
}

/// The outcome, if it is the same under calendars that differ in everything that reading consults.
fn settled(read: &dyn Fn(&Env) -> Result<Value>) -> Option<Result<Value>> {
    let usual = read(&Env::default());
    let agrees = [DateOrder::Dmy, DateOrder::Ymd].into_iter().all(|date_order| {
        let (zone, interval_style) = (Zone::fixed(1), IntervalStyle::SqlStandard);
        let calendar = Calendar { zone, date_order, interval_style, ..Calendar::default() };
        match (&usual, read(&Env { calendar, ..Env::default() })) {
            (Ok(usual), Ok(other)) => *usual == other,
            (Err(usual), Err(other)) => usual.state == other.state,
            _ => false,
        }
    });
    agrees.then_some(usual)
}

fn holds_time(ty: &Type) -> bool {
    match ty {
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => true,
        Type::Array(element) => holds_time(element),
        Type::Record(record) => record.fields.iter().any(|(_, ty)| holds_time(ty)),
        _ => false,
    }
}

fn holds_name(ty: &Type) -> bool {
    matches!(ty.element().unwrap_or(ty), Type::Reg(_) | Type::RegType)
}

fn as_text(text: &[u8]) -> Expr {
    Expr::literal(Datum::Bytes(text).to_value(), Type::Text)
}
