//! The catalog's side of a source. The server says what it has found upstream.

use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ArrangementId, Expr, Layout};
use tidewell_syntax::ast::{self, RoleSpec};
use tidewell_syntax::quote_identifier;

use super::constraint::key_part;
use super::draft::{Draft, Place};
use super::drop::{Behavior, describe};
use super::types::check_fields;
use crate::{
    Action, Command, Context, Ddl, Edit, Filling, KeyRole, Object, ObjectKind, Replica, Source,
    Table, TableColumn, UniqueKey,
};

#[derive(Clone, Copy)]
pub enum SourceChange<'a> {
    Create(&'a Source, &'a [Replica]),
    /// Makes or reshapes the tables of `replicas`, and drops those that are `gone`.
    Alter {
        source: &'a Source,
        replicas: &'a [Replica],
        gone: &'a [ArrangementId],
    },
    Drop {
        cascade: bool,
    },
}

pub fn plan_source(name: &str, change: SourceChange<'_>, context: &Context<'_>) -> Result<Ddl> {
    let mut draft = Draft::new(*context, "");
    match change {
        SourceChange::Create(source, replicas) => {
            draft.create_schema(name, &RoleSpec::CurrentUser, false)?;
            draft.define_source(name, source, replicas)?;
        }
        SourceChange::Alter { source, replicas, gone } => {
            gone.iter().try_for_each(|&id| draft.drop_unpublished(id))?;
            draft.define_source(name, source, replicas)?;
        }
        SourceChange::Drop { cascade } => draft.drop_source(name, Behavior::of(cascade))?,
    }
    Ok(draft.finish(Command::Alter(ast::ObjectKind::Schema)))
}

impl Draft<'_> {
    /// Refuses what another statement does to a source. Nothing here may turn upstream's rows away.
    pub(super) fn check_sources(&self) -> Result<()> {
        let before = self.context.catalog;
        let check = |id, act| before.table(id).map_or(Ok(()), |table| table.check_own(act));
        for edit in &self.edits {
            if let Edit::DropSchema(name) = edit
                && before.source(name).is_some()
            {
                let error = error!(WRONG_OBJECT_TYPE, "schema \"{name}\" belongs to a source");
                return Err(error.with_hint("Use DROP SOURCE to remove a source."));
            }
        }
        for edit in &self.edits {
            match edit {
                Edit::Drop(id) => check(*id, "drop").map_err(|error| {
                    error.with_hint("Use DROP SOURCE, or unpublish it and refresh the source.")
                })?,
                Edit::Create(object) | Edit::Replace(object) => match &object.kind {
                    ObjectKind::Table(table) => {
                        if before.table(object.id).is_some_and(|old| !Arc::ptr_eq(old, table)) {
                            check(object.id, "alter")?;
                        }
                        table
                            .foreign_keys
                            .iter()
                            .try_for_each(|it| check(it.parent, "reference"))?;
                    }
                    ObjectKind::Index(index) if index.unique.is_some() => {
                        check(index.relation, "add a unique key to")?;
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn define_source(&mut self, name: &str, source: &Source, replicas: &[Replica]) -> Result<()> {
        self.change_schema(name.to_owned(), |it| it.source = Some(Arc::new(source.clone())))?;
        let mut made = Vec::new();
        for replica in replicas {
            check_fields(&replica.fields)?;
            let old = self.catalog.find(name, &replica.name).cloned();
            match old.as_deref() {
                Some(old @ Object { kind: ObjectKind::Table(table), .. })
                    if table.origin.is_some() =>
                {
                    if suits(table, replica) {
                        self.reshape_replica(old, table, replica)?;
                        continue;
                    }
                    self.drop_for_new_key(old)?;
                    let id = self.create_replica(name, replica)?;
                    self.change(id, |new| {
                        (new.rights, new.retention) = (old.rights.clone(), old.retention);
                    })?;
                    made.push((id, replica));
                }
                _ => made.push((self.create_replica(name, replica)?, replica)),
            }
        }
        // Keys are named last, so that none takes the name of a table.
        made.into_iter().try_for_each(|(id, replica)| self.name_key(id, replica))
    }

    /// Without a key it is a bag, sorted by all its columns, so a whole row finds itself. The row id
    /// is then always 0, and is last, where no plan takes it to be unique.
    fn create_replica(&mut self, source: &str, replica: &Replica) -> Result<ArrangementId> {
        let place = Place { schema: source.to_owned(), name: replica.name.clone() };
        self.claim(&place, false)?;
        let column = |(at, field): (usize, &crate::Field)| TableColumn {
            not_null: replica.key.contains(&field.name),
            ..TableColumn::new(field.clone(), at)
        };
        let columns: Vec<_> = replica.fields.iter().enumerate().map(column).collect();
        let row_id = replica.key.is_empty().then_some(columns.len());
        let types = columns.iter().map(|it| it.field.ty.clone()).chain(row_id.map(|_| Type::Int8));
        let types: Vec<_> = types.collect();
        let key = key_columns(&columns, replica).map(|it| key_part(it).value).collect();
        let (id, layout) = (self.new_id(), Arc::new(Layout::new(types.len(), key)));
        let unique = row_id.is_none();
        self.actions.push(Action::CreateTable { id, layout: Arc::clone(&layout), unique });
        let origin = Some(Arc::new(replica.origin.clone()));
        let bare = Table::new(id, replica.name.clone(), columns, types, layout);
        self.create(id, place, [], ObjectKind::Table(Arc::new(Table { row_id, origin, ..bare })))?;
        Ok(id)
    }

    fn name_key(&mut self, id: ArrangementId, replica: &Replica) -> Result<()> {
        let parts: Vec<_> = key_columns(&self.table(id)?.columns, replica).map(key_part).collect();
        if parts.is_empty() {
            return Ok(());
        }
        let place = self.place_beside(&*self.object(id)?, None, ["", "pkey"]);
        let (name, role) = (place.name.clone(), KeyRole::Primary);
        self.create(self.new_id(), place, [id], ObjectKind::PrimaryKey { table: id })?;
        let key = Arc::new(UniqueKey { name, role, parts, predicate: None });
        self.change_table(id, |table| table.primary_key = Some(key))
    }

    /// A column stays if its name and its type do, so views of such columns carry on.
    fn reshape_replica(&mut self, object: &Object, table: &Table, replica: &Replica) -> Result<()> {
        let (id, indexes) = (table.id, self.catalog.indexes(table.id).cloned().collect::<Vec<_>>());
        if table.fields() != replica.fields {
            self.check_row_type_unused(object)?;
        }
        for column in table.columns.iter().filter(|it| !is_kept(it, replica)) {
            let name = &column.field.name;
            self.drop_column(id, name)?;
            let subject = format!("column {name} of {}", describe(object));
            self.settle(Some(subject), Behavior::Restrict).map_err(|error| {
                error.with_hint(
                    "Upstream no longer has the column with this type. Drop or replace the views \
                     that read it, and refresh again.",
                )
            })?;
        }
        for index in indexes.iter().filter(|it| self.catalog.get(it.id).is_none()) {
            self.notices.push(error!(
                SUCCESSFUL_COMPLETION,
                "drop cascades to {}",
                describe(index)
            ));
        }
        let (kept, mut columns) = (self.table(id)?, Vec::new());
        for field in &replica.fields {
            let column = match kept.column(&field.name) {
                Some(column) => TableColumn { field: field.clone(), ..column.clone() },
                None => {
                    let stored = self.table(id)?.layout.width();
                    self.widen(id, field.ty.clone())?;
                    let filling = Filling::Value(Expr::null(field.ty.clone()));
                    self.actions.push(Action::Widen { table: id, filling });
                    TableColumn::new(field.clone(), stored)
                }
            };
            columns.push(column);
        }
        let origin = Some(Arc::new(replica.origin.clone()));
        self.change_table(id, |table| (table.columns, table.origin) = (columns, origin))
    }

    fn drop_for_new_key(&mut self, table: &Object) -> Result<()> {
        let hint = "Its key has changed upstream, so it must be made anew. Drop the views that \
                    read it, and refresh again.";
        self.drop_replica(table, "is made anew, with upstream's key and no index", hint)
    }

    fn drop_unpublished(&mut self, table: ArrangementId) -> Result<()> {
        let hint = "It is no longer published. Publish it again or drop the views that read it, \
                    and refresh again.";
        self.drop_replica(&*self.object(table)?, "is no longer published, and is dropped", hint)
    }

    fn drop_replica(&mut self, table: &Object, news: &str, hint: &str) -> Result<()> {
        self.remove(&[table.id])?;
        let with_hint = |error: Error| error.with_hint(hint);
        self.settle(Some(describe(table)), Behavior::Restrict).map_err(with_hint)?;
        self.notices.push(error!(SUCCESSFUL_COMPLETION, "{} {news}", describe(table)));
        Ok(())
    }

    /// Its own tables need no `CASCADE`. Whatever else is in its schema does.
    fn drop_source(&mut self, name: &str, behavior: Behavior) -> Result<()> {
        let (before, subject) =
            (self.context.catalog, format!("source {}", quote_identifier(name)));
        let contents: Vec<_> = before.contents(name).filter(|it| it.owner().is_none()).collect();
        for object in &contents {
            if before.table(object.id).is_none_or(|table| table.origin.is_none()) {
                self.lose(describe(object), &subject);
            }
        }
        self.remove(&contents.iter().map(|object| object.id).collect::<Vec<_>>())?;
        self.edit(Edit::DropSchema(name.to_owned()))?;
        self.settle(Some(subject), behavior)
    }
}

/// Whether the table's layout, which cannot change, lets upstream's changes find their rows.
fn suits(table: &Table, replica: &Replica) -> bool {
    if table.has_row_id() {
        return !replica.needs_key;
    }
    let key: Vec<_> = table.columns.iter().filter(|it| it.not_null).collect();
    key.len() == replica.key.len()
        && key.iter().all(|it| replica.key.contains(&it.field.name) && is_kept(it, replica))
}

fn is_kept(column: &TableColumn, replica: &Replica) -> bool {
    replica.fields.iter().any(|it| it.name == column.field.name && it.ty == column.field.ty)
}

fn key_columns<'a>(
    columns: &'a [TableColumn],
    replica: &'a Replica,
) -> impl Iterator<Item = &'a TableColumn> {
    replica.key.iter().filter_map(|name| columns.iter().find(|it| it.field.name == *name))
}
