//! Runs the contestants in turn, checks their answers, and sets their figures side by side.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use super::answers::Answers;
use super::baseline::{EdgeFile, Job, Method};
use super::generate::{Churn, Shape};
use super::heat::{Heat, Side};
use super::model::{Digest, Graph, Ids, Query};
use super::schema::{Schema, SchemaOptions};
use super::script::{Script, ScriptOptions};
use super::{edge_list, plain, sql};
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, counted};
use crate::harness::server::ServerOptions;

#[derive(clap::Args)]
pub(crate) struct RootedOptions {
    /// Nodes to start from
    #[arg(long, default_value = "10")]
    pub(crate) roots: NonZeroUsize,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(clap::Args)]
pub(crate) struct RankOptions {
    /// Rounds of the power iteration
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub(crate) rounds: u32,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Read the graph from an edge list as SNAP publishes it, gzipped or not
    #[arg(long, value_name = "PATH", conflicts_with_all = ["nodes", "edges", "shape"])]
    file: Option<PathBuf>,
    /// Nodes of the generated graph
    #[arg(long, default_value_t = 500_000, value_parser = clap::value_parser!(u32).range(2..))]
    nodes: u32,
    /// Edges of the generated graph, unless it is a path
    #[arg(long, default_value = "1000000")]
    edges: NonZeroUsize,
    /// Shape of the generated graph
    #[arg(long, value_enum, default_value_t = Shape::Uniform)]
    shape: Shape,
    /// Seed for the graph and the updates
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Worker counts to measure
    #[arg(long, value_delimiter = ',', default_value = "1,2")]
    workers: Vec<NonZeroUsize>,
    /// Run everything this often, and report medians
    #[arg(long, default_value = "1")]
    repeat: NonZeroUsize,
    /// Run only this side; its answers are still checked
    #[arg(long, value_enum)]
    only: Option<Side>,
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten)]
    schema: SchemaOptions,
    #[command(flatten)]
    script: ScriptOptions,
}

/// The numbers are those of the roots.
#[derive(Clone, Copy)]
pub(crate) enum Workload {
    Components,
    Reach(NonZeroUsize),
    Paths(NonZeroUsize),
    Ranks { rounds: u32 },
    Triangles,
    Strong,
}

pub(crate) async fn run(workload: Workload, options: &Options) -> Result<Report> {
    let sides = options.only.map_or(vec![Side::Sql, Side::Differential], |side| vec![side]);
    let progress =
        Progress::new(1 + options.repeat.get() * (1 + options.workers.len() * sides.len()));
    let contest =
        progress.stage("preparing the graph", async { Contest::new(workload, options) }).await?;
    let Contest { graph, query, script } = &contest;
    let (edges, _file) = EdgeFile::create(&graph.edges)?;
    let baseline =
        |method| Job { query: query.clone(), edges: edges.clone(), method }.run_in_child();
    let schema = Schema { query, ids: &graph.ids, options: &options.schema };
    let (plain_name, mut answers) = (plain::name(query), Answers::new(query, &graph.edges, script));

    let (mut plain_runs, mut shortfalls) = (Vec::new(), String::new());
    let mut heats: Vec<_> = options.workers.iter().map(|&workers| Heat::new(workers)).collect();
    // Repeats go round all contestants, so that a slow spell of the machine hits them alike.
    for _ in 0..options.repeat.get() {
        let outcome = progress.stage(plain_name, async { baseline(Method::Plain) }).await?;
        answers.check(plain_name, &outcome)?;
        plain_runs.push(outcome.figures);
        for heat in &mut heats {
            let workers = heat.workers;
            for &side in &sides {
                let name = format!("{} on {}", side.name(), heat.name());
                let work = async {
                    if side == Side::Differential {
                        return baseline(Method::Differential { workers, script: script.clone() });
                    }
                    let server = options.server.start(workers).await?;
                    let outcome =
                        sql::run(&server, schema, &graph.edges, script, &progress).await?;
                    server.stop();
                    Ok(outcome)
                };
                let outcome = progress.stage(&name, work).await?;
                answers.check(&name, &outcome)?;
                if let Some(when) = script.shortfall(&outcome) {
                    let limit = script.time_limit.as_secs();
                    shortfalls += &format!("\nThe limit of {limit} s stopped {name} {when}");
                }
                heat.record(side, outcome.figures);
            }
        }
    }

    let plain = Figures::median(&plain_runs);
    let mut tables: Vec<_> =
        heats.iter().map(|heat| heat.table().column(plain_name, plain.clone())).collect();
    tables.extend(heats[1..].iter().map(|heat| heat.gain_over(&heats[0])));
    if sides.contains(&Side::Sql) {
        tables.extend(heats.iter().map(|heat| heat.summary(plain_name, &plain)));
    }
    Ok(Report { title: contest.title(options, answers.after(0)) + &shortfalls, tables })
}

/// What the contestants are given.
struct Contest {
    graph: Graph,
    query: Query,
    script: Script,
}

impl Contest {
    fn new(workload: Workload, options: &Options) -> Result<Self> {
        let (mut churn, graph) = match &options.file {
            Some(path) => {
                let graph = edge_list::read(path)?;
                (Churn::starting_from(&graph.edges, options.seed), graph)
            }
            None => {
                let churn = Churn::generate(
                    options.shape,
                    options.nodes,
                    options.edges.get(),
                    options.seed,
                )?;
                let edges = churn.edges().to_vec();
                (churn, Graph { edges, ids: Ids::Same })
            }
        };
        let query = match workload {
            Workload::Components => Query::Components,
            Workload::Reach(roots) => Query::Reach { roots: graph.roots(roots.get()) },
            Workload::Paths(roots) => Query::Paths { roots: graph.roots(roots.get()) },
            Workload::Ranks { rounds } => Query::Ranks { rounds },
            Workload::Triangles => Query::Triangles,
            Workload::Strong => Query::Strong,
        };
        let script = Script::draw(&options.script, options.schema.writes(), &mut churn)?;
        Ok(Self { graph, query, script })
    }

    fn title(&self, options: &Options, loaded: Digest) -> String {
        let question = match &self.query {
            Query::Components => "Connected components".to_owned(),
            Query::Ranks { rounds } => {
                format!("PageRank in {}", counted(*rounds as usize, "round"))
            }
            Query::Triangles => "Triangles".to_owned(),
            Query::Strong => "Strongly connected components".to_owned(),
            Query::Reach { roots } => format!("Reachability from {}", counted(roots.len(), "root")),
            Query::Paths { roots } => {
                format!("Shortest paths from {}", counted(roots.len(), "root"))
            }
        };
        let nodes = counted(options.nodes as usize, "node");
        let source = match (&options.file, options.shape) {
            (Some(path), _) => path.display().to_string(),
            (None, Shape::Uniform) => format!("a uniform graph of {nodes}"),
            (None, Shape::PowerLaw) => format!("a power-law graph of {nodes}"),
            (None, Shape::Path) => format!("a path of {nodes}"),
        };
        format!(
            "{question} on {source}, {}: {}, {} in the view, seed {}, median of {}; all answers agree",
            options.schema.describe(),
            counted(self.graph.edges.len(), "edge"),
            counted(loaded.rows as usize, "row"),
            options.seed,
            counted(options.repeat.get(), "run"),
        )
    }
}
