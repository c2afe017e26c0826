//! Random schemas, queries and changes, compared with a real PostgreSQL after every commit.
//!
//! `TIDEWELL_TEST_SEED` chooses the first case, and `TIDEWELL_TEST_SECONDS` keeps trying new ones for
//! that long. A failure is shrunk, and printed as a script.

mod expr;
mod query;
mod schema;
mod tape;

use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::StdRng;

use self::schema::Schema;
use self::tape::Tape;
use crate::support::{self, Connection, Postgres, Subscriber, TestServer, WORKER_COUNTS};

const CASES: u64 = 40;
const QUERIES: usize = 4;
const COMMITS: usize = 10;
/// The views are made after this many commits, so that they start from a snapshot.
const EARLY_COMMITS: usize = 3;
const OPTIMIZER: [&str; 2] = ["on", "off"];

#[tokio::test]
async fn views_agree_with_postgresql() {
    let postgres = Postgres::start();
    let mut benches = Vec::new();
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let theirs = postgres.connect().await;
        theirs.run("SET statement_timeout = '5s'").await;
        benches.push(Bench { mine: server.connect().await, theirs, server, compared: 0 });
    }
    let (first, started) = (support::seed(), Instant::now());
    let seconds = support::number_in_environment("TIDEWELL_TEST_SECONDS").unwrap_or(0);
    let mut seed = first;
    while seed < first + CASES || started.elapsed().as_secs() < seconds {
        let bench = &mut benches[seed as usize % WORKER_COUNTS.len()];
        let case = Case::random(seed);
        if let Err(failure) = bench.run(&case).await {
            let (case, failure) = bench.shrink(case, failure).await;
            panic!("seed {seed}: {}\n\n{}", failure.description, case.script());
        }
        seed += 1;
    }
    let compared: usize = benches.iter().map(|bench| bench.compared).sum();
    println!("{} cases, {compared} results compared", seed - first);
    let possible = (seed - first) as usize * QUERIES * (COMMITS - EARLY_COMMITS);
    assert!(compared > possible / 2, "PostgreSQL refused most of the queries");
}

#[derive(Clone)]
struct Case {
    schema: Schema,
    queries: Vec<Tape>,
    /// The commits before and after the views are made.
    commits: [Vec<String>; 2],
}

struct Failure {
    query: usize,
    description: String,
}

impl Case {
    fn random(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let schema = Schema::random(rng);
        let queries = (0..QUERIES).map(|_| query::write(&schema, Tape::random(rng)).1).collect();
        let commits = [EARLY_COMMITS, COMMITS - EARLY_COMMITS]
            .map(|n| (0..n).map(|_| schema.commit(rng)).collect());
        Self { schema, queries, commits }
    }

    fn sql(&self, query: usize) -> String {
        query::write(&self.schema, self.queries[query].clone()).0
    }

    fn script(&self) -> String {
        let view = [format!("CREATE MATERIALIZED VIEW v AS {}", self.sql(0))];
        [&self.schema.statements, &self.commits[0], &view[..], &self.commits[1]]
            .concat()
            .join(";\n")
            + ";"
    }
}

struct Bench {
    server: TestServer,
    mine: Connection,
    theirs: Connection,
    compared: usize,
}

impl Bench {
    async fn run(&mut self, case: &Case) -> Result<(), Failure> {
        for table in 0..Schema::MOST_TABLES {
            self.both(&format!("DROP TABLE IF EXISTS t{table} CASCADE")).await;
        }
        for sql in case.schema.statements.iter().chain(&case.commits[0]) {
            self.both(sql).await;
        }
        let mut watched = Vec::new();
        for query in 0..case.queries.len() {
            let sql = case.sql(query);
            if self.theirs.try_rows(&sql).await.is_ok() {
                let made = self.watch(query, sql).await;
                watched.push(made.map_err(|description| Failure { query, description })?);
            }
        }
        for commit in [None].into_iter().chain(case.commits[1].iter().map(Some)) {
            if let Some(commit) = commit {
                self.both(commit).await;
            }
            for watch in &mut watched {
                let after = |fault| format!("after {commit:?}: {fault}");
                self.compare(watch)
                    .await
                    .map_err(|fault| Failure { query: watch.query, description: after(fault) })?;
            }
        }
        Ok(())
    }

    async fn both(&self, sql: &str) {
        self.mine.run(sql).await;
        self.theirs.run(sql).await;
    }

    async fn watch(&self, query: usize, sql: String) -> Result<Watch, String> {
        let mut subscribers = Vec::new();
        for setting in OPTIMIZER {
            let view = format!("v{query}_{setting}");
            let create = format!(
                "DROP MATERIALIZED VIEW IF EXISTS {view}; SET optimizer = {setting}; CREATE MATERIALIZED VIEW {view} AS {sql}"
            );
            self.mine.try_rows(&create).await?;
            self.mine.try_rows(&format!("TABLE {view}")).await?;
            subscribers.push(Subscriber::start(&self.server, &view).await);
        }
        Ok(Watch { query, sql, subscribers })
    }

    /// Checks each view, each subscription, and the query run once.
    async fn compare(&mut self, watch: &mut Watch) -> Result<(), String> {
        let expected = self.theirs.try_rows(&watch.sql).await.ok().map(sorted);
        self.compared += usize::from(expected.is_some());
        for (setting, subscriber) in OPTIMIZER.iter().zip(&mut watch.subscribers) {
            let view =
                sorted(self.mine.try_rows(&format!("TABLE v{}_{setting}", watch.query)).await?);
            let once = sorted(
                self.mine.try_rows(&format!("SET optimizer = {setting}; {}", watch.sql)).await?,
            );
            if subscriber.rows() != view {
                subscriber.next_commit().await;
            }
            let expected = expected.as_ref().unwrap_or(&view);
            for (what, rows) in
                [("view", &view), ("SELECT", &once), ("subscription", &subscriber.rows())]
            {
                if rows != expected {
                    return Err(format!(
                        "the {what} with the optimizer {setting} has {rows:?}, not {expected:?}"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Keeps the failing query alone, and then cuts its tape and the commits for as long as it fails.
    async fn shrink(&mut self, mut case: Case, mut failure: Failure) -> (Case, Failure) {
        case.queries = vec![case.queries.swap_remove(failure.query)];
        for length in [64, 32, 16, 8, 4, 2, 1, 3, 1] {
            for start in (0..case.queries[0].len()).step_by(length).rev() {
                for tape in case.queries[0].simpler(start, length) {
                    let smaller =
                        Case { queries: vec![query::write(&case.schema, tape).1], ..case.clone() };
                    if smaller.sql(0).len() < case.sql(0).len()
                        && let Err(again) = self.run(&smaller).await
                    {
                        (case, failure) = (smaller, again);
                        break;
                    }
                }
            }
            for phase in [1, 0].into_iter().filter(|_| length % 16 == 0 || length == 3) {
                for at in (0..case.commits[phase].len()).rev() {
                    let mut smaller = case.clone();
                    smaller.commits[phase].remove(at);
                    if let Err(again) = self.run(&smaller).await {
                        (case, failure) = (smaller, again);
                    }
                }
            }
        }
        (case, failure)
    }
}

/// A query, as a view for each setting of the optimizer.
struct Watch {
    query: usize,
    sql: String,
    subscribers: Vec<Subscriber>,
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}
