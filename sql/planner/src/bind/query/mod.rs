//! Queries, one clause or kind of body a file.

mod from;
mod function;
mod group;
mod grouping_sets;
mod join;
mod limit;
mod locking;
mod order;
mod recursion;
mod sample;
mod select;
mod set_operation;
mod traversal;
mod values;
mod with;

use tidewell_data::sort::SortKey;
use tidewell_data::{Result, Type};
use tidewell_plan::{ColumnId, Expr, Output, Rel};
use tidewell_syntax::ast::{self, QueryBody};

pub(crate) use from::{check_names, rename};
pub(crate) use locking::Marks;
pub(crate) use order::{check_comparable, direction};
pub(crate) use values::check_row_lengths;
pub(crate) use with::{Cte, rename_fields};

use super::scope::ScopeColumn;
use super::{Binder, too_complex};
use crate::Field;

/// As in PostgreSQL.
const MAX_OUTPUT_COLUMNS: usize = 1664;

/// How deeply the binding of queries may recurse, through forward references in `WITH` too.
const MAX_QUERY_DEPTH: usize = 1000;

/// A bound query whose output is still expressions, so that its consumer can give a type to a
/// literal that has none.
pub(crate) struct Relation {
    pub(crate) rel: Rel,
    pub(crate) items: Vec<Item>,
    pub(crate) order: Vec<SortKey<ColumnId>>,
}

/// An output column.
#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) name: String,
    pub(crate) expr: Expr,
    pub(crate) typmod: i32,
    pub(crate) position: usize,
}

impl Item {
    /// What it is if nothing else decides its type.
    pub(crate) fn field(&self) -> Field {
        let ty = if self.expr.ty == Type::Unknown { Type::Text } else { self.expr.ty.clone() };
        Field { name: self.name.clone(), ty, typmod: self.typmod }
    }
}

impl Relation {
    pub(crate) fn fields(&self) -> Vec<Field> {
        self.items.iter().map(Item::field).collect()
    }
}

impl<'a> Binder<'a> {
    pub(crate) fn query(&mut self, query: &'a ast::Query) -> Result<Relation> {
        self.around_query(query, |binder| match &query.body {
            QueryBody::Select(select) => binder.in_level(|binder| binder.select(select, query)),
            QueryBody::Values(rows) => {
                let values = binder.in_level(|binder| binder.values(rows))?;
                binder.order_result(values, query)
            }
            QueryBody::SetOperation { operator, all, left, right } => {
                let combined = binder.set_operation(*operator, *all, [left, right])?;
                binder.order_result(combined, query)
            }
        })
    }

    /// A query inside another, whose order becomes an operator.
    pub(crate) fn subquery(&mut self, query: &'a ast::Query) -> Result<Relation> {
        let relation = self.query(query)?;
        Ok(relation.keep_order())
    }

    /// Computes the items.
    pub(crate) fn output(&mut self, relation: Relation) -> Result<Output> {
        let (rel, columns) = self.name_columns(relation)?;
        Ok(Output { rel, columns: columns.iter().map(|column| column.id).collect() })
    }

    /// The items that read a scope's columns unchanged.
    pub(crate) fn items(&self, columns: &[ScopeColumn], position: usize) -> Vec<Item> {
        let item = |column: &ScopeColumn| {
            let (name, expr) = (column.name.to_string(), self.pool.expr(column.id));
            Item { name, expr, typmod: column.typmod, position }
        };
        columns.iter().map(item).collect()
    }

    /// Does what every query needs, whatever its body.
    fn around_query(
        &mut self,
        query: &'a ast::Query,
        body: impl FnOnce(&mut Self) -> Result<Relation>,
    ) -> Result<Relation> {
        self.check_lockable_body(query)?;
        if self.query_depth == MAX_QUERY_DEPTH {
            return Err(too_complex(format!("Queries may nest {MAX_QUERY_DEPTH} deep.")));
        }
        self.query_depth += 1;
        let relation = self.with(query.with.as_ref(), body)?;
        self.query_depth -= 1;
        Ok(relation)
    }

    /// Gives each item a column of its own. Two names must not share an id, or grouping by one of
    /// them would group by the other.
    fn name_columns(&mut self, relation: Relation) -> Result<(Rel, Vec<ScopeColumn>)> {
        let (mut computed, mut columns) = (Vec::new(), Vec::<ScopeColumn>::new());
        let own: std::collections::HashSet<_> = relation.rel.columns().into_iter().collect();
        for mut item in relation.items {
            self.resolve_item(&mut item)?;
            let taken = |id| columns.iter().any(|column| column.id == id);
            let id = match self.plain_column(&item.expr) {
                Some(id) if own.contains(&id) && !taken(id) => id,
                _ => self.compute(&mut item, &mut computed),
            };
            columns.push(ScopeColumn { name: item.name.into(), id, typmod: item.typmod });
        }
        Ok((relation.rel.map(computed), columns))
    }

    /// The column that holds an item's value, which is added to `computed` if there is none.
    fn item_column(&mut self, item: &mut Item, computed: &mut Vec<(ColumnId, Expr)>) -> ColumnId {
        self.plain_column(&item.expr).unwrap_or_else(|| self.compute(item, computed))
    }

    /// A subquery, or a column of an outer query, may appear in expressions alone.
    fn plain_column(&self, expr: &Expr) -> Option<ColumnId> {
        let own = |id| !self.is_subquery(id) && !self.level.correlated.contains(&id);
        expr.as_column().filter(|&id| *self.pool.ty(id) == expr.ty && own(id))
    }

    fn compute(&mut self, item: &mut Item, computed: &mut Vec<(ColumnId, Expr)>) -> ColumnId {
        let name = if item.name == super::expr::NO_NAME { "" } else { &item.name };
        let id = self.pool.add(name, item.expr.ty.clone());
        computed.push((id, std::mem::replace(&mut item.expr, self.pool.expr(id))));
        id
    }

    /// Makes an item of unknown type text.
    pub(crate) fn resolve_item(&mut self, item: &mut Item) -> Result<()> {
        if item.expr.ty == Type::Unknown {
            self.convert_item(item, &Type::Text)?;
        }
        Ok(())
    }

    fn convert_item(&mut self, item: &mut Item, to: &Type) -> Result<()> {
        if item.expr.ty != *to {
            let expr = std::mem::replace(&mut item.expr, Expr::null(Type::Unknown));
            item.expr = self.convert(expr, to).map_err(|error| error.at(item.position))?;
            item.typmod = crate::NO_TYPMOD;
        }
        Ok(())
    }
}

/// What grouping and removing duplicates need of a type.
pub(crate) fn check_equality(ty: &Type, position: usize) -> Result<()> {
    check_comparable(ty, "an equality").map_err(|error| error.at(position))
}

pub(crate) fn check_width(columns: usize) -> Result<()> {
    if columns > MAX_OUTPUT_COLUMNS {
        fail!(TOO_MANY_COLUMNS, "target lists can have at most {MAX_OUTPUT_COLUMNS} entries");
    }
    Ok(())
}
