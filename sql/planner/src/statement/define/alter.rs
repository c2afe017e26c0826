//! `ALTER`.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{self, AlterAction};
use tidewell_syntax::quote_identifier;

use super::constraint::is_constraint;
use super::draft::{Draft, Place};
use super::drop::{Behavior, check_kind, describe};
use super::expression::stored_columns;
use super::parameters::Wanted;
use crate::catalog::no_column;
use crate::{Object, ObjectKind, UniqueKey};

impl<'a> Draft<'a> {
    pub(super) fn alter(&mut self, alter: &'a ast::Alter) -> Result<()> {
        if alter.kind == ast::ObjectKind::Schema {
            let schema = self.schema(&alter.name)?;
            return alter.actions.iter().try_for_each(|action| match action {
                AlterAction::SetOwner(owner) => self.give_schema(schema.clone(), owner),
                _ => Err(Error::unsupported("ALTER SCHEMA")),
            });
        }
        let object = match self.context.object(&alter.name, alter.kind) {
            Ok(object) => object,
            Err(error) => return self.excuse(error, alter.if_exists),
        };
        // As in PostgreSQL, `ALTER TABLE` serves every kind of relation.
        if alter.kind != ast::ObjectKind::Table || object.noun() == "type" {
            check_kind(object, alter.kind)?;
        }
        let mut actions: Vec<_> = alter.actions.iter().collect();
        actions.sort_by_key(|action| pass(action));
        actions
            .into_iter()
            .try_for_each(|action| self.alter_family(object.id, action, alter.name.only))
    }

    pub(super) fn rename(&mut self, object: &Object, name: &str) -> Result<()> {
        self.claim(&Place { schema: object.schema.clone(), name: name.to_owned() }, false)?;
        if let Some(table) = object.owner().filter(|_| is_constraint(object)) {
            self.check_unused(table, name)?;
        }
        self.change(object.id, |object| {
            name.clone_into(&mut object.name);
            if let ObjectKind::Table(table) = &mut object.kind {
                name.clone_into(&mut Arc::make_mut(table).name);
            }
        })?;
        let Some(table) = object.owner() else { return Ok(()) };
        self.change_keys(table, |key| {
            if key.name == object.name {
                name.clone_into(&mut key.name);
            }
        })
    }

    pub(super) fn act(&mut self, object: &Object, action: &'a AlterAction) -> Result<()> {
        let (id, relation) = (object.id, &object.name);
        if changes_row_type(action) {
            self.check_row_type_unused(object)?;
        }
        match (action, &object.kind) {
            (AlterAction::SetOwner(owner), _) => self.give(object, owner),
            (AlterAction::SetOwningColumn(path), _) => {
                self.set_owning_column(object, path.as_deref())
            }
            (AlterAction::Restart(value), _) => self.restart_sequence(object, *value),
            (AlterAction::Rename(name), _) => self.rename(object, &name.name),
            (AlterAction::RenameColumn { from, to }, _) => {
                self.rename_column(object, &from.name, &to.name)
            }
            (AlterAction::SetOptions(list), _) => self.set_parameters(id, Wanted::set(list)?),
            (AlterAction::ResetOptions(list), _) => self.set_parameters(id, Wanted::reset(list)?),
            (AlterAction::AddColumn { column, if_not_exists }, ObjectKind::Table(table)) => {
                match table.column(&column.name.name) {
                    Some(_) => self.excuse(taken(&column.name.name, relation), *if_not_exists),
                    None => self.add_column(id, column),
                }
            }
            (AlterAction::DropColumn { name, if_exists, cascade }, ObjectKind::Table(table)) => {
                if table.column(&name.name).is_none() {
                    return self.excuse(no_column(&name.name, relation), *if_exists);
                }
                self.drop_column(id, &name.name)?;
                let subject = format!("column {} of {}", name.name, describe(object));
                self.settle(Some(subject), Behavior::of(*cascade))
            }
            (AlterAction::AlterColumn { name, change }, ObjectKind::Table(_)) => {
                self.alter_column(id, &name.name, change)
            }
            (AlterAction::AddConstraint(constraint), ObjectKind::Table(_)) => {
                self.add_constraint(id, constraint)
            }
            (AlterAction::RenameConstraint { from, to }, ObjectKind::Table(_)) => {
                self.rename_constraint(id, &from.name, &to.name)
            }
            (AlterAction::DropConstraint { name, if_exists, cascade }, ObjectKind::Table(_)) => {
                if !self.drop_constraint(id, &name.name)? {
                    return self.excuse(self.wrong_constraint(id, &name.name, ""), *if_exists);
                }
                let subject = format!("constraint {} on {}", name.name, describe(object));
                self.settle(Some(subject), Behavior::of(*cascade))
            }
            (AlterAction::AlterConstraint { name, timing }, ObjectKind::Table(_)) => {
                self.add_references()?;
                self.retime(id, &name.name, *timing)
            }
            (AlterAction::ValidateConstraint(name), ObjectKind::Table(_)) => {
                self.add_references()?;
                self.validate(id, &name.name)
            }
            (AlterAction::AttachPartition(name, bound), ObjectKind::Table(_)) => {
                self.attach(object, name, bound)
            }
            (AlterAction::AlterColumn { .. }, ObjectKind::View(_)) => {
                Err(Error::unsupported("altering a column of a view"))
            }
            _ => fail!(WRONG_OBJECT_TYPE, "\"{relation}\" is not a table"),
        }
    }

    fn rename_column(&mut self, object: &Object, from: &str, to: &str) -> Result<()> {
        let columns = stored_columns(object);
        let Some(at) = columns.iter().position(|column| column.field.name == from) else {
            fail!(UNDEFINED_COLUMN, "column \"{from}\" does not exist");
        };
        if columns.iter().any(|column| column.field.name == to) {
            return Err(taken(to, &object.name));
        }
        self.change(object.id, |object| match &mut object.kind {
            ObjectKind::Table(table) => {
                to.clone_into(&mut Arc::make_mut(table).columns[at].field.name)
            }
            ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
                to.clone_into(&mut view.fields[at].name);
            }
            _ => {}
        })?;
        self.change_keys(object.id, |key| {
            for part in &mut key.parts {
                if part.value.as_column().is_some_and(|id| id.0 == columns[at].stored) {
                    part.label = quote_identifier(to).to_string();
                }
            }
        })
    }

    /// Changes each unique key of a relation.
    fn change_keys(&mut self, id: ArrangementId, change: impl Fn(&mut UniqueKey)) -> Result<()> {
        let holders: Vec<_> = self.catalog.indexes(id).map(|index| index.id).chain([id]).collect();
        holders.into_iter().try_for_each(|holder| {
            self.change(holder, |object| {
                let key = match &mut object.kind {
                    ObjectKind::Table(table) => Arc::make_mut(table).primary_key.as_mut(),
                    ObjectKind::Index(index) => index.unique.as_mut(),
                    _ => None,
                };
                key.into_iter().for_each(|key| change(Arc::make_mut(key)));
            })
        })
    }

    /// Stored values have the type as it was when their column was made.
    pub(super) fn check_row_type_unused(&self, object: &Object) -> Result<()> {
        let uses = |user: &&Arc<Object>| {
            let fields = user.fields().unwrap_or_default();
            super::types::field_objects(&fields).contains(&object.id)
        };
        match self.catalog.dependents(object.id).find(uses) {
            Some(user) => fail!(
                FEATURE_NOT_SUPPORTED,
                "cannot alter {} because {} uses its row type",
                describe(object),
                describe(user)
            ),
            None => Ok(()),
        }
    }
}

/// PostgreSQL makes the changes of one statement in this order.
fn pass(action: &AlterAction) -> u8 {
    use ast::ColumnChange::{DropDefault, DropNotNull, SetType};
    match action {
        AlterAction::DropColumn { .. }
        | AlterAction::DropConstraint { .. }
        | AlterAction::AlterColumn { change: DropDefault | DropNotNull, .. } => 0,
        AlterAction::AlterColumn { change: SetType { .. }, .. } => 1,
        AlterAction::AddColumn { .. } => 2,
        AlterAction::AlterConstraint { .. } | AlterAction::ValidateConstraint(_) => 4,
        _ => 3,
    }
}

fn changes_row_type(action: &AlterAction) -> bool {
    matches!(
        action,
        AlterAction::Rename(_)
            | AlterAction::RenameColumn { .. }
            | AlterAction::AddColumn { .. }
            | AlterAction::DropColumn { .. }
            | AlterAction::AlterColumn { change: ast::ColumnChange::SetType { .. }, .. }
    )
}

fn taken(column: &str, relation: &str) -> Error {
    error!(DUPLICATE_COLUMN, "column \"{column}\" of relation \"{relation}\" already exists")
}
