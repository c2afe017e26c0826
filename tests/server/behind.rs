//! Views that fall behind their tables, and so sum the commits that no one looks at.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio_postgres::error::SqlState;

use crate::support::{Connection, TestServer, WORKER_COUNTS, seed};

/// A row of `drag` keeps each view busy for as long as many commits take.
const TABLES: &str = "
    CREATE TABLE a (id int PRIMARY KEY, k int, v int) WITH (retain_history = '1 hour');
    CREATE TABLE b (k int, w int);
    CREATE INDEX ON b (k);
    CREATE TABLE drag (n int);
    CREATE VIEW slow AS SELECT count(*) FILTER (WHERE i < 0) AS none FROM drag, generate_series(1, n) i";

const QUERIES: [&str; 5] = [
    "SELECT k, sum(v) + none AS s, min(v) AS least FROM a, slow GROUP BY k, none",
    "SELECT a.id, b.w, none FROM a LEFT JOIN b USING (k), slow",
    "SELECT DISTINCT ON (k) k, v, none FROM a, slow ORDER BY k, v DESC",
    "SELECT id, 100 / (v + 1) AS share, none FROM a, slow",
    "WITH RECURSIVE r (k) AS (SELECT none::int FROM slow UNION SELECT v % 5 FROM r JOIN a USING (k))
        SELECT k FROM r",
];

async fn with_views(workers: usize) -> (TestServer, Connection) {
    let server = TestServer::start(workers);
    let connection = server.connect().await;
    connection.run(TABLES).await;
    for (at, query) in QUERIES.iter().enumerate() {
        connection.run(&format!("CREATE MATERIALIZED VIEW v{at} AS {query}")).await;
    }
    (server, connection)
}

/// The rows that are in just one of each view and its query, all read at one time.
async fn assert_agree(connection: &Connection) {
    for (at, query) in QUERIES.iter().enumerate() {
        let (view, query) = (format!("TABLE v{at}"), format!("({query})"));
        let both = format!("({view} EXCEPT ALL {query}) UNION ALL ({query} EXCEPT ALL {view})");
        assert_eq!(connection.rows(&both).await, [""; 0], "{query}");
    }
}

fn burst(random: &mut StdRng, commits: usize) -> Vec<String> {
    let mut write = |_| {
        let [id, k, v] = [30, 5, 50].map(|end| random.random_range(0..end));
        match random.random_range(0..6) {
            0 => format!("DELETE FROM a WHERE id = {id}"),
            1 => format!("INSERT INTO b VALUES ({k}, {v})"),
            2 => format!("DELETE FROM b WHERE w % 10 = {k}"),
            _ => format!(
                "INSERT INTO a VALUES ({id}, {k}, {v}) ON CONFLICT (id) DO UPDATE SET k = {k}, v = {v}"
            ),
        }
    };
    let drag = ["INSERT INTO drag VALUES (50000)", "DELETE FROM drag"].map(String::from);
    drag.into_iter().chain((0..commits).map(&mut write)).collect()
}

#[tokio::test]
async fn views_that_fall_behind_end_with_the_right_rows() {
    let mut random = StdRng::seed_from_u64(seed());
    for workers in WORKER_COUNTS {
        let (_server, connection) = with_views(workers).await;
        let mut statements = burst(&mut random, 300);
        statements.insert(40, "INSERT INTO a VALUES (99, 0, -1)".into());
        statements.insert(60, "ALTER TABLE b ADD COLUMN extra int DEFAULT 7".into());
        statements.insert(80, "DELETE FROM a WHERE id = 99".into());
        connection.run_pipelined(&statements).await;
        assert_agree(&connection).await;
    }
}

#[tokio::test]
async fn a_reader_gets_the_time_that_it_waits_for() {
    let mut random = StdRng::seed_from_u64(seed());
    let (server, writer) = with_views(2).await;
    let reader = server.connect().await;
    for _ in 0..2 {
        writer.run_pipelined(&burst(&mut random, 20)).await;
        reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM a").await;
        writer.run_pipelined(&burst(&mut random, 20)).await;
        assert_agree(&reader).await;
        reader.run("COMMIT").await;
    }
}

#[tokio::test]
async fn a_time_that_was_summed_into_a_later_one_is_not_readable() {
    let (_server, connection) = with_views(1).await;
    connection.run("INSERT INTO drag VALUES (200000)").await;
    let mut times = Vec::new();
    for id in 1..=12 {
        connection.run(&format!("INSERT INTO a VALUES ({id}, 0, 1)")).await;
        let now = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
        times.extend(connection.rows(now).await);
    }
    match connection.simple_query(&format!("TABLE v0 AS OF {}", times[7])).await {
        Ok(messages) => {
            let row = messages.iter().find_map(crate::support::row_of).unwrap();
            assert_eq!(row.get("s"), Some("8"));
        }
        Err(error) => assert_eq!(error.code(), Some(&SqlState::SNAPSHOT_TOO_OLD)),
    }
    assert_eq!(connection.rows("TABLE v0").await, ["0 12 1"]);
}
