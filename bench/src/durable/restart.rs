//! The time from starting the process until a table and its view can be read, against the time
//! that it took to load them at first.

use std::time::Instant;

use anyhow::{Result, ensure};
use tokio_postgres::Client;

use super::Options;
use super::store::megabytes_in;
use super::tables::Load;
use crate::harness::report::{Figures, Unit};
use crate::harness::wire;

const VIEW: &str = "CREATE MATERIALIZED VIEW totals AS \
    SELECT grp, count(*) AS n, sum(id) AS ids, sum(amount) AS amounts FROM t GROUP BY grp";

pub(super) async fn measure(options: &Options, load: &Load) -> Result<Figures> {
    let (folder, mut figures) = (tempfile::tempdir()?, Figures::default());
    let start = async || options.server.start_on(folder.path(), options.workers).await;
    let server = start().await?;
    let client = server.connect().await?;
    let first = (load.send(&client).await? + wire::run(&client, VIEW).await?).as_secs_f64();
    figures.add("first load", Unit::Seconds, first);
    server.stop();

    for after in ["a kill", "SIGTERM"] {
        let began = Instant::now();
        let server = start().await?;
        let client = server.connect().await?;
        read_both(&client, load).await?;
        let took = began.elapsed().as_secs_f64();
        figures.add(format!("restart after {after}"), Unit::Seconds, took);
        figures.add(format!("after {after}, over first load"), Unit::Ratio, took / first);
        load.check(&client).await?;
        server.terminate()?;
    }
    figures.add("on disk", Unit::Megabytes, megabytes_in(folder.path())?);
    Ok(figures)
}

async fn read_both(client: &Client, load: &Load) -> Result<()> {
    let last = client.query("SELECT * FROM t WHERE id = $1", &[&(load.rows() - 1)]).await?;
    ensure!(last.len() == 1, "WRONG ANSWER: the last key has {} rows", last.len());
    let sums = ["sum(n)", "sum(ids)", "sum(grp * n)", "sum(amounts)"];
    load.totals().check(client, sums, "totals").await
}
