//! Casts and type modifiers.

use tidewell_data::numeric::Rounding;
use tidewell_data::{Column, Error, Numeric, Result, Type, Volatility};
use tidewell_plan::Expr;

use super::integer::Width;
use super::{Cast, INTEGERS, Library};
use crate::CastContext::{Assignment, Explicit, Implicit};
use crate::errors::out_of_range;
use crate::lift::{Definition, Input, Lift, Row};
use crate::routine::{Implementation, Pattern, Signature};
use crate::types::{self, NumericModifier};
use crate::{cast, format};

pub(super) fn register(library: &mut Library) {
    for (at, ty) in INTEGERS.iter().enumerate() {
        let width = Width::of(ty);
        for wider in &INTEGERS[at + 1..] {
            let free = Cast { context: Implicit, function: None };
            library.casts.insert((ty.clone(), wider.clone()), free);
            let mut narrow = (move |word: i64| width.fit(Some(word))).lift();
            narrow.signature = Signature::new(std::slice::from_ref(wider), ty.clone());
            library.cast(Assignment, narrow);
        }
        library.cast(Implicit, (|word: i64| word as f64).lift().narrowed(ty));
        library.cast(Implicit, (|word: i64| Numeric::from(i128::from(word))).lift().narrowed(ty));
        library.cast(Assignment, (move |x: f64| width.fit(float_to_word(x))).lift().narrowed(ty));
        library.cast(Assignment, (move |n: Numeric| to_integer(n, width)).lift().narrowed(ty));
    }
    library.cast(Implicit, (|n: Numeric| format::float::parse(&n.to_string())).lift());
    library.cast(Assignment, float_to_numeric.lift());
    library.cast(Explicit, (|word: i32| word != 0).lift());
    library.cast(Explicit, (|truth: bool| i32::from(truth)).lift());
    library.cast(Assignment, (|truth: bool| if truth { "true" } else { "false" }).lift());

    let fit = fit_numeric.lift();
    let id = fit.signature.id("numeric");
    library.modifiers.insert(Type::Numeric, fit.build("numeric", id));

    for ty in types::ALL {
        let signature = Signature::of(vec![Pattern::Any], ty.clone());
        library.implement(types::info(ty).name, signature, Implementation::Inline(named_cast));
    }
}

/// The casts that go through a type's text format.
pub(crate) struct TextCasts {
    pub(crate) to_text: Cast,
    pub(crate) from_text: Cast,
}

impl Default for TextCasts {
    fn default() -> Self {
        let define = |from, result, step: fn(Row<'_>, &mut Column) -> Result<()>| {
            let signature = Signature { parameters: vec![from], variadic: false, result };
            let mut definition = Definition::by_row(signature, Box::new(step));
            definition.strict = vec![0];
            definition.volatility = Volatility::Stable;
            definition
        };
        let to_text = define(Pattern::Any, Pattern::Exact(Type::Text), |mut row, column| {
            let ty = row.arguments[0].ty;
            column.push_with(|out| format::write_text(row.take(), ty, row.env, out));
            Ok(())
        });
        let mut from_text = define(Pattern::Exact(Type::Text), Pattern::Any, |mut row, column| {
            format::read_str(<&str>::read(&mut row), row.result, row.env, column)
        });
        from_text.fallible = true;
        Self { to_text: Cast::new(Assignment, to_text), from_text: Cast::new(Explicit, from_text) }
    }
}

/// A cast written as a call, such as `float8(x)`.
fn named_cast(mut arguments: Vec<Expr>, to: &Type) -> Result<Expr> {
    cast(arguments.remove(0), to, Explicit)
}

fn float_to_word(float: f64) -> Option<i64> {
    i64::try_from(float.round_ties_even() as i128).ok().filter(|_| !float.is_nan())
}

fn to_integer(numeric: Numeric, width: Width) -> Result<i64> {
    let what = match numeric {
        Numeric::Finite(decimal) => {
            let whole = decimal.round(0, Rounding::Nearest).units.to_i128();
            return width.fit(whole.and_then(|whole| whole.try_into().ok()));
        }
        Numeric::NaN => "NaN",
        _ => "infinity",
    };
    let message = format!("cannot convert {what} to {}", width.ty);
    Err(Error::unsupported(what).with_message(message))
}

/// Keeps the 15 digits that every float can hold.
fn float_to_numeric(float: f64) -> Result<Numeric> {
    let text = format!("{float:.14e}");
    match text.split_once('e') {
        Some((mantissa, exponent)) => {
            format::numeric::parse(&format!("{}e{exponent}", mantissa.trim_end_matches('0')))
        }
        None => format::numeric::parse(&text),
    }
}

fn fit_numeric(numeric: Numeric, modifier: i32, _explicit: bool) -> Result<Numeric> {
    let NumericModifier { precision, scale } = NumericModifier::unpack(modifier);
    let problem = match numeric {
        Numeric::NaN => return Ok(numeric),
        Numeric::Finite(decimal) => {
            let rounded = decimal.round(scale, Rounding::Nearest);
            let digits = precision - scale;
            if rounded.units.is_zero() || rounded.exponent() <= digits {
                return Ok(Numeric::Finite(rounded));
            }
            let bound = if digits == 0 { "1".into() } else { format!("10^{digits}") };
            format!("must round to an absolute value less than {bound}")
        }
        _ => "cannot hold an infinite value".into(),
    };
    let detail = format!("A field with precision {precision}, scale {scale} {problem}.");
    Err(out_of_range("numeric field overflow").with_detail(detail))
}
