//! The shapes of plans, and what is refused where PostgreSQL has an answer.

use tidewell_data::{Env, Value};
use tidewell_plan::{RecursionLimit, Rel};

use crate::Database;

#[test]
fn predicates_follow_three_valued_logic() {
    let database = Database::new();
    for (text, expected) in [
        ("(1, 2) < (1, 3)", Some(true)),
        ("(1, 2) <= (1, 2)", Some(true)),
        ("(2, NULL) < (1, 3)", Some(false)),
        ("(NULL, 1) < (1, 3)", None),
        ("(1, NULL) <> (2, 3)", Some(true)),
        ("(1, NULL) IS NOT NULL", Some(false)),
        ("(1, NULL) IS DISTINCT FROM (1, NULL)", Some(false)),
        ("(1, 2) NOT IN ((1, 3), (2, 2))", Some(true)),
        ("1 NOT IN (2, NULL)", None),
        ("2.50 IN (1, 2.5)", Some(true)),
        ("2 BETWEEN SYMMETRIC 3 AND 1", Some(true)),
        ("2 NOT BETWEEN 3 AND 1", Some(true)),
        ("NULL IS NOT FALSE", Some(true)),
        ("nullif(true, true)", None),
    ] {
        let query = database.query(&format!("SELECT {text}"));
        let value = query.output.rel.exprs()[0].evaluate_constant(&Env::default()).unwrap();
        assert_eq!(
            value,
            expected.map_or(Value::Null, |truth| Value::Word(truth.into())),
            "{text}"
        );
    }
}

#[test]
fn misspellings_get_hints() {
    let mut database = Database::new();
    database.run("CREATE TABLE edges (weight int)");
    for (text, wanted) in [
        ("SELECT wieght FROM edges", "\"edges.weight\""),
        ("TABLE edgs", "\"edges\""),
        ("SELECT cuont(*)", "\"count\""),
        ("UPDATE edges SET weigth = 1", "\"weight\""),
    ] {
        assert!(database.error(text).hint.as_ref().unwrap().contains(wanted), "{text}");
    }
}

#[test]
fn a_step_that_does_not_distribute_counts_its_rounds() {
    let database = Database::new();
    let recursion = |step| format!("WITH RECURSIVE r (i) AS (SELECT 1 UNION {step}) TABLE r");
    let counts_rounds = |step| {
        let mut counts = false;
        database.query(&recursion(step)).output.rel.walk(&mut |rel| {
            counts |= matches!(rel, Rel::Loop { bindings, .. } if bindings[0].value.columns.len() > 1);
        });
        counts
    };
    for step in [
        "ALL SELECT DISTINCT i FROM r",
        "ALL (TABLE r UNION ALL SELECT 2)",
        "(TABLE r LIMIT 1)",
        "(TABLE r INTERSECT SELECT 1)",
        "SELECT max(i) FROM (TABLE r) s",
        "(WITH s AS (TABLE r) SELECT s.i FROM s, s z)",
    ] {
        assert!(counts_rounds(step), "{step}");
    }
    for step in ["SELECT DISTINCT i FROM r", "ALL (WITH s AS (TABLE r) TABLE s UNION ALL TABLE s)"]
    {
        assert!(!counts_rounds(step), "{step}");
    }
    let mutual = database.error("WITH RECURSIVE p AS (TABLE q), q AS (TABLE p) TABLE p");
    assert_eq!(mutual.state.code(), "0A000");
}

#[test]
fn the_readers_guard_replaces_a_views() {
    let mut database = Database::new();
    database.run(
        "CREATE VIEW w AS WITH MUTUALLY RECURSIVE (RETURN AT RECURSION LIMIT 3) p (i bigint) AS
         (WITH MUTUALLY RECURSIVE q (i int) AS (TABLE p UNION SELECT 1.5) TABLE q) TABLE p",
    );
    database.recursion_limit = 7;
    let mut limits = Vec::new();
    database.query("TABLE w").output.rel.walk(&mut |rel| {
        if let Rel::Loop { limit, .. } = rel {
            limits.push(*limit);
        }
    });
    assert_eq!(limits, [RecursionLimit::ReturnAt(3), RecursionLimit::Guard(7)]);
}

#[test]
fn a_maintained_query_depends_on_the_data_alone() {
    let mut database = Database::new();
    database.run("CREATE VIEW w AS SELECT random()");
    for text in ["CREATE MATERIALIZED VIEW m AS TABLE w", "TAIL w", "SUBSCRIBE (SELECT $1::int)"] {
        let error = database.error(text);
        assert!(error.state.code() == "0A000" && error.hint.is_some(), "{text}");
    }
}

#[test]
fn literal_rows_are_one_operator_and_an_update_has_both_rows() {
    let database = Database::new();
    let insert = database.query("INSERT INTO t (a, b, n) VALUES (1, 'x', NULL), (2, DEFAULT, 1)");
    assert!(matches!(insert.output.rel, Rel::Values { rows, .. } if rows.len() == 2));
    assert_eq!(database.query("UPDATE u SET c = a").output.columns.len(), 6);
}

#[test]
fn a_limit_breaks_ties_by_the_other_output_columns() {
    let query = Database::new().query("SELECT a, b FROM t ORDER BY b, n LIMIT 1");
    let Rel::TopK { top, .. } = &query.output.rel else { panic!("{query:?}") };
    assert_eq!((&top.order, &top.tiebreak[..]), (&query.order, &query.output.columns[..1]));
}

#[test]
fn sizes_are_bounded() {
    let nest =
        |depth, wrap: fn(String) -> String| (0..depth).fold("1".to_owned(), |inner, _| wrap(inner));
    let database = Database::new();
    let doubling = nest(30, |inner| format!("nullif({inner}, 1)"));
    assert_eq!(database.error(&format!("SELECT {doubling}")).state.code(), "54001");
    let loops = nest(5, |inner| {
        format!("i FROM (WITH MUTUALLY RECURSIVE p (i int) AS (SELECT {inner}) TABLE p) s")
    });
    assert_eq!(database.error(&format!("SELECT {loops}")).state.code(), "54001");
    assert_eq!(database.error(&format!("SELECT 1{}", ", 1".repeat(1664))).state.code(), "54011");
    let from = format!("SELECT FROM t{}", ", t".repeat(1000));
    assert_eq!(database.error(&from).state.code(), "54001");
}
