//! `SUBSCRIBE … WITH (EAGER)`: it waits for no time to close, and its rows merge to the view.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio_postgres::error::SqlState;

use crate::support::{Connection, TestServer, WORKER_COUNTS, seed};

const TABLES: &str = "
    CREATE TABLE t (k int, v int) WITH (append_only = true);
    CREATE TABLE e (k int, v int) WITH (append_only = true);
    CREATE TABLE keyed (k int PRIMARY KEY, v int) WITH (append_only = true);
    CREATE TABLE best (k int PRIMARY KEY, v int MERGE max);
    CREATE TABLE gate (n bigint) WITH (append_only = true);
    CREATE TABLE plain (k int, v int)";

/// It has no rows, and takes as long to find that out as `gate` says.
const SLOW: &str = "SELECT g::int AS k, 0 AS v FROM gate, generate_series(1, gate.n) g WHERE g < 0";
const SHUT_THE_GATE: &str = "INSERT INTO gate VALUES (1000000000000000)";

/// Views of `source`, which like them has the columns `k` and `v`.
const VIEWS: [(&str, Merge); 15] = [
    ("SELECT k, v FROM source WHERE v <> 3", Merge::Bag),
    ("SELECT DISTINCT k, v FROM source", Merge::Bag),
    ("SELECT k, min(v) AS v FROM source GROUP BY k", Merge::Min),
    ("SELECT k, max(v) + 1 AS v FROM source GROUP BY k", Merge::Max),
    ("SELECT k, count(*) AS v FROM source GROUP BY k", Merge::Max),
    ("SELECT k, count(DISTINCT v) AS v FROM source GROUP BY k", Merge::Max),
    ("SELECT k, count(*) AS v FROM (SELECT DISTINCT k, v FROM source) d GROUP BY k", Merge::Max),
    ("SELECT k, 0 AS v FROM source GROUP BY k HAVING count(DISTINCT v) >= 2", Merge::Bag),
    ("SELECT s.k, e.v FROM source s JOIN e ON s.v = e.k", Merge::Bag),
    ("SELECT s.k, e.v FROM (SELECT DISTINCT * FROM source) s JOIN e ON s.v = e.k", Merge::Bag),
    ("SELECT s.k, keyed.v FROM source s JOIN keyed ON s.v = keyed.k", Merge::Bag),
    ("SELECT s.k, max(best.v) AS v FROM source s JOIN best ON s.v = best.k GROUP BY 1", Merge::Max),
    ("SELECT k, v FROM source ORDER BY k, v LIMIT 3", Merge::First(3)),
    (
        "WITH RECURSIVE r AS (SELECT k, v FROM source UNION SELECT a.k, (a.v + e.v) % 9 \
         FROM r a JOIN e ON a.v = e.k) SELECT * FROM r",
        Merge::Bag,
    ),
    (
        "WITH RECURSIVE r AS (SELECT k, v FROM source UNION ALL SELECT a.k, e.v \
         FROM r a JOIN e ON a.v = e.k AND e.v > e.k) SELECT * FROM r",
        Merge::Bag,
    ),
];

/// How a client merges rows of a key and a value.
#[derive(Clone, Copy)]
enum Merge {
    Bag,
    Min,
    Max,
    First(usize),
}

struct Reader {
    connection: Connection,
    merge: Merge,
    rows: Vec<[i64; 2]>,
}

#[tokio::test]
async fn its_rows_merge_to_the_view() {
    let mut random = StdRng::seed_from_u64(seed());
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let writer = server.connect().await;
        writer.run(TABLES).await;
        // A commit to `gate` makes later commits overtake it, and brings rows that they repeat.
        let late =
            "SELECT (g % 5)::int, (n % 9)::int FROM gate, generate_series(1, n) g WHERE g > n - 2";
        writer.run(&format!("CREATE VIEW source AS SELECT * FROM t UNION ALL {late}")).await;
        create_views(&writer).await;
        let mut readers = Vec::new();
        for round in 0..3 {
            let mut commits = Vec::new();
            for number in 0..6 {
                let (k, v) = (random.random_range(0..5), random.random_range(0..9));
                commits.push(format!("INSERT INTO t VALUES ({k}, {v}), ({}, {v})", (k + v) % 5));
                commits.push(match number {
                    0 | 3 => format!("INSERT INTO gate VALUES ({})", 20_000 + k + v),
                    1 => format!("INSERT INTO keyed VALUES ({}, {v})", 3 * round + k % 3),
                    2 => format!("INSERT INTO best VALUES ({k}, {v}), ({v}, {round})"),
                    _ => format!("INSERT INTO e VALUES ({v}, {k}), ({k}, {v})"),
                });
            }
            writer.run_pipelined(&commits).await;
            // These attach while the views are behind.
            for (at, (_, merge)) in VIEWS.iter().enumerate().filter(|_| round < 2) {
                readers.push((at, Reader::start(&server, &format!("v{at}"), *merge).await));
            }
        }
        for (at, reader) in &mut readers {
            let (query, _) = VIEWS[*at];
            let expected = numbers(writer.rows(query).await);
            assert_eq!(numbers(writer.rows(&format!("TABLE v{at}")).await), expected, "{query}");
            reader.expect(&expected, query).await;
        }
    }
}

#[tokio::test]
async fn it_delivers_while_one_input_is_held_back() {
    let held_within = format!("CREATE VIEW slow AS {SLOW}");
    let held_upstream = format!("CREATE MATERIALIZED VIEW slow AS {SLOW}");
    for (workers, slow) in
        WORKER_COUNTS.iter().flat_map(|n| [(n, &held_within), (n, &held_upstream)])
    {
        let server = TestServer::start(*workers);
        let writer = server.connect().await;
        writer.run(&format!("{TABLES}; {slow}; INSERT INTO t VALUES (4, 1)")).await;
        writer.run("CREATE VIEW source AS SELECT * FROM t UNION ALL SELECT * FROM slow").await;
        writer.run("CREATE MATERIALIZED VIEW total AS SELECT sum(v) FROM source").await;
        create_views(&writer).await;
        writer.run(SHUT_THE_GATE).await;
        let mut readers = Vec::new();
        for (at, (_, merge)) in VIEWS.iter().enumerate() {
            readers.push(Reader::start(&server, &format!("v{at}"), *merge).await);
        }
        for commit in [
            "INSERT INTO t VALUES (1, 1), (1, 2), (1, 2); INSERT INTO e VALUES (1, 2), (2, 5)",
            "INSERT INTO keyed VALUES (1, 7), (2, 8); INSERT INTO best VALUES (1, 3)",
            "INSERT INTO t VALUES (2, 2), (1, 0); INSERT INTO best VALUES (1, 6), (2, 4)",
        ] {
            writer.run(commit).await;
            for (reader, (query, _)) in readers.iter_mut().zip(VIEWS) {
                let expected = numbers(writer.rows(&query.replace("source", "t")).await);
                reader.expect(&expected, query).await;
            }
        }
        for read in ["TABLE total", "TABLE v0"] {
            assert_eq!(writer.cancel_during(read).await.code(), &SqlState::QUERY_CANCELED);
        }
        writer.run("DROP TABLE gate CASCADE").await;
    }
}

#[tokio::test]
async fn a_query_delivers_before_its_snapshot_is_whole() {
    let (server, writer) = TestServer::with(&format!("{TABLES}; {SHUT_THE_GATE}")).await;
    let mut reader = Reader::start(&server, &format!("(TABLE t UNION {SLOW})"), Merge::Bag).await;
    writer.run("INSERT INTO t VALUES (1, 2), (1, 2)").await;
    reader.expect(&[[1, 2]], "the query").await;
    writer.run("DROP TABLE gate CASCADE").await;
}

#[tokio::test]
async fn a_new_dataflow_repeats_nothing() {
    let server = TestServer::start(3);
    let writer = server.connect().await;
    writer.run(TABLES).await;
    writer
        .run("CREATE MATERIALIZED VIEW pairs AS SELECT DISTINCT * FROM t UNION ALL TABLE t")
        .await;
    let mut reader = Reader::start(&server, "pairs", Merge::Bag).await;
    for round in 0..8 {
        let insert = |k| format!("INSERT INTO t VALUES ({k}, {round}), ({k}, 0)");
        writer.run_pipelined(&(0..8).map(insert).collect::<Vec<_>>()).await;
        server.engine().rebuild().unwrap();
    }
    reader.expect(&numbers(writer.rows("TABLE pairs").await), "pairs").await;
}

#[tokio::test]
async fn tables_and_queries_can_be_followed() {
    let (server, writer) = TestServer::with(TABLES).await;
    let insert =
        |v| format!("INSERT INTO t VALUES (1, {v}), (1, {v}); INSERT INTO best VALUES (1, {v})");
    writer.run(&insert(5)).await;
    let mut bag = Reader::start(&server, "t", Merge::Bag).await;
    let mut merged = Reader::start(&server, "best", Merge::Max).await;
    let mut query =
        Reader::start(&server, "(SELECT k, count(*) FROM t GROUP BY k)", Merge::Max).await;
    let later = server.connect().await;
    later.run("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE t WITH (EAGER, SNAPSHOT = false)").await;
    writer.run(&insert(6)).await;
    bag.expect(&[[1, 5], [1, 5], [1, 6], [1, 6]], "t").await;
    merged.expect(&[[1, 6]], "best").await;
    query.expect(&[[1, 4]], "the query").await;
    assert_eq!([later.rows("FETCH 1 c").await, later.rows("FETCH 1 c").await], [["1 6"]; 2]);
}

#[tokio::test]
async fn it_is_refused_at_a_point_of_order() {
    let (_server, connection) = TestServer::with(TABLES).await;
    connection.run("CREATE MATERIALIZED VIEW total AS SELECT k, sum(v) FROM t GROUP BY k").await;
    for (subscribe, cause) in [
        ("SUBSCRIBE total WITH (EAGER)", "sum is not a lattice aggregate"),
        ("TAIL plain WITH (EAGER)", "can retract rows of plain"),
        ("SUBSCRIBE (TABLE t EXCEPT TABLE e) WITH (EAGER)", "negation"),
        ("SUBSCRIBE t WITH (EAGER, PROGRESS)", "PROGRESS"),
    ] {
        let error = connection.error(subscribe).await;
        assert_eq!(error.code(), &SqlState::FEATURE_NOT_SUPPORTED);
        assert!(error.message().contains(cause), "{}", error.message());
    }
}

#[tokio::test]
async fn it_ends_with_a_clear_error() {
    for (cause, code) in [
        ("INSERT INTO t VALUES (1, 0)", SqlState::DIVISION_BY_ZERO),
        ("DROP TABLE t CASCADE", SqlState::UNDEFINED_TABLE),
        ("ALTER TABLE t SET (append_only = false)", SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE),
    ] {
        let (server, writer) = TestServer::with(TABLES).await;
        writer.run("CREATE MATERIALIZED VIEW shares AS SELECT k, 100 / v FROM t").await;
        let mut reader = Reader::start(&server, "shares", Merge::Bag).await;
        writer.run("INSERT INTO t VALUES (1, 4)").await;
        reader.expect(&[[1, 25]], "shares").await;
        writer.run(cause).await;
        assert_eq!(reader.connection.error("FETCH ALL c").await.code(), &code);
    }
}

async fn create_views(writer: &Connection) {
    for (at, (query, _)) in VIEWS.iter().enumerate() {
        writer.run(&format!("CREATE MATERIALIZED VIEW v{at} AS {query}")).await;
    }
}

/// In order.
fn numbers(rows: Vec<String>) -> Vec<[i64; 2]> {
    let parse = |row: &String| {
        let (key, value) = row.split_once(' ').unwrap();
        [key, value].map(|number| number.parse().unwrap())
    };
    let mut rows: Vec<_> = rows.iter().map(parse).collect();
    rows.sort_unstable();
    rows
}

impl Reader {
    async fn start(server: &TestServer, subject: &str, merge: Merge) -> Self {
        let connection = server.connect().await;
        connection
            .run(&format!("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE {subject} WITH (EAGER)"))
            .await;
        Self { connection, merge, rows: Vec::new() }
    }

    /// Reads until its rows merge to `expected`, and checks that what is ready then adds nothing.
    async fn expect(&mut self, expected: &[[i64; 2]], what: &str) {
        while self.merged() != expected {
            let has_more = self.fetch("20s").await;
            assert!(has_more, "{what}: {:?} do not merge to {expected:?}", self.rows);
        }
        while self.fetch("0s").await {}
        assert_eq!(self.merged(), expected, "{what}");
    }

    async fn fetch(&mut self, timeout: &str) -> bool {
        let rows = self.connection.rows(&format!("FETCH ALL c WITH (timeout = '{timeout}')")).await;
        let has_rows = !rows.is_empty();
        self.rows.extend(numbers(rows));
        self.rows.sort_unstable();
        has_rows
    }

    fn merged(&self) -> Vec<[i64; 2]> {
        let last_of_each = |rows: &mut dyn Iterator<Item = &[i64; 2]>| {
            let by_key: BTreeMap<_, _> = rows.map(|row| (row[0], *row)).collect();
            by_key.into_values().collect()
        };
        match self.merge {
            Merge::Bag => self.rows.clone(),
            Merge::Min => last_of_each(&mut self.rows.iter().rev()),
            Merge::Max => last_of_each(&mut self.rows.iter()),
            Merge::First(count) => self.rows.iter().take(count).copied().collect(),
        }
    }
}
