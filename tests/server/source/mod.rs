//! Sources, each against a real PostgreSQL.

mod changes;
mod connection;
mod drift;
mod freshness;
mod kills;
mod statements;
mod types;

use tokio_postgres::error::DbError;

use crate::support::{Connection, Postgres, TestServer, eventually, patiently, program};

/// A PostgreSQL that publishes its tables as `p`.
struct Upstream {
    postgres: Postgres,
    there: Connection,
}

/// A server with a source `s`, whose tables need no schema in queries.
struct Pair {
    here: Connection,
    server: TestServer,
    upstream: Upstream,
}

impl Upstream {
    /// `setup` may make the publication, which otherwise has all tables.
    async fn start(setup: &str) -> Self {
        Self::start_with(&[], setup).await
    }

    async fn start_with(settings: &[&str], setup: &str) -> Self {
        let postgres = Postgres::start_with(&[&["wal_level=logical"], settings].concat());
        let there = postgres.connect().await;
        there.run(setup).await;
        if !setup.contains("CREATE PUBLICATION") {
            there.run("CREATE PUBLICATION p FOR ALL TABLES").await;
        }
        Self { postgres, there }
    }

    fn create_source(&self) -> String {
        create_source(&self.postgres.url())
    }

    /// Waits until the source `s` has all that has been committed.
    async fn sync(&self, here: &Connection) {
        let position = self.there.rows("SELECT pg_current_wal_insert_lsn()").await.concat();
        here.run(&format!("SELECT tidewell.wait_for_lsn('s', '{position}', '100 s')")).await;
    }

    /// The query must give the same rows on both servers, which it returns.
    async fn agree(&self, here: &Connection, query: &str) -> Vec<String> {
        self.sync(here).await;
        let rows = here.sorted(query).await;
        assert_eq!(rows, self.there.sorted(query).await, "{query}");
        rows
    }

    async fn slots(&self) -> Vec<String> {
        self.there.rows("SELECT slot_name FROM pg_replication_slots").await
    }

    /// Ends the source's connections.
    async fn hang_up(&self) {
        let theirs = "FROM pg_stat_activity WHERE application_name = 'tidewell'";
        self.there.run(&format!("SELECT pg_terminate_backend(pid, 100000) {theirs}")).await;
    }
}

impl Pair {
    async fn start(setup: &str) -> Self {
        let (upstream, server) = (Upstream::start(setup).await, TestServer::start(3));
        let here = connect(&server).await;
        here.run(&upstream.create_source()).await;
        Self { here, server, upstream }
    }

    async fn write(&self, sql: &str) {
        self.upstream.there.run(sql).await;
    }

    async fn agree(&self, query: &str) -> Vec<String> {
        self.upstream.agree(&self.here, query).await
    }
}

fn create_source(connection: &str) -> String {
    format!("CREATE SOURCE s FROM POSTGRES '{connection}' PUBLICATION 'p'")
}

async fn connect(server: &TestServer) -> Connection {
    let here = server.connect().await;
    here.run("SET search_path = public, s").await;
    here
}

/// Waits until reads of a relation fail for a `cause` that a refresh mends.
async fn await_fault(here: &Connection, relation: &str, cause: &str) {
    let read = format!("SELECT count(*) FROM {relation}");
    eventually(&format!("{relation}: {cause}"), async || here.try_rows(&read).await.is_err()).await;
    check_error(&here.error(&read).await, "55000", cause, "ALTER SOURCE s REFRESH");
}

async fn await_status(here: &Connection, status: &str) {
    let has_it = async || here.rows("SELECT status FROM tidewell.sources").await == [status];
    eventually(status, has_it).await;
}

#[track_caller]
fn check_error(error: &DbError, state: &str, message: &str, hint: &str) {
    let is_right = error.code().code() == state
        && error.message().contains(message)
        && error.hint().unwrap_or_default().contains(hint);
    assert!(is_right, "expected {state}, {message:?} and {hint:?}, not {error:?}");
}

/// The notices and warnings of a statement that succeeds.
async fn notices(server: &TestServer, sql: &str) -> String {
    let mut psql = program("psql", &["-Xq", "-c", sql, &server.url()]);
    let output = patiently(sql, psql.output()).await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{sql}: {said}");
    said
}
