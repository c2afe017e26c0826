//! `GROUP BY` and `HAVING`.
//!
//! Expressions are bound over the input's columns, with a new column for each aggregate. Once the
//! keys are known, each part that equals a key becomes that key's column.

use std::collections::{HashMap, HashSet};

use tidewell_data::{Error, Result};
use tidewell_plan::{ColumnId, Expr, Op, Rel};
use tidewell_syntax::ast::{self, ExprKind, GroupItem};

use super::order::output_reference;
use super::{Item, check_width};
use crate::bind::Binder;
use crate::bind::scope::Clause;

/// What is known above the reduction.
#[derive(Default)]
struct Groups {
    keys: Vec<ColumnId>,
    /// The keys that are more than a column, by their operator.
    computed: HashMap<Op, Vec<(Expr, ColumnId)>>,
    available: HashSet<ColumnId>,
}

impl<'a> Binder<'a> {
    /// `None` without a `GROUP BY`.
    pub(super) fn group_keys(
        &mut self,
        list: &'a [GroupItem],
        items: &mut [Item],
    ) -> Result<Option<Vec<Item>>> {
        let mut keys = Vec::new();
        for entry in list {
            match entry {
                GroupItem::Expr(key) => self.group_key(key, items, &mut keys)?,
                GroupItem::Empty => {}
                GroupItem::Rollup(_) => return Err(Error::unsupported("ROLLUP")),
                GroupItem::Cube(_) => return Err(Error::unsupported("CUBE")),
                GroupItem::Sets(_) => return Err(Error::unsupported("GROUPING SETS")),
            }
        }
        Ok((!list.is_empty()).then_some(keys))
    }

    /// Groups `rel` if the query asks for that, and rewrites `items` to read the groups.
    pub(super) fn group(
        &mut self,
        rel: Rel,
        keys: Option<Vec<Item>>,
        mut having: Option<Expr>,
        items: &mut [Item],
    ) -> Result<Rel> {
        let aggregates = std::mem::take(&mut self.level.aggregates);
        if keys.is_none() && having.is_none() && aggregates.is_empty() {
            return Ok(rel);
        }
        let (mut groups, mut computed) = (Groups::default(), Vec::new());
        for mut key in keys.into_iter().flatten() {
            let id = match key.expr.as_column().or_else(|| groups.column_for(&key.expr)) {
                Some(id) => id,
                None => {
                    let expr = key.expr.clone();
                    let id = self.compute(&mut key, &mut computed);
                    groups.computed.entry(expr.op.clone()).or_default().push((expr, id));
                    id
                }
            };
            groups.keys.push(id);
        }
        groups.available.extend(groups.keys.iter().chain(aggregates.iter().map(|(id, _)| id)));

        let mut set_call = self.level.set_call.take();
        groups.available.extend(set_call.iter().flat_map(|call| &call.columns));
        for item in items {
            self.regroup(&mut item.expr, &mut groups, item.position)?;
        }
        for expr in set_call.iter_mut().flat_map(|call| &mut call.args).chain(&mut having) {
            self.regroup(expr, &mut groups, usize::MAX)?;
        }
        self.level.set_call = set_call;

        let rel = rel.map(computed);
        let rel = if !groups.keys.is_empty() {
            rel.reduce(&groups.keys, aggregates)
        } else if aggregates.is_empty() {
            Rel::unit()
        } else {
            rel.reduce_all(aggregates, &mut self.pool)
        };
        Ok(rel.filter(having.into_iter().collect()))
    }

    fn group_key(
        &mut self,
        key: &'a ast::Expr,
        items: &mut [Item],
        keys: &mut Vec<Item>,
    ) -> Result<()> {
        let names_input = match &key.kind {
            ExprKind::Row { fields, explicit: false } => {
                return fields.iter().try_for_each(|field| self.group_key(field, items, keys));
            }
            ExprKind::Column(path) => self.level.columns().any(|c| *c.name == *path[0].name),
            _ => false,
        };
        let output = if names_input { None } else { output_reference(key, items, "GROUP BY")? };
        let item = match output {
            Some(at) => {
                self.resolve_item(&mut items[at])?;
                self.check_output_key(&items[at])?;
                self.charge_for(&items[at].expr)?;
                items[at].clone()
            }
            None => {
                let mut item = self.in_clause(Clause::Scalar("GROUP BY"), |b| b.item("", key))?;
                self.resolve_item(&mut item)?;
                if let Some(same) = items.iter().find(|other| other.expr == item.expr) {
                    item.name.clone_from(&same.name);
                }
                item
            }
        };
        keys.push(item);
        check_width(keys.len())
    }

    fn check_output_key(&self, item: &Item) -> Result<()> {
        for id in item.expr.columns() {
            if self.level.aggregates.iter().any(|(aggregate, _)| *aggregate == id) {
                let error =
                    error!(GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY");
                return Err(error.at(item.position));
            }
            if self.level.set_call.iter().any(|call| call.columns.contains(&id)) {
                return Err(
                    Error::unsupported("a set-returning function in GROUP BY").at(item.position)
                );
            }
        }
        Ok(())
    }

    /// `near` is a position in the expression's text.
    fn regroup(&self, expr: &mut Expr, groups: &mut Groups, near: usize) -> Result<()> {
        if let Some(id) = expr.as_column() {
            if groups.available.insert(id) {
                self.check_dependent(id, groups, near)?;
                groups.keys.push(id);
            }
        } else if let Some(id) = groups.column_for(expr).filter(|_| !expr.is_constant()) {
            *expr = Expr::column(id, expr.ty.clone());
        }
        expr.args.iter_mut().try_for_each(|arg| self.regroup(arg, groups, near))
    }

    /// A column that is no key must belong to a table whose whole primary key is.
    fn check_dependent(&self, id: ColumnId, groups: &Groups, near: usize) -> Result<()> {
        let mut name = self.pool.name(id).to_owned();
        for table in self.level.tables() {
            if let Some(column) = table.columns.iter().find(|column| column.id == id) {
                let key = &table.primary_key;
                if !key.is_empty() && key.iter().all(|part| groups.keys.contains(part)) {
                    return Ok(());
                }
                name = format!("{}.{}", table.name, column.name);
                break;
            }
        }
        let error = error!(
            GROUPING_ERROR,
            "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function"
        );
        let mentions = self.level.mentions.iter().filter(|(column, _)| *column == id);
        Err(match mentions.min_by_key(|(_, position)| position.abs_diff(near)) {
            Some(&(_, position)) => error.at(position),
            None => error,
        })
    }
}

impl Groups {
    fn column_for(&self, expr: &Expr) -> Option<ColumnId> {
        let candidates = self.computed.get(&expr.op)?;
        candidates.iter().find(|(key, _)| key.same_as(expr)).map(|&(_, id)| id)
    }
}
