//! The arithmetic of window frames in `RANGE` mode, and the check of a computed row count.

use std::sync::LazyLock;

use tidewell_data::{Datum, Env, Error, Result, ScalarFunction, SqlState, Type};
use tidewell_plan::{Bound, Comparison, Expr};

use crate::lift::{Definition, Lift};
use crate::routine::Signature;
use crate::{CastContext, can_cast, cast, format, resolve_operator};

/// One end of a frame, as an offset from the value that orders the current row.
pub struct RangeBound {
    pub value: Expr,
    /// Of the type that [`range_offset_type`] gives.
    pub offset: Expr,
    /// Whether the offset is taken from the value, and not added.
    pub subtract: bool,
    /// Whether it limits the frame's values from above.
    pub upper: bool,
}

#[derive(Clone, Copy)]
pub enum RowCount {
    Limit,
    Offset,
}

/// The type of the offsets for an order by `value`, if `given` can be one.
pub fn range_offset_type(value: &Type, given: &Type) -> Result<Type> {
    let refusal = |types: String| {
        let message = format!("RANGE with offset PRECEDING/FOLLOWING is not supported for {types}");
        Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message))
    };
    let ty = match value {
        Type::Int2 | Type::Int4 if *given == Type::Unknown => value.clone(),
        Type::Int2 | Type::Int4 | Type::Int8 => Type::Int8,
        Type::Float4 | Type::Float8 => Type::Float8,
        Type::Numeric => Type::Numeric,
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => {
            Type::Interval
        }
        _ => return refusal(format!("column type {value}")),
    };
    if !can_cast(given, &ty, CastContext::Implicit) {
        return refusal(format!("column type {value} and offset type {given}"));
    }
    Ok(ty)
}

impl RangeBound {
    pub fn build(self) -> Result<Bound> {
        let Self { value, mut offset, subtract, upper } = self;
        let key = match value.ty {
            Type::Int2 | Type::Int4 => value.retype(Type::Int8),
            Type::Int8 => implicit(value, &Type::Numeric)?,
            Type::Float4 => implicit(value, &Type::Float8)?,
            Type::Date => implicit(value, &Type::Timestamp)?,
            // A time does not wrap around midnight here, and ignores an offset's days and months.
            Type::Time => {
                offset = Expr::call(&MICROSECONDS, vec![offset], Type::Int8);
                value.retype(Type::Int8)
            }
            _ => value,
        };
        if offset.ty != Type::Interval {
            offset = implicit(offset, &key.ty)?;
        }
        let ty = key.ty.clone();
        let is = |expr: &Expr, comparison, text| -> Result<Expr> {
            Ok(Expr::compare(comparison, expr.clone(), constant(text, &expr.ty)?))
        };
        let mut valid = vec![is(&offset, Comparison::Ge, "0")?];
        let operands = vec![key.clone(), offset.clone()];
        let with = |function| {
            Expr::call(function, [&operands[..], &[Expr::boolean(subtract)]].concat(), ty.clone())
        };
        let mut limit = match ty {
            Type::Int8 => with(&MOVE_INTEGER),
            Type::Float8 => with(&MOVE_FLOAT),
            _ => {
                let types = [ty.clone(), offset.ty.clone()];
                resolve_operator(if subtract { "-" } else { "+" }, &types)?.call(operands)?
            }
        };
        if matches!(ty, Type::Float8 | Type::Numeric) {
            valid.push(is(&offset, Comparison::Ne, "NaN")?);
            // An infinite way back from an infinity lets in every number.
            let infinity = |positive| if positive { "Infinity" } else { "-Infinity" };
            let cancels = Expr::and(vec![
                is(&offset, Comparison::Eq, "Infinity")?,
                is(&key, Comparison::Eq, infinity(subtract))?,
            ]);
            limit = Expr::case(vec![(cancels, constant(infinity(upper), &ty)?)], limit);
        }
        // The key is an argument so that the check runs for rows, and not while planning.
        let check = vec![Expr::and(valid), key.clone().test_null()];
        let usable = Expr::call(&CHECK_OFFSET, check, Type::Bool);
        Ok(Bound::Value { key, limit: Expr::case(vec![(usable, limit)], Expr::null(ty)) })
    }
}

impl RowCount {
    pub fn name(self) -> &'static str {
        match self {
            Self::Limit => "LIMIT",
            Self::Offset => "OFFSET",
        }
    }

    pub fn check(self, count: i64) -> Result<i64> {
        let state = match self {
            _ if count >= 0 => return Ok(count),
            Self::Limit => SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE,
            Self::Offset => SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE,
        };
        Err(Error::new(state, format!("{} must not be negative", self.name())))
    }

    /// The count itself, or an error if it is negative.
    pub fn checked(self, count: Expr) -> Expr {
        let function = match self {
            Self::Limit => &CHECK_LIMIT,
            Self::Offset => &CHECK_SKIPPED,
        };
        Expr::call(function, vec![count], Type::Int8)
    }
}

pub(crate) type Internal = LazyLock<ScalarFunction>;

pub(crate) static INTERNALS: [&Internal; 6] =
    [&CHECK_LIMIT, &CHECK_SKIPPED, &CHECK_OFFSET, &MOVE_INTEGER, &MOVE_FLOAT, &MICROSECONDS];

static CHECK_LIMIT: Internal =
    LazyLock::new(|| internal("limit_count", (|n: i64| RowCount::Limit.check(n)).lift()));
static CHECK_SKIPPED: Internal =
    LazyLock::new(|| internal("offset_count", (|n: i64| RowCount::Offset.check(n)).lift()));
static CHECK_OFFSET: Internal = LazyLock::new(|| internal("frame_offset", check_offset.lift()));
static MOVE_INTEGER: Internal = LazyLock::new(|| internal("frame_limit", move_integer.lift()));
static MOVE_FLOAT: Internal = LazyLock::new(|| internal("frame_limit", move_float.lift()));
static MICROSECONDS: Internal = LazyLock::new(|| {
    let signature = Signature::new(&[Type::Interval], Type::Int8);
    let definition = Definition::by_row(
        signature,
        Box::new(|mut row, column| {
            match row.take() {
                Datum::Bytes(&[a, b, c, d, e, f, g, h, ..]) => {
                    column.push_word(i64::from_be_bytes([a, b, c, d, e, f, g, h]));
                }
                _ => column.push_null(),
            }
            Ok(())
        }),
    );
    internal("frame_microseconds", definition)
});

/// A function that SQL cannot name.
pub(crate) fn internal(name: &'static str, definition: Definition) -> ScalarFunction {
    let id = definition.signature.id(name);
    definition.build(name, id)
}

fn check_offset(valid: Option<bool>, value_is_null: bool) -> Result<bool> {
    match valid {
        None => Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "frame offset must not be null")),
        Some(false) if !value_is_null => Err(Error::new(
            SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE,
            "invalid preceding or following size in window function",
        )),
        Some(valid) => Ok(valid),
    }
}

/// The values are far inside the range, so a saturated limit is still beyond all of them.
fn move_integer(value: i64, offset: i64, subtract: bool) -> i64 {
    if subtract { value.saturating_sub(offset) } else { value.saturating_add(offset) }
}

/// An overflow is an infinity, and no error.
fn move_float(value: f64, offset: f64, subtract: bool) -> f64 {
    if subtract { value - offset } else { value + offset }
}

fn implicit(expr: Expr, to: &Type) -> Result<Expr> {
    cast(expr, to, CastContext::Implicit)
}

fn constant(text: &str, ty: &Type) -> Result<Expr> {
    let value = format::parse(text.as_bytes(), ty, &Env::default())?;
    Ok(Expr::literal(value, ty.clone()))
}
