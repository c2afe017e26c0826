//! `SELECT`: its clauses are bound in PostgreSQL's order, and applied in SQL's.

use tidewell_data::Result;
use tidewell_plan::Rel;
use tidewell_syntax::ast;

use super::{Item, Relation, check_width};
use crate::bind::Binder;
use crate::bind::expr::{output_name, start};
use crate::bind::scope::Clause;

impl<'a> Binder<'a> {
    pub(super) fn select(
        &mut self,
        select: &'a ast::Select,
        query: &'a ast::Query,
    ) -> Result<Relation> {
        self.count_relation()?;
        let (rel, marks) = self.marked_from(select, &query.locking)?;
        self.name_windows(&select.windows)?;
        let mut items = self.select_list(&select.items)?;
        let rel = self.filter(rel, select.filter.as_ref())?;
        let having = select.having.as_ref().map(|having| {
            self.in_clause(Clause::Having, |binder| binder.condition(having, "HAVING"))
        });
        let having = having.transpose()?;
        let ordering = self.ordering(query, &mut items, select.distinct.as_ref())?;
        let rel = self.lock(rel, marks, select, &items, &ordering)?;
        let by = (!select.group_by.is_empty())
            .then(|| self.group_by(select, &mut items[..ordering.visible]));
        let rel = self.group(rel, by.transpose()?, having, &mut items)?;
        let rel = self.apply_windows(rel, &items)?;
        let rel = self.apply_sets(rel);
        self.apply_ordering(rel, items, ordering)
    }

    fn apply_windows(&mut self, rel: Rel, items: &[Item]) -> Result<Rel> {
        let mut windows = std::mem::take(&mut self.level.windows);
        if windows.is_empty() {
            return Ok(rel);
        }
        let rel = self.apply_sets_of(rel, windows.key_exprs())?;
        let calls = self.level.set_calls.iter();
        let arguments: Vec<_> = calls.flat_map(|call| call.args.clone()).collect();
        let exprs = items.iter().map(|item| &item.expr).chain(&arguments);
        let reached = self.columns_reached(exprs.chain(windows.exprs_mut().map(|expr| &*expr)))?;
        let mut read = rel.columns();
        read.retain(|id| reached.binary_search(id).is_ok());
        Ok(windows.over(rel, read))
    }

    /// `WHERE`.
    pub(crate) fn filter(&mut self, rel: Rel, condition: Option<&'a ast::Expr>) -> Result<Rel> {
        let predicate = condition.map(|condition| self.predicate(condition, "WHERE", "WHERE"));
        Ok(rel.filter(predicate.into_iter().collect::<Result<_>>()?))
    }

    pub(crate) fn select_list(&mut self, list: &'a [ast::SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for entry @ ast::SelectItem { expr, alias } in list {
            if let Some(columns) = self.self_named(entry)? {
                items.extend(columns);
            } else {
                let name = alias.as_ref().map_or_else(|| output_name(expr), |alias| &alias.name);
                let item = self.item(name, expr)?;
                // So that EXPLAIN calls an aggregate what the query does.
                let is_aggregate = |id: &_| self.level.aggregates.iter().any(|(own, _)| own == id);
                if let Some(id) = item.expr.as_column().filter(is_aggregate) {
                    self.pool.set_name(id, name);
                }
                items.push(item);
            }
            check_width(items.len())?;
        }
        Ok(items)
    }

    pub(super) fn item(&mut self, name: &str, source: &'a ast::Expr) -> Result<Item> {
        let operand = self.operand(source)?;
        let (expr, typmod, position) = (operand.expr, operand.typmod, start(source));
        Ok(Item { name: name.to_owned(), expr, typmod, position })
    }
}
