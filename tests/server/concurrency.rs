//! Several connections at once.

use futures_util::future::join_all;
use tokio_postgres::error::SqlState;

use crate::support::TestServer;

const ACCOUNTS: &str = "
    CREATE TABLE accounts (id int PRIMARY KEY, balance bigint);
    INSERT INTO accounts VALUES (1, 0), (2, 0);
    CREATE MATERIALIZED VIEW richest AS SELECT max(balance) AS most FROM accounts;
    CREATE MATERIALIZED VIEW doubled AS SELECT most * 2 AS twice FROM richest";

#[tokio::test]
async fn increments_lose_no_update() {
    let (server, connection) = TestServer::with(ACCOUNTS).await;
    let server = &server;
    let increments = [
        "UPDATE accounts SET balance = balance + 1 WHERE id = 1",
        "UPDATE accounts SET balance = balance + 1 WHERE id = 1",
        "UPDATE accounts SET balance = balance + 1 WHERE id % 2 = 1",
        "BEGIN; UPDATE accounts SET balance = balance + 1 WHERE id = 1; SELECT 1; COMMIT",
    ];
    join_all(increments.map(|increment| async move {
        let writer = server.connect().await;
        for _ in 0..50 {
            writer.run(increment).await;
        }
    }))
    .await;
    assert_eq!(connection.rows("SELECT * FROM accounts ORDER BY id").await, ["1 200", "2 0"]);
    assert_eq!(connection.rows("SELECT * FROM doubled").await, ["400"]);
}

#[tokio::test]
async fn upserts_lose_no_update_and_never_fail() {
    let (server, connection) = TestServer::with(ACCOUNTS).await;
    let (server, ids) = (&server, 10..110);
    let upserts = (0..3).map(|_| async {
        let writer = server.connect().await;
        let upsert = "INSERT INTO accounts VALUES ($1, 1)
            ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + 1 RETURNING id";
        let upsert = writer.prepare(upsert).await.unwrap();
        for id in ids.clone() {
            assert_eq!(writer.query_one(&upsert, &[&id]).await.unwrap().get::<_, i32>(0), id);
        }
    });
    // These race to take a key that an upsert has found vacant.
    let inserts = async {
        let writer = server.connect().await;
        for id in ids.clone() {
            let insert = format!("INSERT INTO accounts VALUES ({id}, 0)");
            if let Err(error) = writer.batch_execute(&insert).await {
                assert_eq!(error.code(), Some(&SqlState::UNIQUE_VIOLATION));
            }
        }
    };
    tokio::join!(join_all(upserts), inserts);
    let balances = "SELECT balance, count(*) FROM accounts WHERE id >= 10 GROUP BY balance";
    assert_eq!(connection.rows(balances).await, ["3 100"]);
}

#[tokio::test]
async fn a_read_sees_every_earlier_commit() {
    let (server, writer) = TestServer::with(ACCOUNTS).await;
    let reader = server.connect().await;
    for balance in 1..=100 {
        writer.run(&format!("UPDATE accounts SET balance = {balance} WHERE id = 2")).await;
        assert_eq!(reader.rows("SELECT * FROM doubled").await, [(balance * 2).to_string()]);
    }
}

#[tokio::test]
async fn a_statement_reads_tables_and_views_at_one_time() {
    let (server, writer) = TestServer::with(ACCOUNTS).await;
    let reader = server.connect().await;
    let writes = async {
        for _ in 0..100 {
            writer.run("UPDATE accounts SET balance = balance + 1").await;
        }
    };
    let reads = async {
        for _ in 0..100 {
            let query = "SELECT balance - most, twice - most * 2 FROM accounts, richest, doubled";
            assert_eq!(reader.rows(query).await, ["0 0", "0 0"]);
        }
    };
    tokio::join!(writes, reads);
}

#[tokio::test]
async fn one_of_several_inserts_of_a_key_wins() {
    let (server, _) = TestServer::with(ACCOUNTS).await;
    let writers = join_all((0..4).map(|_| server.connect())).await;
    for id in 10..30 {
        let insert = format!("INSERT INTO accounts VALUES ({id}, 0)");
        let outcomes = join_all(writers.iter().map(|writer| writer.batch_execute(&insert))).await;
        let errors: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        assert_eq!(errors.len(), 3);
        assert!(errors.iter().all(|error| error.code() == Some(&SqlState::UNIQUE_VIOLATION)));
    }
}

#[tokio::test]
async fn a_lost_connection_rolls_back_and_frees_its_locks() {
    let (server, lost) = TestServer::with(ACCOUNTS).await;
    lost.run("BEGIN; UPDATE accounts SET balance = 100").await;
    drop(lost);
    let connection = server.connect().await;
    connection.run("UPDATE accounts SET balance = balance + 1").await;
    assert_eq!(connection.rows("SELECT * FROM richest").await, ["1"]);
}
