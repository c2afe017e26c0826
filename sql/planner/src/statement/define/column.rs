//! A table's columns: their definitions, and adding, changing and dropping one.
//!
//! A stored column keeps its position for ever, so no plan goes out of date. A new one is the last,
//! and a dropped one is only hidden.

use std::sync::Arc;

use tidewell_data::{Result, Type};
use tidewell_plan::{ArrangementId, Expr, Layout, Rel, Role, Source};
use tidewell_syntax::ast::{self, ColumnChange, ColumnDefinition, ConstraintKind};

use super::draft::Draft;
use super::drop::describe;
use super::expression::{Defined, Purpose, Row, is_immutable, read, reads};
use super::types::{MAX_COLUMNS, check_fields};
use crate::catalog::Commented;
use crate::{
    Action, Field, Filling, Identity, Object, ObjectKind, Table, TableColumn, View, refuse,
};

impl<'a> Draft<'a> {
    /// A column's type and `NOT NULL`, without a position.
    pub(super) fn bare_column(
        &self,
        written: &ColumnDefinition,
        table: &str,
    ) -> Result<TableColumn> {
        let name = &written.name.name;
        let serial = serial_type(&written.type_name)?;
        let (mut not_null, mut valued) = (serial.as_ref().map(|_| true), serial.is_some());
        for constraint in &written.constraints {
            let (required, gives_value) = match constraint.kind {
                ConstraintKind::Null => (Some(false), false),
                ConstraintKind::NotNull => (Some(true), false),
                ConstraintKind::Identity { .. } => (Some(true), true),
                ConstraintKind::Default(_) | ConstraintKind::Generated(_) => (None, true),
                _ => continue,
            };
            let problem = if required.is_some_and(|it| not_null.replace(it) == Some(!it)) {
                "conflicting NULL/NOT NULL declarations"
            } else if gives_value && std::mem::replace(&mut valued, true) {
                "multiple default values specified"
            } else {
                continue;
            };
            let error =
                error!(SYNTAX_ERROR, "{problem} for column \"{name}\" of table \"{table}\"");
            return Err(error.at(constraint.position));
        }
        let column = match serial {
            Some(ty) => TableColumn::new(Field::new(name, ty), 0),
            None => self.typed_column(name, &written.type_name, written.collation.as_ref())?,
        };
        Ok(TableColumn { not_null: not_null == Some(true), ..column })
    }

    /// Gives a column that is in the table its `MERGE`, and its default, identity or generating
    /// expression.
    pub(super) fn define_column(
        &mut self,
        id: ArrangementId,
        written: &'a ColumnDefinition,
    ) -> Result<()> {
        self.define_merge(id, written)?;
        let object = self.object(id)?;
        let mut column = self.table(id)?.existing_column(&written.name.name)?.clone();
        if serial_type(&written.type_name)?.is_some() {
            column.set_default(self.column_sequence(&object, &column, &[])?);
        }
        for constraint in &written.constraints {
            match &constraint.kind {
                ConstraintKind::Default(value) => {
                    column.set_default(self.default(&object, value, &column.field)?);
                }
                ConstraintKind::Identity { always, options } => {
                    self.add_identity(&object, &mut column, *always, options)?;
                }
                ConstraintKind::Generated(value) => {
                    let clause = "column generation expressions";
                    let (purpose, written) =
                        (Purpose::Value(&column.field), (&value.expr, &value.span));
                    let Defined { expr, source } =
                        self.define(&object, clause, purpose, written)?;
                    if !is_immutable(&expr) {
                        fail!(INVALID_OBJECT_DEFINITION, "generation expression is not immutable");
                    }
                    (column.generated, column.source) = (Some(expr), Some(source));
                }
                _ => {}
            }
        }
        if column.default.is_none() && column.generated.is_none() {
            return Ok(());
        }
        self.put_column(id, column)
    }

    fn add_identity(
        &mut self,
        table: &Object,
        column: &mut TableColumn,
        always: bool,
        options: &[tidewell_syntax::ast::SequenceOption],
    ) -> Result<()> {
        column.set_default(self.column_sequence(table, column, options)?);
        column.identity = Some(if always { Identity::Always } else { Identity::ByDefault });
        Ok(())
    }

    pub(super) fn check_generated(&self, id: ArrangementId) -> Result<()> {
        let table = self.table(id)?;
        let generated = || table.columns.iter().filter_map(|it| Some((it, it.generated.as_ref()?)));
        match generated().find(|(it, _)| generated().any(|(_, value)| reads(value, it.stored))) {
            Some((TableColumn { field: Field { name, .. }, .. }, _)) => fail!(
                INVALID_OBJECT_DEFINITION,
                "cannot use generated column \"{name}\" in column generation expression"
            ),
            None => Ok(()),
        }
    }

    /// Replaces the column of the same name.
    pub(super) fn put_column(&mut self, id: ArrangementId, column: TableColumn) -> Result<()> {
        self.change_table(id, |table| {
            if let Some(old) =
                table.columns.iter_mut().find(|it| it.field.name == column.field.name)
            {
                *old = column;
            }
        })
    }

    pub(super) fn add_column(
        &mut self,
        id: ArrangementId,
        written: &'a ColumnDefinition,
    ) -> Result<()> {
        let table = self.table(id)?;
        let column =
            TableColumn { stored: table.layout.width(), ..self.bare_column(written, &table.name)? };
        self.widen(id, column.field.ty.clone())?;
        self.change_table(id, |table| table.columns.push(column))?;
        self.define_column(id, written)?;
        self.check_generated(id)?;
        let table = self.table(id)?;
        check_fields(&table.fields())?;
        let column = table.existing_column(&written.name.name)?;
        let value = column.effective_default().or(column.generated.as_ref());
        let value = value.cloned().unwrap_or_else(|| Expr::null(column.field.ty.clone()));
        self.actions.push(Action::Widen { table: id, filling: Filling::Value(value) });
        self.verify_domain(id, column);
        if column.not_null {
            self.verify_not_null(&table, column);
        }
        written.constraints.iter().try_for_each(|constraint| self.add_constraint(id, constraint))
    }

    /// Adds a hidden column to the catalog's layouts. An [`Action::Widen`] must follow.
    pub(super) fn widen(&mut self, id: ArrangementId, ty: Type) -> Result<()> {
        if self.table(id)?.layout.width() > MAX_COLUMNS {
            return Err(error!(TOO_MANY_COLUMNS, "tables can have at most {MAX_COLUMNS} columns")
                .with_detail("Dropped columns count too."));
        }
        self.actions.push(Action::Declare(id));
        let wider =
            |layout: &Layout| Arc::new(Layout::new(layout.width() + 1, layout.key().to_vec()));
        self.change_table(id, |table| {
            table.stored_types.push(ty);
            table.roles.extend(table.merges().then_some(Role::Fixed));
            table.layout = wider(&table.layout);
        })?;
        for index in self.catalog.indexes(id).map(|index| index.id).collect::<Vec<_>>() {
            self.change(index, |object| {
                if let ObjectKind::Index(index) = &mut object.kind {
                    index.layout = wider(&index.layout);
                }
            })?;
        }
        Ok(())
    }

    /// Its constraints, indexes and sequences go with it. What else reads it is a casualty.
    pub(super) fn drop_column(&mut self, id: ArrangementId, name: &str) -> Result<()> {
        let table = self.table(id)?;
        let Some(&TableColumn { stored, .. }) = table.column(name) else { return Ok(()) };
        self.drop_inherited_column(&table, name)?;
        let subject = format!("column {name} of {}", describe(&*self.object(id)?));
        let depends = |other: &&TableColumn| {
            other.generated.iter().any(|value| reads(value, stored))
                || table.rank_of(other.stored) == Some(stored)
        };
        for other in table.columns.iter().filter(depends) {
            self.lose(format!("column {} of table {}", other.field.name, table.name), &subject);
            self.drop_column(id, &other.field.name)?;
        }
        self.change_table(id, |table| {
            table.columns.retain(|column| column.stored != stored);
            table.checks.retain(|check| !reads(&check.condition, stored));
            table.foreign_keys.retain(|key| !key.columns.contains(&stored));
        })?;
        self.lose_references(id, &subject, |key| key.referenced.contains(&stored))?;
        for user in self.column_users(&table, stored) {
            match user.kind {
                _ if self.catalog.get(user.id).is_none() => {}
                ObjectKind::PrimaryKey { .. } | ObjectKind::Index(_) => self.drop_index(&user)?,
                _ => {
                    if user.owner().is_none() {
                        self.lose(describe(&user), &subject);
                    }
                    self.remove(&[user.id])?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn alter_column(
        &mut self,
        id: ArrangementId,
        name: &str,
        change: &'a ColumnChange,
    ) -> Result<()> {
        let (object, table) = (self.object(id)?, self.table(id)?);
        let mut column = table.existing_column(name)?.clone();
        let special = |kind| {
            error!(
                SYNTAX_ERROR,
                "column \"{name}\" of relation \"{}\" is {kind} column", table.name
            )
        };
        match change {
            ColumnChange::SetType { type_name, collation, using } => {
                let TableColumn { field, domain, .. } =
                    self.typed_column(name, type_name, collation.as_ref())?;
                let comment = object.comments.get(&Commented::Column(column.stored)).cloned();
                column =
                    TableColumn { domain, ..self.retype(&object, column, field, using.as_ref())? };
                self.verify_domain(id, &column);
                self.set_comment(id, Commented::Column(column.stored), comment)?;
            }
            ColumnChange::SetNotNull => {
                column.not_null = true;
                self.verify_not_null(&table, &column);
            }
            ColumnChange::AddIdentity { always, options } => {
                let problem = match column {
                    TableColumn { not_null: false, .. } => {
                        Some("must be declared NOT NULL before identity can be added")
                    }
                    TableColumn { identity: Some(_), .. } => Some("is already an identity column"),
                    TableColumn { source: Some(_), .. } => Some("already has a default value"),
                    _ => None,
                };
                if let Some(problem) = problem {
                    fail!(
                        OBJECT_NOT_IN_PREREQUISITE_STATE,
                        "column \"{name}\" of relation \"{}\" {problem}",
                        table.name
                    );
                }
                self.add_identity(&object, &mut column, *always, options)?;
            }
            _ if column.identity.is_some() => return Err(special("an identity")),
            ColumnChange::DropNotNull if is_in_primary_key(&table, column.stored) => {
                fail!(INVALID_TABLE_DEFINITION, "column \"{name}\" is in a primary key")
            }
            ColumnChange::DropNotNull => column.not_null = false,
            _ if column.generated.is_some() => return Err(special("a generated")),
            ColumnChange::SetDefault(value) => {
                column.set_default(self.default(&object, value, &column.field)?);
            }
            ColumnChange::DropDefault => (column.default, column.source) = (None, None),
        }
        self.put_column(id, column)
    }

    pub(super) fn verify_not_null(&mut self, table: &Table, column: &TableColumn) {
        let error = error!(
            NOT_NULL_VIOLATION,
            "column \"{}\" of relation \"{}\" contains null values", column.field.name, table.name
        );
        self.verify(table.id, read(column).test_null().negate(), error);
    }

    /// Moves the column to a new position, which is filled from the old one.
    fn retype(
        &mut self,
        object: &Object,
        old: TableColumn,
        field: Field,
        using: Option<&'a ast::Expr>,
    ) -> Result<TableColumn> {
        if field == old.field && using.is_none() {
            return Ok(old);
        }
        let table = self.table(object.id)?;
        let generated = table.columns.iter().filter_map(|column| column.generated.as_ref());
        let mut exprs = generated.chain(table.checks.iter().map(|check| &check.condition));
        let is_used = exprs.any(|expr| reads(expr, old.stored))
            || table.foreign_keys.iter().any(|key| key.columns.contains(&old.stored))
            || !self.column_users(&table, old.stored).is_empty();
        refuse([
            (
                is_used,
                "changing the type of a column that a view, index, sequence or constraint uses",
            ),
            (old.generated.is_some(), "changing the type of a generated column"),
            (table.merges(), "changing the type of a column of a MERGE table"),
        ])?;
        let clause = "transform expressions";
        let convert = |value: Expr| self.assign(value, &field);
        let value = match using {
            Some(written) => Row::of(object).bind(
                self.context,
                &self.catalog,
                clause,
                Purpose::Value(&field),
                written,
            )?,
            None => convert(read(&old))?,
        };
        let default = old.default.clone().map(convert).transpose()?;
        let source = old.source.as_deref().map(|it| Arc::new(it.clone().assigned_to(&field)));
        self.widen(table.id, field.ty.clone())?;
        self.actions.push(Action::Widen { table: table.id, filling: Filling::Value(value) });
        let column = TableColumn { field, stored: table.layout.width(), default, source, ..old };
        if column.not_null {
            self.verify_not_null(&table, &column);
        }
        Ok(column)
    }

    pub(super) fn default(
        &self,
        table: &Object,
        written: &ast::StoredExpr,
        field: &Field,
    ) -> Result<Defined> {
        let (clause, purpose) = ("DEFAULT expressions", Purpose::Value(field));
        let value = self.define(table, clause, purpose, (&written.expr, &written.span))?;
        if !value.expr.reads_only(|_| false) {
            let message = "cannot use column reference in DEFAULT expression";
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}").at(written.expr.position));
        }
        Ok(value)
    }

    /// The objects that cannot do without a column.
    fn column_users(&self, table: &Table, stored: usize) -> Vec<Arc<Object>> {
        let uses = |object: &&Arc<Object>| match &object.kind {
            ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
                view_reads(view, table.id, stored)
            }
            ObjectKind::Index(index) => {
                index.relation == table.id && index.columns.contains(&stored)
            }
            ObjectKind::PrimaryKey { .. } => is_in_primary_key(table, stored),
            ObjectKind::Sequence(sequence) => sequence.owner == Some((table.id, stored)),
            _ => false,
        };
        self.catalog.dependents(table.id).filter(uses).cloned().collect()
    }
}

pub(super) fn is_in_primary_key(table: &Table, stored: usize) -> bool {
    table.primary_key.iter().flat_map(|key| &key.parts).any(|part| reads(&part.value, stored))
}

/// A read of a table has all its columns, so what counts is whether anything else names this one.
fn view_reads(view: &View, table: ArrangementId, stored: usize) -> bool {
    let mut output = view.query.output.clone();
    let (mut copies, mut named) = (Vec::new(), output.columns);
    output.rel.rewrite(&mut |rel| match rel {
        Rel::Get { source, columns } if *source == Source::Stored(table) => {
            copies.extend(columns.iter().filter(|(at, _)| *at == stored).map(|(_, id)| *id));
        }
        _ => {
            named.extend(rel.exprs().into_iter().flat_map(Expr::columns));
            named.extend(rel.ids_mut().into_iter().map(|id| *id));
        }
    });
    named.sort_unstable();
    copies.iter().any(|id| named.binary_search(id).is_ok())
}

fn serial_type(written: &ast::TypeName) -> Result<Option<Type>> {
    let ty = match written.name.name.as_str() {
        _ if written.name.schema.is_some() => return Ok(None),
        "smallserial" | "serial2" => Type::Int2,
        "serial" | "serial4" => Type::Int4,
        "bigserial" | "serial8" => Type::Int8,
        _ => return Ok(None),
    };
    if !written.modifiers.is_empty() {
        fail!(SYNTAX_ERROR, "type modifier is not allowed for type \"{ty}\"");
    }
    refuse([(written.array, "an array of serial")]).map(|()| Some(ty))
}
