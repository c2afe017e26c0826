//! Views over time against the same queries with `now()` written as a constant.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{HOUR, SECOND, START, Timed};
use crate::support::{WORKER_COUNTS, seed};

const TABLES: &str = "
    CREATE TABLE events (id int PRIMARY KEY, k int, at timestamptz, until timestamptz)
        WITH (retain_history = '1 year');
    CREATE TABLE names (k int PRIMARY KEY, name text) WITH (retain_history = '1 year');
    CREATE TABLE log (k int, at timestamptz) WITH (append_only = true, retain_history = '1 year');
    CREATE INDEX ON events (k)";

const RECENT: &str = "SELECT id, k FROM events WHERE at > now() - interval '5 seconds'";
const STARTED: &str = "SELECT k, count(*) AS n FROM log WHERE at <= now() GROUP BY k";

/// `{recent}` and `{started}` stand for views of the two queries above.
const QUERIES: [&str; 17] = [
    "SELECT id FROM events WHERE now() BETWEEN at AND until",
    "SELECT id FROM events WHERE now() NOT BETWEEN at AND until OR k = 0",
    "SELECT id FROM events WHERE at < now() - interval '2 s' AND k > 1 OR until > now() + interval '3 s'",
    "SELECT id FROM events WHERE date_trunc('second', at) = date_trunc('second', now())",
    "SELECT id FROM events WHERE at >= date_bin('3 s', now() - interval '1 s', '2000-01-01') - interval '2 s'",
    "SELECT k, count(*) FROM events GROUP BY k HAVING max(at) < now() - interval '1 second'",
    "SELECT name, count(*) FROM events JOIN names USING (k) WHERE at > now() - interval '4 s' GROUP BY 1",
    "SELECT name, id FROM names LEFT JOIN events e ON e.k = names.k AND until > now()",
    "SELECT name FROM names n WHERE NOT EXISTS (SELECT FROM events WHERE k = n.k AND at > now())",
    "SELECT id FROM events e WHERE at > now() OR EXISTS (SELECT FROM log WHERE k = e.k AND e.until <> now())",
    "SELECT id, rank() OVER (ORDER BY k) FROM events WHERE at <= now() ORDER BY at DESC, id LIMIT 3",
    "SELECT g FROM generate_series(timestamptz '2027-01-01', '2027-01-01 00:01', '7 s') g WHERE g < now()",
    "WITH RECURSIVE r (k) AS (SELECT 0 UNION SELECT id % 6 FROM r JOIN events USING (k)
        WHERE at > now() - interval '6 s') SELECT * FROM r",
    "WITH RECURSIVE r (k, at) AS (SELECT k, at FROM log UNION
        SELECT id % 6, r.at FROM r JOIN events USING (k) WHERE r.at > now() - interval '3 s') SELECT * FROM r",
    "SELECT id, name FROM {recent} r JOIN names USING (k)",
    "SELECT k, count(*), max(n) FROM {recent} r FULL JOIN {started} s USING (k) GROUP BY k",
    "SELECT id FROM {recent} r JOIN events USING (id) WHERE until > now()",
];

/// Each view's name, its query, and that query with no view in it.
fn views() -> Vec<(String, String, String)> {
    let named = [("recent", RECENT), ("started", STARTED)].map(|(name, it)| (name.to_owned(), it));
    let numbered = QUERIES.iter().enumerate().map(|(at, &query)| (format!("v{at}"), query));
    let view = |(name, query): (String, &str)| {
        let over =
            |recent, started| query.replace("{recent}", recent).replace("{started}", started);
        (name, over("recent", "started"), over(&format!("({RECENT})"), &format!("({STARTED})")))
    };
    named.into_iter().chain(numbered).map(view).collect()
}

async fn create(timed: &Timed, options: &str) {
    timed.sql.run(TABLES).await;
    for (name, query, _) in views() {
        timed.sql.run(&format!("CREATE MATERIALIZED VIEW {name} {options} AS {query}")).await;
    }
}

/// Lets some time pass, and perhaps writes.
async fn act(timed: &Timed, rng: &mut StdRng) {
    timed.pass(rng.random_range(1000..2 * SECOND));
    let mut time = || match rng.random_range(0..12) {
        0 => ["NULL", "'infinity'", "'-infinity'"][rng.random_range(0..3)].to_owned(),
        _ => format!("now() + interval '{} microseconds'", rng.random_range(-6_000_000..6_000_000)),
    };
    let (at, until) = (time(), time());
    let (id, k) = (rng.random_range(0..14), rng.random_range(0..6));
    let sql = match rng.random_range(0..10) {
        0 => format!("DELETE FROM events WHERE id = {id}"),
        1 => format!(
            "INSERT INTO names VALUES ({k}, '{id}') ON CONFLICT (k) DO UPDATE SET name = '{id}'"
        ),
        2 => format!("INSERT INTO log VALUES ({k}, {at})"),
        3 => return,
        _ => format!(
            "DELETE FROM events WHERE id = {id}; INSERT INTO events VALUES ({id}, {k}, {at}, {until})"
        ),
    };
    timed.sql.run(&sql).await;
}

#[tokio::test]
async fn a_read_sees_the_present() {
    let mut rng = StdRng::seed_from_u64(seed());
    for (workers, settings) in [(1, ""), (3, ""), (2, "SET optimizer = off")] {
        let timed = Timed::start(workers, START, None).await;
        timed.sql.run(settings).await;
        create(&timed, "").await;
        for _ in 0..25 {
            for _ in 0..rng.random_range(1..4) {
                act(&timed, &mut rng).await;
            }
            timed.pass(rng.random_range(1000..SECOND));
            for (name, _, query) in views() {
                let rows = timed.sql.sorted(&format!("TABLE {name}")).await;
                assert_eq!(rows, timed.expected(&query, timed.now()).await, "{query}");
            }
        }
    }
}

#[tokio::test]
async fn each_change_has_its_own_microsecond_across_restarts() {
    let mut rng = StdRng::seed_from_u64(seed());
    for workers in WORKER_COUNTS {
        let folder = tempfile::tempdir().unwrap();
        let mut timed = Timed::start(workers, START, Some(folder.path())).await;
        create(&timed, "WITH (retain_history = '1 hour')").await;
        let (mut from, mut times) = (START + 1000, Vec::new());
        for restarts in [true, false] {
            for _ in 0..25 {
                act(&timed, &mut rng).await;
                times.push(timed.now());
            }
            timed.pass(SECOND);
            for (name, _, query) in views() {
                timed.check_history(&name, &query, from, &times).await;
            }
            if restarts {
                let now = timed.now();
                drop(timed);
                from = now - 5 * SECOND;
                timed = Timed::start(4 - workers, now + 4 * SECOND, Some(folder.path())).await;
            }
        }
    }
}

/// The clock's side goes back at these times, so a row may enter and leave more than once.
#[tokio::test]
async fn months_and_summer_time_are_followed_exactly() {
    let day = |number: u64| START + number * 24 * HOUR;
    let conditions = [
        "at > now() - interval '1 month'",
        "at <= now() - interval '1 day'",
        "at > now() + interval '1 month 1 day 1 hour'",
        "at::timestamp < now()::timestamp",
        "at::date >= current_date - 1",
        "at >= current_date",
        "at > (now() AT TIME ZONE 'UTC') - interval '1 day'",
        "at::timestamp(0) <= date(now()::timestamptz(0))",
        "at >= date_trunc('day', now()) - interval '1 day'",
        "at > date_trunc('hour', now() - interval '1 month')",
        "at AT TIME ZONE 'UTC' < now() AT TIME ZONE 'America/New_York'",
    ];
    // Berlin's clocks go forward on 28 March, and back on 31 October.
    for (first, last) in [(day(85), day(91)), (day(302), day(306))] {
        let timed = Timed::start(2, first, None).await;
        timed.sql.run("SET TimeZone = 'Europe/Berlin'").await;
        let setup = "CREATE TABLE marks (at timestamptz) WITH (retain_history = '1 year');
            INSERT INTO marks SELECT date_trunc('day', now()) + m + d * interval '1 day' + t
            FROM unnest('{-1 month, 0, 1 month}'::interval[]) m, generate_series(0, 4) d,
                unnest('{0:00, 2:30, 3:10}'::interval[]) t";
        timed.sql.run(setup).await;
        let queries = conditions.map(|condition| format!("SELECT at FROM marks WHERE {condition}"));
        for (at, query) in queries.iter().enumerate() {
            let view = format!("v{at} WITH (retain_history = '1 year')");
            timed.sql.run(&format!("CREATE MATERIALIZED VIEW {view} AS {query}")).await;
        }
        timed.pass(last - first);
        let times: Vec<_> = (first..last).step_by((HOUR * 3 / 4) as usize).collect();
        for (at, query) in queries.iter().enumerate() {
            let changes =
                timed.check_history(&format!("v{at}"), query, first + SECOND, &times).await;
            assert!(changes > 2, "{query}");
        }
    }
}
