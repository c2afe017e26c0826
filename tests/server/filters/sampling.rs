//! `sample` and `TABLESAMPLE`, against the hash that the manual defines.

use std::collections::BTreeMap;

use super::{Feed, NULL, READINGS, Reading, sorted};
use crate::support::{Connection, TestServer, WORKER_COUNTS, output, program, seed};

/// The output of a SplitMix64 generator that starts at zero, after `skipped` others.
fn split_mix(skipped: u64) -> u64 {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(skipped.wrapping_add(1));
    for (shift, factor) in [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)] {
        state = (state ^ (state >> shift)).wrapping_mul(factor);
    }
    state
}

fn of_integer(value: i64) -> u64 {
    if value == NULL { 1 } else { split_mix(value as u64) }
}

fn of_text(text: &str) -> u64 {
    let mut hash = split_mix(text.len() as u64);
    for piece in text.as_bytes().chunks(8) {
        let mut word = [0; 8];
        word[8 - piece.len()..].copy_from_slice(piece);
        hash = split_mix(hash ^ u64::from_be_bytes(word));
    }
    hash
}

fn hash(seed: u64, values: &[u64]) -> u64 {
    values.iter().fold(split_mix(split_mix(seed)), |hash, value| split_mix(hash ^ value))
}

/// As the text of an array.
fn sample(values: impl Iterator<Item = (String, u64)>, size: usize, seed: u64) -> String {
    let (mut copies, mut tickets) = (BTreeMap::new(), Vec::new());
    for (text, of_value) in values {
        let copy = copies.entry(text.clone()).and_modify(|copy| *copy += 1).or_insert(0);
        tickets.push((hash(seed, &[of_value, of_integer(*copy)]), text));
    }
    tickets.sort();
    let drawn: Vec<_> = tickets.into_iter().take(size).map(|(_, text)| text).collect();
    if drawn.is_empty() { "NULL".to_owned() } else { format!("{{{}}}", drawn.join(",")) }
}

fn is_kept(percentage: f64, seed: f64, values: &[u64]) -> bool {
    (hash(seed.to_bits(), values) as f64) < percentage / 100.0 * 2_f64.powi(64)
}

const DRAWN: &str = "SELECT sensor, sample(x, 9, 5), sample('reading_at_' || at, 4, 6) AS times
    FROM readings GROUP BY sensor";

const THINNED: &str = "SELECT * FROM readings TABLESAMPLE BERNOULLI (30) REPEATABLE (2.5)";

fn drawn(mut rows: Vec<Reading>) -> Vec<String> {
    rows.sort();
    let of_group = |rows: &[Reading]| {
        let xs = rows.iter().filter(|row| row.x != NULL);
        let xs = xs.map(|row| (row.x.to_string(), of_integer(row.x)));
        let times = rows.iter().map(|row| format!("reading_at_{}", row.at));
        let times = times.map(|text| (text.clone(), of_text(&text)));
        format!("{} {} {}", rows[0].sensor, sample(xs, 9, 5), sample(times, 4, 6))
    };
    rows.chunk_by(|a, b| a.sensor == b.sensor).map(of_group).collect()
}

fn thinned(mut rows: Vec<Reading>) -> Vec<String> {
    rows.retain(|it| is_kept(30.0, 2.5, &[it.sensor, it.at, it.x, it.gain].map(of_integer)));
    let mut lines: Vec<_> = rows.iter().map(|row| row.values().join(" ")).collect();
    lines.sort();
    lines
}

#[tokio::test]
async fn samples_match_a_model_under_shuffled_changes() {
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let sql = server.connect().await;
        sql.run(&format!(
            "{READINGS}; CREATE MATERIALIZED VIEW drawn AS {DRAWN};
             CREATE MATERIALIZED VIEW thinned AS {THINNED}"
        ))
        .await;
        let mut feed = Feed::new(seed());
        while let Some(commit) = feed.next_commit() {
            sql.run(&commit).await;
            for query in [DRAWN, "TABLE drawn"] {
                assert_eq!(sorted(&sql, query).await, drawn(feed.live.clone()), "{query}");
            }
            for query in [THINNED, "TABLE thinned"] {
                assert_eq!(sorted(&sql, query).await, thinned(feed.live.clone()), "{query}");
            }
        }
    }
}

#[tokio::test]
async fn a_table_with_a_key_is_sampled_by_that_alone() {
    let (_server, sql) = TestServer::with(
        "CREATE TABLE t (note text, id int PRIMARY KEY);
         INSERT INTO t SELECT 'old', generate_series(1, 200);
         CREATE MATERIALIZED VIEW v AS SELECT id FROM t TABLESAMPLE BERNOULLI (25) REPEATABLE (1);
         UPDATE t SET note = 'new' WHERE id % 2 = 0",
    )
    .await;
    let kept = (1..=200).filter(|&id| is_kept(25.0, 1.0, &[of_integer(id)]));
    let kept: Vec<_> = kept.map(|id| id.to_string()).collect();
    assert_eq!(sql.rows("TABLE v ORDER BY id").await, kept);
}

#[tokio::test]
async fn a_maintained_sample_needs_a_seed() {
    let (_server, sql) = TestServer::with(
        "CREATE TABLE t (n int); CREATE VIEW some_rows AS SELECT n FROM t TABLESAMPLE SYSTEM (5)",
    )
    .await;
    for statement in ["CREATE MATERIALIZED VIEW v AS TABLE some_rows", "SUBSCRIBE some_rows"] {
        let error = sql.error(statement).await;
        assert_eq!(error.code().code(), "0A000");
        assert!(error.hint().is_some_and(|hint| hint.contains("REPEATABLE")), "{error}");
    }
}

/// Each row of the answer counts the successes of `trials` trials that have the row's chance.
async fn assert_fair(sql: &Connection, query: &str, trials: f64, chances: &[f64]) {
    let counts = sql.rows(query).await;
    assert_eq!(counts.len(), chances.len(), "{query}");
    for (count, chance) in counts.iter().zip(chances) {
        let deviation = (trials * chance * (1.0 - chance)).sqrt();
        let error = (count.parse::<f64>().unwrap() - trials * chance).abs();
        assert!(error < 6.0 * deviation, "{query}: {counts:?}");
    }
}

#[tokio::test]
async fn every_row_has_the_same_chance() {
    let (_server, sql) = TestServer::with(&format!(
        "CREATE TABLE seeds AS SELECT {}::int8 * 10000 + generate_series(0, 2999) AS seed;
         CREATE TABLE ten AS SELECT generate_series(1, 10) AS n;
         CREATE TABLE many AS SELECT generate_series(0, 39999) AS n",
        seed() % 1000
    ))
    .await;
    let draws = |value, size| {
        format!(
            "SELECT count(*) FROM (
               SELECT unnest(sample({value}, {size}, seed)) AS x FROM seeds, ten GROUP BY seed) s
             GROUP BY x ORDER BY x"
        )
    };
    assert_fair(&sql, &draws("n", 3), 3000.0, &[0.3; 10]).await;
    assert_fair(&sql, &draws("least(n, 3)", 1), 3000.0, &[0.1, 0.1, 0.8]).await;
    assert_fair(&sql, &draws("DISTINCT least(n, 3)", 1), 3000.0, &[1.0 / 3.0; 3]).await;

    let by_seed = "SELECT count(*) FROM seeds,
        LATERAL (SELECT n FROM ten TABLESAMPLE BERNOULLI (20) REPEATABLE (seed)) s GROUP BY n";
    assert_fair(&sql, by_seed, 3000.0, &[0.2; 10]).await;
    for clause in ["BERNOULLI (10) REPEATABLE (1)", "SYSTEM (10) REPEATABLE (2)", "BERNOULLI (10)"]
    {
        let query = format!("SELECT count(*) FROM many TABLESAMPLE {clause} GROUP BY n % 4");
        assert_fair(&sql, &query, 10000.0, &[0.1; 4]).await;
    }
    let both = "SELECT count(*) FROM many a TABLESAMPLE BERNOULLI (50) REPEATABLE (1)
        JOIN many b TABLESAMPLE BERNOULLI (50) REPEATABLE (2) USING (n)";
    assert_fair(&sql, both, 40000.0, &[0.25]).await;
}

#[tokio::test]
async fn views_keep_their_rows_through_a_restart_and_a_dump() {
    async fn contents(sql: &Connection) -> Vec<Vec<String>> {
        let mut contents = Vec::new();
        for view in ["part", "aliased", "starred", "smaller", "drawn", "smooth"] {
            contents.push(sorted(sql, &format!("TABLE public.{view}")).await);
        }
        contents
    }
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 1);
    let sql = server.connect().await;
    sql.run(
        "CREATE TABLE t (id int PRIMARY KEY, x float8);
         INSERT INTO t SELECT n, n % 13 FROM generate_series(1, 100) n;
         CREATE TABLE sizes AS SELECT 40 AS size;
         CREATE MATERIALIZED VIEW part AS SELECT t.id FROM t TABLESAMPLE BERNOULLI (50) REPEATABLE (1);
         CREATE VIEW aliased AS SELECT a.x FROM t AS a -- A comment ends with its line.
           TABLESAMPLE SYSTEM ((SELECT size FROM sizes)) REPEATABLE (2) WHERE id > 5;
         CREATE MATERIALIZED VIEW starred AS SELECT * FROM t TABLESAMPLE BERNOULLI (30) REPEATABLE (3);
         CREATE MATERIALIZED VIEW smaller AS SELECT * FROM part TABLESAMPLE BERNOULLI (50) REPEATABLE (4);
         CREATE MATERIALIZED VIEW drawn AS SELECT sample(x, 5, 5) FROM t;
         CREATE MATERIALIZED VIEW smooth AS SELECT id, kalman(x, 1, 2) OVER (ORDER BY id) FROM t;
         ALTER TABLE t RENAME x TO y; ALTER TABLE t ADD z int;
         ALTER TABLE t RENAME TO u; ALTER TABLE sizes RENAME TO amounts",
    )
    .await;
    let before = contents(&sql).await;
    assert!(before.iter().all(|rows| !rows.is_empty()));
    drop((sql, server));

    let server = TestServer::open(folder.path(), 3);
    assert_eq!(contents(&server.connect().await).await, before);

    let (copy, dump) = (TestServer::start(2), tempfile::NamedTempFile::new().unwrap());
    let dump = dump.path().to_str().unwrap();
    output(program("pg_dump", &["-f", dump, &server.url()])).await;
    output(program("psql", &["-Xq", "-v", "ON_ERROR_STOP=1", "-f", dump, &copy.url()])).await;
    assert_eq!(contents(&copy.connect().await).await, before);
}
