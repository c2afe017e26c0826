//! `ON CONFLICT`: which unique keys it concerns, and what `DO UPDATE` makes of a row.

use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ColumnId, Expr};
use tidewell_syntax::ast::{self, ConflictAction, ConflictTarget, Ident};

use super::{item, rows_of, stored_items};
use crate::bind::Binder;
use crate::bind::expr::check_collation;
use crate::bind::scope::Clause;
use crate::{
    Arbiter, ConflictUpdate, KeyRole, ObjectKind, OnConflict, Privileges, Table, UniqueKey, refuse,
};

impl<'a> Binder<'a> {
    /// The table is in scope, and `stored` are its columns.
    pub(super) fn on_conflict(
        &mut self,
        clause: &'a ast::OnConflict,
        insert: &ast::Insert,
        table: &'a Table,
        stored: &[ColumnId],
    ) -> Result<OnConflict> {
        if table.merges() {
            return Err(Error::unsupported("ON CONFLICT on a MERGE table")
                .with_hint("Leave the clause out: the row merges with the one that has its key.")
                .at(clause.position));
        }
        let keys = self.context.catalog.unique_keys(table.id);
        let ids: Vec<_> = match (&clause.target, &clause.action) {
            (None, ConflictAction::Nothing) => keys.map(|(id, _)| id).collect(),
            (None, ConflictAction::Update { .. }) => {
                let error = error!(
                    SYNTAX_ERROR,
                    "ON CONFLICT DO UPDATE requires inference specification or constraint name"
                );
                return Err(error
                    .with_hint("For example, ON CONFLICT (column_name).")
                    .at(clause.position));
            }
            (Some(ConflictTarget::Constraint(Ident { name, .. })), _) => {
                let named = keys.filter(|(_, key)| key.name == *name && key.role != KeyRole::Index);
                let ids: Vec<_> = named.map(|(id, _)| id).collect();
                if table.checks.iter().any(|check| check.name == *name) {
                    fail!(
                        WRONG_OBJECT_TYPE,
                        "constraint in ON CONFLICT clause has no associated index"
                    );
                }
                if ids.is_empty() {
                    let table = &table.name;
                    fail!(
                        UNDEFINED_OBJECT,
                        "constraint \"{name}\" for table \"{table}\" does not exist"
                    );
                }
                ids
            }
            (Some(ConflictTarget::Keys { keys: parts, filter }), _) => {
                let inference = self.inference(parts, filter.as_ref(), stored)?;
                keys.filter(|(_, key)| inference.fits(key)).map(|(id, _)| id).collect()
            }
        };
        let update = match &clause.action {
            ConflictAction::Nothing => None,
            ConflictAction::Update { assignments, filter } => {
                table.check_removable("ON CONFLICT DO UPDATE")?;
                self.writable(&insert.table, "UPDATE of", Privileges::UPDATE)?;
                let name = Ident { name: "excluded".to_owned(), position: clause.position };
                let excluded = self.target(&insert.table, table, Some(&name))?;
                self.level.scopes.push(excluded.scope.into());
                let number = self.pool.add("conflict", Type::Int8);
                let columns = stored.iter().chain(&excluded.stored).copied();
                let (passed, rel) = self.drafts.pass("conflicts", columns, Some(number));
                let mut rel = self.filter(rel, filter.as_ref())?;
                let row = self.set_clause(assignments, table, stored, &mut rel)?;
                self.level.scopes.pop();
                let items = [item("conflict", self.pool.expr(number))].into_iter();
                let mut rows = rows_of(rel, items.chain(stored_items(table, row)));
                self.compute_subqueries(&mut rows);
                Some(ConflictUpdate { passed, query: self.drafts.add_query(rows) })
            }
        };
        if ids.is_empty() && clause.target.is_some() {
            fail!(
                INVALID_COLUMN_REFERENCE,
                "there is no unique or exclusion constraint matching the ON CONFLICT specification"
            );
        }
        let arbiter = |id| {
            let layout = match self.context.catalog.get(id).map(|object| &object.kind) {
                Some(ObjectKind::Index(index)) => &index.layout,
                _ => &table.layout,
            };
            Arbiter { id, layout: Arc::clone(layout) }
        };
        Ok(OnConflict { arbiters: ids.into_iter().map(arbiter).collect(), update })
    }

    fn inference(
        &mut self,
        keys: &'a [ast::IndexKey],
        filter: Option<&'a ast::Expr>,
        stored: &[ColumnId],
    ) -> Result<Inference> {
        let mut parts = Vec::new();
        for key in keys {
            refuse([(key.operator_class.is_some(), "an operator class")])?;
            if key.descending || key.nulls.is_some() {
                let order = if key.descending { "ASC/DESC" } else { "NULLS FIRST/LAST" };
                let error = error!(
                    INVALID_COLUMN_REFERENCE,
                    "{order} is not allowed in ON CONFLICT clause"
                );
                return Err(error.at(key.expr.position));
            }
            let part =
                self.in_clause(Clause::Scalar("index expressions"), |b| b.resolved(&key.expr))?;
            key.collation.iter().try_for_each(|collation| check_collation(collation, &part.ty))?;
            parts.push(part);
        }
        let filter = filter.map(|filter| self.predicate(filter, "index predicates", "WHERE"));
        let mut known = filter.transpose()?.map(Expr::conjuncts).unwrap_or_default();
        parts.iter_mut().chain(&mut known).for_each(|expr| by_position(expr, stored));
        Ok(Inference { parts, known })
    }
}

/// Makes an expression over the columns `stored` read them by position, as the catalog's do.
pub(crate) fn by_position(expr: &mut Expr, stored: &[ColumnId]) {
    expr.rename(|id| ColumnId(stored.iter().position(|&it| it == id).unwrap_or(usize::MAX)));
}

/// What a statement says of the key that it means.
struct Inference {
    parts: Vec<Expr>,
    /// The terms of its `WHERE`.
    known: Vec<Expr>,
}

impl Inference {
    fn fits(&self, key: &UniqueKey) -> bool {
        let own = || key.parts.iter().map(|part| &part.value);
        let required = key.predicate.clone().map(Expr::conjuncts).unwrap_or_default();
        own().all(|part| self.parts.iter().any(|given| given.same_as(part)))
            && self.parts.iter().all(|given| own().any(|part| given.same_as(part)))
            && required.iter().all(|term| self.known.iter().any(|known| known.same_as(term)))
    }
}
