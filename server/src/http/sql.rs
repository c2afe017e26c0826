//! `POST /sql`: runs a script, and answers with each statement's result.

use std::pin::pin;

use axum::body::Body;
use axum::response::Response;
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tokio_postgres::SimpleQueryMessage;

use super::failure::{Failure, answer};
use super::link::Link;
use super::request::{Options, read_sql};

/// The answer is held whole, since its status depends on the last statement.
const MOST_RESULT_MEGABYTES: usize = 64;

pub(super) async fn run(options: Options, link: Link, body: Body) -> Result<Response, Failure> {
    let limit = options.get("limit")?.unwrap_or(usize::MAX);
    let sql = read_sql(body).await?;
    let mut messages = pin!(link.client.simple_query_raw(&sql).await?);
    let (mut results, mut columns, mut rows) = (Vec::new(), None, Vec::new());
    let mut bytes = 0;
    while let Some(message) = messages.try_next().await? {
        match message {
            SimpleQueryMessage::RowDescription(heading) => {
                columns = Some(Value::from_iter(heading.iter().map(|column| column.name())));
            }
            SimpleQueryMessage::Row(row) if rows.len() < limit => {
                let values = (0..row.len()).map(|at| row.get(at));
                let text: usize = values.clone().flatten().map(str::len).sum();
                bytes += text + (1 + row.len()) * size_of::<Value>();
                if bytes > MOST_RESULT_MEGABYTES << 20 {
                    let message = format!("the result is over {MOST_RESULT_MEGABYTES} MiB");
                    return Err(Failure::too_large(&message));
                }
                rows.push(Value::from_iter(values));
            }
            SimpleQueryMessage::CommandComplete(count) => {
                let mut result = json!({ "count": count });
                if let Some(columns) = columns.take() {
                    (result["columns"], result["rows"]) =
                        (columns, std::mem::take(&mut rows).into());
                }
                results.push(result);
            }
            _ => {}
        }
    }
    // The driver does not tell whether a transaction is open, but only then is a savepoint allowed.
    if link.client.batch_execute("SAVEPOINT probe").await.is_ok() {
        return Err(Failure::left_open());
    }
    let parts = [("results", results), ("notices", link.take_notices())];
    Ok(answer(&Value::from_iter(parts)))
}
