//! The `mentions` workload, on which Naiad was shown: the most popular hashtag in each connected
//! component of the graph of mentions, over a sliding window.

mod trial;
mod tweets;

use std::num::{NonZeroU32, NonZeroUsize};

use anyhow::Result;

use crate::harness::progress::Progress;
use crate::harness::report::{Report, Table, counted};
use crate::harness::server::ServerOptions;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Tweets a second to offer, until one does not hold
    #[arg(long, value_delimiter = ',', default_value = "32000,64000,96000,128000,192000,256000")]
    rates: Vec<NonZeroU32>,
    /// The window's length in seconds. It is filled before anything is measured
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=3600))]
    window: u32,
    /// How long to measure each rate
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..=3600))]
    seconds: u32,
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(2..))]
    users: u32,
    /// How users are numbered
    #[arg(long, value_enum, default_value = "by-fame")]
    ids: tweets::Ids,
    /// Keep nothing on disk
    #[arg(long)]
    memory: bool,
    #[arg(long, default_value = "1")]
    workers: NonZeroUsize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    server: ServerOptions,
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    let progress = Progress::new(options.rates.len());
    let (mut table, mut highest) = (Table::new(counted(options.workers.get(), "worker")), None);
    for &rate in &options.rates {
        let folder = tempfile::tempdir()?;
        let server = match options.memory {
            true => options.server.start(options.workers).await?,
            false => options.server.start_on(folder.path(), options.workers).await?,
        };
        let outcome =
            progress.stage(format!("{rate} a second"), trial::run(&server, options, rate)).await?;
        server.stop();
        table = table.column(format!("{rate}/s"), outcome.figures);
        if !outcome.holds {
            break;
        }
        highest = Some(rate);
    }
    let title = format!(
        "Top hashtags by component, over {} of tweets by {}; the answers agree.\n\
         The highest rate with p99 freshness under {} ms and p99 query latency under {} ms: {}",
        counted(options.window as usize, "second"),
        counted(options.users as usize, "user"),
        trial::FRESH_MS,
        trial::QUICK_MS,
        highest.map_or("none".to_owned(), |rate| format!("{rate} a second")),
    );
    Ok(Report { title, tables: vec![table] })
}
