//! The ranges of the stateful filters' parameters, and the test by which `TABLESAMPLE` keeps a row.

use std::sync::LazyLock;

use tidewell_data::stable_hash::Seeded;
use tidewell_data::{Column, Env, Error, Result, ScalarFunction, SqlState, Type, Volatility};
use tidewell_plan::{Expr, Op};

use crate::frame::{Internal, internal};
use crate::lift::{Definition, Lift, Row};
use crate::routine::{Pattern, Signature};

/// A view builds a group's sample anew at each change.
const MAX_SAMPLE_SIZE: i64 = 1_000_000;

/// No number of steps makes a sum of these overflow.
const MAX_VARIANCE: f64 = 1e200;

/// An argument that has a range. Each is a `double precision`, but for a sample's `bigint` size.
#[derive(Clone, Copy)]
pub enum FilterParameter {
    Alpha,
    ProcessVariance,
    MeasurementVariance,
    SampleSize,
    Percentage,
    Repeatable,
}

impl FilterParameter {
    /// The same value, or an error if it is out of range. A plain constant fails at once, and
    /// anything else for each row.
    pub fn checked(self, value: Expr) -> Result<Expr> {
        let function = match self {
            Self::Alpha => &ALPHA,
            Self::ProcessVariance => &PROCESS,
            Self::MeasurementVariance => &MEASUREMENT,
            Self::SampleSize => &SIZE,
            Self::Percentage => &PERCENTAGE,
            Self::Repeatable => &REPEATABLE,
        };
        let ty = value.ty.clone();
        let checked = Expr::call(function, vec![value], ty.clone());
        let is_open = |part: &Expr| match part.op {
            Op::Call(function, _) => function.volatility != Volatility::Immutable,
            Op::Parameter(_) => true,
            _ => part.as_column().is_some(),
        };
        if checked.any(&is_open) {
            return Ok(checked);
        }
        Ok(Expr::literal(checked.evaluate_constant(&Env::default())?, ty))
    }
}

/// Whether `TABLESAMPLE` keeps a row: by the hash of a seed and the values that identify the row, or
/// with no seed by chance. The percentage and the seed are `double precision`s.
pub fn is_sampled(percentage: Expr, seed: Option<Expr>, identity: Vec<Expr>) -> Result<Expr> {
    let percentage = FilterParameter::Percentage.checked(percentage)?;
    let Some(seed) = seed else { return Ok(Expr::call(&BY_CHANCE, vec![percentage], Type::Bool)) };
    let hashed = [FilterParameter::Repeatable.checked(seed)?].into_iter().chain(identity);
    let arguments = [percentage].into_iter().chain(hashed.map(Expr::key)).collect();
    Ok(Expr::call(&BY_HASH, arguments, Type::Bool))
}

/// Whether it stands for a `TABLESAMPLE` that has no `REPEATABLE`.
pub fn samples_by_chance(function: &ScalarFunction) -> bool {
    *function == *BY_CHANCE
}

pub(crate) static INTERNALS: [&Internal; 8] =
    [&ALPHA, &PROCESS, &MEASUREMENT, &SIZE, &PERCENTAGE, &REPEATABLE, &BY_CHANCE, &BY_HASH];

static ALPHA: Internal = LazyLock::new(|| internal("ewma_alpha", alpha.lift()));
static PROCESS: Internal = LazyLock::new(|| internal("process_variance", process.lift()));
static MEASUREMENT: Internal =
    LazyLock::new(|| internal("measurement_variance", measurement.lift()));
static SIZE: Internal = LazyLock::new(|| internal("sample_size", size.lift()));
static PERCENTAGE: Internal = LazyLock::new(|| internal("sample_percentage", percentage.lift()));
static REPEATABLE: Internal = LazyLock::new(|| internal("sample_seed", repeatable.lift()));
static BY_CHANCE: Internal = LazyLock::new(|| {
    let draw = |percentage: f64| is_within(rand::random(), percentage);
    internal("tablesample", draw.lift().with_volatility(Volatility::Volatile))
});
static BY_HASH: Internal = LazyLock::new(|| {
    let signature = Signature::of(vec![Type::Float8.into(), Pattern::Any], Type::Bool).repeating();
    internal("tablesample", Definition::by_row(signature, Box::new(by_hash)))
});

fn alpha(alpha: f64) -> Result<f64> {
    let is_valid = alpha > 0.0 && alpha <= 1.0;
    is_valid.then_some(alpha).ok_or_else(|| out_of_range("alpha of ewma", "above 0 and at most 1"))
}

fn process(variance: f64) -> Result<f64> {
    (0.0..=MAX_VARIANCE).contains(&variance).then_some(variance).ok_or_else(|| {
        out_of_range("process variance of kalman", &format!("between 0 and {MAX_VARIANCE:e}"))
    })
}

fn measurement(variance: f64) -> Result<f64> {
    (variance > 0.0 && variance <= MAX_VARIANCE).then_some(variance).ok_or_else(|| {
        let range = format!("above 0 and at most {MAX_VARIANCE:e}");
        out_of_range("measurement variance of kalman", &range)
    })
}

fn size(size: i64) -> Result<i64> {
    (1..=MAX_SAMPLE_SIZE).contains(&size).then_some(size).ok_or_else(|| {
        out_of_range("size of a sample", &format!("between 1 and {MAX_SAMPLE_SIZE}"))
    })
}

fn out_of_range(parameter: &str, range: &str) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("the {parameter} must be {range}"))
}

fn percentage(percentage: Option<f64>) -> Result<f64> {
    let message = match percentage {
        Some(percentage @ 0.0..=100.0) => return Ok(percentage),
        Some(_) => "sample percentage must be between 0 and 100",
        None => "TABLESAMPLE parameter cannot be null",
    };
    Err(Error::new(SqlState::INVALID_TABLESAMPLE_ARGUMENT, message))
}

fn repeatable(seed: Option<f64>) -> Result<f64> {
    let message = "TABLESAMPLE REPEATABLE parameter cannot be null";
    seed.ok_or_else(|| Error::new(SqlState::INVALID_TABLESAMPLE_REPEAT, message))
}

fn by_hash(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (percentage, seed) = (row.take().float(), Seeded::new(row.take().word()));
    let hash = row.arguments.iter().fold(seed, |hash, value| hash.and(value.get(row.at)));
    column.push_word(is_within(hash.get(), percentage).into());
    Ok(())
}

/// A float holds the top 53 bits exactly, so 0 keeps no row and 100 keeps all.
fn is_within(hash: u64, percentage: f64) -> bool {
    ((hash >> 11) as f64 / (1u64 << 53) as f64) < percentage / 100.0
}
