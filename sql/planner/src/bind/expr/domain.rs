//! The expressions that are of a domain, which their bound forms do not tell.

use std::sync::Arc;

use tidewell_data::{Datum, Error, Result, Type};
use tidewell_functions as functions;
use tidewell_plan::Expr;
use tidewell_syntax::ast::{self, ExprKind};

use super::type_name::is_built_in;
use crate::Domain;
use crate::bind::Binder;
use crate::bind::scope::ScopeTable;
use crate::system::relation_oid;

impl Binder<'_> {
    /// Tests a value of the base type. Each rule has its own copies of it.
    pub(super) fn as_domain(&mut self, value: Expr, domain: &Domain) -> Result<Expr> {
        let uses = domain.checks.iter().flat_map(|check| check.condition.columns()).count();
        if uses > 0 || domain.not_null {
            self.check_repeatable(&value.clone().into(), "a cast to a domain")?;
        }
        (0..=uses).try_for_each(|_| self.charge_for(&value))?;
        Ok(functions::as_domain(value.clone(), relation_oid(domain.id), domain.rules(value)))
    }

    /// The result of a call, if it is `pg_typeof` of a domain's column or of a cast to a domain.
    pub(super) fn type_of_domain(&self, call: &ast::Call) -> Result<Option<Expr>> {
        let domain = match &call.args[..] {
            [only] if call.name.name == "pg_typeof" && is_built_in(&call.name) => {
                self.domain_of(only)
            }
            _ => None,
        };
        // A stored query knows only the base types of the columns.
        if domain.is_some() && self.defining {
            return Err(Error::unsupported("pg_typeof of a domain in a view"));
        }
        Ok(domain.map(|it| Expr::literal(Datum::from(it.name.as_str()).to_value(), Type::RegType)))
    }

    fn domain_of(&self, written: &ast::Expr) -> Option<Arc<Domain>> {
        let id = match &written.kind {
            ExprKind::Cast { to, .. } => return self.context.domain(to).ok()?,
            ExprKind::Column(path) => self.find_column(path).ok()?.id,
            _ => return None,
        };
        let domain = |scope: &ScopeTable| {
            let at = scope.columns.iter().position(|column| column.id == id)?;
            self.context.catalog.table(scope.object?)?.columns.get(at)?.domain.clone()
        };
        self.levels().flat_map(|level| level.tables()).find_map(domain)
    }
}
