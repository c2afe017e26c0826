//! Queries and writes that outgrow memory.

use futures_util::SinkExt;
use tokio_postgres::error::SqlState;

use crate::{HOGS, PATIENCE, Server};

#[tokio::test]
async fn a_query_that_grows_fails_and_the_next_works() {
    let (server, connection) = Server::with_numbers(&["--memory"]).await;
    for query in HOGS {
        connection.runs_out(query).await;
        server.assert_stayed_near_the_limit(query);
        assert_eq!(connection.run("SELECT sum(n) FROM t").await, ["500500"]);
    }
    connection.runs_out(&format!("SELECT '{}'", "x".repeat(10 << 20))).await;
    connection.runs_out(&format!("SELECT 1 IN (0{})", ",0".repeat(1 << 20))).await;
    server.assert_stayed_near_the_limit("a long statement");
}

#[tokio::test]
async fn a_write_that_grows_fails_and_leaves_nothing() {
    let (server, connection) = Server::with_numbers(&["--memory"]).await;
    connection.run("CREATE TABLE wide (s text)").await;
    connection.runs_out("INSERT INTO t SELECT a.n + b.n + c.n FROM t a, t b, t c").await;
    connection.runs_out("INSERT INTO wide SELECT repeat('x', 1000) FROM t a, t b, t c").await;
    connection.runs_out("CREATE TABLE u AS SELECT generate_series(1, 1000000000)").await;
    connection.runs_out("ALTER TABLE t ADD s text DEFAULT repeat('x', 200000)").await;
    connection.runs_out("ALTER TABLE t ADD s text DEFAULT repeat(random()::text, 10000)").await;

    let mut copy = Box::pin(connection.0.copy_in("COPY wide FROM STDIN").await.unwrap());
    let line = bytes::Bytes::from(format!("{}\n", "x".repeat(50_000)));
    for _ in 0..1000 {
        copy.send(line.clone()).await.unwrap();
    }
    assert_eq!(copy.as_mut().finish().await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));

    connection.run("BEGIN").await;
    connection.fill("INSERT INTO wide SELECT repeat('x', 500) || n FROM t").await;
    connection.run("ROLLBACK").await;
    server.assert_stayed_near_the_limit("a write");
    let counts = connection.run("SELECT count(*) FROM wide; SELECT count(*) FROM t").await;
    assert_eq!(counts, ["0", "1000"]);
}

#[tokio::test]
async fn a_full_server_refuses_rows_but_reads_deletes_and_drops() {
    let (_server, connection) = Server::with_numbers(&["--memory"]).await;
    let insert = "INSERT INTO wide SELECT n, repeat('x', 500) FROM t";
    connection.run("CREATE TABLE wide (n int, s text)").await;
    for removal in ["DELETE FROM wide", "DROP TABLE wide; CREATE TABLE wide (n int, s text)"] {
        connection.fill(insert).await;
        assert_eq!(connection.run("SELECT max(n) FROM wide").await, ["1000"]);
        connection.run(removal).await;
        // Deleted rows are freed in the background.
        let refused = async { while connection.attempt(insert).await.is_err() {} };
        tokio::time::timeout(PATIENCE, refused).await.expect(removal);
        assert_eq!(connection.run("SELECT count(*) FROM wide").await, ["1000"]);
    }
}
