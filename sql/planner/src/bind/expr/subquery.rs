//! Subqueries in expressions. Each is bound to a column that stands for its value, and a reference
//! to a query around it is just that query's column.

use tidewell_data::{Error, Result, Type};
use tidewell_functions::composite;
use tidewell_plan::{ColumnId, Expr, Output, Subquery, SubqueryKind};
use tidewell_syntax::ast::{self, Quantifier};

use super::compare::Side;
use super::{Operand, negate_if};
use crate::bind::Binder;
use crate::bind::query::{Item, Relation};
use crate::bind::scope::Clause;

/// The clauses that are evaluated on one row alone, by the start of their names.
const ROW_CLAUSES: [&str; 5] = ["check", "DEFAULT", "index", "EXECUTE", "COPY"];

impl<'a> Binder<'a> {
    /// The columns of a query's only row, which are all NULL if it has none.
    pub(crate) fn row_subquery(&mut self, query: &'a ast::Query) -> Result<Vec<Item>> {
        let before = self.size();
        let mut relation = self.inner_query(query)?.keep_order();
        relation.items.iter_mut().try_for_each(|item| self.resolve_item(item))?;
        let Relation { rel, mut items, .. } = relation;
        let values: Vec<_> = items.iter().map(|item| item.expr.clone()).collect();
        let value = if values.len() == 1 { values } else { vec![composite::row(values)?] };
        let output = rel.select(value, &mut self.pool);
        let value = self.stand_in(output, SubqueryKind::Scalar, self.size() - before);
        if let [only] = items.as_mut_slice() {
            only.expr = value;
            return Ok(items);
        }
        for (item, (_, field)) in
            items.iter_mut().zip(composite::fields(&value).into_iter().flatten())
        {
            self.charge_for(&field)?;
            item.expr = field;
        }
        Ok(items)
    }

    /// Visits the expressions of the subquery that `id` stands for, if any, and of those inside it.
    pub(crate) fn visit_subquery(
        &mut self,
        id: ColumnId,
        visit: &mut dyn FnMut(&mut Self, &mut Expr) -> Result<()>,
    ) -> Result<()> {
        let Some(slot) = self.pool.subquery_mut(id) else { return Ok(()) };
        let output = Output { rel: slot.output.rel.take(), columns: Vec::new() };
        let kind = std::mem::replace(&mut slot.kind, SubqueryKind::Exists);
        let mut taken = Subquery { output, kind };
        let mut result = Ok(());
        let mut each = |expr: &mut Expr| {
            if result.is_ok() {
                let inner = expr.columns();
                result = visit(self, expr).and_then(|()| {
                    inner.into_iter().try_for_each(|inner| self.visit_subquery(inner, visit))
                });
            }
        };
        if let SubqueryKind::Any(test) = &mut taken.kind {
            each(test);
        }
        taken.output.rel.rewrite(&mut |rel| rel.exprs_mut().into_iter().for_each(&mut each));
        if let Some(slot) = self.pool.subquery_mut(id) {
            (slot.output.rel, slot.kind) = (taken.output.rel, taken.kind);
        }
        result
    }

    pub(super) fn scalar_subquery(&mut self, query: &'a ast::Query) -> Result<Item> {
        let fields = <[Item; 1]>::try_from(self.row_subquery(query)?);
        fields.map(|[only]| only).map_err(|_| not_one_column())
    }

    pub(super) fn exists(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let before = self.size();
        let mut relation = self.inner_query(query)?;
        relation.items.iter_mut().try_for_each(|item| self.resolve_item(item))?;
        let output = Output { rel: relation.rel, columns: Vec::new() };
        Ok(self.stand_in(output, SubqueryKind::Exists, self.size() - before))
    }

    /// `left operator ANY | ALL (query)`. `ALL` holds unless some row fails the test.
    pub(super) fn quantified_query(
        &mut self,
        quantified: &'a ast::Quantified,
        query: &'a ast::Query,
    ) -> Result<Expr> {
        let before = self.size();
        let relation = self.inner_query(query)?.keep_order();
        let output = self.output(relation)?;
        let left = self.side(&quantified.left)?;
        let fields = left.fields();
        fields.iter().try_for_each(|field| self.check_repeatable(field, "IN, ANY or ALL"))?;
        check_subquery_width(output.columns.len(), fields.len())?;
        let mut right: Vec<Operand> =
            output.columns.iter().map(|&id| self.pool.expr(id).into()).collect();
        let right = match left {
            Side::Scalar(_) => Side::Scalar(right.remove(0)),
            Side::Row(_) => Side::Row(right),
        };
        let test = self.infix(super::compare::operator_name(&quantified.operator)?, left, right)?;
        if test.ty != Type::Bool {
            fail!(
                DATATYPE_MISMATCH,
                "row comparison operator must yield type boolean, not type {}",
                test.ty
            );
        }
        let all = quantified.quantifier == Quantifier::All;
        let kind = SubqueryKind::Any(negate_if(all, test));
        let found = self.stand_in(output, kind, self.size() - before);
        // Telling false from NULL reads the subquery a second time.
        self.charge_for(&found)?;
        Ok(negate_if(all, found))
    }

    /// `ARRAY(query)`.
    pub(super) fn array_subquery(&mut self, query: &'a ast::Query) -> Result<Operand> {
        let before = self.size();
        let Relation { rel, items, order } = self.inner_query(query)?;
        let [mut item] = <[_; 1]>::try_from(items).map_err(|_| not_one_column())?;
        self.resolve_item(&mut item)?;
        let (rel, array) = self.collect_array(rel, item.expr, order)?;
        let output = rel.select(vec![array], &mut self.pool);
        let expr = self.stand_in(output, SubqueryKind::Scalar, self.size() - before);
        Ok(Operand { typmod: item.typmod, ..expr.into() })
    }

    fn inner_query(&mut self, query: &'a ast::Query) -> Result<Relation> {
        if let Clause::Scalar(place) = self.level.clause
            && ROW_CLAUSES.iter().any(|start| place.starts_with(start))
        {
            fail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in {place}");
        }
        self.stack(1)?;
        self.barring_recursion(Some("a subquery"), |binder| binder.query(query))
    }

    fn stand_in(&mut self, output: Output, kind: SubqueryKind, mut size: usize) -> Expr {
        output.rel.walk(&mut |rel| size += 1 + rel.exprs().iter().map(|e| e.size()).sum::<usize>());
        let id = self.pool.add_subquery(Subquery { output, kind });
        self.subquery_sizes.insert(id, size);
        self.pool.expr(id)
    }

    /// How large the plan has grown.
    fn size(&self) -> usize {
        self.pool.count() + self.added_nodes
    }
}

pub(super) fn check_subquery_width(found: usize, wanted: usize) -> Result<()> {
    if found != wanted {
        fail!(
            SYNTAX_ERROR,
            "subquery has too {} columns",
            if found > wanted { "many" } else { "few" }
        );
    }
    Ok(())
}

fn not_one_column() -> Error {
    error!(SYNTAX_ERROR, "subquery must return only one column")
}
