//! Plans that the optimizer chooses only for suitable data, against PostgreSQL under random writes.

use rand::prelude::*;

use crate::support::{Connection, Postgres, TestServer, WORKER_COUNTS, seed};

const COMMITS: usize = 12;

/// No table has a key, so owners repeat. One node has most of the edges.
const SETUP: &str = "
    DROP TABLE IF EXISTS owners, items, edges, a, b, c;
    CREATE TABLE owners (n int, k int, v int, note text);
    CREATE TABLE items (n int, k int, v int, price numeric);
    CREATE TABLE edges (n int, k int, v int);
    INSERT INTO owners SELECT n, nullif(n % 50, 7), n % 5, 'note ' || n FROM generate_series(1, 60) n;
    INSERT INTO items SELECT n, nullif(n * 7 % 55, 9), nullif(n % 23, 3), round(n % 90 / 8.0, n % 3)
    FROM generate_series(1, 1500) n;
    INSERT INTO edges
    SELECT n, CASE WHEN n % 3 = 0 THEN 0 ELSE n % 97 END, CASE WHEN n % 3 = 1 THEN 0 ELSE n * 5 % 89 END
    FROM generate_series(1, 450) n;
    CREATE TABLE a AS SELECT * FROM edges WHERE n % 3 = 2;
    CREATE TABLE b AS TABLE a;
    CREATE TABLE c AS TABLE a;
    CREATE INDEX ON a (v); CREATE INDEX ON b (k); CREATE INDEX ON b (v); CREATE INDEX ON c (k)";

/// Each query, with something that its plan must have so many times.
const VIEWS: [(&str, &str, usize); 11] = [
    (
        "SELECT o.v, count(*) AS n, count(i.v), sum(price), min(i.v), max(price), avg(i.v)
         FROM owners o JOIN items i USING (k) GROUP BY 1",
        "Aggregate",
        2,
    ),
    (
        "SELECT n FROM owners o WHERE v * 70 < (SELECT sum(v) FROM items WHERE k = o.k)",
        "Aggregate",
        2,
    ),
    (
        "SELECT note, sum(i.v), count(*) FROM owners o JOIN items i USING (k)
         WHERE o.k IN (SELECT k FROM items GROUP BY k HAVING sum(v) > 290) GROUP BY note",
        "Scan items",
        1,
    ),
    (
        "SELECT o.k, count(*) AS n, count(i.v), sum(i.v) AS s, sum(price), min(price),
                count(DISTINCT i.v) AS kinds
         FROM owners o LEFT JOIN items i ON i.k = o.k AND i.n % 4 > 0 GROUP BY o.k",
        "Join on",
        0,
    ),
    (
        "SELECT k, note, v FROM (
           SELECT k, note, i.v, row_number() OVER (PARTITION BY k ORDER BY i.v DESC, note) AS place
           FROM owners o JOIN items i USING (k) WHERE i.v > o.v) ranked WHERE place <= 2",
        "Top 2",
        2,
    ),
    (
        "SELECT k, n FROM (SELECT k, n, rank() OVER (PARTITION BY k ORDER BY v) FROM items) ranked
         WHERE rank = 1",
        "Window",
        0,
    ),
    (
        "SELECT i.n FROM owners o JOIN items i USING (k)
         EXCEPT ALL SELECT i.v * o.n FROM owners o JOIN items i USING (k)",
        "Scan items",
        1,
    ),
    (
        "SELECT x.k, count(*) FROM edges x, edges y, edges z
         WHERE x.v = y.k AND y.v = z.k AND z.v = x.k AND x.k < y.k GROUP BY 1",
        "(degree > degree)",
        3,
    ),
    (
        "WITH links AS (SELECT k, v FROM edges UNION SELECT v, k FROM edges)
         SELECT x.k, x.v, y.v AS w FROM links x, links y, links z
         WHERE x.v = y.k AND y.v = z.v AND z.k = x.k",
        "(degree > degree)",
        3,
    ),
    (
        "SELECT n FROM owners o
         WHERE v > (SELECT avg(v) FROM owners) AND NOT EXISTS (SELECT FROM a WHERE k = o.k)",
        "Threshold",
        1,
    ),
    ("SELECT a.n, c.v FROM a, b, c WHERE a.v = b.k AND b.v = c.k AND a.n <> c.n", "sharing", 6),
];

#[tokio::test]
async fn rewritten_views_agree_with_postgresql() {
    let (postgres, mut random) = (Postgres::start(), StdRng::seed_from_u64(seed()));
    let theirs = postgres.connect().await;
    for workers in WORKER_COUNTS {
        // With a folder, views start on a commit while it is being synced.
        let folder = tempfile::tempdir().unwrap();
        let server = TestServer::open(folder.path(), workers);
        let mine = server.connect().await;
        mine.run(SETUP).await;
        theirs.run(SETUP).await;
        for (at, (query, mark, count)) in VIEWS.into_iter().enumerate() {
            mine.run(&format!("CREATE MATERIALIZED VIEW v{at} AS {query}")).await;
            let plan = mine.rows(&format!("EXPLAIN MATERIALIZED VIEW v{at}")).await;
            let operators = plan.iter().take_while(|line| !line.starts_with("Verdict"));
            let found = operators.filter(|line| line.contains(mark)).count();
            assert_eq!(found, count, "{mark} in {query}\n{}", plan.join("\n"));
        }
        for commit in 0..COMMITS {
            let writes: String = (0..3).map(|_| write(&mut random)).collect();
            theirs.run(&writes).await;
            mine.run(&format!("BEGIN; {writes}")).await;
            if commit % 4 == 0 {
                compare(&mine, &theirs, &writes).await;
            }
            mine.run("COMMIT").await;
            compare(&mine, &theirs, &writes).await;
        }
    }
}

fn write(random: &mut StdRng) -> String {
    let table = ["owners", "items", "edges", "a", "b", "c"].choose(random).unwrap();
    let step = [3, 29, 400].choose(random).unwrap();
    let some = format!("n % {step} = {}", random.random_range(0..3));
    match random.random_range(0..4) {
        0 => format!("DELETE FROM {table} WHERE {some};"),
        1 => format!("INSERT INTO {table} SELECT * FROM {table} WHERE {some};"),
        2 => format!("UPDATE {table} SET k = (n + {}) % 53 WHERE {some};", random.random::<u8>()),
        _ => format!("UPDATE {table} SET v = nullif(n % 11, 4) WHERE {some};"),
    }
}

async fn compare(mine: &Connection, theirs: &Connection, writes: &str) {
    let sorted = async |connection: &Connection, sql: &str| {
        let mut rows = connection.rows(sql).await;
        // Which of several equal values is shown is free.
        let plain = |word: &str| match word.contains('.') {
            true => word.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => word.to_owned(),
        };
        rows.iter_mut()
            .for_each(|row| *row = row.split(' ').map(plain).collect::<Vec<_>>().join(" "));
        rows.sort();
        rows
    };
    for (at, (query, ..)) in VIEWS.into_iter().enumerate() {
        let expected = sorted(theirs, query).await;
        assert!(sorted(mine, &format!("TABLE v{at}")).await == expected, "{query}\nafter {writes}");
    }
}

#[tokio::test]
async fn a_few_rows_seek_their_matches_in_a_skewed_table() {
    let (_server, connection) = TestServer::with(
        "CREATE TABLE owners AS SELECT k FROM generate_series(1, 500) k;
         CREATE TABLE items AS SELECT n % 2 * n % 500 AS k, n FROM generate_series(1, 10000) n;
         CREATE INDEX by_owner ON items (k)",
    )
    .await;
    for condition in ["true", "n + 1 > 10"] {
        let query = format!(
            "SELECT o.k, count(n) FROM owners o LEFT JOIN items i ON i.k = o.k AND {condition}
             WHERE o.k = 77 GROUP BY o.k"
        );
        assert_eq!(connection.rows(&query).await, ["77 20"]);
        let plan = connection.rows(&format!("EXPLAIN {query}")).await.join("\n");
        assert!(plan.contains("sharing by_owner"), "{plan}");
    }
}
