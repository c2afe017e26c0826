//! A source is a schema whose tables follow those of a PostgreSQL server.
//!
//! The fields of [`Source`] and [`Origin`] are stored, so their names are part of the format.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::Secret;

use super::{Catalog, Field, ObjectKind, Table};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    #[serde(serialize_with = "reveal", deserialize_with = "conceal")]
    pub connection: Secret,
    pub publication: String,
    pub slot: String,
    /// The identifier of the cluster that has the slot.
    pub system: String,
    /// Whether `FOR TABLES` has chosen its tables.
    pub is_listed: bool,
}

/// An upstream table, as it was at its last snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// One for each of the table's own, in the same order.
    pub columns: Vec<OriginColumn>,
    /// The publication's `WHERE`.
    pub filter: Option<String>,
    /// The OIDs of the catalog rows that publish it, and the transaction that last changed the
    /// publication itself. So a change that is undone still ends one for good.
    pub memberships: BTreeSet<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OriginColumn {
    pub name: String,
    pub number: i16,
    pub type_oid: u32,
    pub modifier: i32,
}

/// The table that is to follow an upstream one.
#[derive(Clone, Debug)]
pub struct Replica {
    pub name: String,
    pub origin: Origin,
    pub fields: Vec<Field>,
    /// The columns that are unique after every single change, if there are such.
    pub key: Vec<String>,
    /// Whether a change names its row by the key alone.
    pub needs_key: bool,
}

impl Catalog {
    pub fn source(&self, name: &str) -> Option<&Arc<Source>> {
        self.schema_infos.get(name)?.source.as_ref()
    }

    pub fn sources(&self) -> impl Iterator<Item = (&str, &Arc<Source>)> {
        self.schema_infos.iter().filter_map(|(name, it)| Some((&**name, it.source.as_ref()?)))
    }

    pub fn source_tables(&self, source: &str) -> impl Iterator<Item = (&Arc<Table>, &Origin)> {
        self.contents(source).filter_map(|object| match &object.kind {
            ObjectKind::Table(table) => Some((table, table.origin.as_deref()?)),
            _ => None,
        })
    }

    /// The sources whose rows reach these relations or indexes.
    pub fn sources_under(&self, mut unvisited: Vec<ArrangementId>) -> BTreeSet<&str> {
        let (mut sources, mut seen) = (BTreeSet::new(), BTreeSet::new());
        while let Some(id) = unvisited.pop() {
            let Some(object) = self.get(id).filter(|_| seen.insert(id)) else { continue };
            match &object.kind {
                ObjectKind::Table(it) => {
                    sources.extend(it.origin.as_ref().map(|_| &*object.schema))
                }
                _ => unvisited.extend(&object.dependencies),
            }
        }
        sources
    }
}

impl Table {
    /// Refuses to `act` on a table that follows a source.
    pub(crate) fn check_own(&self, act: &str) -> Result<()> {
        if self.origin.is_some() { Err(self.read_only(act)) } else { Ok(()) }
    }

    pub(crate) fn read_only(&self, act: &str) -> Error {
        error!(WRONG_OBJECT_TYPE, "cannot {act} source table \"{}\"", self.name)
            .with_hint("A source's tables are read-only. Make the change upstream.")
    }
}

fn reveal<S: Serializer>(secret: &Secret, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(secret.reveal())
}

fn conceal<'a, D: Deserializer<'a>>(input: D) -> Result<Secret, D::Error> {
    String::deserialize(input).map(Secret::new)
}
