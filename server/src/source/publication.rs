//! What upstream's catalog says of a publication, and the tables here that follow from that.

use std::collections::BTreeSet;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::Deserialize;
use tidewell_data::{Error, Result, SqlState, Type};
use tidewell_functions::types;
use tidewell_planner::{Field, Origin, OriginColumn, Replica};
use tidewell_syntax::quote_identifier;

use super::upstream::{Link, malformed};
use super::{notice, unfit};

#[derive(Deserialize)]
struct Publication {
    /// The operations that it does not publish.
    omitted: Vec<String>,
    tables: Vec<Published>,
}

#[derive(Deserialize)]
pub(crate) struct Published {
    pub(super) oid: u32,
    pub(super) schema: String,
    pub(super) name: String,
    pub(super) filter: Option<String>,
    is_partitioned: bool,
    /// Upstream's last estimate, which takes no lock. A partitioned table has none.
    pub(super) pages: usize,
    pub(super) memberships: BTreeSet<u32>,
    pub(super) columns: Vec<PublishedColumn>,
    /// Replication does not send these columns.
    generated: Vec<String>,
    key: Vec<String>,
    is_identified_by_key: bool,
    /// At every level.
    pub(super) partitions: Vec<Partition>,
}

#[derive(Deserialize)]
pub(super) struct PublishedColumn {
    pub(super) name: String,
    pub(super) number: i16,
    pub(super) type_oid: u32,
    pub(super) modifier: i32,
    type_name: String,
    /// The type and modifier under any domains.
    base: (u32, i32),
}

#[derive(Deserialize)]
pub(super) struct Partition {
    pub(super) oid: u32,
    /// The transaction in which it joined, which tells one that has left and come back.
    joined: u32,
    pub(super) was_attached: bool,
}

/// A partition's OID, and when it joined.
pub(super) type Partitions = BTreeSet<(u32, u32)>;

impl Partition {
    pub(super) fn identity(&self) -> (u32, u32) {
        (self.oid, self.joined)
    }
}

/// Fails unless the publication has every change of its tables.
pub(super) fn describe(link: &mut Link, name: &str) -> Result<Vec<Published>> {
    let (query, _) = include_str!("publication.sql").rsplit_once("$1").unwrap_or_default();
    let quoted = quote_identifier(name);
    let Some(json) = link.query(&format!("{query}{}", escape_literal(name)))?.concat().pop() else {
        let message = format!("publication \"{name}\" does not exist upstream");
        return Err(Error::new(SqlState::UNDEFINED_OBJECT, message).with_hint(format!(
            "In the upstream database, run CREATE PUBLICATION {quoted} FOR TABLE ...."
        )));
    };
    let Publication { omitted, tables } =
        serde_json::from_str(&json).map_err(|_| malformed("a catalog that cannot be read"))?;
    if !omitted.is_empty() {
        let message = format!("publication \"{name}\" does not publish {}", omitted.join(" or "));
        return Err(unfit(message).with_hint(format!(
            "Upstream, run ALTER PUBLICATION {quoted} SET (publish = 'insert, update, delete, \
             truncate')."
        )));
    }
    Ok(tables)
}

impl Published {
    pub(crate) fn partition_identities(&self) -> Partitions {
        self.partitions.iter().map(Partition::identity).collect()
    }

    /// For messages.
    pub(super) fn label(&self) -> String {
        format!("{}.{}", quote_identifier(&self.schema), quote_identifier(&self.name))
    }

    /// A query for its published rows. A table that inherits from it is published by itself.
    pub(super) fn select(&self) -> String {
        let (table, columns) = self.escaped();
        let only = if self.is_partitioned { "" } else { "ONLY" };
        let filter = self.filter.as_deref().unwrap_or("true");
        format!("SELECT {columns} FROM {only} {table} WHERE ({filter})")
    }

    /// The `COPY` of one of some ranges of its pages, the last of which has no end.
    pub(super) fn copy(&self, part: usize, parts: usize) -> String {
        if parts == 1 && !self.is_partitioned && self.filter.is_none() {
            // Upstream copies a table faster than a query.
            let (table, columns) = self.escaped();
            return format!("COPY {table} ({columns}) TO STDOUT");
        }
        let bound = |operator, part| match 0 < part && part < parts {
            true => format!(" AND ctid {operator} '({},0)'", self.pages * part / parts),
            false => String::new(),
        };
        format!("COPY ({}{}{}) TO STDOUT", self.select(), bound(">=", part), bound("<", part + 1))
    }

    /// Its name, and the list of its columns.
    fn escaped(&self) -> (String, String) {
        let columns: Vec<_> = self.columns.iter().map(|it| escape_identifier(&it.name)).collect();
        ([&self.schema, &self.name].map(|it| escape_identifier(it)).join("."), columns.join(", "))
    }

    fn fields(&self) -> Vec<Field> {
        let field = |column: &PublishedColumn| match column.own_type() {
            Some(ty) => Field { name: column.name.clone(), ty, typmod: column.base.1.max(-1) },
            None => Field::new(&column.name, Type::Text),
        };
        self.columns.iter().map(field).collect()
    }

    pub(super) fn replica(&self, name: String) -> Result<Replica> {
        if self.columns.is_empty() {
            let feature = format!("following {}, which has no column,", self.label());
            return Err(Error::unsupported(feature).with_hint("Leave it out with FOR TABLES."));
        }
        let column = |it: &PublishedColumn| OriginColumn {
            name: it.name.clone(),
            number: it.number,
            type_oid: it.type_oid,
            modifier: it.modifier,
        };
        let origin = Origin {
            oid: self.oid,
            schema: self.schema.clone(),
            name: self.name.clone(),
            columns: self.columns.iter().map(column).collect(),
            filter: self.filter.clone(),
            memberships: self.memberships.clone(),
        };
        let is_sent = |name: &String| self.columns.iter().any(|it| it.name == *name);
        let key = if self.key.iter().all(is_sent) { self.key.clone() } else { Vec::new() };
        let needs_key = self.is_identified_by_key && !key.is_empty();
        Ok(Replica { name, origin, fields: self.fields(), key, needs_key })
    }

    /// How the table here will differ.
    pub(crate) fn notices(&self) -> Vec<Error> {
        let table = self.label();
        let lacking = self.columns.iter().filter(|it| it.own_type().is_none()).map(|it| {
            let PublishedColumn { name, type_name, .. } = it;
            notice(format!(
                "column \"{name}\" of {table} has type {type_name}, and arrives as text"
            ))
        });
        let generated = self.generated.iter().map(|name| {
            notice(format!("column \"{name}\" of {table} is generated, and is left out"))
                .with_hint("PostgreSQL does not replicate it. Compute it in a view.")
        });
        lacking.chain(generated).collect()
    }
}

impl PublishedColumn {
    /// A type whose values name things in upstream's catalog would mean others here.
    fn own_type(&self) -> Option<Type> {
        types::by_oid(self.base.0).ok().filter(|ty| {
            let element = if let Type::Array(element) = ty { element } else { ty };
            *element == Type::Char || *element != Type::RegType && types::ALL.contains(element)
        })
    }
}
