//! `SELECT`: its clauses are bound in PostgreSQL's order, and applied in SQL's.

use tidewell_data::{Error, Result};
use tidewell_plan::Rel;
use tidewell_syntax::ast::{self, Distinct, ExprKind};

use super::order::Duplicates;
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
        if let Some((name, _)) = select.windows.first() {
            return Err(Error::unsupported("WINDOW").at(name.position));
        }
        let duplicates = match select.distinct {
            None => Duplicates::Keep,
            Some(Distinct::Rows) => Duplicates::Remove,
            Some(Distinct::On(_)) => return Err(Error::unsupported("DISTINCT ON")),
        };
        let rel = self.bind_from(&select.from)?;
        let mut items = self.select_list(&select.items)?;
        let rel = self.filter(rel, select.filter.as_ref())?;
        let having = select.having.as_ref().map(|having| {
            self.in_clause(Clause::Having, |binder| binder.condition(having, "HAVING"))
        });
        let having = having.transpose()?;
        let ordering = self.ordering(query, &mut items, duplicates)?;
        let keys = self.group_keys(&select.group_by, &mut items[..ordering.visible])?;
        let mut rel = self.group(rel, keys, having, &mut items)?;
        if let Some(call) = self.level.set_call.take() {
            rel = call.over(rel);
        }
        self.apply_ordering(rel, items, ordering)
    }

    /// `WHERE`.
    pub(crate) fn filter(&mut self, rel: Rel, condition: Option<&'a ast::Expr>) -> Result<Rel> {
        let predicate = condition.map(|condition| self.predicate(condition, "WHERE", "WHERE"));
        Ok(rel.filter(predicate.into_iter().collect::<Result<_>>()?))
    }

    fn select_list(&mut self, list: &'a [ast::SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for ast::SelectItem { expr, alias } in list {
            if let ExprKind::Star(qualifiers) = &expr.kind {
                let columns = self.find_star(qualifiers).map_err(|e| e.at(expr.position))?;
                self.charge(columns.len())?;
                self.level.mentions.extend(columns.iter().map(|c| (c.id, expr.position)));
                items.extend(self.items(&columns, expr.position));
            } else {
                let name = alias.as_ref().map_or_else(|| output_name(expr), |alias| &alias.name);
                items.push(self.item(name, expr)?);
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
