//! The `cluster` workload: what it costs to put workers in processes of their own.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::Result;
use tokio_postgres::Client;

use crate::harness::loopback;
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, Table, Unit, counted};
use crate::harness::server::{Server, ServerOptions};
use crate::{graph, relational, tpch};

const THROUGHPUT: &str = "updates a second";
const BYTES: &str = "loopback bytes an update";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// TPC-H's scale factor
    #[arg(long, default_value_t = 0.3)]
    scale: f64,
    /// Rows in each commit to TPC-H's tables
    #[arg(long, default_value = "10000")]
    batch: NonZeroUsize,
    /// Nodes of the graph, which has twice as many edges
    #[arg(long, default_value_t = 250_000, value_parser = clap::value_parser!(u32).range(2000..))]
    nodes: u32,
    /// Commits of 1,000 updates to the graph
    #[arg(long, default_value = "30")]
    batches: NonZeroUsize,
    /// Run everything this often, and report medians
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    #[command(flatten)]
    server: ServerOptions,
}

/// Times some updates, and counts what they send.
pub(crate) struct Gauge(Instant, f64);

impl Gauge {
    pub(crate) fn start() -> Result<Self> {
        Ok(Self(Instant::now(), loopback::bytes()?))
    }

    pub(crate) fn stop(self, updates: usize) -> Result<Figures> {
        let mut figures = Figures::default();
        figures.add(THROUGHPUT, Unit::PerSecond, updates as f64 / self.0.elapsed().as_secs_f64());
        figures.add(BYTES, Unit::Bytes, (loopback::bytes()? - self.1) / updates as f64);
        Ok(figures)
    }
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    let shapes = [(1, 2), (2, 1), (4, 1)]
        .map(|(a, b)| [a, b].map(|n| NonZeroUsize::MIN.saturating_add(n - 1)));
    let progress = Progress::new(2 * shapes.len() * options.runs.get());
    let q3 = relational::WholeStream::new(&tpch::SUITE, 3, options.scale, options.batch)?;
    let components = graph::Partitioned::new(options.nodes, options.batches)?;
    let mut tables = Vec::new();
    for (title, is_graph) in [("TPC-H Q3", false), ("connected components", true)] {
        let mut runs = shapes.map(|_| Vec::new());
        for _ in 0..options.runs.get() {
            for (runs, [processes, workers]) in runs.iter_mut().zip(shapes) {
                let work = async {
                    let server = options.server.with_processes(processes).start(workers).await?;
                    let client = server.connect().await?;
                    let mut figures = if is_graph {
                        components.run(&client).await?
                    } else {
                        q3.run(&client).await?
                    };
                    add_shares(&mut figures, &server, &client, workers).await?;
                    server.stop();
                    anyhow::Ok(figures)
                };
                runs.push(
                    progress.stage(format!("{title} on {processes} × {workers}"), work).await?,
                );
            }
        }
        let [one, two, four] = runs.map(|runs| Figures::median(&runs));
        let ratio = two.over(&one);
        let table = Table::new(title).column("1 process of 2 workers", one).column("2 of 1", two);
        tables.push(table.column("ratio", ratio).column("4 of 1", four));
    }
    let title = format!(
        "A cluster over loopback: TPC-H at scale {} in commits of {}, and a graph of {}; median of {}; all answers agree",
        options.scale,
        counted(options.batch.get(), "row"),
        counted(options.nodes as usize, "node"),
        counted(options.runs.get(), "run"),
    );
    Ok(Report { title, tables })
}

async fn add_shares(
    figures: &mut Figures,
    server: &Server,
    client: &Client,
    workers: NonZeroUsize,
) -> Result<()> {
    let largest = format!(
        "SELECT (max(bytes) / sum(bytes))::float8, sum(bytes)::float8 / 1e6
         FROM (SELECT sum(state_bytes) AS bytes FROM tidewell.workers GROUP BY id / {workers}) processes"
    );
    let row = client.query_one(&largest, &[]).await?;
    figures.add("operators' state", Unit::Megabytes, row.try_get::<_, f64>(1)?);
    figures.add("largest process's share of it", Unit::Ratio, row.try_get::<_, f64>(0)?);
    // A process gives back what it has freed once it has rested.
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    let sizes: Vec<_> = server.residents()?.iter().map(|it| it.now).collect();
    figures.add("resident, serving process", Unit::Megabytes, sizes[0]);
    figures.add(
        "resident, largest worker process",
        Unit::Megabytes,
        sizes[1..].iter().copied().reduce(f64::max),
    );
    figures.add("resident, all", Unit::Megabytes, sizes.iter().sum::<f64>());
    Ok(())
}
