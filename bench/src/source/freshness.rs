//! How long after an upstream commit a subscriber sees it in a view, while pgbench runs flat out.
//!
//! One more connection commits numbered markers on a fixed schedule. The view has the last marker
//! beside the bank's totals, so it shows a marker only with every transaction before that.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use tokio_postgres::RowStream;

use super::{ACCOUNTS_DIGEST, Downstream, Options, Upstream};
use crate::harness::latency::{Latencies, Schedule};
use crate::harness::report::{Figures, Unit};
use crate::harness::{pgbench, wire};

const MARKERS_A_SECOND: u32 = 100;

const TOTALS: &str = "SELECT (SELECT coalesce(max(n), 0) FROM markers) AS marker,
    (SELECT sum(abalance) FROM pgbench_accounts) AS accounts,
    (SELECT sum(tbalance) FROM pgbench_tellers) AS tellers,
    (SELECT sum(bbalance) FROM pgbench_branches) AS branches,
    (SELECT count(*) FROM pgbench_history) AS transactions";

pub(super) async fn run(
    options: &Options,
    upstream: &Upstream,
    clients: NonZeroUsize,
) -> Result<Figures> {
    let rate = async || {
        let (clients, time) =
            (format!("--client={clients}"), format!("--time={}", options.seconds));
        let arguments = vec!["--no-vacuum".into(), "--protocol=prepared".into(), clients, time];
        pgbench::number_after::<f64>(&pgbench::run(&upstream.url, arguments).await?, "tps = ")
    };
    let mut figures = Figures::default();
    figures.add("transactions with no source", Unit::PerSecond, rate().await?);

    wire::run(&upstream.client, "TRUNCATE markers, pgbench_history").await?;
    let here = Downstream::start(options).await?;
    wire::run(&here.client, &upstream.create_source("")).await?;
    wire::run(&here.client, &format!("CREATE MATERIALIZED VIEW totals AS {TOTALS}")).await?;
    let subscriber = here.server.connect().await?;
    let changes = wire::stream(&subscriber, "SUBSCRIBE totals").await?;
    let count = options.seconds.get() * MARKERS_A_SECOND as usize;
    let load = async {
        let (rate, ended) = (rate().await?, Instant::now());
        let end =
            upstream.client.query_one("SELECT pg_current_wal_insert_lsn()::text", &[]).await?;
        let wait =
            format!("SELECT tidewell.wait_for_lsn('bank', '{}')", end.try_get::<_, &str>(0)?);
        wire::run(&here.client, &wait).await?;
        wire::run(&here.client, "TABLE totals").await?;
        anyhow::Ok((rate, ended.elapsed()))
    };
    let ((rate, behind), sent, seen) =
        tokio::try_join!(load, mark(upstream, count), watch(changes, count))?;

    upstream.check(&here.client, ACCOUNTS_DIGEST).await?;
    upstream.check(&here.client, &format!("SELECT t::text FROM ({TOTALS}) t")).await?;
    let drift = format!("SELECT count(*) FROM (TABLE totals EXCEPT {TOTALS}) differing");
    let drift: i64 = here.client.query_one(&drift, &[]).await?.try_get(0)?;
    ensure!(drift == 0, "WRONG ANSWER: the view differs from its query");
    here.stop().await?;

    let mut delays = Latencies::default();
    sent.iter().zip(seen).for_each(|(&sent, seen)| delays.record(seen - sent));
    figures.add("transactions followed", Unit::PerSecond, rate);
    for (name, quantile) in [("p50", 0.5), ("p99", 0.99), ("max", 1.0)] {
        figures.add(format!("freshness, {name}"), Unit::Milliseconds, delays.quantile_ms(quantile));
    }
    figures.add("behind at the end", Unit::Milliseconds, behind.as_secs_f64() * 1e3);
    Ok(figures)
}

/// Gives when each marker's statement was sent, so that upstream's own commit counts too.
async fn mark(upstream: &Upstream, count: usize) -> Result<Vec<Instant>> {
    let insert = wire::prepare(&upstream.client, "INSERT INTO markers VALUES ($1)").await?;
    let mut ticks = Schedule { start: Instant::now(), per_second: MARKERS_A_SECOND }.ticks(count);
    let mut sent = Vec::with_capacity(count);
    while let Some(index) = ticks.recv().await {
        sent.push(Instant::now());
        wire::write(&upstream.client, &insert, &[index as i64 + 1], 1).await?;
    }
    Ok(sent)
}

/// Gives when each marker was first seen.
async fn watch(changes: RowStream, count: usize) -> Result<Vec<Instant>> {
    let (mut changes, mut seen) = (pin!(changes), Vec::with_capacity(count));
    while seen.len() < count {
        let row = changes.try_next().await?.context("the subscription has ended")?;
        let [marker, accounts, tellers, branches] =
            ["marker", "accounts", "tellers", "branches"].map(|it| row.try_get::<_, i64>(it));
        let totals = [accounts?, tellers?, branches?];
        ensure!(
            totals == [totals[0]; 3],
            "WRONG ANSWER: the totals are out of balance: {totals:?}"
        );
        seen.resize(seen.len().max(marker? as usize), Instant::now());
    }
    Ok(seen)
}
