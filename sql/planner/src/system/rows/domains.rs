//! What `pg_type` and `pg_constraint` say of domains.

use tidewell_functions::types::{TypeInfo, info};

use super::types::{Physical, category_letter};
use crate::row;
use crate::system::deparse::Style;
use crate::system::oids::Part;
use crate::system::{Inspector, Sheet, relation_oid};

impl Inspector<'_> {
    pub(super) fn domains(&self, sheet: &mut Sheet) {
        for object in self.catalog().objects() {
            let Some(domain) = object.as_domain() else { continue };
            let (base, default) = (&domain.base.ty, Part::Default(object.id, 0));
            let (TypeInfo { oid, length, .. }, stored) = (info(base), Physical::of(base));
            let place = domain.default.as_ref().map(|_| format!("part {}", self.oid(&default)));
            row!(
                sheet,
                oid = relation_oid(object.id),
                typname = object.name,
                typnamespace = self.schema_oid(&object.schema),
                typowner = object.rights.owner.0,
                typlen = length,
                typbyval = stored.by_value,
                typtype = 'd',
                typcategory = category_letter(base),
                typisdefined = true,
                typdelim = ',',
                typalign = stored.align,
                typstorage = stored.storage,
                typnotnull = domain.not_null,
                typbasetype = oid,
                typtypmod = domain.base.typmod,
                typcollation = stored.collation,
                typdefault = self.domain_expression(&default, Style::Explicit),
                typdefaultbin = place,
            );
        }
    }

    pub(super) fn domain_constraints(&self, sheet: &mut Sheet) {
        for object in self.catalog().objects() {
            for check in object.as_domain().iter().flat_map(|domain| &domain.checks) {
                let oid = self.oid(&Part::Constraint(object.id, check.name.clone()));
                row!(
                    sheet,
                    oid = oid,
                    conname = check.name,
                    connamespace = self.schema_oid(&object.schema),
                    contypid = relation_oid(object.id),
                    contype = 'c',
                    convalidated = true,
                    conislocal = true,
                    conbin = format!("part {oid}"),
                    confupdtype = ' ',
                    confdeltype = ' ',
                    confmatchtype = ' ',
                );
            }
        }
    }
}
