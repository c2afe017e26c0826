//! Tables with a time to live.

use super::{HOUR, START, Timed};
use crate::support::{Subscriber, eventually};

const EVENTS: &str = r#"CREATE TABLE "my events" (id int PRIMARY KEY, "at;" timestamptz DEFAULT now())
    WITH (ttl = '2 hours', time_column = 'at;')"#;

async fn await_rows(timed: &Timed, query: &str, rows: &[&str]) {
    eventually(query, async || timed.sql.sorted(query).await == rows).await;
}

#[tokio::test]
async fn expired_rows_are_deleted_for_good_and_views_see_it() {
    let folder = tempfile::tempdir().unwrap();
    let timed = Timed::start(2, START, Some(folder.path())).await;
    timed.sql.run(EVENTS).await;
    let setup = r#"CREATE MATERIALIZED VIEW ids AS SELECT id FROM "my events";
        CREATE TABLE notes (id int REFERENCES "my events" ON DELETE CASCADE);
        INSERT INTO "my events" VALUES (1, now()), (2, now() + interval '1 us'), (3, NULL),
            (4, now() + interval '1 hour');
        INSERT INTO notes VALUES (1), (3);
        ALTER TABLE "my events" RENAME "at;" TO at"#;
    timed.sql.run(setup).await;
    let mut ids = Subscriber::start(&timed.server, "ids").await;
    timed.pass(2 * HOUR);
    assert_eq!(ids.next_commit().await, ["-1 1"]);
    assert_eq!(timed.sql.rows("TABLE notes").await, ["3"]);
    drop((ids, timed));

    let timed = Timed::start(1, START, Some(folder.path())).await;
    assert_eq!(timed.sql.sorted("TABLE ids").await, ["2", "3", "4"]);
    let options = "SELECT reloptions FROM pg_class WHERE relname = 'my events'";
    assert_eq!(timed.sql.rows(options).await, ["{ttl=02:00:00,time_column=at}"]);
    timed.pass(2 * HOUR + 1);
    await_rows(&timed, "TABLE ids", &["3", "4"]).await;
    timed.sql.run(r#"ALTER TABLE "my events" SET (ttl = '1 hour')"#).await;
    await_rows(&timed, "TABLE ids", &["3"]).await;
}

#[tokio::test]
async fn every_kind_of_table_expires_and_one_that_cannot_holds_up_no_other() {
    let timed = Timed::start(1, START, None).await;
    let setup = "
        CREATE TABLE held (at timestamptz) WITH (ttl = '1 hour', time_column = 'at');
        CREATE TABLE kept (at timestamptz) WITH (ttl = '1 hour', time_column = 'at');
        CREATE TABLE days (at date) PARTITION BY RANGE (at) WITH (ttl = '1 hour', time_column = at);
        CREATE TABLE all_days PARTITION OF days DEFAULT;
        CREATE TABLE seen (k int PRIMARY KEY, at timestamp MERGE max) WITH (ttl = '0', time_column = 'at');
        INSERT INTO held VALUES (now()); INSERT INTO kept VALUES (now()); INSERT INTO days VALUES (now());
        INSERT INTO seen VALUES (1, now() + interval '1 hour'), (2, now() + interval '2 hours');
        ALTER TABLE kept RESET (ttl);
        CREATE VIEW rest AS SELECT 'held' FROM held UNION ALL SELECT 'kept' FROM kept
            UNION ALL SELECT 'days' FROM days UNION ALL SELECT k::text FROM seen";
    timed.sql.run(setup).await;
    timed.sql.run("BEGIN; SELECT FROM held FOR UPDATE").await;
    timed.pass(HOUR);
    await_rows(&timed, "TABLE rest", &["2", "held", "kept"]).await;
    timed.sql.run("COMMIT").await;
    await_rows(&timed, "TABLE rest", &["2", "kept"]).await;
}

#[tokio::test]
async fn no_parent_expires_while_a_dump_is_restored() {
    let timed = Timed::start(1, START, None).await;
    let restorer = timed.server.connect().await;
    let rows = r#"CREATE TABLE notes (id int); INSERT INTO notes VALUES (1);
        INSERT INTO "my events" VALUES (1, '2001-01-01')"#;
    restorer.run(&format!("SET check_function_bodies = false; {EVENTS}; {rows}")).await;
    let witness = "CREATE TABLE later WITH (ttl = '0', time_column = 'now') AS SELECT now()";
    timed.sql.run(witness).await;
    await_rows(&timed, "TABLE later", &[]).await;
    restorer
        .run(r#"ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES "my events" ON DELETE CASCADE"#)
        .await;
    drop(restorer);
    await_rows(&timed, "TABLE notes", &[]).await;
}

#[tokio::test]
async fn bad_definitions_are_refused() {
    let timed = Timed::start(1, START, None).await;
    timed.sql.run(EVENTS).await;
    let table = |options: &str| format!("CREATE TABLE t (n int, at timestamptz) WITH ({options})");
    let refused = [
        (table("ttl = '1 day'"), "22023"),
        (table("time_column = 'at'"), "22023"),
        (table("ttl = 'soon', time_column = 'at'"), "22023"),
        (table("ttl = '10000 years', time_column = 'at'"), "22023"),
        (table("ttl = '-1 day', time_column = 'at'"), "22023"),
        (table("ttl = '1 day', time_column = 'then'"), "42703"),
        (table("ttl = '1 day', time_column = 'n'"), "42804"),
        (table("ttl = '1 day', time_column = 'at', append_only = true"), "42P16"),
        (table("ttl = '1 day', time_column = 'at'").replace("TABLE", "TEMP TABLE"), "0A000"),
        (r#"ALTER TABLE "my events" SET (append_only = true)"#.to_owned(), "42P16"),
        (r#"ALTER TABLE "my events" DROP "at;""#.to_owned(), "2BP01"),
        (r#"ALTER TABLE "my events" ALTER "at;" TYPE date"#.to_owned(), "2BP01"),
        ("CREATE MATERIALIZED VIEW v WITH (ttl = '1 day') AS SELECT 1".to_owned(), "0A000"),
    ];
    for (sql, code) in refused {
        assert_eq!(timed.sql.error(&sql).await.code().code(), code, "{sql}");
    }
}
