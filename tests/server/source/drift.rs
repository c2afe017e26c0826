//! Changes of upstream's definitions, lost slots, and the refresh that mends them.

use super::{Pair, Upstream, await_fault, await_status, check_error, connect, notices};
use crate::support::{Connection, Subscriber, TestServer, eventually};

const TWO_TABLES: &str = "CREATE TABLE t (id int PRIMARY KEY, n int, note text);
    CREATE TABLE other (id int PRIMARY KEY);
    INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'); INSERT INTO other VALUES (1)";

#[tokio::test]
async fn an_added_column_breaks_nothing_and_a_refresh_takes_it_in() {
    let pair = Pair::start(&format!(
        "{TWO_TABLES}; CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES (1), (1)"
    ))
    .await;
    pair.here.run("CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM (SELECT n FROM t UNION ALL TABLE bag) u").await;
    pair.write(
        "ALTER TABLE t ADD extra int DEFAULT 7; UPDATE t SET n = 5 WHERE id = 1;
         ALTER TABLE bag ADD extra serial; DELETE FROM bag WHERE extra = 1; CREATE TABLE later AS SELECT 1 AS id",
    )
    .await;
    assert_eq!(pair.agree("SELECT id, n, note FROM t").await, pair.here.sorted("TABLE t").await);
    assert_eq!(pair.here.rows("TABLE total").await, ["8"]);
    assert_eq!(pair.here.rows("SELECT status FROM tidewell.sources").await, ["running"]);

    pair.here.run("ALTER SOURCE s REFRESH").await;
    pair.write("UPDATE t SET extra = 8 WHERE id = 2; UPDATE bag SET n = 3").await;
    assert_eq!(pair.agree("TABLE t").await, ["1 5 a 7", "2 2 b 8"]);
    assert_eq!(pair.agree("SELECT * FROM bag, later").await, ["3 2 1"]);
    assert_eq!(pair.here.rows("TABLE total").await, ["10"]);
    assert_eq!(pair.upstream.slots().await.len(), 1);
}

#[tokio::test]
async fn an_incompatible_change_fails_one_table_until_a_refresh() {
    let (upstream, folder) = (Upstream::start(TWO_TABLES).await, tempfile::tempdir().unwrap());
    let server = TestServer::open(folder.path(), 3);
    let here = connect(&server).await;
    here.run(&upstream.create_source()).await;
    here.run(
        "CREATE INDEX ON t (n); CREATE MATERIALIZED VIEW v AS SELECT id, n FROM t;
         CREATE MATERIALIZED VIEW above AS SELECT sum(n) FROM v JOIN other USING (id)",
    )
    .await;
    let ending = Subscriber::start(&server, "s.t").await;
    upstream.there.run("ALTER TABLE t ALTER note TYPE int USING 0; UPDATE t SET n = 9 WHERE id = 1; INSERT INTO other VALUES (2)").await;
    let cause = "source table s.t is out of date: column \"note\" has another type upstream";
    check_error(&ending.end().await, "55000", cause, "Run ALTER SOURCE s REFRESH TABLE t.");
    let earlier = connect(&server).await;
    earlier.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE other").await;
    here.run("CREATE INDEX ON t (id, n); CREATE INDEX ON t ((n + 1))").await;
    // An index that is newer than a snapshot is made for it, with the table's error.
    assert_eq!(earlier.error("SELECT * FROM t WHERE n + 1 = 3").await.message(), cause);
    let check = async |here: &Connection| {
        assert_eq!(upstream.agree(here, "TABLE other").await, ["1", "2"]);
        for relation in ["t", "t WHERE id = 2", "t WHERE n = 2", "t WHERE n + 1 = 3", "v", "above"]
        {
            await_fault(here, relation, cause).await;
        }
        assert_eq!(
            here.rows("SELECT status, error FROM tidewell.sources").await,
            [format!("error {cause}")]
        );
        assert_eq!(
            here.rows("SELECT name FROM tidewell.source_tables WHERE error IS NOT NULL").await,
            ["t"]
        );
    };
    check(&here).await;
    drop(server);

    let server = TestServer::open(folder.path(), 2);
    let here = connect(&server).await;
    check(&here).await;
    here.run("ALTER SOURCE s REFRESH TABLE t").await;
    assert_eq!(here.rows("TABLE above").await, ["11"]);

    // A subscriber that waits out an error sees only the difference, at one time.
    let mut waiting = Subscriber::with_options(&server, "v", "PROGRESS, SKIP_ERRORS").await;
    upstream.there.run("ALTER TABLE t DROP note, ADD later int; UPDATE t SET n = 3 WHERE id = 2; INSERT INTO t VALUES (3, 0)").await;
    await_fault(&here, "v", "column \"note\" has been dropped").await;
    here.run("ALTER SOURCE s REFRESH TABLE s.t").await;
    assert_eq!(waiting.next_commit().await, ["+1 2 3", "+1 3 0", "-1 2 2"]);
    here.run("CHECKPOINT").await;
    drop(server);

    let server = TestServer::open(folder.path(), 1);
    let here = connect(&server).await;
    upstream.there.run("UPDATE t SET later = 4 WHERE id = 3").await;
    assert_eq!(upstream.agree(&here, "SELECT * FROM t WHERE n = 0").await, ["3 0 4"]);
    assert_eq!(here.rows("TABLE above").await, ["12"]);
    await_status(&here, "running").await;
}

#[tokio::test]
async fn changes_that_no_row_follows_are_noticed() {
    let names = ["gone", "left_out", "renamed", "readded", "rounded", "sound"];
    let tables = names.map(|name| format!("CREATE TABLE {name} (id int PRIMARY KEY, n numeric(4, 2)); INSERT INTO {name} VALUES (1, 1.25);"));
    let pair = Pair::start(&format!(
        "{} CREATE PUBLICATION p FOR TABLE {}",
        tables.concat(),
        names.join(", ")
    ))
    .await;
    pair.here.run("CREATE VIEW of_gone AS TABLE gone; CREATE MATERIALIZED VIEW of_rounded AS TABLE rounded").await;
    pair.write(
        "DROP TABLE gone; ALTER PUBLICATION p DROP TABLE left_out; UPDATE left_out SET n = 2;
         ALTER PUBLICATION p ADD TABLE left_out; ALTER TABLE renamed RENAME TO anew;
         ALTER TABLE readded DROP n, ADD n numeric(4, 2); ALTER TABLE rounded ALTER n TYPE numeric(4, 1)",
    )
    .await;
    let causes = ["no longer publishes", "has changed", "renamed", "dropped", "another type"];
    for (table, cause) in names.into_iter().zip(causes) {
        await_fault(&pair.here, table, cause).await;
    }
    assert_eq!(pair.agree("TABLE sound").await, ["1 1.25"]);
    let error = pair.here.error("ALTER SOURCE s REFRESH").await;
    check_error(&error, "2BP01", "cannot drop table gone", "no longer published");
    pair.here.run("DROP VIEW of_gone").await;
    assert!(
        notices(&pair.server, "ALTER SOURCE s REFRESH")
            .await
            .contains("table gone is no longer published")
    );
    let all = "SELECT l.n, r.n, a.n, o.n FROM left_out l, renamed r, readded a, of_rounded o";
    assert_eq!(pair.here.rows(all).await, ["2.00 1.25 NULL 1.3"]);

    pair.write("DROP PUBLICATION p; UPDATE sound SET n = 3").await;
    await_fault(&pair.here, "sound", "publication \"p\" does not exist").await;
    pair.write("CREATE PUBLICATION p FOR TABLE sound, rounded").await;
    pair.here.run("ALTER SOURCE s REFRESH").await;
    assert_eq!(pair.agree("TABLE sound").await, ["1 3.00"]);
}

#[tokio::test]
async fn changes_that_begin_and_end_in_one_transaction_are_noticed() {
    let table = |name| {
        format!(
            "CREATE TABLE {name} (id int PRIMARY KEY) PARTITION BY LIST (id);
             CREATE TABLE {name}1 PARTITION OF {name} FOR VALUES IN (1);"
        )
    };
    let tables = ["loaded", "returned", "sound"].map(table).concat();
    let publication =
        "CREATE PUBLICATION p FOR TABLE loaded, returned, sound WITH (publish_via_partition_root)";
    let pair = Pair::start(&format!("{tables} {publication}")).await;
    pair.write(
        "CREATE TABLE sound2 PARTITION OF sound FOR VALUES IN (2); INSERT INTO sound VALUES (2);
         CREATE TABLE loaded2 (LIKE loaded INCLUDING ALL); INSERT INTO loaded2 VALUES (2);
         ALTER TABLE loaded ATTACH PARTITION loaded2 FOR VALUES IN (2);
         ALTER TABLE returned DETACH PARTITION returned1; INSERT INTO returned1 VALUES (1);
         ALTER TABLE returned ATTACH PARTITION returned1 FOR VALUES IN (1)",
    )
    .await;
    await_fault(&pair.here, "loaded", "attached").await;
    await_fault(&pair.here, "returned", "detached").await;
    assert_eq!(pair.agree("TABLE sound").await, ["2"]);
    let all = "ALTER PUBLICATION p SET (publish = 'insert, update, delete, truncate')";
    pair.write(&format!("ALTER PUBLICATION p SET (publish = 'insert'); DELETE FROM sound; {all}"))
        .await;
    await_fault(&pair.here, "sound", "has changed").await;
    pair.here.run("ALTER SOURCE s REFRESH").await;
    assert_eq!(pair.agree("TABLE loaded UNION TABLE returned UNION TABLE sound").await, ["1", "2"]);
}

#[tokio::test]
async fn a_slot_that_a_refresh_has_left_is_dropped_and_another_sources_is_not() {
    let pair = Pair::start(TWO_TABLES).await;
    let other = TestServer::start(1);
    other.connect().await.run(&pair.upstream.create_source()).await;
    pair.here.run("ALTER SOURCE s REFRESH").await;
    let own = pair.here.rows("SELECT slot FROM tidewell.sources").await.concat();
    let left = format!("{}_0", own.rsplit_once('_').unwrap().0);
    pair.write(&format!("SELECT pg_create_logical_replication_slot('{left}', 'pgoutput')")).await;
    pair.upstream.hang_up().await;
    eventually("the slot is dropped", async || !pair.upstream.slots().await.contains(&left)).await;
    assert_eq!(pair.upstream.slots().await.len(), 2);
}

#[tokio::test]
async fn a_new_key_or_a_row_that_cannot_be_kept_is_an_error() {
    let pair = Pair::start(&format!(
        "{TWO_TABLES}; CREATE TABLE log (id int, n int); INSERT INTO log VALUES (1, 1);
         CREATE TABLE loose (id int PRIMARY KEY, n int); ALTER TABLE loose REPLICA IDENTITY FULL;
         INSERT INTO loose VALUES (1, 1)"
    ))
    .await;
    pair.here
        .run("CREATE INDEX inverse ON other ((1 / id)); CREATE VIEW v AS SELECT id FROM t")
        .await;
    pair.write(
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n); UPDATE t SET id = 5;
         ALTER TABLE log ADD PRIMARY KEY (id); UPDATE log SET n = 2; INSERT INTO other VALUES (0);
         ALTER TABLE loose DROP CONSTRAINT loose_pkey; INSERT INTO loose VALUES (1, 2); DELETE FROM loose WHERE n = 1",
    )
    .await;
    await_fault(&pair.here, "t", "its replica identity has changed").await;
    await_fault(&pair.here, "log", "too little of a changed row").await;
    await_fault(&pair.here, "other", "an index cannot take a row").await;
    await_fault(&pair.here, "loose", "its key is no longer unique").await;
    check_error(
        &pair.here.error("ALTER SOURCE s REFRESH").await,
        "2BP01",
        "table t",
        "Its key has changed",
    );
    pair.here.run("DROP VIEW v").await;

    // A refresh that fails late leaves every error as it was, and no slot.
    pair.write("ALTER TABLE other ADD extra int").await;
    assert_eq!(pair.here.error("ALTER SOURCE s REFRESH").await.code().code(), "22012");
    await_fault(&pair.here, "other", "an index cannot take a row").await;
    assert_eq!(pair.upstream.slots().await.len(), 1);
    pair.here.run("DROP INDEX inverse").await;
    pair.here.run("ALTER SOURCE s REFRESH").await;
    pair.write("UPDATE t SET note = 'c' WHERE n = 2; UPDATE log SET n = 3; INSERT INTO loose VALUES (1, 2)").await;
    for table in ["t", "log", "other", "loose"] {
        pair.agree(&format!("TABLE {table}")).await;
    }
}

#[tokio::test]
async fn a_lost_slot_fails_every_table_until_a_refresh() {
    let (upstream, folder) = (Upstream::start(TWO_TABLES).await, tempfile::tempdir().unwrap());
    let mut server = TestServer::open(folder.path(), 2);
    server.connect().await.run(&upstream.create_source()).await;
    let slot = "FROM pg_replication_slots";
    let invalidate = [
        "ALTER SYSTEM SET max_slot_wal_keep_size = 0",
        "SELECT pg_reload_conf()",
        "SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()",
        "CHECKPOINT",
    ];
    for (round, cause) in ["no longer exists", "has gone past the rows", "has been invalidated"]
        .into_iter()
        .enumerate()
    {
        drop(server);
        let is_idle = async || upstream.there.rows(&format!("SELECT active {slot}")).await == ["f"];
        eventually("the slot's release", is_idle).await;
        upstream.there.run("UPDATE t SET n = n + 1 WHERE id = 1").await;
        match round {
            0 => {
                upstream
                    .there
                    .run(&format!("SELECT pg_drop_replication_slot(slot_name) {slot}"))
                    .await
            }
            1 => {
                upstream
                    .there
                    .run(&format!(
                        "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {slot}"
                    ))
                    .await
            }
            _ => {
                while upstream.there.rows(&format!("SELECT wal_status {slot}")).await != ["lost"] {
                    for sql in invalidate {
                        upstream.there.run(sql).await;
                    }
                }
            }
        }
        server = TestServer::open(folder.path(), 2);
        let here = connect(&server).await;
        await_fault(&here, "t", cause).await;
        await_fault(&here, "other", cause).await;
        check_error(
            &here.error("SELECT tidewell.wait_for_lsn('s', 'F/0')").await,
            "55000",
            cause,
            "REFRESH",
        );
        if round == 0 {
            here.run("ALTER SOURCE s REFRESH TABLE t").await;
            upstream.agree(&here, "TABLE t").await;
            await_fault(&here, "other", cause).await;
        }
        here.run("ALTER SOURCE s REFRESH").await;
        upstream.there.run(&format!("INSERT INTO other VALUES ({round} + 2)")).await;
        upstream.agree(&here, "SELECT * FROM t, other").await;
        assert_eq!(upstream.slots().await, here.rows("SELECT slot FROM tidewell.sources").await);
    }
}
