//! Whether an expression gets no worse as some columns get better, under `min` or `max`.
//!
//! NULL is the worst value. Some expressions are monotone only for some data, such as a product for
//! factors that are not negative. What they need is collected, for the kernel to check as it runs.

use tidewell_data::Type;

use crate::fixpoint::sign_if_finite;
use crate::{ColumnId, Comparison, Expr, Op};

pub(super) struct Improving<'a> {
    pub(super) columns: &'a [ColumnId],
    /// Whether better is greater.
    pub(super) greatest: bool,
}

#[derive(Default, PartialEq)]
pub(super) struct Needs {
    /// The improving columns are not NULL.
    pub(super) no_nulls: bool,
    pub(super) finite: Vec<ColumnId>,
    pub(super) not_negative: Vec<ColumnId>,
}

impl Improving<'_> {
    pub(super) fn is_read_by(&self, expr: &Expr) -> bool {
        !expr.reads_only(|id| !self.columns.contains(&id))
    }

    /// [`Self::follows`], whatever the data.
    pub(super) fn always_follows(&self, expr: &Expr) -> bool {
        let mut needs = Needs::default();
        self.follows(expr, &mut needs) && needs == Needs::default()
    }

    /// [`Self::stays_true`], whatever the data.
    pub(super) fn always_stays_true(&self, predicate: &Expr) -> bool {
        let mut needs = Needs::default();
        self.stays_true(predicate, &mut needs) && needs == Needs::default()
    }

    /// Whether a predicate that holds goes on holding as the columns improve.
    pub(super) fn stays_true(&self, predicate: &Expr, needs: &mut Needs) -> bool {
        match (&predicate.op, &predicate.args[..]) {
            _ if !self.is_read_by(predicate) => true,
            (Op::And | Op::Or, terms) => terms.iter().all(|term| self.stays_true(term, needs)),
            (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => self.follows(&args[0], needs),
            (&Op::Compare(comparison), [left, right]) => {
                let (comparison, value, bound) = if self.is_read_by(left) {
                    (comparison, left, right)
                } else {
                    (comparison.flip(), right, left)
                };
                let toward_best = if self.greatest { comparison.flip() } else { comparison };
                matches!(toward_best, Comparison::Lt | Comparison::Le)
                    && !self.is_read_by(bound)
                    && self.follows(value, needs)
            }
            _ => false,
        }
    }

    /// Whether it never gets worse as the columns improve.
    pub(super) fn follows(&self, expr: &Expr, needs: &mut Needs) -> bool {
        match (&expr.op, &expr.args[..]) {
            _ if !self.is_read_by(expr) => true,
            (Op::Column(_), _) => true,
            (Op::Key, [value]) => self.follows(value, needs),
            (Op::Case, [test, a, b]) if chooses_between(test, a, b) => {
                needs.no_nulls = true;
                self.follows(a, needs) && self.follows(b, needs)
            }
            (Op::Call(function, ty), args) if matches!(function.name, "least" | "greatest") => {
                // Choosing the better of two is the merge itself, to which NULL adds nothing.
                let is_merge = self.greatest == (function.name == "greatest") && ty.is_own_key();
                needs.no_nulls |= !is_merge;
                args.iter().all(|arg| self.follows(arg, needs))
            }
            (Op::Call(function, result), [value, rest @ ..]) if function.name == "::" => {
                is_number(result)
                    && is_number(&value.ty)
                    && rest.iter().all(Expr::is_constant)
                    && self.follows(value, needs)
            }
            (Op::Call(function, result), [left, right]) => {
                let adds_up = is_number(result) || matches!(result, Type::Date | Type::Interval);
                let (value, other) =
                    if self.is_read_by(left) { (left, right) } else { (right, left) };
                let fits = match function.name {
                    "+" if result.is_integer() => self.follows(other, needs),
                    _ if self.is_read_by(other) => false,
                    "+" => adds_up && is_finite(other, needs),
                    "-" => adds_up && self.is_read_by(left) && is_finite(other, needs),
                    "*" => is_number(result) && is_factor(other, needs),
                    _ => false,
                };
                fits && self.follows(value, needs)
            }
            _ => false,
        }
    }
}

fn is_number(ty: &Type) -> bool {
    ty.is_integer() || has_infinities(ty)
}

fn has_infinities(ty: &Type) -> bool {
    matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric)
}

/// Infinities of opposite signs add up to NaN, which is above both. Arithmetic on finite numbers
/// gives a finite one or an error.
fn is_finite(expr: &Expr, needs: &mut Needs) -> bool {
    match &expr.op {
        _ if !has_infinities(&expr.ty) => true,
        Op::Column(id) => {
            needs.finite.push(*id);
            true
        }
        Op::Literal(value) => sign_if_finite(value.datum(), &expr.ty).is_some(),
        Op::Call(function, _) if matches!(function.name, "+" | "-" | "*" | "/" | "::") => {
            expr.args.iter().all(|arg| is_number(&arg.ty) && is_finite(arg, needs))
        }
        _ => false,
    }
}

fn is_factor(expr: &Expr, needs: &mut Needs) -> bool {
    match &expr.op {
        Op::Column(id) => {
            needs.not_negative.push(*id);
            is_finite(expr, needs)
        }
        Op::Literal(value) => sign_if_finite(value.datum(), &expr.ty).is_some_and(|sign| sign >= 0),
        _ => false,
    }
}

/// Whether `CASE WHEN test THEN a ELSE b END` is the lesser or the greater of the two.
fn chooses_between(test: &Expr, a: &Expr, b: &Expr) -> bool {
    use Comparison::{Ge, Gt, Le, Lt};
    let (Op::Compare(Lt | Le | Gt | Ge), [left, right]) = (&test.op, &test.args[..]) else {
        return false;
    };
    let [a, b] = [a, b].map(|result| result.clone().key());
    (left.same_as(&a) && right.same_as(&b)) || (left.same_as(&b) && right.same_as(&a))
}
