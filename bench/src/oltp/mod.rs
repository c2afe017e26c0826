//! The `oltp` workload: short statements beside PostgreSQL, with equal durability on both sides.
//!
//! Each part is a module that starts its own servers. They share the servers in `store`, the TPC-H
//! tables in `dataset`, and the ways of sending requests in `pace`.

mod answers;
mod building;
mod dataset;
mod fanout;
mod pace;
mod pgbench;
mod read_after_write;
mod reads;
mod store;

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::{Result, bail};

use self::store::Durability;
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, Table, counted};
use crate::harness::server::ServerOptions;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "read-after-write,reads,building,fanout,pgbench"
    )]
    parts: Vec<Part>,
    /// The TPC-H scale factor
    #[arg(long, default_value = "0.1", value_parser = dataset::parse_scale)]
    scale: f64,
    /// Connections that work at once, in `reads` and for the commits of `fanout`
    #[arg(long, value_delimiter = ',', default_value = "1,8")]
    clients: Vec<NonZeroUsize>,
    /// How long a run lasts on each server
    #[arg(long, default_value = "1")]
    seconds: NonZeroU32,
    /// Runs of each; the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Tidewell's workers
    #[arg(long, default_value = "1")]
    workers: NonZeroUsize,
    /// Sync on neither side: Tidewell in memory, and PostgreSQL with unlogged tables and no fsync
    #[arg(long)]
    no_sync: bool,
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten, next_help_heading = "building")]
    building: building::Options,
    #[command(flatten, next_help_heading = "fanout")]
    fanout: fanout::Options,
    #[command(flatten, next_help_heading = "pgbench")]
    pgbench: pgbench::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// A one-row INSERT, and then a read of the view's row that it changed
    ReadAfterWrite,
    /// Prepared point reads of a view and of a table
    Reads,
    /// Point reads and small writes while a view is being built
    Building,
    /// Commits under many views, and the delay to many subscribers
    Fanout,
    /// pgbench's built-in scripts
    Pgbench,
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    // PostgreSQL leaves the terminal's process group, so only dropping it stops it.
    let tables = tokio::select! {
        tables = run_parts(options) => tables?,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    };
    let durability = match options.durability() {
        Durability::Synced => format!("both sync to {}", std::env::temp_dir().display()),
        Durability::Volatile => "neither syncs".to_owned(),
    };
    let workers = counted(options.workers.get(), "worker");
    let title =
        format!("Beside PostgreSQL: TPC-H scale {}, {workers}, {durability}", options.scale);
    Ok(Report { title, tables })
}

async fn run_parts(options: &Options) -> Result<Vec<Table>> {
    let progress = Progress::new(options.parts.len());
    let mut tables = Vec::new();
    for part in &options.parts {
        tables.extend(match part {
            Part::ReadAfterWrite => {
                progress.stage("read after write", read_after_write::run(options)).await?
            }
            Part::Reads => progress.stage("reads", reads::run(options)).await?,
            Part::Building => progress.stage("building", building::run(options)).await?,
            Part::Fanout => progress.stage("fanout", fanout::run(options)).await?,
            Part::Pgbench => progress.stage("pgbench", pgbench::run(options)).await?,
        });
    }
    Ok(tables)
}

impl Options {
    fn durability(&self) -> Durability {
        if self.no_sync { Durability::Volatile } else { Durability::Synced }
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.get().into())
    }

    /// The medians of several columns. One run measures them all, so noise hits them alike.
    async fn medians<const N: usize>(
        &self,
        mut run: impl AsyncFnMut() -> Result<[Figures; N]>,
    ) -> Result<[Figures; N]> {
        let mut columns = [const { Vec::new() }; N];
        for _ in 0..self.runs.get() {
            columns.iter_mut().zip(run().await?).for_each(|(column, figures)| column.push(figures));
        }
        Ok(columns.map(|runs| Figures::median(&runs)))
    }
}

/// PostgreSQL's figures, Tidewell's, and the second over the first.
fn side_by_side(title: impl Into<String>, [theirs, ours]: [Figures; 2]) -> Table {
    let ratios = ours.over(&theirs);
    Table::new(title).column("PostgreSQL", theirs).column("Tidewell", ours).column("ratio", ratios)
}
