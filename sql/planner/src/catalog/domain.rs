//! Domains. A value of one has the base type. It is tested when it is stored in a column of the
//! domain, or cast to it.

use std::sync::Arc;

use tidewell_data::Error;
use tidewell_plan::{ArrangementId, ColumnId, Expr};
use tidewell_syntax::quote_identifier;

use super::{Check, Field, Object, ObjectKind, TableColumn};
use crate::stored::form;

/// It never changes, so each column of it keeps a copy.
#[derive(Debug)]
pub struct Domain {
    pub(crate) id: ArrangementId,
    pub(crate) name: String,
    /// The base type, as the one column that the checks read.
    pub(crate) base: Field,
    pub(crate) not_null: bool,
    pub(crate) default: Option<Expr>,
    /// In order of name.
    pub(crate) checks: Vec<Check>,
    pub(crate) source: Arc<form::Domain>,
}

impl Domain {
    /// The conditions that must not be false of a value, in order, each with its error.
    pub fn rules(&self, value: Expr) -> impl Iterator<Item = (Expr, Error)> {
        let name = quote_identifier(&self.name).into_owned();
        let present = self.not_null.then(|| {
            let error = error!(NOT_NULL_VIOLATION, "domain {name} does not allow null values");
            (value.clone().test_null().negate(), error)
        });
        present.into_iter().chain(self.checks.iter().map(move |check| {
            let mut condition = check.condition.clone();
            condition.substitute(ColumnId(0), &value);
            let error = error!(
                CHECK_VIOLATION,
                "value for domain {name} violates check constraint \"{}\"", check.name
            );
            (condition, error)
        }))
    }
}

impl TableColumn {
    /// Its own default, or else its domain's.
    pub fn effective_default(&self) -> Option<&Expr> {
        let domain = self.domain.as_ref().filter(|_| self.generated.is_none());
        self.default.as_ref().or_else(|| domain?.default.as_ref())
    }

    pub(crate) fn domain_id(&self) -> Option<ArrangementId> {
        self.domain.as_ref().map(|domain| domain.id)
    }
}

impl Object {
    pub(crate) fn as_domain(&self) -> Option<&Arc<Domain>> {
        if let ObjectKind::Domain(domain) = &self.kind { Some(domain) } else { None }
    }
}
