//! The name of an output column that has no alias.

use tidewell_syntax::ast::{Expr, ExprKind, Query, QueryBody, Step};

pub(crate) const NO_NAME: &str = "?column?";

pub(crate) fn output_name(expr: &Expr) -> &str {
    own_name(expr).unwrap_or(match &expr.kind {
        ExprKind::Cast { to, .. } => &to.name.name,
        ExprKind::Case(_) => "case",
        ExprKind::Collate { operand, .. } | ExprKind::Indirection { base: operand, .. } => {
            output_name(operand)
        }
        _ => NO_NAME,
    })
}

/// A name that survives a cast.
fn own_name(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Column(path) | ExprKind::Star(path) => {
            path.last().map(|ident| ident.name.as_str())
        }
        ExprKind::Call(call) => Some(&call.name.name),
        ExprKind::Cast { operand, .. } | ExprKind::Collate { operand, .. } => own_name(operand),
        ExprKind::Case(case) => own_name(case.otherwise.as_ref()?),
        ExprKind::Grouping(_) => Some("grouping"),
        ExprKind::Coalesce(_) => Some("coalesce"),
        ExprKind::Greatest(_) => Some("greatest"),
        ExprKind::Least(_) => Some("least"),
        ExprKind::NullIf(..) => Some("nullif"),
        ExprKind::Exists(_) => Some("exists"),
        ExprKind::Array(_) | ExprKind::ArraySubquery(_) => Some("array"),
        ExprKind::Row { .. } => Some("row"),
        ExprKind::Subquery(query) => Some(first_name(query)),
        ExprKind::Indirection { base, steps } => {
            let field = steps.iter().rev().find_map(|step| match step {
                Step::Field(field) => Some(&*field.name),
                _ => None,
            });
            field.or_else(|| own_name(base))
        }
        _ => None,
    }
}

/// The name of a query's first column, as far as its text shows that.
fn first_name(query: &Query) -> &str {
    match &query.body {
        QueryBody::Select(select) => select.items.first().map_or(NO_NAME, |item| {
            item.alias.as_ref().map_or_else(|| output_name(&item.expr), |alias| &alias.name)
        }),
        QueryBody::Values(_) => "column1",
        QueryBody::SetOperation { left, .. } => first_name(left),
    }
}
