//! `pg_index` and `pg_constraint`.

use std::sync::Arc;

use tidewell_data::Type;
use tidewell_plan::{ArrangementId, Expr};
use tidewell_syntax::ast::{ReferentialAction, Timing};

use super::types::Physical;
use crate::bind::expr::{NO_NAME, output_name};
use crate::statement::define::stored_columns;
use crate::stored::form::{Expression, Formula, KeyPart, Manner};
use crate::system::oids::Part;
use crate::system::sheet::vector;
use crate::system::{Inspector, Sheet, relation_oid};
use crate::{Field, KeyRole, Object, ObjectKind, Table, TableColumn, row};

/// An index or a primary key, alike whether or not it has an arrangement of its own.
pub(in crate::system) struct Indexed<'a> {
    pub(in crate::system) relation: &'a Object,
    pub(in crate::system) columns: Vec<TableColumn>,
    pub(in crate::system) parts: Vec<KeyPart>,
    /// Stored positions.
    pub(in crate::system) included: &'a [usize],
    pub(in crate::system) predicate: Option<&'a Arc<Expression>>,
    pub(in crate::system) role: Option<KeyRole>,
    pub(in crate::system) method: &'a str,
    manner: Option<&'a Manner>,
    /// The type of each part.
    types: Vec<Type>,
}

/// `attnum`, or zero for a column that cannot be named.
pub(in crate::system) fn attribute_number(columns: &[TableColumn], stored: usize) -> usize {
    columns.iter().position(|column| column.stored == stored).map_or(0, |at| at + 1)
}

impl Indexed<'_> {
    /// Whether a part descends, and whether its NULLs come first.
    pub(in crate::system) fn order(&self, part: usize) -> (bool, bool) {
        self.manner.and_then(|it| it.orders.get(part)).copied().unwrap_or_default()
    }

    pub(in crate::system) fn column(&self, stored: usize) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.stored == stored)
    }

    pub(super) fn fields(&self) -> Vec<Field> {
        let field = |stored: &usize| self.column(*stored).map(|column| column.field.clone());
        let parts = self.parts.iter().zip(&self.types).map(|(part, ty)| {
            let own = if let KeyPart::Column(stored) = part { field(stored) } else { None };
            own.unwrap_or_else(|| Field::new(label(part).unwrap_or("expr".into()), ty.clone()))
        });
        parts.chain(self.included.iter().filter_map(field)).collect()
    }

    /// Zero stands for an expression.
    fn key_numbers(&self) -> Vec<usize> {
        let number = |part: &KeyPart| match part {
            KeyPart::Column(stored) => attribute_number(&self.columns, *stored),
            KeyPart::Expression(_) => 0,
        };
        self.parts.iter().map(number).collect()
    }
}

impl<'a> Inspector<'a> {
    pub(in crate::system) fn indexed(&self, index: &'a Object) -> Option<Indexed<'a>> {
        let relation = self.catalog().get(index.owner()?)?;
        let (parts, source, role) = match &index.kind {
            ObjectKind::Index(of) => {
                (of.source.parts.clone(), Some(&*of.source), of.unique.as_ref().map(|it| it.role))
            }
            ObjectKind::PrimaryKey { table } => {
                let key = &self.catalog().table(*table)?.primary_key.as_ref()?.parts;
                let columns = key.iter().filter_map(|part| part.value.as_column());
                (columns.map(|id| KeyPart::Column(id.0)).collect(), None, Some(KeyRole::Primary))
            }
            _ => return None,
        };
        let (columns, manner) = (stored_columns(relation), source.map(|it| &it.manner));
        let ty = |part: &KeyPart| match part {
            KeyPart::Column(at) => {
                columns.iter().find(|it| it.stored == *at).map(|it| it.field.ty.clone())
            }
            KeyPart::Expression(source) => self.key_expression(source).map(|it: Expr| it.ty),
        };
        Some(Indexed {
            relation,
            types: parts.iter().map(|part| ty(part).unwrap_or(Type::Text)).collect(),
            columns,
            parts,
            included: manner.map_or(&[], |it| &it.included),
            predicate: source.and_then(|it| it.predicate.as_ref()),
            role,
            method: manner.and_then(|it| it.method.as_deref()).unwrap_or("btree"),
            manner,
        })
    }

    /// A table's primary key and unique constraints.
    pub(in crate::system) fn key_constraints(
        &self,
        table: ArrangementId,
    ) -> Vec<(&'a Object, Indexed<'a>)> {
        let own = self.catalog().dependents(table).filter(|it| it.owner() == Some(table));
        let indexes = own.filter_map(|object| Some((&**object, self.indexed(object)?)));
        indexes.filter(|(_, index)| index.role.is_some_and(|role| role != KeyRole::Index)).collect()
    }

    /// What clients take for the index that a foreign key references.
    pub(super) fn referenced_index(&self, parent: ArrangementId, key: ArrangementId) -> u32 {
        let mut own = self.catalog().dependents(parent);
        let primary =
            own.find(|it| key == parent && matches!(it.kind, ObjectKind::PrimaryKey { .. }));
        relation_oid(primary.map_or(key, |it| it.id))
    }

    pub(super) fn indexes(&self, sheet: &mut Sheet) {
        for object in self.catalog().objects() {
            let (Some(index), oid) = (self.indexed(object), relation_oid(object.id)) else {
                continue;
            };
            let (keys, count) = (index.key_numbers(), index.parts.len());
            let included = index.included.iter().map(|&at| attribute_number(&index.columns, at));
            let option =
                |(descending, nulls_first)| i32::from(descending) | i32::from(nulls_first) << 1;
            // A MERGE table's key is among its options, and `pg_dump` skips an index that is not ready.
            let is_in_options =
                self.catalog().table(index.relation.id).is_some_and(|it| it.merges())
                    && index.role == Some(KeyRole::Primary);
            row!(
                sheet,
                indexrelid = oid,
                indrelid = relation_oid(index.relation.id),
                indnatts = count + index.included.len(),
                indnkeyatts = count,
                indisunique = index.role.is_some(),
                indisprimary = index.role == Some(KeyRole::Primary),
                indimmediate = true,
                indisvalid = true,
                indisready = !is_in_options,
                indislive = true,
                indkey = vector(keys.iter().copied().chain(included)),
                indcollation = vector(index.types.iter().map(|ty| Physical::of(ty).collation)),
                indclass = vector(vec![0; count]),
                indoption = vector((0..count).map(|at| option(index.order(at)))),
                indexprs = keys.contains(&0).then(|| format!("keys {oid}")),
                indpred = index.predicate.map(|_| format!("predicate {oid}")),
            );
        }
    }

    pub(super) fn constraints(&self, sheet: &mut Sheet) {
        self.domain_constraints(sheet);
        for object in self.catalog().objects() {
            let Some(table) = self.catalog().table(object.id) else { continue };
            let (schema, relation) = (self.schema_oid(&object.schema), relation_oid(table.id));
            let oid = |name: &String| self.oid(&Part::Constraint(table.id, name.clone()));
            for (key, index) in self.key_constraints(table.id) {
                row!(
                    sheet,
                    oid = oid(&key.name),
                    conname = key.name,
                    connamespace = schema,
                    conrelid = relation,
                    contype = if index.role == Some(KeyRole::Primary) { 'p' } else { 'u' },
                    convalidated = true,
                    conislocal = true,
                    connoinherit = true,
                    conindid = relation_oid(key.id),
                    conkey = index.key_numbers(),
                    confupdtype = ' ',
                    confdeltype = ' ',
                    confmatchtype = ' ',
                );
            }
            for check in &table.checks {
                let mut read: Vec<_> = check.condition.columns().iter().map(|id| id.0).collect();
                read.sort_unstable();
                read.dedup();
                row!(
                    sheet,
                    oid = oid(&check.name),
                    conname = check.name,
                    connamespace = schema,
                    conrelid = relation,
                    contype = 'c',
                    convalidated = true,
                    conislocal = true,
                    conkey = numbers(table, &read),
                    conbin = format!("part {}", oid(&check.name)),
                    confupdtype = ' ',
                    confdeltype = ' ',
                    confmatchtype = ' ',
                );
            }
            for key in &table.foreign_keys {
                let Some(parent) = self.catalog().table(key.parent) else { continue };
                row!(
                    sheet,
                    oid = oid(&key.name),
                    conname = key.name,
                    connamespace = schema,
                    conrelid = relation,
                    contype = 'f',
                    convalidated = key.validated,
                    conislocal = true,
                    connoinherit = true,
                    condeferrable = key.timing != Timing::NotDeferrable,
                    condeferred = key.timing == Timing::InitiallyDeferred,
                    conindid = self.referenced_index(key.parent, key.key),
                    confrelid = relation_oid(key.parent),
                    confupdtype = action(key.on_update),
                    confdeltype = action(key.on_delete),
                    confmatchtype = if key.match_full { 'f' } else { 's' },
                    conkey = numbers(table, &key.columns),
                    confkey = numbers(parent, &key.referenced),
                    confdelsetcols =
                        numbers(table, &key.cleared).filter(|_| key.cleared != key.columns),
                );
            }
        }
    }
}

/// The name that a select list would give an expression.
fn label(part: &KeyPart) -> Option<String> {
    let KeyPart::Expression(expression) = part else { return None };
    let Formula::Sql { source, .. } = &expression.formula else { return None };
    let written = tidewell_syntax::parse_expression(&source.sql).ok()?;
    Some(output_name(&written)).filter(|&name| name != NO_NAME).map(str::to_owned)
}

fn numbers(table: &Table, stored: &[usize]) -> Option<Vec<usize>> {
    let numbers = stored.iter().map(|&at| attribute_number(&table.columns, at));
    (!stored.is_empty()).then(|| numbers.collect())
}

fn action(action: ReferentialAction) -> char {
    match action {
        ReferentialAction::NoAction => 'a',
        ReferentialAction::Restrict => 'r',
        ReferentialAction::Cascade => 'c',
        ReferentialAction::SetNull => 'n',
        ReferentialAction::SetDefault => 'd',
    }
}
