//! `UPDATE` and `DELETE`.

use std::sync::Arc;

use tidewell_data::Result;
use tidewell_plan::{ColumnId, Rel};
use tidewell_syntax::ast::{self, FromItem, Ident};

use super::{Bound, Target, rows_of, stored_items};
use crate::bind::Binder;
use crate::bind::query::check_names;
use crate::{Change, Privileges, Table, WriteKind};

/// The stored rows that a statement changes, each with the rows that it joins.
struct Matching {
    rel: Rel,
    stored: Vec<ColumnId>,
    /// The columns of `FROM` or `USING`.
    others: Vec<ColumnId>,
}

impl<'a> Binder<'a> {
    pub(super) fn update(&mut self, update: &'a ast::Update) -> Result<Bound> {
        let table = self.writable(&update.table, "UPDATE of", Privileges::UPDATE)?;
        table.check_removable("UPDATE")?;
        let mut rows = self.joined(&update.table, table, update.alias.as_ref(), &update.from)?;
        rows.rel = self.filter(rows.rel, update.filter.as_ref())?;
        let mut change = Change::new(WriteKind::Update, Arc::clone(table), 0);
        (change.joined, change.marker) = (!update.from.is_empty(), Some(rows.stored[0]));
        let returning = self.returning(&update.returning, &rows.columns(), &mut change)?;
        let new = self.set_clause(&update.assignments, table, &rows.stored, &mut rows.rel)?;
        let mut items = self.column_items(&rows.stored);
        items.extend(stored_items(table, new));
        items.extend(self.column_items(rows.further(&change)));
        Ok(Bound { change, source: rows_of(rows.rel, items), returning })
    }

    pub(super) fn delete(&mut self, delete: &'a ast::Delete) -> Result<Bound> {
        let table = self.writable(&delete.table, "DELETE from", Privileges::DELETE)?;
        table.check_removable("DELETE")?;
        let mut rows = self.joined(&delete.table, table, delete.alias.as_ref(), &delete.using)?;
        rows.rel = self.filter(rows.rel, delete.filter.as_ref())?;
        let mut change = Change::new(WriteKind::Delete, Arc::clone(table), 0);
        (change.joined, change.marker) = (!delete.using.is_empty(), Some(rows.stored[0]));
        let returning = self.returning(&delete.returning, &rows.columns(), &mut change)?;
        let items = self.column_items(&[&rows.stored, rows.further(&change)].concat());
        Ok(Bound { change, source: rows_of(rows.rel, items), returning })
    }

    /// The table comes into scope after the other items, which cannot refer to it.
    fn joined(
        &mut self,
        name: &ast::Name,
        table: &Table,
        alias: Option<&Ident>,
        from: &'a [FromItem],
    ) -> Result<Matching> {
        let Target { scope, stored } = self.target(name, table, alias)?;
        let (mut rel, mut others) = (self.read_stored(table, &stored)?, Vec::new());
        let scope = scope.into();
        if !from.is_empty() {
            let joined = self.bind_from(from)?;
            self.level.scopes.iter().try_for_each(|other| check_names(&scope, other))?;
            others = joined.columns();
            rel = rel.join(joined, Vec::new());
        }
        self.level.scopes.insert(0, scope);
        Ok(Matching { rel, stored, others })
    }
}

impl Matching {
    fn columns(&self) -> Vec<ColumnId> {
        [&self.stored[..], &self.others].concat()
    }

    /// The columns that the query gives only for the sake of `RETURNING`.
    fn further(&self, change: &Change) -> &[ColumnId] {
        if change.returning.is_some() { &self.others } else { &[] }
    }
}
