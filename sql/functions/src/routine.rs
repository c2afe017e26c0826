//! What a name can resolve to, and how a call of each kind becomes part of a plan.

use std::fmt;

use tidewell_data::{Result, ScalarFunction, TableFunction, Type};
use tidewell_plan::{Aggregate, AggregateKind, Comparison, Expr};

pub enum Routine {
    /// Built by [`crate::Resolved::call`].
    Scalar(Scalar),
    /// Returns one column, of the resolved result type.
    Table(TableFunction),
    Aggregate(AggregateFunction),
}

pub struct Scalar(pub(crate) Implementation);

/// One or more of the engine's aggregates, and an expression over their results.
pub struct AggregateFunction(pub(crate) fn(&mut Parts<'_>) -> Result<Expr>);

pub struct AggregateCall {
    /// Already of the resolved types.
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
}

impl AggregateFunction {
    /// Returns the expression that finishes the aggregate. `add` is given each of the engine's
    /// aggregates that this needs, with its result type, and returns the column that will hold it.
    pub fn expand(
        &self,
        call: AggregateCall,
        add: &mut dyn FnMut(Aggregate, Type) -> Expr,
    ) -> Result<Expr> {
        let AggregateCall { arguments, distinct, filter } = call;
        let mut argument = arguments.into_iter().next().unwrap_or_else(|| Expr::boolean(true));
        if let Some(filter) = filter {
            let otherwise = Expr::null(argument.ty.clone());
            argument = Expr::case(vec![(filter, argument)], otherwise);
        }
        (self.0)(&mut Parts { argument, distinct, add })
    }
}

pub(crate) enum Implementation {
    Function(ScalarFunction),
    Compare(Comparison),
    /// Rewrites the call, given its arguments and its result type.
    Inline(fn(Vec<Expr>, &Type) -> Result<Expr>),
}

/// Collects the engine's aggregates for one call.
pub(crate) struct Parts<'a> {
    argument: Expr,
    distinct: bool,
    add: &'a mut dyn FnMut(Aggregate, Type) -> Expr,
}

impl Parts<'_> {
    pub(crate) fn part(&mut self, kind: AggregateKind) -> Expr {
        let ty = match kind {
            AggregateKind::Count | AggregateKind::SumInt => Type::Int8,
            AggregateKind::SumWideInt => Type::Numeric,
            _ => self.argument.ty.clone(),
        };
        (self.add)(
            Aggregate {
                kind,
                argument: self.argument.clone(),
                distinct: self.distinct,
                order: Vec::new(),
            },
            ty,
        )
    }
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
}

impl Signature {
    pub(crate) fn new(parameters: &[Type], result: Type) -> Self {
        Self::of(parameters.iter().cloned().map(Pattern::Exact).collect(), result)
    }

    pub(crate) fn of(parameters: Vec<Pattern>, result: Type) -> Self {
        Self { parameters, variadic: false, result: Pattern::Exact(result) }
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
            Self::Any => f.write_str("any"),
            Self::Common => f.write_str("anycompatible"),
        }
    }
}

pub(crate) fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
