//! What a relational benchmark consists of: tables, their rows, and queries.

use std::fmt::{Display, Write};

use tidewell_baselines::Baseline;

use super::peer::PeerKind;
use crate::harness::wire::CopyData;

pub(crate) struct Suite {
    pub(crate) title: &'static str,
    pub(crate) default_scales: &'static [f64],
    /// The first of these that answers a query gives the rows that the view must have.
    pub(crate) peers: &'static [PeerKind],
    /// What PostgreSQL gets besides primary keys, each as `table (columns)`.
    pub(crate) postgres_indexes: &'static [&'static str],
    pub(crate) queries: fn(scale: f64) -> Vec<Query>,
    pub(crate) tables: fn(scale: f64) -> Vec<Table>,
}

pub(crate) struct Query {
    pub(crate) number: usize,
    pub(crate) sql: String,
    /// The names of the tables that it reads.
    pub(crate) tables: Vec<&'static str>,
    pub(crate) dialect: Dialect,
    pub(crate) baseline: Option<Baseline>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Common,
    /// DuckDB lacks one of its functions.
    Postgres,
}

impl Query {
    pub(super) fn name(&self) -> String {
        format!("Q{}", self.number)
    }

    pub(super) fn reads(&self, table: &Table) -> bool {
        self.tables.contains(&table.schema.name)
    }
}

pub(crate) struct Schema {
    pub(crate) name: &'static str,
    /// No column is ever NULL.
    pub(crate) columns: &'static [(&'static str, Kind)],
    /// The positions of the primary key's columns, if it has one.
    pub(crate) key: &'static [usize],
    pub(crate) churn: Churn,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Integer,
    Bigint,
    Money,
    Char(usize),
    Varchar(usize),
    Text,
    Date,
    Timestamp,
}

/// Whether a stream deletes some of the table's rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Churn {
    Inserts,
    Deletes,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keys {
    Declared,
    Omitted,
}

impl Kind {
    pub(super) fn sql(self) -> String {
        match self {
            Self::Integer => "integer".into(),
            Self::Bigint => "bigint".into(),
            Self::Money => "numeric(15,2)".into(),
            Self::Char(length) => format!("char({length})"),
            Self::Varchar(length) => format!("varchar({length})"),
            Self::Text => "text".into(),
            Self::Date => "date".into(),
            Self::Timestamp => "timestamp".into(),
        }
    }
}

impl Schema {
    pub(super) fn create(&self, keys: Keys) -> String {
        format!("CREATE TABLE {}", self.definition(keys))
    }

    /// What follows `CREATE TABLE`.
    pub(crate) fn definition(&self, keys: Keys) -> String {
        let columns = self.columns.iter();
        let mut parts: Vec<_> =
            columns.map(|(name, kind)| format!("{name} {} NOT NULL", kind.sql())).collect();
        if keys == Keys::Declared && !self.key.is_empty() {
            parts.push(format!("PRIMARY KEY ({})", self.key_names()));
        }
        format!("{} ({})", self.name, parts.join(", "))
    }

    pub(super) fn key_names(&self) -> String {
        self.key.iter().map(|&at| self.columns[at].0).collect::<Vec<_>>().join(", ")
    }
}

/// All rows that a table ever has, as text with tabs between fields. Nothing needs an escape.
pub(crate) struct Table {
    pub(crate) schema: &'static Schema,
    text: String,
    /// Where each row starts, and then where the last ends.
    bounds: Vec<usize>,
}

impl Table {
    pub(crate) fn new(schema: &'static Schema) -> Self {
        Self { schema, text: String::new(), bounds: vec![0] }
    }

    pub(crate) fn push(&mut self, row: impl Display) {
        write!(self.text, "{row}").expect("a string accepts any write");
        self.bounds.push(self.text.len());
    }

    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn row(&self, row: u32) -> &str {
        &self.text[self.bounds[row as usize]..self.bounds[row as usize + 1]]
    }

    pub(crate) fn all(&self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }

    /// The fields of the named columns, for each row.
    pub(crate) fn fields<const N: usize>(
        &self,
        names: [&str; N],
    ) -> impl Iterator<Item = [&str; N]> {
        let position = |name| self.schema.columns.iter().position(|column| column.0 == name);
        let positions = names.map(|name| position(name).expect("the table has the column"));
        (0..self.len() as u32).map(move |row| {
            positions.map(|at| self.row(row).split('\t').nth(at).expect("a row has every column"))
        })
    }

    pub(crate) fn copy_data(&self, rows: &[u32]) -> CopyData {
        CopyData::of_lines(rows.iter().map(|&row| self.row(row)))
    }
}
