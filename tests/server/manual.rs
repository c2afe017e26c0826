//! Runs the SQL in a page of `docs`, and compares the results that the page shows.
//!
//! A `text` block shows the answer to the last statement of the `sql` block before it: a heading and
//! rows with `|` between the values, the lines of a plan, or `ERROR:` and a message.

use futures_util::StreamExt;
use tokio_postgres::SimpleQueryMessage;

use crate::support::{Connection, TestServer, WORKER_COUNTS, patiently, server_error, values};

#[tokio::test]
async fn the_examples_give_the_results_shown() {
    check_page("lattices.md").await;
}

pub(crate) async fn check_page(name: &str) {
    let path = format!("{}/../docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(path).unwrap();
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).collect();
    assert!(blocks.iter().any(|block| block.starts_with("sql\n")));
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let connection = server.connect().await;
        for (at, block) in blocks.iter().enumerate() {
            let Some(sql) = block.strip_prefix("sql\n") else { continue };
            let mut statements: Vec<&str> = sql.split_terminator(";\n").collect();
            let shown = blocks.get(at + 1).and_then(|next| next.strip_prefix("text\n"));
            let last = shown.and_then(|_| statements.pop());
            for statement in statements {
                connection.run(statement).await;
            }
            let Some((last, shown)) = last.zip(shown) else { continue };
            let shown: Vec<String> = shown.lines().map(without_padding).collect();
            // A subscription never ends, so it gets a connection of its own.
            let answer = if last.starts_with("SUBSCRIBE") {
                answer(&server.connect().await, last, shown.len()).await
            } else {
                answer(&connection, last, usize::MAX).await
            };
            assert_eq!(answer, shown, "{last}");
        }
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
