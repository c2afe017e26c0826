//! `CREATE OR REPLACE MATERIALIZED VIEW`.

use std::cell::Cell;

use crate::support::{Connection, Subscriber, TestServer, WORKER_COUNTS};

const SCHEMA: &str = "
    CREATE TABLE t (n int);
    INSERT INTO t VALUES (1), (2), (3);
    CREATE MATERIALIZED VIEW v AS SELECT n FROM t WHERE n < 3;
    CREATE INDEX ON v (n);
    CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM v";

fn replace(query: &str) -> String {
    format!("CREATE OR REPLACE MATERIALIZED VIEW v AS {query}")
}

async fn code(sql: &Connection, statement: &str) -> String {
    sql.error(statement).await.code().code().to_owned()
}

#[tokio::test]
async fn readers_and_subscribers_see_only_the_difference() {
    let (server, sql) = TestServer::with(SCHEMA).await;
    let mut own = Subscriber::start(&server, "v").await;
    let mut total = Subscriber::start(&server, "total").await;
    sql.run("CREATE TABLE u (n int); INSERT INTO u VALUES (2), (7)").await;
    assert_eq!(sql.execute(&replace("SELECT n FROM u"), &[]).await.unwrap(), 2);
    assert_eq!(own.next_commit().await, ["+1 7", "-1 1"]);
    assert_eq!(total.next_commit().await, ["+1 9", "-1 3"]);
    assert_eq!(sql.rows("SELECT n FROM v WHERE n = 7").await, ["7"]);

    sql.run(&replace("SELECT DISTINCT n FROM u")).await;
    sql.run("INSERT INTO t VALUES (0); DROP TABLE t; INSERT INTO u VALUES (7), (8)").await;
    assert_eq!(own.next_commit().await, ["+1 8"]);
    assert_eq!(code(&sql, "DROP TABLE u").await, "2BP01");
    assert_eq!(sql.rows("SELECT count(*) FROM tidewell.views").await, ["2"]);
    server.engine().rebuild().unwrap();
    sql.run("DELETE FROM u WHERE n = 2").await;
    assert_eq!(own.next_commit().await, ["-1 2"]);
}

#[tokio::test]
async fn a_failed_replacement_leaves_the_view_as_it_was() {
    let (server, sql) = TestServer::with(SCHEMA).await;
    let mut own = Subscriber::start(&server, "v").await;
    sql.run("CREATE ROLE guest LOGIN; GRANT ALL ON t, v TO guest; GRANT CREATE ON SCHEMA public TO guest").await;
    let refused = [
        (replace("SELECT 1 / (n - 2) AS n FROM t"), "22012"),
        (replace("SELECT n FROM nowhere"), "42P01"),
        (replace("SELECT n FROM v"), "42P17"),
        (replace("SELECT sum::int AS n FROM total"), "42P17"),
        (replace("SELECT n AS m FROM t"), "2BP01"),
        (replace("SELECT n::bigint FROM t"), "2BP01"),
        (replace("SELECT (random() * 9)::int AS n"), "0A000"),
        (replace("SELECT 1").replace(" v ", " t "), "42809"),
        (replace("SELECT 1").replace(" v ", " IF NOT EXISTS v "), "42601"),
        (format!("{}; SELECT 1 / 0", replace("SELECT 5 AS n")), "22012"),
        (format!("SET LOCAL ROLE guest; {}", replace("SELECT 5 AS n")), "42501"),
    ];
    for (statement, expected) in refused {
        assert_eq!(code(&sql, &statement).await, expected, "{statement}");
    }
    let endless = replace("SELECT count(*)::int AS n FROM t, generate_series(1, 100000000000)");
    assert_eq!(sql.cancel_during(&endless).await.code().code(), "57014");
    sql.run("INSERT INTO t VALUES (0), (9)").await;
    assert_eq!(own.next_commit().await, ["+1 0"]);
}

#[tokio::test]
async fn a_transaction_sees_its_replacement_and_commits_it_with_its_writes() {
    let (server, sql) = TestServer::with(SCHEMA).await;
    let (other, mut own) = (server.connect().await, Subscriber::start(&server, "v").await);
    sql.run(&format!("BEGIN; {}; SAVEPOINT s", replace("SELECT n FROM t WHERE n > 1"))).await;
    assert_eq!(sql.rows(&format!("{}; TABLE total", replace("SELECT 50 AS n"))).await, ["50"]);
    assert_eq!(sql.rows("ROLLBACK TO s; INSERT INTO t VALUES (10); TABLE total").await, ["15"]);
    assert_eq!(other.rows("INSERT INTO t VALUES (0), (20); TABLE total").await, ["3"]);
    assert_eq!(own.next_commit().await, ["+1 0"]);
    sql.run("COMMIT").await;
    assert_eq!(own.next_commit().await, ["+1 10", "+1 20", "+1 3", "-1 0", "-1 1"]);
    assert_eq!(other.rows("TABLE total").await, ["35"]);
}

#[tokio::test]
async fn a_transaction_may_first_correct_the_rows_on_which_the_new_definition_fails() {
    let (_server, sql) = TestServer::with(SCHEMA).await;
    sql.run(&format!(
        "DELETE FROM t WHERE n = 2; {}",
        replace("SELECT 8 / (n - 2) + 1 AS n FROM t")
    ))
    .await;
    assert_eq!(sql.rows("TABLE total").await, ["2"]);
}

#[tokio::test]
async fn a_snapshot_keeps_the_definition_that_it_began_with() {
    let (server, sql) = TestServer::with(SCHEMA).await;
    assert_eq!(sql.rows("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE total").await, ["3"]);
    server.connect().await.run(&replace("SELECT 100 AS n")).await;
    assert_eq!(sql.rows("TABLE total").await, ["3"]);
    assert_eq!(sql.rows("INSERT INTO t VALUES (1); TABLE total").await, ["4"]);
    assert_eq!(sql.rows("COMMIT; TABLE total").await, ["100"]);
}

#[tokio::test]
async fn two_replacements_cannot_close_a_cycle() {
    let setup =
        "CREATE MATERIALIZED VIEW a AS SELECT 1 AS n; CREATE MATERIALIZED VIEW over_a AS TABLE a;
        CREATE MATERIALIZED VIEW b AS SELECT 2 AS n; CREATE MATERIALIZED VIEW over_b AS TABLE b";
    let (server, sql) = TestServer::with(setup).await;
    let other = server.connect().await;
    sql.run("BEGIN; CREATE OR REPLACE MATERIALIZED VIEW a AS TABLE over_b").await;
    other.run("CREATE OR REPLACE MATERIALIZED VIEW b AS TABLE over_a").await;
    assert_eq!(code(&sql, "COMMIT").await, "42P17");
    assert_eq!(sql.rows("TABLE over_b").await, ["1"]);
}

#[tokio::test]
async fn it_mends_a_failing_view_and_may_change_how_the_view_grows() {
    let (server, sql) = TestServer::with(SCHEMA).await;
    let setup = "CREATE TABLE log (n int) WITH (append_only = true); INSERT INTO log VALUES (4), (5);
        CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT 12 / n AS n FROM t; INSERT INTO t VALUES (0)";
    sql.run(setup).await;
    assert_eq!(code(&sql, "TABLE total").await, "22012");
    sql.run(&replace("SELECT n FROM log")).await;
    assert_eq!(sql.rows("TABLE total").await, ["9"]);
    sql.run("CREATE MATERIALIZED VIEW most AS SELECT n % 2 AS odd, max(n) FROM v GROUP BY 1").await;
    let is_free = "SELECT coordination_free FROM tidewell.views WHERE name = 'most'";
    assert_eq!(sql.rows(is_free).await, ["t"]);
    let mut most = Subscriber::start(&server, "most").await;
    sql.run(&replace("SELECT n FROM t WHERE now() < timestamptz '9999-01-01'")).await;
    assert_eq!(most.next_commit().await, ["+1 0 2", "+1 1 3", "-1 0 4", "-1 1 5"]);
    assert_eq!(sql.rows(is_free).await, ["f"]);
}

#[tokio::test]
async fn other_columns_make_a_new_view_that_keeps_its_grants() {
    let (server, sql) = TestServer::with("CREATE ROLE guest").await;
    sql.run(&replace("SELECT 1 AS n")).await;
    sql.run("GRANT SELECT ON v TO guest").await;
    let own = Subscriber::start(&server, "v").await;
    assert_eq!(code(&sql, &replace("SELECT 'a' AS s, 1 / 0 AS n")).await, "22012");
    assert_eq!(sql.rows("TABLE v").await, ["1"]);
    sql.run(&replace("SELECT 'a' AS s, 2 AS n")).await;
    assert_eq!(own.end().await.code().code(), "42P01");
    assert_eq!(sql.rows("SET ROLE guest; TABLE v").await, ["a 2"]);
}

#[tokio::test]
async fn the_new_definition_survives_a_restart_and_history_begins_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 2);
    let sql = server.connect().await;
    sql.run(SCHEMA).await;
    sql.run("ALTER MATERIALIZED VIEW total SET (retain_history = '1 hour')").await;
    let before = sql.earliest("total").await;
    let later = "CREATE TABLE u (n int); INSERT INTO u VALUES (6); CREATE VIEW plain AS TABLE u;
        CREATE INDEX ON plain (n); CREATE MATERIALIZED VIEW w AS SELECT n * 2 AS n FROM plain";
    for statement in [later, &replace("TABLE w"), "INSERT INTO u VALUES (1)"] {
        sql.run(statement).await;
    }
    assert_eq!(sql.rows(&format!("TABLE total AS OF {before}")).await, ["3"]);
    drop(server);

    let server = TestServer::open(folder.path(), 1);
    let sql = server.connect().await;
    assert_eq!(sql.rows("TABLE total").await, ["14"]);
    let switch = sql.earliest("total").await;
    assert!(switch > before);
    assert_eq!(sql.rows(&format!("TABLE total AS OF {switch}")).await, ["12"]);
}

/// Each definition gives the accounts' balances times its own factor, and names that factor.
#[tokio::test]
async fn no_read_fails_or_sees_a_mixture_while_a_view_is_replaced_under_load() {
    let definition = |factor: usize| {
        let source = ["accounts", "accounts JOIN accounts b USING (id, balance)"][factor % 2];
        replace(&format!(
            "SELECT id, {factor} AS factor, sum(balance) * {factor} AS n FROM {source} GROUP BY id"
        ))
    };
    for workers in WORKER_COUNTS {
        let folder = tempfile::tempdir().unwrap();
        let server = TestServer::open(folder.path(), workers);
        let [sql, writer, reader] =
            [server.connect().await, server.connect().await, server.connect().await];
        sql.run("CREATE TABLE accounts (id int PRIMARY KEY, balance int)").await;
        sql.run("INSERT INTO accounts SELECT g, 1 FROM generate_series(0, 999) g").await;
        sql.run(&definition(1)).await;
        let summary = "SELECT min(factor), max(factor), sum(n) / max(factor) = 1000 AS whole, count(*) FROM v";
        sql.run(&format!("CREATE MATERIALIZED VIEW summary AS {summary}")).await;
        let mut subscriber = Subscriber::start(&server, "summary").await;
        let (factor, reads, last) = (Cell::new(1), Cell::new(0), 16);
        let replacing = async {
            for next in 2..=last {
                sql.run(&definition(next)).await;
                factor.set(next);
            }
        };
        let writing = async {
            for from in (0..).take_while(|_| factor.get() < last) {
                let (from, to) = (from % 1000, (from * 7 + 1) % 1000);
                let change = format!("(id = {to})::int - (id = {from})::int");
                let update = format!("UPDATE accounts SET balance = balance + {change}");
                writer.run(&format!("{update} WHERE id IN ({from}, {to})")).await;
            }
        };
        let reading = async {
            while let least = factor.get()
                && least < last
            {
                let rows = reader.rows(&format!("{summary} UNION TABLE summary")).await;
                assert!((least..=last).any(|it| rows == [format!("{it} {it} t 1000")]), "{rows:?}");
                reads.set(reads.get() + 1);
            }
        };
        tokio::join!(replacing, writing, reading);
        assert!(reads.get() > 0);
        for next in 2..=last {
            let [new, old] = [next, next - 1].map(|it| format!("{it} {it} t 1000"));
            assert_eq!(subscriber.next_commit().await, [format!("+1 {new}"), format!("-1 {old}")]);
        }
    }
}
