//! A server for one test, and connections that fail the test on any surprise.

mod cluster;
mod methods;
mod ports;
mod postgres;
mod program;
mod script;
mod subscriber;

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, maybe_done};
use tidewell::{Config, Server};
use tokio_postgres::error::DbError;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage, SimpleQueryRow};

pub(crate) use cluster::work_if_child;
pub(crate) use methods::Methods;
pub(crate) use postgres::Postgres;
pub(crate) use program::{output, program};
pub(crate) use script::{compare_script, outcome};
pub(crate) use subscriber::Subscriber;

/// One worker exchanges nothing, and three divide no power of two evenly.
pub(crate) const WORKER_COUNTS: [usize; 2] = [1, 3];

/// Turns a hang into a failure. No test depends on how long anything takes.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct TestServer {
    server: Server,
    _workers: Vec<cluster::Worker>,
}

pub(crate) struct Connection(Client);

impl TestServer {
    pub(crate) fn new(config: &Config) -> Self {
        Self::on(1, config)
    }

    /// With more than one process, it is a cluster.
    pub(crate) fn on(processes: usize, config: &Config) -> Self {
        let (cluster, workers) =
            (processes > 1).then(|| cluster::start(processes, config.workers)).unzip();
        let server = Server::start(&Config { cluster, ..config.clone() }).unwrap();
        Self { server, _workers: workers.unwrap_or_default() }
    }

    pub(crate) fn start(workers: usize) -> Self {
        Self::new(&Config { workers, ..Config::default() })
    }

    pub(crate) fn open(folder: &Path, workers: usize) -> Self {
        Self::new(&Config { workers, data: Some(folder.to_owned()), ..Config::default() })
    }

    /// A server on which `setup` has run, and the connection that ran it.
    pub(crate) async fn with(setup: &str) -> (Self, Connection) {
        let server = Self::start(2);
        let connection = server.connect().await;
        connection.run(setup).await;
        (server, connection)
    }

    pub(crate) fn url(&self) -> String {
        format!("postgresql://postgres@{}/tidewell", self.address())
    }

    pub(crate) async fn connect(&self) -> Connection {
        Connection::open(&self.url()).await
    }

    /// `who` is a user, and perhaps a colon and a password.
    pub(crate) async fn log_in(&self, who: &str, database: &str) -> Result<Connection, DbError> {
        Connection::try_open(&format!("postgresql://{who}@{}/{database}", self.address())).await
    }
}

impl Connection {
    pub(crate) async fn open(url: &str) -> Self {
        Self::try_open(url).await.unwrap()
    }

    async fn try_open(url: &str) -> Result<Self, DbError> {
        let opened = patiently(url, tokio_postgres::connect(url, NoTls)).await;
        let (client, driver) = opened.map_err(server_error)?;
        tokio::spawn(driver);
        Ok(Self(client))
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.rows(sql).await;
    }

    /// Sends all the statements before it waits for any, so that several commits are in flight.
    pub(crate) async fn run_pipelined(&self, statements: &[String]) {
        let mut sent = Vec::new();
        for sql in statements {
            // The first poll sends the statement, which fixes its place in the pipeline.
            let mut statement = Box::pin(maybe_done(self.run(sql)));
            statement.as_mut().now_or_never();
            sent.push(statement);
        }
        join_all(sent).await;
    }

    /// Each row as its values in text, separated by spaces.
    pub(crate) async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql}\nfailed: {error}"))
    }

    pub(crate) async fn sorted(&self, sql: &str) -> Vec<String> {
        let mut rows = self.rows(sql).await;
        rows.sort();
        rows
    }

    pub(crate) async fn try_rows(&self, sql: &str) -> Result<Vec<String>, String> {
        let messages = patiently(sql, self.simple_query(sql)).await;
        let messages = messages.map_err(|error| server_error(error).to_string())?;
        Ok(messages.iter().filter_map(row_of).map(|row| values(row).join(" ")).collect())
    }

    pub(crate) async fn error(&self, sql: &str) -> DbError {
        server_error(patiently(sql, self.batch_execute(sql)).await.expect_err(sql))
    }

    /// The earliest time at which a relation can be read.
    pub(crate) async fn earliest(&self, relation: &str) -> u64 {
        let error = self.error(&format!("TABLE {relation} AS OF 0")).await;
        error.message().rsplit(' ').next().unwrap().parse().unwrap()
    }

    /// Runs a statement that would never end, and cancels it until it does: a cancel that arrives
    /// before the statement is ignored.
    pub(crate) async fn cancel_during(&self, sql: &str) -> DbError {
        let cancel = async {
            loop {
                tokio::time::sleep(Duration::from_millis(200)).await;
                self.cancel_token().cancel_query(NoTls).await.unwrap();
            }
        };
        tokio::select! {
            error = self.error(sql) => error,
            never = cancel => never,
        }
    }
}

impl Deref for TestServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.0
    }
}

/// The seed of a random test, which it prints.
pub(crate) fn seed() -> u64 {
    let seed = number_in_environment("TIDEWELL_TEST_SEED").unwrap_or(1);
    println!("TIDEWELL_TEST_SEED={seed}");
    seed
}

pub(crate) fn number_in_environment(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

pub(crate) async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up on: {what}"))
}

/// Asks again and again until the answer is yes.
pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    patiently(what, poll).await;
}

pub(crate) fn server_error(error: tokio_postgres::Error) -> DbError {
    error.as_db_error().unwrap_or_else(|| panic!("not from the server: {error:?}")).clone()
}

pub(crate) fn row_of(message: &SimpleQueryMessage) -> Option<&SimpleQueryRow> {
    match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    }
}

pub(crate) fn values(row: &SimpleQueryRow) -> Vec<String> {
    (0..row.len()).map(|at| row.get(at).unwrap_or("NULL").to_owned()).collect()
}
