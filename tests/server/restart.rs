//! The data folder: what comes back after a stop, in a backup, and from an earlier release.

use std::fs;
use std::path::Path;

use tidewell::{Config, Server};

use crate::support::{Connection, TestServer};

const SCRIPT: &str = include_str!("../formats/version-1.sql");

fn size(folder: &Path) -> u64 {
    fs::read_dir(folder).unwrap().flatten().flat_map(|it| it.metadata()).map(|it| it.len()).sum()
}

fn refusal(folder: &Path) -> String {
    let config = Config { data: Some(folder.to_owned()), ..Config::default() };
    Server::start(&config).err().expect("it has started").to_string()
}

/// Checks what [`SCRIPT`] leaves, and that its constraints and views still work.
async fn check_script(sql: &Connection) {
    assert_eq!(
        sql.rows("SELECT kinds::text FROM kinds ORDER BY b").await,
        [
            r#"(t,3,-9000000000,1.5,-0.1,12.500,héllo,abc,"x  ",nm,26,"\\x00ff",a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,2024-02-29,12:34:56.789,"2001-02-03 04:05:06","2020-05-31 22:00:00+00","1 year 2 days 03:00:00","{""b"": 1,  ""a"": 2}","{""a"": ""x"", ""b"": [1.50, null]}","[0:1][1:2]={{1,NULL},{3,4}}","{a,""b c""}",high,"(1,one)")"#,
            "(,,,,NaN,NaN,,,,,,,,infinity,,,,,,,,,,)"
        ]
    );
    assert_eq!(sql.rows("SELECT n - 1e60 FROM big WHERE n > 0").await, ["0.10"]);
    assert_eq!(sql.rows("SELECT * FROM big WHERE n = -2.5").await, ["-2.50"]);
    assert_eq!(sql.rows("TABLE shop.named").await, ["1 ann NULL ANN", "3 cy NULL CY"]);
    assert_eq!(sql.rows("SELECT a, b, c FROM shop.people WHERE called = 'cy'").await, ["7 b NULL"]);
    assert_eq!(sql.rows("TABLE profiles").await, ["ann 2 Rome {a,b}"]);
    assert_eq!(sql.rows("TABLE reach ORDER BY 1").await, ["1", "2", "3"]);
    let since = sql.earliest("shop.totals").await;
    let past = sql.rows(&format!("SUBSCRIBE shop.totals AS OF {since} UP TO now()")).await;
    assert_eq!(
        past.iter().map(|row| row.split_once(' ').unwrap().1).collect::<Vec<_>>(),
        [
            "1 ann 2024-01-02 1.0",
            "1 bo 2024-01-01 1.0",
            "-1 ann 2024-01-02 1.0",
            "1 ann 2024-01-02 2.50",
            "-1 bo 2024-01-01 1.0"
        ]
    );
    for (statement, code) in [
        ("TABLE gone", "42P01"),
        ("INSERT INTO shop.people (id, called) VALUES (9, 'cy')", "23505"),
        ("INSERT INTO shop.people (id, called) VALUES (9, '')", "23514"),
        ("UPDATE shop.orders SET person = 2", "23503"),
        ("DELETE FROM edges", "55000"),
    ] {
        assert_eq!(sql.error(statement).await.code().code(), code, "{statement}");
    }
    assert_eq!(
        sql.rows("INSERT INTO shop.people (called) VALUES ('di') RETURNING id").await,
        ["4"]
    );
    sql.run("INSERT INTO shop.orders (person, at) VALUES (4, '2024-05-05 16:00Z')").await;
    assert_eq!(
        sql.rows("SELECT name, sum FROM shop.totals WHERE day = '2024-05-06'").await,
        ["di 1.0"]
    );
    sql.run("INSERT INTO edges VALUES (3, 5), (1, 2)").await;
    assert_eq!(sql.rows("SELECT count(*), (SELECT max(n) FROM reach) FROM edges").await, ["5 6"]);
}

#[tokio::test]
async fn a_folder_of_version_1_opens() {
    let folder = tempfile::tempdir().unwrap();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("formats/version-1");
    for file in fs::read_dir(kept).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    check_script(&TestServer::open(folder.path(), 3).connect().await).await;
}

#[tokio::test]
async fn everything_comes_back_from_the_log_and_from_a_checkpoint() {
    for last in ["SELECT", "CHECKPOINT"] {
        let folder = tempfile::tempdir().unwrap();
        let server = TestServer::open(folder.path(), 2);
        let sql = server.connect().await;
        for statement in SCRIPT.split(";\n").chain([last]) {
            sql.run(statement).await;
        }
        drop(server);
        check_script(&TestServer::open(folder.path(), 1).connect().await).await;
    }
}

#[tokio::test]
async fn what_was_not_committed_or_is_temporary_stays_away() {
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 2);
    let (sql, open) = (server.connect().await, server.connect().await);
    sql.run("CREATE TABLE t (id serial, x int); INSERT INTO t (x) VALUES (1), (2)").await;
    sql.run("CREATE TEMP TABLE scratch (id serial); INSERT INTO scratch DEFAULT VALUES").await;
    sql.run("BEGIN; TRUNCATE t RESTART IDENTITY; INSERT INTO t (x) VALUES (0); ROLLBACK").await;
    sql.run("BEGIN; SAVEPOINT s; ALTER TABLE t ADD a int DEFAULT 1; ROLLBACK TO s; ALTER TABLE t ADD b int DEFAULT 2; COMMIT").await;
    sql.run("CREATE SEQUENCE s; CREATE TABLE brief AS SELECT 1; DROP TABLE brief").await;
    sql.run("SELECT setval('s', 40, false)").await;
    open.run("BEGIN; CREATE TABLE u AS SELECT 1; ALTER TABLE t ADD y int DEFAULT 5; DELETE FROM t")
        .await;
    sql.run("CHECKPOINT").await;
    drop(server);
    let server = TestServer::open(folder.path(), 2);
    let sql = server.connect().await;
    sql.run("INSERT INTO t (x) VALUES (3)").await;
    assert_eq!(sql.rows("TABLE t ORDER BY 1").await, ["1 1 2", "2 2 2", "3 3 2"]);
    assert_eq!(sql.rows("SELECT nextval('s')").await, ["40"]);
    for name in ["u", "scratch", "brief"] {
        assert_eq!(sql.error(&format!("TABLE {name}")).await.code().code(), "42P01");
    }
}

#[tokio::test]
async fn a_second_server_and_a_newer_format_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 1);
    assert!(refusal(folder.path()).ends_with("is in use by another server"));
    drop(server);
    let control = folder.path().join("control");
    let mut bytes = fs::read(&control).unwrap();
    bytes[8] = 2;
    fs::write(control, bytes).unwrap();
    assert!(refusal(folder.path()).contains("control has format version 2"));
}

#[tokio::test]
async fn the_folder_shrinks_with_the_data() {
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 2);
    let sql = server.connect().await;
    sql.run(
        "CREATE TABLE t AS SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 20000) n",
    )
    .await;
    let full = size(folder.path());
    sql.run("DELETE FROM t WHERE n > 10").await;
    crate::support::patiently("a checkpoint", async {
        while size(folder.path()) > full / 10 {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    })
    .await;
    drop(server);
    let server = TestServer::open(folder.path(), 2);
    assert_eq!(server.connect().await.rows("SELECT sum(n) FROM t").await, ["55"]);
}

#[tokio::test]
async fn a_backup_under_load_has_every_earlier_commit_whole() {
    let (folder, copies) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let server = TestServer::open(folder.path(), 2);
    let (sql, writer) = (server.connect().await, server.connect().await);
    sql.run("CREATE TABLE a (n serial); CREATE TABLE b (n serial)").await;
    let write = async {
        loop {
            let both = "INSERT INTO a DEFAULT VALUES; INSERT INTO b DEFAULT VALUES".to_owned();
            writer.run_pipelined(&[both.clone(), both, "CHECKPOINT".to_owned()]).await;
        }
    };
    let copy = async {
        for number in 0..10 {
            let before: u64 = sql.rows("SELECT count(*) FROM a").await[0].parse().unwrap();
            let (from, to) = (folder.path().to_owned(), copies.path().join(number.to_string()));
            let back_up = move || tidewell::back_up(&from, &to).map(|_| to);
            let to = tokio::task::spawn_blocking(back_up).await.unwrap().unwrap();
            let check =
                format!("SELECT count(*) >= {before}, count(*) = (SELECT count(*) FROM b) FROM a");
            assert_eq!(TestServer::open(&to, 1).connect().await.rows(&check).await, ["t t"]);
        }
    };
    tokio::select! { never = write => never, () = copy => {} }
}
