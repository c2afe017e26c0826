//! `MERGE` tables under many clients at once.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;
use futures_util::future::{join, join_all};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::support::{Connection, Subscriber, TestServer, WORKER_COUNTS, seed};

const TABLE: &str = "CREATE TABLE t (k int PRIMARY KEY, version int MERGE max,
    value int MERGE max_by(version), low int MERGE min, bits int MERGE bit_or,
    tags int[] MERGE set_union)";

const QUERIES: [&str; 3] = [
    "SELECT k, tags FROM t WHERE version >= 15",
    "SELECT k % 3 AS part, max(version), min(low), count(*) FROM t GROUP BY 1",
    "SELECT value, count(*) FROM t WHERE value < 2 GROUP BY value",
];

/// A row without its key. `None` is below every value.
#[derive(Clone, Default)]
struct Row {
    version: Option<i32>,
    value: Option<i32>,
    low: Option<i32>,
    bits: Option<i32>,
    tags: Option<BTreeSet<i32>>,
}

impl Row {
    fn random(random: &mut StdRng) -> Self {
        let mut number = |end| random.random_bool(0.7).then(|| random.random_range(0..end));
        Self {
            version: number(20),
            value: number(5),
            low: number(1000),
            bits: number(20).map(|bit| 1 << bit),
            tags: number(30).map(|tag| number(30).into_iter().chain([tag]).collect()),
        }
    }

    fn merge(&mut self, other: &Self) {
        if other.version.is_some() {
            (self.version, self.value) =
                (self.version, self.value).max((other.version, other.value));
        }
        self.low = self.low.into_iter().chain(other.low).min();
        self.bits = self.bits.into_iter().chain(other.bits).reduce(|a, b| a | b);
        self.tags = self.tags.iter().chain(&other.tags).cloned().reduce(|a, b| &a | &b);
    }

    fn fields(&self, key: i32) -> Vec<String> {
        let numbers = [Some(key), self.version, self.value, self.low, self.bits];
        let tags = self.tags.as_ref().map(|tags| format!("{tags:?}").replace(' ', ""));
        let fields = numbers.into_iter().map(|number| Some(number?.to_string())).chain([tags]);
        fields.map(|field| field.unwrap_or_else(|| "NULL".to_owned())).collect()
    }
}

#[tokio::test]
async fn any_order_and_repetition_gives_the_same_table() {
    let mut random = StdRng::seed_from_u64(seed());
    for (workers, views_first) in WORKER_COUNTS.into_iter().flat_map(|n| [(n, false), (n, true)]) {
        let server = &TestServer::start(workers);
        let connection = server.connect().await;
        connection.run(TABLE).await;
        let rows: Vec<_> =
            (0..400).map(|_| (random.random_range(0..60), Row::random(&mut random))).collect();
        let mut model = BTreeMap::<i32, Row>::new();
        rows.iter().for_each(|(key, row)| model.entry(*key).or_default().merge(row));
        let mut sent = [&rows[..], &rows[..200]].concat();
        sent.shuffle(&mut random);

        let define = async || {
            for (number, query) in QUERIES.iter().enumerate() {
                connection.run(&format!("CREATE MATERIALIZED VIEW v{number} AS {query}")).await;
            }
        };
        if views_first {
            define().await;
        }
        let writers = join_all(sent.chunks(75).map(|share| async move {
            let writer = server.connect().await;
            for (turn, rows) in share.chunks(5).enumerate() {
                send(&writer, rows, turn).await;
            }
        }));
        let meanwhile = async {
            for _ in 0..10 {
                connection.run("SELECT count(*) FROM t").await;
            }
            connection.run("CREATE INDEX ON t (value)").await;
            if !views_first {
                define().await;
            }
        };
        join(writers, meanwhile).await;

        let expected: Vec<_> = model.iter().map(|(key, row)| row.fields(*key).join(" ")).collect();
        assert_eq!(connection.rows("SELECT * FROM t ORDER BY k").await, expected);
        let indexed = model.iter().filter(|(_, row)| row.value == Some(3));
        let indexed: Vec<_> = indexed.map(|(key, _)| key.to_string()).collect();
        assert_eq!(connection.rows("SELECT k FROM t WHERE value = 3 ORDER BY k").await, indexed);
        for (number, query) in QUERIES.iter().enumerate() {
            let view = connection.rows(&format!("SELECT * FROM v{number} ORDER BY 1")).await;
            assert_eq!(view, connection.rows(&format!("{query} ORDER BY 1")).await, "{query}");
        }
    }
}

/// Takes turns with the ways to insert.
async fn send(writer: &Connection, rows: &[(i32, Row)], turn: usize) {
    let insert = |rows: &[(i32, Row)]| {
        let rows = rows.iter().map(|(key, row)| format!("('{}')", row.fields(*key).join("', '")));
        let rows = rows.collect::<Vec<_>>().join(", ").replace("'NULL'", "NULL");
        format!("INSERT INTO t VALUES {rows}")
    };
    match turn % 5 {
        0 => {
            let sink = writer.copy_in("COPY t FROM STDIN (NULL 'NULL')").await.unwrap();
            let (mut sink, line) = (pin!(sink), |(key, row): &(_, Row)| row.fields(*key));
            let text: String = rows.iter().map(|row| line(row).join("\t") + "\n").collect();
            sink.send(Bytes::from(text)).await.unwrap();
            assert_eq!(sink.finish().await.unwrap(), rows.len() as u64);
        }
        1 => {
            let (first, second) = (insert(&rows[..2]), insert(&rows[2..]) + " RETURNING k");
            for sql in ["BEGIN", &first, &second, "COMMIT"] {
                writer.run(sql).await;
            }
        }
        _ => writer.run(&insert(rows)).await,
    }
}

#[tokio::test]
async fn a_read_sees_whole_commits_in_their_order() {
    let (server, reader) = TestServer::with(&format!("{TABLE}; CREATE TABLE done (n int)")).await;
    let writer = server.connect().await;
    let writing = async {
        for n in 1..=200 {
            writer.run(&format!("INSERT INTO t VALUES (1, {n}), (2, {n})")).await;
            writer.run(&format!("INSERT INTO done VALUES ({n})")).await;
        }
    };
    let reading = async {
        let sql = "SELECT min(version) <> max(version)
            OR coalesce(min(version), 0) - (SELECT count(*) FROM done) NOT IN (0, 1) FROM t";
        for _ in 0..200 {
            assert_ne!(reader.rows(sql).await, ["t"]);
        }
    };
    join(writing, reading).await;
}

#[tokio::test]
async fn removals_neither_fail_nor_lose_a_merge() {
    let (server, connection) = TestServer::with(TABLE).await;
    connection
        .run("CREATE TABLE taken (tags int[]); CREATE TABLE spare (LIKE t INCLUDING ALL)")
        .await;
    connection.run("CREATE MATERIALIZED VIEW lowest AS SELECT min(low) FROM t").await;
    let server = &server;
    let merging = join_all((0..4).map(|client| async move {
        let writer = server.connect().await;
        for tag in (client..200).step_by(4) {
            let row = format!("(k, low, tags) VALUES ({}, {tag}, '{{{tag}}}')", tag % 3);
            writer.run(&format!("INSERT INTO t {row}")).await;
            writer.run(&format!("INSERT INTO spare {row}")).await;
        }
    }));
    let removing = async {
        let take = "WITH gone AS (DELETE FROM t WHERE k > 0 RETURNING tags)
            INSERT INTO taken SELECT * FROM gone";
        for _ in 0..30 {
            for sql in [take, "UPDATE t SET low = low + 1000", "TRUNCATE spare"] {
                connection.run(sql).await;
            }
        }
    };
    join(merging, removing).await;
    let tags = "SELECT count(*), count(DISTINCT tag)
        FROM (SELECT unnest(tags) FROM t UNION ALL SELECT unnest(tags) FROM taken) s (tag)";
    assert_eq!(connection.rows(tags).await, ["200 200"]);
    let lowest = connection.rows("SELECT min(low) FROM t").await;
    assert_eq!(connection.rows("SELECT * FROM lowest").await, lowest);
}

#[tokio::test]
async fn a_subscriber_sees_only_merges_that_change_a_row() {
    let (server, connection) = TestServer::with(TABLE).await;
    connection.run("INSERT INTO t VALUES (1, 5, 50)").await;
    let mut subscriber = Subscriber::start(&server, "t").await;
    assert_eq!(subscriber.rows(), ["1 5 50 NULL NULL NULL"]);
    connection.run("INSERT INTO t VALUES (1, 4, 99), (1, 5, 50), (1, NULL, 7)").await;
    connection.run("INSERT INTO t VALUES (1, 6, 0), (1, 7, 1)").await;
    let changes = ["+1 1 7 1 NULL NULL NULL", "-1 1 5 50 NULL NULL NULL"];
    assert_eq!(subscriber.next_commit().await, changes);
}

#[tokio::test]
async fn more_operands_than_one_queue_holds_all_count() {
    let (_server, connection) = TestServer::with(TABLE).await;
    for start in [0, 30_000, 60_000, 90_000] {
        let rows = format!("SELECT n % 100, n FROM generate_series({start}, {start} + 29999) n");
        connection.run(&format!("INSERT INTO t {rows}")).await;
    }
    let extremes = connection.rows("SELECT count(*), min(version), max(version) FROM t").await;
    assert_eq!(extremes, ["100 119900 119999"]);
}
