//! A subscription as server-sent events.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio_postgres::{SimpleQueryMessage, SimpleQueryRow};

use super::failure::Failure;
use super::link::Link;
use super::request::{Options, Relation, read_sql};

/// `_time`, `_progress` and `_diff` come before the relation's columns.
const LEADING_COLUMNS: usize = 3;

const EVENTS_IN_A_WRITE: usize = 256;

pub(super) async fn to_relation(
    Relation(name): Relation,
    options: Options,
    headers: HeaderMap,
    link: Link,
) -> Result<Response, Failure> {
    let sql = format!("SUBSCRIBE TO {name} {}", clauses(&options, &headers)?);
    follow(link, &sql).await.map_err(Failure::without_position)
}

pub(super) async fn to_query(
    options: Options,
    headers: HeaderMap,
    link: Link,
    body: Body,
) -> Result<Response, Failure> {
    let text = read_sql(body).await?;
    // The line break ends a comment that ends the query.
    let query = text.trim_end().trim_end_matches(';');
    let sql = format!("SUBSCRIBE ({query}\n) {}", clauses(&options, &headers)?);
    // Only a single statement can be prepared, so the text cannot add others.
    let outcome = match link.client.prepare(&sql).await {
        Ok(_) => follow(link, &sql).await,
        Err(error) => Err(error.into()),
    };
    outcome.map_err(|failure| failure.shifted("SUBSCRIBE (".len()))
}

/// An event's id is the time of a progress row, so `Last-Event-ID` resumes just before that time.
fn clauses(options: &Options, headers: &HeaderMap) -> Result<String, Failure> {
    let (snapshot, as_of) = match headers.get("last-event-id") {
        Some(id) => {
            let time = id.to_str().ok().and_then(|id| id.parse::<u64>().ok()?.checked_sub(1));
            (false, Some(time.ok_or_else(|| Failure::invalid("invalid Last-Event-ID"))?))
        }
        None => (options.get("snapshot")?.unwrap_or(true), options.get("as_of")?),
    };
    let as_of = as_of.map(|time| format!(" AS OF {time}")).unwrap_or_default();
    Ok(format!("WITH (PROGRESS, SNAPSHOT = {snapshot}){as_of}"))
}

async fn follow(link: Link, sql: &str) -> Result<Response, Failure> {
    let mut messages = Box::pin(link.client.simple_query_raw(sql).await?);
    // A failure before the first row still has the status to show in.
    let opening = [messages.try_next().await?, messages.try_next().await?];
    let all = stream::iter(opening.into_iter().flatten().map(Ok)).chain(messages);
    let chunks = Box::pin(all.ready_chunks(EVENTS_IN_A_WRITE));
    let body = stream::unfold(Some((chunks, link)), async |open| {
        let (mut chunks, link) = open?;
        let mut text = String::new();
        for message in chunks.next().await? {
            match message {
                Ok(message) => text.extend(event_of(&message)),
                Err(error) => {
                    return Some((text + &event("error", &Failure::from(error).report), None));
                }
            }
        }
        Some((text, Some((chunks, link))))
    });
    let body = Body::from_stream(body.map(Ok::<_, Infallible>));
    Ok(([(CONTENT_TYPE, "text/event-stream")], body).into_response())
}

fn event_of(message: &SimpleQueryMessage) -> Option<String> {
    match message {
        SimpleQueryMessage::RowDescription(columns) => {
            let names = columns.iter().skip(LEADING_COLUMNS).map(|column| column.name());
            Some(event("columns", &Value::from_iter(names)))
        }
        SimpleQueryMessage::Row(row) => row_event(row),
        _ => None,
    }
}

fn row_event(row: &SimpleQueryRow) -> Option<String> {
    let number = |at: usize| row.try_get(at).ok()??.parse::<i64>().ok();
    let time = number(0)?;
    let Some(diff) = number(2) else {
        return Some(format!("id: {time}\n{}", event("progress", &json!({ "time": time }))));
    };
    let values = Value::from_iter((LEADING_COLUMNS..row.len()).map(|at| row.get(at)));
    Some(event("change", &json!({ "time": time, "diff": diff, "row": values })))
}

/// JSON escapes line breaks, so no value can end an event.
fn event(name: &str, data: &Value) -> String {
    format!("event: {name}\ndata: {data}\n\n")
}
