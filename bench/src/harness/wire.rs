//! Shorthands for talking to the server. Their errors name the statement that failed.

use std::fmt::Write;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use tokio_postgres::{Client, NoTls, Row, RowStream, Statement};

const COPY_MESSAGE_BYTES: usize = 64 << 10;

pub(crate) async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    // If the connection fails, so does the client's next request.
    tokio::spawn(connection);
    Ok(client)
}

/// Runs a statement, and returns how long it took.
pub(crate) async fn run(client: &Client, sql: &str) -> Result<Duration> {
    let start = Instant::now();
    client.batch_execute(sql).await.with_context(|| failed(sql))?;
    Ok(start.elapsed())
}

pub(crate) async fn prepare(client: &Client, sql: &str) -> Result<Statement> {
    client.prepare(sql).await.with_context(|| failed(sql))
}

/// Runs a prepared write, which must affect exactly `rows` rows.
pub(crate) async fn write(
    client: &Client,
    statement: &Statement,
    parameters: &[i64],
    rows: usize,
) -> Result<()> {
    let affected =
        client.execute_raw(statement, parameters).await.context("a prepared write failed")?;
    ensure!(affected == rows as u64, "a write affected {affected} rows instead of {rows}");
    Ok(())
}

pub(crate) async fn stream(client: &Client, sql: &str) -> Result<RowStream> {
    client.query_raw(sql, std::iter::empty::<i64>()).await.with_context(|| failed(sql))
}

/// Visits a query's rows without holding them all.
pub(crate) async fn for_each_row(
    client: &Client,
    sql: &str,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let mut rows = pin!(stream(client, sql).await?);
    while let Some(row) = rows.try_next().await.with_context(|| failed(sql))? {
        visit(&row)?;
    }
    Ok(())
}

/// Rows in COPY's text format, made ahead of time so that formatting is not measured.
pub(crate) struct CopyData {
    text: Bytes,
    rows: u64,
}

impl CopyData {
    pub(crate) fn of_integers<const N: usize>(rows: impl IntoIterator<Item = [i64; N]>) -> Self {
        let mut text = String::new();
        let mut count = 0;
        for row in rows {
            for (column, value) in row.iter().enumerate() {
                let separator = if column + 1 == N { '\n' } else { '\t' };
                write!(text, "{value}{separator}").expect("a string accepts any write");
            }
            count += 1;
        }
        Self { text: text.into(), rows: count }
    }

    /// Each line is a row, without its line feed.
    pub(crate) fn of_lines(lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let (mut text, mut rows) = (String::new(), 0);
        for line in lines {
            text.extend([line.as_ref(), "\n"]);
            rows += 1;
        }
        Self { text: text.into(), rows }
    }

    /// Copies the rows into `table`, and returns how long it took.
    pub(crate) async fn send(&self, client: &Client, table: &str) -> Result<Duration> {
        let sql = format!("COPY {table} FROM STDIN");
        let start = Instant::now();
        let copy = async {
            let mut sink = pin!(client.copy_in(&sql).await?);
            for chunk in self.text.chunks(COPY_MESSAGE_BYTES) {
                sink.send(self.text.slice_ref(chunk)).await?;
            }
            sink.finish().await
        };
        let copied = copy.await.with_context(|| failed(&sql))?;
        ensure!(copied == self.rows, "{sql} took {copied} rows of {}", self.rows);
        Ok(start.elapsed())
    }
}

fn failed(sql: &str) -> String {
    format!("the server failed on: {sql:.200}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copy_data_is_tab_separated() {
        let data = CopyData::of_integers([[1, -2], [30, 4]]);
        assert_eq!((&data.text[..], data.rows), (&b"1\t-2\n30\t4\n"[..], 2));
    }
}
