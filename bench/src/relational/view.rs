//! The one view that a server has at a time.

use std::time::Instant;

use anyhow::Result;
use tokio_postgres::Client;

use super::answer;
use super::suite::Query;
use crate::harness::wire;

pub(super) const NAME: &str = "answer";

/// Returns the seconds until it could be read.
pub(super) async fn create(client: &Client, query: &Query) -> Result<f64> {
    let start = Instant::now();
    wire::run(client, &format!("CREATE MATERIALIZED VIEW {NAME} AS {}", query.sql)).await?;
    wait(client).await?;
    Ok(start.elapsed().as_secs_f64())
}

/// Returns once it shows every commit so far.
pub(super) async fn wait(client: &Client) -> Result<()> {
    wire::run(client, &format!("SELECT * FROM {NAME} LIMIT 1")).await.map(drop)
}

pub(super) async fn rows(client: &Client) -> Result<String> {
    answer::read(client, &format!("SELECT * FROM {NAME}")).await
}

/// What its operators and its own rows take, by the server's count.
pub(super) async fn megabytes(client: &Client) -> Result<f64> {
    let sql = format!("SELECT state_bytes FROM tidewell.views WHERE name = '{NAME}'");
    Ok(client.query_one(&sql, &[]).await?.try_get::<_, i64>(0)? as f64 / 1e6)
}

pub(super) async fn remove(client: &Client) -> Result<()> {
    wire::run(client, &format!("DROP MATERIALIZED VIEW {NAME}")).await.map(drop)
}
