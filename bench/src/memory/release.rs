//! Whether memory goes back to the system when a view is dropped or most rows are deleted.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio_postgres::Client;

use crate::harness::report::{Figures, Unit};
use crate::harness::server::Server;
use crate::harness::wire::{self, CopyData};

/// A join on columns that no index covers, so that the view has state of its own.
const CREATE_VIEW: &str = "CREATE MATERIALIZED VIEW pairs AS \
    SELECT a.id AS first_id, b.id AS second_id FROM large a JOIN large b ON a.giver = b.taker";

pub(super) async fn drop_view(server: &Server, rows: i64, silence: Duration) -> Result<Figures> {
    let client = server.connect().await?;
    fill(&client, rows).await?;
    let before = settled(server, silence).await?;
    wire::run(&client, CREATE_VIEW).await?;
    let with = settled(server, silence).await?;
    check_pairs(&client, rows - 1).await?;
    wire::run(&client, "DROP MATERIALIZED VIEW pairs").await?;
    let after = settled(server, silence).await?;
    Ok(figures([("before the view", before), ("with the view", with), ("after the drop", after)]))
}

pub(super) async fn mass_delete(server: &Server, rows: i64, silence: Duration) -> Result<Figures> {
    let client = server.connect().await?;
    let empty = server.resident()?.now;
    fill(&client, rows).await?;
    wire::run(&client, CREATE_VIEW).await?;
    let full = settled(server, silence).await?;
    let kept = rows / 100;
    wire::run(&client, &format!("DELETE FROM large WHERE id >= {kept}")).await?;
    // Reading waits for the view to take the delete in, so the silence starts after that.
    check_pairs(&client, kept - 1).await?;
    let after = settled(server, silence).await?;
    Ok(figures([
        ("empty server", empty),
        ("with table and view", full),
        ("after the delete", after),
    ]))
}

/// Each row but the last joins with the next.
async fn fill(client: &Client, rows: i64) -> Result<()> {
    wire::run(client, "CREATE TABLE large (id bigint PRIMARY KEY, giver bigint, taker bigint)")
        .await?;
    let data = CopyData::of_integers((0..rows).map(|id| [id, 7 * (id + 1), 7 * id]));
    data.send(client, "large").await.map(drop)
}

async fn check_pairs(client: &Client, expected: i64) -> Result<()> {
    let actual: i64 = client.query_one("SELECT count(*) FROM pairs", &[]).await?.try_get(0)?;
    ensure!(actual == expected, "WRONG ANSWER: the view has {actual} rows instead of {expected}");
    Ok(())
}

async fn settled(server: &Server, silence: Duration) -> Result<f64> {
    tokio::time::sleep(silence).await;
    Ok(server.resident()?.now)
}

/// Readings before, during and after, and the share of the rise that went away again.
fn figures(readings: [(&str, f64); 3]) -> Figures {
    let mut figures = Figures::default();
    for (name, megabytes) in readings {
        figures.add(name, Unit::Megabytes, megabytes);
    }
    let [before, during, after] = readings.map(|(_, megabytes)| megabytes);
    figures.add("given back", Unit::Percent, 100.0 * (during - after) / (during - before));
    figures
}
