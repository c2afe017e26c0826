//! A query of `WITH RECURSIVE`, as the fixed point of `x = base UNION [ALL] step(x)`.
//!
//! PostgreSQL gives `step` only the rows that the last round added. That comes to the same result
//! just when `step` distributes over the union. For any other step, each row carries the number of
//! the round that added it, and the step is applied to the rows of each round apart.

use tidewell_data::{Result, Type};
use tidewell_plan::{
    Aggregate, AggregateKind, Binding, Columns, Comparison, Expr, LocalId, OuterKind, Rel,
    SetOperation, Source, SubqueryKind,
};
use tidewell_syntax::ast::{self, QueryBody, SetOperator};

use super::traversal::{check_no_traversal, check_terms};
use super::with::{Barrier, Local, State, cte_fields, cte_query};
use super::{Item, Relation, check_equality};
use crate::NO_TYPMOD;
use crate::bind::Binder;
use crate::bind::expr::type_text;

impl<'a> Binder<'a> {
    /// Binds the `WITH` query at `at`, which need not turn out to refer to itself.
    pub(super) fn recursive_query(&mut self, at: usize) -> Result<Relation> {
        let source = self.ctes[at].source;
        if source.body.returning().is_some() {
            self.ctes[at].state = State::Barred(Barrier::Within("a data-modifying statement"));
            return self.change_in_with(source);
        }
        let query = cte_query(source)?;
        let QueryBody::SetOperation { operator: SetOperator::Union, all, left, right } =
            &query.body
        else {
            self.ctes[at].state = State::Barred(Barrier::NotUnion);
            let relation = self.subquery(query)?;
            return check_no_traversal(source).map(|()| relation);
        };
        let union = if *all { SetOperation::UnionAll } else { SetOperation::Union };
        self.ctes[at].state = State::Barred(Barrier::Within("a subquery"));
        let relation = self.around_query(query, |binder| {
            binder.ctes[at].state = State::Barred(Barrier::Within("its non-recursive term"));
            let mut base = binder.subquery(left)?;
            let added = binder.start_traversal(source, &mut base)?;
            let id = binder.pool.add_local(source.name.name.as_str());
            let local = Local { id, fields: cte_fields(source, &base)? };
            binder.ctes[at].state = State::Recursing { local: local.clone(), added, read: None };
            let mut step = binder.subquery(right)?;
            let State::Recursing { read: Some(before), .. } = &binder.ctes[at].state else {
                check_no_traversal(source)?;
                let combined = binder.combine(union, base, step)?;
                return binder.order_result(combined, query);
            };
            let before = before.clone();
            check_unordered(query)?;
            check_terms(source, [left, right])?;
            binder.continue_traversal(source, &local.fields, &before, &mut step)?;
            let mut check = Step { union, recursive: vec![id], pool: &mut binder.pool };
            let distributes = check.reads(&step.rel).is_some();
            if !distributes {
                binder.count_rounds(&local, &mut base, &mut step)?;
            }
            let each_round = if distributes { union } else { SetOperation::UnionAll };
            let mut value = binder.combine(each_round, base, step)?;
            check_types(&source.name.name, &local, &value)?;
            if each_round != union {
                binder.keep_first_round(&mut value)?;
            }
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

    /// Adds the round as a last column, and makes `step` lateral to the rounds so far.
    fn count_rounds(
        &mut self,
        local: &Local,
        base: &mut Relation,
        step: &mut Relation,
    ) -> Result<()> {
        let (source, at) = (Source::Local(local.id), local.fields.len());
        let [round, own] = [(); 2].map(|()| self.pool.add("round", Type::Int8));
        let in_round = Expr::compare(Comparison::Eq, self.pool.expr(own), self.pool.expr(round));
        step.rel.rewrite(&mut |rel| {
            if let Rel::Get { source: read, columns } = rel
                && *read == source
            {
                columns.push((at, own));
                *rel = rel.take().filter(vec![in_round.clone()]);
            }
        });
        let rounds = Rel::Get { source, columns: vec![(at, round)] }.distinct(&[round]);
        step.rel = rounds.join(step.rel.take(), Vec::new());
        let next = vec![self.pool.expr(round).into(), Expr::bigint(1).into()];
        for (term, expr) in [(base, Expr::bigint(0)), (step, self.apply_operator("+", next)?)] {
            term.items.push(Item { name: "round".into(), expr, typmod: NO_TYPMOD, position: 0 });
        }
        Ok(())
    }

    /// Under `UNION`, a row belongs to the first round that gives it.
    fn keep_first_round(&mut self, value: &mut Relation) -> Result<()> {
        let Some((round, row)) = value.items.split_last_mut() else { return Ok(()) };
        row.iter().try_for_each(|item| check_equality(&item.expr.ty, item.position))?;
        let keys: Vec<_> = row.iter().filter_map(|item| item.expr.as_column()).collect();
        let first = self.pool.add("round", Type::Int8);
        let each = std::mem::replace(&mut round.expr, self.pool.expr(first));
        let least = Aggregate::new(AggregateKind::Min, each);
        value.rel = value.rel.take().reduce(&keys, vec![(first, least)]);
        Ok(())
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

/// Finds whether a recursive term distributes.
struct Step<'p> {
    pool: &'p mut Columns,
    union: SetOperation,
    /// The recursive query, and the `WITH` queries inside the term that depend on it.
    recursive: Vec<LocalId>,
}

impl Step<'_> {
    /// Whether `rel` depends on the recursive reference. None if it does not distribute over that.
    fn reads(&mut self, rel: &Rel) -> Option<bool> {
        match rel {
            Rel::Get { source: Source::Local(id), .. } => return Some(self.recursive.contains(id)),
            Rel::Let { binding, body } => {
                if self.reads(&binding.value.rel)? {
                    self.recursive.push(binding.id);
                }
                return self.reads(body);
            }
            _ => {}
        }
        if self.recursive.len() > 1 && rel.exprs().into_iter().any(|e| self.in_subquery(e)) {
            return None;
        }
        let inputs = rel.children().into_iter().map(|input| self.reads(input));
        let inputs: Vec<bool> = inputs.collect::<Option<_>>()?;
        let count = inputs.iter().filter(|&&reads| reads).count();
        let counts_copies = self.union == SetOperation::UnionAll;
        let distributes = match rel {
            _ if count == 0 => return Some(false),
            Rel::Join { .. } => count == 1,
            Rel::OuterJoin { kind, .. } => *kind == OuterKind::Left && !inputs[1],
            Rel::Window { .. } => false,
            Rel::Reduce { aggregates, .. } => aggregates.is_empty() && !counts_copies,
            Rel::Union { .. } => count == inputs.len(),
            Rel::TopK { top, .. } => top.keeps_all(),
            Rel::Loop { bindings, .. } => !inputs[..bindings.len()].contains(&true),
            _ => true,
        };
        distributes.then_some(true)
    }

    /// A subquery cannot name the recursive query, but it may name a `WITH` query that does.
    fn in_subquery(&mut self, expr: &Expr) -> bool {
        expr.columns().into_iter().any(|id| {
            let Some(subquery) = self.pool.subquery_mut(id).cloned() else { return false };
            self.reads(&subquery.output.rel) != Some(false)
                || matches!(&subquery.kind, SubqueryKind::Any(test) if self.in_subquery(test))
        })
    }
}
