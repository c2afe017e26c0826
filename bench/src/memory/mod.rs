//! The `memory` workload: whether the server's resident memory follows its live data.
//!
//! Each experiment gets a fresh server, so that none reuses memory that another freed.

mod release;
mod steady;
mod window;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

use self::window::Span;
use crate::harness::progress::Progress;
use crate::harness::report::{Report, Table, counted};
use crate::harness::server::ServerOptions;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Row updates to the table of fixed size
    #[arg(long, default_value_t = 1_000_000)]
    updates: usize,
    /// Rows that each commit updates
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    rows_per_commit: u16,
    /// Rows under the view that is dropped, and before the mass delete
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(i64).range(100..=1_000_000_000))]
    large_rows: i64,
    /// Seconds of silence before memory is read after a load, a drop or a delete
    #[arg(long, default_value_t = 5)]
    silence: u16,
    /// The window's length in seconds
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    window: u16,
    /// Events a second through the window
    #[arg(long, default_value_t = 50_000)]
    events: usize,
    /// Run only this experiment
    #[arg(long, value_enum)]
    only: Option<Experiment>,
    /// Worker counts to measure
    #[arg(long, value_delimiter = ',', default_value = "1,2")]
    workers: Vec<NonZeroUsize>,
    /// Seed for the updates
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    server: ServerOptions,
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    let experiments =
        options.only.as_ref().map_or(Experiment::value_variants(), std::slice::from_ref);
    let progress = Progress::new(experiments.len() * options.workers.len());
    let silence = Duration::from_secs(options.silence.into());
    let mut tables = Vec::new();
    for experiment in experiments {
        let mut table = Table::new(experiment.title());
        for &workers in &options.workers {
            let heading = counted(workers.get(), "worker");
            let server = options.server.start(workers).await?;
            let work = async {
                match experiment {
                    Experiment::Updates => steady::run(&server, options, &progress).await,
                    Experiment::Window => {
                        window::run(&server, options, Span::Window, &progress).await
                    }
                    Experiment::Endless => {
                        window::run(&server, options, Span::Endless, &progress).await
                    }
                    Experiment::Drop => {
                        release::drop_view(&server, options.large_rows, silence).await
                    }
                    Experiment::Delete => {
                        release::mass_delete(&server, options.large_rows, silence).await
                    }
                }
            };
            let figures =
                progress.stage(format!("{} on {heading}", experiment.title()), work).await?;
            server.stop();
            table = table.column(heading, figures);
        }
        tables.push(table);
    }
    let title = format!(
        "The server's resident memory: {} to {}, {} a commit; a drop and a delete on {}, each with {} of silence; {} a second in windows of {}",
        counted(options.updates, "update"),
        counted(steady::ITEMS, "row"),
        options.rows_per_commit,
        counted(options.large_rows as usize, "row"),
        counted(options.silence.into(), "second"),
        counted(options.events, "event"),
        counted(options.window.into(), "second"),
    );
    Ok(Report { title, tables })
}

#[derive(Clone, Copy, ValueEnum)]
enum Experiment {
    Updates,
    Drop,
    Delete,
    Window,
    Endless,
}

impl Experiment {
    fn title(self) -> &'static str {
        match self {
            Experiment::Updates => "updates to a table of fixed size",
            Experiment::Drop => "dropping a view",
            Experiment::Delete => "deleting 99% of a table",
            Experiment::Window => "events through a window",
            Experiment::Endless => "the same events with no window",
        }
    }
}
