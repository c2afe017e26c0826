//! The stateful filters, against computations written here from `docs/filters.md`.

mod sampling;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::support::{Connection, Subscriber, TestServer, WORKER_COUNTS, seed};

const READINGS: &str = "CREATE TABLE readings (sensor int8, at int8, x int8, gain int8)";

/// `x` counts quarters, and `gain` eighths.
const SMOOTHED: &str = "SELECT sensor, at, x, gain,
        ewma(x / 4.0, gain / 8.0) OVER w AS smooth, kalman(x / 4.0, 0.3, gain) OVER w AS estimate
    FROM readings WINDOW w AS (PARTITION BY sensor ORDER BY at)";

/// The fields are in the order that sorts the table's windows, with [`NULL`] last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Reading {
    sensor: i64,
    at: i64,
    x: i64,
    gain: i64,
}

const NULL: i64 = i64::MAX;

/// Random commits to `readings`, and the rows that they leave.
struct Feed {
    random: StdRng,
    /// In the order of their arrival, the last first.
    waiting: Vec<Reading>,
    live: Vec<Reading>,
}

impl Reading {
    /// The ranges are narrow, so that there are ties and duplicates.
    fn random(random: &mut StdRng) -> Self {
        let (sensor, at) = (random.random_range(0..4), random.random_range(0..150));
        let (x, gain) = (random.random_range(-3..4) * 7, random.random_range(5..=8));
        let mut or_null = |value| if random.random_ratio(1, 12) { NULL } else { value };
        Self { sensor, at, x: or_null(x), gain: or_null(gain) }
    }

    fn values(self) -> [String; 4] {
        let text = |value: i64| if value == NULL { "NULL".to_owned() } else { value.to_string() };
        [self.sensor, self.at, self.x, self.gain].map(text)
    }

    fn sql(self) -> String {
        format!("({})", self.values().map(|value| value + "::int8").join(", "))
    }
}

impl Feed {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let mut waiting: Vec<_> = (0..600).map(|_| Reading::random(&mut random)).collect();
        waiting.extend_from_within(..60);
        waiting.extend_from_within(..20);
        waiting.shuffle(&mut random);
        Self { random, waiting, live: Vec::new() }
    }

    /// Inserts some rows, deletes one and updates another. `None` once all have arrived.
    fn next_commit(&mut self) -> Option<String> {
        let rest = self.waiting.len().checked_sub(1)?;
        let arrived = self.waiting.split_off(rest.saturating_sub(self.random.random_range(0..40)));
        let values: Vec<_> = arrived.iter().map(|row| row.sql()).collect();
        self.live.extend(arrived);
        let [gone, old] = [(); 2].map(|()| self.live[self.random.random_range(0..self.live.len())]);
        let new = Reading::random(&mut self.random);
        self.live.retain(|&row| row != gone);
        self.live.iter_mut().filter(|row| **row == old).for_each(|row| *row = new);
        Some(format!(
            "INSERT INTO readings VALUES {};
             DELETE FROM readings WHERE (sensor, at, x, gain) IS NOT DISTINCT FROM {};
             UPDATE readings SET (sensor, at, x, gain) = {}
             WHERE (sensor, at, x, gain) IS NOT DISTINCT FROM {}",
            values.join(", "),
            gone.sql(),
            new.sql(),
            old.sql()
        ))
    }
}

/// The rows of [`SMOOTHED`], by the textbook's formulas.
fn smoothed(mut rows: Vec<Reading>) -> Vec<(Reading, Option<[f64; 2]>)> {
    rows.sort();
    let mut results = Vec::new();
    for partition in rows.chunk_by(|a, b| a.sensor == b.sensor) {
        let (mut means, mut variance) = (None::<[f64; 2]>, 0.0);
        for &row in partition {
            let (x, gain) = (row.x as f64 / 4.0, row.gain as f64);
            variance += if row.gain == NULL { 0.0 } else { 0.3 };
            match &mut means {
                _ if row.gain == NULL || row.x == NULL => {}
                None => (means, variance) = (Some([x, x]), gain),
                Some([smooth, estimate]) => {
                    *smooth += gain / 8.0 * (x - *smooth);
                    let weight = variance / (variance + gain);
                    *estimate += weight * (x - *estimate);
                    variance *= 1.0 - weight;
                }
            }
            results.push((row, means.filter(|_| row.gain != NULL)));
        }
    }
    results
}

async fn sorted(sql: &Connection, query: &str) -> Vec<String> {
    let mut rows = sql.rows(query).await;
    rows.sort();
    rows
}

/// Takes the rows in any order. The formulas round differently, so the last digits may differ.
fn assert_smoothed(mut shown: Vec<String>, rows: Vec<Reading>) {
    for (row, expected) in smoothed(rows) {
        let start = row.values().join(" ") + " ";
        let agrees = |line: &String| match (line.strip_prefix(&start), expected) {
            (Some(results), Some(expected)) => {
                results.split(' ').zip(expected).all(|(text, mean)| {
                    text.parse::<f64>().is_ok_and(|found| (found - mean).abs() < 1e-12)
                })
            }
            (results, _) => results == Some("NULL NULL"),
        };
        let at = shown.iter().position(agrees);
        shown.swap_remove(at.unwrap_or_else(|| panic!("no {row:?} with {expected:?}")));
    }
    assert_eq!(shown, [""; 0]);
}

#[tokio::test]
async fn ewma_and_kalman_match_a_model_under_shuffled_changes() {
    let mut last = Vec::new();
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let sql = server.connect().await;
        sql.run(&format!("{READINGS}; CREATE MATERIALIZED VIEW kept AS {SMOOTHED}")).await;
        let mut feed = Feed::new(seed());
        while let Some(commit) = feed.next_commit() {
            sql.run(&commit).await;
            let kept = sorted(&sql, "TABLE kept").await;
            // The text of a float tells its every bit.
            assert_eq!(kept, sorted(&sql, SMOOTHED).await);
            assert_smoothed(kept, feed.live.clone());
        }
        last.push(sorted(&sql, "TABLE kept").await);
    }
    assert!(last[0].len() > 500 && last[0] == last[1]);
}

#[tokio::test]
async fn a_subscriber_sees_only_the_rows_that_a_change_reaches() {
    let (server, sql) = TestServer::with(
        "CREATE TABLE t AS SELECT 2 * n AS at, n % 7 AS x FROM generate_series(1, 5000) n;
         CREATE MATERIALIZED VIEW v AS SELECT at, ewma(x, 0.5) OVER (ORDER BY at) FROM t",
    )
    .await;
    let mut subscriber = Subscriber::start(&server, "v").await;
    for (change, reach) in [
        ("INSERT INTO t VALUES (20000, 3)", 1..=1),
        ("DELETE FROM t WHERE at = 20000", 1..=1),
        ("INSERT INTO t VALUES (501, 100)", 50..=150),
    ] {
        sql.run(change).await;
        let changes = subscriber.next_commit().await;
        assert!(reach.contains(&changes.len()), "{change}: {changes:?}");
    }
    let afresh = "SELECT at, ewma(x, 0.5) OVER (ORDER BY at) FROM t";
    assert_eq!(subscriber.rows(), sorted(&sql, afresh).await);
}

#[tokio::test]
async fn parameters_are_checked_when_a_statement_runs() {
    let (_server, sql) = TestServer::with("CREATE TABLE t AS SELECT 4 AS x UNION SELECT 8").await;
    sql.run(
        "PREPARE smooth AS SELECT ewma(x, $1) OVER (ORDER BY x) FROM t;
         PREPARE draw AS SELECT cardinality(sample(x, $1, $2)) FROM t;
         PREPARE part AS SELECT count(*) FROM t TABLESAMPLE BERNOULLI ($1) REPEATABLE ($2)",
    )
    .await;
    assert_eq!(sql.rows("EXECUTE smooth (0.25)").await, ["4", "5"]);
    assert_eq!(sql.rows("EXECUTE draw (1, 7)").await, ["1"]);
    assert_eq!(sql.rows("EXECUTE part (100, 7)").await, ["2"]);
    for (call, code) in [
        ("smooth (2)", "22023"),
        ("draw (0, 7)", "22023"),
        ("part (101, 7)", "2202H"),
        ("part (50, NULL)", "2202G"),
    ] {
        assert_eq!(sql.error(&format!("EXECUTE {call}")).await.code().code(), code, "{call}");
    }
}
