//! `CREATE INDEX`. An index holds every row whole, in order, and is read in either direction. So
//! `INCLUDE`, `DESC`, the method and operator classes need nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{Expr, Layout, Query};
use tidewell_syntax::ast;

use super::draft::{Draft, Place};
use super::expression::{Defined, Purpose, is_immutable, named_objects, stored_columns};
use crate::bind::Binder;
use crate::bind::expr::{NO_NAME, check_collation, output_name};
use crate::statement::maintainable::check_timeless;
use crate::statement::options;
use crate::stored::form::{self, StoredSettings};
use crate::{Action, Index, KeyPart, KeyRole, Object, ObjectKind, UniqueKey, refuse};

/// As in PostgreSQL.
pub(super) const MAX_KEY_PARTS: usize = 32;

impl<'a> Draft<'a> {
    pub(super) fn create_index(
        &mut self,
        create: &'a ast::CreateIndex,
        binder: &mut Binder<'a>,
    ) -> Result<()> {
        let relation = self.context.relation(&create.table)?;
        let width = match &relation.kind {
            ObjectKind::Table(table) => table.layout.width(),
            ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
                refuse([(create.unique, "a unique index on a view")])?;
                view.fields.len()
            }
            _ => fail!(WRONG_OBJECT_TYPE, "cannot create index on relation \"{}\"", relation.name),
        };
        check_clauses(create)?;
        let names = create.keys.iter().map(|key| output_name(&key.expr));
        let names = names.map(|name| if name == NO_NAME { "expr" } else { name });
        let names: Vec<_> = names.chain(create.include.iter().map(|it| &*it.name)).collect();
        let given = create.name.as_ref().map(|name| name.name.as_str());
        let place = self.place_beside(relation, given, [&names.join("_"), "idx"]);
        if !self.claim(&place, create.if_not_exists)? {
            return Ok(());
        }

        let parts = create.keys.iter().map(|key| self.key_part(relation, key));
        let (parts, stored_parts): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
        let predicate = create.filter.as_ref().map(|filter| {
            let (purpose, written) = (Purpose::Condition("WHERE"), (&filter.expr, &filter.span));
            let Defined { expr, source } =
                self.define(relation, "index predicates", purpose, written)?;
            check_immutable(expr, "predicate").map(|expr| (expr, source))
        });
        let (predicate, stored_predicate) = predicate.transpose()?.unzip();
        let exprs = parts.iter().map(|part| &part.value).chain(&predicate);
        let mut columns: Vec<_> = exprs.flat_map(Expr::columns).map(|id| id.0).collect();
        let (visible, keyed) = (stored_columns(relation), columns.len());
        for ast::Ident { name, position } in &create.include {
            let Some(column) = visible.iter().find(|column| column.field.name == *name) else {
                return Err(
                    error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist").at(*position)
                );
            };
            columns.push(column.stored);
        }
        let values: Vec<_> = parts.iter().map(|part| part.value.clone()).collect();
        let layout =
            Arc::new(Layout::new(width, sort_key(&values, predicate.as_ref(), create.unique)));
        let is_table = matches!(relation.kind, ObjectKind::Table(_));
        let source = Arc::new(form::IndexKey {
            parts: stored_parts,
            predicate: stored_predicate,
            settings: (!is_table).then(|| StoredSettings::of(&self.context)),
            manner: form::Manner {
                method: create.method.as_ref().map(|method| method.name.clone()),
                orders: create.keys.iter().map(order).collect(),
                included: columns[keyed..].to_vec(),
            },
        });
        let (name, role) = (place.name.clone(), KeyRole::Index);
        let unique = create.unique.then(|| Arc::new(UniqueKey { name, role, parts, predicate }));
        let index =
            Index { relation: relation.id, layout: Arc::clone(&layout), unique, columns, source };
        if is_table {
            return self.add_index(place, index);
        }
        let query = binder.indexed_rows(relation, create.table.position)?;
        let id = self.new_id();
        self.actions.push(Action::CreateView { id, name: relation.name.clone(), query, layout });
        self.create(id, place, [relation.id], ObjectKind::Index(index))
    }

    /// Adds an index to a table.
    pub(super) fn add_index(&mut self, place: Place, index: Index) -> Result<()> {
        let (id, table, layout) = (self.new_id(), index.relation, Arc::clone(&index.layout));
        let mut dependencies = BTreeSet::from([table]);
        dependencies.extend(layout.key().iter().flat_map(named_objects));
        self.actions.push(Action::CreateIndex {
            id,
            table,
            layout,
            unique: index.unique.is_some(),
        });
        self.create(id, place, dependencies, ObjectKind::Index(index))
    }

    fn key_part(
        &self,
        relation: &Object,
        key: &'a ast::IndexKey,
    ) -> Result<(KeyPart, form::KeyPart)> {
        // These classes all have the equality of their types.
        if let Some(class) = &key.operator_class
            && (!class.name.ends_with("_ops") || class.name == "record_image_ops")
        {
            let feature = format!("the operator class \"{class}\"");
            return Err(Error::unsupported(feature).at(class.position));
        }
        let Defined { expr: value, source } =
            self.define(relation, "index expressions", Purpose::Key, (&key.expr, &key.span))?;
        key.collation.iter().try_for_each(|collation| check_collation(collation, &value.ty))?;
        check_key_type(&value.ty)?;
        let label = self.context.text.get(key.span.clone()).unwrap_or_default().to_owned();
        let stored = match (&key.expr.kind, value.as_column()) {
            (ast::ExprKind::Column(_), Some(id)) => form::KeyPart::Column(id.0),
            _ => form::KeyPart::Expression(source),
        };
        Ok((KeyPart { label, value: check_immutable(value, "expression")? }, stored))
    }
}

impl Binder<'_> {
    /// The query that an index of a view maintains.
    pub(crate) fn indexed_rows(&mut self, view: &Object, position: usize) -> Result<Query> {
        let rows = self.whole(view, position)?;
        check_timeless(self.finish(rows)?, "an indexed view")
    }
}

pub(super) fn check_key_size(parts: usize) -> Result<()> {
    if parts > MAX_KEY_PARTS {
        fail!(TOO_MANY_COLUMNS, "cannot use more than {MAX_KEY_PARTS} columns in an index");
    }
    Ok(())
}

pub(super) fn check_key_type(ty: &Type) -> Result<()> {
    if !ty.is_comparable() {
        fail!(
            UNDEFINED_OBJECT,
            "data type {ty} has no default operator class for access method \"btree\""
        );
    }
    Ok(())
}

/// A row outside a partial index is there all the same. It gets NULL for a part that could fail,
/// and a last part that is NULL keeps it from colliding with any other.
pub(crate) fn sort_key(parts: &[Expr], predicate: Option<&Expr>, unique: bool) -> Vec<Expr> {
    let guarded = |value: Expr, predicate: &Expr| {
        let otherwise = Expr::null(value.ty.clone());
        Expr::case(vec![(predicate.clone(), value)], otherwise)
    };
    let mut key: Vec<Expr> = Vec::new();
    for value in parts {
        let value = match predicate {
            Some(predicate) if value.is_fallible() => guarded(value.clone(), predicate),
            _ => value.clone(),
        };
        if !key.iter().any(|earlier| earlier.same_as(&value)) {
            key.push(value);
        }
    }
    key.extend(predicate.filter(|_| unique).map(|it| guarded(Expr::boolean(true), it)));
    key
}

fn order(key: &ast::IndexKey) -> (bool, bool) {
    (key.descending, key.nulls.map_or(key.descending, |nulls| nulls == ast::NullsOrder::First))
}

fn check_immutable(expr: Expr, place: &str) -> Result<Expr> {
    if !is_immutable(&expr) {
        fail!(INVALID_OBJECT_DEFINITION, "functions in index {place} must be marked IMMUTABLE");
    }
    Ok(expr)
}

fn check_clauses(create: &ast::CreateIndex) -> Result<()> {
    refuse([(create.nulls_not_distinct, "NULLS NOT DISTINCT")])?;
    match create.method.as_ref().map_or("btree", |method| &method.name) {
        "btree" => {}
        name @ ("hash" | "gin" | "gist" | "spgist" | "brin") => {
            if create.unique {
                fail!(
                    FEATURE_NOT_SUPPORTED,
                    "access method \"{name}\" does not support unique indexes"
                );
            }
        }
        name => fail!(UNDEFINED_OBJECT, "access method \"{name}\" does not exist"),
    }
    check_key_size(create.keys.len() + create.include.len())?;
    options::check_storage(&create.options)
}
