//! What each route does, with good input and with bad.

use std::time::Duration;

use super::client::Site;
use crate::support::patiently;

const SALES: &str = "CREATE TABLE sales (item text, price int) WITH (retain_history = '1 hour');
    CREATE MATERIALIZED VIEW totals AS SELECT item, sum(price) FROM sales GROUP BY item;
    INSERT INTO sales VALUES ('tea', 3)";

#[tokio::test]
async fn sql_gives_each_result_and_the_notices() {
    let site = Site::with(SALES).await;
    let script =
        "\u{feff}DROP TABLE IF EXISTS gone; INSERT INTO sales VALUES ('é', NULL), ('z', 1);
        SELECT * FROM sales ORDER BY item DESC";
    assert_eq!(
        site.post("/sql?limit=2", script).await.text().await,
        concat!(
            r#"{"notices":[{"code":"00000","message":"table \"gone\" does not exist, skipping"}],"#,
            r#""results":[{"count":0},{"count":2},"#,
            r#"{"columns":["item","price"],"count":3,"rows":[["é",null],["z","1"]]}]}"#,
        )
    );
    let elsewhere = site.post("/sql?database=postgres", "SELECT current_database()").await;
    assert!(elsewhere.text().await.contains(r#"[["postgres"]]"#));
}

#[tokio::test]
async fn a_script_that_fails_or_does_not_commit_changes_nothing() {
    let site = Site::with(SALES).await;
    let (status, body) = site.post("/sql", "DELETE FROM sales; SELECT nope").await.finish().await;
    let error = r#"{"code":"42703","message":"column \"nope\" does not exist","position":27}"#;
    assert_eq!((status, body), (400, format!(r#"{{"error":{error}}}"#)));
    assert_eq!(site.post("/sql", "BEGIN; DELETE FROM sales").await.refusal().await, "400 25001");
    assert_eq!(site.admin.rows("TABLE totals").await, ["tea 3"]);
    site.post("/sql", "BEGIN; DELETE FROM sales; COMMIT").await.text().await;
    assert_eq!(site.admin.rows("SELECT count(*) FROM totals").await, ["0"]);
}

#[tokio::test]
async fn bad_requests_are_refused() {
    let site = Site::with(SALES).await;
    let long = vec![b' '; (1 << 20) + 1];
    let wide = b"SELECT repeat('x', 1 << 20) FROM generate_series(1, 65)";
    let cases: &[(&str, &[u8], &str)] = &[
        ("POST /sql", b"SELEC", "400 42601"),
        ("POST /sql", b"TABLE gone", "404 42P01"),
        ("POST /sql", b"SELECT '\xff'", "400 22023"),
        ("POST /sql", b"SELECT '\0'", "400 22023"),
        ("POST /sql", b"COPY sales TO STDOUT", "400 0A000"),
        ("POST /sql", b"COPY sales FROM STDIN", "400 0A000"),
        ("POST /sql", &long, "413 54000"),
        ("POST /sql", wide, "413 54000"),
        ("POST /sql?limit=-1", b"", "400 22023"),
        ("POST /sql?database=gone", b"", "404 3D000"),
        ("POST /sql?database=%00", b"", "400 22023"),
        ("GET /sql", b"", "405 "),
        ("GET /gone", b"", "404 "),
        ("POST /rows/gone", br#"{"a": 1}"#, "404 42P01"),
        ("POST /rows/%ff", br#"{"a": 1}"#, "400 22023"),
        ("POST /rows/totals", br#"{"item": "a"}"#, "400 42809"),
        ("POST /rows/sales", br#"{"item": "a""#, "400 22023"),
        ("POST /rows/sales", b"[1]", "400 22023"),
        ("POST /rows/sales", b"{}", "400 22023"),
        ("POST /rows/sales", br#"{"item\") --": 1}"#, "400 42703"),
        ("POST /rows/sales", br#"{"item": "\ud800"}"#, "400 22023"),
        ("POST /rows/sales", br#"{"item": "\u0000"}"#, "400 22021"),
        ("POST /rows/sales", br#"[{"price": 1}, {"price": "x"}]"#, "400 22P02"),
        ("GET /subscribe/gone", b"", "404 42P01"),
        ("GET /subscribe/sales?snapshot=maybe", b"", "400 22023"),
        ("GET /subscribe/sales?as_of=1", b"", "400 72000"),
        ("POST /subscribe", b"", "400 42601"),
        (
            "POST /subscribe",
            b"TABLE sales) UP TO 0; DELETE FROM sales; SUBSCRIBE (TABLE sales",
            "400 42601",
        ),
    ];
    for (at, &(route, body, expected)) in cases.iter().enumerate() {
        assert_eq!(site.send(route, &[], body).await.refusal().await, expected, "{at}: {route}");
    }
    assert_eq!(site.admin.rows("TABLE sales").await, ["tea 3"]);
}

#[tokio::test]
async fn rows_take_the_types_and_defaults_of_their_columns() {
    let site = Site::with(
        r#"CREATE SCHEMA s;
        CREATE TABLE s."A/b" (id serial, n numeric, t text DEFAULT 'none', a text[], j jsonb)"#,
    )
    .await;
    let array = r#"[{"n": 12345678901234567890.10, "a": [["x\"", null], ["\\", "NULL"]]},
        {"t": null, "j": {"k": [1]}}]"#;
    assert_eq!(site.post("/rows/s/A%2Fb", array).await.text().await, r#"{"count":2}"#);
    let lines = "\u{feff}{\"t\": \"it's\", \"n\": \"7\"}\r\n{\"j\": \"text\"}\r\n";
    assert_eq!(site.post("/rows/s/A%2Fb", lines).await.text().await, r#"{"count":2}"#);
    assert_eq!(
        site.admin.rows(r#"TABLE s."A/b" ORDER BY id"#).await,
        [
            r#"1 12345678901234567890.10 none {{"x\"",NULL},{"\\","NULL"}} NULL"#,
            r#"2 NULL NULL NULL {"k": [1]}"#,
            "3 7 it's NULL NULL",
            r#"4 NULL none NULL "text""#,
        ]
    );
}

#[tokio::test]
async fn many_rows_go_in_all_or_none() {
    let site = Site::with("CREATE TABLE t (n int PRIMARY KEY)").await;
    let rows = String::from_iter((0..10_000).map(|n| format!(r#"{{"n": {n}}}"#)));
    let repeating = format!(r#"{rows} {{"n": 0}}"#);
    assert_eq!(site.post("/rows/t", repeating).await.refusal().await, "409 23505");
    assert_eq!(site.post("/rows/t", rows).await.text().await, r#"{"count":10000}"#);
    assert_eq!(site.admin.rows("SELECT count(*) FROM t").await, ["10000"]);
}

#[tokio::test]
async fn events_give_the_snapshot_the_changes_and_the_end() {
    let site = Site::with(SALES).await;
    let mut streams = [
        site.get("/subscribe/public/totals").await,
        site.post("/subscribe", "SELECT * FROM totals -- all\n;").await,
    ];
    for stream in &mut streams {
        let snapshot = [r#"columns ["item","sum"]"#, r#"change {"diff":1,"row":["tea","3"]}"#];
        assert_eq!(stream.events().await.0, snapshot);
    }
    site.admin.run("UPDATE sales SET item = E'a\\n\\nb', price = NULL").await;
    for stream in &mut streams {
        let changes = [
            r#"change {"diff":-1,"row":["tea","3"]}"#,
            r#"change {"diff":1,"row":["a\n\nb",null]}"#,
        ];
        assert_eq!(stream.events().await.0, changes);
    }
    site.admin.run("DROP MATERIALIZED VIEW totals").await;
    for stream in &mut streams {
        let (events, id) = stream.events().await;
        assert!(events[0].starts_with(r#"error {"code":"42P01""#) && id.is_none(), "{events:?}");
    }
}

#[tokio::test]
async fn events_resume_after_the_last_id() {
    let site = Site::with(SALES).await;
    let id = site.get("/subscribe/sales").await.events().await.1.unwrap();
    site.admin.run("INSERT INTO sales VALUES ('jam', 2)").await;
    let from_options = format!("/subscribe/sales?snapshot=false&as_of={}", id - 1);
    for mut stream in [
        site.send("GET /subscribe/sales", &[&format!("Last-Event-ID: {id}")], "").await,
        site.get(&from_options).await,
    ] {
        let mut events = stream.events().await.0;
        if events.len() == 1 {
            events.extend(stream.events().await.0);
        }
        assert_eq!(events[1..], [r#"change {"diff":1,"row":["jam","2"]}"#]);
    }
    let invalid = site.send("GET /subscribe/sales", &["Last-Event-ID: 0"], "").await;
    assert_eq!(invalid.refusal().await, "400 22023");
}

#[tokio::test]
async fn a_subscription_ends_when_its_client_leaves() {
    let site = Site::with(SALES).await;
    let count = async || site.admin.rows("SELECT count(*) FROM tidewell.subscriptions").await;
    let stream = site.get("/subscribe/totals").await;
    assert_eq!(count().await, ["1"]);
    drop(stream);
    patiently("the subscription's end", async {
        while count().await != ["0"] {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn metrics_have_the_facts_of_the_schema_and_are_documented() {
    let site = Site::with(SALES).await;
    site.admin.run("CREATE MATERIALIZED VIEW \"a\"\"\\\n\" AS SELECT price / 0 FROM sales").await;
    let metrics = site.get("/metrics").await.text().await;
    for line in [
        r#"tidewell_view_ready{schema="public",view="totals"} 1"#,
        r#"tidewell_view_ready{schema="public",view="a\"\\\n"} 0"#,
        r#"tidewell_arrangement_rows{schema="public",name="sales",kind="table"} 1"#,
        "tidewell_subscriptions 0",
        "tidewell_connections 2",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in\n{metrics}");
    }
    for sample in metrics.lines().filter(|line| !line.starts_with('#')) {
        let name = sample.split(['{', ' ']).next().unwrap();
        assert!(metrics.contains(&format!("# TYPE {name} gauge\n")), "{name}");
        assert!(include_str!("../../docs/console.md").contains(&format!("`{name}`")), "{name}");
        assert!(sample.rsplit(' ').next().unwrap().parse::<f64>().is_ok(), "{sample}");
    }
}
