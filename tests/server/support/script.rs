//! Statements beside PostgreSQL, errors included.

use tokio_postgres::SimpleQueryMessage;

use super::{
    Connection, Postgres, TestServer, WORKER_COUNTS, patiently, row_of, server_error, values,
};

/// The rows and the count, or the error.
pub(crate) async fn outcome(connection: &Connection, sql: &str) -> String {
    let messages = match patiently(sql, connection.simple_query(sql)).await {
        Ok(messages) => messages,
        Err(error) => {
            let error = server_error(error);
            return format!("{} {} {:?}", error.code().code(), error.message(), error.detail());
        }
    };
    let rows: Vec<_> = messages.iter().filter_map(row_of).map(values).collect();
    let Some(SimpleQueryMessage::CommandComplete(count)) = messages.last() else { panic!("{sql}") };
    format!("{count} {rows:?}")
}

/// Runs each line on both servers, and compares their outcomes.
pub(crate) async fn compare_script(script: &str) {
    let (postgres, mut expected) = (Postgres::start(), Vec::new());
    let theirs = postgres.connect().await;
    let lines = script.lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with("--")) {
        expected.push((line, outcome(&theirs, line).await));
    }
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let (ours, mut differences) = (server.connect().await, String::new());
        for (line, expected) in &expected {
            let actual = outcome(&ours, line).await;
            if actual != *expected {
                differences += &format!("{line}\n  expected {expected}\n  actual   {actual}\n");
            }
        }
        assert!(differences.is_empty(), "{differences}");
    }
}
