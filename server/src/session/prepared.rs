//! Parsed statements, and the plans that they keep.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState, Type};
use tidewell_functions::types;
use tidewell_plan::physical::Plan;
use tidewell_plan::{
    Arrangement, ArrangementId, Contents, Mode, Query, Rel, Source, Storage, StoredRelation,
};
use tidewell_planner::{
    Catalog, CatalogStorage, Context, CopyOut, Field, Parameters, Planned, RowSource, Select, Work,
    Write,
};
use tidewell_syntax::ast::{CopySubject, Statement, StatementKind};

use super::Session;
use super::settings::{self, Planning};

/// A plan is made again when a relation has grown or shrunk by this factor.
const REPLAN_FACTOR: usize = 4;

/// Below this many rows, sizes hardly matter to a plan.
const SMALL_ROWS: usize = 16;

pub(crate) const RESULT_TYPE_CHANGED: &str = "cached plan must not change result type";

pub(crate) struct Prepared {
    /// What the positions in errors refer to.
    pub(crate) text: Rc<str>,
    pub(super) statement: Option<Statement>,
    /// `None` if the statement can have none.
    parameters: Option<Vec<Type>>,
    /// The columns that the client was promised.
    fields: Option<Rc<[Field]>>,
    compiled: RefCell<Option<Rc<Compiled>>>,
}

/// A planned statement, and all that its plan assumes.
pub(super) struct Compiled {
    pub(super) work: Work,
    pub(super) fields: Option<Rc<[Field]>>,
    pub(super) catalog: Catalog,
    parameters: Vec<Type>,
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

impl Prepared {
    /// A statement without parameters, which is planned when it is executed.
    pub(crate) fn new(text: Rc<str>, statement: Option<Statement>) -> Self {
        Self { text, statement, parameters: None, fields: None, compiled: RefCell::default() }
    }

    pub(crate) fn parameters(&self) -> &[Type] {
        self.parameters.as_deref().unwrap_or_default()
    }

    pub(crate) fn subscribes(&self) -> bool {
        match self.plannable().map(|statement| &statement.kind) {
            Some(StatementKind::Copy(copy)) => matches!(copy.subject, CopySubject::Subscribe(_)),
            kind => matches!(kind, Some(StatementKind::Subscribe(_))),
        }
    }

    pub(super) fn kind(&self) -> Option<&StatementKind> {
        self.statement.as_ref().map(|statement| &statement.kind)
    }

    /// The part that can be planned ahead of execution.
    fn plannable(&self) -> Option<&Statement> {
        use StatementKind::{Copy, Declare, Dml, Explain, Subscribe};
        match self.kind()? {
            Declare(declare) => Some(&declare.statement),
            Dml(_) | Copy(_) | Subscribe(_) | Explain { .. } => self.statement.as_ref(),
            _ => None,
        }
    }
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
    /// Plans a statement and names it. Parameters that are `Unknown` or undeclared are inferred.
    pub(crate) fn prepare(
        &mut self,
        name: &str,
        mut prepared: Prepared,
        declared: Vec<Type>,
    ) -> Result<()> {
        self.database.wait_until_loaded(&self.cancel)?;
        self.check_usable(&prepared)?;
        prepared.parameters = Some(declared);
        if prepared.plannable().is_some() {
            self.refresh_catalog()?;
            let compiled = self.compile(&prepared)?;
            prepared.parameters = Some(compiled.parameters.clone());
            prepared.fields = compiled.fields.clone();
        }
        if !name.is_empty() && self.statements.contains_key(name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
        }
        self.statements.insert(name.to_owned(), Rc::new(prepared));
        Ok(())
    }

    /// The type that a client declares for a parameter: a built-in one, or one of the catalog's.
    pub(crate) fn type_by_oid(&self, oid: u32) -> Result<Type> {
        types::by_oid(oid).or_else(|unknown| {
            let catalog = self.catalog();
            let defined = catalog.objects().filter_map(|object| object.as_type());
            let mut with_arrays = defined.flat_map(|ty| [ty.clone().array(), ty]);
            with_arrays.find(|ty| types::info(ty).oid == oid).ok_or(unknown)
        })
    }

    pub(crate) fn statement(&self, name: &str) -> Result<Rc<Prepared>> {
        self.statements.get(name).cloned().ok_or_else(|| {
            let message = match name {
                "" => "unnamed prepared statement does not exist".to_owned(),
                _ => format!("prepared statement \"{name}\" does not exist"),
            };
            Error::new(SqlState::INVALID_SQL_STATEMENT_NAME, message)
        })
    }

    pub(crate) fn close_statement(&mut self, name: &str) {
        self.statements.remove(name);
    }

    /// The columns of a prepared statement's rows, if it answers with rows.
    pub(crate) fn describe(&self, prepared: &Prepared) -> Result<Option<Rc<[Field]>>> {
        Ok(match prepared.kind() {
            Some(StatementKind::Show(name)) => Some(settings::show_fields(name.as_ref())?),
            Some(StatementKind::Execute { name, .. }) => self.statement(&name.name)?.fields.clone(),
            Some(StatementKind::Fetch(fetch)) => {
                self.portals.get(&fetch.cursor.name).and_then(|cursor| cursor.fields.clone())
            }
            Some(StatementKind::Declare(_)) => None,
            _ => prepared.fields.clone(),
        })
    }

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

    pub(super) fn optimize(&self, query: Query, mode: Mode) -> Plan {
        let contents = |id| self.database.engine.contents(id);
        let storage = CatalogStorage { catalog: &self.catalog(), contents: &contents };
        self.optimize_over(query, mode, &storage)
    }

    pub(super) fn optimize_over(
        &self,
        query: Query,
        mode: Mode,
        storage: &dyn tidewell_plan::Storage,
    ) -> Plan {
        let planning = self.settings.planning();
        let lattices = planning.lattice_paths && mode == Mode::Maintained;
        // A kernel runs on one worker, so a cluster's loops go by partitioned rounds or deltas.
        let kernels = lattices && !self.database.engine.is_cluster();
        let mut plan = match (planning.optimizer, kernels) {
            (true, true) => tidewell_plan::optimize_with_kernels(query, storage),
            (true, false) => tidewell_plan::optimize(query, mode, storage),
            (false, _) => tidewell_plan::plan_plainly(query, mode, storage),
        };
        if lattices {
            plan.analyze(&|id| self.database.engine.growth(id));
        }
        plan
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

/// The catalog, and the relations that the steps of a write pass on.
pub(super) struct WithPassed<'a> {
    pub(super) catalog: CatalogStorage<'a>,
    pub(super) passed: &'a [Arrangement],
}

impl Storage for WithPassed<'_> {
    fn describe(&self, relation: ArrangementId) -> StoredRelation {
        match self.passed.iter().find(|passed| passed.id == relation) {
            Some(passed) => StoredRelation {
                arrangements: vec![passed.clone()],
                contents: Contents::sized(SMALL_ROWS),
            },
            None => self.catalog.describe(relation),
        }
    }
}

/// The relations, with none but some of their indexes.
struct Only<'a> {
    all: WithPassed<'a>,
    indexes: &'a [ArrangementId],
}

impl Storage for Only<'_> {
    fn describe(&self, relation: ArrangementId) -> StoredRelation {
        let mut stored = self.all.describe(relation);
        stored.arrangements.retain(|it| it.id == relation || self.indexes.contains(&it.id));
        stored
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
