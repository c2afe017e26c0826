//! `CREATE TYPE`, and the types that a column may have.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tidewell_data::{EnumType, Result, Type};
use tidewell_syntax::MAX_IDENTIFIER_BYTES;
use tidewell_syntax::ast::{self, Persistence, TypeDefinition};

use super::draft::Draft;
use crate::bind::expr::check_collation;
use crate::catalog::{named_type, type_objects};
use crate::lookup::duplicate_column;
use crate::{Field, ObjectKind};

/// As in PostgreSQL.
pub(super) const MAX_COLUMNS: usize = 1600;

/// How deeply the type of a column may nest, since the code for values recurses.
const MAX_TYPE_DEPTH: usize = 100;

/// How many fields the type of a column may have, at all depths together.
const MAX_TYPE_FIELDS: usize = 100_000;

impl Draft<'_> {
    pub(super) fn create_type(&mut self, create: &ast::CreateType) -> Result<()> {
        let (id, place) = (self.new_id(), self.place(&create.name, Persistence::Permanent)?);
        if self.catalog.find(&place.schema, &place.name).is_some() {
            fail!(DUPLICATE_OBJECT, "type \"{}\" already exists", place.name);
        }
        match &create.definition {
            TypeDefinition::Enum(labels) => {
                check_labels(labels)?;
                let ty = EnumType { named: named_type(id, &place.name), labels: labels.clone() };
                self.create(id, place, [], ObjectKind::Enum(Type::Enum(Arc::new(ty))))
            }
            TypeDefinition::Domain(value) => self.create_domain(id, place, value),
            TypeDefinition::Composite(columns) => {
                let fields = columns.iter().map(|column| {
                    self.field(&column.name.name, &column.type_name, column.collation.as_ref())
                });
                let fields = fields.collect::<Result<Vec<_>>>()?;
                check_fields(&fields)?;
                self.create(id, place, field_objects(&fields), ObjectKind::Composite(fields))
            }
        }
    }

    pub(super) fn field(
        &self,
        name: &str,
        written: &ast::TypeName,
        collation: Option<&ast::Name>,
    ) -> Result<Field> {
        let (ty, typmod) = self.context.resolve_type(written)?;
        collation.into_iter().try_for_each(|collation| check_collation(collation, &ty))?;
        let field = Field { name: name.to_owned(), ty, typmod };
        check_storable(&field).map(|()| field)
    }
}

/// What holds for the columns of any relation.
pub(super) fn check_fields(fields: &[Field]) -> Result<()> {
    if fields.len() > MAX_COLUMNS {
        fail!(TOO_MANY_COLUMNS, "tables can have at most {MAX_COLUMNS} columns");
    }
    let mut names = HashSet::new();
    for Field { name, ty, .. } in fields {
        if !names.insert(name) {
            return Err(duplicate_column(name));
        }
        if !fits(ty, MAX_TYPE_DEPTH, &mut { MAX_TYPE_FIELDS }) {
            let detail = format!(
                "A type may nest {MAX_TYPE_DEPTH} deep, and have {MAX_TYPE_FIELDS} fields in all."
            );
            let error = error!(PROGRAM_LIMIT_EXCEEDED, "type of column \"{name}\" is too complex");
            return Err(error.with_detail(detail));
        }
    }
    Ok(())
}

pub(super) fn check_storable(Field { name, ty, .. }: &Field) -> Result<()> {
    let is_pseudo = match ty.element().unwrap_or(ty) {
        Type::Record(record) => record.named.is_none(),
        other => *other == Type::Unknown,
    };
    if is_pseudo {
        fail!(INVALID_TABLE_DEFINITION, "column \"{name}\" has pseudo-type {ty}");
    }
    Ok(())
}

/// The objects that define the fields' types.
pub(super) fn field_objects(fields: &[Field]) -> BTreeSet<tidewell_plan::ArrangementId> {
    let mut named = BTreeSet::new();
    fields.iter().for_each(|field| type_objects(&field.ty, &mut named));
    named
}

fn fits(ty: &Type, depth: usize, fields: &mut usize) -> bool {
    let Type::Record(record) = ty.element().unwrap_or(ty) else { return true };
    let Some(left) = fields.checked_sub(record.fields.len()).filter(|_| depth > 0) else {
        return false;
    };
    *fields = left;
    record.fields.iter().all(|(_, ty)| fits(ty, depth - 1, fields))
}

fn check_labels(labels: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    for label in labels {
        if label.len() > MAX_IDENTIFIER_BYTES {
            return Err(error!(INVALID_NAME, "invalid enum label \"{label}\"")
                .with_detail(format!("Labels must be {MAX_IDENTIFIER_BYTES} bytes or less.")));
        }
        if !seen.insert(label) {
            fail!(UNIQUE_VIOLATION, "enum label \"{label}\" is used more than once");
        }
    }
    Ok(())
}
