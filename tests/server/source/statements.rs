//! What may be done to a source and its tables, by whom, and what becomes of its slot.

use super::{Pair, Upstream, check_error, connect, notices};
use crate::support::{TestServer, eventually};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)";

#[tokio::test]
async fn source_tables_are_read_only() {
    let pair = Pair::start(TABLE).await;
    pair.here.run("CREATE TABLE parent (id int NOT NULL, n int) PARTITION BY RANGE (id)").await;
    for sql in [
        "INSERT INTO t VALUES (2, 2)",
        "UPDATE t SET n = 2",
        "WITH gone AS (DELETE FROM t RETURNING id) TABLE gone",
        "TRUNCATE t",
        "COPY t FROM STDIN",
        "SELECT * FROM t FOR UPDATE",
        "ALTER TABLE t ADD extra int",
        "ALTER TABLE t DROP n",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t RENAME n TO m",
        "ALTER TABLE t ALTER n TYPE bigint",
        "ALTER TABLE t ADD CHECK (n > 0)",
        "ALTER TABLE t DROP CONSTRAINT t_pkey",
        "ALTER TABLE t SET (append_only = true)",
        "ALTER TABLE parent ATTACH PARTITION t DEFAULT",
        "CREATE UNIQUE INDEX ON t (n)",
        "CREATE TABLE child (id int REFERENCES t)",
    ] {
        check_error(&pair.here.error(sql).await, "42809", "source table \"t\"", "read-only");
    }
    check_error(&pair.here.error("DROP TABLE t").await, "42809", "cannot drop", "DROP SOURCE");
    check_error(&pair.here.error("DROP SCHEMA s CASCADE").await, "42809", "source", "DROP SOURCE");
    pair.here.run("CREATE TABLE own (LIKE t INCLUDING ALL); INSERT INTO own TABLE t").await;
    pair.here
        .run("ALTER TABLE t SET (retain_history = '1 hour'); COMMENT ON COLUMN t.n IS 'ours'")
        .await;
    let before = pair.here.earliest("t").await;
    pair.write("UPDATE t SET n = 2").await;
    assert_eq!(pair.agree("TABLE t").await, ["1 2"]);
    assert_eq!(pair.here.rows(&format!("TABLE t AS OF {before}")).await, ["1 1"]);
}

#[tokio::test]
async fn only_a_superuser_manages_a_source_and_its_tables_are_granted() {
    let pair = Pair::start(TABLE).await;
    pair.here.run("CREATE USER reader; GRANT CREATE ON DATABASE tidewell TO reader").await;
    let reader = pair.server.log_in("reader", "tidewell").await.unwrap();
    let create = pair.upstream.create_source().replace("SOURCE s", "SOURCE mine");
    for sql in [&create, "ALTER SOURCE s REFRESH", "ALTER SOURCE s CONNECTION ''", "DROP SOURCE s"]
    {
        check_error(&reader.error(sql).await, "42501", "must be superuser", "");
        check_error(
            &pair.here.error(&format!("SELECT 1; {sql}")).await,
            "25001",
            "transaction block",
            "",
        );
    }
    assert_eq!(reader.error("TABLE s.t").await.code().code(), "42501");
    pair.here
        .run("GRANT USAGE ON SCHEMA s TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA s TO reader")
        .await;
    pair.write("ALTER TABLE t ALTER id TYPE bigint").await;
    pair.here.execute("ALTER SOURCE s REFRESH", &[]).await.unwrap();
    pair.write("INSERT INTO t VALUES (5000000000)").await;
    pair.upstream.sync(&reader).await;
    assert_eq!(reader.sorted("TABLE s.t").await, ["1 1", "5000000000 NULL"]);
}

#[tokio::test]
async fn for_tables_chooses_and_names() {
    let setup = "CREATE SCHEMA auth; CREATE TABLE auth.users AS SELECT 1 AS id;
        CREATE TABLE users AS SELECT 2 AS id; CREATE TABLE rest (id int)";
    let upstream = Upstream::start(setup).await;
    let (_server, here) = TestServer::with("CREATE SCHEMA taken").await;
    let create = upstream.create_source();
    for (tables, state, message, hint) in [
        ("", "42P07", "auth.users and public.users would both be \"users\"", "FOR TABLES"),
        ("FOR TABLES (users)", "42P09", "several published tables", "schema"),
        ("FOR TABLES (nothing)", "42P01", "not in the publication", "ALTER PUBLICATION"),
        ("FOR TABLES (rest, rest AS again)", "42710", "more than once", ""),
    ] {
        check_error(&here.error(&format!("{create} {tables}")).await, state, message, hint);
    }
    check_error(
        &here.error(&create.replace("SOURCE s", "SOURCE taken")).await,
        "42P06",
        "already exists",
        "",
    );
    assert!(upstream.slots().await.is_empty());
    here.run(&format!("{create} FOR TABLES (auth.users AS auth_users, public.users)")).await;
    check_error(&here.error(&create).await, "42P06", "already exists", "");
    check_error(
        &here.error("ALTER SOURCE s REFRESH TABLE rest").await,
        "42P01",
        "has no table",
        "",
    );
    here.run("ALTER SOURCE s REFRESH").await;
    upstream.there.run("INSERT INTO rest VALUES (0); INSERT INTO auth.users VALUES (3)").await;
    upstream.sync(&here).await;
    assert_eq!(here.sorted("SELECT * FROM s.auth_users, s.users").await, ["1 2", "3 2"]);
    assert_eq!(here.rows("SELECT count(*) FROM tidewell.source_tables").await, ["2"]);
}

#[tokio::test]
async fn no_slot_outlives_its_source() {
    let (upstream, folder) = (Upstream::start(TABLE).await, tempfile::tempdir().unwrap());
    let server = TestServer::open(folder.path(), 2);
    let (here, create) = (connect(&server).await, upstream.create_source());

    // A slot waits for the transactions that are open.
    let open = upstream.postgres.connect().await;
    open.run("BEGIN; INSERT INTO t VALUES (2, 2)").await;
    let cancel = async {
        eventually("a slot", async || upstream.slots().await.len() == 1).await;
        here.cancel_token().cancel_query(tokio_postgres::NoTls).await.unwrap();
    };
    assert_eq!(tokio::join!(here.error(&create), cancel).0.code().code(), "57014");
    open.run("COMMIT").await;
    assert!(upstream.slots().await.is_empty());
    assert!(here.rows("TABLE tidewell.sources").await.is_empty());

    here.run(&create).await;
    here.run("CREATE INDEX ON t (n); CREATE MATERIALIZED VIEW v AS TABLE t; CREATE TABLE s.own ()")
        .await;
    let error = here.error("DROP SOURCE s").await;
    check_error(&error, "2BP01", "cannot drop source s", "CASCADE");
    assert_eq!(error.detail().unwrap().lines().count(), 2);
    assert_eq!(upstream.slots().await.len(), 1);
    here.run("DROP SOURCE s CASCADE").await;
    assert!(upstream.slots().await.is_empty());
    assert!(notices(&server, "DROP SOURCE IF EXISTS s").await.contains("does not exist, skipping"));
    check_error(&here.error("DROP SOURCE public").await, "42704", "does not exist", "");

    here.run("CREATE DATABASE doomed").await;
    server.log_in("postgres", "doomed").await.unwrap().run(&create).await;
    here.run("DROP DATABASE doomed WITH (FORCE)").await;
    assert!(upstream.slots().await.is_empty());

    let (in_memory, _) = TestServer::with(&create).await;
    assert_eq!(upstream.slots().await.len(), 1);
    drop(in_memory);
    assert!(upstream.slots().await.is_empty());

    here.run(&create).await;
    let slot = upstream.slots().await.concat();
    here.run("CREATE DATABASE doomed").await;
    server.log_in("postgres", "doomed").await.unwrap().run(&create).await;
    upstream.postgres.kill().await;
    let said = notices(&server, "DROP DATABASE doomed WITH (FORCE)").await;
    assert!(said.contains("pg_drop_replication_slot"), "{said}");
    let said = notices(&server, "DROP SOURCE s").await;
    assert!(said.contains(&format!("SELECT pg_drop_replication_slot('{slot}')")), "{said}");
    drop(server);
    let server = TestServer::open(folder.path(), 2);
    assert!(server.connect().await.rows("TABLE tidewell.sources").await.is_empty());
}
