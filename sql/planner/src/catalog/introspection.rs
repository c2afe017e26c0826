//! The schema `tidewell`, whose relations tell the server's state.
//!
//! Each is a plain view of a function that asks the session for its rows. A new one needs an entry
//! in [`RELATIONS`], and an answer from the session.

use std::sync::{Arc, LazyLock};

use tidewell_data::Type::{self, Bool, Int8, Interval, Text};
use tidewell_data::{Column, Error, Generator, Result, TableFunction, Value, interrupt};
use tidewell_plan::{ArrangementId, Columns, Expr, Output, Query, Rel};

use super::{Catalog, Edit, Field, Object, ObjectKind, View};

pub const INTROSPECTION_SCHEMA: &str = "tidewell";

/// Far above the ids that the engine hands out, and low enough for their types to have OIDs.
const FIRST_ID: u64 = 1 << 30;

/// The name and type of each column.
type Heading = &'static [(&'static str, Type)];

const RELATIONS: [(&str, Heading); 1] = [(
    "views",
    &[
        ("schema", Text),
        ("name", Text),
        ("status", Text),
        ("lag", Interval),
        ("state_bytes", Int8),
        ("coordination_free", Bool),
    ],
)];

static INTROSPECT: LazyLock<TableFunction> = LazyLock::new(|| TableFunction {
    id: "introspect(text)".to_owned(),
    name: "introspect",
    body: Box::new(|arguments, row, env| {
        let session = env.session.as_deref().ok_or_else(|| unmaintainable("a view"))?;
        let relation = String::from_utf8_lossy(arguments[0].get(row).bytes());
        let columns = interrupt::shield(|| session.introspect(&relation))?;
        Ok(Box::new(Listing { columns, next: 0 }))
    }),
});

/// The objects of the schema.
pub(super) fn objects() -> impl Iterator<Item = Arc<Object>> {
    (FIRST_ID..).zip(RELATIONS).map(|(id, (name, fields))| {
        let mut pool = Columns::default();
        let columns: Vec<_> = fields.iter().map(|(name, ty)| pool.add(*name, ty.clone())).collect();
        let rel = Rel::FlatMap {
            input: Box::new(Rel::unit()),
            function: &INTROSPECT,
            args: vec![Expr::literal(Value::Bytes(name.as_bytes().into()), Text)],
            columns: columns.clone(),
            ordinal: None,
        };
        let query = Query { output: Output { rel, columns }, order: Vec::new(), columns: pool };
        let fields = fields.iter().map(|(name, ty)| Field::new(*name, ty.clone())).collect();
        Arc::new(Object {
            id: ArrangementId(id),
            schema: INTROSPECTION_SCHEMA.to_owned(),
            name: name.to_owned(),
            retention: std::time::Duration::ZERO,
            dependencies: Vec::new(),
            kind: ObjectKind::View(View::new(fields, query)),
        })
    })
}

/// `what` would be maintained, and no commit tells when these relations change.
pub(crate) fn check_no_introspection(query: &Query, what: &str) -> Result<()> {
    let mut reads = false;
    query.output.rel.walk(&mut |rel| {
        reads |= matches!(rel, Rel::FlatMap { function, .. } if std::ptr::eq(*function, &*INTROSPECT));
    });
    if reads { Err(unmaintainable(what)) } else { Ok(()) }
}

fn unmaintainable(what: &str) -> Error {
    Error::unsupported(format!("a relation of the schema {INTROSPECTION_SCHEMA} in {what}"))
        .with_hint("Read it with SELECT, or through a view that is not materialized.")
}

impl Catalog {
    pub(super) fn check_editable(&self, edit: &Edit) -> Result<()> {
        let is_inside = |object: &Arc<Object>| object.schema == INTROSPECTION_SCHEMA;
        let touches = match edit {
            Edit::Create(object) | Edit::Replace(object) => {
                is_inside(object) || self.get(object.id).is_some_and(is_inside)
            }
            Edit::Drop(id) => self.get(*id).is_some_and(is_inside),
            Edit::CreateSchema(name) | Edit::DropSchema(name) => name == INTROSPECTION_SCHEMA,
        };
        if touches {
            fail!(INSUFFICIENT_PRIVILEGE, "the schema {INTROSPECTION_SCHEMA} is read-only");
        }
        Ok(())
    }
}

struct Listing {
    columns: Vec<Column>,
    next: usize,
}

impl Generator for Listing {
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize {
        let count = limit.min(self.columns.first().map_or(0, Column::len) - self.next);
        for (out, all) in columns.iter_mut().zip(&self.columns) {
            (self.next..self.next + count).for_each(|row| out.push(all.get(row)));
        }
        self.next += count;
        count
    }
}
