//! `CREATE DOMAIN`, and the columns of domains.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::{Result, Type};
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{self, ConstraintKind};

use super::draft::{Draft, Place};
use super::expression::{Purpose, named_objects, read};
use super::names::choose_name;
use super::types::field_objects;
use crate::bind::expr::check_collation;
use crate::stored::form;
use crate::{Field, Object, ObjectKind, TableColumn, refuse};

impl Draft<'_> {
    /// It is made from its stored form, so it comes back as it is.
    pub(super) fn create_domain(
        &mut self,
        id: ArrangementId,
        place: Place,
        written: &ast::ColumnDefinition,
    ) -> Result<()> {
        refuse([(self.context.domain(&written.type_name)?.is_some(), "a domain over a domain")])?;
        let base =
            self.field(&written.name.name, &written.type_name, written.collation.as_ref())?;
        // The functions that fill a record would know nothing of its checks.
        let is_composite = matches!(base.ty.element().unwrap_or(&base.ty), Type::Record(_));
        refuse([(is_composite, "a domain over a composite type")])?;
        let mut stored = form::Domain::new(id, &place.name, &base);
        let bare = ObjectKind::Domain(self.as_host(|host| Arc::new(stored.clone()).bind(host))?);
        let bare = Object::new(id, place.schema.clone(), place.name.clone(), bare);
        let (mut checks, mut not_null) = (BTreeMap::new(), None);
        for ast::Constraint { name, kind, position, .. } in &written.constraints {
            let malformed = |problem| Err(error!(SYNTAX_ERROR, "{problem}").at(*position));
            match kind {
                ConstraintKind::Null | ConstraintKind::NotNull => {
                    let required = *kind == ConstraintKind::NotNull;
                    if not_null.replace(required) == Some(!required) {
                        return malformed("conflicting NULL/NOT NULL constraints");
                    }
                }
                ConstraintKind::Default(_) if stored.default.is_some() => {
                    return malformed("multiple default expressions");
                }
                ConstraintKind::Default(value) => {
                    stored.default = Some(self.default(&bare, value, &base)?.source);
                }
                ConstraintKind::Check(check) => {
                    let taken = |name: &str| checks.contains_key(name);
                    let chosen = || choose_name([&place.name, ""], "check", taken);
                    let name = name.as_ref().map_or_else(chosen, |it| it.name.clone());
                    if taken(&name) {
                        let domain = &place.name;
                        fail!(
                            DUPLICATE_OBJECT,
                            "constraint \"{name}\" for domain \"{domain}\" already exists"
                        );
                    }
                    let (purpose, text) = (Purpose::Condition("CHECK"), (&check.expr, &check.span));
                    checks.insert(name, self.define(&bare, "check constraints", purpose, text)?);
                }
                _ => return malformed("a domain takes only NULL, NOT NULL, DEFAULT and CHECK"),
            }
        }
        stored.not_null = not_null == Some(true);
        stored.checks = checks
            .into_iter()
            .map(|(name, it)| form::Check { name, condition: it.source })
            .collect();
        // Its stored form would hold the other's, and so on without a bound.
        refuse([(stored.names_domain(), "a cast to a domain in the definition of another")])?;
        let domain = self.as_host(|host| Arc::new(stored).bind(host))?;
        let mut named = field_objects(&[base]);
        let exprs = domain.checks.iter().map(|check| &check.condition).chain(&domain.default);
        named.extend(exprs.flat_map(named_objects));
        self.create(id, place, named, ObjectKind::Domain(domain))
    }

    /// A column of a type or a domain, without a position.
    pub(super) fn typed_column(
        &self,
        name: &str,
        written: &ast::TypeName,
        collation: Option<&ast::Name>,
    ) -> Result<TableColumn> {
        let Some(domain) = self.context.domain(written)? else {
            return Ok(TableColumn::new(self.field(name, written, collation)?, 0));
        };
        collation.into_iter().try_for_each(|it| check_collation(it, &domain.base.ty))?;
        let field = Field { name: name.to_owned(), ..domain.base.clone() };
        Ok(TableColumn { domain: Some(domain), ..TableColumn::new(field, 0) })
    }

    /// Makes sure that a column's values are of its domain.
    pub(super) fn verify_domain(&mut self, table: ArrangementId, column: &TableColumn) {
        for (condition, error) in column.domain.iter().flat_map(|it| it.rules(read(column))) {
            self.verify(table, condition, error);
        }
    }
}
