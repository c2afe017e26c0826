//! Each condition of the kernels, with a query or with data that breaks it.

use super::{FELL_BACK, agreed_rows, create_twins, plan_of};
use crate::support::{Connection, TestServer};

async fn graph(weight: &str, edges: &str) -> (TestServer, Connection) {
    TestServer::with(&format!(
        "SET recursion_limit = 200;
         CREATE TABLE e (src int, dst int, w {weight}); INSERT INTO e VALUES {edges};
         CREATE TABLE roots (node int, start {weight}); INSERT INTO roots VALUES (1, 0)"
    ))
    .await
}

/// The best `d` for each node, where `step` is the select list and the rest of the recursive branch.
fn paths(ty: &str, merge: &str, step: &str) -> String {
    format!(
        "WITH MUTUALLY RECURSIVE p (n int, d {ty}) AS (SELECT n, {merge}(d) FROM (
           SELECT node AS n, start AS d FROM roots UNION ALL SELECT {step}) s GROUP BY n)
         SELECT * FROM p"
    )
}

const ADD: &str = "dst, d + w FROM p JOIN e ON src = n";

#[tokio::test]
async fn a_loop_that_is_not_monotone_gets_no_kernel() {
    let (_server, connection) = graph("int", "(1, 2, 5), (1, 3, 1), (3, 2, 1), (2, 4, 1)").await;
    let shortest = paths("int", "min", ADD);
    let cases = [
        // The first value that 2 gets passes this filter, and its final one does not.
        (paths("int", "min", &format!("{ADD} WHERE d <> 2")), "1 0,2 2,3 1", "not monotone"),
        (paths("int", "min", "dst, w - d FROM p JOIN e ON src = n"), "1 0,2 0,3 1,4 1", "not monotone"),
        (paths("int", "min", "dst, a.d + b.d + w FROM p a, p b, e WHERE src = a.n AND b.n = 1"), "1 0,2 2,3 1,4 3", "twice"),
        (paths("int", "min", "dst + 0 * d, d + w FROM p JOIN e ON src = n"), "1 0,2 2,3 1,4 3", "computes a key"),
        (shortest.replace("RECURSIVE", "RECURSIVE (RETURN AT RECURSION LIMIT 2)"), "1 0,2 5,3 1", "RECURSION LIMIT"),
        (shortest.replace("RECURSIVE", "RECURSIVE (ERROR AT RECURSION LIMIT 9)"), "1 0,2 2,3 1,4 3", "RECURSION LIMIT"),
        // A better path to 2 brings a payload that is no better.
        (
            "WITH MUTUALLY RECURSIVE p (n int, d int, via int) AS (SELECT n, min(d), min_by(via, d) FROM (
               SELECT node AS n, start AS d, 0 AS via FROM roots
               UNION ALL SELECT dst, d + w, via * 10 + n FROM p JOIN e ON src = n) s GROUP BY n)
             SELECT n, via FROM p"
                .to_owned(),
            "1 0,2 13,3 1,4 132",
            "one min or max",
        ),
        // A union selects none of its inputs.
        (
            "WITH MUTUALLY RECURSIVE p (n int, seen int[]) AS (SELECT n, set_union(seen) FROM (
               SELECT dst AS n, ARRAY[src] AS seen FROM e
               UNION ALL SELECT dst, seen FROM p JOIN e ON src = n) s GROUP BY n)
             SELECT * FROM p"
                .to_owned(),
            "2 {1,3},3 {1},4 {1,2,3}",
            "one min or max",
        ),
        // Another binding remembers the values of early rounds.
        (
            shortest.replace("SELECT * FROM p", ", ever (n int, d int) AS (SELECT * FROM p UNION SELECT * FROM ever) SELECT * FROM ever"),
            "1 0,2 2,2 5,3 1,4 3,4 6",
            "does not follow edges",
        ),
        (
            shortest.replace(
                "SELECT * FROM p",
                ", far (n int) AS (SELECT n FROM p WHERE d = 5
                   UNION SELECT n FROM far UNION SELECT dst FROM far JOIN e ON src = n) SELECT * FROM far",
            ),
            "2,4",
            "each other's rounds",
        ),
        // The reader wants more than the least value.
        (
            "WITH RECURSIVE p (n, d) AS (SELECT * FROM roots UNION ALL SELECT dst, d + w FROM p JOIN e ON src = n)
             SELECT n, min(d) FROM p WHERE d > 2 GROUP BY n"
                .to_owned(),
            "2 5,4 3",
            "computes a key",
        ),
        (
            "WITH RECURSIVE r (n) AS (SELECT node FROM roots UNION ALL SELECT dst FROM r JOIN e ON src = n)
             SELECT * FROM r"
                .to_owned(),
            "1,2,2,3,4,4",
            "counts every path",
        ),
    ];
    for (at, (query, rows, cause)) in cases.into_iter().enumerate() {
        let name = format!("v{at}");
        create_twins(&connection, &name, &query).await;
        assert_eq!(agreed_rows(&connection, &name).await.join(","), rows, "{query}");
        let plan = plan_of(&connection, &name).await;
        assert!(plan.contains(cause) && !plan.contains("repair on delete"), "{query}\n{plan}");
    }
}

#[tokio::test]
async fn data_that_breaks_a_condition_hands_the_view_to_the_plain_plan() {
    let widest = "dst, least(d, w) FROM p JOIN e ON src = n";
    let product = "dst, d * w FROM p JOIN e ON src = n";
    let simple =
        "WITH RECURSIVE p (n, d, seen) AS (SELECT node, start, ARRAY[node] FROM roots UNION ALL
        SELECT dst, d + w, seen || dst FROM p JOIN e ON src = n WHERE NOT dst = ANY (seen))
        SELECT n, min(d) FROM p GROUP BY n";
    let cases = [
        // `least` ignores the NULL, which is the worst value, and gives 3 a better one than 0 would.
        (
            "int",
            paths("int", "max", widest),
            "INSERT INTO roots VALUES (7, NULL); INSERT INTO e VALUES (7, 3, 8)",
            "1 0,2 0,3 8,7 NULL",
        ),
        (
            "float8",
            paths("float8", "min", ADD),
            "INSERT INTO roots VALUES (1, '-inf'); UPDATE e SET w = 'inf' WHERE dst = 3",
            "1 -Infinity,2 -Infinity,3 NaN",
        ),
        (
            "float8",
            paths("float8", "max", widest),
            "UPDATE roots SET start = 'NaN'",
            "1 NaN,2 5,3 1",
        ),
        (
            "numeric",
            paths("numeric", "min", ADD),
            "UPDATE e SET w = 'NaN' WHERE dst = 3",
            "1 0,2 5,3 NaN",
        ),
        (
            "numeric",
            paths("numeric", "max", widest),
            "UPDATE roots SET start = 5.0",
            "1 5.0,2 5.0,3 1",
        ),
        (
            "int",
            paths("int", "min", product),
            "UPDATE roots SET start = 2; UPDATE e SET w = -1 WHERE dst = 3",
            "1 2,2 10,3 -10",
        ),
        // A cycle that improves, but not for ever.
        (
            "int",
            paths("int", "min", "dst, greatest(d + w, -40) FROM p JOIN e ON src = n"),
            "INSERT INTO e VALUES (3, 3, -1); INSERT INTO e SELECT 3, 3, 0",
            "1 0,2 5,3 -40",
        ),
        ("int", simple.to_owned(), "INSERT INTO e VALUES (3, 2, -9)", "1 0,2 5,3 6"),
        ("int", simple.to_owned(), "INSERT INTO e VALUES (3, NULL, 1)", "1 0,2 5,3 6"),
    ];
    for (ty, query, write, rows) in cases {
        let (_server, connection) = graph(ty, "(1, 2, 5), (2, 3, 1)").await;
        create_twins(&connection, "v", &query).await;
        assert!(!plan_of(&connection, "v").await.contains(FELL_BACK), "{query}");
        connection.run(&format!("BEGIN; {write}")).await;
        assert_eq!(agreed_rows(&connection, "v").await.join(","), rows, "uncommitted: {query}");
        connection.run("COMMIT").await;
        assert_eq!(agreed_rows(&connection, "v").await.join(","), rows, "{query}");
    }
}

#[tokio::test]
async fn a_key_with_two_spellings_shows_the_least() {
    let (_server, connection) = graph("numeric", "(1, 2, 2.50), (1, 3, 2.5)").await;
    let query = "WITH RECURSIVE r (n) AS (SELECT 1::numeric UNION SELECT w FROM r JOIN e ON src = n) TABLE r";
    create_twins(&connection, "v", query).await;
    assert_eq!(agreed_rows(&connection, "v").await, ["1", "2.5"]);
    assert!(plan_of(&connection, "v").await.contains(FELL_BACK));
    connection.run("DELETE FROM e WHERE dst = 3").await;
    assert_eq!(agreed_rows(&connection, "v").await, ["1", "2.50"]);
}

#[tokio::test]
async fn only_final_values_raise_errors() {
    // The direct edge gives 2 a value that overflows on the way to 4, but it is not the final one.
    let (_server, connection) =
        graph("int", "(1, 2, 2147483647), (1, 3, 1), (3, 2, 1), (2, 4, 1)").await;
    create_twins(&connection, "v", &paths("int", "min", ADD)).await;
    assert_eq!(agreed_rows(&connection, "v").await, ["1 0", "2 2", "3 1", "4 3"]);
    connection.run("DELETE FROM e WHERE src = 3").await;
    assert_eq!(connection.error("TABLE v").await.code().code(), "22003");
    assert!(plan_of(&connection, "v").await.contains(FELL_BACK));
    connection.run("INSERT INTO e VALUES (3, 2, 2)").await;
    assert_eq!(agreed_rows(&connection, "v").await, ["1 0", "2 3", "3 1", "4 4"]);
    assert!(plan_of(&connection, "v").await.contains("repair on delete"));
    connection.run("INSERT INTO e VALUES (4, 5, 1)").await;
    assert_eq!(agreed_rows(&connection, "v").await.len(), 5);
}

#[tokio::test]
async fn a_negative_cycle_is_an_error_until_it_is_removed() {
    for ty in ["int", "float8", "numeric"] {
        let (_server, connection) = graph(ty, "(1, 2, 5), (1, 3, 7), (3, 2, -4), (2, 4, 1)").await;
        create_twins(&connection, "v", &paths(ty, "min", ADD)).await;
        assert_eq!(agreed_rows(&connection, "v").await, ["1 0", "2 3", "3 7", "4 4"]);
        connection.run("INSERT INTO e VALUES (4, 3, 2)").await;
        for write in ["INSERT INTO e VALUES (4, 5, 1)", "DELETE FROM e WHERE dst = 2 AND src = 1"] {
            for view in ["TABLE v", "TABLE v_plain"] {
                assert_eq!(connection.error(view).await.code().code(), "54001");
            }
            connection.run(write).await;
        }
        // A cycle of length zero is no error, and holds up nothing once it is cut off.
        connection.run("UPDATE e SET w = 3 WHERE src = 4 AND dst = 3").await;
        assert_eq!(agreed_rows(&connection, "v").await, ["1 0", "2 3", "3 7", "4 4", "5 5"]);
        connection.run("DELETE FROM e WHERE src = 1").await;
        assert_eq!(agreed_rows(&connection, "v").await, ["1 0"]);
        assert!(!plan_of(&connection, "v").await.contains(FELL_BACK));
    }
}

#[tokio::test]
async fn the_forests_of_several_workers_merge() {
    let (_server, connection) =
        TestServer::with("CREATE TABLE e (src int, dst int) WITH (append_only = true)").await;
    let query = "WITH MUTUALLY RECURSIVE links (a int, b int) AS (TABLE e UNION SELECT dst, src FROM e),
        l (n int, c int) AS (SELECT n, min(c) FROM (
          SELECT a AS n, a AS c FROM links UNION ALL SELECT b, c FROM l JOIN links ON a = n) s GROUP BY n)
        SELECT c, count(*) FROM l GROUP BY c";
    create_twins(&connection, "v", query).await;
    assert!(plan_of(&connection, "v").await.contains("union-find"));
    let cliques =
        "SELECT a, b FROM generate_series(0, 59) a, generate_series(0, 59) b WHERE a % 3 = b % 3";
    connection.run(&format!("INSERT INTO e {cliques}")).await;
    assert_eq!(agreed_rows(&connection, "v").await, ["0 20", "1 20", "2 20"]);
    connection.run("INSERT INTO e VALUES (70, 70), (1, NULL), (NULL, 71), (5, 4), (4, 5)").await;
    assert_eq!(agreed_rows(&connection, "v").await, ["0 20", "1 41", "70 1", "71 1"]);
}

#[tokio::test]
async fn a_kernel_has_no_rounds_to_count() {
    let (_server, connection) = graph("int", "(1, 2, 1)").await;
    connection.run("INSERT INTO e SELECT n, n + 1, 1 FROM generate_series(2, 3000) n").await;
    create_twins(&connection, "v", &paths("int", "min", ADD)).await;
    assert_eq!(connection.rows("SELECT max(d) FROM v").await, ["3000"]);
    assert_eq!(connection.error("TABLE v_plain").await.code().code(), "54001");
    // So many deletes make the kernel renumber what is left.
    connection.run("DELETE FROM e WHERE src BETWEEN 2 AND 2997").await;
    connection.run("INSERT INTO e VALUES (2, 2999, 4)").await;
    assert_eq!(agreed_rows(&connection, "v").await, ["1 0", "2 1", "2999 5", "3000 6", "3001 7"]);
}

#[tokio::test]
async fn a_loop_with_no_kernel_still_keeps_only_the_least() {
    let (_server, connection) = graph("int", "(1, 2, 1), (1, 2, 2)").await;
    // There are 2^60 paths, of nearly as many lengths.
    let edges = "SELECT n, n + 1, w FROM generate_series(2, 60) n, LATERAL (VALUES (1), (1 + n * n * n)) v (w)";
    connection.run(&format!("INSERT INTO e {edges}")).await;
    connection
        .run(
            "CREATE MATERIALIZED VIEW v AS WITH RECURSIVE p (n, d, hops) AS (SELECT node, start, 0 FROM roots
               UNION ALL SELECT dst, d + w, hops + 1 FROM p JOIN e ON src = n WHERE hops < 50)
             SELECT n, min(d) FROM p GROUP BY n",
        )
        .await;
    assert_eq!(connection.rows("SELECT count(*), max(min) FROM v").await, ["51 50"]);
}
