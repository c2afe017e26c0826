//! The memory limit. It needs the binary's allocator, so each test runs the server as a child.

mod statements;
mod views;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

const LIMIT_MB: usize = 32;

/// What is not counted, at any limit: unoptimized code, stacks, and the unused parts of huge pages.
const OVERHEAD_MB: usize = 120;

/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(300);

struct Server {
    child: Child,
    url: String,
}

struct Connection(Client);

impl Server {
    fn start(arguments: &[&str], limit_mb: usize) -> Self {
        let mut child = Command::new(env!("CARGO_BIN_EXE_tidewell"))
            .args(["serve", "--listen", "127.0.0.1:0", "--workers", "2", "--memory-limit"])
            .arg(format!("{limit_mb}MB"))
            .args(arguments)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned()));
        std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
        Self { child, url: format!("postgresql://postgres@{}/tidewell", address.unwrap()) }
    }

    /// A server whose table `t` has the numbers up to 1000.
    async fn with_numbers(arguments: &[&str]) -> (Self, Connection) {
        let server = Self::start(arguments, LIMIT_MB);
        let connection = server.connect().await;
        connection.run("CREATE TABLE t AS SELECT n FROM generate_series(1, 1000) n").await;
        (server, connection)
    }

    async fn connect(&self) -> Connection {
        let (client, driver) = tokio_postgres::connect(&self.url, NoTls).await.unwrap();
        tokio::spawn(driver);
        Connection(client)
    }

    fn assert_stayed_near_the_limit(&self, what: &str) {
        let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))
        else {
            return;
        };
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        let peak_mb = peak.unwrap().trim().parse::<usize>().unwrap() >> 10;
        assert!(peak_mb < LIMIT_MB * 3 / 2 + OVERHEAD_MB, "{what} took {peak_mb} MB");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

impl Connection {
    /// The first value of each row.
    async fn attempt(&self, sql: &str) -> Result<Vec<String>, DbError> {
        let answer = tokio::time::timeout(PATIENCE, self.0.simple_query(sql)).await.expect(sql);
        let value = |message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        };
        match answer {
            Ok(messages) => Ok(messages.into_iter().filter_map(value).collect()),
            Err(error) => Err(error.as_db_error().expect(sql).clone()),
        }
    }

    async fn run(&self, sql: &str) -> Vec<String> {
        self.attempt(sql).await.unwrap_or_else(|error| panic!("{sql}\nfailed: {error}"))
    }

    async fn runs_out(&self, sql: &str) -> DbError {
        let error = self.attempt(sql).await.expect_err(sql);
        assert_eq!(error.code(), &SqlState::OUT_OF_MEMORY, "{sql}\n{error}");
        error
    }

    /// Repeats a statement until it runs out of memory.
    async fn fill(&self, sql: &str) {
        for _ in 0..10_000 {
            if let Err(error) = self.attempt(sql).await {
                return assert_eq!(error.code(), &SqlState::OUT_OF_MEMORY, "{sql}\n{error}");
            }
        }
        panic!("{sql} never ran out");
    }
}

/// Each has a result, or some state, far beyond the limit.
const HOGS: [&str; 10] = [
    "SELECT DISTINCT a.n * 1000000 + b.n * 1000 + c.n AS n FROM t a, t b, t c",
    "SELECT repeat('x', 1000) || a.n || b.n || c.n AS s FROM t a, t b, t c ORDER BY 1",
    "SELECT max(repeat('x', 1000000 + n)) FROM t",
    "SELECT repeat('x', 200000000 + n) FROM t",
    "SELECT array_fill(n, ARRAY[30000000]) FROM t",
    "SELECT string_agg(repeat('x', 200) || a.n, b.n::text) FROM t a, t b",
    "SELECT array_agg(a.n * 1000000 + b.n * 1000 + c.n) FROM t a, t b, t c",
    "WITH RECURSIVE r (s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(*) FROM r",
    "WITH RECURSIVE r (s) AS (SELECT '' UNION SELECT s || ',' || n FROM r, t) SELECT count(*) FROM r",
    "WITH RECURSIVE r (m) AS (SELECT 1::bigint UNION SELECT m * 1000 + n FROM r, t)
        SELECT count(*) FROM r",
];
