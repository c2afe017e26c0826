//! Sending requests in a closed loop, where each waits for the last, and in an open one.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio_postgres::{Client, Statement};

use super::store::Store;
use crate::harness::latency::{Latencies, Schedule};
use crate::harness::report::{Figures, Unit};
use crate::harness::wire;

/// A connection, and the one statement that it sends.
pub(super) struct Prepared {
    pub(super) client: Client,
    pub(super) statement: Statement,
}

impl Prepared {
    pub(super) async fn open(store: &impl Store, sql: &str) -> Result<Self> {
        let client = store.connect().await?;
        Ok(Self { statement: wire::prepare(&client, sql).await?, client })
    }

    pub(super) async fn several(store: &impl Store, sql: &str, count: usize) -> Result<Vec<Self>> {
        try_join_all((0..count).map(|_| Self::open(store, sql))).await
    }

    /// Runs a write of one row.
    pub(super) async fn write(&self, parameters: &[i64]) -> Result<()> {
        wire::write(&self.client, &self.statement, parameters, 1).await
    }
}

/// Keeps every connection busy for `duration`. The rate also counts the time that `finish` takes.
pub(super) async fn closed_loop(
    connections: &[Prepared],
    duration: Duration,
    request: impl AsyncFn(&Prepared) -> Result<()>,
    finish: impl Future<Output = Result<()>>,
) -> Result<Figures> {
    let (latencies, requests) = (RefCell::new(Latencies::default()), Cell::new(0_u32));
    let start = Instant::now();
    let keep_busy = async |connection| {
        while start.elapsed() < duration {
            let sent = Instant::now();
            request(connection).await?;
            latencies.borrow_mut().record(sent.elapsed());
            requests.set(requests.get() + 1);
        }
        anyhow::Ok(())
    };
    try_join_all(connections.iter().map(keep_busy)).await?;
    finish.await?;
    let mut figures = Figures::default();
    figures.add("rate", Unit::PerSecond, f64::from(requests.get()) / start.elapsed().as_secs_f64());
    add_quantiles(&mut figures, "latency", &latencies.into_inner());
    Ok(figures)
}

/// Sends each request when it is due, or else when the last has ended, until one is due after `end`.
/// Latency runs from when it was due, so a stall counts against every request that it holds up.
pub(super) async fn open_loop(
    schedule: Schedule,
    end: &Cell<Option<Instant>>,
    latencies: &mut Latencies,
    mut request: impl AsyncFnMut() -> Result<()>,
) -> Result<()> {
    let mut ticks = schedule.ticks(usize::MAX);
    while let Some(index) = ticks.recv().await {
        let due = schedule.due(index);
        if end.get().is_some_and(|end| due > end) {
            break;
        }
        request().await?;
        latencies.record(due.elapsed());
    }
    Ok(())
}

pub(super) fn add_quantiles(figures: &mut Figures, name: &str, latencies: &Latencies) {
    for (label, quantile) in [("p50", 0.5), ("p99", 0.99), ("max", 1.0)] {
        figures.add(format!("{name} {label}"), Unit::Milliseconds, latencies.quantile_ms(quantile));
    }
}

/// The `index`th of a sequence that jumps about in `items`, the same for both servers.
pub(super) fn scattered<T>(items: &[T], index: usize) -> &T {
    let hash = (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    &items[hash as usize % items.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stall_counts_against_the_requests_behind_it() {
        let schedule = Schedule { start: Instant::now(), per_second: 1000 };
        let (end, mut latencies) = (Cell::new(Some(schedule.due(9))), Latencies::default());
        let mut sent = 0;
        let request = async || {
            if sent == 0 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            sent += 1;
            Ok(())
        };
        open_loop(schedule, &end, &mut latencies, request).await.unwrap();
        assert_eq!(sent, 10);
        assert!(latencies.quantile_ms(0.0).unwrap() >= 40.0);
    }
}
