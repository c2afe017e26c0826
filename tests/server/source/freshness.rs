//! `wait_for_lsn`, `max_source_lag`, `tidewell.sources`, and what upstream is told.

use super::{Pair, Upstream, await_status, check_error, connect};
use crate::support::{TestServer, eventually};

const TABLES: &str = "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE unpublished (id int);
    CREATE PUBLICATION p FOR TABLE t";

#[tokio::test]
async fn wait_for_lsn_lets_a_client_read_its_own_write() {
    let pair = Pair::start(TABLES).await;
    pair.here.run("CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t").await;
    for count in 1..=20 {
        pair.write(&format!(
            "SET synchronous_commit = {}; INSERT INTO t VALUES ({count})",
            count % 2
        ))
        .await;
        pair.upstream.sync(&pair.here).await;
        assert_eq!(pair.here.rows("TABLE v").await, [count.to_string()]);
    }
    let error = pair.here.error("SELECT tidewell.wait_for_lsn('s', 'F/0', '20 ms')").await;
    check_error(&error, "57014", "timed out waiting for source \"s\" to reach F/0", "");
    let error = pair.here.cancel_during("SELECT tidewell.wait_for_lsn('s', 'F/0')").await;
    check_error(&error, "57014", "user request", "");
    let error = pair.here.error("SELECT tidewell.wait_for_lsn('public', '0/0')").await;
    check_error(&error, "42704", "source \"public\" does not exist", "");
}

#[tokio::test]
async fn wait_for_lsn_needs_no_commit_and_no_flush_upstream() {
    let pair = Pair::start(TABLES).await;
    pair.write("INSERT INTO unpublished VALUES (1)").await;
    pair.upstream.sync(&pair.here).await;
    // With these two stopped, nothing upstream flushes but a commit.
    let flushers = "backend_type IN ('walwriter', 'background writer')";
    let flushers = pair
        .upstream
        .there
        .rows(&format!("SELECT pid FROM pg_stat_activity WHERE {flushers}"))
        .await;
    pair.upstream.postgres.signal("STOP", &flushers);
    let open = pair.upstream.postgres.connect().await;
    open.run("BEGIN; INSERT INTO unpublished VALUES (2)").await;
    let is_unflushed = "SELECT pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn()";
    assert_eq!(pair.upstream.there.rows(is_unflushed).await, ["t"]);
    pair.upstream.sync(&pair.here).await;
    // No record ends after the header of a new segment's first page.
    pair.write("SELECT pg_switch_wal()").await;
    let offset = "SELECT (pg_current_wal_insert_lsn() - '0/0') % 8192";
    assert_eq!(pair.upstream.there.rows(offset).await, ["40"]);
    pair.upstream.sync(&pair.here).await;
    pair.upstream.postgres.signal("CONT", &flushers);
}

#[tokio::test]
async fn an_idle_source_confirms_only_what_it_has_stored() {
    let (upstream, folder) = (Upstream::start(TABLES).await, tempfile::tempdir().unwrap());
    let server = TestServer::open(folder.path(), 1);
    server.connect().await.run(&upstream.create_source()).await;
    upstream.there.run("INSERT INTO unpublished SELECT generate_series(1, 10000)").await;
    let end = upstream.there.rows("SELECT pg_current_wal_flush_lsn()").await.concat();
    let confirmed = format!("SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots");
    eventually("a confirmation", async || upstream.there.rows(&confirmed).await == ["t"]).await;
    drop(server);

    let confirmed =
        upstream.there.rows("SELECT confirmed_flush_lsn FROM pg_replication_slots").await.concat();
    drop(upstream);
    let server = TestServer::open(folder.path(), 1);
    let stored = format!("SELECT position >= '{confirmed}', lag, status FROM tidewell.sources");
    assert_eq!(server.connect().await.rows(&stored).await, ["t NULL connecting"]);
}

#[tokio::test]
async fn max_source_lag_refuses_the_reads_of_a_source_that_is_cut_off() {
    let Pair { mut upstream, server, here } =
        Pair::start(&format!("{TABLES}; INSERT INTO t VALUES (1)")).await;
    here.run(
        "CREATE INDEX ON t ((-id)); CREATE MATERIALIZED VIEW m AS TABLE t; CREATE VIEW v AS TABLE m;
         CREATE TABLE own (id int); SET max_source_lag = '1 h'",
    )
    .await;
    assert_eq!(here.rows("TABLE v").await, ["1"]);
    let shown = "SELECT name, status, lag < '1 h', position <= upstream_position, error, host, database, publication FROM tidewell.sources";
    eventually("a probe", async || {
        here.rows(shown).await == ["s running t t NULL 127.0.0.1 postgres p"]
    })
    .await;

    upstream.postgres.kill().await;
    await_status(&here, "connecting").await;
    let is_late = "SELECT lag > '1 s' AND error LIKE '%upstream%' FROM tidewell.sources";
    eventually("a lag", async || here.rows(is_late).await == ["t"]).await;
    here.run("SET max_source_lag = '1s'").await;
    for sql in [
        "TABLE t",
        "SELECT * FROM t WHERE -id = -1",
        "TABLE m",
        "SELECT (SELECT count(*) FROM v)",
        "INSERT INTO own TABLE v",
        "CREATE TABLE copied AS TABLE v",
        "COPY t TO STDOUT",
        "SUBSCRIBE m",
    ] {
        check_error(&here.error(sql).await, "55000", "source \"s\" lags", "tidewell.sources");
    }
    assert!(here.rows("TABLE own").await.is_empty());
    assert_eq!(connect(&server).await.rows("TABLE v").await, ["1"]);

    upstream.postgres.restart().await;
    upstream.there = upstream.postgres.connect().await;
    eventually("a fresh read", async || here.try_rows("TABLE v").await.is_ok()).await;
    upstream.there.run("INSERT INTO t VALUES (2)").await;
    assert_eq!(upstream.agree(&connect(&server).await, "TABLE t").await, ["1", "2"]);
}
