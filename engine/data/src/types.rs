//! SQL types. Modifiers such as `numeric(10, 2)` are casts, and belong to the planner.

use std::fmt;

/// Each variant says how its values are stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A word: 0 or 1.
    Bool,
    /// A word, like the wider integers, so widening is free.
    Int2,
    Int4,
    Int8,
    /// A word: the bits of an `f64`.
    Float8,
    /// Bytes, as `Numeric::encode` writes them.
    Numeric,
    /// Bytes: UTF-8 without NUL.
    Text,
    /// A literal or parameter whose type its context has yet to decide. Stored as text.
    Unknown,
}

impl Type {
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    /// Whether stored values compare as SQL compares them. The others need [`crate::key`].
    pub fn is_own_key(&self) -> bool {
        !matches!(self, Self::Float8 | Self::Numeric)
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
            Self::Float8 => "double precision",
            Self::Numeric => "numeric",
            Self::Text => "text",
            Self::Unknown => "unknown",
        })
    }
}
