//! Divisors, factorials, buckets and scales.

use tidewell_data::Numeric::{self, Finite};
use tidewell_data::numeric::{Decimal, Integer, Rounding};
use tidewell_data::{Error, Result, SqlState, Type};

use crate::errors::out_of_range;
use crate::library::integer::Width;
use crate::library::numeric::{divide_whole, sign};
use crate::library::{INTEGERS, Library};
use crate::lift::Lift;

/// The greatest number whose factorial is a `numeric`.
const MAX_FACTORIAL: i64 = 32_177;

pub(super) fn register(library: &mut Library) {
    for ty in &INTEGERS[1..] {
        let width = Width::of(ty);
        let exactly = |operate: fn(&Integer, &Integer) -> Integer| {
            let fitted = move |a: i64, b: i64| {
                let exact = operate(&Integer::new(a.into()), &Integer::new(b.into()));
                width.fit(exact.to_i128().and_then(|exact| exact.try_into().ok()))
            };
            fitted.lift().narrowed(ty)
        };
        library.define("gcd", exactly(gcd));
        library.define("lcm", exactly(lcm));
    }
    library.scalar("gcd", |a: Numeric, b: Numeric| on_units(a, b, gcd));
    library.scalar("lcm", |a: Numeric, b: Numeric| on_units(a, b, lcm));
    library.scalar("factorial", factorial);
    library.scalar("min_scale", |a: Numeric| match a {
        Finite(decimal) => Some(least_scale(&decimal)),
        _ => None,
    });
    library.scalar("trim_scale", |a: Numeric| match a {
        Finite(decimal) => Finite(decimal.round(least_scale(&decimal), Rounding::TowardZero)),
        _ => a,
    });
    library.scalar("width_bucket", float_bucket);
    library.scalar("width_bucket", numeric_bucket);
}

fn gcd(a: &Integer, b: &Integer) -> Integer {
    let (mut a, mut b) = (a.abs(), b.abs());
    while !b.is_zero() {
        a = &a % &b;
        std::mem::swap(&mut a, &mut b);
    }
    a
}

fn lcm(a: &Integer, b: &Integer) -> Integer {
    if a.is_zero() { a.clone() } else { (&(a / &gcd(a, b)) * b).abs() }
}

fn on_units(a: Numeric, b: Numeric, operate: fn(&Integer, &Integer) -> Integer) -> Result<Numeric> {
    let (Finite(a), Finite(b)) = (a, b) else { return Ok(Numeric::NaN) };
    let scale = a.scale.max(b.scale);
    Numeric::checked(Decimal { units: operate(&a.units_at(scale), &b.units_at(scale)), scale })
}

fn factorial(number: i64) -> Result<Numeric> {
    match number {
        ..0 => Err(out_of_range("factorial of a negative number is undefined")),
        0..=MAX_FACTORIAL => {
            let product =
                (2..=number).fold(Integer::ONE, |so_far, n| &so_far * &Integer::new(n.into()));
            Numeric::checked(product.into())
        }
        _ => Err(Numeric::overflow()),
    }
}

fn least_scale(decimal: &Decimal) -> i32 {
    let digits = decimal.units.to_string();
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    if decimal.units.is_zero() { 0 } else { (decimal.scale as i32 - zeros as i32).max(0) }
}

fn float_bucket(value: f64, first: f64, last: f64, count: i32) -> Result<i32> {
    check_buckets([value, first, last], first == last, count)?;
    if value != first && (value < first) == (first < last) {
        return Ok(0);
    } else if value == last || (value > last) == (first < last) {
        return after(count.into());
    }
    let share = match f64::from(count) * (value - first) / (last - first) {
        share if share.is_finite() && (last - first).is_finite() => share,
        _ => f64::from(count) * ((value / 2.0 - first / 2.0) / (last / 2.0 - first / 2.0)),
    };
    Ok((share + 1.0) as i32)
}

fn numeric_bucket(value: Numeric, first: Numeric, last: Numeric, count: i32) -> Result<i32> {
    let width = if let (Finite(first), Finite(last)) = (&first, &last) {
        last - first
    } else {
        Integer::ONE.into()
    };
    check_buckets([&value, &first, &last].map(sign), width.units.is_zero(), count)?;
    let rises = width.units.signum() > 0;
    let (Finite(finite), Finite(first)) = (&value, &first) else {
        return if (sign(&value) > 0.0) == rises { after(count.into()) } else { Ok(0) };
    };
    let distance = finite - first;
    if distance.units.signum() == -width.units.signum() {
        return Ok(0);
    }
    let below = divide_whole(&(&distance * &Integer::new(count.into()).into()), &width);
    after(below.units.to_i128().unwrap_or(i128::MAX).min(count.into()) as i64)
}

fn after(bucket: i64) -> Result<i32> {
    Width::of(&Type::Int4).fit(Some(bucket + 1)).map(|next| next as i32)
}

fn check_buckets(numbers: [f64; 3], is_empty: bool, count: i32) -> Result<()> {
    let problem = if count <= 0 {
        "count must be greater than zero"
    } else if numbers.iter().any(|number| number.is_nan()) {
        "operand, lower bound, and upper bound cannot be NaN"
    } else if numbers[1..].iter().any(|bound| bound.is_infinite()) {
        "lower and upper bounds must be finite"
    } else if is_empty {
        "lower bound cannot equal upper bound"
    } else {
        return Ok(());
    };
    Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, problem))
}
