//! Chooses among the overloads of a function or an operator, as PostgreSQL does.

use tidewell_data::{Error, Result, SqlState, Type};
use tidewell_plan::Expr;

use crate::library::{Overload, compare, library};
use crate::routine::{Implementation, Pattern, Routine, Scalar, list};
use crate::types::{Category, info};
use crate::{CastContext, can_cast, cast, polymorphic};

pub struct Resolved {
    /// The type that each argument is to be cast to, implicitly. Never `Unknown`.
    pub arguments: Vec<Type>,
    pub result: Type,
    /// The columns of a set-returning function that names them. With several, `result` is the
    /// record of them, which the caller builds if it needs one.
    pub columns: Vec<(String, Type)>,
    pub routine: &'static Routine,
}

impl Resolved {
    /// Builds the call of a scalar routine, casting any argument that still needs it.
    pub fn call(&self, arguments: Vec<Expr>) -> Result<Expr> {
        let Routine::Scalar(Scalar(implementation)) = self.routine else {
            return Err(Error::internal("an aggregate or a set was called as a scalar"));
        };
        let arguments = (arguments.into_iter().zip(&self.arguments))
            .map(|(argument, ty)| cast(argument, ty, CastContext::Implicit))
            .collect::<Result<Vec<_>>>()?;
        match implementation {
            Implementation::Function(function) => {
                Ok(Expr::call(function, arguments, self.result.clone()))
            }
            Implementation::Compare(comparison) => <[Expr; 2]>::try_from(arguments)
                .map_err(|_| Error::internal("a comparison needs two operands"))
                .and_then(|[left, right]| compare::build(*comparison, left, right)),
            Implementation::Inline(build) => build(arguments, &self.result),
        }
    }
}

pub fn resolve_function(name: &str, arguments: &[Type]) -> Result<Resolved> {
    let candidates = candidates(name, arguments);
    let call = || format!("function {name}({})", list(arguments));
    match candidates[..] {
        [only] => instantiate(name, only, arguments),
        [] if is_lacking(name) => Err(Error::unsupported(call())),
        [] => Err(undefined("function", format!("{} does not exist", call()))),
        _ => Err(ambiguous("function", format!("{} is not unique", call()))),
    }
}

/// Takes one operand for a prefix operator, and two for an infix one.
pub fn resolve_operator(name: &str, operands: &[Type]) -> Result<Resolved> {
    if let [Type::Unknown, known] | [known, Type::Unknown] = operands
        && let Some(overload) = exact(name, &[known.clone(), known.clone()])
    {
        return instantiate(name, overload, operands);
    }
    let call = || match operands {
        [left, right] => format!("{left} {name} {right}"),
        _ => format!("{name} {}", list(operands)),
    };
    match candidates(name, operands)[..] {
        [only] => instantiate(name, only, operands),
        [] if name == "@@" => Err(Error::unsupported("the operator @@")),
        [] => Err(undefined("operator", format!("operator does not exist: {}", call()))),
        _ => Err(ambiguous("operator", format!("operator is not unique: {}", call()))),
    }
}

/// Every function's name, in order, for suggestions.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    library().names().filter(|name| name.starts_with(char::is_alphabetic))
}

/// The overloads of `name` that take a `VARIADIC` array whole, if it has any, go by this name.
pub fn variadic_name(name: &str) -> Option<String> {
    Some(format!("...{name}")).filter(|name| !library().overloads(name).is_empty())
}

pub fn is_aggregate(name: &str) -> bool {
    library().overloads(name).iter().any(|o| matches!(o.routine, Routine::Aggregate(_)))
}

pub fn is_set_returning(name: &str) -> bool {
    library().overloads(name).iter().any(|o| matches!(o.routine, Routine::Table(_)))
}

/// Whether it is an aggregate that is called with `WITHIN GROUP`.
pub fn is_ordered_set(name: &str) -> bool {
    let overloads = library().overloads(name);
    overloads.iter().any(|o| matches!(&o.routine, Routine::Aggregate(it) if it.is_ordered_set()))
}

/// Whether PostgreSQL has functions of this name, and the library has none.
fn is_lacking(name: &str) -> bool {
    library().overloads(name).is_empty()
        && include_str!("postgres_functions.txt").split_whitespace().any(|known| known == name)
}

type Candidates = Vec<&'static Overload>;

fn exact(name: &str, arguments: &[Type]) -> Option<&'static Overload> {
    library().overloads(name).iter().find(|overload| {
        overload.signature.parameters.iter().map(Pattern::exact).eq(arguments.iter().map(Some))
    })
}

/// The overloads that fit best. Each step narrows them, and none leaves nothing.
fn candidates(name: &str, arguments: &[Type]) -> Candidates {
    if let Some(overload) = exact(name, arguments) {
        return vec![overload];
    }
    let overloads = library().overloads(name).iter();
    let mut candidates: Candidates = overloads.filter(|o| accepts(o, arguments)).collect();
    keep_best(&mut candidates, |o| count(o, arguments, |given, wanted| given == wanted));
    keep_best(&mut candidates, |o| {
        count(o, arguments, |given, wanted| {
            let wanted_info = info(wanted);
            given == wanted
                || (wanted_info.preferred && wanted_info.category == info(given).category)
        })
    });
    narrow_by_unknowns(&mut candidates, arguments);
    let mut known = arguments.iter().filter(|ty| **ty != Type::Unknown);
    if let Some(first) = known.next()
        && known.all(|ty| ty == first)
    {
        let assumed = vec![first.clone(); arguments.len()];
        keep_best(&mut candidates, |o| accepts(o, &assumed).into());
    }
    candidates
}

fn accepts(overload: &Overload, arguments: &[Type]) -> bool {
    overload.signature.takes(arguments.len())
        && arguments.iter().enumerate().all(|(at, given)| {
            wanted(overload, at).is_none_or(|ty| can_cast(given, ty, CastContext::Implicit))
        })
        && polymorphic::agree(&overload.signature, arguments)
}

/// An unknown literal takes the string category if any candidate does, or else the one category
/// that they all take; and in that category, the preferred type.
fn narrow_by_unknowns(candidates: &mut Candidates, arguments: &[Type]) {
    let category = |overload: &Overload, at| wanted(overload, at).map(|ty| info(ty).category);
    let preferred =
        |overload: &Overload, at| wanted(overload, at).is_some_and(|t| info(t).preferred);
    let mut narrowed = candidates.clone();
    for at in (0..arguments.len()).filter(|&at| arguments[at] == Type::Unknown) {
        let mut fitting = candidates.clone();
        keep_best(&mut fitting, |o| (category(o, at) == Some(Category::String)).into());
        if fitting.windows(2).any(|pair| category(pair[0], at) != category(pair[1], at)) {
            return;
        }
        keep_best(&mut fitting, |o| preferred(o, at).into());
        narrowed.retain(|o| fitting.iter().any(|fit| std::ptr::eq(*fit, *o)));
    }
    if !narrowed.is_empty() {
        *candidates = narrowed;
    }
}

fn keep_best(candidates: &mut Candidates, score: impl Fn(&Overload) -> usize) {
    let best = candidates.iter().map(|overload| score(overload)).max();
    candidates.retain(|overload| Some(score(overload)) == best);
}

fn count(overload: &Overload, arguments: &[Type], test: fn(&Type, &Type) -> bool) -> usize {
    let passes = |&at: &usize| wanted(overload, at).is_some_and(|ty| test(&arguments[at], ty));
    (0..arguments.len()).filter(passes).count()
}

fn wanted(overload: &Overload, at: usize) -> Option<&Type> {
    overload.signature.parameter(at).exact()
}

fn instantiate(name: &str, overload: &'static Overload, given: &[Type]) -> Result<Resolved> {
    let Overload { signature, routine } = overload;
    let (arguments, result) = polymorphic::instantiate(name, signature, given)?;
    Ok(Resolved { arguments, result, columns: polymorphic::columns(&signature.result), routine })
}

const ADD_CASTS: &str = "You might need to add explicit type casts.";

fn undefined(kind: &str, message: String) -> Error {
    Error::new(SqlState::UNDEFINED_FUNCTION, message)
        .with_hint(format!("No {kind} matches the given name and argument types. {ADD_CASTS}"))
}

fn ambiguous(kind: &str, message: String) -> Error {
    Error::new(SqlState::AMBIGUOUS_FUNCTION, message)
        .with_hint(format!("Could not choose a best candidate {kind}. {ADD_CASTS}"))
}
