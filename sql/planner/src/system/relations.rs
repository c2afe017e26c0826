//! The objects of the system's schemas, which every catalog starts with.

use std::sync::LazyLock;

use tidewell_data::{
    Column, Datum, Env, Error, Generator, Result, TableFunction, Type, Value, interrupt,
};
use tidewell_functions::types;
use tidewell_plan::{ArrangementId, ColumnId, Columns, Expr, Output, Query, Rel};
use tidewell_syntax::ast::StatementKind;

use super::oids::system_id;
use super::{INFORMATION_SCHEMA, INTROSPECTION_SCHEMA, SYSTEM_SCHEMA};
use crate::bind::Binder;
use crate::{Catalog, Context, DEFAULT_SCHEMA, Field, Object, ObjectKind, Parameters, View};

/// The views of `views.sql` are numbered from here.
const FIRST_VIEW_OID: u32 = 13_100;

/// Binding recurses, and the first catalog may be asked for on any thread.
const STACK_BYTES: usize = 32 << 20;

pub(super) const SEQUENCE_PREFIX: &str = "sequence ";

struct Computed {
    schema: &'static str,
    name: &'static str,
    oid: u32,
    fields: Vec<Field>,
}

static COMPUTED: LazyLock<Vec<Computed>> = LazyLock::new(|| {
    let mut all = Vec::new();
    let known: Vec<_> = types::built_in().map(|ty| (types::info(&ty).name, ty)).collect();
    let lines = include_str!("relations.txt").lines().filter(|line| !line.starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace).peekable();
    while let (Some(name), Some(oid)) = (words.next(), words.next()) {
        let field = |word: &str| {
            let (name, ty) = word.split_once(':')?;
            Some(Field::new(name, known.iter().find(|it| it.0 == ty)?.1.clone()))
        };
        let fields = std::iter::from_fn(|| words.next_if(|word| word.contains(':')).map(field));
        let fields = fields.collect::<Option<_>>().expect("each column's type is built in");
        let oid = oid.parse().expect("an OID follows each name");
        let (schema, name) = name.split_once('.').unwrap_or((SYSTEM_SCHEMA, name));
        all.push(Computed { schema, name, oid, fields });
    }
    all
});

static INTROSPECT: LazyLock<TableFunction> = LazyLock::new(|| TableFunction {
    id: "introspect(text)".to_owned(),
    name: "introspect",
    body: Box::new(|arguments, row, env| {
        let relation = arguments[0].get(row);
        let session = env.session.as_deref().ok_or_else(|| unmaintainable(relation, "a view"))?;
        let relation = String::from_utf8_lossy(relation.bytes());
        let columns = interrupt::shield(|| session.introspect(&relation))?;
        Ok(Box::new(Listing { columns, next: 0 }))
    }),
});

pub(crate) fn is_system_schema(schema: &str) -> bool {
    [SYSTEM_SCHEMA, INFORMATION_SCHEMA, INTROSPECTION_SCHEMA].contains(&schema)
}

/// The catalog of a new database.
pub(crate) fn system_catalog() -> &'static Catalog {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(build);
        let built = thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(build);
        built.expect("the system's views are sound")
    });
    &CATALOG
}

pub(super) fn heading(relation: &str) -> Option<&'static [Field]> {
    COMPUTED.iter().find(|it| it.name == relation).map(|it| &it.fields[..])
}

/// The one row of a sequence, in columns for `last_value`, `log_cnt` and `is_called`.
pub(crate) fn read_sequence(id: ArrangementId, columns: Vec<ColumnId>) -> Rel {
    introspect(&format!("{SEQUENCE_PREFIX}{}", id.0), columns)
}

pub(crate) fn sequence_read_by(rel: &Rel) -> Option<ArrangementId> {
    let name = str::from_utf8(introspected(rel)?.bytes()).ok()?;
    name.strip_prefix(SEQUENCE_PREFIX)?.parse().ok().map(ArrangementId)
}

/// The name of the computed relation that this node reads.
fn introspected(rel: &Rel) -> Option<Datum<'_>> {
    let Rel::FlatMap { function, args, .. } = rel else { return None };
    std::ptr::eq(*function, &*INTROSPECT).then(|| args[0].as_literal().unwrap_or(Datum::Null))
}

/// `what` would be maintained, and no commit tells when these relations change.
pub(crate) fn check_no_introspection(query: &Query, what: &str) -> Result<()> {
    let mut outcome = Ok(());
    query.output.rel.walk(&mut |rel| {
        if let Some(relation) = introspected(rel) {
            outcome = Err(unmaintainable(relation, what));
        }
    });
    outcome
}

fn build() -> Result<Catalog> {
    let computed = COMPUTED.iter().map(|Computed { schema, name, oid, fields }| {
        let mut pool = Columns::default();
        let columns: Vec<_> = fields.iter().map(|it| pool.add(&*it.name, it.ty.clone())).collect();
        let output = Output { rel: introspect(name, columns.clone()), columns };
        let view = View::new(fields.clone(), Query { output, order: Vec::new(), columns: pool });
        Object::new(system_id(*oid), schema.to_string(), name.to_string(), ObjectKind::View(view))
    });
    let schemas = [DEFAULT_SCHEMA, SYSTEM_SCHEMA, INFORMATION_SCHEMA, INTROSPECTION_SCHEMA];
    let mut catalog = Catalog::empty().with(schemas, computed.collect())?;
    let text = include_str!("views.sql");
    for (oid, statement) in (FIRST_VIEW_OID..).zip(&tidewell_syntax::parse(text)?) {
        let StatementKind::CreateView(create) = &statement.kind else {
            return Err(Error::internal("a statement among the system's views makes no view"));
        };
        let view = Binder::new(Context {
            catalog: &catalog,
            text,
            database: "",
            user: crate::User::SUPERUSER,
            search_path: &[],
            temporary_schema: crate::TEMPORARY_PREFIX,
            recursion_limit: 1,
            parameters: Parameters::None,
            env: &Env::default,
            new_id: &|| ArrangementId(0),
        })
        .view_definition(create)?;
        let (schema, name) =
            (create.name.schema.as_deref().unwrap_or(SYSTEM_SCHEMA), &create.name.name);
        let object =
            Object::new(system_id(oid), schema.into(), name.clone(), ObjectKind::View(view));
        catalog = catalog.with([], vec![object])?;
    }
    Ok(catalog)
}

fn introspect(relation: &str, columns: Vec<ColumnId>) -> Rel {
    let args = vec![Expr::literal(Value::Bytes(relation.as_bytes().into()), Type::Text)];
    Rel::FlatMap {
        input: Box::new(Rel::unit()),
        function: &INTROSPECT,
        args,
        columns,
        ordinal: None,
    }
}

fn unmaintainable(relation: Datum<'_>, what: &str) -> Error {
    let read = match relation.bytes() {
        name if name.starts_with(SEQUENCE_PREFIX.as_bytes()) => "a sequence".to_owned(),
        name if name.starts_with(b"pg_") => format!("a relation of the schema {SYSTEM_SCHEMA}"),
        _ => format!("a relation of the schema {INTROSPECTION_SCHEMA}"),
    };
    Error::unsupported(format!("{read} in {what}"))
        .with_hint("Read it with SELECT, or through a view that is not materialized.")
}

struct Listing {
    columns: Vec<Column>,
    next: usize,
}

impl Generator for Listing {
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize {
        let count = limit.min(self.columns.first().map_or(0, Column::len) - self.next);
        for (out, all) in columns.iter_mut().zip(&self.columns) {
            out.extend_from(all, self.next..self.next + count);
        }
        self.next += count;
        count
    }
}
