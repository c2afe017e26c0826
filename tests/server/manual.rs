//! Runs the SQL in the README and in every page of `docs`, and compares the results that they show.
//!
//! A `text` block shows the answer to the last statement of the `sql` block before it: a heading and
//! rows with `|` between the values, the lines of a plan, or `ERROR:` and a message.

use std::path::Path;

use futures_util::StreamExt;
use tidewell::{Clock, Config, Time};
use tokio_postgres::SimpleQueryMessage;

use crate::support::{
    Connection, Postgres, TestServer, WORKER_COUNTS, patiently, server_error, values,
};

/// What the pages take for granted.
const GIVEN: [(&str, &str); 4] = [
    ("operations.md", "CREATE MATERIALIZED VIEW pairs AS SELECT 1"),
    ("security.md", "CREATE TABLE totals (n int)"),
    ("transactions.md", "CREATE TABLE jobs (id int PRIMARY KEY); INSERT INTO jobs VALUES (1)"),
    (
        "views.md",
        "CREATE TABLE roots (node bigint); CREATE TABLE roads (src bigint, dst bigint, length bigint);
         CREATE TABLE sales (item text, price int)",
    ),
];

#[tokio::test]
async fn the_examples_give_the_results_shown() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut checked = 0;
    for path in pages.chain([root.join("README.md")]) {
        let name = path.file_name().unwrap().to_str().unwrap();
        // The first is run by `clients`, and the second below.
        if name.ends_with(".md") && !["clients.md", "sources.md"].contains(&name) {
            let page = std::fs::read_to_string(&path).unwrap();
            if page.contains("```sql") {
                for workers in WORKER_COUNTS {
                    check_page(name, &page, workers).await;
                }
                checked += 1;
            }
        }
    }
    assert!(checked > GIVEN.len());
}

#[tokio::test]
async fn the_example_of_a_source_follows_postgresql() {
    let (postgres, server) = (Postgres::start_with(&["wal_level=logical"]), TestServer::start(1));
    let (there, here) = (postgres.connect().await, server.connect().await);
    let blocks = blocks(include_str!("../../docs/sources.md"));
    let examples: Vec<_> = blocks.iter().filter_map(|block| block.strip_prefix("sql\n")).collect();
    let [upstream, create, wait] = examples[..] else { panic!("{examples:?}") };
    let tables = "CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total int);
        CREATE TABLE customers (customer_id int PRIMARY KEY, country text)";
    there.run(&format!("{tables}; {upstream}")).await;
    let address = "SELECT format('host=127.0.0.1 port=%s dbname=%s', current_setting('port'), current_database())";
    let create = create.replace("host=db dbname=shop", &there.rows(address).await[0]);
    for statement in create.split_terminator(";\n") {
        here.run(statement).await;
    }
    there.run("INSERT INTO customers VALUES (1, 'PE'); INSERT INTO orders VALUES (1, 1, 7)").await;
    let position = there.rows("SELECT pg_current_wal_insert_lsn()").await.concat();
    here.run(&wait.replace("0/16B3748", &position)).await;
    assert_eq!(here.rows("TABLE revenue").await, ["PE 7"]);
}

fn blocks(page: &str) -> Vec<&str> {
    page.split("```").skip(1).step_by(2).collect()
}

async fn check_page(name: &str, page: &str, workers: usize) {
    // The page on views reads the past, so there ten minutes go by after each statement.
    let is_hurried = name == "views.md";
    let clock = if is_hurried { Clock::manual(Clock::default().now()) } else { Clock::default() };
    let server = TestServer::new(&Config { workers, clock: clock.clone(), ..Config::default() });
    let (connection, blocks) = (server.connect().await, blocks(page));
    for (_, given) in GIVEN.iter().filter(|given| given.0 == name) {
        connection.run(given).await;
    }
    for (at, block) in blocks.iter().enumerate() {
        let Some(sql) = block.strip_prefix("sql\n") else { continue };
        let mut statements: Vec<&str> = sql.split_terminator(";\n").collect();
        let shown = blocks.get(at + 1).and_then(|next| next.strip_prefix("text\n"));
        let last = shown.and_then(|_| statements.pop());
        for statement in statements {
            if statement.trim_start().starts_with("TAIL") {
                // It never ends, but it has begun once it answers as a `COPY`.
                let follower = server.connect().await;
                drop(patiently(statement, follower.copy_out(statement)).await.unwrap());
            } else {
                connection.run(statement).await;
            }
            if is_hurried {
                clock.set(Time(clock.now().0 + 600_000_000));
            }
        }
        let Some((last, shown)) = last.zip(shown) else { continue };
        let shown: Vec<String> = shown.lines().map(without_padding).collect();
        // A subscription never ends, so it gets a connection of its own.
        let answer = if last.starts_with("SUBSCRIBE") {
            answer(&server.connect().await, last, shown.len()).await
        } else {
            answer(&connection, last, usize::MAX).await
        };
        assert_eq!(answer, shown, "{name}: {last}");
    }
}

fn without_padding(line: &str) -> String {
    if line.contains(" | ") {
        line.split(" | ").map(str::trim).collect::<Vec<_>>().join(" | ")
    } else {
        line.to_owned()
    }
}

async fn answer(connection: &Connection, sql: &str, most_lines: usize) -> Vec<String> {
    let mut messages = Box::pin(connection.simple_query_raw(sql).await.unwrap());
    let mut lines = Vec::new();
    while lines.len() < most_lines
        && let Some(message) = patiently(sql, messages.next()).await
    {
        match message {
            Ok(SimpleQueryMessage::Row(row)) => {
                if lines.is_empty() && !sql.starts_with("EXPLAIN") {
                    let names: Vec<_> = row.columns().iter().map(|column| column.name()).collect();
                    lines.push(names.join(" | "));
                }
                lines.push(values(&row).join(" | "));
            }
            Ok(_) => {}
            Err(error) => return vec![format!("ERROR: {}", server_error(error).message())],
        }
    }
    lines
}
