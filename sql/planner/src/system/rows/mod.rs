//! The rows of the relations that describe the catalog.

mod access;
mod constraints;
mod depend;
mod domains;
mod partitions;
mod relations;
mod routines;
mod types;

use tidewell_data::{Column, Datum, Error, Result};
use tidewell_plan::ArrangementId;

pub(super) use self::access::acl_name;
pub(super) use self::constraints::{Indexed, attribute_number};
pub(super) use self::depend::Comment;
pub(super) use self::routines::{function_at, function_name, function_oid};
use super::oids::SYSTEM_SCHEMA_OID;
use super::relations::SEQUENCE_PREFIX;
use super::{INTROSPECTION_SCHEMA, Inspector, OWNER_OID, Sheet};
use crate::{Counter, row};

/// The schema `tidewell` belongs to an extension, so that `pg_dump` leaves it out.
const EXTENSION_OID: u32 = 13_002;

const DEFAULT_TABLESPACE: u32 = 1663;

const HEAP_OID: u32 = 2;
const INDEX_METHODS: [(&str, u32); 6] =
    [("btree", 403), ("hash", 405), ("gist", 783), ("gin", 2742), ("brin", 3580), ("spgist", 4000)];

const DEFAULT_COLLATION: u32 = 100;
const C_COLLATION: u32 = 950;

impl Inspector<'_> {
    /// A relation about a feature that Tidewell lacks has no rows.
    pub fn rows(&self, relation: &str) -> Result<Vec<Column>> {
        if let Some(id) = relation.strip_prefix(SEQUENCE_PREFIX).and_then(|id| id.parse().ok()) {
            return self.sequence_row(ArrangementId(id));
        }
        let mut sheet =
            Sheet::of(relation).ok_or_else(|| Error::internal("an unknown system relation"))?;
        let fill: fn(&Self, &mut Sheet) = match relation {
            "pg_am" => Self::access_methods,
            "pg_attrdef" => Self::defaults,
            "pg_attribute" => Self::attributes,
            "pg_auth_members" => Self::members,
            "pg_class" => Self::classes,
            "pg_collation" => Self::collations,
            "pg_constraint" => Self::constraints,
            "pg_database" => Self::databases,
            "pg_depend" => Self::dependencies,
            "pg_description" => Self::descriptions,
            "pg_enum" => Self::labels,
            "pg_extension" => Self::extensions,
            "pg_index" => Self::indexes,
            "pg_inherits" => Self::partitions,
            "pg_language" => Self::languages,
            "pg_namespace" => Self::namespaces,
            "pg_partitioned_table" => Self::partitioned_tables,
            "pg_proc" => Self::functions,
            "pg_rewrite" => Self::rules,
            "pg_roles" => Self::role_rows,
            "pg_sequence" => Self::sequences,
            "pg_tablespace" => Self::tablespaces,
            "pg_type" => Self::types,
            _ => |_, _| {},
        };
        fill(self, &mut sheet);
        Ok(sheet.into_columns())
    }

    fn sequence_row(&self, id: ArrangementId) -> Result<Vec<Column>> {
        let counter = self.context.path().by_id(id)?.as_sequence()?.counter();
        let (Counter::Before(value) | Counter::After(value)) = counter;
        let row = [value, 0, matches!(counter, Counter::After(_)).into()];
        Ok(row.map(|word| Column::repeat(Datum::Word(word), 1)).into())
    }

    fn access_methods(&self, sheet: &mut Sheet) {
        row!(sheet, oid = HEAP_OID, amname = "heap", amtype = 't');
        for (name, oid) in INDEX_METHODS {
            row!(sheet, oid = oid, amname = name, amtype = 'i');
        }
    }

    fn collations(&self, sheet: &mut Sheet) {
        for (name, oid) in [("default", DEFAULT_COLLATION), ("C", C_COLLATION), ("POSIX", 951)] {
            let locale = (oid != DEFAULT_COLLATION).then_some(name);
            row!(
                sheet,
                oid = oid,
                collname = name,
                collnamespace = SYSTEM_SCHEMA_OID,
                collowner = OWNER_OID,
                collprovider = if locale.is_some() { 'c' } else { 'd' },
                collisdeterministic = true,
                collencoding = -1,
                collcollate = locale,
                collctype = locale,
            );
        }
    }

    fn extensions(&self, sheet: &mut Sheet) {
        row!(
            sheet,
            oid = EXTENSION_OID,
            extname = INTROSPECTION_SCHEMA,
            extowner = OWNER_OID,
            extnamespace = SYSTEM_SCHEMA_OID,
            extversion = env!("CARGO_PKG_VERSION"),
        );
    }

    fn tablespaces(&self, sheet: &mut Sheet) {
        row!(sheet, oid = DEFAULT_TABLESPACE, spcname = "pg_default", spcowner = OWNER_OID);
    }
}
