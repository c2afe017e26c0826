//! A domain from its stored form.

use std::sync::Arc;

use tidewell_data::Result;
use tidewell_plan::ArrangementId;

use super::form::{self, Formula, OutlineKind};
use super::restore::expression;
use super::source::Host;
use super::types::{TypeReader, TypeWriter};
use crate::statement::define::Purpose;
use crate::{Check, Domain, Field};

impl form::Domain {
    /// It has no rule yet.
    pub(crate) fn new(id: ArrangementId, name: &str, base: &Field) -> Self {
        let (mut types, (not_null, default, checks)) = (TypeWriter::default(), Default::default());
        let (name, base) = (name.to_owned(), types.field(base));
        Self { id: id.0, name, base, not_null, default, checks, types: types.listed }
    }

    pub(crate) fn bind(self: Arc<Self>, host: Host<'_>) -> Result<Arc<Domain>> {
        let (base, host) =
            (TypeReader::new(&self.types)?.field(&self.base)?, Host { uses: None, ..host });
        let check = |form::Check { name, condition }: &form::Check| {
            let row = std::slice::from_ref(&base.ty);
            let condition = expression(condition, Purpose::Condition("CHECK"), row, host)?;
            Ok(Check { name: name.clone(), condition })
        };
        let default = self.default.as_ref().map(|it| expression(it, Purpose::Key, &[], host));
        Ok(Arc::new(Domain {
            id: ArrangementId(self.id),
            name: self.name.clone(),
            not_null: self.not_null,
            default: default.transpose()?,
            checks: self.checks.iter().map(check).collect::<Result<_>>()?,
            base,
            source: self,
        }))
    }

    pub(crate) fn names_domain(&self) -> bool {
        let mut all = self.checks.iter().map(|check| &check.condition).chain(&self.default);
        all.any(|expression| match &expression.formula {
            Formula::Sql { source, .. } => {
                source.named.iter().any(|it| matches!(it.kind, OutlineKind::Domain(_)))
            }
            Formula::NextValue(_) => false,
        })
    }
}
