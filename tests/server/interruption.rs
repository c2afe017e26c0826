//! Cancelling loops that never end, and rebuilding the timely instance under its users.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_postgres::error::SqlState;

use crate::support::{Subscriber, TestServer, WORKER_COUNTS, patiently, program};

/// Each round replaces the one row by the next, so it takes time but no memory.
const ENDLESS: &str = "WITH MUTUALLY RECURSIVE counter (n bigint) AS (
        SELECT max(n) + 1 FROM (SELECT n FROM t UNION ALL SELECT n FROM counter) both_sides)
    SELECT n FROM counter";

const GROWING: &str = "WITH RECURSIVE counter (n) AS (
        SELECT n FROM t UNION ALL SELECT n + 1 FROM counter)
    SELECT count(*) FROM counter";

/// `chain` holds the numbers from 0 up to the first gap in `t`.
const VIEWS: &str = "
    CREATE TABLE t (n bigint PRIMARY KEY);
    INSERT INTO t VALUES (0);
    CREATE MATERIALIZED VIEW chain AS WITH RECURSIVE linked (n) AS (
        SELECT n FROM t WHERE n = 0 UNION SELECT t.n FROM linked JOIN t ON t.n = linked.n + 1)
    SELECT n FROM linked;
    CREATE INDEX ON chain (n);
    CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM chain";

#[tokio::test]
async fn cancel_ends_an_endless_loop() {
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let connection = server.connect().await;
        connection.run(VIEWS).await;
        connection.run("SET recursion_limit = 10000000").await;
        for query in [ENDLESS, GROWING] {
            for prefix in ["", "CREATE MATERIALIZED VIEW endless AS"] {
                let error = connection.cancel_during(&format!("{prefix} {query}")).await;
                assert_eq!(error.code(), &SqlState::QUERY_CANCELED, "{prefix} {query}");
                connection.run("INSERT INTO t VALUES (1)").await;
                assert_eq!(connection.rows("SELECT * FROM total").await, ["2"]);
                connection.run("DELETE FROM t WHERE n = 1").await;
            }
        }
        let error = connection.error("SELECT * FROM endless").await;
        assert_eq!(error.code(), &SqlState::UNDEFINED_TABLE);
    }
}

#[tokio::test]
async fn a_rebuild_keeps_connections_transactions_and_subscriptions() {
    let (server, connection) = TestServer::with(VIEWS).await;
    let prepared = connection.prepare("SELECT * FROM total").await.unwrap();
    let mut named = Subscriber::start(&server, "total").await;
    let mut query = Subscriber::start(&server, "(SELECT max(n) FROM chain)").await;
    connection.run("BEGIN; INSERT INTO t VALUES (1)").await;

    server.engine().rebuild().unwrap();
    assert_eq!(server.connect().await.rows("SELECT * FROM total").await, ["1"]);
    connection.run("INSERT INTO t VALUES (2); COMMIT").await;
    assert_eq!(connection.query_one(&prepared, &[]).await.unwrap().get::<_, i64>(0), 3);
    assert_eq!(named.next_commit().await, ["+1 3", "-1 1"]);
    assert_eq!(query.next_commit().await, ["+1 2", "-1 0"]);
}

#[tokio::test]
async fn rebuilds_among_writes_miss_and_repeat_nothing() {
    const COMMITS: usize = 120;
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let (writer, reader) = (server.connect().await, server.connect().await);
        writer.run(VIEWS).await;
        let mut chain = Subscriber::start(&server, "chain").await;
        let mut total = Subscriber::start(&server, "total").await;

        let mut rebuilds = Vec::new();
        for n in 1..=COMMITS {
            // Some rebuilds come in pairs, so that the second interrupts the first.
            if matches!(n % 20, 5 | 6 | 15) {
                let engine = server.engine().clone();
                rebuilds.push(tokio::task::spawn_blocking(move || engine.rebuild()));
            }
            writer.run(&format!("INSERT INTO t VALUES ({n})")).await;
            if n % 20 == 16 {
                assert_eq!(reader.rows("SELECT * FROM total").await, [(n + 1).to_string()]);
            }
        }
        for rebuild in rebuilds {
            rebuild.await.unwrap().unwrap();
        }
        for n in 1..=COMMITS {
            assert_eq!(chain.next_commit().await, [format!("+1 {n}")]);
            assert_eq!(total.next_commit().await, [format!("+1 {}", n + 1), format!("-1 {n}")]);
        }
        writer.run("DROP TABLE t CASCADE").await;
        assert_eq!(chain.end().await.code(), &SqlState::UNDEFINED_TABLE);
    }
}

#[tokio::test]
async fn a_long_create_tells_of_its_progress() {
    let (server, _owner) =
        TestServer::with("CREATE TABLE t (n bigint); INSERT INTO t VALUES (0)").await;
    let endless = &format!("CREATE MATERIALIZED VIEW slow AS {ENDLESS}");
    let limit = "SET recursion_limit = 10000000";
    let mut psql = program("psql", &["-Xc", limit, "-c", endless, &server.url()]);
    let mut psql =
        psql.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(psql.stderr.take().unwrap()).lines();
    let notice = patiently("a notice", lines.next_line()).await.unwrap().unwrap();
    assert!(notice.starts_with("NOTICE:  still building \"slow\": "), "{notice}");
}
