//! The things that have a name in a schema.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tidewell_data::{NamedType, RecordType, Result, Type};
use tidewell_functions::types::FIRST_USER_OID;
use tidewell_plan::{ArrangementId, Layout, Query};

use super::{Domain, ForeignKey, Sequence, Table, UniqueKey};
use crate::access::{Privileges, Rights};
use crate::stored::form;

/// The type modifier of a value that has none.
pub const NO_TYPMOD: i32 = tidewell_functions::types::NO_MODIFIER;

#[derive(Clone, Debug)]
pub struct Object {
    /// Also names its arrangement, if it has one.
    pub id: ArrangementId,
    pub schema: String,
    pub name: String,
    /// The objects that its definition names.
    pub dependencies: Vec<ArrangementId>,
    /// `retain_history`, or zero.
    pub retention: Duration,
    pub kind: ObjectKind,
    pub(crate) comments: Arc<BTreeMap<Commented, String>>,
    /// A materialized view `WITH NO DATA`. It is kept up to date, but cannot be read before a `REFRESH`.
    pub is_withheld: bool,
    /// A part of a relation has the owner of that.
    pub(crate) rights: Rights,
}

/// The part of an object that a comment is on. The names are stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Commented {
    Whole,
    /// By its stored position.
    Column(usize),
    /// A check or a foreign key.
    Constraint(String),
    /// The constraint whose index this is.
    KeyConstraint,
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
    Sequence(Sequence),
    /// `CREATE TYPE … AS ENUM`.
    Enum(Type),
    /// `CREATE TYPE … AS (…)`.
    Composite(Vec<Field>),
    Domain(Arc<Domain>),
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
pub struct View {
    pub fields: Vec<Field>,
    /// Reads other plain views as if they were stored, so it outlives their indexes.
    pub(crate) query: Query,
    /// What is stored of it, unless it is built in.
    pub(crate) source: Option<Arc<form::Source>>,
}

#[derive(Clone, Debug)]
pub struct Index {
    pub relation: ArrangementId,
    pub layout: Arc<Layout>,
    pub unique: Option<Arc<UniqueKey>>,
    /// The stored columns that its definition names.
    pub(crate) columns: Vec<usize>,
    /// What is stored of its key.
    pub(crate) source: Arc<form::IndexKey>,
}

impl View {
    pub(crate) fn new(fields: Vec<Field>, query: Query) -> Self {
        Self { fields, query, source: None }
    }
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, typmod: NO_TYPMOD }
    }
}

impl Object {
    /// It depends on nothing.
    pub(crate) fn new(id: ArrangementId, schema: String, name: String, kind: ObjectKind) -> Self {
        let (dependencies, retention, comments, is_withheld, rights) = Default::default();
        Self { id, schema, name, dependencies, retention, kind, comments, is_withheld, rights }
    }

    /// Those that can be held on it.
    pub(crate) fn privileges(&self) -> Privileges {
        match self.kind {
            ObjectKind::Sequence(_) => Privileges::OF_SEQUENCE,
            _ => Privileges::OF_TABLE,
        }
    }

    pub(crate) fn foreign_keys(&self) -> &[Arc<ForeignKey>] {
        if let ObjectKind::Table(table) = &self.kind { &table.foreign_keys } else { &[] }
    }

    /// The word for it in messages.
    pub fn noun(&self) -> &'static str {
        match self.kind {
            ObjectKind::Table(_) => "table",
            ObjectKind::View(_) => "view",
            ObjectKind::MaterializedView(_) => "materialized view",
            ObjectKind::Index(_) | ObjectKind::PrimaryKey { .. } => "index",
            ObjectKind::Sequence(_) => "sequence",
            ObjectKind::Enum(_) | ObjectKind::Composite(_) | ObjectKind::Domain(_) => "type",
        }
    }

    pub fn has_arrangement(&self) -> bool {
        use ObjectKind::{Index, MaterializedView, Table};
        matches!(self.kind, Table(_) | MaterializedView(_) | Index(_))
    }

    /// The columns of a table, a view or a composite type.
    pub fn fields(&self) -> Option<Vec<Field>> {
        match &self.kind {
            ObjectKind::Table(table) => Some(table.fields()),
            ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
                Some(view.fields.clone())
            }
            ObjectKind::Composite(fields) => Some(fields.clone()),
            _ => None,
        }
    }

    /// The type that has its name: an enum, a composite type, or the type of a relation's rows.
    pub fn as_type(&self) -> Option<Type> {
        if let ObjectKind::Enum(ty) = &self.kind {
            return Some(ty.clone());
        }
        let (fields, modifiers) =
            self.fields()?.into_iter().map(|field| ((field.name, field.ty), field.typmod)).unzip();
        let named = Some(NamedType { modifiers, ..named_type(self.id, &self.name) });
        Some(Type::Record(Arc::new(RecordType { named, fields })))
    }

    pub fn as_sequence(&self) -> Result<&Sequence> {
        match &self.kind {
            ObjectKind::Sequence(sequence) => Ok(sequence),
            _ => fail!(WRONG_OBJECT_TYPE, "\"{}\" is not a sequence", self.name),
        }
    }

    /// The relation that it is a part of, and is dropped with.
    pub fn owner(&self) -> Option<ArrangementId> {
        match &self.kind {
            ObjectKind::Index(index) => Some(index.relation),
            ObjectKind::PrimaryKey { table } => Some(*table),
            ObjectKind::Sequence(sequence) => sequence.owner.map(|(table, _)| table),
            _ => None,
        }
    }

    /// The key that its arrangement keeps unique.
    pub fn unique_key(&self) -> Option<&UniqueKey> {
        match &self.kind {
            ObjectKind::Table(table) if !table.has_row_id() => table.primary_key.as_deref(),
            ObjectKind::Index(index) => index.unique.as_deref(),
            _ => None,
        }
    }
}

/// Each object has two OIDs: one for its type, and one for arrays of that.
pub(crate) fn named_type(id: ArrangementId, name: &str) -> NamedType {
    let oid = (id.0 as u32).wrapping_mul(2).wrapping_add(FIRST_USER_OID);
    NamedType { name: name.to_owned(), oid, modifiers: Vec::new() }
}

/// Adds the objects that define `ty`, or the types inside it.
pub(crate) fn type_objects(ty: &Type, found: &mut impl Extend<ArrangementId>) {
    let named = match ty {
        Type::Array(element) => return type_objects(element, found),
        Type::Enum(labels) => &labels.named,
        Type::Record(record) => match &record.named {
            Some(named) => named,
            None => return record.fields.iter().for_each(|(_, ty)| type_objects(ty, found)),
        },
        _ => return,
    };
    found.extend([object_id(named.oid)]);
}

/// The inverse of [`named_type`].
pub(crate) fn object_id(oid: u32) -> ArrangementId {
    ArrangementId((oid.wrapping_sub(FIRST_USER_OID) / 2).into())
}
