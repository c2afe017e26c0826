//! What a name can resolve to, and how a call of each kind becomes part of a plan.

use std::fmt;

use tidewell_data::{Result, ScalarFunction, TableFunction, Type};
use tidewell_plan::{Comparison, Expr};

use crate::aggregate::AggregateFunction;

pub enum Routine {
    /// Built by [`crate::Resolved::call`].
    Scalar(Scalar),
    /// Returns [`crate::Resolved::columns`], or without those one column of the result type.
    Table(TableFunction),
    Aggregate(AggregateFunction),
}

pub struct Scalar(pub(crate) Implementation);

pub(crate) enum Implementation {
    Function(ScalarFunction),
    Compare(Comparison),
    /// Rewrites the call, given its arguments and its result type.
    Inline(fn(Vec<Expr>, &Type) -> Result<Expr>),
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub(crate) parameters: Vec<Pattern>,
    /// Whether the last parameter may repeat.
    pub(crate) variadic: bool,
    pub(crate) result: Pattern,
}

/// The types that a parameter accepts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Pattern {
    Exact(Type),
    /// Any type, as it is.
    Any,
    /// The common type of all the arguments with this pattern.
    Common,
    /// An array whose elements take part in [`Self::Common`].
    CommonArray,
    /// One type for all of `Element`, `NonArray`, `Enum` and the elements of `Array`, with no cast.
    Element,
    NonArray,
    Enum,
    Array,
    /// Any record, as it is.
    Record,
    /// The common type of an argument in the first half of a call and its like in the second.
    Paired,
    /// Only as a result.
    Computed(Rule),
    /// Only as the result of a set-returning function: its named columns.
    Columns(Vec<(&'static str, Type)>),
}

/// Gives the result's type from those of the arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule(pub(crate) fn(&[Type]) -> Result<Type>);

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl From<Type> for Pattern {
    fn from(ty: Type) -> Self {
        Self::Exact(ty)
    }
}

impl Signature {
    pub(crate) fn new(parameters: &[Type], result: Type) -> Self {
        Self::of(parameters.iter().cloned().map(Pattern::Exact).collect(), result)
    }

    pub(crate) fn of(parameters: Vec<Pattern>, result: impl Into<Pattern>) -> Self {
        Self { parameters, variadic: false, result: result.into() }
    }

    /// Lets the last parameter repeat.
    pub(crate) fn repeating(self) -> Self {
        Self { variadic: true, ..self }
    }

    pub(crate) fn takes(&self, count: usize) -> bool {
        count == self.parameters.len() || (self.variadic && count > self.parameters.len())
    }

    pub(crate) fn parameter(&self, at: usize) -> &Pattern {
        &self.parameters[at.min(self.parameters.len() - 1)]
    }

    /// Such as `+(integer, integer)`.
    pub(crate) fn id(&self, name: &str) -> String {
        format!("{name}({})", list(&self.parameters))
    }
}

impl Pattern {
    pub(crate) fn exact(&self) -> Option<&Type> {
        if let Self::Exact(ty) = self { Some(ty) } else { None }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(ty) => ty.fmt(f),
            Self::Any | Self::Paired | Self::Computed(_) => f.write_str("any"),
            Self::CommonArray => f.write_str("anycompatiblearray"),
            Self::Element => f.write_str("anyelement"),
            Self::NonArray => f.write_str("anynonarray"),
            Self::Enum => f.write_str("anyenum"),
            Self::Array => f.write_str("anyarray"),
            Self::Record | Self::Columns(_) => f.write_str("record"),
            Self::Common => f.write_str("anycompatible"),
        }
    }
}

pub(crate) fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
