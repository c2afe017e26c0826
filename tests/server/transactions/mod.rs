//! Transactions of several connections, in fixed schedules and at random.

mod schedule;
mod stress;

use std::io::{Read, Write};
use std::net::TcpStream;

use schedule::Database;

use crate::support::{Postgres, TestServer};

const SCHEDULES: [&str; 6] =
    ["isolation.txt", "keys.txt", "locking_reads.txt", "savepoints.txt", "tables.txt", "waits.txt"];

#[tokio::test]
async fn schedules_hold() {
    let files = [&SCHEDULES[..], &["tidewell.txt"]].concat();
    Database::Tidewell(TestServer::start(2)).run(&files).await;
}

#[tokio::test]
async fn schedules_hold_in_postgres() {
    Database::Postgres(Postgres::start()).run(&SCHEDULES).await;
}

#[tokio::test]
async fn serializable_is_refused_at_start_up() {
    let server = TestServer::start(1);
    let mut config: tokio_postgres::Config = server.url().parse().unwrap();
    config.options("-c default_transaction_isolation=serializable");
    let error = config.connect(tokio_postgres::NoTls).await.err().unwrap();
    assert_eq!(error.code().unwrap().code(), "0A000");
}

/// The driver sends `Sync` after every statement, so this speaks for itself.
#[tokio::test]
async fn a_pipeline_is_one_transaction_up_to_sync() {
    let (server, connection) = TestServer::with("CREATE TABLE t AS SELECT 1 AS n").await;
    let message = |tag: &str, body: &str| {
        [tag.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat()
    };
    let mut sent = message("", "\0\x03\0\0user\0tidewell\0\0");
    for pipeline in [
        ["UPDATE t SET n = n + 1", "INSERT INTO t VALUES (10)"],
        ["DELETE FROM t", "SELECT 1 / count(*) FROM t"],
        ["TRUNCATE t", "SELECT 1 / count(*) FROM t"],
    ] {
        for sql in pipeline {
            sent.extend(message("P", &format!("\0{sql}\0\0\0")));
            sent.extend([message("B", &"\0".repeat(8)), message("E", &"\0".repeat(5))].concat());
        }
        sent.extend(message("S", ""));
    }
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.write_all(&[sent, message("X", "")].concat()).unwrap();
    socket.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(connection.rows("SELECT n FROM t ORDER BY n").await, ["2", "10"]);
}
