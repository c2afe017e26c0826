//! Measures a [`suite`] of queries as views, and checks their rows.
//!
//! `dataflows` races views against hand-written dataflows in this process. `create` and `stream`
//! drive a server, with a `peer` recomputing. All put their figures in `results`, which `layout` and
//! `chart` present.

mod answer;
mod changes;
mod chart;
mod columns;
mod create;
mod dataflows;
mod duckdb;
mod layout;
mod peer;
mod postgres;
mod results;
mod stream;
pub(crate) mod suite;
mod trial;
mod view;
mod whole;
mod writes;

use std::cell::RefCell;
pub(crate) use whole::WholeStream;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::harness::progress::Progress;
use crate::harness::report::{Report, counted};
use crate::harness::server::ServerOptions;
use layout::Layout;
pub(crate) use peer::PeerKind;
use results::Setting;
use suite::Suite;
use trial::Trial;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "dataflows,loaded,create,stream,latency")]
    parts: Vec<Part>,
    /// The queries' numbers [default: all]
    #[arg(long, value_delimiter = ',', value_parser = query_number)]
    queries: Vec<usize>,
    /// TPC-H's scale factors [default: 0.1,1], or millions of Nexmark's events [default: 1]
    #[arg(long, value_delimiter = ',', value_parser = scale)]
    scale: Vec<f64>,
    /// Rows in a batch
    #[arg(long, value_delimiter = ',', default_value = "1000,100000")]
    batch: Vec<NonZeroUsize>,
    /// Worker threads, which the peers get too
    #[arg(long, value_delimiter = ',', default_value = "1,2")]
    workers: Vec<NonZeroUsize>,
    /// Report the median of this many runs
    #[arg(long, default_value = "1")]
    runs: NonZeroUsize,
    /// The databases that recompute each query. With no value, there are none
    #[arg(long, value_delimiter = ',', num_args = 0.., default_value = "duckdb,postgres")]
    peers: Vec<PeerKind>,
    /// A Python that has the duckdb module
    #[arg(long, value_name = "PATH", default_value = "python3")]
    python: PathBuf,
    /// Seconds that PostgreSQL may take over a query
    #[arg(long, default_value_t = 30)]
    time_limit: u64,
    /// The most rows that `stream` sends under a view
    #[arg(long, default_value = "500000")]
    stream_rows: NonZeroUsize,
    /// How many single rows `latency` sends under a view
    #[arg(long, default_value = "1000")]
    changes: NonZeroUsize,
    /// How long `create` leaves the server idle before it reads its size
    #[arg(long, default_value_t = 1200)]
    silence_ms: u64,
    /// Draw the ratios at the last scale and number of workers as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    server: ServerOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Throughput and state in process, beside hand-written dataflows
    Dataflows,
    /// Creating a view over loaded data in process, beside hand-written dataflows
    Loaded,
    /// Creating a view on a server, beside the peers
    Create,
    /// Throughput over the wire
    Stream,
    /// The time until a subscriber has a one-row change
    Latency,
}

impl Options {
    fn has(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }
}

pub(crate) async fn run(suite: &Suite, options: &Options) -> Result<Report> {
    let scales = if options.scale.is_empty() { suite.default_scales } else { &options.scale };
    let in_process = options.has(Part::Dataflows) || options.has(Part::Loaded);
    let streams = options.has(Part::Stream) || options.has(Part::Latency);
    if (streams || options.has(Part::Create)) && options.peers.contains(&PeerKind::Duckdb) {
        // If it is missing, say so now and not minutes later.
        duckdb::DuckDb::start(&options.python)?;
    }
    let stages = usize::from(in_process) * options.workers.len()
        + usize::from(options.has(Part::Create))
        + usize::from(streams);
    let (progress, results) = (Progress::new(scales.len() * stages), RefCell::default());
    for &scale in scales {
        let trial = Trial::new(suite, options, scale, &progress, &results)?;
        let stage = |name| format!("{name} at scale {scale}");
        for &workers in options.workers.iter().filter(|_| in_process) {
            let stage = format!("dataflows at {}", Setting { scale, workers });
            progress.stage(&stage, dataflows::run(&trial, workers)).await.context(stage)?;
        }
        if options.has(Part::Create) {
            progress.stage(stage("create"), create::run(&trial)).await.context(stage("create"))?;
        }
        if streams {
            progress.stage(stage("stream"), stream::run(&trial)).await.context(stage("stream"))?;
        }
    }
    let results = results.into_inner();
    if let (Some(path), Some(&scale), Some(&workers)) =
        (&options.chart, scales.last(), options.workers.last())
    {
        let svg = chart::draw(suite.title, &results, options, Setting { scale, workers })?;
        std::fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let title = format!("{}, medians of {}", suite.title, counted(options.runs.get(), "run"));
    let title = [title].into_iter().chain(results.notes()).collect::<Vec<_>>().join("\n");
    Ok(Report { title, tables: Layout { results: &results, options, scales }.tables() })
}

fn query_number(text: &str) -> Result<usize> {
    Ok(text.trim_start_matches(['q', 'Q']).parse()?)
}

fn scale(text: &str) -> Result<f64> {
    let scale = text.parse()?;
    ensure!((0.001..=30.0).contains(&scale), "it must be from 0.001 to 30");
    Ok(scale)
}

/// Of at least one value.
fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
