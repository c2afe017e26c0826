//! The name of an output column that has no alias.

use tidewell_syntax::ast::{Expr, ExprKind};

pub(crate) const NO_NAME: &str = "?column?";

pub(crate) fn output_name(expr: &Expr) -> &str {
    own_name(expr).unwrap_or(match &expr.kind {
        ExprKind::Cast { to, .. } => &to.name.name,
        ExprKind::Case(_) => "case",
        _ => NO_NAME,
    })
}

/// A name that survives a cast.
fn own_name(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Column(path) => path.last().map(|ident| ident.name.as_str()),
        ExprKind::Call(call) => Some(&call.name.name),
        ExprKind::Cast { operand, .. } | ExprKind::Collate { operand, .. } => own_name(operand),
        ExprKind::Case(case) => own_name(case.otherwise.as_ref()?),
        ExprKind::Coalesce(_) => Some("coalesce"),
        ExprKind::Greatest(_) => Some("greatest"),
        ExprKind::Least(_) => Some("least"),
        ExprKind::NullIf(..) => Some("nullif"),
        _ => None,
    }
}
