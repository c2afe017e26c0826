//! Tables held in Rust, and random writes that change them and the server alike.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

/// A text value is this and a padded number, so it sorts as the number does and fits in no word.
pub(super) const TEXT_PREFIX: &str = "a-label-with-a-long-common-prefix-";

const COLUMNS: [&str; 3] = ["a", "b", "c"];

/// Values of `c` stay below this.
const C_VALUES: i64 = 6;

pub(super) type Value = Option<i64>;

/// A row of a table: `a`, `b` and `c`.
pub(super) type Record = [Value; 3];

/// A row of a result.
pub(super) type Row = Vec<Value>;

#[derive(Clone, Copy)]
pub(super) struct Table {
    pub(super) name: &'static str,
    /// The type of `a` and `b`. That of `c` is `int`.
    pub(super) ty: &'static str,
    /// How many leading columns form the primary key. All others may be NULL.
    pub(super) key: usize,
    /// Values of `a` and `b` stay below this.
    pub(super) values: i64,
    /// About how many rows it starts with, and refills to. An append-only one grows past it.
    pub(super) size: usize,
}

#[derive(Clone)]
pub(super) struct Model(Vec<Contents>);

#[derive(Clone)]
struct Contents {
    table: Table,
    is_append_only: bool,
    records: Vec<Record>,
}

impl Model {
    pub(super) fn new(tables: &[Table], is_append_only: impl Fn(usize) -> bool) -> Self {
        let contents = |(at, &table)| Contents {
            table,
            is_append_only: is_append_only(at),
            records: Vec::new(),
        };
        Self(tables.iter().enumerate().map(contents).collect())
    }

    pub(super) fn table(&self, name: &str) -> &[Record] {
        &self.0.iter().find(|contents| contents.table.name == name).unwrap().records
    }

    /// Creates and fills the tables.
    pub(super) fn create(&mut self, rng: &mut StdRng) -> String {
        let create = |contents: &mut Contents| {
            let Table { name, ty, key, size, .. } = contents.table;
            let key = match key {
                0 => String::new(),
                _ => format!(", PRIMARY KEY ({})", COLUMNS[..key].join(", ")),
            };
            let (with, size) = match contents.is_append_only {
                true => (" WITH (append_only = true)", rng.random_range(0..=size / 2)),
                false => ("", size),
            };
            format!("CREATE TABLE {name} (a {ty}, b {ty}, c int{key}){with};")
                + &contents.insert(rng, size)
        };
        self.0.iter_mut().map(create).collect()
    }

    /// One statement, or a transaction of several on any tables.
    pub(super) fn commit(&mut self, rng: &mut StdRng) -> String {
        let mut write = |rng: &mut StdRng| {
            let at = rng.random_range(0..self.0.len());
            self.0[at].write(rng)
        };
        if rng.random_bool(0.4) {
            return write(rng);
        }
        let writes: String = (0..rng.random_range(2..7)).map(|_| write(rng)).collect();
        format!("BEGIN; {writes} COMMIT;")
    }

    /// Empties the tables that allow it.
    pub(super) fn clear(&mut self) -> String {
        self.0.iter_mut().filter(|contents| !contents.is_append_only).map(Contents::clear).collect()
    }
}

impl Contents {
    fn write(&mut self, rng: &mut StdRng) -> String {
        let missing = self.table.size.saturating_sub(self.records.len());
        if self.is_append_only {
            let count = rng.random_range(1..=(missing / 6).max(1));
            return self.insert(rng, count);
        }
        let Some(&target) = self.records.choose(rng) else {
            return self.insert(rng, missing.div_ceil(2));
        };
        // Matching on one column changes several rows, and on two it can use a key.
        let matched = rng.random_range(1..=2);
        match rng.random_range(0..40) {
            0 => self.clear(),
            1..15 => {
                let count = rng.random_range(1..=missing.max(2));
                self.insert(rng, count)
            }
            15..28 => self.delete(&target[..matched]),
            _ => self.update(rng, &target[..matched]),
        }
    }

    fn insert(&mut self, rng: &mut StdRng, count: usize) -> String {
        let mut tuples = Vec::new();
        for _ in 0..count {
            let record = match self.records.choose(rng) {
                Some(&duplicate) if rng.random_bool(0.15) => duplicate,
                _ => std::array::from_fn(|column| self.value(rng, column)),
            };
            if !self.records.iter().any(|other| self.collide(other, &record)) {
                self.records.push(record);
                let literals = [0, 1, 2].map(|column| self.literal(column, record[column]));
                tuples.push(format!("({})", literals.join(", ")));
            }
        }
        if tuples.is_empty() {
            return ";".to_owned();
        }
        format!("INSERT INTO {} VALUES {};", self.table.name, tuples.join(", "))
    }

    fn delete(&mut self, prefix: &[Value]) -> String {
        self.records.retain(|record| !record.starts_with(prefix));
        format!("DELETE FROM {} WHERE {};", self.table.name, self.condition(prefix))
    }

    fn update(&mut self, rng: &mut StdRng, prefix: &[Value]) -> String {
        let column = rng.random_range(0..COLUMNS.len());
        let value = self.value(rng, column);
        let mut records = self.records.clone();
        for record in records.iter_mut().filter(|record| record.starts_with(prefix)) {
            record[column] = value;
        }
        let repeats_a_key = |at: usize| records[..at].iter().any(|r| self.collide(r, &records[at]));
        if column < self.table.key && (0..records.len()).any(repeats_a_key) {
            return self.delete(prefix);
        }
        self.records = records;
        let assignment = format!("{} = {}", COLUMNS[column], self.literal(column, value));
        format!("UPDATE {} SET {assignment} WHERE {};", self.table.name, self.condition(prefix))
    }

    fn clear(&mut self) -> String {
        self.records.clear();
        format!("DELETE FROM {};", self.table.name)
    }

    fn collide(&self, left: &Record, right: &Record) -> bool {
        self.table.key > 0 && left[..self.table.key] == right[..self.table.key]
    }

    fn value(&self, rng: &mut StdRng, column: usize) -> Value {
        let is_null = column >= self.table.key && rng.random_bool(0.1);
        let bound = if column == 2 { C_VALUES } else { self.table.values };
        (!is_null).then(|| rng.random_range(0..bound))
    }

    fn literal(&self, column: usize, value: Value) -> String {
        match value {
            None => "NULL".to_owned(),
            Some(n) if column < 2 && self.table.ty == "text" => format!("'{TEXT_PREFIX}{n:06}'"),
            Some(n) => n.to_string(),
        }
    }

    fn condition(&self, prefix: &[Value]) -> String {
        let test = |(column, &value): (usize, &Value)| match value {
            None => format!("{} IS NULL", COLUMNS[column]),
            Some(_) => format!("{} = {}", COLUMNS[column], self.literal(column, value)),
        };
        prefix.iter().enumerate().map(test).collect::<Vec<_>>().join(" AND ")
    }
}
