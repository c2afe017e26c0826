//! `SUBSCRIBE`: its options, the ways to read it, and the ways it ends.

use tokio_postgres::error::SqlState;

use crate::support::{Connection, Subscriber, TestServer, patiently};

const SHARES: &str = "
    CREATE TABLE t (n int);
    INSERT INTO t VALUES (1), (1), (2);
    CREATE MATERIALIZED VIEW shares AS SELECT 100 / n AS share FROM t";

#[tokio::test]
async fn a_snapshot_comes_first_unless_switched_off() {
    let (server, writer) = TestServer::with(SHARES).await;
    let mut whole = Subscriber::start(&server, "shares").await;
    let mut later = Subscriber::with_options(&server, "t", "SNAPSHOT = false, PROGRESS").await;
    assert_eq!(whole.rows(), ["100", "100", "50"]);
    assert!(later.rows().is_empty());
    writer.run("UPDATE t SET n = 4 WHERE n = 1").await;
    assert_eq!(whole.next_commit().await, ["+2 25", "-2 100"]);
    assert_eq!(later.next_commit().await, ["+2 4", "-2 1"]);
}

#[tokio::test]
async fn only_the_net_effect_of_a_commit_is_sent() {
    let (server, writer) = TestServer::with(SHARES).await;
    let mut subscriber = Subscriber::start(&server, "(SELECT n FROM t WHERE n > 2)").await;
    writer.run("BEGIN; INSERT INTO t VALUES (7); ROLLBACK").await;
    writer.run("BEGIN; INSERT INTO t VALUES (8), (9); DELETE FROM t WHERE n = 8; COMMIT").await;
    assert_eq!(subscriber.next_commit().await, ["+1 9"]);
}

#[tokio::test]
async fn progress_goes_on_without_writes() {
    let (_server, connection) = TestServer::with("CREATE TABLE empty (n int)").await;
    connection.run("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE empty WITH (PROGRESS)").await;
    let mut times = Vec::new();
    for _ in 0..2 {
        let rows = connection.rows("FETCH 1 c").await;
        times.push(rows[0].strip_suffix(" t NULL NULL").unwrap().parse::<u64>().unwrap());
    }
    assert!(times[0] < times[1], "{times:?}");
}

#[tokio::test]
async fn a_cursor_fetches_what_is_ready() {
    let (server, writer) = TestServer::with(SHARES).await;
    let reader = server.connect().await;
    reader.run("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE shares").await;
    let mut snapshot = [fetch(&reader, "1 c").await, fetch(&reader, "1 c").await];
    snapshot.sort();
    assert_eq!(snapshot, [["1 50"], ["2 100"]]);
    assert!(fetch(&reader, "ALL c WITH (timeout = '10ms')").await.is_empty());

    let write = writer.run("UPDATE t SET n = 5 WHERE n = 2");
    assert_eq!(tokio::join!(fetch(&reader, "ALL c"), write).0, ["-1 50", "1 20"]);
    reader.run("CLOSE c").await;
    assert_eq!(reader.error("FETCH c").await.code(), &SqlState::INVALID_CURSOR_NAME);
}

#[tokio::test]
async fn a_portal_reads_binary_changes() {
    let (server, writer) = TestServer::with(SHARES).await;
    let mut reader = server.connect().await;
    let transaction = reader.transaction().await.unwrap();
    let subscribe = "SUBSCRIBE (SELECT count(*) FROM t WHERE n = 1)";
    let portal = transaction.bind(subscribe, &[]).await.unwrap();
    let changes = async |limit| {
        let rows = patiently(subscribe, transaction.query_portal(&portal, limit)).await.unwrap();
        rows.iter().map(|row| (row.get("_diff"), row.get("count"))).collect::<Vec<(i64, i64)>>()
    };
    assert_eq!(changes(1).await, [(1, 2)]);
    writer.run("INSERT INTO t VALUES (1)").await;
    assert_eq!(changes(2).await, [(-1, 2), (1, 3)]);
}

#[tokio::test]
async fn a_view_error_ends_it_after_all_that_came_before() {
    let (server, writer) = TestServer::with(SHARES).await;
    let mut subscriber = Subscriber::start(&server, "shares").await;
    writer.run("INSERT INTO t VALUES (5)").await;
    writer.run("INSERT INTO t VALUES (0), (10)").await;
    writer.run("DELETE FROM t WHERE n = 0").await;
    assert_eq!(subscriber.next_commit().await, ["+1 20"]);
    assert_eq!(subscriber.end().await.code(), &SqlState::DIVISION_BY_ZERO);
    assert_eq!(Subscriber::start(&server, "shares").await.rows().len(), 5);
}

#[tokio::test]
async fn a_drop_ends_it() {
    let (server, writer) = TestServer::with(SHARES).await;
    let mut subscribers = Vec::new();
    for subject in ["t", "shares", "(SELECT count(*) FROM shares)"] {
        subscribers.push(Subscriber::start(&server, subject).await);
    }
    writer.run("DROP TABLE t CASCADE").await;
    for subscriber in subscribers {
        assert_eq!(subscriber.end().await.code(), &SqlState::UNDEFINED_TABLE);
    }
}

#[tokio::test]
async fn a_cancel_ends_it_and_keeps_the_connection() {
    let (_server, connection) = TestServer::with(SHARES).await;
    let error = connection.cancel_during("SUBSCRIBE shares").await;
    assert_eq!(error.code(), &SqlState::QUERY_CANCELED);
    assert_eq!(connection.rows("SELECT count(*) FROM shares").await, ["3"]);
}

/// The rows, less their times.
async fn fetch(connection: &Connection, what: &str) -> Vec<String> {
    let rows = connection.rows(&format!("FETCH {what}")).await;
    rows.iter().map(|row| row.split_once(' ').unwrap().1.to_owned()).collect()
}
