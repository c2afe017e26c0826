//! Random schemas, queries and changes, compared with a real PostgreSQL after every commit.
//!
//! Each query is a view under several settings. Some or all of the tables may be append-only, and
//! then most queries are of monotone shapes.
//!
//! `TIDEWELL_TEST_SEED` chooses the first case, and `TIDEWELL_TEST_SECONDS` keeps trying new ones for
//! that long. A failure is shrunk, and printed as a script.

mod expr;
mod monotone;
mod query;
mod schema;
mod tape;

use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use self::schema::Schema;
use self::tape::Tape;
use crate::support::{self, Connection, Methods, Postgres, Subscriber, TestServer, WORKER_COUNTS};

const CASES: u64 = 40;
const QUERIES: usize = 4;
const COMMITS: usize = 10;
/// The views are made after this many commits, so that they start from a snapshot.
const EARLY_COMMITS: usize = 3;
const SETTINGS: [&str; 3] = [
    "SET optimizer = on; SET lattice_paths = on",
    "SET optimizer = off; SET lattice_paths = on",
    "SET optimizer = on; SET lattice_paths = off",
];

#[tokio::test]
async fn views_agree_with_postgresql() {
    compare(WORKER_COUNTS.map(TestServer::start)).await;
}

/// The cases go to the servers in turn.
pub(crate) async fn compare<const N: usize>(servers: [TestServer; N]) {
    let has_kernels = !servers[0].engine().is_cluster();
    let postgres = Postgres::start();
    let mut benches = Vec::new();
    for server in servers {
        let theirs = postgres.connect().await;
        theirs.run("SET statement_timeout = '5s'").await;
        let (mine, methods) = (server.connect().await, Vec::new());
        benches.push(Bench { mine, theirs, server, compared: 0, methods });
    }
    let (first, started) = (support::seed(), Instant::now());
    let seconds = support::number_in_environment("TIDEWELL_TEST_SECONDS").unwrap_or(0);
    let mut seed = first;
    while seed < first + CASES || started.elapsed().as_secs() < seconds {
        let bench = &mut benches[seed as usize % N];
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

    let methods: Vec<_> = benches.into_iter().flat_map(|bench| bench.methods).collect();
    let count = |test: fn(&Methods) -> bool| methods.iter().filter(|it| test(it)).count();
    for (what, count) in [
        ("free of coordination", count(|it| it.is_coordination_free)),
        ("only partly on lattices", count(|it| it.has_lattices && !it.is_coordination_free)),
        ("with a kernel", count(|it| it.has_kernel)),
    ] {
        println!("{count} of {} plans were {what}", methods.len());
        let is_possible = has_kernels || what != "with a kernel";
        assert!(!is_possible || count >= methods.len() / 40, "too few plans were {what}");
    }
}

#[derive(Clone)]
struct Case {
    schema: Schema,
    queries: Vec<Tape>,
    /// The commits before and after the views are made.
    commits: [Vec<String>; 2],
    /// How many of the later commits are sent at once.
    burst: usize,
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
        Self { schema, queries, commits, burst: *[1, 2, 4].choose(rng).unwrap() }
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
    /// Those of each query under the first settings.
    methods: Vec<Methods>,
}

impl Bench {
    async fn run(&mut self, case: &Case) -> Result<(), Failure> {
        for table in 0..Schema::MOST_TABLES {
            self.both(&format!("DROP TABLE IF EXISTS t{table} CASCADE")).await;
        }
        self.mine.run(SETTINGS[0]).await;
        for sql in case.schema.statements.iter().chain(&case.commits[0]) {
            self.both(sql).await;
        }
        let mut watched = Vec::new();
        for query in 0..case.queries.len() {
            let sql = case.sql(query);
            if let Ok(rows) = self.theirs.try_rows(&sql).await {
                let made = self.watch(query, sql, sorted(rows)).await;
                watched.push(made.map_err(|description| Failure { query, description })?);
            }
        }
        for burst in [&[][..]].into_iter().chain(case.commits[1].chunks(case.burst)) {
            for commit in burst {
                self.theirs.run(commit).await;
                for watch in &mut watched {
                    let rows = self.theirs.try_rows(&watch.sql).await.ok().map(sorted);
                    self.compared += usize::from(rows.is_some());
                    watch.history.push(rows);
                    watch.history.dedup();
                }
            }
            self.mine.run_pipelined(burst).await;
            for watch in &mut watched {
                let after = |fault| format!("after {burst:?}: {fault}");
                self.compare(watch)
                    .await
                    .map_err(|fault| Failure { query: watch.query, description: after(fault) })?;
            }
        }
        Ok(())
    }

    async fn both(&self, sql: &str) {
        self.mine.run(sql).await;
        self.theirs.run(&schema::for_postgresql(sql)).await;
    }

    async fn watch(&mut self, query: usize, sql: String, rows: Rows) -> Result<Watch, String> {
        let mut subscribers = Vec::new();
        for (at, settings) in SETTINGS.iter().enumerate() {
            let view = format!("v{query}_{at}");
            let create = format!(
                "DROP MATERIALIZED VIEW IF EXISTS {view}; {settings}; CREATE MATERIALIZED VIEW {view} AS {sql}"
            );
            self.mine.try_rows(&create).await?;
            self.mine.try_rows(&format!("TABLE {view}")).await?;
            subscribers.push((Subscriber::start(&self.server, &view).await, 0));
        }
        self.methods.push(Methods::of(&self.mine, &format!("v{query}_0")).await);
        Ok(Watch { query, sql, subscribers, history: vec![Some(rows)] })
    }

    /// Checks each view, each commit that each subscription shows, and the query run once.
    async fn compare(&self, watch: &mut Watch) -> Result<(), String> {
        let Watch { query, sql, subscribers, history } = watch;
        let is_known = history.iter().all(Option::is_some);
        for (at, (subscriber, seen)) in subscribers.iter_mut().enumerate() {
            let settings = SETTINGS[at];
            let check = |what, rows: Rows, expected: Option<&Rows>| match expected {
                Some(expected) if rows == *expected => Ok(()),
                _ => Err(format!("the {what} under {settings} has {rows:?}, not {expected:?}")),
            };
            let view = sorted(self.mine.try_rows(&format!("TABLE v{query}_{at}")).await?);
            let expected = history.last().unwrap().as_ref().or(Some(&view));
            check("view", view.clone(), expected)?;
            // Only views heed `lattice_paths`.
            if settings.ends_with("lattice_paths = on") {
                let once = self.mine.try_rows(&format!("{settings}; {sql}")).await?;
                check("SELECT", sorted(once), expected)?;
            }
            while subscriber.rows() != view {
                subscriber.next_commit().await;
                *seen += 1;
                if is_known {
                    let expected = history.get(*seen).and_then(Option::as_ref);
                    check("subscription", subscriber.rows(), expected)?;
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

/// A query, as a view for each of the settings.
struct Watch {
    query: usize,
    sql: String,
    /// Each with how far into the history it has come.
    subscribers: Vec<(Subscriber, usize)>,
    /// PostgreSQL's answer, whenever it changed. `None` if it failed.
    history: Vec<Option<Rows>>,
}

type Rows = Vec<String>;

fn sorted(mut rows: Rows) -> Rows {
    rows.sort();
    rows
}
