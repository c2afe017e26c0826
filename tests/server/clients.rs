//! Real drivers: the programs of `docs/clients.md`, and everyday work beside PostgreSQL.
//!
//! The programs are in `tests/clients`, and `make clients` installs what they need.

#[path = "../clients/rust/follow.rs"]
mod rust;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::mpsc;

use crate::support::{Connection, Postgres, TestServer, output, patiently, server_error};

const PAGE: &str = include_str!("../../docs/clients.md");
const CHANGE: &str = "INSERT INTO sales VALUES ('tea', 4)";

#[test]
fn the_page_shows_the_programs_that_are_tested() {
    for (language, file) in [
        ("python", "python/follow.py"),
        ("js", "node/follow.js"),
        ("java", "java/Follow.java"),
        ("rust", "rust/follow.rs"),
    ] {
        let program = std::fs::read_to_string(path("tests/clients").join(file)).unwrap();
        assert_eq!(block(language), program, "{file}");
    }
    assert!(PAGE.contains(CHANGE));
}

#[tokio::test]
async fn psycopg_follows_a_view() {
    check_follower(|port| {
        let mut python = Command::new(installed("target/clients/venv/bin/python"));
        python.arg(path("tests/clients/python/follow.py")).arg(url(port));
        python
    })
    .await;
}

#[tokio::test]
async fn node_postgres_follows_a_view() {
    check_follower(|port| node("follow.js", port)).await;
}

#[tokio::test]
async fn jdbc_follows_a_view() {
    check_follower(|port| java("Follow", port)).await;
}

#[tokio::test]
async fn tokio_postgres_follows_a_view() {
    let (server, writer) = TestServer::with(block("sql")).await;
    let (sender, mut lines) = mpsc::unbounded_channel();
    let url = url(server.address().port());
    let follow = rust::follow(&url, move |line| sender.send(line).unwrap());
    let (end, ()) = tokio::join!(
        patiently("the end", follow),
        change_and_drop(&writer, async || lines.recv().await)
    );
    assert_eq!(server_error(end.unwrap_err()).code().code(), "42P01");
}

#[tokio::test]
async fn node_postgres_works_as_on_postgres() {
    compare(|port| node("everyday.js", port)).await;
}

#[tokio::test]
async fn jdbc_works_as_on_postgres() {
    compare(|port| java("Everyday", port)).await;
}

#[tokio::test]
async fn jdbc_finds_the_metadata_that_postgres_gives() {
    compare(|port| java("Metadata", port)).await;
}

async fn check_follower(program: impl Fn(u16) -> Command) {
    let (server, writer) = TestServer::with(block("sql")).await;
    let mut command = program(server.address().port());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let end = async {
        let end = patiently("the end", child.wait_with_output()).await.unwrap();
        let complaint = String::from_utf8_lossy(&end.stderr);
        assert!(!end.status.success() && complaint.contains("was dropped"), "{complaint}");
    };
    tokio::join!(biased; end, change_and_drop(&writer, async || lines.next_line().await.unwrap()));
}

/// The follower must print what the page shows, and stop when the view is dropped.
async fn change_and_drop(writer: &Connection, mut next_line: impl AsyncFnMut() -> Option<String>) {
    for (at, shown) in block("text").lines().enumerate() {
        assert_eq!(patiently(shown, next_line()).await.as_deref(), Some(shown));
        if at == 0 {
            writer.run(CHANGE).await;
        }
    }
    writer.run("DROP MATERIALIZED VIEW totals").await;
    assert_eq!(patiently("the end of the output", next_line()).await, None);
}

async fn compare(program: impl Fn(u16) -> Command) {
    let (postgres, tidewell) = (Postgres::start(), TestServer::start(2));
    let connection = postgres.connect().await;
    connection.run("CREATE DATABASE tidewell").await;
    let port = connection.rows("SHOW port").await[0].parse().unwrap();
    let expected = output(program(port)).await;
    let found = output(program(tidewell.address().port())).await;
    assert!(!expected.is_empty());
    for (number, (found, expected)) in (1..).zip(found.lines().zip(expected.lines())) {
        assert_eq!(found, expected, "line {number}, from Tidewell and from PostgreSQL");
    }
    assert_eq!(found, expected);
}

fn node(file: &str, port: u16) -> Command {
    let mut node = Command::new("node");
    node.arg(installed("tests/clients/node/node_modules").with_file_name(file)).arg(url(port));
    node
}

fn java(class: &str, port: u16) -> Command {
    let parts = ["target/clients/classes", "target/clients/postgresql.jar"].map(installed);
    let mut java = Command::new("java");
    java.args(["-Dfile.encoding=UTF-8", "-Duser.timezone=UTC", "-XX:-UsePerfData", "-cp"])
        .arg(std::env::join_paths(parts).unwrap())
        .arg(class)
        .arg(format!("jdbc:postgresql://127.0.0.1:{port}/tidewell?user=postgres"));
    java
}

fn url(port: u16) -> String {
    format!("postgresql://postgres@127.0.0.1:{port}/tidewell")
}

/// The page's first block of code in a language.
fn block(language: &str) -> &'static str {
    let mut blocks = PAGE.split("```").skip(1).step_by(2);
    blocks.find_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).unwrap()
}

fn path(in_repository: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(in_repository)
}

fn installed(in_repository: &str) -> PathBuf {
    let path = path(in_repository);
    assert!(path.exists(), "{in_repository} is missing; run `make clients`");
    path
}
