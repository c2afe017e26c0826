//! Many ways of writing a loop, over several types and under random writes.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{FELL_BACK, agreed_rows, create_twins, plan_of};
use crate::support::{TestServer, seed};

/// Over `e (src, dst, w)` and `roots (node, start)`. `{N}` is the type of a node, `{W}` of a weight.
struct Loop {
    /// Its method if no row is ever deleted.
    method: &'static str,
    query: &'static str,
}

const fn worklist(query: &'static str) -> Loop {
    Loop { method: "worklist", query }
}

const fn union_find(query: &'static str) -> Loop {
    Loop { method: "union-find", query }
}

const LOOPS: &[Loop] = &[
    worklist(
        "WITH RECURSIVE r (n) AS (SELECT node FROM roots UNION SELECT dst FROM r JOIN e ON src = n)
         SELECT n FROM r",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE r (n {N}) AS (SELECT node FROM roots UNION SELECT n FROM r
           UNION SELECT dst FROM e WHERE src IN (SELECT n FROM r) AND w > 1)
         SELECT n FROM r",
    ),
    union_find(
        "WITH RECURSIVE r (n) AS (SELECT node FROM roots UNION SELECT dst FROM links, r WHERE n = src)
         SELECT n FROM r",
    ),
    worklist(
        "WITH RECURSIVE c (a, b) AS (SELECT src, dst FROM e UNION SELECT a, dst FROM c JOIN e ON src = b)
         SELECT * FROM c",
    ),
    worklist(
        "WITH RECURSIVE c (a, b) AS (SELECT src, dst FROM e
           UNION SELECT src, b FROM e JOIN c ON dst = a WHERE src <> b)
         SELECT a, count(*) FROM c GROUP BY a",
    ),
    worklist(
        "WITH RECURSIVE r (n) AS (SELECT node FROM roots UNION
           SELECT two.dst FROM r JOIN e one ON one.src = n JOIN e two ON two.src = one.dst
           JOIN e other ON other.dst = n)
         SELECT n FROM r",
    ),
    worklist(
        "WITH RECURSIVE r (n, w) AS (SELECT dst, 1::{W} FROM e WHERE w = 1
           UNION SELECT dst, e.w FROM r JOIN e ON (src, e.w) = (n, r.w))
         SELECT * FROM r",
    ),
    union_find(
        "WITH MUTUALLY RECURSIVE l (n {N}, c {N}) AS (SELECT n, min(c) FROM (
           SELECT src AS n, src AS c FROM links
           UNION ALL SELECT dst, c FROM l JOIN links ON src = n) s GROUP BY n)
         SELECT * FROM l",
    ),
    union_find(
        "WITH MUTUALLY RECURSIVE
           l (c {N}, n {N}) AS (SELECT max(c), n FROM offers GROUP BY n),
           offers (n {N}, c {N}) AS (SELECT node, node FROM roots
             UNION SELECT dst, max(c) FROM l JOIN e ON src = n GROUP BY dst
             UNION SELECT src, c FROM l JOIN e ON dst = n)
         SELECT * FROM l",
    ),
    union_find(
        "WITH RECURSIVE l (n, c) AS (SELECT src, src FROM links
           UNION SELECT dst, c FROM l JOIN links ON src = n)
         SELECT n, min(c) FROM l GROUP BY n",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE l (n {N}, c {N}) AS (SELECT n, min(c) FROM (
           SELECT src AS n, dst AS c FROM e
           UNION ALL SELECT dst, c FROM l JOIN e ON src = n WHERE c < dst) s GROUP BY n)
         SELECT * FROM l",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE p (n {N}, d {W}) AS (SELECT n, min(d) FROM (
           SELECT node AS n, start AS d FROM roots
           UNION ALL SELECT dst, d + w FROM p JOIN e ON src = n) s GROUP BY n)
         SELECT * FROM p",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE p (a {N}, n {N}, d {W}) AS (
           SELECT DISTINCT ON (a, n) a, n, d FROM (SELECT src AS a, dst AS n, w AS d FROM e
           UNION ALL SELECT a, dst, w + d FROM p JOIN links ON src = n) s ORDER BY a, n, d)
         SELECT * FROM p",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE p (n {N}, d {W}) AS (SELECT n, min(d) FROM (
           SELECT node AS n, start AS d FROM roots
           UNION ALL SELECT dst, d + w FROM p JOIN e ON src = n
           UNION ALL SELECT src, d * 2 + 1 FROM p JOIN e ON dst = n WHERE d < 9) s GROUP BY n)
         SELECT * FROM p",
    ),
    worklist(
        "WITH RECURSIVE p (n, d) AS (SELECT node, start FROM roots
           UNION SELECT dst, d + w FROM p JOIN e ON src = n WHERE d + w <= 12)
         SELECT n, min(d) FROM p GROUP BY n",
    ),
    worklist(
        "WITH RECURSIVE p (n, hops) AS (SELECT node, 0 FROM roots
           UNION ALL SELECT dst, hops + 1 FROM p JOIN e ON src = n WHERE hops < 3)
         SELECT DISTINCT n FROM p",
    ),
    worklist(
        "WITH RECURSIVE p (n, d) AS (SELECT node, start FROM roots
           UNION ALL SELECT dst, d + w FROM p JOIN e ON src = n WHERE src < dst)
         SELECT DISTINCT ON (n) n, d FROM p ORDER BY n, d",
    ),
    worklist(
        "WITH RECURSIVE p (n, d, seen) AS (SELECT node, start, ARRAY[node] FROM roots WHERE node IS NOT NULL
           UNION ALL SELECT dst, d + w, seen || dst FROM p JOIN known ON src = n WHERE dst <> ALL (seen))
         SELECT n, min(d) FROM p GROUP BY n",
    ),
    worklist(
        "WITH RECURSIVE p (n, d) AS (SELECT node, start FROM roots WHERE node IS NOT NULL
           UNION ALL SELECT dst, d + w FROM p JOIN known ON src = n) CYCLE n SET closed USING seen
         SELECT n, min(d) FROM p WHERE NOT closed GROUP BY n",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE p (n {N}, d {W}) AS (SELECT n, max(d) FROM (
           SELECT node AS n, coalesce(start, 9) AS d FROM roots
           UNION ALL SELECT dst, least(d, w) FROM p JOIN e ON src = n) s GROUP BY n)
         SELECT * FROM p",
    ),
    worklist(
        "WITH RECURSIVE p (n, d) AS (SELECT node, 9::{W} FROM roots
           UNION SELECT dst, CASE WHEN w < d THEN w ELSE d END FROM p JOIN links ON src = n)
         SELECT n, max(d) FROM p GROUP BY n",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE p (n {N}, d {W}) AS (SELECT n, min(d) + 1 FROM (
           SELECT node AS n, start AS d FROM roots
           UNION ALL SELECT dst, d + w FROM p JOIN e ON src = n) s GROUP BY n HAVING min(d) < 9)
         SELECT * FROM p",
    ),
    worklist(
        "WITH RECURSIVE r (n) AS (SELECT node FROM roots
           UNION SELECT CASE WHEN src = n THEN dst ELSE src END FROM r JOIN e ON n IN (src, dst))
         SELECT n FROM r",
    ),
    worklist(
        "WITH RECURSIVE r (n) AS (SELECT node FROM roots UNION
           SELECT unnest(next) FROM r JOIN lists ON src = n)
         SELECT node, count(n) FROM roots LEFT JOIN r ON n < node GROUP BY node",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE
           ints (a int, b int) AS (SELECT src::int, dst::int FROM e),
           l (n int, c int) AS (SELECT b, least(b, min(c)) FROM ints LEFT JOIN l ON n = a GROUP BY b)
         SELECT * FROM l",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE t (n {N}, at {W}) AS (SELECT n, min(at) FROM (
           SELECT node AS n, start AS at FROM roots
           UNION ALL SELECT dst, w FROM t JOIN e ON src = n WHERE at <= w) s GROUP BY n)
         SELECT * FROM t",
    ),
    worklist(
        "WITH MUTUALLY RECURSIVE
           r (n {N}) AS (SELECT node FROM roots UNION SELECT dst FROM r JOIN e ON src = n),
           back (n {N}) AS (SELECT n FROM r UNION SELECT src FROM back JOIN e ON dst = n)
         SELECT * FROM back EXCEPT SELECT * FROM r",
    ),
];

/// The types of a node and of a weight.
const TYPES: [[&str; 2]; 4] =
    [["bigint", "int"], ["text", "float8"], ["numeric", "numeric"], ["int", "real"]];

const COMMITS: usize = 14;

fn number(rng: &mut StdRng, below: u32) -> String {
    if rng.random_ratio(1, 12) {
        "NULL".to_owned()
    } else {
        format!("'{}'", rng.random_range(0..below))
    }
}

fn change(rng: &mut StdRng, deletes: bool) -> String {
    let [a, b, w] = [9, 9, 5].map(|below| number(rng, below));
    match rng.random_range(0..8) {
        0 if deletes => format!("DELETE FROM roots WHERE node <= {a};"),
        1..3 if deletes => {
            format!("DELETE FROM e WHERE src = {a} OR dst IS NOT DISTINCT FROM {b};")
        }
        3 if deletes => format!("UPDATE e SET w = {w} WHERE src = {a};"),
        4 => format!("INSERT INTO roots VALUES ({a}, {w});"),
        _ => format!("INSERT INTO e VALUES ({a}, {b}, {w});"),
    }
}

async fn check(types: [&str; 2], append_only: bool, workers: usize, rng: &mut StdRng) {
    let server = TestServer::start(workers);
    let connection = server.connect().await;
    let typed = |sql: &str| sql.replace("{N}", types[0]).replace("{W}", types[1]);
    let options = format!("WITH (append_only = {append_only})");
    let setup = format!(
        "CREATE TABLE e (src {{N}}, dst {{N}}, w {{W}}) {options};
         CREATE TABLE roots (node {{N}}, start {{W}}) {options};
         CREATE VIEW links AS SELECT src, dst, w FROM e UNION ALL SELECT dst, src, w FROM e;
         CREATE MATERIALIZED VIEW lists AS SELECT src, ARRAY[dst, src] AS next FROM e;
         CREATE VIEW known AS SELECT * FROM e WHERE src IS NOT NULL AND dst IS NOT NULL"
    );
    connection.run(&typed(&setup)).await;
    connection.run(&(0..6).map(|_| change(rng, false)).collect::<String>()).await;
    for (at, of) in LOOPS.iter().enumerate() {
        create_twins(&connection, &format!("loop{at}"), &typed(of.query)).await;
    }
    let mut rows = 0;
    for commit in 0..COMMITS {
        let sql: String = (0..rng.random_range(1..4)).map(|_| change(rng, !append_only)).collect();
        println!("{sql}");
        // The last commit is left open, so that the views are computed over its own writes.
        let begin = if commit + 1 == COMMITS { "BEGIN;" } else { "" };
        connection.run(&format!("{begin} {sql}")).await;
        for at in 0..LOOPS.len() {
            rows += agreed_rows(&connection, &format!("loop{at}")).await.len();
        }
    }
    assert!(rows > 0);
    for (at, of) in LOOPS.iter().enumerate() {
        let plan = plan_of(&connection, &format!("loop{at}")).await;
        let method = if append_only { of.method } else { "repair" };
        assert!(plan.contains(method), "{} should use {method}:\n{plan}", typed(of.query));
        assert!(!plan.contains(FELL_BACK), "{}\n{plan}", typed(of.query));
    }
}

#[tokio::test]
async fn kernels_agree_with_rounds() {
    let mut rng = StdRng::seed_from_u64(seed());
    for (at, types) in TYPES.into_iter().enumerate() {
        for append_only in [false, true] {
            println!("{types:?}, append_only = {append_only}");
            let workers = if at % 2 == usize::from(append_only) { 1 } else { 3 };
            check(types, append_only, workers, &mut rng).await;
        }
    }
}
