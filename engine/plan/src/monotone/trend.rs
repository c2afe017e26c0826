//! How the value of an expression moves when a row is replaced by a greater one.
//!
//! NULL is bottom in every lattice, so a strict function needs no care for it. NaN is above every
//! number, and arithmetic keeps it there only if it does not reverse the order.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use tidewell_data::{Datum, Type};

use crate::fixpoint::sign_if_finite;
use crate::{Comparison, Expr, Lattice, Op, Role};

const RISES: Role = Role::Grows(Lattice::Max);
const FALLS: Role = Role::Grows(Lattice::Min);

#[derive(Clone, Copy)]
pub(super) struct Trend {
    /// None if it moves in no lattice.
    pub(super) role: Option<Role>,
    pub(super) never_null: bool,
    /// A condition can have these without a role: `a AND b` may go from false to NULL.
    pub(super) stays_true: bool,
    stays_false: bool,
}

impl Trend {
    pub(super) fn new(role: Option<Role>, never_null: bool) -> Self {
        let stays = |toward| role == Some(Role::Fixed) || role == Some(toward);
        Self { role, never_null, stays_true: stays(RISES), stays_false: stays(FALLS) }
    }

    /// `columns` has the trend and the type of each column.
    pub(super) fn of(expr: &Expr, columns: &[(Self, Type)]) -> Self {
        if let Some(id) = expr.as_column() {
            let (trend, ty) = &columns[id.0];
            let holds = trend.is_fixed() || orders_alike(ty, &expr.ty);
            return if holds { *trend } else { Self::new(None, trend.never_null) };
        }
        let args: Vec<Self> = expr.args.iter().map(|arg| Self::of(arg, columns)).collect();
        let never_null = never_null(expr, &args);
        if args.iter().all(Self::is_fixed) {
            return Self::new(Some(Role::Fixed), never_null);
        }
        let mut trend = Self::new(role(expr, &args), never_null);
        match &expr.op {
            Op::Not => {
                (trend.stays_true, trend.stays_false) = (args[0].stays_false, args[0].stays_true)
            }
            Op::And | Op::Or => {
                trend.stays_true = args.iter().all(|arg| arg.stays_true);
                trend.stays_false = args.iter().all(|arg| arg.stays_false);
            }
            _ if is_membership(expr) => {
                trend.stays_true = args[0].is_fixed() && args[1].inclusion() == Some(Greater);
            }
            _ => {}
        }
        trend
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.role == Some(Role::Fixed)
    }

    /// How a later value compares with an earlier one that is not NULL, if they differ.
    fn direction(&self) -> Option<Ordering> {
        self.between(Lattice::Min, Lattice::Max)
    }

    /// The same, for sets ordered by inclusion.
    fn inclusion(&self) -> Option<Ordering> {
        self.between(Lattice::SetIntersect, Lattice::SetUnion)
    }

    fn between(&self, falling: Lattice, rising: Lattice) -> Option<Ordering> {
        match self.role? {
            Role::Fixed => Some(Equal),
            Role::Grows(lattice) if lattice == falling => Some(Less),
            Role::Grows(lattice) if lattice == rising => Some(Greater),
            _ => None,
        }
    }
}

/// Some functions are declared fallible only for types that no lattice holds.
pub(super) fn can_fail(expr: &Expr) -> bool {
    expr.any(&|expr| match expr.op {
        Op::Call(function, _) if function.fallible => {
            let compares = matches!(function.name, "@>" | "<@" | "&&" | "least" | "greatest");
            !((compares || is_membership(expr))
                && expr.args.iter().all(|arg| arg.ty.is_comparable()))
        }
        _ => false,
    })
}

/// Whether a free cast between the types keeps order and equality.
pub(super) fn orders_alike(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Array(from), Type::Array(to)) => orders_alike(from, to),
        (Type::Float4, Type::Float8) | (Type::Text | Type::Varchar, Type::Text | Type::Varchar) => {
            true
        }
        _ => from == to || (from.is_integer() && to.is_integer()),
    }
}

/// Whether it is `value = ANY (array)`, with no cast between the two.
fn is_membership(expr: &Expr) -> bool {
    matches!((&expr.op, &expr.args[..]), (Op::Call(function, _), [value, array, operator])
        if function.name == "any"
            && operator.as_literal() == Some(Datum::Bytes(b"="))
            && !matches!(value.ty, Type::Record(_))
            && array.ty.element().is_some_and(|element| orders_alike(element, &value.ty)))
}

fn never_null(expr: &Expr, args: &[Trend]) -> bool {
    match &expr.op {
        Op::Literal(value) => !value.datum().is_null(),
        Op::IsNull | Op::Compare(Comparison::Same) => true,
        Op::Coalesce => args.iter().any(|arg| arg.never_null),
        Op::Column(_) | Op::Parameter(_) => false,
        Op::Call(function, _) if !matches!(function.name, "+" | "-" | "*" | "/") => false,
        _ => args.iter().all(|arg| arg.never_null),
    }
}

/// For an expression with an argument that is not fixed.
fn role(expr: &Expr, args: &[Trend]) -> Option<Role> {
    match &expr.op {
        Op::Key => match args[0].role? {
            Role::Spelling => Some(Role::Fixed),
            Role::Grows(Lattice::SetUnion | Lattice::SetIntersect) => None,
            role => Some(role),
        },
        Op::IsNull => match args[0].role? {
            Role::Grows(Lattice::MinBy(_) | Lattice::MaxBy(_)) => None,
            Role::Grows(_) => Some(FALLS),
            Role::Fixed | Role::Spelling => Some(Role::Fixed),
        },
        Op::Not => moving([args[0].direction().map(Ordering::reverse)]),
        Op::And => extreme(args, FALLS),
        Op::Or => extreme(args, RISES),
        Op::Compare(comparison) => compare(*comparison, &expr.args, args),
        Op::Case => case(&expr.args, args),
        Op::Coalesce if args[0].never_null => args[0].role,
        Op::Coalesce => match (&expr.args[1..], args[0].role?) {
            ([otherwise], RISES) if truth(otherwise) == Some(false) => Some(RISES),
            ([otherwise], FALLS) if truth(otherwise) == Some(true) => Some(FALLS),
            _ => None,
        },
        Op::Call(function, result) if orders_alike(result, &expr.ty) => {
            call(function.name, result, &expr.args, args)
        }
        _ => None,
    }
}

/// The role of a value that each of these moves in the given direction.
fn moving(directions: impl IntoIterator<Item = Option<Ordering>>) -> Option<Role> {
    directions.into_iter().try_fold(Role::Fixed, |role, direction| {
        role.either(match direction? {
            Less => FALLS,
            Equal => Role::Fixed,
            Greater => RISES,
        })
    })
}

/// For what picks the value furthest in the `natural` direction. If the arguments move the other way,
/// one that stops being NULL can take the result back.
fn extreme(args: &[Trend], natural: Role) -> Option<Role> {
    let role = moving(args.iter().map(Trend::direction))?;
    (role == natural || args.iter().all(|arg| arg.never_null)).then_some(role)
}

fn truth(expr: &Expr) -> Option<bool> {
    expr.as_literal()
        .filter(|datum| expr.ty == Type::Bool && !datum.is_null())
        .map(|it| it.word() != 0)
}

fn compare(comparison: Comparison, exprs: &[Expr], args: &[Trend]) -> Option<Role> {
    let [left, right] = [0, 1].map(|at| args[at].direction());
    match comparison {
        Comparison::Gt | Comparison::Ge => moving([left, right.map(Ordering::reverse)]),
        Comparison::Lt | Comparison::Le => moving([left.map(Ordering::reverse), right]),
        Comparison::Eq | Comparison::Ne | Comparison::Same => {
            let at = usize::from(args[0].is_fixed());
            let equal = equality(&exprs[at], args[at], &exprs[1 - at])?;
            match comparison {
                Comparison::Ne => moving([Some(equal.reverse())]),
                // NULL gives false here, so the answer must start from false.
                Comparison::Same if equal == Less && !args[at].never_null => None,
                _ => moving([Some(equal)]),
            }
        }
    }
}

/// The direction of `value = bound`, where the bound is an end of the value's range.
fn equality(value: &Expr, trend: Trend, bound: &Expr) -> Option<Ordering> {
    if let Some(truth) = truth(bound) {
        return trend.direction().map(|way| if truth { way } else { way.reverse() });
    }
    let bits = trend.between(Lattice::BitAnd, Lattice::BitOr).filter(|_| bound.ty.is_integer())?;
    let bound = bound.as_literal().filter(|datum| !datum.is_null())?;
    let is_mask = matches!(value.op, Op::Call(function, _) if function.name == "&")
        && value.args.iter().any(|arg| arg.as_literal() == Some(bound));
    if bound.word() == 0 { Some(bits.reverse()) } else { is_mask.then_some(bits) }
}

fn case(exprs: &[Expr], args: &[Trend]) -> Option<Role> {
    let is_result = |at: &usize| at % 2 == 1 || at + 1 == args.len();
    let (results, conditions): (Vec<usize>, Vec<usize>) = (0..args.len()).partition(is_result);
    let either = || results.iter().try_fold(Role::Fixed, |role, &at| role.either(args[at].role?));
    if conditions.iter().all(|&at| args[at].is_fixed()) {
        return either().filter(|role| role.with_rank(|_| None).is_some());
    }
    if !conditions.iter().all(|&at| args[at].stays_true) {
        return None;
    }
    // The chosen arm only moves toward the first.
    let mut values: Vec<_> = results.iter().map(|&at| exprs[at].as_literal()).collect();
    values.pop_if(|last| *last == Some(Datum::Null));
    if let [_] = values[..]
        && results.len() == 2
    {
        let role = either()?.with_rank(|_| None)?;
        return Some(if matches!(role, Role::Grows(_)) { role } else { RISES });
    }
    let is_plain = |datum: &Datum<'_>| !datum.is_null() && exprs[1].ty.is_own_key();
    let values: Vec<_> = values.into_iter().map(|it| it.filter(is_plain)).collect::<Option<_>>()?;
    moving(values.windows(2).map(|pair| Some(pair[0].cmp(&pair[1]))))
        .filter(|it| *it != Role::Fixed)
}

fn call(name: &str, result: &Type, exprs: &[Expr], args: &[Trend]) -> Option<Role> {
    let reversed = |direction: Option<Ordering>| direction.map(Ordering::reverse);
    let on_arrays = exprs.iter().all(|expr| expr.ty.element().is_some());
    let is_whole = |ty: &Type| ty.is_integer() || *ty == Type::Date;
    let on_whole = exprs.iter().all(|expr| is_whole(&expr.ty)) && is_whole(result);
    let on_instants = exprs.iter().all(|it| matches!(it.ty, Type::Timestamp | Type::TimestampTz));
    match (name, args) {
        ("greatest", _) if result.is_own_key() => extreme(args, RISES),
        ("least", _) if result.is_own_key() => extreme(args, FALLS),
        ("cardinality", [set]) => moving([set.inclusion()]),
        // The length of an empty array is NULL.
        ("array_length", [set, dimension]) if dimension.is_fixed() => {
            moving([set.inclusion()]).filter(|role| *role == RISES)
        }
        ("@>", [a, b]) | ("<@", [b, a]) if on_arrays => {
            moving([a.inclusion(), reversed(b.inclusion())])
        }
        ("&&", [a, b]) if on_arrays => moving([a.inclusion(), b.inclusion()]),
        ("&" | "|", [a, b]) if on_whole => (a.role?.either(b.role?))
            .filter(|role| matches!(role, Role::Grows(Lattice::BitOr | Lattice::BitAnd))),
        ("::", [value]) if cast_keeps_order(&exprs[0].ty, result) => moving([value.direction()]),
        ("+", _) if on_whole => moving(args.iter().map(Trend::direction)),
        ("-", [a]) if on_whole => moving([reversed(a.direction())]),
        ("-", [a, b]) if on_whole || on_instants => {
            moving([a.direction(), reversed(b.direction())])
        }
        ("+" | "-" | "*" | "/", [a, b]) => {
            let at = usize::from(a.is_fixed());
            let (direction, sign) = ([a, b][at].direction(), sign(&exprs[1 - at])?);
            let on_fractions = is_fraction(result);
            match (name, at, sign) {
                ("*", _, Greater) | ("/", 0, Greater) if on_whole => moving([direction]),
                ("*", _, Less) | ("/", 0, Less) if on_whole => moving([reversed(direction)]),
                ("+", ..) | ("-", 0, _) | ("*", _, Greater) if on_fractions => moving([direction]),
                _ => None,
            }
        }
        _ => None,
    }
}

fn cast_keeps_order(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Bool, Type::Int4)
        | (Type::Date, Type::Timestamp)
        | (Type::Timestamp, Type::Date) => true,
        (_, Type::Numeric | Type::Float4 | Type::Float8) => from.is_integer(),
        (Type::Numeric | Type::Float4 | Type::Float8, _) => to.is_integer(),
        _ => from.is_integer() && to.is_integer(),
    }
}

/// The sign of a literal number that is finite and not zero.
fn sign(expr: &Expr) -> Option<Ordering> {
    let is_number = expr.ty.is_integer() || is_fraction(&expr.ty);
    let sign = sign_if_finite(expr.as_literal().filter(|_| is_number)?, &expr.ty)?;
    (sign != 0).then(|| sign.cmp(&0))
}

fn is_fraction(ty: &Type) -> bool {
    matches!(ty, Type::Numeric | Type::Float4 | Type::Float8)
}
