//! Loads the Pagila sample database with psql, here and in PostgreSQL, and compares the two.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use crate::support::{Connection, Postgres, TestServer, patiently};

/// The errors that come of what `docs/sql.md` lists as refused.
const MISSING: &[&str] = &[
    "0A000: CREATE FUNCTION ",
    "0A000: ALTER FUNCTION ",
    "0A000: CREATE AGGREGATE ",
    "0A000: ALTER AGGREGATE ",
    "0A000: CREATE TRIGGER ",
    "0A000: a unique index on a view ",
    // Three views call a refused aggregate, and are then given an owner.
    "42883: function public.group_concat(text) ",
    "42P01: relation \"public.actor_info\" ",
    "42P01: relation \"public.film_list\" ",
    "42P01: relation \"public.nicer_but_slower_film_list\" ",
];

/// The plain views that call no function of Pagila's.
const VIEWS: [&str; 4] =
    ["customer_list", "sales_by_film_category", "sales_by_store", "staff_list"];

/// Each with the SQLSTATE that it fails with, if it does.
const CHANGES: &[(&str, Option<&str>)] = &[
    (
        "INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date)
         SELECT customer_id, staff_id, rental_id, 2.5, '2022-01-15Z'::timestamptz + rental_id * interval '15 min'
         FROM rental WHERE rental_id % 50 = 0 ORDER BY rental_id",
        None,
    ),
    ("UPDATE payment SET amount = amount + 1, payment_date = payment_date - interval '20 days'
      WHERE customer_id < 40 AND payment_date > '2022-03-01Z'", None),
    ("DELETE FROM payment_p2022_04 WHERE amount > 5", None),
    ("TRUNCATE payment_p2022_02", None),
    ("INSERT INTO payment VALUES (1, 1, 1, 1, 1, '2022-08-02Z')", Some("23514")),
    (
        "CREATE TABLE payment_p2022_08 PARTITION OF payment FOR VALUES FROM ('2022-08-01Z') TO ('2022-09-01Z');
         INSERT INTO payment VALUES (1, 1, 1, 1, 1, '2022-08-02Z')",
        None,
    ),
    ("INSERT INTO payment VALUES (2, 9999, 1, 1, 1, '2022-06-02Z')", Some("23503")),
    ("INSERT INTO payment VALUES (2, 9999, 1, 1, 1, '2022-07-02Z')", None),
    ("DELETE FROM rental WHERE rental_id = 98", Some("23503")),
    ("DROP TABLE payment_p2022_01; DELETE FROM rental WHERE rental_id = 98", None),
    ("UPDATE film SET release_year = 1900 WHERE film_id = 1", Some("23514")),
    ("UPDATE film SET film_id = film_id + 1000, fulltext = fulltext || 'new:1' WHERE film_id < 9", None),
    ("UPDATE film_category SET category_id = 1 WHERE film_id % 7 = 0 AND film_id IN
      (SELECT film_id FROM film_category GROUP BY 1 HAVING count(*) = 1)", None),
    ("UPDATE inventory SET store_id = 3 WHERE inventory_id % 9 = 0", None),
    ("UPDATE city SET city = upper(city), city_id = city_id + 1000 WHERE city_id % 2 = 0", None),
    ("UPDATE customer SET activebool = false WHERE customer_id % 5 = 0", None),
    ("UPDATE staff SET last_name = 'Other' WHERE staff_id < 30", None),
];

#[tokio::test]
async fn pagila_loads_and_its_views_follow_changes() {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let shared = std::env::var_os("TIDEWELL_SHARED").map_or_else(beside, PathBuf::from);
    let sample = shared.join("corpus/samples/pagila");
    if !sample.is_dir() {
        return println!("skipped, since there is no {}", sample.display());
    }
    let folder = tempfile::tempdir().unwrap();
    let (server, postgres) = (TestServer::open(folder.path(), 2), Postgres::start());
    assert_eq!(load(&sample, &postgres.url()).await, [""; 0]);
    let mut errors = load(&sample, &server.url()).await;
    for expected in MISSING {
        let count = errors.extract_if(.., |error| error.starts_with(expected)).count();
        assert!(count > 0, "no longer an error: {expected}");
    }
    assert_eq!(errors, [""; 0]);

    let (ours, theirs) = (server.connect().await, postgres.connect().await);
    theirs
        .run("DROP FUNCTION last_updated CASCADE; DROP TRIGGER film_fulltext_trigger ON film")
        .await;
    for sql in [&ours, &theirs] {
        for view in VIEWS {
            sql.run(&format!("CREATE MATERIALIZED VIEW kept_{view} AS TABLE {view}")).await;
        }
    }
    ours.run("REFRESH MATERIALIZED VIEW rental_by_category").await;
    compare_tables(&ours, &theirs).await;
    compare_views(&ours, &theirs, "the load").await;
    for &(change, state) in CHANGES {
        for sql in [&theirs, &ours] {
            match state {
                Some(state) => assert_eq!(sql.error(change).await.code().code(), state, "{change}"),
                None => sql.run(change).await,
            }
        }
        compare_views(&ours, &theirs, change).await;
    }
    drop(server);
    let server = TestServer::open(folder.path(), 1);
    let ours = server.connect().await;
    compare_tables(&ours, &theirs).await;
    compare_views(&ours, &theirs, "a restart").await;
}

/// Returns each error's SQLSTATE and message.
async fn load(sample: &Path, url: &str) -> Vec<String> {
    let files = ["pagila-schema.sql.gz", "pagila-data.sql.gz"].map(|name| sample.join(name));
    let mut gzip =
        Command::new("gzip").arg("-dc").args(files).stdout(Stdio::piped()).spawn().unwrap();
    let script: Stdio = gzip.stdout.take().unwrap().try_into().unwrap();
    let mut psql = Command::new("psql");
    psql.args(["-qX", "-v", "VERBOSITY=verbose", url]).env("LC_ALL", "C").stdin(script);
    let output = patiently("psql", psql.output()).await.unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && gzip.wait().await.unwrap().success(), "{messages}");
    messages.lines().filter_map(|line| Some(line.split_once("ERROR:  ")?.1.to_owned())).collect()
}

async fn compare_tables(ours: &Connection, theirs: &Connection) {
    let list = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1";
    let tables = theirs.rows(list).await;
    assert_eq!(ours.rows(list).await, tables);
    for table in tables {
        compare(ours, theirs, &table, "the whole table").await;
    }
}

async fn compare_views(ours: &Connection, theirs: &Connection, after: &str) {
    let kept = VIEWS.iter().map(|view| format!("kept_{view}"));
    for view in kept.chain(["rental_by_category".to_owned()]) {
        theirs.run(&format!("REFRESH MATERIALIZED VIEW {view}")).await;
        compare(ours, theirs, &view, after).await;
    }
}

async fn compare(ours: &Connection, theirs: &Connection, relation: &str, occasion: &str) {
    let read = format!("TABLE {relation}");
    let (mut got, mut wanted) = (ours.rows(&read).await, theirs.rows(&read).await);
    got.sort();
    wanted.sort();
    assert_eq!(got.iter().zip(&wanted).find(|(a, b)| a != b), None, "{relation}: {occasion}");
    assert_eq!(got.len(), wanted.len(), "{relation}: {occasion}");
}
