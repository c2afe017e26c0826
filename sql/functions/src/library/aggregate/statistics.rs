//! Variance, covariance and linear regression, from exact sums of powers and products.
//!
//! Floats are summed as the decimals that they equal, so subtracting two large sums loses nothing.

use tidewell_data::Numeric::{Finite, NaN};
use tidewell_data::numeric::{Decimal, Integer, Rounding};
use tidewell_data::{Argument, Column, Numeric, Result, Type};
use tidewell_plan::AggregateKind::Count;
use tidewell_plan::Expr;

use super::sums::{Terms, Total, whole};
use crate::aggregate::{AggregateFunction, Parts};
use crate::composite;
use crate::errors::out_of_range;
use crate::library::numeric::{divide, divide_at, from_sign, sign};
use crate::library::{INTEGERS, Library};
use crate::lift::{Output, Row};
use crate::routine::{Routine, Signature};

/// The sums of 1, `y` and `y²`, and then for `f(y, x)` those of `x`, `x²` and `xy`.
const FACTORS: [&[usize]; 6] = [&[], &[0], &[0, 0], &[1], &[1, 1], &[0, 1]];

static SINGLE: Terms = Terms { name: "power", count: 3, term: product };
static PAIRED: Terms = Terms { name: "product", count: 6, term: product };

/// Enough for a quotient to round to the nearest float.
const QUOTIENT_DIGITS: i32 = 40;

pub(super) fn register(library: &mut Library) {
    SINGLE.register(library);
    PAIRED.register(library);
    let spreads: [(&[_], Total); 4] = [
        (&["var_pop"], |sums, ty, out| spread(sums, 0, Measure::Variance, ty, out)),
        (&["var_samp", "variance"], |sums, ty, out| spread(sums, 1, Measure::Variance, ty, out)),
        (&["stddev_pop"], |sums, ty, out| spread(sums, 0, Measure::Deviation, ty, out)),
        (&["stddev_samp", "stddev"], |sums, ty, out| spread(sums, 1, Measure::Deviation, ty, out)),
    ];
    for (name, total) in
        spreads.iter().flat_map(|(names, it)| names.iter().map(|name| (*name, *it)))
    {
        for ty in INTEGERS.iter().chain(&[Type::Numeric, Type::Float4, Type::Float8]) {
            let exact = ty.is_integer() || *ty == Type::Numeric;
            let result = if exact { Type::Numeric } else { Type::Float8 };
            SINGLE.define(library, name, Signature::new(std::slice::from_ref(ty), result), total);
        }
    }

    let pair = |result| Signature::new(&[Type::Float8, Type::Float8], result);
    macro_rules! regressions {
        ($($name:literal: $formula:expr,)*) => {$(
            PAIRED.define(library, $name, pair(Type::Float8), |sums, _, out| {
                let formula: fn(Moments) -> Option<f64> = $formula;
                formula(Moments::of(sums)?).push(out)
            });
        )*};
    }
    regressions! {
        "regr_avgx": |it| Some(it.x / it.count),
        "regr_avgy": |it| Some(it.y / it.count),
        "regr_sxx": |it| Some(it.xx),
        "regr_syy": |it| Some(it.yy),
        "regr_sxy": |it| Some(it.xy),
        "covar_pop": |it| Some(it.xy / it.count),
        "covar_samp": |it| (it.count > 1.0).then(|| it.xy / (it.count - 1.0)),
        "corr": |it| (it.xx != 0.0 && it.yy != 0.0).then(|| it.xy / (it.xx * it.yy).sqrt()),
        "regr_r2": |it| {
            (it.xx != 0.0).then(|| if it.yy == 0.0 { 1.0 } else { it.xy * it.xy / (it.xx * it.yy) })
        },
        "regr_slope": |it| (it.xx != 0.0).then(|| it.xy / it.xx),
        "regr_intercept": |it| (it.xx != 0.0).then(|| (it.y - it.x * it.xy / it.xx) / it.count),
    }
    library.add("regr_count", pair(Type::Int8), Routine::Aggregate(AggregateFunction::new(pairs)));
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Measure {
    Variance,
    Deviation,
}

/// The sums of `x` and `y`, and those of the products of their distances from their means.
struct Moments {
    count: f64,
    x: f64,
    y: f64,
    xx: f64,
    yy: f64,
    xy: f64,
}

impl Moments {
    fn of(sums: &[Numeric]) -> Result<Self> {
        let (count, one) = (whole(&sums[0]).into(), Integer::ONE.into());
        let central =
            |a, b, product| ratio(&scatter(&count, &sums[a], &sums[b], &sums[product]), &count);
        Ok(Self {
            count: ratio(&sums[0], &one)?,
            x: ratio(&sums[3], &one)?,
            y: ratio(&sums[1], &one)?,
            xx: central(3, 3, 4)?,
            yy: central(1, 1, 2)?,
            xy: central(1, 3, 5)?,
        })
    }
}

fn pairs(parts: &mut Parts<'_>) -> Result<Expr> {
    let pair = composite::row(parts.call.arguments.clone())?;
    let otherwise = Expr::null(pair.ty.clone());
    let complete = composite::every_field_is(pair.clone(), false);
    Ok(parts.part_of(Count, Expr::case(vec![(complete, pair)], otherwise)))
}

fn product(number: usize, row: Row<'_>) -> Result<Numeric> {
    let factor = |at: usize| exact(row.arguments[at], row.at);
    match *FACTORS[number] {
        [] => Ok(Numeric::from(1)),
        [only] => Ok(factor(only)),
        [a, .., b] => match (factor(a), factor(b)) {
            (Finite(a), Finite(b)) => Numeric::checked(&a * &b),
            _ => Ok(NaN),
        },
    }
}

fn exact(argument: Argument<'_>, at: usize) -> Numeric {
    let float = match argument.get(at) {
        value if *argument.ty == Type::Numeric => return Numeric::read(value),
        word if argument.ty.is_integer() => return i128::from(word.word()).into(),
        word => word.float(),
    };
    if !float.is_finite() || float == 0.0 {
        return from_sign(float);
    }
    let (biased, fraction) =
        ((float.to_bits() >> 52 & 0x7FF) as i32, float.to_bits() & ((1 << 52) - 1));
    let mantissa = fraction | u64::from(biased > 0) << 52;
    let exponent = biased.max(1) - 1075 + mantissa.trailing_zeros() as i32;
    let odd =
        Integer::new(i128::from(mantissa >> mantissa.trailing_zeros()) * float.signum() as i128);
    let scale = exponent.min(0).unsigned_abs();
    let units = &odd.shift_left(exponent.max(0) as u64) * &Integer::new(5).pow(scale);
    Finite(Decimal { units, scale })
}

/// `count` times the sum of the products of two variables' distances from their means.
fn scatter(count: &Decimal, a: &Numeric, b: &Numeric, products: &Numeric) -> Numeric {
    let (Finite(a), Finite(b), Finite(products)) = (a, b, products) else { return NaN };
    Finite(&(count * products) - &(a * b))
}

fn ratio(dividend: &Numeric, count: &Decimal) -> Result<f64> {
    let Finite(dividend) = dividend else { return Ok(sign(dividend)) };
    let scale = (QUOTIENT_DIGITS + count.exponent() - dividend.exponent()).max(0);
    let float = divide_at(dividend, count, scale as u32).to_string().parse().ok();
    float
        .filter(|float: &f64| float.is_finite())
        .ok_or_else(|| out_of_range("value out of range: overflow"))
}

/// `lost` is the degrees of freedom that are lost: 1 for a sample.
fn spread(
    sums: &[Numeric],
    lost: i128,
    measure: Measure,
    ty: &Type,
    out: &mut Column,
) -> Result<()> {
    let count: Decimal = whole(&sums[0]).into();
    let freedom = &count - &Integer::new(lost).into();
    if freedom.units.is_zero() {
        return None::<f64>.push(out);
    }
    let (scatter, divisor) = (scatter(&count, &sums[1], &sums[1], &sums[2]), &count * &freedom);
    if *ty == Type::Float8 {
        let variance = ratio(&scatter, &count)? / ratio(&Finite(freedom), &Integer::ONE.into())?;
        return if measure == Measure::Variance { variance } else { variance.sqrt() }.push(out);
    }
    let variance = match scatter {
        Finite(scatter) if scatter.units.signum() > 0 => divide(&scatter, &divisor),
        Finite(_) => return Numeric::from(0).push(out),
        _ => return NaN.push(out),
    };
    if measure == Measure::Variance {
        return Numeric::checked(variance).push(out);
    }
    let scale = variance.scale + 1;
    let root = Decimal { units: variance.units_at(2 * scale).sqrt(), scale };
    Numeric::checked(root.round(variance.scale as i32, Rounding::Nearest)).push(out)
}
