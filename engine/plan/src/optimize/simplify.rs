//! Simplifies expressions: folds constants, flattens `AND` and `OR`, and factors out of `OR`.

use tidewell_data::{Datum, Env, Volatility};

use crate::{Comparison, Expr, Op};

pub(super) fn expr(expr: &mut Expr) {
    if !expr.args.is_empty() {
        expr.rewrite(&mut node);
    }
}

/// Simplifies each predicate, and splits it at `AND`. Those that are always true go.
pub(super) fn predicates(predicates: &mut Vec<Expr>) {
    predicates.iter_mut().for_each(expr);
    *predicates = std::mem::take(predicates).into_iter().flat_map(Expr::conjuncts).collect();
    predicates.retain(|predicate| predicate.as_literal() != Some(true.into()));
}

fn node(expr: &mut Expr) {
    let replacement = match expr.op {
        Op::Key if has_null(expr) => Some(Expr::null(expr.ty.clone())),
        Op::Column(_) | Op::Literal(_) | Op::Parameter(_) | Op::Key => None,
        Op::Call(function, _) if function.volatility != Volatility::Immutable => None,
        // What fails is left to fail when it is reached, if ever.
        _ if expr.args.iter().all(|arg| arg.as_literal().is_some()) => expr
            .evaluate_constant(&Env::default())
            .ok()
            .map(|value| Expr::literal(value, expr.ty.clone())),
        Op::Call(function, _) if function.strict && has_null(expr) => {
            Some(Expr::null(expr.ty.clone()))
        }
        Op::Compare(how) if how != Comparison::Same && has_null(expr) => {
            Some(Expr::null(expr.ty.clone()))
        }
        Op::And => connective(expr, false),
        Op::Or => connective(expr, true).or_else(|| factor(&mut expr.args)),
        Op::Not if expr.args[0].op == Op::Not => expr.args[0].args.pop(),
        Op::Not if matches!(expr.args[0].op, Op::And | Op::Or) => expr.args.pop().map(de_morgan),
        _ => None,
    };
    if let Some(replacement) = replacement {
        *expr = replacement.retype(expr.ty.clone());
    }
}

/// The negation of an `AND` or `OR`, with `NOT` moved onto its terms.
fn de_morgan(connective: Expr) -> Expr {
    let mut terms: Vec<Expr> = connective.args.into_iter().map(Expr::negate).collect();
    terms.iter_mut().for_each(node);
    let mut negated = if connective.op == Op::And { Expr::or(terms) } else { Expr::and(terms) };
    node(&mut negated);
    negated
}

fn has_null(expr: &Expr) -> bool {
    expr.args.iter().any(|arg| arg.as_literal() == Some(Datum::Null))
}

fn connective(expr: &mut Expr, decisive: bool) -> Option<Expr> {
    let flatten = |term: Expr| if term.op == expr.op { term.args } else { vec![term] };
    let mut terms: Vec<_> = std::mem::take(&mut expr.args).into_iter().flat_map(flatten).collect();
    terms.retain(|term| term.as_literal() != Some((!decisive).into()));
    if terms.iter().any(|term| term.as_literal() == Some(decisive.into())) {
        return Some(Expr::boolean(decisive));
    }
    if terms.len() < 2 {
        return Some(terms.pop().unwrap_or(Expr::boolean(!decisive)));
    }
    expr.args = terms;
    None
}

/// `(a AND b) OR (a AND c)` is `a AND (b OR c)`, which lets `a` be a join key. What can fail stays
/// behind the terms that guard it.
fn factor(arms: &mut Vec<Expr>) -> Option<Expr> {
    let is_common = |term: &&Expr| {
        let has_it = |arm: &Expr| arm.op == Op::And && arm.args.contains(term);
        !term.is_fallible() && !term.is_volatile() && arms.iter().all(has_it)
    };
    let common: Vec<Expr> = arms[0].args.iter().filter(is_common).cloned().collect();
    if common.is_empty() {
        return None;
    }
    for arm in arms.iter_mut() {
        arm.args.retain(|term| !common.contains(term));
        node(arm);
    }
    let mut rest = Expr::or(std::mem::take(arms));
    node(&mut rest);
    let mut all = Expr::and(common.into_iter().chain([rest]).collect());
    node(&mut all);
    Some(all)
}
