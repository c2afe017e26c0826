//! Assignment to a subscript of `jsonb`. Reading one is `#>`.

use tidewell_data::jsonb::{Jsonb, Shape};
use tidewell_data::{Column, Result, Type};
use tidewell_plan::Expr;

use super::document::{Built, Texts};
use super::{Library, path};
use crate::composite;
use crate::library::library;
use crate::lift::{Definition, Input, Output, Row};
use crate::routine::Signature;

const NAME: &str = "jsonb_assign";

/// What `of` becomes by `of[a][b] = value`. Each subscript is text or an integer, and `value` is
/// `jsonb`.
pub fn jsonb_assign(of: Expr, subscripts: Vec<Expr>, value: Expr) -> Result<Expr> {
    let by_index = Expr::boolean(subscripts.first().is_some_and(|first| first.ty.is_integer()));
    let path = composite::array(subscripts, Some(&Type::Text.array()))?;
    Ok(Expr::call(library().internal(NAME), vec![of, path, value, by_index], Type::Jsonb))
}

pub(super) fn register(library: &mut Library) {
    let parameters = [Type::Jsonb, Type::Text.array(), Type::Jsonb, Type::Bool];
    library
        .define_internal(NAME, Definition::lax(Signature::new(&parameters, Type::Jsonb), assign));
}

/// NULL stands for an empty container of the kind that the first subscript suits.
fn assign(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (of, Texts(steps)) = (Option::<Jsonb<'_>>::read(&mut row), Texts::read(&mut row));
    let value = Option::<Jsonb<'_>>::read(&mut row).unwrap_or(Jsonb::Null);
    let shape = if bool::read(&mut row) { Shape::Array } else { Shape::Object };
    let empty = Built::collect(shape, &mut std::iter::empty())?;
    let steps: Vec<_> = steps.elements.iter().collect();
    path::assign(of.unwrap_or(Jsonb::decode(&empty.0)), &steps, value).push(column)
}
