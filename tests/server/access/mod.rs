//! Roles and privileges, logins, TLS and databases.

mod databases;
mod login;
mod tls;

use tokio_postgres::error::DbError;

use crate::support::{Connection, Subscriber, TestServer, compare_script};

const SETUP: &str = "
    CREATE ROLE ada LOGIN; CREATE ROLE bob LOGIN;
    CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
    CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM t";

#[tokio::test]
async fn privileges_are_as_in_postgres() {
    compare_script(include_str!("privileges.sql")).await;
}

#[tokio::test]
async fn following_takes_the_right_to_read() {
    let (server, _owner) = TestServer::with(SETUP).await;
    let ada = server.log_in("ada", "tidewell").await.unwrap();
    for sql in [
        "SUBSCRIBE m",
        "TAIL t",
        "COPY (SUBSCRIBE (SELECT id + 1 FROM t)) TO STDOUT",
        "TABLE m AS OF 1",
        "EXPLAIN TABLE m",
        "EXPLAIN MATERIALIZED VIEW m",
        "REFRESH MATERIALIZED VIEW m",
        "CHECKPOINT",
        "BEGIN; DECLARE c CURSOR FOR SUBSCRIBE m",
    ] {
        assert_eq!(ada.error(sql).await.code().code(), "42501", "{sql}");
    }
}

#[tokio::test]
async fn a_revoke_ends_subscriptions_and_prepared_statements() {
    let (server, owner) = TestServer::with(SETUP).await;
    let mut other = Subscriber::start(&server, "m").await;
    let ada = server.log_in("ada", "tidewell").await.unwrap();
    for subject in ["m", "(SELECT count + 0 FROM m)"] {
        owner.run("GRANT SELECT ON m TO ada").await;
        let prepared = ada.prepare("TABLE m").await.unwrap();
        ada.run(&format!("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE {subject}")).await;
        assert_eq!(ada.rows("FETCH 1 c").await.len(), 1);
        owner.run("REVOKE SELECT ON m FROM ada; INSERT INTO t SELECT max(id) + 1 FROM t").await;
        assert_eq!(ada.error("FETCH 1 c").await.code().code(), "42501");
        ada.run("ROLLBACK").await;
        assert_eq!(ada.query(&prepared, &[]).await.unwrap_err().code().unwrap().code(), "42501");
        assert_eq!(other.next_commit().await.len(), 2);
    }
}

#[tokio::test]
async fn each_way_to_lose_a_right_ends_a_subscription() {
    for (given, taken) in [
        ("GRANT SELECT ON t TO bob; GRANT bob TO ada", "REVOKE bob FROM ada"),
        ("ALTER ROLE ada SUPERUSER; GRANT SELECT ON t TO bob", "ALTER ROLE ada NOSUPERUSER"),
        ("GRANT SELECT ON t TO bob; GRANT bob TO ada", "REVOKE USAGE ON SCHEMA public FROM PUBLIC"),
        ("GRANT SELECT ON t TO bob; GRANT bob TO ada", "REVOKE SELECT ON t FROM bob"),
    ] {
        let (server, owner) = TestServer::with(&format!("{SETUP}; {given}")).await;
        let ada = server.log_in("ada", "tidewell").await.unwrap();
        // The view holds a lock, for which the REVOKE must not wait.
        ada.run("SET ROLE bob; BEGIN; CREATE TEMP VIEW v AS TABLE t").await;
        assert_eq!(ada.rows("DECLARE c CURSOR FOR SUBSCRIBE t; FETCH 1 c").await.len(), 1);
        owner.run(&format!("{taken}; INSERT INTO t VALUES (2)")).await;
        assert_eq!(ada.error("FETCH 1 c").await.code().code(), "42501", "{taken}");
    }
}

#[tokio::test]
async fn no_commit_names_a_role_that_is_gone() {
    for (begun, meanwhile, rest, state) in [
        ("SET ROLE bob; CREATE TABLE own ()", "DROP ROLE bob", "", "42704"),
        ("GRANT SELECT ON t TO bob", "DROP ROLE bob", "", "42704"),
        ("CREATE ROLE eve IN ROLE bob", "DROP ROLE bob", "", "42704"),
        ("SET ROLE bob", "DROP ROLE bob", "CREATE TABLE own ()", "42704"),
        ("DROP ROLE bob", "GRANT SELECT ON t TO bob", "", "2BP01"),
        ("GRANT ada TO bob", "GRANT bob TO ada", "", "0LP01"),
    ] {
        let setup = format!("{SETUP}; GRANT CREATE ON SCHEMA public TO PUBLIC");
        let (server, first) = TestServer::with(&setup).await;
        first.run(&format!("BEGIN; {begun}")).await;
        server.connect().await.run(meanwhile).await;
        assert_eq!(first.error(&format!("{rest}; COMMIT")).await.code().code(), state, "{begun}");
    }
}

#[tokio::test]
async fn a_materialized_view_needs_its_owner_to_keep_the_right_to_read() {
    let (server, owner) = TestServer::with(SETUP).await;
    owner.run("GRANT SELECT ON t TO ada; GRANT CREATE ON SCHEMA public TO ada").await;
    let ada = server.log_in("ada", "tidewell").await.unwrap();
    ada.run("CREATE MATERIALIZED VIEW copy AS TABLE t").await;
    assert_eq!(ada.rows("TABLE copy").await, ["1"]);
    owner.run("REVOKE SELECT ON t FROM ada").await;
    assert_eq!(ada.error("TABLE copy").await.message(), "permission denied for table t");
}

#[tokio::test]
async fn a_role_cannot_become_another_or_stop_its_work() {
    let (server, owner) = TestServer::with(SETUP).await;
    let (ada, bob) = (server.log_in("ada", "tidewell"), server.log_in("bob", "tidewell"));
    let (ada, bob) = (ada.await.unwrap(), bob.await.unwrap());
    let stop = |user| {
        format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{user}'")
    };
    for sql in [
        "SET ROLE postgres",
        "ALTER ROLE ada SUPERUSER",
        "CREATE SCHEMA mine",
        "SET SESSION AUTHORIZATION bob",
        "SELECT set_config('role', 'postgres', false)",
        "SELECT set_config('session_authorization', 'postgres', true); TABLE t",
        &stop("bob"),
        &stop("postgres"),
    ] {
        assert_eq!(ada.error(sql).await.code().code(), "42501", "{sql}");
        assert_eq!(ada.rows("SELECT user, current_setting('is_superuser')").await, ["ada off"]);
    }
    assert_eq!(refusal(server.log_in("ada", "tidewell?options=-crole%3Dbob").await), "42501");

    bob.run("SELECT 'private'").await;
    let seen = "SELECT query FROM pg_stat_activity WHERE usename = 'bob'";
    assert_eq!(ada.rows(seen).await, ["<insufficient privilege>"]);
    assert_eq!(owner.rows(seen).await, ["SELECT 'private'"]);

    owner.run("GRANT SELECT ON t TO bob; GRANT bob TO ada").await;
    assert_eq!(ada.rows("SET ROLE bob; TABLE t").await, ["1"]);
    owner.run("REVOKE bob FROM ada").await;
    assert_eq!(ada.error("TABLE t").await.code().code(), "42501");
}

#[tokio::test]
async fn no_statement_reaches_the_servers_files() {
    let (_server, owner) = TestServer::with(SETUP).await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rows").display().to_string();
    for sql in [
        format!("COPY t TO '{file}'"),
        format!("COPY t FROM '{file}'"),
        format!("COPY t TO PROGRAM 'touch {file}'"),
        format!("SELECT pg_read_file('{file}')"),
    ] {
        let state = owner.error(&sql).await.code().code().to_owned();
        assert!(["0A000", "42501", "42883"].contains(&&*state), "{sql}: {state}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

/// The SQLSTATE of a login that must fail.
fn refusal(login: Result<Connection, DbError>) -> String {
    login.err().expect("the login must fail").code().code().to_owned()
}
