//! The verdicts of `EXPLAIN`, and its formats. The plans themselves are in `slt/lattice_plans.slt`.

use tokio_postgres::types::Type;

use crate::support::{Connection, TestServer};

const TABLES: &str = "
    CREATE TABLE log (k int, v int, f float8, n numeric, t varchar, ok bool, tags int[])
        WITH (append_only = true);
    CREATE TABLE notes (id int, body text);
    CREATE MATERIALIZED VIEW g AS SELECT k, n, count(*) AS c, min(v) AS low, max(v) AS high,
        max(f) AS f, max(n) AS most, max(t) AS t, bool_or(ok) AS some_ok, bool_and(ok) AS all_ok,
        bit_or(v) AS bits, set_union(tags) AS tags, set_intersect(tags) AS common,
        max_by(ok, v) AS last FROM log GROUP BY k, n";

async fn plan(connection: &Connection, format: &str, query: &str) -> String {
    connection.rows(&format!("EXPLAIN (FORMAT {format}) {query}")).await.join("\n")
}

/// Every format gives one of the two verdicts, and no trace of the other.
async fn check(connection: &Connection, query: &str, is_free: bool) {
    for format in ["TEXT", "JSON", "DOT"] {
        let plan = plan(connection, format, query).await;
        let says = (plan.contains("coordination-free"), plan.contains("point of order"));
        assert_eq!(says, (is_free, !is_free), "{query}\n{plan}");
    }
}

#[tokio::test]
async fn a_filter_is_monotone_if_it_stays_true() {
    let (_server, connection) = TestServer::with(TABLES).await;
    let conditions = [
        ("c >= 10", "c = 10"),
        ("low < k", "low > k"),
        ("high > low", "high > c"),
        ("NOT high <= 3 OR k = 1", "high <= 3 OR k = 1"),
        ("high IS NOT NULL", "high IS NULL"),
        ("some_ok", "all_ok"),
        ("NOT all_ok", "NOT some_ok"),
        ("some_ok IS TRUE", "some_ok IS FALSE"),
        ("all_ok IS FALSE", "all_ok IS NOT FALSE"),
        ("coalesce(some_ok, false)", "coalesce(high, 9) > 5"),
        ("greatest(high, k) > 5", "least(high, k) > 5"),
        ("high - low > 5", "high + low > 5"),
        ("high * -2 < 0", "high * k > 0"),
        ("f + 1 > 0", "1 - f < 0"),
        ("f * 2 > 0", "f + '-infinity' > 0"),
        ("n > 2 AND n IS NOT NULL", "n::text = '2.50'"),
        ("t > 'a'", "t::bpchar > 'a'"),
        ("bits & 4 <> 0", "bits > 4"),
        ("bits & 6 = 6", "bits & 6 = 4"),
        ("tags @> '{1}'", "tags <@ '{1}'"),
        ("common <@ '{1}'", "common && '{1}'"),
        ("cardinality(tags) > 2", "cardinality(common) > 2"),
        ("k = ANY (tags)", "NOT k = ANY (tags)"),
        ("CASE WHEN c > 3 THEN 2 ELSE 1 END > 1", "CASE WHEN c > 3 THEN 1 ELSE 2 END > 1"),
        ("high > 0", "last IS NOT NULL AND high > 0"),
    ];
    for (stays, turns) in conditions {
        check(&connection, &format!("SELECT k, n FROM g WHERE {stays}"), true).await;
        check(&connection, &format!("SELECT k, n FROM g WHERE {turns}"), false).await;
    }
}

#[tokio::test]
async fn a_value_that_leaves_null_must_not_go_back() {
    let (_server, connection) = TestServer::with(TABLES).await;
    let values = [
        ("least(count(*), 10)", "least(max(v), 10)"),
        ("coalesce(count(v), 0)", "coalesce(min(v), 0)"),
        ("count(*) > 1 AND count(v) > 1", "max(v) > 1 AND count(v) > 1"),
        ("max(v) > 1 OR min(v) < 0", "max(v) < 1 OR min(v) > 0"),
    ];
    for (rises, wavers) in values {
        check(&connection, &format!("SELECT k, {rises} FROM log GROUP BY k"), true).await;
        check(&connection, &format!("SELECT k, {wavers} FROM log GROUP BY k"), false).await;
    }
}

#[tokio::test]
async fn json_is_one_row_and_keeps_the_text_of_a_literal() {
    let (_server, connection) = TestServer::with(TABLES).await;
    let query = r#"SELECT id FROM notes WHERE body = E'"}\\ \n\x01'"#;
    let described = connection.prepare(&format!("EXPLAIN (FORMAT JSON) {query}")).await.unwrap();
    assert_eq!(described.columns()[0].type_(), &Type::JSON);
    let rows = connection.rows(&format!("EXPLAIN (FORMAT JSON) {query}")).await;
    let [json] = &rows[..] else { panic!("{rows:?}") };
    let step = format!("SELECT $j${json}$j$::jsonb #>> '{{0, Plan, Steps, 0}}'");
    assert_eq!(connection.rows(&step).await, ["Filter (body = '\"}\\ \n\x01')"]);
}

#[tokio::test]
async fn dot_keeps_a_literal_inside_its_label() {
    let (_server, connection) = TestServer::with(TABLES).await;
    let dot =
        plan(&connection, "DOT", r#"SELECT id FROM notes WHERE body = E'"];\\N&lt;\n'"#).await;
    assert!(dot.starts_with("digraph plan {") && dot.ends_with('}'), "{dot}");
    assert!(dot.contains(r#"[label="Filter (body = '\"];\\N&amp;lt;\l')\l"];"#), "{dot}");
}

/// The view merges its rows by the key of `posts`, which must stop when that is no longer a key.
#[tokio::test]
async fn a_view_outlives_a_key_that_it_relied_on() {
    let query =
        "SELECT id, c FROM posts JOIN (SELECT k, count(*) AS c FROM log GROUP BY k) l ON k = id";
    let (_server, connection) = TestServer::with(TABLES).await;
    connection.run("CREATE TABLE posts (id int PRIMARY KEY) WITH (append_only = true)").await;
    connection.run(&format!("CREATE MATERIALIZED VIEW v AS {query}")).await;
    connection.run("INSERT INTO posts VALUES (1); INSERT INTO log (k) VALUES (1), (1)").await;
    check(&connection, "MATERIALIZED VIEW v", true).await;
    connection.run("ALTER TABLE posts DROP CONSTRAINT posts_pkey").await;
    connection.run("INSERT INTO posts VALUES (1)").await;
    assert_eq!(connection.rows("SELECT * FROM v").await, ["1 2", "1 2"]);
    check(&connection, "MATERIALIZED VIEW v", false).await;
}
