//! `pg_depend`, by which `pg_dump` orders its script, and `pg_description`.

use tidewell_plan::ArrangementId;

use super::relations::has_default;
use super::{EXTENSION_OID, attribute_number};
use crate::catalog::Commented;
use crate::statement::define::{named_objects, stored_columns};
use crate::system::oids::Part;
use crate::system::{INTROSPECTION_SCHEMA, Inspector, Sheet, is_system_schema, relation_oid};
use crate::{Object, ObjectKind, Table, row};

/// The catalog that lists something, its OID there, and the number of a column or zero.
type Address = (&'static str, u32, usize);

/// The kinds of dependency.
const NORMAL: char = 'n';
const AUTOMATIC: char = 'a';
const INTERNAL: char = 'i';

pub(in crate::system) struct Comment<'a> {
    pub(in crate::system) address: Address,
    pub(in crate::system) text: &'a str,
}

type Link<'l> = &'l mut dyn FnMut(Address, Address, char);

impl<'a> Inspector<'a> {
    pub(super) fn dependencies(&self, sheet: &mut Sheet) {
        let mut link = |from: Address, to: Address, kind: char| {
            row!(
                sheet,
                classid = self.class(from.0),
                objid = from.1,
                objsubid = from.2,
                refclassid = self.class(to.0),
                refobjid = to.1,
                refobjsubid = to.2,
                deptype = kind,
            );
        };
        let extension = ("pg_extension", EXTENSION_OID, 0);
        link(("pg_namespace", self.schema_oid(INTROSPECTION_SCHEMA), 0), extension, 'e');
        for object in self.catalog().objects() {
            if object.schema == INTROSPECTION_SCHEMA {
                link(self.address(object.id), extension, 'e');
            } else if !is_system_schema(&object.schema) {
                self.links_of(object, &mut link);
            }
        }
    }

    pub(super) fn descriptions(&self, sheet: &mut Sheet) {
        let schemas = self.catalog().schemas().filter_map(|schema| self.schema_comment(schema));
        let objects = self.catalog().objects().flat_map(|object| self.comments(object));
        for Comment { address: (class, oid, column), text } in schemas.chain(objects) {
            row!(
                sheet,
                objoid = oid,
                classoid = self.class(class),
                objsubid = column,
                description = text
            );
        }
    }

    pub(in crate::system) fn schema_comment(&self, schema: &str) -> Option<Comment<'a>> {
        let address = ("pg_namespace", self.schema_oid(schema), 0);
        Some(Comment { address, text: self.catalog().schema_comment(schema)? })
    }

    pub(in crate::system) fn comments(&self, object: &'a Object) -> Vec<Comment<'a>> {
        let oid = relation_oid(object.id);
        let constraint = |table, name: &String| {
            ("pg_constraint", self.oid(&Part::Constraint(table, name.clone())), 0)
        };
        let comment = |(subject, text): (&Commented, &'a String)| {
            let address = match subject {
                Commented::Whole if object.noun() == "type" => ("pg_type", oid, 0),
                Commented::Whole => ("pg_class", oid, 0),
                Commented::Column(stored) => (
                    "pg_class",
                    oid,
                    Some(attribute_number(&stored_columns(object), *stored))
                        .filter(|&it| it > 0)?,
                ),
                Commented::Constraint(name) => constraint(object.id, name),
                Commented::KeyConstraint => constraint(object.owner()?, &object.name),
            };
            (address.1 != 0).then_some(Comment { address, text })
        };
        object.comments.iter().filter_map(comment).collect()
    }

    fn links_of(&self, object: &'a Object, link: Link<'_>) {
        let (own, oid) = (self.address(object.id), relation_oid(object.id));
        let (class, ty) = (("pg_class", oid, 0), ("pg_type", oid, 0));
        if object.noun() != "index" {
            link(own, ("pg_namespace", self.schema_oid(&object.schema), 0), NORMAL);
        }
        if object.as_type().is_some() {
            link(("pg_type", oid + 1, 0), ty, INTERNAL);
        }
        let named = object.dependencies.iter().map(|&id| self.address(id));
        match &object.kind {
            ObjectKind::Table(table) => {
                link(ty, class, INTERNAL);
                table.parent().into_iter().for_each(|to| link(class, self.address(to), AUTOMATIC));
                self.links_of_table(table, link);
            }
            ObjectKind::View(_) | ObjectKind::MaterializedView(_) => {
                let rule = ("pg_rewrite", oid, 0);
                link(ty, class, INTERNAL);
                link(rule, class, INTERNAL);
                named.for_each(|to| link(rule, to, NORMAL));
                for key in self.keys_relied_on(object) {
                    link(rule, ("pg_constraint", self.oid(&key), 0), NORMAL);
                }
            }
            ObjectKind::Sequence(sequence) => {
                let Some((table, stored)) = sequence.owner else { return };
                let columns = self.catalog().table(table).map_or(&[][..], |it| &it.columns);
                let is_identity =
                    columns.iter().any(|it| it.stored == stored && it.identity.is_some());
                let column = ("pg_class", relation_oid(table), attribute_number(columns, stored));
                link(class, column, if is_identity { INTERNAL } else { AUTOMATIC });
            }
            ObjectKind::Index(_) | ObjectKind::PrimaryKey { .. } => {
                let key = object
                    .owner()
                    .map(|table| self.oid(&Part::Constraint(table, object.name.clone())));
                match key.filter(|&key| key != 0) {
                    Some(key) => link(class, ("pg_constraint", key, 0), INTERNAL),
                    None => named.for_each(|to| link(class, to, AUTOMATIC)),
                }
            }
            ObjectKind::Composite(_) => {
                link(class, ty, INTERNAL);
                named.for_each(|to| link(class, to, NORMAL));
            }
            ObjectKind::Domain(_) => named.for_each(|to| link(ty, to, NORMAL)),
            ObjectKind::Enum(_) => {}
        }
    }

    fn links_of_table(&self, table: &Table, link: Link<'_>) {
        let class = |column| ("pg_class", relation_oid(table.id), column);
        let constraint = |name: &String| {
            ("pg_constraint", self.oid(&Part::Constraint(table.id, name.clone())), 0)
        };
        for (number, column) in (1..).zip(&table.columns) {
            let mut types = Vec::from_iter(column.domain_id());
            crate::catalog::type_objects(&column.field.ty, &mut types);
            types
                .into_iter()
                .for_each(|id| link(class(number), ("pg_type", relation_oid(id), 0), NORMAL));
            if has_default(column) {
                let default = ("pg_attrdef", self.oid(&Part::Default(table.id, column.stored)), 0);
                link(
                    default,
                    class(number),
                    if column.generated.is_some() { INTERNAL } else { AUTOMATIC },
                );
                let named = column.default.iter().chain(&column.generated).flat_map(named_objects);
                named.for_each(|id| link(default, self.address(id), NORMAL));
            }
        }
        for (key, _) in self.key_constraints(table.id) {
            link(constraint(&key.name), class(0), AUTOMATIC);
        }
        for check in &table.checks {
            link(constraint(&check.name), class(0), AUTOMATIC);
            for id in named_objects(&check.condition) {
                link(constraint(&check.name), self.address(id), NORMAL);
            }
        }
        for key in &table.foreign_keys {
            link(constraint(&key.name), class(0), AUTOMATIC);
            link(constraint(&key.name), self.address(key.parent), NORMAL);
            link(
                constraint(&key.name),
                ("pg_class", self.referenced_index(key.parent, key.key), 0),
                NORMAL,
            );
        }
    }

    fn address(&self, id: ArrangementId) -> Address {
        let is_type = self.catalog().get(id).is_some_and(|it| it.noun() == "type");
        (if is_type { "pg_type" } else { "pg_class" }, relation_oid(id), 0)
    }
}
