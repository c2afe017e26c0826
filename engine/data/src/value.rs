//! Single values, borrowed and owned. Their order is the stored order, with NULL last.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Datum<'a> {
    Word(i64),
    Bytes(&'a [u8]),
    Null,
}

/// An owned [`Datum`], for literals and parameters. Rows are never lists of these on a hot path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Value {
    Word(i64),
    Bytes(Box<[u8]>),
    Null,
}

impl<'a> Datum<'a> {
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// The word, or 0 for anything else.
    #[inline]
    pub fn word(self) -> i64 {
        if let Self::Word(word) = self { word } else { 0 }
    }

    #[inline]
    pub fn float(self) -> f64 {
        f64::from_bits(self.word() as u64)
    }

    /// The bytes, or none for anything else.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    pub fn to_value(self) -> Value {
        match self {
            Self::Word(word) => Value::Word(word),
            Self::Bytes(bytes) => Value::Bytes(bytes.into()),
            Self::Null => Value::Null,
        }
    }
}

impl From<f64> for Datum<'_> {
    #[inline]
    fn from(float: f64) -> Self {
        Self::Word(float.to_bits() as i64)
    }
}

impl From<bool> for Datum<'_> {
    #[inline]
    fn from(truth: bool) -> Self {
        Self::Word(truth.into())
    }
}

impl<'a> From<&'a str> for Datum<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl Value {
    pub fn datum(&self) -> Datum<'_> {
        match self {
            Self::Word(word) => Datum::Word(*word),
            Self::Bytes(bytes) => Datum::Bytes(bytes),
            Self::Null => Datum::Null,
        }
    }
}
