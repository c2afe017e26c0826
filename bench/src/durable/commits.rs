//! Single-row commits: each client waits for one before it sends the next.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;

use super::store::Running;
use super::tables::{Shape, Totals, narrow_row};
use crate::harness::latency::Latencies;
use crate::harness::report::{Figures, Unit};
use crate::harness::wire;

pub(super) async fn measure(running: Running, clients: usize, seconds: usize) -> Result<Figures> {
    let reader = running.connect().await?;
    Shape::Narrow.create(&reader).await?;
    let mut writers = Vec::new();
    for _ in 0..clients {
        let client = running.connect().await?;
        writers.push((wire::prepare(&client, "INSERT INTO t VALUES ($1, $2, $3)").await?, client));
    }
    let start = Instant::now();
    let end = start + Duration::from_secs(seconds as u64);
    let writing = (0..).zip(&writers).map(|(first, (insert, client))| async move {
        let mut commits = Vec::new();
        for id in (first..).step_by(clients) {
            let sent = Instant::now();
            wire::write(client, insert, &narrow_row(id), 1).await?;
            commits.push((id, sent.elapsed()));
            if sent >= end {
                break;
            }
        }
        anyhow::Ok(commits)
    });
    let commits = try_join_all(writing).await?;
    let took = start.elapsed();
    let commits = commits.concat();
    Totals::of(commits.iter().map(|&(id, _)| id)).check_table(&reader).await?;
    running.stop().await?;

    let (mut figures, mut latencies) = (Figures::default(), Latencies::default());
    commits.iter().for_each(|&(_, latency)| latencies.record(latency));
    figures.add("commits", Unit::PerSecond, commits.len() as f64 / took.as_secs_f64());
    figures.add("commit p50", Unit::Milliseconds, latencies.quantile_ms(0.5));
    figures.add("commit p99", Unit::Milliseconds, latencies.quantile_ms(0.99));
    Ok(figures)
}
