//! Keeps a partitioned table and its partitions alike as they are altered.

use std::collections::BTreeSet;

use tidewell_data::Result;
use tidewell_plan::{ArrangementId, Expr};
use tidewell_syntax::ast::{AlterAction, ColumnChange};

use super::draft::Draft;
use crate::{Action, Edit, Filling, Table, TableColumn, UniqueKey, refuse};

impl<'a> Draft<'a> {
    /// Does something to a table, and unless it says `ONLY`, to its partitions.
    pub(super) fn alter_family(
        &mut self,
        id: ArrangementId,
        action: &'a AlterAction,
        only: bool,
    ) -> Result<()> {
        use ColumnChange::{AddIdentity, DropDefault, SetDefault, SetType};
        let Some(before) = self.catalog.table(id).cloned() else {
            return self.act(&*self.object(id)?, action);
        };
        if let Some(parent) = before.parent() {
            check_own_change(&*self.table(parent)?, action)?;
        }
        let partitions = before.partitions();
        match action {
            AlterAction::AlterColumn { name, change: SetType { .. } } => {
                check_not_in_key(&before, &name.name, "alter")?;
                refuse([(
                    !partitions.is_empty(),
                    "changing the type of a column that partitions have",
                )])?;
            }
            AlterAction::AlterColumn {
                change: SetDefault(_) | DropDefault | AddIdentity { .. },
                ..
            } => {}
            AlterAction::AddColumn { .. }
            | AlterAction::DropColumn { .. }
            | AlterAction::RenameColumn { .. }
            | AlterAction::AlterColumn { .. }
                if only && !partitions.is_empty() =>
            {
                fail!(INVALID_TABLE_DEFINITION, "the column must be changed in the partitions too");
            }
            _ => {}
        }
        self.act(&*self.object(id)?, action)?;
        for partition in partitions.into_iter().filter(|_| !only) {
            match action {
                AlterAction::AddColumn { column, .. }
                    if before.column(&column.name.name).is_none() =>
                {
                    self.inherit_column(&*self.table(id)?, partition, &column.name.name)?;
                }
                AlterAction::AlterColumn { change: AddIdentity { .. }, .. } => {}
                AlterAction::AlterColumn { .. } | AlterAction::RenameColumn { .. } => {
                    self.act(&*self.object(partition)?, action)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Comes before a column is dropped from the table itself.
    pub(super) fn drop_inherited_column(&mut self, table: &Table, name: &str) -> Result<()> {
        check_not_in_key(table, name, "drop")?;
        table.partitions().into_iter().try_for_each(|id| self.drop_column(id, name))
    }

    /// Refuses what the statement has given a parent or a partition that its rows' one arrangement
    /// cannot keep.
    pub(super) fn check_families(&self) -> Result<()> {
        let touched = self.edits.iter().filter_map(|edit| match edit {
            Edit::Create(object) | Edit::Replace(object) => Some(object),
            Edit::Drop(id) => self.context.catalog.get(*id),
            _ => None,
        });
        let tables = touched.filter_map(|it| self.catalog.table(it.owner().unwrap_or(it.id)));
        let mut parents = BTreeSet::new();
        for table in tables {
            parents.extend(table.parent().or(table.partitioning().map(|_| table.id)));
            let referenced =
                table.foreign_keys.iter().filter_map(|key| self.catalog.get(key.parent));
            parents.extend(referenced.filter_map(|object| object.parent()));
        }
        parents.into_iter().try_for_each(|parent| self.check_family(&*self.table(parent)?))
    }

    fn check_family(&self, parent: &Table) -> Result<()> {
        let keys = |table: &Table| self.catalog.unique_keys(table.id).map(|(_, key)| key);
        for key in keys(parent) {
            let is_part =
                |at| key.parts.iter().any(|it| it.value.as_column().is_some_and(|id| id.0 == at));
            if let Some(column) = parent.key_columns().find(|column| !is_part(column.stored)) {
                let message =
                    "unique constraint on partitioned table must include all partitioning columns";
                let detail = format!("\"{}\" lacks column \"{}\".", key.name, column.field.name);
                return Err(error!(FEATURE_NOT_SUPPORTED, "{message}").with_detail(detail));
            }
        }
        for id in parent.residents() {
            let (table, is_partition) = (self.table(id)?, id != parent.id);
            let is_implied = |own: &UniqueKey| {
                let has = |part: &Expr| {
                    own.parts.iter().any(|it| table.translate(parent, &it.value).same_as(part))
                };
                keys(parent)
                    .any(|key| key.predicate.is_none() && key.parts.iter().all(|it| has(&it.value)))
            };
            refuse([
                (table.merges() || table.append_only, "partitioning a MERGE or append-only table"),
                (
                    is_partition && !self.object(id)?.retention.is_zero(),
                    "retain_history on a partition",
                ),
                (
                    is_partition && !keys(&table).all(is_implied),
                    "a unique key on a partition that its parent lacks",
                ),
                (
                    is_partition && self.catalog.references_to(id).next().is_some(),
                    "a foreign key that references a partition",
                ),
            ])?;
        }
        Ok(())
    }

    /// Gives a partition a column that its parent has just gained.
    fn inherit_column(&mut self, parent: &Table, id: ArrangementId, name: &str) -> Result<()> {
        let (own, model) = (self.table(id)?, parent.existing_column(name)?);
        self.check_row_type_unused(&*self.object(id)?)?;
        let mut column = TableColumn { stored: own.layout.width(), ..model.clone() };
        if column.identity.take().is_some() {
            (column.default, column.source) = (None, None);
        }
        column.generated = column.generated.map(|it| parent.translate(&own, &it));
        column.source = column
            .source
            .map(|it| it.moved(|at| parent.position_in(&own, at).unwrap_or(column.stored)));
        let filling = Filling::Value(Expr::null(column.field.ty.clone()));
        self.widen(id, column.field.ty.clone())?;
        self.actions.push(Action::Widen { table: id, filling });
        self.change_table(id, |table| table.columns.push(column))
    }
}

/// Refuses a change that would make a partition differ from its parent.
fn check_own_change(parent: &Table, action: &AlterAction) -> Result<()> {
    let (verb, name) = match action {
        AlterAction::AddColumn { .. } => {
            fail!(WRONG_OBJECT_TYPE, "cannot add column to a partition")
        }
        AlterAction::DropColumn { name, .. } => ("drop", &name.name),
        AlterAction::RenameColumn { from, .. } => ("rename", &from.name),
        AlterAction::AlterColumn { name, change: ColumnChange::SetType { .. } } => {
            ("alter", &name.name)
        }
        AlterAction::AlterColumn { name, change: ColumnChange::DropNotNull }
            if parent.column(&name.name).is_some_and(|column| column.not_null) =>
        {
            fail!(
                INVALID_TABLE_DEFINITION,
                "column \"{}\" is marked NOT NULL in parent table",
                name.name
            )
        }
        _ => return Ok(()),
    };
    if parent.column(name).is_some() {
        fail!(INVALID_TABLE_DEFINITION, "cannot {verb} inherited column \"{name}\"");
    }
    Ok(())
}

fn check_not_in_key(table: &Table, name: &str, verb: &str) -> Result<()> {
    if table.key_columns().any(|column| column.field.name == name) {
        fail!(
            INVALID_TABLE_DEFINITION,
            "cannot {verb} column \"{name}\" because it is part of the partition key of relation \"{}\"",
            table.name
        );
    }
    Ok(())
}
