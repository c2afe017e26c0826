//! `CHECK`, `UNIQUE` and `PRIMARY KEY`, and what they have in common with foreign keys. A unique
//! key's constraint and its index are one object.

use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ArrangementId, Layout};
use tidewell_syntax::ast::{self, ConstraintKind};
use tidewell_syntax::quote_identifier;

use super::draft::Draft;
use super::drop::describe;
use super::expression::{Defined, Purpose, read, reads};
use super::index::{check_key_size, check_key_type};
use super::names::choose_name;
use super::reference::Reference;
use crate::catalog::Commented;
use crate::lookup::repeated;
use crate::statement::options;
use crate::stored::form;
use crate::{
    Action, Check, Filling, Index, KeyPart, KeyRole, Object, ObjectKind, Table, TableColumn,
    UniqueKey, refuse,
};

impl<'a> Draft<'a> {
    /// Those that only a column can have are part of its definition, and are skipped.
    pub(super) fn add_constraint(
        &mut self,
        id: ArrangementId,
        constraint: &'a ast::Constraint,
    ) -> Result<()> {
        let name = constraint.name.as_ref().map(|name| name.name.as_str());
        let outcome = match &constraint.kind {
            ConstraintKind::Check(check) => {
                let (purpose, written) = (Purpose::Condition("CHECK"), (&check.expr, &check.span));
                let condition =
                    self.define(&*self.object(id)?, "check constraints", purpose, written)?;
                let name = self.add_check(id, name, condition);
                name.and_then(
                    |it| if constraint.not_valid { Ok(()) } else { self.validate(id, &it) },
                )
            }
            ConstraintKind::Unique(key) => self.add_key(id, name, key, KeyRole::Constraint),
            ConstraintKind::PrimaryKey(key) => self.add_key(id, name, key, KeyRole::Primary),
            ConstraintKind::ForeignKey(written) => {
                let not_valid = constraint.not_valid;
                self.references.push(Reference { child: id, name, written, not_valid });
                Ok(())
            }
            _ => Ok(()),
        };
        outcome.map_err(|error| error.at(constraint.position))
    }

    /// Returns its name. It does not look at the rows.
    pub(super) fn add_check(
        &mut self,
        id: ArrangementId,
        name: Option<&str>,
        Defined { expr: condition, source }: Defined,
    ) -> Result<String> {
        let table = self.table(id)?;
        let read: Vec<_> = table.columns.iter().filter(|it| reads(&condition, it.stored)).collect();
        let column = if let [only] = read[..] { &only.field.name } else { "" };
        let taken = |name: &str| self.check_unused(id, name).is_err();
        let chosen = || choose_name([&table.name, column], "check", taken);
        let name = name.map_or_else(chosen, str::to_owned);
        self.check_unused(id, &name)?;
        self.change_checks(id, |table| {
            table.check_sources.insert(name.clone(), source);
            table.checks.push(Check { name: name.clone(), condition });
        })?;
        Ok(name)
    }

    /// Makes sure that the table's rows satisfy a check or a foreign key.
    pub(super) fn validate(&mut self, id: ArrangementId, name: &str) -> Result<()> {
        let table = self.table(id)?;
        if let Some(check) = table.checks.iter().find(|check| check.name == name) {
            let error = error!(
                CHECK_VIOLATION,
                "check constraint \"{name}\" of relation \"{}\" is violated by some row",
                table.name
            );
            self.verify(id, check.condition.clone(), error);
            return Ok(());
        }
        match self.foreign_key(id, name) {
            Some(key) if key.validated => Ok(()),
            Some(key) => {
                self.actions.push(Action::VerifyForeignKey { table: id, key });
                self.change_foreign_key(id, name, |key| key.validated = true)
            }
            None => Err(self.wrong_constraint(id, name, "a foreign key or check constraint")),
        }
    }

    /// The error for a constraint that is missing, or is not what is `wanted`.
    pub(super) fn wrong_constraint(&self, id: ArrangementId, name: &str, wanted: &str) -> Error {
        let relation = self.catalog.get(id).map_or("", |object| &object.name);
        let subject = format!("constraint \"{name}\" of relation \"{relation}\"");
        match self.catalog.has_constraint(id, name) {
            true => error!(WRONG_OBJECT_TYPE, "{subject} is not {wanted}"),
            false => error!(UNDEFINED_OBJECT, "{subject} does not exist"),
        }
    }

    /// Returns whether there was one.
    pub(super) fn drop_constraint(&mut self, id: ArrangementId, name: &str) -> Result<bool> {
        match self.key_constraint(id, name) {
            Some(index) => self.drop_index(&index)?,
            None if !self.catalog.has_constraint(id, name) => return Ok(false),
            None => self.change_checks(id, |table| {
                table.checks.retain(|check| check.name != name);
                table.foreign_keys.retain(|key| key.name != name);
            })?,
        }
        Ok(true)
    }

    pub(super) fn rename_constraint(
        &mut self,
        id: ArrangementId,
        from: &str,
        to: &str,
    ) -> Result<()> {
        if let Some(index) = self.key_constraint(id, from) {
            return self.rename(&index, to);
        }
        if !self.catalog.has_constraint(id, from) {
            let table = &self.object(id)?.name;
            fail!(UNDEFINED_OBJECT, "constraint \"{from}\" for table \"{table}\" does not exist");
        }
        self.check_unused(id, to)?;
        let comment = self.object(id)?.comments.get(&Commented::Constraint(from.into())).cloned();
        self.change_foreign_key(id, from, |key| to.clone_into(&mut key.name))?;
        self.change_checks(id, |Table { checks, check_sources, .. }| {
            let source = check_sources.remove(from);
            check_sources.extend(source.map(|source| (to.to_owned(), source)));
            checks.iter_mut().filter(|it| it.name == from).for_each(|it| it.name = to.to_owned());
        })?;
        self.set_comment(id, Commented::Constraint(to.into()), comment)
    }

    /// Drops an index of a table, or its primary key.
    pub(super) fn drop_index(&mut self, index: &Object) -> Result<()> {
        let Some(table) = index.owner() else { return Ok(()) };
        let arrangement = if index.has_arrangement() { index.id } else { table };
        self.lose_references(table, &describe(index), |key| key.key == arrangement)?;
        if key_role(index) == Some(KeyRole::Primary) {
            self.change_table(table, |table| table.primary_key = None)?;
        }
        if let ObjectKind::PrimaryKey { .. } = index.kind {
            // The rows stay in the key's order, but it no longer tells them apart.
            let row_id = self.table(table)?.layout.width();
            self.widen(table, Type::Int8)?;
            self.change_table(table, |table| table.row_id = Some(row_id))?;
            self.actions.push(Action::Relax { table, key: table });
            self.actions.push(Action::Widen { table, filling: Filling::RowIds });
        } else if key_role(index).is_some() {
            self.actions.push(Action::Relax { table, key: index.id });
        }
        self.remove(&[index.id])
    }

    pub(super) fn check_unused(&self, id: ArrangementId, name: &str) -> Result<()> {
        if self.catalog.has_constraint(id, name) {
            let table = &self.object(id)?.name;
            fail!(
                DUPLICATE_OBJECT,
                "constraint \"{name}\" for relation \"{table}\" already exists"
            );
        }
        Ok(())
    }

    fn add_key(
        &mut self,
        id: ArrangementId,
        name: Option<&str>,
        key: &ast::Key,
        role: KeyRole,
    ) -> Result<()> {
        let (object, table) = (self.object(id)?, self.table(id)?);
        let columns = key_columns(key, &table.columns, role)?;
        let names: Vec<_> = key.columns.iter().chain(&key.include).map(|it| &*it.name).collect();
        let place = match role {
            KeyRole::Primary if table.primary_key.is_some() => {
                return Err(multiple_primary_keys(&table.name));
            }
            KeyRole::Primary => self.place_beside(&object, name, ["", "pkey"]),
            _ => self.place_beside(&object, name, [&names.join("_"), "key"]),
        };
        self.claim(&place, false)?;
        self.check_unused(id, &place.name)?;
        let parts = columns.iter().copied().map(key_part).collect();
        let unique = Arc::new(UniqueKey { name: place.name.clone(), role, parts, predicate: None });
        let key_included =
            key.include.iter().filter_map(|it| Some(table.column(&it.name)?.stored)).collect();
        let key = columns.iter().copied().map(read).collect();
        self.add_index(
            place,
            Index {
                relation: id,
                layout: Arc::new(Layout::new(table.layout.width(), key)),
                unique: Some(Arc::clone(&unique)),
                columns: names.iter().filter_map(|name| Some(table.column(name)?.stored)).collect(),
                source: Arc::new(form::IndexKey {
                    parts: columns.iter().map(|it| form::KeyPart::Column(it.stored)).collect(),
                    predicate: None,
                    settings: None,
                    manner: form::Manner { included: key_included, ..form::Manner::default() },
                }),
            },
        )?;
        if role == KeyRole::Primary {
            for column in columns {
                self.verify_not_null(&table, column);
                self.put_column(id, TableColumn { not_null: true, ..column.clone() })?;
            }
            self.change_table(id, |table| table.primary_key = Some(unique))?;
        }
        Ok(())
    }

    fn change_checks(&mut self, id: ArrangementId, change: impl FnOnce(&mut Table)) -> Result<()> {
        self.change_table(id, |table| {
            change(table);
            table.checks.sort_by(|a, b| a.name.cmp(&b.name));
        })
    }

    pub(super) fn key_constraint(&self, id: ArrangementId, name: &str) -> Option<Arc<Object>> {
        let index = self.catalog.find(&self.catalog.get(id)?.schema, name)?;
        (index.owner() == Some(id) && is_constraint(index)).then(|| Arc::clone(index))
    }
}

/// Whether it is the index of a constraint.
pub(super) fn is_constraint(object: &Object) -> bool {
    key_role(object).is_some_and(|role| role != KeyRole::Index)
}

pub(super) fn key_columns<'t>(
    key: &ast::Key,
    columns: &'t [TableColumn],
    role: KeyRole,
) -> Result<Vec<&'t TableColumn>> {
    refuse([(key.nulls_not_distinct, "NULLS NOT DISTINCT")])?;
    options::check_storage(&key.options)?;
    check_key_size(key.columns.len() + key.include.len())?;
    if let Some(ast::Ident { name, .. }) = repeated(&key.columns) {
        let kind = if role == KeyRole::Primary { "primary key" } else { "unique" };
        fail!(DUPLICATE_COLUMN, "column \"{name}\" appears twice in {kind} constraint");
    }
    let find = |ast::Ident { name, .. }: &ast::Ident| {
        let found = columns.iter().find(|column| column.field.name == *name);
        found.ok_or_else(|| {
            error!(UNDEFINED_COLUMN, "column \"{name}\" named in key does not exist")
        })
    };
    let mut found = key.columns.iter().chain(&key.include).map(find).collect::<Result<Vec<_>>>()?;
    found.truncate(key.columns.len());
    found.iter().try_for_each(|column| check_key_type(&column.field.ty))?;
    Ok(found)
}

pub(super) fn key_part(column: &TableColumn) -> KeyPart {
    KeyPart { label: quote_identifier(&column.field.name).to_string(), value: read(column) }
}

pub(super) fn multiple_primary_keys(table: &str) -> Error {
    error!(INVALID_TABLE_DEFINITION, "multiple primary keys for table \"{table}\" are not allowed")
}

fn key_role(index: &Object) -> Option<KeyRole> {
    match &index.kind {
        ObjectKind::PrimaryKey { .. } => Some(KeyRole::Primary),
        ObjectKind::Index(index) => index.unique.as_ref().map(|key| key.role),
        _ => None,
    }
}
