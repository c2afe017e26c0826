//! A domain's name, default and checks.

use super::Style;
use crate::statement::define::Purpose;
use crate::system::oids::Part;
use crate::system::{Inspector, relation_oid};

impl Inspector<'_> {
    pub(in crate::system) fn domain_name(&self, oid: u32) -> Option<String> {
        let object = self.object(oid).filter(|it| relation_oid(it.id) == oid)?;
        object.as_domain().map(|_| self.user_type_name(object))
    }

    /// `None` unless the part is a domain's.
    pub(in crate::system) fn domain_expression(&self, part: &Part, style: Style) -> Option<String> {
        let (Part::Default(id, _) | Part::Constraint(id, _)) = part else { return None };
        let object = self.catalog().get(*id)?;
        let domain = object.as_domain()?;
        let (source, purpose) = match part {
            Part::Constraint(_, name) => {
                let check = domain.source.checks.iter().find(|check| check.name == *name)?;
                (&check.condition, Purpose::Condition("CHECK"))
            }
            _ => (domain.source.default.as_ref()?, Purpose::Value(&domain.base)),
        };
        self.expression(object, source, purpose, style)
    }
}
