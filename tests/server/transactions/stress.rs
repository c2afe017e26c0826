//! Random transactions at once. Each keeps the sum of the balances, and counts itself.

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio_postgres::error::SqlState;

use crate::support::{Connection, TestServer, patiently, seed, server_error};

const BANK: &str = "
    CREATE TABLE accounts (id int PRIMARY KEY, owner int UNIQUE, balance int, uses int);
    INSERT INTO accounts SELECT n, n, 0, 0 FROM generate_series(0, 23) n;
    CREATE TABLE tally (k int PRIMARY KEY, n int);
    CREATE MATERIALIZED VIEW total AS SELECT sum(balance) AS balance, sum(uses) AS uses FROM accounts";

#[tokio::test]
async fn random_transactions_lose_nothing() {
    let ((server, connection), seed) = (TestServer::with(BANK).await, seed());
    let server = &server;
    let clients = (0..6).map(|client| async move {
        let (connection, mut random) =
            (server.connect().await, StdRng::seed_from_u64(seed * 6 + client));
        let mut committed = 0;
        for _ in 0..60 {
            committed += u32::from(transact(&connection, &mut random).await);
        }
        committed
    });
    let committed: u32 = join_all(clients).await.into_iter().sum();
    let totals = "SELECT *, (SELECT sum(n) FROM tally), (SELECT count(*) FROM accounts) FROM total";
    assert_eq!(connection.rows(totals).await, [format!("0 {committed} {committed} 24")]);
}

#[tokio::test]
async fn a_queue_gives_each_job_to_one_worker() {
    let jobs = "CREATE TABLE jobs AS SELECT n, 0 AS runs FROM generate_series(1, 200) n";
    let (server, connection) = TestServer::with(jobs).await;
    let workers = ["SKIP LOCKED", "SKIP LOCKED", "", ""].map(async |wait| {
        let worker = server.connect().await;
        let take = format!(
            "UPDATE jobs SET runs = runs + 1 WHERE n IN
            (SELECT n FROM jobs WHERE runs = 0 ORDER BY n LIMIT 2 FOR UPDATE {wait}) RETURNING n"
        );
        while !worker.rows(&take).await.is_empty() {}
    });
    join_all(workers).await;
    assert_eq!(connection.rows("SELECT runs, count(*) FROM jobs GROUP BY runs").await, ["1 200"]);
}

#[tokio::test]
async fn a_cancel_ends_a_wait() {
    let (server, holder) = TestServer::with(BANK).await;
    holder.run("BEGIN; DELETE FROM accounts WHERE id = 5").await;
    let waiter = server.connect().await;
    for statement in ["DELETE FROM accounts", "TRUNCATE accounts"] {
        assert_eq!(waiter.cancel_during(statement).await.code(), &SqlState::QUERY_CANCELED);
    }
    holder.run("DELETE FROM accounts; COMMIT").await;
    assert_eq!(server.lock_waits("tidewell"), 0);
}

/// Returns whether it has committed.
async fn transact(connection: &Connection, random: &mut StdRng) -> bool {
    let repeats = random.random_ratio(1, 4);
    let level = if repeats { "REPEATABLE READ" } else { "READ COMMITTED" };
    let mut statements = vec![format!("BEGIN ISOLATION LEVEL {level}")];
    for _ in 0..random.random_range(1..4) {
        let [from, to, part] = [6, 24, 3].map(|end| random.random_range(0..end));
        let add =
            |owner, n| format!("UPDATE accounts SET balance = balance + {n} WHERE owner = {owner}");
        statements.extend(match random.random_range(0..9) {
            0 => vec![format!("SAVEPOINT s; {}; ROLLBACK TO s", add(from, 9))],
            1 => vec![format!("UPDATE accounts SET id = (id + 24) % 240 WHERE owner = {from}")],
            2 => vec!["UPDATE accounts SET balance = balance + owner % 2 * 2 - 1".to_owned()],
            3 => vec![format!("SELECT FROM accounts WHERE owner % 3 = {part} FOR SHARE")],
            4 => vec!["SELECT 1 / (balance = 0)::int FROM total".to_owned()],
            5 if part == 0 => vec!["CREATE INDEX i ON accounts (uses); DROP INDEX i".to_owned()],
            _ => vec![add(from, -5), add(to, 5)],
        });
    }
    let [owner, key] = [24, 30].map(|end| random.random_range(0..end));
    statements.extend([
        format!("UPDATE accounts SET uses = uses + 1 WHERE owner = {owner}"),
        format!(
            "INSERT INTO tally VALUES ({key}, 1) ON CONFLICT (k) DO UPDATE SET n = tally.n + 1"
        ),
        "COMMIT".to_owned(),
    ]);
    for sql in &statements {
        if let Err(error) = patiently(sql, connection.batch_execute(sql)).await {
            let error = server_error(error);
            let is_conflict = repeats && *error.code() == SqlState::T_R_SERIALIZATION_FAILURE;
            let is_deadlock = *error.code() == SqlState::T_R_DEADLOCK_DETECTED;
            assert!(sql != "COMMIT" && (is_conflict || is_deadlock), "{sql}\n{error}");
            connection.run("ROLLBACK").await;
            return false;
        }
    }
    true
}
