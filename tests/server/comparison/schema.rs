//! Random tables, and random changes to them. Values are few, so that they repeat and join.

use rand::Rng;
use rand::seq::IndexedRandom;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Int,
    Text,
    Numeric,
    Bool,
    Date,
}

impl Type {
    /// Integers are the most common.
    pub(super) const MIX: [Self; 9] = [
        Self::Int,
        Self::Int,
        Self::Int,
        Self::Int,
        Self::Text,
        Self::Text,
        Self::Numeric,
        Self::Bool,
        Self::Date,
    ];

    /// Numerics have one scale, since PostgreSQL may show any spelling of a group's key.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Text => "text",
            Self::Numeric => "numeric(14, 2)",
            Self::Bool => "bool",
            Self::Date => "date",
        }
    }

    pub(super) fn values(self) -> &'static [&'static str] {
        match self {
            Self::Int => &["1", "0", "2", "3", "(-1)", "5", "NULL"],
            Self::Text => &["'a'", "''", "'b'", "'ab'", "'a rather longer text'", "NULL"],
            Self::Numeric => &["1", "0", "2.5", "(-0.25)", "NULL"],
            Self::Bool => &["true", "false", "NULL"],
            Self::Date => &["'2024-02-28'", "'2024-02-29'", "'2024-03-02'", "NULL"],
        }
    }
}

/// Table `t{n}` has the columns `c0`, `c1` and so on, of which the first is an integer.
#[derive(Clone, Debug)]
pub(super) struct Schema {
    pub(super) tables: Vec<Vec<Type>>,
    pub(super) statements: Vec<String>,
}

impl Schema {
    pub(super) const MOST_TABLES: usize = 3;

    pub(super) fn random(rng: &mut impl Rng) -> Self {
        let (mut tables, mut statements) = (Vec::new(), Vec::new());
        for table in 0..rng.random_range(2..=Self::MOST_TABLES) {
            let mut types = vec![Type::Int];
            types.extend((0..rng.random_range(1..4)).map(|_| *Type::MIX.choose(rng).unwrap()));
            let columns: Vec<_> =
                types.iter().enumerate().map(|(at, ty)| format!("c{at} {}", ty.name())).collect();
            let key = ["", "", ", UNIQUE (c0)", ", UNIQUE (c0, c1)"].choose(rng).unwrap();
            statements.push(format!("CREATE TABLE t{table} ({}{key})", columns.join(", ")));
            if rng.random() {
                statements.push(format!(
                    "CREATE INDEX ON t{table} (c{})",
                    rng.random_range(0..types.len())
                ));
            }
            tables.push(types);
        }
        Self { tables, statements }
    }

    /// One transaction, which cannot fail and does not depend on the order of rows.
    pub(super) fn commit(&self, rng: &mut impl Rng) -> String {
        (0..rng.random_range(1..4)).map(|_| self.change(rng)).collect::<Vec<_>>().join("; ")
    }

    fn change(&self, rng: &mut impl Rng) -> String {
        let table = rng.random_range(0..self.tables.len());
        let types = &self.tables[table];
        let (tested, set) = (rng.random_range(0..types.len()), types.len() - 1);
        let (kind, rows) = (rng.random_range(0..12), rng.random_range(1..6));
        let mut value = |ty: &Type| *ty.values().choose(rng).unwrap();
        let condition = format!("c{tested} IS NOT DISTINCT FROM {}", value(&types[tested]));
        match kind {
            0 => format!("DELETE FROM t{table}"),
            1..=3 => format!("DELETE FROM t{table} WHERE {condition}"),
            4..=5 if set > 1 => {
                format!("UPDATE t{table} SET c{set} = {} WHERE {condition}", value(&types[set]))
            }
            _ => {
                let row = |_| {
                    format!("({})", types.iter().map(&mut value).collect::<Vec<_>>().join(", "))
                };
                let rows: Vec<_> = (0..rows).map(row).collect();
                format!("INSERT INTO t{table} VALUES {} ON CONFLICT DO NOTHING", rows.join(", "))
            }
        }
    }
}
