//! Statements of many terms end in an answer, or are refused.

use crate::support::TestServer;

const TERMS: usize = 12_000;

fn list(separator: &str, term: impl Fn(usize) -> String) -> String {
    (0..TERMS).map(term).collect::<Vec<_>>().join(separator)
}

/// Balanced, so that no limit on depth applies.
fn tree(operator: &str, terms: &[String]) -> String {
    match terms.split_at(terms.len() / 2) {
        ([], [only]) => only.clone(),
        (left, right) => format!("({} {operator} {})", tree(operator, left), tree(operator, right)),
    }
}

#[tokio::test]
async fn many_terms_get_an_answer_or_an_error() {
    let (_server, connection) = TestServer::with("CREATE TABLE t AS SELECT 7 AS n").await;
    let terms = |term: fn(usize) -> String| (0..TERMS).map(term).collect::<Vec<_>>();
    let nested =
        |open: &str, close: &str| format!("{}1{}", open.repeat(TERMS), close.repeat(TERMS));
    let numbers = list(",", |i| i.to_string());
    let cases = [
        (format!("SELECT n FROM t WHERE {}", list(" OR ", |i| format!("n = {i}"))), Ok("7")),
        (format!("SELECT n FROM t WHERE n IN ({numbers})"), Ok("7")),
        (
            format!("SELECT CASE n {} END FROM t", list(" ", |i| format!("WHEN {i} THEN {i}"))),
            Ok("7"),
        ),
        (format!("SELECT min(n) FROM (VALUES {}) v (n)", list(",", |i| format!("({i})"))), Ok("0")),
        (format!("SELECT {} FROM t", tree("+", &terms(|_| "n".into()))), Ok("84000")),
        (format!("SELECT {} FROM t", list("+", |_| "n".into())), Err("54001")),
        (format!("SELECT {} FROM t", list("||", |_| "'x'".into())), Err("54001")),
        (list(" UNION ", |i| format!("SELECT {i}")), Err("54001")),
        (tree("UNION ALL", &terms(|i| format!("SELECT {i}"))), Err("54001")),
        (
            format!("SELECT 1 FROM {}", tree("CROSS JOIN", &terms(|i| format!("t t{i}")))),
            Err("54001"),
        ),
        (format!("SELECT 1 WHERE {}", list(" OR ", |_| "EXISTS (TABLE t)".into())), Err("54001")),
        (format!("SELECT array_agg(n ORDER BY {numbers}) FROM t"), Err("54011")),
        (format!("SELECT {}", nested("(", ")")), Err("54001")),
        (format!("SELECT ARRAY{}", nested("[", "]")), Err("54001")),
        (format!("SELECT '{}'::jsonb", nested("[", "]")), Err("54001")),
        (format!("SELECT '{}'::int[]", nested("{", "}")), Err("54000")),
    ];
    for (query, expected) in cases {
        let view =
            format!("CREATE MATERIALIZED VIEW v AS {query}; TABLE v; DROP MATERIALIZED VIEW v");
        for sql in [&query, &view] {
            match expected {
                Ok(value) => assert_eq!(connection.rows(sql).await, [value], "{:.60}", sql),
                Err(state) => {
                    assert_eq!(connection.error(sql).await.code().code(), state, "{sql:.60}")
                }
            }
        }
    }
}
