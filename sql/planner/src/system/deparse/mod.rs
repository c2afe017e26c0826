//! Definitions as SQL, with the names that things have now, qualified where the session needs that.

mod domain;
mod expression;
mod partition;
mod text;

use tidewell_data::Type;
use tidewell_functions::types::{self, FIRST_USER_OID};
use tidewell_syntax::ast::{ReferentialAction, Timing};
use tidewell_syntax::quote_identifier;

use super::Inspector;
use super::oids::Part;
use super::rows::Indexed;
use crate::statement::define::Purpose;
use crate::stored::form::KeyPart;
use crate::{ForeignKey, KeyRole, NO_TYPMOD, Object, Table};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// Every operation is in parentheses.
    Explicit,
    Pretty,
}

impl Inspector<'_> {
    pub(super) fn is_visible(&self, object: &Object) -> bool {
        self.context.path().find(None, &object.name).is_some_and(|found| found.id == object.id)
    }

    pub(super) fn name_of(&self, object: &Object) -> String {
        if self.is_visible(object) {
            quote_identifier(&object.name).into()
        } else {
            self.full_name(object)
        }
    }

    pub(super) fn type_at(&self, oid: u32) -> Option<Type> {
        if oid < FIRST_USER_OID {
            return types::by_oid(oid).ok();
        }
        let ty = self.object(oid)?.as_type()?;
        Some(if types::info(&ty).oid == oid { ty } else { ty.array() })
    }

    /// As `format_type` gives it.
    pub(super) fn type_name(&self, ty: &Type, modifier: Option<i32>) -> String {
        let (oid, written) =
            (types::info(ty).oid, types::modifier_text(ty, modifier.unwrap_or(NO_TYPMOD)));
        match ty {
            Type::Array(element) => format!("{}[]", self.type_name(element, modifier)),
            _ if let Some(object) = self.object(oid).filter(|_| oid >= FIRST_USER_OID) => {
                self.user_type_name(object)
            }
            // `character` alone would mean a length of one.
            Type::Bpchar if modifier == Some(NO_TYPMOD) => "bpchar".to_owned(),
            Type::Time | Type::Timestamp | Type::TimestampTz => {
                ty.to_string().replacen(' ', &format!("{written} "), 1)
            }
            Type::Numeric | Type::Varchar | Type::Bpchar | Type::Interval => {
                format!("{ty}{written}")
            }
            _ => ty.to_string(),
        }
    }

    /// A built-in type comes before any of its name.
    fn user_type_name(&self, object: &Object) -> String {
        if types::by_name(&object.name).is_ok() {
            self.full_name(object)
        } else {
            self.name_of(object)
        }
    }

    /// `pg_get_expr`. The catalog's relations hold no expressions, only where to find each.
    pub(super) fn expression_at(&self, place: &str, style: Style) -> Option<String> {
        let (kind, oid) =
            place.split_once(' ').and_then(|(kind, oid)| Some((kind, oid.parse().ok()?)))?;
        if kind == "bound" {
            return self.partition_bound(oid);
        }
        if kind != "part" {
            let index = self.indexed(self.relation(oid)?)?;
            if kind == "predicate" {
                return self.predicate(&index, style);
            }
            let computed = index.parts.iter().filter(|part| matches!(part, KeyPart::Expression(_)));
            let texts = computed.map(|part| self.key_part(&index, part, style));
            return Some(texts.collect::<Option<Vec<_>>>()?.join(", "));
        }
        match self.part(oid)? {
            part if let Some(text) = self.domain_expression(part, style) => Some(text),
            Part::Default(table, stored) => {
                let column =
                    self.catalog().table(*table)?.columns.iter().find(|it| it.stored == *stored)?;
                let (relation, source) = (self.catalog().get(*table)?, column.source.as_ref()?);
                self.expression(relation, source, Purpose::Value(&column.field), style)
            }
            Part::Constraint(table, name) => {
                let source = self.catalog().table(*table)?.check_sources.get(name)?;
                self.expression(
                    self.catalog().get(*table)?,
                    source,
                    Purpose::Condition("CHECK"),
                    style,
                )
            }
            _ => None,
        }
    }

    pub(super) fn constraint_definition(&self, oid: u32, style: Style) -> Option<String> {
        let Part::Constraint(id, name) = self.part(oid)? else { return None };
        if let Some(table) = self.catalog().table(*id)
            && let Some(key) = table.foreign_keys.iter().find(|key| key.name == *name)
        {
            return self.foreign_key(table, key);
        }
        let Some((_, index)) = self.key_constraints(*id).into_iter().find(|it| it.0.name == *name)
        else {
            return Some(format!("CHECK ({})", self.expression_at(&format!("part {oid}"), style)?));
        };
        let word = if index.role == Some(KeyRole::Primary) { "PRIMARY KEY" } else { "UNIQUE" };
        Some(format!("{word} {}", self.key_lists(&index, style)?))
    }

    /// The whole statement, or just the column of this number.
    pub(super) fn index_definition(
        &self,
        object: &Object,
        column: usize,
        style: Style,
    ) -> Option<String> {
        let index = self.indexed(self.catalog().get(object.id)?)?;
        if let Some(at) = column.checked_sub(1) {
            let included = index.included.iter().copied().map(KeyPart::Column);
            let part = index.parts.iter().cloned().chain(included).nth(at);
            return part
                .map_or(Some(String::new()), |part| self.enclosed_part(&index, &part, style));
        }
        let unique = if index.role.is_some() { "UNIQUE " } else { "" };
        let relation = match style {
            Style::Pretty => self.name_of(index.relation),
            Style::Explicit => self.full_name(index.relation),
        };
        let filter = index.predicate.map_or(Some(String::new()), |_| {
            Some(format!(" WHERE {}", self.predicate(&index, style)?))
        })?;
        let (name, lists) = (quote_identifier(&object.name), self.key_lists(&index, style)?);
        Some(format!(
            "CREATE {unique}INDEX {name} ON {relation} USING {} {lists}{filter}",
            index.method
        ))
    }

    fn full_name(&self, object: &Object) -> String {
        let is_own = object.schema == self.context.temporary_schema;
        let schema = quote_identifier(if is_own { "pg_temp" } else { &object.schema });
        format!("{schema}.{}", quote_identifier(&object.name))
    }

    fn predicate(&self, index: &Indexed<'_>, style: Style) -> Option<String> {
        self.expression(index.relation, index.predicate?, Purpose::Condition("WHERE"), style)
    }

    /// The key, and what is included.
    fn key_lists(&self, index: &Indexed<'_>, style: Style) -> Option<String> {
        let part = |(at, part): (usize, &KeyPart)| {
            let order = match index.order(at) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, true) => " DESC",
                (true, false) => " DESC NULLS LAST",
            };
            Some(self.enclosed_part(index, part, style)? + order)
        };
        let key = index.parts.iter().enumerate().map(part).collect::<Option<Vec<_>>>()?.join(", ");
        Some(match index.included {
            [] => format!("({key})"),
            included => format!("({key}) INCLUDE ({})", column_list(&index.columns, included)),
        })
    }

    fn key_part(&self, index: &Indexed<'_>, part: &KeyPart, style: Style) -> Option<String> {
        match part {
            KeyPart::Column(stored) => {
                Some(quote_identifier(&index.column(*stored)?.field.name).into())
            }
            KeyPart::Expression(source) => {
                self.expression(index.relation, source, Purpose::Key, style)
            }
        }
    }

    /// Only a column or a call may stand in a key without parentheses.
    fn enclosed_part(&self, index: &Indexed<'_>, part: &KeyPart, style: Style) -> Option<String> {
        let text = self.key_part(index, part, style)?;
        let is_call = || {
            let parsed = tidewell_syntax::parse_expression(&text).map(|it| it.kind);
            matches!(parsed, Ok(tidewell_syntax::ast::ExprKind::Call(call)) if text.starts_with(&format!("{}(", call.name)))
        };
        Some(if matches!(part, KeyPart::Column(_)) || is_call() {
            text
        } else {
            format!("({text})")
        })
    }

    fn foreign_key(&self, table: &Table, key: &ForeignKey) -> Option<String> {
        let (parent, name) =
            (self.catalog().table(key.parent)?, self.name_of(self.catalog().get(key.parent)?));
        let (own, referenced) = (
            column_list(&table.columns, &key.columns),
            column_list(&parent.columns, &key.referenced),
        );
        let mut text = format!("FOREIGN KEY ({own}) REFERENCES {name}({referenced})");
        text += if key.match_full { " MATCH FULL" } else { "" };
        for (event, action) in [("UPDATE", key.on_update), ("DELETE", key.on_delete)] {
            let action = match action {
                ReferentialAction::NoAction => continue,
                ReferentialAction::Restrict => "RESTRICT",
                ReferentialAction::Cascade => "CASCADE",
                ReferentialAction::SetNull => "SET NULL",
                ReferentialAction::SetDefault => "SET DEFAULT",
            };
            text += &format!(" ON {event} {action}");
        }
        if !key.cleared.is_empty() && key.cleared != key.columns {
            text += &format!(" ({})", column_list(&table.columns, &key.cleared));
        }
        text += match key.timing {
            Timing::NotDeferrable => "",
            Timing::InitiallyImmediate => " DEFERRABLE",
            Timing::InitiallyDeferred => " DEFERRABLE INITIALLY DEFERRED",
        };
        Some(text + if key.validated { "" } else { " NOT VALID" })
    }
}

fn column_list(columns: &[crate::TableColumn], stored: &[usize]) -> String {
    let name = |&at: &usize| {
        Some(quote_identifier(&columns.iter().find(|it| it.stored == at)?.field.name))
    };
    stored.iter().filter_map(name).collect::<Vec<_>>().join(", ")
}
