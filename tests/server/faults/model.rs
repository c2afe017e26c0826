//! What one writer may commit, and what its rows must then be.
//!
//! Writers share tables but own their rows in them, and each has one table to itself for DDL. So a
//! writer's rows follow from its own commits, in whatever order they fall among the others'.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;

use super::client::{Answer, Client, Failure};

pub(super) const WRITERS: u64 = 3;
const ACCOUNTS: usize = 4;

pub(super) type Balances = [i64; ACCOUNTS];

pub(super) const SETUP: &str = "
    CREATE TABLE IF NOT EXISTS accounts (writer int, id int, balance bigint,
        PRIMARY KEY (writer, id)) WITH (retain_history = '1 hour');
    INSERT INTO accounts SELECT writer, id, 0
        FROM generate_series(0, 2) AS writer, generate_series(0, 3) AS id ON CONFLICT DO NOTHING;
    CREATE TABLE IF NOT EXISTS transfers (ticket bigserial PRIMARY KEY, writer int, number bigint);
    CREATE INDEX IF NOT EXISTS by_writer ON transfers (writer);
    CREATE TABLE IF NOT EXISTS bulk (writer int, number bigint, line int, copies int, filler text);
    CREATE TABLE IF NOT EXISTS tags (key int PRIMARY KEY, tags bigint[] MERGE set_union);
    CREATE SEQUENCE IF NOT EXISTS tickets";

/// Materialized, under these names.
pub(super) const VIEWS: [(&str, &str); 3] = [
    ("loads", "SELECT writer, number, count(*), sum(line) FROM bulk GROUP BY writer, number"),
    ("tag_counts", "SELECT key, cardinality(tags) FROM tags"),
    (
        "activity",
        "SELECT writer, max(balance), max(number) AS last FROM accounts JOIN transfers USING (writer)
         GROUP BY writer",
    ),
];

/// One commit. `number` is unique among those of all writers, and marks the rows that it makes.
#[derive(Clone, Debug)]
pub(super) struct Commit {
    pub(super) number: u64,
    pub(super) action: Action,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    /// Changes three tables in an explicit transaction.
    Transfer {
        from: usize,
        to: usize,
    },
    /// Merges into a row that other writers merge into as well.
    Tag,
    /// Copies rows into a table with no key.
    Load {
        lines: u64,
        /// How many times a line's text repeats.
        copies: usize,
    },
    /// Deletes half of each earlier load, and so finds rows by their hidden ids.
    Thin,
    Purge,
    /// With a first row, in the same transaction.
    CreateTable,
    Insert,
    AddColumn,
    CreateIndex,
    DropIndex,
    CreateView,
    /// With a new row, so that the columns always show.
    Truncate,
    DropTable,
}

/// The rows of one writer.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct State {
    pub(super) balances: Balances,
    transfers: BTreeSet<u64>,
    tags: BTreeSet<u64>,
    /// The lines that are left of each load, which are the first ones.
    loads: BTreeMap<u64, u64>,
    own: Option<OwnTable>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct OwnTable {
    /// Each is a key, and then the default of each column that was added.
    rows: BTreeSet<Vec<u64>>,
    has_index: bool,
    has_view: bool,
}

impl State {
    pub(super) fn choose(&self, random: &mut StdRng) -> Action {
        let mut account = || random.random_range(0..ACCOUNTS);
        let transfer = Action::Transfer { from: account(), to: account() };
        let loads = &self.loads;
        match (random.random_range(0..20), &self.own) {
            (0..6, _) => transfer,
            (6..9, _) => Action::Tag,
            (9..13, _) if loads.len() > 4 || loads.values().sum::<u64>() > 1500 => Action::Purge,
            // Megabytes, which the store writes in several pieces.
            (9, _) if random.random_ratio(1, 5) => Action::Load { lines: 64, copies: 4000 },
            (9..12, _) => Action::Load { lines: 1 << random.random_range(0..12), copies: 1 },
            (12, _) => Action::Thin,
            (_, None) => Action::CreateTable,
            (13 | 14, _) => Action::Insert,
            (15, _) => Action::AddColumn,
            (16, Some(own)) if own.has_index => Action::DropIndex,
            (16, _) => Action::CreateIndex,
            (17, Some(own)) if !own.has_view => Action::CreateView,
            (17 | 18, _) => Action::Truncate,
            _ => Action::DropTable,
        }
    }

    pub(super) fn after(&self, &Commit { number, action }: &Commit) -> Self {
        let mut state = self.clone();
        match (action, &mut state.own) {
            (Action::Transfer { from, to }, _) => {
                state.balances[from] -= number as i64;
                state.balances[to] += number as i64;
                state.transfers.insert(number);
                state.tags.insert(number);
            }
            (Action::Tag, _) => _ = state.tags.insert(number),
            (Action::Load { lines, .. }, _) => _ = state.loads.insert(number, lines),
            (Action::Thin, _) => state.loads.values_mut().for_each(|n| *n = n.div_ceil(2)),
            (Action::Purge, _) => state.loads.clear(),
            (Action::CreateTable, own) => {
                *own = Some(OwnTable { rows: [vec![number]].into(), ..OwnTable::default() });
            }
            (Action::DropTable, own) => *own = None,
            (_, None) => panic!("{action:?} needs a table"),
            (Action::Insert, Some(own)) => _ = own.rows.insert(own.new_row(number)),
            (Action::AddColumn, Some(own)) => {
                own.rows = own.rows.iter().map(|row| [row, &[number][..]].concat()).collect();
            }
            (Action::CreateIndex, Some(own)) => own.has_index = true,
            (Action::DropIndex, Some(own)) => own.has_index = false,
            (Action::CreateView, Some(own)) => own.has_view = true,
            (Action::Truncate, Some(own)) => own.rows = [own.new_row(number)].into(),
        }
        state
    }

    pub(super) async fn read(client: &Client, writer: u64) -> Answer<Self> {
        let column = async |sql: String| Ok::<_, Failure>(table(client, &sql).await?.concat());
        let transfers =
            column(format!("SELECT number FROM transfers WHERE writer = {writer}")).await?;
        assert_eq!(transfers.len(), BTreeSet::from_iter(&transfers).len(), "{transfers:?}");
        let tags = column("SELECT unnest(tags) FROM tags".into()).await?;
        let sql = format!(
            "SELECT number, count(*), sum(line),
                 count(*) FILTER (WHERE filler = repeat(number || ' and ' || line, copies))
             FROM bulk WHERE writer = {writer} GROUP BY number"
        );
        let load = |row: Vec<u64>| {
            assert_eq!(row[2..], [row[1] * (row[1] - 1) / 2, row[1]], "load {}", row[0]);
            (row[0], row[1])
        };
        Ok(Self {
            balances: balances(client, writer, "").await?,
            transfers: transfers.into_iter().collect(),
            tags: tags.into_iter().filter(|number| number % WRITERS == writer).collect(),
            loads: table(client, &sql).await?.into_iter().map(load).collect(),
            own: OwnTable::read(client, &format!("own_{writer}")).await?,
        })
    }
}

impl Commit {
    pub(super) async fn send(&self, client: &Client, writer: u64) -> Answer<()> {
        let (number, own) = (self.number, format!("own_{writer}"));
        let tag = format!("INSERT INTO tags VALUES ({number} % 5, ARRAY[{number}])");
        let insert = format!("INSERT INTO {own} (key) VALUES ({number})");
        let sql = match self.action {
            Action::Transfer { from, to } => {
                let update = format!("UPDATE accounts SET balance = balance + {number} * CASE id");
                format!(
                    "BEGIN;
                     {update} WHEN {from} THEN -1 ELSE 0 END WHERE writer = {writer};
                     INSERT INTO transfers (writer, number) VALUES ({writer}, {number});
                     {tag};
                     {update} WHEN {to} THEN 1 ELSE 0 END WHERE writer = {writer};
                     COMMIT"
                )
            }
            Action::Tag => tag,
            Action::Load { lines, copies } => {
                let line = |line| {
                    let filler = format!("{number} and {line}").repeat(copies);
                    format!("{writer}\t{number}\t{line}\t{copies}\t{filler}\n")
                };
                return client.copy("bulk", (0..lines).map(line).collect()).await;
            }
            Action::Thin => format!(
                "DELETE FROM bulk USING loads WHERE bulk.writer = {writer}
                 AND bulk.number = loads.number AND 2 * line >= count"
            ),
            Action::Purge => format!("DELETE FROM bulk WHERE writer = {writer}"),
            Action::CreateTable => format!("CREATE TABLE {own} (key bigint PRIMARY KEY); {insert}"),
            Action::Insert => insert,
            Action::AddColumn => format!("ALTER TABLE {own} ADD c{number} bigint DEFAULT {number}"),
            Action::CreateIndex => format!("CREATE UNIQUE INDEX {own}_index ON {own} (key)"),
            Action::DropIndex => format!("DROP INDEX {own}_index"),
            Action::CreateView => {
                format!("CREATE MATERIALIZED VIEW {own}_view AS SELECT count(key) FROM {own}")
            }
            Action::Truncate => format!("TRUNCATE {own}; {insert}"),
            Action::DropTable => format!("DROP TABLE {own} CASCADE"),
        };
        let answer = client.rows(&sql).await.map(drop);
        if let (Err(Failure::Refused(_)), Action::Transfer { .. }) = (&answer, self.action) {
            // If the server has gone, the next statement finds out.
            let _ = client.rows("ROLLBACK").await;
        }
        answer
    }
}

impl OwnTable {
    fn new_row(&self, key: u64) -> Vec<u64> {
        [&[key], &self.rows.first().unwrap()[1..]].concat()
    }

    async fn read(client: &Client, name: &str) -> Answer<Option<Self>> {
        let view = if_exists(table(client, &format!("SELECT * FROM {name}_view")).await)?;
        let has_index = if_exists(client.rows(&format!("BEGIN; DROP INDEX {name}_index")).await)?;
        client.rows("ROLLBACK").await?;
        let (has_index, has_view) = (has_index.is_some(), view.is_some());
        let Some(rows) = if_exists(table(client, &format!("SELECT * FROM {name}")).await)? else {
            assert!(!has_index && !has_view, "{name} has left something behind");
            return Ok(None);
        };
        assert!(view.is_none_or(|count| count == [[rows.len() as u64]]), "{name}_view is wrong");
        let own = Self { rows: rows.iter().cloned().collect(), has_index, has_view };
        assert_eq!(own.rows.len(), rows.len(), "{name} repeats a key");
        Ok(Some(own))
    }
}

pub(super) async fn balances(client: &Client, writer: u64, as_of: &str) -> Answer<Balances> {
    let sql = format!("SELECT balance FROM accounts WHERE writer = {writer} ORDER BY id {as_of}");
    let rows: Vec<_> = client.rows(&sql).await?.iter().map(|row| row.parse().unwrap()).collect();
    Ok(rows.try_into().expect(&sql))
}

async fn table(client: &Client, sql: &str) -> Answer<Vec<Vec<u64>>> {
    let numbers = |row: &String| row.split(' ').map(|value| value.parse().expect(sql)).collect();
    Ok(client.rows(sql).await?.iter().map(numbers).collect())
}

fn if_exists<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(Failure::Refused(error)) if ["42P01", "42704"].contains(&error.code().code()) => {
            Ok(None)
        }
        answer => answer.map(Some),
    }
}
