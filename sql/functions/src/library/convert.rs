//! Casts and type modifiers.

use tidewell_data::numeric::Rounding;
use tidewell_data::{Column, Error, Numeric, Result, Type, Volatility};
use tidewell_plan::Expr;

use super::integer::Width;
use super::numeric::dense;
use super::{Cast, INTEGERS, Library};
use crate::CastContext::{self, Assignment, Explicit, Implicit};
use crate::errors::out_of_range;
use crate::format::float::{DOUBLE_DIGITS, REAL_DIGITS};
use crate::lift::{Definition, Input, Lift, Row};
use crate::routine::{Implementation, Pattern, Signature};
use crate::types::{self, NumericModifier};
use crate::{cast, format};

pub(super) fn register(library: &mut Library) {
    for (at, ty) in INTEGERS.iter().enumerate() {
        let width = Width::of(ty);
        for wider in &INTEGERS[at + 1..] {
            library.free_cast(Implicit, ty.clone(), wider.clone());
            let mut narrow = (move |word: i64| width.fit(Some(word))).lift();
            narrow.signature = Signature::new(std::slice::from_ref(wider), ty.clone());
            library.cast(Assignment, narrow);
        }
        library.cast(Implicit, (|word: i64| word as f64).lift().narrowed(ty));
        let to_numeric = (|word: i64| Numeric::from(i128::from(word))).lift();
        library.cast(Implicit, to_numeric.narrowed(ty).with_kernel(dense::from_integer));
        let to_real = |word: i64| f64::from(word as f32);
        library.cast(Implicit, typed(to_real, &[], Type::Float4).narrowed(ty));
        for float in [Type::Float4, Type::Float8] {
            let round = move |x: f64| width.fit(float_to_word(x));
            library.cast(Assignment, typed(round, &[float], ty.clone()));
        }
        library
            .cast(Implicit, typed(move |word: i64| to_oid(word, ty), &[], Type::Oid).narrowed(ty));
        library.cast(Assignment, (move |n: Numeric| to_integer(n, width)).lift().narrowed(ty));
    }
    library.cast(Implicit, (|n: Numeric| format::float::parse(&n.to_string())).lift());
    library.cast(Assignment, (|x: f64| float_to_numeric(x, DOUBLE_DIGITS)).lift());
    let to_real = |n: Numeric| format::float::parse_real(&n.to_string());
    library.cast(Implicit, typed(to_real, &[], Type::Float4));
    let from_real = |x: f64| float_to_numeric(x, REAL_DIGITS);
    library.cast(Assignment, typed(from_real, &[Type::Float4], Type::Numeric));
    library.free_cast(Implicit, Type::Float4, Type::Float8);
    library.cast(Assignment, typed(super::float::to_real, &[], Type::Float4));
    library.free_cast(Assignment, Type::Oid, Type::Int8);
    library.cast(Assignment, typed(|oid: i64| oid as i32, &[Type::Oid], Type::Int4));
    library.cast(Explicit, (|word: i32| word != 0).lift());
    library.cast(Explicit, (|truth: bool| i32::from(truth)).lift());
    library.fitter("numeric", fit_numeric.lift().with_kernel(dense::fit));

    for ty in types::ALL {
        let signature = Signature::of(vec![Pattern::Any], ty.clone());
        library.implement(types::info(ty).name, signature, Implementation::Inline(named_cast));
    }
}

/// Lifts a function for types that are stored as its Rust types are. `leading` replaces the types
/// of its first parameters.
pub(super) fn typed<T>(function: impl Lift<T>, leading: &[Type], result: Type) -> Definition {
    let mut definition = function.lift();
    for (parameter, ty) in definition.signature.parameters.iter_mut().zip(leading) {
        *parameter = Pattern::Exact(ty.clone());
    }
    definition.signature.result = Pattern::Exact(result);
    definition
}

impl Library {
    /// Adds a cast that leaves the stored value as it is.
    pub(super) fn free_cast(&mut self, context: CastContext, from: Type, to: Type) {
        self.casts.insert((from, to), Cast { context, function: None });
    }

    /// Adds the function that fits values of its result type to a modifier.
    pub(super) fn fitter(&mut self, name: &'static str, definition: Definition) {
        if let Some(ty) = definition.signature.result.exact().cloned() {
            let id = definition.signature.id(name);
            self.modifiers.insert(ty, definition.build(name, id));
        }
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
            if *row.result == Type::Name {
                let mut text = Vec::new();
                format::write_text(row.take(), ty, row.env, &mut text);
                return format::read_text(&text, row.result, row.env, column);
            }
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

pub(super) fn to_oid(word: i64, from: &Type) -> Result<i64> {
    let oid = i64::from(word as u32);
    if *from == Type::Int8 && oid != word { Err(out_of_range("OID out of range")) } else { Ok(oid) }
}

fn float_to_word(float: f64) -> Option<i64> {
    i64::try_from(float.round_ties_even() as i128).ok().filter(|_| !float.is_nan())
}

pub(super) fn to_integer(numeric: Numeric, width: Width) -> Result<i64> {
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

/// Keeps the digits that every float of its type can hold.
fn float_to_numeric(float: f64, digits: usize) -> Result<Numeric> {
    let text = format!("{float:.*e}", digits - 1);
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
