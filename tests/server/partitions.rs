//! Partitioned tables under `COPY`, other connections, subscribers and restarts.

use futures_util::SinkExt;

use crate::support::{Connection, Subscriber, TestServer, patiently, server_error};

const EVENTS: &str = "
    CREATE DOMAIN positive AS int DEFAULT 1 NOT NULL CHECK (VALUE > 0);
    CREATE TABLE low (size positive, name text PRIMARY KEY CHECK (name <> 'bad'));
    INSERT INTO low VALUES (2, 'a');
    CREATE TABLE events (name text PRIMARY KEY, size positive) PARTITION BY RANGE (name);
    CREATE TABLE high PARTITION OF events FOR VALUES FROM ('m') TO ('x')";

const ATTACH: &str = "ALTER TABLE events ATTACH PARTITION low FOR VALUES FROM (MINVALUE) TO ('m')";

/// Gives the SQLSTATE if it fails.
async fn copy(sql: &Connection, target: &str, rows: &'static str) -> Result<u64, String> {
    let mut sink = Box::pin(sql.copy_in(&format!("COPY {target} FROM STDIN")).await.unwrap());
    sink.send(rows.as_bytes()).await.unwrap();
    let outcome = patiently(target, sink.as_mut().finish()).await;
    outcome.map_err(|error| server_error(error).code().code().to_owned())
}

#[tokio::test]
async fn bounds_and_domains_hold_for_copy_after_a_restart() {
    for last in ["SELECT", "CHECKPOINT"] {
        let folder = tempfile::tempdir().unwrap();
        let server = TestServer::open(folder.path(), 2);
        let sql = server.connect().await;
        let view = "CREATE MATERIALIZED VIEW total AS SELECT sum(size)::positive FROM low";
        for statement in [EVENTS, ATTACH, view, last] {
            sql.run(statement).await;
        }
        drop(server);
        let server = TestServer::open(folder.path(), 3);
        let sql = server.connect().await;
        assert_eq!(copy(&sql, "events (name)", "b\nn\n").await, Ok(2));
        assert_eq!(copy(&sql, "low", "4\tc\n").await, Ok(1));
        for (target, rows, state) in [
            ("events", "d\t1\nz\t1\n", "23514"),
            ("events", "bad\t1\n", "23514"),
            ("events", "d\t0\n", "23514"),
            ("low", "1\to\n", "23514"),
            ("low", "\\N\td\n", "23502"),
            ("low", "1\ta\n", "23505"),
        ] {
            assert_eq!(copy(&sql, target, rows).await, Err(state.to_owned()), "{rows}");
        }
        assert_eq!(sql.rows("SELECT * FROM total, high").await, ["7 n 1"]);
        assert_eq!(sql.error("DROP DOMAIN positive").await.code().code(), "2BP01");
    }
}

#[tokio::test]
async fn a_subscription_ends_when_its_table_gets_new_bounds() {
    let (server, sql) = TestServer::with(EVENTS).await;
    sql.run("CREATE TABLE rest PARTITION OF events DEFAULT; CREATE VIEW others AS TABLE rest")
        .await;
    let mut events = Subscriber::start(&server, "events").await;
    let mut high = Subscriber::start(&server, "high").await;
    let ending =
        [Subscriber::start(&server, "low").await, Subscriber::start(&server, "others").await];
    sql.run(ATTACH).await;
    assert_eq!(events.next_commit().await, ["+1 a 2"]);
    for subscriber in ending {
        assert_eq!(subscriber.end().await.code().code(), "42P01");
    }
    sql.run("UPDATE events SET name = 'n'").await;
    assert_eq!(high.next_commit().await, ["+1 n 2"]);
}

#[tokio::test]
async fn a_parent_and_its_partition_share_their_locks() {
    let (server, first) = TestServer::with(&format!("{EVENTS}; {ATTACH}")).await;
    let second = server.connect().await;
    second.run("SET lock_timeout = 20").await;
    for (held, wanted) in [
        ("UPDATE events SET size = 3", "DELETE FROM low"),
        ("SELECT * FROM low FOR UPDATE", "UPDATE events SET size = 3"),
        ("INSERT INTO events VALUES ('b', 9)", "ALTER TABLE low ADD CHECK (size < 9)"),
        ("LOCK TABLE low", "INSERT INTO low VALUES (1, 'b')"),
    ] {
        first.run(&format!("BEGIN; {held}")).await;
        assert_eq!(second.error(wanted).await.code().code(), "55P03", "{wanted}");
        first.run("ROLLBACK").await;
    }
}
