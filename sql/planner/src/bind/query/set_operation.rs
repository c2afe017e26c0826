//! `UNION`, `INTERSECT` and `EXCEPT`.

use tidewell_data::Result;
use tidewell_plan::{Output, Rel, SetOperation};
use tidewell_syntax::ast::{self, SetOperator};

use super::{Item, Relation, check_equality};
use crate::NO_TYPMOD;
use crate::bind::Binder;
use crate::bind::expr::common_type;

impl<'a> Binder<'a> {
    pub(super) fn set_operation(
        &mut self,
        operator: SetOperator,
        all: bool,
        [left, right]: [&'a ast::Query; 2],
    ) -> Result<Relation> {
        use SetOperation::{Except, ExceptAll, Intersect, IntersectAll, Union, UnionAll};
        let operation = match (operator, all) {
            (SetOperator::Union, false) => Union,
            (SetOperator::Union, true) => UnionAll,
            (SetOperator::Intersect, false) => Intersect,
            (SetOperator::Intersect, true) => IntersectAll,
            (SetOperator::Except, false) => Except,
            (SetOperator::Except, true) => ExceptAll,
        };
        let mut side = |query, closed: bool| {
            let barrier = closed.then_some(keyword(operation));
            self.barring_recursion(barrier, |binder| binder.subquery(query))
        };
        let left = side(left, matches!(operation, IntersectAll | ExceptAll))?;
        let right = side(right, matches!(operation, IntersectAll | ExceptAll | Except))?;
        self.combine(operation, left, right)
    }

    /// Gives both sides their common types, and the result the names of the left.
    pub(super) fn combine(
        &mut self,
        operation: SetOperation,
        mut left: Relation,
        mut right: Relation,
    ) -> Result<Relation> {
        let keyword = keyword(operation);
        if left.items.len() != right.items.len() {
            let error =
                error!(SYNTAX_ERROR, "each {keyword} query must have the same number of columns");
            return Err(match right.items.first() {
                Some(first) => error.at(first.position),
                None => error,
            });
        }
        let mut items = Vec::new();
        for (left, right) in left.items.iter_mut().zip(&mut right.items) {
            let types = [&*left, &*right].map(|item| (&item.expr.ty, Some(item.position)));
            let ty = common_type(keyword, types)?;
            if operation != SetOperation::UnionAll {
                check_equality(&ty, left.position)?;
            }
            self.convert_item(left, &ty)?;
            self.convert_item(right, &ty)?;
            let typmod = if left.typmod == right.typmod { left.typmod } else { NO_TYPMOD };
            items.push((left.name.clone(), typmod, left.position));
        }
        self.charge(items.len())?;
        let (mut left, right) = (self.output(left)?, self.output(right)?);
        let Output { rel, columns } = match &mut left.rel {
            // A long chain stays one operator.
            Rel::Union { inputs, columns }
                if operation == SetOperation::UnionAll && *columns == left.columns =>
            {
                inputs.push(right);
                left
            }
            _ => left.set_operation(operation, right, &mut self.pool),
        };
        let item = |((name, typmod, position), id)| Item {
            name,
            expr: self.pool.expr(id),
            typmod,
            position,
        };
        Ok(Relation {
            rel,
            items: items.into_iter().zip(columns).map(item).collect(),
            order: Vec::new(),
        })
    }
}

fn keyword(operation: SetOperation) -> &'static str {
    match operation {
        SetOperation::Union | SetOperation::UnionAll => "UNION",
        SetOperation::Intersect | SetOperation::IntersectAll => "INTERSECT",
        SetOperation::Except | SetOperation::ExceptAll => "EXCEPT",
    }
}
