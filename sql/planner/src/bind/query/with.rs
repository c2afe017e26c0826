//! `WITH` in its three kinds, and references to what it names.

use std::ops::Range;
use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::{Binding, ColumnId, LocalId, Output, RecursionLimit, Rel, Source};
use tidewell_syntax::ast::{self, Dml, Ident, WithKind};

use super::traversal::check_no_traversal;
use super::{Relation, check_width};
use crate::Field;
use crate::bind::Binder;
use crate::bind::expr::Operand;
use crate::bind::scope::ScopeTable;
use crate::lookup::{check_distinct_columns, repeated};

/// A name that a `WITH` has brought into scope.
pub(crate) struct Cte<'a> {
    pub(super) source: &'a ast::Cte,
    pub(super) state: State,
    /// Its id and its plan, once it has been bound.
    bound: Option<(LocalId, Output)>,
}

pub(super) enum State {
    Ready(Local),
    /// In `WITH RECURSIVE`, not bound yet. `siblings` are the places of its `WITH` in the list of
    /// names, and `levels` counts the query levels around that.
    Pending {
        siblings: Range<usize>,
        levels: usize,
    },
    /// Being bound, at a place where it may not refer to itself.
    Barred(Barrier),
    /// Its recursive term is being bound.
    Recursing {
        local: Local,
        /// How many of its columns come from `SEARCH` and `CYCLE`.
        added: usize,
        /// The ids that those have where it is read, once it has been.
        read: Option<Vec<ColumnId>>,
    },
    /// Being bound, and waiting for a sibling that it refers to.
    Suspended,
}

#[derive(Clone, Copy)]
pub(super) enum Barrier {
    NotUnion,
    Within(&'static str),
}

#[derive(Clone)]
pub(super) struct Local {
    pub(super) id: LocalId,
    pub(super) fields: Arc<[Field]>,
}

impl<'a> Binder<'a> {
    /// Binds `body` with the names of `with` in scope.
    pub(crate) fn with(
        &mut self,
        with: Option<&'a ast::With>,
        body: impl FnOnce(&mut Self) -> Result<Relation>,
    ) -> Result<Relation> {
        let Some(with) = with else { return body(self) };
        let (first, drafted) = (self.ctes.len(), self.drafts.count());
        self.define(with)?;
        if matches!(with.kind, WithKind::MutuallyRecursive(_)) && self.drafts.count() > drafted {
            return Err(Error::unsupported("locking rows in a recursive query").at(with.position));
        }
        let mut relation = body(self)?;
        self.compute_subqueries(&mut relation);
        let mut bindings: Vec<_> = self.ctes.drain(first..).filter_map(|cte| cte.bound).collect();
        // A query gets its id when it is complete, so after those that it reads.
        bindings.sort_by_key(|(id, _)| *id);
        let bindings: Vec<_> =
            bindings.into_iter().map(|(id, value)| Binding { id, value }).collect();
        let limit = match with.kind {
            WithKind::MutuallyRecursive(limit) => {
                Some(self.recursion_limit(limit).map_err(|e| e.at(with.position))?)
            }
            WithKind::Plain | WithKind::Recursive => None,
        };
        let around = |body: Rel, bindings| match limit {
            Some(limit) => Rel::Loop { bindings, limit, body: Box::new(body) },
            None => body.under(bindings),
        };
        if self.drafts.count() > drafted {
            self.drafts.enclose_from(drafted, &around(Rel::unit(), bindings.clone()));
        }
        relation.rel = around(relation.rel, bindings);
        Ok(relation)
    }

    /// A subquery in the output may read `WITH` queries, so it is computed inside their scope.
    pub(crate) fn compute_subqueries(&mut self, relation: &mut Relation) {
        let mut computed = Vec::new();
        for item in &mut relation.items {
            if !item.expr.reads_only(|id| !self.is_subquery(id)) {
                self.compute(item, &mut computed);
            }
        }
        relation.rel = relation.rel.take().map(computed);
    }

    /// Reads the innermost `WITH` query of this name, if there is one.
    pub(super) fn read_cte(&mut self, name: &ast::Name) -> Result<Option<(Rel, ScopeTable)>> {
        let found = self.ctes.iter().rposition(|cte| cte.source.name.name == name.name);
        let Some(at) = found.filter(|_| name.schema.is_none()) else { return Ok(None) };
        self.bind_pending(at)?;
        let Cte { source, state, .. } = &self.ctes[at];
        if matches!(state, State::Ready(_)) && source.body.returning() == Some(&[]) {
            fail!(FEATURE_NOT_SUPPORTED, "WITH query \"{name}\" does not have a RETURNING clause");
        }
        let local = match &self.ctes[at].state {
            State::Ready(local) | State::Recursing { local, read: None, .. } => local.clone(),
            State::Recursing { .. } => {
                fail!(
                    INVALID_RECURSION,
                    "recursive reference to query \"{name}\" must not appear more than once"
                )
            }
            State::Barred(Barrier::Within(place)) => {
                fail!(
                    INVALID_RECURSION,
                    "recursive reference to query \"{name}\" must not appear within {place}"
                )
            }
            State::Barred(Barrier::NotUnion) => {
                let error = error!(
                    INVALID_RECURSION,
                    "recursive query \"{name}\" does not have the form non-recursive-term UNION [ALL] recursive-term"
                );
                return Err(error.at(self.ctes[at].source.name.position));
            }
            State::Pending { .. } | State::Suspended => {
                let error = error!(
                    FEATURE_NOT_SUPPORTED,
                    "mutual recursion between WITH items is not implemented"
                );
                return Err(error.with_hint("Use WITH MUTUALLY RECURSIVE."));
            }
        };
        let (rel, table) = self.read(Source::Local(local.id), &local.fields)?;
        if let State::Recursing { added, read, .. } = &mut self.ctes[at].state {
            let added = table.columns[table.columns.len() - *added..].iter().map(|it| it.id);
            self.level.unlisted.extend(read.insert(added.collect()).iter());
            self.level.reads_recursion = true;
        }
        Ok(Some((rel, ScopeTable { name: name.name.clone(), ..table })))
    }

    pub(super) fn recursion_limit(
        &self,
        limit: Option<ast::RecursionLimit>,
    ) -> Result<RecursionLimit> {
        let rounds = |rounds: u64| {
            u32::try_from(rounds).map_err(|_| {
                error!(NUMERIC_VALUE_OUT_OF_RANGE, "RECURSION LIMIT must be at most {}", u32::MAX)
            })
        };
        Ok(match limit {
            None => RecursionLimit::Guard(self.context.recursion_limit),
            Some(ast::RecursionLimit::ReturnAt(n)) => RecursionLimit::ReturnAt(rounds(n)?),
            Some(ast::RecursionLimit::ErrorAt(n)) => RecursionLimit::ErrorAt(rounds(n)?),
        })
    }

    fn define(&mut self, with: &'a ast::With) -> Result<()> {
        self.stack(with.ctes.len())?;
        if let Some(Ident { name, position }) = repeated(with.ctes.iter().map(|cte| &cte.name)) {
            let error =
                error!(DUPLICATE_ALIAS, "WITH query name \"{name}\" specified more than once");
            return Err(error.at(*position));
        }
        let places = self.ctes.len()..self.ctes.len() + with.ctes.len();
        for source in &with.ctes {
            if with.kind != WithKind::Recursive {
                check_no_traversal(source)?;
            }
            let (state, bound) = match with.kind {
                WithKind::Plain => {
                    let relation = match &source.body {
                        Dml::Query(query) => self.subquery(query)?,
                        _ => self.change_in_with(source)?,
                    };
                    self.complete(source, relation)?
                }
                WithKind::Recursive => {
                    (State::Pending { siblings: places.clone(), levels: self.outer.len() }, None)
                }
                WithKind::MutuallyRecursive(_) => (State::Ready(self.declare(source)?), None),
            };
            self.ctes.push(Cte { source, state, bound });
        }
        match with.kind {
            WithKind::Plain => Ok(()),
            WithKind::Recursive => places.into_iter().try_for_each(|at| self.bind_pending(at)),
            WithKind::MutuallyRecursive(_) => {
                places.into_iter().try_for_each(|at| self.bind_declared(at))
            }
        }
    }

    fn complete(
        &mut self,
        source: &ast::Cte,
        relation: Relation,
    ) -> Result<(State, Option<(LocalId, Output)>)> {
        let fields = cte_fields(source, &relation)?;
        let value = self.output(relation)?;
        let id = self.pool.add_local(source.name.name.as_str());
        Ok((State::Ready(Local { id, fields }), Some((id, value))))
    }

    /// Binds a query of `WITH RECURSIVE`. A forward reference may ask for that from deep inside a
    /// sibling, whose names are put aside meanwhile.
    fn bind_pending(&mut self, at: usize) -> Result<()> {
        let State::Pending { siblings: Range { start, end }, levels } = self.ctes[at].state else {
            return Ok(());
        };
        let inner_ctes = self.ctes.split_off(end);
        self.outer.push(std::mem::take(&mut self.level));
        let inner_levels = self.outer.split_off(levels + 1);
        self.level = self.outer.pop().unwrap_or_default();
        let mut waiting = Vec::new();
        for (place, cte) in self.ctes.iter_mut().enumerate().skip(start) {
            if matches!(cte.state, State::Barred(_) | State::Recursing { .. }) {
                waiting.push((place, std::mem::replace(&mut cte.state, State::Suspended)));
            }
        }

        let relation = self.recursive_query(at)?;
        (self.ctes[at].state, self.ctes[at].bound) =
            self.complete(self.ctes[at].source, relation)?;

        waiting.into_iter().for_each(|(place, state)| self.ctes[place].state = state);
        self.outer.push(std::mem::take(&mut self.level));
        self.outer.extend(inner_levels);
        self.level = self.outer.pop().unwrap_or_default();
        self.ctes.extend(inner_ctes);
        Ok(())
    }

    fn declare(&mut self, source: &ast::Cte) -> Result<Local> {
        check_width(source.columns.len())?;
        check_distinct_columns(&source.columns)?;
        let field = |(name, ty): (&Ident, _)| {
            let (ty, typmod) = self.context.resolve_type(ty)?;
            Ok(Field { name: name.name.clone(), ty, typmod })
        };
        let fields = source.columns.iter().zip(&source.column_types).map(field);
        let fields = fields.collect::<Result<_>>()?;
        Ok(Local { id: self.pool.add_local(source.name.name.as_str()), fields })
    }

    /// Binds a query of `WITH MUTUALLY RECURSIVE`.
    fn bind_declared(&mut self, at: usize) -> Result<()> {
        let Cte { source, state: State::Ready(local), .. } = &self.ctes[at] else { return Ok(()) };
        let (source, local) = (*source, local.clone());
        let mut relation = self.subquery(cte_query(source)?)?;
        if relation.items.len() != local.fields.len() {
            return Err(wrong_width(source, &relation));
        }
        for (item, field) in relation.items.iter_mut().zip(local.fields.iter()) {
            item.expr = self.assign(Operand::from(&*item), field)?;
            item.name.clone_from(&field.name);
        }
        self.ctes[at].bound = Some((local.id, self.output(relation)?));
        Ok(())
    }
}

pub(super) fn cte_query(cte: &ast::Cte) -> Result<&ast::Query> {
    match &cte.body {
        Dml::Query(query) => Ok(query),
        _ => Err(Error::unsupported("a data-modifying statement in WITH").at(cte.name.position)),
    }
}

pub(super) fn cte_fields(cte: &ast::Cte, relation: &Relation) -> Result<Arc<[Field]>> {
    if cte.columns.len() > relation.items.len() {
        return Err(wrong_width(cte, relation));
    }
    Ok(rename_fields(relation.fields(), &cte.columns).into())
}

/// Gives the first fields the names of a column list.
pub(crate) fn rename_fields(mut fields: Vec<Field>, names: &[Ident]) -> Vec<Field> {
    fields.iter_mut().zip(names).for_each(|(field, name)| field.name.clone_from(&name.name));
    fields
}

fn wrong_width(cte: &ast::Cte, relation: &Relation) -> Error {
    let (name, available, given) = (&cte.name.name, relation.items.len(), cte.columns.len());
    error!(
        INVALID_COLUMN_REFERENCE,
        "WITH query \"{name}\" has {available} columns available but {given} columns specified"
    )
    .at(cte.name.position)
}
