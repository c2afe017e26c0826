//! Foreign keys: beside PostgreSQL, between two transactions, and on the tables that it lacks.

use std::time::Duration;

use bytes::Bytes;
use futures_util::SinkExt;
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{
    Connection, Postgres, TestServer, compare_script, outcome, patiently, seed, server_error,
};

const LEVELS: [&str; 2] = ["READ COMMITTED", "REPEATABLE READ"];

#[tokio::test]
async fn a_script_goes_as_in_postgres() {
    compare_script(include_str!("foreign_keys.sql")).await;
}

/// One transaction writes, a second starts a statement, and the first ends. The outcome is the
/// same whether or not the statement has begun to wait by then.
async fn race([first, second]: &[Connection; 2], setup: &str, steps: [&str; 4]) -> Vec<String> {
    let [level, held, contested, end] = steps;
    first.run(setup).await;
    second.run(&format!("BEGIN ISOLATION LEVEL {level}; SELECT count(*) FROM p, c")).await;
    first.run(&format!("BEGIN; {held}")).await;
    let finish = async {
        tokio::time::sleep(Duration::from_millis(15)).await;
        first.run(end).await;
    };
    let (result, ()) = tokio::join!(outcome(second, contested), finish);
    second.run("COMMIT").await;
    let mut seen = first.rows("TABLE p ORDER BY 1; TABLE c ORDER BY 1, 2; DROP TABLE p, c").await;
    seen.extend(result.split(' ').next().map(str::to_owned));
    seen
}

#[tokio::test]
async fn races_end_as_in_postgres() {
    let (postgres, server) = (Postgres::start(), TestServer::start(2));
    let theirs = [postgres.connect().await, postgres.connect().await];
    let ours = [server.connect().await, server.connect().await];
    let (insert, delete) = ("INSERT INTO c VALUES (5, 1)", "DELETE FROM p WHERE id = 1");
    let rekey = "UPDATE p SET id = 9 WHERE id = 1";
    let pairs = [
        (insert, delete),
        (delete, insert),
        (insert, rekey),
        (rekey, insert),
        ("UPDATE p SET note = 1", insert),
        (insert, "UPDATE p SET note = 1"),
        ("DELETE FROM c", "DELETE FROM p WHERE id = 2"),
        ("UPDATE c SET x = 1", delete),
        (delete, "UPDATE c SET x = 1"),
    ];
    let mut differences = String::new();
    for action in ["NO ACTION", "CASCADE", "SET NULL"] {
        let setup = format!(
            "CREATE TABLE p (id int PRIMARY KEY, note int);
             CREATE TABLE c (id int, x int REFERENCES p ON DELETE {action} ON UPDATE {action});
             INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (4, 2)"
        );
        for (held, contested) in pairs {
            for (level, end) in LEVELS.into_iter().flat_map(|it| [(it, "COMMIT"), (it, "ROLLBACK")])
            {
                // This one fails only if it has had to wait, so its outcome depends on timing.
                if (held, level, end) == ("DELETE FROM c", "REPEATABLE READ", "COMMIT") {
                    continue;
                }
                let steps = [level, held, contested, end];
                let (expected, actual) =
                    tokio::join!(race(&theirs, &setup, steps), race(&ours, &setup, steps));
                if actual != expected {
                    differences += &format!("{action} {steps:?}: {actual:?}, not {expected:?}\n");
                }
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[tokio::test]
async fn no_snapshot_has_an_orphan() {
    let (server, reader) = TestServer::with(
        "CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree ON DELETE CASCADE ON UPDATE CASCADE);
         CREATE TABLE leaf (up int REFERENCES tree ON DELETE SET NULL DEFERRABLE);
         CREATE INDEX ON leaf (up)",
    )
    .await;
    let orphans = "SELECT up FROM (SELECT up FROM tree UNION ALL SELECT up FROM leaf) links
                   WHERE up IS NOT NULL AND NOT EXISTS (SELECT FROM tree WHERE id = links.up)";
    let (seed, server) = (seed(), &server);
    let writer = |number: u64| async move {
        let (connection, mut random) =
            (server.connect().await, StdRng::seed_from_u64(seed + number));
        for _ in 0..250 {
            let [a, b] = [(); 2].map(|()| random.random_range(0..12));
            let statement = match random.random_range(0..12) {
                0..2 => format!("INSERT INTO tree VALUES ({a}, NULL)"),
                2..6 => format!("INSERT INTO tree VALUES ({a}, {b})"),
                6 => format!("UPDATE tree SET up = {b} WHERE id = {a}"),
                7 => format!("UPDATE tree SET id = {b} WHERE id = {a}"),
                8 => format!("DELETE FROM tree WHERE id = {a}"),
                9 => format!("DELETE FROM leaf WHERE up = {a} OR up IS NULL"),
                _ => format!("INSERT INTO leaf VALUES ({a})"),
            };
            let sql = match random.random_range(0..4) {
                0 => format!("SET CONSTRAINTS ALL DEFERRED; {statement}"),
                1 => format!("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {statement}"),
                _ => statement,
            };
            if let Err(error) = patiently(&sql, connection.batch_execute(&sql)).await {
                let error = server_error(error);
                let expected = ["23503", "23505", "40001", "40P01"];
                assert!(expected.contains(&error.code().code()), "{sql}: {error}");
            }
            assert_eq!(connection.rows(orphans).await, [""; 0], "after {sql}");
        }
    };
    join_all((0..4).map(writer)).await;
    assert_eq!(reader.rows(orphans).await, [""; 0]);
}

#[tokio::test]
async fn a_long_chain_needs_no_index_and_no_stack() {
    let (_server, connection) = TestServer::with(
        "CREATE TABLE chain (id int PRIMARY KEY, up int REFERENCES chain ON DELETE CASCADE);
         INSERT INTO chain SELECT i, nullif(i - 1, 0) FROM generate_series(1, 5000) i;
         CREATE MATERIALIZED VIEW size AS SELECT count(*) FROM chain",
    )
    .await;
    connection.run("DELETE FROM chain WHERE id = 4").await;
    assert_eq!(connection.rows("TABLE size").await, ["3"]);
}

#[tokio::test]
async fn copy_is_checked_at_its_end() {
    let (_server, connection) =
        TestServer::with("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t)").await;
    let copy = async |lines: [&'static str; 2]| {
        let sink = connection.copy_in("COPY t FROM STDIN").await.unwrap();
        let mut sink = std::pin::pin!(sink);
        for line in lines {
            sink.send(Bytes::from(line)).await.unwrap();
        }
        sink.finish().await.map_err(server_error)
    };
    assert_eq!(copy(["1\t2\n", "2\t1\n"]).await.unwrap(), 2);
    let error = copy(["3\t1\n", "4\t5\n"]).await.unwrap_err();
    assert_eq!(error.detail(), Some("Key (up)=(5) is not present in table \"t\"."));
    assert_eq!(connection.rows("SELECT count(*) FROM t").await, ["2"]);
}
