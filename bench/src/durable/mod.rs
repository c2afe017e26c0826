//! The `durable` workload: writes beside PostgreSQL with both syncing, and the time of a restart.

mod commits;
mod restart;
mod store;
mod tables;

use std::num::NonZeroUsize;

use anyhow::{Result, bail};

use self::store::{Running, Store};
use self::tables::{Load, Order, Shape};
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, Table, Unit, counted};
use crate::harness::server::ServerOptions;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "commits,copy,restart")]
    parts: Vec<Part>,
    /// Connections that commit at once
    #[arg(long, value_delimiter = ',', default_value = "1,16")]
    clients: Vec<NonZeroUsize>,
    /// How long they commit for
    #[arg(long, default_value = "5")]
    seconds: NonZeroUsize,
    /// Rows in a COPY
    #[arg(long, default_value = "1000000")]
    copy_rows: NonZeroUsize,
    /// Rows in the table at a restart
    #[arg(long, value_delimiter = ',', default_value = "1000000,10000000")]
    restart_rows: Vec<NonZeroUsize>,
    /// Load rows in random order, and not by ascending key
    #[arg(long)]
    shuffle: bool,
    /// Runs of each, on new servers; the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Tidewell's workers
    #[arg(long, default_value = "1")]
    workers: NonZeroUsize,
    #[command(flatten)]
    server: ServerOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// Single-row commits
    Commits,
    /// COPY into a narrow and a wide table
    Copy,
    /// Restart against first load
    Restart,
}

/// What one table of the report shows.
#[derive(Clone, Copy)]
enum Trial {
    Commits { clients: usize },
    Copy(Shape),
    Restart { rows: usize },
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    // PostgreSQL leaves the terminal's process group, so only dropping it stops it.
    let tables = tokio::select! {
        tables = run_trials(options) => tables?,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    };
    let title = format!("Every commit is synced, to files in {}", std::env::temp_dir().display());
    Ok(Report { title, tables })
}

async fn run_trials(options: &Options) -> Result<Vec<Table>> {
    let trials: Vec<_> = options.parts.iter().flat_map(|part| part.trials(options)).collect();
    let progress = Progress::new(trials.len());
    let mut tables = Vec::new();
    for trial in trials {
        let title = trial.title(options);
        tables.push(progress.stage(&title, trial.run(options, Table::new(&title))).await?);
    }
    Ok(tables)
}

impl Part {
    fn trials(self, options: &Options) -> Vec<Trial> {
        match self {
            Self::Commits => {
                options.clients.iter().map(|n| Trial::Commits { clients: n.get() }).collect()
            }
            Self::Copy => [Shape::Narrow, Shape::Wide].map(Trial::Copy).into(),
            Self::Restart => {
                options.restart_rows.iter().map(|n| Trial::Restart { rows: n.get() }).collect()
            }
        }
    }
}

impl Trial {
    fn title(self, options: &Options) -> String {
        let copied = counted(options.copy_rows.get(), "row");
        match self {
            Self::Commits { clients } => format!("commits, {}", counted(clients, "client")),
            Self::Copy(Shape::Narrow) => format!("COPY, narrow, {copied}"),
            Self::Copy(Shape::Wide) => format!("COPY, wide, {copied}"),
            Self::Restart { rows } => format!("restart, {}", counted(rows, "row")),
        }
    }

    async fn run(self, options: &Options, table: Table) -> Result<Table> {
        let order = if options.shuffle { Order::Random } else { Order::Ascending };
        match self {
            Self::Commits { clients } => {
                let seconds = options.seconds.get();
                compare(options, table, async |it| commits::measure(it, clients, seconds).await)
                    .await
            }
            Self::Copy(shape) => {
                let load = Load::new(shape, options.copy_rows.get(), order);
                compare(options, table, async |running| copy(running, &load).await).await
            }
            Self::Restart { rows } => {
                let (load, mut runs) = (Load::new(Shape::Narrow, rows, order), Vec::new());
                for _ in 0..options.runs.get() {
                    runs.push(restart::measure(options, &load).await?);
                }
                Ok(table.column(Store::Tidewell.name(), Figures::median(&runs)))
            }
        }
    }
}

async fn compare(
    options: &Options,
    table: Table,
    measure: impl AsyncFn(Running) -> Result<Figures>,
) -> Result<Table> {
    let (mut theirs, mut ours) = (Vec::new(), Vec::new());
    // The stores alternate, so that noise from the machine hits both alike.
    for _ in 0..options.runs.get() {
        theirs.push(measure(Store::Postgres.start(options).await?).await?);
        ours.push(measure(Store::Tidewell.start(options).await?).await?);
    }
    let (theirs, ours) = (Figures::median(&theirs), Figures::median(&ours));
    let ratios = ours.over(&theirs);
    let table = table.column(Store::Postgres.name(), theirs).column(Store::Tidewell.name(), ours);
    Ok(table.column("ratio", ratios))
}

async fn copy(running: Running, load: &Load) -> Result<Figures> {
    let client = running.connect().await?;
    let took = load.send(&client).await?;
    load.check(&client).await?;
    let mut figures = Figures::default();
    figures.add("rows", Unit::PerSecond, load.rows() as f64 / took.as_secs_f64());
    figures.add("on disk", Unit::Megabytes, running.stop().await?);
    Ok(figures)
}
