//! Tables, their columns and their constraints.
//!
//! Every expression here reads the stored row by position: `ColumnId(n)` is stored column `n`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ArrangementId, Expr, Growth, Lattice, Layout, Role};
use tidewell_syntax::quote_identifier;

use super::{Domain, Field, ForeignKey, Kinship, Origin};
use crate::stored::form::Expression;

#[derive(Clone, Debug)]
pub struct Table {
    pub id: ArrangementId,
    pub name: String,
    /// The visible ones. The stored row also has the row id and the dropped columns.
    pub columns: Vec<TableColumn>,
    /// The stored position of the hidden `bigint` that tells rows apart, which is not always 0.
    /// Without one, the primary key does that, and is the layout's key.
    pub row_id: Option<usize>,
    /// If there is a row id too, an index keeps it unique.
    pub primary_key: Option<Arc<UniqueKey>>,
    /// In order of name, which is the order in which they are tested.
    pub checks: Vec<Check>,
    /// What is stored of each check, by its name.
    pub(crate) check_sources: BTreeMap<String, Arc<Expression>>,
    /// In order of creation.
    pub foreign_keys: Vec<Arc<ForeignKey>>,
    /// The type of each stored column. A dropped one is NULL in new rows.
    pub stored_types: Vec<Type>,
    pub layout: Arc<Layout>,
    pub append_only: bool,
    pub expiry: Option<Expiry>,
    /// How each stored column merges, dropped ones too. Empty unless it is a `MERGE` table.
    pub roles: Vec<Role>,
    pub kinship: Kinship,
    /// Set if it follows a source. Without a key it is then a bag, whose row ids are all 0.
    pub origin: Option<Arc<Origin>>,
}

/// A row is deleted once its time is `ttl` old.
#[derive(Clone, Copy, Debug)]
pub struct Expiry {
    pub ttl: Duration,
    /// A stored position.
    pub(crate) column: usize,
}

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub field: Field,
    /// Its position in the stored row.
    pub stored: usize,
    pub not_null: bool,
    /// The field then has its base type.
    pub domain: Option<Arc<Domain>>,
    /// Reads no column, and has the column's type and modifier. A serial or identity column's
    /// calls `nextval`, so it must be evaluated for each row.
    pub default: Option<Expr>,
    pub identity: Option<Identity>,
    /// Has the column's type and modifier, and reads no generated column.
    pub generated: Option<Expr>,
    /// What is stored of the default or the generating expression.
    pub(crate) source: Option<Arc<Expression>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Always,
    ByDefault,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    /// A row breaks the constraint if this is false, and not if it is NULL.
    pub condition: Expr,
}

/// [`super::Catalog::unique_keys`] lists those of a table.
#[derive(Clone, Debug)]
pub struct UniqueKey {
    /// That of the constraint and of its index.
    pub name: String,
    pub role: KeyRole,
    pub parts: Vec<KeyPart>,
    /// Of a partial index: only the rows for which it is true have the key.
    pub predicate: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyRole {
    Primary,
    /// A `UNIQUE` constraint.
    Constraint,
    /// `CREATE UNIQUE INDEX`.
    Index,
}

#[derive(Clone, Debug)]
pub struct KeyPart {
    /// A column's name, or an expression's text.
    pub label: String,
    pub value: Expr,
}

impl Table {
    /// It has no row id, key or constraint yet.
    pub(crate) fn new(
        id: ArrangementId,
        name: String,
        columns: Vec<TableColumn>,
        stored_types: Vec<Type>,
        layout: Arc<Layout>,
    ) -> Self {
        Self {
            id,
            name,
            columns,
            row_id: None,
            primary_key: None,
            checks: Vec::new(),
            check_sources: BTreeMap::new(),
            foreign_keys: Vec::new(),
            stored_types,
            layout,
            append_only: false,
            expiry: None,
            roles: Vec::new(),
            kinship: Kinship::None,
            origin: None,
        }
    }

    pub fn has_row_id(&self) -> bool {
        self.row_id.is_some()
    }

    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.field.name == name)
    }

    /// The name of the column by which its rows expire.
    pub fn time_column(&self) -> Option<&str> {
        let stored = self.expiry?.column;
        Some(&self.columns.iter().find(|column| column.stored == stored)?.field.name)
    }

    /// How its definition lets it change.
    pub fn growth(&self) -> Growth {
        match self.append_only {
            true => Growth::Appends,
            false if self.merges() && self.expiry.is_none() => {
                Growth::Grows(self.roles.as_slice().into())
            }
            false => Growth::Changes,
        }
    }

    /// Whether an inserted row merges with the one that has its key.
    pub fn merges(&self) -> bool {
        !self.roles.is_empty()
    }

    /// Of a `MERGE` table, the parameter `merge` that gives a list of plain columns its key and merges.
    pub(crate) fn merge_option(&self) -> Option<String> {
        let key = self.primary_key.as_ref().filter(|_| self.merges())?;
        let name = |at: usize| {
            let column = self.columns.iter().find(|column| column.stored == at);
            quote_identifier(column.map_or("", |column| &column.field.name))
        };
        let parts: Vec<_> =
            key.parts.iter().filter_map(|part| Some(name(part.value.as_column()?.0))).collect();
        let merge = |column: &TableColumn| {
            let Role::Grows(lattice) = self.roles[column.stored] else { return None };
            let function = match lattice {
                Lattice::Min => "min".to_owned(),
                Lattice::Max => "max".to_owned(),
                Lattice::BitOr => "bit_or".to_owned(),
                Lattice::BitAnd => "bit_and".to_owned(),
                Lattice::SetUnion => "set_union".to_owned(),
                Lattice::SetIntersect => "set_intersect".to_owned(),
                Lattice::MinBy(rank) => format!("min_by({})", name(rank)),
                Lattice::MaxBy(rank) => format!("max_by({})", name(rank)),
            };
            Some(format!(", {} MERGE {function}", name(column.stored)))
        };
        let merges: String = self.columns.iter().filter_map(merge).collect();
        Some(format!(
            "CONSTRAINT {} PRIMARY KEY ({}){merges}",
            quote_identifier(&key.name),
            parts.join(", ")
        ))
    }

    /// For a `min_by` or `max_by` column, its rank. Both are stored positions.
    pub(crate) fn rank_of(&self, stored: usize) -> Option<usize> {
        match self.roles.get(stored)? {
            Role::Grows(Lattice::MinBy(rank) | Lattice::MaxBy(rank)) => Some(*rank),
            _ => None,
        }
    }

    /// Refuses a `command` that removes rows, if the table is append-only.
    pub(crate) fn check_removable(&self, command: &str) -> Result<()> {
        if !self.append_only {
            return Ok(());
        }
        let name = &self.name;
        let error = error!(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            "cannot execute {command} on append-only table \"{name}\""
        );
        Err(error.with_hint("To allow it, use ALTER TABLE ... RESET (append_only)."))
    }

    pub(crate) fn existing_column(&self, name: &str) -> Result<&TableColumn> {
        self.column(name).ok_or_else(|| no_column(name, &self.name))
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }
}

impl TableColumn {
    pub(crate) fn new(field: Field, stored: usize) -> Self {
        let (domain, default, identity, generated, source) = Default::default();
        Self { field, stored, not_null: false, domain, default, identity, generated, source }
    }
}

pub(crate) fn no_column(name: &str, relation: &str) -> Error {
    error!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{relation}\" does not exist")
}
