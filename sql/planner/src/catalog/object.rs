//! The things that have a name in a schema.

use std::sync::Arc;

use tidewell_data::Type;
use tidewell_plan::{ArrangementId, Layout, Query};

/// The type modifier of a value that has none.
pub const NO_TYPMOD: i32 = tidewell_functions::types::NO_MODIFIER;

#[derive(Clone, Debug)]
pub struct Object {
    /// Also names its arrangement, if it has one.
    pub id: ArrangementId,
    pub schema: String,
    pub name: String,
    /// The statement that made it.
    pub sql: String,
    /// The objects that its definition names.
    pub dependencies: Vec<ArrangementId>,
    pub kind: ObjectKind,
}

#[derive(Clone, Debug)]
pub enum ObjectKind {
    Table(Arc<Table>),
    View(View),
    MaterializedView(View),
    Index(Index),
    /// Holds the name of a table's primary key. The arrangement is the table's own.
    PrimaryKey {
        table: ArrangementId,
    },
}

/// A column as a client sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    /// As PostgreSQL encodes it, or [`NO_TYPMOD`].
    pub typmod: i32,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub id: ArrangementId,
    pub name: String,
    pub columns: Vec<TableColumn>,
    /// Without one, stored column 0 is a hidden `bigint` row id, and is the layout's key.
    pub primary_key: Option<Arc<UniqueKey>>,
    pub layout: Arc<Layout>,
}

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub field: Field,
    /// Its position in the stored row.
    pub stored: usize,
    pub not_null: bool,
}

/// What the report of a duplicate key needs.
#[derive(Clone, Debug)]
pub struct UniqueKey {
    /// The constraint's name.
    pub name: String,
    pub parts: Vec<KeyPart>,
}

#[derive(Clone, Debug)]
pub struct KeyPart {
    /// A column's name, or an expression's text.
    pub label: String,
    /// Reads the stored row by position.
    pub value: tidewell_plan::Expr,
}

#[derive(Clone, Debug)]
pub struct View {
    pub fields: Vec<Field>,
    /// Reads other plain views as if they were stored, so it outlives their indexes.
    pub(crate) query: Query,
}

#[derive(Clone, Debug)]
pub struct Index {
    pub relation: ArrangementId,
    pub layout: Arc<Layout>,
    pub unique: Option<Arc<UniqueKey>>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, typmod: NO_TYPMOD }
    }
}

impl Table {
    pub fn has_row_id(&self) -> bool {
        self.primary_key.is_none()
    }
}

impl Object {
    /// The word for it in messages.
    pub fn noun(&self) -> &'static str {
        match self.kind {
            ObjectKind::Table(_) => "table",
            ObjectKind::View(_) => "view",
            ObjectKind::MaterializedView(_) => "materialized view",
            ObjectKind::Index(_) | ObjectKind::PrimaryKey { .. } => "index",
        }
    }

    pub fn has_arrangement(&self) -> bool {
        !matches!(self.kind, ObjectKind::View(_) | ObjectKind::PrimaryKey { .. })
    }

    /// The relation that it is a part of, and is dropped with.
    pub fn owner(&self) -> Option<ArrangementId> {
        match &self.kind {
            ObjectKind::Index(index) => Some(index.relation),
            ObjectKind::PrimaryKey { table } => Some(*table),
            _ => None,
        }
    }

    /// The key that its arrangement keeps unique.
    pub fn unique_key(&self) -> Option<&UniqueKey> {
        match &self.kind {
            ObjectKind::Table(table) => table.primary_key.as_deref(),
            ObjectKind::Index(index) => index.unique.as_deref(),
            _ => None,
        }
    }
}
