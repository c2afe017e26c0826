//! `CREATE TABLE` and `CREATE TABLE AS`.
//!
//! A table starts with its columns and its primary key, which decide its layout. It gets the rest
//! as `ALTER TABLE` would add it.

use std::collections::HashMap;
use std::sync::Arc;

use tidewell_data::{Result, Type};
use tidewell_plan::{ArrangementId, ColumnId, Expr, Lattice, Layout, Role};
use tidewell_syntax::ast::{self, ConstraintKind, LikeProperty, OnCommit, TableElement};

use super::constraint::{key_columns, key_part, multiple_primary_keys};
use super::draft::{Draft, Place};
use super::expression::{Defined, stored_columns};
use super::parameters::Wanted;
use super::types::{check_fields, check_storable};
use crate::bind::Binder;
use crate::bind::query::rename_fields;
use crate::stored::form;
use crate::{Action, Index, KeyRole, Object, ObjectKind, Table, TableColumn, UniqueKey};

/// A primary key as the statement gives it.
struct WrittenKey<'a> {
    name: Option<&'a str>,
    columns: Vec<String>,
}

impl<'a> Draft<'a> {
    pub(super) fn create_table(&mut self, create: &'a ast::CreateTable) -> Result<()> {
        let Some(place) = self.place_table(&create.table)? else { return Ok(()) };
        let (mut columns, mut keys, mut constraints) = (Vec::new(), Vec::new(), Vec::new());
        let parent = create
            .partition_of
            .as_ref()
            .map(|(name, _)| self.context.relation(name))
            .transpose()?;
        columns.extend(parent.into_iter().flat_map(|parent| bare_columns(parent)));
        for element in &create.elements {
            match element {
                TableElement::Column(column) => {
                    columns.push(self.bare_column(column, &place.name)?);
                    constraints.extend(&column.constraints);
                }
                TableElement::Constraint(constraint) => constraints.push(constraint),
                TableElement::Like { source, including } => {
                    let source = self.like_source(source)?;
                    columns.extend(bare_columns(source));
                    keys.extend(copied_key(source, including));
                }
            }
        }
        for constraint in &constraints {
            if let ConstraintKind::PrimaryKey(key) = &constraint.kind {
                let found = key_columns(key, &columns, KeyRole::Primary);
                let found = found.map_err(|error| error.at(constraint.position))?;
                keys.push(WrittenKey {
                    name: constraint.name.as_ref().map(|name| name.name.as_str()),
                    columns: found.iter().map(|column| column.field.name.clone()).collect(),
                });
                if keys.len() > 1 {
                    return Err(multiple_primary_keys(&place.name).at(constraint.position));
                }
            }
        }
        if keys.len() > 1 {
            return Err(multiple_primary_keys(&place.name));
        }
        let id = self.new_table(&create.table, place, columns, keys.pop())?;
        for element in &create.elements {
            match element {
                TableElement::Column(column) => self.define_column(id, column)?,
                TableElement::Like { source, including } => {
                    self.copy_properties(id, self.like_source(source)?, including)?;
                }
                TableElement::Constraint(_) => {}
            }
        }
        self.check_generated(id)?;
        if !create.partition_by.is_empty() {
            self.partition_by(id, &create.partition_by)?;
        }
        if let Some((parent, (_, bound))) = parent.zip(create.partition_of.as_ref()) {
            self.copy_properties(id, parent, &[LikeProperty::Defaults, LikeProperty::Generated])?;
            self.adopt(parent, id, bound)?;
        }
        for constraint in constraints {
            match &constraint.kind {
                ConstraintKind::PrimaryKey(_) => {}
                ConstraintKind::Unique(key) if self.is_redundant(id, constraint, key) => {}
                _ => self.add_constraint(id, constraint)?,
            }
        }
        Ok(())
    }

    pub(super) fn create_table_as(
        &mut self,
        create: &'a ast::CreateTableAs,
        binder: &mut Binder<'a>,
    ) -> Result<()> {
        let place = self.place_table(&create.table);
        // The query is not stored. If it runs, it runs as a `SELECT` would.
        binder.defining = !(create.with_data && matches!(place, Ok(Some(_))));
        let relation = binder.query(&create.query)?;
        let Some(place) = place? else { return Ok(()) };
        if create.columns.len() > relation.items.len() {
            fail!(SYNTAX_ERROR, "too many column names were specified");
        }
        let fields = rename_fields(relation.fields(), &create.columns);
        fields.iter().try_for_each(check_storable)?;
        let columns = fields.into_iter().map(|field| TableColumn::new(field, 0)).collect();
        let query = binder.finish(relation)?;
        let table = self.new_table(&create.table, place, columns, None)?;
        self.actions.extend(create.with_data.then_some(Action::Load { table, query }));
        Ok(())
    }

    /// `None` if there is nothing to do.
    fn place_table(&mut self, new: &ast::NewTable) -> Result<Option<Place>> {
        let place = self.place(&new.name, new.persistence)?;
        if new.on_commit.is_some() && place.schema != self.context.temporary_schema {
            fail!(INVALID_TABLE_DEFINITION, "ON COMMIT can only be used on temporary tables");
        }
        if Wanted::set(&new.options)?.append_only == Some(true)
            && new.on_commit == Some(OnCommit::DeleteRows)
        {
            fail!(INVALID_TABLE_DEFINITION, "an append-only table cannot delete rows ON COMMIT");
        }
        Ok(self.claim(&place, new.if_not_exists)?.then_some(place))
    }

    /// Gives the columns their positions.
    fn new_table(
        &mut self,
        new: &ast::NewTable,
        place: Place,
        mut columns: Vec<TableColumn>,
        key: Option<WrittenKey<'_>>,
    ) -> Result<ArrangementId> {
        let row_id = key.is_none().then_some(0);
        let mut stored_types: Vec<_> = row_id.iter().map(|_| Type::Int8).collect();
        for column in &mut columns {
            column.stored = stored_types.len();
            column.not_null |= key.iter().any(|key| key.columns.contains(&column.field.name));
            stored_types.push(column.field.ty.clone());
        }
        let names = key.iter().flat_map(|key| &key.columns);
        let parts = names.filter_map(|name| columns.iter().find(|it| it.field.name == *name));
        let parts: Vec<_> = parts.map(key_part).collect();
        let order = row_id.map(|at| Expr::column(ColumnId(at), Type::Int8));
        let order = order.into_iter().chain(parts.iter().map(|part| part.value.clone()));
        let layout = Arc::new(Layout::new(stored_types.len(), order.collect()));

        let (id, name) = (self.new_id(), place.name.clone());
        let unique = key.is_some();
        self.actions.push(Action::CreateTable { id, layout: Arc::clone(&layout), unique });
        match new.on_commit {
            Some(OnCommit::PreserveRows) | None => {}
            Some(action) => self.actions.push(Action::OnCommit(id, action)),
        }
        let table = Table { row_id, ..Table::new(id, name, columns, stored_types, layout) };
        check_fields(&table.fields())?;
        self.create(id, place, [], ObjectKind::Table(Arc::new(table)))?;
        let mut primary_key = None;
        if let Some(key) = key {
            let place = self.place_beside(&*self.object(id)?, key.name, ["", "pkey"]);
            let (name, role) = (place.name.clone(), KeyRole::Primary);
            primary_key = Some(Arc::new(UniqueKey { name, role, parts, predicate: None }));
            self.create(self.new_id(), place, [id], ObjectKind::PrimaryKey { table: id })?;
        }
        self.change_table(id, |table| table.primary_key = primary_key)?;
        self.set_parameters(id, Wanted::set(&new.options)?)?;
        Ok(id)
    }

    /// Whether it has no name, and an earlier key has the same columns.
    fn is_redundant(
        &self,
        id: ArrangementId,
        constraint: &ast::Constraint,
        key: &ast::Key,
    ) -> bool {
        let labels = || key.columns.iter().map(|it| tidewell_syntax::quote_identifier(&it.name));
        let is_same = |other: &UniqueKey| labels().eq(other.parts.iter().map(|part| &*part.label));
        let is_plain =
            constraint.name.is_none() && !key.nulls_not_distinct && key.include.is_empty();
        is_plain
            && self.catalog.unique_keys(id).any(|(_, it)| it.predicate.is_none() && is_same(it))
    }

    fn like_source(&self, name: &ast::Name) -> Result<&'a Object> {
        let source = self.context.relation(name)?;
        if source.noun() != "type" {
            self.context.authority().check(source, crate::Privileges::SELECT)?;
        }
        if source.fields().is_none() {
            let error =
                error!(WRONG_OBJECT_TYPE, "relation \"{}\" is invalid in LIKE clause", source.name);
            return Err(error.at(name.position));
        }
        Ok(source)
    }

    fn copy_properties(
        &mut self,
        id: ArrangementId,
        source: &Object,
        including: &[LikeProperty],
    ) -> Result<()> {
        let ObjectKind::Table(source) = &source.kind else { return Ok(()) };
        let (object, table) = (self.object(id)?, self.table(id)?);
        let pairs =
            source.columns.iter().filter_map(|it| Some((it, table.column(&it.field.name)?)));
        let moves: HashMap<_, _> =
            pairs.clone().map(|(from, to)| (from.stored, to.stored)).collect();
        let position = |stored: usize| moves.get(&stored).copied().unwrap_or(stored);
        let moved = |expr: &Expr| {
            let mut expr = expr.clone();
            expr.rename(|id| ColumnId(position(id.0)));
            expr
        };
        let wanted = |property| including.contains(&property);
        let sequences = self.owned_sequences(source.id);
        for (from, to) in pairs {
            let mut to = to.clone();
            to.generated =
                from.generated.as_ref().filter(|_| wanted(LikeProperty::Generated)).map(moved);
            let own = sequences.iter().find(|(_, it)| it.owner == Some((source.id, from.stored)));
            match (from.identity, own) {
                (Some(_), Some((_, sequence))) if wanted(LikeProperty::Identity) => {
                    to.set_default(self.attach_sequence(&object, &to, sequence.range, None)?);
                    to.identity = from.identity;
                }
                (None, _) if wanted(LikeProperty::Defaults) => to.default.clone_from(&from.default),
                _ => {}
            }
            if to.source.is_none() && (to.default.is_some() || to.generated.is_some()) {
                to.source = from.source.as_ref().map(|source| source.moved(position));
            }
            self.put_column(id, to)?;
            // Rows merge by the primary key, so `MERGE` comes with that.
            if let Some(&Role::Grows(lattice)) = source.roles.get(from.stored)
                && wanted(LikeProperty::Indexes)
            {
                let lattice = match lattice {
                    Lattice::MinBy(rank) => Lattice::MinBy(position(rank)),
                    Lattice::MaxBy(rank) => Lattice::MaxBy(position(rank)),
                    other => other,
                };
                self.set_lattice(id, position(from.stored), lattice)?;
            }
        }
        for check in source.checks.iter().filter(|_| wanted(LikeProperty::Constraints)) {
            let (expr, stored) = (moved(&check.condition), &source.check_sources[&check.name]);
            self.add_check(
                id,
                Some(&check.name),
                Defined { expr, source: stored.moved(position) },
            )?;
        }
        for index in
            self.context.catalog.indexes(source.id).filter(|_| wanted(LikeProperty::Indexes))
        {
            let ObjectKind::Index(index) = &index.kind else { continue };
            let mut unique = index.unique.as_deref().cloned();
            let label = match unique.as_ref().map(|key| key.role) {
                Some(KeyRole::Primary) => continue,
                Some(KeyRole::Constraint) => "key",
                _ => "idx",
            };
            let named = |&at: &usize| source.columns.iter().find(|column| column.stored == at);
            let names: Vec<_> =
                index.columns.iter().filter_map(named).map(|it| &*it.field.name).collect();
            let place = self.place_beside(&object, None, [&names.join("_"), label]);
            if let Some(key) = &mut unique {
                key.name.clone_from(&place.name);
                let values = key.parts.iter_mut().map(|part| &mut part.value);
                values.chain(&mut key.predicate).for_each(|expr| *expr = moved(expr));
            }
            let key = index.layout.key().iter().map(moved).collect();
            let moved_part = |part: &form::KeyPart| match part {
                form::KeyPart::Column(at) => form::KeyPart::Column(position(*at)),
                form::KeyPart::Expression(it) => form::KeyPart::Expression(it.moved(position)),
            };
            self.add_index(
                place,
                Index {
                    relation: id,
                    layout: Arc::new(Layout::new(table.layout.width(), key)),
                    unique: unique.map(Arc::new),
                    columns: index.columns.iter().copied().map(position).collect(),
                    source: Arc::new(form::IndexKey {
                        parts: index.source.parts.iter().map(moved_part).collect(),
                        predicate: index.source.predicate.as_ref().map(|it| it.moved(position)),
                        settings: None,
                        manner: form::Manner {
                            included: index
                                .source
                                .manner
                                .included
                                .iter()
                                .copied()
                                .map(position)
                                .collect(),
                            ..index.source.manner.clone()
                        },
                    }),
                },
            )?;
        }
        Ok(())
    }
}

fn copied_key(source: &Object, including: &[LikeProperty]) -> Option<WrittenKey<'static>> {
    let ObjectKind::Table(table) = &source.kind else { return None };
    let key = table.primary_key.as_ref().filter(|_| including.contains(&LikeProperty::Indexes))?;
    let positions = key.parts.iter().filter_map(|part| part.value.as_column());
    let columns = positions.filter_map(|id| table.columns.iter().find(|it| it.stored == id.0));
    Some(WrittenKey { name: None, columns: columns.map(|it| it.field.name.clone()).collect() })
}

/// The columns' types and `NOT NULL`.
fn bare_columns(source: &Object) -> impl Iterator<Item = TableColumn> {
    stored_columns(source).into_iter().map(|column| TableColumn {
        not_null: column.not_null,
        domain: column.domain,
        ..TableColumn::new(column.field, 0)
    })
}
