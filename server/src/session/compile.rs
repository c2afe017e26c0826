//! Plans a statement, and keeps the plan for as long as what it assumes still holds.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState, Type};
use tidewell_plan::physical::Plan;
use tidewell_plan::{Arrangement, ArrangementId, Mode, Query, Rel, Source};
use tidewell_planner::{
    Catalog, CatalogStorage, Context, CopyOut, Field, Parameters, Planned, RowSource, Select, Work,
    Write,
};

use super::optimize::{Only, SMALL_ROWS, WithPassed};
use super::settings::Planning;
use super::{Prepared, RESULT_TYPE_CHANGED, Session};

/// A plan is made again when a relation has grown or shrunk by this factor.
const REPLAN_FACTOR: usize = 4;

/// A planned statement, and all that its plan assumes.
pub(super) struct Compiled {
    pub(super) work: Work,
    pub(super) fields: Option<Rc<[Field]>>,
    pub(super) catalog: Catalog,
    pub(super) parameters: Vec<Type>,
    /// One for each of its queries.
    pub(super) plans: Vec<Arc<Plan>>,
    /// For a write, the arrangements that its plans and its rechecks may read.
    pub(super) reads: Vec<ArrangementId>,
    /// By query. Each is planned when it is first needed.
    rechecks: RefCell<BTreeMap<usize, Rc<Recheck>>>,
    planning: Rc<Planning>,
    sizes: Vec<(ArrangementId, usize)>,
}

/// The plan of a [`Write::recheck`].
pub(super) struct Recheck {
    pub(super) plan: Plan,
    pub(super) relations: Vec<Arrangement>,
}

impl Compiled {
    /// The plan of the query that a `SELECT` or a `COPY … TO` runs.
    pub(super) fn plan(&self) -> Result<Arc<Plan>> {
        self.plans.first().cloned().ok_or_else(|| Error::internal("the statement has no query"))
    }

    /// The relations and indexes that it reads as they are now.
    pub(super) fn present_reads(&self) -> Vec<ArrangementId> {
        match &self.work {
            Work::Select(Select { as_of: Some(_), .. }) => Vec::new(),
            Work::Subscribe(to)
            | Work::CopyOut(CopyOut { source: RowSource::Subscribe(to), .. }) => to.reads.clone(),
            _ => self.plans.iter().flat_map(|plan| &plan.inputs).map(|it| it.id).collect(),
        }
    }
}

impl Session {
    /// The statement's plan: the last one, if what that assumed still holds.
    pub(super) fn compile(&self, prepared: &Prepared) -> Result<Rc<Compiled>> {
        if let Some(compiled) = prepared.compiled.borrow().as_ref().filter(|c| self.is_current(c)) {
            return Ok(Rc::clone(compiled));
        }
        let statement = prepared.plannable().ok_or_else(|| Error::internal("nothing to plan"))?;
        let compiled = self.with_context(prepared, |context| {
            let Planned { work, parameters } = tidewell_planner::plan(statement, context)?;
            let sizes = RefCell::new(Vec::new());
            let contents = |id| {
                let contents = self.database.engine.contents(id);
                sizes.borrow_mut().push((id, contents.rows));
                contents
            };
            let catalog = CatalogStorage { catalog: context.catalog, contents: &contents };
            let (queries, passed) = queries_of(&work);
            let storage = WithPassed { catalog, passed };
            let optimize = |query: &Query| self.optimize_over(query.clone(), Mode::Once, &storage);
            let plans: Vec<_> = queries.iter().map(optimize).map(Arc::new).collect();
            let reads = write_of(&work).map(|write| reads_of(write, &plans)).unwrap_or_default();
            let mut sizes = sizes.into_inner();
            sizes.sort_unstable();
            sizes.dedup_by_key(|(id, _)| *id);
            let (catalog, planning) = (context.catalog.clone(), self.settings.planning());
            let fields = fields_of(&work);
            Ok(Rc::new(Compiled {
                work,
                fields,
                catalog,
                reads,
                rechecks: RefCell::default(),
                parameters,
                plans,
                planning,
                sizes,
            }))
        })?;
        if prepared.fields.is_some() && prepared.fields != compiled.fields {
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, RESULT_TYPE_CHANGED));
        }
        prepared.compiled.replace(Some(Rc::clone(&compiled)));
        Ok(compiled)
    }

    pub(super) fn recheck_plan(
        &self,
        compiled: &Compiled,
        write: &Write,
        query: usize,
    ) -> Rc<Recheck> {
        let mut rechecks = compiled.rechecks.borrow_mut();
        Rc::clone(rechecks.entry(query).or_insert_with(|| {
            let (query, relations) = write.recheck(query);
            let contents = |id| self.database.engine.contents(id);
            let catalog = CatalogStorage { catalog: &compiled.catalog, contents: &contents };
            let all = WithPassed { catalog, passed: &[&write.passed[..], &relations].concat() };
            let plan =
                self.optimize_over(query, Mode::Once, &Only { all, indexes: &compiled.reads });
            Rc::new(Recheck { plan, relations })
        }))
    }

    pub(super) fn with_context<T>(
        &self,
        prepared: &Prepared,
        plan: impl FnOnce(&Context<'_>) -> Result<T>,
    ) -> Result<T> {
        let (planning, catalog) = (self.settings.planning(), self.catalog());
        plan(&Context {
            catalog: &catalog,
            text: &prepared.text,
            database: &self.database.name,
            user: self.user(&catalog),
            search_path: &planning.search_path,
            temporary_schema: &self.temporary_schema,
            recursion_limit: planning.recursion_limit,
            parameters: prepared
                .parameters
                .as_deref()
                .map_or(Parameters::None, Parameters::Declared),
            env: &|| self.env(Vec::new()),
            new_id: &|| self.database.engine.new_id(),
        })
    }

    fn is_current(&self, compiled: &Compiled) -> bool {
        let is_near = |&(id, then): &(ArrangementId, usize)| {
            let now = self.database.engine.row_count(id);
            now.max(then) / REPLAN_FACTOR < now.min(then).max(SMALL_ROWS)
        };
        compiled.catalog.version() == self.catalog().version()
            && compiled.planning == self.settings.planning()
            && compiled.sizes.iter().all(is_near)
    }
}

pub(super) fn write_of(work: &Work) -> Option<&Write> {
    match work {
        Work::Write(write) | Work::CopyOut(CopyOut { source: RowSource::Write(write), .. }) => {
            Some(write)
        }
        _ => None,
    }
}

fn reads_of(write: &Write, plans: &[Arc<Plan>]) -> Vec<ArrangementId> {
    let mut reads: Vec<_> = plans.iter().flat_map(|plan| &plan.inputs).map(|it| it.id).collect();
    for query in write.queries.iter().filter(|_| write.locks_found_rows()) {
        query.output.rel.walk(&mut |rel| {
            if let Rel::Get { source: Source::Stored(id), .. } = rel {
                reads.push(*id);
            }
        });
    }
    reads.sort_unstable();
    reads.dedup();
    reads.retain(|&id| write.passed.iter().all(|own| own.id != id));
    reads
}

fn queries_of(work: &Work) -> (&[Query], &[Arrangement]) {
    match work {
        Work::Select(Select { query, .. })
        | Work::CopyOut(CopyOut { source: RowSource::Select(Select { query, .. }), .. }) => {
            (std::slice::from_ref(query), &[])
        }
        _ => write_of(work).map_or((&[], &[]), |write| (&write.queries, &write.passed)),
    }
}

fn fields_of(work: &Work) -> Option<Rc<[Field]>> {
    match work {
        Work::Select(select) => Some(select.fields.as_slice().into()),
        Work::Subscribe(request) if request.tail.is_none() => {
            Some(request.fields.as_slice().into())
        }
        Work::Write(write) => write.answer.as_ref().map(|answer| answer.fields.as_slice().into()),
        Work::Explain(explain) => Some(super::explain::fields(explain.format)),
        _ => None,
    }
}
