//! The `views` workload: what views on other tables add to the latency of a commit.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio_postgres::{Client, Statement};

use crate::harness::feed::Feed;
use crate::harness::latency::Latencies;
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, Table, Unit, counted};
use crate::harness::server::{Server, ServerOptions};
use crate::harness::wire;

const WARM_UP_COMMITS: usize = 200;
const GROUPS: i64 = 10;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Views on other tables, each on a table of its own
    #[arg(long, default_value = "1000")]
    views: NonZeroUsize,
    /// Commits to time on each server
    #[arg(long, default_value = "5000")]
    commits: NonZeroUsize,
    /// Worker counts to measure
    #[arg(long, value_delimiter = ',', default_value = "1,2")]
    workers: Vec<NonZeroUsize>,
    #[command(flatten)]
    server: ServerOptions,
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    let progress = Progress::new(options.workers.len());
    let mut tables = Vec::new();
    for &workers in &options.workers {
        let name = counted(workers.get(), "worker");
        let [alone, crowded] = progress.stage(&name, compare(options, workers, &progress)).await?;
        let ratios = crowded.over(&alone);
        let crowd = counted(options.views.get(), "other view");
        tables.push(
            Table::new(name)
                .column("no other views", alone)
                .column(crowd, crowded)
                .column("ratio", ratios),
        );
    }
    let title = format!(
        "A one-row INSERT until its view's subscriber has it: {}",
        counted(options.commits.get(), "commit")
    );
    Ok(Report { title, tables })
}

async fn compare(
    options: &Options,
    workers: NonZeroUsize,
    progress: &Progress,
) -> Result<[Figures; 2]> {
    progress.detail("creating views");
    let crowded = Subject::new(options.server.start(workers).await?, options.views.get()).await?;
    let alone = Subject::new(options.server.start(workers).await?, 0).await?;
    let mut subjects = [alone, crowded];
    progress.detail("committing");
    // The servers alternate, so that noise from the machine hits both alike.
    for commit in 0..WARM_UP_COMMITS + options.commits.get() {
        for subject in &mut subjects {
            let latency = subject.insert(commit as i64).await?;
            if commit >= WARM_UP_COMMITS {
                subject.latencies.record(latency);
            }
        }
    }
    Ok(subjects.map(Subject::finish))
}

/// A server with one watched view.
struct Subject {
    server: Server,
    client: Client,
    insert: Statement,
    feed: Feed,
    latencies: Latencies,
}

impl Subject {
    async fn new(server: Server, other_views: usize) -> Result<Self> {
        let client = server.connect().await?;
        for number in 0..=other_views {
            for sql in [
                format!("CREATE TABLE events_{number} (id bigint PRIMARY KEY, kind bigint)"),
                format!("INSERT INTO events_{number} VALUES (-1, 0), (-2, 1)"),
                format!(
                    "CREATE MATERIALIZED VIEW totals_{number} AS SELECT kind, count(*) FROM events_{number} GROUP BY kind"
                ),
            ] {
                wire::run(&client, &sql).await?;
            }
        }
        let insert = wire::prepare(&client, "INSERT INTO events_0 VALUES ($1, $2)").await?;
        let feed = Feed::open(&server, "totals_0").await?;
        Ok(Self { server, client, insert, feed, latencies: Latencies::default() })
    }

    async fn insert(&mut self, id: i64) -> Result<Duration> {
        let row = [id, id % GROUPS];
        let latency =
            self.feed.latency_of(wire::write(&self.client, &self.insert, &row, 1)).await?;
        ensure!(
            !self.feed.take_changes().is_empty(),
            "WRONG ANSWER: an INSERT did not change its view"
        );
        Ok(latency)
    }

    fn finish(self) -> Figures {
        self.server.stop();
        let mut figures = Figures::default();
        figures.add("commit p50", Unit::Milliseconds, self.latencies.quantile_ms(0.5));
        figures.add("commit mean", Unit::Milliseconds, self.latencies.mean_ms());
        figures.add("commit p99", Unit::Milliseconds, self.latencies.quantile_ms(0.99));
        figures
    }
}
