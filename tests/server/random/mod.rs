//! Random writes, with every view checked against a computation in Rust after every commit.
//!
//! Each view is read three ways: as a materialized view, as a plain `SELECT`, and as the running
//! sum of a subscription. `TIDEWELL_TEST_SEED` replaces the seed.
//!
//! A scenario runs with `lattice_paths` on and off, and with none, some and all of its tables
//! append-only.

mod graphs;
mod model;
mod relational;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::{Connection, Methods, Subscriber, TestServer, WORKER_COUNTS};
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
    /// Its plan must be free of coordination when every table is append-only.
    is_monotone: bool,
    /// Its loop must run in a kernel.
    has_kernel: bool,
}

/// One way to run a scenario.
#[derive(Clone, Copy, Debug)]
struct Variant {
    workers: usize,
    lattice_paths: bool,
    append_only: Tables,
    /// It makes this many eighths of the scenario's commits.
    eighths: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tables {
    None,
    /// The first, the third and so on.
    Odd,
    Even,
    All,
}

const VARIANTS: [Variant; 8] = {
    let [one, several] = WORKER_COUNTS;
    [
        Variant { workers: one, lattice_paths: true, append_only: Tables::None, eighths: 3 },
        Variant { workers: several, lattice_paths: true, append_only: Tables::None, eighths: 2 },
        Variant { workers: several, lattice_paths: false, append_only: Tables::None, eighths: 2 },
        Variant { workers: one, lattice_paths: true, append_only: Tables::All, eighths: 2 },
        Variant { workers: several, lattice_paths: true, append_only: Tables::All, eighths: 2 },
        Variant { workers: one, lattice_paths: true, append_only: Tables::Even, eighths: 1 },
        Variant { workers: several, lattice_paths: true, append_only: Tables::Odd, eighths: 2 },
        Variant { workers: one, lattice_paths: false, append_only: Tables::Odd, eighths: 1 },
    ]
};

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
        let (query, expect) = (query.into(), Box::new(expect));
        Self { name, query, expect, is_monotone: false, has_kernel: false }
    }

    fn monotone(self) -> Self {
        Self { is_monotone: true, ..self }
    }

    fn in_kernel(self) -> Self {
        Self { has_kernel: true, ..self }
    }

    /// Keeps the comparisons from passing only because the lattice layer was never used.
    async fn check_methods(&self, connection: &Connection, variant: Variant) {
        let (name, methods) = (self.name, Methods::of(connection, self.name).await);
        if !variant.lattice_paths {
            return assert!(!methods.has_lattices && !methods.has_kernel, "{name}: {methods:?}");
        }
        assert!(methods.has_kernel || !self.has_kernel, "{name}: {methods:?}");
        if self.is_monotone && variant.append_only == Tables::All {
            assert!(methods.is_coordination_free, "{name}: {methods:?}");
        }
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
        let mut rng = StdRng::seed_from_u64(crate::support::seed());
        for variant in VARIANTS {
            println!("{variant:?}");
            self.run(variant, &mut rng, burst).await;
        }
    }

    async fn run(&self, variant: Variant, rng: &mut StdRng, burst: usize) {
        let mut model = Model::new(&self.tables, |at| match variant.append_only {
            Tables::None => false,
            Tables::Odd => at % 2 == 0,
            Tables::Even => at % 2 == 1,
            Tables::All => true,
        });
        let server = &TestServer::start(variant.workers);
        let connection = server.connect().await;
        connection.run(&format!("SET lattice_paths = {}", variant.lattice_paths)).await;
        let create = model.create(rng);
        println!("{create}");
        connection.run(&create).await;
        connection.run(self.setup).await;
        let mut watched = Vec::new();
        for view in &self.views {
            let View { name, query, .. } = view;
            connection.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}")).await;
            watched.push(Watched { view, subscriber: Subscriber::start(server, name).await });
            watched.last().unwrap().check(&connection, &model, variant).await;
        }

        let count = self.commits * variant.eighths / 8;
        for first in (0..count).step_by(burst) {
            let (commits, states): (Vec<_>, Vec<_>) = (first..count.min(first + burst))
                .map(|at| {
                    // Halfway, every table is emptied, and then they fill again.
                    let is_halfway = at == count.div_ceil(2);
                    let sql = if is_halfway { model.clear() } else { model.commit(rng) };
                    println!("{sql}");
                    (sql, model.clone())
                })
                .unzip();
            connection.run_pipelined(&commits).await;
            for watched in &mut watched {
                for state in &states {
                    watched.follow(state).await;
                }
                watched.check(&connection, &model, variant).await;
            }
        }

        for Watched { view, subscriber } in watched.into_iter().rev() {
            view.check_methods(&connection, variant).await;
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

    async fn check(&self, connection: &Connection, model: &Model, variant: Variant) {
        let expected = self.view.expected(model);
        let stored = connection.rows(&format!("SELECT * FROM {}", self.view.name)).await;
        self.compare("the view", stored, &expected);
        // A query that runs once does not care how its tables change.
        if variant.append_only == Tables::None {
            self.compare("its query", connection.rows(&self.view.query).await, &expected);
        }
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
