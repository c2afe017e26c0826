//! The syntax tree, normalized as PostgreSQL's raw parse tree is: one node for each meaning,
//! however many spellings it has. Every `position` is a byte offset into the parsed text.

mod access;
mod ddl;
mod expr;
mod query;
mod source;
mod statement;
mod write;

use std::fmt;

pub use access::*;
pub use ddl::*;
pub use expr::*;
pub use query::*;
pub use source::*;
pub use statement::*;
pub use write::*;

/// A range of bytes in the parsed text.
pub type Span = std::ops::Range<usize>;

/// An identifier: in lower case unless it was quoted, and at most 63 bytes long.
#[derive(Clone, Debug, PartialEq)]
pub struct Ident {
    pub name: String,
    pub position: usize,
}

/// The name of a relation, type, function, operator or collation: `[[database.]schema.]name`.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: String,
    /// Whether `ONLY` stands before it.
    pub only: bool,
    pub position: usize,
}

impl Name {
    pub fn bare(name: impl Into<String>, position: usize) -> Self {
        Self { database: None, schema: None, name: name.into(), only: false, position }
    }

    /// A name in `pg_catalog`. SQL's special syntax refers to these whatever the search path is.
    pub fn system(name: impl Into<String>, position: usize) -> Self {
        Self { schema: Some("pg_catalog".into()), ..Self::bare(name, position) }
    }
}

/// The dotted name without quotes, as error messages give it.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for qualifier in self.database.iter().chain(&self.schema) {
            write!(f, "{qualifier}.")?;
        }
        f.write_str(&self.name)
    }
}

/// A type, by its catalog name: `integer` is `pg_catalog.int4`, and `char` is
/// `pg_catalog.bpchar(1)`. Names that are not keywords (`text`, `int8`, `serial`) stay as written.
#[derive(Clone, Debug, PartialEq)]
pub struct TypeName {
    pub name: Name,
    /// The length, or the precision and scale. For an interval, the precision of the seconds.
    pub modifiers: Vec<i32>,
    pub interval_fields: Option<IntervalFields>,
    /// Whether any `[]` or `ARRAY` follows. As in PostgreSQL, the bounds mean nothing.
    pub array: bool,
}

impl TypeName {
    /// A type with no modifiers that is not an array.
    pub fn plain(name: Name) -> Self {
        Self { name, modifiers: Vec::new(), interval_fields: None, array: false }
    }
}

/// `INTERVAL DAY TO SECOND`. For a single field, `first` and `last` are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalFields {
    pub first: IntervalField,
    pub last: IntervalField,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IntervalField {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// One entry of an option list: of `COPY`, `EXPLAIN`, `VACUUM`, `SUBSCRIBE` or `WITH (…)`.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedOption {
    /// A name with a namespace keeps its dot: `toast.autovacuum_enabled`.
    pub name: Ident,
    pub value: Option<OptionValue>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OptionValue {
    /// A word (`true`, `csv`), a string or a signed number, as text.
    Text(String),
    /// `*`, as in `FORCE_QUOTE *`.
    Star,
    /// `(a, b)`, as in `FORCE_NULL (a, b)`.
    List(Vec<String>),
}
