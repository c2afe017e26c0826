//! Each kind of change, under each replica identity and form of publication.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{Pair, Upstream, await_fault, connect};
use crate::support::{Subscriber, TestServer, seed};

/// Too long, and too random, to be stored in its row.
const LONG: &str = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 80) n)";

#[tokio::test]
async fn a_transaction_appears_whole_across_tables() {
    let pair = Pair::start(
        "CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (LIKE a INCLUDING ALL);
         INSERT INTO a VALUES (1, 10); INSERT INTO b VALUES (1, 0)",
    )
    .await;
    let both = "(SELECT a.n AS a, b.n AS b FROM s.a JOIN s.b USING (id))";
    let mut subscriber = Subscriber::start(&pair.server, both).await;
    pair.write("BEGIN; UPDATE a SET n = 7; SAVEPOINT x; DELETE FROM b; ROLLBACK TO x").await;
    pair.agree("SELECT 1").await;
    assert_eq!(pair.here.rows("TABLE a").await, ["1 10"]);
    pair.write("UPDATE b SET n = 3; COMMIT; BEGIN; DELETE FROM a; ROLLBACK").await;
    assert_eq!(subscriber.next_commit().await, ["+1 7 3", "-1 10 0"]);
    assert_eq!(pair.agree("TABLE a").await, ["1 7"]);
}

#[tokio::test]
async fn random_changes_match_under_every_replica_identity() {
    const TABLES: [&str; 6] = ["plain", "indexed", "keyed_full", "bag", "deferred", "parted"];
    let columns = "k int NOT NULL, j numeric NOT NULL DEFAULT 1.50, v int, long text";
    let pair = Pair::start(&format!(
        "CREATE TABLE plain ({columns}, PRIMARY KEY (j, k));
         CREATE TABLE indexed (id serial PRIMARY KEY, {columns});
         CREATE UNIQUE INDEX by_k ON indexed (k) INCLUDE (v);
         ALTER TABLE indexed REPLICA IDENTITY USING INDEX by_k;
         CREATE TABLE keyed_full ({columns}, PRIMARY KEY (k));
         CREATE TABLE bag ({columns}, doc json DEFAULT '{{\"a\":  1}}');
         CREATE TABLE deferred ({columns}, PRIMARY KEY (k) DEFERRABLE);
         ALTER TABLE keyed_full REPLICA IDENTITY FULL; ALTER TABLE bag REPLICA IDENTITY FULL;
         ALTER TABLE deferred REPLICA IDENTITY FULL;
         CREATE TABLE parted ({columns}, PRIMARY KEY (k)) PARTITION BY RANGE (k);
         CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (6);
         CREATE TABLE high (long text, v int, j numeric NOT NULL, k int NOT NULL);
         ALTER TABLE parted ATTACH PARTITION high DEFAULT;
         CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)"
    ))
    .await;
    let query = |table| format!("SELECT k, j, v, md5(long) FROM {table}");
    for table in TABLES {
        pair.here.run(&format!("CREATE INDEX ON {table} (v)")).await;
        pair.here.run(&format!("CREATE MATERIALIZED VIEW of_{table} AS {}", query(table))).await;
    }
    let mut random = StdRng::seed_from_u64(seed());
    for _ in 0..15 {
        for table in TABLES.iter().cycle().take(3 * TABLES.len()) {
            let mut statement = || {
                let [k, other, v] = [12, 12, 2].map(|end| random.random_range(0..end));
                let free = |k| {
                    format!("(NOT EXISTS (SELECT FROM {table} WHERE k = {k}) OR '{table}' = 'bag')")
                };
                match random.random_range(0..40) {
                    0 => format!("TRUNCATE {table};"),
                    1..6 => format!("DELETE FROM {table} WHERE k = {k};"),
                    6..12 => {
                        format!("UPDATE {table} SET k = {other} WHERE k = {k} AND {};", free(other))
                    }
                    12..18 => format!("UPDATE {table} SET v = nullif({v}, v) WHERE k >= {k};"),
                    18..20 => format!("UPDATE {table} SET j = round(j, {v} + 1) WHERE k = {k};"),
                    20..22 => format!("UPDATE {table} SET long = {LONG} || {v} WHERE k = {k};"),
                    22 if *table == "deferred" => "UPDATE deferred SET k = 11 - k;".to_owned(),
                    _ => format!(
                        "INSERT INTO {table} (k, v, long) SELECT {k}, {v}, {LONG} WHERE {};",
                        free(k)
                    ),
                }
            };
            pair.write(&(0..6).map(|_| statement()).collect::<String>()).await;
        }
        for table in TABLES {
            let rows = pair.agree(&query(table)).await;
            assert_eq!(pair.here.sorted(&format!("TABLE of_{table}")).await, rows);
            pair.agree(&format!("{} WHERE v = 1", query(table))).await;
        }
    }
}

#[tokio::test]
async fn keys_change_and_long_values_stay() {
    let pair = Pair::start(&format!(
        "CREATE TABLE t (id text PRIMARY KEY, n int, long text);
         ALTER TABLE t ALTER id SET STORAGE EXTERNAL, ALTER long SET STORAGE EXTERNAL;
         INSERT INTO t VALUES ('a', 0, {LONG}), ({LONG}, 0, {LONG});
         CREATE TABLE twins (n int, long text); ALTER TABLE twins REPLICA IDENTITY FULL;
         ALTER TABLE twins ALTER long SET STORAGE EXTERNAL;
         INSERT INTO twins SELECT NULL, {LONG} FROM generate_series(1, 3);
         CREATE TABLE swapped (id int PRIMARY KEY DEFERRABLE, name text);
         ALTER TABLE swapped REPLICA IDENTITY FULL; INSERT INTO swapped VALUES (1, 'a'), (2, 'b')"
    ))
    .await;
    let toast =
        "SELECT pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE relname IN ('t', 'twins')";
    assert_eq!(pair.upstream.there.rows(toast).await, ["t", "t"]);
    pair.write("UPDATE t SET n = 1; UPDATE t SET id = 'b' WHERE id = 'a'; UPDATE t SET n = 2")
        .await;
    let lengths = "SELECT length(id), n, length(long), md5(long) = md5(id) FROM t";
    assert_eq!(pair.agree(lengths).await, ["1 2 2560 f", "2560 2 2560 t"]);
    pair.write(
        "UPDATE twins SET n = 1 WHERE ctid = '(0,1)'; DELETE FROM twins WHERE ctid = '(0,2)'",
    )
    .await;
    assert_eq!(pair.agree("SELECT n, length(long) FROM twins").await, ["1 2560", "NULL 2560"]);
    pair.write("UPDATE swapped SET id = 3 - id").await;
    assert_eq!(pair.agree("TABLE swapped").await, ["1 b", "2 a"]);
}

#[tokio::test]
async fn tables_with_no_identity_take_inserts_and_truncates() {
    let pair = Pair::start(
        "CREATE TABLE log (line text); INSERT INTO log VALUES ('a'), ('a');
         CREATE TABLE bare (id int PRIMARY KEY); ALTER TABLE bare REPLICA IDENTITY NOTHING;
         CREATE TABLE child (id int REFERENCES bare); CREATE TABLE heir () INHERITS (log);
         INSERT INTO heir VALUES ('own')",
    )
    .await;
    pair.write("INSERT INTO log VALUES ('a'), (NULL); INSERT INTO bare VALUES (1); INSERT INTO child VALUES (1)").await;
    assert_eq!(
        pair.agree("SELECT line, count(*) FROM ONLY log GROUP BY 1").await,
        ["NULL 1", "a 3"]
    );
    assert_eq!(pair.agree("TABLE heir").await, ["own"]);
    let mut subscriber =
        Subscriber::start(&pair.server, "(TABLE s.bare UNION ALL TABLE s.child)").await;
    pair.write("INSERT INTO bare VALUES (2); TRUNCATE bare CASCADE; INSERT INTO bare VALUES (3)")
        .await;
    assert_eq!(subscriber.next_commit().await, ["+1 3", "-2 1"]);
}

#[tokio::test]
async fn partitions_are_tables_unless_published_through_their_root() {
    let pair = Pair::start(
        "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
         CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
         INSERT INTO t VALUES (1), (2), (11); CREATE TABLE sentinel (id int);
         CREATE PUBLICATION p FOR TABLE t, sentinel",
    )
    .await;
    let names = "SELECT name FROM tidewell.source_tables WHERE name <> 'sentinel'";
    assert_eq!(pair.here.sorted(names).await, ["high", "low"]);
    pair.write("UPDATE t SET id = 12 WHERE id = 2; TRUNCATE low").await;
    assert_eq!(pair.agree("TABLE low UNION ALL TABLE high").await, ["11", "12"]);

    pair.write("ALTER PUBLICATION p SET (publish_via_partition_root)").await;
    await_fault(&pair.here, "low", "no longer publishes it").await;
    pair.here.run("ALTER SOURCE s REFRESH").await;
    assert_eq!(pair.here.sorted(names).await, ["t"]);
    pair.write("CREATE TABLE later PARTITION OF t DEFAULT; INSERT INTO t VALUES (3), (30)").await;
    // The look at the catalog that finds this has seen the new partition too.
    pair.write("DROP TABLE sentinel").await;
    await_fault(&pair.here, "sentinel", "no longer publishes it").await;
    assert_eq!(pair.agree("TABLE t").await, ["11", "12", "3", "30"]);

    // The stream tells of neither.
    pair.write("ALTER TABLE t DETACH PARTITION later").await;
    await_fault(&pair.here, "t", "a partition has been detached").await;
    pair.here.run("ALTER SOURCE s REFRESH TABLE t").await;
    assert_eq!(pair.agree("TABLE t").await, ["11", "12", "3"]);
    pair.write("ALTER TABLE t ATTACH PARTITION later DEFAULT").await;
    await_fault(&pair.here, "t", "a partition has been attached").await;
}

#[tokio::test]
async fn row_filters_and_column_lists_hold() {
    let pair = Pair::start(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, secret text, long text);
         ALTER TABLE t ALTER long SET STORAGE EXTERNAL;
         INSERT INTO t VALUES (1, 'x', 'a'), (2, 'x', 'b'), (11, 'x', 'c'), (12, 'x', {LONG});
         CREATE TABLE unpublished (id int); CREATE PUBLICATION p FOR TABLE t (id, long) WHERE (id < 10)"
    ))
    .await;
    assert_eq!(pair.here.sorted("TABLE t").await, ["1 a", "2 b"]);
    pair.write("UPDATE t SET id = 20 WHERE id = 1; UPDATE t SET id = 3 WHERE id = 11; INSERT INTO t VALUES (4), (40)").await;
    pair.upstream.sync(&pair.here).await;
    assert_eq!(pair.here.sorted("TABLE t").await, ["2 b", "3 c", "4 NULL"]);
    // The row enters as an insert, without the long value that the update left alone.
    pair.write("UPDATE t SET id = 5 WHERE id = 12").await;
    await_fault(&pair.here, "t", "too little of a changed row").await;
    pair.here.run("ALTER SOURCE s REFRESH TABLE t").await;
    pair.agree("SELECT id, long FROM t WHERE id < 10").await;
    pair.write("ALTER PUBLICATION p SET TABLE t (id, long) WHERE (id < 30)").await;
    await_fault(&pair.here, "t", "the way that upstream publishes it has changed").await;
}

#[tokio::test]
async fn a_large_table_is_read_in_parts_that_miss_no_row() {
    let upstream = Upstream::start(
        "CREATE TABLE t (id int, pad char(1000)) WITH (fillfactor = 10);
         INSERT INTO t SELECT generate_series(1, 3000), ''; ANALYZE t;
         INSERT INTO t SELECT generate_series(3001, 3100), '';
         CREATE PUBLICATION p FOR TABLE t WHERE (id < 10 OR id > 20)",
    )
    .await;
    let pages = "SELECT relpages FROM pg_class WHERE relname = 't'";
    assert_eq!(upstream.there.rows(pages).await, ["3000"]);
    let (_server, here) = TestServer::with(&upstream.create_source()).await;
    let expected = upstream.there.sorted("SELECT id FROM t WHERE id < 10 OR id > 20").await;
    assert_eq!(here.sorted("SELECT id FROM s.t").await, expected);
}

#[tokio::test]
async fn a_transaction_of_a_million_rows_is_one_commit() {
    let upstream = Upstream::start("CREATE TABLE t (id int PRIMARY KEY)").await;
    let server = TestServer::start(1);
    let here = connect(&server).await;
    here.run(&upstream.create_source()).await;
    let mut subscriber = Subscriber::start(&server, "(SELECT count(*), sum(id) FROM s.t)").await;
    upstream
        .there
        .run("INSERT INTO t SELECT generate_series(1, 1000000); DELETE FROM t WHERE id = 1")
        .await;
    assert_eq!(subscriber.next_commit().await, ["+1 999999 500000499999", "-1 0 NULL"]);
}
