//! `GET /metrics`: the schema `tidewell` in Prometheus's text format.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use tokio_postgres::{SimpleQueryMessage, SimpleQueryRow};

use super::failure::Failure;
use super::link::Link;

/// A query whose first columns are labels, and whose others are gauges. Each has its column's name.
struct Family {
    query: &'static str,
    labels: usize,
    help: &'static [&'static str],
}

const FAMILIES: [Family; 5] = [
    Family {
        query: "SELECT schema, name AS view, (status = 'ready')::int AS view_ready,
                  extract(epoch FROM lag) AS view_lag_seconds, state_bytes AS view_state_bytes
                FROM tidewell.views",
        labels: 2,
        help: &[
            "Whether the view is built and has no error.",
            "The age of the oldest commit that the view does not show yet.",
            "The memory that only this view holds.",
        ],
    },
    Family {
        query: "SELECT schema, name, kind, rows AS arrangement_rows, bytes AS arrangement_bytes
                FROM tidewell.arrangements",
        labels: 3,
        help: &["The rows of a table, index or view.", "The memory that its rows take."],
    },
    Family {
        query: "SELECT id AS worker, dataflows AS worker_dataflows,
                  extract(epoch FROM busy) AS worker_busy_seconds
                FROM tidewell.workers",
        labels: 1,
        help: &["The dataflows that the worker runs.", "Its time at work on those dataflows."],
    },
    Family {
        query: "SELECT count(*) AS subscriptions,
                  coalesce(sum(waiting_bytes), 0) AS subscription_waiting_bytes
                FROM tidewell.subscriptions",
        labels: 0,
        help: &["Open subscriptions.", "The changes that subscribers have yet to take."],
    },
    Family {
        query: "SELECT count(*) AS connections FROM pg_catalog.pg_stat_activity",
        labels: 0,
        help: &["Open connections, this request's too."],
    },
];

pub(super) async fn report(link: Link) -> Result<Response, Failure> {
    let mut out = String::new();
    for family in &FAMILIES {
        let messages = link.client.simple_query(family.query).await?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        family.write(&Vec::from_iter(rows), &mut out);
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out).into_response())
}

impl Family {
    fn write(&self, rows: &[&SimpleQueryRow], out: &mut String) {
        let Some(columns) = rows.first().map(|row| row.columns()) else { return };
        for (at, help) in (self.labels..).zip(self.help) {
            let name = format!("tidewell_{}", columns[at].name());
            *out += &format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
            for row in rows {
                let label = |at: usize| {
                    format!(
                        "{}=\"{}\"",
                        columns[at].name(),
                        escape(row.get(at).unwrap_or_default())
                    )
                };
                let labels = Vec::from_iter((0..self.labels).map(label)).join(",");
                let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
                out.extend(row.get(at).map(|value| format!("{name}{labels} {value}\n")));
            }
        }
    }
}

fn escape(label: &str) -> String {
    label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
