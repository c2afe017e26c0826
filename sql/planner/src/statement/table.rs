//! `CREATE TABLE`.

use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ColumnId, Expr, Layout};
use tidewell_syntax::ast::{self, ConstraintKind, Persistence, TableElement};
use tidewell_syntax::quote_identifier;

use super::create::{check_column_count, choose_name};
use super::options;
use crate::bind::Binder;
use crate::bind::expr::{check_collation, resolve_type};
use crate::catalog::already_exists;
use crate::lookup::{check_distinct_columns, repeated};
use crate::{
    Action, Command, Ddl, Edit, Field, KeyPart, Object, ObjectKind, Table, TableColumn, UniqueKey,
    refuse,
};

/// The elements of the statement, gathered.
#[derive(Default)]
struct Elements<'a> {
    columns: Vec<TableColumn>,
    names: Vec<&'a ast::Ident>,
    primary_key: Option<(&'a ast::Constraint, &'a ast::Key)>,
}

impl Binder<'_> {
    pub(super) fn create_table(&mut self, create: &ast::CreateTable, sql: &str) -> Result<Ddl> {
        let (new, catalog) = (&create.table, self.context.catalog);
        refuse([(new.persistence == Persistence::Temporary, "a temporary table")])?;
        if new.on_commit.is_some() {
            fail!(INVALID_TABLE_DEFINITION, "ON COMMIT can only be used on temporary tables");
        }
        options::check_storage(&new.options)?;
        let (schema, name) = (self.context.creation_schema(&new.name)?, &new.name.name);
        if catalog.find(&schema, name).is_some() {
            return Ddl::taken(Command::CreateTable, name, new.if_not_exists);
        }
        let Elements { mut columns, primary_key, .. } = Elements::gather(&create.elements, name)?;
        let primary_key = match primary_key {
            Some((constraint, key)) => {
                let key_name = match &constraint.name {
                    Some(given) => given.name.clone(),
                    None => choose_name(catalog, &schema, [name, ""], "pkey"),
                };
                if key_name == *name || catalog.find(&schema, &key_name).is_some() {
                    return Err(already_exists(&key_name));
                }
                let parts = key_parts(key, &mut columns).map_err(|e| e.at(constraint.position))?;
                Some(Arc::new(UniqueKey { name: key_name, role: crate::KeyRole::Primary, parts, predicate: None }))
            }
            None => None,
        };
        let layout = Arc::new(match &primary_key {
            Some(key) => Layout::new(
                columns.len(),
                key.parts.iter().map(|part| part.value.clone()).collect(),
            ),
            None => {
                columns.iter_mut().for_each(|column| column.stored += 1);
                Layout::new(columns.len() + 1, vec![Expr::column(ColumnId(0), Type::Int8)])
            }
        });

        let id = (self.context.new_id)();
        let object = |id, name: &str, dependencies, kind| Object {
            id,
            schema: schema.clone(),
            name: name.to_owned(),
            sql: sql.to_owned(),
            dependencies,
            kind,
        };
        let key = primary_key.as_ref().map(|key| {
            object(
                (self.context.new_id)(),
                &key.name,
                vec![id],
                ObjectKind::PrimaryKey { table: id },
            )
        });
        let action = Action::CreateTable { id, layout: Arc::clone(&layout), unique: key.is_some() };
        let row_id = primary_key.is_none().then_some(0);
        let stored_types = row_id.map(|_| Type::Int8).into_iter().chain(columns.iter().map(|c| c.field.ty.clone())).collect();
        let table = Arc::new(Table { id, name: name.clone(), columns, primary_key, layout, row_id, stored_types, checks: Vec::new() });
        let table = object(id, name, Vec::new(), ObjectKind::Table(table));
        let mut ddl = Ddl::create(Command::CreateTable, table, Some(action));
        ddl.edits.extend(key.map(|key| Edit::Create(Arc::new(key))));
        Ok(ddl)
    }
}

impl<'a> Elements<'a> {
    fn gather(list: &'a [TableElement], table: &str) -> Result<Self> {
        let mut elements = Self::default();
        for element in list {
            match element {
                TableElement::Column(column) => elements.column(column, table)?,
                TableElement::Constraint(constraint) => elements.constraint(constraint, table)?,
                TableElement::Like { source, .. } => {
                    return Err(Error::unsupported("CREATE TABLE with LIKE").at(source.position));
                }
            }
        }
        check_column_count(elements.columns.len())?;
        check_distinct_columns(elements.names.iter().copied())?;
        Ok(elements)
    }

    fn column(&mut self, column: &'a ast::ColumnDefinition, table: &str) -> Result<()> {
        let (name, type_name) = (&column.name.name, &column.type_name.name);
        let serials = ["smallserial", "serial", "bigserial", "serial2", "serial4", "serial8"];
        if serials.contains(&type_name.name.as_str()) {
            return Err(Error::unsupported("a serial column").at(type_name.position));
        }
        let (ty, typmod) = resolve_type(&column.type_name)?;
        if ty == Type::Unknown {
            fail!(INVALID_TABLE_DEFINITION, "column \"{name}\" has pseudo-type unknown");
        }
        column.collation.iter().try_for_each(|collation| check_collation(collation, &ty))?;
        let find = |kind| column.constraints.iter().find(|constraint| constraint.kind == kind);
        let not_null = find(ConstraintKind::NotNull);
        if let (Some(null), Some(not_null)) = (find(ConstraintKind::Null), not_null) {
            let error = error!(
                SYNTAX_ERROR,
                "conflicting NULL/NOT NULL declarations for column \"{name}\" of table \"{table}\""
            );
            return Err(error.at(null.position.max(not_null.position)));
        }
        let field = Field { name: name.clone(), ty, typmod };
        self.columns.push(TableColumn {
            not_null: not_null.is_some(),
            ..TableColumn::new(field, self.columns.len())
        });
        self.names.push(&column.name);
        column.constraints.iter().try_for_each(|constraint| self.constraint(constraint, table))
    }

    fn constraint(&mut self, constraint: &'a ast::Constraint, table: &str) -> Result<()> {
        let error = match &constraint.kind {
            ConstraintKind::Null | ConstraintKind::NotNull => return Ok(()),
            ConstraintKind::PrimaryKey(key) if self.primary_key.is_none() => {
                self.primary_key = Some((constraint, key));
                return options::check_storage(&key.options);
            }
            ConstraintKind::PrimaryKey(_) => {
                error!(
                    INVALID_TABLE_DEFINITION,
                    "multiple primary keys for table \"{table}\" are not allowed"
                )
            }
            ConstraintKind::Default(_) => Error::unsupported("DEFAULT"),
            ConstraintKind::Identity { .. } => Error::unsupported("an identity column"),
            ConstraintKind::Generated(_) => Error::unsupported("a generated column"),
            ConstraintKind::Check(_) => Error::unsupported("CHECK"),
            ConstraintKind::Unique(_) => {
                Error::unsupported("a UNIQUE constraint").with_hint("Use CREATE UNIQUE INDEX.")
            }
            ConstraintKind::ForeignKey(_) => Error::unsupported("a foreign key"),
        };
        Err(error.at(constraint.position))
    }
}

/// Also makes the key's columns `NOT NULL`.
fn key_parts(key: &ast::Key, columns: &mut [TableColumn]) -> Result<Vec<KeyPart>> {
    if let Some(ast::Ident { name, .. }) = repeated(&key.columns) {
        fail!(DUPLICATE_COLUMN, "column \"{name}\" appears twice in primary key constraint");
    }
    let mut parts = Vec::new();
    for ast::Ident { name, .. } in key.columns.iter().chain(&key.include) {
        let Some(column) = columns.iter_mut().find(|column| column.field.name == *name) else {
            fail!(UNDEFINED_COLUMN, "column \"{name}\" named in key does not exist");
        };
        if parts.len() < key.columns.len() {
            column.not_null = true;
            let value = Expr::column(ColumnId(column.stored), column.field.ty.clone());
            parts.push(KeyPart { label: quote_identifier(name).to_string(), value });
        }
    }
    Ok(parts)
}
