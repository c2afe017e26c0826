//! The rows of a system relation, filled in by the names of its columns.

use tidewell_data::{Array, Column, Datum, Type, Value};

use super::relations::heading;
use crate::Field;

pub struct Sheet {
    fields: &'static [Field],
    columns: Vec<Column>,
}

/// What can stand in a row.
pub trait Cell {
    fn value(&self) -> Value;
}

/// Adds a row, as in `row!(sheet, oid = 10_u32, rolname = "postgres")`.
#[macro_export]
macro_rules! row {
    ($sheet:expr, $($column:ident = $value:expr),* $(,)?) => {
        $sheet.add(&[$((stringify!($column), $crate::Cell::value(&$value))),*])
    };
}

impl Sheet {
    pub fn of(relation: &str) -> Option<Self> {
        let fields = heading(relation)?;
        Some(Self { fields, columns: vec![Column::default(); fields.len()] })
    }

    /// A column that is left out is false or zero if its type has those, and otherwise NULL.
    pub fn add(&mut self, cells: &[(&str, Value)]) {
        debug_assert!(cells.iter().all(|(name, _)| self.fields.iter().any(|it| it.name == *name)));
        for (Field { name, ty, .. }, column) in self.fields.iter().zip(&mut self.columns) {
            let has_zero = ty.is_integer()
                || matches!(ty, Type::Bool | Type::Char | Type::Oid | Type::Reg(_) | Type::Float4);
            let blank = if has_zero { Datum::Word(0) } else { Datum::Null };
            column.push(cells.iter().find(|it| it.0 == name).map_or(blank, |it| it.1.datum()));
        }
    }

    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }
}

macro_rules! words {
    ($($ty:ty),*) => {$(
        impl Cell for $ty {
            fn value(&self) -> Value {
                Value::Word(*self as i64)
            }
        }
    )*};
}

words!(bool, char, i16, i32, i64, u16, u32, usize);

impl Cell for f32 {
    fn value(&self) -> Value {
        Datum::from(f64::from(*self)).to_value()
    }
}

impl Cell for str {
    fn value(&self) -> Value {
        Datum::from(self).to_value()
    }
}

impl Cell for String {
    fn value(&self) -> Value {
        self.as_str().value()
    }
}

impl Cell for Value {
    fn value(&self) -> Value {
        self.clone()
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn value(&self) -> Value {
        T::value(self)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::value)
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn value(&self) -> Value {
        let mut bytes = Vec::new();
        Array::list(column(self)).encode(&mut bytes);
        Value::Bytes(bytes.into())
    }
}

/// An `int2vector` or an `oidvector`.
pub(super) fn vector<T: Cell>(elements: impl IntoIterator<Item = T>) -> Value {
    tidewell_functions::format::vector(column(elements))
}

fn column<T: Cell>(cells: impl IntoIterator<Item = T>) -> Column {
    let mut column = Column::default();
    cells.into_iter().for_each(|cell| column.push(cell.value().datum()));
    column
}
