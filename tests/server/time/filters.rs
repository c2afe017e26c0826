//! What a client sees of temporal filters.

use super::{HOUR, SECOND, START, Timed};
use crate::support::{Subscriber, WORKER_COUNTS, eventually};

const SCHEMA: &str = "
    CREATE TABLE events (id int, at timestamptz DEFAULT now());
    CREATE VIEW recent AS SELECT * FROM events WHERE at > now() - interval '1 minute';
    CREATE MATERIALIZED VIEW ids AS SELECT id FROM recent;
    CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM ids";

async fn with_schema(workers: usize) -> Timed {
    let timed = Timed::start(workers, START, None).await;
    timed.sql.run(SCHEMA).await;
    timed.pass(SECOND);
    timed
}

#[tokio::test]
async fn subscribers_hear_of_each_row_that_leaves_with_no_write_or_read() {
    for workers in WORKER_COUNTS {
        let timed = with_schema(workers).await;
        timed.sql.run("INSERT INTO events VALUES (1, now()), (2, now() + interval '1 us')").await;
        let mut total = Subscriber::start(&timed.server, "total").await;
        let mut own = Subscriber::start(&timed.server, "(SELECT id FROM recent)").await;
        timed.pass(HOUR);
        assert_eq!(total.next_commit().await, ["+1 1", "-1 2"]);
        assert_eq!(total.next_commit().await, ["+1 0", "-1 1"]);
        assert_eq!(own.next_commit().await, ["-1 1"]);
        assert_eq!(own.next_commit().await, ["-1 2"]);
    }
}

#[tokio::test]
async fn a_burst_of_times_reaches_a_subscriber_in_order() {
    for workers in WORKER_COUNTS {
        let timed = with_schema(workers).await;
        let setup = "INSERT INTO events SELECT g, now() + g * interval '5 us' FROM generate_series(1, 500) g;
            CREATE MATERIALIZED VIEW twice AS SELECT count(*) FROM ids JOIN recent USING (id)
            WHERE at < localtimestamp(3) AND at > current_timestamp(0) - interval '1 day'";
        timed.sql.run(setup).await;
        timed.pass(SECOND);
        let mut twice = Subscriber::start(&timed.server, "twice").await;
        timed.pass(HOUR);
        for left in (0..500).rev() {
            assert_eq!(
                twice.next_commit().await,
                [format!("+1 {left}"), format!("-1 {}", left + 1)]
            );
        }
    }
}

#[tokio::test]
async fn a_row_leaves_at_the_first_microsecond_and_stays_out_if_the_clock_goes_back() {
    let timed = with_schema(1).await;
    timed.sql.run("INSERT INTO events VALUES (1)").await;
    timed.pass(60 * SECOND - 1);
    assert_eq!(timed.sql.rows("TABLE total").await, ["1"]);
    timed.pass(1);
    assert_eq!(timed.sql.rows("TABLE total").await, ["0"]);
    timed.clock.set(tidewell::Time(START));
    timed.sql.run("INSERT INTO events SELECT 2, at FROM events").await;
    assert_eq!(timed.sql.rows("TABLE total").await, ["0"]);
}

#[tokio::test]
async fn a_transaction_sees_its_own_writes_and_its_snapshot_keeps_its_time() {
    let timed = with_schema(2).await;
    timed.sql.run("INSERT INTO events VALUES (1), (2)").await;
    timed.sql.run("BEGIN; INSERT INTO events VALUES (3, now() + interval '1 minute')").await;
    assert_eq!(timed.sql.rows("TABLE total").await, ["3"]);
    timed.pass(61 * SECOND);
    assert_eq!(timed.sql.rows("TABLE total").await, ["1"]);
    timed.sql.run("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM events").await;
    timed.pass(HOUR);
    assert_eq!(timed.sql.rows("TABLE total").await, ["1"]);
    timed.sql.run("INSERT INTO events VALUES (4)").await;
    assert_eq!(timed.sql.rows("TABLE total").await, ["2"]);
    assert_eq!(timed.sql.rows("COMMIT; TABLE total").await, ["0"]);
}

#[tokio::test]
async fn an_error_leaves_with_its_row() {
    let timed = with_schema(1).await;
    timed.sql.run("CREATE MATERIALIZED VIEW shares AS SELECT 1 / id FROM recent").await;
    timed.sql.run("INSERT INTO events VALUES (0)").await;
    assert_eq!(timed.sql.error("TABLE shares").await.code().code(), "22012");
    timed.pass(HOUR);
    assert!(timed.sql.rows("TABLE shares").await.is_empty());
}

#[tokio::test]
async fn state_follows_the_window() {
    let timed = with_schema(2).await;
    let setup =
        "CREATE MATERIALIZED VIEW pairs AS SELECT count(*) FROM events a JOIN events b USING (id)
            WHERE a.at > now() - interval '1 minute' AND b.at > now() - interval '1 minute';
        INSERT INTO events SELECT g, now() + g * interval '1 us' FROM generate_series(1, 20000) g";
    timed.sql.run(setup).await;
    assert_eq!(timed.sql.rows("TABLE pairs").await, ["20000"]);
    let state = async || -> u64 {
        let bytes =
            timed.sql.rows("SELECT state_bytes FROM tidewell.views WHERE name = 'pairs'").await;
        bytes[0].parse().unwrap()
    };
    let full = state().await;
    timed.pass(HOUR);
    eventually("the state shrinks", async || state().await < full / 20).await;
    timed.sql.run("INSERT INTO events SELECT * FROM events").await;
    assert_eq!(timed.sql.rows("TABLE pairs").await, ["0"]);
    assert!(state().await < full / 20, "rows from before the window are kept");
}

#[tokio::test]
async fn other_uses_of_the_clock_are_refused_with_a_hint() {
    let timed = with_schema(1).await;
    let refused = [
        "SELECT now()",
        "SELECT at > now() FROM events",
        "SELECT * FROM events WHERE now() - at < interval '1 minute'",
        "SELECT * FROM events WHERE at > now() - id * interval '1 minute'",
        "SELECT * FROM events WHERE id > extract(epoch FROM now())",
        "SELECT * FROM events WHERE CASE WHEN at > now() THEN true END",
        "SELECT * FROM events WHERE at > (SELECT now())",
        "SELECT * FROM events WHERE least(at, now()) > now()",
        "SELECT * FROM events WHERE at > clock_timestamp()",
        "SELECT * FROM events WHERE at > now() - random() * interval '1 minute'",
        "SELECT count(*) FILTER (WHERE at > now()) FROM events",
        "SELECT * FROM events ORDER BY at > now() LIMIT 1",
    ];
    for query in refused {
        for sql in
            [format!("CREATE MATERIALIZED VIEW v AS {query}"), format!("SUBSCRIBE ({query})")]
        {
            let error = timed.sql.error(&sql).await;
            assert_eq!((error.code().code(), error.hint().is_some()), ("0A000", true), "{sql}");
        }
    }
    assert_eq!(timed.sql.error("CREATE INDEX ON recent (id)").await.code().code(), "0A000");
    let unit =
        "CREATE MATERIALIZED VIEW v AS SELECT * FROM events WHERE at > date_trunc('age', now())";
    assert_eq!(timed.sql.error(unit).await.code().code(), "22023");
}

#[tokio::test]
async fn the_filter_is_a_point_of_order() {
    let timed = with_schema(1).await;
    let setup = "CREATE TABLE log (at timestamptz) WITH (append_only = true);
        CREATE MATERIALIZED VIEW due AS SELECT * FROM log WHERE at <= current_timestamp";
    timed.sql.run(setup).await;
    let plan = timed.sql.rows("EXPLAIN MATERIALIZED VIEW due").await.join("\n");
    assert!(plan.contains("Temporal filter (at <= now())"), "{plan}");
    assert!(plan.contains("point of order 1: a temporal filter on now()"), "{plan}");
    let error = timed.sql.error("SUBSCRIBE due WITH (EAGER)").await;
    assert!(error.message().contains("temporal filter"), "{error}");
}

#[tokio::test]
async fn explain_plans_a_query_as_its_view_would() {
    let timed = with_schema(1).await;
    for prefix in ["EXPLAIN", "EXPLAIN CREATE MATERIALIZED VIEW v AS"] {
        for (clock, moves) in [("current_timestamp", true), ("'now'::timestamptz", false)] {
            let sql = format!("{prefix} SELECT * FROM events WHERE at <= {clock}");
            let plan = timed.sql.rows(&sql).await.join("\n");
            assert!(plan.contains("point of order 1"), "{plan}");
            assert_eq!(plan.contains("Temporal filter"), moves, "{plan}");
        }
    }
}
