//! Reaching upstream: what must be set there, passwords, TLS, and connections that die.

use std::os::unix::fs::{MetadataExt, chown};

use super::{
    Pair, Upstream, await_fault, await_status, check_error, connect, create_source, notices,
};
use crate::faults::Process;
use crate::support::{Connection, Postgres, TestServer, eventually, output, program};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";
const PASSWORD: &str = "hunter2";

impl Upstream {
    /// Lets in `postgres` as before, and others by `rule` alone.
    async fn admit(&self, rule: &str) {
        let rules = format!("host all postgres 127.0.0.1/32 trust\n{rule}\n");
        std::fs::write(self.postgres.folder().await.join("pg_hba.conf"), rules).unwrap();
        let before = self.there.rows("SELECT pg_conf_load_time()").await;
        self.there.run("SELECT pg_reload_conf()").await;
        eventually("a reload", async || {
            self.there.rows("SELECT pg_conf_load_time()").await != before
        })
        .await;
    }

    fn as_reader(&self, password: &str) -> String {
        self.postgres.url().replace("postgres@", &format!("reader:{password}@"))
    }
}

#[tokio::test]
async fn create_says_how_to_fix_what_is_wrong_upstream() {
    let setup = format!("{TABLE}; CREATE USER reader PASSWORD '{PASSWORD}'; CREATE PUBLICATION q");
    let upstream = Upstream::start_with(&["max_replication_slots=1"], &setup).await;
    upstream.admit("host all reader 127.0.0.1/32 scram-sha-256").await;
    let (_server, here) = TestServer::with("").await;
    let right = upstream.as_reader(PASSWORD);
    let replica = Postgres::start();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (connection, state, message, hint) in [
        (upstream.as_reader("wrong"), "28P01", "password authentication failed", "password"),
        (upstream.as_reader(""), "28P01", "asks for a password", "password"),
        (right.replace("reader", "stranger"), "28000", "pg_hba.conf", "pg_hba.conf"),
        (format!("{}_not", upstream.postgres.url()), "3D000", "does not exist", "dbname"),
        (format!("{right}?sslmode=require"), "08001", "does not offer TLS", "ssl = on"),
        (format!("postgres://{closed}"), "08001", "could not connect", "listen_addresses"),
        (replica.url(), "55000", "wal_level = replica", "ALTER SYSTEM SET wal_level = logical"),
    ] {
        check_error(&here.error(&create_source(&connection)).await, state, message, hint);
    }
    let create = create_source(&right);
    for (state, message, hint, cure) in [
        ("42501", "replication role", "REPLICATION", "ALTER ROLE reader REPLICATION"),
        (
            "42704",
            "publication \"p\" does not exist",
            "CREATE PUBLICATION p",
            "CREATE PUBLICATION p FOR TABLE t WITH (publish = 'insert, update')",
        ),
        (
            "55000",
            "does not publish delete or truncate",
            "ALTER PUBLICATION p SET",
            "ALTER PUBLICATION p SET (publish = 'insert, update, delete, truncate')",
        ),
        (
            "42501",
            "permission denied for table t",
            "SELECT on public.t",
            "GRANT SELECT ON t TO reader; ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        ),
        (
            "42501",
            "row-level security",
            "BYPASSRLS",
            "ALTER ROLE reader BYPASSRLS; SELECT pg_create_physical_replication_slot('other')",
        ),
        (
            "53400",
            "no free replication slot",
            "max_replication_slots",
            "SELECT pg_drop_replication_slot('other')",
        ),
    ] {
        check_error(&here.error(&create).await, state, message, hint);
        assert!(upstream.slots().await.iter().all(|slot| slot == "other"));
        upstream.there.run(cure).await;
    }
    here.run(&create).await;
    upstream.there.run("INSERT INTO t VALUES (2)").await;
    upstream.sync(&here).await;
    assert_eq!(here.sorted("TABLE s.t").await, ["1", "2"]);
    here.run("DROP SOURCE s").await;
    assert!(upstream.slots().await.is_empty());
}

#[tokio::test]
async fn tls_is_checked_as_far_as_sslmode_asks() {
    let upstream =
        Upstream::start(&format!("{TABLE}; CREATE USER reader SUPERUSER PASSWORD '{PASSWORD}'"))
            .await;
    let folder = upstream.postgres.folder().await;
    let new = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    for request in [
        format!("{new} -subj /CN=authority -out ca.crt -keyout ca.key"),
        format!("{new} -subj /CN=stranger -out other.crt -keyout other.key"),
        format!(
            "{new} -subj /CN=upstream -out server.crt -keyout server.key -CA ca.crt -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ),
    ] {
        let mut openssl = program("openssl", &request.split(' ').collect::<Vec<_>>());
        openssl.current_dir(&folder);
        output(openssl).await;
    }
    chown(folder.join("server.key"), Some(folder.metadata().unwrap().uid()), None).unwrap();
    upstream.there.run("ALTER SYSTEM SET ssl = on").await;
    upstream.admit("hostssl all reader 127.0.0.1/32 scram-sha-256").await;

    let server = TestServer::start(2);
    let (here, url) = (connect(&server).await, upstream.as_reader(PASSWORD));
    let with = |host, mode, root: &str| {
        format!(
            "{}?sslmode={mode}&sslrootcert={}",
            url.replace("127.0.0.1", host),
            folder.join(root).display()
        )
    };
    for (connection, state, message) in [
        (format!("{url}?sslmode=disable"), "28000", "no encryption"),
        (with("127.0.0.1", "verify-ca", "other.crt"), "08001", "UnknownIssuer"),
        (with("127.0.0.1", "require", "other.crt"), "08001", "UnknownIssuer"),
        (with("localhost", "verify-full", "ca.crt"), "08001", "not valid for name"),
        (with("127.0.0.1", "verify-full", "ca.key"), "22023", "could not read a certificate"),
        (format!("{url}?sslrootcert=system"), "08001", "UnknownIssuer"),
    ] {
        check_error(&here.error(&create_source(&connection)).await, state, message, "");
    }
    upstream.there.run("INSERT INTO t SELECT generate_series(2, 20000)").await;
    here.run(&create_source(&with("127.0.0.1", "verify-full", "ca.crt"))).await;
    let pinned = with("127.0.0.1", "verify-full", "server.crt");
    for connection in [with("localhost", "verify-ca", "ca.crt"), pinned, url.clone()] {
        here.run(&format!("ALTER SOURCE s CONNECTION '{connection}'")).await;
        upstream.there.run("UPDATE t SET id = -id WHERE id % 10 = 0").await;
        upstream.agree(&here, "SELECT count(*), sum(id) FROM t").await;
    }
}

#[tokio::test]
async fn the_password_is_never_shown_and_can_be_changed() {
    let upstream =
        Upstream::start(&format!("{TABLE}; CREATE USER reader SUPERUSER PASSWORD '{PASSWORD}'"))
            .await;
    upstream.admit("host all reader 127.0.0.1/32 password").await;
    let root = tempfile::tempdir().unwrap();
    let (process, address) = Process::sound(root.path(), 1).await;
    let url = format!("postgresql://postgres@{address}/tidewell");
    let (here, watcher) = (Connection::open(&url).await, Connection::open(&url).await);
    let (connection, mut shown) = (upstream.as_reader(PASSWORD), String::new());
    for sql in [
        format!("CREATE SOURCE s FROM '{connection}' PUBLICATION 'p'"),
        format!("CREATE SOURCE s FROM POSTGRES '{connection}"),
        format!("CREATE SOURCE s FROM POSTGRES 'password='{PASSWORD}'' PUBLICATION 'p'"),
        format!("CREATE SOURCE s FROM POSTGRES 'password=a {PASSWORD}=b' PUBLICATION 'p'"),
        format!("ALTER SOURCE s '{connection}'"),
    ] {
        let error = here.error(&sql).await;
        assert_eq!(error.code().code(), "42601", "{sql}");
        shown += &format!("{error:?}");
    }
    here.run(&create_source(&connection)).await;
    let activity =
        watcher.rows("SELECT query FROM pg_stat_activity WHERE pid <> pg_backend_pid()").await;
    assert_eq!(activity, ["CREATE SOURCE s FROM POSTGRES ********"]);

    upstream.there.run("SET password_encryption = md5; ALTER ROLE reader PASSWORD 'new'; INSERT INTO t VALUES (2)").await;
    upstream.hang_up().await;
    let is_refused = "SELECT error LIKE '%password authentication failed%' FROM tidewell.sources";
    eventually("a refusal", async || here.rows(is_refused).await == ["t"]).await;
    shown +=
        &format!("{:?}", here.error(&format!("ALTER SOURCE s CONNECTION '{connection}'")).await);
    shown += &here
        .rows("SELECT * FROM tidewell.sources, tidewell.source_tables, pg_namespace")
        .await
        .concat();
    let dump = output(program("pg_dump", &[&url])).await;
    assert!(dump.contains("CREATE TABLE s.t"), "{dump}");

    upstream.admit("host all reader 127.0.0.1/32 md5").await;
    here.run(&format!("ALTER SOURCE s CONNECTION '{}'", upstream.as_reader("new"))).await;
    upstream.sync(&here).await;
    assert_eq!(here.sorted("TABLE s.t").await, ["1", "2"]);
    process.stop().await;
    let log = std::fs::read_to_string(root.path().join("stderr")).unwrap();
    assert!(log.contains("password authentication failed"), "{log}");
    assert!(![&shown, &dump, &log].iter().any(|text| text.contains(PASSWORD)), "{shown}\n{log}");
}

#[tokio::test]
async fn another_server_is_not_taken_for_the_first() {
    let (first, second) = (Upstream::start(TABLE).await, Upstream::start(TABLE).await);
    second.there.run("INSERT INTO t VALUES (2)").await;
    let server = TestServer::start(2);
    let here = connect(&server).await;
    here.run(&first.create_source()).await;
    let said =
        notices(&server, &format!("ALTER SOURCE s CONNECTION '{}'", second.postgres.url())).await;
    assert!(said.contains("WARNING") && said.contains("is on another server"), "{said}");
    await_fault(&here, "t", "upstream").await;
    here.run("ALTER SOURCE s REFRESH").await;
    assert_eq!(second.agree(&here, "TABLE t").await, ["1", "2"]);
}

#[tokio::test]
async fn a_silent_connection_is_given_up() {
    let (upstream, server) = (Upstream::start(TABLE).await, TestServer::start(2));
    let here = connect(&server).await;
    here.run(&create_source(&format!("{}?tcp_user_timeout=1000", upstream.postgres.url()))).await;
    await_status(&here, "running").await;
    // A stopped process keeps its socket open, and says nothing.
    let sender =
        upstream.there.rows("SELECT active_pid FROM pg_replication_slots WHERE active").await;
    upstream.postgres.signal("STOP", &sender);
    upstream.there.run("INSERT INTO t VALUES (2)").await;
    await_status(&here, "connecting").await;
    assert_eq!(here.rows("TABLE t").await, ["1"]);
    upstream.postgres.signal("CONT", &sender);
    assert_eq!(upstream.agree(&here, "TABLE t").await, ["1", "2"]);
}

/// It waits until its last record has been confirmed.
#[tokio::test]
async fn upstream_can_shut_down_cleanly_under_a_source() {
    let mut pair = Pair::start(TABLE).await;
    assert_eq!(pair.here.rows("SELECT status FROM tidewell.sources").await, ["running"]);
    pair.write("INSERT INTO t VALUES (2)").await;
    pair.upstream.postgres.restart().await;
    pair.upstream.there = pair.upstream.postgres.connect().await;
    pair.write("INSERT INTO t VALUES (3)").await;
    assert_eq!(pair.agree("TABLE t").await, ["1", "2", "3"]);
}
