//! SQL types. Modifiers such as `numeric(10, 2)` are casts, and belong to the planner.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Each variant says how its values are stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// A word: 0 or 1.
    Bool,
    /// A word, like the wider integers, so widening is free.
    Int2,
    Int4,
    Int8,
    /// A word: the bits of the `f64` that it widens to.
    Float4,
    /// A word: the bits of an `f64`.
    Float8,
    /// A word or bytes, as `Numeric::store` chooses. No other type has both.
    Numeric,
    /// Bytes: UTF-8 without NUL, like the other strings.
    Text,
    Varchar,
    /// `char(n)`. It keeps its padding, which its key drops.
    Bpchar,
    Name,
    /// A word from 0 to 2³² - 1.
    Oid,
    /// Bytes: the name of a type, as `pg_typeof` gives it.
    RegType,
    /// A word: an OID, which is written as the name of what has it.
    Reg(Reg),
    /// `"char"`. A word from 0 to 255.
    Char,
    /// Like an array of `smallint` that is numbered from 0.
    Int2Vector,
    OidVector,
    /// No bytes.
    Void,
    Bytea,
    /// 16 bytes.
    Uuid,
    /// `pg_lsn`. A word: the position with its top bit flipped, so that words sort as positions do.
    Lsn,
    /// A word: days since 2000-01-01. The least and greatest `i32` are the infinities.
    Date,
    /// A word: microseconds since midnight.
    Time,
    /// A word: microseconds since 2000-01-01. The least and greatest `i64` are the infinities.
    Timestamp,
    /// Like a timestamp, in UTC.
    TimestampTz,
    /// 16 bytes, big-endian: `i64` microseconds, `i32` days and `i32` months.
    Interval,
    /// Bytes: the text as it was given. It has no equality.
    Json,
    /// Bytes, as the module `jsonb` writes them.
    Jsonb,
    /// Bytes that sort as the values do. The function library's `format::tsvector` describes them.
    TsVector,
    /// Bytes, as [`crate::Array`] writes them. The element is no array.
    Array(Arc<Type>),
    /// Bytes: the fields, [`crate::packed`] one after another.
    Record(Arc<RecordType>),
    /// A word: the position of its label.
    Enum(Arc<EnumType>),
    /// A literal or parameter whose type its context has yet to decide. Stored as text.
    Unknown,
}

/// What an OID names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reg {
    Class,
    Namespace,
    Proc,
    Role,
}

impl Reg {
    pub const ALL: [Self; 4] = [Self::Class, Self::Namespace, Self::Proc, Self::Role];
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordType {
    /// Set for the row type of a table or a composite type, and not for an anonymous `record`.
    pub named: Option<NamedType>,
    pub fields: Vec<(String, Type)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EnumType {
    pub named: NamedType,
    pub labels: Vec<String>,
}

/// A type that a user made. Its array type has the next OID.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NamedType {
    pub name: String,
    pub oid: u32,
    /// For a record, the modifier of each field, which its values are made to fit.
    pub modifiers: Vec<i32>,
}

impl Type {
    /// The type of arrays of it. An array of arrays is the same type, with more dimensions.
    pub fn array(self) -> Self {
        if self.element().is_some() { self } else { Self::Array(Arc::new(self)) }
    }

    /// An anonymous record, whose fields are called `f1`, `f2` and so on.
    pub fn record(fields: impl IntoIterator<Item = Self>) -> Self {
        let fields = (1..).map(|number| format!("f{number}")).zip(fields).collect();
        Self::Record(Arc::new(RecordType { named: None, fields }))
    }

    pub fn element(&self) -> Option<&Self> {
        static ELEMENTS: [Type; 2] = [Type::Int2, Type::Oid];
        match self {
            Self::Array(element) => Some(element),
            Self::Int2Vector => Some(&ELEMENTS[0]),
            Self::OidVector => Some(&ELEMENTS[1]),
            _ => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    /// Whether stored values compare as SQL compares them. The others need [`crate::key`].
    pub fn is_own_key(&self) -> bool {
        match self {
            Self::Float4 | Self::Float8 | Self::Numeric | Self::Bpchar => false,
            Self::Interval | Self::Jsonb | Self::Array(_) => false,
            Self::Record(record) => record.fields.iter().all(|(_, ty)| ty.is_own_key()),
            _ => true,
        }
    }

    /// Whether SQL can compare, group and sort it.
    pub fn is_comparable(&self) -> bool {
        match self {
            Self::Json | Self::Void => false,
            Self::Array(element) => element.is_comparable(),
            Self::Record(record) => record.fields.iter().all(|(_, ty)| ty.is_comparable()),
            _ => true,
        }
    }
}

/// The name that PostgreSQL uses in messages.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "boolean",
            Self::Int2 => "smallint",
            Self::Int4 => "integer",
            Self::Int8 => "bigint",
            Self::Float4 => "real",
            Self::Float8 => "double precision",
            Self::Numeric => "numeric",
            Self::Text => "text",
            Self::Varchar => "character varying",
            Self::Bpchar => "character",
            Self::Name => "name",
            Self::Oid => "oid",
            Self::RegType => "regtype",
            Self::Reg(Reg::Class) => "regclass",
            Self::Reg(Reg::Namespace) => "regnamespace",
            Self::Reg(Reg::Proc) => "regproc",
            Self::Reg(Reg::Role) => "regrole",
            Self::Char => "\"char\"",
            Self::Int2Vector => "int2vector",
            Self::OidVector => "oidvector",
            Self::Void => "void",
            Self::Bytea => "bytea",
            Self::Uuid => "uuid",
            Self::Lsn => "pg_lsn",
            Self::Date => "date",
            Self::Time => "time without time zone",
            Self::Timestamp => "timestamp without time zone",
            Self::TimestampTz => "timestamp with time zone",
            Self::Interval => "interval",
            Self::Json => "json",
            Self::Jsonb => "jsonb",
            Self::TsVector => "tsvector",
            Self::Array(element) => return write!(f, "{element}[]"),
            Self::Record(record) => record.named.as_ref().map_or("record", |named| &named.name),
            Self::Enum(labels) => &labels.named.name,
            Self::Unknown => "unknown",
        })
    }
}
