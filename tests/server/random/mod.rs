//! Random writes, with every view checked against a computation in Rust after every commit.
//!
//! Each view is read three ways: as a materialized view, as a plain `SELECT`, and as the running
//! sum of a subscription. `TIDEWELL_TEST_SEED` replaces the seed.

mod graphs;
mod model;
mod relational;

use futures_util::FutureExt;
use futures_util::future::{join_all, maybe_done};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::{Connection, Subscriber, TestServer, WORKER_COUNTS};
use model::{Model, Row, TEXT_PREFIX, Table};

struct Scenario {
    tables: Vec<Table>,
    /// Runs once the tables exist.
    setup: &'static str,
    views: Vec<View>,
    commits: usize,
}

struct View {
    name: &'static str,
    query: String,
    expect: Box<Expect>,
}

type Expect = dyn Fn(&Model) -> Vec<Row>;

/// A view with its subscription.
struct Watched<'a> {
    view: &'a View,
    subscriber: Subscriber,
}

impl View {
    fn new(
        name: &'static str,
        query: impl Into<String>,
        expect: impl Fn(&Model) -> Vec<Row> + 'static,
    ) -> Self {
        Self { name, query: query.into(), expect: Box::new(expect) }
    }

    fn expected(&self, model: &Model) -> Vec<String> {
        let value = |value: &Option<i64>| value.map_or("NULL".to_owned(), |n| n.to_string());
        let line = |row: &Row| row.iter().map(value).collect::<Vec<_>>().join(" ");
        canonical((self.expect)(model).iter().map(line).collect())
    }
}

impl Scenario {
    /// Checks every view after every commit.
    async fn check(&self) {
        self.check_in_bursts(1).await;
    }

    /// Sends `burst` commits at once before reading. Subscriptions must still show each commit.
    async fn check_in_bursts(&self, burst: usize) {
        let seed = crate::support::seed();
        for workers in WORKER_COUNTS {
            println!("{workers} worker(s)");
            self.run(&TestServer::start(workers), StdRng::seed_from_u64(seed), burst).await;
        }
    }

    async fn run(&self, server: &TestServer, mut rng: StdRng, burst: usize) {
        let connection = server.connect().await;
        let mut model = Model::new(&self.tables);
        connection.run(&model.create(&mut rng)).await;
        connection.run(self.setup).await;
        let mut watched = Vec::new();
        for view in &self.views {
            let View { name, query, .. } = view;
            connection.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}")).await;
            watched.push(Watched { view, subscriber: Subscriber::start(server, name).await });
            watched.last().unwrap().check(&connection, &model).await;
        }

        for first in (0..self.commits).step_by(burst) {
            let (commits, states): (Vec<_>, Vec<_>) = (first..first + burst)
                .map(|at| {
                    // Halfway, every table is emptied, and then they fill again.
                    let is_halfway = at == self.commits / 2;
                    let sql = if is_halfway { model.clear() } else { model.commit(&mut rng) };
                    println!("{sql}");
                    (sql, model.clone())
                })
                .unzip();
            let mut sent = Vec::new();
            for sql in &commits {
                // The first poll sends the statement, which fixes its place in the pipeline.
                let mut commit = Box::pin(maybe_done(connection.run(sql)));
                commit.as_mut().now_or_never();
                sent.push(commit);
            }
            join_all(sent).await;
            for watched in &mut watched {
                for state in &states {
                    watched.follow(state).await;
                }
                watched.check(&connection, &model).await;
            }
        }

        for Watched { view, subscriber } in watched.into_iter().rev() {
            connection.run(&format!("DROP MATERIALIZED VIEW {}", view.name)).await;
            assert_eq!(subscriber.end().await.code().code(), "42P01");
        }
    }
}

impl Watched<'_> {
    /// A commit that should leave the view alone is not awaited. If it sent changes all the same,
    /// they spoil the next comparison, or the end of the subscription.
    async fn follow(&mut self, state: &Model) {
        let expected = self.view.expected(state);
        if canonical(self.subscriber.rows()) != expected {
            self.subscriber.next_commit().await;
            self.compare("its subscription", self.subscriber.rows(), &expected);
        }
    }

    async fn check(&self, connection: &Connection, model: &Model) {
        let expected = self.view.expected(model);
        let stored = connection.rows(&format!("SELECT * FROM {}", self.view.name)).await;
        self.compare("the view", stored, &expected);
        self.compare("its query", connection.rows(&self.view.query).await, &expected);
        self.compare("its subscription", self.subscriber.rows(), &expected);
    }

    fn compare(&self, source: &str, rows: Vec<String>, expected: &[String]) {
        let View { name, query, .. } = self.view;
        assert_eq!(canonical(rows), expected, "{name}: {source} is wrong\n{query}");
    }
}

/// Sorts the rows, and turns each text back into the number that it stands for.
fn canonical(rows: Vec<String>) -> Vec<String> {
    let number = |value: &str| match value.strip_prefix(TEXT_PREFIX) {
        Some(digits) => digits.parse::<i64>().unwrap().to_string(),
        None => value.to_owned(),
    };
    let line = |row: &String| row.split(' ').map(number).collect::<Vec<_>>().join(" ");
    let mut rows: Vec<_> = rows.iter().map(line).collect();
    rows.sort();
    rows
}
