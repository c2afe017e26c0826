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

pub(super) async fn remove(client: &Client) -> Result<()> {
    wire::run(client, &format!("DROP MATERIALIZED VIEW {NAME}")).await.map(drop)
}
