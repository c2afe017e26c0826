//! Whether memory stays flat while events stream through a window, beside the same stream with none.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio_postgres::Client;

use super::Options;
use crate::harness::feed::WallTime;
use crate::harness::latency::Schedule;
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Unit};
use crate::harness::server::Server;
use crate::harness::wire;

const COMMITS_A_SECOND: usize = 100;

/// The first fills the window.
const WINDOWS: usize = 11;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Span {
    Window,
    Endless,
}

pub(super) async fn run(
    server: &Server,
    options: &Options,
    span: Span,
    progress: &Progress,
) -> Result<Figures> {
    let (client, seconds) = (server.connect().await?, usize::from(options.window));
    create(&client, seconds, span).await?;
    let rows = options.events.div_ceil(COMMITS_A_SECOND);
    // Each event has a microsecond of its own.
    let insert = "INSERT INTO events SELECT n, n % 1000, timestamptz 'epoch' + ($1::bigint - n + $2) * interval '1 us' \
                  FROM generate_series($2::bigint, $3) n";
    let insert = wire::prepare(&client, insert).await?;
    let commits = seconds * COMMITS_A_SECOND;
    let schedule = Schedule { start: Instant::now(), per_second: COMMITS_A_SECOND as u32 };
    let mut ticks = schedule.ticks(WINDOWS * commits);
    let (mut sent, mut sum, mut means) = (Vec::new(), 0.0, Vec::new());
    let length = if span == Span::Window { seconds as i64 * 1_000_000 } else { WallTime::now().0 };
    while let Some(commit) = ticks.recv().await {
        let (first, time) = ((commit * rows) as i64, WallTime::now().0);
        wire::write(&client, &insert, &[time, first, first + rows as i64 - 1], rows).await?;
        sent.push(time);
        sum += server.resident()?.now;
        if (commit + 1) % commits == 0 {
            check(&client, &sent, rows as i64, length).await?;
            means.push(std::mem::take(&mut sum) / commits as f64);
            progress.detail(format!("window {}: {:.0} MB", means.len(), means[means.len() - 1]));
        }
    }
    let late = schedule.due(WINDOWS * commits).elapsed();
    ensure!(late < Duration::from_secs(seconds as u64), "the server fell {late:.1?} behind");
    let mut figures = Figures::default();
    for (at, &mean) in means.iter().enumerate().skip(1) {
        figures.add(format!("window {at}"), Unit::Megabytes, mean);
    }
    let (first, second) = means[1..].split_at(WINDOWS / 2);
    let growth = second.iter().sum::<f64>() / first.iter().sum::<f64>();
    figures.add("second half / first half", Unit::Ratio, growth);
    Ok(figures)
}

async fn create(client: &Client, seconds: usize, span: Span) -> Result<()> {
    let (ttl, recent) = match span {
        Span::Window => (
            format!("WITH (ttl = '{seconds} s', time_column = 'at')"),
            format!("WHERE at > now() - interval '{seconds} s'"),
        ),
        Span::Endless => Default::default(),
    };
    let schema = format!(
        "CREATE TABLE events (id bigint, sensor bigint, at timestamptz) {ttl};
         CREATE VIEW recent AS SELECT * FROM events {recent};
         CREATE MATERIALIZED VIEW totals AS SELECT sensor, count(*), min(id) FROM recent GROUP BY 1;
         CREATE MATERIALIZED VIEW pairs AS SELECT count(*) FROM recent a JOIN recent b USING (id)"
    );
    wire::run(client, &schema).await.map(drop)
}

/// The views were read at some time between the request and the answer.
async fn check(client: &Client, sent: &[i64], rows: i64, length: i64) -> Result<()> {
    let within = |time: i64| -> i64 {
        sent.iter().map(|newest| (newest - (time - length)).clamp(0, rows)).sum()
    };
    let most = within(WallTime::now().0);
    let read = "SELECT (SELECT sum(count)::bigint FROM totals), (TABLE pairs)";
    let answer = client.query_one(read, &[]).await?;
    let (least, totals, pairs): (_, i64, i64) =
        (within(WallTime::now().0), answer.try_get(0)?, answer.try_get(1)?);
    ensure!(
        totals == pairs && (least..=most).contains(&totals),
        "WRONG ANSWER: the views count {totals} and {pairs} events, and {least} to {most} are in the window"
    );
    Ok(())
}
