//! SQL text with what it named: recording that when it is first bound, and binding it again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tidewell_data::{Column, Datum, Env, Error, Result, SequenceName, Session, Value};
use tidewell_plan::{ArrangementId, Columns, Expr, Output, Query, Rel};
use tidewell_syntax::ast::StatementKind;

use super::damaged;
use super::form::{self, Expression, Formula, Outline, OutlineKind, Source, StoredSettings};
use super::types::{TypeReader, TypeWriter};
use crate::bind::Binder;
use crate::catalog::{SequenceRange, Uses, type_objects};
use crate::statement::define::{Purpose, Row, next_value};
use crate::{
    Catalog, Context, Field, Object, ObjectKind, Parameters, Sequence, TEMPORARY_PREFIX, View,
};

const RECURSION_LIMIT: &str = "recursion_limit";

/// The other settings that decide what a definition means, or how a view is maintained.
const SETTINGS: [&str; 7] = [
    "DateStyle",
    "IntervalStyle",
    "TimeZone",
    "bytea_output",
    "extra_float_digits",
    "lattice_paths",
    "optimizer",
];

/// Objects by id.
pub(crate) type Named = BTreeMap<ArrangementId, Arc<Object>>;

/// What binding a stored text needs from outside.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub(crate) database: &'a str,
    pub(crate) env_of: &'a dyn Fn(&StoredSettings) -> Result<Env>,
    /// Is told where the text names what.
    pub(crate) uses: Option<&'a Uses>,
}

impl StoredSettings {
    pub(crate) fn of(context: &Context<'_>) -> Self {
        let session = (context.env)().session;
        let value = |name: &str| Some((name.to_owned(), session.as_ref()?.setting(name).ok()?));
        let mut values: BTreeMap<_, _> = SETTINGS.into_iter().filter_map(value).collect();
        values.insert(RECURSION_LIMIT.to_owned(), context.recursion_limit.to_string());
        Self { values, clock: session.map(|session| session.transaction_start()) }
    }

    /// Runs `bind` in a context that has these settings, and no search path.
    pub(super) fn enter<T>(
        &self,
        catalog: &Catalog,
        host: Host<'_>,
        bind: impl FnOnce(Context<'_>) -> Result<T>,
    ) -> Result<T> {
        let session = self.clock.map(|at| Arc::new(StoppedClock(at)) as Arc<dyn Session>);
        let env = Env { session, ..(host.env_of)(self)? };
        let limit = self.values.get(RECURSION_LIMIT).and_then(|text| text.parse().ok());
        bind(Context {
            catalog,
            text: "",
            database: host.database,
            user: crate::User::SUPERUSER,
            search_path: &[],
            temporary_schema: TEMPORARY_PREFIX,
            recursion_limit: limit.ok_or_else(|| damaged("there is no recursion limit"))?,
            parameters: Parameters::None,
            env: &|| env.clone(),
            new_id: &|| ArrangementId(0),
        })
    }
}

impl Source {
    pub(crate) fn new(sql: &str, named: &Named, context: &Context<'_>) -> Self {
        let mut types = TypeWriter::default();
        let named = named.values().filter_map(|object| outline(object, &mut types)).collect();
        let (search_path, settings) = (context.search_path.to_vec(), StoredSettings::of(context));
        Self { sql: sql.to_owned(), search_path, settings, named, types: types.listed }
    }

    /// The text is a `CREATE VIEW` statement of either kind.
    pub(crate) fn bind_view(&self, host: Host<'_>) -> Result<View> {
        let statements = tidewell_syntax::parse(&self.sql)?;
        let Some(StatementKind::CreateView(create)) = statements.first().map(|it| &it.kind) else {
            return Err(damaged("the text defines no view"));
        };
        self.enter(host, |context| {
            let mut binder = Binder::new(context);
            binder.defining = true;
            binder.view_definition(create)
        })
    }

    /// Runs `bind` in the context that the text first had.
    fn enter<T>(&self, host: Host<'_>, bind: impl FnOnce(Context<'_>) -> Result<T>) -> Result<T> {
        let types = TypeReader::new(&self.types)?;
        let objects = self.named.iter().map(|outline| stand_in(outline, &types, host));
        let mut schemas = self.named.iter().map(|outline| outline.schema.as_str());
        let mut catalog =
            Catalog::empty().with(schemas.clone(), objects.collect::<Result<Vec<_>>>()?)?;
        catalog.uses = host.uses.cloned();
        let temporary = schemas.find(|schema| schema.starts_with(TEMPORARY_PREFIX));
        self.settings.enter(&catalog, host, |context| {
            let temporary_schema = temporary.unwrap_or(context.temporary_schema);
            let (text, search_path) = (&self.sql, &self.search_path);
            bind(Context { text, search_path, temporary_schema, ..context })
        })
    }
}

impl Expression {
    pub(crate) fn new(source: Source, row: &Row, field: Option<&Field>) -> Self {
        let mut types = TypeWriter::default();
        let (schema, name) = (row.schema.clone(), row.name.clone());
        let row = form::Row { schema, name, columns: types.columns(&row.columns) };
        let assignments = field.map(|field| types.field(field)).into_iter().collect();
        Self { formula: Formula::Sql { source, row }, assignments, types: types.listed }
    }

    pub(crate) fn next_value(sequence: ArrangementId, field: &Field) -> Self {
        let formula = Formula::NextValue(sequence.0);
        Self { formula, assignments: Vec::new(), types: Vec::new() }.assigned_to(field)
    }

    pub(crate) fn assigned_to(mut self, field: &Field) -> Self {
        let mut types = TypeWriter::continuing(self.types);
        self.assignments.push(types.field(field));
        Self { types: types.listed, ..self }
    }

    /// The same expression, over a row whose columns are at other positions.
    pub(crate) fn moved(&self, position: impl Fn(usize) -> usize) -> Arc<Self> {
        let mut moved = self.clone();
        if let Formula::Sql { row, .. } = &mut moved.formula {
            row.columns.iter_mut().for_each(|(at, _)| *at = position(*at));
        }
        Arc::new(moved)
    }

    /// `purpose` counts only if the value is not assigned.
    pub(crate) fn bind(&self, purpose: Purpose<'_>, host: Host<'_>) -> Result<Expr> {
        const CLAUSE: &str = "stored expressions";
        let types = TypeReader::new(&self.types)?;
        let fields = types.fields(&self.assignments)?;
        let assign = |context: Context<'_>, value: Expr, fields: &[Field]| {
            let mut binder = Binder::new(context);
            fields.iter().try_fold(value, |value, field| binder.assign(value.into(), field))
        };
        match &self.formula {
            Formula::NextValue(sequence) => {
                let values = [(RECURSION_LIMIT.to_owned(), "1".to_owned())].into();
                let host = Host { env_of: &|_| Ok(Env::default()), ..host };
                StoredSettings { values, clock: None }.enter(&Catalog::empty(), host, |context| {
                    assign(context, next_value(ArrangementId(*sequence))?, &fields)
                })
            }
            Formula::Sql { source, row } => {
                let written = tidewell_syntax::parse_expression(&source.sql)?;
                let (schema, name) = (row.schema.clone(), row.name.clone());
                let row = Row { schema, name, columns: types.columns(&row.columns)? };
                let purpose = fields.first().map_or(purpose, Purpose::Value);
                source.enter(host, |context| {
                    let value = row.bind(context, context.catalog, CLAUSE, purpose, &written)?;
                    assign(context, value, fields.get(1..).unwrap_or_default())
                })
            }
        }
    }
}

/// Adds the objects that define the types of the objects' columns, and of `more`.
pub(crate) fn add_types(named: &mut Named, more: &[Field], catalog: &Catalog) {
    let mut pending: Vec<_> = named.values().filter_map(|it| it.fields()).flatten().collect();
    pending.extend_from_slice(more);
    while let Some(field) = pending.pop() {
        let mut ids = BTreeSet::new();
        type_objects(&field.ty, &mut ids);
        for object in ids.into_iter().filter_map(|id| catalog.get(id)) {
            if named.insert(object.id, Arc::clone(object)).is_none() {
                pending.extend(object.fields().unwrap_or_default());
            }
        }
    }
}

fn outline(object: &Object, types: &mut TypeWriter) -> Option<Outline> {
    let kind = match &object.kind {
        ObjectKind::Table(table) => OutlineKind::Table(types.shape(table)),
        ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
            OutlineKind::View(types.fields(&view.fields))
        }
        ObjectKind::Sequence(_) => OutlineKind::Sequence,
        ObjectKind::Domain(of) => OutlineKind::Domain(Arc::clone(&of.source)),
        ObjectKind::Enum(ty) => OutlineKind::Enum(types.ty(ty)),
        ObjectKind::Composite(fields) => OutlineKind::Composite(types.fields(fields)),
        ObjectKind::Index(_) | ObjectKind::PrimaryKey { .. } => return None,
    };
    let (schema, name) = (object.schema.clone(), object.name.clone());
    Some(Outline { id: object.id.0, schema, name, kind })
}

/// An object that binds as the outlined one did.
fn stand_in(
    Outline { id, schema, name, kind }: &Outline,
    types: &TypeReader,
    host: Host<'_>,
) -> Result<Object> {
    let kind = match kind {
        OutlineKind::Table(shape) => ObjectKind::Table(Arc::new(types.table(*id, name, shape)?)),
        OutlineKind::View(fields) => {
            // A definition reads a view as if it were stored, and never looks at its query.
            let output = Output { rel: Rel::unit(), columns: Vec::new() };
            let query = Query { output, order: Vec::new(), columns: Columns::default() };
            ObjectKind::View(View::new(types.fields(fields)?, query))
        }
        OutlineKind::Sequence => {
            let range = SequenceRange { start: 1, increment: 1, min: 1, max: 1, cycle: false };
            ObjectKind::Sequence(Sequence::new(range, None))
        }
        OutlineKind::Domain(of) => ObjectKind::Domain(Arc::clone(of).bind(host)?),
        OutlineKind::Enum(ty) => ObjectKind::Enum(types.ty(ty)?),
        OutlineKind::Composite(fields) => ObjectKind::Composite(types.fields(fields)?),
    };
    Ok(Object::new(ArrangementId(*id), schema.clone(), name.clone(), kind))
}

/// All of a session that reading a literal can consult.
#[derive(Debug)]
struct StoppedClock(i64);

fn no_session<T>() -> Result<T> {
    Err(Error::internal("a stored definition has no session"))
}

impl Session for StoppedClock {
    fn transaction_start(&self) -> i64 {
        self.0
    }

    fn statement_start(&self) -> i64 {
        self.0
    }

    fn database(&self) -> &str {
        ""
    }

    fn setting(&self, _: &str) -> Result<String> {
        no_session()
    }

    fn listed_schemas(&self) -> Vec<&str> {
        Vec::new()
    }

    fn searched_schemas(&self) -> Vec<&str> {
        Vec::new()
    }

    fn next_value(&self, _: SequenceName<'_>) -> Result<i64> {
        no_session()
    }

    fn current_value(&self, _: Option<&str>) -> Result<i64> {
        no_session()
    }

    fn set_value(&self, _: &str, _: i64, _: bool) -> Result<()> {
        no_session()
    }

    fn serial_sequence(&self, _: &str, _: &str) -> Result<Option<String>> {
        no_session()
    }

    fn introspect(&self, _: &str) -> Result<Vec<Column>> {
        no_session()
    }

    fn ask(&self, _: &str, _: &[Datum<'_>]) -> Result<Value> {
        Err(Error::unsupported("this name of an object in a stored definition"))
    }
}
