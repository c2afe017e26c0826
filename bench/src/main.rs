//! Tidewell's benchmarks.
//!
//! Each workload starts its own servers, drives them over the wire, checks their answers, and
//! returns a report. `harness` holds what the workloads share.

mod cluster;
mod durable;
mod exchange;
mod graph;
mod harness;
mod kv;
mod memory;
mod mentions;
mod nexmark;
mod oltp;
mod relational;
mod scaling;
mod source;
mod tpch;
mod views;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use graph::contest::{self, Workload};
use harness::report::ReportOptions;

/// The server's allocator, so that the baselines compete on equal terms.
#[global_allocator]
static ALLOCATOR: harness::heap::Allocator = harness::heap::Allocator;

/// Measures Tidewell, beside hand-written baselines where there are any
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    report: ReportOptions,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Connected components: SQL, differential dataflow and union-find
    Cc(contest::Options),
    /// Reachability: SQL, differential dataflow and breadth-first search
    Reach(contest::RootedOptions),
    /// Shortest paths: SQL, differential dataflow and Dijkstra's algorithm
    Paths(contest::RootedOptions),
    /// PageRank in a fixed number of rounds: SQL, differential dataflow and power iteration
    Pagerank(contest::RankOptions),
    /// Triangles at each node: SQL, differential dataflow and list intersection
    Triangles(contest::Options),
    /// Strongly connected components: SQL, differential dataflow and Kosaraju's algorithm
    Scc(contest::Options),
    /// The top hashtag of each component of a graph of mentions, over a sliding window
    Mentions(mentions::Options),
    /// Workers in one process beside workers in several
    Cluster(cluster::Options),
    /// TPC-H's queries as views, beside differential dataflow, DuckDB and PostgreSQL
    Tpch(relational::Options),
    /// Nexmark's queries as views, beside differential dataflow, PostgreSQL and DuckDB
    Nexmark(relational::Options),
    /// A key-value store: a MERGE table and PostgreSQL's INSERT … ON CONFLICT
    Kv(kv::Options),
    /// Commits and COPY beside PostgreSQL with both syncing, and restarts
    Durable(durable::Options),
    /// Point reads, commits under views, delay to subscribers and pgbench, beside PostgreSQL
    Oltp(oltp::Options),
    /// The encoding of batches between workers, beside abomonation and bincode
    Exchange(exchange::Options),
    /// Memory over many updates, after dropping a view, and after a mass delete
    Memory(memory::Options),
    /// Commit latency with and without many views on other tables
    Views(views::Options),
    /// The cost of a one-row change as the table and its groups grow tenfold
    Scaling(scaling::Options),
    /// A PostgreSQL source: its snapshot beside COPY, and its freshness under pgbench
    Source(source::Options),
    #[command(name = graph::baseline::SUBCOMMAND, hide = true)]
    GraphBaseline,
}

// One thread, so that the client takes as little as it can from the server's cores.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments) -> Result<()> {
    let report = match arguments.command {
        Command::Cc(options) => contest::run(Workload::Components, &options).await?,
        Command::Reach(it) => contest::run(Workload::Reach(it.roots), &it.options).await?,
        Command::Paths(it) => contest::run(Workload::Paths(it.roots), &it.options).await?,
        Command::Pagerank(it) => {
            contest::run(Workload::Ranks { rounds: it.rounds }, &it.options).await?
        }
        Command::Triangles(options) => contest::run(Workload::Triangles, &options).await?,
        Command::Scc(options) => contest::run(Workload::Strong, &options).await?,
        Command::Mentions(options) => mentions::run(&options).await?,
        Command::Cluster(options) => cluster::run(&options).await?,
        Command::Tpch(options) => relational::run(&tpch::SUITE, &options).await?,
        Command::Nexmark(options) => relational::run(&nexmark::SUITE, &options).await?,
        Command::Kv(options) => kv::run(&options).await?,
        Command::Durable(options) => durable::run(&options).await?,
        Command::Oltp(options) => oltp::run(&options).await?,
        Command::Exchange(options) => exchange::run(&options)?,
        Command::Memory(options) => memory::run(&options).await?,
        Command::Views(options) => views::run(&options).await?,
        Command::Scaling(options) => scaling::run(&options).await?,
        Command::Source(options) => source::run(&options).await?,
        Command::GraphBaseline => return graph::baseline::serve(),
    };
    Ok(report.print(&arguments.report)?)
}
