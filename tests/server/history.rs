//! `retain_history`, `AS OF`, `UP TO` and `SKIP_ERRORS`.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{Connection, Subscriber, TestServer, patiently, seed};

const SCHEMA: &str = "
    CREATE TABLE edges (src int, dst int);
    CREATE INDEX ON edges (src);
    CREATE TABLE marks (node int PRIMARY KEY, mark int MERGE max) WITH (retain_history = '1 hour');
    CREATE TABLE log (node int) WITH (append_only = true, retain_history = '1 hour');
    CREATE VIEW degrees AS SELECT src AS node, count(*) AS degree FROM edges GROUP BY src;
    CREATE INDEX ON degrees (node);
    CREATE MATERIALIZED VIEW reach AS WITH RECURSIVE r (node) AS
        (SELECT 0 UNION SELECT dst FROM r JOIN edges ON src = node) SELECT * FROM r;
    CREATE MATERIALIZED VIEW marked WITH (retain_history = '1 hour') AS
        SELECT * FROM reach JOIN degrees USING (node) LEFT JOIN marks USING (node);
    CREATE MATERIALIZED VIEW best WITH (retain_history = '1 hour') AS
        SELECT node, max(mark) FROM log JOIN marks USING (node) GROUP BY node;
    CREATE MATERIALIZED VIEW hops WITH (retain_history = '1 hour') AS
        SELECT node, dst FROM log JOIN edges ON src = node";

const SUBJECTS: [&str; 6] = [
    "marked",
    "best",
    "hops",
    "marks",
    "log",
    "(SELECT node, count(*) FROM log JOIN marks USING (node) JOIN marked USING (node) GROUP BY 1)",
];

/// A time after every commit so far, and before every later one.
async fn now(sql: &Connection) -> u64 {
    let now = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
    sql.rows(now).await[0].parse().unwrap()
}

/// The rows that a subscription's changes add up to, sorted.
fn sum(changes: Vec<String>) -> Vec<String> {
    let mut counts = BTreeMap::<&str, i64>::new();
    for change in &changes {
        let [_, diff, row] = change.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{change}")
        };
        *counts.entry(row).or_default() += diff.parse::<i64>().unwrap();
    }
    let copies = |(row, count): (&str, i64)| vec![row.to_owned(); count.try_into().unwrap()];
    counts.into_iter().flat_map(copies).collect()
}

#[tokio::test]
async fn the_past_is_the_same_after_restarts() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed()));
    let (mut states, mut replays) = (Vec::new(), Vec::<(String, _)>::new());
    for (round, workers) in [2, 1, 3, 2].into_iter().enumerate() {
        let server = TestServer::open(folder.path(), workers);
        let sql = server.connect().await;
        if round == 0 {
            sql.run(SCHEMA).await;
        }
        for (statement, rows) in &replays {
            assert_eq!(&sql.sorted(statement).await, rows, "{statement}");
        }
        for step in 0..100 {
            let [a, b] = [(); 2].map(|()| random.random_range(0..8));
            let statement = match random.random_range(0..10) {
                _ if round == 1 && step == 50 => "CHECKPOINT".to_owned(),
                _ if round == 2 && step == 50 => "DELETE FROM marks WHERE node < 4".to_owned(),
                _ if round == 2 && step == 60 => "ALTER TABLE edges ADD x int DEFAULT 1".to_owned(),
                0..4 => format!("INSERT INTO edges VALUES ({a}, {b})"),
                4..6 => format!("DELETE FROM edges WHERE src = {a}"),
                6..9 => format!("INSERT INTO marks VALUES ({a}, {})", random.random_range(0..99)),
                _ => format!("INSERT INTO log VALUES ({a})"),
            };
            sql.run(&statement).await;
            if step % 10 == 0 {
                let (time, subject) = (now(&sql).await, SUBJECTS[states.len() % SUBJECTS.len()]);
                let query = format!("SELECT * FROM {subject} AS it");
                states.push((time, sql.sorted(&query).await, query, subject));
            }
        }
        let start = states[0].0;
        for (time, rows, query, subject) in &states {
            assert_eq!(&sql.sorted(&format!("{query} AS OF {time}")).await, rows, "{query}");
            let changes = format!("SUBSCRIBE {subject} AS OF {start} UP TO {time} + 1");
            assert_eq!(&sum(sql.rows(&changes).await), rows, "{changes}");
        }
        for subject in SUBJECTS {
            let statement = format!("SUBSCRIBE {subject} AS OF {start} UP TO {}", now(&sql).await);
            replays.push((statement.clone(), sql.sorted(&statement).await));
        }
    }
}

#[tokio::test]
async fn a_time_that_is_not_held_is_refused() {
    let (_server, sql) = TestServer::with("CREATE TABLE t (x int PRIMARY KEY)").await;
    let empty = now(&sql).await;
    assert_eq!(sql.rows(&format!("SELECT count(*) FROM t AS OF {empty}")).await, ["0"]);
    sql.run("INSERT INTO t VALUES (1)").await;
    for statement in ["TABLE t", "SUBSCRIBE t", "SUBSCRIBE (SELECT x + 1 FROM t)"] {
        let error = sql.error(&format!("{statement} AS OF {empty}")).await;
        assert_eq!(error.code().code(), "72000");
    }
    sql.run("ALTER TABLE t SET (retain_history = '1 day')").await;
    let one = sql.earliest("t").await;
    sql.run("INSERT INTO t VALUES (2); CREATE MATERIALIZED VIEW v WITH (retain_history = '1 day') AS TABLE t").await;
    assert_eq!(sql.rows(&format!("TABLE t AS OF {one}")).await, ["1"]);
    assert_eq!(sql.error(&format!("TABLE t AS OF {one} - 1")).await.code().code(), "72000");
    assert_eq!(sql.error(&format!("TABLE v AS OF {one}")).await.code().code(), "72000");
    sql.run("ALTER TABLE t SET (retain_history = '1 millisecond')").await;
    patiently("expiry", async { while sql.earliest("t").await == one {} }).await;
    assert_eq!(sql.rows("TABLE t AS OF now()").await, ["1", "2"]);
}

#[tokio::test]
async fn times_are_bigints_or_timestamps() {
    let (_server, sql) = TestServer::with("CREATE TABLE t AS SELECT 1 AS x").await;
    let time = now(&sql).await;
    for at in [
        &format!("'{time}'"),
        &format!("({time})"),
        "current_timestamp",
        "'now'",
        "now() + '20 ms'",
    ] {
        assert_eq!(sql.rows(&format!("SELECT x FROM t WHERE x > 0 AS OF {at}")).await, ["1"]);
    }
    assert_eq!(sql.query("TABLE t AS OF $1", &[&(time as i64)]).await.unwrap().len(), 1);
    assert_eq!(sql.rows("SELECT of.y AS of FROM t AS of (y)").await, ["1"]);
    assert_eq!(sql.rows("SUBSCRIBE t UP TO now() + '1 s'").await.len(), 1);
    assert_eq!(sql.rows(&format!("SUBSCRIBE t AS OF {time} UP TO {time}")).await.len(), 0);
    for (statement, code) in [
        ("TABLE t AS OF true AND true", "42804"),
        ("TABLE t AS OF NULL", "22004"),
        ("TABLE t AS OF x", "42703"),
        ("TABLE t AS OF 1 + (SELECT 1)", "0A000"),
        ("TABLE t FOR UPDATE AS OF now()", "0A000"),
        ("SUBSCRIBE t AS OF now() UP TO 5", "22023"),
        ("SUBSCRIBE t WITH (EAGER) AS OF now()", "0A000"),
    ] {
        assert_eq!(sql.error(statement).await.code().code(), code, "{statement}");
    }
}

#[tokio::test]
async fn skipping_errors_sends_the_net_change() {
    let (server, sql) = TestServer::with(
        "CREATE TABLE t (x int); INSERT INTO t VALUES (1);
         CREATE MATERIALIZED VIEW v WITH (retain_history = '1 hour') AS SELECT 12 / x FROM t",
    )
    .await;
    let (start, options) = (now(&sql).await, "PROGRESS, SKIP_ERRORS");
    let mut subscriber = Subscriber::with_options(&server, "v", options).await;
    sql.run("INSERT INTO t VALUES (0), (2), (3)").await;
    let failing = now(&sql).await;
    sql.run("DELETE FROM t WHERE x = 2").await;
    sql.run("DELETE FROM t WHERE x < 2").await;
    assert_eq!(subscriber.next_commit().await, ["+1 4", "-1 12"]);
    let replay = |options, start| format!("SUBSCRIBE v {options} AS OF {start} UP TO now()");
    assert_eq!(sql.rows(&replay("WITH (SKIP_ERRORS)", start)).await.len(), 3);
    assert_eq!(sql.rows(&replay("WITH (SKIP_ERRORS)", failing)).await.len(), 1);
    for statement in [replay("", start), format!("TABLE v AS OF {failing}")] {
        assert_eq!(sql.error(&statement).await.code().code(), "22012");
    }
}
