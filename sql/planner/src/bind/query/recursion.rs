//! A query of `WITH RECURSIVE`, as the fixed point of `x = base UNION [ALL] step(x)`.
//!
//! PostgreSQL gives `step` only the rows that the last round added. That comes to the same result
//! just when `step` distributes over the union, so any other step is refused.

use tidewell_data::{Datum, Error, Result};
use tidewell_plan::{
    Binding, Columns, Expr, LocalId, OuterKind, Rel, SetOperation, Source, SubqueryKind,
};
use tidewell_syntax::ast::{self, QueryBody, SetOperator};

use super::Relation;
use super::with::{Barrier, Local, State, cte_fields, cte_query};
use crate::NO_TYPMOD;
use crate::bind::Binder;
use crate::bind::expr::type_text;

impl<'a> Binder<'a> {
    /// Binds the `WITH` query at `at`, which need not turn out to refer to itself.
    pub(super) fn recursive_query(&mut self, at: usize) -> Result<Relation> {
        let source = self.ctes[at].source;
        let query = cte_query(source)?;
        let QueryBody::SetOperation { operator: SetOperator::Union, all, left, right } =
            &query.body
        else {
            self.ctes[at].state = State::Barred(Barrier::NotUnion);
            return self.subquery(query);
        };
        let union = if *all { SetOperation::UnionAll } else { SetOperation::Union };
        self.ctes[at].state = State::Barred(Barrier::Within("a subquery"));
        let relation = self.around_query(query, |binder| {
            binder.ctes[at].state = State::Barred(Barrier::Within("its non-recursive term"));
            let base = binder.subquery(left)?;
            let id = binder.pool.add_local(source.name.name.as_str());
            let local = Local { id, fields: cte_fields(source, &base)? };
            binder.ctes[at].state = State::Recursing { local: local.clone(), used: false };
            let step = binder.subquery(right)?;
            if matches!(binder.ctes[at].state, State::Recursing { used: false, .. }) {
                let combined = binder.combine(union, base, step)?;
                return binder.order_result(combined, query);
            }
            check_unordered(query)?;
            Step { union, recursive: vec![id], pool: &mut binder.pool }
                .reads(&step.rel)
                .map_err(|e| e.at(right.position))?;
            let value = binder.combine(union, base, step)?;
            check_types(&source.name.name, &local, &value)?;
            binder.fixed_point(&local, value, query.position)
        })?;
        Ok(relation.keep_order())
    }

    /// Runs `bind` at a place where PostgreSQL allows no recursive reference, if `barrier` names one.
    pub(crate) fn barring_recursion<T>(
        &mut self,
        barrier: Option<&'static str>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(place) = barrier else { return bind(self) };
        let mut barred = Vec::new();
        for (at, cte) in self.ctes.iter_mut().enumerate() {
            if matches!(cte.state, State::Recursing { .. }) {
                barred.push((
                    at,
                    std::mem::replace(&mut cte.state, State::Barred(Barrier::Within(place))),
                ));
            }
        }
        let result = bind(self)?;
        barred.into_iter().for_each(|(at, state)| self.ctes[at].state = state);
        Ok(result)
    }

    fn fixed_point(&mut self, local: &Local, value: Relation, position: usize) -> Result<Relation> {
        let bindings = vec![Binding { id: local.id, value: self.output(value)? }];
        let (body, table) = self.read(Source::Local(local.id), &local.fields)?;
        let rel = Rel::Loop { bindings, limit: self.recursion_limit(None)?, body: Box::new(body) };
        Ok(Relation { rel, items: self.items(&table.columns, position), order: Vec::new() })
    }
}

fn check_unordered(query: &ast::Query) -> Result<()> {
    let clauses = [
        ("ORDER BY", query.order_by.first().map(|key| &key.expr)),
        ("OFFSET", query.offset.as_ref()),
        ("LIMIT", query.limit.as_ref()),
    ];
    match clauses.into_iter().find_map(|(clause, expr)| Some((clause, expr?.position))) {
        Some((clause, position)) => {
            Err(error!(FEATURE_NOT_SUPPORTED, "{clause} in a recursive query is not implemented")
                .at(position))
        }
        None => Ok(()),
    }
}

fn check_types(name: &str, local: &Local, value: &Relation) -> Result<()> {
    for (number, (base, item)) in (1..).zip(local.fields.iter().zip(&value.items)) {
        if base.ty != item.expr.ty || (base.typmod != NO_TYPMOD && base.typmod != item.typmod) {
            let error = error!(
                DATATYPE_MISMATCH,
                "recursive query \"{name}\" column {number} has type {} in non-recursive term but type {} overall",
                type_text(&base.ty, base.typmod),
                type_text(&item.expr.ty, item.typmod),
            );
            let hint = "Cast the output of the non-recursive term to the correct type.";
            return Err(error.with_hint(hint).at(item.position));
        }
    }
    Ok(())
}

/// Checks a recursive term.
struct Step<'p> {
    pool: &'p mut Columns,
    union: SetOperation,
    /// The recursive query, and the `WITH` queries inside the term that depend on it.
    recursive: Vec<LocalId>,
}

impl Step<'_> {
    /// Whether `rel` depends on the recursive reference, in a way that distributes.
    fn reads(&mut self, rel: &Rel) -> Result<bool> {
        match rel {
            Rel::Get { source: Source::Local(id), .. } => return Ok(self.recursive.contains(id)),
            Rel::Let { binding, body } => {
                if self.reads(&binding.value.rel)? {
                    self.recursive.push(binding.id);
                }
                return self.reads(body);
            }
            _ => {}
        }
        if self.recursive.len() > 1 {
            rel.exprs().into_iter().try_for_each(|expr| self.check_subqueries(expr))?;
        }
        let inputs = rel.children().into_iter().map(|input| self.reads(input));
        let inputs: Vec<bool> = inputs.collect::<Result<_>>()?;
        let count = inputs.iter().filter(|&&reads| reads).count();
        let counts_copies = self.union == SetOperation::UnionAll;
        let feature = match rel {
            _ if count == 0 => return Ok(false),
            Rel::Join { .. } if count > 1 => "a self-join",
            Rel::OuterJoin { kind, .. } if inputs[1] || *kind == OuterKind::Full => "an outer join",
            Rel::Window { .. } => "a window function",
            Rel::Reduce { aggregates, .. } if !aggregates.is_empty() => {
                "an aggregate, INTERSECT or EXCEPT"
            }
            Rel::Reduce { .. } if counts_copies => "DISTINCT, GROUP BY or UNION under UNION ALL",
            Rel::Union { .. } if counts_copies && count < inputs.len() => "a union with other rows",
            Rel::TopK { top, .. }
                if [&top.limit, &top.offset]
                    .iter()
                    .any(|n| n.as_literal() != Some(Datum::Null)) =>
            {
                "LIMIT or OFFSET"
            }
            Rel::Loop { bindings, .. } if inputs[..bindings.len()].contains(&true) => {
                "another recursion"
            }
            _ => return Ok(true),
        };
        Err(not_distributive(feature))
    }

    /// A subquery cannot name the recursive query, but it may name a `WITH` query that does.
    fn check_subqueries(&mut self, expr: &Expr) -> Result<()> {
        for id in expr.columns() {
            let Some(subquery) = self.pool.subquery_mut(id).cloned() else { continue };
            if self.reads(&subquery.output.rel)? {
                return Err(not_distributive("a subquery"));
            }
            if let SubqueryKind::Any(test) = &subquery.kind {
                self.check_subqueries(test)?;
            }
        }
        Ok(())
    }
}

fn not_distributive(feature: &str) -> Error {
    Error::unsupported(format!("{feature} over a recursive reference"))
        .with_hint("WITH MUTUALLY RECURSIVE applies any query to the whole result in each round.")
}
