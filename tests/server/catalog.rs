//! What psql and `pg_dump` make of the catalog.

use crate::support::{Postgres, TestServer, output, program};

const ROLE: &str = "CREATE ROLE reader";
const SCHEMA: &str = include_str!("catalog.sql");

/// Tidewell's own relations and kinds of object.
const STREAMING: &str = "
    CREATE TABLE events (id int, seen int) WITH (append_only = true, retain_history = '1 hour');
    CREATE MATERIALIZED VIEW reach AS WITH MUTUALLY RECURSIVE
      r (id int) AS (SELECT 1 UNION SELECT e.seen FROM events e JOIN r ON r.id = e.id) TABLE r;
    INSERT INTO events VALUES (1, 2), (2, 3)";

const DESCRIPTIONS: [&str; 15] = [
    r"\d",
    r"\dt *.orders",
    r"\dv",
    r"\dm",
    r"\di",
    r"\ds",
    r"\df",
    r"\dT shop.*",
    r"\dn+ (shop|public)",
    r"\du reader",
    r"\dp customers",
    r"\d+ customers",
    r"\d shop.orders",
    r"\d totals",
    r"\d ticket",
];

#[tokio::test]
async fn psql_describes_objects_as_on_postgres_after_a_restart() {
    let (postgres, folder) = (Postgres::start(), tempfile::tempdir().unwrap());
    let server = TestServer::open(folder.path(), 1);
    for connection in [postgres.connect().await, server.connect().await] {
        connection.run(ROLE).await;
        connection.run(SCHEMA).await;
    }
    drop(server);
    let server = TestServer::open(folder.path(), 1);
    for command in DESCRIPTIONS {
        let (ours, theirs) =
            (psql(&server.url(), command).await, psql(&postgres.url(), command).await);
        assert!(ours == theirs, "{command}\n{ours}\nPostgreSQL:\n{theirs}");
    }
    assert!(psql(&server.url(), r"\l").await.contains(" tidewell | postgres | UTF8"));
}

#[tokio::test]
async fn a_dump_restores_and_its_views_stay_live() {
    let (source, connection) = TestServer::with(&format!("{ROLE}; {SCHEMA} {STREAMING}")).await;
    let folder = tempfile::tempdir().unwrap();
    let [script, archive] =
        ["script", "archive"].map(|it| folder.path().join(it).display().to_string());
    output(program("pg_dump", &["-f", &script, &source.url()])).await;
    output(program("pg_dump", &["-Fc", "-f", &archive, &source.url()])).await;
    let (by_psql, first) = TestServer::with(ROLE).await;
    output(program("psql", &["-Xv", "ON_ERROR_STOP=1", "-f", &script, &by_psql.url()])).await;
    let (by_restore, second) = TestServer::with(ROLE).await;
    output(program("pg_restore", &["--single-transaction", "-d", &by_restore.url(), &archive]))
        .await;

    let expected = dump(&source).await;
    assert!(expected.contains("append_only") && expected.contains("ada"), "{expected}");
    assert_eq!(dump(&by_psql).await, expected);
    assert_eq!(dump(&by_restore).await, expected);
    for connection in [connection, first, second] {
        connection.run("INSERT INTO shop.orders (customer, price) VALUES (1, 1); INSERT INTO events VALUES (3, 4)").await;
        let seen = "TABLE totals ORDER BY 1; SELECT max(id) FROM reach; SELECT max(id), nextval('ticket') FROM shop.orders";
        assert_eq!(connection.rows(seen).await, ["ada 3.50", "bob 4.00", "4", "3 15"]);
    }
}

async fn psql(url: &str, command: &str) -> String {
    output(program("psql", &["-Xc", command, url])).await
}

/// Its lines in order, since rows have none, and without the random key that newer dumps have.
async fn dump(server: &TestServer) -> String {
    let text = output(program("pg_dump", &[&server.url()])).await;
    let mut lines: Vec<_> = text.lines().filter(|line| !line.contains("restrict ")).collect();
    lines.sort_unstable();
    lines.join("\n")
}
