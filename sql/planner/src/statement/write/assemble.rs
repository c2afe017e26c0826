//! Finishes the queries of a statement that writes, and orders its steps.

use std::collections::{HashMap, HashSet};

use tidewell_data::{Error, Result};
use tidewell_plan::{LocalId, Output, Query, Rel, Source};

use super::Drafts;
use crate::bind::Binder;
use crate::bind::query::Relation;
use crate::{Answer, Change, Lock, Step, Write};

impl Binder<'_> {
    /// `main` is a position among the drafted changes.
    pub(super) fn assemble(
        &mut self,
        main: Option<usize>,
        answer: Option<Relation>,
    ) -> Result<Write> {
        let mut drafts = std::mem::take(&mut self.drafts);
        let answer =
            answer.map(|rows| Answer { fields: rows.fields(), query: drafts.add_query(rows) });
        // Each query numbers for itself the names that its views bring.
        let (mut queries, first_private) = (Vec::new(), self.pool.add_local(""));
        let mut relations = std::mem::take(&mut drafts.queries).into_iter().peekable();
        while let Some(relation) = relations.next() {
            let pool = relations.peek().map(|_| self.pool.clone()).unwrap_or_default();
            self.charge(pool.count())?;
            queries.push(self.finish(relation)?);
            self.pool = pool;
        }
        let mut steps: Vec<_> = drafts.changes.drain(..).map(Step::Change).collect();
        if queries.len() == 1 {
            return Ok(Write { queries, passed: Vec::new(), steps, main, answer });
        }
        let changes = steps.len();
        for query in &mut queries {
            raise(&mut query.output.rel);
            drop_unread(&mut query.output.rel);
        }
        for lock in std::mem::take(&mut drafts.locks) {
            if ![lock.query].iter().chain(&lock.counts).all(|&at| stands_alone(&queries[at])) {
                let strength = lock.targets[0].strength;
                let feature = format!("{strength} in a correlated or recursive query");
                return Err(Error::unsupported(feature));
            }
            steps.push(Step::Lock(lock));
        }
        share_volatile(&mut queries, first_private, &mut drafts, &mut steps);

        // As in PostgreSQL, a change runs when its rows are first needed. The rest run last to first.
        let write = Write { queries, passed: drafts.passed, steps, main, answer };
        let mut order = Order { write: &write, begun: HashSet::new(), steps: Vec::new() };
        main.into_iter().for_each(|step| order.run(step));
        write.answer.iter().for_each(|answer| order.supply(answer.query));
        (0..changes).rev().for_each(|step| order.run(step));
        let order = order.steps;
        Ok(Write {
            steps: order.iter().map(|&at| write.steps[at].clone()).collect(),
            main: order.iter().position(|&at| Some(at) == main),
            ..write
        })
    }
}

/// Gives a draft the `WITH` queries that stand at the top of `bound`.
pub(super) fn enclose(draft: &mut Relation, bound: &Rel) {
    match bound {
        Rel::Let { binding, body } => {
            enclose(draft, body);
            draft.rel = Rel::Let { binding: binding.clone(), body: Box::new(draft.rel.take()) };
        }
        Rel::Loop { bindings, limit, body } => {
            enclose(draft, body);
            let body = Box::new(draft.rel.take());
            draft.rel = Rel::Loop { bindings: bindings.clone(), limit: *limit, body };
        }
        _ => {}
    }
}

/// Whether it reads no column and no `WITH` query but its own.
fn stands_alone(query: &Query) -> bool {
    let (rel, mut columns, mut locals) = (&query.output.rel, HashSet::new(), HashSet::new());
    rel.walk(&mut |rel| {
        columns.extend(rel.defined());
        locals.extend(rel.bindings().iter().map(|binding| binding.id));
    });
    !rel.has_expr(&|expr| !expr.reads_only(|id| columns.contains(&id)))
        && rel.locals_read().iter().all(|id| locals.contains(id))
}

/// Finishing computes a query's output on top of its `WITH` queries. This puts them on top again.
fn raise(rel: &mut Rel) {
    let Rel::Map { input, .. } = rel else { return };
    raise(input);
    let mut top = input.take();
    let (Rel::Let { body, .. } | Rel::Loop { body, .. }) = &mut top else {
        **input = top;
        return;
    };
    **input = body.take();
    **body = rel.take();
    raise(body);
    *rel = top;
}

/// Removes the unread ones among the `WITH` queries at the top, so that a query waits only for the
/// steps that it needs.
fn drop_unread(rel: &mut Rel) {
    if let Rel::Let { body, .. } | Rel::Loop { body, .. } = rel {
        drop_unread(body);
        let (read, mut body) = (body.locals_read(), body.take());
        if !rel.bindings().iter().any(|binding| read.contains(&binding.id)) {
            *rel = body;
        } else if let Rel::Let { body: place, .. } | Rel::Loop { body: place, .. } = rel {
            **place = body.take();
        }
    }
}

/// Each query computes its own copy of a `WITH` query, which will not do if that is volatile.
fn share_volatile(
    queries: &mut Vec<Query>,
    first_private: LocalId,
    drafts: &mut Drafts<'_>,
    steps: &mut Vec<Step>,
) {
    let mut shared: HashMap<LocalId, Rel> = HashMap::new();
    for at in 0..queries.len() {
        let (mut rel, mut above) = (queries[at].output.rel.take(), Vec::new());
        while let Rel::Let { mut binding, body } = rel {
            if binding.id < first_private && binding.value.rel.is_volatile() {
                let read = shared.entry(binding.id).or_insert_with(|| {
                    let Output { rel, columns } = binding.value.clone();
                    let pool = queries[at].columns.clone();
                    let name = pool.local_name(binding.id);
                    let (passed, read) = drafts.pass(name, columns.iter().copied(), None);
                    let mut output = Output { rel: rel.under(above.clone()), columns };
                    drop_unread(&mut output.rel);
                    steps.push(Step::Compute { query: queries.len(), passed });
                    queries.push(Query { output, order: Vec::new(), columns: pool });
                    read
                });
                binding.value.rel = read.clone();
            }
            above.push(*binding);
            rel = *body;
        }
        queries[at].output.rel = rel.under(above);
    }
}

struct Order<'w> {
    write: &'w Write,
    begun: HashSet<usize>,
    steps: Vec<usize>,
}

impl Order<'_> {
    fn run(&mut self, at: usize) {
        if !self.begun.insert(at) {
            return;
        }
        match &self.write.steps[at] {
            Step::Compute { query, .. } => self.supply(*query),
            Step::Lock(lock) => {
                lock.counts.iter().chain([&lock.query]).for_each(|&it| self.supply(it))
            }
            Step::Change(change) => {
                self.supply(change.query);
                if let Some(update) = change.conflict_update() {
                    self.supply(update.query);
                }
            }
        }
        self.steps.push(at);
    }

    /// Runs the steps whose rows a query reads.
    fn supply(&mut self, query: usize) {
        let write = self.write;
        write.queries[query].output.rel.walk(&mut |rel| {
            let Rel::Get { source: Source::Stored(id), .. } = rel else { return };
            let fills = |step: &Step| match *step {
                Step::Compute { passed, .. }
                | Step::Lock(Lock { passed, .. })
                | Step::Change(Change { returning: Some(passed), .. }) => {
                    write.passed[passed].id == *id
                }
                Step::Change(_) => false,
            };
            if let Some(at) = write.steps.iter().position(fills) {
                self.run(at);
            }
        });
    }
}
