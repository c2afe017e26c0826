//! The schemas and their objects.
//!
//! A catalog is a value made of persistent trees: a copy costs nothing and an edit is logarithmic,
//! so a transaction works on a copy of its own.

mod domain;
mod foreign_key;
mod object;
mod partition;
mod partitioning;
mod schema;
mod sequence;
mod source;
mod storage;
mod table;
mod uses;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rpds::{RedBlackTreeMapSync as Map, RedBlackTreeSetSync as Set};
use tidewell_data::{Error, Result, SqlState};
use tidewell_plan::ArrangementId;

pub use domain::Domain;
pub use foreign_key::{ForeignKey, as_parent_key};
pub(crate) use object::{Commented, named_type, object_id, type_objects};
pub use object::{Field, Index, NO_TYPMOD, Object, ObjectKind, View};
pub use partition::Kinship;
pub use partitioning::Partitioning;
pub(crate) use partitioning::{Bound, Limit, Range};
pub(crate) use schema::DEFAULT_SCHEMA;
pub use schema::SchemaInfo;
pub(crate) use sequence::SequenceRange;
pub use sequence::{Counter, Sequence};
pub use source::{Origin, OriginColumn, Replica, Source};
pub use storage::CatalogStorage;
pub(crate) use table::no_column;
pub use table::{Check, Expiry, Identity, KeyPart, KeyRole, Table, TableColumn, UniqueKey};
pub(crate) use uses::{Use, Uses};

use crate::access::{Cluster, DatabaseEntry, Role, Swap};
use crate::stored::source::Named;
use crate::system::{PartOids, is_system_schema, system_catalog};

static VERSIONS: AtomicU64 = AtomicU64::new(1);

#[derive(Clone, Debug)]
pub struct Catalog {
    schemas: Map<String, Map<String, ArrangementId>>,
    /// A schema that is not here has the default.
    schema_infos: Map<String, SchemaInfo>,
    cluster: Arc<Cluster>,
    objects: Map<ArrangementId, Arc<Object>>,
    dependents: Links,
    /// From a relation to its indexes: the few of its dependents that planning a read needs.
    indexes: Links,
    /// From a table to those whose foreign keys reference it.
    children: Links,
    version: u64,
    /// The objects that names have led to. Only the copies that a definition is bound in have it.
    trace: Option<Arc<Mutex<Named>>>,
    /// Only a copy in which a stored text is bound to be shown has them.
    pub(crate) uses: Option<Uses>,
    /// Made when they are first asked for.
    part_oids: Arc<OnceLock<PartOids>>,
    facades: Arc<OnceLock<partition::Facades>>,
}

#[derive(Clone, Debug)]
pub enum Edit {
    Create(Arc<Object>),
    /// Puts a new definition in the place of the one with the same id.
    Replace(Arc<Object>),
    Drop(ArrangementId),
    CreateSchema(String),
    /// It must be empty.
    DropSchema(String),
    DescribeSchema(String, SchemaInfo),
    /// It acts on every database, as the next does.
    Role(Swap<Role>),
    Database(Swap<DatabaseEntry>),
}

impl Edit {
    /// Whether it changes the [`Cluster`], and not one database.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Role(_) | Self::Database(_))
    }
}

impl Default for Catalog {
    fn default() -> Self {
        let mut catalog = system_catalog().clone();
        catalog.schema_infos.insert_mut(DEFAULT_SCHEMA.to_owned(), SchemaInfo::of_public());
        Self { version: 0, ..catalog }
    }
}

impl Catalog {
    /// Catalogs with one version have the same contents, even if they were edited apart. An edit
    /// gives a greater one.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn get(&self, id: ArrangementId) -> Option<&Arc<Object>> {
        self.objects.get(&id)
    }

    pub fn table(&self, id: ArrangementId) -> Option<&Arc<Table>> {
        match &self.get(id)?.kind {
            ObjectKind::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn find(&self, schema: &str, name: &str) -> Option<&Arc<Object>> {
        self.get(*self.schemas.get(schema)?.get(name)?)
    }

    pub fn has_schema(&self, schema: &str) -> bool {
        self.schemas.contains_key(schema)
    }

    pub(crate) fn schemas(&self) -> impl Iterator<Item = &str> {
        self.schemas.keys().map(String::as_str)
    }

    pub(crate) fn schema_comment(&self, schema: &str) -> Option<&str> {
        self.schema_infos.get(schema)?.comment.as_deref()
    }

    pub(crate) fn schema_info(&self, schema: &str) -> SchemaInfo {
        self.schema_infos.get(schema).cloned().unwrap_or_default()
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    /// A copy with other roles and databases.
    pub fn in_cluster(&self, cluster: Arc<Cluster>) -> Self {
        Self { cluster, version: VERSIONS.fetch_add(1, Ordering::Relaxed), ..self.clone() }
    }

    pub(crate) fn part_oids(&self) -> &PartOids {
        self.part_oids.get_or_init(|| PartOids::of(self))
    }

    /// The objects of a schema, in order of name.
    pub fn contents(&self, schema: &str) -> impl Iterator<Item = &Arc<Object>> {
        self.schemas.get(schema).into_iter().flat_map(Map::values).filter_map(|&id| self.get(id))
    }

    /// In order of creation.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// The objects whose definitions name this one.
    pub fn dependents(&self, id: ArrangementId) -> impl Iterator<Item = &Arc<Object>> {
        self.dependents.from(id).filter_map(|id| self.get(id))
    }

    pub fn indexes(&self, relation: ArrangementId) -> impl Iterator<Item = &Arc<Object>> {
        self.indexes.from(relation).filter_map(|id| self.get(id))
    }

    /// A table's unique keys, each with the arrangement that keeps it, in order of creation.
    pub fn unique_keys(
        &self,
        table: ArrangementId,
    ) -> impl Iterator<Item = (ArrangementId, &UniqueKey)> {
        let arrangements = self.get(table).into_iter().chain(self.indexes(table));
        arrangements.filter_map(|object| Some((object.id, object.unique_key()?)))
    }

    /// Whether the table has a check, a foreign key or a key constraint of this name.
    pub fn has_constraint(&self, table: ArrangementId, name: &str) -> bool {
        let Some(table) = self.table(table) else { return false };
        table.checks.iter().any(|check| check.name == name)
            || table.foreign_keys.iter().any(|key| key.name == name)
            || self
                .unique_keys(table.id)
                .any(|(_, it)| it.name == name && it.role != KeyRole::Index)
    }

    /// Makes all the edits or none. They may have been planned against an older catalog, and fail
    /// if they conflict with what has happened since.
    pub fn apply(&mut self, edits: &[Edit]) -> Result<()> {
        let mut next = self.clone();
        for edit in edits {
            next.check_editable(edit)?;
            match edit {
                Edit::Create(object) => next.insert(object)?,
                Edit::Replace(object) => {
                    next.remove(object.id)?;
                    next.insert(object)?;
                }
                Edit::Drop(id) if next.dependents(*id).next().is_some() => return Err(conflict()),
                Edit::Drop(id) => next.remove(*id)?,
                Edit::CreateSchema(name) if next.has_schema(name) => return Err(conflict()),
                Edit::CreateSchema(name) => next.schemas.insert_mut(name.clone(), Map::new_sync()),
                Edit::DropSchema(name) => {
                    if next.contents(name).next().is_some() || !next.schemas.remove_mut(name) {
                        return Err(conflict());
                    }
                    next.schema_infos.remove_mut(name);
                }
                Edit::DescribeSchema(name, _) if !next.has_schema(name) => return Err(conflict()),
                Edit::DescribeSchema(name, info) => {
                    next.schema_infos.insert_mut(name.clone(), info.clone());
                }
                Edit::Role(swap) => next.change_cluster(|it| it.swap_role(swap))?,
                Edit::Database(swap) => next.change_cluster(|it| it.swap_database(swap))?,
            }
            (next.version, next.part_oids) =
                (VERSIONS.fetch_add(1, Ordering::Relaxed), Arc::default());
            next.facades = Arc::default();
        }
        *self = next;
        Ok(())
    }

    /// A copy that notes what names lead to, as its own copies do.
    pub(crate) fn traced(&self) -> Self {
        Self { trace: Some(Arc::default()), ..self.clone() }
    }

    pub(crate) fn note_named(&self, object: &Arc<Object>) {
        if let Some(trace) = &self.trace {
            let mut named = trace.lock().unwrap_or_else(PoisonError::into_inner);
            named.insert(object.id, Arc::clone(object));
        }
    }

    /// What has been named since the last call.
    pub(crate) fn take_named(&self) -> Named {
        let trace = self.trace.as_ref().map(|it| it.lock().unwrap_or_else(PoisonError::into_inner));
        trace.map(|mut named| std::mem::take(&mut *named)).unwrap_or_default()
    }

    /// Has no schema at all.
    pub(crate) fn empty() -> Self {
        let (dependents, indexes, children, version, trace, uses, part_oids) = Default::default();
        let (schemas, schema_infos, objects) = (Map::new_sync(), Map::new_sync(), Map::new_sync());
        Self {
            schemas,
            schema_infos,
            cluster: Arc::default(),
            objects,
            dependents,
            indexes,
            children,
            version,
            trace,
            uses,
            part_oids,
            facades: Arc::default(),
        }
    }

    /// Adds schemas, unless it has them, and objects, which may depend on each other in any order.
    pub(crate) fn with<'s>(
        mut self,
        schemas: impl IntoIterator<Item = &'s str>,
        objects: Vec<Object>,
    ) -> Result<Self> {
        for schema in schemas {
            if !self.has_schema(schema) {
                self.schemas.insert_mut(schema.to_owned(), Map::new_sync());
            }
        }
        let objects: Vec<_> = objects.into_iter().map(Arc::new).collect();
        objects.iter().for_each(|object| self.objects.insert_mut(object.id, Arc::clone(object)));
        objects.iter().try_for_each(|object| self.insert(object))?;
        Ok(Self {
            version: VERSIONS.fetch_add(1, Ordering::Relaxed),
            part_oids: Arc::default(),
            facades: Arc::default(),
            ..self
        })
    }

    fn change_cluster(&mut self, change: impl FnOnce(&mut Cluster) -> bool) -> Result<()> {
        change(Arc::make_mut(&mut self.cluster)).then_some(()).ok_or_else(conflict)
    }

    fn check_editable(&self, edit: &Edit) -> Result<()> {
        let schema_of = |id| self.get(id).map(|object| &object.schema);
        let touched = match edit {
            Edit::Create(object) | Edit::Replace(object) => {
                [Some(&object.schema), schema_of(object.id)]
            }
            Edit::Drop(id) => [schema_of(*id), None],
            Edit::CreateSchema(name) | Edit::DropSchema(name) | Edit::DescribeSchema(name, _) => {
                [Some(name), None]
            }
            Edit::Role(_) | Edit::Database(_) => [None, None],
        };
        match touched.into_iter().flatten().find(|schema| is_system_schema(schema)) {
            Some(schema) => fail!(INSUFFICIENT_PRIVILEGE, "the schema {schema} is read-only"),
            None => Ok(()),
        }
    }

    fn insert(&mut self, object: &Arc<Object>) -> Result<()> {
        let names = self.schemas.get_mut(&object.schema).ok_or_else(conflict)?;
        if names.contains_key(&object.name) {
            return Err(already_exists(&object.name));
        }
        names.insert_mut(object.name.clone(), object.id);
        for &dependency in &object.dependencies {
            self.get(dependency).ok_or_else(conflict)?;
            self.dependents.0.insert_mut((dependency, object.id));
        }
        if let ObjectKind::Index(index) = &object.kind {
            self.indexes.0.insert_mut((index.relation, object.id));
        }
        for key in object.foreign_keys() {
            self.children.0.insert_mut((key.parent, object.id));
        }
        self.objects.insert_mut(object.id, Arc::clone(object));
        Ok(())
    }

    fn remove(&mut self, id: ArrangementId) -> Result<()> {
        let object = Arc::clone(self.get(id).ok_or_else(conflict)?);
        self.schemas.get_mut(&object.schema).ok_or_else(conflict)?.remove_mut(&object.name);
        for &dependency in &object.dependencies {
            self.dependents.0.remove_mut(&(dependency, id));
            self.indexes.0.remove_mut(&(dependency, id));
        }
        for key in object.foreign_keys() {
            self.children.0.remove_mut(&(key.parent, id));
        }
        self.objects.remove_mut(&id);
        Ok(())
    }
}

pub(crate) fn already_exists(name: &str) -> Error {
    Error::new(SqlState::DUPLICATE_TABLE, format!("relation \"{name}\" already exists"))
}

fn conflict() -> Error {
    let message = "could not serialize access due to a concurrent change of the catalog";
    Error::new(SqlState::SERIALIZATION_FAILURE, message)
}

/// The edges of a graph of objects.
#[derive(Clone, Debug, Default)]
struct Links(Set<(ArrangementId, ArrangementId)>);

impl Links {
    fn from(&self, id: ArrangementId) -> impl Iterator<Item = ArrangementId> {
        self.0.range((id, ArrangementId(0))..=(id, ArrangementId(u64::MAX))).map(|&(_, to)| to)
    }
}
