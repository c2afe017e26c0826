//! Random tables, and random changes to them. Values are few, so that they repeat and join.

use rand::Rng;
use rand::seq::IndexedRandom;

use super::query;
use super::tape::Tape;

const APPEND_ONLY: &str = " WITH (append_only = true)";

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
    pub(super) tables: Vec<Table>,
    /// Materialized views of the tables, by name and the types of their columns.
    pub(super) views: Vec<(String, Vec<Type>)>,
    pub(super) statements: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Table {
    pub(super) types: Vec<Type>,
    pub(super) is_append_only: bool,
}

/// A statement of a schema, as PostgreSQL must have it to give the same rows.
pub(super) fn for_postgresql(statement: &str) -> String {
    if statement.starts_with("CREATE INDEX ON m") {
        return String::new();
    }
    statement.replace(APPEND_ONLY, "").replace("MATERIALIZED VIEW", "VIEW")
}

impl Schema {
    pub(super) const MOST_TABLES: usize = 3;

    pub(super) fn random(rng: &mut impl Rng) -> Self {
        let (mut tables, mut statements) = (Vec::new(), Vec::new());
        let share_append_only = *[0.0, 0.0, 0.6, 1.0, 1.0].choose(rng).unwrap();
        for table in 0..rng.random_range(2..=Self::MOST_TABLES) {
            let mut types = vec![Type::Int];
            types.extend((0..rng.random_range(1..4)).map(|_| *Type::MIX.choose(rng).unwrap()));
            let columns: Vec<_> =
                types.iter().enumerate().map(|(at, ty)| format!("c{at} {}", ty.name())).collect();
            let key = ["", "", ", UNIQUE (c0)", ", UNIQUE (c0, c1)"].choose(rng).unwrap();
            let is_append_only = rng.random_bool(share_append_only);
            let with = if is_append_only { APPEND_ONLY } else { "" };
            statements.push(format!("CREATE TABLE t{table} ({}{key}){with}", columns.join(", ")));
            if rng.random() {
                statements.push(format!(
                    "CREATE INDEX ON t{table} (c{})",
                    rng.random_range(0..types.len())
                ));
            }
            tables.push(Table { types, is_append_only });
        }
        let mut schema = Self { tables, views: Vec::new(), statements };
        if rng.random() {
            let (sql, types) = query::write_view(&schema, Tape::random(rng));
            schema.statements.push(format!("CREATE MATERIALIZED VIEW m AS {sql}"));
            if rng.random_bool(0.3) {
                schema.statements.push("CREATE INDEX ON m (c0)".to_owned());
            }
            schema.views.push(("m".to_owned(), types));
        }
        schema
    }

    /// One transaction, which cannot fail and does not depend on the order of rows.
    pub(super) fn commit(&self, rng: &mut impl Rng) -> String {
        (0..rng.random_range(1..4)).map(|_| self.change(rng)).collect::<Vec<_>>().join("; ")
    }

    fn change(&self, rng: &mut impl Rng) -> String {
        let table = rng.random_range(0..self.tables.len());
        let Table { types, is_append_only } = &self.tables[table];
        let (tested, set) = (rng.random_range(0..types.len()), types.len() - 1);
        let (kinds, most_rows) = if *is_append_only { (6..12, 3) } else { (0..12, 5) };
        let (kind, rows) = (rng.random_range(kinds), rng.random_range(1..=most_rows));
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
